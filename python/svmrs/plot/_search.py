"""The scores of a parameter search."""

from numbers import Real
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline

from svmrs.plot._axes import axes_or_new, label_axes

_MOST_TICKS = 12


def search_heatmap(
    search: BaseEstimator,
    *,
    x: str = "C",
    y: str = "gamma",
    metric: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw a search's mean test score for each pair of two parameters, and star the best.

    Where other parameters vary too, a cell shows the best score among them.

    Parameters
    ----------
    search : fitted SVCCV, SVRCV, OneClassSVMCV or GridSearchCV
        Anything with scikit-learn's ``cv_results_``, or a pipeline that ends in it.
    x, y : str, default="C" and "gamma"
        The parameters. A pipeline's prefix, as in "svc__C", may be left off.
    metric : str, default=None
        With several scorers, the one to draw; by default the one that the search refits by.
    ax : matplotlib Axes, default=None
        Where to draw; by default, in a new figure.

    Returns
    -------
    Axes
        The one drawn on.
    """
    while isinstance(search, Pipeline):
        search = search[-1]
    results = getattr(search, "cv_results_", None)
    if results is None:
        raise ValueError(f"this {type(search).__name__} has no cv_results_; pass a fitted search")
    refit = getattr(search, "refit", None)
    metric = metric or (refit if f"mean_test_{refit}" in results else "score")
    if f"mean_test_{metric}" not in results:
        known = [key.removeprefix("mean_test_") for key in results if key.startswith("mean_test_")]
        raise ValueError(f"metric must be one of {known}; got {metric!r}")
    scores = np.asarray(results[f"mean_test_{metric}"], dtype=np.float64)
    (across, columns), (up, rows) = (_levels(results["params"], name) for name in (x, y))
    if across == up == [None]:
        raise ValueError(
            f"the search varies neither {x!r} nor {y!r}; pass the names of its parameters as x "
            "and y"
        )
    for name, levels in ((x, across), (y, up)):
        if levels == [None] and name not in ("C", "gamma"):
            raise ValueError(
                f"the search has no {name!r}; choose from {sorted(results['params'][0])}"
            )
    cells = np.full((len(up), len(across)), np.nan)
    np.fmax.at(cells, (rows, columns), scores)

    ax = axes_or_new(ax)
    # Poor corners would use up the colours that tell the good cells apart.
    finite = cells[np.isfinite(cells)]
    floor = np.quantile(finite, 0.25) if len(finite) > 8 else None
    image = ax.imshow(cells, origin="lower", aspect="auto", vmin=floor)
    is_clipped = floor is not None and floor > finite.min()
    bar = ax.figure.colorbar(image, ax=ax, extend="min" if is_clipped else "neither")
    bar.set_label(f"mean test {metric}", parse_math=False)
    if len(finite):
        is_own = metric == "score" and hasattr(search, "best_index_")
        best = int(search.best_index_ if is_own else np.nanargmax(scores))
        ax.plot(columns[best], rows[best], "*", color="white", mec="black", markersize=14)
    for axis, levels in ((ax.xaxis, across), (ax.yaxis, up)):
        shown = range(0, len(levels), -(-len(levels) // _MOST_TICKS))
        axis.set_ticks(shown, [_tick(levels[place]) for place in shown], parse_math=False)
    label_axes(ax, x, y)
    return ax


def _levels(candidates: list[dict[str, Any]], name: str) -> tuple[list[Any], list[int]]:
    """A parameter's values in order, and each candidate's place among them. None is its absence."""
    keys = {key for each in candidates for key in each if f"__{key}".endswith(f"__{name}")}
    if len(keys) > 1 and name not in keys:
        raise ValueError(f"{name!r} could be any of {sorted(keys)}; give the full name")
    key = min(keys, key=len, default=name)
    values = [each.get(key) for each in candidates]
    values = [value if isinstance(value, Real | None) else str(value) for value in values]
    levels = sorted(set(values), key=lambda it: (0, it) if isinstance(it, Real) else (1, str(it)))
    places = {level: place for place, level in enumerate(levels)}
    return levels, [places[value] for value in values]


def _tick(level: object) -> str:
    if level is None or isinstance(level, str):
        return level or "-"
    return f"{float(format(level, '.3g')):g}"
