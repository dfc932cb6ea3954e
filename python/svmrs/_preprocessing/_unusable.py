"""Refusing the columns that a model could only memorise."""

import re

import numpy as np

from svmrs._data.containers import is_sparse
from svmrs._preprocessing._columns import Columns
from svmrs._preprocessing._values import MISSING, Text, spells_number

# Fewer distinct values than this may well be categories, even if none repeats.
_FEW_VALUES = 10
# More words than this among numbers are not just marks for missing values.
_FEW_MARKS = 3
# As in "id", "customer_id", "CustomerID", and the index that pandas writes to a file.
_IDENTIFIER_NAME = re.compile(r"(?i:(.*[\W_])?id|index|unnamed: 0|)|.*[a-z]I[Dd]")


class UnusableColumnError(ValueError):
    """A training set has a column that should be dropped or corrected."""


def refuse_unusable_columns(columns: Columns) -> None:
    schema = columns.schema
    for position, text in columns.texts.items():
        if position not in columns.declared:
            _refuse_marked_numbers(text, schema.title(position))
        _refuse_unique_text(text, schema.title(position))
    if schema.names is None or is_sparse(columns.numbers) or columns.count < _FEW_VALUES:
        return
    for position, values in zip(schema.numeric, columns.numbers.T, strict=True):
        is_suspect = _IDENTIFIER_NAME.fullmatch(schema.names[position]) and not (values % 1).any()
        if is_suspect and len(np.unique(values)) == len(values):
            raise UnusableColumnError(
                f"{schema.title(position)} holds identifiers: each row has its own whole number. "
                "Drop the column, or rename it if it is a measurement"
            )


def _refuse_marked_numbers(text: Text, title: str) -> None:
    marks = [level for level in text.levels if level != MISSING and not spells_number(level)]
    if 0 < len(marks) <= _FEW_MARKS and len(text.levels) - len(marks) > 2 * _FEW_VALUES:
        raise UnusableColumnError(
            f"{title} holds numbers, but also the text {marks[0]!r}; replace that text with a "
            "number or a missing value, and convert the column to numbers"
        )


def _refuse_unique_text(text: Text, title: str) -> None:
    counts = np.bincount(text.codes)[[level != MISSING for level in text.levels]]
    # The share of rows with a value of their own estimates how often a new row has an unseen one.
    unique, present = np.count_nonzero(counts == 1), counts.sum()
    if unique == present >= _FEW_VALUES or (unique > 2 * _FEW_VALUES and 2 * unique > present):
        remedy = "Drop the column, or turn it into features first, as TfidfVectorizer does"
        if all(level == MISSING or spells_number(level) for level in text.levels):
            remedy = "Drop the column, or convert it to numbers if it is a measurement"
        raise UnusableColumnError(
            f"{title} holds identifiers or free text: {unique} of its {present} values occur only "
            f"once, so they are not categories. {remedy}"
        )
