"""Write a model's prediction for each line of a data file, and print how well they match."""

import sys
from argparse import Namespace
from collections.abc import Generator, Iterator
from contextlib import closing
from functools import partial

import numpy as np

from svmrs._data.matrices import Matrix
from svmrs._data.types import Floats
from svmrs._decoding import predict_labels
from svmrs.commands._console import check_output, counted, is_standard_output, source
from svmrs.commands._model import StoredModel, declare_model
from svmrs.commands._parser import Parser
from svmrs.commands._scores import Scores
from svmrs.commands._table_options import declare_tables, table_dialect
from svmrs.data_files._rows import Rows, stream_rows
from svmrs.data_files._streams import name_of, writing


def declare(parser: Parser) -> None:
    parser.usage = "%(prog)s [options] data model output"
    parser.add_argument("data", help="the samples, or - for standard input")
    declare_model(parser)
    parser.add_argument("output", help="the file for the predictions, or - for standard output")
    parser.add_switch("-b", "probability", 0, "write probabilities too (default: 0)")
    parser.add_argument("--decision-values", action="store_true", help="write decision values too")
    declare_tables(parser, "prediction")
    parser.add_argument("-q", "--quiet", action="store_true", help="print no results or progress")


def run(options: Namespace) -> None:
    to_stdout = is_standard_output(options.output)
    if not to_stdout:
        check_output(options.output, options.data, options.model)
    if dialect := table_dialect(options):
        from svmrs.commands._tables._prediction import predict

        predict(options, dialect)
        return
    # Any batch may be the first to use index 0.
    stored = StoredModel(options.model, options.numbering, may_use_index_zero=True)
    stored.check_suits_libsvm_data()
    notes = list(_probability_notes(stored, options))
    with_probabilities = options.probability and stored.parts["purpose"] != "regress"
    scores, numbering = Scores(), stored.numbering_check()
    target = sys.stdout.buffer if to_stdout else options.output
    unwritten = [_heading(stored)] if with_probabilities else []
    with writing(target) as output, closing(_batches(options)) as batches:
        for rows in batches:
            samples = stored.samples(rows)
            table = _predict(stored, samples, with_probabilities, options.threads)
            scores.add(table[:, 0], rows.labels)
            line = "%.17g" + " %g" * (table.shape[1] - 1)
            if options.decision_values:
                values = stored.model.apply(samples, "decisions", options.threads)
                table, line = np.hstack([table, values]), line + " %.17g" * values.shape[1]
            line += "\n"
            unwritten.append((line * len(table) % tuple(table.ravel().tolist())).encode())
            numbering.add(rows)
            # A later batch may clear the file, and a stream cannot take predictions back.
            if not numbering.is_mismatch:
                output.writelines(unwritten)
                unwritten.clear()
        if not scores.count:
            raise ValueError(f"{name_of(source(options.data))}: it has no samples")
        numbering.conclude()
    if not options.quiet:
        console = sys.stderr if options.output == "-" else sys.stdout
        print(*notes, *_results(stored, scores), sep="\n", file=console)


def _batches(options: Namespace) -> Generator[Rows]:
    batches = stream_rows(source(options.data), zero_based=True, threads=options.threads)
    return counted(batches, lambda rows: len(rows.labels), options.output, quiet=options.quiet)


def _probability_notes(stored: StoredModel, options: Namespace) -> Iterator[str]:
    calibration = stored.parts["calibration"]
    if calibration is None:
        if options.probability:
            raise ValueError(f"{options.model} has no probabilities; train with -b 1, or use -b 0")
    elif not options.probability:
        yield "Model supports probability estimates, but disabled in prediction."
    elif stored.parts["purpose"] == "regress":
        yield "Prob. model for test data: target value = predicted value + z,"
        sigma = calibration[0] * (stored.preprocessor.target_scale if stored.preprocessor else 1)
        yield f"z: Laplace distribution e^(-|z|/sigma)/(2sigma),sigma={sigma:g}"


def _heading(stored: StoredModel) -> bytes:
    if stored.parts["purpose"] == "detect_novelty":
        return b"label normal outlier\n"
    return b"labels%s\n" % b"".join(b" %.17g" % label for label in stored.parts["labels"])


def _predict(
    stored: StoredModel, samples: Matrix, with_probabilities: bool, threads: int | None
) -> Floats:
    """A line for each sample: its prediction, and then perhaps its probabilities."""
    if not with_probabilities:
        apply = partial(stored.model.apply, samples, threads=threads)
        values = predict_labels(apply, stored.parts["labels"], stored.break_ties)
        return (stored.preprocessor.restore_targets(values) if stored.preprocessor else values)[
            :, None
        ]
    probabilities = stored.model.apply(samples, "probabilities", threads)
    if stored.parts["purpose"] == "detect_novelty":
        return np.hstack(
            [stored.model.apply(samples, "prediction", threads), probabilities[:, ::-1]]
        )
    most_probable = np.take(stored.parts["labels"], probabilities.argmax(axis=1))
    return np.column_stack([most_probable, probabilities])


def _results(stored: StoredModel, scores: Scores) -> Iterator[str]:
    if stored.parts["purpose"] == "regress":
        yield f"Mean squared error = {scores.mean_squared_error:g} (regression)"
        yield f"Squared correlation coefficient = {scores.squared_correlation:g} (regression)"
    else:
        kind = "" if stored.is_linear else " (classification)"
        yield f"Accuracy = {scores.accuracy:g}% ({scores.correct}/{scores.count}){kind}"
