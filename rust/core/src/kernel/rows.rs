//! Samples in the one form that the tile reads, whatever container they came in.
//!
//! Zeros are dropped. For RBF, which depends only on differences, each column's median is
//! subtracted first: that removes large offsets, ignores outliers, and leaves sparse data sparse.

use super::columns::{Places, WIDE};
use super::{Kernel, KernelKind};
use crate::data::{Matrix, SparseRow};
use crate::error::{Error, Result};
use crate::runtime::{Context, Real};

const BLOCK_ROWS: usize = 256;
const MEDIAN_SAMPLE: usize = 63;
/// Between two RBF rows with a bias beyond this, the dot product cancels too many digits.
const FAR_BIAS: f64 = -1024.0;

/// One encoded sample.
#[derive(Clone, Copy, Default)]
pub(crate) struct Row<'a> {
    pub columns: &'a [u32],
    pub values: &'a [f64],
    pub bias: f64,
    /// The sample as given, kept if it is far from the centre.
    pub far: Option<&'a SparseRow>,
}

impl Row<'_> {
    pub fn entries(self) -> impl Iterator<Item = (usize, f64)> {
        self.columns.iter().zip(self.values).map(|(&column, &value)| (column as usize, value))
    }
}

/// Calls `visit(column, a - b)` for each column that either row holds.
#[inline]
pub(super) fn for_each_difference(a: &SparseRow, b: &SparseRow, mut visit: impl FnMut(u32, f64)) {
    let (mut i, mut j) = (0, 0);
    while i < a.columns.len() || j < b.columns.len() {
        let head = |row: &SparseRow, at: usize| row.columns.get(at).copied().unwrap_or(u32::MAX);
        let column = head(a, i).min(head(b, j));
        let (in_a, in_b) = (head(a, i) == column, head(b, j) == column);
        visit(column, if in_a { a.values[i] } else { 0.0 } - if in_b { b.values[j] } else { 0.0 });
        i += usize::from(in_a);
        j += usize::from(in_b);
    }
}

/// The mapping from the caller's rows to encoded ones, fixed by the samples it was built on.
pub(crate) struct Encoder {
    pub kernel: Kernel,
    centre: SparseRow,
    places: Option<Places>,
    pub width: usize,
}

impl Encoder {
    fn new(
        kernel: Kernel,
        centre: SparseRow,
        matrix: &Matrix<'_>,
        context: Context<'_>,
    ) -> Result<Self> {
        let places = Places::new(matrix, &centre.columns, context)?;
        let width = places.as_ref().map_or(matrix.columns(), Places::count);
        Ok(Self { kernel, centre, places, width })
    }

    /// Encodes some rows of `matrix` into `block`, replacing what it held.
    pub fn encode(
        &self,
        matrix: &Matrix<'_>,
        rows: impl Iterator<Item = usize>,
        block: &mut RowBlock,
    ) -> Result<()> {
        let RowBlock { entries, headers, scratch: [given, centred] } = block;
        entries.columns.clear();
        entries.values.clear();
        headers.clear();
        for row in rows {
            matrix.read_row(row, given);
            self.subtract_centre(given, centred);
            let stretch = self.kernel.stretch();
            centred.values.iter_mut().for_each(|value| *value *= stretch);
            let source = &*centred;
            let squared_norm = source.squared_norm();
            let bias = self.kernel.bias(squared_norm);
            let is_far = self.kernel.kind == KernelKind::Rbf && bias < FAR_BIAS;
            // Far pairs are computed directly, so the error stops growing at that distance.
            let capped = if is_far { squared_norm * (FAR_BIAS / bias) } else { squared_norm };
            let sensitivity = self.kernel.sensitivity(capped);
            if !(4.0 * (squared_norm + bias.abs() + sensitivity * sensitivity)).is_finite() {
                given.check_finite(row)?;
                return Err(Error::Overflow);
            }
            let start = entries.columns.len();
            self.append(source, entries);
            let far = is_far.then(|| Box::new(given.clone()));
            headers.push(Header { start, end: entries.columns.len(), bias, sensitivity, far });
        }
        Ok(())
    }

    fn subtract_centre(&self, given: &SparseRow, centred: &mut SparseRow) {
        if self.centre.columns.is_empty() {
            centred.columns.clone_from(&given.columns);
            return centred.values.clone_from(&given.values);
        }
        if given.columns == self.centre.columns {
            let difference = |i: usize| (given.columns[i], given.values[i] - self.centre.values[i]);
            return centred.assign(given.columns.len(), difference);
        }
        centred.columns.clear();
        centred.values.clear();
        for_each_difference(given, &self.centre, |column, value| {
            if value != 0.0 {
                centred.columns.push(column);
                centred.values.push(value);
            }
        });
    }

    fn append(&self, row: &SparseRow, out: &mut SparseRow) {
        if let Some(places) = &self.places {
            return places.append(row, out);
        }
        out.columns.extend(&row.columns);
        out.values.extend(&row.values);
    }
}

/// The point that samples are measured from: for RBF, each column's median over evenly spaced rows.
pub(crate) fn centre(kernel: Kernel, matrix: &Matrix<'_>, rows: &[u32]) -> SparseRow {
    if kernel.kind != KernelKind::Rbf {
        return SparseRow::default();
    }
    let step = rows.len().div_ceil(MEDIAN_SAMPLE).max(1);
    let mut sample = vec![SparseRow::default(); rows.len().div_ceil(step)];
    for (entries, &row) in sample.iter_mut().zip(rows.iter().step_by(step)) {
        matrix.read_row(row as usize, entries);
    }
    let mut columns: Vec<u32> = sample.iter().flat_map(|row| &row.columns).copied().collect();
    columns.sort_unstable();
    let (mut centre, middle) = (SparseRow::default(), sample.len() / 2);
    let mostly_set = columns.chunk_by(|a, b| a == b).filter(|run| run.len() > middle);
    let medians = mostly_set.map(|run| {
        let value =
            |row: &SparseRow| row.columns.binary_search(&run[0]).map_or(0.0, |i| row.values[i]);
        let mut values: Vec<f64> = sample.iter().map(value).collect();
        (run[0], *values.select_nth_unstable_by(middle, f64::total_cmp).1)
    });
    let medians: Vec<_> = medians.collect();
    centre.assign(medians.len(), |i| medians[i]);
    centre
}

struct Header {
    start: usize,
    end: usize,
    bias: f64,
    sensitivity: f64,
    far: Option<Box<SparseRow>>,
}

/// A few encoded rows.
#[derive(Default)]
pub(crate) struct RowBlock {
    entries: SparseRow,
    headers: Vec<Header>,
    scratch: [SparseRow; 2],
}

impl RowBlock {
    #[inline(always)]
    pub fn row(&self, index: usize) -> Row<'_> {
        let header = &self.headers[index];
        Row {
            columns: &self.entries.columns[header.start..header.end],
            values: &self.entries.values[header.start..header.end],
            bias: header.bias,
            far: header.far.as_deref(),
        }
    }

    /// See [`Kernel::sensitivity`].
    pub fn sensitivity(&self, index: usize) -> f64 {
        self.headers[index].sensitivity
    }
}

/// A whole set of encoded rows.
pub(crate) struct Rows {
    pub encoder: Encoder,
    blocks: Vec<RowBlock>,
    /// Blocks that follow those, of other machines' rows.
    guests: boxcar::Vec<RowBlock>,
    pub len: usize,
    /// Non-zeros in an average row.
    pub density: f64,
}

impl Rows {
    /// Encodes the listed rows of `matrix`, which become rows 0, 1, 2 and so on.
    pub fn new(
        kernel: Kernel,
        matrix: &Matrix<'_>,
        rows: &[u32],
        context: Context<'_>,
    ) -> Result<Self> {
        Self::around((kernel, centre(kernel, matrix, rows)), matrix, rows, context)
    }

    /// The same from a given centre. Sets with one centre agree on every kernel value to the last bit.
    pub fn around(
        (kernel, centre): (Kernel, SparseRow),
        matrix: &Matrix<'_>,
        rows: &[u32],
        context: Context<'_>,
    ) -> Result<Self> {
        let encoder = Encoder::new(kernel, centre, matrix, context)?;
        let mut blocks: Vec<_> = rows.chunks(BLOCK_ROWS).map(|_| RowBlock::default()).collect();
        let tasks = rows.chunks(BLOCK_ROWS).zip(&mut blocks);
        context.for_each(tasks, RowBlock::default, |scratch, (rows, block)| {
            encoder.encode(matrix, rows.iter().map(|&row| row as usize), scratch)?;
            block.entries = scratch.entries.clone();
            block.headers = std::mem::take(&mut scratch.headers);
            Ok(())
        })?;
        let entries: usize = blocks.iter().map(|block| block.entries.values.len()).sum();
        let density = entries as f64 / rows.len().max(1) as f64;
        Ok(Self { encoder, blocks, guests: boxcar::Vec::new(), len: rows.len(), density })
    }

    /// Adds the rows of `matrix` as guests, which may meet this set's own rows but not each other.
    /// Returns their indices.
    pub fn admit(&self, matrix: &Matrix<'_>) -> Result<Vec<u32>> {
        let mut indices = Vec::with_capacity(matrix.rows());
        for start in (0..matrix.rows()).step_by(BLOCK_ROWS) {
            let (rows, mut block) =
                (start..matrix.rows().min(start + BLOCK_ROWS), RowBlock::default());
            self.encoder.encode(matrix, rows.clone(), &mut block)?;
            let first = (self.blocks.len() + self.guests.push(block)) * BLOCK_ROWS;
            let too_many = |_| Error::TooLarge("too many support vectors for one shard".into());
            let end = u32::try_from(first + rows.len()).map_err(too_many)?;
            indices.extend(first as u32..end);
        }
        Ok(indices)
    }

    #[inline(always)]
    fn block(&self, index: u32) -> &RowBlock {
        let block = index as usize / BLOCK_ROWS;
        self.blocks.get(block).unwrap_or_else(|| self.guest_block(block))
    }

    #[cold]
    fn guest_block(&self, block: usize) -> &RowBlock {
        &self.guests[block - self.blocks.len()]
    }

    #[inline(always)]
    pub fn row(&self, index: u32) -> Row<'_> {
        self.block(index).row(index as usize % BLOCK_ROWS)
    }

    /// See [`Kernel::sensitivity`].
    pub fn sensitivity(&self, index: u32) -> f64 {
        self.block(index).sensitivity(index as usize % BLOCK_ROWS)
    }

    /// The weighted sum of some rows. On unscaled data its terms cancel by many digits, so it is
    /// accumulated in twice the precision.
    pub fn combine(&self, terms: impl Iterator<Item = (u32, f64)>) -> Vec<f64> {
        let (mut sums, mut errors) = (vec![0.0; self.encoder.width], vec![0.0; self.encoder.width]);
        for (row, weight) in terms {
            for (column, value) in self.row(row).entries() {
                let (old, product) = (sums[column], weight * value);
                let sum = old + product;
                let absorbed = sum - old;
                errors[column] += weight.mul_add(value, -product)
                    + ((old - (sum - absorbed)) + (product - absorbed));
                sums[column] = sum;
            }
        }
        sums.iter_mut().zip(errors).for_each(|(sum, error)| *sum += error);
        sums
    }

    /// Whether a few rows together leave most columns empty.
    pub fn is_wide(&self) -> bool {
        self.encoder.places.is_some()
            || self.encoder.width as f64 > WIDE as f64 * self.density.max(16.0)
    }

    /// The share of the entries that are not zero.
    pub fn filled(&self) -> f64 {
        self.density / self.encoder.width.max(1) as f64
    }

    /// The rounding error of a kernel value in `T`, relative to its rows' sensitivities.
    pub fn roundoff<T: Real>(&self) -> f64 {
        T::EPSILON * (1.5 + self.density.sqrt() / 6.0)
    }

    /// Whether float32 has the range for these rows, and leaves every kernel value a digit or two.
    pub fn fit_in_float32(&self) -> bool {
        let headers = || self.blocks.iter().flat_map(|block| &block.headers);
        let largest = headers().map(|header| header.sensitivity.powi(2)).fold(0.0, f64::max);
        let in_range = headers().all(|header| header.bias > -1e9);
        in_range && largest > 1e-10 && self.float32_doubt(largest.sqrt()).is_finite()
    }

    /// The float32 error of a sample's kernel values, for each unit of the other's sensitivity.
    /// Infinite if they would have hardly a digit.
    pub fn float32_doubt(&self, sensitivity: f64) -> f64 {
        let doubt = self.roundoff::<f32>() * sensitivity;
        if doubt * sensitivity < 0.02 { doubt } else { f64::INFINITY }
    }
}
