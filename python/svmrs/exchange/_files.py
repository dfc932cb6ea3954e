"""A fitted state in a model file. The core stores the model; this adds what only Python knows."""

import re
from collections.abc import Collection, Mapping
from typing import Any, Literal

import numpy as np

from svmrs import _core
from svmrs._data.types import KernelFunction, Labels
from svmrs._decoding import breaks_ties
from svmrs._names import KERNELS
from svmrs._state import STATE_VERSION, FittedState, learned_attributes
from svmrs.data_files._models import save_model
from svmrs.data_files._streams import Path
from svmrs.exchange._metadata import formulation_parameters, read_metadata, write_metadata


def save_state(
    state: FittedState,
    formulation: str,
    parameters: Mapping[str, object],
    path: Path,
    format: Literal["svmrs", "libsvm"],
) -> None:
    """See `BaseSVM.save`."""
    model, classes = state["model"], np.asarray(state["attributes"].get("classes_", []))
    labels = _numeric_labels(classes)
    if format == "libsvm":
        kernel = state["callable"] and state["callable"][0]
        check_fits_text("LIBSVM", state["attributes"], {**parameters, "kernel": kernel})
    save_model(
        model if labels is None else model.with_labels(labels),
        path,
        format=format,
        formulation=formulation,
        metadata=_metadata(state, parameters) if format == "svmrs" else None,
    )


def _numeric_labels(classes: Labels) -> list[float] | None:
    """The labels, if float64 holds them exactly. Readers outside Python then predict them too."""
    labels = classes.tolist()
    if all(
        isinstance(label, str) and re.fullmatch("0|-?[1-9][0-9]{0,14}", label) for label in labels
    ):
        # As from OpenML, or a CSV file read as text.
        labels = [int(label) for label in labels]
    is_exact = all(isinstance(label, int | float) and abs(label) <= 2**53 for label in labels)
    is_time = classes.dtype.kind in "mM"
    return [float(label) for label in labels] if is_exact and not is_time else None


def check_fits_text(
    program: str, attributes: Mapping[str, Any], parameters: Mapping[str, object]
) -> list[float]:
    """Refuses what this program's model files cannot hold. Returns the labels as numbers."""
    classes = np.asarray(attributes.get("classes_", []))
    labels = _numeric_labels(classes)
    if callable(parameters.get("kernel")):
        what, remedy = "a callable kernel", "fit with kernel='precomputed'"
    elif "preprocessor_" in attributes:
        what, remedy = "preprocessing", "fit on scaled numbers with preprocess=False"
    elif labels is None or any(isinstance(label, str) for label in classes):
        what, remedy = f"the class labels {classes}", "fit on integers of 32 bits"
    elif breaks_ties(parameters.get("break_ties"), len(classes)):
        what, remedy = "break_ties=True", "set it to False"
    elif "feature_names_in_" in attributes:
        what, remedy = "feature names", "drop them with `del estimator.feature_names_in_`"
    else:
        return labels
    raise ValueError(f"a {program} model file cannot hold {what}; {remedy}, or use format='svmrs'")


def check_known(parameters: Mapping[str, object], names: Collection[str], file: str) -> None:
    if unknown := parameters.keys() - names:
        raise ValueError(
            f"{file} is newer than this release, which has no parameter {min(unknown)!r}; "
            "upgrade svmrs"
        )


def _metadata(state: FittedState, parameters: Mapping[str, object]) -> str:
    if callable(parameters.get("kernel")):
        parameters = {**parameters, "kernel": "precomputed"}
    references = state["callable"][1] if state["callable"] else None
    return write_metadata(STATE_VERSION, parameters, state["attributes"], references)


def read_state(
    model: _core.Model,
    text: str | None,
    file: str,
    names: Collection[str],
    kernel: KernelFunction | None,
) -> tuple[dict[str, object], FittedState]:
    """The parameters and the state in a file, for an estimator whose parameters have `names`."""
    if saved := read_metadata(model, text, file):
        check_known(saved.parameters, names, file)
        parameters, attributes = saved.parameters, learned_attributes(saved.attributes)
    else:
        model = model.with_sorted_classes()
        known = _infer_parameters(model)
        parameters = {name: known[name] for name in names if name in known}
        attributes = infer_attributes(model)
    function = None
    if saved and saved.has_callable_kernel:
        references = saved.support_samples()
        if not callable(kernel):
            raise ValueError(
                f"{file} was fitted with a callable kernel, which a file cannot hold; "
                "pass it again, as in load(path, kernel=function)"
            )
        parameters, function = parameters | {"kernel": kernel}, (kernel, references)
    elif kernel is not None:
        raise ValueError(f"{file} was not fitted with a callable kernel; omit kernel")
    # An estimator's model predicts positions in `classes_`.
    model = model.with_labels(range(np.asarray(attributes.get("classes_", ())).size))
    return parameters, {"model": model, "attributes": attributes, "callable": function}


def _infer_parameters(model: _core.Model) -> dict[str, object]:
    """Those that a model shows without an estimator's metadata."""
    parts = model.parts()
    known: dict[str, object] = {
        "kernel": parts["kernel"],
        "degree": parts["degree"],
        "coef0": parts["coef0"],
        "probability": parts["calibration"] is not None,
        "multi_class": "ovr" if parts["purpose"] == "one_vs_rest" else "ovo",
    }
    if "gamma" in KERNELS[parts["kernel"]].parameters:
        known["gamma"] = parts["gamma"]
    return known | formulation_parameters(model)


def infer_attributes(model: _core.Model) -> dict[str, object]:
    parts = model.parts()
    attributes: dict[str, object] = {"n_features_in_": parts["features"]}
    if labels := parts["labels"]:
        are_integers = all(label.is_integer() and abs(label) < 2**63 for label in labels)
        attributes["classes_"] = np.array(labels, np.int64 if are_integers else np.float64)
    return attributes
