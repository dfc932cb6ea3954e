//! The tile's two operands: a [`Panel`] of samples across the vector lanes, and a [`Batch`] of
//! reference vectors whose entries are broadcast against it.

use super::postings::Postings;
use super::{Element, TileShape};
use crate::data::{READ_AHEAD, SparseRow};
use crate::kernel::EncodedRow;
use crate::runtime::{Aligned, Real, SimdLevel};

/// Vectors in a [`Batch`]: few enough for their kernel values to stay in the first-level cache.
pub(crate) const BATCH: usize = 48;

/// The columns of the operands' rows.
#[derive(Clone, Copy)]
pub(crate) struct Columns {
    /// The number of common ones, which are the first.
    pub common: usize,
    /// In wide data, the number of them all.
    pub with_rare: Option<usize>,
}

/// Up to [`BATCH`] reference vectors in groups, each with the union of its common columns.
#[derive(Default)]
pub(crate) struct Batch<E: Element> {
    pub len: usize,
    /// Where each group's lines end. A line is a column, or two of them in 16-bit integers.
    pub(super) ends: Vec<usize>,
    pub(super) lines: Vec<u32>,
    /// For each of those lines, the element of each member of the group.
    pub(super) elements: Vec<E>,
    /// Each vector's entries in rare columns, and where they end.
    pub(super) rare: (Vec<u32>, Vec<E::Real>),
    pub(super) rare_ends: Vec<usize>,
    pub(super) norm_terms: Vec<E::Real>,
    pub(super) steps: Vec<f32>,
    pub(super) far: Vec<(usize, SparseRow)>,
}

impl<E: Element> Batch<E> {
    pub fn new<'a>(
        members: impl Iterator<Item = EncodedRow<'a>>,
        columns: Columns,
        shape: TileShape,
    ) -> Self {
        let mut members: Vec<EncodedRow<'_>> = members.collect();
        let padded = members.len().next_multiple_of(shape.group);
        let mut batch = Self {
            len: members.len(),
            norm_terms: members.iter().map(|row| Real::of(row.norm_term)).collect(),
            steps: members.iter().map(|row| row.step).collect(),
            far: far_rows(members.iter().copied()).collect(),
            ..Self::default()
        };
        batch.norm_terms.resize(padded, Real::of(0.0));
        batch.steps.resize(padded, 0.0);
        for row in members.iter_mut().filter(|_| columns.with_rare.is_some()) {
            let rare;
            (*row, rare) = row.split(columns.common);
            batch.rare.0.extend(rare.columns);
            batch.rare.1.extend(rare.values.iter().map(|&value| E::Real::of(value)));
            batch.rare_ends.push(batch.rare.0.len());
        }
        match shape.group {
            1 if E::COLUMNS == 1 => members.iter().for_each(|row| batch.push_single(row)),
            1 => batch.push_groups::<1>(&members, columns.common),
            3 => batch.push_groups::<3>(&members, columns.common),
            _ => batch.push_groups::<6>(&members, columns.common),
        }
        batch
    }

    fn push_single(&mut self, row: &EncodedRow<'_>) {
        self.lines.extend(row.columns);
        self.elements.extend(E::stored(row).iter().map(|&stored| E::from_stored(stored)));
        self.ends.push(self.lines.len());
    }

    fn push_groups<const GROUP: usize>(&mut self, members: &[EncodedRow<'_>], columns: usize) {
        let width = columns.div_ceil(E::COLUMNS);
        let room = members.len().div_ceil(GROUP) * width;
        let mut spread = vec![[E::default(); GROUP]; room];
        self.lines.reserve(room);
        for (group, members) in members.chunks(GROUP).enumerate() {
            let spread = &mut spread[group * width..][..width];
            transpose::<GROUP, E>(members, spread.as_flattened_mut(), GROUP);
            if members.iter().any(|row| row.values.len() == columns) {
                self.lines.extend(0..width as u32);
            } else {
                self.push_lines_held(spread);
            }
            self.ends.push(self.lines.len());
        }
        if self.lines.len() < room {
            let mut start = 0;
            for (group, &end) in self.ends.iter().enumerate() {
                (start..end)
                    .for_each(|at| spread[at] = spread[group * width + self.lines[at] as usize]);
                start = end;
            }
            spread.truncate(start);
        }
        self.elements = spread.into_flattened();
    }

    /// By whole words of flags, so that the unpredictable zeros cost no branch.
    fn push_lines_held<const GROUP: usize>(&mut self, spread: &[[E; GROUP]]) {
        let held =
            |line: &[E; GROUP]| line.iter().fold(false, |any, &it| any | (it != E::default()));
        for (word, part) in spread.chunks(64).enumerate() {
            let mut flags =
                part.iter().rev().fold(0u64, |flags, line| flags << 1 | u64::from(held(line)));
            self.lines.extend((0..flags.count_ones()).map(|_| {
                let bit = flags.trailing_zeros();
                flags &= flags - 1;
                word as u32 * 64 + bit
            }));
        }
    }
}

/// Writes the element of row r in line l at `l * stride + r`. The rest of `out` stays as it is.
#[inline(always)]
fn transpose<const AT_ONCE: usize, E: Element>(
    rows: &[EncodedRow<'_>],
    out: &mut [E],
    stride: usize,
) {
    let width = out.len() / stride;
    let is_whole = |row: &EncodedRow<'_>| E::stored(row).len() >= width;
    for (first, rows) in (0..).step_by(AT_ONCE).zip(rows.chunks(AT_ONCE)) {
        if rows.len() == AT_ONCE && rows.iter().all(is_whole) {
            transpose_whole::<AT_ONCE, E>(rows, &mut out[..width * stride], stride, first);
            continue;
        }
        for (lane, row) in (first..).zip(rows) {
            if is_whole(row) {
                let lines = out.chunks_exact_mut(stride).zip(E::stored(row));
                lines.for_each(|(line, &stored)| line[lane] = E::from_stored(stored));
            } else {
                scatter(row.columns, E::stored(row), out, |column| column as usize * stride + lane);
            }
        }
    }
}

/// By small squares, which the compiler turns into loads, shuffles and stores of whole vectors.
#[inline(always)]
fn transpose_whole<const AT_ONCE: usize, E: Element>(
    rows: &[EncodedRow<'_>],
    out: &mut [E],
    stride: usize,
    first: usize,
) {
    const LINES: usize = 4;
    let squares = out.len() / stride / LINES;
    let mut runs: [&[[E::Stored; LINES]]; AT_ONCE] = [&[]; AT_ONCE];
    for lane in 0..AT_ONCE {
        runs[lane] = &E::stored(&rows[lane]).as_chunks().0[..squares];
    }
    for (index, out) in (0..squares).zip(out.chunks_exact_mut(LINES * stride)) {
        let mut square = [[E::default(); AT_ONCE]; LINES];
        for lane in 0..AT_ONCE {
            for (line, &stored) in square.iter_mut().zip(&runs[lane][index]) {
                line[lane] = E::from_stored(stored);
            }
        }
        for (line, elements) in square.iter().enumerate() {
            out[line * stride + first..][..AT_ONCE].copy_from_slice(elements);
        }
    }
    for (index, line) in out.chunks_exact_mut(stride).enumerate().skip(LINES * squares) {
        (first..).zip(rows).for_each(|(at, row)| line[at] = E::from_stored(E::stored(row)[index]));
    }
}

/// Writes each entry at `place(column)`.
#[inline]
fn scatter<E: Element>(
    columns: &[u32],
    stored: &[E::Stored],
    out: &mut [E],
    place: impl Fn(u32) -> usize,
) {
    let (Some(last_columns), Some(last_stored)) =
        (columns.last_chunk::<READ_AHEAD>(), stored.last_chunk::<READ_AHEAD>())
    else {
        let entries = columns.iter().zip(stored);
        return entries.for_each(|(&column, &stored)| out[place(column)] = E::from_stored(stored));
    };
    let mut write = |columns: &[u32; READ_AHEAD], stored: &[E::Stored; READ_AHEAD]| {
        let mut entries = [(0, E::default()); READ_AHEAD];
        for i in 0..READ_AHEAD {
            entries[i] = (place(columns[i]), E::from_stored(stored[i]));
        }
        for (place, element) in entries {
            out[place] = element;
        }
    };
    let ((columns, rest), (stored, _)) = (columns.as_chunks(), stored.as_chunks());
    columns.iter().zip(stored).for_each(|(columns, stored)| write(columns, stored));
    if !rest.is_empty() {
        // It overlaps the run before, which does no harm.
        write(last_columns, last_stored);
    }
}

fn far_rows<'a>(
    rows: impl Iterator<Item = EncodedRow<'a>>,
) -> impl Iterator<Item = (usize, SparseRow)> {
    rows.enumerate().filter_map(|(index, row)| Some((index, row.far?.clone())))
}

/// A few samples, transposed: in each strip, a line of elements for each common column or two.
pub(crate) struct Panel<E: Element> {
    /// Those of the strips in use.
    pub lanes: usize,
    pub(super) shape: TileShape,
    common: usize,
    /// The lanes of one strip, and its lines.
    pub(super) strip: usize,
    pub(super) strip_lines: usize,
    pub(super) lines: Aligned<E>,
    pub(super) rare: Option<Postings<E::Real>>,
    pub(super) norm_terms: Aligned<E::Real>,
    pub(super) steps: Vec<f32>,
    pub(super) far: Vec<(usize, SparseRow)>,
}

impl<E: Element> Panel<E> {
    pub fn new(columns: Columns, shape: TileShape, simd: SimdLevel) -> Self {
        let lanes = shape.lanes::<E::Real>(simd);
        Self {
            lanes: 0,
            shape,
            common: columns.common,
            strip: shape.strip::<E::Real>(simd),
            strip_lines: columns.common.div_ceil(E::COLUMNS),
            lines: Aligned::default(),
            rare: columns.with_rare.map(Postings::new),
            norm_terms: Aligned::zeros(lanes),
            steps: vec![0.0; lanes],
            far: Vec::new(),
        }
    }

    /// Replaces the samples with no more others than the shape has lanes.
    pub fn load<'a>(&mut self, samples: impl Iterator<Item = EncodedRow<'a>>) {
        // Looking all the rows up first lets their cache misses overlap.
        let (strip, mut samples) = (self.strip, samples.collect::<Vec<_>>());
        self.lanes = samples.len().next_multiple_of(strip);
        let lines = self.lines.at_least(self.strip_lines * self.lanes);
        self.norm_terms.fill(Real::of(0.0));
        self.far.clear();
        self.far.extend(far_rows(samples.iter().copied()));
        for ((norm_term, step), row) in
            self.norm_terms.iter_mut().zip(&mut self.steps).zip(&samples)
        {
            (*norm_term, *step) = (Real::of(row.norm_term), row.step);
        }
        if let Some(postings) = &mut self.rare {
            let rare: Vec<_>;
            (samples, rare) = samples.iter().map(|row| row.split(self.common)).unzip();
            postings.load(&rare);
        }
        for (first, samples) in (0..).step_by(strip).zip(samples.chunks(strip)) {
            let lines = &mut lines[first * self.strip_lines..][..strip * self.strip_lines];
            let has_gaps = |row| E::stored(row).len() < self.strip_lines;
            if samples.len() < strip || samples.iter().any(has_gaps) {
                lines.fill(E::default());
            }
            transpose::<READ_AHEAD, E>(samples, lines, strip);
        }
    }
}
