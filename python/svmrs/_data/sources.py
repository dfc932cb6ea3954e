"""Samples that the core reaches by calling Python: through a kernel, or on other machines."""

from abc import ABC, abstractmethod
from os import PathLike

import numpy as np
from numpy.typing import NDArray

from svmrs._data.containers import is_sparse, take
from svmrs._data.matrices import count_samples
from svmrs._data.types import Features, Floats, KernelFunction, Table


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
        values = self.kernel(take(self.X, samples), take(self.references, references))
        values = np.asarray(values.toarray() if is_sparse(values) else values, dtype=np.float64)
        if values.shape != (len(samples), len(references)):
            raise ValueError(
                f"kernel(A, B) must return one value for each pair of samples: for {len(samples)} "
                f"and {len(references)} samples it returned shape {values.shape}"
            )
        return values.T.ravel()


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
