"""A grid search by any of scikit-learn's scorers. It is imported only on use."""

from argparse import Namespace
from collections.abc import Mapping
from difflib import get_close_matches
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.metrics import get_scorer_names
from sklearn.model_selection import KFold, StratifiedKFold, cross_val_score

from svmrs._data.matrices import to_matrix
from svmrs._data.types import Features, Floats, Labels
from svmrs._preprocessing import Preprocessor, read_training_columns
from svmrs.commands._console import warn
from svmrs.commands._grid_report import GridReport
from svmrs.estimators._base import BaseSVM
from svmrs.selection import SVCCV, SVRCV, OneClassSVMCV
from svmrs.selection._axes import Axis, GridAxis, Point, climb, explore
from svmrs.selection._grid import Data, make_grid

_SEARCHES = {"c_svc": SVCCV, "epsilon_svr": SVRCV, "one_class": OneClassSVMCV}
# Parts of the names of the scorers that judge probabilities.
_OF_PROBABILITIES = ("log_loss", "brier", "roc_auc_ov")
# And of those that judge amounts.
_OF_AMOUNTS = ("r2", "error", "variance", "deviance", "pinball")


def check_scoring(name: str | None) -> None:
    if name and name not in (names := get_scorer_names()):
        near = get_close_matches(name, names, 3, 0.5) or ["accuracy", "f1_macro", "roc_auc", "r2"]
        raise ValueError(f"scikit-learn has no scorer {name!r}; try {', '.join(near)}")


def make_folds(estimator: BaseSVM, y: Labels | None, options: Namespace) -> Any:
    has_classes = y is not None and y.ndim == 1 and is_classifier(estimator)
    splitter = StratifiedKFold if has_classes else KFold
    return splitter(options.folds, shuffle=True, random_state=options.seed)


def search(
    estimator: BaseSVM, X: Features, y: Labels | None, axes: Mapping[str, Axis], options: Namespace
) -> GridReport:
    """Scores the values of `axes`, and a default grid for those that have none."""
    estimator = clone(estimator)
    if y is None:
        return _search_novelty(estimator, X, axes, options)
    scoring = options.scoring or ("r2" if is_regressor(estimator) else "accuracy")
    if is_regressor(estimator) and not any(part in scoring for part in _OF_AMOUNTS):
        raise ValueError(
            f"{scoring} scores classes, and this is a regression; pass -s c_svc, or a scorer such "
            "as r2 or neg_mean_absolute_error"
        )
    estimator.set_params(probability=any(part in scoring for part in _OF_PROBABILITIES))
    if is_classifier(estimator) and y.ndim == 1:
        # Scorers such as f1 take the class numbered 1 as the positive one.
        classes, y = np.unique(y, return_inverse=True)
        if isinstance(factors := estimator.get_params()["class_weight"], dict):
            estimator.set_params(class_weight=dict(enumerate(map(factors.get, classes.tolist()))))
    settings = {"cv": make_folds(estimator, y, options), "scoring": scoring}
    if estimator._formulation in _SEARCHES:
        return _report(_searcher(estimator, axes, settings).fit(X, y), scoring)

    def score(points: list[Point]) -> Floats:
        fits = (estimator.set_params(verbose=False, **point) for point in points)
        return np.array([cross_val_score(it, X, y, error_score="raise", **settings) for it in fits])

    found = explore(make_grid(_as_fitted(estimator, X, y), estimator._core_params(), axes), score)
    for edge in found.edges:
        warn(str(edge))
    return GridReport(found.points, found.merits, scoring, found.best)


def refine(
    rough: GridReport, estimator: BaseSVM, X: Features, y: Labels, options: Namespace
) -> GridReport:
    """Goes on from a `rough` search on some rows, until no neighbour is better on them all."""

    def axis(name: str) -> GridAxis:
        values = sorted({float(point[name]) for point in rough.points})
        is_open = name != "nu" and not getattr(options, name)
        return GridAxis([*values], values[1] / values[0] if is_open else None)

    def score(point: Point) -> float:
        axes = {name: [float(value)] for name, value in point.items()}
        return float(search(estimator, X, y, axes, options).scores[0])

    points, scores = climb({name: axis(name) for name in rough.best}, rough.best, score)
    return GridReport(
        points, scores, rough.metric, int(np.nan_to_num(scores, nan=-np.inf).argmax())
    )


def _search_novelty(
    estimator: BaseSVM, X: Features, axes: Mapping[str, Axis], options: Namespace
) -> GridReport:
    if options.scoring or len(options.nu or ()) > 1:
        raise ValueError(
            "a one-class model is tuned for one rate of false alarms; give -n a single value, and "
            "omit --scoring"
        )
    settings = {"cv": make_folds(estimator, None, options), "probability": False}
    searcher = _searcher(estimator, axes, settings | {"nu": (options.nu or [0.5])[0]})
    report = _report(searcher.fit(X), "share accepted")
    return report._replace(points=[point | {"nu": searcher.nu} for point in report.points])


def _searcher(estimator: BaseSVM, axes: Mapping[str, Axis], settings: Mapping[str, object]) -> Any:
    searcher = _SEARCHES[estimator._formulation](refit=False)
    values = {**estimator.get_params(), **{f"{name}s": axes[name] for name in axes}, **settings}
    return searcher.set_params(
        **{name: values[name] for name in searcher.get_params() & values.keys()}
    )


def _report(searcher: Any, metric: str) -> GridReport:
    results = searcher.cv_results_
    return GridReport(results["params"], results["mean_test_score"], metric, searcher.best_index_)


def _as_fitted(estimator: BaseSVM, X: Any, y: Labels) -> Data:
    """The training set as the solver would see it, which the default grid follows."""
    y = y.astype(np.float64)
    if not estimator.preprocess:
        return Data(to_matrix(X if hasattr(X, "tocsr") else np.asarray(X)), y)
    columns = read_training_columns(X, estimator.kernel)
    preprocessor = Preprocessor.learn(columns, None, estimator.kernel)
    if is_regressor(estimator):
        y = preprocessor.with_targets(y, None).scale_targets(y)
    return Data(to_matrix(preprocessor.transform(columns)), y)
