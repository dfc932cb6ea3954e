//! Conjugate steps for SMO, after Torres-Barrán, Alaíz and Dorronsoro (2021).
//!
//! On an ill-conditioned matrix Q, each SMO step undoes a part of the last. With p the last direction,
//! a step along
//!
//! ```text
//! e_i - e_j + gamma p    with    gamma = -(e_i - e_j)'Qp / p'Qp
//! ```
//!
//! leaves the objective at its minimum along p. It needs no further row of Q, since Qp is kept.

use super::problem::Variable;
use crate::runtime::{Aligned, Real};

/// So often a step is a plain one. That keeps p short, and SMO's proof of convergence applies.
pub(super) const RESTART: u64 = 12;
/// The choice of j expects this share of the fall in curvature. All of it could leave a curvature of
/// zero, and so favour a pair that hardly violates.
const EXPECTED_SHARE: f64 = 0.9;
/// A curvature that has fallen below this share of the pair's own is mostly rounding.
const LEAST_SHARE: f64 = 0.01;

/// The direction p of the last step, if that ended at the minimum along it.
pub(super) struct Direction<T> {
    /// Its non-zeros, by slot.
    pub terms: Vec<(usize, f64)>,
    /// Qp. The pass that updates the gradient writes it.
    pub product: Aligned<T>,
    /// p'Qp
    curvature: f64,
}

/// A move of `length` along e_i - e_j + `gamma` p.
#[derive(Clone, Copy, Default)]
pub(super) struct Step {
    pub pair: [usize; 2],
    pub gamma: f64,
    pub length: f64,
}

impl<T: Real> Direction<T> {
    pub fn new(size: usize) -> Self {
        Self { terms: Vec::new(), product: Aligned::zeros(size), curvature: 0.0 }
    }

    /// A pair's curvature is expected to fall by this times the square of (Qp)_i - (Qp)_j.
    #[inline(always)]
    pub fn discount(&self) -> f64 {
        if self.terms.is_empty() { 0.0 } else { EXPECTED_SHARE / self.curvature }
    }

    /// Takes a pair with this curvature as p.
    #[inline(always)]
    pub fn restart(&mut self, [i, j]: [usize; 2], curvature: f64) {
        self.terms.clear();
        self.terms.extend([(i, 1.0), (j, -1.0)]);
        self.curvature = curvature;
    }

    /// Turns p into the conjugate of a pair that has this `curvature`, and returns the step to the
    /// minimum along it. If that is out of bounds or has under the `least` curvature, p is lost.
    #[inline(always)]
    pub fn turn(
        &mut self,
        (pair @ [i, j], curvature): ([usize; 2], f64),
        least: f64,
        (gradient, scale): (&[T], f64),
        variables: &[Variable],
    ) -> Option<Step> {
        // From the vectors themselves, so that no rounding is handed from one step to the next.
        let (mut last_curvature, mut last_slope) = (0.0, 0.0);
        for &(slot, p) in &self.terms {
            last_curvature += p * self.product[slot].wide();
            last_slope -= p * gradient[slot].wide();
        }
        let coupling = self.product[i].wide() - self.product[j].wide();
        let gamma = -coupling / last_curvature;
        self.curvature = curvature + gamma * coupling;
        let slope = gradient[j].wide() - gradient[i].wide() + gamma * last_slope;
        if !(last_curvature > least
            && self.curvature > LEAST_SHARE * curvature + least
            && slope > 0.0)
        {
            return None;
        }
        self.terms.iter_mut().for_each(|term| term.1 *= gamma);
        for (slot, sign) in [(i, 1.0), (j, -1.0)] {
            match self.terms.iter_mut().find(|term| term.0 == slot) {
                Some(term) => term.1 += sign,
                None => self.terms.push((slot, sign)),
            }
        }
        let length = slope * scale / self.curvature;
        let fits = self
            .terms
            .iter()
            .fold(true, |all, &(slot, p)| all & variables[slot].has_room(length * p));
        fits.then_some(Step { pair, gamma, length })
    }
}
