//! Kernel values that symmetry lets one computation serve twice.

use super::{Gram, References, Scratch, Targets, Terms};
use crate::data::Row;
use crate::error::Result;
use crate::kernel::{BATCH, Element, Source};
use crate::runtime::{Context, Strategy, add_dots, add_scaled};

/// A value that costs more cycles than this is quicker to copy across the diagonal (`usps-poly`).
const MIRRORED_COST: f64 = 4.0;
/// The most bands in a symmetric product. Each has sums of its own.
const MOST_BANDS: usize = 256;
/// So has each part of a band.
const MOST_PARTS: usize = 16;

impl Gram<'_> {
    /// Writes K for these `rows` and the same columns.
    pub fn submatrix<E: Element>(
        &self,
        rows: &[Row],
        mut out: Vec<&mut [E::Real]>,
        context: Context<'_>,
    ) -> Result<()> {
        let cost = self.shape.value_cost();
        let context = context.for_work(rows.len().pow(2) as f64 * cost);
        let references = self.references::<E>(rows, context)?;
        // A precomputed matrix may be a little asymmetric, and must agree with the products.
        let is_mirrored = self.shape.source != Source::Matrix
            && context.choose(Strategy::MirroredSubmatrix, cost > MIRRORED_COST);
        if !is_mirrored {
            let (mut panels, all) = (Vec::new(), (&references, rows.len(), BATCH));
            self.pack(rows, &mut panels, context)?;
            context.count_bytes(rows.len().pow(2) * size_of::<E>());
            let targets = (Targets { rows, panels: &panels }, &mut Scratch::default());
            let bands = out.chunks_mut(BATCH);
            return self
                .for_each_part(all, targets, bands, context, |out, block| block.copy_to(out));
        }
        let step = if rows.len() > 2048 { 256 } else { 128 };
        // A task has a stripe of columns that ends at the diagonal, and the band of rows to the left
        // of there.
        let mut tasks: Vec<_> = rows
            .chunks(step)
            .map(|part| (part, Vec::with_capacity(out.len()), Vec::new()))
            .collect();
        for (index, row) in out.into_iter().enumerate() {
            let first = index / step + 1;
            let (left, right) = row.split_at_mut(rows.len().min(first * step));
            tasks[first..]
                .iter_mut()
                .zip(right.chunks_mut(step))
                .for_each(|(task, part)| task.1.push(part));
            tasks[index / step].2.push(left);
        }
        let tasks = tasks.into_iter().rev();
        context.for_each(tasks, Scratch::default, |scratch, (part, mut stripe, mut band)| {
            let count = stripe.len() + band.len();
            self.write_stripe(
                (&references, count),
                (part.into(), scratch),
                [&mut stripe, &mut band],
                context,
            )
        })
    }

    /// Writes K between the first `count` references and some targets. The `stripe` has a row for each
    /// of the first references, and the `band` has one for each target.
    fn write_stripe<E: Element>(
        &self,
        (references, count): (&References<E>, usize),
        targets: (Targets<'_, E>, &mut Scratch<E>),
        [stripe, band]: [&mut [&mut [E::Real]]; 2],
        context: Context<'_>,
    ) -> Result<()> {
        let step = self.part_size(targets.0.rows.len());
        context.count_bytes((stripe.len() + count) * targets.0.rows.len() * size_of::<E>());
        let mut stripes = stripe.chunks_mut(step);
        let part = |_| (stripes.next().unwrap_or_default(), Vec::with_capacity(band.len()));
        let mut parts = Vec::from_iter((0..count.div_ceil(step)).map(part));
        for row in band {
            parts.iter_mut().zip(row.chunks_mut(step)).for_each(|(part, own)| part.1.push(own));
        }
        let parts = parts.into_iter();
        self.for_each_part(
            (references, count, step),
            targets,
            parts,
            context,
            |(stripe, band), block| {
                block.copy_to(stripe);
                block.transpose_to(band);
            },
        )
    }

    /// Writes K between two sets of rows: with a row for each reference, and one for each target.
    pub fn write_between<E: Element>(
        &self,
        references: &References<E>,
        targets @ Targets { rows, .. }: Targets<'_, E>,
        [by_reference, by_target]: [&mut [E::Real]; 2],
        context: Context<'_>,
    ) -> Result<()> {
        const STEP: usize = 256;
        let count = references.rows.len();
        let context = context.for_work(by_target.len() as f64 * self.shape.value_cost());
        let bands = rows.chunks(STEP).zip(by_target.chunks_mut(STEP * count));
        let mut tasks: Vec<_> = bands.map(|band| (band, Vec::with_capacity(count))).collect();
        for row in by_reference.chunks_mut(rows.len()) {
            tasks.iter_mut().zip(row.chunks_mut(STEP)).for_each(|(task, part)| task.1.push(part));
        }
        let tasks = tasks.into_iter().enumerate();
        context.for_each(tasks, Scratch::default, |scratch, (task, ((rows, band), mut stripe))| {
            let mut band = Vec::from_iter(band.chunks_mut(count));
            let targets = targets.part(task * STEP..task * STEP + rows.len());
            self.write_stripe(
                (references, count),
                (targets, scratch),
                [&mut stripe, &mut band],
                context,
            )
        })
    }

    /// [`submatrix`](Self::submatrix) for a few rows, in float64.
    pub fn exact_submatrix(&self, rows: &[Row], context: Context<'_>) -> Result<Vec<f64>> {
        let mut values = vec![0.0; rows.len().pow(2)];
        self.submatrix::<f64>(rows, values.chunks_mut(rows.len()).collect(), context)?;
        Ok(values)
    }

    /// As [`Gram::add_product`] where the targets are the terms' own rows, computing each pair once.
    pub fn add_symmetric_product<E: Element>(
        &self,
        (rows, weights): Terms<'_>,
        sums: &mut [f64],
        context: Context<'_>,
    ) -> Result<()> {
        // Bands end between batches and between panels.
        let band = rows.len().div_ceil(MOST_BANDS).next_multiple_of(4 * BATCH);
        if rows.len() <= band || !context.choose(Strategy::SymmetricProduct, true) {
            return self.add_product::<E>((rows, weights), rows.into(), sums, context);
        }
        let references = self.references::<E>(rows, context)?;
        // What each band's targets add to the sums of the rows before them.
        let mut mirrored = vec![Vec::new(); rows.len().div_ceil(band)];
        let tasks = sums.chunks_mut(band).zip(&mut mirrored).enumerate().rev();
        context.for_each(tasks, Scratch::default, |scratch, (index, (sums, mirrored))| {
            let span = index * band..index * band + sums.len();
            let step =
                self.part_size(span.len()).max((span.end / MOST_PARTS).next_multiple_of(BATCH));
            mirrored.resize(span.start, 0.0);
            let mut before = mirrored.chunks_mut(step);
            let part = |first| {
                (&weights[first..], before.next().unwrap_or_default(), vec![0.0; span.len()])
            };
            let mut parts = Vec::from_iter((0..span.end).step_by(step).map(part));
            let (all, targets) =
                ((&references, span.end, step), (rows[span.clone()].into(), scratch));
            self.for_each_part(
                all,
                targets,
                parts.iter_mut(),
                context,
                |(own, mirrored, sums), block| {
                    block.add_to(sums, own, context.simd);
                    let mirrored = mirrored.get_mut(block.first_reference..).unwrap_or_default();
                    add_dots(
                        mirrored,
                        block.rows,
                        &weights[span.start..][block.targets],
                        context.simd,
                    );
                },
            )?;
            parts.iter().for_each(|part| add_scaled(sums, 1.0, &part.2));
            Ok(())
        })?;
        for parts in mirrored {
            sums.iter_mut().zip(parts).for_each(|(sum, part)| *sum += part);
        }
        Ok(())
    }
}
