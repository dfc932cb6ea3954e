//! Alpha seeding: a start from earlier solutions on the same rows. It
//! changes the time taken, not the optimum.

use crate::runtime::{Context, Strategy};
use crate::solver::{DualState, Solver, Stop};
use crate::train::{DecisionFunction, Formulation, Subproblem};

/// The share of a seed that follows the path's last direction. The rest scales with C
/// (`magic-search`).
const SECANT_SHARE: f64 = 0.6;
/// Extrapolating further than so many of the last step would magnify its rounding.
const MOST_STEP_RATIO: f64 = 10.0;

type Next<'a> = (Formulation, &'a Subproblem);

fn seed_factor(
    (formulation, subproblem): Next<'_>,
    from: &DecisionFunction,
    context: Context<'_>,
) -> f64 {
    formulation.seed_factor(subproblem, &from.state.coefficients.raw, from.report.c, context)
}

/// A start for the `next` problem, from one solution.
pub(super) fn seed(
    next: Next<'_>,
    from: &DecisionFunction,
    context: Context<'_>,
) -> Option<DualState> {
    let scaled = || from.state.clone().scaled(seed_factor(next, from, context));
    (from.report.stop != Stop::MaxTime).then(|| snapped(scaled(), next))
}

/// Puts coefficients that miss their bound by rounding on it: moving one would cost a row of K.
fn snapped(mut state: DualState, (formulation, subproblem): Next<'_>) -> DualState {
    for (coefficient, weight) in state.coefficients.iter_mut().zip(&subproblem.weights) {
        let bound = (weight * formulation.bound()).copysign(*coefficient);
        if (*coefficient / bound - 1.0).abs() < 1e-14 {
            *coefficient = bound;
        }
    }
    state
}

/// One fold's path through increasing values of C.
pub(super) struct CPath<'a> {
    /// Another fold's solution at the least C.
    root: Option<&'a DecisionFunction>,
    before: Option<DecisionFunction>,
    last: Option<DecisionFunction>,
}

impl<'a> CPath<'a> {
    pub fn new(root: Option<&'a DecisionFunction>) -> Self {
        Self { root, before: None, last: None }
    }

    pub fn record(&mut self, function: Option<DecisionFunction>) {
        let usable = function.filter(|function| function.report.stop != Stop::MaxTime);
        self.before = std::mem::replace(&mut self.last, usable);
    }

    /// Whether the last solution, which was of `previous`, solves the `next` problem too. To loosen
    /// bounds that no coefficient touches changes no optimality condition.
    pub fn is_still_optimal(&self, previous: Formulation, (next, subproblem): Next<'_>) -> bool {
        use Formulation::{Svc, Svr};
        let is_looser = match (previous, next) {
            (Svc { c }, Svc { c: to }) => to >= c,
            (Svr { c, epsilon }, Svr { c: to, epsilon: same }) => to >= c && epsilon == same,
            _ => false,
        };
        self.last.as_ref().filter(|_| is_looser).is_some_and(|last| {
            let mut terms = last.state.coefficients.iter().zip(&subproblem.weights);
            last.report.stop == Stop::Converged
                && terms.all(|(b, w)| *b == 0.0 || b.abs() < 0.999 * w * last.report.c)
        })
    }

    pub fn seed(
        &self,
        next: Next<'_>,
        solver: &dyn Solver,
        context: Context<'_>,
    ) -> Option<DualState> {
        // Where C falls, another path begins.
        let last = self.last.as_ref().filter(|last| last.report.c <= next.0.bound());
        self.extrapolate(next, solver, context).or_else(|| seed(next, last.or(self.root)?, context))
    }

    /// The solution is piecewise linear in C. Scaling alone would move the margins, and the line
    /// through the last two solutions overshoots at its bends, so this takes some of each.
    fn extrapolate(
        &self,
        next: Next<'_>,
        solver: &dyn Solver,
        context: Context<'_>,
    ) -> Option<DualState> {
        let (before, last) = (self.before.as_ref()?, self.last.as_ref()?);
        let factor = seed_factor(next, last, context);
        let step_ratio = (next.0.bound() - last.report.c) / (last.report.c - before.report.c);
        let is_possible = factor > 1.0 && step_ratio > 0.0 && step_ratio <= MOST_STEP_RATIO;
        if !(is_possible && context.choose(Strategy::SecantSeed, true)) {
            return None;
        }
        let of_last = (1.0 - SECANT_SHARE) * factor + SECANT_SHARE * (1.0 + step_ratio);
        let state = last.state.clone().scaled(of_last).plus(
            -SECANT_SHARE * step_ratio,
            &before.state,
            solver,
        )?;
        Some(snapped(state, next))
    }
}
