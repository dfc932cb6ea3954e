"""Linear estimators that choose C by cross-validation, along a path of warm starts."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, cast

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin, is_regressor

from svmrs._data.containers import from_matrix
from svmrs._data.matrices import Matrix
from svmrs._progress import OnProgress
from svmrs.estimators._docs import fill_sections
from svmrs.linear._classifier import LinearSVC, steepest_slope
from svmrs.linear._path import best_classes, core_targets, held_out_path, unit_cost
from svmrs.linear._regressor import LinearSVR
from svmrs.selection._axes import Axis, DefaultRange, GridAxis, Point, make_axis
from svmrs.selection._base import BaseSearch, with_estimator_parameters
from svmrs.selection._docs import SEARCH_SECTIONS
from svmrs.selection._estimators import SVCCV
from svmrs.selection._grid import Data, HeldOut, deviation
from svmrs.selection._prepared import Prepared, Split

if TYPE_CHECKING:
    from svmrs._core import _Output

# In units of the C at which one sample weighs as much as the penalty; with L1, of `l1_min_c`.
_L2_COSTS = DefaultRange(7, -2, 1)
_L1_COSTS = DefaultRange(7, 0.5, 3.5)

_PARAMETERS = """
    cv : int, splitter or iterable of splits, default=None
        As in ``GridSearchCV``: by default 5 folds, not shuffled, and stratified for classes.
    scoring : str or callable, default=None
        Any one scikit-learn scorer; by default, accuracy or R^2.
    refit : bool, default=True
        Whether to train `best_estimator_`, which predictions need.
    preprocess : bool, default=False
        As for the plain estimator. Each fold learns it from its own training rows.
    fit_intercept, intercept_scaling, tol, dual, random_state, max_iter, max_time, n_jobs, verbose
        As for the plain estimator.
    """


class PreparedLinear(Prepared):
    """What a linear estimator's fit would hand to the core."""

    def grid(self, axes: Mapping[str, Axis]) -> dict[str, GridAxis]:
        is_l1 = cast("dict[str, object]", self.params).get("penalty") == "l1"
        unit = self._least_l1_cost if is_l1 else self._unit_cost
        return {"C": make_axis("C", axes["C"], _L1_COSTS if is_l1 else _L2_COSTS, unit)}

    def _unit_cost(self) -> float:
        unit = unit_cost(cast("Matrix", self.data.samples), self.weights)
        # The absolute error grows with the targets, and the penalty with their square.
        is_absolute = self.params.get("loss") == "epsilon_insensitive"
        return unit * deviation(self.data) if is_absolute else unit

    def _least_l1_cost(self) -> float:
        slope = steepest_slope(from_matrix(cast("Matrix", self.data.samples)), self.data.targets, 0)
        slope *= 1 if self.weights is None else self.weights.mean()
        return 1 / slope if 1e-100 < slope < 1e100 else 1.0

    def evaluate(
        self,
        data: Data,
        points: Sequence[Point],
        splits: Sequence[Split],
        output: _Output,
        on_progress: OnProgress | None,
    ) -> list[HeldOut]:
        folds = [
            (
                self.training_weights(train),
                self.class_weights(train) or self.factors,
                test.astype(np.uint32),
            )
            for train, test in splits
        ]
        samples, costs = cast("Matrix", data.samples), [point["C"] for point in points]
        targets = core_targets(data.targets, self.weights, self.factors)
        path = held_out_path(samples, targets, self.params, costs, folds, self.threads, on_progress)
        if output != "prediction" or is_regressor(self.estimator):
            return [HeldOut(*each) for each in path]
        if data.targets.ndim == 2:
            return [HeldOut(1.0 * (values > 0), short) for values, short in path]
        return [HeldOut(1.0 * best_classes(values)[:, None], short) for values, short in path]


def _with_docs[T](cls: type[T]) -> type[T]:
    return fill_sections(cls, {**SEARCH_SECTIONS, "parameters": _PARAMETERS})


@_with_docs
@with_estimator_parameters
class LinearSVCCV(ClassifierMixin, BaseSearch):
    """`LinearSVC` with C chosen by cross-validation. Each fit starts from that of the last C.

    Parameters
    ----------
    {Cs}
    {parameters}
    penalty, loss, multi_class, class_weight, probability
        As for `LinearSVC`. "balanced" weights are computed in each fold.

    Attributes
    ----------
    {search_attributes}

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from svmrs import LinearSVCCV
    >>> LinearSVCCV(Cs=[0.001, 1, 10000]).fit(*load_iris(return_X_y=True)).best_params_
    {{'C': 1}}
    """

    Cs: Axis = None

    _estimator_class: ClassVar[Any] = LinearSVC
    _prepared_class: ClassVar[type[Prepared]] = PreparedLinear

    score = BaseSearch.score
    __sklearn_tags__ = BaseSearch.__sklearn_tags__
    _classifier = SVCCV._classifier
    decision_function = SVCCV.decision_function
    predict_proba = vars(SVCCV)["predict_proba"]
    predict_log_proba = vars(SVCCV)["predict_log_proba"]


@_with_docs
@with_estimator_parameters
class LinearSVRCV(RegressorMixin, BaseSearch):
    """`LinearSVR` with C chosen by cross-validation. Each fit starts from that of the last C.

    Parameters
    ----------
    {Cs}
    {parameters}
    epsilon, loss
        As for `LinearSVR`.

    Attributes
    ----------
    {search_attributes}

    Examples
    --------
    >>> from svmrs import LinearSVRCV
    >>> X, y = [[x] for x in range(20)], [3 * x for x in range(20)]
    >>> LinearSVRCV().fit(X, y).predict([[30]]).round().tolist()
    [90.0]
    """

    Cs: Axis = None
    epsilon: float = 0.0

    _estimator_class: ClassVar[Any] = LinearSVR
    _prepared_class: ClassVar[type[Prepared]] = PreparedLinear

    score = BaseSearch.score
    __sklearn_tags__ = BaseSearch.__sklearn_tags__

    def _plain_estimator(self) -> Any:
        return super()._plain_estimator().set_params(epsilon=self.epsilon)
