//! A start for a large task, from a pilot fit on a few of its samples.
//!
//! Where most support vectors end at their bound, the pilot's decision function tells which they
//! are. One pass over the kernel matrix then does the work of dozens of rounds.

use super::formulation::{Formulation, Machine, Start, Task};
use super::site::Site;
use crate::error::Result;
use crate::runtime::Context;
use crate::solver::{Settings, lot};

/// A smaller task takes too few rounds to repay a pilot.
const LEAST_SAMPLES: usize = 3000;
/// A pilot has one sample in so many.
const THINNING: u32 = 8;
/// Its tolerance, and the most steps that it may take for each of its samples.
const ROUGH_TOL: f64 = 0.1;
const STEPS_PER_SAMPLE: u64 = 20;
/// The least shares of a pilot's samples, and of its support vectors, that are at their bound. With
/// fewer, more samples would change the function too much for it to be a guide.
const BOUNDED_SAMPLES: f64 = 0.15;
const BOUNDED_SUPPORT: f64 = 0.4;
/// A wrong support vector costs two rows of the matrix, and a missed one only its own. So in
/// C-SVC a sample has to be this far inside the pilot's margin.
const CAUTION: f64 = 0.2;

pub(super) struct Pilot<'a> {
    pub formulation: Formulation,
    pub site: &'a dyn Site,
    pub context: Context<'a>,
    /// The SMO steps that its fits took.
    pub steps: u64,
}

impl Pilot<'_> {
    /// Coefficients to start `task` from, if there are better ones than zeros.
    pub fn guess(&mut self, task: &Task) -> Result<Option<Vec<f64>>> {
        let (formulation, context) = (self.formulation, self.context.unreported());
        // A sum that is fixed away from zero needs some start, and any other would be arbitrary.
        let is_needed =
            matches!(formulation, Formulation::NuSvc { .. } | Formulation::OneClass { .. });
        // With cached rows, the rounds that a guess saves are cheap, and its mistakes are dear.
        let may_pay = || formulation.bound().is_finite() && !self.site.profile().is_worth_caching;
        if task.rows.len() < LEAST_SAMPLES || !(is_needed || may_pay()) {
            return Ok(None);
        }
        let is_drawn = |place: &usize| lot(*place as u32) <= u32::MAX / THINNING;
        let drawn: Vec<usize> = (0..task.rows.len()).filter(is_drawn).collect();
        let few = task.subset(&drawn);
        let inner = self.guess(&few)?;
        let is_hopeless = inner.is_none() && few.rows.len() >= LEAST_SAMPLES && !is_needed;
        if is_hopeless || few.walkover(formulation).is_some() {
            return Ok(None);
        }
        let max_iter = STEPS_PER_SAMPLE * drawn.len() as u64;
        let settings =
            Settings { tol: ROUGH_TOL, shrinking: true, max_iter, deadline: None, certify: false };
        let start = Start { coefficients: &inner.unwrap_or_default(), known: None };
        let machine = formulation.fit(
            &few,
            &mut self.site.side_solver(&few.rows),
            start,
            settings,
            context,
        )?;
        self.steps += machine.report.steps;
        if !is_needed && !self.is_mostly_bounded(&few, &machine) {
            return Ok(None);
        }

        let mut coefficients = vec![0.0; task.rows.len()];
        let found = drawn.iter().zip(&machine.expansion.coefficients);
        found.for_each(|(&place, &b)| coefficients[place] = b);
        let mut fitted =
            self.site.side_solver(&task.rows).fitted_at(&coefficients, settings, context)?;
        if let Formulation::Svc { .. } = formulation {
            fitted.iter_mut().zip(&task.targets).for_each(|(fitted, y)| *fitted += CAUTION * y);
        }
        Ok(Some(formulation.problem(task, || Ok(1.0))?.best_corner(&fitted)))
    }

    fn is_mostly_bounded(&self, task: &Task, machine: &Machine) -> bool {
        let coefficients = &machine.expansion.coefficients;
        let support = coefficients.iter().zip(&task.weights).filter(|(b, _)| **b != 0.0);
        let bounded = support.clone().filter(|(b, w)| b.abs() >= self.formulation.bound() * **w);
        let (support, bounded) = (support.count() as f64, bounded.count() as f64);
        bounded > (BOUNDED_SUPPORT * support).max(BOUNDED_SAMPLES * task.rows.len() as f64)
    }
}
