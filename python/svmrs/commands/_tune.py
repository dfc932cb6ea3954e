"""Score a grid of parameters by cross-validation, and print the best as options for svmrs train.
A parameter that is not given gets a grid that suits the data."""

from argparse import ArgumentTypeError, Namespace

import numpy as np

from svmrs.commands._console import check_output, solver_progress, warn
from svmrs.commands._fitting import train_and_save, warn_if_unconverged
from svmrs.commands._grid_report import GridReport
from svmrs.commands._parser import Parser, number, whole_number
from svmrs.commands._problem import TUNABLE, Problem, declare_training
from svmrs.commands._table_options import declare_tables, table_dialect
from svmrs.selection._axes import Axis
from svmrs.selection._grid import grid_search

_MOST_POWERS = 1000


def declare(parser: Parser) -> None:
    def declare_tunable(name: str) -> None:
        flags, _, meaning = TUNABLE[name]
        help = f"the values to try of {meaning}"
        parser.add_argument(*flags, dest=name, type=_numbers, metavar="X,...", help=help)
        if name in ("C", "gamma"):
            parser.add_argument(
                f"--log2{flags[0][1]}",
                dest=name,
                type=_powers_of_two,
                metavar="BEGIN,END,STEP",
                help=f"{flags[0]} as a range of powers of 2, as in LIBSVM's grid.py",
            )

    parser.usage = "%(prog)s [options] data [model]"
    declare_training(parser, declare_tunable)
    parser.add_argument(
        "-v", "--folds", type=whole_number(2), default=5, metavar="N", help="folds (default: 5)"
    )
    parser.add_argument(
        "--scoring",
        metavar="NAME",
        help="one of scikit-learn's scorers, such as balanced_accuracy, f1, roc_auc or r2",
    )
    parser.add_argument(
        "--search-rows",
        type=whole_number(2),
        metavar="N",
        help="score the whole grid on N random rows of a table, and stop there; the model is still "
        "trained on all the rows",
    )
    declare_tables(parser, "training")
    parser.add_argument("model", nargs="?", help="also train with the best values, into this file")


def _numbers(text: str) -> list[float]:
    return [number(word) for word in text.split(",")]


def _powers_of_two(text: str) -> list[float]:
    match _numbers(text):
        case [begin, end, step] if (
            step and abs(begin) < 1000 > abs(end) and 0 <= (end - begin) / step < _MOST_POWERS
        ):
            count = int((end - begin) / step + 1e-9) + 1
            return sorted(2.0 ** (begin + place * step) for place in range(count))
    raise ArgumentTypeError(
        f"expected exponents BEGIN,END,STEP such as -5,15,2, in under {_MOST_POWERS} steps"
    )


def run(options: Namespace) -> None:
    if options.model:
        check_output(options.model, options.data)
    if options.scoring:
        from svmrs.commands._search import check_scoring

        check_scoring(options.scoring)
    if dialect := table_dialect(options):
        from svmrs.commands._tables._training import tune

        tune(options, dialect)
        return
    problem = Problem(options)
    axes = {name: getattr(options, name) for name in TUNABLE}
    if axes["gamma"]:
        axes["gamma"] = [gamma or problem.default_gamma for gamma in axes["gamma"]]
    needs_scorer = options.scoring or problem.formulation == "one_class"
    report = (_search_by_scorer if needs_scorer else _search)(problem, axes, options)
    if options.model:
        problem.choose(report.best)
        train_and_save(problem, options.model, probability=bool(options.probability), quiet=True)
    report.show(options)


def _search(problem: Problem, axes: dict[str, Axis], options: Namespace) -> GridReport:
    """By accuracy or mean squared error, as in LIBSVM's grid.py, without scikit-learn."""
    with solver_progress("Tuning", quiet=options.quiet) as on_progress:
        grid = grid_search(
            problem.data,
            problem.params,
            options.folds,
            axes=axes,
            seed=options.seed,
            threads=options.threads,
            on_progress=on_progress,
        )
    warn_if_unconverged(grid.unconverged)
    for edge in grid.edges:
        warn(str(edge))
    return GridReport(grid.points, grid.scores, grid.metric, grid.best_index)


def _search_by_scorer(problem: Problem, axes: dict[str, Axis], options: Namespace) -> GridReport:
    from svmrs._data.containers import from_matrix
    from svmrs.commands._estimator import make_estimator
    from svmrs.commands._search import search

    y, factors = problem.targets, options.class_weight
    if problem.labels:
        y = np.take(problem.labels, y.astype(np.intp))
        factors = factors or dict(zip(problem.labels, problem.class_weights or (), strict=True))
    estimator = make_estimator(options, problem.formulation, class_weight=factors)
    targets = None if problem.formulation == "one_class" else y
    return search(estimator, from_matrix(problem.samples), targets, axes, options)
