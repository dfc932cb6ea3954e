//! Shrinking (section 5.1 of the LIBSVM paper). Samples that are unlikely to move again go behind
//! the active ones, and their Kb is left out of date.

use std::ops::Range;

use typed_index_collections::TiVec;

use super::kkt::{GradientOffsets, SIDES, sign_of};
use crate::data::{Index, Member, Position};
use crate::runtime::Context;

/// Samples that one task scans.
const TASK_SAMPLES: usize = 2048;
/// Rough processor cycles to scan one.
pub(super) const SCAN_COST: f64 = 12.0;

/// The samples' gradients, in an order that has the active ones first.
pub(super) struct ActiveSet {
    pub positions: TiVec<Member, Position>,
    pub members: TiVec<Position, Member>,
    pub kb: TiVec<Position, f64>,
    /// Each sample's [`GradientOffsets`], as an array for each side in use, so that scans vectorise.
    pub offsets: Vec<TiVec<Position, f64>>,
    pub free: TiVec<Position, [bool; 2]>,
    /// The number of active samples.
    pub len: usize,
}

impl ActiveSet {
    pub fn new(len: usize) -> Self {
        let (positions, members) = (Position::all(len).collect(), Member::all(len).collect());
        let (kb, free) = (vec![0.0; len].into(), vec![[false; 2]; len].into());
        Self { positions, members, kb, offsets: Vec::new(), free, len }
    }

    /// Makes every sample active, with Kb at zero. The order stays, since cached rows follow it.
    pub fn reset(&mut self, sides: usize, offsets: impl Fn(Member) -> GradientOffsets) {
        self.len = self.members.len();
        self.kb.raw.fill(0.0);
        self.offsets.resize(sides, self.kb.clone());
        Member::all(self.len).for_each(|member| self.set_offsets(member, offsets(member)));
    }

    pub fn set_offsets(&mut self, member: Member, new: GradientOffsets) {
        let position = self.positions[member];
        self.offsets.iter_mut().zip(new.offsets).for_each(|(side, offset)| side[position] = offset);
        self.free[position] = new.free;
    }

    pub fn kb_of(&self, member: Member) -> f64 {
        self.kb[self.positions[member]]
    }

    /// Whether it is one of these samples, and has no free variable.
    pub fn is_bounded(&self, member: Member) -> bool {
        self.positions.get(member).is_some_and(|&position| self.free[position] == [false; 2])
    }

    /// Whether the sample at `position` has a key of at most `limit(side)` on any side.
    #[inline]
    pub fn is_within(&self, position: Position, limit: impl Fn(usize) -> f64) -> bool {
        self.offsets.iter().enumerate().fold(false, |any, (side, offsets)| {
            any | (sign_of(side) * self.kb[position] + offsets[position] <= limit(side))
        })
    }

    /// Maps runs of active positions in parallel.
    pub fn map_runs<R: Send>(
        &self,
        context: Context<'_>,
        map: impl Fn(Range<usize>) -> R + Sync,
    ) -> Vec<R> {
        context.for_work(self.len as f64 * SCAN_COST).map_ranges(self.len, TASK_SAMPLES, map)
    }

    /// Shrinks the samples whose keys are all above these thresholds, and returns the swaps made.
    /// Those that stay fill the gaps that the others leave, so that few move.
    pub fn shrink(&mut self, thresholds: [f64; SIDES], context: Context<'_>) -> Vec<[Position; 2]> {
        let stays = |position: usize| self.is_within(position.into(), |side| thresholds[side]);
        let stays = self.map_runs(context, |run| Vec::from_iter(run.map(stays))).concat();
        let len = stays.iter().filter(|stays| **stays).count();
        let gaps = (0..len).filter(|&position| !stays[position]);
        let fillers = (len..self.len).filter(|&position| stays[position]);
        let swaps: Vec<[Position; 2]> =
            gaps.zip(fillers).map(|(a, b)| [a.into(), b.into()]).collect();
        for &[a, b] in &swaps {
            self.positions.swap(self.members[a], self.members[b]);
            self.members.swap(a, b);
            self.offsets.iter_mut().chain([&mut self.kb]).for_each(|list| list.swap(a, b));
            self.free.swap(a, b);
        }
        self.len = len;
        swaps
    }
}

/// Samples that were shrunk together. Their Kb holds for the b of that moment.
pub(super) struct Shrunk {
    pub positions: Range<usize>,
    /// The members that could still move, with their coefficients then.
    coefficients: Vec<(Member, f64)>,
    /// The number of coefficients then. Any that were added later were zero.
    known: usize,
}

impl Shrunk {
    /// The samples from the end of the `active` ones to the position `end`.
    pub fn new(active: &ActiveSet, end: usize, b: &TiVec<Member, f64>) -> Self {
        let can_move =
            |member: Member| active.positions.get(member).is_none_or(|at| at.get() < active.len);
        let coefficients = b.iter_enumerated().filter(|term| can_move(term.0));
        let coefficients = coefficients.map(|(member, &b)| (member, b)).collect();
        Self { positions: active.len..end, coefficients, known: b.len() }
    }

    /// The coefficients then of those that may have moved since, of so many in all.
    pub fn coefficients(&self, count: usize) -> impl Iterator<Item = (Member, f64)> {
        self.coefficients
            .iter()
            .copied()
            .chain((self.known..count).map(|added| (added.into(), 0.0)))
    }
}
