//! The tile's two operands: a [`Panel`] of samples across the vector lanes, and a [`Batch`] of
//! reference vectors whose entries are broadcast against it.

use super::TileShape;
use super::postings::Postings;
use crate::data::{READ_AHEAD, Row, SparseRow};
use crate::kernel::{EncodedRow, EncodedRows};
use crate::runtime::{Aligned, Real, SimdLevel};

/// Vectors in a [`Batch`]: few enough for their kernel values to stay in the first-level cache.
pub(crate) const BATCH: usize = 48;

/// Up to [`BATCH`] reference vectors in groups, each with the union of its columns.
pub(crate) struct Batch<T> {
    pub len: usize,
    /// Where each group's columns end.
    pub(super) ends: Vec<usize>,
    pub(super) columns: Vec<u32>,
    /// For each of those columns, the value of each member of the group.
    pub(super) values: Vec<T>,
    /// In wide data a group is one vector, whose rare columns begin here.
    pub(super) middles: Vec<usize>,
    pub(super) norm_terms: Vec<T>,
    pub(super) far: Vec<(usize, SparseRow)>,
}

impl<T: Real> Batch<T> {
    pub fn new(rows: &EncodedRows, indices: &[Row], shape: TileShape) -> Self {
        let members: Vec<EncodedRow<'_>> = indices.iter().map(|&index| rows.row(index)).collect();
        let mut batch = Self {
            len: members.len(),
            ends: Vec::new(),
            columns: Vec::new(),
            values: Vec::new(),
            middles: Vec::new(),
            norm_terms: members.iter().map(|row| T::of(row.norm_term)).collect(),
            far: far_rows(members.iter().copied()).collect(),
        };
        batch.norm_terms.resize(members.len().next_multiple_of(shape.group), T::of(0.0));
        match shape.group {
            1 => members.iter().for_each(|row| batch.push_single(row, rows.encoder.common)),
            3 => batch.push_groups::<3>(&members, rows.encoder.width),
            _ => batch.push_groups::<6>(&members, rows.encoder.width),
        }
        batch
    }

    fn push_single(&mut self, row: &EncodedRow<'_>, common: usize) {
        self.middles.push(self.columns.len() + row.split(common).0.columns.len());
        self.columns.extend(row.columns);
        self.values.extend(row.values.iter().map(|&value| T::of(value)));
        self.ends.push(self.columns.len());
    }

    fn push_groups<const GROUP: usize>(&mut self, members: &[EncodedRow<'_>], width: usize) {
        let room = members.len().div_ceil(GROUP) * width;
        let mut spread = vec![[T::of(0.0); GROUP]; room];
        for (group, members) in members.chunks(GROUP).enumerate() {
            let out = spread[group * width..][..width].as_flattened_mut();
            transpose::<GROUP, T>(members, out, GROUP);
        }
        self.columns.reserve(room);
        for group in 0..members.len().div_ceil(GROUP) {
            // Whole words of flags, so that the unpredictable zeros cost no branch.
            for (word, part) in spread[group * width..][..width].chunks(64).enumerate() {
                let held = |entries: &[T; GROUP]| {
                    entries.iter().fold(false, |any, &entry| any | (entry != T::of(0.0)))
                };
                let mut flags = part
                    .iter()
                    .rev()
                    .fold(0u64, |flags, entries| flags << 1 | u64::from(held(entries)));
                self.columns.extend((0..flags.count_ones()).map(|_| {
                    let bit = flags.trailing_zeros();
                    flags &= flags - 1;
                    word as u32 * 64 + bit
                }));
            }
            self.ends.push(self.columns.len());
        }
        if self.columns.len() < room {
            let mut start = 0;
            for (group, &end) in self.ends.iter().enumerate() {
                (start..end)
                    .for_each(|at| spread[at] = spread[group * width + self.columns[at] as usize]);
                start = end;
            }
            spread.truncate(start);
        }
        self.values = spread.into_flattened();
    }
}

/// Writes the entry of row r in column c at `c * stride + r`. The rest of `out` stays zero.
#[inline(always)]
fn transpose<const AT_ONCE: usize, T: Real>(rows: &[EncodedRow<'_>], out: &mut [T], stride: usize) {
    let width = out.len() / stride;
    for (first, rows) in (0..).step_by(AT_ONCE).zip(rows.chunks(AT_ONCE)) {
        if rows.len() < AT_ONCE || rows.iter().any(|row| row.values.len() < width) {
            for (lane, row) in (first..).zip(rows) {
                scatter(row, out, |column| column as usize * stride + lane);
            }
            continue;
        }
        // With no column missing, a line is written in one visit.
        let rows: [&[f64]; AT_ONCE] = std::array::from_fn(|lane| &rows[lane].values[..width]);
        for (column, line) in (0..width).zip(out.chunks_exact_mut(stride)) {
            line[first..][..AT_ONCE].copy_from_slice(&rows.map(|row| T::of(row[column])));
        }
    }
}

/// Writes each entry of `row` at `place(column)`.
#[inline]
fn scatter<T: Real>(row: &EncodedRow<'_>, out: &mut [T], place: impl Fn(u32) -> usize) {
    let (Some(last_columns), Some(last_values)) =
        (row.columns.last_chunk::<READ_AHEAD>(), row.values.last_chunk::<READ_AHEAD>())
    else {
        return row.entries().for_each(|(column, value)| out[place(column as u32)] = T::of(value));
    };
    let mut write = |columns: &[u32; READ_AHEAD], values: &[f64; READ_AHEAD]| {
        let mut entries = [(0, T::of(0.0)); READ_AHEAD];
        for i in 0..READ_AHEAD {
            entries[i] = (place(columns[i]), T::of(values[i]));
        }
        for (place, value) in entries {
            out[place] = value;
        }
    };
    let ((columns, rest), (values, _)) = (row.columns.as_chunks(), row.values.as_chunks());
    columns.iter().zip(values).for_each(|(columns, values)| write(columns, values));
    if !rest.is_empty() {
        // It overlaps the run before, which does no harm.
        write(last_columns, last_values);
    }
}

fn far_rows<'a>(
    rows: impl Iterator<Item = EncodedRow<'a>>,
) -> impl Iterator<Item = (usize, SparseRow)> {
    rows.enumerate().filter_map(|(index, row)| Some((index, row.far?.clone())))
}

/// A few samples, transposed: in each strip, one line of values for each common column.
pub(crate) struct Panel<T> {
    /// Those of the strips in use.
    pub lanes: usize,
    pub(super) shape: TileShape,
    /// The lanes of one strip, and its lines.
    pub(super) strip: usize,
    pub(super) common: usize,
    pub(super) lines: Aligned<T>,
    pub(super) rare: Option<Postings<T>>,
    pub(super) norm_terms: Aligned<T>,
    pub(super) far: Vec<(usize, SparseRow)>,
}

impl<T: Real> Panel<T> {
    pub fn new(rows: &EncodedRows, shape: TileShape, simd: SimdLevel) -> Self {
        Self {
            lanes: 0,
            shape,
            strip: shape.strip::<T>(simd),
            common: rows.encoder.common,
            lines: Aligned::default(),
            rare: rows.encoder.is_wide().then(|| Postings::new(rows.encoder.width)),
            norm_terms: Aligned::zeros(shape.lanes::<T>(simd)),
            far: Vec::new(),
        }
    }

    /// Replaces the samples with no more others than the shape has lanes.
    pub fn load<'a>(&mut self, samples: impl Iterator<Item = EncodedRow<'a>>) {
        // Looking all the rows up first lets their cache misses overlap.
        let (strip, mut samples) = (self.strip, samples.collect::<Vec<_>>());
        self.lanes = samples.len().next_multiple_of(strip);
        let lines = self.lines.at_least(self.common * self.lanes);
        self.norm_terms.fill(T::of(0.0));
        self.far.clear();
        self.far.extend(far_rows(samples.iter().copied()));
        self.norm_terms
            .iter_mut()
            .zip(&samples)
            .for_each(|(norm_term, row)| *norm_term = T::of(row.norm_term));
        if let Some(postings) = &mut self.rare {
            let rare: Vec<_>;
            (samples, rare) = samples.iter().map(|row| row.split(self.common)).unzip();
            postings.load(&rare);
        }
        for (first, samples) in (0..).step_by(strip).zip(samples.chunks(strip)) {
            let lines = &mut lines[first * self.common..][..strip * self.common];
            lines.fill(T::of(0.0));
            transpose::<READ_AHEAD, T>(samples, lines, strip);
        }
    }
}
