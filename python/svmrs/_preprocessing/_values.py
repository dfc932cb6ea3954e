"""A column of Python objects, as numbers or as categories."""

from collections.abc import Sequence
from datetime import date, time, timedelta
from decimal import Decimal
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from svmrs._data.labels import _MISSING_TYPES
from svmrs._data.types import Floats

#: The category of a missing value.
MISSING = ""
_NUMBERS = (Real, Decimal, np.bool_)
_TIMES = (date, time, timedelta, np.datetime64, np.timedelta64)
_TRUTHS = {"false": 0.0, "true": 1.0}


class Text(NamedTuple):
    """A column of categories: each row's place among the `levels`, which are sorted."""

    codes: NDArray[np.intp]
    levels: list[str]


def _is_missing(value: object) -> bool:
    if isinstance(value, str):
        return value == MISSING
    return type(value).__name__ in _MISSING_TYPES or (
        isinstance(value, _NUMBERS) and value != value
    )


def are_numbers(values: Sequence[Any]) -> bool:
    """Whether every value that is present has a numeric type."""
    kinds = set(map(type, values))
    return all(
        kind.__name__ in _MISSING_TYPES
        or (issubclass(kind, _NUMBERS) and not issubclass(kind, _TIMES))
        for kind in kinds
    )


def spells_number(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True


def as_numbers(values: Sequence[Any], title: str) -> Floats:
    """NaN stands for a missing value."""

    def number(value: Any) -> float:
        if _is_missing(value):
            return np.nan
        try:
            return _TRUTHS[text] if (text := str(value).lower()) in _TRUTHS else float(value)
        except TypeError, ValueError, OverflowError:
            raise ValueError(
                f"{title} should hold numbers, but has {value!r}; correct it, or leave it empty"
            ) from None

    return np.array([number(value) for value in values], np.float64)


def as_text(values: Sequence[Any], title: str) -> Text:
    try:
        names = {value: _category(value, title) for value in dict.fromkeys(values)}
    except TypeError:
        raise ValueError(
            f"{title} holds lists or other collections; give each of their items a column"
        ) from None
    levels = sorted(set(names.values()))
    places = {level: place for place, level in enumerate(levels)}
    codes = {value: places[name] for value, name in names.items()}
    return Text(np.fromiter(map(codes.__getitem__, values), np.intp, len(values)), levels)


def _category(value: Any, title: str) -> str:
    if _is_missing(value):
        return MISSING
    if isinstance(value, _TIMES):
        raise ValueError(
            f"{title} holds dates or times; drop it, or replace it with numbers such as an age in "
            "days or categories such as the weekday"
        )
    # pandas turns integers into floats when a column has a gap.
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return str(value)
