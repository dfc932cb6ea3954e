"""The estimator for each of LIBSVM's types."""

from svmrs.estimators import SVC, SVR, NuSVC, NuSVR, OneClassSVM
from svmrs.estimators._base import BaseSVM

KINDS: dict[str, type[BaseSVM]] = {
    kind._formulation: kind for kind in (SVC, NuSVC, OneClassSVM, SVR, NuSVR)
}
