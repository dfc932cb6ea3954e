//! What all the solvers of one kernel share: the encoded samples, the plan and the cache's memory.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::KernelMatrix;
use super::full::FullMatrix;
use super::given::GivenMatrix;
use super::linear::LinearMatrix;
use super::pages::{Chunks, PagePool};
use super::recomputed::RecomputedMatrix;
use super::row_cache::RowCache;
use crate::data::Row;
use crate::error::Result;
use crate::kernel::{Gram, Terms};
use crate::plan::{Plan, Storage};
use crate::runtime::{Context, Precision, with_real};

pub(crate) struct KernelStore<'a> {
    pub gram: &'a Gram<'a>,
    pub plan: Plan,
    pool: PagePool<'a>,
    /// Only the first to ask tries to compute the full matrix.
    is_full_claimed: AtomicBool,
    full: OnceLock<FullMatrix<'a>>,
}

impl KernelStore<'_> {
    /// Runs `work` on a store of `gram`, with at most `cache_size` MiB of cached values.
    pub fn open<R>(
        gram: &Gram<'_>,
        cache_size: f64,
        context: Context<'_>,
        work: impl for<'a> FnOnce(&'a KernelStore<'a>) -> R,
    ) -> R {
        let mut chunks = Chunks::default();
        work(&KernelStore {
            gram,
            plan: Plan::choose(gram.shape, context.choices),
            pool: PagePool::new(&mut chunks, cache_size, gram.shape.rows),
            is_full_claimed: AtomicBool::new(false),
            full: OnceLock::new(),
        })
    }
}

impl<'a> KernelStore<'a> {
    /// How K is now held in this precision.
    pub(super) fn storage(&self, precision: Precision) -> Storage {
        let is_full = precision == Precision::F32 && self.full.get().is_some();
        if is_full { Storage::Full } else { self.plan.storage(precision) }
    }

    /// A new matrix of that kind.
    pub(super) fn matrix(
        &'a self,
        precision: Precision,
        context: Context<'_>,
    ) -> Box<dyn KernelMatrix + 'a> {
        let (name, matrix): (_, Box<dyn KernelMatrix>) =
            match (self.storage(precision), self.full.get()) {
                (Storage::Full, Some(full)) => ("in_full", Box::new(full)),
                (Storage::RowCache | Storage::Full, _) => (
                    "in_row_cache",
                    with_real!(precision, T => Box::new(RowCache::<T>::new(self.gram, &self.pool))),
                ),
                (Storage::Recomputed, _) => (
                    "in_recomputed",
                    with_real!(precision, T => Box::new(RecomputedMatrix::<T>::new(self.gram))),
                ),
                (Storage::Linear, _) => ("in_linear", Box::new(LinearMatrix(self.gram))),
                (Storage::Given, _) => ("in_given", Box::new(GivenMatrix(self.gram))),
            };
        context.record(name);
        matrix
    }

    /// Computes all of K, if the cache has room. See [`FullMatrix::new`] for `rows`.
    pub fn hold_full(&self, rows: &[Row], context: Context<'_>) -> Result<()> {
        let bytes = rows.len().saturating_pow(2).saturating_mul(size_of::<f32>());
        let is_first = !self.is_full_claimed.swap(true, Relaxed);
        if let Some(memory) = is_first.then(|| self.pool.take(bytes)).flatten() {
            let full = FullMatrix::new(self.gram, rows, bytemuck::cast_slice_mut(memory), context)?;
            self.full.get_or_init(|| full);
        }
        Ok(())
    }

    /// Adds the sum over the terms of weight x K(row, target) to each target's sum, past any cache.
    pub fn add_product(
        &self,
        precision: Precision,
        terms: Terms<'_>,
        targets: &[Row],
        sums: &mut [f64],
        context: Context<'_>,
    ) -> Result<()> {
        if self.plan.sums_through_w() {
            return LinearMatrix(self.gram).add_through_w(terms, targets, sums, context);
        }
        with_real!(precision, T => self.gram.add_product::<T>(terms, targets.into(), sums, context))
    }
}
