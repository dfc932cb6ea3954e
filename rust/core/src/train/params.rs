//! What to train, and how.

use std::time::Duration;

use super::Formulation;
use crate::error::{Result, require};
use crate::kernel::{Kernel, KernelKind};

/// How to choose a kernel's gamma.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Gamma {
    /// 1 / (features x the variance of all entries), with rows counted by their weight.
    Scale,
    /// 1 / features.
    Auto,
    /// This value.
    Value(f64),
}

/// Training parameters. The defaults are scikit-learn's for `SVC`, but for the cache.
#[derive(Clone, Debug, PartialEq)]
pub struct Params {
    /// The problem to solve.
    pub formulation: Formulation,
    /// The kernel's family.
    pub kernel: KernelKind,
    /// See [`Kernel::gamma`].
    pub gamma: Gamma,
    /// See [`Kernel::coef0`].
    pub coef0: f64,
    /// See [`Kernel::degree`].
    pub degree: u32,
    /// The KKT gap at which to stop.
    pub tol: f64,
    /// Whether to set aside samples that are unlikely to move. It changes the time, not the optimum.
    pub shrinking: bool,
    /// The ceiling on cached kernel values for the whole fit, in MiB.
    pub cache_size: f64,
    /// The most SMO steps for each problem.
    pub max_iter: Option<u64>,
    /// The time after which to return the model so far.
    pub max_time: Option<Duration>,
    /// Whether to fit a [`Calibration`](crate::Calibration) too.
    pub probability: bool,
    /// Seeds the calibration's folds, and nothing else.
    pub seed: u64,
}

impl Default for Params {
    fn default() -> Self {
        Self {
            formulation: Formulation::Svc { c: 1.0 },
            kernel: KernelKind::Rbf,
            gamma: Gamma::Scale,
            coef0: 0.0,
            degree: 3,
            tol: 1e-3,
            shrinking: true,
            cache_size: 500.0,
            max_iter: None,
            max_time: None,
            probability: false,
            seed: 0,
        }
    }
}

impl Params {
    /// Checks that every parameter is in its range.
    pub fn validate(&self) -> Result<()> {
        self.formulation.validate()?;
        self.kernel_for(1, 1.0).validate()?;
        require(self.tol > 0.0 && self.tol.is_finite(), "tol", "positive and finite", self.tol)?;
        require(self.cache_size > 0.0, "cache_size", "positive", self.cache_size)
    }

    /// The kernel for data of this width and variance.
    pub(crate) fn kernel_for(&self, features: usize, variance: f64) -> Kernel {
        let gamma = match self.gamma {
            Gamma::Value(gamma) => gamma,
            _ if matches!(self.kernel, KernelKind::Linear | KernelKind::Precomputed) => 0.0,
            Gamma::Auto => 1.0 / features as f64,
            Gamma::Scale if variance == 0.0 => 1.0,
            Gamma::Scale => 1.0 / (features as f64 * variance),
        };
        Kernel { kind: self.kernel, gamma, coef0: self.coef0, degree: self.degree }
    }
}
