//! The working set: the variables that one round may move.

use super::newton::LARGEST_FACE;
use super::problem::{Levels, Problem};
use super::survey::{Candidate, Survey, Wish};
use crate::kernel::Profile;

/// A problem with no more variables than this is solved as one block.
const ONE_BLOCK: usize = 128;
/// The largest working set of most problems. Its matrix takes 9 MB in float64.
const LARGEST: usize = 1056;
/// Samples for each place in a set that is larger still, up to three times.
const SAMPLES_PER_PLACE: usize = 64;
/// Turns for each free variable, without the gap halving, after which the rounds go in circles.
const CIRCLING: usize = 10;
/// Unsettled variables in a random draw, for each place in the working set.
const DRAW_PER_PLACE: usize = 5;

/// Chooses each round's working set, from a survey and from how the last round went.
pub(super) struct Selector {
    /// Variable indices, the newest to the set first.
    pub working_set: Vec<u32>,
    /// The last block's SMO steps for each of its variables. Above 1 it was ill-conditioned.
    pub difficulty: f64,
    /// The sizes between which a working set usually stays.
    limits: (usize, usize),
    /// The difficulty above which neighbours are worth their kernel row.
    neighbourly: f64,
    /// See [`Profile::sample_cost`].
    sample_cost: Option<f64>,
    /// The last survey, without its lists.
    last: Survey,
    size: usize,
    /// The gap when it last halved, and the places filled since.
    mark: (f64, usize),
    /// The cycles spent by then.
    marked_cycles: f64,
    is_enlarged: bool,
    /// See [`CIRCLING`]. Newton's method can solve such blocks in few steps, so they seem easy.
    is_circling: bool,
    /// Whether the working set is to hold every unsettled sample.
    pub is_final: bool,
    reaches_all: bool,
    is_taken: Vec<bool>,
    rounds: u64,
}

impl Selector {
    pub fn new(problem: &Problem, profile: Profile, latency: Option<f64>) -> Self {
        // Where each round waits on a network, a block may cost as much as the wait.
        let repaying = (latency.unwrap_or(0.0) / profile.value_cost).sqrt() as usize;
        let least = repaying.clamp(64, 4 * LARGEST);
        Self {
            working_set: Vec::new(),
            difficulty: 0.0,
            limits: (least, least.max(LARGEST)),
            neighbourly: match problem.variables.iter().filter(|v| v.is_free()).count() {
                _ if profile.is_worth_caching => 1.0,
                // What remains of a start with many free variables is local adjustment.
                LARGEST.. => 0.0,
                _ => 0.5,
            },
            sample_cost: None,
            last: Survey { active: problem.samples(), ..Survey::default() },
            size: 0,
            mark: (f64::INFINITY, 0),
            marked_cycles: 0.0,
            is_enlarged: false,
            is_circling: false,
            is_final: false,
            reaches_all: false,
            is_taken: vec![false; problem.variables.len()],
            rounds: 0,
        }
    }

    /// Takes note of what an update costs in the precision at hand.
    pub fn price(&mut self, profile: Profile) {
        self.sample_cost = profile.sample_cost();
    }

    pub fn takes_everything(&self) -> bool {
        self.is_taken.len() <= ONE_BLOCK
    }

    /// Whether the block is to hold every free variable, though that takes more than the usual size.
    pub fn is_enlarged(&self) -> bool {
        self.is_enlarged && self.last.free < LARGEST_FACE
    }

    /// A block costs its size squared, and the update that follows its size times the samples.
    fn next_size(&self) -> usize {
        if self.is_enlarged() {
            return (2 * self.last.free).min(LARGEST_FACE + LARGEST).next_multiple_of(32);
        }
        let (active, factor) =
            (self.last.active as f64, if self.difficulty > 1.0 { 1.4 } else { 1.0 });
        let most = self.sample_cost.map_or(f64::INFINITY, |cost| (active * cost).sqrt());
        let balanced = (factor * most.min(4.0 * active.powf(0.6))) as usize;
        // The worst problems yield only to a block that holds all their free variables.
        let is_worst =
            (self.difficulty > 8.0 || self.is_circling) && self.last.free < self.limits.1;
        let size = balanced.max(if is_worst { 2 * self.last.free } else { 0 });
        // Many free variables settle sooner in a larger block, which only a large problem repays.
        let roomy =
            ((self.last.active + self.last.dropped) / SAMPLES_PER_PLACE).min(self.last.free / 2);
        size.clamp(self.limits.0, self.limits.1.max(roomy.min(3 * LARGEST))).next_multiple_of(32)
    }

    /// What the next choice needs to know.
    pub fn wish(&mut self, problem: &Problem, support_vectors: usize) -> Wish {
        if self.takes_everything() {
            return Wish { companions: (0..problem.samples() as u32).collect(), ..Wish::default() };
        }
        self.size = self.next_size();
        self.reaches_all = self.is_enlarged();
        if self.reaches_all {
            // The variables nearest to violating are those that the block's solution will disturb.
            self.is_final = true;
            let companions =
                self.recent(problem, 0).map(|index| problem.sample_of(index)).collect();
            return Wish {
                violators: self.size,
                share: 1.0,
                elsewhere: Levels::WIDEST,
                companions,
                ..Wish::default()
            };
        }
        let unsettled =
            if self.rounds == 0 { problem.variables.len() } else { self.last.unsettled };
        // A block a few times the usual size is cheaper than the many rounds that it replaces.
        let most = if self.rounds == 0 { 2 * self.size } else { 3 * self.size };
        self.is_final = unsettled <= LARGEST.min(most);
        if self.is_final {
            self.size = 2 * unsettled.next_multiple_of(32);
            let companions =
                self.recent(problem, 0).map(|index| problem.sample_of(index)).collect();
            return Wish { violators: self.size / 2, share: 1.0, companions, ..Wish::default() };
        }
        // The worst violators resemble each other, so moving a few satisfies the rest. Where most
        // support vectors end at a bound, the worst of a random draw make more progress.
        let is_mostly_bounded = 2 * self.last.free < support_vectors;
        let drawn = (DRAW_PER_PLACE * self.size) as f64 / self.last.unsettled as f64;
        // In an ill-conditioned problem the slow directions trade weight among similar samples,
        // so a block needs a whole neighbourhood.
        let neighbours = if self.difficulty > self.neighbourly { self.size * 3 / 5 } else { 0 };
        let pivot = self.last.pivot.filter(|_| neighbours > 0 && self.last.free > neighbours);
        Wish {
            violators: self.size / 2,
            share: if is_mostly_bounded { drawn } else { 1.0 },
            seed: fastrand::Rng::with_seed(self.rounds).u32(..),
            neighbours,
            pivot: pivot.map(Candidate::sample),
            companions: self.recent(problem, 0).map(|index| problem.sample_of(index)).collect(),
            ..Wish::default()
        }
    }

    /// The last working set's free variables, as many as fit beside the `neighbours`.
    fn recent(&self, problem: &Problem, neighbours: usize) -> impl Iterator<Item = u32> {
        let is_free = |index: &u32| problem.variables[*index as usize].is_free();
        self.working_set.iter().copied().filter(is_free).take((self.size - neighbours) * 2 / 5)
    }

    /// The worst violators of each side, with free variables that they are coupled to. Without
    /// those the rounds zigzag.
    pub fn select(
        &mut self,
        problem: &Problem,
        mut survey: Survey,
        cycles: f64,
        support_vectors: usize,
    ) {
        self.rounds += 1;
        if self.takes_everything() {
            self.working_set = (0..problem.variables.len() as u32).collect();
            return;
        }
        let lists = std::mem::take(&mut survey.violators);
        let neighbours = std::mem::take(&mut survey.neighbours);
        let mut companions: Vec<u32> = self.recent(problem, neighbours.len()).collect();
        companions.extend(neighbours.iter().map(|n| problem.leader(n.sample(), 2 * n.group())));
        let mut is_new =
            |index: &u32| !std::mem::replace(&mut self.is_taken[*index as usize], true);
        companions.retain(&mut is_new);

        let reach = if self.reaches_all { Levels::WIDEST } else { survey.levels }.reach();
        let by_turns = (0..self.size).flat_map(|place| {
            lists.iter().enumerate().filter_map(move |(side, list)| {
                let candidate = list.get(place).filter(|c| c.is_within(reach[side]))?;
                Some(problem.leader(candidate.sample(), side))
            })
        });
        self.working_set = by_turns.filter(is_new).take(self.size - companions.len()).collect();
        self.working_set.extend(companions);
        self.working_set.iter().for_each(|&index| self.is_taken[index as usize] = false);
        let (gap, (marked, places)) = (survey.levels.gap(), self.mark);
        self.mark = if gap < marked / 2.0 { (gap, 0) } else { (marked, places + self.size) };
        self.is_circling |= self.mark.1 > CIRCLING * survey.free.max(self.size);
        if self.mark.1 == 0 {
            self.marked_cycles = cycles;
        }
        // Newton's method on all the free variables, once going in circles has cost as much.
        self.is_enlarged |= 2 * survey.free > LARGEST
            && self.mark.1 > 2 * CIRCLING * support_vectors
            && cycles - self.marked_cycles > (survey.free as f64).powi(3) / 2.0;
        self.last = survey;
    }
}
