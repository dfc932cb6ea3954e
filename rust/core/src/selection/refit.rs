//! Solving one task many times over, each time with other samples held out.

use crate::error::Result;
use crate::solver::{Expansion, Settings, Solver, Stop};
use crate::train::Formulation;
use crate::train::dataset::check_nu;
use crate::train::formulation::{Machine, Start, Task};
use crate::train::site::Workshop;
use crate::train::start::Scout;

impl Workshop<'_, '_> {
    /// Solves `task` to the tolerance, from a `known` expansion on the same rows.
    pub(super) fn refit(
        &self,
        (formulation, task): (Formulation, &Task),
        solver: &mut Solver<'_>,
        known: Option<Expansion>,
        settings: Settings,
    ) -> Result<Machine> {
        if let Formulation::NuSvc { .. } = formulation {
            check_nu(formulation, &task.side_weights())?;
        }
        // At a fixed C a classifier's unit is 1, so float32's error compares with the tolerance.
        let certify =
            !matches!(formulation, Formulation::Svc { .. } | Formulation::SquaredSvc { .. });
        let scout = Scout::new(formulation, self, settings, self.context.silent());
        // A guess is a poor model until it is corrected, which a time limit may not allow.
        let guess =
            if known.is_none() && settings.deadline.is_none() { scout.guess(task)? } else { None };
        let guessed = Start { coefficients: guess.as_deref().unwrap_or_default(), known: None };
        let start = known.as_ref().map_or(guessed, Start::at);
        let machine =
            formulation.fit(task, solver, start, Settings { certify, ..settings }, self.context)?;
        if certify || machine.report.stop != Stop::Converged || self.is_sharp(&machine, settings) {
            return Ok(machine);
        }
        let settings = Settings { max_iter: settings.max_iter - machine.report.steps, ..settings };
        formulation.fit(task, solver, Start::at(&machine.expansion), settings, self.context)
    }

    /// Whether the solver's own Kb is good to well within the tolerance.
    fn is_sharp(&self, machine: &Machine, settings: Settings) -> bool {
        machine.report.stop != Stop::MaxTime && machine.expansion.noise(self.gram) < settings.tol
    }

    /// The decision values of the task's samples at these places.
    pub(super) fn decisions(
        &self,
        (task, machine): (&Task, &Machine),
        places: &[u32],
        settings: Settings,
    ) -> Result<Vec<f64>> {
        if self.is_sharp(machine, settings) {
            return Ok(places.iter().map(|&place| machine.decision(place as usize)).collect());
        }
        let rows: Vec<u32> = places.iter().map(|&place| task.rows[place as usize]).collect();
        self.evaluate(&task.terms(machine), machine.intercept, &rows)
    }

    /// A decision function's values at some rows, computed afresh in float64.
    pub(super) fn evaluate(
        &self,
        terms: &[(u32, f64)],
        intercept: f64,
        rows: &[u32],
    ) -> Result<Vec<f64>> {
        let (vectors, weights): (Vec<u32>, Vec<f64>) = terms.iter().copied().unzip();
        let mut values = vec![intercept; rows.len()];
        self.gram.add_sums::<f64>((&vectors, &weights), rows, &mut values, self.context)?;
        Ok(values)
    }
}
