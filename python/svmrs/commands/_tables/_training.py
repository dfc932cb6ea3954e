"""svmrs train and svmrs tune on a table."""

import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from sklearn.base import clone
from sklearn.utils import resample

from svmrs._data.types import Features, Labels
from svmrs._preprocessing import UnusableColumnError
from svmrs.commands._console import console_beside
from svmrs.commands._estimator import class_weight, make_estimator
from svmrs.commands._problem import TUNABLE
from svmrs.commands._search import make_folds, search
from svmrs.commands._tables._evaluation import Evaluation
from svmrs.commands._tables._training_set import TrainingSet
from svmrs.data_files.tables._dialect import Dialect
from svmrs.estimators._base import BaseSVM

_MANY_ROWS = 10_000


def train(options: Namespace, dialect: Dialect, path: str) -> None:
    with _prepared(options, dialect) as (data, estimator):
        values = {name: getattr(options, name) for name in TUNABLE.keys() & estimator.get_params()}
        estimator.set_params(**values | {"gamma": options.gamma or "scale"})
        if options.folds:
            _cross_validate(data, estimator, options)
            return
        data.save(estimator.fit(data.X, data.y), path)
    if not options.quiet:
        print(f"Total nSV = {len(estimator.support_)}", file=console_beside(path))


def tune(options: Namespace, dialect: Dialect) -> None:
    with _prepared(options, dialect) as (data, estimator):
        axes = {name: getattr(options, name) for name in TUNABLE}
        if 0 in (axes["gamma"] or ()):
            raise ValueError("-g needs positive values for a table; omit it for the default grid")
        report = search(estimator, *_search_rows(data, options), axes, options)
        if options.model:
            data.save(estimator.set_params(**report.best).fit(data.X, data.y), options.model)
    report.show(options)


def _search_rows(data: TrainingSet, options: Namespace) -> tuple[Features, Labels | None]:
    """All the rows, or a random choice of them in which the classes keep their shares."""
    count = len(data.X)
    if options.search_rows and options.search_rows < count:
        rows = resample(
            np.arange(count),
            replace=False,
            n_samples=options.search_rows,
            stratify=data.y if data.classes else None,
            random_state=options.seed,
        )
        return data.X.take(rows), None if data.y is None else data.y[rows]
    if count > _MANY_ROWS and not (options.quiet or options.search_rows):
        hint = "A search on so many rows can take long; --search-rows 5000 is a quicker estimate"
        print(hint, file=sys.stderr, flush=True)
    return data.X, data.y


@contextmanager
def _prepared(options: Namespace, dialect: Dialect) -> Iterator[tuple[TrainingSet, BaseSVM]]:
    """The table and an estimator for it. An error about a column gains the option that helps."""
    if options.kernel == "precomputed":
        raise ValueError("a precomputed kernel needs a data file in LIBSVM's format, not a table")
    data = TrainingSet(options, dialect)
    factors = class_weight(options, data.classes)
    if not options.quiet:
        print(data.describe(), file=console_beside(options.model), flush=True)
    values = {"preprocess": data.preprocess, "class_weight": factors}
    try:
        yield data, make_estimator(options, data.formulation, **values)
    except UnusableColumnError as error:
        raise ValueError(f"{options.data}: {error}. --ignore leaves a column out") from None


def _cross_validate(data: TrainingSet, estimator: BaseSVM, options: Namespace) -> None:
    y = np.ones(len(data.X), int) if data.y is None else data.y
    scores = Evaluation(data.purpose, data.targets or ["prediction"])
    estimator.set_params(probability=False, verbose=False)
    for train, test in make_folds(estimator, y, options).split(y, y):
        fitted = clone(estimator).fit(data.X.take(train), y[train])
        scores.add(fitted.predict(data.X.take(test)), y[test])
    print(f"Cross-validated in {options.folds} folds:", *scores.lines(), sep="\n")
