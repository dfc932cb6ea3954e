"""An estimator's parameters and training set, checked once for many solves."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from svmrs._config import thread_count
from svmrs._data.checks import training_samples, training_targets
from svmrs._data.matrices import count_samples
from svmrs._data.types import Features, Floats, Labels
from svmrs._progress import OnProgress
from svmrs.estimators._base import BaseSVM
from svmrs.selection._grid import Data


class Prepared:
    """What `estimator.fit(X, y, sample_weight)` would hand to the core."""

    def __init__(
        self, estimator: BaseSVM, X: Features, y: ArrayLike | None, sample_weight: ArrayLike | None
    ) -> None:
        draft: BaseSVM = clone(estimator)
        self.estimator = draft
        self.params = draft._core_params()
        self.threads = thread_count(draft.n_jobs)
        self.X, samples = training_samples(draft, X)
        self.count = count_samples(self.X)
        self.data = Data(samples, *training_targets(draft, y, sample_weight, self.count))
        self.classes: Labels | None = getattr(draft, "classes_", None)
        self.is_balanced = isinstance(getattr(draft, "class_weight", None), str)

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

    def class_weights(self, counts: Floats) -> list[float] | None:
        """The "balanced" factors of a training set that has each sample so many times."""
        if not self.is_balanced:
            return None
        _, targets, weights, _ = self.data
        weights = counts if weights is None else counts * weights
        # The copy takes the attributes that encoding sets.
        scratch: BaseSVM = object.__new__(type(self.estimator))
        scratch.__dict__.update(vars(self.estimator))
        return scratch._encode_targets(targets.astype(np.intp), self.count, weights)[1]


def warn_of_unconverged(count: int) -> None:
    if count:
        warnings.warn(
            f"{count} of the held-out problems stopped short of their optimum, so their "
            "predictions may differ from an exact model's. Scale the features, lower C, or raise "
            "max_iter, max_time or tol; a single fit with the same parameters names the cause.",
            ConvergenceWarning,
            stacklevel=3,
        )
