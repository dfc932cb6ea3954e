"""What a kernel estimator shares with the linear one for the same task."""

from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.metrics import accuracy_score
from sklearn.utils import Tags

from svmrs._data.checks import validate_quantities
from svmrs._data.containers import pair_rows
from svmrs._data.labels import exact_array, for_scikit_learn
from svmrs._data.types import Features, Floats
from svmrs.estimators._docs import with_method_docs


class Classifier(ClassifierMixin):
    """Its score compares labels exactly, even integers that float64 would round."""

    @with_method_docs
    def score(self, X: Features, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The accuracy of `predict`. With several labels, a sample counts only if all are right.

        {score_parameters}

        Returns
        -------
        float
        """
        X, y, sample_weight = pair_rows(X, y, sample_weight)
        labels = for_scikit_learn(exact_array(y), self.predict(X))
        return float(accuracy_score(*labels, sample_weight=sample_weight))


class Regressor(RegressorMixin):
    """It takes one target, or several."""

    def _encode_targets(
        self, y: ArrayLike | None, count: int, weights: Floats | None
    ) -> tuple[Floats, None]:
        return validate_quantities(self, y, count), None

    @with_method_docs
    def score(self, X: Features, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The coefficient of determination R^2 of `predict`, averaged over the targets.

        {score_parameters}

        Returns
        -------
        float
        """
        return float(super().score(*pair_rows(X, y, sample_weight)))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags
