"""Exact support vector machines, many times faster: a drop-in for ``sklearn.svm`` and LIBSVM."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from svmrs._config import fix_default_threads as _fix_default_threads
from svmrs._config import show_config
from svmrs._core import NotSeparableError, __version__
from svmrs._lazy import on_first_use
from svmrs._timing import Timing, time_phases

if TYPE_CHECKING:
    from svmrs import distributed as distributed
    from svmrs import plot as plot
    from svmrs._loading import from_sklearn, load
    from svmrs.compression import compress
    from svmrs.data_files import read_svmlight, write_svmlight
    from svmrs.diagnostics import diagnose
    from svmrs.estimators import SVC, SVR, NuSVC, NuSVR, OneClassSVM
    from svmrs.linear import LinearSVC, LinearSVCCV, LinearSVR, LinearSVRCV, l1_min_c
    from svmrs.selection import SVCCV, SVRCV, OneClassSVMCV, leave_one_out

__all__ = [
    "SVC",
    "SVCCV",
    "SVR",
    "SVRCV",
    "LinearSVC",
    "LinearSVCCV",
    "LinearSVR",
    "LinearSVRCV",
    "NotSeparableError",
    "NuSVC",
    "NuSVR",
    "OneClassSVM",
    "OneClassSVMCV",
    "Timing",
    "__version__",
    "compress",
    "diagnose",
    "from_sklearn",
    "l1_min_c",
    "leave_one_out",
    "load",
    "read_svmlight",
    "show_config",
    "time_phases",
    "write_svmlight",
]

_fix_default_threads()

_find = on_first_use(
    __name__,
    **dict.fromkeys(("SVC", "SVR", "NuSVC", "NuSVR", "OneClassSVM"), "estimators"),
    **dict.fromkeys(("SVCCV", "SVRCV", "OneClassSVMCV", "leave_one_out"), "selection"),
    **dict.fromkeys(("read_svmlight", "write_svmlight"), "data_files"),
    **dict.fromkeys(("load", "from_sklearn"), "_loading"),
    compress="compression",
    **dict.fromkeys(("LinearSVC", "LinearSVCCV", "LinearSVR", "LinearSVRCV", "l1_min_c"), "linear"),
    diagnose="diagnostics",
)


def __getattr__(name: str) -> Any:
    return import_module(f"svmrs.{name}") if name in ("distributed", "plot") else _find(name)


def __dir__() -> list[str]:
    return __all__
