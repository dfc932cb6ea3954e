//! A pilot fit on a random few of the samples. Where most support vectors end at their bound, its
//! decision function tells which they are.

use super::Scout;
use crate::error::Result;
use crate::runtime::Context;
use crate::solver::lot;
use crate::train::formulation::{Formulation, Task};

/// A smaller task takes too few rounds to repay a pilot.
const LEAST_SAMPLES: usize = 3000;
/// A pilot has one sample in so many.
const THINNING: u32 = 8;
/// The least shares of a pilot's samples, and of its support vectors, that are at their bound. With
/// fewer, more samples would change the function too much for it to be a guide.
const BOUNDED_SAMPLES: f64 = 0.15;
const BOUNDED_SUPPORT: f64 = 0.4;
/// The share of a pilot's samples above which its support vectors are many.
const MANY: f64 = 0.3;
/// A wrong support vector costs two rows of the matrix, and a missed one only its own. So in
/// C-SVC a sample has to be this far inside the pilot's margin.
const CAUTION: f64 = 0.2;

pub(super) enum Finding {
    /// Coefficients that are nearly all zero or at their bound.
    Corner(Vec<f64>),
    /// The task has many support vectors, and they are mostly free.
    ManyFree,
    Nothing,
}

impl Scout<'_> {
    pub(super) fn pilot(&self, task: &Task, context: Context<'_>) -> Result<Finding> {
        let (formulation, bound) = (self.formulation, self.formulation.bound());
        // A sum that is fixed away from zero needs some start, and any other would be arbitrary.
        let is_needed =
            matches!(formulation, Formulation::NuSvc { .. } | Formulation::OneClass { .. });
        // With cached rows, the rounds that a guess saves are cheap, and its mistakes are dear.
        let may_pay = !self.site.profile().is_worth_caching;
        if task.rows.len() < LEAST_SAMPLES || !(is_needed || may_pay) {
            return Ok(Finding::Nothing);
        }
        let is_drawn = |place: &usize| lot(*place as u32) <= u32::MAX / THINNING;
        let drawn: Vec<usize> = (0..task.rows.len()).filter(is_drawn).collect();
        let few = task.subset(&drawn);
        let start = match self.pilot(&few, context.part(0.0, 0.05))? {
            // Shares fall as samples are added, so this pilot would find nothing either.
            Finding::Nothing if drawn.len() >= LEAST_SAMPLES => return Ok(Finding::Nothing),
            finding => self.follow(finding, &few, context.part(0.05, 0.2))?,
        };
        let found = self.fit(&few, &start.unwrap_or_default(), context.part(0.2, 1.0))?;

        let support = found.iter().zip(&few.weights).filter(|(b, _)| **b != 0.0);
        let bounded = support.clone().filter(|(b, w)| b.abs() >= bound * **w).count() as f64;
        let (support, samples) = (support.count() as f64, drawn.len() as f64);
        if !is_needed && bounded <= (BOUNDED_SUPPORT * support).max(BOUNDED_SAMPLES * samples) {
            return Ok(if support > MANY * samples { Finding::ManyFree } else { Finding::Nothing });
        }
        let mut fitted = self.sums(task, drawn.into_iter().zip(found))?;
        if let Formulation::Svc { .. } = formulation {
            fitted.iter_mut().zip(&task.targets).for_each(|(fitted, y)| *fitted += CAUTION * y);
        }
        Ok(Finding::Corner(formulation.problem(task, || Ok(1.0))?.best_corner(&fitted)))
    }
}
