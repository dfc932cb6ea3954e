//! What to train, and how.

use std::time::{Duration, Instant};

use super::Formulation;
use crate::data::{Moments, Samples};
use crate::error::{Error, Result, require};
use crate::kernel::{InnerProduct, Kernel, KernelKind};
use crate::runtime::Context;
use crate::solver::Settings;

/// How to choose a kernel's gamma.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Gamma {
    /// 1 / (features x the variance of all entries), with rows counted by their weight. The
    /// Laplacian and chi-squared kernels take the standard deviation in place of the variance, so
    /// that they too are the same in any unit of the features.
    Scale,
    /// 1 / features.
    Auto,
    /// This value.
    Value(f64),
}

/// Which problems a fit solves on its samples.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Outputs {
    /// Each sample has one target. A classifier solves a problem for each pair of classes.
    #[default]
    One,
    /// Each sample has one label. With three classes or more, each is set against all the others.
    OneVsRest,
    /// Each sample has so many targets in a row, and each column is a problem. A classifier's
    /// targets are 1 where a label is present and 0 where it is absent.
    Columns(usize),
}

/// Training parameters. The defaults are scikit-learn's for `SVC`, but for the cache.
#[derive(Clone, Debug, PartialEq)]
pub struct Params {
    /// The problem to solve.
    pub formulation: Formulation,
    /// What the targets are, and which problems are solved for them.
    pub outputs: Outputs,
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
            outputs: Outputs::One,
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
            _ if !self.kernel.traits().parameters.contains(&"gamma") => 0.0,
            Gamma::Auto => 1.0 / features as f64,
            Gamma::Scale if variance == 0.0 => 1.0,
            Gamma::Scale if self.kernel.traits().inner_product != InnerProduct::Dot => {
                1.0 / (features as f64 * variance.sqrt())
            }
            Gamma::Scale => 1.0 / (features as f64 * variance),
        };
        Kernel { kind: self.kernel, gamma, coef0: self.coef0, degree: self.degree }
    }

    /// The solver's settings, with `max_time` counted from now.
    pub(crate) fn settings(&self) -> Settings {
        let deadline = self.max_time.and_then(|time| Instant::now().checked_add(time));
        Settings {
            shrinking: self.shrinking,
            max_iter: self.max_iter.unwrap_or(u64::MAX),
            deadline,
            ..Settings::new(self.tol)
        }
    }

    /// Checks the samples, which have these weights. Returns the kernel for them, and the width
    /// that the model expects.
    pub(crate) fn resolve_kernel(
        &self,
        samples: Samples<'_>,
        weights: &[f64],
        context: Context<'_>,
    ) -> Result<(Kernel, usize)> {
        let Samples::Matrix(matrix) = samples else {
            return Ok((self.kernel_for(1, 1.0), samples.count()));
        };
        let (rows, columns) = (matrix.rows(), matrix.columns());
        if self.kernel.traits().is_given && rows != columns {
            return Err(Error::InvalidData(format!(
                "a precomputed kernel matrix must be square; got {rows} x {columns}"
            )));
        }
        let moments = match self.reads_variance() {
            true => matrix.moments(|row| weights[row], context)?,
            false => matrix.check_finite(context).map(|()| Moments::default())?,
        };
        Ok((self.kernel_for_moments(columns, moments)?, columns))
    }

    fn reads_variance(&self) -> bool {
        self.gamma == Gamma::Scale && self.kernel.traits().parameters.contains(&"gamma")
    }

    /// The kernel for samples of this width, whose entries have these moments.
    pub(crate) fn kernel_for_moments(&self, columns: usize, moments: Moments) -> Result<Kernel> {
        if columns == 0 {
            return Err(Error::InvalidData("X has no features; at least one is needed".into()));
        }
        let kernel = self.kernel_for(columns, moments.variance());
        let is_finite =
            kernel.gamma.is_finite() && (moments.variance().is_finite() || !self.reads_variance());
        is_finite.then_some(kernel).ok_or(Error::Overflow)
    }
}
