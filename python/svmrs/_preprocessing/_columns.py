"""An array, a sparse matrix or a data frame, sorted into numeric columns and text columns."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray
from sklearn.utils import check_array

from svmrs._data.containers import in_memory, is_sparse, to_csr
from svmrs._data.types import Features, Floats
from svmrs._preprocessing._values import (
    MISSING,
    Text,
    are_numbers,
    as_numbers,
    as_text,
    spells_number,
)

_MOST_LISTED = 5
_CATEGORICAL = (nw.Categorical, nw.Enum)


@dataclass(frozen=True)
class Schema:
    """The columns that a model takes."""

    width: int
    #: None if the columns are known only by position.
    names: Sequence[str] | None
    #: The positions of the text columns. The others are numeric.
    text: Collection[int]
    #: What messages call the model.
    owner: str = "the model"
    #: What messages call the columns of a data frame whose labels are not all strings.
    labels: Sequence[object] | None = None

    @property
    def numeric(self) -> list[int]:
        return [position for position in range(self.width) if position not in self.text]

    def title(self, position: int) -> str:
        """What messages call a column."""
        labels = self.labels or self.names
        return f"column {position if labels is None else labels[position]!r}"


@dataclass(frozen=True)
class Columns:
    """A table that has been read once, so that each fold of a search need not read it again."""

    schema: Schema
    #: The numeric columns, as an array or CSR, with NaN where a value is missing.
    numbers: Any
    #: The text columns, by position.
    texts: dict[int, Text]
    #: The positions of those whose type says that they are categories.
    declared: Collection[int] = ()

    @property
    def count(self) -> int:
        return int(self.numbers.shape[0])


def read_columns(X: Features, expected: Schema | None = None) -> Columns:
    """The columns of X that are `expected`, or else all of them, each of the kind that it holds."""
    table = in_memory(X)
    frame = nw.from_native(table, eager_only=True, pass_through=True)
    if isinstance(frame, nw.DataFrame):
        columns = _from_frame(frame, expected)
    else:
        columns = _from_array(table, expected)
    _refuse_infinity(columns)
    return columns


def _from_frame(frame: nw.DataFrame[Any], expected: Schema | None) -> Columns:
    labels = frame.columns
    names = labels if all(isinstance(label, str) for label in labels) else None
    if expected and expected.names is not None and any(isinstance(it, str) for it in labels):
        refuse_missing_columns(expected.names, labels, "X")
        labels = list(expected.names)
    _check_shape((len(frame), len(labels)), expected)
    series = [frame.get_column(label) for label in labels]
    if expected is None:
        text = {position for position, each in enumerate(series) if not _is_numeric(each)}
        expected = Schema(len(labels), names, text)
    if expected.names is None:
        expected = replace(expected, labels=labels)
    declared = {at for at in expected.text if series[at].dtype in _CATEGORICAL}
    return replace(_gather([_contents(each) for each in series], expected), declared=declared)


def _is_numeric(series: nw.Series[Any]) -> bool:
    if series.dtype in _CATEGORICAL:
        return False
    return _has_number_type(series) or are_numbers(list(_contents(series)))


def _has_number_type(series: nw.Series[Any]) -> bool:
    return series.dtype.is_numeric() or series.dtype == nw.Boolean


def _contents(series: nw.Series[Any]) -> NDArray[Any] | list[Any]:
    if _has_number_type(series):
        return series.to_numpy()
    if series.implementation.is_pyarrow() and series.dtype in (nw.String, nw.Categorical):
        # Arrow makes a list slowly, and an array with one object for each distinct string.
        return series.cast(nw.String).to_numpy()
    return series.to_list()


def _from_array(X: Any, expected: Schema | None) -> Columns:
    if isinstance(X, list | tuple):
        # Left to itself, NumPy would turn a row's numbers into text.
        X = np.array(X, dtype=object)
    X = check_array(X, accept_sparse="csr", dtype=None, ensure_all_finite=False, input_name="X")
    _check_shape(X.shape, expected)
    if X.dtype.kind in "biuf" and not (expected and expected.text):
        numbers = X.astype(np.float64, copy=is_sparse(X))
        if is_sparse(numbers):
            numbers = to_csr(numbers)
            numbers.sum_duplicates()
        return Columns(expected or Schema(X.shape[1], None, ()), numbers, {})
    X = X.toarray() if is_sparse(X) else X
    columns = [list(each) if X.dtype.kind in "mM" else each.tolist() for each in X.T]
    if expected is None:
        # An array of strings has no other way to hold numbers.
        is_numeric = _spell_numbers if X.dtype.kind in "UT" else are_numbers
        text = {position for position, each in enumerate(columns) if not is_numeric(each)}
        expected = Schema(len(columns), None, text)
    return _gather(columns, expected)


def _spell_numbers(values: Sequence[Any]) -> bool:
    return all(value == MISSING or spells_number(value) for value in set(values))


def _gather(columns: Sequence[NDArray[Any] | list[Any]], schema: Schema) -> Columns:
    numeric = schema.numeric
    numbers: Floats = np.empty((len(columns[0]), len(numeric)), order="F")
    for place, position in enumerate(numeric):
        values = columns[position]
        is_plain = isinstance(values, np.ndarray) and values.dtype.kind in "biuf"
        numbers[:, place] = values if is_plain else as_numbers(list(values), schema.title(position))
    texts = {at: as_text(list(columns[at]), schema.title(at)) for at in sorted(schema.text)}
    return Columns(schema, numbers, texts)


def refuse_missing_columns(needed: Sequence[str], present: Collection[str], source: str) -> None:
    present = set(present)
    if missing := [name for name in needed if name not in present]:
        listed = ", ".join(map(repr, missing[:_MOST_LISTED]))
        if len(missing) > _MOST_LISTED:
            listed += f" and {len(missing) - _MOST_LISTED} more"
        raise ValueError(
            f"{source} lacks the column{'s' * (len(missing) > 1)} {listed}, which the model was "
            "fitted with. Columns are matched by name: rename or add them, with missing values "
            "if they are unknown"
        )


def _check_shape(shape: tuple[int, ...], expected: Schema | None) -> None:
    if not all(shape):
        raise ValueError(f"X has shape {shape}, but needs at least one row and one column")
    if expected and shape[1] != expected.width:
        raise ValueError(
            f"X has {shape[1]} features, but {expected.owner} is expecting {expected.width} "
            "features as input"
        )


def _refuse_infinity(columns: Columns) -> None:
    numbers = columns.numbers
    if is_sparse(numbers):
        places = numbers.indices[np.isinf(numbers.data)]
    else:
        places = np.flatnonzero(np.isinf(numbers).any(axis=0))
    if len(places):
        title = columns.schema.title(columns.schema.numeric[places[0]])
        raise ValueError(f"{title} contains infinity; replace it with a number, or with NaN")
