"""Cross-validation and grid search on the core's own types, free of scikit-learn and SciPy."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from numbers import Real
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from svmrs import _core
from svmrs._data.matrices import Samples
from svmrs._data.types import Floats
from svmrs._names import CLASSIFIERS, FORMULATIONS, kernel_traits
from svmrs._params import Params, with_values
from svmrs._progress import OnProgress
from svmrs._timing import active_timers
from svmrs.selection._axes import Axis, DefaultRange, Edge, GridAxis, Point, explore, make_axis

if TYPE_CHECKING:
    from svmrs._core import _Output
    from svmrs._core.selection import _Fold

_DEFAULT_RANGES = {
    "C": DefaultRange(7, -1, 2),
    "gamma": DefaultRange(5, -1, 1),
    "epsilon": DefaultRange(3, -2, -0.5),
    "nu": DefaultRange(5, -1.3, -0.1),
}
# The false-alarm rate rises steeply with gamma, from lower values than a classifier's best.
_NOVELTY_GAMMAS = DefaultRange(9, -1.5, 0.5)


class Data(NamedTuple):
    """A training set, as `_core.fit` takes it."""

    samples: Samples
    targets: Floats
    weights: Floats | None = None
    class_weights: Sequence[float] | None = None


class HeldOut(NamedTuple):
    """Held-out values, and the number of problems behind them that stopped short."""

    values: Floats
    unconverged: int


@dataclass(frozen=True)
class GridScores:
    """Each grid point's score over all the held-out predictions."""

    points: list[Point]
    scores: Floats
    #: "accuracy", as a fraction, or "mean squared error".
    metric: str
    unconverged: int
    best_index: int
    #: The parameters whose best value is at an end of those that were tried.
    edges: list[Edge]


def cross_val_predict(
    data: Data,
    params: Params,
    folds: int,
    *,
    seed: int = 0,
    threads: int | None = None,
    on_progress: OnProgress | None = None,
) -> HeldOut:
    """Each sample's prediction by a model trained without its fold, in the order of the samples.

    The folds are shuffled, stratified for a classifier, and at most one for each sample.
    """
    return _predict_points(data, params, [{}], folds, seed, threads, on_progress)[0]


def grid_search(
    data: Data,
    params: Params,
    folds: int,
    *,
    axes: Mapping[str, Axis] | None = None,
    seed: int = 0,
    threads: int | None = None,
    on_progress: OnProgress | None = None,
) -> GridScores:
    """Explore the grid of `make_grid` on the folds of `cross_val_predict`."""
    if params["formulation"] == "one_class":
        raise ValueError(
            "a one-class model has no targets to be scored against, so cannot be tuned"
        )
    is_classifier, unconverged = params["formulation"] in CLASSIFIERS, 0

    def score(points: list[Point]) -> Floats:
        nonlocal unconverged
        results = _predict_points(data, params, points, folds, seed, threads, on_progress)
        unconverged += sum(result.unconverged for result in results)
        gains = (
            values == data.targets if is_classifier else -((values - data.targets) ** 2)
            for values, _ in results
        )
        return np.array([[np.average(gain, weights=data.weights)] for gain in gains])

    found = explore(make_grid(data, params, axes or {}, threads), score)
    metric = "accuracy" if is_classifier else "mean squared error"
    scores = np.abs(found.scores[:, 0])
    return GridScores(found.points, scores, metric, unconverged, found.best, found.edges)


def make_grid(
    data: Data, params: Params, axes: Mapping[str, Axis], threads: int | None = None
) -> dict[str, GridAxis]:
    """An axis for each parameter that the kernel has, and the formulation unless it is one-class.

    An entry of `axes` lists a parameter's values, or says how many to spread over its default
    range, which is in the data's units.
    """
    formulation, traits = params["formulation"], kernel_traits(params.get("kernel", "rbf"))
    is_novelty, grid = formulation == "one_class", {}
    if "gamma" in traits.parameters:
        default = _NOVELTY_GAMMAS if is_novelty else _DEFAULT_RANGES["gamma"]
        scale = partial(_core.selection.scale_gamma, data, params, threads)
        grid["gamma"] = make_axis("gamma", axes.get("gamma"), default, scale)
        gammas = grid["gamma"].values
        params = with_values(params, {"gamma": gammas[len(gammas) // 2]})
    for name in () if is_novelty else FORMULATIONS[formulation].parameters:
        unit = partial(_unit, name, data, params, threads)
        axis = make_axis(name, axes.get(name), _DEFAULT_RANGES[name], unit)
        # The range of nu already ends near its limit.
        grid[name] = replace(axis, ratio=None) if name == "nu" else axis
    return dict(sorted(grid.items()))


def _unit(name: str, data: Data, params: Params, threads: int | None) -> float:
    formulation = params["formulation"]
    if name == "nu":
        return _largest_nu(data) if formulation == "nu_svc" else 1.0
    unit = 1.0 if formulation in CLASSIFIERS else deviation(data)
    if name == "epsilon" or kernel_traits(params.get("kernel", "rbf")).is_gaussian:
        return unit
    # To multiply K by a factor is to multiply C by it.
    variance = _core.selection.kernel_variance(data, params, threads)
    return unit / variance if 1e-200 < variance < 1e200 else unit


def deviation(data: Data) -> float:
    # The core reports what is wrong with targets or weights that have no deviation.
    if data.weights is not None and not data.weights.any():
        return 1.0
    centred = data.targets - np.average(data.targets, axis=0, weights=data.weights)
    size = float(np.sqrt(np.average(centred**2, axis=0, weights=data.weights).mean()))
    return size if 0 < size < np.inf and np.ptp(data.targets, axis=0).any() else 1.0


def _largest_nu(data: Data) -> float:
    totals = np.bincount(np.unique(data.targets, return_inverse=True)[1], data.weights)
    totals = totals * (1.0 if data.class_weights is None else np.array(data.class_weights))
    # A fold can take a sample more than its share of a class.
    counts = np.unique(data.targets, return_counts=True)[1]
    least = (totals * np.maximum(counts - 1, 1) / counts)[totals > 0]
    return float(2 * least.min() / (least.min() + totals.max())) if len(least) else 1.0


def evaluate_points(
    data: Data,
    params: Params,
    points: Sequence[Point],
    folds: Sequence[_Fold],
    output: _Output,
    threads: int | None,
    on_progress: OnProgress | None,
) -> list[HeldOut]:
    """Each point's `output` on the test sets in turn, solved in the order that shares the most."""

    def place(index: int) -> tuple[str, float]:
        # The core rejects a C that is no number.
        cost = points[index].get("C")
        others = {name: value for name, value in points[index].items() if name != "C"}
        return repr((others.get("gamma"), others)), float(cost) if isinstance(cost, Real) else 0.0

    order = sorted(range(len(points)), key=place)
    candidates = [with_values(params, points[index]) for index in order]
    results = _core.selection.cross_validate(
        data, candidates, folds, output, threads, on_progress, active_timers.get()
    )
    return [HeldOut(*results[position]) for position in np.argsort(order)]


def _predict_points(
    data: Data,
    params: Params,
    points: Sequence[Point],
    folds: int,
    seed: int,
    threads: int | None,
    on_progress: OnProgress | None,
) -> list[HeldOut]:
    if folds < 2:
        raise ValueError(f"cross-validation needs at least 2 folds; got {folds}")
    count = len(data.targets)
    strata = data.targets if params["formulation"] in CLASSIFIERS else np.zeros(count)
    tests = _core.selection.deal_folds(strata, min(folds, count), seed)
    splits = [(test, None, None) for test in tests]
    results = evaluate_points(data, params, points, splits, "prediction", threads, on_progress)
    places = np.argsort(np.concatenate(tests))
    return [HeldOut(values[places], unconverged) for values, unconverged in results]
