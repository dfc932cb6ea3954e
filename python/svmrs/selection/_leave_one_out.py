"""Exact leave-one-out."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import is_regressor

from svmrs import _core
from svmrs._data.containers import pair_rows
from svmrs._data.types import Features, Floats, Labels
from svmrs._decoding import predict_labels
from svmrs.estimators._base import BaseSVM
from svmrs.selection._prepared import Prepared, warn_of_unconverged

if TYPE_CHECKING:
    from svmrs._core import _Output


@dataclass(frozen=True, eq=False)
class LeaveOneOutResult:
    """What each sample's model, trained on all the other samples, says of it.

    Attributes
    ----------
    predictions : ndarray of shape (n_samples,)
        The held-out labels or regression values; in novelty detection, +1 and -1.
    errors : ndarray of shape (n_samples,)
        Whether each sample is misclassified, or in novelty detection called an outlier. In
        regression, the residuals ``y - predictions``.
    error : float
        The weighted fraction of errors; in regression, the weighted mean squared error.
    """

    predictions: Labels = field(repr=False)
    errors: NDArray[Any] = field(repr=False)
    error: float


def leave_one_out(
    estimator: BaseSVM,
    X: Features,
    y: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
) -> LeaveOneOutResult:
    """Predict each sample from all the others, with the result of one fit for each.

    The kernel is fixed: ``gamma="scale"`` is computed once, on all of X. Everything else is as in
    separate fits, ``class_weight="balanced"`` included.

    Parameters
    ----------
    estimator : SVC, NuSVC, SVR, NuSVR or OneClassSVM
        Gives the parameters, `n_jobs` and `verbose` among them. It is not changed.
    X : array-like or sparse matrix of shape (n_samples, n_features)
        The samples; with ``kernel="precomputed"``, their square kernel matrix.
    y : array-like of shape (n_samples,), default=None
        Class labels or regression targets.
    sample_weight : array-like of shape (n_samples,), default=None
        A sample is left out with all its weight.

    Returns
    -------
    LeaveOneOutResult
        The held-out predictions, and their errors.

    Examples
    --------
    >>> from svmrs import SVC, leave_one_out
    >>> X, y = [[0], [1], [2], [5], [6], [7], [0.5]], [0, 0, 0, 1, 1, 1, 1]
    >>> leave_one_out(SVC(kernel="linear"), X, y).errors.nonzero()[0].tolist()
    [6]
    """
    if not isinstance(estimator, BaseSVM):
        raise TypeError(
            "leave_one_out needs one of svmrs's SVC, NuSVC, SVR, NuSVR and OneClassSVM; got "
            f"{type(estimator).__module__}.{type(estimator).__name__}. For a pipeline, transform X "
            "first; for a search, pass its best_estimator_"
        )
    if hasattr(estimator, "support_") and not estimator._knows_training_parameters():
        raise ValueError(
            "this estimator came from a LIBSVM file, which does not record C, nu, epsilon or the "
            "class weights; pass sklearn.base.clone(estimator).set_params(...) with those"
        )
    job = Prepared(estimator, *pair_rows(X, y, sample_weight))
    class_weights = None
    if job.is_balanced:
        without = (np.arange(job.count) != sample for sample in range(job.count))
        class_weights = [job.class_weights(kept.astype(float)) or [] for kept in without]
    unconverged = 0

    def apply(output: _Output) -> Floats:
        nonlocal unconverged
        with job.progress("Leave-one-out") as on_progress:
            rows, unconverged = _core.selection.leave_one_out(
                job.data, job.params, class_weights, output, job.threads, on_progress
            )
        return rows.reshape(job.count, -1)

    positions = range(0 if job.classes is None else len(job.classes))
    values = predict_labels(apply, positions, getattr(estimator, "break_ties", False))
    warn_of_unconverged(unconverged)
    errors: NDArray[Any]
    if is_regressor(estimator):
        errors = job.data.targets - values
    elif job.classes is None:
        errors, values = values < 0, values.astype(np.intp)
    else:
        errors = values != job.data.targets
    error = float(np.average(errors.astype(float) ** 2, weights=job.data.weights))
    return LeaveOneOutResult(job.decode(values), errors, error)
