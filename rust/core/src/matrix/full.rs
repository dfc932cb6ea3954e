//! All of K in float32, for fits that would come to compute most of it. Symmetry halves its cost,
//! each sample is packed once, and all subproblems share it.

use std::ops::Range;

use typed_index_collections::TiVec;

use super::{KernelMatrix, Order, Submatrix, rows_at};
use crate::data::{Position, Row};
use crate::error::Result;
use crate::kernel::{Gram, Terms};
use crate::runtime::{Context, add_weighted_rows};

/// Values in a line of memory, and the lines of each row in one task: enough to be read ahead.
const LINE: usize = 16;
const TASK_LINES: usize = 64;
/// Rows of a submatrix that one task copies.
const TASK_ROWS: usize = 16;

pub(super) struct FullMatrix<'a> {
    values: &'a [f32],
    /// For each row of K, its row and column in `values`.
    places: TiVec<Row, u32>,
}

impl<'a> FullMatrix<'a> {
    /// Computes K in `values`. `rows` lists every row, with those that will be read together adjacent.
    pub fn new(
        gram: &Gram<'_>,
        rows: &[Row],
        values: &'a mut [f32],
        context: Context<'_>,
    ) -> Result<Self> {
        gram.submatrix(rows, values.chunks_mut(rows.len()).collect(), context)?;
        let mut places = TiVec::from(vec![0; rows.len()]);
        rows.iter().zip(0..).for_each(|(&row, place)| places[row] = place);
        Ok(Self { values, places })
    }

    fn row(&self, row: Row) -> &[f32] {
        &self.values[self.places[row] as usize * self.places.len()..][..self.places.len()]
    }

    fn columns(&self, rows: &[Row]) -> Vec<usize> {
        rows.iter().map(|&row| self.places[row] as usize).collect()
    }
}

impl KernelMatrix for &FullMatrix<'_> {
    fn submatrix(
        &mut self,
        order: &Order,
        set: &[Position],
        out: &mut Submatrix,
        context: Context<'_>,
    ) -> Result<()> {
        let rows = rows_at(order, set);
        let columns = self.columns(&rows);
        let copy = |(): &mut (), (rows, out): (&[Row], &mut [f32])| {
            for (&row, out) in rows.iter().zip(out.chunks_mut(columns.len())) {
                let values = self.row(row);
                out.iter_mut().zip(&columns).for_each(|(out, &column)| *out = values[column]);
            }
            Ok(())
        };
        let tasks = rows.chunks(TASK_ROWS).zip(out.values().chunks_mut(TASK_ROWS * rows.len()));
        context.for_work(4.0 * rows.len().pow(2) as f64).for_each(tasks, || (), copy)
    }

    /// Sums every line of memory that holds a target, which is quicker than to pick values from it.
    fn add_product(
        &mut self,
        (vectors, weights): Terms<'_>,
        order: &Order,
        span: Range<usize>,
        sums: &mut [f64],
        context: Context<'_>,
    ) -> Result<()> {
        let (columns, sums) = (self.columns(&order.raw[span.clone()]), &mut sums[span]);
        let len = self.places.len();
        let (mut by_column, mut is_read) = (vec![0.0; len], vec![false; len.div_ceil(LINE)]);
        for (&column, &sum) in columns.iter().zip(&*sums) {
            (by_column[column], is_read[column / LINE]) = (sum, true);
        }
        let rows: Vec<&[f32]> = vectors.iter().map(|&vector| self.row(vector)).collect();
        let add = |(): &mut (), (task, (sums, is_read)): (usize, (&mut [f64], &[bool]))| {
            let mut start = 0;
            for run in is_read.chunk_by(|a, b| a == b) {
                let end = sums.len().min(start + run.len() * LINE);
                if run[0] {
                    add_weighted_rows(
                        &mut sums[start..end],
                        &rows,
                        task * TASK_LINES * LINE + start,
                        weights,
                        context.simd,
                    );
                }
                start = end;
            }
            Ok(())
        };
        let tasks = by_column.chunks_mut(TASK_LINES * LINE).zip(is_read.chunks(TASK_LINES));
        context.for_work((vectors.len() * columns.len()) as f64).for_each(
            tasks.enumerate(),
            || (),
            add,
        )?;
        sums.iter_mut().zip(columns).for_each(|(sum, column)| *sum = by_column[column]);
        Ok(())
    }
}
