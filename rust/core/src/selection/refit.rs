//! Solving one subproblem many times over, each time with other samples held out.

use super::HeldOut;
use crate::data::{Member, Row, Samples};
use crate::error::{Error, Result};
use crate::kernel::{Gram, Kernel};
use crate::matrix::KernelStore;
use crate::model::Scope;
use crate::plan::Plan;
use crate::runtime::{Context, Precision, Strategy};
use crate::solver::{DualState, Settings, Solver, Stop, ToleranceScale};
use crate::train::{
    Backend, DecisionFunction, Formulation, LocalBackend, Params, Start, Subproblem, TrainingSet,
    warm_start,
};

/// So many solves of each subproblem would compute most of K several times over.
const FULL_SOLVES: usize = 5;
/// With short rows or the linear kernel, to read K is quicker than to do without it only while a
/// subproblem's part stays in the processor's cache.
const FULL_SMALL_SAMPLES: usize = 3000;

/// Whether so many solves of each of the set's subproblems should share all of K.
pub(super) fn holds_full(plan: &Plan, set: &TrainingSet, solves: usize) -> bool {
    let is_small = || set.decoder.scopes().all(|scope| set.scope_len(scope) <= FULL_SMALL_SAMPLES);
    solves >= FULL_SOLVES && (plan.caches_rows() || is_small())
}

/// Runs `work` on the kernel matrix of all the samples. Short, fat data has it computed at once, as
/// in a single fit; if that leaves too few digits, the work is done again in the usual way.
pub(super) fn with_gram(
    (kernel, params): (Kernel, &Params),
    (samples, set): (Samples<'_>, &TrainingSet),
    context: Context<'_>,
    work: impl Fn(&Gram<'_>) -> Result<Vec<HeldOut>>,
) -> Result<Vec<HeldOut>> {
    if params.max_time.is_none()
        && let Some(gram) = Gram::of_short_fat(kernel, samples, &set.ids.raw, context)?
    {
        let outcome = work(&gram);
        let may_lack_digits = match &outcome {
            Ok(all) => all.iter().any(|held_out| held_out.unconverged > 0),
            Err(error) => matches!(error, Error::NotSeparable | Error::Overflow),
        };
        if !(gram.shape.is_provisional && may_lack_digits) {
            return outcome;
        }
    }
    work(&Gram::new((kernel, params.formulation.origin()), samples, &set.ids.raw, context)?)
}

/// What the solves on one kernel matrix share.
#[derive(Clone, Copy)]
pub(super) struct Refitter<'a, 'c> {
    pub backend: LocalBackend<'a>,
    pub context: Context<'c>,
}

impl Refitter<'_, '_> {
    /// Runs `work`, which is to solve each of the set's subproblems about so many times.
    pub fn open<R>(
        gram: &Gram<'_>,
        (set, params): (&TrainingSet, &Params),
        solves: usize,
        mut context: Context<'_>,
        work: impl FnOnce(Refitter<'_, '_>) -> Result<R>,
    ) -> Result<R> {
        let mut outputs = set.decoder.outputs();
        let pays = holds_full(&Plan::choose(gram.shape, context.choices), set, solves);
        if pays && context.choose(Strategy::SharedOutputs, true) {
            // Many solves on the same rows are to the plan what many outputs are.
            outputs *= solves;
            context.choices.overrides = (context.choices.overrides)
                .with(Strategy::SharedOutputs, true)
                .with(Strategy::SharedFloat32, true);
        }
        KernelStore::open_shared(gram, params.cache_size, outputs, context, |store| {
            let backend = LocalBackend(store);
            if params.max_time.is_none() {
                backend.prepare(set, context)?;
            }
            if store.is_full() {
                // A pair's solver computes the block between its classes, so one is enough unless
                // threads would be idle.
                let is_busy = set.decoder.scopes().count() >= context.planned_threads();
                let choices = &mut context.choices;
                choices.overrides = choices.overrides.with(Strategy::SharedSolver, is_busy);
            }
            work(Refitter { backend, context })
        })
    }

    /// Maps the set's scopes: in parallel, unless each needs the cache to itself.
    pub fn map_scopes<R: Send>(
        &self,
        set: &TrainingSet,
        solve: impl Fn(Scope) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        let takes_turns = set.decoder.has_outputs() && self.backend.takes_turns();
        let context = if takes_turns { self.context.for_work(0.0) } else { self.context };
        context.map(&Vec::from_iter(set.decoder.scopes()), || (), |(), &scope| solve(scope))
    }

    /// Solves `subproblem` to the tolerance. It checks the gap in float64 only where that matters.
    pub fn refit(
        &self,
        (formulation, subproblem): (Formulation, &Subproblem),
        solver: &mut dyn Solver,
        known: Option<&DualState>,
        settings: Settings,
    ) -> Result<DecisionFunction> {
        use Formulation::{NuSvc, SquaredSvc, Svc, Svr};
        if let NuSvc { .. } = formulation {
            formulation.check_feasible(&subproblem.class_weights())?;
        }
        // At a fixed C the scale is known beforehand, so float32's error compares with the tolerance.
        let tolerance = tolerance(formulation, subproblem, settings);
        let verify = !matches!(formulation, Svc { .. } | SquaredSvc { .. } | Svr { .. })
            || known.is_some_and(|known| known.error_estimate() >= tolerance);
        // A guess is a poor model until it is corrected, which a time limit may not allow.
        let start = known.map(Start::at).or(settings.deadline.map(|_| Start::default()));
        let function = warm_start::fit(
            (&self.backend, solver),
            (formulation, subproblem),
            start,
            Settings { verify, ..settings },
            self.context,
        )?;
        if verify || function.report.stop != Stop::Converged || is_accurate(&function, tolerance) {
            return Ok(function);
        }
        let settings = Settings { max_iter: settings.max_iter - function.report.steps, ..settings };
        formulation.fit(subproblem, solver, Start::at(&function.state), settings, self.context)
    }

    /// The decision values of these members.
    pub fn decisions(
        &self,
        (subproblem, function): (&Subproblem, &DecisionFunction),
        members: &[Member],
        tolerance: f64,
    ) -> Result<Vec<f64>> {
        if is_accurate(function, tolerance) {
            return Ok(members.iter().map(|&member| function.value(member)).collect());
        }
        self.evaluate(
            (subproblem, function),
            &Vec::from_iter(members.iter().map(|&member| subproblem.rows[member])),
        )
    }

    /// The decision values of any rows, computed afresh in float64.
    pub fn evaluate(
        &self,
        (subproblem, function): (&Subproblem, &DecisionFunction),
        rows: &[Row],
    ) -> Result<Vec<f64>> {
        let (vectors, weights): (Vec<Row>, Vec<f64>) =
            function.terms(subproblem).into_iter().unzip();
        let mut values = vec![function.intercept; rows.len()];
        self.backend.0.add_product(
            Precision::F64,
            (&vectors, &weights),
            rows,
            &mut values,
            self.context,
        )?;
        Ok(values)
    }
}

/// Refits read the solver's own decision values, for which 16-bit integers are too coarse.
pub(super) fn for_refits(mut context: Context<'_>) -> Context<'_> {
    context.choices.overrides = context.choices.overrides.with(Strategy::Int16, false);
    context
}

/// The error that a decision value may have. Targets with a narrow range call for less.
pub(super) fn tolerance(
    formulation: Formulation,
    subproblem: &Subproblem,
    settings: Settings,
) -> f64 {
    let is_regression = matches!(formulation, Formulation::Svr { .. } | Formulation::NuSvr { .. });
    match is_regression.then(|| subproblem.target_range()) {
        Some(ToleranceScale::Fixed(range)) => settings.tol * range.min(1.0),
        _ => settings.tol,
    }
}

/// Whether the solver's own Kb is good to within the tolerance.
fn is_accurate(function: &DecisionFunction, tolerance: f64) -> bool {
    function.report.stop != Stop::MaxTime && function.state.error_estimate() < tolerance
}
