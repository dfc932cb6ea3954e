"""Taking rows from the containers that users pass, and giving matrices back in theirs."""

from collections.abc import Sequence
from typing import Any, TypeIs

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray
from sklearn import get_config
from sklearn.utils import _safe_indexing

from svmrs._data.matrices import Matrix
from svmrs._data.types import Features, Sparse


def is_sparse(X: object) -> TypeIs[Sparse]:
    return bool(sp.issparse(X))


def is_lazy(X: object) -> bool:
    return hasattr(type(X), "__dask_graph__")


def in_memory(X: Any) -> Any:
    """A Dask collection's value, which NumPy could not get from sparse chunks; or X itself."""
    return X.compute() if is_lazy(X) else X


def pair_rows(*inputs: object) -> Sequence[Any]:
    """X and its columns in memory. Dask collections are computed together, to keep rows paired."""
    if sum(map(is_lazy, inputs)) < 2:
        return [in_memory(each) for each in inputs]
    from svmrs._data.graphs import compute_together

    return compute_together(*inputs)


def from_matrix(matrix: Matrix) -> Any:
    """The inverse of `to_matrix`."""
    if isinstance(matrix, np.ndarray):
        return matrix
    values, columns, starts, width = matrix
    index = np.int32 if max(width, len(values)) < 2**31 else np.int64
    # Every column is below the width, so a signed integer of the same size has the same bits.
    indices = columns.view(index) if columns.itemsize == index().itemsize else columns.astype(index)
    return to_csr((values, indices, starts.astype(index)), (len(starts) - 1, width))


def from_vectors(vectors: Matrix | None) -> Any:
    """A model's support vectors. With a precomputed kernel it has none."""
    return np.empty((0, 0)) if vectors is None else from_matrix(vectors)


def to_csr(source: object, shape: tuple[int, ...] | None = None) -> Any:
    """A CSR matrix or array, whichever scikit-learn is set to return."""
    wants_array = get_config()["sparse_interface"] == "sparray"
    return (sp.csr_array if wants_array else sp.csr_matrix)(source, shape=shape)


def take(X: Features, indices: NDArray[np.integer]) -> Features:
    """Some samples, in the kind of container that holds them."""
    rows: Features = (
        X[indices] if isinstance(X, np.ndarray) else _safe_indexing(X, indices.astype(np.intp))
    )
    return rows
