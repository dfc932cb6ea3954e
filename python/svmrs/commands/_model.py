"""A model file, lined up with the indices of data files."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING, Any

import numpy as np

from svmrs import _core
from svmrs.commands._console import warn
from svmrs.commands._parser import Parser
from svmrs.commands._samples import features, kernel_table
from svmrs.data_files._rows import Rows

if TYPE_CHECKING:
    from svmrs._core import _Matrix


def declare_model(parser: Parser) -> None:
    parser.add_argument("model", help="a LIBSVM model, or one that Python's save() wrote")
    parser.add_argument(
        "--zero-based",
        action="store_true",
        help="for a model in svmrs's own format: its first feature is index 0, not 1",
    )


class StoredModel:
    """A model of either format that takes samples of any width."""

    def __init__(self, path: str, *, may_use_index_zero: bool, zero_based: bool) -> None:
        # A LIBSVM model names its features' indices, so it can be laid out to suit the data.
        model, metadata = _core.files.load(path, zero_based=may_use_index_zero)
        self.zero_based = model.zero_based or (zero_based and not model.any_width)
        self.model = model.with_any_width()
        self.parts = model.parts()
        # What a Python estimator saved beside the model.
        self._estimator: Any = None
        if metadata and metadata.startswith('{"svmrs.estimator"'):
            try:
                self._estimator = json.loads(metadata)["svmrs.estimator"]
            except (ValueError, RecursionError):
                raise ValueError(f"{path}: its metadata cannot be read") from None
        if self._saved("support_samples") is not None:
            raise ValueError(
                f"{path} has a callable kernel, so only Python's svmrs.load can use it"
            )
        names = self._saved("attributes", "classes_", "array", "items")
        labels = self.parts["labels"]
        if names and names not in (labels, [f"{label:.0f}" for label in labels]):
            warn(f"a data file's labels are numbers, so 0, 1, ... stand for the classes {names}")

    def _saved(self, *keys: str) -> Any:
        value = self._estimator
        for key in keys:
            value = value.get(key) if isinstance(value, dict) else None
        return value

    @property
    def breaks_ties(self) -> bool:
        """Whether the estimator predicted by its class scores, rather than by votes alone."""
        return len(self.parts["labels"]) > 2 and self._saved("parameters", "break_ties") is True

    @property
    def class_weights(self) -> list[float] | None:
        """Each class's factor, if the file records them."""
        factors = self._saved("attributes", "class_weight_", "array", "items")
        is_valid = isinstance(factors, list) and all(isinstance(f, float) for f in factors)
        return factors if is_valid and factors else None

    def parameters(self) -> dict[str, Any]:
        """Those of its training that the file records. LIBSVM's record only the formulation."""
        known: dict[str, Any] = {"formulation": self.model.svm_type, "nu": self.model.nu}
        for report in self.model.reports()[:1]:
            known |= {"C": report["C"], "epsilon": report["epsilon"]}
        known["break_ties"] = self.breaks_ties
        if self.model.squared_hinge:
            known["loss"] = "squared_hinge"
        if self._saved("parameters", "class_weight") == "balanced":
            known["class_weight"] = "balanced"
        if isinstance(tol := self._saved("parameters", "tol"), float):
            known["tol"] = tol
        return known

    def samples(self, rows: Rows) -> _Matrix:
        """What the model is applied to."""
        if self.parts["kernel"] != "precomputed":
            return features(rows, zero_based=self.zero_based)
        table, needed = kernel_table(rows)[:, 1:], self.parts["features"]
        if table.shape[1] < needed:
            raise rows.error(0, f"the model needs {needed} kernel values, not {table.shape[1]}")
        return np.ascontiguousarray(table)
