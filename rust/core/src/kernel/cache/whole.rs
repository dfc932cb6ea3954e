//! The whole kernel matrix in float32, for fits that would come to compute most of it. Symmetry
//! halves its cost, each sample is packed once, and all class pairs share it.

use std::sync::atomic::Ordering::Relaxed;

use bytemuck::cast_slice_mut;

use super::Pool;
use super::sweep::STREAMS;
use crate::error::Result;
use crate::kernel::{Gram, add_weighted};
use crate::runtime::Context;

/// Values in a line of memory, and the lines of each row in one task: enough to be read ahead.
const LINE: usize = 16;
const TASK_LINES: usize = 64;

pub(super) struct Whole<'m> {
    values: &'m [f32],
    /// For each row of the [`Gram`], its row and column here.
    places: Vec<u32>,
}

impl Pool<'_> {
    /// Computes the whole matrix, if it suits float32 and there is room. `order` lists every row,
    /// with those that will be read together side by side.
    pub fn hold_whole(&self, gram: &Gram<'_>, order: &[u32], context: Context<'_>) -> Result<()> {
        let suits = gram.may_be_cached() && gram.profile.at(true).suits_float32;
        if !suits || self.is_claimed.swap(true, Relaxed) {
            return Ok(());
        }
        let len = order.len();
        let bytes = len.saturating_mul(len).saturating_mul(size_of::<f32>());
        let Some(bytes) = self.take(bytes) else { return Ok(()) };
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

    fn columns(&self, samples: &[u32]) -> Vec<usize> {
        samples.iter().map(|&sample| self.places[sample as usize] as usize).collect()
    }

    /// Writes the kernel matrix of `samples`.
    pub fn block(&self, samples: &[u32], out: &mut [f32], context: Context<'_>) -> Result<()> {
        let (columns, context) = (self.columns(samples), context.for_work(4.0 * out.len() as f64));
        let tasks = samples.chunks(16).zip(out.chunks_mut(16 * samples.len()));
        context.for_each(
            tasks,
            || (),
            |(), (vectors, out)| {
                for (&vector, out) in vectors.iter().zip(out.chunks_mut(columns.len())) {
                    let row = self.row(vector);
                    out.iter_mut().zip(&columns).for_each(|(out, &column)| *out = row[column]);
                }
                Ok(())
            },
        )
    }

    /// As [`Gram::add_sums`]. To sum a whole line of memory is quicker than to pick values from it.
    pub fn add_sums(
        &self,
        (vectors, weights): (&[u32], &[f64]),
        samples: &[u32],
        sums: &mut [f64],
        context: Context<'_>,
    ) -> Result<()> {
        let (columns, len) = (self.columns(samples), self.places.len());
        let (mut by_column, mut is_read) = (vec![0.0; len], vec![false; len.div_ceil(LINE)]);
        for (&column, &sum) in columns.iter().zip(&*sums) {
            (by_column[column], is_read[column / LINE]) = (sum, true);
        }
        let rows: Vec<&[f32]> = vectors.iter().map(|&vector| self.row(vector)).collect();
        let tasks = by_column.chunks_mut(TASK_LINES * LINE).zip(is_read.chunks(TASK_LINES));
        let context = context.for_work((vectors.len() * samples.len()) as f64);
        context.for_each(
            tasks.enumerate(),
            || (),
            |(), (task, (sums, is_read))| {
                let mut end = 0;
                for run in is_read.chunk_by(|a, b| a == b) {
                    let start = end;
                    end = sums.len().min(start + run.len() * LINE);
                    let groups =
                        rows.chunks(STREAMS).zip(weights.chunks(STREAMS)).take_while(|_| run[0]);
                    for (rows, weights) in groups {
                        let rows = rows.iter().map(|row| &row[task * TASK_LINES * LINE + start..]);
                        add_weighted(
                            &mut sums[start..end],
                            rows.zip(weights.iter().copied()),
                            context.simd,
                        );
                    }
                }
                Ok(())
            },
        )?;
        sums.iter_mut().zip(columns).for_each(|(sum, column)| *sum = by_column[column]);
        Ok(())
    }
}
