"""Telling the user that a kernel is so narrow that the model has only memorised its rows."""

import warnings
from typing import TYPE_CHECKING

import numpy as np

from svmrs import _core
from svmrs._data.containers import from_matrix
from svmrs._data.matrices import to_matrix
from svmrs._names import KERNELS

if TYPE_CHECKING:
    from svmrs._core import _Parts

_ENOUGH_SAMPLES = 20
_NEARLY_ALL = 0.9
_PROBES = 15
# The sum of a row's kernel values with all the others, where that with itself is 1.
_UNRELATED = 0.01


def warn_if_degenerate(model: _core.Model, vectors: int, count: int, *, is_scaled: bool) -> None:
    """The model has so many support `vectors` among `count` rows with weight."""
    if count < _ENOUGH_SAMPLES or vectors < _NEARLY_ALL * count:
        return
    parts = model.parts()
    if not KERNELS[parts["kernel"]].is_gaussian or _typical_similarity(model, parts) > _UNRELATED:
        return
    remedy = "Lower gamma" if is_scaled else "Pass preprocess=True to scale X, or lower gamma"
    warnings.warn(
        f"The kernel has degenerated: at gamma={parts['gamma']:.3g}, {vectors} of {count} rows are "
        "support vectors, and a typical one is unrelated to all the others. The model has "
        f"memorised them, and will give new rows one constant answer. {remedy}; gamma='scale' "
        "follows the data.",
        stacklevel=4,
    )


def _typical_similarity(model: _core.Model, parts: _Parts) -> float:
    """The median, over a few support vectors, of the sum of their kernel values with the others."""
    vectors, count = model.vectors(), len(parts["support"])
    assert vectors is not None
    summing: _Parts = {
        **parts,
        "purpose": "regress",
        "labels": [],
        "counts": [count],
        "coefficients": np.ones(count),
        "intercepts": np.array([-1.0]),
        "calibration": None,
    }
    probes = to_matrix(from_matrix(vectors)[np.linspace(0, count - 1, _PROBES).astype(np.intp)])
    return float(np.median(_core.Model.from_parts(summing, vectors).apply(probes, "decisions", 1)))
