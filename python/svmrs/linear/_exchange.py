"""Linear estimators to and from model files, scikit-learn and the kernel estimators.

A file holds the model with the linear kernel whose vectors are the weights.
"""

from copy import deepcopy
from typing import TYPE_CHECKING, Any

import numpy as np
import sklearn.svm
from sklearn.base import BaseEstimator, is_classifier
from sklearn.utils.validation import check_is_fitted

from svmrs import _core
from svmrs._state import FittedState
from svmrs.data_files._streams import Path, writing
from svmrs.estimators import SVC, SVR
from svmrs.estimators._base import BaseSVM
from svmrs.exchange._files import check_fits_text, check_known, infer_attributes, save_state
from svmrs.exchange._metadata import liblinear_parameters, read_metadata
from svmrs.exchange._sklearn import shared_parameters

if TYPE_CHECKING:
    from svmrs._core.linear import _LinearParts

_OF_DATA = ("classes_", "feature_names_in_", "n_features_in_", "preprocessor_")
_OF_FIT = ("duality_gap_", "fit_status_", "n_iter_", "objective_")
# What scikit-learn's estimators have in place of no limit.
_SKLEARN_MAX_ITER = 1000


def _state(estimator: Any, names: tuple[str, ...]) -> FittedState:
    parts, variables = estimator._parts(), vars(estimator)
    model = _core.linear.to_model(parts)
    attributes = {name: variables[name] for name in names if name in variables}
    if parts["is_multilabel"]:
        del attributes["classes_"]
    model = model.with_any_width() if "_any_width" in variables else model
    return {"model": model, "attributes": attributes, "callable": None}


def save(estimator: Any, path: Path, format: str) -> None:
    if format == "svmrs":
        state, parameters = _state(estimator, _OF_DATA + _OF_FIT), estimator._parameters()
        return save_state(state, estimator._formulation, parameters, path, "svmrs")
    if format != "liblinear":
        raise ValueError(f"format must be 'svmrs' or 'liblinear'; got {format!r}")
    parts = estimator._parts()
    labels = check_fits_text("LIBLINEAR", vars(estimator), {})
    if parts["labels"]:
        parts["labels"] = labels
    text = _core.linear.liblinear_text(parts, estimator._parameters())
    with writing(path) as stream:
        stream.write(text)


def restore(estimator: Any, model: _core.Model, text: str | None, file: str) -> Any:
    """Makes a new estimator the one in a file that a linear estimator or LIBLINEAR wrote."""
    if saved := read_metadata(model, text, file):
        check_known(saved.parameters, estimator._parameters(), file)
        parameters, attributes = saved.parameters, saved.attributes
        model = model.with_labels(range(len(attributes.get("classes_", ()))))
    else:
        parameters, attributes = liblinear_parameters(text), infer_attributes(model)
    estimator.set_params(**parameters)
    given, parts = set(vars(estimator)), _core.linear.from_model(model)
    estimator.__dict__.update({k: v for k, v in attributes.items() if k in _OF_DATA + _OF_FIT})
    if not saved and parts["labels"]:
        estimator.__dict__["classes_"].sort()
    estimator._adopt(_with_sorted_classes(parts))
    if model.any_width:
        estimator.__dict__["_any_width"] = True
    estimator._mark_learned(given)
    return estimator


def _with_sorted_classes(parts: _LinearParts) -> _LinearParts:
    """The same predictions, even for a sample of zeros, where every class ties without a bias."""
    order, intercepts = np.argsort(parts["labels"]), parts["intercepts"].copy()
    if (np.diff(order) > 0).all():
        return parts
    tie_break = np.finfo(float).smallest_normal * (not intercepts.any())
    if len(order) == 2:
        return {**parts, "weights": -parts["weights"], "intercepts": tie_break - intercepts}
    intercepts[0] += tie_break
    weights = parts["weights"].reshape(-1, len(order))[:, order].ravel()
    return {**parts, "weights": weights, "intercepts": intercepts[order]}


def to_kernel_estimator(estimator: Any) -> BaseSVM:
    """One with the linear kernel that predicts the same."""
    twin = SVC(multi_class="ovr") if is_classifier(estimator) else SVR()
    twin.set_params(kernel="linear", probability=estimator.probability)
    twin._restore(_state(estimator, _OF_DATA))
    return twin


def to_sklearn(estimator: Any) -> Any:
    parts = estimator._parts()
    if "preprocessor_" in vars(estimator):
        raise ValueError(
            "scikit-learn's estimators cannot hold preprocessing; export with to_onnx(), or fit "
            "with preprocess=False inside a Pipeline"
        )
    if not parts["labels"] and len(parts["intercepts"]) > 1:
        raise ValueError(
            "scikit-learn's linear SVMs have one output; export with to_onnx(), or fit one "
            "estimator for each column of y"
        )
    twin = getattr(sklearn.svm, estimator._kind().__name__)()
    twin.set_params(**shared_parameters(estimator._parameters(), twin))
    twin.max_iter = _SKLEARN_MAX_ITER if estimator.max_iter == -1 else estimator.max_iter
    _copy_fitted(estimator, twin)
    return twin


def from_sklearn(estimator: BaseEstimator, twin: Any) -> Any:
    """Makes `twin`, which is new, the equal of one of scikit-learn's."""
    check_is_fitted(estimator)
    twin.set_params(**shared_parameters(estimator.get_params(deep=False), twin))
    given = set(vars(twin))
    _copy_fitted(estimator, twin)
    twin._adopt(twin._parts())
    twin._mark_learned(given)
    return twin


def _copy_fitted(source: BaseEstimator, target: BaseEstimator) -> None:
    names = vars(source).keys() & {*_OF_DATA, "coef_", "intercept_", "n_iter_"}
    target.__dict__.update({name: deepcopy(vars(source)[name]) for name in names})
