"""Exact leave-one-out."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import is_outlier_detector, is_regressor

from svmrs import _core
from svmrs._data.containers import pair_rows
from svmrs._data.types import Features, Floats, Labels
from svmrs._progress import OnProgress
from svmrs.estimators._base import BaseSVM
from svmrs.selection._grid import HeldOut
from svmrs.selection._prepared import Prepared, join, warn_of_unconverged
from svmrs.selection._stand_in import stand_in

if TYPE_CHECKING:
    from svmrs._core import _Output


@dataclass(frozen=True, eq=False)
class LeaveOneOutResult:
    """The prediction for each sample by a model that was trained on all the other samples.

    Attributes
    ----------
    predictions : ndarray of shape (n_samples,)
        The held-out labels or regression values; in novelty detection, +1 and -1.
    errors : ndarray of shape (n_samples,)
        Whether each sample is misclassified, or in novelty detection called an outlier. In
        regression, the residuals ``y - predictions``.
    error : float
        The weighted fraction of errors; in regression, the weighted mean squared error. With
        several outputs, the arrays have a column for each, and this is the mean over them.
    decision_values : ndarray of shape (n_samples,) or (n_samples, n_columns), or None
        The held-out values of ``decision_function``, for scores such as the area under the ROC
        curve. A regressor has none.
    """

    predictions: Labels = field(repr=False)
    errors: NDArray[Any] = field(repr=False)
    error: float
    decision_values: Floats | None = field(default=None, repr=False)


def leave_one_out(
    estimator: BaseSVM,
    X: Features,
    y: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    *,
    decision_values: bool = True,
) -> LeaveOneOutResult:
    """Predict each sample from all the others: the result of one fit per sample, in less time.

    The kernel is fixed: ``gamma="scale"`` is computed once, on all of X. Everything else is as in
    separate fits, ``class_weight="balanced"`` included. With ``preprocess=True`` each sample
    does cost a whole fit, which learns its own preprocessing and "scale".

    Parameters
    ----------
    estimator : SVC, NuSVC, SVR, NuSVR or OneClassSVM
        Its parameters are used, including `n_jobs` and `verbose`. It is not changed.
    X : array-like or sparse matrix of shape (n_samples, n_features)
        The samples; with ``kernel="precomputed"``, their square kernel matrix.
    y : array-like of shape (n_samples,) or (n_samples, n_outputs), default=None
        Class labels or regression targets.
    sample_weight : array-like of shape (n_samples,), default=None
        A sample is left out with all its weight.
    decision_values : bool, default=True
        Whether to compute the held-out decision values. A classifier's labels alone take less
        time, since a bound settles many of them.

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
            f"{type(estimator).__module__}.{type(estimator).__name__}. For a pipeline, transform "
            "X first; for a search, pass its best_estimator_; for a linear SVM, use "
            "kernel='linear'"
        )
    if hasattr(estimator, "support_") and not estimator._knows_training_parameters():
        raise ValueError(
            "this estimator came from a LIBSVM file, which does not record C, nu, epsilon or the "
            "class weights; pass sklearn.base.clone(estimator).set_params(...) with those"
        )
    job = Prepared(estimator, *pair_rows(X, y, sample_weight))
    # The other shortcuts tell only the sign of a decision value.
    is_exact = decision_values or getattr(estimator, "break_ties", False)
    solved: _Output = "decisions" if is_exact else "prediction"
    with job.progress("Leave-one-out") as on_progress, job.naming_columns():
        values, unconverged = _held_out(job, solved, on_progress)
    warn_of_unconverged(unconverged)

    def look_up(output: _Output) -> Floats:
        if output == solved:
            return values
        decoded = _core.selection.decode(job.data, job.params, values.ravel(), output)
        return decoded.reshape(job.count, -1)

    def refuse() -> BaseSVM:
        raise AttributeError("leave-one-out has no single fitted model")

    answering = stand_in(job.estimator, {}, job.purpose(job.classes), job.X, look_up, refuse)
    predictions, decisions = answering.predict(job.X), None
    errors: NDArray[Any]
    if is_regressor(estimator):
        errors = job.y - predictions
    else:
        errors = predictions < 0 if is_outlier_detector(estimator) else predictions != job.y
        decisions = answering.decision_function(job.X) if decision_values else None
    error = np.average(errors.astype(float) ** 2, axis=0, weights=job.weights).mean()
    return LeaveOneOutResult(predictions, errors, float(error), decisions)


def _held_out(job: Prepared, output: _Output, on_progress: OnProgress | None) -> HeldOut:
    """A row of `output` for each sample."""
    everyone = np.arange(job.count)
    splits = ((np.delete(everyone, sample), everyone[[sample]]) for sample in everyone)
    if job.columns:
        parts = []
        for split in splits:
            parts += job.held_out([{}], [split], output)
            if on_progress:
                on_progress(len(parts), job.count, 0, 0, 0)
        return join(parts)
    factors = [job.class_weights(train) or [] for train, _ in splits] if job.is_balanced else None
    values, unconverged = _core.selection.leave_one_out(
        job.data, job.params, factors, output, job.threads, on_progress
    )
    return HeldOut(values.reshape(job.count, -1), unconverged)
