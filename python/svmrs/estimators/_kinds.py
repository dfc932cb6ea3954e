"""The kernel estimator of each formulation."""

from svmrs.estimators._base import BaseSVM
from svmrs.estimators._classifiers import SVC, NuSVC
from svmrs.estimators._novelty import OneClassSVM
from svmrs.estimators._regressors import SVR, NuSVR

KINDS: dict[str, type[BaseSVM]] = {
    kind._formulation: kind for kind in (SVC, NuSVC, OneClassSVM, SVR, NuSVR)
}
