"""The state of a fitted estimator, as files and pickles carry it from release to release.

Every other fitted attribute is derived from the model again, so those are free to change.
"""

from collections.abc import Mapping
from typing import Any, TypedDict

from svmrs import _core
from svmrs._data.types import Features, KernelFunction

STATE_VERSION = 2
# What a model alone does not give: facts of the training set, and of another program's solver.
_ATTRIBUTES = (
    "class_weight_",
    "classes_",
    "feature_names_in_",
    "fit_status_",
    "n_features_in_",
    "n_iter_",
    "preprocessor_",
    "rho_",
    "shape_fit_",
    "target_names_",
)


class FittedState(TypedDict):
    model: _core.Model
    attributes: dict[str, Any]
    # A callable kernel, and the support vectors as it takes them.
    callable: tuple[KernelFunction, Features] | None


def learned_attributes(variables: Mapping[str, object]) -> dict[str, object]:
    """Those of an estimator's variables that belong in its state."""
    return {name: variables[name] for name in _ATTRIBUTES if name in variables}


def check_version(version: int, source: str) -> None:
    if version > STATE_VERSION:
        raise ValueError(
            f"{source} is newer than this release: its estimator has state version {version}, "
            f"and this one reads up to {STATE_VERSION}; upgrade svmrs"
        )
