"""Diagnosing an estimator. It imports scikit-learn on use, so that the commands need not."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from svmrs._config import thread_count
from svmrs._data.frames import naming_columns
from svmrs._data.matrices import count_samples
from svmrs._data.types import Features, Predictor
from svmrs.diagnostics._model import diagnose_model
from svmrs.diagnostics._report import Diagnosis

if TYPE_CHECKING:
    from svmrs.estimators._base import BaseSVM


def diagnose(
    estimator: Predictor,
    X: Features,
    y: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    *,
    delta: float = 0.05,
    radius: bool | None = None,
) -> Diagnosis:
    """Check a fitted model: its margin, optimality, error bounds and most suspicious samples.

    Parameters
    ----------
    estimator : fitted svmrs estimator
        Or a pipeline that ends in one, or a search that has refitted one.
    X, y, sample_weight
        What it was fitted on; `OneClassSVM` needs no y. Other data gets the figures that describe
        single samples, but no certificate, radius or bounds.
    delta : float, default=0.05
        The probability with which a risk bound may fail.
    radius : bool, default=None
        Whether to find the smallest ball around the samples, which can cost as much as a fit. By
        default it is found for at most ten pairs of classes: those that the report prints.

    Returns
    -------
    Diagnosis
        The report. Print it, or read its fields.

    Examples
    --------
    >>> from svmrs import SVC, diagnose
    >>> X, y = [[0], [4], [10]], [0, 1, 1]
    >>> report = diagnose(SVC(kernel="linear").fit(X, y), X, y)
    >>> round(report.margin, 2), round(report.radius, 2)
    (2.0, 5.0)
    """
    from svmrs._data import checks
    from svmrs._data.containers import pair_rows
    from svmrs._data.labels import encode_labels
    from svmrs._data.sources import KernelBlocks

    X, y, sample_weight = pair_rows(X, y, sample_weight)
    inner, X = unwrap(estimator, X)
    svm = _kernel_estimator(inner)
    state = svm._fitted_state()
    model, function, attributes = state["model"], state["callable"], state["attributes"]
    parts = model.parts()
    checked, samples = checks.prediction_samples(svm, X, function, model.any_width)
    count = count_samples(checked)
    targets, classes, target_scale = np.empty(0), None, None
    preprocessor = attributes.get("preprocessor_")
    if model.purpose in ("regress", "multi_regress"):
        targets, _ = svm._encode_targets(y, count, None)
        if targets.shape[1:] != ((len(parts["intercepts"]),) if model.has_outputs else ()):
            raise ValueError("y needs one column for each target that the model predicts")
        if preprocessor:
            targets, target_scale = preprocessor.scale_targets(targets), preprocessor.target_scale
    elif model.purpose == "multilabel":
        if (columns := checks.validate_columns(y, count)) is None:
            raise ValueError("y needs a column of 0 and 1 for each of the model's labels")
        targets = columns
    elif model.purpose != "detect_novelty":
        classes = attributes["classes_"]
        targets = encode_labels(checks.validate_targets(svm, y, count), classes)
    factors = attributes.get("class_weight_")
    names = attributes.get("feature_names_in_")
    params = svm.get_params(deep=False) if svm._knows_training_parameters() else {}
    with naming_columns(svm, X, y):
        return diagnose_model(
            model,
            {**params, "formulation": svm._formulation, "probability": False},
            samples,
            targets,
            weights=checks.validate_weights(sample_weight, count),
            class_weights=None if factors is None else factors.ravel().tolist(),
            among=KernelBlocks(function[0], checked) if function else None,
            class_names=classes,
            feature_names=preprocessor.get_feature_names_out() if preprocessor else names,
            target_scale=target_scale,
            delta=delta,
            radius=radius,
            threads=thread_count(svm.n_jobs),
        )


def unwrap(estimator: Predictor, X: Features) -> tuple[Predictor, Features]:
    """The estimator inside searches and pipelines, and X as it sees it."""
    from sklearn.pipeline import Pipeline

    if hasattr(estimator, "best_estimator_"):
        return unwrap(estimator.best_estimator_, X)
    if isinstance(estimator, Pipeline):
        return unwrap(estimator[-1], estimator[:-1].transform(X) if len(estimator) > 1 else X)
    return estimator, X


def _kernel_estimator(estimator: Predictor) -> BaseSVM:
    from sklearn.utils.validation import check_is_fitted

    from svmrs.estimators._base import BaseSVM

    if isinstance(estimator, BaseSVM):
        return estimator
    check_is_fitted(estimator)
    if hasattr(estimator, "duality_gap_"):
        raise TypeError(
            f"{type(estimator).__name__} has no support vectors to diagnose; its duality_gap_ "
            "certifies the fit. For margins and bounds, fit SVC or SVR with kernel='linear'"
        )
    if hasattr(estimator, "cv_results_"):
        raise TypeError("the search has no model, because refit=False; fit it with refit=True")
    if hasattr(estimator, "regressor_"):
        raise TypeError(
            f"the model in a {type(estimator).__name__} was fitted on other targets than y; pass "
            "its regressor_, and y as its transformer_ maps it"
        )
    raise TypeError(
        "expected an svmrs estimator, a pipeline that ends in one, or a search with refit=True; "
        f"got {type(estimator).__name__}. svmrs.from_sklearn converts one of scikit-learn's SVMs"
    )
