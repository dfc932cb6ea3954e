//! Weighted sums of kernel rows, in float64 whatever the rows' precision.

use fearless_simd::{dispatch, prelude::*};

use crate::runtime::{Real, SimdLevel};

/// Adds `weight * row` to `sums` for each term. Rows may be longer than `sums`.
///
/// Each sum takes its terms strictly in order, so splitting the terms or the sums among calls
/// does not change a bit of the result.
pub(crate) fn add_weighted<'a, T: Real>(
    sums: &mut [f64],
    terms: impl Iterator<Item = (&'a [T], f64)> + Clone,
    simd: SimdLevel,
) {
    dispatch!(simd.level, simd => add_all(simd, sums, terms));
}

#[inline(always)]
fn add_all<'a, S: Simd, T: Real>(
    simd: S,
    sums: &mut [f64],
    terms: impl Iterator<Item = (&'a [T], f64)> + Clone,
) {
    let done = add_strips::<S, T, 8>(simd, sums, 0, &terms);
    let done = add_strips::<S, T, 4>(simd, sums, done, &terms);
    let done = add_strips::<S, T, 1>(simd, sums, done, &terms);
    for (index, sum) in sums.iter_mut().enumerate().skip(done) {
        // In a vector too, so that it rounds as the others do.
        let mut total = S::f64s::splat(simd, *sum);
        for (row, weight) in terms.clone() {
            total = S::f64s::splat(simd, row[index].wide()).mul_add(weight, total);
        }
        *sum = total[0];
    }
}

/// Handles the whole strips of `VECTORS` vectors from `start`, and returns where they end.
#[inline(always)]
fn add_strips<'a, S: Simd, T: Real, const VECTORS: usize>(
    simd: S,
    sums: &mut [f64],
    mut start: usize,
    terms: &(impl Iterator<Item = (&'a [T], f64)> + Clone),
) -> usize {
    let len = S::f64s::LEN;
    for strip in sums[start..].chunks_exact_mut(VECTORS * len) {
        let mut totals = [S::f64s::splat(simd, 0.0); VECTORS];
        for (total, part) in totals.iter_mut().zip(strip.chunks_exact(len)) {
            *total = S::f64s::from_slice(simd, part);
        }
        for (row, weight) in terms.clone() {
            let row = &row[start..start + VECTORS * len];
            for (v, total) in totals.iter_mut().enumerate() {
                let values = S::f64s::from_fn(
                    simd,
                    #[inline(always)]
                    |lane| row[v * len + lane].wide(),
                );
                *total = values.mul_add(weight, *total);
            }
        }
        for (total, part) in totals.iter().zip(strip.chunks_exact_mut(len)) {
            total.store_slice(part);
        }
        start += VECTORS * len;
    }
    start
}

/// The dot product over the length of `weights`, in four independent chains.
pub(super) fn dot(row: &[f64], weights: &[f64]) -> f64 {
    let ((quads, rest), (weight_quads, weight_rest)) =
        (row[..weights.len()].as_chunks::<4>(), weights.as_chunks::<4>());
    let mut sums = [0.0; 4];
    for (quad, weights) in quads.iter().zip(weight_quads) {
        (0..4).for_each(|i| sums[i] += quad[i] * weights[i]);
    }
    (sums[0] + sums[2])
        + (sums[1] + sums[3])
        + rest.iter().zip(weight_rest).map(|(a, b)| a * b).sum::<f64>()
}
