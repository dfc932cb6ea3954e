"""Estimators in model files. The core stores the model; this adds what only Python knows."""

import os
import re
from collections.abc import Callable
from dataclasses import fields
from typing import Any, Literal

import numpy as np

from svmrs import _core
from svmrs._state import STATE_VERSION, FittedState, learned_attributes
from svmrs.data_files._models import load_model, save_model
from svmrs.estimators._base import BaseSVM
from svmrs.exchange._kinds import KINDS
from svmrs.exchange._metadata import formulation_parameters, read_metadata, write_metadata

type Path = str | os.PathLike[str]


def save(estimator: BaseSVM, path: Path, format: Literal["svmrs", "libsvm"]) -> None:
    """See `BaseSVM.save`."""
    state = estimator._fitted_state()
    model, labels = state["model"], _numeric_labels(estimator)
    if format == "libsvm":
        _check_fits_libsvm(estimator, has_labels=labels is not None)
    save_model(
        model if labels is None else model.with_labels(labels),
        path,
        format=format,
        formulation=estimator._formulation,
        metadata=_metadata(estimator, state) if format == "svmrs" else None,
    )


def _numeric_labels(estimator: BaseSVM) -> list[float] | None:
    """The labels, if float64 holds them exactly. Readers outside Python then predict them too."""
    labels = np.asarray(getattr(estimator, "classes_", [])).tolist()
    if all(
        isinstance(label, str) and re.fullmatch("0|-?[1-9][0-9]{0,14}", label) for label in labels
    ):
        # As from OpenML, or a CSV file read as text.
        labels = [int(label) for label in labels]
    is_exact = all(isinstance(label, int | float) and abs(label) <= 2**53 for label in labels)
    is_time = getattr(estimator, "classes_", np.empty(0)).dtype.kind in "mM"
    return [float(label) for label in labels] if is_exact and not is_time else None


def _check_fits_libsvm(estimator: Any, *, has_labels: bool) -> None:
    if "_callable" in vars(estimator):
        what, remedy = "a callable kernel", "fit with kernel='precomputed'"
    elif not has_labels or any(
        isinstance(label, str) for label in getattr(estimator, "classes_", ())
    ):
        what, remedy = f"the class labels {estimator.classes_}", "fit on integers of 32 bits"
    elif getattr(estimator, "break_ties", False) and len(estimator.classes_) > 2:
        what, remedy = "break_ties=True", "set it to False"
    elif hasattr(estimator, "feature_names_in_"):
        what, remedy = "feature names", "drop them with `del estimator.feature_names_in_`"
    else:
        return
    raise ValueError(f"a LIBSVM model file cannot hold {what}; {remedy}, or use format='svmrs'")


def _metadata(estimator: BaseSVM, state: FittedState) -> str:
    names = [field.name for field in fields(KINDS[estimator._formulation])]
    parameters = {name: getattr(estimator, name) for name in names}
    if callable(parameters["kernel"]):
        parameters["kernel"] = "precomputed"
    references = state["callable"][1] if state["callable"] else None
    return write_metadata(STATE_VERSION, parameters, state["attributes"], references)


def load(
    path: Path, *, kernel: Callable[[Any, Any], Any] | None = None, zero_based: bool = False
) -> Any:
    """Read a model file of svmrs or LIBSVM, whatever its name. No code in it is ever run.

    Parameters
    ----------
    path : str or path-like
        The file. It may be compressed, if its name ends in ``.gz``, ``.bz2``, ``.xz`` or ``.zst``.
    kernel : callable, default=None
        The kernel of an estimator that was fitted with a callable one.
    zero_based : bool, default=False
        Whether a LIBSVM model's data numbered its first feature 0. Only a model in which no
        support vector has index 0 needs to be told.

    Returns
    -------
    SVC, NuSVC, SVR, NuSVR or OneClassSVM
        Fitted. From a LIBSVM file it predicts as LIBSVM does, ties included, while `classes_` is
        sorted as scikit-learn's metrics expect. `n_features_in_` is then the width that the support
        vectors fill, and wider samples are valid.

    Raises
    ------
    ValueError
        If the file is truncated, altered, inconsistent, newer than this release, or no model.
    """
    model, text = load_model(path, zero_based=zero_based)
    if saved := read_metadata(model, text, os.fspath(path)):
        _check_parameters_exist(model, saved.parameters, os.fspath(path))
        parameters, attributes = saved.parameters, learned_attributes(saved.attributes)
    else:
        model = model.with_sorted_classes()
        parameters, attributes = _infer_parameters(model), _infer_attributes(model)
    references = saved.support_samples() if saved and saved.has_callable_kernel else None
    if references is not None and not callable(kernel):
        raise ValueError(
            f"{os.fspath(path)} was fitted with a callable kernel, which a file cannot hold; "
            "pass it again, as in load(path, kernel=function)"
        )
    if references is None and kernel is not None:
        raise ValueError(f"{os.fspath(path)} was not fitted with a callable kernel; omit kernel")
    estimator = KINDS[model.svm_type](**parameters)
    if kernel is not None:
        estimator.kernel = kernel
    # An estimator's model predicts positions in `classes_`.
    model = model.with_labels(range(len(attributes.get("classes_", ()))))
    function = None if kernel is None else (kernel, references)
    estimator._restore({"model": model, "attributes": attributes, "callable": function})
    return estimator


def _check_parameters_exist(model: _core.Model, parameters: dict[str, Any], name: str) -> None:
    if unknown := parameters.keys() - {field.name for field in fields(KINDS[model.svm_type])}:
        raise ValueError(
            f"{name} is newer than this release, which has no parameter {min(unknown)!r}; "
            "upgrade svmrs"
        )


def _infer_parameters(model: _core.Model) -> dict[str, Any]:
    """Those that a model shows without an estimator's metadata."""
    parts = model.parts()
    known: dict[str, Any] = {
        "kernel": parts["kernel"],
        "degree": parts["degree"],
        "coef0": parts["coef0"],
        "probability": parts["calibration"] is not None,
    }
    if parts["kernel"] not in ("linear", "precomputed"):
        known["gamma"] = parts["gamma"]
    known |= formulation_parameters(model)
    return {f.name: known[f.name] for f in fields(KINDS[model.svm_type]) if f.name in known}


def _infer_attributes(model: _core.Model) -> dict[str, Any]:
    parts = model.parts()
    attributes: dict[str, Any] = {"n_features_in_": parts["features"]}
    if labels := parts["labels"]:
        are_integers = all(label.is_integer() and abs(label) < 2**63 for label in labels)
        attributes["classes_"] = np.array(labels, np.int64 if are_integers else np.float64)
    return attributes
