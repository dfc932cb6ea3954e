"""Samples that the core reaches by calling Python: through a kernel, or on other machines."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from itertools import combinations_with_replacement
from os import PathLike

import numpy as np
from numpy.typing import NDArray

from svmrs._data.containers import is_sparse, take
from svmrs._data.matrices import count_samples
from svmrs._data.types import Features, Floats, KernelFunction, Table

# The side of a block of the whole matrix. A kernel's temporary arrays may be many times its size.
# It is no power of two, whose rows would evict each other from the processor's cache.
_BLOCK_SIDE = 720


class KernelBlocks:
    """A callable kernel between `X` and `references`, evaluated as the core asks for it."""

    def __init__(
        self, kernel: KernelFunction, X: Features, references: Features | None = None
    ) -> None:
        self.kernel = kernel
        self.X: Features = X.tocsr() if is_sparse(X) else X
        self.references = self.X if references is None else references
        self.samples = count_samples(X)

    def block(self, references: NDArray[np.uint32], samples: NDArray[np.uint32]) -> Floats:
        return self._evaluate(take(self.X, samples), take(self.references, references)).T.ravel()

    def matrix(self) -> Floats:
        """All the values between `X` and itself. By symmetry, each pair of blocks meets once."""
        matrix, indices = np.empty((self.samples, self.samples)), np.arange(self.samples)
        spans = [slice(at, at + _BLOCK_SIDE) for at in range(0, self.samples, _BLOCK_SIDE)]
        parts = [(span, take(self.X, indices[span])) for span in spans]
        for (rows, first), (columns, second) in combinations_with_replacement(parts, 2):
            matrix[rows, columns] = values = self._evaluate(first, second)
            if not np.isfinite(values).all():
                raise ValueError(
                    "the kernel values contain NaN or infinity; check the samples, and what the "
                    "kernel function returns"
                )
            if rows != columns:
                matrix[columns, rows] = values.T
        return matrix

    def _evaluate(self, first: Features, second: Features) -> Floats:
        given = self.kernel(first, second)
        values = np.asarray(given.toarray() if is_sparse(given) else given, dtype=np.float64)
        if values.shape != (shape := (count_samples(first), count_samples(second))):
            raise ValueError(
                f"kernel(A, B) must return one value for each pair of samples: for {shape[0]} "
                f"and {shape[1]} samples it returned shape {values.shape}"
            )
        return values


@dataclass(frozen=True)
class EvaluatedSamples:
    """Samples to fit a callable kernel on, with the matrix of its values that a search has."""

    X: Features
    matrix: Floats


class SpreadSamples(ABC):
    """Samples that are on other machines, with the line to them. See ``svmrs.distributed``."""

    # Something of the samples' width, with their column names if they have any.
    header: Table
    # The number in each shard.
    rows: list[int]
    checkpoint: tuple[str | PathLike[str], float] | None

    @property
    def shape(self) -> tuple[int, int]:
        return sum(self.rows), self.header.shape[1]

    @abstractmethod
    def send(self, requests: list[bytes]) -> None:
        """Starts to deliver one request to each shard."""

    @abstractmethod
    def receive(self, wait: float) -> list[bytes] | None:
        """All the replies, or None if they do not come within about `wait` seconds."""
