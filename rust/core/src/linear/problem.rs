//! The loss of one decision function, and its dual.
//!
//! Every loss is zero on an interval of decision values z, and grows as the distance from it or as
//! its square: [1, inf) for a positive sample, (-inf, -1] for a negative one, and the tube in
//! regression. Each sample has one signed dual variable beta, and w = sum(beta x) at the optimum.

use serde::{Deserialize, Serialize};

/// As `f64::clamp`, without its test of the bounds, which keeps loops from vectorising.
#[inline(always)]
pub(super) fn clamp(value: f64, low: f64, high: f64) -> f64 {
    let raised = if value < low { low } else { value };
    if raised > high { high } else { raised }
}

/// The [`Problem::clearance`] that takes up at most half of this relative duality gap.
pub(super) fn clearance(aim: f64) -> f64 {
    0.25 * aim.min(1e-2)
}

/// One sample's loss.
#[derive(Clone, Copy, Debug)]
pub(super) struct Term {
    pub low: f64,
    pub high: f64,
    /// C times the sample's weight and its class's.
    pub cost: f64,
    pub is_squared: bool,
    /// How far the true interval reaches past `low` and `high`. See [`Problem::clearance`].
    pub clearance: f64,
}

impl Term {
    /// How far z would have to move to have no loss.
    #[inline(always)]
    pub fn shortfall(self, z: f64) -> f64 {
        clamp(z, self.low, self.high) - z
    }

    #[inline(always)]
    pub fn loss(self, z: f64) -> f64 {
        let distance = clamp(self.shortfall(z).abs() - self.clearance, 0.0, f64::INFINITY);
        self.cost * distance * if self.is_squared { distance } else { 1.0 }
    }

    /// The distance from z to the nearest end of the interval.
    #[inline(always)]
    pub fn distance_to_kink(self, z: f64) -> f64 {
        clamp((z - self.low).abs(), 0.0, (z - self.high).abs())
    }

    /// Its part of the dual objective, which is the sum of these less 1/2 |w|^2.
    #[inline(always)]
    pub fn dual(self, beta: f64) -> f64 {
        let edge = if beta > 0.0 { self.low } else { self.high };
        let quadratic = if self.is_squared { 0.25 * beta / self.cost } else { 0.0 };
        if beta == 0.0 { 0.0 } else { beta * (edge - quadratic) - beta.abs() * self.clearance }
    }

    /// Its part of the duality gap, which is the sum of these and 1/2 |w - sum(beta x)|^2.
    #[inline(always)]
    pub fn gap(self, z: f64, beta: f64) -> f64 {
        self.loss(z) + beta * z - self.dual(beta)
    }
}

/// How a sample's target gives its interval.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) enum Goal {
    /// The samples with this target against the rest, and a factor on the rest's and their costs.
    Class {
        label: f64,
        factors: [f64; 2],
    },
    Tube {
        epsilon: f64,
    },
}

/// The losses of all samples for one decision function.
#[derive(Clone, Copy)]
pub(super) struct Problem<'a> {
    pub targets: &'a [f64],
    pub weights: Option<&'a [f64]>,
    pub goal: Goal,
    pub c: f64,
    pub is_squared: bool,
    /// The solvers aim this far beyond the hinge's margin, while losses and gaps are the true ones.
    /// A sample that falls just short then costs nothing, where it would cost C times the shortfall.
    /// The price is at most twice this share of the objective.
    pub clearance: f64,
}

impl Problem<'_> {
    #[inline(always)]
    pub fn term(&self, row: usize) -> Term {
        let target = self.targets[row];
        let (low, high, factor) = match self.goal {
            Goal::Class { label, ref factors } => {
                // By a table, since labels come in no order that a branch could predict.
                let side = usize::from(target == label);
                let margin = 1.0 + self.clearance;
                ([f64::NEG_INFINITY, margin][side], [-margin, f64::INFINITY][side], factors[side])
            }
            Goal::Tube { epsilon } => (target - epsilon, target + epsilon, 1.0),
        };
        let cost = self.c * factor * self.weights.map_or(1.0, |weights| weights[row]);
        Term { low, high, cost, is_squared: self.is_squared, clearance: self.clearance }
    }

    /// The same problem, to be solved to this relative duality gap.
    pub fn aiming_at(self, aim: f64) -> Self {
        let is_hinge = !self.is_squared && matches!(self.goal, Goal::Class { .. });
        Self { clearance: if is_hinge { clearance(aim) } else { 0.0 }, ..self }
    }

    /// The size of a typical decision value.
    pub fn scale(&self) -> f64 {
        match self.goal {
            Goal::Class { .. } => 1.0,
            Goal::Tube { .. } => {
                let mean = self.targets.iter().sum::<f64>() / self.targets.len() as f64;
                let spread = crate::data::sum_of(self.targets, |target| (target - mean).abs());
                (spread / self.targets.len() as f64).max(1e-3 * mean.abs()).max(1e-150)
            }
        }
    }
}

/// Where a solver has come to, or starts from.
#[derive(Clone, Default)]
pub(super) struct Iterate {
    /// In the order of the design's columns.
    pub weights: Vec<f64>,
    /// Each sample's beta, or nothing.
    pub duals: Vec<f64>,
}
