"""Fitted estimators to and from files, LIBSVM and scikit-learn."""

from typing import TYPE_CHECKING

from svmrs._lazy import on_first_use

__all__ = ["from_sklearn", "load"]

if TYPE_CHECKING:
    from svmrs.exchange._files import load
    from svmrs.exchange._sklearn import from_sklearn
else:
    # The commands use `_metadata`, and must not load scikit-learn.
    __getattr__ = on_first_use(__name__, from_sklearn="_sklearn", load="_files")
