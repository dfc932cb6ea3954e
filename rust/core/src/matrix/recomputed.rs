//! K computed whenever it is needed, for rows so short that a cache would be no quicker.

use std::ops::Range;

use super::panels::KeptPanels;
use super::{KernelMatrix, Order, Submatrix, rows_at};
use crate::data::{Position, Row};
use crate::error::Result;
use crate::kernel::{Element, Gram, Terms};
use crate::runtime::Context;

pub(super) struct RecomputedMatrix<'a, E: Element> {
    gram: &'a Gram<'a>,
    panels: KeptPanels<E>,
}

impl<'a, E: Element> RecomputedMatrix<'a, E> {
    pub fn new(gram: &'a Gram<'a>) -> Self {
        Self { gram, panels: KeptPanels::default() }
    }
}

impl<E: Element> KernelMatrix for RecomputedMatrix<'_, E> {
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
        let targets =
            self.panels.targets(self.gram, (order, span.clone()), !terms.0.is_empty(), context)?;
        self.gram.add_product(terms, targets, &mut sums[span], context)
    }

    fn swap(&mut self, _: &[[Position; 2]], _: &[Row], _: Context<'_>) -> Result<()> {
        self.panels.forget();
        Ok(())
    }
}
