"""Making a fitted model smaller and quicker, with a reduced set of vectors."""

from copy import copy
from dataclasses import dataclass
from functools import partial
from numbers import Integral
from typing import Any, cast

import numpy as np
from sklearn.base import clone, is_regressor

from svmrs import _core
from svmrs._config import thread_count
from svmrs._data.checks import prediction_samples
from svmrs._data.containers import from_matrix
from svmrs._data.frames import naming_columns
from svmrs._data.matrices import Matrix, to_matrix
from svmrs._data.types import Features, Floats
from svmrs._decoding import predict_labels
from svmrs.estimators._base import BaseSVM

__all__ = ["Compression", "compress"]

_USUAL_SHRINKAGE = 10
# They describe the solution of the training problem, which a reduced set is not.
_OF_TRAINING = ("fit_status_", "n_iter_", "rho_", "shape_fit_")
# The most samples, and the most decision values, that the two models are compared on.
_COMPARED_SAMPLES = 10_000
_COMPARED_VALUES = 1 << 24


@dataclass(frozen=True)
class Compression:
    """How far a compressed model is from the exact one, on the samples that `compress` was given.

    The comparison uses at most 10,000 of those samples, evenly spaced.

    Attributes
    ----------
    n_vectors : int
        The number of support vectors in the compressed model.
    n_exact_vectors : int
        The number of support vectors in the exact model.
    agreement : float or None
        The share of the labels that are the same. It is None for a regressor.
    rms_error : float
        The root mean square difference in a regressor's predictions, or else in the decision
        values: with several classes, those of all the pairs.
    max_error : float
        The largest such difference.
    """

    n_vectors: int
    n_exact_vectors: int
    agreement: float | None
    rms_error: float
    max_error: float

    def __str__(self) -> str:
        sizes = f"{self.n_vectors} vectors instead of {self.n_exact_vectors}"
        errors = f"differ by {self.rms_error:.3g} (root mean square), at most {self.max_error:.3g}"
        if self.agreement is None:
            return f"{sizes}; predictions {errors}"
        return f"{sizes}; {self.agreement:.2%} of labels agree; decision values {errors}"


def compress(model: Any, X: Features, n_vectors: int | None = None) -> Any:
    """Approximate a fitted model with fewer vectors, so that it is smaller and predicts faster.

    It keeps the support vectors that best span the decision functions, and fits their coefficients
    to the exact model's values. A linear kernel is replaced by its weights, which loses nothing.

    Parameters
    ----------
    model : fitted svmrs estimator
        Or a search that has refitted one. It is not changed.
    X : array-like or sparse matrix of shape (n_samples, n_features)
        Samples like those that it will predict, such as its training set. No labels are needed.
    n_vectors : int, default=None
        The most vectors to keep. By default, a tenth of them, but at least one for each class.

    Returns
    -------
    estimator
        A fitted estimator of the same kind. Its ``compression_`` is a `Compression`, which says
        how far it is from `model` on X.

    Examples
    --------
    >>> from sklearn.datasets import make_moons
    >>> from svmrs import SVC, compress
    >>> X, y = make_moons(1000, noise=0.3, random_state=0)
    >>> small = compress(SVC().fit(X, y), X, n_vectors=20)
    >>> len(small.support_), small.compression_.agreement > 0.99
    (20, True)
    """
    if not (n_vectors is None or (isinstance(n_vectors, Integral) and n_vectors > 0)):
        raise ValueError(f"n_vectors must be a positive integer or None; got {n_vectors!r}")
    exact = getattr(model, "best_estimator_", model)
    if hasattr(exact, "refit"):
        raise TypeError("the search has no model to compress; fit it with refit=True")
    if not isinstance(exact, BaseSVM):
        raise TypeError(
            "expected a kernel estimator of svmrs, or a search that has refitted one; got "
            f"{type(exact).__name__}. For a pipeline, compress the last step on transformed X. "
            "LinearSVC and LinearSVR hold only their weights, so they need no compression"
        )
    state = exact._fitted_state()
    if state["callable"]:
        raise ValueError("a callable kernel cannot be compressed; use a built-in one")
    samples = cast("Matrix", prediction_samples(exact, X, None, state["model"].any_width)[1])
    most = min(int(n_vectors or _usual_size(exact)), len(exact.support_))
    with naming_columns(exact, X):
        reduced = _core.compress(state["model"], samples, most, thread_count(exact.n_jobs))
        comparison = _compare(exact, reduced, samples)
    attributes = {k: copy(v) for k, v in state["attributes"].items() if k not in _OF_TRAINING}
    attributes["compression_"] = comparison
    small = clone(exact)
    small._restore({"model": reduced, "attributes": attributes, "callable": None})
    return small


def _usual_size(exact: BaseSVM) -> int:
    if exact._is_linear:
        return len(exact.support_)
    return max(len(exact.support_) // _USUAL_SHRINKAGE, len(exact.n_support_))


def _compare(exact: BaseSVM, reduced: _core.Model, samples: Matrix) -> Compression:
    models, threads = (exact._fitted_model(), reduced), thread_count(exact.n_jobs)
    scale = getattr(vars(exact).get("preprocessor_"), "target_scale", 1.0)
    X = from_matrix(samples)
    count = min(X.shape[0], _COMPARED_SAMPLES, _COMPARED_VALUES // (len(exact.intercept_) + 1) + 1)
    samples = to_matrix(X[np.arange(count) * X.shape[0] // count])
    before, after = (model.apply(samples, "decisions", threads) for model in models)
    errors, agreement = np.abs(after - before) * scale, None
    if not is_regressor(exact):
        agreement = float(np.mean(np.equal(*(_labels(exact, it, samples) for it in models))))
    return Compression(
        n_vectors=len(reduced.parts()["support"]),
        n_exact_vectors=len(exact.support_),
        agreement=agreement,
        rms_error=float(np.sqrt(np.square(errors).sum() / max(errors.size, 1))),
        max_error=float(errors.max(initial=0)),
    )


def _labels(estimator: BaseSVM, model: _core.Model, samples: Matrix) -> Floats:
    apply = partial(model.apply, samples, threads=thread_count(estimator.n_jobs))
    if model.has_outputs:
        return apply("prediction")
    return predict_labels(apply, model.parts()["labels"], getattr(estimator, "break_ties", False))
