//! Linear scaling of features and labels, with the arithmetic and the output of `svm-scale`.

use std::collections::HashMap;
use std::io::Write;
use std::sync::Arc;

use super::digits::{general, push_index};
use super::writer::{MOST_BYTES_PER_ENTRY, Sink, write_lines};
use crate::data::{Matrix, SparseRow};
use crate::error::{Error, Result, require};
use crate::runtime::Execution;
use crate::runtime::memory::{self, Reserve};

/// The numbers from `low` to `high`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Interval {
    /// The smallest.
    pub low: f64,
    /// The largest.
    pub high: f64,
}

impl Interval {
    const EMPTY: Self = Self { low: f64::INFINITY, high: f64::NEG_INFINITY };

    fn including(self, value: f64) -> Self {
        Self { low: self.low.min(value), high: self.high.max(value) }
    }

    pub(super) fn check_as_limits(self) -> Result<()> {
        let is_usable = self.low < self.high && (self.high - self.low).is_finite();
        let requirement = "finite, with the lower limit below the upper one";
        require(is_usable, "the limits", requirement, (self.low, self.high))
    }

    /// The point of `limits` that corresponds to `value` in this interval. The ends map exactly.
    fn map(self, value: f64, limits: Self) -> Result<f64> {
        let span = self.high - self.low;
        let scaled = match value {
            _ if value == self.low => return Ok(limits.low),
            _ if value == self.high => return Ok(limits.high),
            _ => limits.low + (limits.high - limits.low) * (value - self.low) / span,
        };
        if scaled.is_finite() && span.is_finite() {
            return Ok(scaled);
        }
        Err(Error::InvalidData(format!(
            "{value:?} has no finite scaled value, since its range is {:?} to {:?}",
            self.low, self.high
        )))
    }
}

/// Makes room for one more feature.
pub(super) fn make_room<V>(features: &mut HashMap<u32, V>) -> Result<()> {
    let bytes = 2 * features.len() * size_of::<(u32, V)>();
    features.try_reserve(1).map_err(|_| Error::OutOfMemory { bytes })
}

/// A linear map for each feature that varies, and perhaps for the labels: what a range file holds.
///
/// A feature's column is its index in the files, so read them with
/// [`Indexing::FromZero`](super::Indexing::FromZero). An absent entry counts as zero.
#[derive(Clone, Debug, PartialEq)]
pub struct Scaling {
    pub(super) limits: Interval,
    /// The range of each feature, by increasing index.
    pub(super) features: Arc<Vec<(u32, Interval)>>,
    /// The limits for the labels, and their range.
    pub(super) labels: Option<(Interval, Interval)>,
}

impl Scaling {
    /// The scaling that takes each feature of `samples` onto `limits`.
    pub fn measure(
        samples: &Matrix<'_>,
        limits: Interval,
        execution: Execution<'_>,
    ) -> Result<Self> {
        limits.check_as_limits()?;
        // A map, so that a large index costs nothing.
        let mut seen: HashMap<u32, (Interval, usize)> = HashMap::new();
        let _reserve = Reserve::hold(samples.scratch_bytes())?;
        execution.run(0.0, |context| {
            let mut entries = SparseRow::default();
            for row in 0..samples.rows() {
                if row % 256 == 0 {
                    context.check()?;
                }
                samples.read_row(row, &mut entries);
                entries.check_finite(row)?;
                for (&column, &value) in entries.columns.iter().zip(&entries.values) {
                    make_room(&mut seen)?;
                    let (range, count) = seen.entry(column).or_insert((Interval::EMPTY, 0));
                    (*range, *count) = (range.including(value), *count + 1);
                }
            }
            Ok(())
        })?;
        let ranges = seen.into_iter().map(|(column, (range, count))| {
            (column, if count < samples.rows() { range.including(0.0) } else { range })
        });
        Self::of_varying(limits, ranges, None)
    }

    /// The scaling of those `features` that are not constant.
    pub(super) fn of_varying(
        limits: Interval,
        features: impl ExactSizeIterator<Item = (u32, Interval)>,
        labels: Option<(Interval, Interval)>,
    ) -> Result<Self> {
        let mut features = memory::collect(features)?;
        features.retain(|(_, range)| range.low < range.high);
        features.sort_unstable_by_key(|feature| feature.0);
        Ok(Self { limits, features: Arc::new(features), labels })
    }

    /// This scaling, also taking `labels` onto `limits` unless it scales labels already.
    pub fn or_labels(mut self, labels: &[f64], limits: Interval) -> Result<Self> {
        limits.check_as_limits()?;
        if labels.is_empty() || !labels.iter().all(|label| label.is_finite()) {
            return Err(Error::InvalidData(
                "the labels cannot be scaled unless there is at least one, and all are finite"
                    .into(),
            ));
        }
        let range = labels.iter().copied().fold(Interval::EMPTY, Interval::including);
        self.labels.get_or_insert((limits, range));
        Ok(self)
    }

    /// The indices of the features that it scales. It drops any other.
    pub fn indices(&self) -> impl ExactSizeIterator<Item = u32> {
        self.features.iter().map(|feature| feature.0)
    }

    /// Writes the scaled data file, with six digits for a feature and without the zeros.
    pub fn write_scaled(
        &self,
        samples: &Matrix<'_>,
        labels: &[f64],
        sink: Sink<'_>,
        execution: Execution<'_>,
    ) -> Result<()> {
        // The text of the features whose zero moves, which most lines of sparse data repeat.
        let (mut moved_zeros, mut zeros_text) = (Vec::new(), Vec::new());
        for &(index, range) in self.features.iter() {
            let start = zeros_text.len();
            memory::reserve(&mut zeros_text, MOST_BYTES_PER_ENTRY)?;
            self.push_entry(index, range, 0.0, &mut zeros_text)?;
            if zeros_text.len() > start {
                memory::push(&mut moved_zeros, (index, start..zeros_text.len()))?;
            }
        }
        write_lines((samples, labels), moved_zeros.len(), sink, execution, |row, entries, text| {
            let label = match self.labels {
                Some((limits, range)) => range.map(labels[row], limits)?,
                None => labels[row],
            };
            // Writing to a vector cannot fail.
            let _ = write!(text, "{} ", general(label, 17));
            let mut zeros = moved_zeros.iter().peekable();
            for (&index, &value) in entries.columns.iter().zip(&entries.values) {
                while let Some(zero) = zeros.next_if(|zero| zero.0 < index) {
                    text.extend(&zeros_text[zero.1.clone()]);
                }
                zeros.next_if(|zero| zero.0 == index);
                if let Ok(at) = self.features.binary_search_by_key(&index, |feature| feature.0) {
                    self.push_entry(index, self.features[at].1, value, text)?;
                }
            }
            zeros.for_each(|zero| text.extend(&zeros_text[zero.1.clone()]));
            Ok(())
        })
    }

    fn push_entry(
        &self,
        index: u32,
        range: Interval,
        value: f64,
        text: &mut Vec<u8>,
    ) -> Result<()> {
        let scaled = range.map(value, self.limits)?;
        if scaled != 0.0 {
            push_index(index, text);
            let _ = write!(text, "{} ", general(scaled, 6));
        }
        Ok(())
    }
}
