//! Guessing a solution from earlier ones. A guess changes the time taken, not the optimum.

use crate::kernel::Gram;
use crate::solver::{Expansion, Stop};
use crate::train::Formulation;
use crate::train::formulation::{Machine, Task};

/// The share of a guess that follows the path's last direction. The rest scales with C.
const SECANT_SHARE: f64 = 0.6;
/// Extrapolating further than so many of the last step would magnify its rounding.
const LONGEST_REACH: f64 = 10.0;

/// A start for `formulation` on `task`, from a solution on the same rows.
pub(super) fn seed(formulation: Formulation, task: &Task, from: &Machine) -> Option<Expansion> {
    let factor = task.warm_factor(formulation, &from.expansion.coefficients, from.report.c);
    (from.report.stop != Stop::MaxTime)
        .then(|| snapped(from.expansion.clone().scaled(factor), formulation, task))
}

/// Puts coefficients that miss their bound by rounding on it: moving one would cost a kernel row.
fn snapped(mut expansion: Expansion, formulation: Formulation, task: &Task) -> Expansion {
    for (coefficient, weight) in expansion.coefficients.iter_mut().zip(&task.weights) {
        let bound = (weight * formulation.bound()).copysign(*coefficient);
        if (*coefficient / bound - 1.0).abs() < 1e-14 {
            *coefficient = bound;
        }
    }
    expansion
}

/// One fold's walk through increasing values of C.
pub(super) struct Ascent<'a> {
    /// Another fold's solution at the least C.
    root: Option<&'a Machine>,
    before: Option<Machine>,
    last: Option<Machine>,
}

impl<'a> From<Option<&'a Machine>> for Ascent<'a> {
    fn from(root: Option<&'a Machine>) -> Self {
        Self { root, before: None, last: None }
    }
}

impl Ascent<'_> {
    pub fn record(&mut self, machine: Option<Machine>) {
        let usable = machine.filter(|machine| machine.report.stop != Stop::MaxTime);
        self.before = std::mem::replace(&mut self.last, usable);
    }

    pub fn seed(
        &self,
        formulation: Formulation,
        task: &Task,
        gram: &Gram<'_>,
    ) -> Option<Expansion> {
        // Where C falls, another ascent begins.
        let last = self.last.as_ref().filter(|last| last.report.c <= formulation.bound());
        self.extrapolate(formulation, task, gram)
            .or_else(|| seed(formulation, task, last.or(self.root)?))
    }

    /// The solution is piecewise linear in C. Scaling alone would move the margins, and the line
    /// through the last two solutions overshoots at its bends, so this takes some of each.
    fn extrapolate(
        &self,
        formulation: Formulation,
        task: &Task,
        gram: &Gram<'_>,
    ) -> Option<Expansion> {
        let (before, last) = (self.before.as_ref()?, self.last.as_ref()?);
        let ratio = task.warm_factor(formulation, &last.expansion.coefficients, last.report.c);
        let reach = (formulation.bound() - last.report.c) / (last.report.c - before.report.c);
        if !(ratio > 1.0 && reach > 0.0 && reach <= LONGEST_REACH) {
            return None;
        }
        let of_last = (1.0 - SECANT_SHARE) * ratio + SECANT_SHARE * (1.0 + reach);
        let scaled = last.expansion.clone().scaled(of_last);
        let guess = scaled.plus(-SECANT_SHARE * reach, &before.expansion, gram, &task.rows)?;
        Some(snapped(guess, formulation, task))
    }
}
