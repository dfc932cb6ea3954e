"""Linear support vector classification."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Self, cast

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags

from svmrs import _core
from svmrs._config import thread_count
from svmrs._data.checks import validate_classes, validate_columns, without_negatives
from svmrs._data.containers import is_sparse, to_csr
from svmrs._data.frames import naming_columns
from svmrs._data.matrices import Matrix
from svmrs._data.types import Features, Floats, Labels
from svmrs.estimators._class_weights import ClassWeight, factors_by_class, factors_by_label
from svmrs.estimators._docs import with_method_docs
from svmrs.estimators._mixins import Classifier
from svmrs.estimators._probability import needs_probability
from svmrs.linear._base import BaseLinear
from svmrs.linear._docs import with_linear_docs
from svmrs.linear._path import best_classes

if TYPE_CHECKING:
    from svmrs._core.linear import _LinearParts


@with_linear_docs
@dataclass(kw_only=True, repr=False, eq=False)
class LinearSVC(Classifier, BaseLinear):
    """Linear support vector classification: minimise penalty(w) + C sum(loss).

    It solves the problem of scikit-learn's ``LinearSVC`` and of LIBLINEAR, to a certified accuracy.

    Parameters
    ----------
    penalty : {{"l2", "l1"}}, default="l2"
        1/2 |w|^2, or the sum of absolute weights, which makes many of them 0. "l1" needs the
        squared hinge.
    loss : {{"squared_hinge", "hinge"}}, default="squared_hinge"
        The hinge is max(0, 1 - y f(x)).
    multi_class : {{"ovr", "crammer_singer"}}, default="ovr"
        One problem for each class against the rest; or Crammer and Singer's one problem for all
        classes, which ignores `penalty` and `loss`.
    class_weight : dict, list of dicts or "balanced", default=None
        Multiplies C for each class. "balanced" gives every class the same total weight. With
        multilabel y, pass a dict with the keys 0 and 1, or a list of one such dict per label.
    probability : bool, default=False
        Whether to enable `predict_proba`. It is calibrated by cross-validation, which takes five
        more fits.
    {parameters}

    Attributes
    ----------
    coef_ : ndarray of shape (1, n_features) or (n_classes, n_features)
        The features' weights. With two classes there is one row, which is positive for the second.
    intercept_ : ndarray of shape (1,) or (n_classes,)
        The constant of each decision function, or 0.0 without `fit_intercept`. With three or more
        classes, a class whose samples all have weight 0 gets -1e30, and is never predicted.
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted. With several labels for each sample, the columns' numbers.
    probA_, probB_ : ndarray of shape (1,) or (n_classes,)
        The parameters of each function's sigmoid 1 / (1 + exp(A f + B)); empty without
        `probability`.
    {attributes}

    Examples
    --------
    >>> from svmrs import LinearSVC
    >>> model = LinearSVC().fit([[0], [1], [4], [5]], ["low", "low", "high", "high"])
    >>> model.predict([[4.5]]).tolist()
    ['high']
    """

    penalty: str = field(default="l2", kw_only=False)
    loss: str = field(default="squared_hinge", kw_only=False)
    multi_class: str = "ovr"
    class_weight: ClassWeight = None
    probability: bool = False

    _formulation: ClassVar[str] = "c_svc"
    _is_multilabel = False

    def _encode_targets(
        self, y: ArrayLike | None, count: int, weights: Floats | None
    ) -> tuple[Floats, list[float]]:
        if (present := validate_columns(y, count)) is not None:
            self._is_multilabel = True
            return present, factors_by_label(self.class_weight, present, weights).ravel().tolist()
        self.classes_, codes = validate_classes(self, y, count)
        factors = factors_by_class(self.class_weight, self.classes_, codes, weights)
        return codes.astype(np.float64), without_negatives(factors, "class_weight").tolist()

    def _adopt(self, parts: _LinearParts) -> None:
        super()._adopt(parts)
        self.probA_, self.probB_ = np.reshape(parts["sigmoids"], (-1, 2)).T.copy()
        if parts["is_multilabel"]:
            self._is_multilabel, self.classes_ = True, np.arange(len(parts["intercepts"]))

    def _parts(self) -> _LinearParts:
        parts = super()._parts()
        parts["is_multilabel"] = self._is_multilabel
        if not self._is_multilabel:
            parts["labels"] = list(map(float, range(max(len(parts["intercepts"]), 2))))
        if hasattr(self, "probA_"):
            parts["sigmoids"] = list(zip(self.probA_, self.probB_, strict=True))
        return parts

    @with_method_docs
    def decision_function(self, X: Features) -> Floats:
        """Evaluate the decision functions.

        {linear_samples}

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_classes)
            With two classes, one value, positive for the second. Otherwise one for each class or
            label.
        """
        values = self._apply(X, "decisions")
        return values if values.shape[1] > 1 else values[:, 0]

    @with_method_docs
    def predict(self, X: Features) -> Labels:
        """Give each sample the class whose decision value is highest.

        {linear_samples}

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_outputs)
            With several labels, 1 or 0 for each.
        """
        values = self._apply(X, "decisions")
        if self._is_multilabel:
            return (values > 0).astype(np.int64)
        labels: Labels = self.classes_[best_classes(values)]
        return labels

    @needs_probability
    @with_method_docs
    def predict_proba(self, X: Features) -> Floats:
        """Estimate each class's probability. Needs ``probability=True``.

        {linear_samples}

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            Near a boundary the most probable class may differ from the one that `predict` gives.
            With several labels, each has its own probability, so a row need not sum to 1.
        """
        return self._apply(X, "probabilities")

    @needs_probability
    @with_method_docs
    def predict_log_proba(self, X: Features) -> Floats:
        """The logarithm of `predict_proba`.

        {linear_samples}

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
        """
        with np.errstate(divide="ignore"):
            return np.log(self._apply(X, "probabilities"))

    def _probabilities(self, X: Features) -> Floats:
        parts = self._parts()
        if not parts["sigmoids"]:
            raise NotFittedError(
                "the model was fitted with probability=False; pass probability=True, and fit again"
            )
        values = _core.linear.probabilities(self._samples(X), parts, thread_count(self.n_jobs))
        return values.reshape(-1, len(self.classes_))

    def sparsify(self) -> Self:
        """Make `coef_` a sparse matrix, which saves memory after ``penalty="l1"``.

        Returns
        -------
        self
        """
        self._weights()
        self.coef_ = to_csr(self.coef_)
        return self

    def densify(self) -> Self:
        """Make `coef_` an array again, with which predictions are quickest.

        Returns
        -------
        self
        """
        self._weights()
        self.coef_ = (
            np.asfortranarray(self.coef_.toarray()) if is_sparse(self.coef_) else self.coef_
        )
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = self.multi_class != "crammer_singer"
        return tags


def l1_min_c(
    X: Features,
    y: ArrayLike,
    *,
    loss: str = "squared_hinge",
    fit_intercept: bool = True,
    intercept_scaling: float = 1.0,
) -> float:
    """The highest C at which ``penalty="l1"`` makes every weight 0.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_samples, n_features)
        The samples.
    y : array-like of shape (n_samples,) or (n_samples, n_outputs)
        Their labels.
    loss : {"squared_hinge", "log"}, default="squared_hinge"
        "log" gives the bound for scikit-learn's ``LogisticRegression``.
    fit_intercept : bool, default=True
        As for `LinearSVC`.
    intercept_scaling : float, default=1.0
        As for `LinearSVC`.

    Returns
    -------
    float
        Only a larger C gives a model with any non-zero weight.

    Examples
    --------
    >>> from svmrs import l1_min_c
    >>> l1_min_c([[-1], [-2], [3], [4]], [0, 0, 1, 1])
    0.05
    """
    if loss not in ("squared_hinge", "log"):
        raise ValueError(f"loss must be 'squared_hinge' or 'log'; got {loss!r}")
    if fit_intercept and not 0 < intercept_scaling < np.inf:
        raise ValueError(
            f"intercept_scaling must be positive and finite; got {intercept_scaling!r}"
        )
    data = LinearSVC()._training_data(X, y, None)
    with naming_columns(None, X):
        # The core's error gives the row and the column of a value that is not finite.
        width = np.shape(cast("Any", data.X))[1]
        _core.linear.decisions(cast("Matrix", data.samples), np.zeros(width), np.zeros(1), None)
    slope = steepest_slope(data.X, data.targets, intercept_scaling * fit_intercept)
    if slope == 0:
        raise ValueError(
            "penalty='l1' makes every weight 0 at any C, because no feature tells the classes "
            "apart; check X and y"
        )
    return (1 if loss == "squared_hinge" else 4) / slope


def steepest_slope(X: Any, targets: Floats, bias: float) -> float:
    """The largest partial derivative of the squared hinge at w = 0, over all functions."""
    if targets.ndim == 1:
        count = len(targets)
        targets = to_csr((np.ones(count), targets.astype(np.intp), np.arange(count + 1)))
    # Each sum of y x is twice that over the positive samples, less that over all.
    ones = np.ones(X.shape[0])
    positive = targets.T @ X
    sums = 2 * (positive.toarray() if is_sparse(positive) else positive) - ones @ X
    return 2 * float(max(np.abs(sums).max(), bias * np.abs(2 * ones @ targets - len(ones)).max()))
