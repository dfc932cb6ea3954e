//! The cache's memory: equal pages from one pool for the whole fit, so that the ceiling is exact
//! and nothing fragments.

use std::sync::atomic::AtomicBool;
use std::sync::{Mutex, OnceLock, PoisonError};

use bytemuck::{cast_slice, cast_slice_mut};
use memmap2::{MmapMut, MmapOptions};

use super::whole::Whole;
use crate::error::{Error, Result};
use crate::runtime::Real;

pub(super) const PAGE_BYTES: usize = 2048;

pub(super) type Page<'m> = &'m mut [u8];

/// Address space for the cache. The system backs it with memory only as it is written.
pub(crate) struct CacheMemory(MmapMut);

impl CacheMemory {
    /// Up to `megabytes`, but no more than the whole kernel matrix of `samples` could fill.
    pub fn reserve(megabytes: f64, samples: usize) -> Result<Self> {
        let whole_matrix = samples as f64 * (samples * size_of::<f64>() + PAGE_BYTES) as f64;
        // The handles to the pages count against the ceiling too.
        let share = PAGE_BYTES as f64 / (PAGE_BYTES + 3 * size_of::<Page<'_>>()) as f64;
        let bytes = (megabytes * f64::from(1 << 20) * share).min(whole_matrix) as usize;
        let map = MmapOptions::new().len(bytes).no_reserve_swap().map_anon().map_err(|error| {
            Error::Resources(format!("cannot reserve {bytes} bytes ({error}); lower cache_size"))
        })?;
        // Only a hint: without large pages the first writes are slower, and that is all.
        #[cfg(target_os = "linux")]
        let _ = map.advise(memmap2::Advice::HugePage);
        Ok(Self(map))
    }

    pub fn pool(&mut self) -> Pool<'_> {
        let free = Mutex::new((Vec::new(), &mut self.0[..]));
        Pool { free, is_claimed: AtomicBool::new(false), whole: OnceLock::new() }
    }
}

/// What a fit's solvers share of the cache.
pub(crate) struct Pool<'m> {
    /// The pages that no row holds: those handed back, and the memory never touched.
    free: Mutex<(Vec<Page<'m>>, &'m mut [u8])>,
    pub(super) is_claimed: AtomicBool,
    pub(super) whole: OnceLock<Whole<'m>>,
}

impl<'m> Pool<'m> {
    /// So many untouched bytes, if there are enough.
    pub(super) fn take(&self, bytes: usize) -> Option<&'m mut [u8]> {
        let fresh = &mut self.free.lock().unwrap_or_else(PoisonError::into_inner).1;
        fresh.split_off_mut(..bytes.checked_next_multiple_of(PAGE_BYTES)?)
    }

    /// Grows `pages` to `count`, if there are enough.
    pub(super) fn grow(&self, pages: &mut Vec<Page<'m>>, count: usize) -> bool {
        let (used, fresh) = &mut *self.free.lock().unwrap_or_else(PoisonError::into_inner);
        let needed = count.saturating_sub(pages.len());
        let enough = needed <= used.len() + fresh.len() / PAGE_BYTES;
        if enough {
            pages.reserve_exact(needed);
            let fresh = std::iter::from_fn(|| fresh.split_off_mut(..PAGE_BYTES));
            pages.extend(used.drain(used.len().saturating_sub(needed)..).chain(fresh).take(needed));
        }
        enough
    }

    pub(super) fn give_back(&self, pages: impl IntoIterator<Item = Page<'m>>) {
        self.free.lock().unwrap_or_else(PoisonError::into_inner).0.extend(pages);
    }
}

#[derive(Default)]
pub(super) struct CachedRow<'m> {
    pub pages: Vec<Page<'m>>,
    /// The leading positions that hold a value.
    pub len: usize,
}

impl CachedRow<'_> {
    #[inline]
    pub fn get<T: Real>(&self, position: usize) -> T {
        let page_len = PAGE_BYTES / size_of::<T>();
        cast_slice(&self.pages[position / page_len][..PAGE_BYTES])[position % page_len]
    }

    /// Swaps pairs of values. Both positions rise from each pair to the next, and every first one
    /// comes before every second.
    pub fn swap<T: Real>(&mut self, swaps: &[[usize; 2]]) {
        let page_len = PAGE_BYTES / size_of::<T>();
        let pages_of = |swap: &[usize; 2]| swap.map(|position| position / page_len);
        for run in swaps.chunk_by(|a, b| pages_of(a) == pages_of(b)) {
            match self.pages.get_disjoint_mut(pages_of(&run[0])) {
                Ok(pages) => {
                    let [low, high] =
                        pages.map(|page| cast_slice_mut::<_, T>(&mut page[..PAGE_BYTES]));
                    for [a, b] in run {
                        std::mem::swap(&mut low[a % page_len], &mut high[b % page_len]);
                    }
                }
                Err(_) => {
                    let page = cast_slice_mut::<_, T>(self.pages[run[0][0] / page_len]);
                    run.iter().for_each(|[a, b]| page.swap(a % page_len, b % page_len));
                }
            }
        }
    }
}
