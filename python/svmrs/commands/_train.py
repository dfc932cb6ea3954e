"""Train a support vector machine and write its model, or cross-validate with -v."""

import os
from argparse import Namespace

import numpy as np

from svmrs._names import FORMULATIONS
from svmrs.commands._console import check_output, solver_progress, warn
from svmrs.commands._fitting import train_and_save, warn_if_unconverged
from svmrs.commands._parser import Parser, whole_number
from svmrs.commands._problem import TUNABLE, Problem, declare_training
from svmrs.commands._scores import Scores, print_cross_validation
from svmrs.commands._table_options import declare_tables, table_dialect
from svmrs.selection._grid import cross_val_predict


def declare(parser: Parser) -> None:
    parser.usage = "%(prog)s [options] data [model]"
    declare_training(parser)
    parser.add_argument(
        "-v",
        "--folds",
        type=whole_number(2),
        metavar="N",
        help="cross-validate with N folds, and write no model",
    )
    declare_tables(parser, "training")
    parser.add_argument(
        "model", nargs="?", help="the file to write (default: data's name plus .model, here)"
    )


def run(options: Namespace) -> None:
    path = options.model or f"{os.path.basename(options.data)}.model"
    if not options.folds:
        if options.data == "-" and not options.model:
            raise ValueError("the data is standard input, so name the model file after the -")
        check_output(path, options.data)
    elif options.model:
        warn(f"-v writes no model, so {options.model} is ignored; train again without -v for one")
    if dialect := table_dialect(options):
        from svmrs.commands._tables._training import train

        train(options, dialect, path)
        return
    problem = Problem(options)
    problem.choose({name: getattr(options, name) for name in TUNABLE})
    if options.folds:
        _cross_validate(problem, options)
    else:
        train_and_save(problem, path, probability=bool(options.probability), quiet=options.quiet)


def _cross_validate(problem: Problem, options: Namespace) -> None:
    if options.folds > len(problem.targets):
        warn("there are more folds than samples, so each sample is left out in turn")
    with solver_progress("Cross-validating", quiet=options.quiet) as on_progress:
        held_out = cross_val_predict(
            problem.data,
            problem.params,
            options.folds,
            seed=options.seed,
            threads=options.threads,
            on_progress=on_progress,
        )
    warn_if_unconverged(held_out.unconverged)
    scores = Scores()
    scores.add(np.ravel(held_out.values), problem.targets)
    print_cross_validation(
        scores, is_regression=FORMULATIONS[problem.formulation].purpose == "regress"
    )
