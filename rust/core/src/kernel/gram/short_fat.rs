//! All of K at once for a short, fat X: few rows, and more columns than rows.
//!
//! Nearly every row is then a free support vector, which the float64 check would have to compute
//! anyway. So K comes from one symmetric float64 product XX', which reads X in place by blocks of
//! columns. Nothing is encoded, and nothing needs a second look.

use std::ops::Range;

use fearless_simd::dispatch;

use super::{Gram, Values, probe};
use crate::data::{Index, Matrix, SampleId, Samples, SparseRow, all_finite};
use crate::error::Result;
use crate::kernel::encode::FAR_NORM_TERM;
use crate::kernel::function::INTERLEAVE;
use crate::kernel::tile::Columns;
use crate::kernel::{
    Batch, DataShape, EncodedRow, Kernel, KernelKind, Panel, Source, TileShape, TileSpace,
};
use crate::runtime::{Context, Strategy, add_scaled, memory};

/// With more rows, a fit that has few support vectors would be quicker without all of K. With fewer
/// columns, or a lower share of non-zeros, encoding costs little (`arcene`).
const MOST_ROWS: usize = 2048;
/// The linear kernel's check costs little, so with more rows it gains by a coarser K.
const MOST_LINEAR_ROWS: usize = 512;
const LEAST_COLUMNS: usize = 256;
const LEAST_FILLED: f64 = 1.0 / 3.0;
/// Columns at a time, so that a strip of a panel stays in the first-level cache.
const BLOCK_COLUMNS: usize = 256;
/// Small operands, so that little is computed above the diagonal.
const BATCH_ROWS: usize = 12;
const PANEL_ROWS: usize = 16;
const DOT_PRODUCT: Kernel = Kernel { kind: KernelKind::Linear, gamma: 0.0, coef0: 0.0, degree: 0 };

/// The lower triangle of XX', or its terms from some of the columns. Each panel of rows has a
/// stripe, with a line of `lanes` values for each row up to its own last.
struct Triangle {
    lanes: usize,
    stripes: Vec<Vec<f64>>,
}

impl Triangle {
    fn get(&self, one: usize, other: usize) -> f64 {
        let (row, column) = (one.max(other), one.min(other));
        self.stripes[row / self.lanes][column * self.lanes + row % self.lanes]
    }
}

impl Gram<'static> {
    /// The kernel matrix of the listed samples, if they are short and fat and need no centring.
    pub fn of_short_fat(
        kernel: Kernel,
        samples: Samples<'_>,
        ids: &[SampleId],
        context: Context<'_>,
    ) -> Result<Option<Self>> {
        let is_product = kernel.traits().is_of_dot_product() && !kernel.traits().is_given;
        let (Samples::Matrix(matrix), true) = (samples, is_product) else {
            return Ok(None);
        };
        let (rows, width) = (ids.len(), matrix.columns());
        let most = if kernel.traits().is_linear { MOST_LINEAR_ROWS } else { MOST_ROWS };
        let is_fat = rows <= most && width > rows.max(LEAST_COLUMNS);
        if !context.choose(Strategy::ShortFatProduct, is_fat && is_filled(matrix, ids)) {
            return Ok(None);
        }
        let shape = DataShape {
            source: Source::Held,
            rows,
            width,
            density: width as f64,
            is_psd: kernel.is_psd() == Some(true),
            is_provisional: kernel.traits().is_linear,
            ..DataShape::default()
        };
        let dots = product(matrix, ids, TileShape::choose(&shape, context), context)?;
        let factor = kernel.input_scale().powi(2);
        let squared_norms = (0..rows).map(|row| factor * dots.get(row, row));
        let (norm_terms, error_scales): (Vec<f64>, Vec<f64>) =
            squared_norms.map(|it| (kernel.norm_term(it), kernel.error_scale(it))).unzip();
        let is_usable = all_finite(&norm_terms)
            && error_scales.iter().all(|scale| (4.0 * scale * scale).is_finite())
            && (0..rows).any(|row| dots.get(row, row) > 1e-200)
            && !(kernel.traits().is_gaussian && norm_terms.iter().any(|&it| it < FAR_NORM_TERM));
        if !is_usable {
            return Ok(None);
        }
        let mut values = memory::zeros(rows * rows)?;
        let line = || vec![0.0; rows.next_multiple_of(INTERLEAVE * 8)];
        let finish = |line: &mut Vec<f64>, (row, out): (usize, &mut [f64])| {
            for (column, (value, norm_term)) in line.iter_mut().zip(&norm_terms).enumerate() {
                *value = factor * dots.get(row, column) + (norm_term + norm_terms[row]);
            }
            line[rows..].fill(0.0);
            dispatch!(context.simd.level, simd => kernel.outer(simd, line));
            out.copy_from_slice(&line[..rows]);
            Ok(())
        };
        let tasks = values.chunks_mut(rows).enumerate();
        context.for_work(4.0 * (rows * rows) as f64).for_each(tasks, line, finish)?;
        context.record("in_held");
        Ok(Some(Self {
            values: Values::Held(Matrix::dense(rows, rows, values)?, error_scales),
            shape,
        }))
    }
}

fn is_filled(matrix: &Matrix<'_>, ids: &[SampleId]) -> bool {
    let mut entries = SparseRow::default();
    probe(ids).step_by(6).all(|id| {
        matrix.read_row(id.get(), &mut entries);
        entries.values.len() as f64 >= LEAST_FILLED * matrix.columns() as f64
    })
}

/// The fewer the rows, the more parts of the columns are summed side by side.
fn product(
    matrix: &Matrix<'_>,
    ids: &[SampleId],
    shape: TileShape,
    context: Context<'_>,
) -> Result<Triangle> {
    let (shape, width) = (shape.with_lanes(PANEL_ROWS), matrix.columns());
    let step = (4 * ids.len()).max(width / 64).next_multiple_of(BLOCK_COLUMNS);
    let parts = context.try_map_ranges(width, step, |columns| {
        let lanes = shape.lanes::<f64>(context.simd);
        let stripe = |index: usize| memory::zeros(((index + 1) * lanes).min(ids.len()) * lanes);
        let stripes = (0..ids.len().div_ceil(lanes)).map(stripe).collect::<Result<_>>()?;
        let (mut part, mut copy) = (Triangle { lanes, stripes }, Vec::new());
        for first in columns.clone().step_by(BLOCK_COLUMNS) {
            let block = first..columns.end.min(first + BLOCK_COLUMNS);
            add_block(&read_block(matrix, ids, block, &mut copy), shape, &mut part, context)?;
        }
        Ok(part)
    })?;
    let add = |mut sum: Triangle, part: Triangle| {
        sum.stripes.iter_mut().zip(&part.stripes).for_each(|(sum, own)| add_scaled(sum, 1.0, own));
        sum
    };
    Ok(parts.into_iter().reduce(add).unwrap_or(Triangle { lanes: 1, stripes: Vec::new() }))
}

/// Some columns of each row, in place if they can be and otherwise in `copy`.
fn read_block<'a>(
    matrix: &'a Matrix<'_>,
    ids: &[SampleId],
    columns: Range<usize>,
    copy: &'a mut Vec<f64>,
) -> Vec<&'a [f64]> {
    let in_place = ids.iter().map(|id| Some(&matrix.row_in_place(id.get())?[columns.clone()]));
    in_place.collect::<Option<_>>().unwrap_or_else(|| {
        copy.resize(ids.len() * columns.len(), 0.0);
        let rows = ids.iter().zip(copy.chunks_mut(columns.len()));
        rows.for_each(|(id, out)| matrix.spread_row(id.get(), columns.start, out));
        copy.chunks(columns.len()).collect()
    })
}

fn add_block(
    rows: &[&[f64]],
    shape: TileShape,
    Triangle { lanes, stripes }: &mut Triangle,
    context: Context<'_>,
) -> Result<()> {
    let (lanes, width) = (*lanes, rows[0].len());
    let (columns, all) =
        (Columns { common: width, with_rare: None }, Vec::from_iter(0..width as u32));
    let operands = |range: Range<usize>| {
        rows[range].iter().map(|values| EncodedRow {
            columns: &all,
            values,
            ..EncodedRow::default()
        })
    };
    let context = context.for_work(rows.len().pow(2) as f64);
    let batches = context.map_ranges(rows.len(), BATCH_ROWS, |part| {
        Batch::<f64>::new(operands(part), columns, shape)
    });
    let scratch = || (Panel::new(columns, shape, context.simd), TileSpace::default());
    let tasks = stripes.iter_mut().enumerate().rev();
    context.for_each(tasks, scratch, |(panel, space), (index, stripe)| {
        let end = rows.len().min((index + 1) * lanes);
        panel.load(operands(index * lanes..end));
        let batches = &batches[..end.div_ceil(BATCH_ROWS)];
        panel.for_each_batch(batches, &DOT_PRODUCT, space, context, |batch, values| {
            let lines = stripe[batch * BATCH_ROWS * lanes..].chunks_mut(lanes);
            lines
                .zip(values.chunks(panel.lanes))
                .for_each(|(sums, own)| add_scaled(sums, 1.0, own));
        })
    })
}
