"""A saved estimator, lined up with a table's columns."""

from argparse import Namespace
from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
from sklearn.base import is_classifier, is_regressor

from svmrs._data.types import Labels
from svmrs._loading import load
from svmrs._preprocessing._columns import refuse_missing_columns
from svmrs.commands._console import warn
from svmrs.commands._tables._columns import (
    as_strings,
    chosen_columns,
    listed,
    named_columns,
    read_features,
    refuse_gaps,
)
from svmrs.data_files.tables._batch import Batch, tidy
from svmrs.data_files.tables._cells import Cells
from svmrs.data_files.tables._dialect import Dialect


def load_estimator(options: Namespace) -> Any:
    estimator = load(options.model, zero_based=options.numbering == 0)
    if getattr(estimator, "kernel", None) == "precomputed":
        raise ValueError(f"{options.model} has a precomputed kernel, so it cannot take a table")
    settings = {"n_jobs": options.threads}
    if hasattr(estimator, "decision_function_shape"):
        # The output has a column for each class.
        settings["decision_function_shape"] = "ovr"
    return estimator.set_params(**settings)


class TableModel:
    """Reads batches as an estimator takes them. The `first` shows which column is which."""

    def __init__(self, estimator: Any, first: Batch, dialect: Dialect, options: Namespace) -> None:
        self.estimator, self._cells, self._file = estimator, Cells(dialect), first.file
        self._preprocessor = getattr(estimator, "preprocessor_", None)
        self._unseen: dict[str, Counter[str]] = {}
        self._blank_rows = self._first_blank_row = 0
        present = named_columns(first)
        #: The targets that the table has: all of the model's, or none.
        self.targets = chosen_columns(first, "--target", options.target)
        if not self.targets and set(recorded := self.recorded_targets) <= set(present):
            self.targets = recorded
        if hasattr(estimator, "feature_names_in_"):
            self._names = [tidy(name) for name in estimator.feature_names_in_]
            refuse_missing_columns(self._names, present, first.file)
        else:
            self._names = self._by_position(first, options)
        categories = self._preprocessor.categories if self._preprocessor else {}
        self._categories = {self._names[position]: each for position, each in categories.items()}

    @property
    def recorded_targets(self) -> list[str]:
        return list(getattr(self.estimator, "target_names_", ()))

    @property
    def purpose(self) -> str:
        return "regress" if is_regressor(self.estimator) else "classify"

    def _by_position(self, batch: Batch, options: Namespace) -> list[str]:
        others = self.targets + chosen_columns(batch, "--ignore", options.ignore)
        others += chosen_columns(batch, "--keep", getattr(options, "keep", None))
        names = [name for name in named_columns(batch) if name not in others]
        width = self.estimator.n_features_in_
        if not self.targets and len(names) == width + 1:
            self.targets = [names.pop()]
            warn(f"the model has no column names, so {self.targets[0]!r} is taken for the target")
        if len(names) != width:
            raise ValueError(
                f"{batch.file} has {len(names)} columns of features, and the model takes {width}, "
                "by position; name any others with --ignore and --target"
            )
        return names

    def features(self, batch: Batch) -> Any:
        columns = read_features(batch, self._cells, self._names, self._categories)
        if not self._preprocessor:
            refuse_gaps(batch, columns)
        for name, known in self._categories.items():
            self._count_unseen(name, columns[name], {"", *known})
        self._count_blank(batch, columns)
        if hasattr(self.estimator, "feature_names_in_"):
            return pa.table(list(columns.values()), list(self.estimator.feature_names_in_))
        if self._preprocessor:
            return pa.table(columns)
        return np.column_stack(list(columns.values()))

    def read_targets(self, batch: Batch) -> Labels:
        """A column for each: numbers, or labels as the model's are spelt, with "" for a gap."""
        if is_regressor(self.estimator):
            return np.column_stack(list(self._cells.numbers(batch, self.targets).values()))
        classes = ["-1", "1"]
        if is_classifier(self.estimator):
            classes = self.estimator.classes_.astype(str).tolist()
        if len(self.targets) > 1:
            classes = ["0", "1"]
        columns = {name: self._cells.categories(batch, name, classes) for name in self.targets}
        for name, column in columns.items():
            self._count_unseen(name, column, {"", *classes})
        return np.column_stack([as_strings(column) for column in columns.values()])

    def _count_unseen(self, name: str, column: pa.DictionaryArray, known: set[str]) -> None:
        counts = np.bincount(column.indices.to_numpy()).tolist()
        for level, count in zip(column.dictionary.to_pylist(), counts, strict=True):
            if level not in known:
                unseen = self._unseen.setdefault(name, Counter())
                # Beyond a few examples only the total is kept, so that memory stays bounded.
                unseen[level if len(unseen) < 3 else next(iter(unseen))] += count

    def _count_blank(self, batch: Batch, columns: Mapping[str, Any]) -> None:
        """Counts the rows in which every feature is missing, such as a row of units or dashes."""
        rows = np.arange(len(batch.rows))
        for name, values in columns.items():
            if not len(rows):
                return
            is_text = name in self._categories
            rows = rows[as_strings(values.take(rows)) == "" if is_text else np.isnan(values[rows])]
        if len(rows):
            self._blank_rows += len(rows)
            self._first_blank_row = self._first_blank_row or batch.rows[rows[0]]

    def warn_of_doubts(self) -> None:
        if self._blank_rows:
            warn(
                f"{self._file}: every feature is missing in {self._blank_rows} row(s), from row "
                f"{self._first_blank_row} on, so their predictions mean little"
            )
        for name, unseen in self._unseen.items():
            warn(
                f"{self._file}: column {name!r} has {unseen.total()} value(s) that training never "
                f"saw, such as {listed(list(unseen))}"
            )
