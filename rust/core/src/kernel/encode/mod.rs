//! Samples in the one form that the tile reads, whatever container they came in.

mod column_map;
mod encoder;
mod encoding;
mod int16;
mod row_block;

pub(crate) use encoder::Encoder;
pub(in crate::kernel) use encoder::FAR_NORM_TERM;
pub(in crate::kernel) use encoding::for_each_pair;
pub(crate) use encoding::{ENCODING_SAMPLE, Encoding, Origin};
use fearless_simd::dispatch;
pub(crate) use int16::Int16Pair;
use row_block::Extremes;
pub(crate) use row_block::{EncodedRow, RowBlock};

use super::{DataShape, Element, Kernel, Source};
use crate::data::{Index, Matrix, Row, SampleId};
use crate::error::{Error, Result};
use crate::runtime::{Context, Precision, add_product_compensated};

const BLOCK_ROWS: usize = 64;

/// A set of encoded samples.
pub(crate) struct EncodedRows {
    pub encoder: Encoder,
    blocks: Vec<RowBlock>,
    /// See [`append`](Self::append).
    appended: boxcar::Vec<RowBlock>,
    pub len: usize,
    /// Non-zeros in an average row.
    pub density: f64,
    extremes: Extremes,
}

impl EncodedRows {
    /// Encodes the listed rows of `matrix`, which become rows 0, 1, 2 and so on.
    pub fn new(
        kernel: (Kernel, Origin),
        matrix: &Matrix<'_>,
        rows: &[SampleId],
        context: Context<'_>,
    ) -> Result<Self> {
        Self::around(Encoding::new(kernel, matrix, rows, context), matrix, rows, context)
    }

    /// The same in a given encoding.
    pub fn around(
        encoding: Encoding,
        matrix: &Matrix<'_>,
        rows: &[SampleId],
        context: Context<'_>,
    ) -> Result<Self> {
        let encoder = Encoder::new(encoding, matrix, context)?;
        let mut blocks: Vec<_> = rows.chunks(BLOCK_ROWS).map(|_| Default::default()).collect();
        let tasks = rows.chunks(BLOCK_ROWS).zip(&mut blocks);
        context.for_each(tasks, RowBlock::default, |scratch, (rows, block)| {
            encoder.encode(matrix, rows.iter().map(|&row| row.get()), scratch)?;
            context.count_bytes(
                8 * (scratch.non_zeros + rows.len() * matrix.stored() / matrix.rows()),
            );
            *block = (scratch.extremes(), scratch.take());
            Ok(())
        })?;
        let (extremes, blocks): (Vec<_>, Vec<RowBlock>) = blocks.into_iter().unzip();
        let extremes = extremes.into_iter().fold(Extremes::default(), Extremes::merge);
        if extremes.error_scale == f64::INFINITY {
            return Err(Error::Overflow);
        }
        let entries: usize = blocks.iter().map(|block| block.non_zeros).sum();
        let density = entries as f64 / rows.len().max(1) as f64;
        Ok(Self {
            encoder,
            blocks,
            appended: boxcar::Vec::new(),
            len: rows.len(),
            density,
            extremes,
        })
    }

    /// Adds the rows of `matrix`, which may meet the first rows in the tile but not each other.
    /// Returns their indices.
    pub fn append(&self, matrix: &Matrix<'_>) -> Result<Vec<Row>> {
        let mut indices = Vec::with_capacity(matrix.rows());
        for start in (0..matrix.rows()).step_by(BLOCK_ROWS) {
            let (rows, mut block) =
                (start..matrix.rows().min(start + BLOCK_ROWS), RowBlock::default());
            self.encoder.encode(matrix, rows.clone(), &mut block)?;
            let first = (self.blocks.len() + self.appended.push(block)) * BLOCK_ROWS;
            let too_many = |_| Error::TooLarge("too many support vectors".into());
            let end = u32::try_from(first + rows.len()).map_err(too_many)?;
            indices.extend((first as u32..end).map(Row));
        }
        Ok(indices)
    }

    #[inline(always)]
    fn block(&self, index: Row) -> &RowBlock {
        let block = index.get() / BLOCK_ROWS;
        self.blocks.get(block).unwrap_or_else(|| self.appended_block(block))
    }

    #[cold]
    fn appended_block(&self, block: usize) -> &RowBlock {
        &self.appended[block - self.blocks.len()]
    }

    #[inline(always)]
    pub fn row(&self, index: Row) -> EncodedRow<'_> {
        self.block(index).row(index.get() % BLOCK_ROWS)
    }

    /// The row as the tile reads it into lanes of `E`.
    #[inline(always)]
    pub fn operand<E: Element>(&self, index: Row) -> EncodedRow<'_> {
        E::row(self.block(index), index.get() % BLOCK_ROWS, &self.encoder)
    }

    /// See [`RowBlock::displacement_and_norm`].
    pub fn displacement_and_norm(&self, index: Row) -> [f64; 2] {
        self.block(index).displacement_and_norm(index.get() % BLOCK_ROWS, &self.encoder)
    }

    /// See [`Kernel::error_scale`].
    pub fn error_scale(&self, index: Row) -> f64 {
        self.block(index).error_scale(index.get() % BLOCK_ROWS)
    }

    /// The weighted sum of some rows. On unscaled data its terms cancel by many digits, so it is
    /// accumulated in twice the precision.
    pub fn combine(
        &self,
        terms: impl Iterator<Item = (Row, f64)>,
        context: Context<'_>,
    ) -> Vec<f64> {
        let [mut sums, mut errors] = [(); 2].map(|()| vec![0.0; self.encoder.width]);
        let (sums, errors) = (&mut sums[..], &mut errors[..]);
        // Dispatched, for the processor's own fused multiply-add.
        dispatch!(context.simd.level, _ => for (row, weight) in terms {
            let row = self.row(row);
            if row.is_dense(&self.encoder) {
                for ((sum, error), &value) in sums.iter_mut().zip(&mut *errors).zip(row.values) {
                    add_product_compensated([sum, error], weight, value);
                }
            } else {
                for (at, value) in row.entries() {
                    add_product_compensated([&mut sums[at], &mut errors[at]], weight, value);
                }
            }
        });
        sums.iter().zip(errors).map(|(sum, error)| sum + *error).collect()
    }

    pub fn shape(&self) -> DataShape {
        let Extremes { error_scale, lowest_norm_term } = self.extremes;
        let (encoder, kernel) = (&self.encoder, self.encoder.encoding.kernel);
        let (traits, is_psd) = (kernel.traits(), kernel.is_psd() == Some(true));
        let fits_float32 = lowest_norm_term > -1e9
            && error_scale > 1e-5
            && self.float32_error(error_scale).is_finite();
        let fits_int16 = fits_float32
            && is_psd
            && traits.is_of_dot_product()
            && lowest_norm_term >= FAR_NORM_TERM
            && !encoder.is_wide()
            && encoder.width <= int16::MOST_COLUMNS;
        let int16_roundoff =
            2.0 * kernel.sensitivity().powi(2) * int16::largest_relative_error(encoder.width);
        DataShape {
            source: Source::Features,
            rows: self.len,
            width: encoder.width,
            density: self.density,
            is_wide: encoder.is_wide(),
            is_linear: traits.is_linear,
            is_gaussian: traits.is_gaussian,
            inner_product: traits.inner_product,
            is_psd,
            is_translated: encoder.encoding.moved_origin().is_some(),
            fits_float32,
            int16_roundoff: fits_int16.then_some(int16_roundoff),
            is_provisional: false,
        }
    }

    /// The float32 error of a sample's kernel values, for each unit of the other's error scale.
    /// Infinite if they would have hardly a digit.
    pub fn float32_error(&self, error_scale: f64) -> f64 {
        let error =
            Precision::F32.epsilon() * DataShape::dot_product_error(self.density) * error_scale;
        if error * error_scale < 0.02 { error } else { f64::INFINITY }
    }
}
