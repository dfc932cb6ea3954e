"""What runs on a worker. Plain float data needs no import of scikit-learn there."""

from typing import Any

import numpy as np
from dask.tokenize import tokenize

from svmrs import _core
from svmrs._data.matrices import FLOAT_TYPES, float_table, to_matrix
from svmrs._data.types import Features, FloatTable


def to_rows(part: Features) -> FloatTable:
    """A partition as a float array in C order, or as CSR."""
    if type(part) is np.ndarray and part.ndim == 2 and part.dtype in FLOAT_TYPES:
        return np.ascontiguousarray(part)
    # The arrays of the package `sparse` are not SciPy's, but have this method too.
    part = part.tocsr() if hasattr(part, "tocsr") else part
    rows = float_table(part, ensure_min_samples=0)
    return np.ascontiguousarray(rows) if isinstance(rows, np.ndarray) else rows


def describe(rows: FloatTable) -> tuple[int, str]:
    """The number of rows, and their digest."""
    return int(rows.shape[0]), str(tokenize(to_matrix(rows)))


def take_rows(rows: FloatTable, description: tuple[int, str], start: int, stop: int) -> FloatTable:
    """Some rows of a partition, if it is still the one that the labels were computed with."""
    if describe(rows) != description:
        raise RuntimeError(
            "a worker was lost, and X's graph gave other rows the second time; make the graph "
            "repeatable, or save X to files and read it from there"
        )
    return rows[start:stop]


class ShardActor:
    """A shard of the core, as a Dask actor."""

    def __init__(self, pieces: list[Any], threads: int, version: str) -> None:
        if version != _core.__version__:
            raise RuntimeError(
                f"a worker has svmrs {_core.__version__}, but the client has {version}; "
                "install the same version on every machine"
            )
        if all(isinstance(piece, np.ndarray) for piece in pieces):
            rows = pieces[0] if len(pieces) == 1 else np.vstack(pieces)
        else:
            import scipy.sparse as sp

            rows = sp.vstack([sp.csr_array(piece) for piece in pieces], format="csr")
        self._shard = _core.Shard(to_matrix(rows), threads)

    def answer(self, request: bytes) -> bytes:
        return self._shard.answer(request)

    async def close(self) -> None:
        """A coroutine runs on the event loop, so it does not wait behind an answer."""
        self._shard.close()
