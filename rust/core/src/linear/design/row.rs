//! Products of one row of the design matrix with a vector of weights.

use fearless_simd::Simd;

use crate::data::READ_AHEAD;
use crate::runtime::{Real, add_scaled, simd_dot};

#[derive(Clone, Copy)]
pub(in crate::linear) struct RowOf<'a, T> {
    pub bias: f64,
    pub dense: &'a [T],
    /// The entries of the sparse block, by increasing column within it.
    pub columns: &'a [u32],
    pub values: &'a [T],
}

#[derive(Clone, Copy)]
pub(in crate::linear) enum Row<'a> {
    F32(RowOf<'a, f32>),
    F64(RowOf<'a, f64>),
}

/// Evaluates `$body` with `$typed` as the [`RowOf`] inside a [`Row`].
macro_rules! with_row {
    ($row:expr, $typed:ident => $body:expr) => {
        match $row {
            $crate::linear::design::Row::F32($typed) => $body,
            $crate::linear::design::Row::F64($typed) => $body,
        }
    };
}
pub(in crate::linear) use with_row;

impl<T: Real> RowOf<'_, T> {
    /// The sparse block's product with the weights of `LANES` functions, which lie side by side.
    #[inline(always)]
    pub fn sparse_dots<const LANES: usize>(&self, weights: &[[f64; LANES]]) -> [f64; LANES] {
        const CHAINS: usize = 4;
        let (runs, last_columns) = self.columns.as_chunks::<CHAINS>();
        let (value_runs, last_values) = self.values.as_chunks::<CHAINS>();
        let mut sums = [[0.0; LANES]; CHAINS];
        for (columns, values) in runs.iter().zip(value_runs) {
            for at in 0..CHAINS {
                add_lanes(&mut sums[at], values[at].wide(), &weights[columns[at] as usize]);
            }
        }
        for (&column, value) in last_columns.iter().zip(last_values) {
            add_lanes(&mut sums[0], value.wide(), &weights[column as usize]);
        }
        for at in 1..CHAINS {
            let other = sums[at];
            add_lanes(&mut sums[0], 1.0, &other);
        }
        sums[0]
    }

    /// Adds the sparse block, times each lane's factor, to such weights.
    #[inline(always)]
    pub fn add_sparse<const LANES: usize>(
        &self,
        weights: &mut [[f64; LANES]],
        factors: &[f64; LANES],
    ) {
        const RUN: usize = READ_AHEAD / 2;
        let (runs, last_columns) = self.columns.as_chunks::<RUN>();
        let (value_runs, last_values) = self.values.as_chunks::<RUN>();
        for (&columns, values) in runs.iter().zip(value_runs) {
            let mut sums = [[0.0; LANES]; RUN];
            for at in 0..RUN {
                sums[at] = weights[columns[at] as usize];
                add_lanes(&mut sums[at], values[at].wide(), factors);
            }
            for at in 0..RUN {
                weights[columns[at] as usize] = sums[at];
            }
        }
        for (&column, value) in last_columns.iter().zip(last_values) {
            add_lanes(&mut weights[column as usize], value.wide(), factors);
        }
    }

    /// Calls `visit` with the place among the weights and the value of each stored entry.
    #[inline(always)]
    pub fn for_each_entry(&self, mut visit: impl FnMut(usize, f64)) {
        visit(0, self.bias);
        (1..).zip(self.dense).for_each(|(place, value)| visit(place, value.wide()));
        for (&column, value) in self.columns.iter().zip(self.values) {
            visit(1 + self.dense.len() + column as usize, value.wide());
        }
    }
}

#[inline(always)]
fn add_lanes<const LANES: usize>(sums: &mut [f64; LANES], factor: f64, lanes: &[f64; LANES]) {
    for lane in 0..LANES {
        sums[lane] += factor * lanes[lane];
    }
}

impl Row<'_> {
    #[inline(always)]
    pub fn dot<S: Simd>(self, simd: S, weights: &[f64]) -> f64 {
        with_row!(self, row => {
            let (head, tail) = weights.split_at(1 + row.dense.len());
            let mut sum = row.bias * head[0];
            if !row.dense.is_empty() {
                sum += simd_dot(simd, row.dense, &head[1..]);
            }
            if !row.columns.is_empty() {
                sum += row.sparse_dots::<1>(tail.as_chunks().0)[0];
            }
            sum
        })
    }

    #[inline(always)]
    pub fn add_to(self, weights: &mut [f64], factor: f64) {
        with_row!(self, row => {
            let (head, tail) = weights.split_at_mut(1 + row.dense.len());
            head[0] += factor * row.bias;
            add_scaled(&mut head[1..], factor, row.dense);
            row.add_sparse(tail.as_chunks_mut().0, &[factor]);
        });
    }

    #[inline(always)]
    pub fn squared_norm(self) -> f64 {
        use crate::data::sum_of;
        with_row!(self, row => {
            let square = |value| Real::wide(value) * Real::wide(value);
            row.bias * row.bias + sum_of(row.dense, square) + sum_of(row.values, square)
        })
    }

    /// Starts to load it, for a loop whose order of rows the processor cannot foresee.
    #[inline(always)]
    pub fn prefetch(self) {
        with_row!(self, row => {
            prefetch(row.dense);
            prefetch(row.columns);
            prefetch(row.values);
        });
    }
}

#[inline(always)]
#[cfg_attr(target_arch = "x86_64", expect(unsafe_code, reason = "std's safe prefetch is unstable"))]
pub(in crate::linear) fn prefetch<T>(_values: &[T]) {
    #[cfg(target_arch = "x86_64")]
    for line in _values.chunks((64 / size_of::<T>()).max(1)).take(32) {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        // SAFETY: every x86-64 processor has SSE, and a prefetch changes no memory.
        unsafe { _mm_prefetch::<_MM_HINT_T0>(line.as_ptr().cast()) };
    }
}
