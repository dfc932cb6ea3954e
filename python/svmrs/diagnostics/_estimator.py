"""Diagnosing an estimator. It imports scikit-learn on use, so that the commands need not."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from svmrs._config import thread_count
from svmrs._matrices import Floats, Samples, to_matrix
from svmrs.diagnostics._model import diagnose_model
from svmrs.diagnostics._report import Diagnosis


def diagnose(
    estimator: Any,
    X: Any,
    y: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    *,
    delta: float = 0.05,
    radius: bool = True,
) -> Diagnosis:
    """Report what margin theory says of a fitted model.

    Parameters
    ----------
    estimator : fitted svmrs estimator
        Or a pipeline that ends in one, or a search that has refitted one.
    X, y, sample_weight
        What it was fitted on; `OneClassSVM` needs no y. Other data gets the figures that describe
        single samples, but no certificate, radius or bounds.
    delta : float, default=0.05
        The probability with which a risk bound may fail.
    radius : bool, default=True
        Whether to find the enclosing ball, which can cost as much as a fit.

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
    from svmrs.estimators import _inputs as inputs

    X, y, sample_weight = inputs.pair_rows(X, y, sample_weight)
    svm, X = _unwrap(estimator, X)
    model = svm._fitted_model()
    parts = model.parts()
    samples: Samples
    among = None
    if "_callable" in vars(svm):
        kernel, references = svm._callable
        samples, among = inputs.KernelBlocks(kernel, X, references), inputs.KernelBlocks(kernel, X)
    else:
        if model.any_width:
            X = inputs.validate_any_width(svm, X)
        else:
            X = inputs.validate_features(svm, X, reset=False)
        samples = to_matrix(X)
    count = inputs.count_samples(X)
    targets, classes, class_weights = np.empty(0), None, None
    if parts["purpose"] == "regress":
        targets, _ = svm._encode_targets(y, count, None)
    elif parts["purpose"] == "classify":
        classes = svm.classes_
        class_weights = svm.class_weight_.tolist() if hasattr(svm, "class_weight_") else None
        targets = _encode(inputs.validate_targets(svm, y, count), classes)
    # An estimator from a LIBSVM file has default parameters, not those that it was trained with.
    has_parameters = model.has_reports or hasattr(svm, "shape_fit_")
    params = svm.get_params(deep=False) if has_parameters else {}
    return diagnose_model(
        model,
        {**params, "formulation": svm._formulation, "probability": False},
        samples,
        targets,
        weights=inputs.validate_weights(sample_weight, count),
        class_weights=class_weights,
        among=among,
        class_names=classes,
        feature_names=getattr(svm, "feature_names_in_", None),
        delta=delta,
        radius=radius,
        threads=thread_count(svm.n_jobs),
    )


def _unwrap(estimator: Any, X: Any) -> tuple[Any, Any]:
    """The support vector machine inside searches and pipelines, and X as it sees it."""
    from sklearn.pipeline import Pipeline
    from sklearn.utils.validation import check_is_fitted

    from svmrs.estimators._base import BaseSVM

    if hasattr(estimator, "best_estimator_"):
        return _unwrap(estimator.best_estimator_, X)
    if isinstance(estimator, Pipeline):
        return _unwrap(estimator[-1], estimator[:-1].transform(X) if len(estimator) > 1 else X)
    if isinstance(estimator, BaseSVM):
        return estimator, X
    check_is_fitted(estimator)
    if hasattr(estimator, "regressor_"):
        raise TypeError(
            f"the model in a {type(estimator).__name__} was fitted on other targets than y; pass "
            "its regressor_, and y as its transformer_ maps it"
        )
    raise TypeError(
        "expected an svmrs estimator, a pipeline that ends in one, or a search with refit=True; "
        f"got {type(estimator).__name__}. svmrs.from_sklearn converts one of scikit-learn's SVMs"
    )


def _encode(y: NDArray[Any], classes: NDArray[Any]) -> Floats:
    """Each label's place among the classes."""
    places = {label: place for place, label in enumerate(classes.tolist())}
    try:
        return np.array([places[label] for label in y.tolist()], dtype=np.float64)
    except KeyError as unknown:
        message = f"y has the label {unknown}, which is not among the model's classes"
        raise ValueError(f"{message}; correct or drop it") from None
