"""A model among its samples."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from matplotlib.axes import Axes
from numpy.typing import ArrayLike
from sklearn.pipeline import Pipeline

from svmrs._data.containers import is_sparse, pair_rows
from svmrs._data.frames import first_non_numeric
from svmrs._data.matrices import float_table
from svmrs._data.types import Features, Floats, Predictor
from svmrs._names import kernel_traits
from svmrs.diagnostics import Diagnosis, Role, diagnose
from svmrs.diagnostics._estimator import unwrap
from svmrs.diagnostics._render import role_names
from svmrs.linear import LinearSVC, LinearSVR
from svmrs.plot._axes import add_legend, axes_or_new, label_axes
from svmrs.plot._linear import ONE_OUTPUT, class_margins, examine_linear

_GRID = 200
_PADDING = 0.08
# Each role's outline, and its colour in a histogram.
_MARKERS = {Role.ON_MARGIN: "o", Role.MARGIN_ERROR: "s", Role.MISCLASSIFIED: "X"}
_COLOURS = dict(zip(Role, ("0.75", "C0", "C1", "C3"), strict=True))


def decision_boundary(
    estimator: Predictor,
    X: Features,
    y: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    *,
    ax: Axes | None = None,
) -> Axes:
    """Draw the boundary, its margins and the support vectors by role, for two features.

    Each class is shaded where it beats every other, and the dashed lines are where it does so by
    the full margin. For `OneClassSVM` the inliers' region is shaded. `LinearSVC` keeps no support
    vectors, so the samples on or inside its margin are marked instead.

    Parameters
    ----------
    estimator, X, y, sample_weight
        A fitted classifier or `OneClassSVM`, and its training data. The estimator may be kernel or
        linear, and may be inside a pipeline or a search.
    ax : matplotlib Axes, default=None
        Where to draw; by default, in a new figure.

    Returns
    -------
    Axes
        The one drawn on.
    """
    X, y, sample_weight = pair_rows(X, y, sample_weight)
    points = _coordinates(X, 2)
    report = _examine(estimator, X, y, sample_weight)
    _refuse_outputs(report)
    if report.purpose == "regress":
        raise TypeError("a regressor has no decision boundary; use regression_tube")
    if report.purpose == "classify" and report.labels is None:
        raise TypeError(f"{ONE_OUTPUT}; fit a LinearSVC on one column of y")
    across, up = np.meshgrid(*(_span(each, _GRID, estimator) for each in points.T))
    grid = _like(X, np.column_stack([across.ravel(), up.ravel()]))
    ax = axes_or_new(ax)

    def shade(label: object, colour: str) -> None:
        field, margins = (it.reshape(across.shape) for it in _lead(estimator, grid, label))
        ax.contourf(across, up, field, [0, np.inf], colors=colour, alpha=0.12)
        ax.contour(across, up, field, [0], colors="black", linewidths=1.2)
        if report.purpose == "classify":
            ax.contour(across, up, margins, [1], colors=colour, linewidths=1, linestyles="dashed")

    if report.labels is None:
        shade(1, "C0")
        ax.scatter(points[:, 0], points[:, 1], s=12, color="C0", zorder=2)
    else:
        winners = set(estimator.predict(grid).tolist())
        for index, label in enumerate(sorted(winners | set(report.labels.tolist()))):
            if label in winners:
                shade(label, f"C{index}")
            first, second = points[report.labels == label].T
            ax.scatter(first, second, s=12, color=f"C{index}", zorder=2, label=f"class {label}")
    _mark_roles(ax, report, points)
    label_axes(ax, *getattr(X, "columns", ("feature 0", "feature 1")))
    add_legend(ax)
    return ax


def regression_tube(
    estimator: Predictor,
    X: Features,
    y: ArrayLike,
    sample_weight: ArrayLike | None = None,
    *,
    ax: Axes | None = None,
) -> Axes:
    """Draw the regression function, its tube and the support vectors by role.

    With more than one feature, or with categories, the targets are drawn against their predictions,
    so that the tube lies along the diagonal.

    Parameters
    ----------
    estimator, X, y, sample_weight
        A fitted regressor, and its training data. The estimator may be kernel or linear, and may be
        inside a pipeline or a search.
    ax : matplotlib Axes, default=None
        Where to draw; by default, in a new figure.

    Returns
    -------
    Axes
        The one drawn on.
    """
    X, y, sample_weight = pair_rows(X, y, sample_weight)
    report = _examine(estimator, X, y, sample_weight)
    _refuse_outputs(report)
    if report.residuals is None:
        raise TypeError("only a regressor has a tube; use decision_boundary or margin_distribution")
    targets = np.ravel(y).astype(np.float64)
    if _width(X) == 1 and _numbers(X) is not None:
        places, name = _coordinates(X, 1)[:, 0], next(iter(getattr(X, "columns", ["feature 0"])))
        line = _span(places, 4 * _GRID, estimator)
        centre = estimator.predict(_like(X, line[:, None]))
    else:
        places, name = targets - report.residuals, "prediction"
        line = centre = _span(places, 2)
    ax = axes_or_new(ax)
    if (epsilon := report.epsilon) is not None:
        label = f"tube, \N{PLUS-MINUS SIGN}{epsilon:.3g}"
        ax.fill_between(line, centre - epsilon, centre + epsilon, fc="C0", alpha=0.2, label=label)
    ax.plot(line, centre, color="black", linewidth=1.2)
    ax.scatter(places, targets, s=12, color="C0", zorder=2)
    _mark_roles(ax, report, np.column_stack([places, targets]))
    ax.set_xlim(line[0], line[-1])
    label_axes(ax, name, getattr(y, "name", None) or "target")
    if epsilon is not None:
        add_legend(ax)
    return ax


def margin_distribution(
    estimator: Predictor,
    X: Features,
    y: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    *,
    bins: int = 40,
    ax: Axes | None = None,
) -> Axes:
    """Draw a histogram of the samples' signed distances from the boundary, stacked by role.

    With more than two classes or several labels there are several boundaries, each with a margin of
    its own width. The histogram then shows each sample's smallest y f(x), a scale on which every
    margin is at 1. It does the same for an indefinite kernel, for which distances are not defined.

    Parameters
    ----------
    estimator, X, y, sample_weight
        A fitted classifier or `OneClassSVM`, and its training data. The estimator may be kernel or
        linear, and may be inside a pipeline or a search.
    bins : int, default=40
        The number of bars.
    ax : matplotlib Axes, default=None
        Where to draw; by default, in a new figure.

    Returns
    -------
    Axes
        The one drawn on.
    """
    report = _examine(estimator, X, y, sample_weight)
    if report.functional_margins is None:
        raise TypeError("a regressor has no margins to draw; use regression_tube")
    values, margin, name = report.functional_margins, 1.0, "functional margin, y f(x)"
    is_single = not (report.pairs or report.outputs)
    if report.geometric_margins is not None and report.margin and is_single:
        values, margin = report.geometric_margins, report.margin
        name = "geometric margin, y f(x) / |w|"
    ax = axes_or_new(ax)
    names = {role: name for role, name in role_names(report).items() if role in _roles(report)}
    groups = [values[(report.roles == role) & ~np.isnan(values)] for role in names]
    colours = [_COLOURS[role] for role in names]
    ax.hist(groups, bins, stacked=True, color=colours, label=list(names.values()))
    ax.axvline(0, color="black", linewidth=1.2, label="boundary")
    if report.purpose == "classify":
        ax.axvline(margin, color="black", linewidth=1, linestyle="dashed", label="margin")
    label_axes(ax, name, "samples")
    add_legend(ax)
    return ax


def _examine(
    estimator: Predictor, X: Features, y: ArrayLike | None, sample_weight: ArrayLike | None
) -> Diagnosis:
    X, y, sample_weight = pair_rows(X, y, sample_weight)
    svm, X = unwrap(estimator, X)
    if isinstance(svm, LinearSVC | LinearSVR):
        return examine_linear(svm, X, y, sample_weight)
    return diagnose(svm, X, y, sample_weight, radius=False)


def _lead(estimator: Predictor, grid: Features, label: object) -> tuple[Floats, Floats]:
    """Two values for each point: positive where a class wins, and 1 on that class's margin."""
    svm, grid = unwrap(estimator, grid)
    if isinstance(svm, LinearSVC):
        values = svm.decision_function(grid).reshape(_GRID**2, -1)
        return class_margins(svm, values, np.full(_GRID**2, svm.classes_.tolist().index(label)))
    claim = diagnose(svm, grid, np.full(_GRID**2, label), radius=False)
    margins = np.asarray(claim.functional_margins)
    return margins, margins


def _refuse_outputs(report: Diagnosis) -> None:
    if report.outputs:
        raise TypeError(
            f"{ONE_OUTPUT}; pass one of the model's estimators_, with "
            "its column of y, or for one-vs-rest with 1 for its class and 0 for the others"
        )


def _roles(report: Diagnosis) -> set[int]:
    return set() if report.roles is None else set(report.roles.tolist())


def _mark_roles(ax: Axes, report: Diagnosis, points: Floats) -> None:
    for role, marker in _MARKERS.items():
        if role in _roles(report):
            first, second = points[report.roles == role].T
            outline: dict[str, Any] = {"facecolors": "none", "edgecolors": "0.15", "zorder": 3}
            size, label = 90 if role == Role.MISCLASSIFIED else 55, role_names(report)[role]
            ax.scatter(first, second, size, marker=marker, linewidths=0.8, label=label, **outline)


def _width(X: Any) -> int | None:
    """The number of features, if X is a table."""
    try:
        _, width = np.shape(X)
    except ValueError:
        return None
    return int(width)


def _coordinates(X: Features, width: int) -> Floats:
    if _width(X) != width:
        raise ValueError(
            f"this picture needs X to have {width} features; fit a model on {width} of them, or "
            "use margin_distribution, which takes any"
        )
    if (points := _numbers(X)) is None:
        found = first_non_numeric(X)
        raise ValueError(
            "this picture needs numeric features, and X has a column of text"
            f"{f' ({found[0]!r})' if found else ''}; use margin_distribution, which takes any"
        )
    return points


def _numbers(X: Features) -> Floats | None:
    try:
        table = float_table(X)
    except ValueError, TypeError:
        return None
    return np.asarray(table.toarray() if is_sparse(table) else table, dtype=np.float64)


def _span(values: Floats, count: int, estimator: object = None) -> Floats:
    """Evenly spaced places over the values that are not missing, and a little beyond them."""
    low, high = np.nanmin(values), np.nanmax(values)
    padding = _PADDING * (high - low) or 1.0
    return np.linspace(low - padding * _takes_negatives(estimator), high + padding, count)


def _takes_negatives(estimator: Any) -> bool:
    """If not, a pipeline may make any value below the samples' negative, so none is safe."""
    if hasattr(estimator, "best_estimator_"):
        return _takes_negatives(estimator.best_estimator_)
    if isinstance(estimator, Pipeline):
        return _takes_negatives(estimator[-1])
    return not kernel_traits(getattr(estimator, "kernel", None)).is_non_negative


def _like(X: Any, points: Floats) -> Any:
    """The points in X's kind of container, which a pipeline or a callable kernel may rely on."""
    if hasattr(X, "columns"):
        return type(X)(dict(zip(X.columns, points.T, strict=True)))
    return type(X.tocsr())(points) if sp.issparse(X) else points
