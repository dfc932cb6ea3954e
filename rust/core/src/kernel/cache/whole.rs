//! The whole kernel matrix in float32, for fits that would come to compute most of it. Symmetry
//! halves its cost, each sample is packed once, and all class pairs share it.

use std::sync::atomic::Ordering::Relaxed;

use bytemuck::cast_slice_mut;

use super::Pool;
use super::sweep::STREAMS;
use crate::error::Result;
use crate::kernel::{Gram, add_weighted};
use crate::runtime::Context;

/// Samples in one task of a sum: runs long enough to be read ahead.
const TASK_SAMPLES: usize = 1024;

pub(super) struct Whole<'m> {
    values: &'m [f32],
    /// For each row of the [`Gram`], its row and column here.
    places: Vec<u32>,
}

impl Pool<'_> {
    /// Computes the whole matrix, if it suits float32 and there is room. `order` lists every row,
    /// with those that will be read together side by side.
    pub fn hold_whole(&self, gram: &Gram<'_>, order: &[u32], context: Context<'_>) -> Result<()> {
        let suits = gram.profile.is_worth_caching && gram.profile.suits_float32;
        if !suits || self.is_claimed.swap(true, Relaxed) {
            return Ok(());
        }
        let len = order.len();
        let Some(bytes) = self.take(len * len * size_of::<f32>()) else { return Ok(()) };
        let values = &mut cast_slice_mut(bytes)[..len * len];
        gram.fill_square(order, values.chunks_mut(len).collect(), context)?;
        let mut places = vec![0; len];
        order.iter().zip(0..).for_each(|(&row, place)| places[row as usize] = place);
        self.whole.get_or_init(|| Whole { values, places });
        Ok(())
    }
}

impl Whole<'_> {
    /// Other machines' samples have no row.
    pub fn covers(&self, vectors: &[u32]) -> bool {
        vectors.iter().all(|&vector| (vector as usize) < self.places.len())
    }

    fn row(&self, vector: u32) -> &[f32] {
        &self.values[self.places[vector as usize] as usize * self.places.len()..]
            [..self.places.len()]
    }

    fn columns(&self, samples: &[u32]) -> Vec<u32> {
        samples.iter().map(|&sample| self.places[sample as usize]).collect()
    }

    fn gather(&self, vectors: &[u32], columns: &[u32], out: &mut [f32]) {
        for (&vector, out) in vectors.iter().zip(out.chunks_mut(columns.len())) {
            let row = self.row(vector);
            out.iter_mut().zip(columns).for_each(|(out, &column)| *out = row[column as usize]);
        }
    }

    /// Writes the kernel matrix of `samples`.
    pub fn block(&self, samples: &[u32], out: &mut [f32], context: Context<'_>) -> Result<()> {
        let (columns, context) = (self.columns(samples), context.for_work(4.0 * out.len() as f64));
        let tasks = samples.chunks(16).zip(out.chunks_mut(16 * samples.len()));
        context.for_each(
            tasks,
            || (),
            |(), (vectors, out)| {
                self.gather(vectors, &columns, out);
                Ok(())
            },
        )
    }

    /// As [`Gram::add_sums`].
    pub fn add_sums(
        &self,
        (vectors, weights): (&[u32], &[f64]),
        samples: &[u32],
        sums: &mut [f64],
        context: Context<'_>,
    ) -> Result<()> {
        let context = context.for_work((vectors.len() * samples.len()) as f64);
        let tasks = samples.chunks(TASK_SAMPLES).zip(sums.chunks_mut(TASK_SAMPLES));
        context.for_each(tasks, Vec::new, |staged, (samples, sums)| {
            let columns = self.columns(samples);
            let is_run = columns.windows(2).all(|pair| pair[0] + 1 == pair[1]);
            staged.resize(STREAMS * columns.len(), 0.0);
            for (vectors, weights) in vectors.chunks(STREAMS).zip(weights.chunks(STREAMS)) {
                let weights = weights.iter().copied();
                if is_run {
                    let rows =
                        vectors.iter().map(|&vector| &self.row(vector)[columns[0] as usize..]);
                    add_weighted(sums, rows.zip(weights), context.simd);
                } else {
                    self.gather(vectors, &columns, staged);
                    add_weighted(sums, staged.chunks(columns.len()).zip(weights), context.simd);
                }
            }
            Ok(())
        })
    }
}
