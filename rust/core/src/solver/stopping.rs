//! The stopping rule: m(alpha) - M(alpha) < tol in float64, and what to do when it cannot be met.

use super::Settings;
use super::kkt::{KktBounds, ToleranceScale};
use super::rounding::CoefNorms;
use crate::plan::Plan;
use crate::runtime::{Choices, Precision, Strategy};

/// Until its first check, float32 aims no lower than this many times its likely error, since digits
/// below that would have to be found again (`magic-c1000`).
const FIRST_AIM: f64 = 8.0;
/// The estimate for 16-bit integers is less hopeful. They also aim at only a share of the tolerance,
/// so that the float64 check seldom fails (`banking77-linear`).
const INT16_FIRST_AIM: f64 = 2.0;
const INT16_SHARE: f64 = 0.8;
/// Provisional values give way once their likely error is this share of the tolerance.
const PROVISIONAL_ERROR: f64 = 1e-3;
/// It hands over to float64 once its likely error is this share of the tolerance's scale.
const FLOAT32_ERROR: f64 = 0.1;
/// Checks that may fail without halving the gap before rounding takes the blame.
const FAILED_CHECKS: u32 = 3;

/// Why the solver stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    /// The KKT gap is below the tolerance.
    Converged,
    /// It took `max_iter` steps.
    MaxIter,
    /// `max_time` passed.
    MaxTime,
    /// More work had stopped making progress.
    Stalled,
    /// Float64 cannot resolve the tolerance at this problem's scale.
    Rounding,
    /// A nu-SVC's optimum is w = 0, which classifies nothing: nu is too small for the overlap.
    ZeroMargin,
}

/// The rule for a solve in one precision.
pub(super) struct StoppingRule {
    settings: Settings,
    scale: ToleranceScale,
    precision: Precision,
    /// Whether Kb is summed in twice float64's precision.
    is_compensated: bool,
    /// See [`DataShape::is_provisional`](crate::kernel::DataShape::is_provisional).
    is_provisional: bool,
    /// The least gap that a failed float64 check has found, and the failures since.
    least_failed_gap: f64,
    failures: u32,
}

impl StoppingRule {
    pub fn new(
        settings: Settings,
        scale: ToleranceScale,
        precision: Precision,
        plan: &Plan,
    ) -> Self {
        let is_compensated = plan.sums_through_w();
        Self {
            settings,
            scale,
            precision,
            is_compensated,
            is_provisional: plan.shape.is_provisional,
            least_failed_gap: f64::INFINITY,
            failures: 0,
        }
    }

    /// The gap below which the problem is solved.
    pub fn tolerance(&self, bounds: &KktBounds) -> f64 {
        self.settings.tol * bounds.scale(self.scale).min(1.0)
    }

    /// The gap to work towards: the tolerance, unless the precision cannot resolve that.
    pub fn aim(&self, bounds: &KktBounds, norms: &CoefNorms, choices: Choices<'_>) -> f64 {
        let tolerance = self.tolerance(bounds);
        // With compensated sums, the limit is the spacing of one variable's values, not of all.
        let terms = if self.is_compensated { 16 * norms.support_vectors.max(1) } else { 1 };
        let largest = bounds.0.iter().map(|pair| pair.middle().abs()).fold(0.0, f64::max);
        let floor = norms.error_estimate(Precision::F64) / (terms as f64).sqrt()
            + 4.0 * f64::EPSILON * largest;
        // The last digits are slow to come, and are not worth having if they cannot be enough.
        let floor =
            if floor > 10.0 * tolerance { 30.0 * floor } else { floor }.max(f64::MIN_POSITIVE);
        if self.precision == Precision::F64 {
            return tolerance.max(floor);
        }
        let (share, first_aim) = match self.precision {
            Precision::I16 => (INT16_SHARE, INT16_FIRST_AIM),
            _ => (1.0, FIRST_AIM),
        };
        let (aim, rough) =
            (floor.max(share * tolerance), first_aim * norms.error_estimate(self.precision));
        let is_first = self.settings.verify && self.least_failed_gap.is_infinite();
        if is_first && rough > aim && choices.choose(Strategy::RoughFirstAim, true) {
            rough
        } else {
            aim
        }
    }

    /// Whether there are finer values, and these err too much for a few float64 checks to mend.
    pub fn is_too_coarse(&self, bounds: &KktBounds, norms: &CoefNorms) -> bool {
        let scale = bounds.scale(self.scale).max(bounds.gap());
        let limit = match self.precision {
            Precision::F64 if self.is_provisional => {
                PROVISIONAL_ERROR * self.settings.tol * scale.min(1.0)
            }
            Precision::F64 => return false,
            _ => self.settings.error_limit.min(FLOAT32_ERROR * scale),
        };
        norms.error_estimate(self.precision) > limit
    }

    /// The gap's own likely error in float64: a few times that of the Kb with this error scale.
    pub fn gap_error(&self, error_scale: f64, norms: &CoefNorms) -> f64 {
        if self.is_compensated {
            0.0
        } else {
            3.0 * norms.error_estimate_at(error_scale, Precision::F64)
        }
    }

    /// Counts a float64 check that found this `gap`. Returns whether more attempts are useless.
    pub fn fail_check(&mut self, gap: f64) -> bool {
        if gap < self.least_failed_gap / 2.0 {
            (self.least_failed_gap, self.failures) = (gap, 0);
        } else {
            self.failures += 1;
        }
        self.failures >= FAILED_CHECKS
    }
}
