//! One cached row, in pages.

use std::marker::PhantomData;

use bytemuck::{cast_slice, cast_slice_mut};

use crate::data::{Index, Position};
use crate::matrix::pages::{PAGE_BYTES, Page, PagePool};
use crate::runtime::Real;

#[derive(Default)]
pub(super) struct CachedRow<'a, T> {
    pub pages: Vec<Page<'a>>,
    /// The leading positions that hold a value.
    pub len: usize,
    values: PhantomData<T>,
}

impl<'a, T: Real> CachedRow<'a, T> {
    pub const PAGE_LEN: usize = PAGE_BYTES / size_of::<T>();

    #[inline]
    pub fn get(&self, position: Position) -> T {
        let page = &self.pages[position.get() / Self::PAGE_LEN];
        cast_slice(&page[..PAGE_BYTES])[position.get() % Self::PAGE_LEN]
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
