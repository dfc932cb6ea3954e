//! K = XX' for the linear kernel. A product Kb is X(X'b), so its cost does not grow with the number
//! of terms.

use std::ops::Range;

use super::{KernelMatrix, Order, Submatrix, rows_at};
use crate::data::{Position, Row};
use crate::error::Result;
use crate::kernel::{Gram, Terms};
use crate::runtime::Context;

/// Rough processor cycles in one task.
const TASK_CYCLES: f64 = 1e5;

pub(super) struct LinearMatrix<'a>(pub &'a Gram<'a>);

impl LinearMatrix<'_> {
    /// Adds w.x to the sum of each of the `targets`, where w is the weighted sum of the terms.
    pub fn add_through_w(
        &self,
        (vectors, weights): Terms<'_>,
        targets: &[Row],
        sums: &mut [f64],
        context: Context<'_>,
    ) -> Result<()> {
        let Some(rows) = self.0.rows().filter(|_| !vectors.is_empty() && !targets.is_empty())
        else {
            return Ok(());
        };
        let w = rows.combine(vectors.iter().copied().zip(weights.iter().copied()), context);
        let cost = self.0.shape.dot_cost();
        let step = ((TASK_CYCLES / cost) as usize).clamp(16, 256);
        let add = |(): &mut (), (targets, sums): (&[Row], &mut [f64])| {
            context.count_bytes(targets.len() * (16 + 8 * rows.density as usize));
            targets
                .iter()
                .zip(sums)
                .for_each(|(&target, sum)| *sum += rows.row(target).dot(&w, &rows.encoder));
            Ok(())
        };
        let tasks = targets.chunks(step).zip(sums.chunks_mut(step));
        context.for_work(targets.len() as f64 * cost).for_each(tasks, || (), add)
    }
}

impl KernelMatrix for LinearMatrix<'_> {
    fn submatrix(
        &mut self,
        order: &Order,
        set: &[Position],
        out: &mut Submatrix,
        context: Context<'_>,
    ) -> Result<()> {
        out.compute(self.0, &rows_at(order, set), context)
    }

    fn add_product(
        &mut self,
        terms: Terms<'_>,
        order: &Order,
        span: Range<usize>,
        sums: &mut [f64],
        context: Context<'_>,
    ) -> Result<()> {
        self.add_through_w(terms, &order.raw[span.clone()], &mut sums[span], context)
    }
}
