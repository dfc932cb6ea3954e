//! Threads, cancellation and progress for one call. All parallelism goes through here.
//!
//! Each call builds its own pool, so there is no global state to share or to lose in a fork.
//! Work is cut at places that do not depend on the number of threads, and results are combined
//! in order, so neither does the answer.

use std::ops::{ControlFlow, Range};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use super::memory::Reserve;
use super::pool::{Pool, lock};
use super::task_graph::Mark;
use super::{Choices, Experiment, Phase, SimdLevel, Strategy, Timers};
use crate::error::{Error, Result};

const POLL_INTERVAL: Duration = Duration::from_millis(40);
/// A thread is worth starting for about this many processor cycles of work.
const CYCLES_PER_THREAD: f64 = 1e6;
/// Threads start one after another, each in about so many. So n of them are quickest for work that
/// takes n^2 times this.
const START_CYCLES: f64 = 1e5;
/// Threads that are awake are worth sharing so many with.
const SHARED_CYCLES: f64 = 1.5e4;
const MAX_THREADS: usize = 1024;
const PROJECTED_THREADS: usize = 16;

/// How far a fit has come.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Progress {
    /// The problems (class pairs, folds) solved so far.
    pub solved: usize,
    /// The number of problems.
    pub problems: usize,
    /// The latest KKT gap of a problem under way, or 0 before there is one.
    pub gap: f64,
    /// An estimate of the part of the unsolved problems that is done, in problems. So the whole
    /// fit has come `(solved + fraction) / problems` of its way.
    pub fraction: f64,
    /// That problem's support vectors.
    pub support_vectors: usize,
}

impl Progress {
    pub(crate) fn count_solved(&mut self) {
        (self.solved, self.fraction) = (self.solved + 1, 0.0);
    }
}

/// Called on the caller's thread 25 to 50 times a second; `Break` cancels the work.
pub type Observer<'a> = &'a (dyn Fn(&Progress) -> ControlFlow<()> + Sync);

/// Takes a region's tasks until none is left, and calls its argument with each one's index first.
type Worker<'a> = &'a (dyn Fn(&dyn Fn(usize)) + Sync);

/// Every core that the process may use, or fewer if `OMP_NUM_THREADS` said so at the first call.
///
/// OpenMP reads the variable once too. Libraries change it later for the processes that they start.
pub fn default_threads() -> usize {
    static CAP: LazyLock<Option<usize>> = LazyLock::new(|| {
        // OpenMP allows a list, with one count for each level of nesting.
        std::env::var("OMP_NUM_THREADS").ok()?.split(',').next()?.trim().parse().ok()
    });
    CAP.filter(|&cap| cap > 0).unwrap_or(usize::MAX).min(cores())
}

fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

struct Watch<'a> {
    observer: Option<Observer<'a>>,
    timers: Option<&'a Timers>,
    cancelled: AtomicBool,
    progress: Mutex<Progress>,
    next_poll: Mutex<Instant>,
    /// See [`Context::report_deadline`].
    time_limit: OnceLock<(Instant, Instant)>,
}

impl Watch<'_> {
    fn poll(&self) {
        let Some(observer) = self.observer.filter(|_| !self.cancelled.load(Relaxed)) else {
            return;
        };
        let mut next_poll = self.next_poll.lock().unwrap_or_else(PoisonError::into_inner);
        if Instant::now() >= *next_poll {
            let mut progress = *self.progress.lock().unwrap_or_else(PoisonError::into_inner);
            if let Some(&(start, deadline)) = self.time_limit.get() {
                let used =
                    start.elapsed().div_duration_f64(deadline.saturating_duration_since(start));
                let due = used.min(1.0) * progress.problems as f64 - progress.solved as f64;
                progress.fraction = progress.fraction.max(due);
            }
            self.cancelled.fetch_or(observer(&progress).is_break(), Relaxed);
            *next_poll = Instant::now() + POLL_INTERVAL / 2;
        }
    }
}

/// The resources of one call.
#[derive(Clone, Copy)]
pub(crate) struct Context<'a> {
    pub simd: SimdLevel,
    pub choices: Choices<'a>,
    /// The most threads that share a region.
    threads: usize,
    /// Whether the work at hand is worth splitting.
    parallel: bool,
    is_reported: bool,
    /// The part of a problem's progress that the work at hand makes, unless it makes none.
    span: Option<[f32; 2]>,
    /// Whether the tasks of [`for_each`](Self::for_each) make that progress.
    is_tracked: bool,
    deadline: Option<Instant>,
    watch: &'a Watch<'a>,
    pool: &'a Arc<Pool>,
}

/// How to run a fit or a prediction. Only the SIMD level can change a result, and then by rounding.
#[derive(Clone, Copy, Default)]
pub struct Execution<'a> {
    /// The most threads to use; by default [`default_threads`]. There are never more than cores.
    pub threads: Option<usize>,
    /// The vector instructions to use; by default [`SimdLevel::detect`].
    pub simd: Option<SimdLevel>,
    /// Sees progress, and can cancel.
    pub observer: Option<Observer<'a>>,
    /// Records where the time goes.
    pub timers: Option<&'a Timers>,
    #[doc(hidden)]
    pub experiment: Option<&'a Experiment>,
}

impl Execution<'_> {
    /// Runs `work`, estimated at `cycles`, on as many threads as it can keep busy.
    pub(crate) fn run<R: Send>(
        self,
        cycles: f64,
        work: impl FnOnce(Context<'_>) -> Result<R> + Send,
    ) -> Result<R> {
        self.run_waiting(1, cycles, work)
    }

    /// The same for work with up to so many tasks that mostly wait. See [`Context::waiting`]. They
    /// compute at times too, so a caller who leaves some cores free gets no more threads for them.
    pub(crate) fn run_waiting<R: Send>(
        self,
        waiting: usize,
        cycles: f64,
        work: impl FnOnce(Context<'_>) -> Result<R> + Send,
    ) -> Result<R> {
        let simd = self.simd.map_or_else(SimdLevel::detect, Ok)?;
        let allowed = (waiting > 1).then(|| self.threads.unwrap_or_else(default_threads).max(1));
        let for_waiting = allowed.filter(|&it| it < cores()).map_or(waiting, |it| it.min(waiting));
        let useful = (cycles / CYCLES_PER_THREAD).min((cycles / START_CYCLES).sqrt());
        let (choices, useful) =
            (Choices::new(self.experiment), (useful as usize).clamp(1, MAX_THREADS));
        let threads = match self.threads.map(|asked| asked.clamp(1, useful)) {
            None if useful > 1 => default_threads().min(useful),
            Some(asked) if asked > 1 && choices.choose(Strategy::CappedThreads, true) => {
                asked.min(cores())
            }
            asked => asked.unwrap_or(1),
        };
        let watch = Watch {
            observer: self.observer,
            timers: self.timers,
            cancelled: AtomicBool::new(false),
            progress: Mutex::default(),
            time_limit: OnceLock::new(),
            next_poll: Mutex::new(Instant::now() + POLL_INTERVAL),
        };
        let stays_awake = threads > 1 && choices.choose(Strategy::AwakeThreads, waiting == 1);
        let pool = Pool::new(threads.max(for_waiting), stays_awake);
        let context = Context {
            simd,
            choices,
            threads,
            parallel: true,
            is_reported: true,
            span: Some([0.0, 1.0]),
            is_tracked: false,
            deadline: None,
            watch: &watch,
            pool: &pool,
        };
        let run = || if pool.threads > 1 { context.in_pool(work) } else { work(context) };
        let result = match self.timers {
            Some(timers) => timers.call(pool.threads, useful, run),
            None => run(),
        };
        // Work may end before it sees a cancellation, which the caller still has to hear of.
        if watch.cancelled.load(Relaxed) { Err(Error::Interrupted) } else { result }
    }
}

impl Context<'_> {
    /// Hands `work` to the pool, which leaves this thread free to call the observer.
    fn in_pool<R: Send>(self, work: impl FnOnce(Context<'_>) -> Result<R> + Send) -> Result<R> {
        let (work, result) = (Mutex::new(Some(work)), Mutex::new(None));
        let run = |context: Context<'_>| {
            let Some(work) = lock(&work).take() else { return };
            let outcome = work(context);
            *lock(&result) = Some(outcome);
        };
        self.pool.run(&|| run(self), (POLL_INTERVAL, &|| self.watch.poll()));
        // Threads change only the time, so if they could not start the work goes on without them.
        run(Context { threads: 1, pool: &Arc::default(), ..self });
        lock(&result).take().unwrap_or(Err(Error::Interrupted))
    }

    /// The threads that it has. No result may depend on this.
    pub fn threads(&self) -> usize {
        self.threads
    }

    /// The threads to arrange tasks for. Those that one thread records are projected to many.
    pub fn planned_threads(&self) -> usize {
        if self.threads == 1 && self.watch.timers.is_some() {
            PROJECTED_THREADS
        } else {
            self.threads
        }
    }

    /// This context, for tasks that mostly wait. Each has a thread, if the call has enough.
    pub fn waiting(self) -> Self {
        Self { threads: self.pool.threads.max(1), ..self }
    }

    /// This context, with [`check`](Self::check) also failing after `deadline`.
    pub fn until(self, deadline: Option<Instant>) -> Self {
        Self { deadline, ..self }
    }

    /// This context, serial if `cycles` of work would not repay sharing them.
    pub fn for_work(self, cycles: f64) -> Self {
        Self { parallel: self.parallel && cycles > SHARED_CYCLES, ..self }
    }

    /// This context, for the work between these two shares of the work at hand.
    pub fn part(self, from: f64, to: f64) -> Self {
        let narrow =
            |[start, end]: [f32; 2]| [from, to].map(|at| start + at as f32 * (end - start));
        Self { span: self.span.map(narrow), ..self }
    }

    /// This context, for work whose progress is the share of its tasks that have begun.
    pub fn tracked(self) -> Self {
        Self { is_tracked: true, ..self }
    }

    /// This context, for a part of one such task.
    pub fn untracked(self) -> Self {
        Self { is_tracked: false, ..self }
    }

    /// This context, for work that the observer does not see.
    pub fn silent(self) -> Self {
        Self { span: None, ..self.unreported() }
    }

    /// Tells the observer that this share of the work at hand is done.
    pub fn advance_to(&self, share: f64) {
        if let Some([fraction, _]) = self.part(share, share).span {
            self.watch.progress.lock().unwrap_or_else(PoisonError::into_inner).fraction =
                fraction.into();
        }
    }

    /// This context, for a side problem whose gap and support vectors are not those of the fit.
    pub fn unreported(self) -> Self {
        Self { is_reported: false, ..self }
    }

    /// See [`Choices::choose`].
    pub fn choose(&self, strategy: Strategy, by_rule: bool) -> bool {
        self.choices.choose(strategy, by_rule)
    }

    /// See [`Choices::record`].
    pub fn record(&self, event: &'static str) {
        self.choices.record(event);
    }

    pub fn time_left(&self) -> Option<Duration> {
        self.deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()))
    }

    pub fn is_out_of_time(&self) -> bool {
        self.deadline.is_some_and(|deadline| Instant::now() >= deadline)
    }

    /// Fails once the work is cancelled, out of time or out of memory.
    pub fn check(&self) -> Result<()> {
        if self.pool.threads < 2 {
            self.watch.poll();
        }
        if self.watch.cancelled.load(Relaxed) || self.is_out_of_time() {
            return Err(Error::Interrupted);
        }
        Reserve::check()
    }

    /// Runs `work` as a part of `phase`.
    pub fn timed<R>(&self, phase: Phase, work: impl FnOnce() -> R) -> R {
        match self.watch.timers {
            Some(timers) => timers.phase(phase, work),
            None => work(),
        }
    }

    /// Tells the timers that the work at hand moves so many bytes to and from memory.
    pub fn count_bytes(&self, bytes: usize) {
        self.watch.timers.inspect(|timers| timers.count_bytes(bytes as f64));
    }

    /// Runs `worker` on as many threads as so many tasks are to have.
    fn region(&self, tasks: usize, worker: Worker<'_>) {
        if !self.parallel || tasks < 2 {
            return worker(&|_| ());
        }
        let begin = |index: usize| {
            self.watch.timers.filter(|_| index > 0).inspect(|timers| timers.mark(Mark::Next));
        };
        let run = || match self.threads {
            1 => worker(&begin),
            threads => self.pool.share(threads.min(tasks), &|| worker(&|_| ())),
        };
        match self.watch.timers {
            Some(timers) => timers.region(tasks, run),
            None => run(),
        }
    }

    /// Has the observer see at least the share of the time until `deadline` that has passed.
    pub fn report_deadline(&self, deadline: Instant) {
        self.watch.time_limit.get_or_init(|| (Instant::now(), deadline));
    }

    /// Changes what the observer will see next.
    pub fn report(&self, change: impl FnOnce(&mut Progress)) {
        if self.is_reported {
            change(&mut self.watch.progress.lock().unwrap_or_else(PoisonError::into_inner));
        }
    }

    /// Maps the ranges of length `step` that cover `0..len`, and keeps their order.
    pub fn map_ranges<R: Send>(
        &self,
        len: usize,
        step: usize,
        map: impl Fn(Range<usize>) -> R + Sync,
    ) -> Vec<R> {
        let mut results = Vec::from_iter((0..len.div_ceil(step)).map(|_| None));
        let (count, queue) = (results.len(), Mutex::new(results.iter_mut().enumerate()));
        let next = || lock(&queue).next();
        self.region(count, &|begin| {
            while let Some((index, result)) = next() {
                begin(index);
                *result = Some(map(index * step..len.min((index + 1) * step)));
            }
        });
        results.into_iter().flatten().collect()
    }

    /// The same, with a [`check`](Self::check) before each range.
    pub fn try_map_ranges<R: Send>(
        &self,
        len: usize,
        step: usize,
        map: impl Fn(Range<usize>) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        self.map_ranges(len, step, |range| self.check().and_then(|()| map(range)))
            .into_iter()
            .collect()
    }

    /// Maps jobs as [`for_each`](Self::for_each) runs them, and keeps the order of the results.
    pub fn map<Job: Sync, R: Send, Scratch>(
        &self,
        jobs: &[Job],
        scratch: impl Fn() -> Scratch + Sync,
        run: impl Fn(&mut Scratch, &Job) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        let mut results: Vec<Option<R>> = jobs.iter().map(|_| None).collect();
        self.for_each(jobs.iter().zip(&mut results), scratch, |scratch, (job, result)| {
            *result = Some(run(scratch, job)?);
            Ok(())
        })?;
        Ok(results.into_iter().flatten().collect())
    }

    /// Runs each task with a thread's own scratch space, taking them in order as threads come
    /// free. Returns the error of the first task that fails.
    pub fn for_each<Task: Send, Scratch>(
        &self,
        tasks: impl ExactSizeIterator<Item = Task> + Send,
        scratch: impl Fn() -> Scratch + Sync,
        run: impl Fn(&mut Scratch, Task) -> Result<()> + Sync,
    ) -> Result<()> {
        let count = tasks.len();
        let queue = Mutex::new(tasks.enumerate());
        let (has_failed, failures) = (AtomicBool::new(false), Mutex::new(Vec::new()));
        let next = || if has_failed.load(Relaxed) { None } else { lock(&queue).next() };
        self.region(count, &|begin| {
            let mut space = None;
            while let Some((index, task)) = next() {
                begin(index);
                if self.is_tracked {
                    self.advance_to(index as f64 / count as f64);
                }
                let space = space.get_or_insert_with(&scratch);
                if let Err(error) = self.check().and_then(|()| run(space, task)) {
                    has_failed.store(true, Relaxed);
                    lock(&failures).push((index, error));
                }
            }
        });
        let failures = failures.into_inner().unwrap_or_else(PoisonError::into_inner);
        // An interruption may be only the effect of another task's error.
        let rank = |(index, error): &(usize, Error)| (matches!(error, Error::Interrupted), *index);
        failures.into_iter().min_by_key(rank).map_or(Ok(()), |(_, error)| Err(error))
    }
}
