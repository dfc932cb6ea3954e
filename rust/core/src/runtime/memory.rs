//! Running out of memory as an error, where Rust's default is to abort the process.
//!
//! Large buffers come from the fallible functions here. The many small ones are covered by a
//! [`Reserve`] of address space: [`ReserveAllocator`] gives it up when an allocation fails, which
//! lets that allocation succeed, and the work ends with [`Error::OutOfMemory`] at its next check.

use std::alloc::{GlobalAlloc, Layout, System};
use std::fmt::{self, Display};
use std::mem::MaybeUninit;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

use memmap2::{MmapMut, MmapOptions};

use super::Context;
use crate::error::{Error, Result};

/// The reserve changes in steps of this size, and always has one to spare for fixed-size buffers.
const RESERVE_STEP: usize = 16 << 20;

const SMALL_PAGE: usize = 4 << 10;
const HUGE_PAGE: usize = 2 << 20;

static RESERVE: Mutex<Option<MmapMut>> = Mutex::new(None);
/// The bytes that the living [`Reserve`]s have asked for, and those that are mapped.
static WANTED: AtomicUsize = AtomicUsize::new(0);
static MAPPED: AtomicUsize = AtomicUsize::new(0);
static IS_SPENT: AtomicBool = AtomicBool::new(false);

fn out_of_memory<T>(len: usize) -> Error {
    Error::OutOfMemory { bytes: len.saturating_mul(size_of::<T>()) }
}

/// Makes room in `list` for so many more items, growing it geometrically.
pub fn reserve<T>(list: &mut Vec<T>, additional: usize) -> Result<()> {
    list.try_reserve(additional)
        .map_err(|_| out_of_memory::<T>(list.len().saturating_add(additional)))
}

/// Appends an item, growing `list` geometrically.
#[inline]
pub(crate) fn push<T>(list: &mut Vec<T>, item: T) -> Result<()> {
    reserve(list, 1)?;
    list.push(item);
    Ok(())
}

/// The items in a vector.
pub fn collect<T>(items: impl ExactSizeIterator<Item = T>) -> Result<Vec<T>> {
    let mut list = with_capacity(items.len())?;
    list.extend(items);
    Ok(list)
}

/// The text of `value`, whose formatting must not fail by itself.
pub fn display(value: impl Display) -> Result<Vec<u8>> {
    struct Growing(Vec<u8>);

    impl fmt::Write for Growing {
        fn write_str(&mut self, text: &str) -> fmt::Result {
            reserve(&mut self.0, text.len()).map_err(|_| fmt::Error)?;
            self.0.extend_from_slice(text.as_bytes());
            Ok(())
        }
    }

    let mut text = Growing(Vec::new());
    fmt::write(&mut text, format_args!("{value}"))
        .map_err(|_| out_of_memory::<u8>(text.0.len()))?;
    Ok(text.0)
}

/// An empty vector with room for `len` items.
pub fn with_capacity<T>(len: usize) -> Result<Vec<T>> {
    let mut list = Vec::new();
    list.try_reserve_exact(len).map_err(|_| out_of_memory::<T>(len))?;
    Ok(list)
}

/// The same for a vector that will be filled, and will not grow.
pub(crate) fn to_fill<T>(len: usize) -> Result<Vec<T>> {
    let mut list = with_capacity(len)?;
    advise_huge_pages(list.spare_capacity_mut());
    Ok(list)
}

/// `len` zeros, whose pages the system provides only as they are written.
pub fn zeros<T: bytemuck::Zeroable>(len: usize) -> Result<Vec<T>> {
    let mut list = bytemuck::try_zeroed_vec(len).map_err(|()| out_of_memory::<T>(len))?;
    advise_huge_pages(&mut list);
    Ok(list)
}

/// The first write to a small page costs more than filling it, so a large buffer asks for huge ones.
#[cfg_attr(target_os = "linux", expect(unsafe_code, reason = "std has no madvise"))]
fn advise_huge_pages<T>(_buffer: &mut [T]) {
    #[cfg(target_os = "linux")]
    {
        let start = _buffer.as_mut_ptr().cast::<u8>();
        let skipped = start.align_offset(HUGE_PAGE);
        let bytes = size_of_val(_buffer).saturating_sub(skipped) / HUGE_PAGE * HUGE_PAGE;
        if bytes > 0 {
            // SAFETY: the range lies inside the buffer, and this advice changes none of its contents.
            unsafe { libc::madvise(start.add(skipped).cast(), bytes, libc::MADV_HUGEPAGE) };
        }
    }
}

/// Has the system provide the pages of some zeros, on all the threads. Tasks that each write to every
/// page would leave that to the first of them.
pub(crate) fn touch(zeros: &mut [u8], context: Context<'_>) -> Result<()> {
    let context = context.untracked().for_work(zeros.len() as f64 / 64.0);
    let touch = |(): &mut (), part: &mut [u8]| {
        context.count_bytes(part.len());
        part.iter_mut().step_by(SMALL_PAGE).for_each(|byte| *byte = std::hint::black_box(0));
        Ok(())
    };
    context.for_each(zeros.chunks_mut(HUGE_PAGE), || (), touch)
}

/// The end of a vector that one task of [`extend`] has yet to write.
pub(crate) struct Room<'a, T>(&'a mut [MaybeUninit<T>]);

impl<T: Copy> Room<'_, T> {
    /// Writes these items next, if there is room for them.
    pub fn push(&mut self, items: &[T]) {
        if let Some(next) = self.0.split_off_mut(..items.len()) {
            next.write_copy_of_slice(items);
        }
    }
}

/// Appends runs of these lengths to `list`, on all the threads. `write` is given each run's index.
/// Zeroing them first would take as long, and be left to one thread.
#[expect(unsafe_code, reason = "std cannot extend a vector in parallel")]
pub(crate) fn extend<T: Copy + Default + Send>(
    list: &mut Vec<T>,
    lens: impl Iterator<Item = usize> + Clone,
    write: impl Fn(usize, &mut Room<'_, T>) + Sync,
    context: Context<'_>,
) -> Result<()> {
    let added = lens.clone().sum();
    reserve(list, added)?;
    let mut rest = &mut list.spare_capacity_mut()[..added];
    let rooms = Vec::from_iter(lens.filter_map(|len| rest.split_off_mut(..len).map(Room)));
    let written = added - rest.len();
    let fill = |(): &mut (), (index, mut room): (usize, Room<'_, T>)| {
        context.count_bytes(2 * size_of_val(room.0));
        write(index, &mut room);
        room.0.fill(MaybeUninit::new(T::default()));
        Ok(())
    };
    context.for_work(added as f64).for_each(rooms.into_iter().enumerate(), || (), fill)?;
    // SAFETY: the rooms are the first `written` spare items. Each task leaves none of its room
    // unwritten, and `for_each` returns `Ok` only after it has run every task.
    unsafe { list.set_len(list.len() + written) };
    Ok(())
}

/// A copy of `items`.
pub fn copied<T: Copy>(items: &[T]) -> Result<Vec<T>> {
    let mut list = with_capacity(items.len())?;
    list.extend_from_slice(items);
    Ok(list)
}

/// Anonymous pages, which the system provides only as they are written.
pub(crate) fn map_pages(bytes: usize) -> Result<MmapMut> {
    MmapOptions::new()
        .len(bytes)
        .no_reserve_swap()
        .map_anon()
        .map_err(|_| out_of_memory::<u8>(bytes))
}

/// Address space that is set aside, untouched, for allocations that cannot report a failure.
#[derive(Debug)]
pub struct Reserve(usize);

impl Reserve {
    /// Sets aside `bytes` until it is dropped: what the work may allocate between two checks.
    pub fn hold(bytes: usize) -> Result<Self> {
        let reserve = Self(bytes.min(isize::MAX as usize >> 16));
        WANTED.fetch_add(reserve.0, Relaxed);
        Self::resize().map(|()| reserve)
    }

    /// Fails if the reserve has been spent, and there is no room to set it aside again.
    pub fn check() -> Result<()> {
        if IS_SPENT.load(Relaxed) { Self::resize() } else { Ok(()) }
    }

    fn resize() -> Result<()> {
        let size = || (WANTED.load(Relaxed) / RESERVE_STEP + 2) * RESERVE_STEP;
        if size() == MAPPED.load(Relaxed) {
            return Ok(());
        }
        // Nothing is allocated under this lock, which the allocator takes too.
        let mut slot = RESERVE.lock().unwrap_or_else(PoisonError::into_inner);
        let bytes = size();
        *slot = None;
        *slot = map_pages(bytes).ok();
        MAPPED.store(if slot.is_some() { bytes } else { 0 }, Relaxed);
        IS_SPENT.store(slot.is_none(), Relaxed);
        slot.as_ref().map(drop).ok_or(Error::OutOfMemory { bytes })
    }

    /// Gives the reserve up, if that could make room for `bytes`. Returns whether to try again.
    #[cold]
    fn spend(bytes: usize) -> bool {
        let mut slot = RESERVE.lock().unwrap_or_else(PoisonError::into_inner);
        if slot.take_if(|map| bytes <= map.len()).is_some() {
            MAPPED.store(0, Relaxed);
            IS_SPENT.store(true, Relaxed);
        }
        slot.is_none()
    }
}

impl Drop for Reserve {
    fn drop(&mut self) {
        WANTED.fetch_sub(self.0, Relaxed);
        if !IS_SPENT.load(Relaxed) {
            // If it fails, the next check does.
            drop(Self::resize());
        }
    }
}

/// The system's allocator, with the [`Reserve`] behind it. The Python package installs it, and a
/// Rust program can with `#[global_allocator]`.
#[derive(Debug)]
pub struct ReserveAllocator;

#[inline]
fn with_retry(bytes: usize, allocate: impl Fn() -> *mut u8) -> *mut u8 {
    let block = allocate();
    if block.is_null() && Reserve::spend(bytes) { allocate() } else { block }
}

// SAFETY: each method passes its arguments unchanged to the same method of `System`, so it has that
// one's contract. A call that returned null has changed nothing, and so may be made again.
#[expect(unsafe_code, reason = "an allocator cannot be written without it")]
unsafe impl GlobalAlloc for ReserveAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        with_retry(layout.size(), || unsafe { System.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        with_retry(layout.size(), || unsafe { System.alloc_zeroed(layout) })
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        with_retry(size, || unsafe { System.realloc(block, layout, size) })
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        unsafe { System.dealloc(block, layout) }
    }
}
