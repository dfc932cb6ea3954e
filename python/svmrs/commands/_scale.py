"""Scale each feature of a data file onto an interval, and write the result to standard output."""

import sys
from argparse import Namespace

import numpy as np

from svmrs import _core
from svmrs.commands._console import check_output, source, warn
from svmrs.commands._numbering import Numbering, NumberingCheck, declare_numbering
from svmrs.commands._parser import Parser, number
from svmrs.commands._samples import features, read_data, uses_index_zero
from svmrs.data_files._rows import Rows
from svmrs.data_files._streams import reading, writing

Scaling = _core.svmlight.Scaling

# Room for four million features.
_MAX_RANGE_FILE_BYTES = 1 << 28
_LISTED_INDICES = 10


def declare(parser: Parser) -> None:
    parser.usage = "%(prog)s [options] data > scaled"
    parser.add_argument("data", help="the data to scale, or - for standard input")
    for short, end, default in (("-l", "lower", -1.0), ("-u", "upper", 1.0)):
        help = f"the features' {end} limit (default: {default:g})"
        parser.add_argument(short, f"--{end}", type=number, default=default, metavar="X", help=help)
    parser.add_argument(
        "-y",
        "--labels",
        nargs=2,
        type=number,
        metavar=("LOWER", "UPPER"),
        help="scale the labels too, onto these limits",
    )
    ranges = parser.add_mutually_exclusive_group()
    ranges.add_argument("-s", "--save", metavar="FILE", help="save the ranges, for the test data")
    ranges.add_argument("-r", "--restore", metavar="FILE", help="use saved ranges and limits")
    declare_numbering(parser, "range file")


def run(options: Namespace) -> None:
    if options.numbering is not None and not options.restore:
        raise ValueError("--zero-based, --one-based and --same-indices apply only with -r")
    if options.save:
        check_output(options.save, options.data)
    restored = _restore(options.restore) if options.restore else None
    rows = read_data(options.data, options.threads)
    scaling = restored or Scaling.measure(rows.samples, options.lower, options.upper)
    if options.labels:
        scaling = scaling.or_labels(rows.labels, *options.labels)
    if restored:
        rows = _line_up(rows, restored, options.restore, options.numbering)
    if options.save:
        with writing(options.save) as stream:
            stream.write(scaling.to_range_file())
    written = 0

    def write(text: bytes) -> None:
        nonlocal written
        written += text.count(b":")
        sys.stdout.buffer.write(text)

    scaling.write_scaled(rows.samples, rows.labels, write, options.threads)
    if written > (stored := len(rows.samples[0])):
        warn(
            f"scaling raised the number of non-zeros from {stored} to {written}; "
            "if the features are sparse and not negative, use -l 0"
        )


def _restore(name: str) -> Scaling:
    with reading(source(name)) as stream:
        text = stream.read(_MAX_RANGE_FILE_BYTES + 1)
        if len(text) > _MAX_RANGE_FILE_BYTES:
            raise ValueError("it is past the limit of 256 MiB for a range file")
        return Scaling.from_range_file(text)


def _line_up(rows: Rows, scaling: Scaling, name: str, numbering: Numbering) -> Rows:
    """The samples, numbered as the range file is."""
    known = scaling.indices().astype(np.int64)
    varying = Scaling.measure(rows.samples, 0.0, 1.0).indices().astype(np.int64)
    shift = int(known.all()) - numbering if numbering in (0, 1) else 0
    # A constant at index 0, such as a bias term, has no range in any case.
    if not (len(rows.labels) > 1 and uses_index_zero(rows) and varying.all()):
        NumberingCheck(known - shift, "range file", numbering).check(rows)
    values, indices, starts, width = features(rows, zero_based=shift >= 0)
    if shift > 0:
        indices, width = indices + np.uint32(1), width + 1
    _warn_of_dropped_features(np.setdiff1d(varying, known - shift).tolist(), name)
    return rows._replace(samples=(values, indices, starts, width))


def _warn_of_dropped_features(dropped: list[int], name: str) -> None:
    if dropped:
        listed = ", ".join(map(str, dropped[:_LISTED_INDICES]))
        more = f" and {len(dropped) - _LISTED_INDICES} more" if dropped[_LISTED_INDICES:] else ""
        warn(f"features that {name} has no range for are dropped: {listed}{more}")
