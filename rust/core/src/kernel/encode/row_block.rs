//! Encoded rows in memory.

use std::sync::OnceLock;

use fearless_simd::dispatch;

use super::Encoder;
use super::int16::{Int16Pair, RoundedBlock};
use crate::data::SparseRow;

/// One encoded sample.
#[derive(Clone, Copy, Default)]
pub(crate) struct EncodedRow<'a> {
    pub columns: &'a [u32],
    pub values: &'a [f64],
    pub norm_term: f64,
    /// The sample as given, kept if it is far from the centre.
    pub far: Option<&'a SparseRow>,
    /// From [`RowBlock::rounded_row`]: all its columns as multiples of a step.
    pub pairs: &'a [Int16Pair],
    pub step: f32,
}

impl EncodedRow<'_> {
    /// In several chains, whose additions overlap. `dense` has the encoder's width.
    pub fn dot(self, dense: &[f64], encoder: &Encoder) -> f64 {
        if self.is_dense(encoder) {
            return dispatch!(encoder.simd.level, _ => dot_of(self.values, dense));
        }
        let ((columns, rest), (values, last)) =
            (self.columns.as_chunks::<4>(), self.values.as_chunks::<4>());
        let mut sums = [0.0; 4];
        for (columns, values) in columns.iter().zip(values) {
            (0..4).for_each(|i| sums[i] += dense[columns[i] as usize] * values[i]);
        }
        let rest = rest.iter().zip(last).map(|(&column, value)| dense[column as usize] * value);
        (sums[0] + sums[2]) + (sums[1] + sums[3]) + rest.sum::<f64>()
    }

    /// Whether it has a value for every column, in order.
    pub fn is_dense(self, encoder: &Encoder) -> bool {
        self.values.len() == encoder.width && !encoder.is_wide()
    }

    /// Its entries in the first so many columns, which are the common ones, and the others.
    pub(in crate::kernel) fn split(self, common: usize) -> (Self, Self) {
        let is_common = |column: &u32| (*column as usize) < common;
        let at = match self.columns.last() {
            Some(last) if !is_common(last) => self.columns.partition_point(is_common),
            _ => self.columns.len(),
        };
        let (columns, values) = (self.columns.split_at(at), self.values.split_at(at));
        let part = |columns, values| Self { columns, values, ..self };
        (part(columns.0, values.0), part(columns.1, values.1))
    }

    pub fn entries(self) -> impl Iterator<Item = (usize, f64)> + Clone {
        self.columns.iter().zip(self.values).map(|(&column, &value)| (column as usize, value))
    }
}

/// Its chains do not depend on the SIMD level, so neither do its bits.
#[inline(always)]
fn dot_of(first: &[f64], second: &[f64]) -> f64 {
    let ((runs, rest), (others, last)) = (first.as_chunks::<16>(), second.as_chunks::<16>());
    let (mut sums, rest) = ([0.0; 16], rest.iter().zip(last).map(|(a, b)| a * b).sum::<f64>());
    for (run, other) in runs.iter().zip(others) {
        (0..16).for_each(|i| sums[i] += run[i] * other[i]);
    }
    (0..4).map(|i| (sums[i] + sums[i + 4]) + (sums[i + 8] + sums[i + 12])).sum::<f64>() + rest
}

pub(super) struct Header {
    /// Where the row's columns and values start.
    pub columns: usize,
    pub start: usize,
    pub len: usize,
    pub norm_term: f64,
    pub error_scale: f64,
    pub far: Option<Box<SparseRow>>,
}

/// A few encoded rows.
#[derive(Default)]
pub(crate) struct RowBlock {
    /// Its columns begin with a list of them all, which the rows that keep their zeros share.
    pub(super) entries: SparseRow,
    pub(super) headers: Vec<Header>,
    pub(super) non_zeros: usize,
    pub(super) scratch: [SparseRow; 2],
    /// Made by their first use.
    rounded: OnceLock<RoundedBlock>,
}

impl RowBlock {
    pub(super) fn clear(&mut self, shared_columns: usize) {
        self.entries.columns.clear();
        self.entries.columns.extend(0..shared_columns as u32);
        self.entries.values.clear();
        self.headers.clear();
        (self.non_zeros, self.rounded) = (0, OnceLock::new());
    }

    /// Its rows in no more memory than they need. It is left with room for as many again.
    pub(in crate::kernel) fn take(&mut self) -> Self {
        fn take<V>(list: &mut Vec<V>) -> Vec<V> {
            let mut taken = std::mem::replace(list, Vec::with_capacity(list.len() * 9 / 8));
            taken.shrink_to_fit();
            taken
        }
        let (columns, values) = (take(&mut self.entries.columns), take(&mut self.entries.values));
        let (entries, headers) = (SparseRow { columns, values }, take(&mut self.headers));
        Self { entries, headers, non_zeros: self.non_zeros, ..Self::default() }
    }

    #[inline(always)]
    pub fn row(&self, index: usize) -> EncodedRow<'_> {
        let header = &self.headers[index];
        EncodedRow {
            columns: &self.entries.columns[header.columns..][..header.len],
            values: &self.entries.values[header.start..][..header.len],
            norm_term: header.norm_term,
            far: header.far.as_deref(),
            pairs: &[],
            step: 1.0,
        }
    }

    /// No lock is held meanwhile, so a fork is safe. Racing threads each do the work.
    fn rounded(&self, encoder: &Encoder) -> &RoundedBlock {
        self.rounded.get().unwrap_or_else(|| {
            let block = RoundedBlock::new((0..self.headers.len()).map(|at| self.row(at)), encoder);
            self.rounded.get_or_init(|| block)
        })
    }

    /// The row with its 16-bit integers, and their norm term.
    pub fn rounded_row(&self, index: usize, encoder: &Encoder) -> EncodedRow<'_> {
        let rounded = self.rounded(encoder);
        let (pairs, header) = (rounded.pairs(index), rounded.headers[index]);
        EncodedRow { pairs, step: header.step, norm_term: header.norm_term, ..self.row(index) }
    }

    /// Bounds on how far rounding to integers moves a sample in feature space, and on its norm there.
    pub fn displacement_and_norm(&self, index: usize, encoder: &Encoder) -> [f64; 2] {
        let (kernel, header) = (encoder.encoding.kernel, &self.headers[index]);
        if header.far.is_some() {
            return [f64::INFINITY; 2];
        }
        let bound = kernel.sensitivity() * header.error_scale;
        let norm = if kernel.traits().is_gaussian { 1.0 } else { bound };
        [bound * self.rounded(encoder).headers[index].relative_error, norm]
    }

    /// See [`Kernel::error_scale`](crate::Kernel::error_scale).
    pub fn error_scale(&self, index: usize) -> f64 {
        self.headers[index].error_scale
    }

    pub(super) fn extremes(&self) -> Extremes {
        let own =
            |it: &Header| Extremes { error_scale: it.error_scale, lowest_norm_term: it.norm_term };
        self.headers.iter().map(own).fold(Extremes::default(), Extremes::merge)
    }
}

#[derive(Clone, Copy, Default)]
pub(super) struct Extremes {
    /// The greatest.
    pub error_scale: f64,
    pub lowest_norm_term: f64,
}

impl Extremes {
    pub fn merge(self, other: Self) -> Self {
        Self {
            error_scale: self.error_scale.max(other.error_scale),
            lowest_norm_term: self.lowest_norm_term.min(other.lowest_norm_term),
        }
    }
}
