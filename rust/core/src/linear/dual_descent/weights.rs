//! The weights of several decision functions, laid out for one read of each row.

use std::array::from_fn;

use fearless_simd::Simd;

use crate::error::Result;
use crate::linear::design::{Design, Row, with_row};
use crate::runtime::{Aligned, add_scaled, simd_dot};

/// The weights of `LANES` functions. Those of a sparse column lie side by side, in one cache line.
pub(super) struct Weights<const LANES: usize> {
    /// For the constant column and the dense block.
    heads: [Vec<f64>; LANES],
    tail: Aligned<f64>,
}

/// The lanes whose bits are set.
#[inline(always)]
pub(super) fn lanes_in(mut mask: u8) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then_some(mask.trailing_zeros() as usize);
        mask &= mask.wrapping_sub(1);
        lane
    })
}

impl<const LANES: usize> Weights<LANES> {
    pub fn zeros(design: &Design<'_>) -> Result<Self> {
        let mut tail = Aligned::default();
        tail.try_at_least(design.layout.sparse * LANES)?;
        Ok(Self { heads: from_fn(|_| vec![0.0; 1 + design.layout.dense]), tail })
    }

    /// The row's decision values in the lanes of `mask`.
    #[inline(always)]
    pub fn dots<S: Simd>(&self, simd: S, row: Row<'_>, mask: u8) -> [f64; LANES] {
        with_row!(row, row => {
            let mut values = row.sparse_dots(self.tail.as_chunks().0);
            for lane in lanes_in(mask) {
                let head = &self.heads[lane];
                values[lane] += row.bias * head[0];
                if !row.dense.is_empty() {
                    values[lane] += simd_dot(simd, row.dense, &head[1..]);
                }
            }
            values
        })
    }

    #[inline(always)]
    pub fn add(&mut self, row: Row<'_>, factors: &[f64; LANES], mask: u8) {
        with_row!(row, row => {
            row.add_sparse(self.tail.as_chunks_mut().0, factors);
            for lane in lanes_in(mask) {
                let head = &mut self.heads[lane];
                head[0] += factors[lane] * row.bias;
                add_scaled(&mut head[1..], factors[lane], row.dense);
            }
        });
    }

    pub fn lane(&self, lane: usize) -> impl Iterator<Item = f64> {
        self.heads[lane].iter().copied().chain(self.tail.iter().copied().skip(lane).step_by(LANES))
    }
}
