//! K computed whenever it is needed, for rows so short that a cache would be no quicker.

use std::ops::Range;

use super::{KernelMatrix, Order, Submatrix, rows_at};
use crate::data::{Position, Row};
use crate::error::Result;
use crate::kernel::{Gram, Panel, Targets, Terms};
use crate::runtime::{Context, Real};

pub(super) struct RecomputedMatrix<'a, T> {
    gram: &'a Gram<'a>,
    /// The samples at the first `packed` positions, as the tile takes them.
    panels: Vec<Panel<T>>,
    packed: usize,
}

impl<'a, T> RecomputedMatrix<'a, T> {
    pub fn new(gram: &'a Gram<'a>) -> Self {
        Self { gram, panels: Vec::new(), packed: 0 }
    }
}

impl<T: Real> KernelMatrix for RecomputedMatrix<'_, T> {
    fn submatrix(
        &mut self,
        order: &Order,
        set: &[Position],
        out: &mut Submatrix,
        context: Context<'_>,
    ) -> Result<()> {
        out.compute(self.gram, &rows_at(order, set), context)
    }

    fn add_product(
        &mut self,
        terms: Terms<'_>,
        order: &Order,
        span: Range<usize>,
        sums: &mut [f64],
        context: Context<'_>,
    ) -> Result<()> {
        let (rows, is_prefix) = (&order.raw[span.clone()], span.start == 0);
        if is_prefix && self.packed < rows.len() && !terms.0.is_empty() {
            self.panels.clear();
            (self.panels, self.packed) = (self.gram.panels(rows, context)?, rows.len());
        }
        let targets = Targets { rows, panels: if is_prefix { &self.panels } else { &[] } };
        self.gram.add_product(terms, targets, &mut sums[span], context)
    }

    fn swap(&mut self, _: &[[Position; 2]], _: &[Row], _: Context<'_>) -> Result<()> {
        *self = Self::new(self.gram);
        Ok(())
    }
}
