"""Telling the user that a fit stopped short, and the likely reason."""

import warnings
from collections.abc import Iterator
from typing import TYPE_CHECKING, ClassVar, Protocol, cast

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from svmrs._data.types import Features, FloatTable, KernelFunction
from svmrs._names import kernel_traits

if TYPE_CHECKING:
    from svmrs._core import _Reports

# Beyond these, a setting is worth naming as a suspect.
_LARGE_FEATURE = 30
_LARGE_BOUND = 100
_SMALL_TOL = 1e-8


class Unconverged(Protocol):
    """The settings that a warning may name. It also has `C` or `nu`, or both."""

    kernel: str | KernelFunction
    degree: int
    tol: float
    max_iter: int
    max_time: float | None
    _formulation: ClassVar[str]


def warn_if_unconverged(estimator: Unconverged, reports: _Reports, X: Features) -> None:
    stops, gaps = reports["stop"], reports["gap"]
    model = vars(estimator).get("_model")
    problems = "outputs" if getattr(model, "has_outputs", False) else "class pairs"
    if len(marginless := np.flatnonzero(stops == "zero_margin")):
        found = _suspects(estimator, "zero_margin", reports["C"][marginless[0]], X)
        nu = vars(estimator)["nu"]
        suspects = "".join(f" {suspect}" for suspect in found)
        warnings.warn(
            f"The margin is zero at nu={nu} for {len(marginless)} of {len(stops)} "
            f"{problems}, so their decisions are arbitrary: the classes overlap by more than this "
            f"fraction of errors allows. Raise nu, or use a more flexible kernel.{suspects}",
            ConvergenceWarning,
            stacklevel=4,
        )
    if not len(short := np.flatnonzero((stops != "converged") & (stops != "zero_margin"))):
        return
    worst = short[gaps[short].argmax()]
    stop = str(stops[worst])
    reason = {
        "max_iter": f"it reached max_iter={estimator.max_iter}",
        "max_time": f"it reached max_time={estimator.max_time}, so that gap is only an estimate",
        "stalled": "further iterations had stopped making progress",
        "rounding": "float64 cannot resolve a smaller gap at this problem's scale",
    }[stop]
    advice = list(_suspects(estimator, stop, reports["C"][worst], X))
    if unbegun := np.isinf(gaps[short]).sum():
        advice.append(
            f"{unbegun} of {len(stops)} {problems} were never begun, so they learnt nothing in "
            "this fit."
        )
    if stop in ("max_iter", "max_time"):
        advice.append(f"Raise {stop}, or fit again with warm_start=True to continue.")
    warnings.warn(
        f"The solver stopped early with a KKT gap of {gaps[worst]:.3g} (tol={estimator.tol}): "
        f"{reason}. {' '.join(advice or ['Scale the features and the targets, or raise tol.'])}",
        ConvergenceWarning,
        stacklevel=4,
    )


def _suspects(estimator: Unconverged, stop: str, C: float, X: Features) -> Iterator[str]:
    kernel = kernel_traits(estimator.kernel)
    if not kernel.is_given:
        is_centred = kernel.is_linear and estimator._formulation != "one_class"
        shift_matters = not (is_centred or kernel.is_gaussian)
        # With a built-in kernel, X has been checked.
        column, size = _largest_feature(cast("FloatTable", X), shift_matters=shift_matters)
        if size > _LARGE_FEATURE:
            names = getattr(estimator, "feature_names_in_", None)
            if preprocessor := vars(estimator).get("preprocessor_"):
                names = preprocessor.get_feature_names_out()
            name = f"{column}" if names is None else f"{column} ({names[column]!r})"
            yield f"Feature {name} has a scale of {size:.3g}: scale X, as StandardScaler does."
    elif stop == "stalled":
        yield "Check that the kernel is symmetric."
    if "degree" in kernel.parameters:
        yield f"degree={estimator.degree} magnifies the kernel's values: lower it, or gamma."
    if C > _LARGE_BOUND:
        if hasattr(estimator, "C"):
            yield f"C={estimator.C:g} makes the problem hard: lower it."
        else:
            yield f"nu={vars(estimator)['nu']:g} leaves hardly any margin: raise it."
    if estimator.tol < _SMALL_TOL:
        yield f"tol={estimator.tol:g} is very small: raise it."


def _largest_feature(X: FloatTable, *, shift_matters: bool) -> tuple[int, float]:
    if not X.shape[0]:
        return 0, 0.0
    if not isinstance(X, np.ndarray):
        entry = np.abs(X.data).argmax() if X.data.size else None
        return (0, 0.0) if entry is None else (int(X.indices[entry]), float(abs(X.data[entry])))
    highest, lowest = X.max(axis=0).astype(float), X.min(axis=0).astype(float)
    sizes = np.maximum(highest, -lowest) if shift_matters else highest - lowest
    return int(sizes.argmax()), float(sizes.max())
