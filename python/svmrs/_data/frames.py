"""Naming a data frame's column in an error. It is quick to import, since Dask's workers need it."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

type ColumnLabels = Sequence[object] | None

# The core's errors that give a column's position.
_POSITION = re.compile(r"(?:X contains|Negative values in data:|(y) has) .*?column (\d+)(?! \(|\d)")


def column_labels(table: object) -> ColumnLabels:
    """Those of a data frame, which need not be strings."""
    # Arrow's `columns` are the values. A pandas frame has an attribute for each column.
    name = "column_names" if hasattr(type(table), "column_names") else "columns"
    labels = getattr(table, name, None)
    return None if labels is None else list(labels)


def label_note(labels: ColumnLabels, position: int) -> str:
    """What follows a column's position in a message: its label, if that says more."""
    if labels is None or position >= len(labels) or str(labels[position]) == str(position):
        return ""
    return f" ({labels[position]!r})"


def name_the_column(
    error: ValueError, estimator: object, of_X: ColumnLabels, of_y: ColumnLabels = None
) -> None:
    """Adds the column's label, and any remedy in Python, to an error of the core's about X or y."""
    message = str(error)
    if not (found := _POSITION.match(message)):
        return
    if found[1]:
        labels = of_y
    elif preprocessor := getattr(estimator, "preprocessor_", None):
        labels = preprocessor.get_feature_names_out()
    else:
        labels = of_X or getattr(estimator, "feature_names_in_", None)
    message = found[0] + label_note(labels, int(found[2])) + message[found.end() :]
    has_features = getattr(estimator, "kernel", "precomputed") != "precomputed"
    if message.startswith("X contains NaN") and has_features:
        message += ". A model fitted with preprocess=True fills in missing values itself"
    error.args = (message,)


@contextmanager
def naming_columns(estimator: object, X: object, y: object = None) -> Iterator[None]:
    """Applies `name_the_column` to an error. A one-row prediction would notice its cost."""
    try:
        yield
    except ValueError as error:
        name_the_column(error, estimator, column_labels(X), column_labels(y))
        raise


def first_non_numeric(table: Any) -> tuple[object, object] | None:
    """The label of a data frame's first column that does not convert to floats, and its value."""
    import narwhals.stable.v2 as nw

    if hasattr(type(table), "__dask_graph__") and hasattr(table, "columns"):
        table = table.compute()
    frame = nw.from_native(table, eager_only=True, pass_through=True)
    if not isinstance(frame, nw.DataFrame):
        return None
    for column in frame.iter_columns():
        if column.dtype.is_numeric() or column.dtype == nw.Boolean:
            continue
        for value in column.drop_nulls().to_list():
            try:
                float(value)
            except TypeError, ValueError:
                return column.name, value
    return None


def refuse_non_numeric(X: object, *, can_preprocess: bool = False) -> None:
    """After a failure to convert X: raises a clearer error if a column is the cause."""
    if found := first_non_numeric(X):
        remedy = "drop the column, or encode it as numbers"
        if can_preprocess and isinstance(found[1], str):
            remedy = f"fit with preprocess=True to one-hot encode it, {remedy}"
        raise ValueError(
            f"column {found[0]!r} of X holds {found[1]!r}, which is not a number; {remedy}"
        ) from None


def refuse_non_finite_targets(targets: np.ndarray, y: object) -> None:
    """`targets` holds the floats of y, which has one column or several."""
    if (is_finite := np.isfinite(targets)).all():
        return
    row, *columns = place = np.unravel_index(is_finite.argmin(), targets.shape)
    where, labels = f"row {row}", column_labels(y)
    if columns or labels:
        column = int(columns[0]) if columns else 0
        where += f", column {column}{label_note(labels, column)}"
    flaw = "NaN" if np.isnan(targets[place]) else "infinity"
    raise ValueError(f"Input y contains {flaw} at {where}; correct it, or drop that row")
