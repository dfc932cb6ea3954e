//! A whole set of encoded samples.

use fearless_simd::dispatch;

use super::encode::Encoder;
use super::{CompensatedSum, Frame, Kernel, Origin, Row, RowBlock};
use crate::data::Matrix;
use crate::error::{Error, Result};
use crate::runtime::{Context, Real};

const BLOCK_ROWS: usize = 64;

pub(crate) struct Rows {
    pub encoder: Encoder,
    blocks: Vec<RowBlock>,
    /// Blocks that follow those, of other machines' rows.
    guests: boxcar::Vec<RowBlock>,
    pub len: usize,
    /// Non-zeros in an average row.
    pub density: f64,
    /// See [`RowBlock::extremes`].
    extremes: (f64, f64),
}

impl Rows {
    /// Encodes the listed rows of `matrix`, which become rows 0, 1, 2 and so on.
    pub fn new(
        kernel: (Kernel, Origin),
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
        let mut blocks: Vec<_> = rows.chunks(BLOCK_ROWS).map(|_| Default::default()).collect();
        let tasks = rows.chunks(BLOCK_ROWS).zip(&mut blocks);
        context.for_each(tasks, RowBlock::default, |scratch, (rows, block)| {
            encoder.encode(matrix, rows.iter().map(|&row| row as usize), scratch)?;
            *block = (scratch.extremes(), scratch.take());
            Ok(())
        })?;
        let (extremes, blocks): (Vec<_>, Vec<RowBlock>) = blocks.into_iter().unzip();
        let extremes = extremes.iter().fold((0.0, 0.0), |a, b| (b.0.max(a.0), b.1.min(a.1)));
        if extremes.0 == f64::INFINITY {
            return Err(Error::Overflow);
        }
        let entries: usize = blocks.iter().map(|block| block.non_zeros).sum();
        let density = entries as f64 / rows.len().max(1) as f64;
        Ok(Self { encoder, blocks, guests: boxcar::Vec::new(), len: rows.len(), density, extremes })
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
        let mut totals = vec![CompensatedSum::default(); self.encoder.width];
        // Dispatched, for the processor's own fused multiply-add.
        dispatch!(context.simd.level, _ => for (row, weight) in terms {
            for (column, value) in self.row(row).entries() {
                totals[column].add_product(weight, value);
            }
        });
        totals.iter().map(CompensatedSum::value).collect()
    }

    /// Whether a few rows together leave most columns empty.
    pub fn is_wide(&self) -> bool {
        self.encoder.is_wide()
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
        let (sensitivity, bias) = self.extremes;
        bias > -1e9 && sensitivity > 1e-5 && self.float32_doubt(sensitivity).is_finite()
    }

    /// The float32 error of a sample's kernel values, for each unit of the other's sensitivity.
    /// Infinite if they would have hardly a digit.
    pub fn float32_doubt(&self, sensitivity: f64) -> f64 {
        let doubt = self.roundoff::<f32>() * sensitivity;
        if doubt * sensitivity < 0.02 { doubt } else { f64::INFINITY }
    }
}
