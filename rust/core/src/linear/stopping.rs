//! The stopping rule of the linear solvers: primal - dual <= tol * dual.

use std::time::Instant;

use crate::error::{Error, Result};
use crate::runtime::Context;
use crate::solver::Stop;

/// Checks in a row that may improve neither the gap nor the objective.
const IDLE_CHECKS: u32 = 4;

/// How the fit of one decision function ended.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Report {
    /// Why.
    pub stop: Stop,
    /// Newton steps, and passes of coordinate descent.
    pub iterations: u64,
    /// The primal objective.
    pub objective: f64,
    /// The duality gap over the dual objective. The objective is within this share of its minimum.
    pub gap: f64,
}

/// One function's limits, and its way towards them.
#[derive(Clone, Copy)]
pub(super) struct Stopping {
    pub tol: f64,
    /// The gap to work towards, which is at most `tol`.
    pub aim: f64,
    pub max_iter: u64,
    pub deadline: Option<Instant>,
    pub report: Report,
    /// The least objective and gap so far.
    best: [f64; 2],
    idle_checks: u32,
}

/// When the first of so many equal turns ends, if the last ends at `deadline`.
pub(super) fn share_of_time(deadline: Instant, turns: usize) -> Instant {
    let now = Instant::now();
    now + deadline.saturating_duration_since(now).div_f64(turns.max(1) as f64)
}

impl Stopping {
    pub fn new(tol: f64, aim: f64, max_iter: Option<u64>, deadline: Option<Instant>) -> Self {
        let unknown = f64::INFINITY;
        Self {
            tol,
            aim,
            max_iter: max_iter.unwrap_or(u64::MAX),
            deadline,
            report: Report { stop: Stop::Stalled, iterations: 0, objective: unknown, gap: unknown },
            best: [unknown; 2],
            idle_checks: 0,
        }
    }

    /// The same limits, for another method or another problem.
    pub fn restarted(self) -> Self {
        Self { best: [f64::INFINITY; 2], idle_checks: 0, ..self }
    }

    /// The same limits, with the time that is left divided among so many turns.
    pub fn shared_among(self, turns: usize) -> Self {
        Self { deadline: self.deadline.map(|deadline| share_of_time(deadline, turns)), ..self }
    }

    /// The limit that has been reached, if any.
    pub fn limit(&self) -> Option<Stop> {
        if self.report.iterations >= self.max_iter {
            return Some(Stop::MaxIter);
        }
        self.deadline.filter(|&deadline| Instant::now() >= deadline).map(|_| Stop::MaxTime)
    }

    /// The duality gap that meets the aim at this objective.
    pub fn allowed(&self, objective: f64) -> f64 {
        objective * self.aim / (1.0 + self.aim)
    }

    /// Takes the objective and duality gap from a pass over all samples. Returns whether to stop.
    pub fn check(&mut self, objective: f64, gap: f64, context: Context<'_>) -> Result<bool> {
        if !objective.is_finite() || gap.is_nan() {
            return Err(Error::Overflow);
        }
        let relative = if gap <= 0.0 { 0.0 } else { gap / (objective - gap).max(0.0) };
        let has_improved = objective < (1.0 - 1e-12) * self.best[0] || gap < 0.7 * self.best[1];
        self.idle_checks = if has_improved { 0 } else { self.idle_checks + 1 };
        self.best = [objective.min(self.best[0]), gap.min(self.best[1])];
        let stop = self.limit().or((self.idle_checks >= IDLE_CHECKS).then_some(Stop::Rounding));
        self.report = Report {
            stop: if relative <= self.tol {
                Stop::Converged
            } else {
                stop.unwrap_or(Stop::Stalled)
            },
            objective,
            gap: relative,
            ..self.report
        };
        context.report(|progress| progress.gap = relative);
        context.advance_to((relative.ln() / self.tol.min(0.5).ln()).clamp(0.0, 1.0));
        Ok(relative <= self.aim || stop.is_some())
    }
}
