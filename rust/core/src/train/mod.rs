//! Training: from a data set and parameters to a model.

pub(crate) mod assemble;
mod calibrate;
pub(crate) mod dataset;
pub(crate) mod formulation;
mod params;
mod task;

use std::cmp::Reverse;
use std::time::Instant;

use assemble::Outcome;
pub use dataset::Dataset;
use dataset::Roster;
pub use formulation::Formulation;
use formulation::{Machine, Start, Task};
pub use params::{Gamma, Params};

use crate::data::Samples;
use crate::error::{Error, Result};
use crate::kernel::{CacheMemory, Gram, Kernel, KernelKind};
use crate::model::{Calibration, Model, Sigmoid};
use crate::runtime::{Context, Execution};
use crate::selection::refit::Workshop;
use crate::solver::{Settings, Solver, Stop};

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
            let (kernel, features) = self.resolve_kernel(data, &roster, context)?;
            let gram = Gram::new(kernel, data.samples, &roster.samples, context)?;
            let mut memory = CacheMemory::reserve(self.cache_size, roster.cached_rows(&gram))?;
            let workshop = Workshop { gram: &gram, pool: &memory.pool(), context };
            let job = Job { params: self, roster: &roster, workshop, earlier, settings };
            let outcomes = job.solve_all()?;
            assemble::assemble(
                self.formulation,
                &roster,
                outcomes,
                (kernel, features),
                data.samples,
            )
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
        }
    }

    /// Checks the samples, and returns the kernel for them and the width that the model expects.
    pub(crate) fn resolve_kernel(
        &self,
        data: &Dataset<'_>,
        roster: &Roster,
        context: Context<'_>,
    ) -> Result<(Kernel, usize)> {
        let mut weights = vec![0.0; data.samples.count()];
        roster
            .samples
            .iter()
            .zip(&roster.weights)
            .for_each(|(&sample, &weight)| weights[sample as usize] = weight);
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
        if columns == 0 {
            return Err(Error::InvalidData("X has no features; at least one is needed".into()));
        }
        if self.kernel == KernelKind::Precomputed && rows != columns {
            return Err(Error::InvalidData(format!(
                "a precomputed kernel matrix must be square; got {rows} x {columns}"
            )));
        }
        let variance = matrix.survey(|row| weights[row], context)?.variance();
        let kernel = self.kernel_for(columns, variance);
        if kernel.gamma.is_finite() && (variance.is_finite() || self.gamma != Gamma::Scale) {
            Ok((kernel, columns))
        } else {
            Err(Error::Overflow)
        }
    }
}

/// What the tasks of one fit share.
struct Job<'a, 'm> {
    params: &'a Params,
    roster: &'a Roster,
    workshop: Workshop<'a, 'm>,
    earlier: Option<&'a Fit>,
    settings: Settings,
}

impl Job<'_, '_> {
    /// Tasks run in parallel, the largest first; threads without a task help with another's rows.
    fn solve_all(&self) -> Result<Vec<Outcome>> {
        let pairs = self.roster.pairs();
        let folds = if self.params.probability { calibrate::FOLDS } else { 0 };
        let is_one_class = matches!(self.params.formulation, Formulation::OneClass { .. });
        self.workshop.context.report(|progress| {
            progress.problems = pairs.len() * if is_one_class { 1 } else { 1 + folds }
        });
        let mut outcomes = vec![None; pairs.len()];
        let mut queue: Vec<_> = pairs.into_iter().enumerate().zip(&mut outcomes).collect();
        // A resumed fit may run out of time again, so it begins with what the last left undone.
        let is_done = |index: usize| {
            self.earlier.is_some_and(|fit| fit.reports[index].gap < self.settings.tol)
        };
        queue.sort_by_key(|((index, pair), _)| {
            (is_done(*index), Reverse(self.roster.task_len(*pair)))
        });
        self.workshop.context.for_each(
            queue.into_iter(),
            || (),
            |(), ((index, pair), outcome)| {
                *outcome = Some(self.solve(index, pair)?);
                Ok(())
            },
        )?;
        Ok(outcomes.into_iter().flatten().collect())
    }

    fn solve(&self, index: usize, pair: (usize, usize)) -> Result<Outcome> {
        let (task, formulation) = (self.roster.task(pair), self.params.formulation);
        if let Some(sign) = task.walkover(formulation) {
            let certain = Calibration::Sigmoids(vec![Sigmoid { a: -100.0, b: 0.0 }]);
            let calibration = self.params.probability.then_some(certain);
            return Ok(Outcome { calibration, ..Outcome::walkover(formulation, sign) });
        }
        let is_late = self.workshop.context.until(self.settings.deadline).is_out_of_time();
        if is_late && self.roster.classes.len() > 2 {
            return Ok(self.postponed(index, pair, &task));
        }
        let warm = self.earlier.map(|earlier| {
            assemble::warm_coefficients(earlier, (index, pair), self.roster, &task, formulation)
        });
        let start = Start { coefficients: warm.as_deref().unwrap_or_default(), known: None };
        let mut solver = self.workshop.solver(&task.rows);
        let machine =
            formulation.fit(&task, &mut solver, start, self.settings, self.workshop.context)?;
        self.workshop.context.report(|progress| progress.solved += 1);
        let calibration = if self.params.probability {
            self.calibrate(&task, &mut solver, &machine)?
        } else {
            None
        };
        Ok(Outcome { calibration, ..Outcome::new(task.terms(&machine), &machine) })
    }

    /// A pair that there was no time to begin stays as it was, or else goes to its heavier class.
    fn postponed(&self, index: usize, pair: (usize, usize), task: &Task) -> Outcome {
        let [positive, negative] = task.side_weights();
        let mut outcome =
            Outcome::walkover(self.params.formulation, (positive - negative).signum());
        outcome.report.gap = f64::INFINITY;
        if let Some(earlier) = self.earlier {
            let coefficients = assemble::earlier_coefficients(earlier, pair, self.roster, task);
            outcome.terms =
                task.rows.iter().copied().zip(coefficients).filter(|term| term.1 != 0.0).collect();
            outcome.intercept = earlier.model.parts().intercepts[index];
            outcome.report = earlier.reports[index];
        }
        Outcome { report: Report { stop: Stop::MaxTime, steps: 0, ..outcome.report }, ..outcome }
    }

    fn calibrate(
        &self,
        task: &Task,
        solver: &mut Solver<'_, '_>,
        machine: &Machine,
    ) -> Result<Option<Calibration>> {
        if machine.report.stop == Stop::MaxTime {
            return Ok(None);
        }
        let weights: Vec<f64> =
            task.rows.iter().map(|&row| self.roster.weights[row as usize]).collect();
        if let Formulation::OneClass { .. } = self.params.formulation {
            let values: Vec<f64> =
                machine.expansion.fitted.iter().map(|fitted| fitted + machine.intercept).collect();
            return Ok(calibrate::density_marks(&values, &weights).map(Calibration::DensityMarks));
        }
        Ok(calibrate::held_out_values(self, task, solver, machine)?.map(|values| {
            if self.params.formulation.is_classifier() {
                Calibration::Sigmoids(vec![calibrate::fit_sigmoid(
                    &values,
                    &task.targets,
                    &weights,
                )])
            } else {
                Calibration::NoiseScale(calibrate::noise_scale(&values, &task.targets, &weights))
            }
        }))
    }
}
