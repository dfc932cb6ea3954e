//! Solving and calibrating each of one fit's subproblems.

use std::cmp::Reverse;

use super::{
    Backend, Fit, Fitted, Formulation, Params, Report, Start, TrainingSet, calibrate, warm_start,
};
use crate::error::{Error, Result};
use crate::model::{Calibration, Scope, Sigmoid};
use crate::runtime::memory::{self, Reserve};
use crate::runtime::{Context, Progress};
use crate::solver::{Settings, Stop};

/// What the subproblems of one fit share.
pub(crate) struct Trainer<'a> {
    pub params: &'a Params,
    pub set: &'a TrainingSet,
    pub backend: &'a dyn Backend,
    pub settings: Settings,
    pub context: Context<'a>,
}

impl Trainer<'_> {
    /// A function for each of the set's scopes, starting from those of an `earlier` fit.
    pub fn fit_all(&self, earlier: Option<&Fit>) -> Result<Vec<Fitted>> {
        let has_folds = self.params.probability
            && !matches!(self.params.formulation, Formulation::OneClass { .. });
        let problems =
            self.set.decoder.scopes().count() * if has_folds { 1 + calibrate::FOLDS } else { 1 };
        self.context.report(|progress| progress.problems = problems);
        let earlier =
            earlier.map_or(Ok(None), |fit| Fitted::of_earlier(fit, self.set, self.context))?;
        let earlier = earlier.as_deref();
        match self.settings.deadline {
            // A checkpoint is of the whole problem, so it allows no stages.
            Some(deadline) if !self.backend.has_checkpoint() => {
                super::time_limit::fit_by(self, deadline, earlier)
            }
            _ => self.for_each_scope(earlier, |index, scope| {
                self.fit(scope, earlier.map(|all| &all[index]))
            }),
        }
    }

    /// Subproblems run in parallel, the largest first; threads without one help with another's rows.
    /// One that there is no time to begin stays as it was `earlier`, or else is a constant.
    pub(super) fn for_each_scope(
        &self,
        earlier: Option<&[Fitted]>,
        fit: impl Fn(usize, Scope) -> Result<Fitted> + Sync,
    ) -> Result<Vec<Fitted>> {
        let (scopes, totals) = (Vec::from_iter(self.set.decoder.scopes()), self.set.class_totals());
        let unbegun = |scope| {
            let intercept = match scope {
                Scope::Pair(first, second) => (totals[first] - totals[second]).signum(),
                // Without a deadline every problem is begun, and the pass would be wasted.
                Scope::Output(_) if self.settings.deadline.is_some() => {
                    self.set.subproblem(scope).mean_target()
                }
                _ => 0.0,
            };
            Fitted::unbegun(self.params.formulation, intercept)
        };
        let mut all = memory::with_capacity(scopes.len())?;
        for (index, &scope) in scopes.iter().enumerate() {
            let fitted = earlier.map_or_else(|| unbegun(scope), |all| all[index].clone());
            all.push(Fitted { report: Report { stop: Stop::MaxTime, ..fitted.report }, ..fitted });
            Reserve::check()?;
        }
        let mut queue: Vec<_> = scopes.into_iter().enumerate().zip(&mut all).collect();
        // A resumed fit may run out of time again, so it begins with what the last left undone.
        queue.sort_by_key(|((_, scope), fitted)| {
            (fitted.report.gap < self.settings.tol, Reverse(self.set.scope_len(*scope)))
        });
        // A single problem is begun however late, since its intercept has to be estimated.
        let deadline = self.settings.deadline.filter(|_| queue.len() > 1);
        let context = self.backend.for_solvers(self.context).until(deadline);
        let context = if self.backend.takes_turns() { context.for_work(0.0) } else { context };
        let run = |(): &mut (), ((index, scope), out): (_, &mut Fitted)| {
            fit(index, scope).map(|fitted| *out = fitted)
        };
        match context.for_each(queue.into_iter(), || (), run) {
            Err(Error::Interrupted) if context.is_out_of_time() => Ok(all),
            result => result.map(|()| all),
        }
    }

    pub(super) fn fit(&self, scope: Scope, earlier: Option<&Fitted>) -> Result<Fitted> {
        let Self { params, set, backend, settings, context } = *self;
        let (subproblem, formulation) = (set.subproblem(scope), params.formulation);
        if let Some(value) = set.constant_value(formulation, &subproblem) {
            let certain = Calibration::Sigmoids(vec![Sigmoid { a: -100.0, b: 0.0 }]);
            return Ok(Fitted {
                calibration: params.probability.then_some(certain),
                ..Fitted::constant(formulation, value)
            });
        }
        let (mut solver, saved) = backend.saving_solver(scope, &subproblem.rows.raw);
        let start = saved.or_else(|| Some(earlier?.start_for(formulation, &subproblem, context)));
        let start = start.as_deref().map(Start::near);
        let mut function = warm_start::fit(
            (backend, &mut *solver),
            (formulation, &subproblem),
            start,
            settings,
            context,
        )?;
        context.report(Progress::count_solved);
        let calibration = match params.probability {
            true => calibrate::calibrate(self, &subproblem, &mut *solver, &mut function)?,
            false => None,
        };
        Ok(Fitted { calibration, ..Fitted::new(function.terms(&subproblem), &function) })
    }
}
