"""Labels as arrays that hold them exactly. float64 would merge integers beyond 2^53."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from svmrs._data.frames import column_labels
from svmrs._data.types import Floats, Labels

_EXACT_IN_FLOAT = 2**53
# By name, so that pandas need not be imported.
_MISSING_TYPES = {"NoneType", "NAType", "NaTType"}
_COLLECTIONS = list, tuple, set, frozenset, np.ndarray


def exact_array(values: Any, name: str = "y") -> Any:
    """`values` as an array, ahead of scikit-learn, which casts nullable columns to float64.

    Integers that no 64-bit type holds stay Python's, in an array of objects.
    """
    if sp.issparse(values):
        return values
    if str(getattr(values, "dtype", None)) in ("Int128", "UInt128"):
        # Polars cannot give these to NumPy.
        values = values.to_list()
    try:
        array = np.asarray(values)
    except ValueError:
        raise _ragged(name) from None
    # NumPy itself takes float64 for a list such as [1, 2**63].
    is_inferred = isinstance(values, Sequence) and array.dtype.kind == "f"
    if is_inferred and (np.abs(array) >= _EXACT_IN_FLOAT).any():
        return _as_integers(np.array(values, dtype=object), otherwise=array)
    if array.dtype.kind != "O":
        return array
    kinds = set(map(type, array.flat))
    if _MISSING_TYPES & {kind.__name__ for kind in kinds}:
        at = next(at for at, item in enumerate(array.flat) if type(item).__name__ in _MISSING_TYPES)
        labels = column_labels(values)
        where = f" in column {labels[at % len(labels)]!r}" if labels else ""
        raise ValueError(
            f"Input {name} contains missing values{where}; drop those samples, or fill them"
        )
    if name == "y" and any(issubclass(kind, _COLLECTIONS) for kind in kinds):
        raise _ragged(name)
    return _as_integers(array, otherwise=array)


def _ragged(name: str) -> ValueError:
    if name != "y":
        return ValueError(f"{name} holds lists of different lengths; give each sample one value")
    return ValueError(
        "y holds lists or sets, and is not a table with the same columns for every sample. If "
        "they are each sample's labels, turn them into columns of 0 and 1 with scikit-learn's "
        "MultiLabelBinarizer"
    )


def _as_integers(objects: Labels, *, otherwise: Labels) -> Labels:
    """Whole numbers in the first type that holds them all, unless every one is a float."""
    are_whole = all(
        isinstance(item, Integral) or (isinstance(item, float) and item.is_integer())
        for item in objects.flat
    )
    if not are_whole or all(isinstance(item, float) for item in objects.flat):
        return otherwise
    if all(isinstance(item, bool) for item in objects.flat):
        return objects.astype(bool)
    integers = [int(item) for item in objects.flat]
    low, high = min(integers), max(integers)
    types = (t for t in (np.int64, np.uint64) if np.iinfo(t).min <= low and high <= np.iinfo(t).max)
    return np.array(integers, next(types, object)).reshape(objects.shape)


def are_python_integers(labels: Labels) -> bool:
    """Whether an exact array holds integers as objects, which scikit-learn refuses as labels."""
    return labels.dtype.kind == "O" and all(isinstance(label, int) for label in labels.flat)


def for_scikit_learn(*columns: Labels) -> list[Labels]:
    """Exact arrays as they are; or, if scikit-learn would refuse one, the labels' joint ranks."""
    if not any(map(are_python_integers, columns)):
        return list(columns)
    labels = np.unique(np.concatenate(columns, axis=None, dtype=object))
    return [np.searchsorted(labels, column.astype(object)) for column in columns]


def classes_and_places(y: Labels) -> tuple[Labels, NDArray[np.intp]]:
    """As ``np.unique`` with its inverse, whose sort can take as long as a linear fit."""
    if y.dtype.kind not in "biu" or not len(y) or y.dtype == np.uint64:
        return np.unique(y, return_inverse=True)
    low, high = int(y.min()), int(y.max())
    if high - low > len(y):
        return np.unique(y, return_inverse=True)
    offsets = y.astype(np.intp, copy=False) - low if low else y.astype(np.intp, copy=False)
    is_used = np.ones(high - low + 1, bool) if high - low < 2 else np.bincount(offsets) > 0
    classes = (np.flatnonzero(is_used) + low).astype(y.dtype)
    return classes, offsets if is_used.all() else (np.cumsum(is_used) - 1)[offsets]


def encode_labels(y: Labels, classes: Labels) -> Floats:
    """Each label's place among the classes."""
    places = {label: place for place, label in enumerate(classes.tolist())}
    try:
        return np.array([places[label] for label in y.tolist()], dtype=np.float64)
    except KeyError as unknown:
        message = f"y has the label {unknown}, which is not among the model's classes"
        raise ValueError(f"{message}; correct or drop it") from None
