//! The LRU cache of kernel rows.
//!
//! A row holds one vector's values against a prefix of the solver's samples, in their current
//! order. A cached value is the value that would be computed, summed in the same
//! order: the cache changes the time and nothing else.

mod pages;
mod sweep;
mod whole;

use std::any::Any;
use std::ops::Range;

use bytemuck::cast_slice_mut;
use lru::LruCache;
pub(crate) use pages::{CacheMemory, Pool};
use pages::{CachedRow, PAGE_BYTES};
use sweep::Sweep;
use whole::Whole;

use super::gram::Strip;
use super::{Gram, Panel};
use crate::error::Result;
use crate::runtime::{Context, Real};

/// Vectors handled together. It bounds the scratch space for the rows that find no room.
const VECTORS_AT_ONCE: usize = 1024;
/// One row in so many is computed before a forecast of how many will be.
const FORECAST_AFTER: usize = 16;

/// One solver's view of the kernel matrix.
pub(crate) struct Cache<'a, 'm> {
    pub gram: &'a Gram<'a>,
    pool: &'a Pool<'m>,
    rows: LruCache<u32, CachedRow<'m>>,
    /// Values in a page, which tells the precision of the rows.
    page_len: usize,
    /// Where rows are too cheap to cache: the panels of the leading positions, with their number.
    panels: Option<(usize, Box<dyn Any + Send + Sync>)>,
    has_forecast: bool,
}

impl Drop for Cache<'_, '_> {
    fn drop(&mut self) {
        while self.evict() {}
    }
}

impl<'a, 'm> Cache<'a, 'm> {
    pub fn new(gram: &'a Gram<'a>, pool: &'a Pool<'m>) -> Self {
        Self {
            gram,
            pool,
            rows: LruCache::unbounded(),
            page_len: PAGE_BYTES,
            panels: None,
            has_forecast: false,
        }
    }

    fn evict(&mut self) -> bool {
        self.rows.pop_lru().map(|(_, row)| self.pool.give_back(row.pages)).is_some()
    }

    /// Forgets the rows of any other precision, and returns the values in a page.
    fn hold<T: Real>(&mut self) -> usize {
        let page_len = PAGE_BYTES / size_of::<T>();
        if std::mem::replace(&mut self.page_len, page_len) != page_len {
            self.panels = None;
            while self.evict() {}
        }
        page_len
    }

    /// Writes the kernel matrix of the samples at `positions` of `order` in the bytes of `out`.
    pub fn block<T: Real>(
        &mut self,
        order: &[u32],
        positions: &[usize],
        out: &mut [u8],
        context: Context<'_>,
    ) -> Result<()> {
        self.hold::<T>();
        let samples: Vec<u32> = positions.iter().map(|&position| order[position]).collect();
        if let Some(whole) = self.whole::<T>(&samples) {
            return whole.block(&samples, cast_slice_mut(out), context);
        }
        let last = positions.iter().copied().max().unwrap_or(0);
        let gathers = self.gram.profile.prefers_gathering_block(samples.len(), last);
        let (mut hits, mut misses) = (Vec::new(), Vec::new());
        for (slot, out) in cast_slice_mut::<_, T>(out).chunks_mut(samples.len()).enumerate() {
            match self.rows.peek(&samples[slot]).filter(|row| gathers && row.len > last) {
                Some(row) => hits.push((slot, row, out)),
                None => misses.push((slot, out)),
            }
        }
        let copying = context.for_work((hits.len() * positions.len() * 4) as f64);
        let gather = |(): &mut (), hits: &mut [(usize, &CachedRow<'_>, &mut [T])]| {
            for (_, row, out) in hits {
                out.iter_mut().zip(positions).for_each(|(out, &position)| *out = row.get(position));
            }
            Ok(())
        };
        copying.for_each(hits.chunks_mut(16), || (), gather)?;

        // By symmetry the cached rows give the others a part, so those meet only each other.
        let missing: Vec<u32> = misses.iter().map(|miss| samples[miss.0]).collect();
        let heads = misses.iter_mut().map(|miss| &mut miss.1[..missing.len()]).collect();
        self.gram.fill_square(&missing, heads, context)?;
        if hits.is_empty() {
            return Ok(());
        }
        let mut sources = vec![0; samples.len()];
        let slots = misses.iter().map(|miss| miss.0).chain(hits.iter().map(|hit| hit.0));
        slots.enumerate().for_each(|(source, slot)| sources[slot] = source);
        copying.for_each(misses.chunks_mut(16), Vec::<T>::new, |staged, misses| {
            for (slot, out) in misses {
                staged.clear();
                staged.extend(&out[..missing.len()]);
                staged.extend(hits.iter().map(|hit| hit.2[*slot]));
                out.iter_mut().zip(&sources).for_each(|(out, &source)| *out = staged[source]);
            }
            Ok(())
        })
    }

    /// As [`Gram::add_sums`] for the samples at `span` of `order`, whose sums are `sums[span]`.
    /// The vectors are given by their positions.
    pub fn add_sums<T: Real>(
        &mut self,
        (positions, weights): (&[usize], &[f64]),
        order: &[u32],
        span: Range<usize>,
        sums: &mut [f64],
        context: Context<'_>,
    ) -> Result<()> {
        let (gram, page_len) = (self.gram, self.hold::<T>());
        let (vectors, samples): (Vec<u32>, _) =
            (positions.iter().map(|&position| order[position]).collect(), &order[span.clone()]);
        if let Some(whole) = self.whole::<T>(&vectors) {
            return whole.add_sums((&vectors, weights), samples, &mut sums[span], context);
        }
        if !gram.profile.at(T::is_single()).is_worth_caching {
            let panels = if span.start == 0 && !vectors.is_empty() {
                self.panels(samples, context)?
            } else {
                &[]
            };
            return gram.add_to_strip::<T>(
                (&vectors, weights),
                Strip { samples, panels },
                &mut sums[span],
                context,
            );
        }
        let share = 1.0 / positions.len().div_ceil(VECTORS_AT_ONCE) as f64;
        let chunks = positions.chunks(VECTORS_AT_ONCE).zip(weights.chunks(VECTORS_AT_ONCE));
        for (done, (positions, weights)) in (0..).map(f64::from).zip(chunks) {
            let context = context.part(done * share, (done + 1.0) * share);
            let mut short = self.take_short_rows(positions, order, &span);
            let sweep =
                Sweep { gram, cached: &self.rows, order, span: span.clone(), positions, weights };
            let result = sweep.run::<T>(&mut short, sums, context);
            for (term, mut row) in short.into_iter().filter(|(_, row)| !row.pages.is_empty()) {
                if result.is_ok() && span.start == 0 {
                    row.len = span.end.min(row.pages.len() * page_len);
                }
                self.rows.put(order[positions[term]], row);
            }
            result?;
        }
        Ok(())
    }

    /// Removes the vectors' rows that fall short of `span`, each beside its index in `positions`,
    /// and finds them room where they can be extended. The shortest come first.
    fn take_short_rows(
        &mut self,
        positions: &[usize],
        order: &[u32],
        span: &Range<usize>,
    ) -> Vec<(usize, CachedRow<'m>)> {
        let mut short = Vec::new();
        for (term, &position) in positions.iter().enumerate() {
            if self.rows.get(&order[position]).is_none_or(|row| row.len < span.end) {
                short.push((term, self.rows.pop(&order[position]).unwrap_or_default()));
            }
        }
        // The other rows in use are now the most recent, and must not be evicted.
        let (in_use, pages) = (positions.len() - short.len(), span.end.div_ceil(self.page_len));
        for (_, row) in short.iter_mut().filter(|_| span.start == 0) {
            while !self.pool.grow(&mut row.pages, pages) && self.rows.len() > in_use {
                self.evict();
            }
        }
        short.sort_by_key(|(term, row)| (row.len, positions[*term]));
        short
    }

    fn panels<T: Real>(&mut self, samples: &[u32], context: Context<'_>) -> Result<&[Panel<T>]> {
        self.panels.take_if(|(len, _)| *len < samples.len());
        if self.panels.is_none() {
            self.panels = Some((samples.len(), Box::new(self.gram.panels::<T>(samples, context)?)));
        }
        let panels = self.panels.as_ref().and_then(|kept| kept.1.downcast_ref::<Vec<Panel<T>>>());
        Ok(panels.map_or(&[], Vec::as_slice))
    }

    /// The whole matrix, if it is held in `T` and has rows for these vectors.
    fn whole<T: Real>(&self, vectors: &[u32]) -> Option<&'a Whole<'m>> {
        self.pool.whole.get().filter(|whole| T::is_single() && whole.covers(vectors))
    }

    /// Whether enough of the rows of all `samples` are here to judge, once, if most will be needed.
    pub fn is_time_to_forecast(&mut self, samples: usize) -> bool {
        let is_everyone = self.gram.rows().is_some_and(|rows| rows.len == samples);
        is_everyone
            && self.rows.len() * FORECAST_AFTER >= samples
            && !std::mem::replace(&mut self.has_forecast, true)
    }

    /// See [`Pool::hold_whole`].
    pub fn hold_whole(&mut self, order: &[u32], context: Context<'_>) -> Result<()> {
        self.pool.hold_whole(self.gram, order, context)?;
        while self.pool.whole.get().is_some() && self.evict() {}
        Ok(())
    }

    /// Follows the samples as they trade places, and forgets the rows of `dropped`. See
    /// [`CachedRow::swap`].
    pub fn reorder<T: Real>(
        &mut self,
        swaps: &[[usize; 2]],
        dropped: &[u32],
        context: Context<'_>,
    ) -> Result<()> {
        let page_len = self.hold::<T>();
        self.panels = None;
        if self.rows.is_empty() {
            return Ok(());
        }
        let pool = self.pool;
        dropped
            .iter()
            .filter_map(|sample| self.rows.pop(sample))
            .for_each(|row| pool.give_back(row.pages));
        let mut rows: Vec<_> = self.rows.iter_mut().map(|(_, row)| row).collect();
        let context = context.for_work((rows.len() * swaps.len()) as f64);
        let result = context.for_each(
            rows.chunks_mut(16),
            || (),
            |(), rows| {
                for row in rows {
                    let held = swaps.partition_point(|swap| swap[1] < row.len);
                    row.swap::<T>(&swaps[..held]);
                    if let Some(&[lacking, _]) = swaps.get(held) {
                        row.len = row.len.min(lacking);
                        pool.give_back(row.pages.drain(row.len.div_ceil(page_len)..));
                    }
                }
                Ok(())
            },
        );
        if result.is_err() {
            while self.evict() {}
        }
        result
    }
}
