"""Giving any scikit-learn scorer the held-out values that the core computed for a whole grid."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone, is_regressor
from sklearn.metrics import r2_score

from svmrs._data.containers import take
from svmrs._data.matrices import count_samples
from svmrs._data.types import Features, Floats, Labels
from svmrs._progress import OnProgress
from svmrs.estimators._base import BaseSVM
from svmrs.selection._axes import Point
from svmrs.selection._prepared import Indices, Prepared, Split
from svmrs.selection._routing import Metadata
from svmrs.selection._stand_in import stand_in

if TYPE_CHECKING:
    from svmrs._core import _Output


class Scoring(NamedTuple):
    """A scorer, and its keyword arguments for all the samples."""

    scorer: Callable[..., float]
    metadata: Metadata
    #: Whether it gives the estimator's own score: accuracy or R^2.
    is_default: bool = False


def list_splits(splits: Iterable[tuple[Any, Any]], count: int) -> list[Split]:
    """A splitter's training and test sets, as indices among so many samples."""
    # Indexing resolves masks and negative indices, and rejects those out of range.
    everyone = np.arange(count)
    listed = [(everyone[train], everyone[test]) for train, test in splits]
    if not listed:
        raise ValueError("cv gave no splits; if it is a generator, it may have been used up")
    if not all(len(test) for _, test in listed):
        raise ValueError("cv gave a split with no test samples; use fewer folds, or other splits")
    return listed


class GridScorer:
    """Scores every point of a grid on every split."""

    def __init__(
        self,
        job: Prepared,
        points: Sequence[Point],
        splits: Sequence[Split],
        on_progress: OnProgress | None,
    ) -> None:
        self.job, self.points, self.splits, self.on_progress = job, points, splits, on_progress
        self.starts = np.cumsum([0] + [len(test) for _, test in splits])
        self.outputs: dict[str, list[Floats]] = {}
        #: The problems that stopped short: in the shared search, and as ordinary fits.
        self.unconverged = self.unconverged_fits = 0

    def scores(self, scoring: Scoring) -> Floats:
        """The scores, by point and split. The scorer gets each test set's part of its metadata."""
        job, scores = self.job, np.empty((len(self.points), len(self.splits)))
        for split, (train, test) in enumerate(self.splits):
            options = {name: self._part(value, test) for name, value in scoring.metadata.items()}
            # Scores for breaking ties depend on which classes there are.
            if scoring.is_default and not getattr(job.estimator, "break_ties", False):
                scores[:, split] = self._default_scores(split, **options)
                continue
            X = job.rows(test, train)
            classes = None if job.classes is None else np.unique(job.y[train])
            for point in range(len(self.points)):
                estimator = self._stand_in(point, split, X, classes)
                scores[point, split] = scoring.scorer(estimator, X, job.y[test], **options)
                if self.on_progress and not self.outputs:
                    self.on_progress(split * len(self.points) + point + 1, scores.size, 0, 0, 0)
        return scores

    def _default_scores(self, split: int, sample_weight: ArrayLike | None = None) -> Floats:
        """Every point's at once. On small data, a scorer's checks take longer than the solves."""
        test, count = self.splits[split][1], len(self.points)
        truth = np.tile(self.job.targets[test].reshape(len(test), -1), count)
        found = np.hstack([self._held_out(point, split, "prediction") for point in range(count)])
        scores: Floats
        if is_regressor(self.job.estimator):
            scores = r2_score(truth, found, sample_weight=sample_weight, multioutput="raw_values")
            # With one sample it is a single NaN.
            scores = np.broadcast_to(scores, truth.shape[1:]).reshape(count, -1).mean(axis=1)
        else:
            is_right = (truth == found).reshape(len(test), count, -1).all(axis=2)
            weights = np.ones(len(test)) if sample_weight is None else np.asarray(sample_weight)
            if not weights.any():
                raise ValueError("a test set has no sample of positive weight; use other folds")
            scores = np.array([np.average(column, weights=weights) for column in is_right.T])
        return scores

    def _part(self, value: Features, rows: Indices) -> Any:
        """Some rows of a value that has one for each sample. Any other value stays whole."""
        is_sized = isinstance(value, list | tuple) or len(getattr(value, "shape", ())) > 0
        return take(value, rows) if is_sized and count_samples(value) == self.job.count else value

    def _stand_in(self, point: int, split: int, X: Features, classes: Labels | None) -> BaseSVM:
        job, train = self.job, self.splits[split][0]
        params = {**self.points[point], "verbose": False}

        @cache
        def fit_on_fold() -> BaseSVM:
            estimator: BaseSVM = clone(job.estimator).set_params(**params)
            job.fit(estimator, job.rows(train, train), train)
            self.unconverged_fits += estimator.fit_status_
            return estimator

        def look_up(output: _Output) -> Floats | None:
            is_complete = classes is None or len(classes) == len(job.estimator.classes_)
            if output == "probabilities" or not (is_complete or output == "prediction"):
                return None
            values = self._held_out(point, split, output)
            if classes is None or is_complete:
                return values
            # A fold that lacks a class numbers the others without it.
            return np.searchsorted(classes, job.decode(values)).astype(np.float64)

        changes = params if classes is None else {**params, "classes_": classes}
        estimator = stand_in(job.estimator, changes, job.purpose(classes), X, look_up, fit_on_fold)
        # Those of all the samples would be wrong for the fold.
        estimator.__dict__.pop("class_weight_", None)
        return estimator

    def _held_out(self, point: int, split: int, output: _Output) -> Floats:
        """A test set's output, from one search of the whole grid when it is first needed."""
        if output not in self.outputs:
            results = self.job.held_out(self.points, self.splits, output, self.on_progress)
            self.outputs[output] = [values for values, _ in results]
            self.unconverged = sum(result.unconverged for result in results)
        return self.outputs[output][point][self.starts[split] : self.starts[split + 1]]
