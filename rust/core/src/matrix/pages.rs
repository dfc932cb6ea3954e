//! The cache's memory: equal pages from one pool for the whole fit, so that the ceiling is exact
//! and nothing fragments.

use std::sync::{Mutex, MutexGuard, PoisonError};

use memmap2::MmapMut;

use crate::runtime::memory::map_pages;

pub(super) const PAGE_BYTES: usize = 2048;

pub(super) type Page<'m> = &'m mut [u8];

/// The cache grows by this many bytes at a time, unless K is smaller; and once it is large, by a
/// quarter.
const CHUNK_BYTES: usize = 32 << 20;
/// Enough such steps for any machine's memory.
const MOST_CHUNKS: usize = 64;

/// The cache's memory, which is mapped a chunk at a time as rows need it.
pub(super) struct Chunks([Option<MmapMut>; MOST_CHUNKS]);

impl Default for Chunks {
    fn default() -> Self {
        Self([const { None }; MOST_CHUNKS])
    }
}

/// The pages that no row holds.
struct FreePages<'m> {
    returned: Vec<Page<'m>>,
    /// The rest of the latest chunk.
    untouched: &'m mut [u8],
    chunks: std::slice::IterMut<'m, Option<MmapMut>>,
    chunk_bytes: usize,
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
        let wanted = lacking.max(self.mapped / 4).next_multiple_of(self.chunk_bytes);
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

/// Hands out the pages of some [`Chunks`] to all the solvers of a fit.
pub(super) struct PagePool<'m>(Mutex<FreePages<'m>>);

impl<'m> PagePool<'m> {
    /// A pool of up to `megabytes`, for a kernel matrix of so many `rows`.
    pub fn new(chunks: &'m mut Chunks, megabytes: f64, rows: usize) -> Self {
        // The handles to the pages count against the ceiling too.
        let share = PAGE_BYTES as f64 / (PAGE_BYTES + 3 * size_of::<Page<'_>>()) as f64;
        let whole_matrix = rows.saturating_mul(rows * size_of::<f64>() + PAGE_BYTES);
        Self(Mutex::new(FreePages {
            returned: Vec::new(),
            untouched: &mut [],
            chunks: chunks.0.iter_mut(),
            chunk_bytes: whole_matrix.clamp(1, CHUNK_BYTES).next_multiple_of(PAGE_BYTES),
            mapped: 0,
            ceiling: (megabytes * f64::from(1 << 20) * share) as usize,
        }))
    }

    fn free(&self) -> MutexGuard<'_, FreePages<'m>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// So many bytes in one piece, if they fit under the ceiling beside those in use and some that
    /// the caller will allocate `elsewhere`.
    pub(super) fn take(&self, bytes: usize, elsewhere: usize) -> Option<&'m mut [u8]> {
        let mut free = self.free();
        let touched = free.mapped - free.untouched.len();
        if bytes.saturating_add(elsewhere) > free.ceiling.saturating_sub(touched) {
            return None;
        }
        let piece = free.map(bytes)?;
        (free.untouched, free.mapped) = (&mut [], touched + bytes + elsewhere);
        Some(piece)
    }

    /// Grows `pages` to `count`, if there are enough.
    pub(super) fn grow(&self, pages: &mut Vec<Page<'m>>, count: usize) -> bool {
        let (free, needed) = (&mut *self.free(), count.saturating_sub(pages.len()));
        let enough = free.provide(needed);
        if enough {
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
