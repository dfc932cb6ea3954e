"""Fitted estimators from model files and from scikit-learn."""

import os
from dataclasses import fields
from typing import Any

import sklearn.svm
from sklearn.base import BaseEstimator, is_classifier

from svmrs._data.types import KernelFunction
from svmrs.data_files._models import load_model
from svmrs.data_files._streams import Path
from svmrs.estimators._kinds import KINDS
from svmrs.exchange._files import read_state
from svmrs.exchange._metadata import is_linear_file, read_metadata
from svmrs.exchange._sklearn import shared_parameters, state_from_sklearn
from svmrs.linear import _exchange as linear
from svmrs.linear._classifier import LinearSVC
from svmrs.linear._regressor import LinearSVR


def load(path: Path, *, kernel: KernelFunction | None = None, zero_based: bool = False) -> Any:
    """Read a model file of svmrs, LIBSVM or LIBLINEAR, whatever its name. No code in it is run.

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
    SVC, NuSVC, SVR, NuSVR, OneClassSVM, LinearSVC or LinearSVR
        Fitted. From a LIBSVM file it predicts as LIBSVM does, ties included, while `classes_` is
        sorted as scikit-learn's metrics expect. `n_features_in_` is then the width that the support
        vectors fill, and wider samples are valid.

    Raises
    ------
    ValueError
        If the file is truncated, altered, inconsistent, newer than this release, or not a model.
    """
    model, text = load_model(path, zero_based=zero_based)
    if is_linear_file(text, read_metadata(model, text, os.fspath(path))):
        if kernel is not None:
            raise ValueError(f"{path} holds a linear SVM; omit kernel")
        return linear.restore(
            LinearSVC() if model.svm_type == "c_svc" else LinearSVR(), model, text, os.fspath(path)
        )
    estimator = KINDS[model.svm_type]()
    names = [field.name for field in fields(estimator)]
    parameters, state = read_state(model, text, os.fspath(path), names, kernel)
    estimator.set_params(**parameters)
    estimator._restore(state)
    return estimator


def from_sklearn(estimator: BaseEstimator) -> Any:
    """Convert a fitted estimator of ``sklearn.svm``, for faster prediction. Nothing is trained.

    Parameters
    ----------
    estimator : SVC, NuSVC, SVR, NuSVR, OneClassSVM, LinearSVC or LinearSVR of scikit-learn
        Fitted. It is not changed.

    Returns
    -------
    SVC, NuSVC, SVR, NuSVR, OneClassSVM, LinearSVC or LinearSVR
        With the same parameters, predictions and probabilities.
    """
    if isinstance(estimator, sklearn.svm.LinearSVC | sklearn.svm.LinearSVR):
        return linear.from_sklearn(
            estimator, LinearSVC() if is_classifier(estimator) else LinearSVR()
        )
    kinds = (k for k in KINDS.values() if isinstance(estimator, getattr(sklearn.svm, k.__name__)))
    if (kind := next(kinds, None)) is None:
        given = type(estimator)
        raise TypeError(
            f"expected SVC, NuSVC, SVR, NuSVR, OneClassSVM, LinearSVC or LinearSVR of "
            "sklearn.svm; got "
            f"{given.__module__}.{given.__name__}. From a pipeline take its last step, and from "
            "a search its best_estimator_"
        )
    state = state_from_sklearn(estimator)
    twin = kind(probability=state["model"].parts()["calibration"] is not None)
    twin.set_params(**shared_parameters(estimator.get_params(deep=False), twin))
    twin._restore(state)
    return twin
