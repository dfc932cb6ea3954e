"""Estimators that choose their parameters by cross-validation."""

from __future__ import annotations

from typing import Any, ClassVar, TypeVar

from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils.metaestimators import available_if

from svmrs.estimators import SVC, SVR
from svmrs.estimators._base import BaseSVM
from svmrs.selection._base import Axis, BaseSearch, with_estimator_parameters
from svmrs.selection._grid import Floats

_Class = TypeVar("_Class", bound=type)

_SHARED_DOCS = """\
gammas : int or array-like, default=None
        The values of gamma to try, which may include "scale" and "auto"; or how many to take
        from 0.1 to 10 times the "scale" value of all of X, by default 5. Kernels without a gamma
        ignore it.
    cv : int, splitter or iterable of splits, default=None
        As in ``GridSearchCV``: by default 5 folds, not shuffled, and stratified for classes.
    scoring : str or callable, default=None
        Any one scikit-learn scorer; by default, accuracy or R^2.
    refit : bool, default=True
        Whether to train `best_estimator_`, which predictions need.
    kernel, degree, coef0, tol, shrinking, cache_size, probability, random_state
        As for the plain estimator.
    max_iter, max_time, n_jobs, verbose
        Likewise. The limits apply to each problem, and `verbose` shows a progress bar.

    Attributes
    ----------
    best_params_ : dict
        The point with the highest mean score; of equals, the one listed first.
    best_score_ : float
        Its mean score.
    best_index_ : int
        Its place in `cv_results_`.
    best_estimator_ : estimator
        The plain estimator with those parameters, trained on all the samples.
    cv_results_ : dict of arrays
        The parameters, test scores and ranks, under the keys of ``GridSearchCV``.
    scorer_ : callable
        The scorer.
    n_splits_ : int
        The number of splits.
    n_iter_, n_features_in_, feature_names_in_
        As for `best_estimator_`."""


def _with_shared_docs(cls: _Class) -> _Class:
    cls.__doc__ = (cls.__doc__ or "").replace("{shared}", _SHARED_DOCS)
    return cls


def _offers_probability(search: SVCCV) -> bool:
    return search._plain_estimator()._offers_probability()


@_with_shared_docs
@with_estimator_parameters
class SVCCV(ClassifierMixin, BaseSearch):
    """`SVC` with C and gamma chosen by cross-validation.

    Parameters
    ----------
    Cs : int or array-like, default=None
        The values of C to try; or how many to take from 0.1 to 100, by default 7.
    loss, class_weight, decision_function_shape, break_ties
        As for `SVC`. "balanced" weights are computed in each fold.
    {shared}

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from svmrs import SVCCV
    >>> SVCCV(Cs=[0.01, 1], gammas=[0.1]).fit(*load_iris(return_X_y=True)).best_params_
    {'C': 1, 'gamma': 0.1}
    """

    _estimator_class: ClassVar[type[BaseSVM]] = SVC

    score = BaseSearch.score

    def decision_function(self, X: Any) -> Floats:
        """Evaluate the decision functions of `best_estimator_`.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            With ``kernel="precomputed"``, kernel values against the training set.

        Returns
        -------
        ndarray of shape (n_samples,), (n_samples, n_classes) or (n_samples, n_pairs)
            As from `SVC.decision_function`.
        """
        best: SVC = self._best()
        return best.decision_function(X)

    @available_if(_offers_probability)
    def predict_proba(self, X: Any) -> Any:
        """Estimate each class's probability. Needs ``probability=True``.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            With ``kernel="precomputed"``, kernel values against the training set.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            A column for each of `classes_`.
        """
        return self._best().predict_proba(X)

    @available_if(_offers_probability)
    def predict_log_proba(self, X: Any) -> Any:
        """The logarithm of `predict_proba`.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            With ``kernel="precomputed"``, kernel values against the training set.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            A column for each of `classes_`.
        """
        return self._best().predict_log_proba(X)


@_with_shared_docs
@with_estimator_parameters
class SVRCV(RegressorMixin, BaseSearch):
    """`SVR` with C, epsilon and gamma chosen by cross-validation.

    Parameters
    ----------
    Cs : int or array-like, default=None
        The values of C to try; or how many to take from 0.1 to 100 times the standard deviation
        of y, by default 7.
    epsilons : int or array-like, default=None
        Likewise for epsilon, from 0.01 to 0.32 times that deviation, by default 3.
    {shared}

    Examples
    --------
    >>> from svmrs import SVRCV
    >>> X, y = [[x] for x in range(20)], [3 * x for x in range(20)]
    >>> SVRCV(kernel="linear", Cs=[0.001, 10], epsilons=[0.1]).fit(X, y).best_params_
    {'C': 10, 'epsilon': 0.1}
    """

    epsilons: Axis = None

    _estimator_class: ClassVar[type[BaseSVM]] = SVR

    score = BaseSearch.score
