//! Where a fit's problems are solved.

use crate::error::Result;
use crate::kernel::{Cache, Gram, Pool};
use crate::runtime::Context;
use crate::solver::Solver;

/// The place that holds the samples: this machine, or a cluster.
pub(crate) trait Site: Sync {
    /// A solver whose sample i is row `rows[i]` of the training set. The rows are in order.
    fn solver(&self, rows: &[u32]) -> Solver<'_>;

    /// Whether several solvers may be at work at once.
    fn is_shared(&self) -> bool;

    /// Whether a solver keeps what makes the next problem on its rows cheaper.
    fn rewards_reuse(&self) -> bool;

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

impl Site for Workshop<'_, '_> {
    fn solver(&self, rows: &[u32]) -> Solver<'_> {
        Solver::new(Cache::new(self.gram, self.pool), rows)
    }

    fn is_shared(&self) -> bool {
        true
    }

    fn rewards_reuse(&self) -> bool {
        self.gram.is_worth_caching()
    }
}
