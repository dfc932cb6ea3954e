"""Estimators that choose their parameters by cross-validation."""

from typing import ClassVar, cast

from sklearn.base import ClassifierMixin, RegressorMixin

from svmrs._data.types import Features, Floats
from svmrs.estimators import SVC, SVR
from svmrs.estimators._base import BaseSVM
from svmrs.estimators._docs import with_method_docs
from svmrs.estimators._probability import needs_probability
from svmrs.selection._axes import Axis
from svmrs.selection._base import BaseSearch, with_estimator_parameters
from svmrs.selection._docs import with_search_docs


@with_search_docs
@with_estimator_parameters
class SVCCV(ClassifierMixin, BaseSearch):
    """`SVC` with C and gamma chosen by cross-validation.

    Parameters
    ----------
    {Cs}
    loss, class_weight, multi_class, decision_function_shape, break_ties
        As for `SVC`. "balanced" weights are computed in each fold.
    {supervised_parameters}
    {search_parameters}

    Attributes
    ----------
    {search_attributes}

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from svmrs import SVCCV
    >>> SVCCV(Cs=[0.01, 1, 1000], gammas=[0.1]).fit(*load_iris(return_X_y=True)).best_params_
    {{'C': 1, 'gamma': 0.1}}
    """

    Cs: Axis = None
    gammas: Axis = None

    _estimator_class: ClassVar[type[BaseSVM]] = SVC

    score = BaseSearch.score
    __sklearn_tags__ = BaseSearch.__sklearn_tags__

    def _classifier(self) -> SVC:
        return cast("SVC", self._best())

    @with_method_docs
    def decision_function(self, X: Features) -> Floats:
        """Evaluate the decision functions of `best_estimator_`.

        {samples}

        Returns
        -------
        ndarray of shape (n_samples,), (n_samples, n_classes) or (n_samples, n_pairs)
            As from `SVC.decision_function`.
        """
        return self._classifier().decision_function(X)

    @needs_probability
    @with_method_docs
    def predict_proba(self, X: Features) -> Floats:
        """Estimate each class's probability. Needs ``probability=True``.

        {samples}

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            A column for each of `classes_`.
        """
        probabilities: Floats = self._classifier().predict_proba(X)
        return probabilities

    @needs_probability
    @with_method_docs
    def predict_log_proba(self, X: Features) -> Floats:
        """The logarithm of `predict_proba`.

        {samples}

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            A column for each of `classes_`.
        """
        logarithms: Floats = self._classifier().predict_log_proba(X)
        return logarithms


@with_search_docs
@with_estimator_parameters
class SVRCV(RegressorMixin, BaseSearch):
    """`SVR` with C, epsilon and gamma chosen by cross-validation.

    Parameters
    ----------
    {Cs}
    epsilons : int or array-like, default=None
        The values of epsilon to try, or how many. By default the search starts with 3, from 0.01 to
        0.32 standard deviations of y.
    {supervised_parameters}
    {search_parameters}

    Attributes
    ----------
    {search_attributes}

    Examples
    --------
    >>> from svmrs import SVRCV
    >>> X, y = [[x] for x in range(20)], [3 * x for x in range(20)]
    >>> SVRCV(kernel="linear").fit(X, y).predict([[30]]).round().tolist()
    [90.0]
    """

    Cs: Axis = None
    gammas: Axis = None
    epsilons: Axis = None

    _estimator_class: ClassVar[type[BaseSVM]] = SVR

    score = BaseSearch.score
