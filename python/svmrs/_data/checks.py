"""Checking X, y and the weights, for estimators, model selection and diagnostics alike."""

import warnings
from numbers import Real
from pathlib import Path
from typing import Protocol, cast

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import assert_all_finite, check_array, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from svmrs._data.containers import in_memory, is_sparse
from svmrs._data.frames import first_non_numeric, refuse_non_finite_targets, refuse_non_numeric
from svmrs._data.labels import are_python_integers, classes_and_places, exact_array
from svmrs._data.matrices import ARRAY_OPTIONS, FLOAT_TYPES, Samples, float_table, to_matrix
from svmrs._data.sources import EvaluatedSamples, KernelBlocks, SpreadSamples
from svmrs._data.types import Features, Floats, FloatTable, KernelFunction, Labels

_CSR_TYPES = sp.csr_array, sp.csr_matrix


class Estimator(Protocol):
    """What the checks need of the estimator that the data is for."""

    kernel: str | KernelFunction
    n_features_in_: int

    def _encode_targets(
        self, y: ArrayLike | None, count: int, weights: Floats | None
    ) -> tuple[Floats, list[float] | None]: ...


def training_samples(estimator: Estimator, X: Features) -> tuple[Features, Samples]:
    """X as checked, and as the core takes it. The estimator records its width and names.

    A callable kernel gives its whole matrix, if that fits in the estimator's cache.
    """
    if isinstance(X, EvaluatedSamples):
        return X.X, X.matrix
    if callable(estimator.kernel):
        blocks = KernelBlocks(estimator.kernel, X)
        return blocks.X, blocks.matrix() if _may_hold(estimator, blocks.samples) else blocks
    table = _validate_features(estimator, X, reset=True)
    return table, to_matrix(table)


def _may_hold(estimator: Estimator, count: int) -> bool:
    """A time limit could not cut the matrix short. The core refuses a size that is no number."""
    size, limit = (getattr(estimator, name, None) for name in ("cache_size", "max_time"))
    return limit is None and isinstance(size, Real) and 8 * count**2 <= float(size) * 2**20


def training_targets(
    estimator: Estimator, y: ArrayLike | None, sample_weight: ArrayLike | None, count: int
) -> tuple[Floats, Floats | None, list[float] | None]:
    """The targets, the samples' weights and the classes' factors, as the core takes them."""
    weights = validate_weights(sample_weight, count)
    targets, class_weights = estimator._encode_targets(y, count, weights)
    return targets, weights, class_weights


def prediction_samples(
    estimator: Estimator,
    X: Features,
    function: tuple[KernelFunction, Features] | None,
    any_width: bool,
) -> tuple[Features, Samples]:
    """X as checked against a fitted estimator, and as the core takes it.

    `function` is the callable kernel that it was fitted with, and its support vectors.
    """
    X = in_memory(X)
    if preprocessor := vars(estimator).get("preprocessor_"):
        X = features = preprocessor.transform(X, type(estimator).__name__)
        if not function:
            return X, to_matrix(features)
    if function:
        return X, KernelBlocks(function[0], X, function[1])
    if any_width:
        table = _validate_any_width(estimator, X)
    else:
        table = _validate_features(estimator, X, reset=False)
    return table, to_matrix(table)


def _validate_features(estimator: Estimator, X: Features, *, reset: bool) -> FloatTable:
    """X as a float array or CSR. With `reset`, the estimator records its width and names."""
    # The general path costs more than a small fit or a single prediction.
    kind, given = type(X), cast("FloatTable", X)
    if (
        (kind is np.ndarray or (kind in _CSR_TYPES and estimator.kernel != "precomputed"))
        and len(shape := given.shape) == 2
        and all(shape)
        and (given if isinstance(given, np.ndarray) else given.data).dtype in FLOAT_TYPES
        and not hasattr(estimator, "feature_names_in_")
    ):
        if reset:
            estimator.n_features_in_ = shape[1]
        if shape[1] == estimator.n_features_in_:
            return given
    _refuse_sparse_kernel(estimator, X)
    try:
        table: FloatTable = validate_data(estimator, X, reset=reset, **ARRAY_OPTIONS)
    except ValueError, TypeError:
        refuse_non_numeric(X, can_preprocess=reset and estimator.kernel != "precomputed")
        raise
    return table


def _validate_any_width(estimator: Estimator, X: Features) -> FloatTable:
    """The same for a model that does not know its data's width, as LIBSVM's do not.

    A sparse X may even be narrower than the model, since a data file's last columns can be empty.
    """
    _refuse_sparse_kernel(estimator, X)
    table = float_table(X)
    if not is_sparse(table) and table.shape[1] < estimator.n_features_in_:
        raise ValueError(
            f"X has {table.shape[1]} features, but {type(estimator).__name__} is expecting at "
            f"least {estimator.n_features_in_} features as input"
        )
    return table


def _refuse_sparse_kernel(estimator: Estimator, X: Features) -> None:
    if is_sparse(X) and estimator.kernel == "precomputed":
        raise TypeError("Sparse precomputed kernels are not supported; pass X.toarray()")


def validate_spread(estimator: Estimator, X: SpreadSamples) -> None:
    """Records the width and the names. The shards check their own rows."""
    validate_data(estimator, X.header, skip_check_array=True)
    estimator.n_features_in_ = X.shape[1]


def validate_targets(estimator: Estimator, y: ArrayLike | None, count: int) -> Labels:
    """One target for each sample."""
    if y is None:
        name = type(estimator).__name__
        raise ValueError(f"{name} requires y to be passed, but the target y is None")
    targets: Labels
    if type(y) is np.ndarray and y.ndim == 1 and y.dtype.kind not in "cO":
        targets = y
    else:
        targets = column_or_1d(exact_array(y), warn=True)
    _check_length(targets, count)
    if targets.dtype.kind == "f":
        refuse_non_finite_targets(targets, y)
    elif targets.dtype.kind == "O":
        assert_all_finite(targets, input_name="y")
    return targets


def validate_classes(
    estimator: Estimator, y: ArrayLike | None, count: int
) -> tuple[Labels, NDArray[np.intp]]:
    """The sorted classes, and each sample's place among them."""
    labels = validate_targets(estimator, y, count)
    if labels.dtype.kind not in "biuU" and not are_python_integers(labels):
        check_classification_targets(labels)
    return classes_and_places(labels)


def validate_quantities(estimator: Estimator, y: ArrayLike | None, count: int) -> Floats:
    """A regression target for each sample, or a row of them."""
    if (columns := validate_columns(y, count)) is not None:
        return columns
    targets = validate_targets(estimator, y, count)
    try:
        return np.require(targets, np.float64, ("C", "A"))
    except ValueError as error:
        raise ValueError(
            f"{type(estimator).__name__} is a regressor, so y must hold numbers ({error}); "
            "correct y, or use a classifier if it holds class labels"
        ) from None


def validate_columns(y: ArrayLike | None, count: int) -> Floats | None:
    """A row of numbers for each sample, if y has several columns."""
    if y is None:
        return None
    shape: tuple[int, ...] = getattr(y, "shape", None) or exact_array(y).shape
    if len(shape) != 2 or shape[1] < 2:
        return None
    given = y.toarray() if is_sparse(y) else exact_array(y)
    try:
        targets = np.require(given, np.float64, ("C", "A", "E")) if np.isrealobj(given) else None
    except ValueError, TypeError:
        targets = None
    if targets is None:
        found = first_non_numeric(y)
        culprit = f", but column {found[0]!r} holds {found[1]!r}" if found else ""
        raise ValueError(
            f"y has {shape[1]} columns, so it must hold real numbers{culprit}. For a classifier "
            "these are 0 and 1; encode sets of labels with MultiLabelBinarizer"
        )
    _check_length(targets, count)
    refuse_non_finite_targets(targets, y)
    return targets


def _check_length(targets: Labels, count: int) -> None:
    if len(targets) != count:
        raise ValueError(
            f"inconsistent numbers of samples: X has {count}, but y has {len(targets)}"
        )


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
        message = f"{name} has {negatives} negative values, which count as 0"
        warnings.warn(message, skip_file_prefixes=(str(Path(__file__).parent.parent),))
    return np.maximum(weights, 0.0)
