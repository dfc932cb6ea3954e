"""A table as the samples and targets of a fit."""

import re
import unicodedata
from argparse import Namespace
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from svmrs._data.types import Labels
from svmrs._names import FORMULATIONS
from svmrs.commands._console import source, warn
from svmrs.commands._tables._columns import (
    as_labels,
    as_strings,
    chosen_columns,
    listed,
    named_columns,
    read_features,
    refuse_gaps,
)
from svmrs.data_files.tables._batch import Batch
from svmrs.data_files.tables._cells import Cells
from svmrs.data_files.tables._dialect import Dialect
from svmrs.data_files.tables._reading import read_table

# A target with no more whole numbers than this is taken for classes.
_FEW_CLASSES = 20
_SUMMARY = re.compile(r"(?i)\s*((grand |sub)?totals?|sum|average|mean)\s*:?\s*")


class TrainingSet:
    """X and y, and the formulation that suits them unless -s gave one."""

    def __init__(self, options: Namespace, dialect: Dialect) -> None:
        batch, self._cells = read_table(source(options.data), dialect), Cells(dialect)
        _refuse_summary_row(batch)
        ignored = chosen_columns(batch, "--ignore", options.ignore)
        self._declared = chosen_columns(batch, "--categorical", options.categorical)
        names = [name for name in self._named(batch) if name not in ignored]
        self.targets = chosen_columns(batch, "--target", options.target)
        if options.type != "one_class":
            self.targets = self.targets or names[-1:]
            batch = self._with_targets(batch)
        self.preprocess: bool = options.preprocess is not False
        self.X = self._features(batch, [name for name in names if name not in self.targets])
        self.formulation: str = options.type or self._likely_formulation(batch)
        self.purpose = FORMULATIONS[self.formulation].purpose
        self.y = None if self.purpose == "detect_novelty" else self._read_targets(batch)

    def _named(self, batch: Batch) -> list[str]:
        for place, name in enumerate(batch.table.column_names):
            if not name and any(batch.table.column(place).unique().to_pylist()):
                warn(f"{batch.file}: column {place + 1} has no name, so it is left out")
        return named_columns(batch)

    def _with_targets(self, batch: Batch) -> Batch:
        """The rows whose targets are all there."""
        for name in self.targets:
            is_missing = as_strings(self._cells.categories(batch, name)) == ""
            if is_missing.all():
                raise ValueError(
                    f"{batch.file}: the target {name!r} is empty; name another with --target"
                )
            if is_missing.any():
                written = batch.table[name].filter(is_missing).unique().to_pylist()
                warn(
                    f"{batch.file}: {is_missing.sum()} row(s) are left out, from row "
                    f"{batch.rows[is_missing.argmax()]} on, as their {name!r} is missing "
                    f"({listed(written)}); --missing sets what counts as missing"
                )
                batch = batch.filter(~is_missing)
        return batch

    def _features(self, batch: Batch, names: Sequence[str]) -> pa.Table:
        self._text = [
            name
            for name in names
            if name in self._declared or not self._cells.holds_numbers(batch, name)
        ]
        columns = read_features(batch, self._cells, names, dict.fromkeys(self._text, ()))
        for name in names:
            if name in self._text:
                _warn_of_spellings(batch, name, columns[name].dictionary.to_pylist())
                if name not in self._declared:
                    columns[name] = columns[name].dictionary_decode()
            elif np.isnan(columns[name]).all():
                warn(f"{batch.file}: column {name!r} is empty, so it is left out")
                del columns[name]
        if not columns:
            raise ValueError(
                f"{batch.file} has no column to learn from; if its cells are separated by spaces "
                "or some other character, name that with --delimiter, or pass --format libsvm"
            )
        if not self.preprocess:
            if self._text:
                raise ValueError(
                    f"{batch.file}: column {self._text[0]!r} holds categories, which "
                    "--no-preprocess cannot encode; leave it out with --ignore"
                )
            refuse_gaps(batch, columns)
        return pa.table(columns)

    def _likely_formulation(self, batch: Batch) -> str:
        levels = {name: self._cells.categories(batch, name).dictionary for name in self.targets}
        if any(name in self._declared for name in self.targets):
            return "c_svc"
        if all(len(each) <= 2 for each in levels.values()):
            return "c_svc"
        if not all(self._cells.holds_numbers(batch, name) for name in self.targets):
            return "c_svc"
        if len(self.targets) > 1:
            return "epsilon_svr"
        (name,) = self.targets
        values = np.unique(self._cells.numbers(batch, [name])[name])
        if (values % 1).any():
            return "epsilon_svr"
        if len(values) <= _FEW_CLASSES:
            return "c_svc"
        if values[0] in (0, 1) and np.ptp(values) == len(values) - 1:
            raise ValueError(
                f"{batch.file}: the target {name!r} has every whole number from {values[0]:.0f} "
                f"to {values[-1]:.0f}; pass -s c_svc if they are classes, or -s epsilon_svr for "
                "regression"
            )
        return "epsilon_svr"

    def _read_targets(self, batch: Batch) -> Labels:
        if self.purpose == "classify" and len(self.targets) == 1:
            return self._read_classes(batch, *self.targets)
        for name in self.targets:
            if not self._cells.holds_numbers(batch, name):
                need = "several targets need" if len(self.targets) > 1 else "regression needs"
                raise ValueError(
                    f"{batch.file}: the target {name!r} holds text, and {need} numbers"
                )
        columns = self._cells.numbers(batch, self.targets)
        for name, values in columns.items():
            if (gaps := np.isnan(values)).any():
                cause = "the target is not a number; correct it, or pass it to --missing"
                raise batch.error(int(gaps.argmax()), name, cause)
            if self.purpose == "classify" and (others := ~np.isin(values, (0, 1))).any():
                cause = "each of several targets of a classifier must be 0 or 1"
                raise batch.error(int(others.argmax()), name, cause)
        y = np.column_stack(list(columns.values()))
        if self.purpose == "classify":
            return y.astype(np.int64)
        return y if len(columns) > 1 else y[:, 0]

    def _read_classes(self, batch: Batch, name: str) -> Labels:
        column = self._cells.categories(batch, name)
        classes = column.dictionary.to_pylist()
        if len(classes) > max(_FEW_CLASSES, len(column) / 2):
            raise ValueError(
                f"{batch.file}: the target {name!r} has {len(classes)} different values in "
                f"{len(column)} rows, so they are not classes; name another with --target, or "
                "pass -s epsilon_svr for regression"
            )
        if len(classes) == 1:
            raise ValueError(
                f"{batch.file}: the target {name!r} is {classes[0]!r} in every row, so there is "
                "nothing to learn; name another with --target"
            )
        _warn_of_spellings(batch, name, classes)
        if pa.types.is_boolean(batch.table[name].type):
            return np.asarray(batch.table[name])
        return as_labels(as_strings(column))

    @property
    def classes(self) -> list[Any]:
        """Those of a classifier's one target; otherwise none."""
        if self.y is None or self.y.ndim > 1 or self.purpose != "classify":
            return []
        return list(np.unique(self.y).tolist())

    def describe(self) -> str:
        """What is about to be learnt, so that a wrong guess is seen."""
        numeric = self.X.num_columns - len(self._text)
        table = f"{len(self.X)} rows, with {numeric} numeric and {len(self._text)} text columns"
        if self.y is None:
            return f"Learning what is normal from {table}"
        task = "by regression"
        if self.purpose == "classify":
            task = f"({len(self.classes)} classes)" if self.y.ndim == 1 else "(each 0 or 1)"
        return f"Learning {listed(self.targets)} {task} from {table}"

    def save(self, estimator: Any, path: str) -> None:
        """Saves the targets' names too, for `svmrs predict` to find them by."""
        if self.y is not None:
            estimator.target_names_ = self.targets
        estimator.save(path)


def _refuse_summary_row(batch: Batch) -> None:
    for name, column in zip(batch.table.column_names, batch.table.columns, strict=True):
        last = column[-1].as_py()
        is_summary = not batch.is_typed and _SUMMARY.fullmatch(last)
        if is_summary and column.to_pylist().count(last) == 1:
            raise batch.error(-1, name, f"{last!r} marks a summary of the other rows; remove it")


def _warn_of_spellings(batch: Batch, name: str, levels: Sequence[str]) -> None:
    spellings = defaultdict(list)
    for level in levels:
        plain = unicodedata.normalize("NFKC", level).casefold()
        spellings[re.sub(r"\.0*$", "", plain)].append(level)
    if alike := next((each for each in spellings.values() if len(each) > 1), None):
        warn(
            f"{batch.file}: column {name!r} has both {alike[0]!r} and {alike[1]!r}, which count as "
            "different values; spell them alike if they are the same"
        )
