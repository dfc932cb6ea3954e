//! Weighted sums of rows, in float64 whatever the rows' precision.

use fearless_simd::{dispatch, prelude::*};

use super::{Aligned, Real, SimdLevel};

/// A sum in twice float64's precision, as in Ogita, Rump and Oishi (2005).
#[derive(Clone, Copy, Default)]
pub(crate) struct CompensatedSum {
    sum: f64,
    error: f64,
}

impl CompensatedSum {
    #[inline(always)]
    pub fn add(&mut self, term: f64) {
        self.add_product(1.0, term);
    }

    #[inline(always)]
    pub fn add_product(&mut self, a: f64, b: f64) {
        add_product_compensated([&mut self.sum, &mut self.error], a, b);
    }

    /// Two numbers that add up to it.
    pub fn parts(&self) -> [f64; 2] {
        [self.sum, self.error]
    }

    pub fn value(&self) -> f64 {
        self.sum + self.error
    }
}

/// Adds a b to the parts of a [`CompensatedSum`]. Kept in two arrays, those vectorise.
#[inline(always)]
pub(crate) fn add_product_compensated([sum, error]: [&mut f64; 2], a: f64, b: f64) {
    let (term, before) = (a * b, *sum);
    *sum += term;
    let absorbed = *sum - before;
    let lost = (before - (*sum - absorbed)) + (term - absorbed);
    *error += a.mul_add(b, -term) + lost;
}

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

/// The same for long rows, of which it reads as many at once as a prefetcher can follow. Each `run`
/// of terms is summed on its own first.
pub(crate) fn add_weighted_rows<T: Real>(
    sums: &mut [f64],
    (rows, start): (&[&[T]], usize),
    (weights, run): (&[f64], usize),
    simd: SimdLevel,
) {
    const STREAMS: usize = 8;
    let mut own = Aligned::zeros(sums.len());
    for (rows, weights) in rows.chunks(run).zip(weights.chunks(run)) {
        own.fill(0.0);
        for (rows, weights) in rows.chunks(STREAMS).zip(weights.chunks(STREAMS)) {
            let rows = rows.iter().map(|row| &row[start..]);
            add_weighted(&mut own, rows.zip(weights.iter().copied()), simd);
        }
        add_scaled(sums, 1.0, &own);
    }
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
                *total = widened(simd, &row[v * len..][..len]).mul_add(weight, *total);
            }
        }
        for (total, part) in totals.iter().zip(strip.chunks_exact_mut(len)) {
            total.store_slice(part);
        }
        start += VECTORS * len;
    }
    start
}

/// Adds to each of `sums` its row's dot product with `weights`. Rows may be longer than those.
pub(crate) fn add_dots<'a, T: Real>(
    sums: &mut [f64],
    rows: impl Iterator<Item = &'a [T]>,
    weights: &[f64],
    simd: SimdLevel,
) {
    dispatch!(simd.level, simd => {
        for (sum, row) in sums.iter_mut().zip(rows) {
            *sum += simd_dot(simd, &row[..weights.len()], weights);
        }
    });
}

/// Adds `factor` times `other` to `sums`.
#[inline(always)]
pub(crate) fn add_scaled<T: Real>(sums: &mut [f64], factor: f64, other: &[T]) {
    sums.iter_mut().zip(other).for_each(|(sum, other)| *sum += factor * other.wide());
}

/// The dot product of two slices of one length.
#[inline(always)]
pub(crate) fn simd_dot<S: Simd, T: Real>(simd: S, row: &[T], weights: &[f64]) -> f64 {
    let len = S::f64s::LEN;
    let (rows, weights) = (row.chunks_exact(2 * len), weights.chunks_exact(2 * len));
    let rest = rows.remainder().iter().zip(weights.remainder());
    let rest: f64 = rest.map(|(value, weight)| value.wide() * weight).sum();
    let mut totals = [S::f64s::splat(simd, 0.0); 2];
    for (row, weights) in rows.zip(weights) {
        for (v, total) in totals.iter_mut().enumerate() {
            let weights = S::f64s::from_slice(simd, &weights[v * len..][..len]);
            *total = widened(simd, &row[v * len..][..len]).mul_add(weights, *total);
        }
    }
    (totals[0] + totals[1]).reduce_sum() + rest
}

#[inline(always)]
fn widened<S: Simd, T: Real>(simd: S, values: &[T]) -> S::f64s {
    S::f64s::from_fn(
        simd,
        #[inline(always)]
        |lane| values[lane].wide(),
    )
}
