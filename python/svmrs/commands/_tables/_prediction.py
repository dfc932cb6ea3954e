"""svmrs predict on a table."""

import sys
from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from sklearn.base import is_regressor

from svmrs.commands._console import counted, is_standard_output, source
from svmrs.commands._tables._columns import chosen_columns
from svmrs.commands._tables._evaluation import Evaluation
from svmrs.commands._tables._model import TableModel, load_estimator
from svmrs.data_files.tables._dialect import Dialect, format_of
from svmrs.data_files.tables._reading import stream_table
from svmrs.data_files.tables._writing import writing_table

type Column = tuple[str, NDArray[Any]]


def predict(options: Namespace, dialect: Dialect) -> None:
    estimator = load_estimator(options)
    if options.probability and not hasattr(estimator, "predict_proba"):
        remedy = "use -b 0" if is_regressor(estimator) else "train with -b 1, or use -b 0"
        raise ValueError(f"{options.model} has no probabilities; {remedy}")
    if options.decision_values and is_regressor(estimator):
        raise ValueError(
            "a regressor's decision values are its predictions; omit --decision-values"
        )
    is_piped = is_standard_output(options.output)
    output = sys.stdout.buffer if is_piped else options.output
    batches = stream_table(source(options.data), dialect)
    batches = counted(batches, lambda batch: len(batch.rows), options.output, quiet=options.quiet)
    with writing_table(output, format_of(options.output) or "csv") as write, closing(batches):
        first = next(batches)
        model = TableModel(estimator, first, dialect, options)
        kept = chosen_columns(first, "--keep", options.keep)
        scores = Evaluation(model.purpose, model.targets)
        for batch in chain([first], batches):
            X = model.features(batch)
            predictions = estimator.predict(X)
            columns = {name: _copied(batch.table[name]) for name in kept}
            for name, values in _outputs(model, X, predictions, options):
                if name in columns:
                    raise ValueError(
                        f"the output has its own column {name!r}, so --keep cannot copy one of "
                        "that name; rename it in the data"
                    )
                columns[name] = values
            if model.targets:
                if predictions.size != len(predictions) * len(model.targets):
                    raise ValueError("give one --target for each of the model's outputs, in order")
                scores.add(predictions, model.read_targets(batch))
            write(columns)
    model.warn_of_doubts()
    if not options.quiet:
        for line in scores.lines():
            print(line, file=sys.stderr if is_piped else sys.stdout)


def _copied(column: pa.ChunkedArray) -> NDArray[Any]:
    # As objects, since NumPy would round integers to floats beside a gap.
    return np.fromiter(column.to_pylist(), object)


def _outputs(
    model: TableModel, X: Any, predictions: NDArray[Any], options: Namespace
) -> Iterator[Column]:
    estimator = model.estimator
    names: Sequence[object] = list(getattr(estimator, "classes_", ("outlier", "inlier")))
    if predictions.ndim == 2:
        names = model.recorded_targets or model.targets or list(range(predictions.shape[1]))
    yield from _named("prediction", predictions, names)
    if options.probability:
        yield from _named("probability", estimator.predict_proba(X), names)
    if options.decision_values:
        yield from _named("decision", estimator.decision_function(X), names)


def _named(title: str, values: NDArray[Any], names: Sequence[object]) -> Iterator[Column]:
    if values.ndim == 1:
        yield title, values
    else:
        yield from zip((f"{title}_{name}" for name in names), values.T, strict=True)
