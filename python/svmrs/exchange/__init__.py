"""Fitted estimators to and from files, LIBSVM and scikit-learn."""

from svmrs.exchange._files import load
from svmrs.exchange._sklearn import from_sklearn

__all__ = ["from_sklearn", "load"]
