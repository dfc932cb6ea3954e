//! One pass over a matrix that rejects NaN and infinity, and measures its variance.

use fearless_simd::dispatch;
use serde::{Deserialize, Serialize};

use super::{Matrix, SparseRow, Values};
use crate::error::{Error, Result};
use crate::runtime::Context;

/// The weighted mean and spread of a set of numbers, mergeable without cancellation.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Moments {
    weight: f64,
    mean: f64,
    squares: f64,
}

impl Moments {
    /// Two passes over values that each have this weight. The shift keeps a constant exact.
    #[inline(always)]
    fn of(values: &[f64], weight: f64) -> Self {
        let Some(&first) = values.first() else { return Self::default() };
        let count = values.len() as f64;
        let mean = first + sum_of(values, |value| value - first) / count;
        let squares = sum_of(values, |value| (value - mean) * (value - mean));
        Self { weight: weight * count, mean, squares: weight * squares }
    }

    pub fn merge(self, other: Self) -> Self {
        if other.weight == 0.0 {
            return self;
        }
        let weight = self.weight + other.weight;
        let (shift, share) = (other.mean - self.mean, other.weight / weight);
        let squares = self.squares + other.squares + shift * self.weight * share * shift;
        Self { weight, mean: self.mean + shift * share, squares }
    }

    pub fn variance(&self) -> f64 {
        self.squares / self.weight
    }
}

/// A sum in independent chains, which vectorises.
#[inline(always)]
pub(crate) fn sum_of<V: Copy>(values: &[V], term: impl Fn(V) -> f64) -> f64 {
    let (runs, rest) = values.as_chunks::<16>();
    let rest = rest.iter().map(|&value| term(value)).sum::<f64>();
    if runs.is_empty() {
        return rest;
    }
    let mut sums = [0.0; 16];
    for run in runs {
        for (sum, &value) in sums.iter_mut().zip(run) {
            *sum += term(value);
        }
    }
    sums.iter().sum::<f64>() + rest
}

/// The number of non-zeros, if they are at least two thirds. A row is then quicker with its zeros.
#[inline(always)]
pub(crate) fn non_zeros_if_dense(values: &[f64]) -> Option<usize> {
    Some(values.iter().filter(|&&value| value != 0.0).count())
        .filter(|it| 3 * it >= 2 * values.len())
}

/// Zero times a number is zero, unless that is NaN or infinite.
pub(crate) fn all_finite<V: Copy + Into<f64>>(values: &[V]) -> bool {
    sum_of(values, |value| 0.0 * value.into()) == 0.0
}

impl SparseRow {
    /// The squared norm.
    #[inline(always)]
    pub fn squared_norm(&self) -> f64 {
        sum_of(&self.values, |value| value * value)
    }

    /// Fails on NaN or infinity, naming this as `row`.
    pub fn check_finite(&self, row: usize) -> Result<()> {
        if sum_of(&self.values, |value| value).is_finite() {
            return Ok(());
        }
        match self.columns.iter().zip(&self.values).find(|(_, value)| !value.is_finite()) {
            Some((&column, &value)) => {
                Err(Error::NonFinite { row, column: column as usize, value })
            }
            None => Ok(()),
        }
    }
}

impl Matrix<'_> {
    /// Checks every entry, at the speed of memory unless one is wrong.
    pub(crate) fn check_finite(&self, context: Context<'_>) -> Result<()> {
        let sums = context.map_ranges(self.stored(), 1 << 18, |part| {
            context.check().map(|()| match self.values() {
                Values::F32(values) => sum_of(&values[part], f64::from),
                Values::F64(values) => sum_of(&values[part], f64::from),
            })
        });
        if !sums.into_iter().sum::<Result<f64>>()?.is_finite() {
            self.moments(|_| 1.0, context)?;
        }
        Ok(())
    }

    /// Checks every entry, and returns their moments with each row counted `weight(row)` times.
    pub(crate) fn moments(
        &self,
        weight: impl Fn(usize) -> f64 + Sync,
        context: Context<'_>,
    ) -> Result<Moments> {
        let step = ((1 << 16) / self.columns().max(1)).clamp(8, 256);
        let parts = context.map_ranges(self.rows(), step, |rows| -> Result<_> {
            context.check()?;
            let (mut moments, mut entries) = (Moments::default(), SparseRow::default());
            let mut copy = Vec::new();
            for row in rows {
                let (own, count) = dispatch!(context.simd.level, _ => {
                    let may_be_dense = 2 * self.stored_in(row) >= self.columns();
                    let whole = may_be_dense.then(|| self.whole_row(row, &mut copy));
                    let values = whole.filter(|it| non_zeros_if_dense(it).is_some());
                    let values = values.unwrap_or_else(|| {
                        self.read_row(row, &mut entries);
                        &entries.values
                    });
                    (Moments::of(values, weight(row)), values.len())
                });
                if !own.mean.is_finite() {
                    self.read_row(row, &mut entries);
                    entries.check_finite(row)?;
                }
                let zeros = weight(row) * (self.columns() - count) as f64;
                moments = moments.merge(own).merge(Moments { weight: zeros, ..Moments::default() });
            }
            Ok(moments)
        });
        parts.into_iter().try_fold(Moments::default(), |all, part| Ok(all.merge(part?)))
    }
}
