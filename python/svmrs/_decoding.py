"""Choosing a class from a model's outputs: by the pairs' votes or, to break ties, by scores."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from svmrs._data.types import Floats

if TYPE_CHECKING:
    from svmrs._core import _Output


def breaks_ties(break_ties: object, classes: int) -> bool:
    """Whether `break_ties` has an effect. Two classes have one vote, which cannot tie."""
    return classes > 2 and bool(break_ties)


def predict_labels(
    apply: Callable[[_Output], Floats], labels: Sequence[float], break_ties: object
) -> Floats:
    """Each sample's prediction, where `apply` gives rows of output for a model with `labels`."""
    if breaks_ties(break_ties, len(labels)):
        return np.asarray(labels, np.float64)[apply("class_scores").argmax(axis=1)]
    return apply("prediction")[:, 0]
