//! The direction u of the rows' mean, which takes in the constant column.
//!
//! What all rows share makes each coordinate step short, and disturbs every other row. So the weights
//! are kept as w = sum(beta x) + offset u, and a step moves them along u by only a share of what it
//! should. After each pass the offset falls by that share. This is the method of multipliers for the
//! constraint offset = 0, and the duality gap counts offset^2 / 2.

use fearless_simd::dispatch;

use crate::error::Result;
use crate::linear::conjugate_gradient::dot;
use crate::linear::design::Design;
use crate::runtime::{Context, Strategy, memory};

const SAMPLED_ROWS: usize = 256;
/// The curvature that is left along u, beside that of the rest of a row.
const CURVATURE_SHARE: f64 = 0.05;

pub(super) struct Mean {
    /// The unit vector u.
    pub direction: Vec<f64>,
    /// The part of a step along it that is held back.
    pub held_back: f64,
}

impl Mean {
    pub fn new(design: &Design<'_>, context: Context<'_>) -> Result<Self> {
        let rows = (0..design.rows).step_by(1 + design.rows / SAMPLED_ROWS);
        let (mut direction, mut squares) = (memory::zeros(design.width())?, 0.0);
        dispatch!(context.simd.level, _ => for row in rows.clone() {
            design.row(row).add_to(&mut direction, 1.0);
            squares += design.row(row).squared_norm();
        });
        let length = dot(&direction, &direction, context.simd).sqrt().max(f64::MIN_POSITIVE);
        direction.iter_mut().for_each(|entry| *entry /= length);
        let shared = length * length / rows.count() as f64;
        let share = CURVATURE_SHARE * (squares - shared) / shared;
        let is_centred = context.choose(Strategy::CentredDescent, share > 1e-12 && share < 1.0);
        Ok(Self { direction, held_back: if is_centred { (1.0 - share).max(0.0) } else { 0.0 } })
    }
}
