"""The sentences of a report: advice on what looks wrong, and notes on what cannot be said."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from svmrs._names import FORMULATIONS, KERNELS

if TYPE_CHECKING:
    from svmrs._core import _Parts
    from svmrs._core.theory import _Diagnosis, _Findings, _Training

# In a smaller set, a share says little.
_ENOUGH_SAMPLES = 20
_MOSTLY_ISOLATED = 0.5
_NEARLY_ALL = 0.9
# A false-alarm rate of this many times nu is a surprise.
_MANY_ALARMS = 2
_FEW_VECTORS = 5
# A KKT gap of this many tolerances is more than another library's rounding.
_FAR_FROM_OPTIMAL = 10


@dataclass(frozen=True)
class Case:
    """What is known of a model, for all its decision functions."""

    parts: _Parts
    params: Mapping[str, Any]
    # Whether the parameters define the problem that was solved.
    is_defined: bool
    found: _Diagnosis
    feature_names: Sequence[object] | None

    def leave_one_out_obstacle(self, training: _Training) -> str | None:
        """Why removing a sample that is not a support vector might change the model."""
        formulation = self.params.get("formulation")
        if formulation is None:
            return "the formulation is not recorded"
        if formulation not in FORMULATIONS or "nu" in FORMULATIONS[formulation].parameters:
            return "with nu, the problem changes with the number of samples"
        if self.params.get("class_weight") == "balanced":
            return "balanced weights change with each sample left out"
        if self.found["is_indefinite"]:
            return "an indefinite kernel has no single optimum"
        if not training["is_offset_pinned"]:
            return (
                "every support vector's coefficient is at its bound, so the intercept is not unique"
            )
        return None

    def false_alarm_rate(self, training: _Training) -> float | None:
        """A one-class model's leave-one-out estimate of it.

        Left out, a support vector falls outside the boundary and any other sample stays inside.
        """
        applies = self.parts["purpose"] == "detect_novelty" and not self.found["is_indefinite"]
        return training["support_weight"] if applies else None

    def notes(self, findings: _Findings) -> Iterator[str]:
        """Why fields of a decision function's report are missing."""
        training = findings["training"]
        if self.found["is_indefinite"]:
            yield (
                "The kernel is indefinite, so there is no feature space, margin or radius, and "
                "the certificate shows only a stationary point."
            )
        elif findings["weight_norm"] is None and training:
            yield "The margin is zero, so the decisions are arbitrary and have no certificate."
        elif findings["weight_norm"] is None:
            yield (
                "The margin is zero, or cannot be computed without the training set's kernel "
                "values."
            )
        if not self.is_defined:
            tube = ", the tube, the slack and the roles" if findings["slack"] is None else ""
            yield (
                "The model does not record its training parameters (C, nu, epsilon), so these "
                f"are unknown: the certificate, the nu property{tube}."
            )
        if training is None:
            yield (
                "The model was not trained on exactly these samples, targets, weights and "
                "parameters, so the certificate, the radius and the bounds do not apply."
            )
        elif obstacle := self.leave_one_out_obstacle(training):
            yield f"The leave-one-out bound does not apply: {obstacle}."

    def advice(self, findings: Sequence[_Findings]) -> Iterator[str]:
        """What looks wrong in these decision functions, and what to change."""
        # Beside rare categories, a standardised column can seem wide.
        if (scales := self.found["scales"]) and not self.params.get("preprocess"):
            column, ratio = scales
            names = self.feature_names
            name = f"in column {column} (from 0)" if names is None else repr(names[column])
            yield (
                f"The feature {name} varies {ratio:,.0f} times as much as the median one, so it "
                "dominates the kernel. Scale the features, as preprocess=True does."
            )
        trainings = [each["training"] for each in findings if each["training"]]
        gap = max((it["certificate"][2] for it in trainings if it["certificate"]), default=0)
        if gap > _FAR_FROM_OPTIMAL * self.params.get("tol", 1e-3):
            yield (
                f"The KKT gap of {gap:.3g} is far above the tolerance: the fit stopped early, or "
                "had other weights or parameters than these. Fit again, or pass the same ones."
            )
        large = [each for each in trainings if each["count"] >= _ENOUGH_SAMPLES]
        if not large:
            return
        counts = [each["count"] for each in large]

        def mean(shares: list[float]) -> float:
            return sum(share * n for share, n in zip(shares, counts, strict=True)) / sum(counts)

        nu, rate = self.params.get("nu"), self.false_alarm_rate(large[0])
        # The second term is what a few support vectors add in a small set.
        if nu and rate and rate > _MANY_ALARMS * nu + _FEW_VECTORS / counts[0]:
            yield (
                f"About {rate:.0%} of new normal samples will be called outliers, though nu is "
                f"{nu:.3g}: the boundary follows the training samples too closely. Lower gamma, "
                "or let OneClassSVMCV choose it."
            )
        isolated = mean([each["isolated"] for each in large])
        kernel = KERNELS[self.parts["kernel"]]
        if isolated > _MOSTLY_ISOLATED and (kernel.is_gaussian or kernel.is_given):
            remedy = "Lower gamma." if kernel.is_gaussian else "Widen the kernel."
            yield (
                f"The model memorises its training set: {isolated:.0%} of the samples are fitted "
                "almost only by their own kernel value, so it will predict new samples poorly. "
                f"{remedy}"
            )
        elif (bounded := mean([each["bounded"] or 0 for each in large])) > _NEARLY_ALL:
            remedy = {
                "c_svc": "Raise C, or use a more flexible kernel.",
                "epsilon_svr": "Raise C or epsilon, or scale the targets.",
            }.get(self.params["formulation"], "Lower nu.")
            yield (
                f"{bounded:.0%} of the samples have their coefficient at its bound, so the model "
                f"is little more than an average of them. {remedy}"
            )
