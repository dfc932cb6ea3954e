from collections.abc import Callable
from typing import TypeAlias, final

import numpy as np
from numpy.typing import NDArray

from . import _Csr, _Floats, _Matrix

__all__ = ["Reader", "Scaling", "write"]

_Take: TypeAlias = Callable[[bytes], object]

@final
class Reader:
    def __new__(cls, zero_based: bool, threads: int | None) -> Reader: ...
    def feed(self, block: bytes) -> None: ...
    def take(self) -> tuple[_Csr, _Floats, NDArray[np.uint64]]: ...

@final
class Scaling:
    @staticmethod
    def measure(samples: _Matrix, low: float, high: float) -> Scaling: ...
    @staticmethod
    def from_range_file(text: bytes) -> Scaling: ...
    def to_range_file(self) -> str: ...
    def or_labels(self, labels: _Floats, low: float, high: float) -> Scaling: ...
    def indices(self) -> list[int]: ...
    def write_scaled(
        self, samples: _Matrix, labels: _Floats, take: _Take, threads: int | None
    ) -> None: ...

def write(
    samples: _Matrix, labels: _Floats, take: _Take, zero_based: bool, threads: int | None
) -> None: ...
