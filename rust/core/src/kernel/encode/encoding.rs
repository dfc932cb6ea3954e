//! What a few evenly spaced samples say of how to encode them all.

use serde::{Deserialize, Serialize};

use crate::data::{Index, Matrix, SampleId, SparseRow};
use crate::kernel::Kernel;
use crate::runtime::{Context, Strategy};

/// The most rows that an encoding is found from. Long rows are fewer, with about so many entries
/// in all (`arcene`).
pub(crate) const ENCODING_SAMPLE: usize = 63;
const LEAST_SAMPLE: usize = 7;
const SAMPLE_ENTRIES: usize = 50_000;
/// An offset costs under two digits of a dot product if it is no larger than this, nor than so many
/// times its column's spread.
const SMALL_OFFSET: f64 = 10.0;
/// Data is wide if it has this many columns for each entry of an average row.
const WIDE: usize = 16;
/// A column of wide data is common if more than one row in so many has it.
const COMMON: usize = 16;

/// Whether the linear kernel may measure samples from another point than zero.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Origin {
    /// Kernel values must be those of the samples as given.
    Fixed,
    /// The coefficients sum to zero, so moving the origin to c leaves them and w as they are, and
    /// adds w.c to the intercept. Columns with an offset are centred, which saves its digits.
    Free,
}

/// Sets of samples that are encoded in one encoding agree on every kernel value to the last bit.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Encoding {
    pub kernel: Kernel,
    /// The point that samples are measured from. A stationary kernel such as RBF takes each
    /// column's median: that removes large offsets, ignores outliers, and keeps sparse data sparse.
    /// For the linear kernel, see [`Origin::Free`].
    pub centre: SparseRow,
    /// If the data is wide, its common columns in order. The others are rare.
    pub(in crate::kernel) common: Option<Vec<u32>>,
}

impl Encoding {
    pub fn new(
        (kernel, origin): (Kernel, Origin),
        matrix: &Matrix<'_>,
        rows: &[SampleId],
        context: Context<'_>,
    ) -> Self {
        let read = |count: usize| {
            let step = rows.len().div_ceil(count).max(1);
            let mut sample = vec![SparseRow::default(); rows.len().div_ceil(step)];
            for (entries, &row) in sample.iter_mut().zip(rows.iter().step_by(step)) {
                matrix.read_row(row.get(), entries);
            }
            sample
        };
        let mut sample = read(LEAST_SAMPLE);
        let entries: usize = sample.iter().map(|row| row.columns.len()).sum();
        let count = SAMPLE_ENTRIES * sample.len() / entries.max(1);
        if count > 2 * LEAST_SAMPLE {
            sample = read(count.min(ENCODING_SAMPLE));
        }
        let centre = match origin {
            _ if kernel.traits().is_stationary() => by_column(&sample, median),
            Origin::Free if kernel.traits().is_linear => {
                let offsets = by_column(&sample, offset);
                // Left as they are, samples give the same fit as their precomputed matrix.
                let is_harmless = offsets.values.iter().all(|it| it.abs() <= SMALL_OFFSET)
                    && by_column(&sample, dominant_offset).values.is_empty();
                if is_harmless { SparseRow::default() } else { offsets }
            }
            _ => SparseRow::default(),
        };
        let mut encoding = Self { kernel, centre, common: None };
        if matrix.columns() > WIDE * WIDE {
            let centred = |given: &SparseRow| {
                let mut centred = SparseRow::default();
                encoding.subtract_centre(given, &mut centred);
                centred
            };
            // One dense row is enough to end this.
            let mut entries = 0;
            let is_wide = sample.iter().all(|row| {
                entries += centred(row).columns.len();
                matrix.columns() > WIDE * entries / sample.len()
            });
            let common =
                || columns_held(&Vec::from_iter(sample.iter().map(centred)), sample.len() / COMMON);
            encoding.common = context.choose(Strategy::InvertedIndex, is_wide).then(common);
        }
        encoding
    }

    /// The centre, if measuring from it changes the kernel's values.
    pub fn moved_origin(&self) -> Option<&SparseRow> {
        (self.kernel.traits().is_linear && !self.centre.values.is_empty()).then_some(&self.centre)
    }

    pub(in crate::kernel) fn subtract_centre(&self, given: &SparseRow, centred: &mut SparseRow) {
        if self.centre.columns.is_empty() {
            centred.columns.clone_from(&given.columns);
            return centred.values.clone_from(&given.values);
        }
        centred.columns.clear();
        centred.values.clear();
        for_each_pair(given, &self.centre, |column, own, centre| {
            let value = own - centre;
            if value != 0.0 {
                centred.columns.push(column);
                centred.values.push(value);
            }
        });
    }
}

/// Calls `visit(column, a, b)` for each column that either row holds.
#[inline]
pub(in crate::kernel) fn for_each_pair(
    a: &SparseRow,
    b: &SparseRow,
    mut visit: impl FnMut(u32, f64, f64),
) {
    let (mut i, mut j) = (0, 0);
    while i < a.columns.len() || j < b.columns.len() {
        let head = |row: &SparseRow, at: usize| row.columns.get(at).copied().unwrap_or(u32::MAX);
        let column = head(a, i).min(head(b, j));
        let (in_a, in_b) = (head(a, i) == column, head(b, j) == column);
        visit(column, if in_a { a.values[i] } else { 0.0 }, if in_b { b.values[j] } else { 0.0 });
        i += usize::from(in_a);
        j += usize::from(in_b);
    }
}

/// The columns that more than `count` of the rows hold, in order.
fn columns_held(rows: &[SparseRow], count: usize) -> Vec<u32> {
    let mut columns: Vec<u32> = rows.iter().flat_map(|row| &row.columns).copied().collect();
    // The stable sort merges the rows, which are in order already.
    columns.sort();
    columns.chunk_by(|a, b| a == b).filter(|run| run.len() > count).map(|run| run[0]).collect()
}

fn median(values: &mut [f64]) -> f64 {
    *values.select_nth_unstable_by(values.len() / 2, f64::total_cmp).1
}

/// Near the median, if nearly all the values are far from zero on one side of it; otherwise 0.
///
/// Subtracting it is exact from half its size (Sterbenz's lemma) to 256 times its size.
fn offset(values: &mut [f64]) -> f64 {
    let (middle, tail) = (median(values), values.len() / 8);
    let rank = if middle > 0.0 { tail } else { values.len() - 1 - tail };
    let ratio = *values.select_nth_unstable_by(rank, f64::total_cmp).1 / middle;
    let offset = if ratio >= 0.25 { middle * (2.0 * ratio).min(1.0) } else { 0.0 };
    f64::from_bits(offset.to_bits() & !0xFF)
}

/// The median, if it is large beside the spread of the middle three quarters; otherwise 0.
fn dominant_offset(values: &mut [f64]) -> f64 {
    values.sort_unstable_by(f64::total_cmp);
    let (middle, tail) = (values[values.len() / 2], values.len() / 8);
    let spread = values[values.len() - 1 - tail] - values[tail];
    if middle.abs() > SMALL_OFFSET * spread { middle } else { 0.0 }
}

/// A statistic of each column that most of the rows hold.
fn by_column(rows: &[SparseRow], statistic: fn(&mut [f64]) -> f64) -> SparseRow {
    let (mut centre, middle) = (SparseRow::default(), rows.len() / 2);
    let (mut next, mut values) = (vec![0; rows.len()], vec![0.0; rows.len()]);
    let medians = columns_held(rows, middle).into_iter().map(|column| {
        for ((row, next), value) in rows.iter().zip(&mut next).zip(&mut values) {
            *next += row.columns[*next..].iter().take_while(|&&held| held < column).count();
            *value = if row.columns.get(*next) == Some(&column) { row.values[*next] } else { 0.0 };
        }
        (column, statistic(&mut values))
    });
    let medians: Vec<_> = medians.collect();
    centre.assign(medians.len(), |i| medians[i]);
    centre
}
