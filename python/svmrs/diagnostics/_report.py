"""The types of a report. Below, f is the decision function and m the number of samples."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from svmrs._matrices import Floats


class Role(IntEnum):
    """Where a sample lies, from best to worst.

    `ON_MARGIN` includes the tube's edge. A `MARGIN_ERROR` has slack: it is inside the margin,
    outside the tube, or a one-class outlier. `MISCLASSIFIED` is a margin error on the wrong side.
    """

    NOT_SUPPORT = 0
    ON_MARGIN = 1
    MARGIN_ERROR = 2
    MISCLASSIFIED = 3


@dataclass(frozen=True)
class Certificate:
    """Evidence of optimality, recomputed from the model in float64.

    Attributes
    ----------
    primal, dual : float
        The objectives, between which the optimum lies. LIBSVM prints minus the dual.
    kkt_gap : float
        The largest violation of the optimality conditions, on the scale of ``tol``.
    """

    primal: float
    dual: float
    kkt_gap: float

    @property
    def duality_gap(self) -> float:
        """The most by which the primal objective can exceed the optimum."""
        return self.primal - self.dual


@dataclass(frozen=True)
class NuProperty:
    """The shares of the weight that margin errors and support vectors have, either side of nu.

    Attributes
    ----------
    margin_errors : float
        The share that has slack.
    nu : float
        The model's parameter.
    support_vectors : float
        The share that has a coefficient.
    """

    margin_errors: float
    nu: float
    support_vectors: float

    @property
    def holds(self) -> bool:
        """Whether ``margin_errors <= nu <= support_vectors``, as it is at the optimum."""
        return max(self.margin_errors - self.nu, self.nu - self.support_vectors) < 1e-9


@dataclass(frozen=True)
class RiskBound:
    """The VC bound on the expected error, for samples drawn independently from one distribution.

    Attributes
    ----------
    dimension : float
        The VC dimension d.
    value : float
        training error + sqrt(2 d ln(e m / d) / m) + sqrt(ln(1 / delta) / 2m); infinite if d >= m.
    delta : float
        The probability with which it may fail.
    failed_assumptions : tuple of str
        What the theorem needs and this model lacks.
    """

    dimension: float
    value: float
    delta: float
    failed_assumptions: tuple[str, ...] = ()

    @property
    def is_vacuous(self) -> bool:
        """Whether it allows any error rate."""
        return self.value >= 1

    @property
    def is_guarantee(self) -> bool:
        """Whether it says something, and its assumptions hold."""
        return not (self.is_vacuous or self.failed_assumptions)


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Diagnosis:
    """What theory says of a model on a data set. Print it, or show it in a notebook.

    A field is None where it does not apply or cannot be known, and `notes` says why. With more
    than two classes each pair has its own report in `pairs`, and this one has each sample's worst
    case, the narrowest margin and the summed objectives.

    Attributes
    ----------
    title : str
        The formulation and the kernel.
    purpose : {"classify", "regress", "detect_novelty"}
    is_training_set : bool
        Whether the data could have trained the model. Certificate, radius and bounds need it.
    samples : ndarray of shape (n,)
        The rows of X that the other arrays describe: all, or those of a pair's two classes.
    labels : ndarray of shape (n,)
        In classification, their classes.
    weight_norm : float
        |w| in feature space.
    margin : float
        1 / |w|; for one class, the boundary's distance from the origin.
    epsilon : float
        The tube's half-width.
    functional_margins, geometric_margins : ndarray of shape (n,)
        y f(x), and y f(x) / |w|: the signed distance from the boundary. For one class, y is 1.
    residuals : ndarray of shape (n,)
        In regression, y - f(x).
    slack : ndarray of shape (n,)
        max(0, 1 - y f(x)); in regression max(0, |y - f(x)| - epsilon); for one class max(0, -f(x)).
    roles : ndarray of shape (n,)
        Each sample's `Role`.
    outliers : ndarray of shape (at most 10,)
        The rows of X with the most slack, worst first: candidates for a wrong label.
    n_support : int
        The number of support vectors.
    error : float
        The share of the samples that are misclassified.
    certificate : Certificate
    nu_property : NuProperty
    leave_one_out_bound : float
        Support vectors / m, which is at least the share of the samples that are misclassified (in
        regression, outside the tube) when left out in turn, with the kernel's parameters fixed.
    radius : float
        That of the smallest ball around the training set in feature space.
    radius_margin_ratio : float
        (radius / margin)^2.
    margin_risk_bound, dimension_risk_bound : RiskBound
        For d = `radius_margin_ratio` + 1 and, with the linear kernel, for d = features + 1.
    advice : tuple of str
        What looks wrong, and what to change.
    notes : tuple of str
        Why fields are missing.
    pairs : mapping from (class, class) to Diagnosis
        Empty unless there are more than two classes.
    """

    title: str
    purpose: Literal["classify", "regress", "detect_novelty"]
    is_training_set: bool
    samples: NDArray[np.intp]
    n_support: int
    labels: NDArray[Any] | None = None
    weight_norm: float | None = None
    margin: float | None = None
    epsilon: float | None = None
    functional_margins: Floats | None = None
    geometric_margins: Floats | None = None
    residuals: Floats | None = None
    slack: Floats | None = None
    roles: NDArray[np.uint8] | None = None
    outliers: NDArray[np.intp]
    error: float | None = None
    certificate: Certificate | None = None
    nu_property: NuProperty | None = None
    leave_one_out_bound: float | None = None
    radius: float | None = None
    radius_margin_ratio: float | None = None
    margin_risk_bound: RiskBound | None = None
    dimension_risk_bound: RiskBound | None = None
    advice: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    pairs: Mapping[tuple[Any, Any], Diagnosis] = field(default_factory=dict)

    def __repr__(self) -> str:
        from svmrs.diagnostics._render import as_text

        return as_text(self)

    def _repr_html_(self) -> str:
        from svmrs.diagnostics._render import as_html

        return as_html(self)
