//! The choice of methods for a linear fit, from the shape of the data.

use super::design::Design;
use super::{LinearParams, Penalty};
use crate::runtime::{Context, Strategy};

/// Up to this many weights, the Hessian is always factorised; past the second, never.
const FACTORISED_WIDTHS: [usize; 2] = [256, 2048];
/// Newton's method goes first if its Hessian costs no more than this many passes over the rows.
const HESSIAN_PASSES: f64 = 8.0;
/// A fit whose pass takes fewer cycles than this is solved to rounding, which then costs nothing.
const TINY_CYCLES: f64 = 2e4;
const TINY_AIM: f64 = 1e-13;
/// With fewer functions, most lanes would be empty.
const LEAST_LANES: usize = 4;
pub(super) const LANES: usize = 8;

#[derive(Clone, Copy)]
pub(super) struct Plan {
    /// Whether dual coordinate descent goes first. Newton's method takes over if it crawls.
    pub descends: bool,
    /// Whether descent solves [`LANES`] functions in each pass over the rows.
    pub has_lanes: bool,
    /// Whether Newton steps come from a Cholesky factor, or else from conjugate gradients.
    pub factorises: bool,
    /// The relative duality gap to work towards.
    pub aim: f64,
}

impl Plan {
    pub fn new(
        design: &Design<'_>,
        params: &LinearParams,
        functions: usize,
        context: Context<'_>,
    ) -> Self {
        let (width, pass) = (design.width(), design.rows as f64 * design.row_cycles());
        let is_tiny = pass < TINY_CYCLES;
        let factorises = Self::factorises(width, pass, context);
        let hessian =
            design.rows as f64 * design.outer_product_cycles() + 4.0 * cholesky_cycles(width);
        let is_narrow = factorises && (is_tiny || hessian <= HESSIAN_PASSES * pass);
        let descends =
            params.penalty == Penalty::L2 && context.choose(Strategy::DualDescent, !is_narrow);
        Self {
            descends,
            has_lanes: descends && context.choose(Strategy::ClassLanes, functions >= LEAST_LANES),
            factorises,
            aim: if is_tiny { params.tol.min(TINY_AIM) } else { params.tol },
        }
    }

    /// Whether to factorise a Hessian of this width, where a pass over the rows takes so long.
    pub fn factorises(width: usize, pass_cycles: f64, context: Context<'_>) -> bool {
        let [always, at_most] = FACTORISED_WIDTHS;
        let is_cheap = width <= always || cholesky_cycles(width) <= 30.0 * pass_cycles;
        width <= at_most && context.choose(Strategy::HessianCholesky, is_cheap)
    }

    /// Rough cycles for Newton's method to finish a function in which so many rows matter.
    pub fn newton_cycles(&self, design: &Design<'_>, rows: usize, is_squared: bool) -> f64 {
        let (rows, steps) = (rows as f64, if is_squared { 6.0 } else { 40.0 });
        let passes = (4.0 * design.rows as f64 + 2.0 * steps * rows) * design.row_cycles();
        let product = 2.0 * rows * design.row_cycles() + 8.0 * design.width() as f64;
        passes
            + match self.factorises {
                true => {
                    2.0 * rows * design.outer_product_cycles()
                        + steps * cholesky_cycles(design.width())
                }
                false => 25.0 * steps * product,
            }
    }
}

fn cholesky_cycles(width: usize) -> f64 {
    (width as f64).powi(2) * (4.0 + width as f64 / 30.0)
}
