//! One cached row, in pages.

use std::marker::PhantomData;

use bytemuck::{cast_slice, cast_slice_mut};

use crate::data::{Index, Position};
use crate::matrix::pages::{PAGE_BYTES, Page, PagePool};
use crate::runtime::Real;

/// By page, some positions in order, each with a slot. A short loop over them has many reads under way.
pub(super) struct Picks(Vec<(usize, Vec<[u32; 2]>)>);

#[derive(Default)]
pub(super) struct CachedRow<'a, T> {
    pub pages: Vec<Page<'a>>,
    /// The leading positions that hold a value.
    pub len: usize,
    values: PhantomData<T>,
}

impl<'a, T: Real> CachedRow<'a, T> {
    pub const PAGE_LEN: usize = PAGE_BYTES / size_of::<T>();

    /// Copies the picked values to their slots.
    pub fn gather(&self, picks: &Picks, out: &mut [T]) {
        for (page, picks) in &picks.0 {
            let values: &[T] = cast_slice(&self.pages[*page][..PAGE_BYTES]);
            for &[offset, slot] in picks {
                out[slot as usize] = values[offset as usize % Self::PAGE_LEN];
            }
        }
    }

    /// The picks that put the value at `set[slot]` in each slot.
    pub fn picks(set: &[Position]) -> Picks {
        let mut all =
            Vec::from_iter(set.iter().zip(0..).map(|(position, slot)| [position.0, slot]));
        all.sort_by_key(|pick| pick[0]);
        let page = |pick: &[u32; 2]| pick[0] as usize / Self::PAGE_LEN;
        let runs = all.chunk_by(|a, b| page(a) == page(b));
        Picks(runs.map(|run| (page(&run[0]), run.to_vec())).collect())
    }

    /// See [`KernelMatrix::swap`](crate::matrix::KernelMatrix::swap). The row is cut short at the
    /// first position whose new value it does not hold, as in LIBSVM.
    pub fn swap(&mut self, swaps: &[[Position; 2]], pool: &PagePool<'a>) {
        let (held, lacking) =
            swaps.split_at(swaps.partition_point(|swap| swap[1].get() < self.len));
        let pages_of = |swap: &[Position; 2]| swap.map(|position| position.get() / Self::PAGE_LEN);
        for run in held.chunk_by(|a, b| pages_of(a) == pages_of(b)) {
            let offsets =
                run.iter().map(|swap| swap.map(|position| position.get() % Self::PAGE_LEN));
            match self.pages.get_disjoint_mut(pages_of(&run[0])) {
                Ok(pages) => {
                    let [low, high] =
                        pages.map(|page| cast_slice_mut::<_, T>(&mut page[..PAGE_BYTES]));
                    offsets.for_each(|[a, b]| std::mem::swap(&mut low[a], &mut high[b]));
                }
                Err(_) => {
                    let page = cast_slice_mut::<_, T>(self.pages[pages_of(&run[0])[0]]);
                    offsets.for_each(|[a, b]| page.swap(a, b));
                }
            }
        }
        if let Some([first, _]) = lacking.first() {
            self.len = self.len.min(first.get());
            pool.give_back(self.pages.drain(self.len.div_ceil(Self::PAGE_LEN)..));
        }
    }
}
