//! The cache's memory: equal pages from one pool for the whole fit, so that the ceiling is exact
//! and nothing fragments.

use std::sync::atomic::AtomicBool;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use bytemuck::{cast_slice, cast_slice_mut};
use memmap2::MmapMut;

use super::whole::Whole;
use crate::runtime::Real;
use crate::runtime::memory::map_pages;

pub(super) const PAGE_BYTES: usize = 2048;

pub(super) type Page<'m> = &'m mut [u8];

/// The cache grows by at least this many bytes at a time, and by a quarter once it is large.
const CHUNK_BYTES: usize = 32 << 20;
/// Enough such steps for any machine's memory.
const MOST_CHUNKS: usize = 64;

/// The cache's memory, which is mapped a chunk at a time as rows need it.
pub(crate) struct CacheMemory {
    chunks: [Option<MmapMut>; MOST_CHUNKS],
    ceiling: usize,
}

impl CacheMemory {
    /// Up to `megabytes`, but no more than the whole kernel matrix of `samples` could fill.
    pub fn new(megabytes: f64, samples: usize) -> Self {
        let whole_matrix = samples as f64 * (samples * size_of::<f64>() + PAGE_BYTES) as f64;
        // The handles to the pages count against the ceiling too.
        let share = PAGE_BYTES as f64 / (PAGE_BYTES + 3 * size_of::<Page<'_>>()) as f64;
        let ceiling = (megabytes * f64::from(1 << 20) * share).min(whole_matrix) as usize;
        Self { chunks: [const { None }; MOST_CHUNKS], ceiling }
    }

    pub fn pool(&mut self) -> Pool<'_> {
        let free = Mutex::new(FreePages {
            returned: Vec::new(),
            untouched: &mut [],
            chunks: self.chunks.iter_mut(),
            mapped: 0,
            ceiling: self.ceiling,
        });
        Pool { free, is_claimed: AtomicBool::new(false), whole: OnceLock::new() }
    }
}

/// The pages that no row holds.
struct FreePages<'m> {
    returned: Vec<Page<'m>>,
    /// The rest of the latest chunk.
    untouched: &'m mut [u8],
    chunks: std::slice::IterMut<'m, Option<MmapMut>>,
    mapped: usize,
    ceiling: usize,
}

impl<'m> FreePages<'m> {
    /// A new chunk, unless that would leave the rest of the fit short of memory. A smaller cache
    /// gives the same model.
    fn map(&mut self, bytes: usize) -> Option<&'m mut [u8]> {
        let _headroom = map_pages(2 * CHUNK_BYTES).ok()?;
        let map = map_pages(bytes).ok()?;
        // Only a hint: without large pages the first writes are slower, and that is all.
        #[cfg(target_os = "linux")]
        let _ = map.advise(memmap2::Advice::HugePage);
        self.mapped += bytes;
        Some(self.chunks.next()?.insert(map))
    }

    /// Whether there are `count` pages, after mapping more if the ceiling allows.
    fn provide(&mut self, count: usize) -> bool {
        let held = self.returned.len() + self.untouched.len() / PAGE_BYTES;
        let lacking = count.saturating_sub(held) * PAGE_BYTES;
        let room = self.ceiling.saturating_sub(self.mapped);
        if lacking == 0 || lacking > room {
            return lacking == 0;
        }
        let wanted = lacking.max(self.mapped / 4).next_multiple_of(CHUNK_BYTES);
        let Some(chunk) = self.map(wanted.min(room)) else {
            self.ceiling = 0;
            return false;
        };
        let rest = std::mem::replace(&mut self.untouched, chunk);
        self.returned
            .extend(rest.as_chunks_mut::<PAGE_BYTES>().0.iter_mut().map(|page| &mut page[..]));
        true
    }
}

/// What a fit's solvers share of the cache.
pub(crate) struct Pool<'m> {
    free: Mutex<FreePages<'m>>,
    pub(super) is_claimed: AtomicBool,
    pub(super) whole: OnceLock<Whole<'m>>,
}

impl<'m> Pool<'m> {
    fn free(&self) -> MutexGuard<'_, FreePages<'m>> {
        self.free.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// So many bytes in one piece, if they fit under the ceiling beside those in use.
    pub(super) fn take(&self, bytes: usize) -> Option<&'m mut [u8]> {
        let mut free = self.free();
        let touched = free.mapped - free.untouched.len();
        if bytes > free.ceiling.saturating_sub(touched) {
            return None;
        }
        let piece = free.map(bytes)?;
        (free.untouched, free.mapped) = (&mut [], touched + bytes);
        Some(piece)
    }

    /// Grows `pages` to `count`, if there are enough.
    pub(super) fn grow(&self, pages: &mut Vec<Page<'m>>, count: usize) -> bool {
        let (free, needed) = (&mut *self.free(), count.saturating_sub(pages.len()));
        let enough = free.provide(needed);
        if enough {
            pages.reserve_exact(needed);
            let returned = free.returned.drain(free.returned.len().saturating_sub(needed)..);
            let fresh = std::iter::from_fn(|| free.untouched.split_off_mut(..PAGE_BYTES));
            pages.extend(returned.chain(fresh).take(needed));
        }
        enough
    }

    pub(super) fn give_back(&self, pages: impl IntoIterator<Item = Page<'m>>) {
        self.free().returned.extend(pages);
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
