//! Where a fit's time goes, and how much of it threads can share. Nothing here steers a choice.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

/// A named part of a fit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    /// Checking and encoding the samples.
    Prepare,
    /// Choosing each working set, and computing the whole matrix if that shows a need.
    Select,
    /// Computing its kernel matrix.
    Block,
    /// Solving it by SMO.
    Solve,
    /// Updating the gradient for what moved.
    Update,
    /// Shrinking.
    Shrink,
    /// Unshrinking, which reconstructs the gradient.
    Restore,
    /// Recomputing the KKT gap in float64.
    Certify,
    /// Gathering the model.
    Assemble,
}

/// How often something ran, and for how long in all.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    /// The number of times.
    pub count: u64,
    /// Their total duration.
    pub time: Duration,
}

/// Collects the timings of one call at a time, when given in an [`Execution`](super::Execution).
///
/// They are clearest on one thread. On more, class pairs run side by side and their phases overlap.
#[derive(Debug, Default)]
pub struct Timers {
    phases: Mutex<BTreeMap<Phase, Tally>>,
    regions: Mutex<BTreeMap<usize, Tally>>,
    depth: AtomicUsize,
}

impl Timers {
    /// The phases that ran.
    pub fn phases(&self) -> BTreeMap<Phase, Tally> {
        lock(&self.phases).clone()
    }

    /// The outermost regions that threads can share, by their number of tasks.
    pub fn regions(&self) -> BTreeMap<usize, Tally> {
        lock(&self.regions).clone()
    }

    pub(super) fn phase<R>(&self, phase: Phase, work: impl FnOnce() -> R) -> R {
        time(&self.phases, phase, work)
    }

    pub(super) fn region<R>(&self, tasks: usize, work: impl FnOnce() -> R) -> R {
        let is_outermost = self.depth.fetch_add(1, Relaxed) == 0;
        let result = if is_outermost { time(&self.regions, tasks, work) } else { work() };
        self.depth.fetch_sub(1, Relaxed);
        result
    }
}

fn lock<V>(mutex: &Mutex<V>) -> MutexGuard<'_, V> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn time<K: Ord, R>(tallies: &Mutex<BTreeMap<K, Tally>>, key: K, work: impl FnOnce() -> R) -> R {
    let start = Instant::now();
    let (result, elapsed) = (work(), start.elapsed());
    let mut tallies = lock(tallies);
    let tally = tallies.entry(key).or_default();
    *tally = Tally { count: tally.count + 1, time: tally.time + elapsed };
    result
}
