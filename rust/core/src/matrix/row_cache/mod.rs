//! K with its recently used rows in an LRU cache, as in section 5.2 of the LIBSVM paper.
//!
//! A row holds one sample's values against the first positions, in their current order.

mod product;
mod row;

use std::ops::Range;

use lru::LruCache;
use product::Product;
use row::CachedRow;

use super::pages::PagePool;
use super::panels::KeptPanels;
use super::{KernelMatrix, Order, Submatrix, rows_at};
use crate::data::{Index, Position, Row};
use crate::error::Result;
use crate::kernel::{Element, Gram, MOST_SUMMED_TERMS, Terms};
use crate::runtime::{Context, Real, Strategy};

/// Terms handled together. It bounds the scratch space for the rows that find no room.
const TERMS_AT_ONCE: usize = MOST_SUMMED_TERMS;
/// Rows in one task of copying or reordering.
const TASK_ROWS: usize = 8;
/// Rough processor cycles to fetch one value from far away in memory.
const FETCH_COST: f64 = 50.0;

pub(super) struct RowCache<'a, E: Element> {
    gram: &'a Gram<'a>,
    pool: &'a PagePool<'a>,
    rows: LruCache<Row, CachedRow<'a, E::Real>>,
    /// The rows that the next product is not to keep, in order.
    bypassed: Vec<Row>,
    computed: usize,
    panels: KeptPanels<E>,
}

impl<E: Element> Drop for RowCache<'_, E> {
    fn drop(&mut self) {
        while self.evict() {}
    }
}

impl<'a, T: Real, E: Element<Real = T>> RowCache<'a, E> {
    pub fn new(gram: &'a Gram<'a>, pool: &'a PagePool<'a>) -> Self {
        let (bypassed, panels) = Default::default();
        Self { gram, pool, rows: LruCache::unbounded(), bypassed, computed: 0, panels }
    }

    fn evict(&mut self) -> bool {
        self.rows.pop_lru().map(|(_, row)| self.pool.give_back(row.pages)).is_some()
    }

    /// Removes the rows of `vectors` that fall short of `span`, each beside its index among them,
    /// and finds them room where they can be extended. The shortest come first.
    fn take_short_rows(
        &mut self,
        vectors: &[Row],
        span: &Range<usize>,
    ) -> Vec<(usize, CachedRow<'a, T>)> {
        let mut short = Vec::new();
        for (term, vector) in vectors.iter().enumerate() {
            if self.rows.get(vector).is_none_or(|row| row.len < span.end) {
                short.push((term, self.rows.pop(vector).unwrap_or_default()));
            }
        }
        // The other rows in use are now the most recent, and must not be evicted.
        let (in_use, pages) =
            (vectors.len() - short.len(), span.end.div_ceil(CachedRow::<T>::PAGE_LEN));
        let (mut new_pages, mut growing) = (Vec::new(), Vec::new());
        for (term, row) in short.iter_mut().filter(|_| span.start == 0) {
            self.computed += usize::from(row.len == 0);
            if self.bypassed.binary_search(&vectors[*term]).is_ok() {
                continue;
            }
            let wanted = new_pages.len() + pages.saturating_sub(row.pages.len());
            while !self.pool.grow(&mut new_pages, wanted) && self.rows.len() > in_use {
                self.evict();
            }
            if new_pages.len() == wanted {
                row.pages.reserve_exact(pages.saturating_sub(row.pages.len()));
                growing.push(&mut row.pages);
            }
        }
        // A task has the same page of every row. If those lie together, each task makes the first
        // write to its own memory. By rows, one task would wait for the system to provide it all.
        for page in 0..pages {
            let lacking = growing.iter_mut().filter(|row| row.len() == page);
            lacking.for_each(|row| row.extend(new_pages.pop()));
        }
        short.sort_by_key(|(_, row)| row.len);
        short
    }
}

impl<'a, T: Real, E: Element<Real = T>> KernelMatrix for RowCache<'a, E> {
    fn submatrix(
        &mut self,
        order: &Order,
        set: &[Position],
        out: &mut Submatrix,
        context: Context<'_>,
    ) -> Result<()> {
        let rows = rows_at(order, set);
        let last = set.iter().max().map_or(0, |last| last.get());
        // Gathering streams through each cached row, and computing does half the block by symmetry.
        let gather_cost = (1.5 + 0.5 * last as f64 / set.len() as f64).min(FETCH_COST);
        let gathers = context
            .choose(Strategy::GatheredSubmatrix, gather_cost < self.gram.shape.value_cost() / 2.0);
        let (mut hits, mut misses) = (Vec::new(), Vec::new());
        for (slot, out) in out.values::<T>().chunks_mut(set.len()).enumerate() {
            match self.rows.peek(&rows[slot]).filter(|row| gathers && row.len > last) {
                Some(row) => hits.push((slot, row, out)),
                None => misses.push((slot, out)),
            }
        }
        let copying = context.for_work((hits.len() * set.len() * 4) as f64);
        let picks = CachedRow::<T>::picks(if hits.is_empty() { &[] } else { set });
        let gather = |(): &mut (), hits: &mut [(usize, &CachedRow<'_, T>, &mut [T])]| {
            context.count_bytes(hits.len() * (last * size_of::<T>()).min(64 * set.len()));
            hits.iter_mut().for_each(|(_, row, out)| row.gather(&picks, out));
            Ok(())
        };
        copying.for_each(hits.chunks_mut(TASK_ROWS), || (), gather)?;

        // By symmetry the cached rows give the others a part, so those meet only each other.
        let missing: Vec<Row> = misses.iter().map(|miss| rows[miss.0]).collect();
        let heads = misses.iter_mut().map(|miss| &mut miss.1[..missing.len()]).collect();
        self.gram.submatrix::<E>(&missing, heads, context)?;
        if hits.is_empty() {
            return Ok(());
        }
        context.record("gathered_rows");
        let mut sources = vec![0; set.len()];
        let slots = misses.iter().map(|miss| miss.0).chain(hits.iter().map(|hit| hit.0));
        slots.enumerate().for_each(|(source, slot)| sources[slot] = source);
        copying.for_each(misses.chunks_mut(TASK_ROWS), Vec::<T>::new, |staged, misses| {
            for (slot, out) in misses {
                staged.clear();
                staged.extend(&out[..missing.len()]);
                staged.extend(hits.iter().map(|hit| hit.2[*slot]));
                out.iter_mut().zip(&sources).for_each(|(out, &source)| *out = staged[source]);
            }
            Ok(())
        })
    }

    fn add_product(
        &mut self,
        terms: Terms<'_>,
        order: &Order,
        span: Range<usize>,
        sums: &mut [f64],
        context: Context<'_>,
    ) -> Result<()> {
        let share = 1.0 / terms.0.len().div_ceil(TERMS_AT_ONCE) as f64;
        let parts = terms.0.chunks(TERMS_AT_ONCE).zip(terms.1.chunks(TERMS_AT_ONCE));
        for (done, terms) in (0..).map(f64::from).zip(parts) {
            let mut short = self.take_short_rows(terms.0, &span);
            let product =
                Product { gram: self.gram, cached: &self.rows, span: span.clone(), terms };
            let targets =
                self.panels.targets(self.gram, (order, span.clone()), !short.is_empty(), context);
            let context = context.part(done * share, (done + 1.0) * share);
            let result =
                targets.and_then(|targets| product.add(&mut short, targets, sums, context));
            for (term, mut row) in short.into_iter().filter(|(_, row)| !row.pages.is_empty()) {
                if result.is_ok() && span.start == 0 {
                    row.len = span.end.min(row.pages.len() * CachedRow::<T>::PAGE_LEN);
                }
                self.rows.put(terms.0[term], row);
            }
            result?;
        }
        self.bypassed.clear();
        Ok(())
    }

    fn swap(
        &mut self,
        swaps: &[[Position; 2]],
        shrunk: &[Row],
        context: Context<'_>,
    ) -> Result<()> {
        let pool = self.pool;
        self.panels.forget();
        shrunk
            .iter()
            .filter_map(|row| self.rows.pop(row))
            .for_each(|row| pool.give_back(row.pages));
        let mut rows: Vec<_> = self.rows.iter_mut().map(|(_, row)| row).collect();
        let reorder = |(): &mut (), rows: &mut [&mut CachedRow<'a, T>]| {
            context.record("reordered_rows");
            context.count_bytes(rows.iter().map(|row| 2 * row.len * size_of::<T>()).sum());
            rows.iter_mut().for_each(|row| row.swap(swaps, pool));
            Ok(())
        };
        let work = (rows.len() * swaps.len()) as f64;
        let result = context.for_work(work).for_each(rows.chunks_mut(TASK_ROWS), || (), reorder);
        // An interruption leaves some rows in the old order.
        while result.is_err() && self.evict() {}
        result
    }

    fn bypass(&mut self, rows: Vec<Row>) {
        self.bypassed = rows;
        self.bypassed.sort_unstable();
    }

    fn computed_rows(&self) -> usize {
        self.computed
    }
}
