"""The forms of X that the core borrows. It is quick to import, since Dask's workers need it."""

from collections.abc import Sized
from typing import Protocol, cast

import numpy as np
from numpy.typing import NDArray

from svmrs._data.types import Features, Floats, FloatTable, Reals

# Values, columns, row starts and width.
type Csr = tuple[Reals, NDArray[np.uint32], NDArray[np.uintp], int]
type Matrix = Reals | Csr
type Samples = Matrix | Kernel

# As dtypes, which compare with an array's by identity: a one-row prediction notices the difference.
FLOAT_TYPES = (np.dtype(np.float64), np.dtype(np.float32))
# For scikit-learn's validation. The core looks for NaN and infinity as it reads.
ARRAY_OPTIONS = {"accept_sparse": "csr", "dtype": list(FLOAT_TYPES), "ensure_all_finite": False}
_MAX_WIDTH = 2**31


class Kernel(Protocol):
    """Samples that the core knows only by their kernel values."""

    samples: int

    def block(self, references: NDArray[np.uint32], samples: NDArray[np.uint32]) -> Floats: ...


def to_matrix(X: FloatTable) -> Matrix:
    """A validated X for the core, copied only if it is strided or has unordered entries."""
    if isinstance(X, np.ndarray):
        flags = X.flags
        return X if flags.forc and flags.aligned else np.array(X, order="C")
    if X.shape[1] > _MAX_WIDTH:
        raise ValueError(f"X has {X.shape[1]} features, past the limit of 2^31")
    import scipy.sparse as sp

    # A new wrapper, since the caller's may hold a stale answer to whether it is canonical.
    csr = sp.csr_array((X.data, X.indices, X.indptr), shape=X.shape)
    if not csr.has_canonical_format:
        csr = csr.copy()
        csr.sum_duplicates()
    values = np.require(csr.data, None, ("C", "A"))
    columns = np.require(csr.indices, np.int32, ("C", "A")).view(np.uint32)
    return values, columns, csr.indptr.astype(np.uintp), X.shape[1]


def count_samples(X: Features) -> int:
    return int(X.shape[0]) if hasattr(X, "shape") else len(cast("Sized", X))
