"""Linear support vector regression."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from svmrs._data.types import Features, Floats
from svmrs._preprocessing import Preprocessor
from svmrs.estimators._docs import with_method_docs
from svmrs.estimators._mixins import Regressor
from svmrs.linear._base import BaseLinear
from svmrs.linear._docs import with_linear_docs

if TYPE_CHECKING:
    from svmrs._core.linear import _LinearParts


@with_linear_docs
@dataclass(kw_only=True, repr=False, eq=False)
class LinearSVR(Regressor, BaseLinear):
    """Linear support vector regression: minimise 1/2 |w|^2 + C sum(loss).

    It solves the problem of scikit-learn's ``LinearSVR`` and of LIBLINEAR, to a certified accuracy.

    Parameters
    ----------
    epsilon : float, default=0.0
        Errors up to this size cost nothing.
    loss : {{"epsilon_insensitive", "squared_epsilon_insensitive"}}, default="epsilon_insensitive"
        The error beyond epsilon, or its square.
    {parameters}

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,) or (n_outputs, n_features)
        The features' weights.
    intercept_ : ndarray of shape (1,) or (n_outputs,)
        The constant of each function, or 0.0 without `fit_intercept`.
    {attributes}

    Examples
    --------
    >>> from svmrs import LinearSVR
    >>> LinearSVR(C=10).fit([[0], [1], [2]], [1, 3, 5]).predict([[3]]).round(2).tolist()
    [7.0]
    """

    epsilon: float = 0.0
    loss: str = "epsilon_insensitive"

    # Not a parameter.
    probability = False
    _formulation: ClassVar[str] = "epsilon_svr"

    def _adopt(self, parts: _LinearParts) -> None:
        super()._adopt(parts)
        if len(self.coef_) == 1:
            (self.coef_,) = self.coef_

    @with_method_docs
    def predict(self, X: Features) -> Floats:
        """Evaluate the regression function.

        {linear_samples}

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_outputs)
        """
        values = self._apply(X, "decisions")
        values = values if values.shape[1] > 1 else values[:, 0]
        preprocessor: Preprocessor | None = self.__dict__.get("preprocessor_")
        return preprocessor.restore_targets(values) if preprocessor else values
