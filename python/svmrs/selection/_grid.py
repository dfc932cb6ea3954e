"""Cross-validation and grid search on the core's own types, free of scikit-learn and SciPy."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from numbers import Real
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from svmrs import _core
from svmrs._data.matrices import Samples
from svmrs._data.types import Floats
from svmrs._names import CLASSIFIERS, FORMULATIONS, kernel_traits
from svmrs._params import Params, with_values
from svmrs._progress import OnProgress

if TYPE_CHECKING:
    from svmrs._core import _Output
    from svmrs._core.selection import _Fold

type Point = dict[str, float | str]
#: A parameter's values, or how many to spread over its default range.
type Axis = int | ArrayLike | None

# Each default axis: its number of values, and the powers of ten that it spans in the data's units.
_DEFAULT_AXES = {
    "C": (7, -1, 2),
    "gamma": (5, -1, 1),
    "epsilon": (3, -2, -0.5),
    "nu": (5, -1.3, -0.1),
}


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

    @property
    def best_index(self) -> int:
        """The best point; of equals the first, which has the least C."""
        return int(self.scores.argmax() if self.metric == "accuracy" else self.scores.argmin())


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
    """Score the points of `make_grid` on the folds of `cross_val_predict`."""
    if params["formulation"] == "one_class":
        raise ValueError(
            "a one-class model has no targets to be scored against, so cannot be tuned"
        )
    points = grid_points(make_grid(data, params, axes or {}, threads))
    results = _predict_points(data, params, points, folds, seed, threads, on_progress)
    is_classifier = params["formulation"] in CLASSIFIERS
    losses = (
        values == data.targets if is_classifier else (values - data.targets) ** 2
        for values, _ in results
    )
    scores = np.array([np.average(loss, weights=data.weights) for loss in losses])
    metric = "accuracy" if is_classifier else "mean squared error"
    return GridScores(points, scores, metric, sum(result.unconverged for result in results))


def make_grid(
    data: Data, params: Params, axes: Mapping[str, Axis], threads: int | None = None
) -> dict[str, list[float | str]]:
    """The values to try for each parameter that the formulation and the kernel have.

    An entry of `axes` lists a parameter's values, or says how many to spread over its default
    range. That range follows the data: gamma's is around "scale", and in regression C's and
    epsilon's are in units of the targets' deviation.
    """
    formulation = params["formulation"]
    has_gamma = "gamma" in kernel_traits(params.get("kernel", "rbf")).parameters
    grid = {}
    for name in sorted((*FORMULATIONS[formulation].parameters, *["gamma"] * has_gamma)):
        count, low, high = _DEFAULT_AXES[name]
        wanted = count if axes.get(name) is None else axes[name]
        if isinstance(wanted, int | np.integer):
            powers = np.linspace(low, high, max(wanted, 0)) if wanted != 1 else (low + high) / 2
            wanted = _unit(name, data, formulation, threads) * 10.0 ** np.atleast_1d(powers)
        values = np.atleast_1d(np.asarray(wanted, dtype=object))
        if values.ndim != 1 or not len(values):
            raise ValueError(f"the grid for {name} needs a positive count or a list of values")
        grid[name] = values.tolist()
    return grid


def _unit(name: str, data: Data, formulation: str, threads: int | None) -> float:
    if name == "gamma":
        return _core.selection.scale_gamma(data, threads)
    if name == "nu":
        return _largest_nu(data) if formulation == "nu_svc" else 1.0
    # The core reports what is wrong with targets or weights that have no deviation.
    if formulation in CLASSIFIERS or (data.weights is not None and not data.weights.any()):
        return 1.0
    centred = data.targets - np.average(data.targets, weights=data.weights)
    deviation = float(np.sqrt(np.average(centred**2, weights=data.weights)))
    return deviation if 0 < deviation < np.inf and np.ptp(data.targets) else 1.0


def _largest_nu(data: Data) -> float:
    totals = np.bincount(np.unique(data.targets, return_inverse=True)[1], data.weights)
    totals = totals * (1.0 if data.class_weights is None else np.array(data.class_weights))
    # A fold can take a sample more than its share of a class.
    counts = np.unique(data.targets, return_counts=True)[1]
    least = (totals * np.maximum(counts - 1, 1) / counts)[totals > 0]
    return float(2 * least.min() / (least.min() + totals.max())) if len(least) else 1.0


def grid_points(grid: Mapping[str, Sequence[float | str]]) -> list[Point]:
    """Every combination, with the last parameter changing fastest, as in scikit-learn."""
    return [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]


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
    results = _core.selection.cross_validate(data, candidates, folds, output, threads, on_progress)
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
