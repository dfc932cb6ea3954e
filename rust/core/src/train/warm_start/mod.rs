//! A start for a large subproblem, from rough fits on parts of it.
//!
//! From zeros, every iteration updates every sample until the support vectors are known, and many
//! of its moves are undone later. A guess at them takes one pass over the kernel matrix instead.

mod dc_svm;
mod subsample;

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use subsample::Outlook;
use typed_index_collections::TiVec;

use super::{Backend, DecisionFunction, Formulation, Start, Subproblem};
use crate::data::Member;
use crate::error::Result;
use crate::runtime::Context;
use crate::solver::{Problem, Settings, Solver, ToleranceScale, Variable};

/// The settings of a rough fit.
pub(super) const ROUGH: Settings = Settings { verify: false, ..Settings::new(0.1) };
/// The most SMO iterations that one may take for each of its samples.
const ITERATIONS_PER_SAMPLE: u64 = 20;
/// A coefficient that comes down from a far greater bound takes the sum's digits with it, so there
/// is no guess where weights differ by more than this factor.
const WEIGHT_SPAN: f64 = 1e6;
/// The rough share of a fit's time that finding a start takes, for its progress.
const GUESS_SHARE: f64 = 0.15;

/// Solves `subproblem` from `start`; or without one, from a guess if there is a better one than zeros.
pub(crate) fn fit(
    (backend, solver): (&dyn Backend, &mut dyn Solver),
    (formulation, subproblem): (Formulation, &Subproblem),
    start: Option<Start<'_>>,
    settings: Settings,
    context: Context<'_>,
) -> Result<DecisionFunction> {
    let weights = || subproblem.weights.iter().copied().filter(|&weight| weight > 0.0);
    let (lightest, heaviest) = (weights().fold(f64::MAX, f64::min), weights().fold(0.0, f64::max));
    // A guess is a poor model until it is corrected, so a fit that may stop early has none. With an
    // indefinite kernel it would choose among the optima.
    let may_guess = start.is_none()
        && settings.max_iter == u64::MAX
        && backend.plan().shape.is_psd
        && heaviest < WEIGHT_SPAN * lightest
        && (heaviest * formulation.bound()).is_finite();
    let rough = Settings { deadline: settings.deadline, ..ROUGH };
    let search = WarmStart { formulation, backend, rough, iterations: AtomicU64::new(0) };
    let guess = if may_guess {
        search.guess(subproblem, context.unreported().part(0.0, GUESS_SHARE))?
    } else {
        None
    };
    let context = context.part(if guess.is_some() { GUESS_SHARE } else { 0.0 }, 1.0);
    let start = start.or(guess.as_deref().map(Start::near)).unwrap_or_default();
    let mut function = formulation.fit(subproblem, solver, start, settings, context)?;
    function.report.steps += search.iterations.into_inner();
    Ok(function)
}

/// The search for one start.
struct WarmStart<'a> {
    formulation: Formulation,
    backend: &'a dyn Backend,
    rough: Settings,
    /// The SMO iterations of its fits.
    iterations: AtomicU64,
}

impl WarmStart<'_> {
    fn guess(&self, subproblem: &Subproblem, context: Context<'_>) -> Result<Option<Vec<f64>>> {
        match subsample::try_subsample(self, subproblem, context.part(0.0, 0.2))? {
            Outlook::MostlyBounded(coefficients) => Ok(Some(coefficients)),
            Outlook::ManyFree => dc_svm::fit_clusters(self, subproblem, context.part(0.2, 1.0)),
            Outlook::Unknown => Ok(None),
        }
    }

    /// A rough solution's coefficients; zeros if a class is absent.
    fn fit_roughly(&self, part: &Subproblem, context: Context<'_>) -> Result<Vec<f64>> {
        if part.len() == 0 || self.formulation.constant_solution(part).is_some() {
            return Ok(vec![0.0; part.len()]);
        }
        let settings =
            Settings { max_iter: ITERATIONS_PER_SAMPLE * part.len() as u64, ..self.rough };
        let function = self.formulation.fit(
            part,
            &mut *self.backend.solver(&part.rows.raw),
            Start::default(),
            settings,
            context,
        )?;
        self.iterations.fetch_add(function.report.steps, Relaxed);
        Ok(function.state.coefficients.raw)
    }

    /// Kb for these non-zeros of b, as the solution of a problem in which nothing can move.
    fn kb(
        &self,
        subproblem: &Subproblem,
        terms: impl Iterator<Item = (Member, f64)>,
        context: Context<'_>,
    ) -> Result<TiVec<Member, f64>> {
        let mut variables = TiVec::<Member, _>::from(vec![Variable::default(); subproblem.len()]);
        terms.for_each(|(member, value)| {
            variables[member] = Variable { value, low: value, high: value, ..Variable::default() }
        });
        let (totals, scale) =
            ([variables.iter().map(|v| v.value).sum(), 0.0], ToleranceScale::Fixed(f64::INFINITY));
        let mut problem = Problem { variables: variables.raw.into(), per_member: 1, totals, scale };
        Ok(self
            .backend
            .solver(&subproblem.rows.raw)
            .solve(&mut problem, None, self.rough, context.silent())?
            .state
            .kb)
    }
}
