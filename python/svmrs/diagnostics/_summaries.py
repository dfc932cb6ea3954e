"""Filling in a report: for one decision function, or as an overview of many."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from numpy.typing import NDArray

from svmrs._data.types import Floats
from svmrs._names import FORMULATIONS
from svmrs.diagnostics._figures import Purpose
from svmrs.diagnostics._remarks import Case
from svmrs.diagnostics._report import Certificate, Diagnosis, NuProperty, RiskBound, Role

if TYPE_CHECKING:
    from svmrs._core.theory import _Findings

_OUTLIERS = 10


def _worst(badness: Floats, roles: NDArray[np.uint8] | None) -> NDArray[np.intp]:
    # Only those that could be among the worst are sorted.
    least = np.partition(badness, -_OUTLIERS)[-_OUTLIERS] if len(badness) > _OUTLIERS else -np.inf
    order = np.flatnonzero(badness >= least)
    order = order[np.argsort(-badness[order], kind="stable")[:_OUTLIERS]]
    return order if roles is None else order[roles[order] >= Role.MARGIN_ERROR]


def report_of(case: Case, findings: _Findings, title: str, delta: float) -> Diagnosis:
    """One decision function's report."""
    values, norm, roles = findings["values"], findings["weight_norm"], findings["roles"]
    samples, training = findings["samples"].astype(np.intp), findings["training"]
    is_regression = case.parts["purpose"] == "regress"
    report = Diagnosis(
        title=title,
        purpose=cast("Purpose", case.parts["purpose"]),
        is_training_set=training is not None,
        samples=samples,
        n_support=findings["support_vectors"],
        weight_norm=norm,
        margin=findings["margin"],
        epsilon=findings["epsilon"],
        functional_margins=None if is_regression else values,
        geometric_margins=values / norm if norm and not is_regression else None,
        residuals=values if is_regression else None,
        slack=findings["slack"],
        roles=roles,
        outliers=samples[_worst(np.abs(values) if is_regression else -values, roles)],
        error=findings["error"],
        radius=findings["radius"],
        advice=tuple(case.advice([findings])),
        notes=tuple(case.notes(findings)),
    )
    if training is None:
        return report
    certificate, by_margin = training["certificate"], training["margin_bound"]
    by_dimension = training["dimension_bound"]
    failed = ["the margin was measured on these samples, not fixed in advance"]
    if training["margin_error_weight"] > 0:
        failed.insert(0, "the margin does not separate the samples")
    nu_property = None
    if certificate and "nu" in FORMULATIONS[case.params["formulation"]].parameters:
        errors, support = training["margin_error_weight"], training["support_weight"]
        nu_property = NuProperty(errors, case.params["nu"], support)
    has_bound = case.leave_one_out_obstacle(training) is None
    return replace(
        report,
        certificate=Certificate(*certificate) if certificate else None,
        nu_property=nu_property,
        leave_one_out_bound=report.n_support / training["count"] if has_bound else None,
        false_alarm_rate=case.false_alarm_rate(training),
        radius_margin_ratio=training["radius_margin_ratio"],
        margin_risk_bound=RiskBound(*by_margin, delta, tuple(failed)) if by_margin else None,
        dimension_risk_bound=RiskBound(*by_dimension, delta) if by_dimension else None,
    )


def in_target_units(report: Diagnosis, scale: float) -> Diagnosis:
    """A regressor's report, for targets that were divided by `scale` in training."""
    figures = {name: getattr(report, name) for name in ("epsilon", "residuals", "slack")}
    scaled = {name: value * scale for name, value in figures.items() if value is not None}
    note = "C, epsilon in the title, the margin and the objectives are for the standardised target."
    return replace(report, **scaled, notes=(*report.notes, note))


def overview(
    parts: Sequence[Diagnosis],
    n_support: int,
    is_wrong: NDArray[np.bool_],
    is_counted: NDArray[np.bool_],
    advice: Sequence[str],
) -> Diagnosis:
    """The report of many functions: each sample's worst case among its own, or NaN if in none."""

    def extreme(field: str, combine: np.ufunc, start: float) -> Any:
        result = np.full(len(is_wrong), start)
        for part in parts:
            if (values := getattr(part, field)) is None:
                return None
            result[part.samples] = combine(result[part.samples], values)
        return result

    slack, roles = extreme("slack", np.maximum, 0.0), extreme("roles", np.maximum, 0)
    if roles is not None:
        # Losing to one class is a margin error; only a wrong prediction is a misclassification.
        roles = np.minimum(roles, Role.MARGIN_ERROR).astype(np.uint8)
        roles[is_wrong] = Role.MISCLASSIFIED
    margins = [part.margin for part in parts if part.margin is not None]
    proofs = [part.certificate for part in parts if part.certificate]
    certificate = None
    if len(proofs) == len(parts):
        primal, dual = sum(it.primal for it in proofs), sum(it.dual for it in proofs)
        certificate = Certificate(primal, dual, max(it.kkt_gap for it in proofs))
    # A sample that supports none of its functions is outside all their margins when left out.
    has_bound = all(part.leave_one_out_bound is not None for part in parts)
    purpose = parts[0].purpose
    return Diagnosis(
        title=parts[0].title,
        purpose=purpose,
        is_training_set=all(part.is_training_set for part in parts),
        samples=np.arange(len(is_wrong)),
        n_support=n_support,
        margin=min(margins) if len(margins) == len(parts) else None,
        functional_margins=extreme("functional_margins", np.fmin, np.nan),
        geometric_margins=extreme("geometric_margins", np.fmin, np.nan),
        slack=slack,
        roles=roles,
        outliers=np.empty(0, np.intp) if slack is None else _worst(slack, roles),
        error=float(is_wrong[is_counted].mean()) if purpose == "classify" else None,
        certificate=certificate,
        leave_one_out_bound=n_support / int(is_counted.sum()) if has_bound else None,
        advice=tuple(advice),
        notes=tuple(dict.fromkeys(note for part in parts for note in part.notes)),
    )
