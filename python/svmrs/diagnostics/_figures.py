"""The figures in a report. Below, f is the decision function and m the number of samples."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from svmrs._data.types import Floats, Labels

type Purpose = Literal["classify", "regress", "detect_novelty"]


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
    """The fractions of margin errors and of support vectors, between which nu should lie.

    Attributes
    ----------
    margin_errors : float
        The weighted fraction of samples that are margin errors.
    nu : float
        The model's parameter.
    support_vectors : float
        The weighted fraction of samples that are support vectors.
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
        """Whether the bound is below 100%, and its assumptions hold."""
        return not (self.is_vacuous or self.failed_assumptions)


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Figures:
    """The fields of `Diagnosis`, which describes them and adds their display."""

    title: str
    purpose: Purpose
    is_training_set: bool
    samples: NDArray[np.intp]
    n_support: int
    labels: Labels | None = None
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
    false_alarm_rate: float | None = None
    radius: float | None = None
    radius_margin_ratio: float | None = None
    margin_risk_bound: RiskBound | None = None
    dimension_risk_bound: RiskBound | None = None
    advice: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    pairs: Mapping[tuple[Any, Any], Self] = field(default_factory=dict)
    outputs: Mapping[Any, Self] = field(default_factory=dict)
