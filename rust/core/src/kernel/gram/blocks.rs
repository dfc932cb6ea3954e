//! Packing rows of K as the tile's operands, and visiting their kernel values a block at a time.

use std::ops::Range;

use super::{CALLED_BLOCK, Gram, TASK_CYCLES, Values};
use crate::data::{Index, Row, Samples};
use crate::error::Result;
use crate::kernel::{BATCH, Batch, Element, Panel, Source, TileSpace};
use crate::runtime::{Context, Real, SimdLevel, Strategy, add_weighted};

/// The fewest references in a part of a task, which reads all the task's panels. Those of wide data
/// are larger.
const PART_REFERENCES: [usize; 2] = [BATCH, 4 * BATCH];
/// Values read from a precomputed matrix at once: few enough to stay in the processor's cache.
const READ_BLOCK: usize = 1 << 13;

/// Rows of K, ready to be evaluated against many targets.
pub(crate) struct References<E: Element> {
    pub(super) rows: Vec<Row>,
    batches: Vec<Batch<E>>,
}

/// Columns of K, with their panels if those are kept from one call to the next.
#[derive(Clone, Copy)]
pub(crate) struct Targets<'a, E: Element> {
    pub rows: &'a [Row],
    pub panels: &'a [Panel<E>],
}

impl<'a, E: Element> From<&'a [Row]> for Targets<'a, E> {
    fn from(rows: &'a [Row]) -> Self {
        Self { rows, panels: &[] }
    }
}

impl<E: Element> Targets<'_, E> {
    /// Some of them. The first is at the start of a panel.
    pub fn part(self, range: Range<usize>) -> Self {
        let panels =
            self.panels.first().map_or(self.panels, |it| &self.panels[range.start / it.lanes..]);
        Self { rows: &self.rows[range], panels }
    }
}

/// A task's working space.
#[derive(Default)]
pub(crate) struct Scratch<E: Element> {
    panels: Vec<Panel<E>>,
    values: TileSpace<E::Real>,
}

/// Kernel values of consecutive references against consecutive targets.
pub(super) struct Block<'a, T> {
    pub first_reference: usize,
    pub targets: Range<usize>,
    /// A row for each reference. Those may be longer than the targets.
    pub rows: std::slice::ChunksExact<'a, T>,
}

impl Gram<'_> {
    pub fn references<E: Element>(
        &self,
        rows: &[Row],
        context: Context<'_>,
    ) -> Result<References<E>> {
        let Values::Computed(encoded, tile) = &self.values else {
            return Ok(References { rows: rows.to_vec(), batches: Vec::new() });
        };
        let context = context.for_work(rows.len() as f64 * 2.0 * self.shape.packing_cost());
        let batches = context.try_map_ranges(rows.len(), BATCH, |part| {
            let members = rows[part].iter().map(|&row| encoded.operand::<E>(row));
            Ok(Batch::new(members, encoded.encoder.tile_columns(), *tile))
        })?;
        Ok(References { rows: rows.to_vec(), batches })
    }

    /// Packs `targets` in panels to keep, if they are small and packing is a good part of a product.
    pub fn load_panels<E: Element>(
        &self,
        targets: &[Row],
        panels: &mut Vec<Panel<E>>,
        context: Context<'_>,
    ) -> Result<()> {
        let is_small = || self.shape.width as f64 <= 6.0 * self.shape.density + 16.0;
        match self.rows().is_some() && context.choose(Strategy::KeptPanels, is_small()) {
            true => self.pack(targets, panels, context),
            false => Ok(()),
        }
    }

    pub(super) fn pack<E: Element>(
        &self,
        targets: &[Row],
        panels: &mut Vec<Panel<E>>,
        context: Context<'_>,
    ) -> Result<()> {
        let Values::Computed(rows, tile) = &self.values else { return Ok(()) };
        let density = self.shape.density;
        context.count_bytes(targets.len() * (8 + size_of::<E>()) * density as usize);
        let parts = targets.chunks(tile.lanes::<E::Real>(context.simd));
        let new = || Panel::new(rows.encoder.tile_columns(), *tile, context.simd);
        panels.resize_with(parts.len(), new);
        let load = |(): &mut (), (part, panel): (&[Row], &mut Panel<E>)| {
            panel.load(part.iter().map(|&target| rows.operand::<E>(target)));
            Ok(())
        };
        let context = context.for_work(targets.len() as f64 * self.shape.packing_cost());
        context.for_each(parts.zip(panels), || (), load)
    }

    /// How many references are worth a part of their own in a task of so many `targets`.
    pub(super) fn part_size(&self, targets: usize) -> usize {
        if self.shape.source == Source::Callback {
            return u32::MAX as usize;
        }
        let worthy = (TASK_CYCLES / self.shape.sum_cost(targets)) as usize;
        worthy.max(PART_REFERENCES[usize::from(self.shape.is_wide)]).next_multiple_of(BATCH)
    }

    /// Splits a task by its first `count` references, `step` to each of the `parts`, so that threads
    /// without a task can help. A block's first reference is counted from that of its part.
    pub(super) fn for_each_part<E: Element, Part: Send>(
        &self,
        (references, count, step): (&References<E>, usize, usize),
        (mut targets, scratch): (Targets<'_, E>, &mut Scratch<E>),
        mut parts: impl ExactSizeIterator<Item = Part> + Send,
        context: Context<'_>,
        visit: impl Fn(&mut Part, Block<'_, E::Real>) + Sync,
    ) -> Result<()> {
        if count <= step {
            let Some(mut part) = parts.next() else { return Ok(()) };
            let visit = |block: Block<'_, E::Real>| visit(&mut part, block);
            return self.for_each_block((references, 0..count), targets, scratch, context, visit);
        }
        if targets.panels.is_empty() {
            self.pack(targets.rows, &mut scratch.panels, context.for_work(0.0))?;
            targets.panels = &scratch.panels;
        }
        let tasks = parts.enumerate();
        context.untracked().for_each(tasks, Scratch::default, |scratch, (index, mut part)| {
            let range = index * step..count.min((index + 1) * step);
            let visit = |block: Block<'_, E::Real>| visit(&mut part, block);
            self.for_each_block((references, range), targets, scratch, context, visit)
        })
    }

    /// Visits blocks that cover the targets and at least this range of the references, which starts
    /// a batch and is where they are counted from. Each target meets the references in order.
    pub(super) fn for_each_block<E: Element>(
        &self,
        (references, range): (&References<E>, Range<usize>),
        Targets { rows: targets, panels }: Targets<'_, E>,
        scratch: &mut Scratch<E>,
        context: Context<'_>,
        mut visit: impl FnMut(Block<'_, E::Real>),
    ) -> Result<()> {
        if range.is_empty() || targets.is_empty() {
            return Ok(());
        }
        let Values::Computed(rows, tile) = &self.values else {
            return self.read_blocks(&references.rows[range], targets, context, visit);
        };
        let (lanes, kernel) = (tile.lanes::<E::Real>(context.simd), &rows.encoder.encoding.kernel);
        let batches = &references.batches[range.start / BATCH..range.end.div_ceil(BATCH)];
        for (p, part) in targets.chunks(lanes).enumerate() {
            let panel = panels.get(p).unwrap_or_else(|| {
                let new = || Panel::new(rows.encoder.tile_columns(), *tile, context.simd);
                scratch.panels.resize_with(scratch.panels.len().max(1), new);
                let panel = &mut scratch.panels[0];
                panel.load(part.iter().map(|&target| rows.operand::<E>(target)));
                panel
            });
            panel.for_each_batch(batches, kernel, &mut scratch.values, context, |b, values| {
                let (targets, rows) =
                    (p * lanes..p * lanes + part.len(), values.chunks_exact(panel.lanes));
                visit(Block { first_reference: b * BATCH, targets, rows });
            })?;
        }
        Ok(())
    }

    /// The same for values that are held or given.
    fn read_blocks<T: Real>(
        &self,
        references: &[Row],
        targets: &[Row],
        context: Context<'_>,
        mut visit: impl FnMut(Block<'_, T>),
    ) -> Result<()> {
        let (samples, ids) = match &self.values {
            Values::Given { samples, ids, .. } => (*samples, Some(ids)),
            Values::Held(matrix, _) => (Samples::Matrix(matrix), None),
            Values::Computed(..) => return Ok(()),
        };
        let id_of = |row: &Row| ids.map_or(row.0, |ids| ids[row.get()].0);
        let at_once = if self.shape.source == Source::Callback { CALLED_BLOCK } else { READ_BLOCK };
        let (columns, step) =
            (Vec::from_iter(targets.iter().map(id_of)), at_once.div_ceil(targets.len()));
        for (b, rows) in references.chunks(step).enumerate() {
            context.check()?;
            let values =
                samples.training_block(&Vec::from_iter(rows.iter().map(id_of)), &columns)?;
            let values = Vec::from_iter(values.into_iter().map(T::of));
            let rows = values.chunks_exact(targets.len());
            visit(Block { first_reference: b * step, targets: 0..targets.len(), rows });
        }
        Ok(())
    }
}

impl<T: Real> Block<'_, T> {
    /// Writes it into a matrix that has a row for each of the first references.
    pub fn copy_to(&self, out: &mut [&mut [T]]) {
        for (out, row) in out.iter_mut().skip(self.first_reference).zip(self.rows.clone()) {
            out[self.targets.clone()].copy_from_slice(&row[..self.targets.len()]);
        }
    }

    /// Writes it into a matrix that has a row for each target.
    pub fn transpose_to(&self, out: &mut [&mut [T]]) {
        let own = out.iter_mut().skip(self.targets.start).take(self.targets.len());
        for (lane, out) in own.enumerate() {
            let column = self.rows.clone().map(|row| row[lane]);
            out[self.first_reference..].iter_mut().zip(column).for_each(|(out, it)| *out = it);
        }
    }

    /// Adds its rows to the targets' `sums`, with the references' `weights`.
    pub fn add_to(&self, sums: &mut [f64], weights: &[f64], simd: SimdLevel) {
        let terms = self.rows.clone().zip(weights[self.first_reference..].iter().copied());
        add_weighted(&mut sums[self.targets.clone()], terms, simd);
    }
}
