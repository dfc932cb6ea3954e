//! One weighted sum of rows through the cache, with a task for each page of positions.

use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};
use lru::LruCache;

use super::pages::{CachedRow, PAGE_BYTES};
use crate::error::Result;
use crate::kernel::gram::{References, Scratch};
use crate::kernel::{Gram, add_weighted};
use crate::runtime::{Aligned, Context, Real};

/// Rows read side by side: as many streams as a prefetcher follows.
pub(super) const STREAMS: usize = 8;
/// Rows that are gathered together from the rows of their samples.
const STAGED_ROWS: usize = 128;

pub(super) struct Sweep<'a, 'm> {
    pub gram: &'a Gram<'a>,
    /// It holds every vector's row but the short ones.
    pub cached: &'a LruCache<u32, CachedRow<'m>>,
    pub order: &'a [u32],
    pub span: Range<usize>,
    /// The terms: each vector's position and weight.
    pub positions: &'a [usize],
    pub weights: &'a [f64],
}

impl Sweep<'_, '_> {
    /// Completes the `short` rows, in scratch space if they have no pages, and adds all to `sums`.
    pub fn run<T: Real>(
        &self,
        short: &mut [(usize, CachedRow<'_>)],
        sums: &mut [f64],
        context: Context<'_>,
    ) -> Result<()> {
        let Self { gram, order, ref span, .. } = *self;
        let page_len = PAGE_BYTES / size_of::<T>();
        let whole: Vec<_> =
            self.positions.iter().map(|&position| self.cached.peek(&order[position])).collect();
        let (terms, lens): (Vec<usize>, Vec<usize>) =
            short.iter().map(|(term, row)| (*term, row.len)).unzip();
        let places: Vec<usize> = terms.iter().map(|&term| self.positions[term]).collect();
        let missing: Vec<u32> = places.iter().map(|&position| order[position]).collect();
        let context = context.for_work(
            span.len() as f64
                * (gram.profile.at(T::is_single()).sum_cost(short.len()) + whole.len() as f64),
        );
        let references = gram.references::<T>(&missing, context)?;

        let first_page = span.start / page_len;
        let mut tasks: Vec<_> = (first_page..)
            .zip(sums[first_page * page_len..span.end].chunks_mut(page_len))
            .map(|(page, sums)| (page, sums, Vec::with_capacity(short.len())))
            .collect();
        for (_, row) in short {
            let mut pages = row.pages.iter_mut().skip(first_page);
            tasks.iter_mut().for_each(|task| task.2.push(pages.next()));
        }
        let scratch = || (Scratch::default(), Aligned::<T>::default());
        context.for_each(tasks.into_iter(), scratch, |(scratch, spare), (page, sums, pages)| {
            let part = span.start.saturating_sub(page * page_len)..sums.len();
            let homeless = pages.iter().filter(|page| page.is_none()).count();
            let mut spare = spare.at_least(homeless * page_len).chunks_exact_mut(page_len);
            let mut out: Vec<&mut [T]> = pages
                .into_iter()
                .filter_map(|page| page.map(|page| cast_slice_mut(page)).or_else(|| spare.next()))
                .map(|page| &mut page[part.clone()])
                .collect();
            // The shortest rows come first, so those that lack this page are a prefix.
            let lacking = lens.partition_point(|&len| len < page * page_len + part.end);
            let samples = &order[page * page_len..][part.clone()];
            self.complete(
                (&references, &places[..lacking]),
                samples,
                &mut out[..lacking],
                scratch,
                context,
            )?;

            let mut rows: Vec<&[T]> = whole
                .iter()
                .map(|row| row.map_or(&[][..], |row| &cast_slice(row.pages[page])[part.clone()]))
                .collect();
            terms.iter().zip(out).for_each(|(&term, row)| rows[term] = row);
            for (rows, weights) in rows.chunks(STREAMS).zip(self.weights.chunks(STREAMS)) {
                add_weighted(
                    &mut sums[part.clone()],
                    rows.iter().copied().zip(weights.iter().copied()),
                    context.simd,
                );
            }
            Ok(())
        })
    }

    /// Writes K(vector at `places[v]`, `samples[s]`) to `out[v][s]`. The kernel is symmetric, so a
    /// sample whose own row is cached has the values already.
    fn complete<T: Real>(
        &self,
        (references, places): (&References<'_, T>, &[usize]),
        samples: &[u32],
        out: &mut [&mut [T]],
        scratch: &mut Scratch<T>,
        context: Context<'_>,
    ) -> Result<()> {
        let Some(&last) = places.iter().max() else { return Ok(()) };
        if !self.gram.profile.prefers_gathering(places.len()) {
            return self.gram.write(references, samples, out, scratch, context);
        }
        let donor = |sample: &u32| self.cached.peek(sample).filter(|row| row.len > last);
        let found: Vec<_> = samples.iter().map(donor).collect();
        let others: Vec<u32> = samples
            .iter()
            .zip(&found)
            .filter(|(_, row)| row.is_none())
            .map(|(&sample, _)| sample)
            .collect();
        self.gram.write(references, &others, out, scratch, context)?;
        if others.len() == samples.len() {
            return Ok(());
        }
        // Each row is staged with the computed values first, then dealt out in the samples' order.
        let mut next = [0, others.len()];
        let sources = found.iter().map(|row| {
            let side = usize::from(row.is_some());
            next[side] += 1;
            next[side] - 1
        });
        let sources: Vec<usize> = sources.collect();
        // An odd stride keeps the rows out of each other's cache sets.
        let stride = (samples.len() + 16) | 1;
        let mut stage = vec![T::of(0.0); STAGED_ROWS.min(out.len()) * stride];
        for (out, places) in out.chunks_mut(STAGED_ROWS).zip(places.chunks(STAGED_ROWS)) {
            for (column, donor) in (others.len()..).zip(found.iter().flatten()) {
                stage[column..]
                    .iter_mut()
                    .step_by(stride)
                    .zip(places)
                    .for_each(|(value, &place)| *value = donor.get(place));
            }
            for (row, staged) in out.iter_mut().zip(stage.chunks_mut(stride)) {
                staged[..others.len()].copy_from_slice(&row[..others.len()]);
                row.iter_mut().zip(&sources).for_each(|(value, &source)| *value = staged[source]);
            }
        }
        Ok(())
    }
}
