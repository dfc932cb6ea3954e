//! One sample's loss as Newton's method sees it: piecewise quadratic, with a hinge's kink rounded.

use bytemuck::Zeroable;

use crate::linear::problem::{Problem, Term, clamp};

/// A sample's state. Its loss has five pieces in u = z - width * multiplier: a straight one, a curved
/// one, a flat one, a curved one and a straight one.
#[derive(Clone, Copy, Zeroable)]
pub(super) struct Point {
    pub z: f64,
    /// The product of its row and the direction.
    pub rate: f64,
    /// As a share of its cost.
    pub multiplier: f64,
    pub row: u32,
    pub piece: u8,
    /// Whether it was free when the Hessian was last asked for.
    pub was_free: bool,
    /// Whether a copy among the working rows stands for it.
    pub is_copied: bool,
}

impl Point {
    #[inline(always)]
    pub fn is_free(&self) -> bool {
        self.piece & 1 == 1
    }
}

/// The losses, with their kinks rounded over `width`.
#[derive(Clone, Copy)]
pub(super) struct Smoothed<'a> {
    pub problem: Problem<'a>,
    pub width: f64,
    /// One over that.
    pub steepness: f64,
    /// The largest |beta| over the cost.
    pub bound: f64,
}

impl Smoothed<'_> {
    #[inline(always)]
    pub fn term(&self, point: &Point) -> Term {
        self.problem.term(point.row as usize)
    }

    /// The values of z at which the pieces meet.
    #[inline(always)]
    pub fn joints(&self, term: Term, point: &Point) -> [f64; 4] {
        let (shift, curved) = (self.width * point.multiplier, self.width * self.bound);
        let (low, high) = (term.low + shift, term.high + shift);
        [low - curved, low, high, high + curved]
    }

    #[inline(always)]
    pub fn piece(joints: &[f64; 4], z: f64) -> u8 {
        joints.iter().map(|&joint| u8::from(z >= joint)).sum()
    }

    /// Beta over the cost.
    #[inline(always)]
    pub fn share(&self, term: Term, point: &Point) -> f64 {
        let shortfall = term.shortfall(point.z - self.width * point.multiplier);
        clamp(self.steepness * shortfall, -self.bound, self.bound)
    }

    /// Puts the point in its piece, adds its parts of the gap and the proximal term, and returns beta.
    #[inline(always)]
    pub fn place(&self, term: Term, point: &mut Point, sums: &mut Sums) -> f64 {
        point.piece = Self::piece(&self.joints(term, point), point.z);
        let share = self.share(term, point);
        if !term.is_squared {
            sums.gap += term.gap(point.z, term.cost * share);
            sums.proximal_term += 0.5 * self.width * term.cost * (share - point.multiplier).powi(2);
        }
        term.cost * share
    }

    /// Whether it could change piece in this step or the next few, which move z by about `radius`.
    #[inline(always)]
    pub fn is_near_kink(&self, point: &Point, (factor, radius): (f64, f64)) -> bool {
        let (term, radius) = (self.term(point), clamp(factor * point.rate.abs(), radius, f64::MAX));
        let is_unsettled = !term.is_squared
            && point.is_free()
                | (self.share(term, point).abs() != f64::from(term.shortfall(point.z) != 0.0));
        is_unsettled | (term.distance_to_kink(point.z + point.rate) < radius)
    }
}

#[derive(Default)]
pub(super) struct Sums {
    pub loss: f64,
    pub gap: f64,
    pub proximal_term: f64,
}
