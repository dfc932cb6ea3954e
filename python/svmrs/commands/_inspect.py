"""Describe a model. Given data too, report its margins, outliers, optimality and bounds.
A LIBSVM file does not record -c, -n, -p, -w or -e: repeat the training's for a full report."""

from argparse import Namespace
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from svmrs import _core
from svmrs._names import KERNELS
from svmrs.commands._model import StoredModel, declare_model
from svmrs.commands._parser import Parser, number
from svmrs.commands._problem import TUNABLE, class_factors, declare_weights
from svmrs.commands._samples import read_data, training_kernel, uses_index_zero
from svmrs.commands._table_options import declare_tables, table_dialect
from svmrs.data_files._rows import Rows
from svmrs.diagnostics import Diagnosis
from svmrs.diagnostics._model import diagnose_model

if TYPE_CHECKING:
    from svmrs._core import _Matrix

_UNRECORDED = ("C", "nu", "epsilon")


def declare(parser: Parser) -> None:
    parser.usage = "%(prog)s [options] model [data]"
    declare_model(parser)
    parser.add_argument("data", nargs="?", help="its training data, or - for standard input")
    for name in _UNRECORDED:
        help = f"the {name} that it was trained with"
        parser.add_argument(*TUNABLE[name][0], dest=name, type=number, metavar="X", help=help)
    parser.add_argument("-e", "--tol", type=number, help="the tolerance that it was trained to")
    declare_weights(parser)
    declare_tables(parser, "inspection")
    parser.add_argument(
        "--no-radius",
        dest="radius",
        action="store_false",
        default=None,
        help="skip the data's radius and the bounds that need it, which can take as long as "
        "training",
    )


def run(options: Namespace) -> None:
    if options.data and (dialect := table_dialect(options)):
        from svmrs.commands._tables._inspection import inspect

        inspect(options, dialect)
        return
    rows = read_data(options.data, options.threads) if options.data else None
    has_zero = rows is not None and uses_index_zero(rows)
    stored = StoredModel(options.model, options.numbering, may_use_index_zero=has_zero)
    if rows is None:
        print("\n".join(f"{name:17}{value}" for name, value in _description(stored)))
        return
    if stored.is_linear:
        raise ValueError(
            f"{options.model} is a linear SVM, with no support vectors to inspect; omit the data"
        )
    stored.check_suits_libsvm_data()
    report = _diagnose(stored, rows, options)
    print(report)
    if len(report.outliers):
        print("\nThe outliers' lines in the file:", *rows.lines[report.outliers])


def _description(stored: StoredModel) -> Iterator[tuple[str, object]]:
    parts = stored.parts
    settings = (f"{name}={dict(parts)[name]:g}" for name in KERNELS[parts["kernel"]].parameters)
    yield "type", stored.model.svm_type
    yield (
        "kernel",
        "none: a linear SVM" if stored.is_linear else ", ".join([parts["kernel"], *settings]),
    )
    if targets := stored.listed("target_names_"):
        yield "target", ", ".join(targets)
    if names := stored.listed("feature_names_in_"):
        yield "columns", ", ".join(names)
    else:
        is_shifted = stored.zero_based and parts["kernel"] != "precomputed"
        yield "largest index", parts["features"] - is_shifted
    if preprocessor := stored.preprocessor:
        yield "preprocessing", preprocessor.summary()
    yield "functions" if stored.is_linear else "support vectors", len(parts["support"])
    if parts["labels"] and not stored.is_linear:
        yield "  for each class", " ".join(map(str, parts["counts"]))
    if parts["labels"]:
        labels = stored.listed("classes_") or parts["labels"]
        yield "labels", " ".join(f"{it:.17g}" if type(it) is float else repr(it) for it in labels)
    yield "probabilities", "no" if parts["calibration"] is None else "yes"


def _diagnose(stored: StoredModel, rows: Rows, options: Namespace) -> Diagnosis:
    labels, params = stored.parts["labels"], stored.parameters()
    params |= {
        name: value
        for name in (*_UNRECORDED, "tol")
        if (value := getattr(options, name)) is not None
    }
    if labels and (unknown := ~np.isin(rows.labels, labels)).any():
        row = unknown.argmax()
        raise rows.error(row, f"the model has no class {rows.labels[row]:g}")
    class_weights = stored.class_weights
    if options.weight or options.class_weight:
        class_weights = class_factors(labels, rows.labels, options, params["formulation"]) or None
    model, samples = _line_up(stored, rows)
    stored.numbering_check().check(rows)
    return diagnose_model(
        model,
        params,
        samples,
        stored.preprocessor.scale_targets(rows.labels) if stored.preprocessor else rows.labels,
        class_weights=class_weights,
        feature_names=range(0 if stored.zero_based else 1, 2**31 + 1),
        target_scale=stored.preprocessor.target_scale if stored.preprocessor else None,
        radius=options.radius,
        threads=options.threads,
    )


def _line_up(stored: StoredModel, rows: Rows) -> tuple[_core.Model, _Matrix]:
    """The model and the samples as they were in training, if these can be the training data."""
    samples, parts = stored.samples(rows), stored.model.parts()
    if isinstance(samples, tuple):
        return stored.model, (*samples[:3], max(samples[3], parts["features"]))
    try:
        square, places = training_kernel(rows)
    except ValueError:
        # Only a training file has to number its samples.
        return stored.model, samples
    if stored.model.has_reports or not np.isin(parts["support"], places).all():
        return stored.model, samples
    order = places.argsort(kind="stable")
    parts["support"] = order[np.searchsorted(places[order], parts["support"])].astype(np.uint32)
    parts["features"] = len(places)
    return _core.Model.from_parts(parts, None), square
