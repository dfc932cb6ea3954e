//! What sharing work among threads costs, for a projection to more cores.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, Instant};

use super::pool::AWAKE_TIME;
use super::{Context, Execution, Experiment};
use crate::error::Result;

/// What a 64-core server with twelve channels of DDR5-4800 sustains: 65% of their 461 GB/s.
const SERVER_BYTES_PER_SECOND: f64 = 300e9;

/// About as long as the solve of a working set, during which the other threads are idle.
const SERIAL_PAUSE: Duration = Duration::from_micros(200);

/// The costs of a projection, beside those of the tasks themselves.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Machine {
    /// To start and to end one thread.
    pub thread_seconds: f64,
    /// For a thread that has been idle to hear from another that a region has begun, or has ended.
    pub handover_seconds: f64,
    /// The same for one that has been idle for so long that it sleeps.
    pub wake_seconds: f64,
    /// To take a task from a queue that other threads use too.
    pub task_seconds: f64,
    /// The rate of memory, for all the cores together.
    pub bytes_per_second: f64,
}

impl Machine {
    pub(super) fn handover(&self, is_asleep: bool) -> f64 {
        if is_asleep { self.wake_seconds } else { self.handover_seconds }
    }

    /// Times two threads of this machine for about 50 milliseconds. The memory is a 64-core server's.
    pub fn measure() -> Result<Self> {
        const TASKS: usize = 2000;
        let experiment = Experiment::new([("capped_threads", false)]).ok();
        let execution =
            Execution { threads: Some(2), experiment: experiment.as_ref(), ..Execution::default() };
        let thread_seconds =
            best_of(15, || timed(|| execution.run(f64::INFINITY, |_| Ok(()))))? / 2.0;
        execution.run(f64::INFINITY, |context| {
            let after = |pause| {
                let start = Instant::now();
                while start.elapsed() < pause {}
                timed(|| meet(context))
            };
            let wake_seconds = best_of(7, || after(AWAKE_TIME + SERIAL_PAUSE))?;
            let handover_seconds = best_of(31, || after(SERIAL_PAUSE))? / 2.0;
            let empty = || timed(|| context.for_each(0..TASKS, || (), |(), _| Ok(())));
            let task_seconds = best_of(15, empty)? / TASKS as f64;
            let bytes_per_second = SERVER_BYTES_PER_SECOND;
            Ok(Self {
                thread_seconds,
                handover_seconds,
                wake_seconds,
                task_seconds,
                bytes_per_second,
            })
        })
    }
}

/// A region that cannot end before both threads have joined it.
fn meet(context: Context<'_>) -> Result<()> {
    let arrived = AtomicUsize::new(0);
    context.for_each(
        0..2,
        || (),
        |(), _| {
            arrived.fetch_add(1, SeqCst);
            while arrived.load(SeqCst) < context.threads() {
                std::thread::yield_now();
            }
            Ok(())
        },
    )
}

fn timed(work: impl FnOnce() -> Result<()>) -> Result<f64> {
    let start = Instant::now();
    work().map(|()| start.elapsed().as_secs_f64())
}

/// The shortest time, since other work on the machine can only add to one.
fn best_of(runs: usize, time: impl Fn() -> Result<f64>) -> Result<f64> {
    (0..runs).try_fold(f64::INFINITY, |best, _| Ok(best.min(time()?)))
}
