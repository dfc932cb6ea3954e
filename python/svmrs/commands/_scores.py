"""The figures in LIBSVM's result lines, added up a batch at a time."""

import math

import numpy as np
from numpy.typing import NDArray


class Scores:
    """How well predictions match their targets."""

    def __init__(self) -> None:
        self.count = 0
        self.correct = 0
        self._squared_error = 0.0
        # Sums are taken about the first pair, so that a large offset does not cancel them.
        self._origin = np.zeros((2, 1))
        self._sums = np.zeros(2)
        self._products = np.zeros((2, 2))

    def add(self, predictions: NDArray[np.float64], targets: NDArray[np.float64]) -> None:
        pairs = np.stack([predictions, targets])
        if not self.count:
            self._origin = pairs[:, :1].copy()
        self.count += len(targets)
        self.correct += int(np.count_nonzero(predictions == targets))
        with np.errstate(over="ignore", invalid="ignore"):
            self._squared_error += float(np.square(predictions - targets).sum())
            pairs -= self._origin
            self._sums += pairs.sum(axis=1)
            self._products += np.einsum("in,jn->ij", pairs, pairs)

    @property
    def accuracy(self) -> float:
        """In percent."""
        return 100 * self.correct / self.count

    @property
    def mean_squared_error(self) -> float:
        return self._squared_error / self.count

    @property
    def determination(self) -> float:
        """R^2, or NaN if the targets are constant."""
        spread = float(self._products[1, 1] - self._sums[1] ** 2 / self.count)
        return 1 - self._squared_error / spread if spread > 0 else math.nan

    @property
    def squared_correlation(self) -> float:
        """NaN if either side is constant."""
        with np.errstate(over="ignore", invalid="ignore"):
            spread = self._products - np.outer(self._sums, self._sums) / self.count
            if not spread.diagonal().all():
                return math.nan
            return float(spread[0, 1] / spread[0, 0] * spread[0, 1] / spread[1, 1])


def print_cross_validation(scores: Scores, *, is_regression: bool) -> None:
    if is_regression:
        print(f"Cross Validation Mean squared error = {scores.mean_squared_error:g}")
        print(f"Cross Validation Squared correlation coefficient = {scores.squared_correlation:g}")
    else:
        print(f"Cross Validation Accuracy = {scores.accuracy:g}%")
