//! Kernel values of a training set, computed on demand, unless they are all held or given.

mod blocks;
mod in_place;
mod int16_error_bound;
mod rbf_error_bound;
mod short_fat;
mod symmetric;

pub(crate) use blocks::{References, Scratch, Targets};
pub(crate) use in_place::{DotProducts, Listed, Norms};

use super::tile::WIDEST_PANEL;
use super::{DataShape, Element, EncodedRows, Kernel, Origin, Source, TileShape};
use crate::data::{Index, Matrix, Row, SampleId, Samples, SparseRow};
use crate::error::Result;
use crate::runtime::{Context, Real, SimdLevel, add_scaled};

/// Samples that a typical kernel value is estimated from.
const PROBE: usize = 16;
/// Rough processor cycles that repay handing out a task.
const TASK_CYCLES: f64 = 1e5;
/// Values asked of a callback at once: enough to hide a call, few enough to interrupt.
const CALLED_BLOCK: usize = 1 << 18;

/// A weighted sum of rows of K: the rows, and their weights.
pub(crate) type Terms<'a> = (&'a [Row], &'a [f64]);

enum Values<'a> {
    Computed(Box<EncodedRows>, TileShape),
    /// All of K, with each row's error scale.
    Held(Matrix<'static>, Vec<f64>),
    /// From the caller, who knows row r as `ids[r]`.
    Given {
        samples: Samples<'a>,
        ids: &'a [SampleId],
        error_scale: f64,
    },
}

/// The Gram matrix K.
pub(crate) struct Gram<'a> {
    values: Values<'a>,
    pub shape: DataShape,
}

impl<'a> Gram<'a> {
    /// The kernel matrix of the listed samples, which become rows 0, 1, 2 and so on.
    pub fn new(
        (kernel, origin): (Kernel, Origin),
        samples: Samples<'a>,
        ids: &'a [SampleId],
        context: Context<'_>,
    ) -> Result<Self> {
        if !kernel.traits().is_given {
            let rows = EncodedRows::new((kernel, origin), samples.features()?, ids, context)?;
            return Ok(Self::of_rows(rows, context));
        }
        let probe: Vec<u32> = probe(ids).map(|id| id.0).collect();
        let largest = samples.block(&probe, &probe)?.iter().fold(0.0, |a: f64, b| a.max(b.abs()));
        let source =
            if let Samples::Callback(_) = samples { Source::Callback } else { Source::Matrix };
        let shape = DataShape { source, rows: ids.len(), ..DataShape::default() };
        Ok(Self { values: Values::Given { samples, ids, error_scale: largest.sqrt() }, shape })
    }

    pub fn of_rows(rows: EncodedRows, context: Context<'_>) -> Self {
        let shape = rows.shape();
        Self { values: Values::Computed(Box::new(rows), TileShape::choose(&shape, context)), shape }
    }

    /// The encoded samples, unless kernel values are given.
    pub fn rows(&self) -> Option<&EncodedRows> {
        if let Values::Computed(rows, _) = &self.values { Some(rows) } else { None }
    }

    /// See [`Encoding::moved_origin`](super::Encoding::moved_origin).
    pub fn moved_origin(&self) -> Option<&SparseRow> {
        self.rows()?.encoder.encoding.moved_origin()
    }

    /// See [`DataShape::roundoff`].
    pub fn error_scale(&self, row: Row) -> f64 {
        match &self.values {
            Values::Computed(rows, _) => rows.error_scale(row),
            Values::Held(_, error_scales) => error_scales[row.get()],
            Values::Given { error_scale, .. } => *error_scale,
        }
    }

    /// An estimate of the variance of `rows` in feature space: the mean diagonal less the mean value.
    pub fn variance(&self, rows: &[Row], context: Context<'_>) -> Result<f64> {
        let probe: Vec<Row> = probe(rows).collect();
        let (size, block) = (probe.len(), self.exact_submatrix(&probe, context)?);
        let trace: f64 = block.iter().step_by(size + 1).sum();
        Ok((trace - block.iter().sum::<f64>() / size as f64).abs() / size as f64)
    }

    /// How many of the `targets` are worth a task of their own, when each meets so many `vectors`.
    fn task_size<T: Real>(&self, targets: usize, vectors: usize, simd: SimdLevel) -> usize {
        match &self.values {
            Values::Computed(_, tile) => {
                let worthy = (TASK_CYCLES / self.shape.sum_cost(vectors)) as usize;
                worthy.clamp(1, WIDEST_PANEL).next_multiple_of(tile.lanes::<T>(simd))
            }
            Values::Held(..) | Values::Given { samples: Samples::Matrix(_), .. } => {
                (targets / 32).clamp(256, 4096)
            }
            Values::Given { .. } => (CALLED_BLOCK / vectors.max(1)).max(64),
        }
    }

    /// Writes K(reference r, `targets[t]`) to `out[r][t]`, for as many references as `out` has rows.
    pub fn write_rows<E: Element>(
        &self,
        references: &References<E>,
        targets: Targets<'_, E>,
        out: &mut [&mut [E::Real]],
        scratch: &mut Scratch<E>,
        context: Context<'_>,
    ) -> Result<()> {
        let (count, step) = (out.len(), self.part_size(targets.rows.len()));
        let parts = out.chunks_mut(step);
        self.for_each_part(
            (references, count, step),
            (targets, scratch),
            parts,
            context,
            |out, block| block.copy_to(out),
        )
    }

    /// Adds the sum over the terms of weight x K(row, target t) to `sums[t]`.
    pub fn add_product<E: Element>(
        &self,
        (vectors, weights): Terms<'_>,
        targets @ Targets { rows, .. }: Targets<'_, E>,
        sums: &mut [f64],
        context: Context<'_>,
    ) -> Result<()> {
        if vectors.is_empty() || rows.is_empty() {
            return Ok(());
        }
        let packing = if targets.panels.is_empty() { self.shape.packing_cost() } else { 0.0 };
        let cost = packing + self.shape.sum_cost(vectors.len());
        let context = context.for_work(rows.len() as f64 * cost);
        let step = self.task_size::<E::Real>(rows.len(), vectors.len(), context.simd);
        let references = self.references::<E>(vectors, context)?;
        let row_bytes =
            self.rows().map_or(8 * vectors.len(), |it| size_of::<E>() * it.density as usize);
        let tasks = sums[..rows.len()].chunks_mut(step).enumerate();
        context.for_each(tasks, Scratch::default, |scratch, (task, sums)| {
            context.count_bytes(sums.len() * (16 + row_bytes));
            let targets = targets.part(task * step..task * step + sums.len());
            let (len, run) = (sums.len(), self.shape.summed_terms());
            let mut runs = vec![0.0; vectors.len().div_ceil(run) * len];
            self.for_each_part(
                (&references, vectors.len(), run),
                (targets, scratch),
                runs.chunks_mut(len).zip(weights.chunks(run)),
                context,
                |(sums, weights), block| block.add_to(sums, weights, context.simd),
            )?;
            runs.chunks(len).for_each(|run| add_scaled(sums, 1.0, run));
            Ok(())
        })
    }
}

/// A few evenly spaced items.
pub(crate) fn probe<V: Copy>(items: &[V]) -> impl Iterator<Item = V> {
    items.iter().copied().step_by(items.len().div_ceil(PROBE).max(1))
}
