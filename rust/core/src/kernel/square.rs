//! Kernel values of a set of samples against itself, where symmetry can save half the work.

use super::gram::Scratch;
use super::sum::add_dots;
use super::{BATCH, Gram, add_weighted};
use crate::error::Result;
use crate::runtime::{Context, Real};

/// A value that costs more cycles than this is quicker to copy across the diagonal.
const MIRRORED_COST: f64 = 4.0;

impl Gram<'_> {
    /// Writes the kernel matrix of `samples` to the rows of `out`.
    pub fn fill_square<T: Real>(
        &self,
        samples: &[u32],
        out: Vec<&mut [T]>,
        context: Context<'_>,
    ) -> Result<()> {
        let context = context.for_work(samples.len().pow(2) as f64 * self.profile.value_cost);
        let references = self.references(samples, context)?;
        // A precomputed matrix may be a little asymmetric, and a block must agree with the updates.
        let is_mirrored = self.profile.value_cost > MIRRORED_COST && !self.profile.is_precomputed();
        let step = if samples.len() > 2048 { 256 } else { 128 };
        // A task has a stripe of columns. If mirrored, that ends at the diagonal, and the task has
        // the band of rows to the left of there too.
        let mut tasks: Vec<_> = samples
            .chunks(step)
            .map(|part| (part, Vec::with_capacity(out.len()), Vec::new()))
            .collect();
        for (index, row) in out.into_iter().enumerate() {
            let first = if is_mirrored { index / step + 1 } else { 0 };
            let (left, right) = row.split_at_mut(samples.len().min(first * step));
            tasks[first..]
                .iter_mut()
                .zip(right.chunks_mut(step))
                .for_each(|(task, part)| task.1.push(part));
            tasks[index / step].2.extend(is_mirrored.then_some(left));
        }
        let tasks = tasks.into_iter().rev();
        context.for_each(tasks, Scratch::default, |scratch, (part, mut stripe, mut band)| {
            let count = stripe.len() + band.len();
            self.for_each_block(
                (&references, count),
                part.into(),
                scratch,
                context,
                |vector, sample, stride, values| {
                    let len = stride.min(part.len() - sample);
                    for (row, values) in stripe.iter_mut().skip(vector).zip(values.chunks(stride)) {
                        row[sample..][..len].copy_from_slice(&values[..len]);
                    }
                    for (lane, row) in band.iter_mut().skip(sample).take(len).enumerate() {
                        let column = values.chunks_exact(stride).map(|values| values[lane]);
                        row[vector..].iter_mut().zip(column).for_each(|(out, value)| *out = value);
                    }
                },
            )
        })
    }

    /// As [`Gram::add_sums`] where the samples are the vectors, computing each pair once.
    pub fn add_symmetric_sums<T: Real>(
        &self,
        (vectors, weights): (&[u32], &[f64]),
        sums: &mut [f64],
        context: Context<'_>,
    ) -> Result<()> {
        // Bands end between batches and between panels, and are few: each has sums of its own.
        let band = vectors.len().div_ceil(256).next_multiple_of(4 * BATCH);
        if vectors.len() <= band {
            return self.add_sums::<T>((vectors, weights), vectors, sums, context);
        }
        let references = self.references::<T>(vectors, context)?;
        let mut mirrored = vec![Vec::new(); vectors.len().div_ceil(band)];
        let tasks = sums.chunks_mut(band).zip(&mut mirrored).enumerate().rev();
        context.for_each(tasks, Scratch::default, |scratch, (index, (sums, mirrored))| {
            let span = index * band..index * band + sums.len();
            mirrored.resize(span.start, 0.0);
            let samples = vectors[span.clone()].into();
            self.for_each_block(
                (&references, span.end),
                samples,
                scratch,
                context,
                |vector, sample, stride, values| {
                    let part = sample..sums.len().min(sample + stride);
                    let terms = values.chunks_exact(stride).zip(weights[vector..].iter().copied());
                    add_weighted(&mut sums[part.clone()], terms, context.simd);
                    let own_weights = &weights[span.start..][part];
                    let mirrored = mirrored.get_mut(vector..).unwrap_or_default();
                    add_dots(mirrored, values.chunks_exact(stride), own_weights, context.simd);
                },
            )
        })?;
        mirrored
            .iter()
            .for_each(|parts| sums.iter_mut().zip(parts).for_each(|(sum, part)| *sum += part));
        Ok(())
    }
}
