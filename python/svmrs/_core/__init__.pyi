from collections.abc import Callable, Sequence
from os import PathLike
from typing import Literal, Protocol, TypedDict, final, type_check_only

import numpy as np
from numpy.typing import NDArray
from svmrs._data.matrices import Csr, Matrix, Samples
from svmrs._data.types import Floats
from svmrs._params import Params

from . import files as files
from . import selection as selection
from . import svmlight as svmlight
from . import theory as theory

__version__: str
DEFAULT_CACHE_SIZE: float
PARAMETERS: list[str]

type _Floats = Floats
type _Csr = Csr
type _Matrix = Matrix
type _Samples = Samples
type _Output = Literal["prediction", "decisions", "class_scores", "probabilities"]

@type_check_only
class _Shards(Protocol):
    rows: list[int]
    checkpoint: tuple[str | PathLike[str], float] | None
    def send(self, requests: list[bytes]) -> None: ...
    def receive(self, wait: float) -> list[bytes] | None: ...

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
class _Reports(TypedDict):
    # "converged", "max_iter", "max_time", "stalled", "rounding" or "zero_margin".
    stop: NDArray[np.str_]
    steps: NDArray[np.int64]
    gap: _Floats
    objective: _Floats
    C: _Floats
    epsilon: _Floats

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
    def function_coefficients(self) -> tuple[_Floats, NDArray[np.intp]]: ...
    def vectors(self) -> _Matrix | None: ...
    def weights(self, threads: int | None) -> _Matrix: ...
    @property
    def has_reports(self) -> bool: ...
    def reports(self) -> _Reports: ...

@final
class Experiment:
    def __new__(cls, **forced: bool) -> Experiment: ...
    @staticmethod
    def strategies() -> list[tuple[str, str]]: ...
    @property
    def trace(self) -> dict[str, int]: ...
    def __enter__(self) -> Experiment: ...
    def __exit__(self, *_exception: object) -> None: ...

@final
class Shard:
    def __new__(cls, rows: _Matrix, threads: int) -> Shard: ...
    def answer(self, request: bytes) -> bytes: ...
    def close(self) -> None: ...

@final
class Timers:
    def __new__(cls) -> Timers: ...
    def phases(self) -> list[tuple[str, float]]: ...
    def regions(self) -> list[tuple[int, int, float]]: ...

def fit(
    samples: _Samples | _Shards,
    targets: _Floats,
    params: Params,
    *,
    weights: _Floats | None = None,
    class_weights: Sequence[float] | None = None,
    earlier: Model | None = None,
    threads: int | None = None,
    on_progress: Callable[[int, int, float, float, int], None] | None = None,
    timers: Timers | None = None,
) -> Model: ...
def kernels() -> list[tuple[str, list[str], bool, bool, bool]]: ...
def formulations() -> list[tuple[str, str, str, list[str]]]: ...
def simd_levels() -> tuple[str, list[str]]: ...
def default_threads() -> int: ...
