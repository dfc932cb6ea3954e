//! Where a fit's time goes, and how much of it threads can share. Nothing here steers a choice.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::task_graph::{Mark, Step, TaskGraph};

/// A thread's own clock is slow to read, so only a step of more seconds is checked for a pause.
const LEAST_PAUSE: f32 = 3e-4;

/// A named part of a fit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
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
    recording: Mutex<Recording>,
}

/// The task graph so far, and the step under way.
#[derive(Debug, Default)]
struct Recording {
    graph: TaskGraph,
    /// Only calls on one thread are recorded.
    is_on: bool,
    since: Option<Instant>,
    phase: Option<Phase>,
    bytes: f64,
    /// When the thread's own clock was last read, and what it showed.
    last_reading: Option<(Instant, Duration)>,
    /// The seconds for which the system had paused the thread. They belong to no step.
    paused: f32,
}

impl Recording {
    fn end_step(&mut self, mark: Mark) {
        if !self.is_on {
            return;
        }
        let now = Instant::now();
        let mut seconds = self.since.replace(now).map_or(0.0, |since| (now - since).as_secs_f32());
        if seconds > LEAST_PAUSE || matches!(mark, Mark::Call(_)) {
            let paused = self.paused_until(now).min(seconds);
            (seconds, self.paused) = (seconds - paused, self.paused + paused);
        }
        let bytes = std::mem::take(&mut self.bytes) as f32;
        self.graph.0.push(Step { seconds, bytes, phase: self.phase, mark });
    }

    /// The seconds since the last reading in which the thread did not run.
    fn paused_until(&mut self, now: Instant) -> f32 {
        let running = thread_time();
        let last = std::mem::replace(&mut self.last_reading, running.map(|time| (now, time)));
        last.zip(running).map_or(0.0, |((then, before), running)| {
            (now - then).saturating_sub(running.saturating_sub(before)).as_secs_f32()
        })
    }
}

/// How long this thread has run, where the system tells.
fn thread_time() -> Option<Duration> {
    cfg_select! {
        unix => rustix::time::clock_gettime(rustix::time::ClockId::ThreadCPUTime).try_into().ok(),
        _ => None,
    }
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

    /// The tasks of the calls that had one thread.
    ///
    /// Any time for which the system paused that thread is spread over them all. In one task, it would
    /// seem to hold up every core.
    pub fn task_graph(&self) -> TaskGraph {
        let recording = lock(&self.recording);
        let mut graph = recording.graph.clone();
        let factor = 1.0 + recording.paused / graph.time().as_secs_f32().max(f32::MIN_POSITIVE);
        graph.0.iter_mut().for_each(|step| step.seconds *= factor);
        graph
    }

    /// A call that has so many `threads`, and could use as many as `useful`.
    pub(super) fn call<R>(&self, threads: usize, useful: usize, work: impl FnOnce() -> R) -> R {
        let mut recording = lock(&self.recording);
        (recording.is_on, recording.since) = (threads == 1, None);
        recording.end_step(Mark::Call(useful.try_into().unwrap_or(u16::MAX)));
        drop(recording);
        let result = work();
        self.mark(Mark::Continue);
        result
    }

    pub(super) fn phase<R>(&self, phase: Phase, work: impl FnOnce() -> R) -> R {
        let enter = |phase| {
            let mut recording = lock(&self.recording);
            recording.end_step(Mark::Continue);
            std::mem::replace(&mut recording.phase, phase)
        };
        let outer = enter(Some(phase));
        let result = time(&self.phases, phase, work);
        enter(outer);
        result
    }

    pub(super) fn region<R>(&self, tasks: usize, work: impl FnOnce() -> R) -> R {
        let is_outermost = self.depth.fetch_add(1, Relaxed) == 0;
        self.mark(Mark::Fork);
        let result = if is_outermost { time(&self.regions, tasks, work) } else { work() };
        self.mark(Mark::Join);
        self.depth.fetch_sub(1, Relaxed);
        result
    }

    pub(super) fn mark(&self, mark: Mark) {
        lock(&self.recording).end_step(mark);
    }

    pub(super) fn count_bytes(&self, bytes: f64) {
        lock(&self.recording).bytes += bytes;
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

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn a_pause_counts_in_the_whole_and_not_in_its_own_task() {
        let (timers, pause) = (Timers::default(), Duration::from_millis(100));
        timers.call(1, 2, || {
            timers.phase(Phase::Solve, || std::thread::sleep(pause));
            let end = thread_time().unwrap() + pause / 10;
            timers.phase(Phase::Update, || while thread_time().unwrap() < end {});
        });
        let graph = timers.task_graph();
        let seconds =
            |phase| graph.0.iter().find(|step| step.phase == Some(phase)).unwrap().seconds;
        assert!(graph.time() > pause && seconds(Phase::Solve) < seconds(Phase::Update));
    }
}
