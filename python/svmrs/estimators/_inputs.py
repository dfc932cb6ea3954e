"""From whatever a user passes to the few forms that the core borrows."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from os import PathLike
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike, NDArray
from sklearn import get_config
from sklearn.utils import _safe_indexing, assert_all_finite, check_array, column_or_1d
from sklearn.utils.validation import validate_data

from svmrs._matrices import ARRAY_OPTIONS, FLOAT_TYPES, Floats, Matrix
from svmrs.estimators._labels import exact_array


def pair_rows(*inputs: Any) -> Sequence[Any]:
    """X and its columns. Several Dask collections are computed together, to keep rows paired."""
    if sum(hasattr(type(each), "__dask_graph__") for each in inputs) < 2:
        return inputs
    from svmrs._graphs import compute_together

    return compute_together(*inputs)


def validate_features(estimator: Any, X: Any, *, reset: bool) -> Any:
    """X as a float array or CSR. With `reset`, the estimator records its width and names."""
    is_plain = type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype in FLOAT_TYPES
    if is_plain and not hasattr(estimator, "feature_names_in_"):
        # The general path costs more than a small fit or a single prediction.
        if reset:
            estimator.n_features_in_ = X.shape[1]
        if X.shape[1] == estimator.n_features_in_:
            return X
    _refuse_sparse_kernel(estimator, X)
    return validate_data(estimator, X, reset=reset, **ARRAY_OPTIONS)


def validate_any_width(estimator: Any, X: Any) -> Any:
    """The same for a model that does not know its data's width, as LIBSVM's do not.

    A sparse X may even be narrower than the model, since a data file's last columns can be empty.
    """
    _refuse_sparse_kernel(estimator, X)
    X = check_array(X, estimator=estimator, input_name="X", **ARRAY_OPTIONS)
    if not sp.issparse(X) and X.shape[1] < estimator.n_features_in_:
        raise ValueError(
            f"X has {X.shape[1]} features, but {type(estimator).__name__} is expecting at least "
            f"{estimator.n_features_in_} features as input"
        )
    return X


def _refuse_sparse_kernel(estimator: Any, X: Any) -> None:
    if sp.issparse(X) and estimator.kernel == "precomputed":
        raise TypeError("Sparse precomputed kernels are not supported; pass X.toarray()")


def from_matrix(matrix: Matrix) -> Any:
    """The inverse of `to_matrix`."""
    if isinstance(matrix, np.ndarray):
        return matrix
    values, columns, starts, width = matrix
    index = np.int32 if max(width, len(values)) < 2**31 else np.int64
    return to_csr((values, columns.astype(index), starts.astype(index)), (len(starts) - 1, width))


def to_csr(source: Any, shape: tuple[int, ...] | None = None) -> Any:
    """A CSR matrix or array, whichever scikit-learn is set to return."""
    wants_array = get_config()["sparse_interface"] == "sparray"
    return (sp.csr_array if wants_array else sp.csr_matrix)(source, shape=shape)


def count_samples(X: Any) -> int:
    return int(X.shape[0]) if hasattr(X, "shape") else len(X)


def take(X: Any, indices: NDArray[Any]) -> Any:
    """Some samples, in the kind of container that holds them."""
    return X[indices] if isinstance(X, np.ndarray) else _safe_indexing(X, indices.astype(np.intp))


class KernelBlocks:
    """A callable kernel between `X` and `references`, evaluated as the core asks for it."""

    def __init__(self, kernel: Callable[[Any, Any], Any], X: Any, references: Any = None) -> None:
        self.kernel = kernel
        self.X = X.tocsr() if sp.issparse(X) else X
        self.references = self.X if references is None else references
        self.samples = count_samples(X)

    def block(self, references: NDArray[np.uint32], samples: NDArray[np.uint32]) -> Floats:
        values = self.kernel(take(self.X, samples), take(self.references, references))
        values = np.asarray(values.toarray() if sp.issparse(values) else values, dtype=np.float64)
        if values.shape != (len(samples), len(references)):
            raise ValueError(
                f"kernel(A, B) must return one value for each pair of samples: for {len(samples)} "
                f"and {len(references)} samples it returned shape {values.shape}"
            )
        return values.T.ravel()


class SpreadSamples(ABC):
    """Samples that are on other machines, with the line to them. See ``svmrs.distributed``."""

    # Something of the samples' width, with their column names if they have any.
    header: Any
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


def validate_spread(estimator: Any, X: SpreadSamples) -> None:
    """Records the width and the names. The shards check their own rows."""
    validate_data(estimator, X.header, skip_check_array=True)
    estimator.n_features_in_ = X.shape[1]


def validate_targets(estimator: Any, y: Any, count: int) -> NDArray[Any]:
    """One target for each sample."""
    if y is None:
        name = type(estimator).__name__
        raise ValueError(f"{name} requires y to be passed, but the target y is None")
    is_plain = type(y) is np.ndarray and y.ndim == 1 and y.dtype.kind not in "cO"
    targets: NDArray[Any] = y if is_plain else column_or_1d(exact_array(y), warn=True)
    if len(targets) != count:
        raise ValueError(
            f"inconsistent numbers of samples: X has {count}, but y has {len(targets)}"
        )
    if targets.dtype.kind == "O" or (targets.dtype.kind == "f" and not np.isfinite(targets).all()):
        assert_all_finite(targets, input_name="y")
    return targets


def validate_weights(sample_weight: ArrayLike | None, count: int) -> Floats | None:
    """One weight for each sample, none of them negative."""
    if sample_weight is None:
        return None
    if np.isscalar(sample_weight):
        sample_weight = np.full(count, sample_weight)
    weights = check_array(sample_weight, ensure_2d=False, dtype=float, input_name="sample_weight")
    if weights.shape != (count,):
        raise ValueError(f"sample_weight has shape {weights.shape}, but X has {count} samples")
    return without_negatives(weights, "sample_weight")


def without_negatives(weights: Floats, name: str) -> Floats:
    """A copy in which negative weights are 0."""
    if negatives := np.count_nonzero(weights < 0):
        warnings.warn(f"{name} has {negatives} negative values, which count as 0", stacklevel=4)
    return np.maximum(weights, 0.0)
