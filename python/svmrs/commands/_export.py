"""Convert a model to ONNX, with its preprocessing, labels and probabilities."""

from argparse import Namespace

from svmrs.commands._console import check_output
from svmrs.commands._parser import Parser, whole_number
from svmrs.data_files._streams import writing


def declare(parser: Parser) -> None:
    parser.usage = "%(prog)s [options] model output"
    parser.add_argument("model", help="a model of svmrs or LIBSVM")
    parser.add_argument("output", help="the ONNX file to write")
    parser.add_argument(
        "--features",
        type=whole_number(1),
        metavar="N",
        help="the data's number of features, if a LIBSVM model has fewer",
    )


def run(options: Namespace) -> None:
    from svmrs._loading import load

    check_output(options.output, options.model)
    graph = load(options.model).to_onnx(options.features)
    with writing(options.output) as stream:
        stream.write(graph.SerializeToString())
