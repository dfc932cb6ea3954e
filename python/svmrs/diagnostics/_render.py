"""A report as a few tables and lists, and those as plain text or HTML."""

from collections.abc import Iterator, Sequence
from html import escape
from textwrap import fill

import numpy as np

from svmrs.diagnostics._figures import Figures, RiskBound, Role

_WIDTH = 88
PARTS_SHOWN = 10
type Row = Sequence[str]


def role_names(report: Figures) -> dict[Role, str]:
    """What to call each role that this kind of model has."""
    edge, error = {
        "classify": ("on the margin", "margin error"),
        "regress": ("on the tube's edge", "outside the tube"),
        "detect_novelty": ("on the boundary", "outlier"),
    }[report.purpose]
    names = {Role.NOT_SUPPORT: "not a support vector", Role.ON_MARGIN: edge}
    names[Role.MARGIN_ERROR] = error
    return names | ({Role.MISCLASSIFIED: "misclassified"} if report.purpose == "classify" else {})


def _number(value: float | None, form: str = ".4g") -> str:
    return "-" if value is None else format(value, form)


def _risk(bound: RiskBound) -> str:
    dimension = f"d = {bound.dimension:.4g}"
    if bound.is_vacuous:
        reason = "d >= m" if np.isinf(bound.value) else f"it gives {bound.value:.0%}"
        return f"vacuous at {dimension}: {reason}"
    if bound.is_guarantee:
        return f"expected error <= {bound.value:.1%} at {dimension} (delta = {bound.delta:g})"
    failed = "; ".join(bound.failed_assumptions)
    return f"{bound.value:.1%} at {dimension}, but no guarantee: {failed}"


def _figures(report: Figures) -> Iterator[Row]:
    count = len(report.samples)
    yield "samples", f"{count:,}{' (the training set)' if report.is_training_set else ''}"
    if report.roles is not None:
        for role, name in role_names(report).items():
            members = np.count_nonzero(report.roles == role)
            yield f"  {name}", f"{members:,} ({members / count:.1%})"
    yield "support vectors", f"{report.n_support:,}"
    numbers = {
        "narrowest margin" if report.pairs or report.outputs else "margin": report.margin,
        "tube half-width": report.epsilon,
        "mean slack": None if report.slack is None else report.slack.mean(),
        "radius": report.radius,
        "(radius / margin)^2": report.radius_margin_ratio,
    }
    yield from ((name, _number(value)) for name, value in numbers.items() if value is not None)
    if proof := report.certificate:
        yield "primal objective", f"{proof.primal:.8g}"
        yield "dual objective", f"{proof.dual:.8g}"
        yield "duality gap", f"{proof.duality_gap:.2g}"
        yield "KKT gap", f"{proof.kkt_gap:.2g}"
    if nu := report.nu_property:
        chain = f"margin errors {nu.margin_errors:.1%} <= nu <= support {nu.support_vectors:.1%}"
        yield "nu property", f"{'holds' if nu.holds else 'fails'}: {chain}"
    if (rate := report.false_alarm_rate) is not None:
        yield "false alarms", f"expect about {rate:.1%} of new normal samples to be called outliers"
    if (bound := report.leave_one_out_bound) is not None:
        what = "errors" if report.purpose == "classify" else "outside the tube"
        yield "leave-one-out bound", f"at most {bound:.1%} {what}{' (vacuous)' * (bound >= 1)}"
    if report.margin_risk_bound:
        yield "VC bound, by margin", _risk(report.margin_risk_bound)
    if report.dimension_risk_bound:
        yield "VC bound, by features", _risk(report.dimension_risk_bound)


def _part_rows(heading: str, parts: Sequence[tuple[str, Figures]]) -> Iterator[Row]:
    yield heading, "samples", "support", "error", "margin", "radius", "(r / margin)^2"
    for name, part in sorted(parts, key=lambda item: -(item[1].error or 0))[:PARTS_SHOWN]:
        counts = f"{len(part.samples):,}", f"{part.n_support:,}", _number(part.error, ".1%")
        geometry = map(_number, (part.margin, part.radius, part.radius_margin_ratio))
        yield name, *counts, *geometry


def _outlier_rows(report: Figures) -> Iterator[Row]:
    places = np.searchsorted(report.samples, report.outliers)
    columns = {"row (from 0)": [str(row) for row in report.outliers]}
    if report.labels is not None:
        columns["label"] = [repr(label) for label in report.labels[places].tolist()]
    for name, values in (("y - f(x)", report.residuals), ("slack", report.slack)):
        if values is not None:
            columns[name] = [_number(value) for value in values[places]]
    if report.roles is not None:
        columns["role"] = [role_names(report)[role] for role in report.roles[places]]
    yield list(columns)
    yield from zip(*columns.values(), strict=True)


def _tables(report: Figures) -> Iterator[tuple[str, list[Row]]]:
    """Each table's title and rows, of which the first is the header."""
    pairs = [(f"{first!r}, {second!r}", pair) for (first, second), pair in report.pairs.items()]
    outputs = [(repr(name), output) for name, output in report.outputs.items()]
    for heading, kind, parts in (("pair", "class pairs", pairs), ("output", "outputs", outputs)):
        some = f"The {PARTS_SHOWN} of {len(parts)} {kind} with the most errors"
        if report.purpose == "regress":
            some = f"The first {PARTS_SHOWN} of {len(parts)} {kind}"
        if parts:
            title = some if len(parts) > PARTS_SHOWN else kind.capitalize()
            yield title, list(_part_rows(heading, parts))
    if len(report.outliers):
        hint = {"classify": ": check their labels", "regress": ": check their targets"}
        yield f"Worst outliers{hint.get(report.purpose, '')}", list(_outlier_rows(report))


def _lists(report: Figures) -> list[tuple[str, tuple[str, ...]]]:
    return [each for each in (("Advice", report.advice), ("Notes", report.notes)) if each[1]]


def _wrapped(lead: str, text: str) -> str:
    return fill(text, _WIDTH, initial_indent=lead, subsequent_indent=" " * len(lead))


def as_text(report: Figures) -> str:
    """For a terminal."""
    lines = [report.title, *(_wrapped(f"  {name:<24}", text) for name, text in _figures(report))]
    for title, rows in _tables(report):
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines += ["", title]
        lines += [
            "  " + "  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in rows
        ]
    for title, sentences in _lists(report):
        lines += ["", title, *(_wrapped("  - ", sentence) for sentence in sentences)]
    return "\n".join(lines)


def as_html(report: Figures) -> str:
    """For a notebook. The classes keep MathJax from reading a label's dollar signs."""

    def tag(name: str, text: str) -> str:
        return f'<{name} style="text-align:left;white-space:pre-wrap">{escape(text)}</{name}>'

    def row(cells: Row, name: str = "td") -> str:
        return f"<tr>{''.join(tag(name, cell) for cell in cells)}</tr>"

    parts = [tag("h4", report.title), "<table>", *map(row, _figures(report)), "</table>"]
    for title, (header, *rows) in _tables(report):
        parts += [tag("h5", title), "<table>", row(header, "th"), *map(row, rows), "</table>"]
    for title, sentences in _lists(report):
        parts += [tag("h5", title), "<ul>", *(tag("li", each) for each in sentences), "</ul>"]
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'
