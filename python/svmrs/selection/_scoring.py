"""Giving any scikit-learn scorer the held-out values that the core computed for a whole grid."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone

from svmrs import _core
from svmrs._data.containers import take
from svmrs._data.matrices import count_samples
from svmrs._data.types import Features, Floats, Labels
from svmrs._progress import OnProgress
from svmrs.estimators._base import BaseSVM
from svmrs.selection._grid import Point, evaluate_points
from svmrs.selection._prepared import Prepared
from svmrs.selection._routing import Metadata

if TYPE_CHECKING:
    from svmrs._core import _Output

type Indices = NDArray[np.intp]
#: A training set and a test set.
type Split = tuple[Indices, Indices]


class _StandIn:
    """Mixed into an estimator, it answers for the test set at once, and fits itself only if it is
    asked for anything else: probabilities, a fitted attribute, or other samples.
    """

    _test_set: Features
    _look_up: Callable[[_Output], Floats | None]
    _fit_on_fold: Callable[[], BaseSVM]

    def _apply(self, X: Features, output: _Output) -> Floats:
        values = self._look_up(output) if X is self._test_set else None
        return self._fit_on_fold()._apply(X, output) if values is None else values

    def _fitted_model(self) -> _Deferred:
        # Callers that want more than the check go on to read from the result.
        return _Deferred(lambda: self._fit_on_fold()._fitted_model())

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def __getattr__(self, name: str) -> object:
        if (name.endswith("_") and not name.endswith("__")) or name in _PRIVATE_RESULTS:
            return getattr(self._fit_on_fold(), name)
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")


_PRIVATE_RESULTS = ("_model", "_gamma", "_sparse", "_is_calibrated")


class _Deferred:
    def __init__(self, make: Callable[[], _core.Model]) -> None:
        self._make = make

    def __getattr__(self, name: str) -> object:
        return getattr(self._make(), name)


@cache
def _stand_in_class(base: type) -> type:
    return type(base.__name__, (_StandIn, base), {})


class GridScorer:
    """Scores every point of a grid on every split."""

    def __init__(
        self,
        job: Prepared,
        X: Features,
        points: Sequence[Point],
        splits: Iterable[tuple[NDArray[np.integer | np.bool_], NDArray[np.integer | np.bool_]]],
        on_progress: OnProgress | None,
    ) -> None:
        self.job, self.points, self.on_progress = job, points, on_progress
        # A scorer may pick a data frame's columns by name.
        self.X = X if hasattr(X, "iloc") and job.estimator.kernel != "precomputed" else job.X
        self.y = job.decode(job.data.targets)
        # Indexing resolves masks and negative indices, and rejects those out of range.
        everyone = np.arange(job.count)
        self.splits = [(everyone[train], everyone[test]) for train, test in splits]
        if not self.splits:
            raise ValueError("cv gave no splits; if it is a generator, it may have been used up")
        self.starts = np.cumsum([0] + [len(test) for _, test in self.splits])
        self.outputs: dict[str, list[Floats]] = {}
        #: The problems that stopped short: in the shared search, and as ordinary fits.
        self.unconverged = self.unconverged_fits = 0

    def scores(self, scorer: Callable[..., float], metadata: Metadata) -> Floats:
        """The scores, by point and split. The scorer gets each test set's part of `metadata`."""
        scores = np.empty((len(self.points), len(self.splits)))
        for split, (train, test) in enumerate(self.splits):
            X, y = self._part(test, train), self.y[test]
            options = {name: self._metadata_part(value, test) for name, value in metadata.items()}
            classes = None if self.job.classes is None else np.unique(self.y[train])
            for point in range(len(self.points)):
                estimator = self._stand_in(point, split, X, classes)
                scores[point, split] = scorer(estimator, X, y, **options)
                if self.on_progress and not self.outputs:
                    self.on_progress(split * len(self.points) + point + 1, scores.size, 0, 0, 0)
        return scores

    def _part(self, rows: Indices, train: Indices) -> Features:
        if self.job.estimator.kernel == "precomputed":
            return np.asarray(self.X)[np.ix_(rows, train)]
        return take(self.X, rows)

    def _metadata_part(self, value: Features, rows: Indices) -> object:
        """Some rows of a value that has one for each sample. Any other value stays whole."""
        is_sized = isinstance(value, list | tuple) or len(getattr(value, "shape", ())) > 0
        return take(value, rows) if is_sized and count_samples(value) == self.job.count else value

    def _stand_in(self, point: int, split: int, X: Features, classes: Labels | None) -> BaseSVM:
        template = self.job.estimator
        train = self.splits[split][0]
        params = {**template.get_params(), **self.points[point], "verbose": False}

        @cache
        def fit_on_fold() -> BaseSVM:
            weights = self.job.data.weights
            estimator: BaseSVM = clone(type(template)(**params))
            X = self._part(train, train)
            estimator.fit(X, self.y[train], None if weights is None else weights[train])
            self.unconverged_fits += estimator.fit_status_
            return estimator

        def look_up(output: _Output) -> Floats | None:
            is_complete = classes is None or len(classes) == len(template.classes_)
            if output == "probabilities" or not (is_complete or output == "prediction"):
                return None
            values = self._held_out(output)[point][self.starts[split] : self.starts[split + 1]]
            if classes is None or is_complete:
                return values
            # A fold that lacks a class numbers the others without it.
            return np.searchsorted(classes, self.job.decode(values)).astype(np.float64)

        kind: type = template.__class__
        stand_in: BaseSVM = _stand_in_class(kind)(**params)
        stand_in.__dict__.update(_test_set=X, _look_up=look_up, _fit_on_fold=fit_on_fold)
        if classes is not None:
            stand_in.classes_ = classes
        return stand_in

    def _held_out(self, output: _Output) -> list[Floats]:
        """Each point's output for all the test sets, from one search when it is first needed."""
        if output not in self.outputs:
            job = self.job
            folds = [
                (
                    test.astype(np.uint32),
                    train.astype(np.uint32),
                    job.class_weights(np.bincount(train, minlength=job.count).astype(float)),
                )
                for train, test in self.splits
            ]
            results = evaluate_points(
                job.data, job.params, self.points, folds, output, job.threads, self.on_progress
            )
            self.outputs[output] = [values.reshape(self.starts[-1], -1) for values, _ in results]
            self.unconverged = sum(result.unconverged for result in results)
        return self.outputs[output]
