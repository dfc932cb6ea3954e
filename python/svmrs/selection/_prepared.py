"""An estimator's parameters and training set, checked once for many solves."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import clone, is_classifier, is_outlier_detector, is_regressor
from sklearn.exceptions import ConvergenceWarning

from svmrs._config import thread_count
from svmrs._data.checks import training_samples, training_targets
from svmrs._data.containers import in_memory, is_sparse, take
from svmrs._data.frames import column_labels, name_the_column
from svmrs._data.matrices import count_samples
from svmrs._data.sources import EvaluatedSamples
from svmrs._data.types import Features, Floats, Labels
from svmrs._preprocessing import Columns, Preprocessor, read_training_columns
from svmrs._progress import OnProgress
from svmrs.estimators._base import BaseSVM
from svmrs.selection._axes import Axis, GridAxis, Point
from svmrs.selection._grid import Data, HeldOut, evaluate_points, make_grid

if TYPE_CHECKING:
    from svmrs._core import _Output, _Purpose

type Indices = NDArray[np.intp]
#: A training set and a test set.
type Split = tuple[Indices, Indices]


class Prepared:
    """What `estimator.fit(X, y, sample_weight)` would hand to the core.

    `X` and `y` are as a scorer or an ordinary fit takes them. `targets` is y as numbers, in its own
    units even if those in `data` are standardised.
    """

    def __init__(
        self, estimator: BaseSVM, X: Features, y: ArrayLike | None, sample_weight: ArrayLike | None
    ) -> None:
        draft: BaseSVM = clone(estimator)
        self.estimator = draft
        self._labels = column_labels(X), column_labels(y)
        self.params = draft._core_params()
        self.threads = thread_count(draft.n_jobs)
        self.columns: Columns | None = None
        if draft.preprocess:
            self.X = by_rows(X)
            self.columns = read_training_columns(self.X, draft.kernel)
            self.count = self.columns.count
        else:
            checked, samples = training_samples(draft, X)
            # A scorer may pick a data frame's columns by name.
            self.X = X if hasattr(X, "iloc") and draft.kernel != "precomputed" else checked
            self.count = count_samples(checked)
        self.targets, self.weights, self.factors = training_targets(
            draft, y, sample_weight, self.count
        )
        if self.columns:
            self.data, preprocessor = self._preprocessed(self.columns, self.weights)
            self.inputs = preprocessor.input_attributes()
        else:
            self.data = Data(samples, self.targets, self.weights, self.factors)
            self.inputs = dict(vars(draft))
        self.classes: Labels | None = getattr(draft, "classes_", None)
        self.y: Any = y if is_outlier_detector(draft) else self.decode(self.targets)
        if is_classifier(draft) and self.targets.ndim == 2:
            self.y = self.targets.astype(np.int64)
            draft.classes_ = np.arange(self.targets.shape[1])
        self.is_balanced = isinstance(getattr(draft, "class_weight", None), str)

    def purpose(self, classes: Labels | None) -> _Purpose:
        """That of a model which is trained on these classes."""
        has_columns = self.targets.ndim == 2
        if is_regressor(self.estimator):
            return "multi_regress" if has_columns else "regress"
        if classes is None:
            return "multilabel" if has_columns else "detect_novelty"
        is_against_rest = self.params.get("multi_class") == "ovr" and len(classes) > 2
        return "one_vs_rest" if is_against_rest else "classify"

    @contextmanager
    def naming_columns(self) -> Iterator[None]:
        """Adds its name to an error of the core's about a column of X."""
        try:
            yield
        except ValueError as error:
            scratch = self._scratch()
            scratch.__dict__.update(self.inputs)
            name_the_column(error, scratch, *self._labels)
            raise

    def _scratch(self) -> BaseSVM:
        """A copy of the estimator, to take the attributes that checking X or y sets."""
        scratch: BaseSVM = object.__new__(type(self.estimator))
        scratch.__dict__.update(vars(self.estimator))
        return scratch

    def _preprocessed(self, columns: Columns, weights: Floats | None) -> tuple[Data, Preprocessor]:
        """All the samples, with the preprocessing that is learnt from these weights."""
        preprocessor = Preprocessor.learn(columns, weights, self.estimator.kernel)
        if is_regressor(self.estimator):
            preprocessor = preprocessor.with_targets(self.targets, weights)
        _, samples = training_samples(self._scratch(), preprocessor.transform(columns))
        targets = np.ascontiguousarray(preprocessor.scale_targets(self.targets))
        return Data(samples, targets, self.weights, self.factors), preprocessor

    @contextmanager
    def progress(self, title: str) -> Iterator[OnProgress | None]:
        """With `verbose`, a callback that draws a bar of the problems solved."""
        if not self.estimator.verbose:
            yield None
            return
        from tqdm.auto import tqdm

        with tqdm(desc=title, total=1, unit=" problems") as bar:

            def draw(solved: int, problems: int, *_: float) -> None:
                bar.total = max(problems, 1)
                bar.update(solved - bar.n)

            yield draw
            bar.update((bar.total or 0) - bar.n)

    def decode(self, values: Floats) -> Labels:
        """The core's targets or predictions as the user's labels."""
        return values if self.classes is None else self.classes[values.astype(np.intp)]

    def training_weights(self, train: Indices) -> Floats:
        """Each sample's weight in a training set, which may list it several times or never."""
        counts = np.bincount(train, minlength=self.count).astype(float)
        return counts if self.weights is None else counts * self.weights

    def class_weights(self, train: Indices) -> list[float] | None:
        """A training set's "balanced" factors."""
        if not self.is_balanced:
            return None
        codes, weights = self.targets.astype(np.intp), self.training_weights(train)
        return self._scratch()._encode_targets(codes, self.count, weights)[1]

    def rows(self, rows: Indices, train: Indices) -> Features:
        """Some of X, as a model takes it that is fitted on `train`."""
        if self.estimator.kernel == "precomputed":
            return np.asarray(self.X)[np.ix_(rows, train)]
        return take(self.X, rows)

    def fit(self, estimator: BaseSVM, X: Features, train: Indices | None = None) -> BaseSVM:
        """Fits on X, which is all the samples or those of `train`, with any kernel values held."""
        rows = slice(None) if train is None else train
        matrix, samples = self.data.samples, cast("Any", X)
        if callable(estimator.kernel) and isinstance(matrix, np.ndarray) and not self.columns:
            held = matrix if train is None else matrix[np.ix_(train, train)]
            samples = EvaluatedSamples(by_rows(X), np.asarray(held, np.float64))
        weights = None if self.weights is None else self.weights[rows]
        return estimator.fit(samples, self.y[rows], weights)

    def held_out(
        self,
        points: Sequence[Point],
        splits: Sequence[Split],
        output: _Output,
        on_progress: OnProgress | None = None,
    ) -> list[HeldOut]:
        """Each point's `output`, with a row for each sample of each test set in turn."""
        if not self.columns:
            return self.evaluate(self.data, points, splits, output, on_progress)
        # Each split has features of its own.
        by_split = []
        for done, split in enumerate(splits):
            data, preprocessor = self._preprocessed(self.columns, self.training_weights(split[0]))
            found = self.evaluate(
                data, points, [split], output, _share_of(on_progress, done, len(splits))
            )
            restore = preprocessor.restore_targets
            by_split.append([HeldOut(restore(values), short) for values, short in found])
        return [join(parts) for parts in zip(*by_split, strict=True)]

    def evaluate(
        self,
        data: Data,
        points: Sequence[Point],
        splits: Sequence[Split],
        output: _Output,
        on_progress: OnProgress | None,
    ) -> list[HeldOut]:
        """The same on these features."""
        folds = [
            (test.astype(np.uint32), train.astype(np.uint32), self.class_weights(train))
            for train, test in splits
        ]
        found = evaluate_points(data, self.params, points, folds, output, self.threads, on_progress)
        count = sum(len(test) for _, test in splits)
        return [HeldOut(values.reshape(count, -1), short) for values, short in found]

    def grid(self, axes: Mapping[str, Axis]) -> dict[str, GridAxis]:
        """The values that a search starts with."""
        return make_grid(self.data, self.params, axes, self.threads)


def join(parts: Sequence[HeldOut]) -> HeldOut:
    values = np.concatenate([part.values for part in parts])
    return HeldOut(values, sum(part.unconverged for part in parts))


def by_rows(X: Features) -> Features:
    """A table in a container that rows can be taken from."""
    X = in_memory(X)
    return X.tocsr() if is_sparse(X) else X


def _share_of(on_progress: OnProgress | None, done: int, count: int) -> OnProgress | None:
    """A callback for one of `count` equal parts of the work, after some that are `done`."""
    if on_progress is None:
        return None
    return lambda solved, total, *rest: on_progress(done * total + solved, count * total, *rest)


def warn_of_unconverged(count: int, stacklevel: int = 3) -> None:
    if count:
        warnings.warn(
            f"{count} of the held-out problems stopped short of their optimum, so their scores "
            "may be inexact. Scale the features, lower C, or raise max_iter, max_time or tol. To "
            "see the cause, fit one model with the same parameters.",
            ConvergenceWarning,
            stacklevel=stacklevel,
        )
