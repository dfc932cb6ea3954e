"""Train a linear SVM as LIBLINEAR's train does, and write a model that its predict can read."""

import os
from argparse import ArgumentTypeError, Namespace
from collections.abc import Sequence

import numpy as np

from svmrs import _core
from svmrs.commands._console import check_output, console_beside, solver_progress, warn
from svmrs.commands._parser import Parser, number, whole_number
from svmrs.commands._problem import class_factors, declare_weights, encode_classes
from svmrs.commands._samples import features, read_data
from svmrs.commands._scores import Scores, print_cross_validation
from svmrs.data_files._streams import writing
from svmrs.linear._path import best_classes, held_out_path

# LIBLINEAR's pairs of primal and dual solvers minimise the same thing.
_SOLVERS: dict[int, dict[str, object]] = {
    1: {"loss": "squared_hinge"},
    2: {"loss": "squared_hinge"},
    3: {"loss": "hinge"},
    4: {"multi_class": "crammer_singer"},
    5: {"penalty": "l1"},
    11: {"loss": "squared_epsilon_insensitive"},
    12: {"loss": "squared_epsilon_insensitive"},
    13: {"loss": "epsilon_insensitive"},
}
_NOT_OFFERED = {
    0: "L2-regularised logistic regression",
    6: "L1-regularised logistic regression",
    7: "L2-regularised logistic regression",
    21: "a linear one-class SVM, which svmrs train -s 2 -t 0 fits",
}
_LOOSEST_TOL = 1e-4
# The highest power of 2 that -C tries, and the tubes that it tries in regression.
_HIGHEST_POWER = 10
_TUBES = 20


def _solver(text: str) -> int:
    if (code := whole_number(0)(text)) in _SOLVERS:
        return code
    known = f"{code} is {_NOT_OFFERED[code]}; " if code in _NOT_OFFERED else ""
    raise ArgumentTypeError(f"{known}choose one of the SVM solvers 1 to 5, 11, 12 and 13")


def declare(parser: Parser) -> None:
    parser.usage = "%(prog)s [options] data [model]"
    option = parser.add_argument
    option("data", help="the training data, or - for standard input")
    option("model", nargs="?", help="the file to write (default: data's name plus .model, here)")
    solvers = (
        "1 or 2 squared hinge, 3 hinge, 4 Crammer and Singer, 5 squared hinge with L1; for "
        "regression, 11 or 12 squared error, 13 absolute error (default: 1)"
    )
    option("-s", "--solver", type=_solver, default=1, metavar="N", help=solvers)
    option("-c", "--cost", type=number, metavar="X", help="the cost of an error (default: 1)")
    option(
        "-p",
        "--epsilon",
        type=number,
        metavar="X",
        help="in regression, the largest error that costs nothing (default: 0.1)",
    )
    bias = "if positive, add a constant feature of this value, for an intercept (default: none)"
    option("-B", "--bias", type=number, default=-1.0, metavar="X", help=bias)
    option(
        "-R",
        action="store_true",
        help="not supported; a large -B leaves the intercept almost unregularised",
    )
    declare_weights(parser)
    tol = "the relative duality gap at which to stop, if below the default of 0.0001"
    option("-e", "--tol", type=number, default=_LOOSEST_TOL, metavar="X", help=tol)
    folds = "cross-validate with N folds, and write no model"
    option("-v", "--folds", type=whole_number(2), metavar="N", help=folds)
    search = "find the best -c, and in regression -p, by cross-validation; write no model"
    option("-C", "--search", action="store_true", help=search)
    option("-m", dest="threads", type=whole_number(1), metavar="N", help="the same as --threads")
    option("--zero-based", action="store_true", help="the data's first feature is index 0")
    option(
        "--seed",
        type=whole_number(0),
        default=0,
        metavar="N",
        help="the random seed for the folds (default: 0)",
    )
    option("-q", "--quiet", action="store_true", help="print only results and warnings")


class _Training:
    """The options and the data, as the core takes them."""

    def __init__(self, options: Namespace) -> None:
        rows = read_data(options.data, options.threads)
        self.options, self.samples = options, features(rows, zero_based=options.zero_based)
        self.params: dict[str, object] = _SOLVERS[options.solver] | {
            "C": 1.0 if options.cost is None else options.cost,
            "tol": min(options.tol, _LOOSEST_TOL),
            "fit_intercept": not options.bias <= 0,
            "intercept_scaling": options.bias,
        }
        self.labels: list[float] = []
        self.values = rows.labels
        if options.solver > 10:
            self.params["epsilon"] = 0.1 if options.epsilon is None else options.epsilon
        else:
            self.labels, self.values = encode_classes(rows, "-s 11 or -s 13")
        if len(self.labels) == 2:
            # LIBLINEAR's function is positive for the first class, and the core's for the second.
            self.labels, self.values = self.labels[::-1], 1 - self.values
        self.factors = class_factors(self.labels, rows.labels, options, "c_svc") or None
        self.targets = self.values, None, None, self.factors

    def train(self, path: str) -> None:
        with solver_progress("Training", quiet=self.options.quiet) as draw:
            parts, reports = _core.linear.fit(
                self.samples,
                self.targets,
                self.params,
                threads=self.options.threads,
                on_progress=draw,
            )
        text = _core.linear.liblinear_text({**parts, "labels": self.labels}, self.params)
        with writing(path) as stream:
            stream.write(text)
        _warn_if_short(sum(report[0] != "converged" for report in reports))
        for _, iterations, objective, gap in [] if self.options.quiet else reports:
            lines = (
                f"optimization finished, #iter = {iterations}",
                f"Objective value = {objective:f}",
            )
            print(*lines, f"Relative duality gap = {gap:.2g}", sep="\n", file=console_beside(path))

    def cross_validate(self, costs: Sequence[object], **changes: object) -> list[Scores]:
        options, count = self.options, len(self.values)
        strata = self.values if self.labels else np.zeros(count)
        tests = _core.selection.deal_folds(strata, min(options.folds or 5, count), options.seed)
        folds = [(1.0 - np.bincount(test, minlength=count), self.factors, test) for test in tests]
        params, truth = self.params | changes, self.values[np.concatenate(tests)]
        with solver_progress("Cross-validating", quiet=options.quiet) as draw:
            path = held_out_path(
                self.samples, self.targets, params, costs, folds, options.threads, draw
            )
        _warn_if_short(sum(short for _, short in path))
        results = [Scores() for _ in costs]
        for scores, (values, _) in zip(results, path, strict=True):
            scores.add(best_classes(values).astype(float) if self.labels else values[:, 0], truth)
        return results

    def search(self) -> None:
        """As in LIBLINEAR, C doubles from -c, or from where every sample is inside the margin."""
        values, _, starts, _ = self.samples
        lengths = np.diff(np.append(0, np.cumsum(np.square(values)))[starts])
        size = 2 * len(lengths) * (lengths.max() + max(self.options.bias, 0) ** 2)
        first = self.options.cost or 2 ** np.floor(-np.log2(np.clip(size, 1, 1e30)))
        costs = [
            first * 2.0**step
            for step in range(200)
            if not step or first * 2.0**step <= 2**_HIGHEST_POWER
        ]
        if self.labels:
            rates = [scores.accuracy for scores in self.cross_validate(costs)]
            for cost, rate in [] if self.options.quiet else zip(costs, rates, strict=True):
                print(f"log2c={np.log2(cost):7.2f}\trate={rate:g}")
            print(f"Best C = {costs[int(np.argmax(rates))]:g}  CV accuracy = {max(rates):g}%")
            return
        tubes = np.abs(self.values).max() * np.arange(_TUBES) / _TUBES
        error, cost, tube = min(
            (scores.mean_squared_error, cost, tube)
            for tube in (tubes if self.options.epsilon is None else [self.options.epsilon])
            for cost, scores in zip(costs, self.cross_validate(costs, epsilon=tube), strict=True)
        )
        print(f"Best C = {cost:g} Best p = {tube:g}  CV MSE = {error:g}")


def _warn_if_short(problems: int) -> None:
    if problems:
        warn(
            f"the solver stopped short of the tolerance in {problems} problem(s); scale the data "
            "with svmrs scale, or lower -c"
        )


def run(options: Namespace) -> None:
    if options.R:
        raise ValueError(
            "-R is not offered; a large -B, such as 1000, leaves the intercept almost unregularised"
        )
    path = options.model or f"{os.path.basename(options.data)}.model"
    if not (options.folds or options.search):
        if options.data == "-" and not options.model:
            raise ValueError("the data is standard input, so name the model file after the -")
        check_output(path, options.data)
    elif options.model:
        warn(f"-v and -C write no model, so {options.model} is ignored; train again without them")
    training = _Training(options)
    if options.search:
        training.search()
    elif options.folds:
        (scores,) = training.cross_validate([training.params["C"]])
        print_cross_validation(scores, is_regression=not training.labels)
    else:
        training.train(path)
