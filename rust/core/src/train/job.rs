//! One fit's tasks: solving each, and calibrating it.

use std::cmp::Reverse;

use super::assemble::{self, Outcome};
use super::dataset::Roster;
use super::formulation::Start;
use super::site::Site;
use super::start::Scout;
use super::{Fit, Formulation, Params, Report, calibrate};
use crate::error::{Error, Result};
use crate::model::{Calibration, Sigmoid};
use crate::runtime::memory::{self, Reserve};
use crate::runtime::{Context, Progress};
use crate::solver::{Settings, Stop};

/// The share of a fit's time that the search for a start takes, when it finds one.
const GUESS_SHARE: f64 = 0.15;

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
    /// One outcome for each pair.
    pub fn solve_all(&self) -> Result<Vec<Outcome>> {
        let folds = if self.params.probability { calibrate::FOLDS } else { 0 };
        let is_one_class = matches!(self.params.formulation, Formulation::OneClass { .. });
        let problems = self.roster.pairs().len() * if is_one_class { 1 } else { 1 + folds };
        self.context.report(|progress| progress.problems = problems);
        let earlier = self
            .earlier
            .map(|fit| assemble::outcomes_of(fit, self.roster, self.context))
            .transpose()?;
        match self.settings.deadline {
            // A checkpoint is of the whole problem.
            Some(deadline) if !self.site.has_checkpoint() => self.solve_by(deadline, earlier),
            _ => self.for_each_pair(earlier.as_deref(), |index, pair| {
                self.solve(pair, earlier.as_ref().map(|all| &all[index]))
            }),
        }
    }

    /// Pairs run in parallel, the largest first; threads without one help with another's rows. A pair
    /// that there is no time to begin keeps its `earlier` outcome, or else goes to its heavier class.
    pub(super) fn for_each_pair(
        &self,
        earlier: Option<&[Outcome]>,
        solve: impl Fn(usize, (usize, usize)) -> Result<Outcome> + Sync,
    ) -> Result<Vec<Outcome>> {
        let (pairs, totals) = (self.roster.pairs(), self.roster.class_totals());
        let mut outcomes = memory::with_capacity(pairs.len())?;
        for (index, &(first, second)) in pairs.iter().enumerate() {
            let mut outcome = earlier.map(|all| all[index].clone()).unwrap_or_else(|| {
                let lead = totals.get(first).zip(totals.get(second)).map_or(0.0, |(a, b)| a - b);
                let constant = Outcome::walkover(self.params.formulation, lead.signum());
                Outcome { report: Report { gap: f64::INFINITY, ..constant.report }, ..constant }
            });
            outcome.report.stop = Stop::MaxTime;
            outcomes.push(outcome);
            Reserve::check()?;
        }
        let mut queue: Vec<_> = pairs.into_iter().enumerate().zip(&mut outcomes).collect();
        // A resumed fit may run out of time again, so it begins with what the last left undone.
        queue.sort_by_key(|((_, pair), outcome)| {
            (outcome.report.gap < self.settings.tol, Reverse(self.roster.task_len(*pair)))
        });
        // A single problem is begun however late, since its intercept has to be estimated.
        let deadline = self.settings.deadline.filter(|_| queue.len() > 1);
        let context = self.site.side_by_side(self.context).until(deadline);
        let run = |(): &mut (), ((index, pair), outcome): (_, &mut Outcome)| {
            *outcome = solve(index, pair)?;
            Ok(())
        };
        match context.for_each(queue.into_iter(), || (), run) {
            Err(Error::Interrupted) if context.is_out_of_time() => Ok(outcomes),
            result => result.map(|()| outcomes),
        }
    }

    pub(super) fn solve(&self, pair: (usize, usize), earlier: Option<&Outcome>) -> Result<Outcome> {
        let (task, formulation) = (self.roster.task(pair), self.params.formulation);
        if let Some(sign) = task.walkover(formulation) {
            let certain = Calibration::Sigmoids(vec![Sigmoid { a: -100.0, b: 0.0 }]);
            let calibration = self.params.probability.then_some(certain);
            return Ok(Outcome { calibration, ..Outcome::walkover(formulation, sign) });
        }
        let warm =
            self.site.saved(&task.rows).or_else(|| Some(earlier?.start_for(&task, formulation)));
        let scout =
            Scout::new(formulation, self.site, self.settings, self.context.part(0.0, GUESS_SHARE));
        let guess = if warm.is_none() { scout.guess(&task)? } else { None };
        let context = self.context.part(if guess.is_some() { GUESS_SHARE } else { 0.0 }, 1.0);
        let start = Start {
            coefficients: warm.as_deref().or(guess.as_deref()).unwrap_or_default(),
            known: None,
        };
        let mut solver = self.site.solver(&task.rows);
        let mut machine = formulation.fit(&task, &mut solver, start, self.settings, context)?;
        machine.report.steps += scout.steps();
        self.context.report(Progress::count_solved);
        let calibration = if self.params.probability {
            self.calibrate(&task, &mut solver, &mut machine)?
        } else {
            None
        };
        Ok(Outcome { calibration, ..Outcome::new(task.terms(&machine), &machine) })
    }
}
