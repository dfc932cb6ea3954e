//! The active samples as the tile takes them, kept from one product to the next.

use std::ops::Range;

use super::Order;
use crate::error::Result;
use crate::kernel::{Element, Gram, Panel, Targets};
use crate::runtime::Context;

#[derive(Default)]
pub(super) struct KeptPanels<E: Element> {
    panels: Vec<Panel<E>>,
    /// The leading positions that they hold.
    packed: usize,
}

impl<E: Element> KeptPanels<E> {
    /// The samples in `span`, with their panels if they are the active ones and `will_compute`.
    pub fn targets<'t>(
        &'t mut self,
        gram: &Gram<'_>,
        (order, span): (&'t Order, Range<usize>),
        will_compute: bool,
        context: Context<'_>,
    ) -> Result<Targets<'t, E>> {
        let rows = &order.raw[span.clone()];
        if span.start > 0 || !will_compute {
            return Ok(rows.into());
        }
        if self.packed < rows.len() {
            self.packed = 0;
            gram.load_panels(rows, &mut self.panels, context)?;
            self.packed = rows.len();
        }
        Ok(Targets { rows, panels: &self.panels })
    }

    /// Follows a change of order. The panels' memory is used again.
    pub fn forget(&mut self) {
        self.packed = 0;
    }
}
