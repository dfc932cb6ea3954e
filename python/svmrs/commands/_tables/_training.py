"""svmrs train and svmrs tune on a table."""

from argparse import Namespace
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone

from svmrs._data.types import Labels
from svmrs._preprocessing import UnusableColumnError
from svmrs.commands._console import console_beside
from svmrs.commands._estimator import class_weight, make_estimator
from svmrs.commands._grid_report import GridReport
from svmrs.commands._problem import TUNABLE
from svmrs.commands._search import make_folds, refine, search
from svmrs.commands._tables._evaluation import Evaluation
from svmrs.commands._tables._training_set import TrainingSet
from svmrs.data_files.tables._dialect import Dialect
from svmrs.estimators._base import BaseSVM
from svmrs.selection._axes import Axis

# With more rows than the first number, the whole grid is scored on the second.
_MANY_ROWS, _SAMPLE_ROWS = 10_000, 5_000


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
        report = _search_table(estimator, data, axes, options)
        if options.model:
            data.save(estimator.set_params(**report.best).fit(data.X, data.y), options.model)
    report.show(options)


def _search_table(
    estimator: BaseSVM, data: TrainingSet, axes: Mapping[str, Axis], options: Namespace
) -> GridReport:
    """A large table has the grid scored on a sample, and then the best region on all its rows."""
    count, y = len(data.X), data.y
    has_stages = not options.search_rows and count > _MANY_ROWS and y is not None
    size = _SAMPLE_ROWS if has_stages else options.search_rows or count
    if size >= count:
        return search(estimator, data.X, y, axes, options)
    has_classes = y is not None and y.ndim == 1 and data.classes
    rows = _sample(np.asarray(y) if has_classes else np.zeros(count), size, options)
    if has_stages and not options.quiet:
        plan = f"Scoring the grid on {len(rows):,} rows, then its best region on all {count:,}"
        print(plan, file=console_beside(options.model), flush=True)
    report = search(estimator, data.X.take(rows), None if y is None else y[rows], axes, options)
    return refine(report, estimator, data.X, y, options) if has_stages and y is not None else report


def _sample(strata: Labels, size: int, options: Namespace) -> NDArray[np.intp]:
    """About `size` random rows. Each class keeps its share, and a rare one a row for each fold."""
    order = np.random.default_rng(options.seed).permutation(len(strata))
    classes = (order[strata[order] == label] for label in np.unique(strata))
    share = size / len(strata)
    parts = [rows[: max(round(share * len(rows)), options.folds)] for rows in classes]
    return np.sort(np.concatenate(parts))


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
