//! Semismooth Newton's method on the primal.
//!
//! A squared loss is piecewise quadratic already. A hinge is replaced by its augmented Lagrangian
//! (Yan and Li, 2020), which rounds the kink over a `width` and is exact once its multipliers have
//! converged. Either way the Hessian sums x x' over the *free* rows, those on a curved piece.
//!
//! After a step, the gradient is the quadratic model's, corrected by the rows that changed piece.
//! So a step needs only the rows near a kink, until a pass over all of them gives the duality gap.

mod gram;
mod line_search;
mod orthant;
mod requests;
mod rows;
mod schedule;
mod smoothed;
mod system;

pub(super) use gram::{add_outer_products, gram_diagonal};
use line_search::Line;
use orthant::Orthant;
pub(super) use requests::Rows;
pub(crate) use requests::{Reply, Request};
pub(super) use rows::LocalRows;
pub(super) use schedule::Schedule;
use system::System;

use super::Penalty;
use super::conjugate_gradient::dot;
use super::problem::Problem;
use super::stopping::Stopping;
use crate::error::Result;
use crate::runtime::{Context, Phase, Strategy, add_scaled};

/// Each subsample has this many times the rows of the last.
const SUBSAMPLE_GROWTH: usize = 12;
/// The least rows of a subsample: so many for each weight, and so many more.
const SUBSAMPLE_ROWS: [usize; 2] = [4, 500];
/// Rows within this many times a step's movement of a kink are not shrunk.
const SHRINK_FACTOR: f64 = 2.0;
const STEPS_BETWEEN_CHECKS: usize = 40;

/// What Newton's method has to know of a problem, beside its rows.
#[derive(Clone, Copy)]
pub(super) struct Setting {
    penalty: Penalty,
    is_squared: bool,
    factorises: bool,
    rows: usize,
    /// The size of a typical decision value.
    scale: f64,
}

impl Setting {
    pub fn new(problem: &Problem<'_>, penalty: Penalty, factorises: bool) -> Self {
        let (rows, is_squared) = (problem.targets.len(), problem.is_squared);
        Self {
            penalty,
            is_squared,
            factorises,
            rows,
            scale: if is_squared { 1.0 } else { problem.scale() },
        }
    }
}

/// A direction d, with the slope of the objective along it and the product of the loss's Hessian.
struct Direction {
    step: Vec<f64>,
    curved: Vec<f64>,
    slope: f64,
}

pub(super) struct Newton<'a> {
    rows: &'a mut dyn Rows,
    setting: Setting,
    weights: &'a mut [f64],
    /// sum(beta x), which is minus the gradient of the loss.
    pull: Vec<f64>,
    loss: f64,
    /// The samples' own part of the duality gap.
    sample_gap: f64,
    proximal_term: f64,
    schedule: Schedule,
    shrink_factor: f64,
    orthant: Orthant,
    context: Context<'a>,
}

impl<'a> Newton<'a> {
    /// Improves `weights` until `rule` says to stop. Unless they are 0, they are a guess.
    pub fn solve(
        rows: &'a mut dyn Rows,
        setting: Setting,
        weights: &'a mut [f64],
        rule: &mut Stopping,
        context: Context<'a>,
    ) -> Result<()> {
        let is_cold = weights.iter().all(|&weight| weight == 0.0);
        let least_rows = SUBSAMPLE_ROWS[0] * weights.len() + SUBSAMPLE_ROWS[1];
        let levels = (setting.rows / least_rows).max(1).ilog(SUBSAMPLE_GROWTH);
        let subsamples = is_cold && levels > 0 && context.choose(Strategy::NewtonSubsample, true);
        let shrinks = context.choose(Strategy::NewtonShrinking, true);
        let mut this = Self {
            rows,
            setting,
            weights,
            pull: Vec::new(),
            loss: 0.0,
            sample_gap: 0.0,
            proximal_term: 0.0,
            schedule: Schedule::default(),
            shrink_factor: if shrinks { SHRINK_FACTOR } else { f64::INFINITY },

            orthant: Orthant::new(setting.rows),
            context,
        };
        for level in (1..=levels).rev().filter(|_| subsamples) {
            let stride = SUBSAMPLE_GROWTH.pow(level);
            this.sample(stride, is_cold)?;
            // A subsample's optimum is about this far from that of all rows.
            let noise = (this.weights.len() * stride) as f64 / setting.rows as f64;
            let mut rough = rule.restarted();
            rough.aim = 0.25 * noise;
            this.evaluate()?;
            this.iterate(&mut rough, true)?;
            rule.report.iterations = rough.report.iterations;
        }
        this.sample(1, is_cold)?;
        let mut last_objective = f64::INFINITY;
        loop {
            this.evaluate()?;
            let objective = this.objective();
            if rule.check(objective, this.gap(), context)? {
                return Ok(());
            }
            if objective > last_objective {
                this.shrink_factor *= 4.0;
            }
            last_objective = objective;
            this.iterate(rule, false)?;
        }
    }

    /// Turns to one row in every `stride`, and chooses the first width.
    fn sample(&mut self, stride: usize, is_cold: bool) -> Result<()> {
        let Setting { is_squared, scale, .. } = self.setting;
        let reply = self.rows.ask(Request::Sample { stride })?;
        let &[stiffness, probes, shares, supports] = &*reply.vector else { return Ok(()) };
        self.schedule = match self.schedule.width {
            _ if is_squared => Schedule::fixed(0.5),
            0.0 if supports > 0.0 => Schedule::warm(scale, shares / supports),
            0.0 if is_cold => Schedule::cold(scale, stiffness / probes.max(1.0)),
            0.0 => Schedule::warm(scale, 1.0),
            _ => self.schedule,
        };
        Ok(())
    }

    fn evaluate(&mut self) -> Result<()> {
        let request =
            Request::Evaluate { weights: (&*self.weights).into(), width: self.schedule.width };
        let reply = self.context.timed(Phase::Certify, || self.rows.ask(request))?;
        self.proximal_term = reply.proximal_term;
        (self.loss, self.sample_gap, self.pull) =
            (reply.loss, reply.gap, reply.vector.into_owned());
        Ok(())
    }

    fn objective(&self) -> f64 {
        self.loss
            + match self.setting.penalty {
                Penalty::L1 => self.weights.iter().map(|weight| weight.abs()).sum(),
                Penalty::L2 => 0.5 * dot(self.weights, self.weights, self.context.simd),
            }
    }

    fn gap(&self) -> f64 {
        let pairs = self.weights.iter().zip(&self.pull);
        match self.setting.penalty {
            Penalty::L1 => orthant::duality_gap(self.weights, &self.pull, self.loss),
            Penalty::L2 => {
                self.sample_gap + pairs.map(|(w, p)| 0.5 * (w - p) * (w - p)).sum::<f64>()
            }
        }
    }

    /// Takes steps until all rows are due for a check. A `rough` solve has no need of one, and goes
    /// by what a step promises instead of by the duality gap.
    fn iterate(&mut self, rule: &mut Stopping, is_rough: bool) -> Result<()> {
        let context = self.context;
        for _ in 0..STEPS_BETWEEN_CHECKS {
            if rule.limit().is_some() {
                break;
            }
            rule.report.iterations += 1;

            let direction = context.timed(Phase::Solve, || self.direction(rule))?;
            let (promise, objective) = (-0.5 * direction.slope, self.objective());
            let mut is_stale = false;
            if promise > 0.0 {
                is_stale = context.timed(Phase::Update, || self.step(&direction, is_rough))?;
            }
            let allowed = 0.9 * rule.allowed(self.objective());
            let gap = if is_rough { self.sample_gap + promise } else { self.gap() };
            if gap <= allowed || is_stale {
                break;
            }
            let is_due = self.schedule.is_due(promise, self.proximal_term);
            if is_due && self.sample_gap > 0.7 * allowed {
                context.timed(Phase::Update, || self.update_multipliers())?;
            } else if promise.is_nan() || promise <= 1e-28 * objective {
                break;
            }
        }
        Ok(())
    }

    fn direction(&mut self, rule: &Stopping) -> Result<Direction> {
        let Setting { penalty, factorises, .. } = self.setting;
        let mut system =
            System::new(self.rows, factorises, self.schedule.width, *rule, self.context)?;
        if penalty == Penalty::L1 {
            return self.orthant.direction(&mut system, self.weights, &self.pull);
        }
        let descent: Vec<f64> = self.pull.iter().zip(&*self.weights).map(|(p, w)| p - w).collect();
        let (step, curved) = system.solve_regularised(&descent)?;
        Ok(Direction { slope: -dot(&step, &descent, self.context.simd), step, curved })
    }

    /// Moves to the minimum along a direction. Returns whether shrunk rows may have changed piece.
    fn step(&mut self, direction: &Direction, is_rough: bool) -> Result<bool> {
        let (Direction { step, curved, slope }, simd) = (direction, self.context.simd);
        let is_l2 = self.setting.penalty == Penalty::L2;
        let reach = if is_l2 { 2.0 } else { 1.0 };
        let own_curvature = if is_l2 { dot(step, step, simd) } else { 0.0 };
        let shrink_factor =
            (self.shrink_factor.is_finite() && !is_rough).then_some(self.shrink_factor);
        let reply =
            self.rows.ask(Request::Project { direction: step.into(), reach, shrink_factor })?;
        let line = Line {
            slope: *slope,
            curvature: own_curvature + dot(step, curved, simd).max(0.0),
            kinks: reply.kinks,
        };
        let longest = reach.min(reply.longest_step);
        let length = if is_l2 { line.minimum(longest) } else { self.orthant.length(line, longest) };
        add_scaled(self.weights, length, step);
        add_scaled(&mut self.pull, -length, curved);
        let reply = self.rows.ask(Request::Step { length })?;
        add_scaled(&mut self.pull, 1.0, &reply.vector);
        (self.loss, self.sample_gap) = ((self.loss + reply.loss).max(0.0), reply.gap);
        self.proximal_term = reply.proximal_term;
        Ok(reply.is_stale)
    }

    fn update_multipliers(&mut self) -> Result<()> {
        self.schedule.narrow();
        let reply = self.rows.ask(Request::UpdateMultipliers { width: self.schedule.width })?;
        add_scaled(&mut self.pull, 1.0, &reply.vector);
        (self.sample_gap, self.proximal_term) = (reply.gap, reply.proximal_term);
        Ok(())
    }
}
