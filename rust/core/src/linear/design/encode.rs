//! Building the design matrix: borrowing the caller's storage where it has the right layout, and
//! copying it otherwise.

use std::borrow::Cow;
use std::ops::Range;

use fearless_simd::{dispatch, prelude::*};

use super::{Blocks, ColumnLayout, Design, SparseRows, Storage, with_row};
use crate::data::{Layout, Matrix, Values};
use crate::error::Result;
use crate::runtime::{Context, Real, memory};

/// Entries that one task reads.
const TASK_ENTRIES: usize = 1 << 17;
/// Rows of a column-major matrix that are transposed together.
const TRANSPOSED_ROWS: usize = 32;

impl<'a> Design<'a> {
    /// Fails if the matrix has NaN or infinity.
    pub fn new(
        matrix: &'a Matrix<'_>,
        layout: ColumnLayout,
        bias: f64,
        context: Context<'_>,
    ) -> Result<Self> {
        let (storage, entries) = match matrix.values() {
            Values::F32(values) => {
                let blocks = Encoder::new(matrix, values, &layout)?.encode(context)?;
                let entries = blocks.sparse_entries();
                (Storage::F32(blocks), entries)
            }
            Values::F64(values) => {
                let blocks = Encoder::new(matrix, values, &layout)?.encode(context)?;
                let entries = blocks.sparse_entries();
                (Storage::F64(blocks), entries)
            }
        };
        let sparse_length = entries as f64 / matrix.rows().max(1) as f64;
        Ok(Self { rows: matrix.rows(), layout, bias, sparse_length, storage })
    }

    /// A copy of some rows with only some columns, in increasing order and all in the sparse block.
    pub fn select(
        &self,
        rows: &[u32],
        columns: &[u32],
        context: Context<'_>,
    ) -> Result<Design<'static>> {
        let mut places = vec![u32::MAX; self.width()];
        (0..).zip(columns).for_each(|(place, &column)| places[column as usize] = place);
        let shift = (TASK_ENTRIES / self.row_cycles() as usize).max(1).ilog2();
        let sparse = context.try_map_ranges(rows.len(), 1 << shift, |part| {
            let (mut out, mut kept) = (SparseBuilder::new(part.len()), 0);
            for &row in &rows[part] {
                with_row!(self.row(row as usize), row => {
                    let room = kept + 1 + row.dense.len() + row.columns.len();
                    out.columns.resize(room.max(out.columns.len()), 0);
                    out.values.resize(out.columns.len(), 0.0);
                    let (columns, values) = (&mut out.columns[..room], &mut out.values[..room]);
                    row.for_each_entry(|column, value| {
                        (columns[kept], values[kept]) = (places[column], value);
                        kept += usize::from((places[column] != u32::MAX) & (value != 0.0));
                    });
                });
                out.starts.push(kept);
            }
            out.columns.truncate(kept);
            out.values.truncate(kept);
            Ok(out.finish())
        })?;
        let blocks = Blocks { dense: Cow::default(), sparse, shift };
        Ok(Design {
            rows: rows.len(),
            layout: ColumnLayout::unchanged(columns.len(), false),
            bias: 0.0,
            sparse_length: blocks.sparse_entries() as f64 / rows.len().max(1) as f64,
            storage: Storage::F64(blocks),
        })
    }
}

impl<T: Clone> Blocks<'_, T> {
    fn sparse_entries(&self) -> usize {
        self.sparse.iter().map(|part| part.values.len()).sum()
    }
}

struct SparseBuilder<T> {
    starts: Vec<usize>,
    columns: Vec<u32>,
    values: Vec<T>,
}

impl<T: Clone> SparseBuilder<T> {
    fn new(rows: usize) -> Self {
        let mut starts = Vec::with_capacity(rows + 1);
        starts.push(0);
        Self { starts, columns: Vec::new(), values: Vec::new() }
    }

    #[inline(always)]
    fn push(&mut self, column: u32, value: T) {
        self.columns.push(column);
        self.values.push(value);
    }

    fn finish(mut self) -> SparseRows<'static, T> {
        self.columns.shrink_to_fit();
        self.values.shrink_to_fit();
        let Self { starts, columns, values } = self;
        SparseRows { starts: starts.into(), columns: columns.into(), values: values.into() }
    }
}

struct Encoder<'a, 'l, T> {
    matrix: &'a Matrix<'a>,
    values: &'a [T],
    layout: &'l ColumnLayout,
    /// Each of the caller's columns' place in the two blocks, if that is not its own.
    places: Vec<u32>,
    /// A bit for each column, set unless it is in the dense block. Sparse input has no need of it.
    sparse_bits: Vec<u64>,
}

impl<'a, 'l, T: Real> Encoder<'a, 'l, T> {
    fn new(matrix: &'a Matrix<'_>, values: &'a [T], layout: &'l ColumnLayout) -> Result<Self> {
        let (mut places, mut sparse_bits) = (Vec::new(), Vec::new());
        if let Some(sources) = &layout.sources {
            places = memory::zeros(layout.features)?;
            (0..).zip(sources).for_each(|(place, &column)| places[column as usize] = place);
        }
        if !matches!(matrix.layout(), Layout::Csr { .. }) && layout.sparse > 0 {
            sparse_bits = vec![u64::MAX; layout.features.div_ceil(64)];
            layout
                .columns()
                .take(layout.dense)
                .for_each(|at| sparse_bits[at / 64] ^= 1 << (at % 64));
        }
        Ok(Self { matrix, values, layout, places, sparse_bits })
    }

    fn encode(&self, context: Context<'_>) -> Result<Blocks<'a, T>> {
        let ColumnLayout { dense, sparse, ref sources, features } = *self.layout;
        let (mut blocks, values) =
            (Blocks { dense: Cow::default(), sparse: Vec::new(), shift: 31 }, self.values);
        match self.matrix.layout() {
            Layout::RowMajor if dense == features => {
                self.matrix.check_finite(context)?;
                blocks.dense = values.into();
            }
            Layout::Csr { starts, columns }
                if sparse == features && sources.is_none() && self.is_regular(context) =>
            {
                let (starts, columns) = (Cow::from(&**starts), Cow::from(&**columns));
                blocks.sparse.push(SparseRows { starts, columns, values: values.into() });
            }
            _ => return self.copy(context),
        }
        Ok(blocks)
    }

    /// Whether every stored value is finite and not 0. Zeros would change the order of a sum.
    fn is_regular(&self, context: Context<'_>) -> bool {
        let parts = context.map_ranges(self.values.len(), TASK_ENTRIES, |part| {
            let is_regular = |value: &T| (value.wide() != 0.0) & (value.wide().abs() <= f64::MAX);
            dispatch!(context.simd.level, _ => {
                self.values[part].iter().fold(true, |all, value| all & is_regular(value))
            })
        });
        !parts.contains(&false)
    }

    fn copy(&self, context: Context<'_>) -> Result<Blocks<'a, T>> {
        let (rows, width) = (self.matrix.rows(), self.layout.dense);
        let length = (self.values.len() / rows.max(1)).max(1);
        let shift = (TASK_ENTRIES / length).max(TRANSPOSED_ROWS).ilog2();
        let mut dense = memory::zeros::<T>(rows * width)?;
        let mut sparse: Vec<_> = (0..rows.div_ceil(1 << shift)).map(|_| None).collect();
        let mut dense_parts = dense.chunks_mut((width << shift).max(1));
        let tasks = sparse.iter_mut().enumerate().map(|(index, sparse)| {
            let part = index << shift..rows.min((index + 1) << shift);
            (part, dense_parts.next().unwrap_or_default(), sparse)
        });
        context.for_each(tasks, Vec::new, |transposed, (part, dense, sparse)| {
            let mut out = SparseBuilder::new(part.len());
            let is_finite = dispatch!(context.simd.level, simd => {
                self.copy_rows(simd, part, dense, &mut out, transposed);
                (dense.iter().chain(&out.values)).fold(true, |all, it| all & it.wide().is_finite())
            });
            if !is_finite {
                self.matrix.check_finite(context)?;
            }
            *sparse = (self.layout.sparse > 0).then(|| out.finish());
            Ok(())
        })?;
        Ok(Blocks { dense: dense.into(), sparse: sparse.into_iter().flatten().collect(), shift })
    }

    #[inline(always)]
    fn copy_rows<S: Simd>(
        &self,
        simd: S,
        rows: Range<usize>,
        dense: &mut [T],
        out: &mut SparseBuilder<T>,
        transposed: &mut Vec<T>,
    ) {
        let (features, width) = (self.layout.features, self.layout.dense);
        for (index, row) in rows.clone().enumerate() {
            let dense = &mut dense[index * width..][..width];
            match self.matrix.layout() {
                Layout::Csr { starts, columns } => {
                    for at in starts[row]..starts[row + 1] {
                        let (place, value) = (self.place(columns[at] as usize), self.values[at]);
                        match place.checked_sub(width) {
                            _ if value.wide() == 0.0 => {}
                            None => dense[place] = value,
                            Some(column) => out.push(column as u32, value),
                        }
                    }
                }
                Layout::RowMajor => {
                    self.split_row(simd, &self.values[row * features..][..features], dense, out);
                }
                Layout::ColumnMajor => {
                    if index % TRANSPOSED_ROWS == 0 {
                        self.transpose(row..rows.end.min(row + TRANSPOSED_ROWS), transposed);
                    }
                    let whole = &transposed[index % TRANSPOSED_ROWS * features..][..features];
                    self.split_row(simd, whole, dense, out);
                }
            }
            out.starts.push(out.values.len());
        }
    }

    #[inline(always)]
    fn place(&self, column: usize) -> usize {
        self.places.get(column).map_or(column, |&place| place as usize)
    }

    fn transpose(&self, rows: Range<usize>, out: &mut Vec<T>) {
        let features = self.layout.features;
        out.resize(rows.len() * features, T::of(0.0));
        for (index, column) in self.values.chunks_exact(self.matrix.rows()).enumerate() {
            let lines = out.chunks_exact_mut(features).zip(&column[rows.clone()]);
            lines.for_each(|(line, &value)| line[index] = value);
        }
    }

    /// Non-zeros are found by words of flags, since they fall too irregularly for a branch.
    #[inline(always)]
    fn split_row<S: Simd>(
        &self,
        simd: S,
        whole: &[T],
        dense: &mut [T],
        out: &mut SparseBuilder<T>,
    ) {
        match &self.layout.sources {
            Some(sources) => {
                dense.iter_mut().zip(sources).for_each(|(out, &at)| *out = whole[at as usize]);
            }
            None => dense.copy_from_slice(&whole[..dense.len()]),
        }
        let len = T::Native::<S>::LEN;
        for (word, (part, &bits)) in whole.chunks(64).zip(&self.sparse_bits).enumerate() {
            let (mut zeros, vectors) = (0, part.chunks_exact(len));
            for (at, value) in part.iter().enumerate().skip(part.len() - vectors.remainder().len())
            {
                zeros |= u64::from(value.wide() == 0.0) << at;
            }
            for (at, vector) in vectors.enumerate() {
                let is_zero = T::Native::<S>::from_slice(simd, vector).simd_eq(T::of(0.0));
                zeros |= is_zero.to_bitmask() << (at * len);
            }
            let mut flags = !zeros & bits & u64::MAX >> (64 - part.len());
            while flags != 0 {
                let at = flags.trailing_zeros() as usize;
                out.push((self.place(64 * word + at) - dense.len()) as u32, part[at]);
                flags &= flags - 1;
            }
        }
    }
}
