"""From the core's findings to a report. Nothing here needs scikit-learn or SciPy."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from svmrs import _core
from svmrs._data.matrices import Samples
from svmrs._data.types import Floats, Labels
from svmrs._decoding import predict_labels
from svmrs._names import FORMULATIONS, KERNELS
from svmrs._params import select_params
from svmrs.diagnostics._remarks import Case
from svmrs.diagnostics._report import Certificate, Diagnosis, NuProperty, RiskBound, Role

if TYPE_CHECKING:
    from svmrs._core.theory import _Findings

_OUTLIERS = 10


def diagnose_model(
    model: _core.Model,
    params: Mapping[str, Any],
    samples: Samples,
    targets: Floats,
    *,
    weights: Floats | None = None,
    class_weights: Sequence[float] | None = None,
    among: Samples | None = None,
    class_names: Labels | None = None,
    feature_names: Sequence[object] | None = None,
    delta: float = 0.05,
    radius: bool = True,
    threads: int | None = None,
) -> Diagnosis:
    """`diagnose` for a model and data in the core's forms.

    Parameters
    ----------
    model : svmrs._core.Model
        The model to examine.
    params : mapping
        What it was trained with, as for the core's ``fit``. Leave out what is not known: for a
        LIBSVM file, all but "formulation".
    samples, targets, weights
        The data, as wide as the model expects. Targets are the model's own labels.
    class_weights, class_names : sequence, default=None
        Each class's factor and name, in the order of the model's labels.
    among : kernel callback, default=None
        If `samples` is a callback against the support vectors, the one among the samples.
    feature_names : sequence, default=None
        What advice calls each column.
    delta, radius
        See `diagnose`.
    threads : int, default=None
        The most threads to use; by default every core.

    Returns
    -------
    Diagnosis
        The report.
    """
    parts = model.parts()
    params = {name: value for name, value in params.items() if value is not None}
    formulation = FORMULATIONS.get(params.get("formulation", ""))
    name, needed = (formulation.title, formulation.parameters) if formulation else ("SVM", [])
    is_defined = bool(needed) and all(key in params for key in needed)
    found = _core.theory.examine(
        model,
        select_params(params) if is_defined else None,
        samples,
        samples if among is None else among,
        targets,
        weights=weights,
        class_weights=class_weights,
        delta=delta,
        radius=radius,
        threads=threads,
    )
    functions = found["functions"]
    if not functions:
        raise ValueError("no sample has both a positive weight and a class that the model learned")
    if not all(findings["training"] for findings in functions):
        for findings in functions:
            findings.update({"training": None, "radius": None})
    case = Case(parts, params, is_defined, found, feature_names)
    title = _title(case, name, needed if is_defined else (), is_callable=among is not None)
    reports = [_report(case, findings, title, delta) for findings in functions]
    if parts["purpose"] != "classify":
        return reports[0]

    own_labels = np.array(parts["labels"])
    if class_names is None:
        plain = [int(label) if label.is_integer() else label for label in parts["labels"]]
        class_names = np.array(plain, dtype=object)
    order = own_labels.argsort()
    labels = class_names[order[np.searchsorted(own_labels, targets, sorter=order)]]
    if len(class_names) == 2:
        return replace(reports[0], labels=labels)
    pairs = {}
    for findings, report in zip(functions, reports, strict=True):
        first, second = class_names[list(findings["pair"])].tolist()
        heading = f"{title}: {first!r} against {second!r}"
        pairs[first, second] = replace(report, title=heading, labels=labels[report.samples])
    predictions = predict_labels(
        lambda output: model.apply(samples, output, threads),
        parts["labels"],
        params.get("break_ties"),
    )
    is_wrong = predictions != targets
    is_counted = np.ones(len(targets), bool) if weights is None else weights > 0
    if class_weights is not None:
        is_counted &= np.isin(targets, own_labels[np.asarray(class_weights) > 0])
    return replace(_overview(case, reports, is_wrong, is_counted), labels=labels, pairs=pairs)


def _title(case: Case, name: str, shown: Sequence[str], *, is_callable: bool) -> str:
    kernel = case.parts["kernel"]
    known: Mapping[str, Any] = {**case.params, **case.parts}
    keys = (*shown, *KERNELS[kernel].parameters)
    settings = [f"{key}={known[key]:.4g}" for key in keys]
    loss = ["squared hinge"] if known.get("loss") == "squared_hinge" else []
    return ", ".join([name, *loss, f"{'callable' if is_callable else kernel} kernel", *settings])


def _worst(badness: Floats, roles: NDArray[np.uint8] | None) -> NDArray[np.intp]:
    order = np.argsort(-badness, kind="stable")[:_OUTLIERS]
    return order if roles is None else order[roles[order] >= Role.MARGIN_ERROR]


def _report(case: Case, findings: _Findings, title: str, delta: float) -> Diagnosis:
    """One decision function's report."""
    values, norm, roles = findings["values"], findings["weight_norm"], findings["roles"]
    samples, training = findings["samples"].astype(np.intp), findings["training"]
    is_regression = case.parts["purpose"] == "regress"
    report = Diagnosis(
        title=title,
        purpose=case.parts["purpose"],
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
        radius_margin_ratio=training["radius_margin_ratio"],
        margin_risk_bound=RiskBound(*by_margin, delta, tuple(failed)) if by_margin else None,
        dimension_risk_bound=RiskBound(*by_dimension, delta) if by_dimension else None,
    )


def _overview(
    case: Case, pairs: list[Diagnosis], is_wrong: NDArray[np.bool_], is_counted: NDArray[np.bool_]
) -> Diagnosis:
    """The report of many classes: each sample's worst case among its pairs, or NaN if in none."""

    def extreme(field: str, combine: np.ufunc, start: float) -> Any:
        result = np.full(len(is_wrong), start)
        for pair in pairs:
            if (values := getattr(pair, field)) is None:
                return None
            result[pair.samples] = combine(result[pair.samples], values)
        return result

    # Losing to one class is a margin error; only losing the vote is a misclassification.
    roles = np.minimum(extreme("roles", np.maximum, 0), Role.MARGIN_ERROR).astype(np.uint8)
    roles[is_wrong] = Role.MISCLASSIFIED
    slack = extreme("slack", np.maximum, 0.0)
    margins = [pair.margin for pair in pairs if pair.margin is not None]
    proofs = [pair.certificate for pair in pairs if pair.certificate]
    certificate = None
    if len(proofs) == len(pairs):
        primal, dual = sum(it.primal for it in proofs), sum(it.dual for it in proofs)
        certificate = Certificate(primal, dual, max(it.kkt_gap for it in proofs))
    n_support = len(case.parts["support"])
    # A sample that supports none of its pairs wins them all when left out, and so the vote.
    has_bound = all(pair.leave_one_out_bound is not None for pair in pairs)
    return Diagnosis(
        title=pairs[0].title,
        purpose="classify",
        is_training_set=pairs[0].is_training_set,
        samples=np.arange(len(is_wrong)),
        n_support=n_support,
        margin=min(margins) if len(margins) == len(pairs) else None,
        functional_margins=extreme("functional_margins", np.fmin, np.nan),
        geometric_margins=extreme("geometric_margins", np.fmin, np.nan),
        slack=slack,
        roles=roles,
        outliers=_worst(slack, roles),
        error=float(is_wrong[is_counted].mean()),
        certificate=certificate,
        leave_one_out_bound=n_support / int(is_counted.sum()) if has_bound else None,
        advice=tuple(case.advice(case.found["functions"])),
        notes=tuple(dict.fromkeys(note for pair in pairs for note in pair.notes)),
    )
