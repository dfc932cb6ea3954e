"""The forms of X that the core borrows. It is quick to import, since Dask's workers need it."""

from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.float64]
# Values, columns, row starts and width.
type Csr = tuple[NDArray[Any], NDArray[np.uint32], NDArray[np.uintp], int]
type Matrix = NDArray[Any] | Csr
type Samples = Matrix | Kernel

FLOAT_TYPES = (np.float64, np.float32)
# For scikit-learn's validation. The core looks for NaN and infinity as it reads.
ARRAY_OPTIONS = {"accept_sparse": "csr", "dtype": list(FLOAT_TYPES), "ensure_all_finite": False}
_MAX_WIDTH = 2**31


class Kernel(Protocol):
    """Samples that the core knows only by their kernel values."""

    samples: int

    def block(self, references: NDArray[np.uint32], samples: NDArray[np.uint32]) -> Floats: ...


def to_matrix(X: Any) -> Matrix:
    """A validated X for the core, copied only if it is strided or has unordered entries."""
    if isinstance(X, np.ndarray):
        return X if X.flags.forc and X.flags.aligned else np.array(X, order="C")
    if X.shape[1] > _MAX_WIDTH:
        raise ValueError(f"X has {X.shape[1]} features, past the limit of 2^31")
    import scipy.sparse as sp

    # A new wrapper, since the caller's may hold a stale answer to whether it is canonical.
    X = sp.csr_array((X.data, X.indices, X.indptr), shape=X.shape)
    if not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    columns = np.require(X.indices, np.int32, ("C", "A")).view(np.uint32)
    return np.require(X.data, None, ("C", "A")), columns, X.indptr.astype(np.uintp), X.shape[1]
