"""The features' weights in a model with the linear kernel."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from svmrs.estimators._inputs import to_csr


def feature_weights(dual: Any, vectors: Any, counts: NDArray[np.int32]) -> Any:
    """A row for each decision function: dense and read-only, or CSR if `vectors` is."""
    coefficients = dual if len(counts) <= 2 else _by_pair(dual, counts)
    if not sp.issparse(vectors):
        weights = coefficients @ vectors
        weights.flags.writeable = False
        return weights
    # SciPy's product allocates by the width, so it is given only the columns in use.
    used, columns = np.unique(vectors.indices, return_inverse=True)
    narrow = sp.csr_array((vectors.data, columns, vectors.indptr), (vectors.shape[0], len(used)))
    product = (coefficients @ narrow).sorted_indices()
    shape = product.shape[0], vectors.shape[1]
    return to_csr((product.data, used[product.indices], product.indptr), shape)


def _by_pair(dual: Any, counts: NDArray[np.int32]) -> Any:
    """From LIBSVM's row for each of a vector's other classes, to a row for each pair."""
    classes, entries = len(counts), sp.coo_array(dual)
    own = np.repeat(np.arange(classes), counts)[entries.col]
    other = entries.row + (entries.row >= own)
    first, second = np.minimum(own, other), np.maximum(own, other)
    pairs = first * (2 * classes - first - 1) // 2 + second - first - 1
    shape = classes * (classes - 1) // 2, dual.shape[1]
    return sp.csr_array((entries.data, (pairs, entries.col)), shape)
