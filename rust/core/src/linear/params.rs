//! What a linear fit minimises, and when it stops.

use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::calibrate::FOLDS;
use crate::error::{Result, require};

/// What a sample costs, as a function of its decision value f and its target y.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Loss {
    /// max(0, 1 - y f), one class against the rest.
    Hinge,
    /// The square of that.
    SquaredHinge,
    /// Crammer and Singer's hinge on the margin between the right class and the best other one.
    CrammerSinger,
    /// max(0, |f - y| - epsilon), for regression.
    EpsilonInsensitive(f64),
    /// The square of that.
    SquaredEpsilonInsensitive(f64),
}

impl Loss {
    /// The half-width of the tube, in regression.
    pub fn epsilon(self) -> Option<f64> {
        match self {
            Self::EpsilonInsensitive(epsilon) | Self::SquaredEpsilonInsensitive(epsilon) => {
                Some(epsilon)
            }
            _ => None,
        }
    }

    pub(super) fn is_squared(self) -> bool {
        matches!(self, Self::SquaredHinge | Self::SquaredEpsilonInsensitive(_))
    }
}

/// The regulariser.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Penalty {
    /// The sum of |w|, which makes many weights 0. It needs a squared loss.
    L1,
    /// 1/2 |w|^2.
    L2,
}

/// The settings of a linear fit. The defaults are those of scikit-learn's `LinearSVC`, without its
/// limit on iterations.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct LinearParams {
    /// The loss.
    pub loss: Loss,
    /// The regulariser.
    pub penalty: Penalty,
    /// The factor on the loss.
    pub c: f64,
    /// The value of the constant feature that gives the intercept, or `None` for no intercept.
    pub intercept_scaling: Option<f64>,
    /// The largest duality gap, as a share of the dual objective.
    pub tol: f64,
    /// The most iterations for each function: Newton steps, and passes of coordinate descent.
    pub max_iter: Option<u64>,
    /// The most time for the whole fit.
    pub max_time: Option<Duration>,
    /// Whether to calibrate probabilities, by five more fits. Regression ignores it.
    pub probability: bool,
    /// The seed of those fits' folds. The weights do not depend on it.
    pub seed: u64,
}

impl Default for LinearParams {
    fn default() -> Self {
        Self {
            loss: Loss::SquaredHinge,
            penalty: Penalty::L2,
            c: 1.0,
            intercept_scaling: Some(1.0),
            tol: 1e-4,
            max_iter: None,
            max_time: None,
            probability: false,
            seed: 0,
        }
    }
}

pub(super) fn require_positive(name: &'static str, value: f64) -> Result<()> {
    require(value > 0.0 && value.is_finite(), name, "positive and finite", value)
}

impl LinearParams {
    /// The constant feature's value, which is 0 without an intercept.
    pub(super) fn bias(&self) -> f64 {
        self.intercept_scaling.unwrap_or(0.0)
    }

    /// When a fit that starts now has to end.
    pub(super) fn deadline(&self) -> Option<Instant> {
        self.max_time.and_then(|limit| Instant::now().checked_add(limit))
    }

    /// The fits that a model takes, with those that calibrate it.
    pub(super) fn fits(&self) -> usize {
        if self.probability && self.loss.epsilon().is_none() { 1 + FOLDS } else { 1 }
    }

    /// Checks each parameter's range.
    pub fn validate(&self) -> Result<()> {
        require_positive("C", self.c)?;
        require_positive("tol", self.tol)?;
        require_positive("intercept_scaling", self.intercept_scaling.unwrap_or(1.0))?;
        let epsilon = self.loss.epsilon().unwrap_or(0.0);
        require(
            (0.0..f64::INFINITY).contains(&epsilon),
            "epsilon",
            "finite and at least 0",
            epsilon,
        )?;
        let is_supported = self.penalty == Penalty::L2 || self.loss.is_squared();
        require(is_supported, "loss", "'squared_hinge' when penalty is 'l1'", self.loss)
    }
}
