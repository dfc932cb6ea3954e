"""What a model file records of its training. The commands read it too, without scikit-learn."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import numpy as np

from svmrs import _core
from svmrs._data.matrices import count_samples
from svmrs._data.types import Features
from svmrs._state import check_version
from svmrs.exchange._values import decode, encode

# The metadata's one key, which tells it from the text of a Rust program.
_KEY = "svmrs.estimator"


def write_metadata(
    version: int,
    parameters: Mapping[str, object],
    attributes: Mapping[str, object],
    support_samples: Features | None,
) -> str:
    """The text that `read_metadata` reads."""
    contents = {
        "version": version,
        "parameters": _encoded(parameters),
        "attributes": _encoded(attributes),
        **_encoded({"support_samples": support_samples}),
    }
    return json.dumps({_KEY: contents}, allow_nan=False, separators=(",", ":"))


def _encoded(values: Mapping[str, object]) -> dict[str, object]:
    result = {}
    for name, value in values.items():
        try:
            result[name] = encode(value)
        except TypeError as error:
            message = f"cannot save {name}: {error}; convert it, or pickle the estimator"
            raise ValueError(message) from None
    return result


def read_metadata(model: _core.Model, text: str | None, file: str) -> Metadata | None:
    """What an estimator saved beside its model, or None if something else wrote the file."""
    return Metadata(model, text, file) if text and text.startswith(f'{{"{_KEY}"') else None


class Metadata:
    """An estimator's parameters and attributes, checked against its model."""

    def __init__(self, model: _core.Model, text: str, file: str) -> None:
        self._parts, self._file = model.parts(), file
        with self._checking():
            contents = json.loads(text)[_KEY]
            version = int(contents["version"])
        check_version(version, file)
        with self._checking():
            self.parameters, self.attributes = (
                {key: decode(value) for key, value in contents[part].items()}
                for part in ("parameters", "attributes")
            )
            self._support_samples = contents["support_samples"]
            self._check_attributes()

    @property
    def has_callable_kernel(self) -> bool:
        return self._support_samples is not None

    def support_samples(self) -> Features:
        """The support vectors as the callable kernel takes them."""
        with self._checking():
            samples: Features = decode(self._support_samples)
            count = len(self._parts["support"])
            if self._parts["kernel"] != "precomputed" or count_samples(samples) != count:
                raise ValueError("the support samples do not match its support vectors")
        return samples

    def _check_attributes(self) -> None:
        attributes = self.attributes
        classes, width = len(self._parts["labels"]), self._parts["features"]
        if attributes.get("classes_", np.empty(0)).shape != (classes,):
            raise ValueError(f"classes_ does not match its {classes} classes")
        if "class_weight_" in attributes and attributes["class_weight_"].dtype.kind not in "iuf":
            raise ValueError("class_weight_ does not hold numbers")
        if preprocessor := attributes.get("preprocessor_"):
            if not self.has_callable_kernel and preprocessor.n_features_out != width:
                raise ValueError(f"the preprocessing does not match its {width} features")
            targets = len(self._parts["intercepts"])
            shape = (targets,) if self._parts["purpose"] == "multi_regress" else ()
            if preprocessor.target_scale.shape != shape:
                raise ValueError("the preprocessing does not match its targets")
            width = preprocessor.schema.width
        if not self.has_callable_kernel and attributes["n_features_in_"] != width:
            raise ValueError(f"n_features_in_ does not match its {width} features")
        if "feature_names_in_" in attributes and attributes["feature_names_in_"].shape != (width,):
            raise ValueError(f"feature_names_in_ does not match its {width} features")

    @contextmanager
    def _checking(self) -> Iterator[None]:
        inconsistent = f"{self._file}: the model is inconsistent"
        try:
            yield
        except (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError) as error:
            raise ValueError(f"{inconsistent}: its metadata cannot be read ({error!r})") from error
        except ValueError as error:
            raise ValueError(f"{inconsistent}: {error}") from error


def formulation_parameters(model: _core.Model) -> dict[str, object]:
    """The loss, nu, C and epsilon, as far as the model itself records them."""
    known: dict[str, object] = {}
    if model.squared_hinge:
        known["loss"] = "squared_hinge"
    if model.nu is not None:
        known["nu"] = model.nu
    if model.has_reports:
        reports = model.reports()
        known |= {"C": float(reports["C"][0]), "epsilon": float(reports["epsilon"][0])}
    return known


def is_linear_file(text: str | None, saved: Metadata | None) -> bool:
    """Whether LIBLINEAR or a linear estimator wrote the file that has this metadata."""
    return "kernel" not in saved.parameters if saved else (text or "").startswith("liblinear ")


def liblinear_parameters(text: str | None) -> dict[str, object]:
    """The parameters that the core noted of a LIBLINEAR file."""
    _, solver, bias = (text or "").split()
    known: dict[str, object] = {"fit_intercept": float(bias) > 0}
    if float(bias) > 0:
        known["intercept_scaling"] = float(bias)
    if solver == "MCSVM_CS":
        return known | {"multi_class": "crammer_singer"}
    loss = "epsilon_insensitive" if "SVR" in solver else "hinge"
    known["loss"] = f"squared_{loss}" if "L2LOSS" in solver else loss
    return known | {"penalty": "l1"} if solver.startswith("L1R") else known
