"""Choosing a table's columns by name, and reading them for an estimator."""

import re
from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from typing import Any

import numpy as np
import pyarrow as pa

from svmrs._data.types import Labels
from svmrs.data_files.tables._batch import Batch, tidy
from svmrs.data_files.tables._cells import Cells

_MOST_LISTED = 12


def listed(items: Sequence[object]) -> str:
    rest = len(items) - _MOST_LISTED
    return ", ".join(map(repr, items[:_MOST_LISTED])) + f" and {rest} more" * (rest > 0)


def named_columns(batch: Batch) -> list[str]:
    return [name for name in batch.table.column_names if name]


def chosen_columns(batch: Batch, flag: str, given: Sequence[str] | None) -> list[str]:
    """The columns that an option names, one at a time or with commas between."""
    names, chosen = named_columns(batch), []
    for text in map(tidy, given or ()):
        for name in [text] if text in names else map(tidy, text.split(",")):
            if name not in names:
                near = get_close_matches(name, names, 1)
                hint = f"did you mean {near[0]!r}?" if near else f"it has {listed(names)}"
                raise ValueError(f"{batch.file} has no column {name!r} for {flag}; {hint}")
            chosen.append(name)
    return list(dict.fromkeys(chosen))


def read_features(
    batch: Batch, cells: Cells, names: Sequence[str], text: Mapping[str, Sequence[str]]
) -> dict[str, Any]:
    """These columns. Those in `text` are categories, of which it lists the ones that are known."""
    numbers = cells.numbers(batch, [name for name in names if name not in text])
    return {
        name: cells.categories(batch, name, text[name]) if name in text else numbers[name]
        for name in names
    }


def refuse_gaps(batch: Batch, columns: Mapping[str, Any]) -> None:
    for name, values in columns.items():
        if (gaps := np.isnan(values)).any():
            cause = "the value is missing, and only a model with preprocessing can fill it"
            raise batch.error(int(gaps.argmax()), name, cause)


def as_strings(column: pa.DictionaryArray) -> Labels:
    strings: Labels = np.array(column.dictionary.to_pylist(), str)[column.indices.to_numpy()]
    return strings


def as_labels(strings: Labels) -> Labels:
    """Integers if they print as they were written, and otherwise text."""
    levels = np.unique(strings).tolist()
    are_integers = all(re.fullmatch("0|-?[1-9][0-9]{0,17}", level) for level in levels)
    return strings.astype(np.int64) if are_integers else strings
