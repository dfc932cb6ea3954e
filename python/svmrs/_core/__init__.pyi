from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, Protocol, TypeAlias, TypedDict, final, type_check_only

import numpy as np
from numpy.typing import NDArray

from . import files as files
from . import selection as selection
from . import svmlight as svmlight
from . import theory as theory

__version__: str
DEFAULT_CACHE_SIZE: float

_Floats: TypeAlias = NDArray[np.float64]
# Values, columns, row starts and width.
_Csr: TypeAlias = tuple[NDArray[Any], NDArray[np.uint32], NDArray[np.uintp], int]
_Matrix: TypeAlias = NDArray[Any] | _Csr
_Output: TypeAlias = Literal["prediction", "decisions", "class_scores", "probabilities"]

@type_check_only
class _Kernel(Protocol):
    samples: int
    def block(self, references: NDArray[np.uint32], samples: NDArray[np.uint32]) -> _Floats: ...

_Samples: TypeAlias = _Matrix | _Kernel

@type_check_only
class _Parts(TypedDict):
    kernel: str
    gamma: float
    coef0: float
    degree: int
    purpose: Literal["classify", "regress", "detect_novelty"]
    labels: list[float]
    counts: list[int]
    features: int
    support: NDArray[np.uint32]
    coefficients: _Floats
    intercepts: _Floats
    calibration: list[float] | None

@type_check_only
class _Report(TypedDict):
    stop: Literal["converged", "max_iter", "max_time", "stalled", "rounding", "zero_margin"]
    steps: int
    gap: float
    objective: float
    C: float
    epsilon: float

class NotSeparableError(ValueError): ...

@final
class Model:
    def __new__(cls, bytes: bytes) -> Model: ...
    @staticmethod
    def from_parts(parts: _Parts, vectors: _Matrix | None) -> Model: ...
    @property
    def svm_type(self) -> Literal["c_svc", "nu_svc", "one_class", "epsilon_svr", "nu_svr"]: ...
    @property
    def zero_based(self) -> bool: ...
    @property
    def any_width(self) -> bool: ...
    @property
    def ties_follow_classes(self) -> bool: ...
    @property
    def nu(self) -> float | None: ...
    @property
    def squared_hinge(self) -> bool: ...
    @property
    def is_sparse(self) -> bool: ...
    def with_any_width(self) -> Model: ...
    def with_labels(self, labels: Sequence[float]) -> Model: ...
    def with_sorted_classes(self) -> Model: ...
    def apply(self, samples: _Samples, output: _Output, threads: int | None = None) -> _Floats: ...
    def parts(self) -> _Parts: ...
    def vectors(self) -> _Matrix | None: ...
    def reports(self) -> list[_Report]: ...

def fit(
    samples: _Samples,
    targets: _Floats,
    params: Mapping[str, object],
    *,
    weights: _Floats | None = None,
    class_weights: Sequence[float] | None = None,
    earlier: Model | None = None,
    threads: int | None = None,
    on_progress: Callable[[int, int, float, float, int], None] | None = None,
) -> Model: ...
def simd_levels() -> tuple[str, list[str]]: ...
def default_threads() -> int: ...
