"""Cross-validation along a path of C, and predictions from decision values. It needs only NumPy."""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import TYPE_CHECKING

import numpy as np

from svmrs import _core
from svmrs._data.matrices import Matrix
from svmrs._data.types import Floats
from svmrs._progress import OnProgress

if TYPE_CHECKING:
    from svmrs._core.linear import _Fold, _Targets


def core_targets(
    targets: Floats, weights: Floats | None, factors: Sequence[float] | None
) -> _Targets:
    """As the core takes them, with one output after another."""
    return targets.ravel("F"), targets.shape[1] if targets.ndim == 2 else None, weights, factors


def best_classes(values: Floats) -> np.ndarray[tuple[int], np.dtype[np.intp]]:
    """The place of each sample's class, from a row of decision values for each."""
    return values.argmax(axis=1) if values.shape[1] > 1 else (values[:, 0] > 0).astype(np.intp)


def held_out_path(
    samples: Matrix,
    targets: _Targets,
    params: Mapping[str, object],
    costs: Sequence[object],
    folds: Sequence[_Fold],
    threads: int | None,
    on_progress: OnProgress | None,
) -> list[tuple[Floats, int]]:
    """For each C, the test sets' decision values in turn, and the problems that stopped short."""
    numbers = [float(cost) for cost in costs if isinstance(cost, Real)]
    if len(numbers) < len(costs):
        raise ValueError(f"each C must be a positive number; got {costs!r}")
    order = np.argsort(numbers, kind="stable")
    paths = _core.linear.cross_validate(
        samples, targets, params, sorted(numbers), folds, threads=threads, on_progress=on_progress
    )
    count = sum(len(test) for _, _, test in folds)
    return [
        (
            np.concatenate([path[place][0] for path in paths]).reshape(count, -1),
            sum(report[0] != "converged" for path in paths for report in path[place][1]),
        )
        for place in np.argsort(order)
    ]


def unit_cost(samples: Matrix, weights: Floats | None) -> float:
    """The C at which a sample of typical length weighs as much as the penalty."""
    if isinstance(samples, tuple):
        values, count = samples[0], len(samples[2]) - 1
    else:
        values, count = samples.ravel("K"), len(samples)
    with np.errstate(over="ignore"):
        size = float(np.einsum("i,i", values, values, dtype=np.float64)) / count
    size *= 1.0 if weights is None else float(weights.mean())
    return 1 / size if 1e-100 < size < 1e100 else 1.0
