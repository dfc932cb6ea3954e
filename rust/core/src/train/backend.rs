//! Where a fit's problems are solved.

use super::TrainingSet;
use crate::data::Row;
use crate::error::Result;
use crate::matrix::KernelStore;
use crate::model::Scope;
use crate::plan::Plan;
use crate::runtime::{Context, Phase, Strategy};
use crate::solver::{LocalGradient, Solver};

/// Makes solvers for the samples that it holds: on this machine, or on a cluster.
pub(crate) trait Backend: Sync {
    fn plan(&self) -> Plan;

    /// A solver whose member i is row `rows[i]`. The rows are in order.
    fn solver(&self, rows: &[Row]) -> Box<dyn Solver + '_>;

    /// Whether each subproblem should have the cache to itself, while the threads share its rows.
    fn takes_turns(&self) -> bool {
        false
    }

    /// `context`, for jobs that each have a solver.
    fn for_solvers<'c>(&self, context: Context<'c>) -> Context<'c> {
        context
    }

    /// Whether the coefficients of a [`saving_solver`](Self::saving_solver) outlast this process.
    fn has_checkpoint(&self) -> bool {
        false
    }

    /// A solver for one of the model's own decision functions, with the coefficients that an
    /// earlier attempt at this fit saved.
    fn saving_solver(&self, _: Scope, rows: &[Row]) -> (Box<dyn Solver + '_>, Option<Vec<f64>>) {
        (self.solver(rows), None)
    }
}

/// Maps independent jobs on the `rows` of `solver`. If it keeps rows of K, they take turns with it
/// and threads help with each product. Otherwise each thread takes whole jobs.
pub(crate) fn map_jobs<Job: Sync, R: Send>(
    (backend, context): (&dyn Backend, Context<'_>),
    (solver, rows): (&mut dyn Solver, &[Row]),
    jobs: &[Job],
    run: impl Fn(&mut dyn Solver, &Job) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    if context.choose(Strategy::SharedSolver, backend.plan().caches_rows()) {
        return jobs.iter().map(|job| context.check().and_then(|()| run(solver, job))).collect();
    }
    backend.for_solvers(context).map(
        jobs,
        || backend.solver(rows),
        |solver, job| run(&mut **solver, job),
    )
}

/// This machine's threads, on one kernel matrix.
#[derive(Clone, Copy)]
pub(crate) struct LocalBackend<'a>(pub &'a KernelStore<'a>);

impl LocalBackend<'_> {
    /// Computes all of K, if the plan says that the set's subproblems should share it.
    pub fn prepare(&self, set: &TrainingSet, context: Context<'_>) -> Result<()> {
        let largest = set.decoder.scopes().map(|scope| set.scope_len(scope)).max().unwrap_or(0);
        if !self.0.plan.begins_with_full(set.classes.len(), largest, context.choices) {
            return Ok(());
        }
        // Unless pairs of classes differ, every subproblem has all the rows, which are one block.
        let classes = match set.classes.len() {
            _ if set.decoder.has_outputs() => &vec![Vec::from_iter(set.ids.keys())],
            3.. => &set.classes,
            _ => &vec![set.classes.concat()],
        };
        context.timed(Phase::Update, || self.0.hold_full(classes, self.0.plan.coarsest, context))
    }
}

impl Backend for LocalBackend<'_> {
    fn plan(&self) -> Plan {
        self.0.plan
    }

    fn takes_turns(&self) -> bool {
        self.0.plan.outputs > 1 && self.0.plan.caches_rows() && !self.0.is_full()
    }

    fn solver(&self, rows: &[Row]) -> Box<dyn Solver + '_> {
        Box::new(LocalGradient::new(self.0, rows))
    }
}
