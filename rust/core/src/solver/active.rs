//! The samples' state, and shrinking: setting aside those that are unlikely to move again.
//!
//! Everything here splits by samples. With selection it is all of the solver that touches every
//! sample, and so the seam for threads and for machines.

use std::ops::Range;

use super::problem::{Levels, Problem, Variable};
use crate::error::Result;
use crate::kernel::{Cache, Gram};
use crate::runtime::{Context, Real};

/// Samples that one task scans.
pub(super) const SCAN_STEP: usize = 4096;
/// Rough processor cycles to scan one.
pub(super) const SCAN_COST: f64 = 12.0;

/// Samples set aside together.
struct Dropped {
    span: Range<usize>,
    /// The samples that stayed, with their coefficients at the time.
    snapshot: Vec<(u32, f64)>,
}

/// Changes of coefficients.
pub(super) struct Moves {
    pub positions: Vec<usize>,
    pub weights: Vec<f64>,
}

/// The samples of one problem. Their positions change; the active ones come first.
pub(super) struct ActiveSet<'a, 'm> {
    pub cache: Cache<'a, 'm>,
    /// By sample: its row of the kernel matrix, its position, and its coefficient b.
    pub rows: &'a [u32],
    pub positions: Vec<u32>,
    pub coefficients: Vec<f64>,
    /// By position: the sample, its row, and its entry of Kb.
    pub samples: Vec<u32>,
    pub order: Vec<u32>,
    pub fitted: Vec<f64>,
    pub len: usize,
    dropped: Vec<Dropped>,
}

impl<'a, 'm> ActiveSet<'a, 'm> {
    pub fn new(cache: Cache<'a, 'm>, rows: &'a [u32]) -> Self {
        let identity: Vec<u32> = (0..rows.len() as u32).collect();
        Self {
            cache,
            rows,
            positions: identity.clone(),
            coefficients: vec![0.0; rows.len()],
            samples: identity,
            order: rows.to_vec(),
            fitted: vec![0.0; rows.len()],
            len: rows.len(),
            dropped: Vec::new(),
        }
    }

    pub fn gram(&self) -> &'a Gram<'a> {
        self.cache.gram
    }

    /// Makes every sample active, with coefficient and entry of Kb from `state(sample)`.
    pub fn reset(&mut self, state: impl Fn(usize) -> (f64, f64)) {
        for (sample, &position) in self.positions.iter().enumerate() {
            (self.coefficients[sample], self.fitted[position as usize]) = state(sample);
        }
        self.len = self.rows.len();
        self.dropped.clear();
    }

    pub fn is_whole(&self) -> bool {
        self.dropped.is_empty()
    }

    pub fn fitted_of(&self, sample: u32) -> f64 {
        self.fitted[self.positions[sample as usize] as usize]
    }

    /// Maps runs of active positions in parallel.
    pub fn scan<R: Send>(
        &self,
        context: Context<'_>,
        map: impl Fn(Range<usize>) -> R + Sync,
    ) -> Vec<R> {
        context.for_work(self.len as f64 * SCAN_COST).map_ranges(self.len, SCAN_STEP, map)
    }

    /// Visits the variables at some positions, each with its index and gradient.
    #[inline]
    pub fn visit(
        &self,
        problem: &Problem,
        span: Range<usize>,
        mut visit: impl FnMut(usize, &Variable, f64),
    ) {
        for (&sample, &fitted) in self.samples[span.clone()].iter().zip(&self.fitted[span]) {
            for (half, variable) in problem.of_sample(sample).iter().enumerate() {
                visit(
                    sample as usize * problem.per_sample + half,
                    variable,
                    variable.gradient(fitted),
                );
            }
        }
    }

    pub fn levels(&self, problem: &Problem, context: Context<'_>) -> Levels {
        let parts = self.scan(context, |span| {
            let mut levels = Levels::NONE;
            self.visit(problem, span, |_, variable, gradient| levels.include(variable, gradient));
            levels
        });
        parts.into_iter().fold(Levels::NONE, Levels::merge)
    }

    /// What has changed since each of these samples had the coefficient beside it.
    pub fn moves_since(&self, before: impl Iterator<Item = (u32, f64)>) -> Moves {
        let changes =
            before.map(|(sample, old)| (sample as usize, self.coefficients[sample as usize] - old));
        let (positions, weights) = changes
            .filter(|change| change.1 != 0.0)
            .map(|(sample, step)| (self.positions[sample] as usize, step))
            .unzip();
        Moves { positions, weights }
    }

    /// Adds the effect of `moves` on the Kb of `samples` to `sums`, past the cache.
    pub fn add_effect<T: Real>(
        &self,
        moves: &Moves,
        samples: &[u32],
        sums: &mut [f64],
        context: Context<'_>,
    ) -> Result<()> {
        let vectors: Vec<u32> =
            moves.positions.iter().map(|&position| self.order[position]).collect();
        self.gram().add_sums::<T>((&vectors, &moves.weights), &self.rows_of(samples), sums, context)
    }

    fn rows_of(&self, samples: &[u32]) -> Vec<u32> {
        samples.iter().map(|&sample| self.rows[sample as usize]).collect()
    }

    /// Sorts `samples`, support vectors first, and returns their Kb computed afresh in float64.
    pub fn recompute(&self, samples: &mut [u32], context: Context<'_>) -> Result<Vec<f64>> {
        let is_zero = |sample: &u32| self.coefficients[*sample as usize] == 0.0;
        samples.sort_unstable_by_key(|sample| (is_zero(sample), *sample));
        let paired = if self.gram().is_summed_by_pairs() {
            samples.partition_point(|sample| !is_zero(sample))
        } else {
            0
        };
        let (supports, others) = samples.split_at(paired);
        let from_zero = |sample: u32| (sample, 0.0);
        let own = self.moves_since(supports.iter().copied().map(from_zero));
        let rest = (0..self.rows.len() as u32)
            .filter(|sample| !is_zero(sample) && supports.binary_search(sample).is_err());
        let mut fitted = vec![0.0; samples.len()];
        self.add_effect::<f64>(
            &self.moves_since(rest.map(from_zero)),
            samples,
            &mut fitted,
            context,
        )?;
        let (for_supports, for_others) = fitted.split_at_mut(supports.len());
        self.gram().add_symmetric_sums(
            (&self.rows_of(supports), &own.weights),
            for_supports,
            context,
        )?;
        self.add_effect::<f64>(&own, others, for_others, context)?;
        Ok(fitted)
    }

    /// Applies `moves` to Kb at some positions.
    pub fn update<T: Real>(
        &mut self,
        moves: &Moves,
        span: Range<usize>,
        context: Context<'_>,
    ) -> Result<()> {
        self.cache.add_sums::<T>(
            (&moves.positions, &moves.weights),
            &self.order,
            span,
            &mut self.fitted,
            context,
        )
    }

    /// Sets aside the samples whose variables are all `settled`, keeping the order of the rest.
    pub fn shrink<T: Real>(
        &mut self,
        problem: &Problem,
        settled: impl Fn(&Variable, f64) -> bool + Sync,
        context: Context<'_>,
    ) -> Result<()> {
        let parts = self.scan(context, |span| -> (Vec<u32>, Vec<u32>) {
            (span.start as u32..span.end as u32).partition(|&position| {
                let (sample, fitted) =
                    (self.samples[position as usize], self.fitted[position as usize]);
                !problem.of_sample(sample).iter().all(|v| settled(v, v.gradient(fitted)))
            })
        });
        let mut from: Vec<u32> = parts.iter().flat_map(|part| &part.0).copied().collect();
        let span = from.len()..self.len;
        from.extend(parts.iter().flat_map(|part| &part.1));

        permute(&mut self.samples, &from);
        permute(&mut self.order, &from);
        permute(&mut self.fitted, &from);
        for (position, &sample) in self.samples[..self.len].iter().enumerate() {
            self.positions[sample as usize] = position as u32;
        }
        self.len = span.start;
        let mut snapshot: Vec<_> = self.samples[..self.len]
            .iter()
            .map(|&sample| (sample, self.coefficients[sample as usize]))
            .collect();
        // Sums then run by sample, whatever the history of the positions.
        snapshot.sort_by_key(|entry| entry.0);
        self.dropped.push(Dropped { span: span.clone(), snapshot });
        self.cache.reorder::<T>(&from, &self.order[span], context)
    }

    /// Makes every sample active again. Each pays only for what has moved since it was set aside.
    pub fn restore<T: Real>(&mut self, context: Context<'_>) -> Result<()> {
        while let Some(Dropped { span, snapshot }) = self.dropped.pop() {
            let moves = self.moves_since(snapshot.into_iter());
            self.len = span.end;
            self.update::<T>(&moves, span, context)?;
        }
        Ok(())
    }

    /// Rough processor cycles that [`restore`](Self::restore) would take.
    pub fn restore_cost(&self) -> f64 {
        let cost = |dropped: &Dropped| {
            let moved = dropped
                .snapshot
                .iter()
                .filter(|(sample, old)| self.coefficients[*sample as usize] != *old);
            dropped.span.len() as f64 * (SCAN_COST + self.gram().sum_cost(moved.count()))
        };
        self.dropped.iter().map(cost).sum()
    }
}

fn permute<V: Copy>(values: &mut [V], from: &[u32]) {
    let moved: Vec<V> = from.iter().map(|&source| values[source as usize]).collect();
    values[..from.len()].copy_from_slice(&moved);
}
