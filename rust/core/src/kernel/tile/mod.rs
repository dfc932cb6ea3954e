//! The one hot loop: kernel values of a panel against a batch, for any precision and processor.
//!
//! An inner product is summed over the common columns in order and then the rare ones, and a zero adds
//! nothing. So a value is the same to the last bit whichever operand a sample is in, and whatever
//! lies beside it.

mod element;
mod operands;
mod postings;
mod shape;

pub(crate) use element::{Element, with_element};
use fearless_simd::{dispatch, prelude::*};
pub(crate) use operands::{BATCH, Batch, Columns, Panel};
use postings::{Lanes, Postings};
pub(crate) use shape::TileShape;
pub(super) use shape::WIDEST_PANEL;

use super::encode::for_each_pair;
use super::function::{INTERLEAVE, divide};
use super::{InnerProduct, Kernel};
use crate::error::Result;
use crate::runtime::{Aligned, Context, Real, SimdLevel, Vector};

/// The inner products as const parameters, which index [`InnerProduct::ALL`].
const DOT: usize = InnerProduct::Dot as usize;
const MINIMUM: usize = InnerProduct::Minimum as usize;
const SIGNED_MINIMUM: usize = InnerProduct::SignedMinimum as usize;
const HARMONIC_MEAN: usize = InnerProduct::HarmonicMean as usize;

/// The most lanes in a SIMD vector.
const WIDEST_VECTOR: usize = 16;
/// A Gaussian kernel's value below 2 to this power is negligible beside the diagonal's 1.
const NEGLIGIBLE_EXPONENT: f64 = -80.0;

/// The tile's working space.
#[derive(Default)]
pub(crate) struct TileSpace<T> {
    values: Aligned<T>,
    products: Lanes<T>,
}

impl<T: Real, E: Element<Real = T>> Panel<E> {
    /// Calls `visit` with each batch's index and kernel values: a row of `lanes` for each vector.
    pub fn for_each_batch(
        &self,
        batches: &[Batch<E>],
        kernel: &Kernel,
        space: &mut TileSpace<T>,
        context: Context<'_>,
        mut visit: impl FnMut(usize, &[T]),
    ) -> Result<()> {
        for (index, batch) in batches.iter().enumerate() {
            if index % 64 == 63 {
                context.check()?;
            }
            visit(index, self.evaluate(batch, kernel, space, context.simd));
        }
        Ok(())
    }

    fn evaluate<'o>(
        &self,
        batch: &Batch<E>,
        kernel: &Kernel,
        space: &'o mut TileSpace<T>,
        simd: SimdLevel,
    ) -> &'o [T] {
        let out = space.values.at_least(BATCH * self.lanes);
        let traits = kernel.traits();
        let arguments = match (traits.inner_product, self.shape.group, self.shape.across) {
            (InnerProduct::Minimum, _, 1) => Self::arguments::<MINIMUM, 1, 1>,
            (InnerProduct::Minimum, ..) => Self::arguments::<MINIMUM, 1, 8>,
            (InnerProduct::SignedMinimum, _, 1) => Self::arguments::<SIGNED_MINIMUM, 1, 1>,
            (InnerProduct::SignedMinimum, ..) => Self::arguments::<SIGNED_MINIMUM, 1, 8>,
            (InnerProduct::HarmonicMean, _, 1) => Self::arguments::<HARMONIC_MEAN, 1, 1>,
            (InnerProduct::HarmonicMean, ..) => Self::arguments::<HARMONIC_MEAN, 1, 8>,
            (InnerProduct::Dot, 1, 1) => Self::arguments::<DOT, 1, 1>,
            (InnerProduct::Dot, 1, _) => Self::arguments::<DOT, 1, 8>,
            (InnerProduct::Dot, 3, 1) => Self::arguments::<DOT, 3, 1>,
            (InnerProduct::Dot, 3, _) => Self::arguments::<DOT, 3, 4>,
            (InnerProduct::Dot, _, 1) => Self::arguments::<DOT, 6, 1>,
            (InnerProduct::Dot, _, 2) => Self::arguments::<DOT, 6, 2>,
            (InnerProduct::Dot, ..) => Self::arguments::<DOT, 6, 4>,
        };
        arguments(self, batch, out, &mut space.products, simd);
        if traits.is_ratio {
            let rows = out.chunks_exact_mut(self.lanes).zip(&batch.norm_terms);
            dispatch!(simd.level, simd => for (row, &own) in rows {
                divide(simd, row, &self.norm_terms, own);
            });
        }
        self.redo_far_pairs(batch, kernel, out);
        let values =
            &mut out[..(batch.len * self.lanes).next_multiple_of(INTERLEAVE * WIDEST_VECTOR)];
        dispatch!(simd.level, simd => kernel.outer(simd, values));
        &out[..batch.len * self.lanes]
    }

    fn arguments<const PRODUCT: usize, const GROUP: usize, const ACROSS: usize>(
        &self,
        batch: &Batch<E>,
        out: &mut [T],
        products: &mut Lanes<T>,
        simd: SimdLevel,
    ) {
        for first in (0..self.lanes).step_by(self.strip) {
            dispatch!(simd.level, simd => self.tile::<_, PRODUCT, GROUP, ACROSS>(simd, first, batch, out));
        }
        // Wide data has groups of one.
        if GROUP == 1
            && let Some(rare) = &self.rare
        {
            dispatch!(simd.level, _ => self.add_rare::<PRODUCT>(rare, batch, out, products));
        }
    }

    /// Writes `norm_term(u) + norm_term(v) + <u, v>` over the common columns for the strip whose lane is `first`,
    /// a block of registers at a time.
    #[inline(always)]
    fn tile<S: Simd, const PRODUCT: usize, const GROUP: usize, const ACROSS: usize>(
        &self,
        simd: S,
        first: usize,
        batch: &Batch<E>,
        out: &mut [T],
    ) {
        let len = Vector::<T, S>::LEN;
        let (lanes, norm_terms) = (ACROSS * len, &self.norm_terms[first..][..ACROSS * len]);
        let steps = &self.steps[first..][..lanes];
        let lines = &self.lines[first * self.strip_lines..][..lanes * self.strip_lines];
        let (elements, _) = batch.elements.as_chunks::<GROUP>();
        let groups =
            batch.norm_terms.as_chunks::<GROUP>().0.iter().zip(batch.steps.as_chunks::<GROUP>().0);
        let (mut start, stride) = (0, self.lanes);
        for ((&end, (group_norm_terms, group_steps)), out) in
            batch.ends.iter().zip(groups).zip(out.chunks_exact_mut(GROUP * stride))
        {
            let (mut sums, elements) = ([[E::zeros(simd); ACROSS]; GROUP], &elements[start..end]);
            // A group that has every line needs no look at their numbers.
            if GROUP > 1 && elements.len() == self.strip_lines {
                for (line, entries) in lines.chunks_exact(lanes).zip(elements) {
                    Self::add_line(simd, InnerProduct::ALL[PRODUCT], line, entries, &mut sums);
                }
            } else {
                for (&line, entries) in batch.lines[start..end].iter().zip(elements) {
                    let at = line as usize * lanes;
                    Self::add_line(
                        simd,
                        InnerProduct::ALL[PRODUCT],
                        &lines[at..at + lanes],
                        entries,
                        &mut sums,
                    );
                }
            }
            for g in 0..GROUP {
                let out = &mut out[g * stride + first..][..lanes];
                for a in 0..ACROSS {
                    let norm_term = Vector::<T, S>::from_slice(simd, &norm_terms[a * len..][..len]);
                    let dots = E::dots(simd, sums[g][a], &steps[a * len..][..len], group_steps[g]);
                    (dots + (norm_term + group_norm_terms[g]))
                        .store_slice(&mut out[a * len..][..len]);
                }
            }
            start = end;
        }
    }

    /// The shorter side stays in registers while the longer one passes through. Two short loops are
    /// sure to be unrolled, where one long one is not.
    #[inline(always)]
    fn add_line<S: Simd, const GROUP: usize, const ACROSS: usize>(
        simd: S,
        product: InnerProduct,
        line: &[E],
        entries: &[E; GROUP],
        sums: &mut [[E::Sums<S>; ACROSS]; GROUP],
    ) {
        let len = Vector::<T, S>::LEN;
        for outer in 0..GROUP.max(ACROSS) {
            for inner in 0..GROUP.min(ACROSS) {
                let (g, a) = if GROUP > ACROSS { (outer, inner) } else { (inner, outer) };
                sums[g][a] =
                    E::accumulate(simd, product, &line[a * len..][..len], entries[g], sums[g][a]);
            }
        }
    }

    #[inline(always)]
    fn add_rare<const PRODUCT: usize>(
        &self,
        rare: &Postings<T>,
        batch: &Batch<E>,
        out: &mut [T],
        products: &mut Lanes<T>,
    ) {
        let (mut start, (columns, values)) = (0, &batch.rare);
        for (&end, out) in batch.rare_ends.iter().zip(out.chunks_exact_mut(self.lanes)) {
            rare.add_products(
                InnerProduct::ALL[PRODUCT],
                (&columns[start..end], &values[start..end]),
                out,
                products,
            );
            start = end;
        }
    }

    /// With a Gaussian kernel, two samples far from the centre may be near each other, and then their exponent is a
    /// small difference of large terms. Those are recomputed from the samples as given.
    fn redo_far_pairs(&self, batch: &Batch<E>, kernel: &Kernel, out: &mut [T]) {
        if self.far.is_empty() {
            return;
        }
        let (input_scale, product) = (kernel.input_scale(), kernel.traits().inner_product);
        for (index, vector) in &batch.far {
            let out = &mut out[index * self.lanes..][..self.lanes];
            let terms = (vector.columns.len() + 4) as f64;
            let error = -4.0 * T::EPSILON * terms * batch.norm_terms[*index].wide();
            for (lane, sample) in &self.far {
                let exponent = out[*lane].wide();
                if exponent + error > NEGLIGIBLE_EXPONENT || !exponent.is_finite() {
                    let mut squared_distance = 0.0;
                    for_each_pair(sample, vector, |_, a, b| {
                        squared_distance += product.distance_term(input_scale, a, b)
                    });
                    out[*lane] = T::of(kernel.norm_term(squared_distance));
                }
            }
        }
    }
}
