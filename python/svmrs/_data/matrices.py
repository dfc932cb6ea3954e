"""The forms of X that the core borrows. It is quick to import, since Dask's workers need it."""

from collections.abc import Sized
from typing import Protocol, cast

import numpy as np
from numpy.typing import NDArray

from svmrs import _core
from svmrs._data.frames import refuse_non_numeric
from svmrs._data.types import Features, Floats, FloatTable, Reals, Sparse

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


def float_table(X: Features, **options: object) -> FloatTable:
    """X as a float array or CSR, for callers that have no estimator to check it against."""
    from sklearn.utils import check_array

    try:
        table: FloatTable = check_array(X, input_name="X", **ARRAY_OPTIONS | options)
    except ValueError, TypeError:
        refuse_non_numeric(X)
        raise
    return table


def to_matrix(X: FloatTable) -> Matrix:
    """A validated X for the core, copied only if it is strided or has unordered entries."""
    if isinstance(X, np.ndarray):
        flags = X.flags
        return X if flags.forc and flags.aligned else np.array(X, order="C")
    if X.shape[1] > _MAX_WIDTH:
        raise ValueError(f"X has {X.shape[1]} features, past the limit of 2^31")
    # SciPy's own check is slower, and the caller's matrix may hold a stale answer to it.
    if _core.is_well_formed(parts := _csr_parts(X)):
        return parts
    import scipy.sparse as sp

    csr = sp.csr_array((X.data, X.indices, X.indptr), shape=X.shape, copy=True)
    csr.sum_duplicates()
    return _csr_parts(csr)


def _csr_parts(X: Sparse) -> Csr:
    values, columns = np.ascontiguousarray(X.data), np.ascontiguousarray(X.indices, np.int32)
    if not (values.flags.aligned and columns.flags.aligned):
        values, columns = values.copy(), columns.copy()
    return values, columns.view(np.uint32), X.indptr.astype(np.uintp), X.shape[1]


def count_samples(X: Features) -> int:
    return int(X.shape[0]) if hasattr(X, "shape") else len(cast("Sized", X))
