"""The figures that the pictures need of a linear SVM, which has no support vectors to diagnose."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from svmrs._data.checks import (
    validate_columns,
    validate_quantities,
    validate_targets,
    validate_weights,
)
from svmrs._data.labels import encode_labels
from svmrs._data.types import Features, Floats
from svmrs.diagnostics import Diagnosis, Role
from svmrs.linear import LinearSVC, LinearSVR

ONE_OUTPUT = "this picture shows one output at a time"


def examine_linear(
    estimator: LinearSVC | LinearSVR,
    X: Features,
    y: ArrayLike | None,
    sample_weight: ArrayLike | None,
) -> Diagnosis:
    """Each sample's margin or residual, and the role that follows from it."""
    if isinstance(estimator, LinearSVR):
        return _of_regressor(estimator, X, y, sample_weight)
    values = estimator.decision_function(X)
    values, labels, norm = values.reshape(len(values), -1), None, 0.0
    if estimator._is_multilabel:
        present = validate_columns(y, len(values))
        if present is None or present.shape != values.shape:
            raise ValueError("y needs a column of 0 and 1 for each of the model's labels")
        margins = leads = ((2 * present - 1) * values).min(axis=1)
    else:
        labels = validate_targets(estimator, y, len(values))
        places = encode_labels(labels, estimator.classes_).astype(np.intp)
        leads, margins = class_margins(estimator, values, places)
        if values.shape[1] == 1:
            norm = float(np.linalg.norm(estimator._weights()[0]))
    is_squared = estimator.loss == "squared_hinge" and estimator.multi_class != "crammer_singer"
    roles = _roles(1 - margins, 0 if is_squared else np.sqrt(estimator.tol))
    roles[leads <= 0] = Role.MISCLASSIFIED
    return Diagnosis(
        purpose="classify",
        labels=labels,
        functional_margins=margins,
        geometric_margins=margins / norm if norm else None,
        margin=1 / norm if norm else None,
        **_common(estimator, roles, sample_weight),
    )


def class_margins(
    estimator: LinearSVC, values: Floats, places: NDArray[np.intp]
) -> tuple[Floats, Floats]:
    """By how much the classes at `places` beat every other; and the y f(x) that is 1 at the margin.

    They differ only in one-vs-rest, where each class's function has a margin of its own.
    """
    if values.shape[1] == 1:
        margins = (2 * places - 1) * values[:, 0]
        return margins, margins
    is_own = np.arange(values.shape[1]) == places[:, None]
    own, rival = values[is_own], np.where(is_own, -np.inf, values).max(axis=1)
    is_joint = estimator.multi_class == "crammer_singer"
    return own - rival, own - rival if is_joint else np.minimum(own, -rival)


def _of_regressor(
    estimator: LinearSVR, X: Features, y: ArrayLike | None, sample_weight: ArrayLike | None
) -> Diagnosis:
    predictions = estimator.predict(X)
    targets = validate_quantities(estimator, y, len(predictions))
    if predictions.ndim > 1 or targets.ndim > 1:
        raise TypeError(f"{ONE_OUTPUT}; fit a LinearSVR on one column of y")
    preprocessor = getattr(estimator, "preprocessor_", None)
    epsilon = estimator.epsilon * (float(preprocessor.target_scale) if preprocessor else 1.0)
    residuals, is_squared = targets - predictions, estimator.loss.startswith("squared")
    accuracy = 0 if is_squared else np.sqrt(estimator.tol) * np.abs(residuals).mean()
    roles = _roles(np.abs(residuals) - epsilon, accuracy)
    common = _common(estimator, roles, sample_weight)
    return Diagnosis(purpose="regress", residuals=residuals, epsilon=epsilon, **common)


def _roles(excess: Floats, accuracy: float) -> NDArray[np.uint8]:
    """From how far each sample is past its margin. Only a loss with a kink holds samples on it.

    An objective within `tol` of its minimum leaves the weights within about sqrt(tol) of theirs.
    """
    cases = [excess > accuracy, excess > -accuracy]
    return np.select(cases, [Role.MARGIN_ERROR, Role.ON_MARGIN], Role.NOT_SUPPORT).astype(np.uint8)


def _common(
    estimator: object, roles: NDArray[np.uint8], weights: ArrayLike | None
) -> dict[str, Any]:
    if (checked := validate_weights(weights, len(roles))) is not None:
        roles[checked == 0] = Role.NOT_SUPPORT
    return {
        "title": type(estimator).__name__,
        "is_training_set": False,
        "samples": np.arange(len(roles)),
        "n_support": np.count_nonzero(roles),
        "roles": roles,
        "outliers": np.empty(0, np.intp),
    }
