"""A model file, lined up with the indices of data files."""

import warnings
from typing import TYPE_CHECKING, Any

import numpy as np

from svmrs._data.matrices import to_matrix
from svmrs.commands._console import warn
from svmrs.commands._numbering import Numbering, NumberingCheck, declare_numbering
from svmrs.commands._parser import Parser
from svmrs.commands._samples import features, kernel_table
from svmrs.data_files._models import load_model
from svmrs.data_files._rows import Rows
from svmrs.exchange._metadata import formulation_parameters, is_linear_file, read_metadata

if TYPE_CHECKING:
    from svmrs._core import _Matrix
    from svmrs._preprocessing import Preprocessor


def declare_model(parser: Parser) -> None:
    parser.add_argument(
        "model", help="a LIBSVM or LIBLINEAR model, or one that Python's save() wrote"
    )
    declare_numbering(parser, "model")


class StoredModel:
    """A model of either format that takes samples of any width."""

    def __init__(self, path: str, numbering: Numbering, *, may_use_index_zero: bool) -> None:
        is_told = numbering in (0, 1)
        with warnings.catch_warnings(record=True, action="always", category=UserWarning) as doubts:
            # A LIBSVM model names its features' indices, so it can be laid out to suit the data.
            model, text = load_model(path, zero_based=may_use_index_zero and not is_told)
        for doubt in doubts:
            warn(str(doubt.message))
        #: Whether the data's index 0 is the model's first column.
        self.zero_based = numbering == 0 if is_told else model.zero_based
        self._numbering, self._knows_width = numbering, not model.any_width
        self.model = model.with_any_width()
        self.parts = model.parts()
        saved = read_metadata(model, text, path)
        if saved and saved.has_callable_kernel:
            raise ValueError(
                f"{path} has a callable kernel, so only Python's svmrs.load can use it"
            )
        #: Whether it is a linear SVM, whose vectors are its weights.
        self.is_linear = is_linear_file(text, saved)
        self._parameters = saved.parameters if saved else {}
        self._attributes = saved.attributes if saved else {}
        self.preprocessor: Preprocessor | None = self._attributes.get("preprocessor_")
        self._path = path

    def check_suits_libsvm_data(self) -> None:
        """Refuses a model that needs more than a number for each feature and one for the label."""
        if self.preprocessor and self.preprocessor.categories:
            raise ValueError(
                f"{self._path} was fitted on a table with text columns, so it needs a table; name "
                "the data .csv, .tsv or .parquet, or pass --format"
            )
        if self.parts["purpose"] in ("multilabel", "multi_regress"):
            raise ValueError(
                f"{self._path} has several targets, but a LIBSVM data file holds only one; use a "
                "table"
            )
        names, labels = self.listed("classes_"), self.parts["labels"]
        if names and names not in (labels, [f"{label:.0f}" for label in labels]):
            warn(f"a data file's labels are numbers, so 0, 1, ... stand for the classes {names}")

    def listed(self, attribute: str) -> list[Any]:
        """One of the estimator's attributes, or nothing if the file does not record it."""
        return list(np.ravel(self._attributes.get(attribute, ())).tolist())

    @property
    def break_ties(self) -> bool:
        """The estimator's parameter, if the file records it."""
        return bool(self._parameters.get("break_ties"))

    @property
    def class_weights(self) -> list[float] | None:
        """Each class's factor, if the file records them."""
        return self.listed("class_weight_") or None

    def parameters(self) -> dict[str, Any]:
        """Those of its training that the file records. LIBSVM's record only the formulation."""
        # An estimator from a LIBSVM file has default parameters, and no training set's shape.
        saved = self._parameters if "shape_fit_" in self._attributes else {}
        return {
            **saved,
            **formulation_parameters(self.model),
            "formulation": self.model.svm_type,
            "break_ties": self.break_ties,
            "probability": False,
        }

    def numbering_check(self) -> NumberingCheck:
        """A check of data files against the indices that the model has."""
        vectors = self.model.vectors()
        if vectors is None:
            columns = np.empty(0, np.uint32)
        elif isinstance(vectors, tuple):
            columns = vectors[1]
        else:
            columns = np.flatnonzero(vectors.any(axis=0)).astype(np.uint32)
        if self._knows_width and len(columns):
            columns = np.append(columns, np.uint32(self.parts["features"] - 1))
        return NumberingCheck(columns + (not self.zero_based), "model", self._numbering)

    def samples(self, rows: Rows) -> _Matrix:
        """What the model is applied to."""
        if self.preprocessor:
            return self._preprocessed(rows, self.preprocessor)
        if self.parts["kernel"] != "precomputed":
            return features(rows, zero_based=self.zero_based)
        table, needed = kernel_table(rows)[:, 1:], self.parts["features"]
        if table.shape[1] < needed:
            raise rows.error(0, f"the model needs {needed} kernel values, not {table.shape[1]}")
        return np.ascontiguousarray(table)

    def _preprocessed(self, rows: Rows, preprocessor: Preprocessor) -> _Matrix:
        from svmrs._data.containers import from_matrix

        values, columns, starts, _ = features(rows, zero_based=self.zero_based)
        if (is_beyond := columns >= preprocessor.schema.width).any():
            cause = (
                f"it has an index past the model's {preprocessor.schema.width} features; check "
                "that the model is for this data"
            )
            raise rows.error(rows.first_row_with(is_beyond), cause)
        X = from_matrix((values, columns, starts, preprocessor.schema.width))
        return to_matrix(preprocessor.transform(X))
