//! The training set's kernel matrix as the solver sees it: never stored, evaluated on demand.

use super::pack::WIDEST_PANEL;
use super::{
    BATCH, Batch, Kernel, KernelKind, Origin, Panel, Profile, Rows, Shape, TileSpace, add_weighted,
};
use crate::data::{Samples, SparseRow};
use crate::error::Result;
use crate::runtime::{Context, Real, SimdLevel};

/// Samples that a typical kernel value is estimated from.
const PROBE: usize = 16;
/// Rough processor cycles that repay handing out a task.
const TASK_CYCLES: f64 = 1e5;
/// Values asked of a callback at once: enough to hide a call, few enough to interrupt.
const CALLED_BLOCK: usize = 1 << 18;
/// Values read from a precomputed matrix at once: few enough to stay in the processor's cache.
const READ_BLOCK: usize = 1 << 13;

enum Source<'a> {
    Features(Box<Rows>, Shape),
    /// Values from the caller, whose index for each of our rows is in `rows`.
    Given {
        samples: Samples<'a>,
        rows: &'a [u32],
        sensitivity: f64,
    },
}

pub(crate) struct Gram<'a> {
    source: Source<'a>,
    pub profile: Profile,
}

/// Reference vectors, ready to be evaluated against many samples.
pub(super) struct References<'a, T> {
    indices: &'a [u32],
    batches: Vec<Batch<T>>,
}

/// A task's working space.
#[derive(Default)]
pub(super) struct Scratch<T> {
    panel: Option<Panel<T>>,
    values: TileSpace<T>,
}

/// Samples, with their panels if those are kept from one call to the next.
#[derive(Clone, Copy)]
pub(super) struct Strip<'a, T> {
    pub samples: &'a [u32],
    pub panels: &'a [Panel<T>],
}

impl<'a, T> From<&'a [u32]> for Strip<'a, T> {
    fn from(samples: &'a [u32]) -> Self {
        Self { samples, panels: &[] }
    }
}

impl<'a> Gram<'a> {
    /// The kernel matrix of the listed samples, which become rows 0, 1, 2 and so on.
    pub fn new(
        (kernel, origin): (Kernel, Origin),
        samples: Samples<'a>,
        rows: &'a [u32],
        context: Context<'_>,
    ) -> Result<Self> {
        if kernel.kind != KernelKind::Precomputed {
            return Ok(Self::of_rows(
                Rows::new((kernel, origin), samples.features()?, rows, context)?,
                context,
            ));
        }
        let probe: Vec<u32> = probe(rows.len()).map(|index| rows[index as usize]).collect();
        let largest = samples.block(&probe, &probe)?.iter().fold(0.0, |a: f64, b| a.max(b.abs()));
        let source = Source::Given { samples, rows, sensitivity: largest.sqrt() };
        Ok(Self { source, profile: Profile::of_given(samples) })
    }

    pub fn of_rows(rows: Rows, context: Context<'_>) -> Self {
        let (shape, profile) = (Shape::for_rows(&rows, context.simd), Profile::of_rows(&rows));
        Self { source: Source::Features(Box::new(rows), shape), profile }
    }

    /// The encoded samples, unless kernel values are given.
    pub fn rows(&self) -> Option<&Rows> {
        match &self.source {
            Source::Features(rows, _) => Some(rows),
            Source::Given { .. } => None,
        }
    }

    pub fn into_rows(self) -> Option<Rows> {
        match self.source {
            Source::Features(rows, _) => Some(*rows),
            Source::Given { .. } => None,
        }
    }

    /// The rows of a linear kernel, whose weighted sums collapse into one vector.
    fn linear_rows(&self) -> Option<&Rows> {
        self.rows().filter(|rows| rows.encoder.frame.kernel.kind == KernelKind::Linear)
    }

    /// See [`Frame::moved_origin`](super::Frame::moved_origin).
    pub fn moved_origin(&self) -> Option<&SparseRow> {
        self.rows()?.encoder.frame.moved_origin()
    }

    /// Whether a solve in either precision may keep rows in the cache.
    pub fn may_be_cached(&self) -> bool {
        self.profile.at(true).is_worth_caching
    }

    /// See [`Profile::roundoff`].
    pub fn sensitivity(&self, row: u32) -> f64 {
        match &self.source {
            Source::Features(rows, _) => rows.sensitivity(row),
            Source::Given { sensitivity, .. } => *sensitivity,
        }
    }

    /// An estimate of the variance of `rows` in feature space.
    pub fn variance(&self, rows: &[u32], context: Context<'_>) -> Result<f64> {
        let probe: Vec<u32> = probe(rows.len()).map(|index| rows[index as usize]).collect();
        let size = probe.len();
        let mut block = vec![0.0; size * size];
        self.fill_square::<f64>(&probe, block.chunks_mut(size).collect(), context)?;
        let trace: f64 = block.iter().step_by(size + 1).sum();
        Ok((trace - block.iter().sum::<f64>() / size as f64).abs() / size as f64)
    }

    /// How many of the `samples` are worth a task of their own, when each meets this many vectors.
    fn task_size<T: Real>(&self, samples: usize, vectors: usize, simd: SimdLevel) -> usize {
        match &self.source {
            Source::Features(_, shape) => {
                let worthy = (TASK_CYCLES / self.profile.sum_cost(vectors)) as usize;
                worthy.clamp(1, WIDEST_PANEL).next_multiple_of(shape.lanes::<T>(simd))
            }
            Source::Given { samples: Samples::Matrix(_), .. } => (samples / 4).clamp(128, 4096),
            Source::Given { .. } => (CALLED_BLOCK / vectors.max(1)).max(64),
        }
    }

    pub(super) fn references<'r, T: Real>(
        &self,
        indices: &'r [u32],
        context: Context<'_>,
    ) -> Result<References<'r, T>> {
        let batches = match &self.source {
            Source::Features(rows, shape) => context
                .for_work(indices.len() as f64 * rows.density * 8.0)
                .try_map_ranges(indices.len(), BATCH, |part| {
                    Ok(Batch::new(rows, &indices[part], *shape))
                })?,
            Source::Given { .. } => Vec::new(),
        };
        Ok(References { indices, batches })
    }

    /// Calls `take(first vector, first sample, stride, values)` for blocks of kernel values that
    /// cover `samples` and at least the first `count` references. A block has `stride` values for
    /// each of its vectors, of which those past the last sample mean nothing. Each sample meets
    /// the vectors in order.
    pub(super) fn for_each_block<T: Real>(
        &self,
        (references, count): (&References<'_, T>, usize),
        Strip { samples, panels }: Strip<'_, T>,
        scratch: &mut Scratch<T>,
        context: Context<'_>,
        mut take: impl FnMut(usize, usize, usize, &[T]),
    ) -> Result<()> {
        if count == 0 || samples.is_empty() {
            return Ok(());
        }
        match &self.source {
            Source::Features(rows, shape) => {
                let lanes = shape.lanes::<T>(context.simd);
                for (p, part) in samples.chunks(lanes).enumerate() {
                    let panel = panels.get(p).unwrap_or_else(|| {
                        let panel = scratch
                            .panel
                            .get_or_insert_with(|| Panel::new(rows, *shape, context.simd));
                        panel.load(part.iter().map(|&sample| rows.row(sample)));
                        panel
                    });
                    for (b, batch) in references.batches[..count.div_ceil(BATCH)].iter().enumerate()
                    {
                        if b % 64 == 63 {
                            context.check()?;
                        }
                        let values = panel.evaluate(
                            batch,
                            &rows.encoder.frame.kernel,
                            &mut scratch.values,
                            context.simd,
                        );
                        take(b * BATCH, p * lanes, panel.lanes, values);
                    }
                }
            }
            Source::Given { samples: given, rows, .. } => {
                let theirs =
                    |ours: &[u32]| ours.iter().map(|&row| rows[row as usize]).collect::<Vec<_>>();
                let at_once = if self.profile.is_worth_caching { CALLED_BLOCK } else { READ_BLOCK };
                let (columns, step) = (theirs(samples), at_once.div_ceil(samples.len()));
                for (b, vectors) in references.indices[..count].chunks(step).enumerate() {
                    context.check()?;
                    let values = given.training_block(&theirs(vectors), &columns)?;
                    let values: Vec<T> = values.into_iter().map(T::of).collect();
                    take(b * step, 0, samples.len(), &values);
                }
            }
        }
        Ok(())
    }

    /// Writes K(`references[r]`, `samples[s]`) to `out[r][s]`, for as many references as `out` has rows.
    pub(super) fn write<T: Real>(
        &self,
        references: &References<'_, T>,
        samples: &[u32],
        out: &mut [&mut [T]],
        scratch: &mut Scratch<T>,
        context: Context<'_>,
    ) -> Result<()> {
        self.for_each_block(
            (references, out.len()),
            samples.into(),
            scratch,
            context,
            |vector, sample, stride, values| {
                let len = stride.min(samples.len() - sample);
                for (row, values) in out[vector..].iter_mut().zip(values.chunks(stride)) {
                    row[sample..][..len].copy_from_slice(&values[..len]);
                }
            },
        )
    }

    /// Panels of `samples` to keep, if they are small and loading them is a good part of an update.
    pub(super) fn panels<T: Real>(
        &self,
        samples: &[u32],
        context: Context<'_>,
    ) -> Result<Vec<Panel<T>>> {
        let Source::Features(rows, shape) = &self.source else { return Ok(Vec::new()) };
        if self.linear_rows().is_some() || rows.encoder.width as f64 > 6.0 * rows.density + 16.0 {
            return Ok(Vec::new());
        }
        let context = context.for_work(samples.len() as f64 * (20.0 + 3.0 * rows.density));
        context.try_map_ranges(samples.len(), shape.lanes::<T>(context.simd), |part| {
            let mut panel = Panel::new(rows, *shape, context.simd);
            panel.load(samples[part].iter().map(|&sample| rows.row(sample)));
            Ok(panel)
        })
    }

    /// Adds the sum over v of `weights[v]` K(`vectors[v]`, `samples[s]`) to `sums[s]`.
    pub fn add_sums<T: Real>(
        &self,
        terms: (&[u32], &[f64]),
        samples: &[u32],
        sums: &mut [f64],
        context: Context<'_>,
    ) -> Result<()> {
        self.add_to_strip::<T>(terms, samples.into(), sums, context)
    }

    pub(super) fn add_to_strip<T: Real>(
        &self,
        (vectors, weights): (&[u32], &[f64]),
        Strip { samples, panels }: Strip<'_, T>,
        sums: &mut [f64],
        context: Context<'_>,
    ) -> Result<()> {
        if vectors.is_empty() || samples.is_empty() {
            return Ok(());
        }
        let context = context.for_work(samples.len() as f64 * self.profile.sum_cost(vectors.len()));
        let step = self.task_size::<T>(samples.len(), vectors.len(), context.simd);
        let tasks = samples.chunks(step).zip(sums.chunks_mut(step));
        if let Some(rows) = self.linear_rows() {
            let w = rows.combine(vectors.iter().copied().zip(weights.iter().copied()), context);
            return context.for_each(
                tasks,
                || (),
                |(), (samples, sums)| {
                    for (&sample, sum) in samples.iter().zip(sums) {
                        *sum += rows.row(sample).dot(&w);
                    }
                    Ok(())
                },
            );
        }
        let references = (&self.references::<T>(vectors, context)?, vectors.len());
        context.for_each(tasks.enumerate(), Scratch::default, |scratch, (task, (samples, sums))| {
            let panels =
                panels.first().map_or(panels, |first| &panels[task * step / first.lanes..]);
            self.for_each_block(
                references,
                Strip { samples, panels },
                scratch,
                context,
                |vector, sample, stride, values| {
                    let terms = values.chunks_exact(stride).zip(weights[vector..].iter().copied());
                    add_weighted(
                        &mut sums[sample..samples.len().min(sample + stride)],
                        terms,
                        context.simd,
                    );
                },
            )
        })
    }
}

/// A few evenly spaced indices below `len`.
pub(crate) fn probe(len: usize) -> impl Iterator<Item = u32> {
    (0..len as u32).step_by(len.div_ceil(PROBE).max(1))
}
