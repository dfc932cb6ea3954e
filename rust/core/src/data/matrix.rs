//! A matrix of samples in any supported storage, read one row at a time.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::runtime::memory::{Reserve, Room};
use crate::runtime::{Context, Execution, memory};

/// Rows and columns are indexed in 32 bits, and regression has two variables a row.
const MAX_EXTENT: usize = 1 << 31;

/// Rows that one task copies.
const ROWS_AT_ONCE: usize = 128;
/// Entries that a scattering loop reads before it writes any. Where speculative store bypass is
/// off, as on many cloud machines, each read otherwise waits for the address of the last write.
pub(crate) const READ_AHEAD: usize = 8;

/// The stored numbers of a [`Matrix`], borrowed or owned.
#[derive(Clone, Debug, PartialEq)]
pub enum Values<'a> {
    /// Single precision.
    F32(Cow<'a, [f32]>),
    /// Double precision.
    F64(Cow<'a, [f64]>),
}

macro_rules! values_from {
    ($($source:ty => $variant:ident),*) => {$(
        impl<'a> From<$source> for Values<'a> {
            fn from(values: $source) -> Self {
                Self::$variant(values.into())
            }
        }
    )*};
}
values_from!(&'a [f32] => F32, Vec<f32> => F32, &'a [f64] => F64, Vec<f64> => F64);

impl Values<'_> {
    fn len(&self) -> usize {
        match self {
            Self::F32(values) => values.len(),
            Self::F64(values) => values.len(),
        }
    }
}

/// Where each entry of a [`Matrix`] lies among its values.
#[derive(Clone, Debug, PartialEq)]
pub enum Layout<'a> {
    /// Row after row (C order).
    RowMajor,
    /// Column after column (Fortran order).
    ColumnMajor,
    /// Compressed sparse rows.
    Csr {
        /// Row `i` holds the entries `starts[i]..starts[i + 1]`.
        starts: Cow<'a, [usize]>,
        /// Each entry's column, strictly increasing within a row.
        columns: Cow<'a, [u32]>,
    },
}

/// Samples in rows, features in columns. The storage never affects a result.
#[derive(Clone, Debug, PartialEq)]
pub struct Matrix<'a> {
    rows: usize,
    columns: usize,
    layout: Layout<'a>,
    values: Values<'a>,
}

/// The non-zero entries of one row, by increasing column.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct SparseRow {
    pub columns: Vec<u32>,
    pub values: Vec<f64>,
}

impl SparseRow {
    /// Writes the entries into a dense row of zeros.
    pub fn spread(&self, out: &mut [f64]) {
        self.columns.iter().zip(&self.values).for_each(|(&at, &value)| out[at as usize] = value);
    }

    /// Replaces the contents with the non-zeros among `entry(0..count)`.
    #[inline]
    pub fn assign(&mut self, count: usize, entry: impl Fn(usize) -> (u32, f64)) {
        self.columns.resize(count, 0);
        self.values.resize(count, 0.0);
        let (columns, values) = (&mut self.columns[..count], &mut self.values[..count]);
        let mut kept = 0;
        // Written always and kept by count, since zeros fall too irregularly for a branch.
        let mut keep = |(column, value): (u32, f64)| {
            columns[kept] = column;
            values[kept] = value;
            kept += usize::from(value != 0.0);
        };
        let whole_runs = count - count % READ_AHEAD;
        for start in (0..whole_runs).step_by(READ_AHEAD) {
            let run: [_; READ_AHEAD] = std::array::from_fn(|i| entry(start + i));
            if run.iter().fold(0, |any, entry| any | entry.1.to_bits()) != 0 {
                run.into_iter().for_each(&mut keep);
            }
        }
        (whole_runs..count).map(&entry).for_each(keep);
        self.columns.truncate(kept);
        self.values.truncate(kept);
    }
}

impl<'a> Matrix<'a> {
    /// A matrix in any layout, checked for consistency.
    pub fn new(
        rows: usize,
        columns: usize,
        layout: Layout<'a>,
        values: impl Into<Values<'a>>,
    ) -> Result<Self> {
        if rows >= MAX_EXTENT || columns > MAX_EXTENT {
            return Err(Error::TooLarge(format!(
                "a {rows} x {columns} matrix is past the limit of 2^31 rows or columns"
            )));
        }
        let matrix = Self { rows, columns, layout, values: values.into() };
        match matrix.flaw() {
            Some(flaw) => Err(Error::InvalidData(format!("{rows} x {columns} matrix: {flaw}"))),
            None => Ok(matrix),
        }
    }

    /// A sparse matrix of these rows.
    pub(crate) fn of_rows<'r>(
        columns: usize,
        rows: impl Iterator<Item = &'r SparseRow> + Clone,
    ) -> Result<Self> {
        let stored = rows.clone().map(|row| row.values.len()).sum();
        let mut all = SparseRow {
            columns: memory::with_capacity(stored)?,
            values: memory::with_capacity(stored)?,
        };
        let mut starts = memory::with_capacity(rows.clone().count() + 1)?;
        starts.push(0);
        for row in rows {
            all.columns.extend(&row.columns);
            all.values.extend(&row.values);
            starts.push(all.values.len());
        }
        let (rows, layout) =
            (starts.len() - 1, Layout::Csr { starts: starts.into(), columns: all.columns.into() });
        Self::new(rows, columns, layout, all.values)
    }

    /// These rows, as a sparse matrix or a dense one.
    pub(crate) fn stack<'r>(
        columns: usize,
        rows: impl ExactSizeIterator<Item = &'r SparseRow> + Clone,
        is_sparse: bool,
    ) -> Result<Self> {
        if is_sparse {
            return Self::of_rows(columns, rows);
        }
        let (count, mut values) = (rows.len(), memory::zeros(rows.len() * columns)?);
        rows.zip(values.chunks_mut(columns.max(1))).for_each(|(row, out)| row.spread(out));
        Self::dense(count, columns, values)
    }

    /// A dense matrix stored row after row.
    pub fn dense(rows: usize, columns: usize, values: impl Into<Values<'a>>) -> Result<Self> {
        Self::new(rows, columns, Layout::RowMajor, values)
    }

    fn flaw(&self) -> Option<&'static str> {
        let stored = self.values.len();
        let Layout::Csr { starts, columns } = &self.layout else {
            let fits = self.rows.checked_mul(self.columns) == Some(stored);
            return (!fits).then_some("the number of values does not match the shape");
        };
        let spans = starts.len() == self.rows + 1 && starts[0] == 0 && starts[self.rows] == stored;
        if !(spans && starts.is_sorted() && columns.len() == stored) {
            return Some("the row starts do not match the stored entries");
        }
        // Columns may fail to rise only where a row starts. Counting all such places vectorises.
        let falls =
            |part: &[u32]| part.array_windows().map(|[a, b]| u32::from(a >= b)).sum::<u32>();
        let parts =
            (0..stored).step_by(1 << 20).map(|at| &columns[at..stored.min(at + 1 + (1 << 20))]);
        let mut unexplained: usize = parts.map(|part| falls(part) as usize).sum();
        let mut is_inside = true;
        for &[_, end] in starts.array_windows().filter(|[start, end]| start < end) {
            is_inside &= (columns[end - 1] as usize) < self.columns;
            unexplained -=
                usize::from(columns.get(end).is_some_and(|&next| columns[end - 1] >= next));
        }
        let ordered = is_inside && unexplained == 0;
        (!ordered).then_some("column indices must increase within a row and lie inside the shape")
    }

    /// The number of samples.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The number of features.
    pub fn columns(&self) -> usize {
        self.columns
    }

    /// How the values are arranged.
    pub fn layout(&self) -> &Layout<'a> {
        &self.layout
    }

    /// The stored numbers.
    pub fn values(&self) -> &Values<'a> {
        &self.values
    }

    /// The number of stored entries, zeros included.
    pub fn stored(&self) -> usize {
        self.values.len()
    }

    /// That of one row.
    pub(crate) fn stored_in(&self, row: usize) -> usize {
        match &self.layout {
            Layout::Csr { starts, .. } => starts[row + 1] - starts[row],
            _ => self.columns,
        }
    }

    /// The same matrix, owning its storage.
    pub fn into_owned(self) -> Matrix<'static> {
        let layout = match self.layout {
            Layout::RowMajor => Layout::RowMajor,
            Layout::ColumnMajor => Layout::ColumnMajor,
            Layout::Csr { starts, columns } => Layout::Csr {
                starts: starts.into_owned().into(),
                columns: columns.into_owned().into(),
            },
        };
        let values = match self.values {
            Values::F32(values) => values.into_owned().into(),
            Values::F64(values) => values.into_owned().into(),
        };
        Matrix { rows: self.rows, columns: self.columns, layout, values }
    }

    /// A copy that owns its storage, or [`Error::OutOfMemory`].
    pub fn try_to_owned(&self) -> Result<Matrix<'static>> {
        let layout = match &self.layout {
            Layout::RowMajor => Layout::RowMajor,
            Layout::ColumnMajor => Layout::ColumnMajor,
            Layout::Csr { starts, columns } => Layout::Csr {
                starts: memory::copied(starts)?.into(),
                columns: memory::copied(columns)?.into(),
            },
        };
        let values = match &self.values {
            Values::F32(values) => memory::copied(values)?.into(),
            Values::F64(values) => memory::copied(values)?.into(),
        };
        Ok(Matrix { rows: self.rows, columns: self.columns, layout, values })
    }

    /// A bound on the bytes of the buffers that hold a few dozen of its rows, or one value for each
    /// column in use.
    pub(crate) fn scratch_bytes(&self) -> usize {
        let few_rows = self.stored() / self.rows.max(1) * self.rows.min(64);
        32 * (few_rows + self.columns.min(self.stored()))
    }

    /// Reads the non-zeros of a row.
    pub(crate) fn read_row(&self, row: usize, out: &mut SparseRow) {
        match &self.values {
            Values::F32(values) => self.read_from(values, row, out),
            Values::F64(values) => self.read_from(values, row, out),
        }
    }

    fn read_from<V: Copy + Into<f64>>(&self, values: &[V], row: usize, out: &mut SparseRow) {
        let width = self.columns;
        match &self.layout {
            Layout::RowMajor => {
                let values = &values[row * width..][..width];
                out.assign(width, |i| (i as u32, values[i].into()));
            }
            Layout::ColumnMajor => {
                out.assign(width, |i| (i as u32, values[i * self.rows + row].into()))
            }
            Layout::Csr { starts, columns } => {
                let span = starts[row]..starts[row + 1];
                let (columns, values) = (&columns[span.clone()], &values[span]);
                out.assign(columns.len(), |i| (columns[i], values[i].into()));
            }
        }
    }

    /// A row with its zeros, if it is stored so in float64.
    #[inline(always)]
    pub(crate) fn row_in_place(&self, row: usize) -> Option<&[f64]> {
        let (Layout::RowMajor, Values::F64(values)) = (&self.layout, &self.values) else {
            return None;
        };
        Some(&values[row * self.columns..][..self.columns])
    }

    /// The same from any storage, by way of `copy` if need be.
    #[inline(always)]
    pub(crate) fn whole_row<'r>(&'r self, row: usize, copy: &'r mut Vec<f64>) -> &'r [f64] {
        self.row_in_place(row).unwrap_or_else(|| {
            copy.resize(self.columns, 0.0);
            self.spread_row(row, 0, copy);
            copy
        })
    }

    /// Writes a row from the column `first` on, and zeros past its end.
    pub(crate) fn spread_row(&self, row: usize, first: usize, out: &mut [f64]) {
        match &self.values {
            Values::F32(values) => self.spread_from(values, row, first, out),
            Values::F64(values) => self.spread_from(values, row, first, out),
        }
    }

    fn spread_from<V: Copy + Into<f64>>(
        &self,
        values: &[V],
        row: usize,
        first: usize,
        out: &mut [f64],
    ) {
        let (out, beyond) = out.split_at_mut(out.len().min(self.columns - first));
        beyond.fill(0.0);
        let copy = |(out, &value): (&mut f64, &V)| *out = value.into();
        match &self.layout {
            Layout::RowMajor => {
                out.iter_mut().zip(&values[row * self.columns + first..]).for_each(copy)
            }
            Layout::ColumnMajor => {
                let values = values.iter().skip(first * self.rows + row).step_by(self.rows);
                out.iter_mut().zip(values).for_each(copy)
            }
            Layout::Csr { starts, columns } => {
                out.fill(0.0);
                let held = &columns[starts[row]..starts[row + 1]];
                let [start, end] = [first, first + out.len()]
                    .map(|limit| starts[row] + held.partition_point(|&at| (at as usize) < limit));
                (start..end).for_each(|at| out[columns[at] as usize - first] = values[at].into());
            }
        }
    }

    /// One entry.
    #[inline]
    pub(crate) fn get(&self, row: usize, column: usize) -> f64 {
        let index = match &self.layout {
            Layout::RowMajor => row * self.columns + column,
            Layout::ColumnMajor => column * self.rows + row,
            Layout::Csr { starts, columns } => {
                match columns[starts[row]..starts[row + 1]].binary_search(&(column as u32)) {
                    Ok(offset) => starts[row] + offset,
                    Err(_) => return 0.0,
                }
            }
        };
        match &self.values {
            Values::F32(values) => values[index].into(),
            Values::F64(values) => values[index],
        }
    }

    /// Appends some entries of one line of a square matrix's storage: a row, or else a column.
    pub(crate) fn gather(&self, line: usize, places: &[u32], out: &mut Vec<f64>) {
        fn pick<V: Copy + Into<f64>>(line: &[V], places: &[u32], out: &mut Vec<f64>) {
            out.extend(places.iter().map(move |&place| line[place as usize].into()));
        }
        match (&self.layout, &self.values) {
            (Layout::Csr { .. }, _) => {
                out.extend(places.iter().map(|&place| self.get(line, place as usize)))
            }
            (_, Values::F32(values)) => pick(&values[line * self.columns..], places, out),
            (_, Values::F64(values)) => pick(&values[line * self.columns..], places, out),
        }
    }

    /// An owned copy of some rows in float64, sparse if this matrix is.
    pub(crate) fn select_rows(&self, rows: &[u32]) -> Result<Matrix<'static>> {
        Execution::default().run(0.0, |context| self.select_rows_in(rows, context))
    }

    /// The same, on the threads of a call.
    pub(crate) fn select_rows_in(
        &self,
        rows: &[u32],
        context: Context<'_>,
    ) -> Result<Matrix<'static>> {
        if let Layout::Csr { .. } = self.layout {
            let parts: Vec<&[u32]> = rows.chunks(ROWS_AT_ONCE).collect();
            // Each row is copied by itself, through a buffer of up to twice its part's longest.
            let bytes = parts.iter().map(|part| {
                let lengths = part.iter().map(|&row| self.stored_in(row as usize));
                24 * lengths.clone().max().unwrap_or(0)
                    + lengths.map(|n| 128 + 12 * n).sum::<usize>()
            });
            let _reserve = Reserve::hold(bytes.sum())?;
            let copies = context.map(&parts, SparseRow::default, |entries, part| {
                let copy = |&row: &u32| {
                    self.read_row(row as usize, entries);
                    entries.clone()
                };
                Ok(part.iter().map(copy).collect::<Vec<_>>())
            })?;
            return Matrix::of_rows(self.columns, copies.iter().flatten());
        }
        let step = ((1 << 16) / self.columns.max(1)).clamp(1, ROWS_AT_ONCE);
        let mut values = memory::to_fill(rows.len() * self.columns)?;
        let lens = rows.chunks(step).map(|part| part.len() * self.columns);
        let write = |index: usize, room: &mut Room<'_, f64>| {
            let mut copy = Vec::new();
            for &row in rows[index * step..].iter().take(step) {
                room.push(self.whole_row(row as usize, &mut copy));
            }
        };
        memory::extend(&mut values, lens, write, context)?;
        Matrix::dense(rows.len(), self.columns, values)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sparse_rows_are_accepted_exactly_when_each_increases_within_the_shape() {
        let (mut random, mut accepted) = (fastrand::Rng::with_seed(0), 0);
        for _ in 0..5000 {
            let mut row = || (0..random.usize(..3)).map(|_| random.u32(..7)).collect::<Vec<_>>();
            let rows = [row(), row(), row()];
            let is_right =
                rows.iter().all(|row| row.is_sorted_by(|a, b| a < b) && !row.contains(&6));
            let starts: Vec<usize> = (0..4).map(|end| rows[..end].concat().len()).collect();
            let (values, columns) = (vec![1.0; starts[3]], rows.concat().into());
            let matrix = Matrix::new(3, 6, Layout::Csr { starts: starts.into(), columns }, values);
            assert_eq!(matrix.is_ok(), is_right, "{rows:?}");
            accepted += usize::from(is_right);
        }
        assert!((1000..4000).contains(&accepted));
    }
}
