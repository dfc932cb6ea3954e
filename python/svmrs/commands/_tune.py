"""Score a grid of parameters by cross-validation, and print the best as options for svmrs train.
A parameter that is not given gets a grid that suits the data."""

from argparse import ArgumentTypeError, Namespace
from collections.abc import Iterator

import numpy as np

from svmrs.commands._console import check_output, console_beside, solver_progress, warn
from svmrs.commands._fitting import train_and_save, warn_if_unconverged
from svmrs.commands._parser import Parser, number, whole_number
from svmrs.commands._problem import TUNABLE, Problem, declare_training
from svmrs.selection._grid import GridScores, grid_search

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
    problem = Problem(options)
    axes = {name: getattr(options, name) for name in TUNABLE}
    if axes["gamma"]:
        axes["gamma"] = [gamma or problem.default_gamma for gamma in axes["gamma"]]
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
    best = grid.points[grid.best_index]
    for name in TUNABLE:
        if axes[name] and name not in best:
            warn(f"{TUNABLE[name][0][0]} is ignored, since this type and kernel have no {name}")
    if options.model:
        problem.choose(best)
        train_and_save(problem, options.model, probability=bool(options.probability), quiet=True)
    chosen = " ".join(
        f"{TUNABLE[name][0][0]} {_exact(float(value))}" for name, value in best.items()
    )
    table = () if options.quiet else _table(grid)
    print(*table, chosen, sep="\n", file=console_beside(options.model))


def _exact(value: float) -> str:
    return np.format_float_positional(value, trim="-")


def _table(grid: GridScores) -> Iterator[str]:
    scores = [f"{100 * s:g}%" if grid.metric == "accuracy" else f"{s:g}" for s in grid.scores]
    yield "".join(f"{name:<13}" for name in grid.points[0]) + grid.metric
    for point, score in zip(grid.points, scores, strict=True):
        yield "".join(f"{value:<13g}" for value in point.values()) + score
    yield f"Best {grid.metric} = {scores[grid.best_index]}, with:"
