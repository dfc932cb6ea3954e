"""The factors on the samples' weights that a classifier's `class_weight` stands for."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import compute_class_weight

from svmrs._data.checks import without_negatives
from svmrs._data.types import Floats, Labels

type ClassWeight = dict[Any, float] | list[dict[int, float]] | str | None


def is_balanced(class_weight: ClassWeight) -> bool:
    return isinstance(class_weight, str) and class_weight == "balanced"


def factors_by_class(
    class_weight: ClassWeight, classes: Labels, codes: NDArray[np.intp], weights: Floats | None
) -> Floats:
    """One for each of the `classes`, among which the samples have the places `codes`."""
    if class_weight is None:
        return np.ones(len(classes))
    if is_balanced(class_weight):
        return _balancing(np.bincount(codes, weights))
    factors: Floats = compute_class_weight(class_weight, classes=classes, y=classes[codes])
    return factors


def factors_against_rest(totals: NDArray[np.number]) -> Floats:
    """For each class with this total weight, those that balance all the others with it."""
    return _balancing(np.column_stack([totals.sum() - totals, totals]))


def factors_by_label(class_weight: ClassWeight, present: Floats, weights: Floats | None) -> Floats:
    """For each column of a 0/1 matrix, one for where its label is absent and one for the rest."""
    count, sides = present.shape[1], np.arange(2)
    if class_weight is None:
        return np.ones((count, 2))
    if is_balanced(class_weight):
        weights = np.ones(len(present)) if weights is None else weights
        return _balancing(np.column_stack([weights @ (present == 0), weights @ (present != 0)]))
    each = class_weight if isinstance(class_weight, list) else [class_weight] * count
    if len(each) != count or not all(isinstance(it, dict) and it.keys() <= {0, 1} for it in each):
        raise ValueError(
            f"with {count} labels, class_weight must be 'balanced', a dict whose keys are 0 for "
            f"absent and 1 for present, or a list of {count} such dicts; got {class_weight!r}"
        )
    factors = [compute_class_weight(own, classes=sides, y=sides) for own in each]
    return without_negatives(np.array(factors), "class_weight")


def _balancing(totals: NDArray[np.number]) -> Floats:
    """Those that give equal totals to the classes along the last axis, or 0 to an empty one."""
    shares = np.count_nonzero(totals, axis=-1, keepdims=True) * totals
    whole = totals.sum(axis=-1, keepdims=True)
    factors: Floats = np.divide(whole, shares, out=np.zeros(totals.shape), where=totals > 0)
    return factors
