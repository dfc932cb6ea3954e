//! One look over the active samples: how far they are from optimal, and which should move next.

use std::ops::Range;

use fearless_simd::{dispatch, prelude::*};
use serde::{Deserialize, Serialize};

use super::active::{ActiveSet, SCAN_COST};
use super::problem::{Levels, SIDES, sign_of};
use crate::error::Result;
use crate::runtime::{Context, Real};

/// A multiple of the golden ratio, as a 32-bit fraction. Those of any run of samples are spread evenly.
#[inline(always)]
pub(crate) fn lot(sample: u32) -> u32 {
    sample.wrapping_mul(0x9E37_79B9)
}

/// What a survey is to find. By default, only the levels.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Wish {
    /// How many of each side's worst violators to list, from a random `share` of the samples.
    pub violators: usize,
    pub share: f64,
    pub seed: u32,
    /// How many free variables to list: those most like the `pivot` sample, or else any.
    pub neighbours: usize,
    pub pivot: Option<u32>,
    /// Samples that the next block will hold in any case.
    pub companions: Vec<u32>,
    pub wants_restore_cost: bool,
    /// A guess at the levels of the samples that other keepers hold.
    pub elsewhere: Levels,
}

/// A sample in one of the groups, behind its rank: the lower, the better.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Candidate {
    rank: i64,
    seat: u32,
}

impl Candidate {
    #[inline(always)]
    fn new(key: f64, sample: u32, group: usize) -> Self {
        Self { rank: rank(key), seat: 2 * sample + group as u32 }
    }

    pub fn sample(self) -> u32 {
        self.seat / 2
    }

    pub fn group(self) -> usize {
        self.seat as usize % 2
    }

    pub fn is_within(self, reach: f64) -> bool {
        self.rank <= rank(reach)
    }
}

/// An integer that sorts as the float does.
#[inline(always)]
fn rank(value: f64) -> i64 {
    let bits = (value + 0.0).to_bits() as i64;
    bits ^ ((bits >> 63) & i64::MAX)
}

/// Lists have their best first.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Survey {
    pub levels: Levels,
    /// The numbers of active samples, of those that are not settled, and of free variables.
    pub active: usize,
    pub unsettled: usize,
    pub free: usize,
    /// The numbers of samples that are set aside, and whose Kb is known in float64.
    pub dropped: usize,
    pub exact: usize,
    /// Rough processor cycles to make every sample active again.
    pub restore_cost: f64,
    pub violators: [Vec<Candidate>; SIDES],
    pub neighbours: Vec<Candidate>,
    /// A random free variable, if neighbours were wished for.
    pub pivot: Option<Candidate>,
}

impl Survey {
    /// The survey of all these parts' samples. It does not depend on how they were divided.
    pub fn merge(parts: Vec<Self>, wish: &Wish, context: Context<'_>) -> Result<Self> {
        let mut whole = Self::default();
        for part in parts {
            whole.levels = whole.levels.merge(part.levels);
            whole.active += part.active;
            whole.unsettled += part.unsettled;
            whole.free += part.free;
            whole.dropped += part.dropped;
            whole.exact += part.exact;
            whole.restore_cost += part.restore_cost;
            whole.violators.iter_mut().zip(part.violators).for_each(|(all, own)| all.extend(own));
            whole.neighbours.extend(part.neighbours);
            whole.pivot = whole.pivot.into_iter().chain(part.pivot).min();
        }
        let violators = whole.violators.iter_mut().map(|list| (list, wish.violators));
        let lists = violators.chain([(&mut whole.neighbours, wish.neighbours)]);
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

    /// Numbers the samples from `first`.
    pub fn renumber(&mut self, first: u32) {
        let listed = self.violators.iter_mut().flatten().chain(&mut self.neighbours);
        listed.chain(&mut self.pivot).for_each(|candidate| candidate.seat += 2 * first);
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

impl ActiveSet<'_, '_> {
    pub(super) fn survey_in<T: Real>(
        &mut self,
        wish: &Wish,
        context: Context<'_>,
    ) -> Result<Survey> {
        let level = context.simd.level;
        let parts = self.scan(context, |span| dispatch!(level, simd => self.levels(simd, span)));
        let levels = parts.into_iter().fold(Levels::default(), Levels::merge);
        let mut survey = Survey::default();
        if wish.violators > 0 {
            self.forecast(&levels, context)?;
            let likeness =
                wish.pivot.map(|pivot| self.kernel_row::<T>(pivot, context)).transpose()?;
            let list =
                |span| dispatch!(level, _ => self.list(span, (&levels, likeness.as_deref()), wish));
            survey = Survey::merge(self.scan(context, list), wish, context)?;
            self.unsettled = survey.unsettled;
        }
        Ok(Survey {
            levels,
            active: self.len,
            dropped: self.samples.len() - self.len,
            exact: self.anchor.len(),
            restore_cost: if wish.wants_restore_cost { self.restore_cost() } else { 0.0 },
            ..survey
        })
    }

    #[inline(always)]
    fn levels<S: Simd>(&self, simd: S, span: Range<usize>) -> Levels {
        let mut lowest = [f64::INFINITY; SIDES];
        for (side, offsets) in self.offsets.iter().enumerate() {
            let fitted = self.fitted[span.clone()].chunks_exact(S::f64s::LEN);
            let offsets = offsets[span.clone()].chunks_exact(S::f64s::LEN);
            for (fitted, offset) in fitted.remainder().iter().zip(offsets.remainder()) {
                lowest[side] = lowest[side].min(sign_of(side) * fitted + offset);
            }
            let mut lanes = S::f64s::splat(simd, lowest[side]);
            for (fitted, offsets) in fitted.zip(offsets) {
                let signed = S::f64s::from_slice(simd, fitted) * sign_of(side);
                lanes = lanes.min(signed + S::f64s::from_slice(simd, offsets));
            }
            lowest[side] = lanes.reduce_min();
        }
        Levels::from_keys(lowest)
    }

    /// The survey of some positions. Free variables rank by their `likeness`, or else at random.
    #[inline(always)]
    fn list(
        &self,
        span: Range<usize>,
        (levels, likeness): (&Levels, Option<&[f64]>),
        wish: &Wish,
    ) -> Survey {
        let (reach, worst) = (levels.merge(wish.elsewhere).reach(), levels.keys());
        let lot = |sample: u32| lot(sample).wrapping_add(wish.seed);
        let highest_lot = (wish.share * f64::from(u32::MAX)) as u32;
        let mut survey = Survey::default();
        for start in span.clone().step_by(64) {
            let run = start..span.end.min(start + 64);
            let (samples, fitted) = (&self.samples[run.clone()], &self.fitted[run.clone()]);
            let drawn = flags(samples.iter().map(|&sample| lot(sample) <= highest_lot));
            let mut unsettled = 0;
            for (side, offsets) in self.offsets.iter().enumerate() {
                let (offsets, sign) = (&offsets[run.clone()], sign_of(side));
                let keys = || fitted.iter().zip(offsets).map(|(f, offset)| sign * f + offset);
                let within = flags(keys().map(|key| key <= reach[side]));
                let extreme = flags(keys().map(|key| key <= worst[side]));
                unsettled |= within;
                survey.violators[side].extend(set_bits(within & (drawn | extreme)).map(|bit| {
                    Candidate::new(sign * fitted[bit] + offsets[bit], samples[bit], side / 2)
                }));
            }
            survey.unsettled += unsettled.count_ones() as usize;
            for group in 0..self.offsets.len() / 2 {
                let is_free = flags(self.free[run.clone()].iter().map(|free| free[group]));
                survey.free += is_free.count_ones() as usize;
                for bit in set_bits(if wish.neighbours > 0 { is_free } else { 0 }) {
                    // Reversed, so that these lots are not those of the draw.
                    let (sample, chance) =
                        (samples[bit], f64::from(lot(samples[bit].reverse_bits())));
                    let drawn = Candidate::new(chance, sample, group);
                    survey.pivot = Some(survey.pivot.map_or(drawn, |pivot| pivot.min(drawn)));
                    let key = likeness.map_or(chance, |likeness| -likeness[start + bit]);
                    survey.neighbours.push(Candidate::new(key, sample, group));
                }
            }
        }
        survey.violators.iter_mut().for_each(|list| keep_best(list, wish.violators));
        keep_best(&mut survey.neighbours, wish.neighbours);
        survey
    }
}
