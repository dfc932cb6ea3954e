//! Newton's method on a block's free variables: an active-set method that stops at each bound it
//! meets and goes on without that variable. Its speed does not depend on C or on scaling.

use super::block::Block;
use super::cholesky::Cholesky;
use crate::error::Result;
use crate::kernel::{add_scaled, add_weighted};
use crate::runtime::{Context, Real, SimdLevel, memory};

/// The most variables in one factorisation, which then takes 400 MB.
pub(super) const LARGEST_FACE: usize = 5000;

impl<T: Real> Block<'_, T> {
    /// Descends if `credit` cycles pay for the factorisation. Returns the cycles spent.
    pub(super) fn try_newton(&mut self, credit: f64, context: Context<'_>) -> Result<f64> {
        let is_free = |slot: &usize| self.variables[*slot].is_free();
        let slots: Vec<usize> =
            (0..self.variables.len()).filter(is_free).take(LARGEST_FACE).collect();
        let size = slots.len() as f64;
        // A large factorisation runs at the speed of a matrix product.
        let mut cycles = size * size * ((size / 6.0).min(80.0 + size / 30.0) + 20.0);
        if slots.len() < 3 || credit < cycles {
            return Ok(0.0);
        }
        let Some(mut face) = Face::new(self, &slots, context)? else { return Ok(8.0 * cycles) };
        let before: Vec<f64> = slots.iter().map(|&slot| self.variables[slot].value).collect();
        while cycles < 16.0 * credit && context.check().is_ok() {
            cycles += 2.0 * size * size + 2e3;
            if !face.step(self, &slots, context.simd) {
                break;
            }
        }

        let mut gradient: Vec<f64> = self.gradient.iter().map(|value| value.wide()).collect();
        let moved = slots.iter().zip(&before);
        let terms = moved
            .map(|(&slot, old)| (self.row(slot), (self.variables[slot].value - old) / self.scale));
        add_weighted(&mut gradient, terms, context.simd);
        self.gradient.iter_mut().zip(gradient).for_each(|(stored, value)| *stored = T::of(value));
        Ok(cycles)
    }
}

/// The quadratic over the variables that began free.
struct Face {
    matrix: Vec<f64>,
    gradient: Vec<f64>,
    /// Each variable's group, while it is still free.
    groups: Vec<Option<usize>>,
    factor: Cholesky,
    /// Curvature below this is rounding.
    least_curvature: f64,
}

impl Face {
    /// `None` if the matrix is indefinite.
    fn new<T: Real>(
        block: &Block<'_, T>,
        slots: &[usize],
        context: Context<'_>,
    ) -> Result<Option<Self>> {
        let size = slots.len();
        let groups: Vec<_> = slots.iter().map(|&slot| Some(block.variables[slot].group)).collect();
        let mut matrix = memory::with_capacity(size * size)?;
        for row in slots.iter().map(|&slot| block.row(slot)) {
            matrix.extend(slots.iter().map(|&slot| row[slot].wide()));
        }
        let mut diagonal: Vec<f64> =
            matrix.iter().step_by(size + 1).map(|value| value.abs()).collect();
        let typical = diagonal.select_nth_unstable_by(size / 2, f64::total_cmp).1.max(T::TINY);
        let gradient =
            slots.iter().map(|&slot| block.gradient[slot].wide() * block.scale).collect();
        // A constant within a group changes nothing for steps that keep its sum, and makes the
        // sums well conditioned. A ridge at the level of rounding does so for a singular kernel.
        for ridge in [4.0, 400.0].map(|epsilons| epsilons * T::EPSILON * (size as f64).sqrt()) {
            let entry = |i: usize, j: usize| {
                let value =
                    matrix[j * size + i] + if groups[i] == groups[j] { typical } else { 0.0 };
                if i == j { value * (1.0 + ridge) } else { value }
            };
            if let Some(factor) = Cholesky::new(size, entry, context)? {
                let least_curvature = T::EPSILON * typical;
                return Ok(Some(Self { matrix, gradient, groups, factor, least_curvature }));
            }
        }
        Ok(None)
    }

    /// The Newton direction over the free variables that keeps each group's sum.
    fn direction(&self, simd: SimdLevel) -> Vec<f64> {
        let member =
            |group| Vec::from_iter(self.groups.iter().map(|&own| f64::from(own == Some(group))));
        let members: Vec<_> = (0..2).map(member).filter(|members| members.contains(&1.0)).collect();
        let descent =
            self.groups.iter().zip(&self.gradient).map(|(group, g)| group.map_or(0.0, |_| -g));
        let mut direction = self.factor.solve(descent.collect(), simd);
        // Takes out as much of `along` as leaves the sum of these members at zero.
        let balance = |vector: &mut [f64], members: &[f64], along: &[f64]| {
            add_scaled(vector, -dot(members, vector) / dot(members, along), along);
        };
        // Gram-Schmidt in the metric of the inverse, so that a correction spoils no earlier one.
        let mut corrections: Vec<Vec<f64>> = Vec::new();
        for own in &members {
            let mut correction = self.factor.solve(own.clone(), simd);
            members
                .iter()
                .zip(&corrections)
                .for_each(|(earlier, along)| balance(&mut correction, earlier, along));
            balance(&mut direction, own, &correction);
            corrections.push(correction);
        }
        members.iter().for_each(|own| balance(&mut direction, own, own));
        direction
    }

    /// An exact line search along the Newton direction. Returns whether a bound cut it short, with
    /// variables left to go on with.
    fn step<T: Real>(
        &mut self,
        block: &mut Block<'_, T>,
        slots: &[usize],
        simd: SimdLevel,
    ) -> bool {
        let (direction, mut change) = (self.direction(simd), vec![0.0; slots.len()]);
        let columns = self.matrix.chunks(slots.len()).zip(direction.iter().copied());
        for terms in Vec::from_iter(columns.filter(|term| term.1 != 0.0)).chunks(8) {
            add_weighted(&mut change, terms.iter().copied(), simd);
        }
        let curvature =
            dot(&direction, &change).max(self.least_curvature * dot(&direction, &direction));
        let unbounded = -dot(&direction, &self.gradient) / curvature;
        if !(unbounded > 0.0 && unbounded.is_finite()) {
            return false;
        }
        let parts =
            || slots.iter().copied().zip(direction.iter().copied()).filter(|part| part.1 != 0.0);
        let rooms = parts().map(|(slot, part)| block.variables[slot].room(part) / part.abs());
        let length = rooms.fold(unbounded, f64::min);
        parts().for_each(|(slot, part)| block.advance(slot, length * part));
        add_scaled(&mut self.gradient, length, &change);
        let free = |face: &Self| face.groups.iter().flatten().count();
        let before = free(self);
        for (i, &slot) in slots.iter().enumerate() {
            if self.groups[i].take_if(|_| !block.variables[slot].is_free()).is_some()
                && !self.factor.remove(i)
            {
                return false;
            }
        }
        (2..before).contains(&free(self))
    }
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}
