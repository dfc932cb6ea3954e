//! One pass over the active samples: how far they are from optimal, and which should move next.

use std::ops::Range;

use fearless_simd::{dispatch, prelude::*};
use serde::{Deserialize, Serialize};

use super::kkt::{KktBounds, SIDES, sign_of};
use super::problem::golden_hash;
use super::shrinking::{ActiveSet, SCAN_COST};

use crate::data::Member;
use crate::error::Result;
use crate::runtime::Context;

/// What a scan is to find. By default, only the KKT bounds.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct ScanRequest {
    /// How many of each side's worst violators to list, from a random share of the samples.
    pub violators: usize,
    pub draw_share: f64,
    pub seed: u32,
    /// How many free variables to list: those with the largest K to the `pivot`, or else any.
    pub neighbours: usize,
    pub pivot: Option<Member>,
    /// Members that the next working set may hold though they are not listed.
    pub carried: Vec<Member>,
    /// A sample that violates against these bounds counts as a violator too.
    pub other_bounds: KktBounds,
}

/// A member in one of the groups, behind its key: the lower, the better.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Candidate {
    rank: i64,
    /// Twice the member, plus the group.
    index: u32,
}

impl Candidate {
    #[inline(always)]
    fn new(key: f64, member: Member, group: usize) -> Self {
        Self { rank: rank(key), index: 2 * member.0 + group as u32 }
    }

    pub fn member(self) -> Member {
        Member(self.index / 2)
    }

    pub fn group(self) -> usize {
        self.index as usize % 2
    }

    pub fn is_within(self, threshold: f64) -> bool {
        self.rank <= rank(threshold)
    }
}

/// An integer that sorts as the float does.
#[inline(always)]
fn rank(value: f64) -> i64 {
    let bits = (value + 0.0).to_bits() as i64;
    bits ^ ((bits >> 63) & i64::MAX)
}

/// What a scan found. Lists have their best first.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct KktScan {
    pub bounds: KktBounds,
    /// The numbers of active samples, of those that cannot be shrunk, and of free variables.
    pub active: usize,
    pub unshrinkable: usize,
    pub free: usize,
    /// The numbers of samples that are shrunk, and whose Kb is known in float64.
    pub shrunk: usize,
    pub exact: usize,
    pub violators: [Vec<Candidate>; SIDES],
    pub neighbours: Vec<Candidate>,
    /// A random free variable, if neighbours were requested.
    pub pivot: Option<Candidate>,
}

impl KktScan {
    /// The KKT bounds of the active samples.
    pub(super) fn bounds(active: &ActiveSet, context: Context<'_>) -> KktBounds {
        let parts = active.map_runs(
            context,
            |run| dispatch!(context.simd.level, simd => bounds_of(simd, active, run)),
        );
        parts.into_iter().fold(KktBounds::default(), KktBounds::merge)
    }

    /// Their lists and counts. Free variables rank by their `similarity`, or else at random.
    pub(super) fn list(
        active: &ActiveSet,
        bounds: &KktBounds,
        similarity: Option<&[f64]>,
        request: &ScanRequest,
        context: Context<'_>,
    ) -> Result<Self> {
        let list = |run| dispatch!(context.simd.level, _ => list_of(active, run, bounds, similarity, request));
        Self::merge(active.map_runs(context, list), request, context)
    }

    /// The scan of all these parts' samples. It does not depend on how they were divided.
    pub fn merge(parts: Vec<Self>, request: &ScanRequest, context: Context<'_>) -> Result<Self> {
        let mut whole = Self::default();
        for part in parts {
            whole.bounds = whole.bounds.merge(part.bounds);
            whole.active += part.active;
            whole.unshrinkable += part.unshrinkable;
            whole.free += part.free;
            whole.shrunk += part.shrunk;
            whole.exact += part.exact;
            whole.violators.iter_mut().zip(part.violators).for_each(|(all, own)| all.extend(own));
            whole.neighbours.extend(part.neighbours);
            whole.pivot = whole.pivot.into_iter().chain(part.pivot).min();
        }
        let violators = whole.violators.iter_mut().map(|list| (list, request.violators));
        let lists = violators.chain([(&mut whole.neighbours, request.neighbours)]);
        let lists: Vec<_> = lists.filter(|(list, _)| !list.is_empty()).collect();
        let listed: usize = lists.iter().map(|(list, _)| list.len()).sum();
        context.until(None).for_work(SCAN_COST * listed as f64).for_each(
            lists.into_iter(),
            || (),
            |(), (list, count)| {
                keep_best(list, count);
                list.sort_unstable();
                Ok(())
            },
        )?;
        Ok(whole)
    }

    /// Numbers the members from `first`.
    pub fn renumber(&mut self, first: Member) {
        let listed = self.violators.iter_mut().flatten().chain(&mut self.neighbours);
        listed.chain(&mut self.pivot).for_each(|candidate| candidate.index += 2 * first.0);
    }
}

fn keep_best(list: &mut Vec<Candidate>, count: usize) {
    if list.len() > count {
        list.select_nth_unstable(count);
        list.truncate(count);
    }
}

/// A bit for each of up to 64 conditions. It vectorises, and costs no branch.
#[inline(always)]
fn flags(conditions: impl Iterator<Item = bool>) -> u64 {
    conditions.zip(0..).fold(0, |flags, (holds, bit): (_, u64)| flags | u64::from(holds) << bit)
}

#[inline(always)]
fn set_bits(mut flags: u64) -> impl Iterator<Item = usize> {
    (0..flags.count_ones()).map(move |_| {
        let bit = flags.trailing_zeros();
        flags &= flags - 1;
        bit as usize
    })
}

#[inline(always)]
fn bounds_of<S: Simd>(simd: S, active: &ActiveSet, run: Range<usize>) -> KktBounds {
    let mut lowest = [f64::INFINITY; SIDES];
    for (side, offsets) in active.offsets.iter().enumerate() {
        let kb = active.kb.raw[run.clone()].chunks_exact(S::f64s::LEN);
        let offsets = offsets.raw[run.clone()].chunks_exact(S::f64s::LEN);
        for (kb, offset) in kb.remainder().iter().zip(offsets.remainder()) {
            lowest[side] = lowest[side].min(sign_of(side) * kb + offset);
        }
        let mut lanes = S::f64s::splat(simd, lowest[side]);
        for (kb, offsets) in kb.zip(offsets) {
            let signed = S::f64s::from_slice(simd, kb) * sign_of(side);
            lanes = lanes.min(signed + S::f64s::from_slice(simd, offsets));
        }
        lowest[side] = lanes.reduce_min();
    }
    KktBounds::from_keys(lowest)
}

#[inline(always)]
fn list_of(
    active: &ActiveSet,
    run: Range<usize>,
    bounds: &KktBounds,
    similarity: Option<&[f64]>,
    request: &ScanRequest,
) -> KktScan {
    let (thresholds, lowest) =
        (bounds.merge(request.other_bounds).shrink_thresholds(), bounds.keys());
    let hash = |index: u32| golden_hash(index).wrapping_add(request.seed);
    let highest_drawn = (request.draw_share * f64::from(u32::MAX)) as u32;
    let mut scan = KktScan::default();
    for start in run.clone().step_by(64) {
        let word = start..run.end.min(start + 64);
        let (members, kb) = (&active.members.raw[word.clone()], &active.kb.raw[word.clone()]);
        let drawn = flags(members.iter().map(|member| hash(member.0) <= highest_drawn));
        let mut unshrinkable = 0;
        for (side, offsets) in active.offsets.iter().enumerate() {
            let (offsets, sign) = (&offsets.raw[word.clone()], sign_of(side));
            let keys = || kb.iter().zip(offsets).map(|(kb, offset)| sign * kb + offset);
            let within = flags(keys().map(|key| key <= thresholds[side]));
            // The maximal violating pair is always listed, which ensures convergence.
            let worst = flags(keys().map(|key| key <= lowest[side]));
            unshrinkable |= within;
            let candidate =
                |bit: usize| Candidate::new(sign * kb[bit] + offsets[bit], members[bit], side / 2);
            scan.violators[side].extend(set_bits(within & (drawn | worst)).map(candidate));
        }
        scan.unshrinkable += unshrinkable.count_ones() as usize;
        for group in 0..active.offsets.len() / 2 {
            let is_free = flags(active.free.raw[word.clone()].iter().map(|free| free[group]));
            scan.free += is_free.count_ones() as usize;
            for bit in set_bits(if request.neighbours > 0 { is_free } else { 0 }) {
                // Reversed, so that this order is not that of the draw.
                let (member, chance) =
                    (members[bit], f64::from(hash(members[bit].0.reverse_bits())));
                let drawn = Candidate::new(chance, member, group);
                scan.pivot = Some(scan.pivot.map_or(drawn, |pivot| pivot.min(drawn)));
                let key = similarity.map_or(chance, |similarity| -similarity[start + bit]);
                scan.neighbours.push(Candidate::new(key, member, group));
            }
        }
    }
    scan.violators.iter_mut().for_each(|list| keep_best(list, request.violators));
    keep_best(&mut scan.neighbours, request.neighbours);
    scan
}
