"""Telling the user that a kernel is so narrow that the model has only memorised its rows."""

import warnings
from typing import TYPE_CHECKING, cast

import numpy as np
from numpy.typing import NDArray

from svmrs import _core
from svmrs._data.containers import from_vectors, take
from svmrs._data.matrices import to_matrix
from svmrs._data.sources import SpreadSamples
from svmrs._data.types import Features, FloatTable
from svmrs._names import KERNELS

if TYPE_CHECKING:
    from svmrs._core import _Parts

_ENOUGH_SAMPLES = 20
_NEARLY_ALL = 0.9
_PROBES = 15
_FEW = 4
# The sum of a row's kernel values with all the others, where that with itself is 1.
_UNRELATED = 0.01


def warn_if_degenerate(
    model: _core.Model, X: Features, support: NDArray[np.int32], count: int, *, is_scaled: bool
) -> None:
    """The model has this `support` among `count` rows of X with weight."""
    if count < _ENOUGH_SAMPLES or (vectors := len(support)) < _NEARLY_ALL * count:
        return
    parts = model.parts()
    if not KERNELS[parts["kernel"]].is_gaussian:
        return
    # A few rows that are related to each other settle it, without a copy of all the vectors.
    if not isinstance(X, SpreadSamples):
        few = cast("FloatTable", take(X, support[_spread(_FEW, vectors)]))
        if _typical_similarity(few, parts) > _UNRELATED:
            return
    if _typical_similarity(from_vectors(model.vectors()), parts) > _UNRELATED:
        return
    remedy = "Lower gamma" if is_scaled else "Pass preprocess=True to scale X, or lower gamma"
    warnings.warn(
        f"The kernel has degenerated: at gamma={parts['gamma']:.3g}, {vectors} of {count} rows "
        "are support vectors, and the kernel values between different rows are almost 0. The "
        "model has memorised its training set, and will predict the same for all new rows. "
        f"{remedy}; gamma='scale' adapts to the data.",
        stacklevel=4,
    )


def _spread(wanted: int, count: int) -> NDArray[np.intp]:
    return np.linspace(0, count - 1, min(wanted, count)).astype(np.intp)


def _typical_similarity(rows: FloatTable, parts: _Parts) -> float:
    """The median, over a few of these rows, of the sum of their kernel values with the others."""
    vectors, count = to_matrix(rows), rows.shape[0]
    summing: _Parts = {
        **parts,
        "purpose": "regress",
        "labels": [],
        "support": np.arange(count, dtype=np.uint32),
        "counts": [count],
        "coefficients": np.ones(count),
        "intercepts": np.array([-1.0]),
        "calibration": None,
    }
    probes = to_matrix(cast("FloatTable", take(rows, _spread(_PROBES, count))))
    return float(np.median(_core.Model.from_parts(summing, vectors).apply(probes, "decisions", 1)))
