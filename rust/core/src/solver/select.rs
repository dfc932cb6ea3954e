//! The working set: the variables that one round may move.

use std::collections::HashSet;

use super::active::{ActiveSet, Moves};
use super::problem::{Levels, Problem, Variable};
use crate::error::Result;
use crate::runtime::{Context, Real};

/// A problem with no more variables than this is solved as one block.
const ONE_BLOCK: usize = 128;
/// The largest working set. Its matrix takes 9 MB in float64.
const LARGEST: usize = 1056;
/// Unsettled variables in a random draw, for each place in the working set.
const DRAW_PER_PLACE: usize = 5;

/// As a 64-bit fraction. Its multiples are spread evenly over any run of indices.
const GOLDEN_RATIO: u64 = 0x9E37_79B9_7F4A_7C15;

/// A variable's index behind its rank: the lower, the more it violates.
type Candidate = (i64, u32);

/// The best `size` of a stream of candidates. The order is total, so the stream's does not matter.
struct Shortlist {
    candidates: Vec<Candidate>,
    size: usize,
    cutoff: Candidate,
}

impl Shortlist {
    fn new(size: usize) -> Self {
        Self { candidates: Vec::new(), size, cutoff: (i64::MAX, u32::MAX) }
    }

    #[inline]
    fn offer(&mut self, candidate: Candidate) {
        if candidate < self.cutoff {
            self.candidates.push(candidate);
            if self.candidates.len() >= 3 * self.size {
                self.trim();
            }
        }
    }

    fn into_sorted(mut self) -> Vec<Candidate> {
        self.trim();
        self.candidates.sort_unstable();
        self.candidates
    }

    fn trim(&mut self) {
        if self.candidates.len() > self.size {
            self.cutoff = *self.candidates.select_nth_unstable(self.size).1;
            self.candidates.truncate(self.size);
        }
    }
}

/// An integer that sorts as the float does.
fn rank(value: f64) -> i64 {
    let bits = (value + 0.0).to_bits() as i64;
    bits ^ ((bits >> 63) & i64::MAX)
}

/// Whether a variable is at a bound, and so far from violating that it can be set aside.
#[inline]
pub(super) fn is_settled(levels: &Levels, variable: &Variable, gradient: f64) -> bool {
    let extremes = &levels.0[variable.group];
    let would_rise = variable.can_rise() & (gradient <= extremes.fall.max(extremes.rise));
    let would_fall = variable.can_fall() & (gradient >= extremes.rise.min(extremes.fall));
    !(would_rise | would_fall)
}

/// Chooses each round's working set, from the gradient and from how the last round went.
#[derive(Default)]
pub(super) struct Selector {
    /// Variable indices, the newest to the set first.
    pub working_set: Vec<u32>,
    /// The active variables that were not settled at the last selection.
    pub unsettled: usize,
    /// Those of them that were free.
    free: Vec<u32>,
    /// The last block's SMO steps for each of its variables. Above 1 it was ill-conditioned.
    pub difficulty: f64,
    rounds: u64,
}

impl Selector {
    /// A block costs its size squared, and the update that follows its size times the samples.
    fn size(&self, samples: usize) -> usize {
        let factor = if self.difficulty > 1.0 { 5.5 } else { 4.0 };
        // The worst problems yield only to a block that holds all their free variables.
        let least = if self.difficulty > 8.0 && self.free.len() < LARGEST {
            2 * self.free.len()
        } else {
            0
        };
        ((factor * (samples as f64).powf(0.6)) as usize)
            .max(least)
            .clamp(64, LARGEST)
            .next_multiple_of(32)
    }

    /// This round's random bits: the same in every run.
    fn seed(&self) -> u64 {
        fastrand::Rng::with_seed(self.rounds).u64(..)
    }

    /// The worst violators of each group in each direction, with free variables that they are
    /// coupled to. Without those the rounds zigzag.
    pub fn select<T: Real>(
        &mut self,
        active: &ActiveSet<'_, '_>,
        problem: &Problem,
        (levels, support_vectors): (&Levels, usize),
        context: Context<'_>,
    ) -> Result<()> {
        self.rounds += 1;
        if problem.variables.len() <= ONE_BLOCK && active.is_whole() {
            self.working_set = (0..problem.variables.len() as u32).collect();
            self.unsettled = problem.variables.len();
            return Ok(());
        }
        let size = self.size(active.len);
        // The worst violators resemble each other, so moving a few satisfies the rest. Where most
        // support vectors end at a bound, the worst of a random draw make more progress.
        let is_mostly_bounded = 2 * self.free.len() < support_vectors;
        let share = if is_mostly_bounded {
            (DRAW_PER_PLACE * size) as f64 / self.unsettled as f64
        } else {
            1.0
        };
        let lists = self.shortlist(active, problem, levels, (size / 2, share), context);

        let neighbours = self.neighbours::<T>(active, problem, size * 3 / 5, context)?;
        let is_free = |index: &u32| problem.variables[*index as usize].is_free();
        let room = (size - neighbours.len()) * 2 / 5;
        let mut companions: Vec<u32> =
            self.working_set.iter().copied().filter(is_free).take(room).collect();
        let mut taken: HashSet<u32> = companions.iter().copied().collect();
        companions.extend(neighbours.into_iter().filter(|&index| taken.insert(index)));
        let by_turns =
            (0..size / 2).flat_map(|place| lists.iter().filter_map(move |list| list.get(place)));
        let violators =
            by_turns.map(|candidate| candidate.1).filter(|index| !taken.contains(index));
        self.working_set = violators.take(size - companions.len()).collect();
        self.working_set.extend(companions);
        Ok(())
    }

    /// The `most` worst violators, for each group and direction, among a `share` of the variables.
    fn shortlist(
        &mut self,
        active: &ActiveSet<'_, '_>,
        problem: &Problem,
        levels: &Levels,
        (most, share): (usize, f64),
        context: Context<'_>,
    ) -> [Vec<Candidate>; 4] {
        let middles = levels.0.map(|extremes| extremes.middle());
        let (seed, threshold) = (self.seed(), (share * u64::MAX as f64) as u64);
        let parts = active.scan(context, |span| {
            let (mut lists, mut unsettled, mut free) =
                ([(); 4].map(|()| Shortlist::new(most)), 0, Vec::new());
            active.visit(problem, span, |index, variable, gradient| {
                let is_unsettled = !is_settled(levels, variable, gradient);
                unsettled += usize::from(is_unsettled);
                if variable.is_free() {
                    free.push(index as u32);
                }
                let is_drawn =
                    (index as u64).wrapping_mul(GOLDEN_RATIO).wrapping_add(seed) <= threshold;
                let extremes = levels.0[variable.group];
                if is_unsettled
                    & (is_drawn | (gradient == extremes.fall) | (gradient == extremes.rise))
                {
                    let falls = variable.can_fall()
                        & (!variable.can_rise() | (gradient > middles[variable.group]));
                    let key = if falls { -gradient } else { gradient };
                    lists[2 * variable.group + usize::from(falls)].offer((rank(key), index as u32));
                }
            });
            lists.iter_mut().for_each(Shortlist::trim);
            (lists, unsettled, free)
        });
        self.unsettled = parts.iter().map(|part| part.1).sum();
        self.free = parts.iter().flat_map(|part| &part.2).copied().collect();
        [0, 1, 2, 3].map(|list| {
            let mut merged = Shortlist::new(most);
            parts
                .iter()
                .flat_map(|part| &part.0[list].candidates)
                .for_each(|&candidate| merged.offer(candidate));
            merged.into_sorted()
        })
    }

    /// In an ill-conditioned problem the slow directions trade weight among similar samples, so a
    /// block needs a whole neighbourhood: the `count` free variables most like a random one.
    fn neighbours<T: Real>(
        &self,
        active: &ActiveSet<'_, '_>,
        problem: &Problem,
        count: usize,
        context: Context<'_>,
    ) -> Result<Vec<u32>> {
        // Finding them takes a kernel row past the cache, so dear kernels wait for more need.
        if self.difficulty <= if active.gram().is_worth_caching() { 1.0 } else { 0.5 } {
            return Ok(Vec::new());
        }
        let seed = self.seed();
        let scrambled =
            |index: &&u32| u64::from(**index).wrapping_mul(GOLDEN_RATIO).wrapping_add(seed);
        let pivot = self.free.iter().min_by_key(scrambled);
        let Some(pivot) = pivot.filter(|_| self.free.len() > count) else {
            return Ok(self.free.clone());
        };
        let sample_of = |index: &u32| index / problem.per_sample as u32;
        let samples: Vec<u32> = self.free.iter().map(sample_of).collect();
        let mut likeness = vec![0.0; samples.len()];
        let unit = Moves {
            positions: vec![active.positions[sample_of(pivot) as usize] as usize],
            weights: vec![1.0],
        };
        active.add_effect::<T>(&unit, &samples, &mut likeness, context)?;
        let mut nearest = Shortlist::new(count);
        self.free
            .iter()
            .zip(likeness)
            .for_each(|(&index, likeness)| nearest.offer((rank(-likeness), index)));
        Ok(nearest.into_sorted().into_iter().map(|candidate| candidate.1).collect())
    }
}
