//! Encoding the caller's rows.
//!
//! Each is measured from the [`Encoding`]'s centre and scaled. Its zeros are dropped, unless they
//! are so few that a list of columns would take more room.

use super::Encoding;
use super::column_map::ColumnMap;
use crate::data::{Matrix, SparseRow};
use crate::error::Result;
use crate::runtime::Context;

/// Between two RBF rows with a norm term beyond this, the dot product cancels too many digits.
const FAR_NORM_TERM: f64 = -1024.0;
/// With more columns than this for each stored entry, a row is quicker to read by its entries.
const SPARSE: usize = 6;

/// One encoded sample.
#[derive(Clone, Copy, Default)]
pub(crate) struct EncodedRow<'a> {
    pub columns: &'a [u32],
    pub values: &'a [f64],
    pub norm_term: f64,
    /// The sample as given, kept if it is far from the centre.
    pub far: Option<&'a SparseRow>,
}

impl EncodedRow<'_> {
    /// In four chains, whose additions overlap.
    pub fn dot(self, dense: &[f64]) -> f64 {
        let ((columns, rest), (values, last)) =
            (self.columns.as_chunks::<4>(), self.values.as_chunks::<4>());
        let mut sums = [0.0; 4];
        for (columns, values) in columns.iter().zip(values) {
            (0..4).for_each(|i| sums[i] += dense[columns[i] as usize] * values[i]);
        }
        let rest = rest.iter().zip(last).map(|(&column, value)| dense[column as usize] * value);
        (sums[0] + sums[2]) + (sums[1] + sums[3]) + rest.sum::<f64>()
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

/// The mapping from the caller's rows to encoded ones, fixed by the samples it was built on.
pub(crate) struct Encoder {
    pub encoding: Encoding,
    /// Wide data has a map of its columns, and any other has the centre with its zeros.
    column_map: Option<ColumnMap>,
    centre: Vec<f64>,
    /// The numbers of encoded columns, and of the common ones, which are the first.
    pub width: usize,
    pub(in crate::kernel) common: usize,
}

impl Encoder {
    pub(in crate::kernel) fn new(
        encoding: Encoding,
        matrix: &Matrix<'_>,
        context: Context<'_>,
    ) -> Result<Self> {
        let number = |common| ColumnMap::new(matrix, common, &encoding.centre.columns, context);
        let column_map = encoding.common.as_deref().map(number).transpose()?;
        let width = column_map.as_ref().map_or(matrix.columns(), |column_map| column_map.count);
        let common = encoding.common.as_ref().map_or(width, Vec::len);
        let mut centre = Vec::new();
        if column_map.is_none() {
            centre.resize(width, 0.0);
            encoding.centre.spread(&mut centre);
        }
        Ok(Self { encoding, column_map, centre, width, common })
    }

    /// Whether a few rows together leave most columns empty.
    pub fn is_wide(&self) -> bool {
        self.column_map.is_some()
    }

    /// Each of the caller's columns that is in use, in order, with its encoded column.
    pub fn columns(&self) -> Vec<(u32, u32)> {
        let identity = || (0..self.width as u32).map(|column| (column, column)).collect();
        self.column_map.as_ref().map_or_else(identity, ColumnMap::pairs)
    }

    /// Encodes some rows of `matrix` into `block`, replacing what it held.
    pub fn encode(
        &self,
        matrix: &Matrix<'_>,
        rows: impl Iterator<Item = usize>,
        block: &mut RowBlock,
    ) -> Result<()> {
        block.clear(self.centre.len());
        let RowBlock { entries, headers, non_zeros, scratch } = block;
        let (kernel, input_scale) = (self.encoding.kernel, self.encoding.kernel.input_scale());
        for row in rows {
            let centred = self.centred(matrix, row, scratch);
            centred.values.iter_mut().for_each(|value| *value *= input_scale);
            let squared_norm = centred.squared_norm();
            let mut norm_term = kernel.norm_term(squared_norm);
            let is_far = kernel.traits().is_gaussian && norm_term < FAR_NORM_TERM;
            // Far pairs are computed directly, so the error stops growing at that distance.
            let capped =
                if is_far { squared_norm * (FAR_NORM_TERM / norm_term) } else { squared_norm };
            let mut error_scale = kernel.error_scale(capped);
            let given = || {
                let mut given = Box::<SparseRow>::default();
                matrix.read_row(row, &mut given);
                given
            };
            if !(4.0 * (squared_norm + norm_term.abs() + error_scale * error_scale)).is_finite() {
                given().check_finite(row)?;
                // A new sample's kernel values may be finite though its norm is not. With RBF they
                // are 0, unless the vector is far too.
                let limit = if is_far { 0.0 } else { f64::MAX };
                centred.values.iter_mut().for_each(|value| *value = value.clamp(-limit, limit));
                (norm_term, error_scale) =
                    (if is_far { f64::NEG_INFINITY } else { norm_term }, f64::INFINITY);
            }
            let start = entries.values.len();
            let columns = self.append(centred, entries);
            *non_zeros += centred.values.len().min(entries.values.len() - start);
            let (len, far) = (entries.values.len() - start, is_far.then(given));
            headers.push(Header { columns, start, len, norm_term, error_scale, far });
        }
        Ok(())
    }

    /// The non-zeros of a row less the centre. If it has no zeros, its columns are not listed.
    fn centred<'s>(
        &self,
        matrix: &Matrix<'_>,
        row: usize,
        [given, centred]: &'s mut [SparseRow; 2],
    ) -> &'s mut SparseRow {
        let most = matrix.stored_in(row) + self.encoding.centre.columns.len();
        if self.is_wide() || SPARSE * most < self.width {
            matrix.read_row(row, given);
            self.encoding.subtract_centre(given, centred);
            return centred;
        }
        given.columns.clear();
        given.values.resize(self.width, 0.0);
        matrix.spread_row(row, &mut given.values);
        given.values.iter_mut().zip(&self.centre).for_each(|(value, centre)| *value -= centre);
        if !given.values.contains(&0.0) {
            return given;
        }
        centred.assign(self.width, |column| (column as u32, given.values[column]));
        centred
    }

    /// Returns where the row's columns start.
    fn append(&self, row: &SparseRow, out: &mut SparseRow) -> usize {
        let (columns, start) = (out.columns.len(), out.values.len());
        match &self.column_map {
            Some(column_map) => column_map.append(row, out),
            None if row.values.len() == self.width => {
                out.values.extend(&row.values);
                return 0;
            }
            None if 3 * row.values.len() >= 2 * self.width => {
                out.values.resize(start + self.width, 0.0);
                row.spread(&mut out.values[start..]);
                return 0;
            }
            None => {
                out.columns.extend(&row.columns);
                out.values.extend(&row.values);
            }
        }
        columns
    }
}

struct Header {
    /// Where the row's columns and values start.
    columns: usize,
    start: usize,
    len: usize,
    norm_term: f64,
    error_scale: f64,
    far: Option<Box<SparseRow>>,
}

/// A few encoded rows.
#[derive(Default)]
pub(crate) struct RowBlock {
    /// Its columns begin with a list of them all, which the rows that keep their zeros share.
    entries: SparseRow,
    headers: Vec<Header>,
    pub(in crate::kernel) non_zeros: usize,
    scratch: [SparseRow; 2],
}

impl RowBlock {
    fn clear(&mut self, shared_columns: usize) {
        self.entries.columns.clear();
        self.entries.columns.extend(0..shared_columns as u32);
        self.entries.values.clear();
        self.headers.clear();
        self.non_zeros = 0;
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
        Self { entries, headers, non_zeros: self.non_zeros, scratch: Default::default() }
    }

    #[inline(always)]
    pub fn row(&self, index: usize) -> EncodedRow<'_> {
        let header = &self.headers[index];
        EncodedRow {
            columns: &self.entries.columns[header.columns..][..header.len],
            values: &self.entries.values[header.start..][..header.len],
            norm_term: header.norm_term,
            far: header.far.as_deref(),
        }
    }

    /// See [`Kernel::error_scale`](crate::Kernel::error_scale).
    pub fn error_scale(&self, index: usize) -> f64 {
        self.headers[index].error_scale
    }

    /// The greatest error scale, and the lowest norm term.
    pub(in crate::kernel) fn extremes(&self) -> (f64, f64) {
        self.headers.iter().fold((0.0, 0.0), |(error_scale, norm_term), header| {
            (header.error_scale.max(error_scale), header.norm_term.min(norm_term))
        })
    }
}
