"""Novelty detection that chooses its own gamma."""

import warnings
from collections.abc import Sequence
from numbers import Real
from typing import ClassVar, Self, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import OutlierMixin
from sklearn.metrics import get_scorer

from svmrs._data.containers import pair_rows
from svmrs._data.labels import exact_array
from svmrs._data.matrices import count_samples
from svmrs._data.types import Features, Floats
from svmrs.estimators import OneClassSVM
from svmrs.estimators._base import BaseSVM
from svmrs.estimators._docs import with_method_docs
from svmrs.estimators._probability import needs_probability
from svmrs.selection._axes import Axis, Point
from svmrs.selection._base import BaseSearch, with_estimator_parameters
from svmrs.selection._cross_validation import CrossValidation
from svmrs.selection._docs import with_search_docs
from svmrs.selection._prepared import by_rows
from svmrs.selection._scoring import Scoring

# With +1 for a normal sample, this is the share of those that are accepted.
_ACCEPTANCE = "recall"
# The held-out rate may exceed nu by this share of nu (1 - nu), besides its standard error.
_EXCESS = 0.2


@with_search_docs
@with_estimator_parameters
class OneClassSVMCV(OutlierMixin, BaseSearch):
    """`OneClassSVM` with gamma chosen by cross-validation.

    A false alarm is a normal sample that is called an outlier. Without labels, the search takes the
    largest gamma, and so the tightest boundary, whose rate of false alarms on held-out samples is
    near `nu`. If some outliers are labelled, it takes the gamma with the best score.

    Parameters
    ----------
    nu : float, default=0.5
        The rate of false alarms to aim for, such as 0.01.
    gammas : int or array-like, default=None
        The values of gamma to try, or how many to take from 0.03 to 3 times the "scale" value. By
        default the search starts with 9, and adds more for as long as the best is the smallest or
        the largest.
    scoring : str or callable, default=None
        For labelled outliers, any one scikit-learn scorer; by default "roc_auc".
    {search_parameters}

    Attributes
    ----------
    false_alarm_rate_ : float
        The share of the held-out normal samples that were called outliers, at the best gamma.
    offset_ : ndarray of shape (1,)
        As for `best_estimator_`.
    {search_attributes}

    Examples
    --------
    >>> import numpy as np
    >>> from svmrs import OneClassSVMCV
    >>> X = np.random.default_rng(0).normal(size=(500, 2))
    >>> OneClassSVMCV(nu=0.05).fit(X).predict([[0, 0], [4, 4]]).tolist()
    [1, -1]
    """

    gammas: Axis = None

    _estimator_class: ClassVar[type[BaseSVM]] = OneClassSVM
    _default_scoring: ClassVar[str | None] = _ACCEPTANCE

    @with_method_docs
    def fit(
        self,
        X: Features,
        y: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        **params: object,
    ) -> Self:
        """Choose gamma, and train on all the normal samples.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The samples; with ``kernel="precomputed"``, their square kernel matrix.
        y : array-like of shape (n_samples,), default=None
            -1 for each known outlier and +1 for every other sample. The outliers are used only for
            scoring. Without them, the scores are the shares of held-out samples that are accepted.
        {fit_metadata}

        Returns
        -------
        self
            The fitted search.
        """
        params |= {"sample_weight": sample_weight, "groups": groups}
        X, y, *values = pair_rows(X, y, *params.values())
        labels = self._labels(X := by_rows(X), y)
        scoring = self.scoring or ("roc_auc" if (labels < 0).any() else None)
        metadata = dict(zip(params, values, strict=True))
        validation = self._prepare(X, labels, scoring or _ACCEPTANCE, metadata, labels > 0)
        nu, limit = validation.job.params["nu"], _highest_rate(validation)

        def merit(points: Sequence[Point], scores: Floats) -> Floats:
            gammas, rates = [point.get("gamma", 1.0) for point in points], 1 - scores.mean(axis=1)
            if not all(isinstance(gamma, Real) for gamma in gammas):
                raise ValueError(
                    "gammas must be numbers, because the search picks the largest one that is "
                    f"good enough; got {self.gammas!r}"
                )
            return np.where(rates <= limit, gammas, -rates)

        if scoring is None:
            found = validation.explore(self._axes(), merit)
            accepted = found.scores[found.best]
        else:
            found = validation.explore(self._axes())
            weights = validation.job.weights
            metadata = {} if weights is None else {"sample_weight": weights}
            acceptance = Scoring(get_scorer(_ACCEPTANCE), metadata)
            accepted = validation.scores([found.points[found.best]], acceptance)
        rate = 1 - float(accepted.mean())
        if rate > 2 * limit - nu:
            remedy = "Train on more samples, scale the features, or raise nu."
            if scoring is not None:
                remedy = "Set your own threshold on decision_function, or score by 'f1_macro'."
            warnings.warn(
                f"The chosen model calls {rate:.1%} of held-out normal samples outliers, where "
                f"nu is {nu:.1%}. {remedy}",
                stacklevel=2,
            )
        self._adopt(validation, found, false_alarm_rate_=rate)
        return self

    def _labels(self, X: Features, y: ArrayLike | None) -> NDArray[np.intp]:
        """+1 for each normal sample, and -1 for each known outlier."""
        count = count_samples(X) if hasattr(X, "__len__") else len(np.asarray(X))
        labels = np.ones(count, np.intp)
        given = labels if y is None else np.ravel(exact_array(y))
        if given.dtype.kind in "iuf" and np.isin(given, (-1, 1)).all():
            labels = given.astype(np.intp)
        elif self.scoring is None:
            # Pipelines and scikit-learn's checks pass any y to an outlier detector.
            message = "y is ignored; to label outliers, give them -1 and the other samples +1"
            warnings.warn(message, stacklevel=3)
        else:
            raise ValueError("y must be -1 for each known outlier and +1 for every other sample")
        if len(labels) != count:
            raise ValueError(
                f"inconsistent numbers of samples: X has {count}, but y has {len(labels)}"
            )
        if count and (labels < 0).all():
            raise ValueError("y labels every sample an outlier; give the normal ones +1")
        if isinstance(self.scoring, str) and (labels > 0).all():
            raise ValueError(
                f"scoring={self.scoring!r} needs known outliers, marked by -1 in y; without them, "
                "leave scoring as None"
            )
        return labels

    @with_method_docs
    def score(
        self,
        X: Features,
        y: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        **params: object,
    ) -> float:
        """Score `best_estimator_` as the search did.

        {samples}
        y : array-like of shape (n_samples,), default=None
            -1 for each outlier and +1 for every other sample. By default all are normal.
        {score_metadata}

        Returns
        -------
        float
            After a fit without labels, the share of the normal samples that are accepted.
        """
        X, y, sample_weight = pair_rows(X, y, sample_weight)
        X = by_rows(X)
        return super().score(X, self._labels(X, y), sample_weight, **params)

    def _detector(self) -> OneClassSVM:
        return cast("OneClassSVM", self._best())

    @property
    def offset_(self) -> Floats:
        """The threshold: ``decision_function = score_samples - offset_``."""
        offset: Floats = self._detector().offset_
        return offset

    @with_method_docs
    def decision_function(self, X: Features) -> Floats:
        """Evaluate the decision function of `best_estimator_`, which is negative for an outlier.

        {samples}

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        return self._detector().decision_function(X)

    @with_method_docs
    def score_samples(self, X: Features) -> Floats:
        """`decision_function` without its constant: the higher, the more normal.

        {samples}

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        return self._detector().score_samples(X)

    @needs_probability
    @with_method_docs
    def predict_proba(self, X: Features) -> Floats:
        """As `OneClassSVM.predict_proba`. Needs ``probability=True``.

        {samples}

        Returns
        -------
        ndarray of shape (n_samples, 2)
            The probability of an outlier and then of an inlier.
        """
        probabilities: Floats = self._detector().predict_proba(X)
        return probabilities


def _highest_rate(validation: CrossValidation) -> float:
    """The highest held-out rate of false alarms that counts as near nu."""
    nu, job = validation.job.params["nu"], validation.job
    # The core says what is wrong with any other nu.
    if not (isinstance(nu, Real) and 0 < nu <= 1):
        return 1.0
    tested = np.unique(np.concatenate([test for _, test in validation.splits]))
    count = len(tested) if job.weights is None else np.count_nonzero(job.weights[tested])
    return float(nu + _EXCESS * nu * (1 - nu) + np.sqrt(nu * (1 - nu) / max(count, 1)))
