"""A `FittedState` to and from model files and scikit-learn. Its modules know no estimator."""

from typing import TYPE_CHECKING

from svmrs._lazy import on_first_use

__all__ = ["from_sklearn", "load"]

if TYPE_CHECKING:
    from svmrs._loading import from_sklearn, load
else:
    # These two make estimators, so are defined above them, but were released under this name too.
    __getattr__ = on_first_use(__name__, from_sklearn="._loading", load="._loading")
