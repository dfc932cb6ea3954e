//! Newton's method on a block's free variables: an active-set method that stops at each bound it
//! meets and goes on without that variable. Its speed does not depend on C or on scaling.

use nalgebra::{Cholesky, DMatrix, DVector, Dyn};

use super::block::Block;
use crate::kernel::add_weighted;
use crate::runtime::{Context, Real};

/// Keeps one factorisation short enough to interrupt.
const MOST_VARIABLES: usize = 640;

impl<T: Real> Block<'_, T> {
    /// Descends if `credit` cycles pay for the factorisation. Returns the cycles spent.
    pub(super) fn try_newton(&mut self, credit: f64, context: Context<'_>) -> f64 {
        let is_free = |slot: &usize| self.variables[*slot].is_free();
        let slots: Vec<usize> =
            (0..self.variables.len()).filter(is_free).take(MOST_VARIABLES).collect();
        let size = slots.len() as f64;
        let mut cycles = size * size * (size / 6.0 + 20.0);
        if slots.len() < 3 || credit < cycles {
            return 0.0;
        }
        let Some(mut face) = Face::new(self, &slots) else { return 8.0 * cycles };
        let before: Vec<f64> = slots.iter().map(|&slot| self.variables[slot].value).collect();
        while face.live.len() >= 2 && cycles < 16.0 * credit && context.check().is_ok() {
            cycles += 4.0 * size * face.live.len() as f64 + 2e3;
            if !face.step(self, &slots) {
                break;
            }
        }

        let mut gradient: Vec<f64> = self.gradient.iter().map(|value| value.wide()).collect();
        let moved = slots.iter().zip(&before);
        let terms = moved
            .map(|(&slot, old)| (self.row(slot), (self.variables[slot].value - old) / self.scale));
        add_weighted(&mut gradient, terms, context.simd);
        self.gradient.iter_mut().zip(gradient).for_each(|(stored, value)| *stored = T::of(value));
        cycles
    }
}

/// The quadratic over the variables that began free.
struct Face {
    matrix: DMatrix<f64>,
    gradient: DVector<f64>,
    groups: Vec<usize>,
    /// Those still free, which `factor` covers.
    live: Vec<usize>,
    factor: Cholesky<f64, Dyn>,
    /// Curvature below this is rounding.
    least_curvature: f64,
}

impl Face {
    /// `None` if the matrix is indefinite.
    fn new<T: Real>(block: &Block<'_, T>, slots: &[usize]) -> Option<Self> {
        let size = slots.len();
        let groups: Vec<usize> = slots.iter().map(|&slot| block.variables[slot].group).collect();
        let matrix = DMatrix::from_fn(size, size, |i, j| block.row(slots[j])[slots[i]].wide());
        let mut diagonal: Vec<f64> = matrix.diagonal().iter().map(|value| value.abs()).collect();
        let typical = diagonal.select_nth_unstable_by(size / 2, f64::total_cmp).1.max(T::TINY);
        // A constant within a group changes nothing for steps that keep its sum, and makes the
        // sums well conditioned. A ridge at the level of rounding does so for a singular kernel.
        let factor = [4.0, 400.0].into_iter().find_map(|ridge| {
            let ridge = ridge * T::EPSILON * (size as f64).sqrt();
            Cholesky::new(DMatrix::from_fn(size, size, |i, j| {
                let value = matrix[(i, j)] + if groups[i] == groups[j] { typical } else { 0.0 };
                if i == j { value * (1.0 + ridge) } else { value }
            }))
        })?;
        let gradient = DVector::from_fn(size, |i, _| block.gradient[slots[i]].wide() * block.scale);
        let live = (0..size).collect();
        Some(Self { matrix, gradient, groups, live, factor, least_curvature: T::EPSILON * typical })
    }

    /// The Newton direction over the live variables that keeps each group's sum.
    fn direction(&self) -> DVector<f64> {
        let member = |group| {
            DVector::from_iterator(
                self.live.len(),
                self.live.iter().map(|&i| f64::from(self.groups[i] == group)),
            )
        };
        let mut direction = -self.factor.solve(&self.gradient.select_rows(&self.live));
        let members: Vec<_> = (0..2).map(member).filter(|members| members.sum() > 0.0).collect();
        // Gram-Schmidt in the metric of the inverse, so that a correction spoils no earlier one.
        let mut corrections: Vec<(&DVector<f64>, DVector<f64>)> = Vec::new();
        for members in &members {
            let mut correction = self.factor.solve(members);
            for (earlier, along) in &corrections {
                correction.axpy(-earlier.dot(&correction) / earlier.dot(along), along, 1.0);
            }
            direction.axpy(-members.dot(&direction) / members.dot(&correction), &correction, 1.0);
            corrections.push((members, correction));
        }
        for members in &members {
            direction.axpy(-members.dot(&direction) / members.sum(), members, 1.0);
        }
        direction
    }

    /// An exact line search along the Newton direction. Returns whether a bound cut it short.
    fn step<T: Real>(&mut self, block: &mut Block<'_, T>, slots: &[usize]) -> bool {
        let direction = self.direction();
        let parts = || self.live.iter().copied().zip(direction.iter().copied());
        let mut change = DVector::zeros(slots.len());
        parts().for_each(|(i, part)| change.axpy(part, &self.matrix.column(i), 1.0));
        let along = |vector: &DVector<f64>| parts().map(|(i, part)| vector[i] * part).sum::<f64>();
        let curvature = along(&change).max(self.least_curvature * direction.norm_squared());
        let unbounded = -along(&self.gradient) / curvature;
        if !(unbounded > 0.0 && unbounded.is_finite()) {
            return false;
        }
        let rooms = parts().map(|(i, part)| block.variables[slots[i]].room(part) / part.abs());
        let length = rooms.fold(unbounded, f64::min);
        parts().for_each(|(i, part)| block.advance(slots[i], length * part));
        self.gradient.axpy(length, &change, 1.0);
        for place in (0..self.live.len()).rev() {
            if !block.variables[slots[self.live[place]]].is_free() && self.live.len() > 1 {
                self.factor = self.factor.remove_column(place);
                self.live.remove(place);
            }
        }
        length < unbounded
    }
}
