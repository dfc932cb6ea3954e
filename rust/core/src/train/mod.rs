//! Training: from a data set and parameters to a model.

pub(crate) mod assemble;
mod calibrate;
pub(crate) mod dataset;
mod folds;
pub(crate) mod formulation;
pub(crate) mod job;
mod params;
pub(crate) mod site;
pub(crate) mod start;
mod task;
mod time_limit;

use std::time::Instant;

pub use dataset::Dataset;
use dataset::Roster;
pub use folds::deal_folds;
pub use formulation::Formulation;
use job::Job;
pub use params::{Gamma, Params};
use site::Workshop;

use crate::data::{Moments, Samples};
use crate::error::{Error, Result};
use crate::kernel::{CacheMemory, Gram, Kernel, KernelKind};
use crate::model::Model;
use crate::runtime::{Context, Execution, Phase};
use crate::solver::{Settings, Stop};

/// How one decision function's problem ended.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Report {
    /// Anything but [`Stop::Converged`] means that the model is not the optimum.
    pub stop: Stop,
    /// SMO steps.
    pub steps: u64,
    /// The largest KKT violation, on the scale that `tol` applies to. After [`Stop::MaxTime`] it
    /// is estimated from a few hundred samples.
    pub gap: f64,
    /// The dual objective, as LIBSVM prints it.
    pub objective: f64,
    /// The bound on a coefficient of weight 1: C, or for nu-SVC the C that gives the same model.
    pub c: f64,
    /// In regression, the tube's half-width, which nu-SVR learns.
    pub epsilon: f64,
}

/// A trained model, and how its training went.
#[derive(Clone, Debug)]
pub struct Fit {
    /// The model.
    pub model: Model,
    /// One for each decision function.
    pub reports: Vec<Report>,
}

impl Params {
    /// Trains a model on every core.
    pub fn fit(&self, data: &Dataset<'_>) -> Result<Fit> {
        self.fit_with(data, None, Execution::default())
    }

    /// Trains a model, starting from an `earlier` fit on the same samples or on the first of them.
    /// The start changes the time taken, not the optimum.
    pub fn fit_with(
        &self,
        data: &Dataset<'_>,
        earlier: Option<&Fit>,
        execution: Execution<'_>,
    ) -> Result<Fit> {
        let settings = self.settings();
        self.validate()?;
        let roster = Roster::new(data, self.formulation)?;
        let earlier = earlier.filter(|earlier| assemble::is_comparable(earlier, &roster));
        execution.run(roster.fit_cycles(data.samples), |context| {
            let (space, gram) = context.timed(Phase::Prepare, || -> Result<_> {
                let space = self.resolve_kernel(data, &roster, context)?;
                Ok((
                    space,
                    Gram::new(
                        (space.0, self.formulation.origin()),
                        data.samples,
                        &roster.samples,
                        context,
                    )?,
                ))
            })?;
            let mut memory = CacheMemory::new(self.cache_size, roster.cached_rows(&gram));
            let site = &Workshop { gram: &gram, pool: &memory.pool(), context };
            if earlier.is_none() && settings.deadline.is_none() {
                site.share_among_tasks(&roster)?;
            }
            let job = Job { params: self, roster: &roster, site, earlier, settings, context };
            let outcomes = job.solve_all()?;
            let select_rows =
                |support: &[u32]| data.samples.features()?.select_rows_in(support, context);
            context.timed(Phase::Assemble, || {
                let space = (space.0, space.1, gram.moved_origin());
                assemble::assemble(self.formulation, &roster, outcomes, space, select_rows, context)
            })
        })
    }

    /// The solver's settings, with `max_time` counted from now.
    pub(crate) fn settings(&self) -> Settings {
        Settings {
            tol: self.tol,
            shrinking: self.shrinking,
            max_iter: self.max_iter.unwrap_or(u64::MAX),
            deadline: self.max_time.and_then(|time| Instant::now().checked_add(time)),
            certify: true,
            noise_limit: f64::INFINITY,
        }
    }

    /// Checks the samples, and returns the kernel for them and the width that the model expects.
    pub(crate) fn resolve_kernel(
        &self,
        data: &Dataset<'_>,
        roster: &Roster,
        context: Context<'_>,
    ) -> Result<(Kernel, usize)> {
        let weights = roster.weights_by_sample(data.samples.count());
        self.kernel_for_weights(data.samples, &weights, context)
    }

    /// The same, given each sample's weight.
    pub(crate) fn kernel_for_weights(
        &self,
        samples: Samples<'_>,
        weights: &[f64],
        context: Context<'_>,
    ) -> Result<(Kernel, usize)> {
        let Samples::Matrix(matrix) = samples else {
            return Ok((self.kernel_for(1, 1.0), samples.count()));
        };
        let (rows, columns) = (matrix.rows(), matrix.columns());
        if self.kernel == KernelKind::Precomputed && rows != columns {
            return Err(Error::InvalidData(format!(
                "a precomputed kernel matrix must be square; got {rows} x {columns}"
            )));
        }
        let moments = match self.kernel {
            KernelKind::Precomputed => matrix.check_finite(context).map(|()| Moments::default()),
            _ => matrix.survey(|row| weights[row], context),
        };
        self.kernel_for_moments(columns, moments?)
    }

    /// The same, given the samples' width and their entries' moments.
    pub(crate) fn kernel_for_moments(
        &self,
        columns: usize,
        moments: Moments,
    ) -> Result<(Kernel, usize)> {
        if columns == 0 {
            return Err(Error::InvalidData("X has no features; at least one is needed".into()));
        }
        let variance = moments.variance();
        let kernel = self.kernel_for(columns, variance);
        let reads_variance = self.gamma == Gamma::Scale && self.kernel != KernelKind::Precomputed;
        if kernel.gamma.is_finite() && (variance.is_finite() || !reads_variance) {
            Ok((kernel, columns))
        } else {
            Err(Error::Overflow)
        }
    }
}
