//! The threads of one call, and how they share a region of tasks.
//!
//! A fit has thousands of short regions, with serial steps between them. To wake a thread can take as
//! long as its share of one, so an idle thread polls for a while before it sleeps. It yields as it
//! polls, which leaves its core to any thread that has work.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError, TryLockError, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use super::memory::map_pages;

/// How long an idle thread polls: longer than most solves of a working set (`magic`). On a busy host, a
/// virtual core that has slept may take milliseconds to come back.
pub(super) const AWAKE_TIME: Duration = Duration::from_millis(5);
/// The address space that a new thread needs, with its stack.
const THREAD_BYTES: usize = 4 << 20;

/// What the threads of a rayon pool tell each other.
#[derive(Default)]
pub(super) struct Pool {
    /// With fewer than two, it starts none, and work stays on the calling thread.
    pub threads: usize,
    awake_time: Duration,
    /// It changes whenever there is a new job to take, and at the end.
    version: AtomicUsize,
    is_closed: AtomicBool,
    sleepers: AtomicUsize,
    wake: (Mutex<()>, Condvar),
}

/// Ends the other threads' wait, however the work ends.
struct Closing<'a>(&'a Pool);

impl Drop for Closing<'_> {
    fn drop(&mut self) {
        self.0.is_closed.store(true, SeqCst);
        self.0.notify(Condvar::notify_all);
    }
}

impl Pool {
    pub fn new(threads: usize, stays_awake: bool) -> Arc<Self> {
        Arc::new(Self { threads, awake_time: AWAKE_TIME * stays_awake.into(), ..Self::default() })
    }

    /// Runs `work` on one of its new threads, while this one calls `poll` at each `interval`. They
    /// have ended when it returns, so the caller may fork. If they cannot start, nothing is run.
    pub fn run(
        self: &Arc<Self>,
        work: &(dyn Fn() + Sync),
        (interval, poll): (Duration, &dyn Fn()),
    ) {
        let mut handles = Vec::new();
        let spawn = |worker: rayon::ThreadBuilder| {
            handles.push(thread::Builder::new().spawn(|| worker.run())?);
            Ok(())
        };
        // A thread that gets its stack, but not its thread-local storage, aborts the process.
        let has_room = map_pages(self.threads * THREAD_BYTES).is_ok();
        let builder = rayon::ThreadPoolBuilder::new().num_threads(self.threads);
        // As a job, `serve` could be taken by a thread that waits within a task, and never end.
        let shared = Arc::clone(self);
        let builder = builder.start_handler(move |_| shared.serve()).spawn_handler(spawn);
        let closing = Closing(self);
        if let Some(Ok(pool)) = has_room.then(|| builder.build()) {
            let (sender, ended) = mpsc::channel::<()>();
            pool.in_place_scope(|scope| {
                scope.spawn(move |_| {
                    let _when_done = (closing, sender);
                    work();
                });
                self.notify(Condvar::notify_one);
                while ended.recv_timeout(interval) == Err(mpsc::RecvTimeoutError::Timeout) {
                    poll();
                }
            });
        } else {
            drop(closing);
        }
        handles.into_iter().for_each(|handle| drop(handle.join()));
    }

    /// Runs `worker` on this thread, and on up to `workers - 1` others as they come free. It must
    /// return only when no task is left to begin.
    pub fn share(&self, workers: usize, worker: &(dyn Fn() + Sync)) {
        let (is_drained, unfinished) = (AtomicBool::new(false), AtomicUsize::new(1));
        let region = Region { pool: self, worker, is_drained, unfinished };
        rayon::in_place_scope(|scope| {
            region.work(scope, workers - 1);
            // The scope's own wait would soon put this thread to sleep.
            self.help_until(|| region.unfinished.load(SeqCst) == 0);
        });
    }

    /// Takes jobs until the pool closes.
    fn serve(&self) {
        while let Some(seen) = self.help_until(|| self.is_closed.load(SeqCst)) {
            let guard = lock(&self.wake.0);
            self.sleepers.fetch_add(1, SeqCst);
            drop(self.wake.1.wait_while(guard, |()| self.version.load(SeqCst) == seen));
            self.sleepers.fetch_sub(1, SeqCst);
        }
    }

    /// Takes jobs until `is_over`. If there are none for too long, it returns the version that had none.
    fn help_until(&self, is_over: impl Fn() -> bool) -> Option<usize> {
        loop {
            let seen = self.version.load(SeqCst);
            while !is_over() && rayon::yield_now() == Some(rayon::Yield::Executed) {}
            let start = Instant::now();
            loop {
                if is_over() {
                    return None;
                } else if self.version.load(SeqCst) != seen {
                    break;
                } else if start.elapsed() >= self.awake_time {
                    return Some(seen);
                }
                thread::yield_now();
            }
        }
    }

    fn notify(&self, wake: fn(&Condvar)) {
        self.version.fetch_add(1, SeqCst);
        if self.sleepers.load(SeqCst) > 0 {
            let _guard = lock(&self.wake.0);
            wake(&self.wake.1);
        }
    }
}

struct Region<'a> {
    pool: &'a Pool,
    worker: &'a (dyn Fn() + Sync),
    is_drained: AtomicBool,
    /// Calls of [`work`](Self::work), whether begun or not.
    unfinished: AtomicUsize,
}

impl Region<'_> {
    /// Each thread that joins invites two more, so a region costs little when no thread is free.
    fn work<'s>(&'s self, scope: &rayon::Scope<'s>, others: usize) {
        if !self.is_drained.load(SeqCst) {
            for half in [others.div_ceil(2), others / 2].into_iter().filter(|&half| half > 0) {
                self.unfinished.fetch_add(1, SeqCst);
                scope.spawn(move |scope| self.work(scope, half - 1));
                self.pool.notify(Condvar::notify_one);
            }
            (self.worker)();
            self.is_drained.store(true, SeqCst);
        }
        self.unfinished.fetch_sub(1, SeqCst);
    }
}

/// A lock that is held only for moments, so that it is not worth sleeping for.
pub(super) fn lock<V>(mutex: &Mutex<V>) -> MutexGuard<'_, V> {
    loop {
        match mutex.try_lock() {
            Ok(guard) => return guard,
            Err(TryLockError::Poisoned(error)) => return PoisonError::into_inner(error),
            Err(TryLockError::WouldBlock) => thread::yield_now(),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    fn on_threads(pool: &Arc<Pool>, work: impl Fn() + Sync) {
        let has_run = AtomicBool::new(false);
        let work = || {
            work();
            assert!(!has_run.swap(true, SeqCst));
        };
        pool.run(&work, (Duration::from_secs(1), &|| ()));
        assert!(has_run.into_inner());
    }

    #[test]
    fn idle_threads_fall_asleep_and_all_wake_for_a_region() {
        for stays_awake in [false, true] {
            let pool = Pool::new(7, stays_awake);
            on_threads(&pool, || {
                while pool.sleepers.load(SeqCst) < 6 {
                    thread::sleep(AWAKE_TIME);
                }
                let arrived = Mutex::new(HashSet::new());
                pool.share(7, &|| {
                    lock(&arrived).insert(thread::current().id());
                    while lock(&arrived).len() < 7 {
                        thread::yield_now();
                    }
                });
            });
        }
    }

    #[test]
    fn nested_regions_run_each_task_once_before_they_end() {
        fn leaves(pool: &Pool, depth: u32) -> usize {
            let (next, sum) = (AtomicUsize::new(0), AtomicUsize::new(0));
            pool.share(4, &|| {
                while next.fetch_add(1, SeqCst) < 6 {
                    sum.fetch_add(if depth == 0 { 1 } else { leaves(pool, depth - 1) }, SeqCst);
                }
            });
            sum.into_inner()
        }
        // Many short lives, in which regions begin while threads are still starting.
        for life in 0..300 {
            let pool = Pool::new(2 + life % 7, life % 2 == 0);
            on_threads(&pool, || assert_eq!(leaves(&pool, 2), 6usize.pow(3)));
        }
    }
}
