//! Float64 kernel values of long rows, straight from the caller's matrices, a block of columns at a
//! time. For a few rows, to encode them first would take longer than their dot products do.

use std::ops::Range;

use fearless_simd::dispatch;

use super::probe;
use crate::data::{Index, Matrix, SampleId, SparseRow, all_finite, sum_of};
use crate::error::Result;
use crate::kernel::encode::FAR_NORM_TERM;
use crate::kernel::function::INTERLEAVE;
use crate::kernel::tile::Columns;
use crate::kernel::{
    Batch, DataShape, EncodedRow, Kernel, KernelKind, Panel, TileShape, TileSpace,
};
use crate::runtime::{Context, add_scaled, memory};

/// With fewer columns, or a lower share of non-zeros, encoding costs little (`arcene`).
const LEAST_COLUMNS: usize = 256;
const LEAST_FILLED: f64 = 1.0 / 3.0;
/// Columns at a time, so that a strip of a panel stays in the first-level cache.
const BLOCK_COLUMNS: usize = 256;
/// Small operands, so that little is computed above a diagonal. With more rows than the last number,
/// they are twice as large (`assays`).
const BATCH_ROWS: usize = 6;
const PANEL_ROWS: usize = 8;
const FEW_ROWS: usize = 256;
const DOT_PRODUCT: Kernel = Kernel { kind: KernelKind::Linear, gamma: 0.0, coef0: 0.0, degree: 0 };

/// Some rows of a matrix.
#[derive(Clone, Copy)]
pub(crate) struct Listed<'a>(pub &'a Matrix<'a>, pub &'a [SampleId]);

/// What a kernel makes of each row's own norm.
pub(crate) struct Norms {
    terms: Vec<f64>,
    /// See [`DataShape::roundoff`].
    pub error_scales: Vec<f64>,
}

/// The dot products of the rows of one list with those of another, or their terms from some of the
/// columns. Each panel of the first has a stripe, with a line of `lanes` values for each of the second.
pub(crate) struct DotProducts {
    lanes: usize,
    /// Whether the lists are the same, so that each stripe ends at the diagonal.
    is_triangle: bool,
    stripes: Vec<Vec<f64>>,
}

impl<'a> Listed<'a> {
    /// Whether the rows are long and have few zeros.
    pub fn are_long(self) -> bool {
        let (Self(matrix, ids), mut entries) = (self, SparseRow::default());
        matrix.columns() > LEAST_COLUMNS
            && probe(ids).step_by(6).all(|id| {
                matrix.read_row(id.get(), &mut entries);
                entries.values.len() as f64 >= LEAST_FILLED * matrix.columns() as f64
            })
    }

    /// Each row's dot product with itself.
    pub fn squared_norms(self, context: Context<'_>) -> Result<Vec<f64>> {
        let Self(matrix, ids) = self;
        let step = ((1 << 15) / matrix.columns().max(1)).max(1);
        let parts = context.try_map_ranges(ids.len(), step, |part| {
            let mut copy = Vec::new();
            let squared_norm = |id: &SampleId| {
                let row = matrix.whole_row(id.get(), &mut copy);
                dispatch!(context.simd.level, _ => sum_of(row, |value| value * value))
            };
            Ok(Vec::from_iter(ids[part].iter().map(squared_norm)))
        })?;
        Ok(parts.concat())
    }

    /// Some columns of each row, in place if they can be and otherwise in `copy`.
    fn block<'b>(self, columns: Range<usize>, copy: &'b mut Vec<f64>) -> Vec<&'b [f64]>
    where
        'a: 'b,
    {
        let Self(matrix, ids) = self;
        let in_place = ids.iter().map(|id| Some(&matrix.row_in_place(id.get())?[columns.clone()]));
        in_place.collect::<Option<_>>().unwrap_or_else(|| {
            copy.resize(ids.len() * columns.len(), 0.0);
            let rows = ids.iter().zip(copy.chunks_mut(columns.len()));
            rows.for_each(|(id, out)| matrix.spread_row(id.get(), columns.start, out));
            copy.chunks(columns.len()).collect()
        })
    }
}

impl Norms {
    /// `None` if rows with these squared norms would overflow, underflow or need centring.
    pub fn new(kernel: Kernel, squared_norms: &[f64]) -> Option<Self> {
        let scaled = squared_norms.iter().map(|it| kernel.input_scale().powi(2) * it);
        let (terms, error_scales): (Vec<f64>, Vec<f64>) =
            scaled.map(|it| (kernel.norm_term(it), kernel.error_scale(it))).unzip();
        let is_usable = all_finite(&terms)
            && error_scales.iter().all(|scale| (4.0 * scale * scale).is_finite())
            && squared_norms.iter().any(|&it| it > 1e-200)
            && !(kernel.traits().is_gaussian && terms.iter().any(|&it| it < FAR_NORM_TERM));
        is_usable.then_some(Self { terms, error_scales })
    }
}

impl DotProducts {
    /// Those of `rows` with `others`, or else with themselves. The fewer the rows, the more parts of
    /// the columns are summed side by side.
    pub fn new(rows: Listed<'_>, others: Option<Listed<'_>>, context: Context<'_>) -> Result<Self> {
        let (count, width, is_triangle) = (rows.1.len(), rows.0.columns(), others.is_none());
        let factor = if count > FEW_ROWS { 2 } else { 1 };
        let data = DataShape { width, density: width as f64, ..DataShape::default() };
        let shape = TileShape::choose(&data, context).with_lanes(factor * PANEL_ROWS);
        let lanes = shape.lanes::<f64>(context.simd);
        let lines = |index: usize| others.map_or(count.min((index + 1) * lanes), |it| it.1.len());
        let step = (4 * count).max(width / 64).next_multiple_of(BLOCK_COLUMNS);
        let parts = context.try_map_ranges(width, step, |columns| {
            let stripe = |index: usize| memory::zeros(lines(index) * lanes);
            let stripes = (0..count.div_ceil(lanes)).map(stripe).collect::<Result<_>>()?;
            let mut part = Self { lanes, is_triangle, stripes };
            let (mut copy, mut other_copy) = (Vec::new(), Vec::new());
            for first in columns.clone().step_by(BLOCK_COLUMNS) {
                let block = first..columns.end.min(first + BLOCK_COLUMNS);
                let others = others.map(|it| it.block(block.clone(), &mut other_copy));
                let rows = rows.block(block, &mut copy);
                let operands = [&rows[..], others.as_ref().unwrap_or(&rows)];
                part.add_block(operands, (shape, factor * BATCH_ROWS), context)?;
            }
            Ok(part)
        })?;
        let add = |mut sum: Self, part: Self| {
            let stripes = sum.stripes.iter_mut().zip(&part.stripes);
            stripes.for_each(|(sum, own)| add_scaled(sum, 1.0, own));
            sum
        };
        let empty = Self { lanes, is_triangle, stripes: Vec::new() };
        Ok(parts.into_iter().reduce(add).unwrap_or(empty))
    }

    fn add_block(
        &mut self,
        [rows, others]: [&[&[f64]]; 2],
        (shape, batch_rows): (TileShape, usize),
        context: Context<'_>,
    ) -> Result<()> {
        let (lanes, width) = (self.lanes, rows[0].len());
        let (columns, all) =
            (Columns { common: width, with_rare: None }, Vec::from_iter(0..width as u32));
        let operand = |values| EncodedRow { columns: &all, values, ..EncodedRow::default() };
        let context = context.for_work((rows.len() * others.len().max(64)) as f64);
        let batches = context.map_ranges(others.len(), batch_rows, |part| {
            Batch::<f64>::new(others[part].iter().copied().map(operand), columns, shape)
        });
        let scratch = || (Panel::new(columns, shape, context.simd), TileSpace::default());
        let tasks = self.stripes.iter_mut().zip(rows.chunks(lanes)).rev();
        context.for_each(tasks, scratch, |(panel, space), (stripe, rows)| {
            panel.load(rows.iter().copied().map(operand));
            let batches = &batches[..(stripe.len() / lanes).div_ceil(batch_rows)];
            panel.for_each_batch(batches, &DOT_PRODUCT, space, context, |batch, values| {
                let lines = stripe[batch * batch_rows * lanes..].chunks_mut(lanes);
                lines
                    .zip(values.chunks(panel.lanes))
                    .for_each(|(sums, own)| add_scaled(sums, 1.0, own));
            })
        })
    }

    pub fn get(&self, row: usize, other: usize) -> f64 {
        let (row, other) =
            if self.is_triangle && other > row { (other, row) } else { (row, other) };
        self.stripes[row / self.lanes][other * self.lanes + row % self.lanes]
    }

    /// The kernel's values, with a row for each of the first list.
    pub fn kernel_values(
        &self,
        kernel: Kernel,
        [rows, others]: [&Norms; 2],
        context: Context<'_>,
    ) -> Result<Vec<f64>> {
        let (len, factor) = (others.terms.len(), kernel.input_scale().powi(2));
        let mut values = memory::zeros(rows.terms.len() * len)?;
        let line = || vec![0.0; len.next_multiple_of(INTERLEAVE * 8)];
        let finish = |line: &mut Vec<f64>, (row, out): (usize, &mut [f64])| {
            for (other, (value, term)) in line.iter_mut().zip(&others.terms).enumerate() {
                *value = factor * self.get(row, other) + (term + rows.terms[row]);
            }
            line[len..].fill(0.0);
            dispatch!(context.simd.level, simd => kernel.outer(simd, line));
            out.copy_from_slice(&line[..len]);
            Ok(())
        };
        let context = context.for_work(4.0 * values.len() as f64);
        context.for_each(values.chunks_mut(len).enumerate(), line, finish)?;
        Ok(values)
    }
}
