"""The methods that exist only with ``probability=True``."""

from collections.abc import Callable
from types import MethodType
from typing import Any, cast


def missing_probabilities(method: str) -> AttributeError:
    return AttributeError(
        f"{method} is not available when probability=False; pass probability=True, and fit again"
    )


class _NeedsProbability:
    """As scikit-learn's ``available_if``, whose own message would hide the remedy."""

    def __init__(self, method: Callable[..., object]) -> None:
        self.method = method

    def __get__(self, estimator: Any, owner: type | None = None) -> Callable[..., object]:
        if estimator is None:
            return self.method
        if not estimator._wants_probability():
            raise missing_probabilities(self.method.__name__)
        return MethodType(self.method, estimator)


def needs_probability[F: Callable[..., object]](method: F) -> F:
    """Hides a method from ``hasattr`` unless the estimator has ``probability=True``."""
    return cast("F", _NeedsProbability(method))
