"""A fitted state to and from ``sklearn.svm``, whose predictions read private attributes."""

import warnings
from collections.abc import Mapping
from copy import deepcopy
from typing import TYPE_CHECKING, Any

import numpy as np
import scipy.sparse as sp
import sklearn.svm
from sklearn.base import BaseEstimator, is_classifier
from sklearn.utils.validation import check_is_fitted

from svmrs import _core
from svmrs._data.containers import from_vectors, take, to_csr
from svmrs._data.matrices import count_samples, to_matrix
from svmrs._names import KERNELS
from svmrs._state import FittedState, learned_attributes

if TYPE_CHECKING:
    from svmrs._core import _Parts

# Where scikit-learn keeps the samples that a callable kernel is evaluated against.
_KERNEL_SAMPLES = "_BaseLibSVM__Xfit"


def shared_parameters(parameters: Mapping[str, object], target: BaseEstimator) -> dict[str, object]:
    """Copies of those that `target` takes, but for `probability`, which the model decides."""
    names = target.get_params(deep=False).keys() - {"probability"}
    shared = {name: value for name, value in parameters.items() if name in names}
    return {name: value if callable(value) else deepcopy(value) for name, value in shared.items()}


def state_to_sklearn(
    state: FittedState, kind: str, parameters: Mapping[str, object], n_features: int | None
) -> BaseEstimator:
    """The estimator of ``sklearn.svm`` named `kind`. See `BaseSVM.to_sklearn`."""
    model, parts = state["model"], state["model"].parts()
    classes, count = len(parts["labels"]), len(parts["support"])
    width = _exported_width(model, parts["features"], n_features)
    if "preprocessor_" in state["attributes"]:
        raise ValueError(
            "scikit-learn's estimators cannot hold preprocessing; export with to_onnx(), or fit "
            "with preprocess=False inside a Pipeline"
        )
    if model.has_outputs:
        raise ValueError(
            "scikit-learn's SVMs have one output and are one-vs-one; convert each of this "
            "model's estimators_ instead"
        )
    if not KERNELS[parts["kernel"]].is_in_libsvm:
        raise ValueError(
            f"scikit-learn's SVMs have no {parts['kernel']} kernel; keep the model with save(), "
            "or fit with a callable kernel"
        )
    if classes == 1:
        raise ValueError(
            "scikit-learn has no classifier of a single class; fit on two or more classes"
        )
    if classes > 2 and not model.ties_follow_classes:
        message = "scikit-learn gives a tied vote to the smallest label, unlike this LIBSVM model"
        warnings.warn(f"{message}, so their predictions differ where votes tie", stacklevel=3)

    twin = getattr(sklearn.svm, kind)()
    twin.set_params(**shared_parameters(parameters, twin))
    twin.set_params(kernel=parts["kernel"], degree=parts["degree"], coef0=parts["coef0"])
    vars(twin).update(deepcopy(state["attributes"]))
    for name in ("rho_", "target_names_"):
        vars(twin).pop(name, None)
    twin.support_ = parts["support"].astype(np.int32)
    twin.support_vectors_ = from_vectors(model.vectors()).astype(np.float64)
    if state["callable"]:
        # Only the support samples are kept, so they stand in for the training set.
        twin.kernel, vars(twin)[_KERNEL_SAMPLES] = state["callable"]
        twin.support_, twin.shape_fit_ = np.arange(count, dtype=np.int32), (count,)
    elif model.any_width or not hasattr(twin, "shape_fit_"):
        twin.n_features_in_ = width
        twin.shape_fit_ = (width if parts["kernel"] == "precomputed" else count, width)
    twin._sparse = sp.issparse(twin.support_vectors_)
    if twin._sparse:
        twin.support_vectors_.resize(count, width)
    twin._gamma = parts["gamma"]
    twin._n_support = np.array(parts["counts"] if classes else [count, count], dtype=np.int32)
    _set_coefficients(twin, parts)
    sigmoids = (parts["calibration"] or []) if classes else []
    twin._probA, twin._probB = np.reshape(sigmoids, (-1, 2)).T.copy()
    twin._effective_probability = bool(sigmoids)
    if sigmoids and "probability" in twin.get_params():
        twin.probability = True
    keeps_probabilities = getattr(twin, "probability", None) is True and hasattr(
        twin, "predict_proba"
    )
    if parts["calibration"] is not None and not keeps_probabilities:
        warnings.warn(
            f"{type(twin).__name__} of scikit-learn {sklearn.__version__} has no probabilities, so "
            "the converted model lacks this one's calibration; keep the svmrs estimator for "
            "that, or fit with probability=False",
            stacklevel=3,
        )
    return twin


def _exported_width(model: _core.Model, features: int, n_features: int | None) -> int:
    if n_features is None or n_features == features:
        return features
    if model.any_width and isinstance(n_features, int | np.integer) and n_features > features:
        return int(n_features)
    needed = f"an integer of at least {features}" if model.any_width else features
    raise ValueError(f"n_features must be {needed} for this model; got {n_features!r}")


def _set_coefficients(twin: BaseEstimator, parts: _Parts) -> None:
    lines, count = max(len(parts["labels"]) - 1, 1), len(parts["support"])
    dual: Any = parts["coefficients"].reshape(lines, count)
    if twin._sparse:
        # scikit-learn reads the stored values as a full table, so zeros are stored too.
        columns, starts = np.tile(np.arange(count), lines), np.arange(lines + 1) * count
        dual = to_csr((dual.ravel(), columns, starts), dual.shape)
    twin._dual_coef_, twin._intercept_ = dual, parts["intercepts"]
    sign = -1.0 if len(parts["labels"]) == 2 else 1.0
    twin.dual_coef_, twin.intercept_ = sign * dual, sign * parts["intercepts"]
    if parts["purpose"] == "detect_novelty":
        twin.offset_ = -twin.intercept_


def state_from_sklearn(estimator: BaseEstimator) -> FittedState:
    """The state of a fitted estimator of ``sklearn.svm``."""
    check_is_fitted(estimator)
    parts, function, vectors = _read_parts(estimator), None, None
    if callable(estimator.kernel):
        samples = vars(estimator)[_KERNEL_SAMPLES]
        samples = samples.tocsr() if sp.issparse(samples) else samples
        function = estimator.kernel, take(samples, parts["support"])
        parts["features"] = count_samples(samples)
    elif estimator.kernel != "precomputed":
        vectors = estimator.support_vectors_
        vectors = to_matrix(vectors.reshape(len(parts["support"]), parts["features"]))
    return {
        "model": _core.Model.from_parts(parts, vectors),
        "attributes": deepcopy(learned_attributes(vars(estimator))),
        "callable": function,
    }


def _read_parts(estimator: BaseEstimator) -> _Parts:
    classes = len(estimator.classes_) if is_classifier(estimator) else 0
    if classes and len(estimator.n_support_) != classes:
        raise ValueError(
            "a class had no weight in training, so scikit-learn's classes_ does not match its "
            "model; fit again without that class"
        )
    is_novelty = isinstance(estimator, sklearn.svm.OneClassSVM)
    dual = estimator._dual_coef_
    sigmoids = np.column_stack([getattr(estimator, name, []) for name in ("_probA", "_probB")])
    return {
        "kernel": "precomputed" if callable(estimator.kernel) else estimator.kernel,
        "gamma": estimator._gamma,
        "coef0": estimator.coef0,
        "degree": estimator.degree,
        "purpose": "classify" if classes else "detect_novelty" if is_novelty else "regress",
        "labels": [float(code) for code in range(classes)],
        "counts": estimator.n_support_.tolist(),
        "features": getattr(estimator, "n_features_in_", 0),
        "support": estimator.support_.astype(np.uint32),
        "coefficients": np.ravel(dual.toarray() if sp.issparse(dual) else dual),
        "intercepts": estimator._intercept_,
        "calibration": sigmoids.ravel().tolist() or None,
    }
