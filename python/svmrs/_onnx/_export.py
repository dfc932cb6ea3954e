"""The graph's outputs, for each kind of model."""

import json
from typing import Any

import numpy as np
from onnx import ModelProto

from svmrs import _core
from svmrs._data.types import Labels
from svmrs._decoding import breaks_ties
from svmrs._onnx import _pairs
from svmrs._onnx._features import features
from svmrs._onnx._graph import Graph, Tensor, join
from svmrs._onnx._kernels import decision_values
from svmrs.exchange._sklearn import _exported_width


def to_onnx(estimator: Any, n_features: int | None = None) -> ModelProto:
    """See `BaseSVM.to_onnx`."""
    model = estimator._fitted_model()
    if "_callable" in vars(estimator):
        raise ValueError(
            "ONNX cannot hold a callable kernel; use a built-in one, or fit with "
            "kernel='precomputed' and give the graph kernel values"
        )
    graph, preprocessor = Graph(), getattr(estimator, "preprocessor_", None)
    width = _exported_width(model, estimator.n_features_in_, n_features)
    X = features(graph, width, getattr(estimator, "feature_names_in_", None), preprocessor)
    values = decision_values(model, X, preprocessor.n_features_out if preprocessor else width)
    _OUTPUTS[model.parts()["purpose"]](estimator, model, values)
    metadata = {}
    if hasattr(estimator, "classes_"):
        metadata["classes"] = json.dumps(_labels(estimator.classes_).tolist())
    return graph.finish(type(estimator).__name__, metadata)


def _labels(classes: Labels) -> Labels:
    """Numbers and booleans stay as they are, and anything else becomes text."""
    return classes if classes.dtype.kind in "biuf" else classes.astype(str).astype(object)


def _output_labels(places: Tensor, classes: Labels) -> None:
    labels = _labels(classes)
    places.graph.output("prediction", places.graph.node("Gather", labels, places), labels.dtype)


def _output_floats(name: str, values: Tensor, width: int | None) -> None:
    """A matrix, or with no `width` its only column."""
    if width is None:
        values.graph.output(name, values.columns(0), np.float64)
    else:
        values.graph.output(name, values, np.float64, width)


def _argmax(scores: Tensor) -> Tensor:
    return scores.apply("ArgMax", axis=1, keepdims=0)


def _regression(estimator: Any, model: _core.Model, values: Tensor) -> None:
    if preprocessor := getattr(estimator, "preprocessor_", None):
        values = values * preprocessor.target_scale + preprocessor.target_offset
    parts = model.parts()
    width = None if parts["purpose"] == "regress" else len(parts["intercepts"])
    _output_floats("prediction", values, width)


def _novelty(estimator: Any, model: _core.Model, values: Tensor) -> None:
    is_inside = values >= 0.0 if model.rules == "svmrs" else values > 0.0
    _output_labels(is_inside.columns(0).cast(np.int64), np.array([-1, 1]))
    _output_floats("decision_values", values, None)
    if marks := model.parts()["calibration"]:
        passed = (values >= np.array(marks)).cast().sum(1, keep=True)
        inlier = (passed / float(len(marks))).apply("Max", 0.001).apply("Min", 0.999)
        _output_floats("probabilities", join([1.0 - inlier, inlier], values.graph), 2)


def _one_vs_one(estimator: Any, model: _core.Model, values: Tensor) -> None:
    parts, classes = model.parts(), len(estimator.classes_)
    if classes == 1:
        raise ValueError("the model has a single class, so there is nothing to export")
    if breaks_ties(estimator.break_ties, classes):
        _output_labels(_argmax(_pairs.class_scores(values, classes)), estimator.classes_)
    else:
        _output_labels(_pairs.winner(values, model.class_order), estimator.classes_)
    if classes == 2:
        _output_floats("decision_values", values * -1.0, None)
    elif estimator.decision_function_shape == "ovr":
        _output_floats("decision_values", _pairs.class_scores(values, classes), classes)
    else:
        _output_floats("decision_values", values, len(parts["intercepts"]))
    if parts["calibration"] is not None:
        keeps_all = model.rules != "svmrs" or not len(parts["support"])
        live = [each for each in model.class_order if keeps_all or parts["counts"][each]]
        wins = _pairs.platt(values, estimator.probA_, estimator.probB_)
        shares = _pairs.couple(wins, classes, live, always_iterate=model.rules == "scikit-learn")
        _output_floats("probabilities", shares, classes)


def _one_vs_rest(estimator: Any, model: _core.Model, values: Tensor) -> None:
    classes = len(estimator.classes_)
    _output_labels(_argmax(values), estimator.classes_)
    _output_floats("decision_values", values, classes)
    if len(estimator.probA_):
        wins = _pairs.platt(values, estimator.probA_, estimator.probB_)
        _output_floats("probabilities", wins / wins.sum(1, keep=True), classes)


def _multilabel(estimator: Any, model: _core.Model, values: Tensor) -> None:
    labels = len(estimator.classes_)
    values.graph.output("prediction", (values > 0.0).cast(np.int64), np.int64, labels)
    _output_floats("decision_values", values, labels)
    if len(estimator.probA_):
        wins = _pairs.platt(values, estimator.probA_, estimator.probB_)
        _output_floats("probabilities", wins, labels)


_OUTPUTS = {
    "classify": _one_vs_one,
    "one_vs_rest": _one_vs_rest,
    "multilabel": _multilabel,
    "regress": _regression,
    "multi_regress": _regression,
    "detect_novelty": _novelty,
}
