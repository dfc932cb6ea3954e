//! The design matrix, laid out for the linear solvers: a constant column, then a dense block, then
//! a sparse one. Either block may be empty, and may be the caller's own storage.

mod encode;
mod layout;
mod row;

use std::borrow::Cow;

pub(super) use layout::ColumnLayout;
pub(super) use row::{Row, RowOf, prefetch, with_row};

use crate::error::Result;
use crate::runtime::{Context, add_scaled, memory};

/// A task's least processor cycles, and the most tasks in a pass.
const TASK_CYCLES: f64 = 1e5;
const MAX_TASKS: usize = 128;

/// Consecutive rows of the sparse block. Each task of the encoding fills its own.
#[derive(Default)]
struct SparseRows<'a, T: Clone> {
    starts: Cow<'a, [usize]>,
    columns: Cow<'a, [u32]>,
    values: Cow<'a, [T]>,
}

struct Blocks<'a, T: Clone> {
    dense: Cow<'a, [T]>,
    sparse: Vec<SparseRows<'a, T>>,
    /// Each but the last of `sparse` has 2 to this power rows.
    shift: u32,
}

/// Values keep the caller's type, and all arithmetic is in float64.
enum Storage<'a> {
    F32(Blocks<'a, f32>),
    F64(Blocks<'a, f64>),
}

pub(super) struct Design<'a> {
    pub rows: usize,
    pub layout: ColumnLayout,
    /// The constant column's value, which is 0 without an intercept.
    pub bias: f64,
    /// The mean number of entries in a row of the sparse block.
    pub sparse_length: f64,
    storage: Storage<'a>,
}

impl<T: Clone> Blocks<'_, T> {
    #[inline(always)]
    fn prefetch_span(&self, row: usize) {
        if let Some(part) = self.sparse.get(row >> self.shift) {
            prefetch(&part.starts[row & ((1 << self.shift) - 1)..][..2]);
        }
    }

    #[inline(always)]
    fn row(&self, row: usize, bias: f64, width: usize) -> RowOf<'_, T> {
        let dense = &self.dense[row * width..][..width];
        let Some(part) = self.sparse.get(row >> self.shift) else {
            return RowOf { bias, dense, columns: &[], values: &[] };
        };
        let place = row & ((1 << self.shift) - 1);
        let span = part.starts[place]..part.starts[place + 1];
        RowOf { bias, dense, columns: &part.columns[span.clone()], values: &part.values[span] }
    }
}

impl Design<'_> {
    /// The number of weights.
    pub fn width(&self) -> usize {
        1 + self.layout.dense + self.layout.sparse
    }

    #[inline(always)]
    pub fn row(&self, row: usize) -> Row<'_> {
        match &self.storage {
            Storage::F32(blocks) => Row::F32(blocks.row(row, self.bias, self.layout.dense)),
            Storage::F64(blocks) => Row::F64(blocks.row(row, self.bias, self.layout.dense)),
        }
    }

    /// Starts to load the place of a row's sparse entries.
    #[inline(always)]
    pub fn prefetch_span(&self, row: usize) {
        match &self.storage {
            Storage::F32(blocks) => blocks.prefetch_span(row),
            Storage::F64(blocks) => blocks.prefetch_span(row),
        }
    }

    /// Rough processor cycles for the product of a row and a vector.
    pub fn row_cycles(&self) -> f64 {
        20.0 + 0.5 * self.layout.dense as f64 + 2.0 * self.sparse_length
    }

    /// The same for adding a row's outer product to a matrix.
    pub fn outer_product_cycles(&self) -> f64 {
        let (dense, sparse) = (self.layout.dense as f64, self.sparse_length);
        20.0 + dense * (1.0 + dense / 12.0) + sparse * (5.0 + dense / 2.0 + sparse)
    }

    /// Runs `task` on parts of `items`, which cost `cycles` each, with a vector of `len` zeros to
    /// add to. Returns those vectors' sum and the results. The parts do not depend on the threads.
    pub fn sum_over<Item: Send, R: Send>(
        items: &mut [Item],
        (cycles, len): (f64, usize),
        context: Context<'_>,
        task: impl Fn(&mut [Item], &mut [f64]) -> R + Sync,
    ) -> Result<(Vec<f64>, Vec<R>)> {
        let worthwhile = items.len() as f64 * cycles / TASK_CYCLES.max(24.0 * len as f64);
        let tasks = 1 << (worthwhile as usize).clamp(1, MAX_TASKS).ilog2();
        let parts = items.chunks_mut(items.len().div_ceil(tasks).max(1));
        let mut outputs: Vec<_> = (0..parts.len()).map(|_| None).collect();
        let run = |(): &mut (), (part, output): (_, &mut Option<_>)| {
            let mut sums = memory::zeros(len)?;
            let result = task(part, &mut sums);
            *output = Some((sums, result));
            Ok(())
        };
        context.for_each(parts.zip(&mut outputs), || (), run)?;
        let (mut vectors, results): (Vec<_>, _) = outputs.into_iter().flatten().unzip();
        let mut total = vectors.pop().map_or_else(|| memory::zeros(len), Ok)?;
        vectors.iter().for_each(|vector| add_scaled(&mut total, 1.0, vector));
        Ok((total, results))
    }
}
