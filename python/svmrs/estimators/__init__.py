"""The scikit-learn estimators."""

from svmrs.estimators._classifiers import SVC, NuSVC
from svmrs.estimators._novelty import OneClassSVM
from svmrs.estimators._regressors import SVR, NuSVR

__all__ = ["SVC", "SVR", "NuSVC", "NuSVR", "OneClassSVM"]
