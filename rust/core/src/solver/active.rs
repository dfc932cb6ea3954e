//! The samples' state, and shrinking: setting aside those that are unlikely to move again.

use std::ops::Range;

use super::Expansion;
use super::accuracy::Anchor;
use super::keeper::{Change, Keeper, Step};
use super::problem::{Bands, Levels, Problem, sign_of};
use super::survey::{Survey, Wish};
use crate::error::Result;
use crate::kernel::{Cache, Gram, Profile};
use crate::runtime::{Context, Real};

/// Samples that one task scans.
const SCAN_STEP: usize = 4096;
/// Rough processor cycles to scan one.
pub(super) const SCAN_COST: f64 = 12.0;

/// Samples set aside together.
struct Dropped {
    span: Range<usize>,
    /// The samples that stayed, with their coefficients at the time.
    snapshot: Vec<(u32, f64)>,
    /// The number of samples and guests at the time.
    known: u32,
}

impl Dropped {
    /// Those of the samples that may have moved since, of which there are now so many `known`.
    fn coefficients(&self, known: usize) -> impl Iterator<Item = (u32, f64)> {
        self.snapshot.iter().copied().chain((self.known..known as u32).map(|guest| (guest, 0.0)))
    }
}

/// Changes of coefficients.
pub(super) struct Moves {
    pub positions: Vec<usize>,
    pub weights: Vec<f64>,
}

/// The samples of one problem on this machine. Their positions change; the active ones come first.
///
/// Guests are other machines' samples that have moved. They follow the rest, and are never active.
pub(crate) struct ActiveSet<'a, 'm> {
    cache: Cache<'a, 'm>,
    in_float32: bool,
    /// Whether a solve has begun from zero, with no update or shrinking yet.
    is_blank: bool,
    /// By sample, guests included: its row of the kernel matrix, its position and its coefficient b.
    pub(super) rows: Vec<u32>,
    pub(super) positions: Vec<u32>,
    pub(super) coefficients: Vec<f64>,
    /// By position, guests included: the row.
    order: Vec<u32>,
    /// By position: the sample, its entry of Kb, and its [`Bands`] on the sides in use.
    pub(super) samples: Vec<u32>,
    pub(super) fitted: Vec<f64>,
    pub(super) offsets: Vec<Vec<f64>>,
    pub(super) free: Vec<[bool; 2]>,
    /// The numbers of active samples, and of those that the last survey found unsettled.
    pub(super) len: usize,
    pub(super) unsettled: usize,
    dropped: Vec<Dropped>,
    pub(super) anchor: Anchor,
}

impl Keeper for ActiveSet<'_, '_> {
    fn profile(&self) -> Profile {
        self.gram().profile
    }

    fn sensitivity(&self, sample: u32) -> f64 {
        self.gram().sensitivity(self.rows[sample as usize])
    }

    fn variance(&mut self, context: Context<'_>) -> Result<f64> {
        self.gram().variance(&self.rows, context)
    }

    fn share_within_reach(&mut self, terms: &[(u32, f64)], context: Context<'_>) -> Result<f64> {
        let by_row = terms.iter().map(|&(sample, weight)| (self.rows[sample as usize], weight));
        self.gram().share_within_reach(&by_row.collect::<Vec<_>>(), context)
    }

    fn latency(&self) -> Option<f64> {
        None
    }

    fn begin(&mut self, problem: &Problem, known: Option<&Expansion>, in_float32: bool) {
        self.reset(problem.sides(), |sample| problem.bands(sample), in_float32);
        if let Some(known) = known {
            self.is_blank = false;
            self.coefficients.clone_from(&known.coefficients);
            self.fitted =
                self.samples.iter().map(|&sample| known.fitted[sample as usize]).collect();
            self.anchor = known.anchor.clone();
        }
    }

    fn take(&mut self, step: Step, context: Context<'_>) -> Result<()> {
        let take = if self.in_float32 { Self::take_in::<f32> } else { Self::take_in::<f64> };
        take(self, step, context)
    }

    fn survey(&mut self, wish: &Wish, context: Context<'_>) -> Result<Survey> {
        let survey = if self.in_float32 { Self::survey_in::<f32> } else { Self::survey_in::<f64> };
        survey(self, wish, context)
    }

    fn block(&mut self, samples: &[u32], out: &mut [u8], context: Context<'_>) -> Result<Vec<f64>> {
        let positions: Vec<usize> =
            samples.iter().map(|&sample| self.positions[sample as usize] as usize).collect();
        let block = if self.in_float32 { Cache::block::<f32> } else { Cache::block::<f64> };
        block(&mut self.cache, &self.order, &positions, out, context)?;
        Ok(positions.into_iter().map(|position| self.fitted[position]).collect())
    }

    fn fitted(&mut self, _: Context<'_>) -> Result<Vec<f64>> {
        Ok((0..self.samples.len() as u32).map(|sample| self.fitted_of(sample)).collect())
    }

    fn finish(&mut self) -> Result<Anchor> {
        Ok(std::mem::take(&mut self.anchor))
    }
}

impl<'a, 'm> ActiveSet<'a, 'm> {
    /// Sample i is row `rows[i]` of the cache's kernel matrix.
    pub fn new(cache: Cache<'a, 'm>, rows: &[u32]) -> Self {
        let identity: Vec<u32> = (0..rows.len() as u32).collect();
        Self {
            cache,
            in_float32: false,
            is_blank: false,
            rows: rows.to_vec(),
            positions: identity.clone(),
            coefficients: vec![0.0; rows.len()],
            order: rows.to_vec(),
            samples: identity,
            fitted: vec![0.0; rows.len()],
            offsets: Vec::new(),
            free: vec![[false; 2]; rows.len()],
            len: rows.len(),
            unsettled: rows.len(),
            dropped: Vec::new(),
            anchor: Anchor::default(),
        }
    }

    pub(super) fn gram(&self) -> &'a Gram<'a> {
        self.cache.gram
    }

    /// Makes every sample active, with b at zero.
    pub fn reset(&mut self, sides: usize, bands: impl Fn(u32) -> Bands, in_float32: bool) {
        self.len = self.samples.len();
        (self.in_float32, self.unsettled, self.anchor) = (in_float32, self.len, Anchor::default());
        self.offsets.resize(sides, vec![0.0; self.len]);
        (0..self.len).for_each(|position| self.set_bands(position, bands(self.samples[position])));
        self.coefficients.fill(0.0);
        self.fitted.fill(0.0);
        self.dropped.clear();
        self.is_blank = true;
    }

    /// Takes in a guest with b at zero, and returns its number as a sample.
    pub fn admit(&mut self, row: u32) -> u32 {
        let guest = self.rows.len() as u32;
        self.rows.push(row);
        self.order.push(row);
        self.positions.push(guest);
        self.coefficients.push(0.0);
        guest
    }

    fn set_bands(&mut self, position: usize, bands: Bands) {
        self.offsets.iter_mut().zip(bands.offsets).for_each(|(side, new)| side[position] = new);
        self.free[position] = bands.free;
    }

    pub fn fitted_of(&self, sample: u32) -> f64 {
        self.fitted[self.positions[sample as usize] as usize]
    }

    /// Whether the sample at `position` has a key of at most `limit(side)` on any side.
    #[inline]
    pub(super) fn is_within(&self, position: usize, limit: impl Fn(usize) -> f64) -> bool {
        self.offsets.iter().enumerate().fold(false, |any, (side, offsets)| {
            any | (sign_of(side) * self.fitted[position] + offsets[position] <= limit(side))
        })
    }

    /// Maps runs of active positions in parallel.
    pub(super) fn scan<R: Send>(
        &self,
        context: Context<'_>,
        map: impl Fn(Range<usize>) -> R + Sync,
    ) -> Vec<R> {
        context.for_work(self.len as f64 * SCAN_COST).map_ranges(self.len, SCAN_STEP, map)
    }

    /// Has the cache hold the whole matrix, if early on most samples are inside the margin.
    pub(super) fn forecast(&mut self, levels: &Levels, context: Context<'_>) -> Result<()> {
        let has_guests = self.rows.len() > self.samples.len();
        if !self.in_float32 || has_guests || !self.cache.is_time_to_forecast(self.rows.len()) {
            return Ok(());
        }
        let middle = |side: usize| sign_of(side) * levels.0[side / 2].middle();
        let inside = (0..self.len).filter(|&position| self.is_within(position, middle)).count();
        if 3 * inside > 2 * self.rows.len() {
            self.cache.hold_whole(&self.order, context)
        } else {
            Ok(())
        }
    }

    fn take_in<T: Real>(&mut self, step: Step, context: Context<'_>) -> Result<()> {
        match step {
            Step::Update(changes) => self.update::<T>(&changes, context),
            Step::Shrink(levels) => self.shrink::<T>(&levels, context),
            Step::Restore => self.restore::<T>(context),
            Step::Recall { forget } => self.recall(forget, context),
            Step::Refine(doubt) => self.refine(&doubt, context),
            Step::Recompute(samples) => self.recompute(samples, context),
        }
    }

    /// What has changed since each of these samples had the coefficient beside it.
    pub(super) fn moves_since(&self, before: impl Iterator<Item = (u32, f64)>) -> Moves {
        let most = before.size_hint().1.unwrap_or(self.rows.len());
        let (mut positions, mut weights, mut count) = (vec![0; most], vec![0.0; most], 0);
        // Written always and kept by count, since moves fall too irregularly for a branch.
        before.for_each(|(sample, old)| {
            let step = self.coefficients[sample as usize] - old;
            (positions[count], weights[count]) = (self.positions[sample as usize] as usize, step);
            count += usize::from(step != 0.0);
        });
        positions.truncate(count);
        weights.truncate(count);
        Moves { positions, weights }
    }

    /// Adds the effect of `moves` on the Kb of `samples` to `sums`, past the cache.
    pub(super) fn add_effect<T: Real>(
        &self,
        moves: &Moves,
        samples: &[u32],
        sums: &mut [f64],
        context: Context<'_>,
    ) -> Result<()> {
        let vectors: Vec<u32> =
            moves.positions.iter().map(|&position| self.order[position]).collect();
        self.gram().add_sums::<T>((&vectors, &moves.weights), &self.rows_of(samples), sums, context)
    }

    pub(super) fn rows_of(&self, samples: &[u32]) -> Vec<u32> {
        samples.iter().map(|&sample| self.rows[sample as usize]).collect()
    }

    fn update<T: Real>(&mut self, changes: &[Change], context: Context<'_>) -> Result<()> {
        let mut before = Vec::with_capacity(changes.len());
        for &Change { sample, coefficient, bands } in changes {
            let old = std::mem::replace(&mut self.coefficients[sample as usize], coefficient);
            before.push((sample, old));
            if (sample as usize) < self.samples.len() {
                self.set_bands(self.positions[sample as usize] as usize, bands);
            }
        }
        // A start takes in all its support vectors at once, so symmetry saves work among them.
        // With a linear kernel they collapse, and need no cached rows.
        let (is_start, profile) = (std::mem::take(&mut self.is_blank), self.profile());
        let is_cheaper = profile.is_summed_by_pairs && !profile.is_worth_caching
            || T::is_single() && profile.collapsed_cost.is_some();
        if is_start && !changes.is_empty() && is_cheaper {
            let mut samples = self.samples.clone();
            let fitted = self.afresh::<T>(&mut samples, context)?;
            for (sample, fitted) in samples.into_iter().zip(fitted) {
                self.fitted[self.positions[sample as usize] as usize] = fitted;
            }
            return Ok(());
        }
        self.apply::<T>(&self.moves_since(before.into_iter()), 0..self.len, context)
    }

    /// One sample's kernel values against the active positions.
    pub(super) fn kernel_row<T: Real>(
        &mut self,
        sample: u32,
        context: Context<'_>,
    ) -> Result<Vec<f64>> {
        let (position, mut row) = (self.positions[sample as usize] as usize, vec![0.0; self.len]);
        self.cache.add_sums::<T>(
            (&[position], &[1.0]),
            &self.order,
            0..self.len,
            &mut row,
            context,
        )?;
        Ok(row)
    }

    /// Applies `moves` to Kb at some positions.
    fn apply<T: Real>(
        &mut self,
        moves: &Moves,
        span: Range<usize>,
        context: Context<'_>,
    ) -> Result<()> {
        // Samples that were set aside may have no cached values, and a linear kernel needs none.
        if span.start > 0 && self.profile().collapsed_cost.is_some() {
            let vectors: Vec<u32> = moves.positions.iter().map(|&at| self.order[at]).collect();
            let (gram, sums) = (self.gram(), &mut self.fitted[span.clone()]);
            return gram.add_sums::<T>(
                (&vectors, &moves.weights),
                &self.order[span],
                sums,
                context,
            );
        }
        let terms = (&moves.positions[..], &moves.weights[..]);
        self.cache.add_sums::<T>(terms, &self.order, span, &mut self.fitted, context)
    }

    /// Samples that stay fill the gaps that the others leave, so that few move.
    fn shrink<T: Real>(&mut self, levels: &Levels, context: Context<'_>) -> Result<()> {
        let share = self.profile().at(T::is_single()).shrinking_share();
        if self.unsettled as f64 >= share * self.len as f64 {
            return Ok(());
        }
        let reach = levels.reach();
        let parts = self.scan(context, |span| -> Vec<bool> {
            span.map(|position| self.is_within(position, |side| reach[side])).collect()
        });
        let stays = parts.concat();
        let span = stays.iter().filter(|stays| **stays).count()..self.len;
        let gaps = (0..span.start).filter(|&position| !stays[position]);
        let fillers = span.clone().filter(|&position| stays[position]);
        let swaps: Vec<[usize; 2]> = gaps.zip(fillers).map(Into::into).collect();
        for &[a, b] in &swaps {
            self.positions.swap(self.samples[a] as usize, self.samples[b] as usize);
            [&mut self.samples, &mut self.order].into_iter().for_each(|list| list.swap(a, b));
            self.offsets.iter_mut().chain([&mut self.fitted]).for_each(|list| list.swap(a, b));
            self.free.swap(a, b);
        }
        self.len = span.start;
        // Sums run by sample, whatever the history of the positions.
        let may_move = (0..).zip(&self.positions).filter(|(_, position)| {
            !(self.len..self.samples.len()).contains(&(**position as usize))
        });
        let snapshot = may_move.map(|(sample, _)| (sample, self.coefficients[sample as usize]));
        let (snapshot, known) = (snapshot.collect(), self.rows.len() as u32);
        self.is_blank = false;
        self.dropped.push(Dropped { span: span.clone(), snapshot, known });
        self.cache.reorder::<T>(&swaps, &self.order[span], context)
    }

    /// Each sample pays only for what has moved since it was set aside.
    fn restore<T: Real>(&mut self, context: Context<'_>) -> Result<()> {
        while let Some(dropped) = self.dropped.pop() {
            self.len = dropped.span.end;
            let missed = self.moves_since(dropped.coefficients(self.rows.len()));
            self.apply::<T>(&missed, dropped.span, context)?;
        }
        Ok(())
    }

    /// Rough processor cycles that [`restore`](Self::restore) would take.
    pub(super) fn restore_cost(&self) -> f64 {
        let profile = self.profile().at(self.in_float32);
        let cost = |dropped: &Dropped| {
            let has_moved = |&(sample, old): &(u32, f64)| self.coefficients[sample as usize] != old;
            let moved = dropped.coefficients(self.rows.len()).filter(has_moved).count();
            dropped.span.len() as f64 * (SCAN_COST + profile.sum_cost(moved))
        };
        self.dropped.iter().map(cost).sum()
    }
}
