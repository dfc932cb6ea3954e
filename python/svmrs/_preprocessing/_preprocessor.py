"""Learning how to turn columns into features, and doing so."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from svmrs._data.containers import is_sparse, to_csr
from svmrs._data.matrices import FLOAT_TYPES
from svmrs._data.types import Features, Floats, FloatTable
from svmrs._preprocessing._columns import Columns, Schema, read_columns
from svmrs._preprocessing._moments import column_moments
from svmrs._preprocessing._unusable import refuse_unusable_columns

# With more indicators than this for each column of the table, the features are a sparse matrix.
_DENSE_INDICATORS = 16
# Centring would give these kernels the negative values that they refuse.
_UNCENTRED_KERNELS = ("chi2", "intersection", "tanimoto")


def read_training_columns(X: Features, kernel: object = "linear") -> Columns:
    """All of a training set's columns, unless one of them cannot be learnt from."""
    if kernel == "precomputed":
        raise ValueError(
            "preprocess=True needs the samples' columns, and kernel='precomputed' has none; "
            "preprocess before computing the kernel"
        )
    columns = read_columns(X)
    refuse_unusable_columns(columns)
    return columns


@dataclass(frozen=True, repr=False, eq=False)
class Preprocessor:
    """What an estimator with ``preprocess=True`` has learnt about its table.

    The features are the numeric columns, standardised, and then an indicator for each category of
    each text column.

    Attributes
    ----------
    names : list of str, or None
        The table's column names, if it had any.
    means : ndarray of shape (n_numeric,)
        Each numeric column's mean, which stands in for a missing value.
    offsets, scales : ndarray of shape (n_numeric,)
        A numeric feature is (value - offset) / scale. The offsets are the means, or zero for
        sparse data and for kernels that need non-negative values.
    categories : dict
        The categories of each text column, by the column's position. "" is a missing value.
    target_offset, target_scale : ndarray of shape () or (n_targets,)
        A regressor is fitted on (y - target_offset) / target_scale.
    """

    names: list[str] | None
    means: Floats
    offsets: Floats
    scales: Floats
    categories: dict[int, list[str]]
    target_offset: Floats
    target_scale: Floats

    @classmethod
    def learn(cls, columns: Columns, weights: Floats | None, kernel: object = "linear") -> Self:
        """Learn from the rows that have weight. The targets are left as they are."""
        weights = _checked(weights, columns.count)
        means, scales = column_moments(columns.numbers, weights)
        is_centred = not (is_sparse(columns.numbers) or kernel in _UNCENTRED_KERNELS)
        categories = {
            position: [levels[code] for code in np.flatnonzero(np.bincount(codes, weights))]
            for position, (codes, levels) in columns.texts.items()
        }
        names = None if columns.schema.names is None else list(columns.schema.names)
        offsets = means if is_centred else np.zeros_like(means)
        return cls(names, means, offsets, scales, categories, np.array(0.0), np.array(1.0))

    def with_targets(self, y: Floats, weights: Floats | None) -> Self:
        """A copy that also standardises a regressor's targets, each column of y separately."""
        moments = column_moments(y.reshape(len(y), -1), _checked(weights, len(y)))
        offset, scale = (moment.reshape(y.shape[1:]) for moment in moments)
        return replace(self, target_offset=offset, target_scale=scale)

    @cached_property
    def schema(self) -> Schema:
        """The columns that `transform` takes."""
        return Schema(len(self.means) + len(self.categories), self.names, self.categories.keys())

    @cached_property
    def n_features_out(self) -> int:
        """The number of features that `transform` gives."""
        return len(self.means) + sum(map(len, self.categories.values()))

    def get_feature_names_out(self) -> NDArray[np.object_]:
        """The features' names, such as "age" and "job=clerk", in the order of ``coef_``."""
        names = self.names or [f"x{position}" for position in range(self.schema.width)]
        indicators = (
            f"{names[at]}={each}" for at, levels in self.categories.items() for each in levels
        )
        return np.array([*(names[at] for at in self.schema.numeric), *indicators], dtype=object)

    def transform(self, X: Features | Columns, owner: str = "the model") -> FloatTable:
        """The features of a table's rows, in float64. An error may name their `owner`."""
        # Reading the columns costs more than a single prediction.
        if (
            type(X) is np.ndarray
            and X.shape[1:] == self.means.shape
            and X.dtype in FLOAT_TYPES
            and not self.categories
            and X.size
            and np.isfinite(X).all()
        ):
            return self._standardised(X)
        columns = (
            X if isinstance(X, Columns) else read_columns(X, replace(self.schema, owner=owner))
        )
        if is_sparse(columns.numbers) and not self.offsets.any():
            return self._scaled_sparse(columns.numbers)
        numbers = columns.numbers.toarray() if is_sparse(columns.numbers) else columns.numbers
        features = self._standardised(np.where(np.isnan(numbers), self.means, numbers))
        if not self.categories:
            return features
        indicators = self._indicators(columns)
        if indicators.shape[1] <= _DENSE_INDICATORS * self.schema.width:
            return np.hstack([features, indicators.toarray()])
        joined: FloatTable = to_csr(sp.hstack([sp.csr_array(features), indicators]))
        return joined

    def _standardised(self, numbers: NDArray[np.floating]) -> Floats:
        features: Floats = np.subtract(numbers, self.offsets, order="C")
        features /= self.scales
        return features

    def _scaled_sparse(self, numbers: Any) -> FloatTable:
        columns = numbers.indices
        values = np.where(np.isnan(numbers.data), self.means[columns], numbers.data)
        parts = values / self.scales[columns], columns, numbers.indptr
        scaled: FloatTable = to_csr(parts, numbers.shape)
        return scaled

    @cached_property
    def _indicator_places(self) -> dict[int, dict[str, int]]:
        places = iter(range(self.n_features_out))
        return {
            at: dict(zip(levels, places, strict=False)) for at, levels in self.categories.items()
        }

    def _indicators(self, columns: Columns) -> Any:
        """A sparse matrix with a 1 for each text value, unless training never saw it."""
        places = np.empty((columns.count, len(self.categories)), np.intp)
        for line, (position, known) in zip(places.T, self._indicator_places.items(), strict=True):
            codes, levels = columns.texts[position]
            line[:] = np.array([known.get(level, -1) for level in levels])[codes]
        is_known = places >= 0
        starts = np.append(0, is_known.sum(axis=1).cumsum())
        shape = columns.count, self.n_features_out - len(self.means)
        return sp.csr_array((np.ones(starts[-1]), places[is_known], starts), shape)

    def scale_targets(self, y: Floats) -> Floats:
        """Targets in the units that the model is fitted in."""
        return (y - self.target_offset) / self.target_scale

    def restore_targets(self, predictions: Floats) -> Floats:
        """The model's predictions in the targets' own units."""
        return predictions * self.target_scale + self.target_offset

    def input_attributes(self) -> dict[str, object]:
        """An estimator's fitted attributes that describe the table, rather than the features."""
        attributes = {"preprocessor_": self, "n_features_in_": self.schema.width}
        if self.names is not None:
            attributes["feature_names_in_"] = np.array(self.names, dtype=object)
        return attributes

    def to_dict(self) -> dict[str, Any]:
        """The values that `from_dict` takes."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> Self:
        """A preprocessor from a file, which is checked."""
        found = cls(**values)
        arrays = [found.means, found.offsets, found.target_offset, found.scales, found.target_scale]
        texts = [found.names or [], *found.categories.values()]
        if not (
            all(each.dtype == np.float64 and np.isfinite(each).all() for each in arrays)
            and found.means.shape == found.offsets.shape == found.scales.shape
            and found.means.ndim == 1
            and found.target_offset.shape == found.target_scale.shape
            and (found.scales > 0).all()
            and all(type(at) is int and 0 <= at < found.schema.width for at in found.categories)
            and all(type(each) is list and len(set(each)) == len(each) for each in texts)
            and all(isinstance(text, str) for each in texts for text in each)
            and (found.names is None or len(found.names) == found.schema.width)
        ):
            raise ValueError("the parts of its preprocessing do not fit together")
        return found

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self).from_dict, (self.to_dict(),)

    def summary(self) -> str:
        """Its size, in a few words."""
        columns = f"{len(self.means)} numeric and {len(self.categories)} text columns"
        return f"{columns} to {self.n_features_out} features"

    def __repr__(self) -> str:
        return f"<Preprocessor: {self.summary()}>"


def _checked(weights: Floats | None, count: int) -> Floats:
    if weights is not None and not weights.any():
        raise ValueError("every sample weight is zero; at least one must be positive")
    return np.ones(count) if weights is None else weights
