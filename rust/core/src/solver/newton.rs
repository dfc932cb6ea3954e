//! An active-set Newton method on free variables. It steps towards the minimum of the quadratic,
//! stops at the first bound, and goes on without that variable. Unlike SMO's, its speed does not
//! depend on C or on the scaling of the features.

use super::cholesky::Cholesky;
use super::problem::Variable;
use crate::error::Result;
use crate::runtime::{Context, Real, SimdLevel, add_scaled, add_weighted_rows, memory};

/// The most variables in one factorisation, which then takes 400 MB.
pub(super) const MOST_VARIABLES: usize = 5000;

/// Rough processor cycles. A large factorisation runs at the speed of a matrix product.
pub(super) fn factor_cost(variables: usize) -> f64 {
    let size = variables as f64;
    size * size * ((size / 6.0).min(80.0 + size / 30.0) + 20.0)
}

/// Lowers the quadratic that has this `gradient` and Hessian `entry`, keeping each group's sum. It
/// ends at the minimum over the variables that are still free, or after about `budget` cycles.
/// Returns the cycles spent.
pub(super) fn descend(
    variables: &mut [Variable],
    gradient: Vec<f64>,
    entry: impl Fn(usize, usize) -> f64,
    budget: f64,
    context: Context<'_>,
) -> Result<f64> {
    let (size, mut cycles) = (variables.len() as f64, factor_cost(variables.len()));
    // An indefinite matrix is charged for some attempts, so that few are made.
    let Some(mut face) = Face::new(variables, gradient, entry, context)? else {
        return Ok(8.0 * cycles);
    };
    while cycles < budget && context.check().is_ok() {
        cycles += 2.0 * size * size + 2e3;
        if !face.step(variables, context.simd) {
            break;
        }
    }
    Ok(cycles)
}

/// The quadratic on one face of the box: that of the variables which began free.
struct Face {
    /// The Hessian, by columns.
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
    fn new(
        variables: &[Variable],
        gradient: Vec<f64>,
        entry: impl Fn(usize, usize) -> f64,
        context: Context<'_>,
    ) -> Result<Option<Self>> {
        let size = variables.len();
        let groups: Vec<_> = variables.iter().map(|variable| Some(variable.group)).collect();
        let mut matrix = memory::with_capacity(size * size)?;
        (0..size).for_each(|j| matrix.extend((0..size).map(|i| entry(i, j))));
        let mut diagonal: Vec<f64> = (0..size).map(|i| entry(i, i).abs()).collect();
        let typical = diagonal.select_nth_unstable_by(size / 2, f64::total_cmp).1.max(f64::TINY);
        // A constant within a group changes nothing for steps that keep its sum, and makes the
        // sums well conditioned. A ridge at the level of rounding does so for a singular kernel.
        for ridge in [4.0, 400.0].map(|epsilons| epsilons * f64::EPSILON * (size as f64).sqrt()) {
            let entry = |i: usize, j: usize| {
                let value =
                    matrix[j * size + i] + if groups[i] == groups[j] { typical } else { 0.0 };
                if i == j { value * (1.0 + ridge) } else { value }
            };
            if let Some(factor) = Cholesky::new(size, entry, context)? {
                let least_curvature = f64::EPSILON * typical;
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
    fn step(&mut self, variables: &mut [Variable], simd: SimdLevel) -> bool {
        let (direction, mut change) = (self.direction(simd), vec![0.0; variables.len()]);
        let terms = self.matrix.chunks(variables.len()).zip(direction.iter().copied());
        let (columns, parts): (Vec<_>, Vec<_>) = terms.filter(|term| term.1 != 0.0).unzip();
        add_weighted_rows(&mut change, (&columns, 0), (&parts, usize::MAX), simd);
        let curvature =
            dot(&direction, &change).max(self.least_curvature * dot(&direction, &direction));
        let unbounded = -dot(&direction, &self.gradient) / curvature;
        if !(unbounded > 0.0 && unbounded.is_finite()) {
            return false;
        }
        let moving = variables.iter().zip(&direction).filter(|(_, part)| **part != 0.0);
        let length = moving
            .map(|(variable, &part)| variable.room(part) / part.abs())
            .fold(unbounded, f64::min);
        variables
            .iter_mut()
            .zip(&direction)
            .for_each(|(variable, part)| variable.advance(length * part));
        add_scaled(&mut self.gradient, length, &change);
        let free = |face: &Self| face.groups.iter().flatten().count();
        let before = free(self);
        for (i, variable) in variables.iter().enumerate() {
            if self.groups[i].take_if(|_| !variable.is_free()).is_some() && !self.factor.remove(i) {
                return false;
            }
        }
        (2..before).contains(&free(self))
    }
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}
