"""Support vector regression."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from svmrs._data.types import Features, Floats
from svmrs._preprocessing import Preprocessor
from svmrs.estimators._base import BaseSVM
from svmrs.estimators._docs import with_method_docs, with_shared_docs
from svmrs.estimators._mixins import Regressor

if TYPE_CHECKING:
    from svmrs._core import _Parts, _Reports


@dataclass(kw_only=True, repr=False, eq=False)
class BaseSVR(Regressor, BaseSVM):
    """The flattest function whose tube holds the targets, at a cost for those outside."""

    C: float = 1.0

    def _adopt_particulars(self, parts: _Parts, reports: _Reports) -> None:
        if self._model.has_outputs:
            self.n_iter_ = reports["steps"]
        if parts["calibration"] is not None:
            self.noise_scale_ = self._by_target(parts["calibration"])
            if preprocessor := vars(self).get("preprocessor_"):
                self.noise_scale_ = self.noise_scale_ * preprocessor.target_scale

    def _by_target(self, values: Floats | list[float]) -> float | Floats:
        return np.array(values) if self._model.has_outputs else float(values[0])

    def _output_particulars(self, index: int) -> tuple[dict[str, object], dict[str, object]]:
        if not (whole := vars(self).get("preprocessor_")):
            return {}, {}
        offset, scale = whole.target_offset[index, ...], whole.target_scale[index, ...]
        return {}, {"preprocessor_": replace(whole, target_offset=offset, target_scale=scale)}

    @with_method_docs
    def predict(self, X: Features) -> Floats:
        """Evaluate the regression function.

        {samples}

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_outputs)
        """
        values = self._apply(X, "prediction")
        values = values if self._model.has_outputs else values[:, 0]
        preprocessor: Preprocessor | None = vars(self).get("preprocessor_")
        return preprocessor.restore_targets(values) if preprocessor else values


@with_shared_docs
@dataclass(kw_only=True, repr=False, eq=False)
class SVR(BaseSVR):
    """Epsilon-support vector regression: minimise 1/2 |w|^2 + C sum(error outside the tube).

    Parameters
    ----------
    C : float, default=1.0
        The penalty for errors larger than `epsilon`. A lower C regularises more. ``inf`` allows no
        such error, and raises `NotSeparableError` if that is impossible.
    epsilon : float, default=0.1
        Errors up to this size cost nothing. That band around the function is called the tube.
    {parameters}

    Attributes
    ----------
    {regressor_attributes}
    {attributes}

    Examples
    --------
    >>> from svmrs import SVR
    >>> model = SVR(kernel="linear", C=10, epsilon=0).fit([[0], [1], [2]], [1, 3, 5])
    >>> model.predict([[3]]).round(2).tolist()
    [7.0]
    """

    epsilon: float = 0.1

    _formulation: ClassVar[str] = "epsilon_svr"


@with_shared_docs
@dataclass(kw_only=True, repr=False, eq=False)
class NuSVR(BaseSVR):
    """Nu-support vector regression: `SVR` that learns the tube's width.

    Parameters
    ----------
    nu : float, default=0.5
        An upper bound on the fraction of samples outside the tube, and a lower bound on the
        fraction of support vectors.
    C : float, default=1.0
        The penalty for errors outside the tube. A lower C regularises more.
    {parameters}

    Attributes
    ----------
    epsilon_ : float, or ndarray of shape (n_outputs,)
        The tube's half-width, with which `SVR` finds the same function at this C. A model from a
        LIBSVM file does not have it.
    {regressor_attributes}
    {attributes}

    Examples
    --------
    >>> from svmrs import NuSVR
    >>> model = NuSVR(kernel="linear", C=10).fit([[0], [1], [2]], [1, 3, 5])
    >>> model.predict([[3]]).round(2).tolist()
    [7.0]
    """

    nu: float = 0.5

    _formulation: ClassVar[str] = "nu_svr"

    def _adopt_particulars(self, parts: _Parts, reports: _Reports) -> None:
        super()._adopt_particulars(parts, reports)
        if self._model.has_reports:
            self.epsilon_ = self._by_target(reports["epsilon"])
