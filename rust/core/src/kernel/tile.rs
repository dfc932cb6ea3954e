//! The one hot loop: kernel values of a panel against a batch, for any precision and processor.
//!
//! A dot product is summed in the order of the columns, and a column that is zero adds nothing. So a
//! value is the same to the last bit whichever operand a sample is in, and whatever lies beside it.

use fearless_simd::{dispatch, prelude::*};

use super::function::INTERLEAVE;
use super::rows::for_each_difference;
use super::{BATCH, Batch, Kernel, Panel};
use crate::runtime::{Aligned, Real, SimdLevel, Vector};

/// An RBF value below 2 to this power is negligible beside the diagonal's 1.
const NEGLIGIBLE_EXPONENT: f64 = -80.0;

impl<T: Real> Panel<T> {
    /// Kernel values, written in `out`: for each vector of `batch`, a row of `lanes` of them.
    pub fn evaluate<'o>(
        &self,
        batch: &Batch<T>,
        kernel: &Kernel,
        out: &'o mut Aligned<T>,
        simd: SimdLevel,
    ) -> &'o [T] {
        let out = out.at_least(BATCH * self.lanes);
        let tile = match (self.shape.group, self.shape.across) {
            (1, 1) => Self::arguments::<1, 1>,
            (1, 4) => Self::arguments::<1, 4>,
            (1, _) => Self::arguments::<1, 8>,
            (3, 1) => Self::arguments::<3, 1>,
            (3, _) => Self::arguments::<3, 4>,
            (_, 1) => Self::arguments::<6, 1>,
            (_, 2) => Self::arguments::<6, 2>,
            (_, _) => Self::arguments::<6, 4>,
        };
        tile(self, batch, out, simd);
        self.redo_far_pairs(batch, kernel, out);
        let values = &mut out[..batch.len.next_multiple_of(INTERLEAVE) * self.lanes];
        dispatch!(simd.level, simd => kernel.finish(simd, values));
        &out[..batch.len * self.lanes]
    }

    fn arguments<const GROUP: usize, const ACROSS: usize>(
        &self,
        batch: &Batch<T>,
        out: &mut [T],
        simd: SimdLevel,
    ) {
        dispatch!(simd.level, simd => self.tile::<_, GROUP, ACROSS>(simd, batch, out));
    }

    /// Writes `u.v + bias(u) + bias(v)`, a block of registers at a time.
    #[inline(always)]
    fn tile<S: Simd, const GROUP: usize, const ACROSS: usize>(
        &self,
        simd: S,
        batch: &Batch<T>,
        out: &mut [T],
    ) {
        let len = Vector::<T, S>::LEN;
        let lanes = ACROSS * len;
        let (lines, line_of, biases) = (&*self.lines, &*self.line_of, &self.biases[..lanes]);
        let (values, _) = batch.values.as_chunks::<GROUP>();
        let groups = batch.ends.iter().zip(batch.biases.as_chunks::<GROUP>().0);
        let mut start = 0;
        for ((&end, group_biases), out) in groups.zip(out.chunks_exact_mut(GROUP * lanes)) {
            let mut dots = [[Vector::<T, S>::splat(simd, T::of(0.0)); ACROSS]; GROUP];
            let (columns, values) = (&batch.columns[..end], &values[..end]);
            for index in start..end {
                let (column, entries) = (columns[index], &values[index]);
                // Only the sparsest shapes meet wide data.
                let line =
                    if GROUP == 1 && ACROSS <= 4 { line_of[column as usize] } else { column + 1 };
                let at = line as usize * lanes;
                let line = &lines[at..at + lanes];
                let samples = |a: usize| Vector::<T, S>::from_slice(simd, &line[a * len..][..len]);
                // The shorter side stays in registers while the longer one passes through. Two short
                // loops are sure to be unrolled, where one long one is not.
                for outer in 0..GROUP.max(ACROSS) {
                    for inner in 0..GROUP.min(ACROSS) {
                        let (g, a) = if GROUP > ACROSS { (outer, inner) } else { (inner, outer) };
                        dots[g][a] = samples(a).mul_add(entries[g], dots[g][a]);
                    }
                }
            }
            for g in 0..GROUP {
                for a in 0..ACROSS {
                    let bias = Vector::<T, S>::from_slice(simd, &biases[a * len..][..len]);
                    let at = (g * ACROSS + a) * len;
                    (dots[g][a] + (bias + group_biases[g])).store_slice(&mut out[at..][..len]);
                }
            }
            start = end;
        }
    }

    /// Two RBF samples far from the centre may be near each other, and then their exponent is a
    /// small difference of large terms. Those are recomputed from the samples as given.
    fn redo_far_pairs(&self, batch: &Batch<T>, kernel: &Kernel, out: &mut [T]) {
        if self.far.is_empty() {
            return;
        }
        let stretch = kernel.stretch();
        for (index, vector) in &batch.far {
            let out = &mut out[index * self.lanes..][..self.lanes];
            let terms = (vector.columns.len() + 4) as f64;
            let doubt = -4.0 * T::EPSILON * terms * batch.biases[*index].wide();
            for (lane, sample) in &self.far {
                if out[*lane].wide() + doubt > NEGLIGIBLE_EXPONENT {
                    let mut squared_distance = 0.0;
                    for_each_difference(sample, vector, |_, step| {
                        squared_distance += (stretch * step).powi(2)
                    });
                    out[*lane] = T::of(kernel.bias(squared_distance));
                }
            }
        }
    }
}
