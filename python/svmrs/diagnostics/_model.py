"""From the core's findings to a report. Nothing here needs scikit-learn or SciPy."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from numpy.typing import NDArray

from svmrs import _core
from svmrs._data.matrices import Kernel, Samples
from svmrs._data.types import Floats, Labels
from svmrs._decoding import predict_labels
from svmrs._names import FORMULATIONS, KERNELS
from svmrs._params import select_params
from svmrs.diagnostics._remarks import Case
from svmrs.diagnostics._render import PARTS_SHOWN
from svmrs.diagnostics._report import Diagnosis
from svmrs.diagnostics._summaries import in_target_units, overview, report_of

if TYPE_CHECKING:
    from svmrs._core import _Parts

_NO_RADIUS = "Only the pairs with the most errors have a radius; pass radius=True for all."
_NOTHING_TO_EXAMINE = "no sample has both a positive weight and a class that the model learned"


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
    target_scale: Floats | None = None,
    delta: float = 0.05,
    radius: bool | None = None,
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
    target_scale : ndarray, default=None
        What a regressor's targets were divided by, in training and in `targets`.
    delta, radius
        See `diagnose`.
    threads : int, default=None
        The most threads to use; by default every core.

    Returns
    -------
    Diagnosis
        The report.
    """
    params = {name: value for name, value in params.items() if value is not None}
    inquiry = _Inquiry(params, weights, among, feature_names, delta, radius, threads)
    scale = None if target_scale is None else np.ravel(target_scale)
    if model.has_outputs:
        return _of_outputs(inquiry, model, samples, targets, class_weights, class_names, scale)
    examined = inquiry.examine(model, samples, targets, class_weights)
    if examined is None:
        raise ValueError(_NOTHING_TO_EXAMINE)
    case, reports = examined
    parts = case.parts
    if parts["purpose"] != "classify":
        return reports[0] if scale is None else in_target_units(reports[0], scale[0])
    class_names, labels = _named(parts, class_names, targets)
    if len(class_names) == 2:
        return replace(reports[0], labels=labels)
    pairs, has_radii = {}, any(report.radius is not None for report in reports)
    for findings, report in zip(case.found["functions"], reports, strict=True):
        first, second = class_names[list(findings["pair"])].tolist()
        heading = f"{report.title}: {first!r} against {second!r}"
        notes = (*report.notes, _NO_RADIUS) if has_radii and report.radius is None else report.notes
        own = labels[report.samples]
        pairs[first, second] = replace(report, title=heading, labels=own, notes=notes)
    predictions = case.found["predictions"]
    if params.get("break_ties"):
        apply = partial(model.apply, samples, threads=threads)
        predictions = predict_labels(apply, parts["labels"], break_ties=True)
    is_counted = _counted(parts, targets, weights, class_weights)
    advice = list(case.advice(case.found["functions"]))
    whole = overview(reports, len(parts["support"]), predictions != targets, is_counted, advice)
    return replace(whole, labels=labels, pairs=pairs)


@dataclass(frozen=True)
class _Inquiry:
    """The arguments of `diagnose_model` that all of a model's outputs share."""

    params: Mapping[str, Any]
    weights: Floats | None
    among: Samples | None
    feature_names: Sequence[object] | None
    delta: float
    radius: bool | None
    threads: int | None

    def examine(
        self,
        model: _core.Model,
        samples: Samples,
        targets: Floats,
        class_weights: Sequence[float] | None,
        known_radius: float | None = None,
    ) -> tuple[Case, list[Diagnosis]] | None:
        """A report for each decision function that has samples and two sides, if there is one."""
        formulation = FORMULATIONS.get(self.params.get("formulation", ""))
        name, needed = (formulation.title, formulation.parameters) if formulation else ("SVM", [])
        is_defined = bool(needed) and all(key in self.params for key in needed)
        found = _core.theory.examine(
            model,
            select_params(self.params) if is_defined else None,
            samples,
            samples if self.among is None else self.among,
            targets,
            weights=self.weights,
            class_weights=class_weights,
            delta=self.delta,
            radius=self.radius is None or bool(self.radius),
            most_radii=PARTS_SHOWN if self.radius is None else None,
            known_radius=known_radius,
            threads=self.threads,
        )
        if not (functions := found["functions"]):
            return None
        if not all(findings["training"] for findings in functions):
            for findings in functions:
                findings.update({"training": None, "radius": None})
        case = Case(model.parts(), self.params, is_defined, found, self.feature_names)
        title = _title(case, name, needed if is_defined else (), is_callable=self.among is not None)
        return case, [report_of(case, findings, title, self.delta) for findings in functions]


def _of_outputs(
    inquiry: _Inquiry,
    model: _core.Model,
    samples: Samples,
    targets: Floats,
    class_weights: Sequence[float] | None,
    names: Labels | None,
    scales: Floats | None,
) -> Diagnosis:
    """The report of a model with a function for each label, class or target."""
    parts, labels = model.parts(), None
    count, purpose = len(parts["intercepts"]), parts["purpose"]
    is_counted = np.ones(len(targets), bool) if inquiry.weights is None else inquiry.weights > 0
    if purpose == "one_vs_rest":
        names, labels = _named(parts, names, targets)
        columns = (targets[:, None] == parts["labels"]).astype(np.float64)
        if not columns.any(axis=1).all():
            raise ValueError(
                "y has a label that is not among the model's classes; correct or drop it"
            )
        if class_weights is not None and len(class_weights) == count:
            weights = columns @ class_weights * (1 if inquiry.weights is None else inquiry.weights)
            inquiry, class_weights, is_counted = (
                replace(inquiry, weights=weights),
                None,
                weights > 0,
            )
    else:
        names, columns = np.arange(count), targets
    if columns.shape[1:] != (count,):
        raise ValueError(f"y needs {count} columns, one for each of the model's outputs")
    reports, outputs, functions, radius, case = [], {}, [], None, None
    for index, name in enumerate(names.tolist()):
        own, column = model.output(index), np.ascontiguousarray(columns[:, index])
        factors = None if class_weights is None else class_weights[2 * index : 2 * index + 2]
        given = samples if inquiry.among is None else _OwnVectors(samples, parts, own.parts())
        # The outputs have the same samples, and so the same ball around them.
        if not (examined := inquiry.examine(own, given, column, factors, radius)):
            continue
        case, (report,) = examined
        if purpose != "multi_regress":
            report = replace(report, labels=column.astype(np.intp))
        elif scales is not None:
            report = in_target_units(report, scales[index])
        part = f"{name!r} against the rest" if purpose == "one_vs_rest" else f"output {name}"
        outputs[name], radius = replace(report, title=f"{report.title}: {part}"), report.radius
        reports.append(report)
        functions += case.found["functions"]
    if case is None:
        raise ValueError(_NOTHING_TO_EXAMINE)
    is_wrong = np.zeros(len(targets), bool)
    if purpose != "multi_regress":
        predictions = model.apply(samples, "prediction", inquiry.threads)
        is_wrong = (predictions != targets.reshape(predictions.shape)).any(axis=1)
    advice = list(case.advice(functions))
    whole = overview(reports, len(parts["support"]), is_wrong, is_counted, advice)
    return replace(whole, labels=labels, outputs=outputs, radius=radius)


class _OwnVectors:
    """A callable kernel against a model's support vectors, as one of its outputs numbers them."""

    def __init__(self, samples: Samples, whole: _Parts, own: _Parts) -> None:
        self.kernel = cast("Kernel", samples)
        order = whole["support"].argsort()
        self.places = order[np.searchsorted(whole["support"], own["support"], sorter=order)]
        self.samples = self.kernel.samples

    def block(self, references: NDArray[np.uint32], samples: NDArray[np.uint32]) -> Floats:
        return self.kernel.block(self.places[references].astype(np.uint32), samples)


def _named(parts: _Parts, names: Labels | None, targets: Floats) -> tuple[Labels, Labels]:
    """The name of each of the model's classes, and of each sample's."""
    if names is None:
        plain = [int(label) if label.is_integer() else label for label in parts["labels"]]
        names = np.array(plain, dtype=object)
    order = np.argsort(parts["labels"])
    places = np.searchsorted(parts["labels"], targets, sorter=order)
    return names, names[order.take(places, mode="clip")]


def _counted(
    parts: _Parts, targets: Floats, weights: Floats | None, class_weights: Sequence[float] | None
) -> NDArray[np.bool_]:
    """Whether each sample has weight."""
    is_counted = np.ones(len(targets), bool) if weights is None else weights > 0
    if class_weights is not None:
        is_counted &= np.isin(targets, np.array(parts["labels"])[np.asarray(class_weights) > 0])
    return is_counted


def _title(case: Case, name: str, shown: Sequence[str], *, is_callable: bool) -> str:
    kernel = case.parts["kernel"]
    known: Mapping[str, Any] = {**case.params, **case.parts}
    keys = (*shown, *KERNELS[kernel].parameters)
    settings = [f"{key}={known[key]:.4g}" for key in keys]
    loss = ["squared hinge"] if known.get("loss") == "squared_hinge" else []
    return ", ".join([name, *loss, f"{'callable' if is_callable else kernel} kernel", *settings])
