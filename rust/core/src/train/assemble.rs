//! Between the tasks' coefficients and a model's table of them, in both directions.

use super::dataset::Roster;
use super::formulation::Task;
use super::{Fit, Formulation};
use crate::model::{ModelParts, Purpose};

/// The support vectors of a fit: each task's non-zero coefficients by row, gathered into
/// LIBSVM's layout.
pub(super) struct Table {
    /// Indices among the caller's samples, grouped by class.
    pub support: Vec<u32>,
    pub counts: Vec<usize>,
    pub coefficients: Vec<f64>,
}

impl Table {
    pub fn new<'t>(roster: &Roster, tasks: impl Iterator<Item = &'t [(u32, f64)]> + Clone) -> Self {
        let mut is_support = vec![false; roster.samples.len()];
        tasks.clone().flatten().for_each(|term| is_support[term.0 as usize] = true);
        let everything: Vec<u32> = (0..roster.samples.len() as u32).collect();
        let mut classes: Vec<&[u32]> = roster.classes.iter().map(|class| &class.rows[..]).collect();
        if classes.is_empty() {
            classes.push(&everything);
        }
        let (mut support, mut counts) = (Vec::new(), Vec::new());
        // By row: its class, and its place among the support vectors.
        let mut places = vec![(0, 0); roster.samples.len()];
        for (class, rows) in classes.iter().enumerate() {
            let before = support.len();
            for &row in rows.iter().filter(|&&row| is_support[row as usize]) {
                places[row as usize] = (class, support.len());
                support.push(roster.samples[row as usize]);
            }
            counts.push(support.len() - before);
        }
        let mut coefficients = vec![0.0; (classes.len().max(2) - 1) * support.len()];
        for ((first, second), terms) in roster.pairs().into_iter().zip(tasks) {
            for &(row, coefficient) in terms {
                let (class, place) = places[row as usize];
                let line = if class == first { second - 1 } else { first };
                coefficients[line * support.len() + place] = coefficient;
            }
        }
        Self { support, counts, coefficients }
    }
}

/// Whether an earlier model has the same decision functions as the one being trained.
pub(super) fn is_comparable(earlier: &Fit, roster: &Roster) -> bool {
    let same = match &earlier.model.parts().purpose {
        Purpose::Classify { labels, .. } => {
            labels.iter().eq(roster.classes.iter().map(|class| &class.label))
        }
        _ => roster.classes.is_empty(),
    };
    same && earlier.reports.len() == earlier.model.parts().intercepts.len()
}

/// An earlier fit's coefficients for one task, as a start for `formulation`. Samples are matched
/// by index; a wrong match costs time and nothing else.
pub(super) fn warm_coefficients(
    earlier: &Fit,
    (index, pair): (usize, (usize, usize)),
    roster: &Roster,
    task: &Task,
    formulation: Formulation,
) -> Vec<f64> {
    let parts: &ModelParts = earlier.model.parts();
    let mut coefficients = vec![0.0; task.rows.len()];
    for (vector, coefficient) in parts.terms(pair) {
        let sample = parts.support.get(vector);
        if let Ok(place) =
            task.rows.binary_search_by_key(&sample, |&row| Some(&roster.samples[row as usize]))
        {
            coefficients[place] = coefficient;
        }
    }
    // A coefficient at its bound is likely to stay there, so it follows the bound.
    let old_bound = earlier.reports[index].c;
    let bounded =
        coefficients.iter().zip(&task.weights).filter(|(b, w)| b.abs() >= 0.999 * old_bound * **w);
    let support = coefficients.iter().filter(|b| **b != 0.0).count();
    let follows = matches!(formulation, Formulation::NuSvc { .. }) || 4 * bounded.count() > support;
    let ratio = formulation.bound() / old_bound;
    if follows && ratio.is_normal() {
        coefficients.iter_mut().for_each(|coefficient| *coefficient *= ratio);
    }
    if coefficients.iter().any(|coefficient| !coefficient.is_finite()) {
        coefficients.clear();
    }
    coefficients
}
