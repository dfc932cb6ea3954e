"""Novelty detection."""

import warnings
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import OutlierMixin

from svmrs._data.types import Features, Floats
from svmrs.estimators._base import BaseSVM
from svmrs.estimators._docs import with_method_docs, with_shared_docs
from svmrs.estimators._probability import needs_probability

if TYPE_CHECKING:
    from svmrs._core import _Parts, _Reports


@with_shared_docs
@dataclass(kw_only=True, repr=False, eq=False)
class OneClassSVM(OutlierMixin, BaseSVM):
    """Outlier and novelty detection: learn a region that holds most of the training set.

    Parameters
    ----------
    nu : float, default=0.5
        An upper bound on the fraction of training samples that are called outliers, and a lower
        bound on the fraction of support vectors.
    {parameters}

    Attributes
    ----------
    offset_ : ndarray of shape (1,)
        The threshold: ``decision_function = score_samples - offset_``.
    {attributes}

    Examples
    --------
    >>> from svmrs import OneClassSVM
    >>> OneClassSVM(nu=0.1, gamma=0.1).fit([[0], [1], [2]]).predict([[1], [9]]).tolist()
    [1, -1]
    """

    nu: float = 0.5

    _formulation: ClassVar[str] = "one_class"

    def fit(self, X: Features, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Train on X. If this fails or is interrupted, the estimator stays as it was.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The samples; with ``kernel="precomputed"``, their square kernel matrix.
        y : ignored
            Present for pipelines.
        sample_weight : array-like of shape (n_samples,), default=None
            Weight k counts a sample k times, and 0 leaves it out.

        Returns
        -------
        self
        """
        super().fit(X, None, sample_weight)
        if self._wants_probability() and not self._is_calibrated and not self.fit_status_:
            message = (
                "cannot calibrate probabilities with fewer than 5 samples on a side of the boundary"
            )
            warnings.warn(f"{message}; add samples, or move nu towards 0.5", stacklevel=2)
        return self

    def _encode_targets(self, y: object, count: int, weights: Floats | None) -> tuple[Floats, None]:
        return np.empty(0), None

    def _adopt_particulars(self, parts: _Parts, reports: _Reports) -> None:
        self.offset_ = -self.intercept_

    @with_method_docs
    def decision_function(self, X: Features) -> Floats:
        """Evaluate the decision function, which is negative for an outlier.

        {samples}

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        return self._apply(X, "decisions")[:, 0]

    @with_method_docs
    def score_samples(self, X: Features) -> Floats:
        """`decision_function` without its constant: the higher, the more normal.

        {samples}

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        return self.decision_function(X) + self.offset_

    @with_method_docs
    def predict(self, X: Features) -> NDArray[np.intp]:
        """-1 for each outlier, and +1 for each sample inside the boundary or on it.

        {samples}

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        return self._apply(X, "prediction")[:, 0].astype(np.intp)

    @needs_probability
    @with_method_docs
    def predict_proba(self, X: Features) -> Floats:
        """Estimate the probability of being an outlier, as LIBSVM does. Needs ``probability=True``.

        {samples}

        Returns
        -------
        ndarray of shape (n_samples, 2)
            The probability of an outlier and then of an inlier, in steps of a tenth.
        """
        return self._probabilities(X)
