//! Encoded rows rounded to 16-bit integers, which the processor multiplies two to a lane.
//!
//! Each row has its own step. The rounded rows are simply other samples: their dot products are
//! exact, and their kernel matrix is positive semidefinite if the true one is.

use fearless_simd::dispatch;

use super::{EncodedRow, Encoder};
use crate::data::sum_of;

/// The integers of two neighbouring columns.
pub(crate) type Int16Pair = i32;

/// The most columns. With more, rounding could lengthen a row by over 0.4%.
pub(super) const MOST_COLUMNS: usize = 1 << 16;
/// The largest norm of a row before rounding, in steps. No dot product then reaches 2^31.
const LARGEST_NORM: f64 = 46_200.0;
const LARGEST_ENTRY: f64 = 32_766.0;
/// The product of two steps is still a normal float32.
const LEAST_STEP: f64 = 1e-18;
/// Adding this rounds to an integer, and leaves it in the lowest bits.
const ROUNDER: f64 = 1.5 * (1u64 << 52) as f64;

/// The most that rounding moves a row of this width, for each unit of its norm.
pub(super) fn largest_relative_error(width: usize) -> f64 {
    (width as f64).sqrt() / (2.0 * LARGEST_ENTRY)
}

#[derive(Clone, Copy)]
pub(super) struct RoundedHeader {
    pub step: f32,
    pub norm_term: f64,
    /// The norm of the rounding error over that of the row.
    pub relative_error: f64,
}

/// A few rounded rows, with their zeros.
pub(super) struct RoundedBlock {
    pairs: Vec<Int16Pair>,
    pairs_per_row: usize,
    pub headers: Vec<RoundedHeader>,
}

impl RoundedBlock {
    pub fn new<'a>(rows: impl ExactSizeIterator<Item = EncodedRow<'a>>, encoder: &Encoder) -> Self {
        let pairs_per_row = encoder.width.div_ceil(2).max(1);
        let (mut pairs, mut integers) = (vec![0; rows.len() * pairs_per_row], Vec::new());
        let round = |(row, out): (EncodedRow<'_>, &mut [Int16Pair])| {
            let out: &mut [i16] = bytemuck::cast_slice_mut(out);
            if row.values.len() == encoder.width {
                return dispatch!(encoder.simd.level, _ => round(row.values, out, encoder));
            }
            integers.resize(row.values.len(), 0);
            let header =
                dispatch!(encoder.simd.level, _ => round(row.values, &mut integers, encoder));
            row.columns.iter().zip(&integers).for_each(|(&at, &value)| out[at as usize] = value);
            header
        };
        let headers = rows.zip(pairs.chunks_mut(pairs_per_row)).map(round).collect();
        Self { pairs, pairs_per_row, headers }
    }

    #[inline(always)]
    pub fn pairs(&self, index: usize) -> &[Int16Pair] {
        &self.pairs[index * self.pairs_per_row..][..self.pairs_per_row]
    }
}

#[inline(always)]
fn round(values: &[f64], out: &mut [i16], encoder: &Encoder) -> RoundedHeader {
    // The bits of positive floats sort as they do, and a maximum of integers vectorises.
    let largest = values.iter().map(|value| value.abs().to_bits() as i64).max().unwrap_or(0);
    let norm = sum_of(values, |value| value * value).sqrt();
    let step = (norm / LARGEST_NORM).max(f64::from_bits(largest as u64) / LARGEST_ENTRY);
    let step = step.max(LEAST_STEP) as f32;
    let (wide_step, inverse) = (f64::from(step), 1.0 / f64::from(step));
    for (out, value) in out.iter_mut().zip(values) {
        *out = (value * inverse + ROUNDER).to_bits() as i16;
    }
    let rounded = |value: f64| (value * inverse + ROUNDER - ROUNDER) * wide_step;
    let error = sum_of(values, |value| (value - rounded(value)).powi(2)).sqrt();
    let squares = out.iter().fold(0i32, |sum, &value| sum.wrapping_add(i32::from(value).pow(2)));
    RoundedHeader {
        step,
        norm_term: encoder.encoding.kernel.norm_term(f64::from(squares) * wide_step * wide_step),
        relative_error: if error == 0.0 { 0.0 } else { error / norm },
    }
}
