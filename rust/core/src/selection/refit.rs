//! Solving one task many times over, each time with other samples held out.

use crate::error::Result;
use crate::kernel::{Cache, Gram, Pool};
use crate::runtime::Context;
use crate::solver::{Expansion, Settings, Solver, Stop};
use crate::train::Formulation;
use crate::train::dataset::check_nu;
use crate::train::formulation::{Machine, Start, Task};

/// What all the solves on one kernel matrix share.
#[derive(Clone, Copy)]
pub(crate) struct Workshop<'a, 'm> {
    pub gram: &'a Gram<'a>,
    pub pool: &'a Pool<'m>,
    pub context: Context<'a>,
}

impl<'a, 'm> Workshop<'a, 'm> {
    pub fn solver(&self, rows: &'a [u32]) -> Solver<'a, 'm> {
        Solver::new(Cache::new(self.gram, self.pool), rows)
    }

    /// Maps independent jobs on the `rows` of `solver`. Where kernel rows are cached they take
    /// turns with it, and threads help with each row. Otherwise each thread takes whole jobs.
    pub fn map<Job: Sync, R: Send>(
        &self,
        (solver, rows): (&mut Solver<'_, '_>, &[u32]),
        jobs: &[Job],
        run: impl Fn(&mut Solver<'_, '_>, &Job) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        if self.gram.is_worth_caching() {
            return jobs
                .iter()
                .map(|job| self.context.check().and_then(|()| run(solver, job)))
                .collect();
        }
        let solver = || Solver::new(Cache::new(self.gram, self.pool), rows);
        map_in_parallel(self.context, jobs, solver, run)
    }

    /// Solves `task` to the tolerance, from a `known` expansion on the same rows.
    pub(super) fn refit(
        &self,
        (formulation, task): (Formulation, &Task),
        solver: &mut Solver<'_, '_>,
        known: Option<Expansion>,
        settings: Settings,
    ) -> Result<Machine> {
        if let Formulation::NuSvc { .. } = formulation {
            check_nu(formulation, &task.side_weights())?;
        }
        // At a fixed C a classifier's unit is 1, so float32's error compares with the tolerance.
        let certify =
            !matches!(formulation, Formulation::Svc { .. } | Formulation::SquaredSvc { .. });
        let start = known.as_ref().map(Start::at).unwrap_or_default();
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

/// Runs each job with a thread's own scratch space, and keeps the order of the results.
pub(super) fn map_in_parallel<Job: Sync, R: Send, Scratch>(
    context: Context<'_>,
    jobs: &[Job],
    scratch: impl Fn() -> Scratch + Sync,
    run: impl Fn(&mut Scratch, &Job) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    let mut results: Vec<Option<R>> = jobs.iter().map(|_| None).collect();
    context.for_each(jobs.iter().zip(&mut results), scratch, |scratch, (job, result)| {
        *result = Some(run(scratch, job)?);
        Ok(())
    })?;
    Ok(results.into_iter().flatten().collect())
}

impl<'a> Start<'a> {
    pub fn at(known: &'a Expansion) -> Self {
        Self { coefficients: &known.coefficients, known: Some(known) }
    }
}

impl Machine {
    /// The decision value of the task's sample at this place, as the solver has it.
    pub fn decision(&self, place: usize) -> f64 {
        self.expansion.fitted[place] + self.intercept
    }
}
