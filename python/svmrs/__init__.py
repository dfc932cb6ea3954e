"""Exact support vector machines, many times faster: a drop-in for ``sklearn.svm`` and LIBSVM."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from svmrs._config import show_config
from svmrs._core import NotSeparableError, __version__
from svmrs._timing import Timing, time_phases

if TYPE_CHECKING:
    from svmrs import distributed as distributed
    from svmrs import plot as plot
    from svmrs.data_files import read_svmlight, write_svmlight
    from svmrs.diagnostics import diagnose
    from svmrs.estimators import SVC, SVR, NuSVC, NuSVR, OneClassSVM
    from svmrs.exchange import from_sklearn, load
    from svmrs.selection import SVCCV, SVRCV, leave_one_out

__all__ = [
    "SVC",
    "SVCCV",
    "SVR",
    "SVRCV",
    "NotSeparableError",
    "NuSVC",
    "NuSVR",
    "OneClassSVM",
    "Timing",
    "__version__",
    "diagnose",
    "from_sklearn",
    "leave_one_out",
    "load",
    "read_svmlight",
    "show_config",
    "time_phases",
    "write_svmlight",
]

# Most of these need scikit-learn or SciPy, which are slow to import, so each loads on first use.
_LAZY = {
    "SVC": "estimators",
    "SVR": "estimators",
    "NuSVC": "estimators",
    "NuSVR": "estimators",
    "OneClassSVM": "estimators",
    "diagnose": "diagnostics",
    "load": "exchange",
    "from_sklearn": "exchange",
    "leave_one_out": "selection",
    "SVCCV": "selection",
    "SVRCV": "selection",
    "read_svmlight": "data_files",
    "write_svmlight": "data_files",
}


def __getattr__(name: str) -> Any:
    if name in ("distributed", "plot"):
        return import_module(f"svmrs.{name}")
    if name not in _LAZY:
        raise AttributeError(f"module 'svmrs' has no attribute {name!r}")
    return getattr(import_module(f"svmrs.{_LAZY[name]}"), name)


def __dir__() -> list[str]:
    return __all__
