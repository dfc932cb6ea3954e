//! A start for a large task, from rough fits on parts of it.
//!
//! From zeros, every round updates every sample until the support vectors are known, and many of
//! its moves are undone later. A guess at them takes one pass over the kernel matrix instead.

mod pilot;
mod regions;

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use pilot::Finding;

use super::formulation::{Formulation, Start, Task};
use super::site::Site;
use crate::error::Result;
use crate::runtime::Context;
use crate::solver::Settings;

pub(super) const ROUGH: Settings = Settings {
    tol: 0.1,
    shrinking: true,
    max_iter: u64::MAX,
    deadline: None,
    certify: false,
    noise_limit: f64::INFINITY,
};
/// The most steps that a rough fit may take for each of its samples.
const STEPS_PER_SAMPLE: u64 = 20;
/// The most that weights may differ by, as a factor.
const WEIGHT_SPAN: f64 = 1e6;

pub(crate) struct Scout<'a> {
    formulation: Formulation,
    site: &'a dyn Site,
    settings: Settings,
    context: Context<'a>,
    steps: AtomicU64,
}

impl<'a> Scout<'a> {
    pub fn new(
        formulation: Formulation,
        site: &'a dyn Site,
        settings: Settings,
        context: Context<'a>,
    ) -> Self {
        Self {
            formulation,
            site,
            settings,
            context: context.unreported(),
            steps: AtomicU64::new(0),
        }
    }

    /// Coefficients to start `task` from, if there are better ones than zeros.
    pub fn guess(&self, task: &Task) -> Result<Option<Vec<f64>>> {
        // A guess is a poor model until it is corrected, so a fit that may stop early has none.
        let is_limited = self.settings.max_iter < u64::MAX;
        // A coefficient that comes down from a far greater bound takes the sum's digits with it.
        let weights = || task.weights.iter().copied().filter(|&weight| weight > 0.0);
        let (lightest, heaviest) =
            (weights().fold(f64::MAX, f64::min), weights().fold(0.0, f64::max));
        let is_tame =
            heaviest < WEIGHT_SPAN * lightest && (heaviest * self.formulation.bound()).is_finite();
        if is_limited || !is_tame || !self.site.profile().is_convex {
            return Ok(None);
        }
        self.follow(
            self.pilot(task, self.context.part(0.0, 0.2))?,
            task,
            self.context.part(0.2, 1.0),
        )
    }

    fn follow(
        &self,
        finding: Finding,
        task: &Task,
        context: Context<'_>,
    ) -> Result<Option<Vec<f64>>> {
        match finding {
            Finding::Corner(coefficients) => Ok(Some(coefficients)),
            Finding::ManyFree => self.by_regions(task, context),
            Finding::Nothing => Ok(None),
        }
    }

    fn rough(&self) -> Settings {
        Settings { deadline: self.settings.deadline, ..ROUGH }
    }

    /// The SMO steps of its fits.
    pub fn steps(&self) -> u64 {
        self.steps.load(Relaxed)
    }

    /// A rough solution's coefficients; zeros if a class is absent.
    fn fit(&self, task: &Task, coefficients: &[f64], context: Context<'_>) -> Result<Vec<f64>> {
        if task.rows.is_empty() || task.walkover(self.formulation).is_some() {
            return Ok(vec![0.0; task.rows.len()]);
        }
        let settings =
            Settings { max_iter: STEPS_PER_SAMPLE * task.rows.len() as u64, ..self.rough() };
        let (solver, start) =
            (&mut self.site.side_solver(&task.rows), Start { coefficients, known: None });
        let machine = self.formulation.fit(task, solver, start, settings, context)?;
        self.steps.fetch_add(machine.report.steps, Relaxed);
        Ok(machine.expansion.coefficients)
    }

    /// Each of the task's samples' sum over these terms, which are given by their places in it.
    fn sums(&self, task: &Task, terms: impl Iterator<Item = (usize, f64)>) -> Result<Vec<f64>> {
        let mut coefficients = vec![0.0; task.rows.len()];
        terms.for_each(|(place, weight)| coefficients[place] = weight);
        self.site.side_solver(&task.rows).fitted_at(
            &coefficients,
            self.rough(),
            self.context.silent(),
        )
    }
}
