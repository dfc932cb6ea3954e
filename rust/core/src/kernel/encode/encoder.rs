//! Encoding the caller's rows.
//!
//! Each is measured from the [`Encoding`]'s centre and scaled. Its zeros are dropped, unless they
//! are so few that a list of columns would take more room.

use fearless_simd::dispatch;

use super::Encoding;
use super::column_map::ColumnMap;
use super::row_block::{Header, RowBlock};
use crate::data::{Matrix, SparseRow, non_zeros_if_dense};
use crate::error::Result;
use crate::kernel::tile::Columns;
use crate::runtime::{Context, SimdLevel};

/// Between two rows of a Gaussian kernel with a norm term beyond this, the inner product cancels too many digits.
pub(in crate::kernel) const FAR_NORM_TERM: f64 = -1024.0;
/// With more columns than this for each stored entry, a row is quicker to read by its entries.
const SPARSE: usize = 6;

/// The mapping from the caller's rows to encoded ones, fixed by the samples it was built on.
pub(crate) struct Encoder {
    pub encoding: Encoding,
    /// Wide data has a map of its columns, and any other has the centre with its zeros.
    column_map: Option<ColumnMap>,
    centre: Vec<f64>,
    /// The numbers of encoded columns, and of the common ones, which are the first.
    pub width: usize,
    common: usize,
    /// It changes the time to encode, and no bit.
    pub(super) simd: SimdLevel,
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
        Ok(Self { encoding, column_map, centre, width, common, simd: context.simd })
    }

    /// Whether a few rows together leave most columns empty.
    pub fn is_wide(&self) -> bool {
        self.column_map.is_some()
    }

    pub fn tile_columns(&self) -> Columns {
        Columns { common: self.common, with_rare: self.is_wide().then_some(self.width) }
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
        rows: impl ExactSizeIterator<Item = usize>,
        block: &mut RowBlock,
    ) -> Result<()> {
        block.clear(self.centre.len());
        dispatch!(self.simd.level, _ => self.encode_rows(matrix, rows, block))
    }

    #[inline(always)]
    fn encode_rows(
        &self,
        matrix: &Matrix<'_>,
        rows: impl ExactSizeIterator<Item = usize>,
        RowBlock { entries, headers, non_zeros, scratch, .. }: &mut RowBlock,
    ) -> Result<()> {
        let (kernel, input_scale) = (self.encoding.kernel, self.encoding.kernel.input_scale());
        let traits = kernel.traits();
        let len = rows.len();
        for row in rows {
            let (centred, count) = self.centred(matrix, row, scratch);
            let given = || {
                let mut given = Box::<SparseRow>::default();
                matrix.read_row(row, &mut given);
                given
            };
            if traits.is_non_negative
                && centred.values.iter().fold(false, |any, &it| any | (it < 0.0))
            {
                kernel.check_signs(&given())?;
            }
            centred.values.iter_mut().for_each(|value| *value *= input_scale);
            let squared_norm = traits.inner_product.squared_norm(centred);
            let mut norm_term = kernel.norm_term(squared_norm);
            let is_far = traits.is_gaussian && norm_term < FAR_NORM_TERM;
            // Far pairs are computed directly, so the error stops growing at that distance.
            let capped =
                if is_far { squared_norm * (FAR_NORM_TERM / norm_term) } else { squared_norm };
            let mut error_scale = kernel.error_scale(capped);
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
            // To grow by doubling would copy long rows, and touch twice the memory.
            if headers.is_empty() && !self.is_wide() {
                entries.values.reserve(len * self.width.min(2 * centred.values.len()));
            }
            let columns = self.append(centred, entries);
            *non_zeros += count.min(entries.values.len() - start);
            let (len, far) = (entries.values.len() - start, is_far.then(given));
            headers.push(Header { columns, start, len, norm_term, error_scale, far });
        }
        Ok(())
    }

    /// A row less the centre, and its number of non-zeros. If it keeps its zeros, it lists no columns.
    #[inline(always)]
    fn centred<'s>(
        &self,
        matrix: &Matrix<'_>,
        row: usize,
        [given, centred]: &'s mut [SparseRow; 2],
    ) -> (&'s mut SparseRow, usize) {
        let most = matrix.stored_in(row) + self.encoding.centre.columns.len();
        if self.is_wide() || SPARSE * most < self.width {
            matrix.read_row(row, given);
            self.encoding.subtract_centre(given, centred);
            let count = centred.values.len();
            return (centred, count);
        }
        given.columns.clear();
        given.values.resize(self.width, 0.0);
        match matrix.row_in_place(row).filter(|values| values.len() == self.width) {
            Some(values) => {
                let entries = given.values.iter_mut().zip(values).zip(&self.centre);
                entries.for_each(|((out, value), centre)| *out = value - centre);
            }
            None => {
                matrix.spread_row(row, 0, &mut given.values);
                given.values.iter_mut().zip(&self.centre).for_each(|(it, centre)| *it -= centre);
            }
        }
        if let Some(count) = non_zeros_if_dense(&given.values) {
            return (given, count);
        }
        centred.assign(self.width, |column| (column as u32, given.values[column]));
        let count = centred.values.len();
        (centred, count)
    }

    /// Returns where the row's columns start.
    fn append(&self, row: &SparseRow, out: &mut SparseRow) -> usize {
        let columns = out.columns.len();
        match &self.column_map {
            Some(column_map) => column_map.append(row, out),
            None if row.values.len() == self.width => {
                out.values.extend(&row.values);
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
