//! Noticing features that were never scaled.

use std::collections::BTreeMap;

use super::FeatureScales;
use crate::data::{Matrix, SparseRow};
use crate::error::Result;
use crate::runtime::Context;

/// Rows that the spreads are estimated from.
const PROBE: usize = 2048;
/// A feature this many times as wide as the median one is worth naming.
const SUSPECT_RATIO: f64 = 10.0;

/// The widest feature, if it stands out in both range and standard deviation. Rare indicators
/// distort the second before standardising and the first after it, and neither is a fault.
pub(super) fn compare_features(
    matrix: &Matrix<'_>,
    context: Context<'_>,
) -> Result<Option<FeatureScales>> {
    let rows = (0..matrix.rows()).step_by(matrix.rows().div_ceil(PROBE));
    let count = rows.len();
    let (mut columns, mut entries) = (BTreeMap::<u32, Vec<f64>>::new(), SparseRow::default());
    for row in rows {
        context.check()?;
        matrix.read_row(row, &mut entries);
        for (&column, &value) in entries.columns.iter().zip(&entries.values) {
            columns.entry(column).or_default().push(value);
        }
    }
    let spread = |(column, values): (u32, Vec<f64>)| {
        let zeros = count - values.len();
        let mean = values.iter().sum::<f64>() / count as f64;
        let squares: f64 = values.iter().map(|value| (value - mean).powi(2)).sum();
        let all = || values.iter().copied().chain((zeros > 0).then_some(0.0));
        let range = all().fold(f64::MIN, f64::max) - all().fold(f64::MAX, f64::min);
        (range > 0.0).then(|| (column, [(squares + zeros as f64 * mean * mean).sqrt(), range]))
    };
    let spreads: Vec<_> = columns.into_iter().filter_map(spread).collect();
    let widest = spreads.iter().max_by(|a, b| a.1[0].total_cmp(&b.1[0]));
    Ok(widest.and_then(|&(column, widest)| {
        let [ratio, range_ratio] = [0, 1].map(|measure| {
            let mut all: Vec<f64> = spreads.iter().map(|spread| spread.1[measure]).collect();
            widest[measure] / *all.select_nth_unstable_by((spreads.len() - 1) / 2, f64::total_cmp).1
        });
        (ratio.min(range_ratio) > SUSPECT_RATIO)
            .then_some(FeatureScales { widest: column as usize, ratio })
    }))
}
