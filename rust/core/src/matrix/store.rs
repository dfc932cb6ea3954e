//! What all the solvers of one kernel share: the encoded samples, the plan and the cache's memory.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::KernelMatrix;
use super::full::ClassBlocks;
use super::given::GivenMatrix;
use super::linear::LinearMatrix;
use super::pages::{Chunks, PagePool};
use super::recomputed::RecomputedMatrix;
use super::row_cache::RowCache;
use crate::data::Row;
use crate::error::Result;
use crate::kernel::{Gram, Terms, with_element};
use crate::plan::{Plan, Storage};
use crate::runtime::{Context, Precision, memory};

pub(crate) struct KernelStore<'a> {
    pub gram: &'a Gram<'a>,
    pub plan: Plan,
    pool: PagePool<'a>,
    /// Only the first to ask tries to compute the full matrix.
    is_full_claimed: AtomicBool,
    full: OnceLock<ClassBlocks<'a>>,
}

impl KernelStore<'_> {
    /// Runs `work` on a store of `gram`, with at most `cache_size` MiB of cached values.
    pub fn open<R>(
        gram: &Gram<'_>,
        cache_size: f64,
        context: Context<'_>,
        work: impl for<'a> FnOnce(&'a KernelStore<'a>) -> R,
    ) -> R {
        Self::open_shared(gram, cache_size, 1, context, work)
    }

    /// The same for so many `outputs`, each of which is a problem on all the rows.
    pub fn open_shared<R>(
        gram: &Gram<'_>,
        cache_size: f64,
        outputs: usize,
        context: Context<'_>,
        work: impl for<'a> FnOnce(&'a KernelStore<'a>) -> R,
    ) -> R {
        let mut chunks = Chunks::default();
        work(&KernelStore {
            gram,
            plan: Plan::choose(gram.shape, context.choices).with_outputs(outputs, context.choices),
            pool: PagePool::new(&mut chunks, cache_size, gram.shape.rows),
            is_full_claimed: AtomicBool::new(false),
            full: OnceLock::new(),
        })
    }
}

impl<'a> KernelStore<'a> {
    /// Whether all of K has been computed.
    pub fn is_full(&self) -> bool {
        self.full.get().is_some()
    }

    /// How K is now held in this precision.
    pub(super) fn storage(&self, precision: Precision) -> Storage {
        let is_full = self.full.get().is_some_and(|full| full.precision == precision);
        if is_full { Storage::Full } else { self.plan.storage(precision) }
    }

    /// A new matrix of that kind, for these rows.
    pub(super) fn matrix(
        &'a self,
        precision: Precision,
        rows: &[Row],
        context: Context<'_>,
    ) -> Result<Box<dyn KernelMatrix + 'a>> {
        let (storage, gram) = (self.storage(precision), self.gram);
        let blocks = self.full.get().filter(|_| storage == Storage::Full);
        let full = blocks.map_or(Ok(None), |blocks| blocks.matrix(gram, rows, context))?;
        let (name, matrix): (_, Box<dyn KernelMatrix>) = match (storage, full) {
            (_, Some(full)) => ("in_full", Box::new(full)),
            (Storage::RowCache | Storage::Full, _) => (
                "in_row_cache",
                with_element!(precision, E => Box::new(RowCache::<E>::new(gram, &self.pool))),
            ),
            (Storage::Recomputed, _) => (
                "in_recomputed",
                with_element!(precision, E => Box::new(RecomputedMatrix::<E>::new(gram))),
            ),
            (Storage::Linear, _) => ("in_linear", Box::new(LinearMatrix(gram))),
            (Storage::Given, _) => ("in_given", Box::new(GivenMatrix(gram))),
        };
        context.record(name);
        Ok(matrix)
    }

    /// Has each pair of these classes hold all of its K, if the cache has room.
    pub fn hold_full(
        &self,
        classes: &[Vec<Row>],
        precision: Precision,
        context: Context<'_>,
    ) -> Result<()> {
        let [own, between] =
            ClassBlocks::sizes(classes).map(|len| len.saturating_mul(size_of::<f32>()));
        let pairs_at_once = context.threads().min(classes.len().pow(2) / 2);
        let take = || self.pool.take(own, between.saturating_mul(pairs_at_once));
        if let Some(memory) = (!self.is_full_claimed.swap(true, Relaxed)).then(take).flatten() {
            memory::touch(memory, context)?;
            let values = bytemuck::cast_slice_mut(memory);
            let full = ClassBlocks::new(self.gram, (classes, precision), values, context)?;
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
        with_element!(precision, E => self.gram.add_product::<E>(terms, targets.into(), sums, context))
    }
}
