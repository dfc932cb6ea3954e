//! Samples in the one form that the tile reads, whatever container they came in.
//!
//! Each is measured from the [`Frame`]'s centre and stretched, and its zeros are dropped.

use fearless_simd::dispatch;

use super::columns::Places;
use super::{Frame, Kernel, KernelKind};
use crate::data::{Matrix, SparseRow};
use crate::error::{Error, Result};
use crate::runtime::{Context, Real};

const BLOCK_ROWS: usize = 256;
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
    /// In four chains, whose additions overlap.
    pub(super) fn dot(self, dense: &[f64]) -> f64 {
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
    pub(super) fn split(self, common: usize) -> (Self, Self) {
        let is_common = |column: &u32| (*column as usize) < common;
        let at = match self.columns.last() {
            Some(last) if !is_common(last) => self.columns.partition_point(is_common),
            _ => self.columns.len(),
        };
        let (columns, values) = (self.columns.split_at(at), self.values.split_at(at));
        let part = |columns, values| Self { columns, values, ..self };
        (part(columns.0, values.0), part(columns.1, values.1))
    }

    pub fn entries(self) -> impl Iterator<Item = (usize, f64)> {
        self.columns.iter().zip(self.values).map(|(&column, &value)| (column as usize, value))
    }
}

/// The mapping from the caller's rows to encoded ones, fixed by the samples it was built on.
pub(crate) struct Encoder {
    pub frame: Frame,
    /// Only wide data has these.
    places: Option<Places>,
    /// The numbers of encoded columns, and of the common ones, which are the first.
    pub width: usize,
    pub(super) common: usize,
}

impl Encoder {
    fn new(frame: Frame, matrix: &Matrix<'_>, context: Context<'_>) -> Result<Self> {
        let number = |common| Places::new(matrix, common, &frame.centre.columns, context);
        let places = frame.common.as_deref().map(number).transpose()?;
        let width = places.as_ref().map_or(matrix.columns(), |places| places.count);
        let common = frame.common.as_ref().map_or(width, Vec::len);
        Ok(Self { frame, places, width, common })
    }

    /// Encodes some rows of `matrix` into `block`, replacing what it held.
    pub fn encode(
        &self,
        matrix: &Matrix<'_>,
        rows: impl Iterator<Item = usize>,
        block: &mut RowBlock,
    ) -> Result<()> {
        let RowBlock { entries, headers, scratch: [given, centred] } = block;
        let kernel = self.frame.kernel;
        entries.columns.clear();
        entries.values.clear();
        headers.clear();
        for row in rows {
            matrix.read_row(row, given);
            self.frame.subtract_centre(given, centred);
            let stretch = kernel.stretch();
            centred.values.iter_mut().for_each(|value| *value *= stretch);
            let source = &*centred;
            let squared_norm = source.squared_norm();
            let bias = kernel.bias(squared_norm);
            let is_far = kernel.kind == KernelKind::Rbf && bias < FAR_BIAS;
            // Far pairs are computed directly, so the error stops growing at that distance.
            let capped = if is_far { squared_norm * (FAR_BIAS / bias) } else { squared_norm };
            let sensitivity = kernel.sensitivity(capped);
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

    fn append(&self, row: &SparseRow, out: &mut SparseRow) {
        if let Some(places) = &self.places {
            return places.append(row, out);
        }
        out.columns.extend(&row.columns);
        out.values.extend(&row.values);
    }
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
        Self::around(Frame::new(kernel, matrix, rows), matrix, rows, context)
    }

    /// The same in a given frame.
    pub fn around(
        frame: Frame,
        matrix: &Matrix<'_>,
        rows: &[u32],
        context: Context<'_>,
    ) -> Result<Self> {
        let encoder = Encoder::new(frame, matrix, context)?;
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
    pub fn combine(
        &self,
        terms: impl Iterator<Item = (u32, f64)>,
        context: Context<'_>,
    ) -> Vec<f64> {
        let mut totals = vec![[0.0; 2]; self.encoder.width];
        // Dispatched, for the processor's own fused multiply-add.
        dispatch!(context.simd.level, _ => for (row, weight) in terms {
            for (column, value) in self.row(row).entries() {
                let ([old, error], product) = (totals[column], weight * value);
                let sum = old + product;
                let absorbed = sum - old;
                let lost = (old - (sum - absorbed)) + (product - absorbed);
                totals[column] = [sum, error + (weight.mul_add(value, -product) + lost)];
            }
        });
        totals.iter().map(|[sum, error]| sum + error).collect()
    }

    /// Whether a few rows together leave most columns empty.
    pub fn is_wide(&self) -> bool {
        self.encoder.places.is_some()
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
