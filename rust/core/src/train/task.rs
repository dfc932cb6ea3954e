//! What follows from a task's weights, and how one solution of it seeds another.

use super::Formulation;
use super::formulation::{Machine, Start, Task};
use crate::solver::Expansion;

impl Task {
    /// This task with the samples at `places` held out.
    pub fn without(&self, places: &[u32]) -> Self {
        let mut task = self.clone();
        places.iter().for_each(|&place| task.weights[place as usize] = 0.0);
        task
    }

    /// In classification, the total weight of the positive class and of the negative one.
    pub fn side_weights(&self) -> [f64; 2] {
        let mut totals = [0.0; 2];
        for (&target, weight) in self.targets.iter().zip(&self.weights) {
            totals[usize::from(target < 0.0)] += weight;
        }
        totals
    }

    /// The samples at these places.
    pub fn subset(&self, places: &[usize]) -> Self {
        let pick = |values: &[f64]| places.iter().map(|&place| values[place]).collect();
        let rows = places.iter().map(|&place| self.rows[place]).collect();
        Self { rows, targets: pick(&self.targets), weights: pick(&self.weights) }
    }

    /// A pair in which a class has no weight goes to the other, whose sign this is.
    pub fn walkover(&self, formulation: Formulation) -> Option<f64> {
        let [positive, negative] = self.side_weights().map(|total| total > 0.0);
        (formulation.is_classifier() && !(positive && negative))
            .then_some(f64::from(positive) - f64::from(negative))
    }

    /// A solution's non-zero coefficients, by row.
    pub fn terms(&self, machine: &Machine) -> Vec<(u32, f64)> {
        let coefficients = machine.expansion.coefficients.iter().copied();
        self.rows.iter().copied().zip(coefficients).filter(|term| term.1 != 0.0).collect()
    }

    /// The factor that makes `coefficients`, found under `old_bound`, a start for `formulation`.
    /// A coefficient at its bound is likely to stay there, so where those are many all follow it.
    pub fn warm_factor(
        &self,
        formulation: Formulation,
        coefficients: &[f64],
        old_bound: f64,
    ) -> f64 {
        let support = || coefficients.iter().zip(&self.weights).filter(|(b, _)| **b != 0.0);
        let bounded = support().filter(|(b, w)| **w > 0.0 && b.abs() >= 0.999 * old_bound * **w);
        let follows = matches!(formulation, Formulation::NuSvc { .. })
            || 4 * bounded.count() > support().count();
        let ratio = formulation.bound() / old_bound;
        if follows && ratio.is_normal() { ratio } else { 1.0 }
    }
}

impl<'a> Start<'a> {
    pub fn at(known: &'a Expansion) -> Self {
        Self { coefficients: &known.coefficients, known: Some(known) }
    }
}

impl Machine {
    /// Every sample's [`decision`](Self::decision).
    pub fn decisions(&self) -> Vec<f64> {
        self.expansion.fitted.iter().map(|fitted| fitted + self.intercept).collect()
    }

    /// The decision value of the task's sample at this place, as the solver has it.
    pub fn decision(&self, place: usize) -> f64 {
        self.expansion.fitted[place] + self.intercept
    }
}
