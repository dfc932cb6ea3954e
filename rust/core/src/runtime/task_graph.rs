//! A call's tasks as one thread ran them, and how long more cores would take over them.
//!
//! Regions nest, and a region's tasks wait for nothing but its start. So the graph is a list of
//! timed steps with marks where regions fork and join. A projection plays it on so many cores by
//! the rule that the pool follows: a free thread takes the next task of an open region.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap, VecDeque};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::pool::AWAKE_TIME;
use super::{Machine, Phase};

/// What follows a step.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Mark {
    /// Another step of the same task.
    Continue,
    /// A call, which can use at most so many threads.
    Call(u16),
    /// A region, with its first task.
    Fork,
    /// That region's next task.
    Next,
    /// What waits for all its tasks.
    Join,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Step {
    pub seconds: f32,
    /// What it moves to and from memory.
    pub bytes: f32,
    pub phase: Option<Phase>,
    pub mark: Mark,
}

/// The tasks of the calls that some [`Timers`](super::Timers) saw, with their real durations.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct TaskGraph(pub(super) Vec<Step>);

/// A region whose tasks have not all ended.
struct Region {
    parent: Option<usize>,
    /// The first step of each task that has not begun, and the step after the region.
    waiting: VecDeque<usize>,
    sequel: usize,
    running: usize,
    /// When its next task can be handed out, and when memory lets it end.
    next_handout: f64,
    earliest_end: f64,
    is_shared: bool,
    /// When a thread first found no task left in it.
    idle_since: Option<f64>,
}

struct Schedule<'a> {
    steps: &'a [Step],
    machine: &'a Machine,
    regions: Vec<Region>,
    /// When the other threads will hear of each new one, in nanoseconds.
    announced: BinaryHeap<Reverse<(u64, usize)>>,
    /// Those that they know to have tasks that have not begun, from the oldest.
    open: VecDeque<usize>,
    /// Each running step's end in nanoseconds, with its index and its region.
    running: BinaryHeap<Reverse<(u64, usize, Option<usize>)>>,
    threads: usize,
    /// When the idle threads will sleep, unless a region begins first.
    awake_until: f64,
}

impl TaskGraph {
    /// The time of all its steps.
    pub fn time(&self) -> Duration {
        duration(self.0.iter().map(|step| f64::from(step.seconds)).sum())
    }

    /// The bytes that each phase moves to and from memory, taking none of them to stay in a cache.
    pub fn bytes(&self) -> BTreeMap<Phase, f64> {
        let mut totals = BTreeMap::new();
        for (phase, step) in self.0.iter().filter_map(|step| Some((step.phase?, step))) {
            *totals.entry(phase).or_default() += f64::from(step.bytes);
        }
        totals
    }

    /// The projected time on so many cores, by phase. Steps that run at once share their time.
    pub fn project(&self, cores: usize, machine: &Machine) -> BTreeMap<Option<Phase>, Duration> {
        let (regions, announced, open, running, awake_until) = Default::default();
        let mut schedule = Schedule {
            steps: &self.0,
            machine,
            regions,
            announced,
            open,
            running,
            threads: 1,
            awake_until,
        };
        let (mut totals, mut now) = (BTreeMap::<_, f64>::new(), 0.0);
        schedule.start(0, None, now);
        while let Some(Reverse((end, index, region))) = schedule.next_end() {
            let (step, end) = (self.0[index], end as f64 / 1e9);
            *totals.entry(step.phase).or_default() += end - now;
            now = end;
            match (step.mark, region) {
                (Mark::Call(most), _) => {
                    schedule.threads = cores.min(most.into()).max(1);
                    let started = if schedule.threads > 1 { schedule.threads as f64 } else { 0.0 };
                    schedule.start(index + 1, region, now + started * machine.thread_seconds);
                }
                (Mark::Fork, _) => schedule.fork(index, region, now),
                (Mark::Next | Mark::Join, Some(region)) => schedule.end_task(region, now),
                _ => schedule.start(index + 1, region, now),
            }
        }
        totals.into_iter().map(|(phase, seconds)| (phase, duration(seconds))).collect()
    }

    /// A compact form, for [`from_bytes`](Self::from_bytes) of the same release.
    pub fn to_bytes(&self) -> Vec<u8> {
        postcard::to_vec(self).unwrap_or_default()
    }

    /// The graph that [`to_bytes`](Self::to_bytes) wrote, if it did.
    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        postcard::from_bytes(bytes).ok()
    }
}

fn duration(seconds: f64) -> Duration {
    Duration::try_from_secs_f64(seconds).unwrap_or_default()
}

fn nanoseconds(seconds: f64) -> u64 {
    (seconds * 1e9).ceil() as u64
}

impl Schedule<'_> {
    fn start(&mut self, index: usize, region: Option<usize>, at: f64) {
        if let Some(step) = self.steps.get(index) {
            let end = nanoseconds(at + f64::from(step.seconds));
            self.running.push(Reverse((end, index, region)));
        }
    }

    /// The next step to end, once free threads have joined the regions that they hear of before then.
    fn next_end(&mut self) -> Option<Reverse<(u64, usize, Option<usize>)>> {
        while let Some(&Reverse((at, id))) = self.announced.peek()
            && at <= self.running.peek()?.0.0
        {
            self.announced.pop();
            self.open.push_back(id);
            self.hand_out(at as f64 / 1e9);
        }
        self.running.pop()
    }

    fn fork(&mut self, index: usize, parent: Option<usize>, now: f64) {
        let (mut waiting, mut depth, mut bytes, mut sequel) = (VecDeque::new(), 1, 0.0, index + 1);
        while let Some(step) = self.steps.get(sequel).filter(|_| depth > 0) {
            (bytes, sequel) = (bytes + f64::from(step.bytes), sequel + 1);
            match step.mark {
                Mark::Fork => depth += 1,
                Mark::Join => depth -= 1,
                Mark::Next if depth == 1 => waiting.push_back(sequel),
                _ => {}
            }
        }
        // Threads hear of a region as a tree, each from another. This one does not wait for them.
        let doublings = (self.threads.min(waiting.len() + 1) as f64).log2();
        let hop = self.machine.handover(now > self.awake_until);
        self.awake_until = now + AWAKE_TIME.as_secs_f64();
        let id = self.regions.len();
        self.regions.push(Region {
            parent,
            waiting,
            sequel,
            running: 1,
            next_handout: now,
            earliest_end: now + bytes / self.machine.bytes_per_second,
            is_shared: false,
            idle_since: None,
        });
        self.announced.push(Reverse((nanoseconds(now + doublings * hop), id)));
        self.start(index + 1, Some(id), now);
    }

    fn end_task(&mut self, id: usize, now: f64) {
        let region = &mut self.regions[id];
        if let Some(next) = region.waiting.pop_front() {
            let at = if region.is_shared { now.max(region.next_handout) } else { now };
            region.next_handout = region.next_handout.max(at + self.machine.task_seconds);
            return self.start(next, Some(id), at);
        }
        region.running -= 1;
        let idle_since = *region.idle_since.get_or_insert(now);
        if region.running == 0 {
            self.awake_until = idle_since + AWAKE_TIME.as_secs_f64();
            let handover = self.machine.handover(now > self.awake_until);
            let handover = if region.is_shared { handover } else { 0.0 };
            let earliest = if self.threads > 1 { region.earliest_end } else { 0.0 };
            let (sequel, parent) = (region.sequel, region.parent);
            region.waiting = VecDeque::new();
            self.start(sequel, parent, earliest.max(now + handover));
        }
        self.hand_out(now);
    }

    /// Gives tasks to the threads that are free. They take them from one queue, in turn.
    fn hand_out(&mut self, now: f64) {
        while let Some(&id) = self.open.front() {
            let region = &mut self.regions[id];
            let Some(&next) = region.waiting.front() else {
                self.open.pop_front();
                continue;
            };
            if self.running.len() >= self.threads {
                return;
            }
            let at = now.max(region.next_handout);
            region.waiting.pop_front();
            region.running += 1;
            (region.next_handout, region.is_shared) = (at + self.machine.task_seconds, true);
            self.start(next, Some(id), at);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Mark::{Call, Continue, Fork, Join, Next};
    use super::*;

    const IDEAL: Machine = Machine {
        thread_seconds: 0.0,
        handover_seconds: 0.0,
        wake_seconds: 0.0,
        task_seconds: 0.0,
        bytes_per_second: f64::INFINITY,
    };

    fn seconds(steps: &[(f32, Mark)], cores: usize, machine: Machine) -> f64 {
        let step = |&(seconds, mark)| Step { seconds, bytes: seconds, phase: None, mark };
        let graph = TaskGraph([(0.0, Call(64))].iter().chain(steps).map(step).collect());
        let projected = graph.project(cores, &machine).into_values().sum::<Duration>();
        (projected.as_secs_f64() * 1e3).round() / 1e3
    }

    #[test]
    fn unequal_tasks_go_to_threads_as_they_come_free() {
        let steps =
            [(1.0, Fork), (5.0, Next), (2.0, Next), (2.0, Next), (3.0, Join), (1.0, Continue)];
        assert_eq!([1, 2, 3, 9].map(|cores| seconds(&steps, cores, IDEAL)), [14.0, 9.0, 7.0, 7.0]);
    }

    #[test]
    fn a_thread_that_ends_a_serial_task_helps_the_region_beside_it() {
        let inner = [(0.0, Fork), (1.0, Next), (1.0, Next), (1.0, Next), (1.0, Join)];
        let steps =
            [&[(0.0, Fork), (2.0, Next)], &inner[..], &[(0.0, Join), (0.0, Continue)]].concat();
        assert_eq!([1, 2, 3, 64].map(|cores| seconds(&steps, cores, IDEAL)), [6.0, 3.0, 2.0, 2.0]);
    }

    #[test]
    fn threads_handovers_and_memory_each_cost_their_time() {
        let steps =
            [(0.0, Fork), (4.0, Next), (4.0, Next), (4.0, Next), (4.0, Join), (0.0, Continue)];
        assert_eq!(seconds(&steps, 4, Machine { thread_seconds: 0.25, ..IDEAL }), 5.0);
        assert_eq!(seconds(&steps, 4, Machine { handover_seconds: 0.5, ..IDEAL }), 5.0);
        // Threads sleep only after a pause: before the region, or while they wait for its last task.
        let sleepy = Machine { wake_seconds: 0.5, ..IDEAL };
        assert_eq!(seconds(&steps, 4, sleepy), 4.0);
        assert_eq!(seconds(&[&[(1.0, Continue)], &steps[..]].concat(), 4, sleepy), 6.5);
        assert_eq!(seconds(&steps, 4, Machine { handover_seconds: 99.0, ..IDEAL }), 16.0);
        assert_eq!(seconds(&steps, 4, Machine { task_seconds: 0.5, ..IDEAL }), 5.0);
        assert_eq!(seconds(&steps, 4, Machine { bytes_per_second: 2.0, ..IDEAL }), 8.0);
    }
}
