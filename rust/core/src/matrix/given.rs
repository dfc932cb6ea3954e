//! K as the caller's precomputed matrix, read in place and in float64.

use std::ops::Range;

use super::{KernelMatrix, Order, Submatrix, rows_at};
use crate::data::Position;
use crate::error::Result;
use crate::kernel::{Gram, Terms};
use crate::runtime::Context;

pub(super) struct GivenMatrix<'a>(pub &'a Gram<'a>);

impl KernelMatrix for GivenMatrix<'_> {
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
        self.0.add_product::<f64>(terms, order.raw[span.clone()].into(), &mut sums[span], context)
    }
}
