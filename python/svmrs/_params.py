"""The training parameters that the core takes. It checks their values, and refuses other keys."""

from collections.abc import Mapping
from typing import Required, TypedDict, cast

from svmrs import _core
from svmrs._data.types import KernelFunction


class Params(TypedDict, total=False):
    """The formulation needs those of C, nu and epsilon that it has. The others have defaults."""

    formulation: Required[str]
    C: float
    nu: float
    epsilon: float
    loss: str
    multi_class: str
    kernel: str | KernelFunction
    gamma: str | float
    coef0: float
    degree: int
    tol: float
    shrinking: bool
    cache_size: float
    max_iter: int
    max_time: float | None
    probability: bool
    seed: int


def select_params(values: Mapping[str, object]) -> Params:
    """The core's among an estimator's parameters, which include some that only Python reads."""
    return cast("Params", {name: values[name] for name in _core.PARAMETERS if name in values})


def with_values(params: Params, values: Mapping[str, object]) -> Params:
    """A copy with some values replaced, such as those of a grid point."""
    return cast("Params", {**params, **values})
