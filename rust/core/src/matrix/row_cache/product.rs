//! One product through the cache, with a task for each page of positions. A page of a missing row
//! is computed and summed while it is still in the processor's cache.

use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};
use lru::LruCache;

use super::CachedRow;
use crate::data::Row;
use crate::error::Result;
use crate::kernel::{Element, Gram, Scratch, Targets, Terms};
use crate::matrix::summed_run;
use crate::runtime::{Aligned, Context, Real, add_weighted_rows};

pub(super) struct Product<'p, 'a, T> {
    pub gram: &'p Gram<'p>,
    /// It holds every term's row but the short ones.
    pub cached: &'p LruCache<Row, CachedRow<'a, T>>,
    pub span: Range<usize>,
    pub terms: Terms<'p>,
}

impl<T: Real> Product<'_, '_, T> {
    /// Completes the `short` rows, in scratch space if they have no pages, and adds all to `sums`.
    pub fn add<E: Element<Real = T>>(
        &self,
        short: &mut [(usize, CachedRow<'_, T>)],
        targets: Targets<'_, E>,
        sums: &mut [f64],
        context: Context<'_>,
    ) -> Result<()> {
        let Self { gram, ref span, terms: (vectors, weights), .. } = *self;
        let page_len = CachedRow::<T>::PAGE_LEN;
        let complete: Vec<_> = vectors.iter().map(|vector| self.cached.peek(vector)).collect();
        let (terms, lens): (Vec<usize>, Vec<usize>) =
            short.iter().map(|(term, row)| (*term, row.len)).unzip();
        let missing: Vec<Row> = terms.iter().map(|&term| vectors[term]).collect();
        let context = context.for_work(
            span.len() as f64 * (gram.shape.sum_cost(short.len()) + vectors.len() as f64),
        );
        let references = gram.references::<E>(&missing, context)?;

        let first_page = span.start / page_len;
        let mut tasks: Vec<_> = (first_page..)
            .zip(sums[first_page * page_len..span.end].chunks_mut(page_len))
            .map(|(page, sums)| (page, sums, Vec::with_capacity(short.len())))
            .collect();
        for (_, row) in short {
            let mut pages = row.pages.iter_mut().skip(first_page);
            tasks.iter_mut().for_each(|task| task.2.push(pages.next()));
        }
        let run_len = summed_run::<T>(span.len()).min(page_len);
        let scratch = || (Scratch::default(), Aligned::<T>::default());
        context.for_each(tasks.into_iter(), scratch, |(scratch, spare), (page, sums, pages)| {
            let part = span.start.saturating_sub(page * page_len)..sums.len();
            let without_page = pages.iter().filter(|page| page.is_none()).count();
            let mut spare = spare.at_least(without_page * page_len).chunks_exact_mut(page_len);
            let mut out: Vec<&mut [T]> = pages
                .into_iter()
                .filter_map(|page| page.map(|page| cast_slice_mut(page)).or_else(|| spare.next()))
                .map(|page| &mut page[part.clone()])
                .collect();
            // The shortest rows come first, so those that lack this page are a prefix.
            let lacking = lens.partition_point(|&len| len < page * page_len + part.end);
            let first = page * page_len + part.start - span.start;
            let targets = targets.part(first..first + part.len());
            gram.write_rows(&references, targets, &mut out[..lacking], scratch, context)?;

            let features = if lacking > 0 { gram.shape.density as usize } else { 0 };
            context.count_bytes((vectors.len() + features) * part.len() * size_of::<T>());
            let mut rows: Vec<&[T]> = complete
                .iter()
                .map(|row| row.map_or(&[][..], |row| &cast_slice(row.pages[page])[part.clone()]))
                .collect();
            terms.iter().zip(out).for_each(|(&term, row)| rows[term] = row);
            let context = context.untracked().for_work((rows.len() * part.len()) as f64 / 2.0);
            let runs = sums[part].chunks_mut(run_len).enumerate();
            context.for_each(
                runs,
                || (),
                |(), (run, sums)| {
                    let weights = (weights, gram.shape.summed_terms());
                    add_weighted_rows(sums, (&rows, run * run_len), weights, context.simd);
                    Ok(())
                },
            )
        })
    }
}
