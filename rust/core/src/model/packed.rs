//! A model's vectors as operands of the tile, and the kernel values between them and new samples.
//!
//! Usually the samples lie across the SIMD lanes, and the vectors are broadcast. One sample would
//! leave most lanes empty, so for a few the two trade places. The values are the same to the last bit.

use std::any::Any;
use std::ops::Range;
use std::sync::OnceLock;

use super::get_or_build;
use crate::error::Result;
use crate::kernel::{BATCH, Batch, Element, EncodedRows, Panel, RowBlock, TileShape, TileSpace};
use crate::runtime::{Context, Real, Strategy, memory};

/// The most samples for which the vectors go across the lanes (`mnist-one-row`).
const FEW_SAMPLES: usize = 4;
/// Panels in one task.
const TASK_PANELS: usize = 4;

type Slot = OnceLock<Box<dyn Any + Send + Sync>>;

/// Each form is made by its first use, in each precision. The SIMD level chooses the size of a group
/// and of a panel, and may differ from one call to the next.
#[derive(Default)]
pub(super) struct PackedVectors {
    by_group: [[Slot; TileShape::LARGEST_GROUP]; 3],
    by_log_lanes: [[Slot; 8]; 3],
}

/// The vectors in the form that suits one call.
pub(super) struct Operands<'a, E: Element> {
    pub rows: &'a EncodedRows,
    shape: TileShape,
    form: Form<'a, E>,
}

enum Form<'a, E: Element> {
    Batches(&'a [Batch<E>]),
    Panels(&'a [Panel<E>]),
}

/// A thread's buffers.
#[derive(Default)]
pub(super) struct Scratch<E: Element> {
    panel: Option<Panel<E>>,
    space: TileSpace<E::Real>,
}

impl PackedVectors {
    /// The `rows`, ready to meet so many `samples`.
    pub fn operands<'a, E: Element>(
        &'a self,
        rows: &'a EncodedRows,
        samples: usize,
        context: Context<'_>,
    ) -> Result<Operands<'a, E>> {
        let (columns, kind) = (rows.encoder.tile_columns(), E::KIND as usize);
        let members = |part: Range<usize>| part.map(|row| rows.operand::<E>(row.into()));
        // Each panel of wide data has a table of all the columns, which is too much to keep.
        let may_trade = !rows.encoder.is_wide() && samples <= BATCH && rows.len > 0;
        if may_trade && context.choose(Strategy::VectorPanels, samples <= FEW_SAMPLES) {
            let shape = TileShape::UNGROUPED;
            let lanes = shape.lanes::<E::Real>(context.simd);
            let slot = &self.by_log_lanes[kind][lanes.ilog2() as usize];
            let panels = pack(slot, (rows.len, lanes), context, |part| {
                let mut panel = Panel::new(columns, shape, context.simd);
                panel.load(members(part));
                panel
            });
            return Ok(Operands { rows, shape, form: Form::Panels(panels?) });
        }
        let shape = TileShape::choose(&rows.shape(), context);
        let shape = shape.narrowed_to::<E::Real>(samples, context);
        let slot = &self.by_group[kind][shape.group - 1];
        let batches = pack(slot, (rows.len, BATCH), context, |part| {
            Batch::new(members(part), columns, shape)
        });
        Ok(Operands { rows, shape, form: Form::Batches(batches?) })
    }
}

/// What `slot` holds: an operand for each `step` of `len` vectors.
fn pack<'a, V: Any + Send + Sync>(
    slot: &'a Slot,
    (len, step): (usize, usize),
    context: Context<'_>,
    operand: impl Fn(Range<usize>) -> V + Sync,
) -> Result<&'a [V]> {
    let all = get_or_build(slot, || {
        Ok(Box::new(context.try_map_ranges(len, step, |part| Ok(operand(part)))?))
    })?;
    Ok(all.downcast_ref::<Vec<V>>().map_or(&[], Vec::as_slice))
}

impl<T: Real, E: Element<Real = T>> Operands<'_, E> {
    /// How many samples to give [`for_each_batch`](Self::for_each_batch), for tasks of about a `share`.
    pub fn task_size(&self, share: usize, context: Context<'_>) -> usize {
        let lanes = self.shape.lanes::<T>(context.simd);
        match self.form {
            Form::Panels(_) => BATCH,
            // Wide data looks each rare column up once for a whole panel.
            Form::Batches(_) if self.rows.encoder.is_wide() => lanes,
            Form::Batches(_) => {
                share.next_multiple_of(self.shape.strip::<T>(context.simd)).min(lanes)
            }
        }
    }

    /// Calls `visit` for each [`BATCH`] of the vectors in turn, with its index, its kernel values
    /// against the `count` samples of `block`, and the length of each vector's row of those.
    pub fn for_each_batch(
        &self,
        (block, count): (&RowBlock, usize),
        Scratch { panel, space }: &mut Scratch<E>,
        context: Context<'_>,
        mut visit: impl FnMut(usize, &[T], usize),
    ) -> Result<()> {
        let (encoder, shape) = (&self.rows.encoder, self.shape);
        let (columns, kernel) = (encoder.tile_columns(), &encoder.encoding.kernel);
        let samples = (0..count).map(|index| E::row(block, index, encoder));
        match self.form {
            Form::Batches(batches) => {
                let panel = panel.get_or_insert_with(|| Panel::new(columns, shape, context.simd));
                panel.load(samples);
                let visit = |index: usize, values: &[T]| visit(index, values, panel.lanes);
                panel.for_each_batch(batches, kernel, space, context, visit)
            }
            Form::Panels(panels) => {
                let batch = [Batch::new(samples, columns, shape)];
                let (mut values, step) =
                    (memory::zeros(self.rows.len * count)?, shape.lanes::<T>(context.simd) * count);
                let tasks = panels.chunks(TASK_PANELS).zip(values.chunks_mut(TASK_PANELS * step));
                context.for_each(tasks, TileSpace::default, |space, (panels, out)| {
                    panels.iter().zip(out.chunks_mut(step)).try_for_each(|(panel, out)| {
                        panel.for_each_batch(&batch, kernel, space, context, |_, values| {
                            for (sample, row) in values.chunks(panel.lanes).enumerate() {
                                let column = out[sample..].iter_mut().step_by(count);
                                column.zip(row).for_each(|(out, &value)| *out = value);
                            }
                        })
                    })
                })?;
                values
                    .chunks(BATCH * count)
                    .enumerate()
                    .for_each(|(index, values)| visit(index, values, count));
                Ok(())
            }
        }
    }
}
