//! One fit's tasks: solving each, and calibrating it.

use std::cmp::Reverse;

use super::assemble::{self, Outcome};
use super::dataset::Roster;
use super::formulation::{Machine, Start, Task};
use super::site::Site;
use super::start::Scout;
use super::{Fit, Formulation, Params, Report, calibrate};
use crate::error::Result;
use crate::model::{Calibration, Sigmoid};
use crate::runtime::Context;
use crate::solver::{Settings, Solver, Stop};

/// What the tasks of one fit share.
pub(crate) struct Job<'a> {
    pub params: &'a Params,
    pub roster: &'a Roster,
    pub site: &'a dyn Site,
    pub earlier: Option<&'a Fit>,
    pub settings: Settings,
    pub context: Context<'a>,
}

impl Job<'_> {
    /// Tasks run in parallel, the largest first; threads without a task help with another's rows.
    pub fn solve_all(&self) -> Result<Vec<Outcome>> {
        let pairs = self.roster.pairs();
        let folds = if self.params.probability { calibrate::FOLDS } else { 0 };
        let is_one_class = matches!(self.params.formulation, Formulation::OneClass { .. });
        self.context.report(|progress| {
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
        self.site.side_by_side(self.context).for_each(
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
        let is_late = self.context.until(self.settings.deadline).is_out_of_time();
        if is_late && self.roster.classes.len() > 2 {
            return Ok(self.postponed(index, pair, &task));
        }
        let warm = self.site.saved(&task.rows).or_else(|| {
            let earlier = self.earlier?;
            Some(assemble::warm_coefficients(
                earlier,
                (index, pair),
                self.roster,
                &task,
                formulation,
            ))
        });
        let scout = Scout::new(formulation, self.site, self.context);
        let warm = if warm.is_none() { scout.guess(&task, self.settings)? } else { warm };
        let start = Start { coefficients: warm.as_deref().unwrap_or_default(), known: None };
        let mut solver = self.site.solver(&task.rows);
        let mut machine =
            formulation.fit(&task, &mut solver, start, self.settings, self.context)?;
        machine.report.steps += scout.steps();
        self.context.report(|progress| progress.solved += 1);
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
        solver: &mut Solver<'_>,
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
