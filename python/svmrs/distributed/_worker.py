"""What runs on a worker. Plain float data needs no import of scikit-learn there."""

from typing import Any

import numpy as np
from dask.tokenize import tokenize

from svmrs import _core
from svmrs._matrices import ARRAY_OPTIONS, FLOAT_TYPES, to_matrix


def count_rows(part: Any) -> int:
    return int(part.shape[0])


def take_rows(part: Any, start: int, stop: int) -> Any:
    """Some rows of a partition, as a float array or CSR."""
    if not (type(part) is np.ndarray and part.dtype in FLOAT_TYPES):
        from sklearn.utils import check_array

        # The arrays of the package `sparse` are not SciPy's, but have this method too.
        part = part.tocsr() if hasattr(part, "tocsr") else part
        part = check_array(part, input_name="X", **ARRAY_OPTIONS)
    return part[start:stop]


class ShardActor:
    """A shard of the core, as a Dask actor."""

    def __init__(self, pieces: list[Any], threads: int, version: str) -> None:
        if version != _core.__version__:
            raise RuntimeError(
                f"a worker has svmrs {_core.__version__}, but the client has {version}; "
                "install the same version on every machine"
            )
        if all(isinstance(piece, np.ndarray) for piece in pieces):
            rows = np.ascontiguousarray(pieces[0]) if len(pieces) == 1 else np.vstack(pieces)
        else:
            import scipy.sparse as sp

            rows = sp.vstack([sp.csr_array(piece) for piece in pieces], format="csr")
        matrix = to_matrix(rows)
        self._token = str(tokenize(matrix))
        self._shard = _core.Shard(matrix, threads)

    def answer(self, request: bytes) -> tuple[str, bytes]:
        """A digest of the rows, and the reply."""
        return self._token, self._shard.answer(request)

    async def close(self) -> None:
        """A coroutine runs on the event loop, so it does not wait behind an answer."""
        self._shard.close()
