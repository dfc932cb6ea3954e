"""Exact support vector machines, many times faster: a drop-in for ``sklearn.svm`` and LIBSVM."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from svmrs._config import show_config
from svmrs._core import NotSeparableError, __version__

if TYPE_CHECKING:
    from svmrs.estimators import SVC, SVR, NuSVC, NuSVR, OneClassSVM

__all__ = [
    "SVC",
    "SVR",
    "NotSeparableError",
    "NuSVC",
    "NuSVR",
    "OneClassSVM",
    "__version__",
    "show_config",
]

# These need scikit-learn, which takes a second to import, so each loads on first use.
_LAZY = {
    "SVC": "estimators",
    "SVR": "estimators",
    "NuSVC": "estimators",
    "NuSVR": "estimators",
    "OneClassSVM": "estimators",
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'svmrs' has no attribute {name!r}")
    return getattr(import_module(f"svmrs.{_LAZY[name]}"), name)


def __dir__() -> list[str]:
    return __all__
