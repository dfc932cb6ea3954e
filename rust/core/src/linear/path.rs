//! Cross-validation along a path of C. Each fit starts from the last, and all share one design
//! matrix, in which a fold is a set of weights.

use fearless_simd::dispatch;

use super::job::Job;
use super::params::require_positive;
use super::train::Trainer;
use super::{Dataset, LinearParams, Report};
use crate::error::{Error, Result};
use crate::model::ABSENT_CLASS;
use crate::runtime::{Execution, Progress, memory};

/// One division of the samples into those to train on and those to test.
#[derive(Clone, Copy)]
pub struct Fold<'a> {
    /// Each sample's weight in training, which is 0 for those left out.
    pub weights: &'a [f64],
    /// See [`Dataset::class_weights`].
    pub class_weights: Option<&'a [f64]>,
    /// The samples to give decision values for.
    pub test: &'a [u32],
}

/// What one fold gives at one C.
#[derive(Clone, Debug)]
pub struct HeldOut {
    /// For each test sample in turn, each function's value.
    pub decisions: Vec<f64>,
    /// See [`LinearFit::reports`](super::LinearFit::reports).
    pub reports: Vec<Report>,
}

impl LinearParams {
    /// For each fold, the result at each of `costs`, which take the place of `self.c`. It is
    /// quickest if they increase.
    pub fn cross_validate(
        &self,
        data: &Dataset<'_>,
        costs: &[f64],
        folds: &[Fold<'_>],
        execution: Execution<'_>,
    ) -> Result<Vec<Vec<HeldOut>>> {
        costs.iter().try_for_each(|&c| require_positive("C", c))?;
        Trainer::with(self, data, costs.len() * folds.len(), execution, |trainer| {
            trainer.cross_validate(costs, folds)
        })
    }
}

impl Trainer<'_> {
    pub(super) fn cross_validate(
        &self,
        costs: &[f64],
        folds: &[Fold<'_>],
    ) -> Result<Vec<Vec<HeldOut>>> {
        let (functions, mut jobs) = (self.data.functions(&self.labels), Vec::new());
        for (index, fold) in folds.iter().enumerate() {
            let data = Dataset {
                weights: Some(fold.weights),
                class_weights: fold.class_weights,
                ..*self.data
            };
            data.check_weights(&self.labels, self.params)?;
            if fold.test.iter().any(|&row| row as usize >= self.design.rows) {
                return Err(Error::InvalidData(
                    "a fold names a sample that X does not have".into(),
                ));
            }
            jobs.extend(self.jobs(&data, |_| Vec::new()).into_iter().map(|job| (index, job)));
        }
        self.context.report(|it| it.problems = it.problems.max(jobs.len() * costs.len()));
        let mut parts: Vec<_> =
            jobs.iter().map(|(fold, job)| (*fold, job.functions.clone(), Vec::new())).collect();
        self.context.for_each(
            jobs.into_iter().zip(&mut parts),
            || (),
            |(), ((fold, mut job), part)| {
                for &c in costs {
                    job.set_cost(c * self.cost_factor(), self.params, &self.plan);
                    self.solve(&mut job, self.deadline)?;
                    part.2.push(self.hold_out(&job, folds[fold].test)?);
                    self.context.report(Progress::count_solved);
                }
                Ok(())
            },
        )?;

        let blank = |fold: &Fold<'_>| {
            let decisions =
                memory::collect(std::iter::repeat_n(ABSENT_CLASS, fold.test.len() * functions))?;
            Ok(HeldOut { decisions, reports: Vec::new() })
        };
        let all = folds.iter().map(|fold| costs.iter().map(|_| blank(fold)).collect());
        let mut all: Vec<Vec<HeldOut>> = all.collect::<Result<_>>()?;
        for (fold, places, path) in parts {
            for (whole, part) in all[fold].iter_mut().zip(path) {
                let lines = whole
                    .decisions
                    .chunks_mut(functions)
                    .zip(part.decisions.chunks(places.len().max(1)));
                lines.for_each(|(line, own)| {
                    places.iter().zip(own).for_each(|(&at, &it)| line[at] = it)
                });
                whole.reports.extend(part.reports);
            }
        }
        Ok(all)
    }

    /// The values of a job's own functions.
    fn hold_out(&self, job: &Job<'_>, test: &[u32]) -> Result<HeldOut> {
        let mut decisions = memory::with_capacity(test.len() * job.functions.len())?;
        dispatch!(self.context.simd.level, simd => for &row in test {
            for weights in job.weights(self.design.width()) {
                decisions.push(self.design.row(row as usize).dot(simd, weights));
            }
        });
        Ok(HeldOut { decisions, reports: job.reports().collect() })
    }
}
