//! The size of the tile, chosen from the rows' density and the processor's registers.

use fearless_simd::{Simd, SimdBase, dispatch};

use crate::kernel::{DataShape, InnerProduct};
use crate::runtime::{Context, Real, SimdLevel, Strategy, Vector};

/// The most lanes in a panel, and a multiple of any panel's.
pub(in crate::kernel) const WIDEST_PANEL: usize = 256;
/// The shares of non-zeros below which rows are sparse (`adult`) and from which they are dense
/// (`cod-rna-narrow`).
const SPARSE: f64 = 0.15;
const DENSE: f64 = 0.6;
/// The non-zeros above which a dense row is long, and the columns above which any row is
/// (`arcene-labels`).
const LONG: f64 = 128.0;
const LONG_WIDTH: usize = 2048;

/// The size of a tile's block of registers.
#[derive(Clone, Copy, Debug)]
pub(crate) struct TileShape {
    /// Reference vectors taken together. They share each load, but visit the union of their columns.
    pub group: usize,
    /// SIMD vectors across a strip of a panel.
    pub(super) across: usize,
    /// A panel has as many strips as make this up.
    least_lanes: usize,
}

impl TileShape {
    pub const LARGEST_GROUP: usize = 6;

    /// The sparser the rows, the fewer columns they share and the smaller the group.
    pub fn choose(data: &DataShape, context: Context<'_>) -> Self {
        if data.is_wide {
            // A look for a rare column then serves many samples.
            return Self { group: 1, across: 8, least_lanes: WIDEST_PANEL };
        }
        let filled = data.density / data.width.max(1) as f64;
        let is_dense = filled >= DENSE;
        let is_long = is_dense && data.density > LONG || data.width > LONG_WIDTH;
        let (group, across) = match context.simd.has_32_registers() {
            // Their terms take several instructions, so shared loads would gain little.
            _ if data.inner_product != InnerProduct::Dot => (1, 8),
            _ if context.choose(Strategy::SparseTile, filled < SPARSE) => (1, 8),
            true if is_dense => (6, 4),
            // Half the strip stays in a nearer cache, and 16-bit products get a spare register.
            _ if context.choose(Strategy::LongRowTile, is_long) => (6, 2),
            _ => (3, 4),
        };
        // Each strip finds the batch in the nearest cache, where the last one left it.
        let least_lanes = if context.choose(Strategy::WidePanel, is_dense) { 64 } else { 0 };
        Self { group, across, least_lanes }
    }

    /// For a batch of a few vectors, each of which reads the panel on its own.
    pub const UNGROUPED: Self = Self { group: 1, across: 8, least_lanes: 0 };

    /// Samples in a panel.
    pub fn lanes<T: Real>(self, simd: SimdLevel) -> usize {
        self.strip::<T>(simd).max(self.least_lanes)
    }

    /// This shape, with panels of one strip or of so many lanes.
    pub fn with_lanes(self, least_lanes: usize) -> Self {
        Self { least_lanes, ..self }
    }

    pub fn strip<T: Real>(self, simd: SimdLevel) -> usize {
        fn lanes_of<T: Real, S: Simd>(_: S) -> usize {
            Vector::<T, S>::LEN
        }
        self.across * dispatch!(simd.level, simd => lanes_of::<T, _>(simd))
    }

    /// One vector across, if that holds all of `samples`.
    pub fn narrowed_to<T: Real>(self, samples: usize, context: Context<'_>) -> Self {
        let narrow = Self { across: 1, ..self };
        if samples <= narrow.strip::<T>(context.simd) && context.choose(Strategy::NarrowTile, true)
        {
            narrow
        } else {
            self
        }
    }
}
