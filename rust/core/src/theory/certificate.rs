//! A model's coefficients put back into its problem, to see how near they are to the optimum.
//!
//! The objectives are in the model's scale, where a classifier's margins are at +1 and -1.

use super::Certificate;
use super::function::Function;
use crate::error::Result;
use crate::kernel::Gram;
use crate::runtime::Context;
use crate::solver::{KktBounds, Problem, Variable};
use crate::train::Formulation;

/// A coefficient within this share of its bound is at the bound. Some builds of LIBSVM round C and
/// nu to float32.
const ROUNDING: f64 = 2e-7;

/// A feasible point of a formulation's dual.
pub(super) struct DualPoint {
    formulation: Formulation,
    pub problem: Problem,
    /// The model's coefficients over the problem's variables: for nu-SVC, the equivalent C.
    scale: f64,
}

impl DualPoint {
    /// `None` if the coefficients break a constraint, and so were not trained on this problem.
    pub fn new(
        formulation: Formulation,
        function: &Function,
        gram: &Gram<'_>,
        context: Context<'_>,
    ) -> Result<Option<Self>> {
        let mut problem = formulation.problem(&function.subproblem, || {
            gram.variance(&function.subproblem.rows.raw, context)
        })?;
        let mass: f64 = function.coefficients.iter().map(|b| b.abs()).sum();
        let scale = match formulation {
            Formulation::NuSvc { .. } => mass / (2.0 * problem.totals[0]),
            _ => 1.0,
        };
        let (mut is_feasible, mut sums) = (true, [0.0; 2]);
        let samples = problem.variables.raw.chunks_mut(problem.per_member);
        for (variables, coefficient) in samples.zip(&function.coefficients) {
            let wanted = coefficient / scale;
            for variable in &mut *variables {
                variable.advance(wanted * (1.0 + ROUNDING));
                if variable.is_free() {
                    variable.value = wanted;
                }
                sums[variable.group] += variable.value;
            }
            let taken: f64 = variables.iter().map(|variable| variable.value).sum();
            is_feasible &= (taken - wanted).abs() <= 2.0 * ROUNDING * wanted.abs();
        }
        let slop = 1e-6 * mass / scale;
        is_feasible &= match formulation {
            // In a collapsed tube a sample's two variables cancel, and the model keeps neither.
            Formulation::NuSvr { .. } => sums[0] <= problem.totals[0] + slop,
            _ => (0..2).all(|group| (sums[group] - problem.totals[group]).abs() <= slop),
        };
        Ok(is_feasible.then_some(Self { formulation, problem, scale }))
    }

    /// The number of coefficients strictly within their bounds.
    pub fn free(&self) -> usize {
        self.problem.variables.iter().filter(|variable| variable.is_free()).count()
    }

    pub fn certify(&self, function: &Function, slack: &[f64]) -> Certificate {
        let Self { formulation, ref problem, scale } = *self;
        let mut bounds = KktBounds::default();
        let (mut linear, mut diagonal) = (0.0, 0.0);
        for (member, decision) in problem.members().zip(&function.decisions) {
            for variable @ Variable { value, linear_term, curvature, .. } in
                problem.variables_of(member)
            {
                bounds.include(
                    variable.group,
                    variable.sets(),
                    variable.gradient((decision - function.intercept) / scale),
                );
                linear += linear_term * value;
                diagonal += curvature * value * value;
            }
        }
        let kkt_gap = bounds.gap() / bounds.gap_unit(problem.scale);

        let flatness = function.squared_norm.unwrap_or(f64::NAN) / 2.0;
        let weighted = || slack.iter().zip(&function.subproblem.weights).filter(|(_, w)| **w > 0.0);
        let loss = |power| weighted().map(|(slack, w)| w * slack.powi(power)).sum::<f64>();
        let weight: f64 = function.subproblem.weights.iter().sum();
        let primal = match formulation {
            // Stretching w and the offset until no slack is left gives a feasible point.
            Formulation::Svc { c } | Formulation::SquaredSvc { c } if c.is_infinite() => {
                let worst = weighted().map(|(slack, _)| *slack).fold(0.0, f64::max);
                if worst < 1.0 { flatness / (1.0 - worst).powi(2) } else { f64::INFINITY }
            }
            Formulation::Svr { c, .. } if c.is_infinite() => flatness,
            Formulation::Svc { c } | Formulation::Svr { c, .. } => flatness + c * loss(1),
            Formulation::SquaredSvc { c } => flatness + c * loss(2),
            Formulation::NuSvc { nu } => flatness + scale * (loss(1) - nu * weight),
            Formulation::NuSvr { c, nu } => {
                flatness + c * (loss(1) + nu * weight * function.epsilon.unwrap_or(0.0))
            }
            Formulation::OneClass { nu } => flatness + loss(1) + nu * weight * function.intercept,
        };
        Certificate { primal, dual: linear - diagonal / 2.0 - flatness, kkt_gap }
    }
}
