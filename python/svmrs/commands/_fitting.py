"""Training a model, reporting on it and saving it, as svm-train does."""

from collections.abc import Iterator
from itertools import combinations
from typing import TYPE_CHECKING

import numpy as np

from svmrs import _core
from svmrs._names import KERNELS
from svmrs.commands._console import console_beside, solver_progress, warn
from svmrs.commands._problem import Problem
from svmrs.data_files._models import save_model

if TYPE_CHECKING:
    from svmrs._core import _Parts

_REMEDY = "scale the data with svmrs scale, lower -c, or raise -e"


def train_and_save(problem: Problem, path: str, *, probability: bool, quiet: bool) -> None:
    if len(problem.labels) == 1:
        warn("training data in only one class, which the model always predicts")
        _save(_constant_model(problem, probability=probability), problem, path)
        return
    with solver_progress("Training", quiet=quiet) as on_progress:
        model = _core.fit(
            problem.samples,
            problem.targets,
            {**problem.params, "probability": probability},
            class_weights=problem.class_weights,
            threads=problem.threads,
            on_progress=on_progress,
        )
    # Saved first, so that a closed pipe cannot cost the model.
    _save(_in_terms_of_the_file(model, problem), problem, path)
    stops = model.reports()["stop"].tolist()
    if "zero_margin" in stops:
        warn("the margin is zero, so the decisions are arbitrary; raise -n, or change the kernel")
    warn_if_unconverged(sum(stop not in ("converged", "zero_margin") for stop in stops))
    if probability and model.parts()["calibration"] is None:
        warn("too few samples lie on each side to fit probabilities, so the model has none")
    if not quiet:
        print("\n".join(_summary(model, problem)), file=console_beside(path))


def warn_if_unconverged(problems: int) -> None:
    if problems:
        warn(f"the solver stopped short of the tolerance in {problems} problem(s); {_REMEDY}")


def _save(model: _core.Model, problem: Problem, path: str) -> None:
    format = "libsvm" if KERNELS[model.parts()["kernel"]].is_in_libsvm else "svmrs"
    save_model(
        model, path, format=format, formulation=problem.formulation, zero_based=problem.zero_based
    )


def _in_terms_of_the_file(model: _core.Model, problem: Problem) -> _core.Model:
    """The model with the file's labels, and its numbers for precomputed samples."""
    if problem.places is not None:
        parts = model.parts()
        parts["support"] = problem.places[parts["support"]]
        parts["features"] = problem.largest_index
        model = _core.Model.from_parts(parts, None)
    return model.with_labels(problem.labels)


def _constant_model(problem: Problem, *, probability: bool) -> _core.Model:
    parts: _Parts = {
        "kernel": str(problem.params["kernel"]),
        "gamma": float(problem.params["gamma"]),
        "coef0": problem.params["coef0"],
        "degree": problem.params["degree"],
        "purpose": "classify",
        "labels": problem.labels,
        "counts": [0],
        "features": 1,
        "support": np.empty(0, np.uint32),
        "coefficients": np.empty(0),
        "intercepts": np.empty(0),
        "calibration": [] if probability else None,
    }
    return _core.Model.from_parts(parts, np.empty((0, 1)) if problem.places is None else None)


def _summary(model: _core.Model, problem: Problem) -> Iterator[str]:
    """The lines that svm-train prints for each decision function."""
    parts, reports = model.parts(), model.reports()
    classes = max(len(problem.labels), 2)
    coefficients, counts = model.function_coefficients()
    functions = np.split(coefficients, np.cumsum(counts)[:-1])
    # Outside classification the first side has every sample, and the second none.
    sizes = (
        np.bincount(problem.targets.astype(int)) if problem.labels else [len(problem.targets), 0]
    )
    factors = problem.class_weights or [1.0, 1.0]
    for pair, (i, j) in enumerate(combinations(range(classes), 2)):
        C, intercept = reports["C"][pair], parts["intercepts"][pair]
        alphas = np.abs(functions[pair])
        # A pair's first class has the positive coefficients.
        bounds = C * np.where(functions[pair] > 0, factors[i], factors[j])
        yield f"optimization finished, #iter = {reports['steps'][pair]}"
        if problem.formulation == "nu_svc":
            yield f"C = {C:f}"
        elif problem.formulation == "nu_svr":
            yield f"epsilon = {reports['epsilon'][pair]:f}"
        elif problem.formulation != "one_class" and factors[i] == factors[j] != 0:
            yield f"nu = {alphas.sum() / (C * factors[i] * (sizes[i] + sizes[j])):f}"
        yield f"obj = {reports['objective'][pair]:f}, rho = {0.0 - intercept:f}"
        bounded = np.count_nonzero(alphas >= bounds * (1 - 1e-12))
        yield f"nSV = {len(alphas)}, nBSV = {bounded}"
    if problem.labels:
        yield f"Total nSV = {len(parts['support'])}"
