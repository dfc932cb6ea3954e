"""Support vector classification."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags

from svmrs._data.checks import validate_classes, validate_columns, without_negatives
from svmrs._data.types import Features, Floats, Labels
from svmrs._decoding import predict_labels
from svmrs._params import Params
from svmrs._state import FittedState
from svmrs.estimators._base import BaseSVM
from svmrs.estimators._class_weights import (
    ClassWeight,
    factors_against_rest,
    factors_by_class,
    factors_by_label,
    is_balanced,
)
from svmrs.estimators._docs import with_method_docs, with_shared_docs
from svmrs.estimators._mixins import Classifier
from svmrs.estimators._probability import needs_probability

if TYPE_CHECKING:
    from svmrs._core import _Parts, _Reports


@dataclass(kw_only=True, repr=False, eq=False)
class BaseSVC(Classifier, BaseSVM):
    """One decision function for each pair of classes, for each class, or for each label."""

    class_weight: ClassWeight = None
    multi_class: str = "ovo"
    decision_function_shape: str = "ovr"
    break_ties: bool = False

    def _core_params(self) -> Params:
        if (shape := self.decision_function_shape) not in ("ovr", "ovo"):
            raise ValueError(f"decision_function_shape must be 'ovr' or 'ovo'; got {shape!r}")
        if shape == "ovo" and self.multi_class == "ovr":
            raise ValueError(
                "decision_function_shape='ovo' asks for values for a pair of classes, but "
                "multi_class='ovr' trains no pairs; set decision_function_shape='ovr'"
            )
        return super()._core_params()

    def _encode_targets(
        self, y: ArrayLike | None, count: int, weights: Floats | None
    ) -> tuple[Floats, list[float]]:
        if (present := validate_columns(y, count)) is not None:
            self.class_weight_ = factors_by_label(self.class_weight, present, weights)
            return present, self.class_weight_.ravel().tolist()
        self.classes_, codes = validate_classes(self, y, count)
        is_against_rest = self.multi_class == "ovr" and len(self.classes_) > 2
        if is_against_rest and is_balanced(self.class_weight):
            self.class_weight_ = factors_against_rest(np.bincount(codes, weights))
        else:
            factors = factors_by_class(self.class_weight, self.classes_, codes, weights)
            self.class_weight_ = without_negatives(factors, "class_weight")
        return codes.astype(np.float64), self.class_weight_.ravel().tolist()

    def _adopt_particulars(self, parts: _Parts, reports: _Reports) -> None:
        self.n_iter_ = reports["steps"]
        self.probA_, self.probB_ = np.reshape(parts["calibration"] or [], (-1, 2)).T.copy()
        if parts["purpose"] == "multilabel":
            self.classes_ = np.arange(len(parts["intercepts"]))

    def _fitted_state(self) -> FittedState:
        state = super()._fitted_state()
        if self._model.purpose == "multilabel":
            # The model gives them, and has no labels that they could stand for.
            del state["attributes"]["classes_"]
        return state

    def _output_particulars(self, index: int) -> tuple[dict[str, object], dict[str, object]]:
        factors = vars(self).get("class_weight_", np.empty(0))
        # Factors by class have no equal between a class and the rest.
        own = factors[index] if factors.ndim == 2 else np.ones(2)
        class_weight = self.class_weight if is_balanced(self.class_weight) else None
        if class_weight is None and (own != 1).any():
            class_weight = dict(enumerate(own.tolist()))
        return {"class_weight": class_weight}, {"classes_": np.arange(2), "class_weight_": own}

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    @with_method_docs
    def decision_function(self, X: Features) -> Floats:
        """Evaluate the decision functions.

        {samples}

        Returns
        -------
        ndarray of shape (n_samples,), (n_samples, n_classes) or (n_samples, n_pairs)
            With two classes, one value, positive for the second. With more, see
            `decision_function_shape`; a pair's value is positive for its first class. With
            several labels or one-vs-rest, each has a value that is positive where it applies.
        """
        if self._fitted_model().has_outputs:
            return self._apply(X, "decisions")
        if len(self.classes_) == 2:
            return -self._apply(X, "decisions")[:, 0]
        by_class = self.decision_function_shape == "ovr"
        return self._apply(X, "class_scores" if by_class else "decisions")

    @with_method_docs
    def predict(self, X: Features) -> Labels:
        """Classify by the pairs' votes, or with one-vs-rest by the highest decision value.

        {samples}

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_outputs)
            With several labels, 1 or 0 for each.
        """
        if self._fitted_model().purpose == "multilabel":
            return self._apply(X, "prediction").astype(np.int64)
        if self.break_ties and self.decision_function_shape == "ovo":
            raise ValueError("break_ties must be False when decision_function_shape is 'ovo'")
        positions = range(len(self.classes_))
        codes = predict_labels(lambda output: self._apply(X, output), positions, self.break_ties)
        labels: Labels = self.classes_[codes.astype(np.intp)]
        return labels

    @needs_probability
    @with_method_docs
    def predict_proba(self, X: Features) -> Floats:
        """Estimate each class's probability. Needs ``probability=True``.

        {samples}

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            Near a boundary the most probable class may differ from the one that `predict` gives.
            With several labels, each has its own probability, so a row need not sum to 1.
        """
        return self._probabilities(X)

    @needs_probability
    @with_method_docs
    def predict_log_proba(self, X: Features) -> Floats:
        """The logarithm of `predict_proba`.

        {samples}

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
        """
        with np.errstate(divide="ignore"):
            return np.log(self._probabilities(X))


@with_shared_docs
@dataclass(kw_only=True, repr=False, eq=False)
class SVC(BaseSVC):
    """C-support vector classification: minimise 1/2 |w|^2 + C sum(slack).

    Parameters
    ----------
    C : float, default=1.0
        The regularisation parameter: the penalty for a sample's slack, which is how far it is on
        the wrong side of its margin. A lower C regularises more. ``inf`` gives a hard margin, and
        raises `NotSeparableError` if the classes cannot be separated.
    loss : {{"hinge", "squared_hinge"}}, default="hinge"
        "squared_hinge" minimises 1/2 |w|^2 + C sum(slack^2). Its coefficients have no upper
        bound, so an outlier pulls in proportion to its slack, and an indefinite kernel such as
        "sigmoid" may leave the problem without a minimum.
    {classifier_parameters}
    {parameters}

    Attributes
    ----------
    {classifier_attributes}
    {attributes}

    Examples
    --------
    >>> from svmrs import SVC
    >>> SVC().fit([[0], [1], [4], [5]], ["low", "low", "high", "high"]).predict([[4.5]]).tolist()
    ['high']
    """

    C: float = 1.0
    loss: str = "hinge"

    _formulation: ClassVar[str] = "c_svc"


@with_shared_docs
@dataclass(kw_only=True, repr=False, eq=False)
class NuSVC(BaseSVC):
    """Nu-support vector classification: `SVC` with a fraction of margin errors in place of C.

    Parameters
    ----------
    nu : float, default=0.5
        An upper bound on the fraction of margin errors, and a lower bound on the fraction of
        support vectors. In every pair of classes, it cannot exceed twice the smaller class's share.
        With multilabel y or one-vs-rest, the same holds for each binary problem.
    {classifier_parameters}
    {parameters}

    Attributes
    ----------
    rho_ : ndarray of shape (n_pairs,)
        The margin variable of minimising 1/2 |w|^2 - nu rho + mean(slack), where each sample needs
        y f(x) >= rho - slack. `decision_function` is that f divided by rho. It is 0 for a pair
        that has no margin. (LIBSVM's files use the name for minus `intercept_`.)
    C_ : ndarray of shape (n_pairs,)
        The C at which `SVC` finds the same decision function: 1 / (m rho), for a pair's m samples.
        It is NaN for a pair that has no margin. A model from a LIBSVM file has neither attribute.
    {classifier_attributes}
    {attributes}

    Examples
    --------
    >>> from svmrs import NuSVC
    >>> NuSVC().fit([[0], [1], [4], [5]], [0, 0, 1, 1]).predict([[4.5]]).tolist()
    [1]
    """

    nu: float = 0.5

    _formulation: ClassVar[str] = "nu_svc"

    def _adopt_particulars(self, parts: _Parts, reports: _Reports) -> None:
        super()._adopt_particulars(parts, reports)
        if not self._model.has_reports:
            return
        # A pair's |coefficients| sum to C nu m, which gives its weight m, and so rho = 1 / (C m).
        coefficients, counts = self._model.function_coefficients()
        pairs = np.repeat(np.arange(len(counts)), counts)
        mass = np.bincount(pairs, np.abs(coefficients), len(counts))
        has_margin = (mass > 0) & (reports["stop"] != "zero_margin")
        self.rho_ = np.divide(self.nu, mass, out=np.zeros(len(mass)), where=has_margin)
        self.C_ = np.where(has_margin, reports["C"], np.nan)
