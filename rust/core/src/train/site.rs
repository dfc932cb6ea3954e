//! Where a fit's problems are solved.

use super::dataset::Roster;
use crate::error::Result;
use crate::kernel::{Cache, Gram, Pool, Profile};
use crate::runtime::{Context, Phase};
use crate::solver::{Solver, begins_in_float32};

/// The rows that the whole matrix may have, for each class beyond the first, and still be cheaper.
const ROWS_PER_RIVAL: usize = 1200;

/// The place that holds the samples: this machine, or a cluster.
pub(crate) trait Site: Sync {
    /// A solver whose sample i is row `rows[i]` of the training set. The rows are in order.
    fn solver(&self, rows: &[u32]) -> Solver<'_>;

    /// The same for a problem on the side, whose progress is not worth saving.
    fn side_solver(&self, rows: &[u32]) -> Solver<'_> {
        self.solver(rows)
    }

    fn profile(&self) -> Profile;

    /// Whether several solvers may be at work at once.
    fn is_shared(&self) -> bool;

    /// `context`, for jobs that each have a solver.
    fn side_by_side<'c>(&self, context: Context<'c>) -> Context<'c> {
        if self.is_shared() { context } else { context.for_work(0.0) }
    }

    /// Whether a solver keeps what makes the next problem on its rows cheaper.
    fn rewards_reuse(&self) -> bool;

    fn has_checkpoint(&self) -> bool {
        false
    }

    /// Coefficients on these rows that an earlier attempt at this fit left behind.
    fn saved(&self, _rows: &[u32]) -> Option<Vec<f64>> {
        None
    }
}

/// Maps independent jobs on the `rows` of `solver`. They take turns with it where that pays, and
/// threads help with each row. Otherwise each thread takes whole jobs.
pub(crate) fn map_jobs<Job: Sync, R: Send>(
    (site, context): (&dyn Site, Context<'_>),
    (solver, rows): (&mut Solver<'_>, &[u32]),
    jobs: &[Job],
    run: impl Fn(&mut Solver<'_>, &Job) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    if site.rewards_reuse() {
        return jobs.iter().map(|job| context.check().and_then(|()| run(solver, job))).collect();
    }
    context.map(jobs, || site.solver(rows), run)
}

/// What all the solves on one kernel matrix of this machine share.
#[derive(Clone, Copy)]
pub(crate) struct Workshop<'a, 'm> {
    pub gram: &'a Gram<'a>,
    pub pool: &'a Pool<'m>,
    pub context: Context<'a>,
}

impl Workshop<'_, '_> {
    /// Each task begins with hundreds of its own rows. Where that adds up to much of the whole
    /// matrix, the tasks share the whole instead.
    pub fn share_among_tasks(&self, roster: &Roster) -> Result<()> {
        let rivals = roster.classes.len().max(2) - 1;
        let reads_float32 = |pair| begins_in_float32(roster.task_len(pair), self.gram.profile);
        if roster.samples.len() > ROWS_PER_RIVAL * rivals
            || !roster.pairs().into_iter().any(reads_float32)
        {
            return Ok(());
        }
        let by_class = roster.rows_by_class().concat();
        self.context
            .timed(Phase::Update, || self.pool.hold_whole(self.gram, &by_class, self.context))
    }
}

impl Site for Workshop<'_, '_> {
    fn solver(&self, rows: &[u32]) -> Solver<'_> {
        Solver::new(Cache::new(self.gram, self.pool), rows)
    }

    fn profile(&self) -> Profile {
        self.gram.profile
    }

    fn is_shared(&self) -> bool {
        true
    }

    fn rewards_reuse(&self) -> bool {
        self.gram.profile.is_worth_caching
    }
}
