//! The kernel matrix K as the solver uses it: LIBSVM's `QMatrix`, a block of rows at a time.
//!
//! A fit has one [`KernelStore`], with the encoded samples and the cache's memory. Each solver has a
//! [`ProblemMatrix`] on it, which holds K in the [`KernelMatrix`] that the plan names.

mod full;
mod given;
mod linear;
mod pages;
mod panels;
mod problem_matrix;
mod recomputed;
mod row_cache;
mod store;
#[cfg(test)]
mod tests;

use std::ops::Range;

pub(crate) use problem_matrix::ProblemMatrix;
pub(crate) use store::KernelStore;
use typed_index_collections::TiSlice;

use crate::data::{Position, Row};
use crate::error::Result;
pub(crate) use crate::kernel::Terms;
use crate::kernel::{Element, Gram, with_element};
use crate::runtime::{Aligned, Context, Precision, Real, with_real};

/// The row of K at each of the solver's positions.
type Order = TiSlice<Position, Row>;

/// One way to hold K, in one precision. With the same precision, all but the linear one give the
/// same bits: a value is the same whether computed or kept, and each sum takes its terms in the
/// same runs and the same order.
pub(crate) trait KernelMatrix: Send + Sync {
    /// Writes K for the samples at these positions.
    fn submatrix(
        &mut self,
        order: &Order,
        set: &[Position],
        out: &mut Submatrix,
        context: Context<'_>,
    ) -> Result<()>;

    /// Adds the sum over the terms of weight x K(row, `order[p]`) to `sums[p]`, for each p in `span`.
    fn add_product(
        &mut self,
        terms: Terms<'_>,
        order: &Order,
        span: Range<usize>,
        sums: &mut [f64],
        context: Context<'_>,
    ) -> Result<()>;

    /// Follows samples that have traded positions, so that those `shrunk` come after the active
    /// ones. Both positions rise from each pair to the next, and every first precedes every second.
    fn swap(&mut self, _swaps: &[[Position; 2]], _shrunk: &[Row], _: Context<'_>) -> Result<()> {
        Ok(())
    }

    /// Hears that the next product is likely to be the last that wants these rows.
    fn bypass(&mut self, _rows: Vec<Row>) {}

    /// The number of rows that it has computed for the active samples.
    fn computed_rows(&self) -> usize {
        0
    }
}

/// A square block of K in either precision. It keeps its memory from one use to the next.
#[derive(Default)]
pub(crate) struct Submatrix {
    size: usize,
    precision: Precision,
    buffer: Aligned<f64>,
}

impl Submatrix {
    /// Makes room for a block of this size. The values are lost.
    pub fn resize(&mut self, size: usize, precision: Precision) -> Result<()> {
        (self.size, self.precision) = (size, precision);
        let bytes = size * size * with_real!(precision, T => size_of::<T>());
        self.buffer.try_at_least(bytes.div_ceil(size_of::<f64>())).map(drop)
    }

    /// The values, row after row.
    pub fn values<T: Real>(&mut self) -> &mut [T] {
        debug_assert_eq!(T::EPSILON, self.precision.epsilon());
        &mut bytemuck::cast_slice_mut(&mut self.buffer)[..self.size * self.size]
    }

    /// Computes the block of these rows, past any cache.
    pub fn compute(&mut self, gram: &Gram<'_>, rows: &[Row], context: Context<'_>) -> Result<()> {
        with_element!(self.precision, E => {
            let out = self.values::<<E as Element>::Real>().chunks_mut(rows.len());
            gram.submatrix::<E>(rows, out.collect(), context)
        })
    }
}

/// The values of each stored row that one task sums, out of so many. Long runs are read ahead better,
/// and short ones give more tasks.
fn summed_run<T>(len: usize) -> usize {
    (len * size_of::<T>() / 128).next_power_of_two().clamp(512, 2048) / size_of::<T>()
}

fn rows_at(order: &Order, positions: &[Position]) -> Vec<Row> {
    positions.iter().map(|&position| order[position]).collect()
}
