//! Each formulation as a problem for the solver, after section 2 of the LIBSVM paper.
//!
//! Below, b is the signed coefficients (y_i alpha_i, or alpha_i - alpha*_i), y the targets (+1 and
//! -1 for two classes), w the weights and W their sum.

use typed_index_collections::TiVec;

use super::Subproblem;
use crate::data::Var;
use crate::error::{Error, Result, require};
use crate::kernel::Origin;
use crate::model::Decoder;
use crate::solver::{Problem, ToleranceScale, Variable};

/// Float32 loses sight of a variable that is far stiffer than the rest, so curvatures are held to
/// this multiple of theirs, and to its range. A coefficient is then too large by about 1e-10.
const CURVATURE_SPAN: f64 = 1e10;
const MOST_CURVATURE: f64 = 1e30;

/// Which support vector machine to train.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Formulation {
    /// Classification with a soft margin.
    Svc {
        /// The cost of a unit of slack. Infinity gives the hard margin.
        c: f64,
    },
    /// Classification with a soft margin that pays for the square of each slack.
    SquaredSvc {
        /// The cost of a unit of squared slack. Infinity gives the hard margin.
        c: f64,
    },
    /// Classification with a set fraction of margin errors.
    NuSvc {
        /// At least the fraction of margin errors, and at most that of support vectors.
        nu: f64,
    },
    /// Regression with a tube of set width.
    Svr {
        /// The cost of a unit of error outside the tube. Infinity gives the hard tube.
        c: f64,
        /// The tube's half-width.
        epsilon: f64,
    },
    /// Regression with a set fraction of samples outside the tube.
    NuSvr {
        /// The cost of a unit of error outside the tube.
        c: f64,
        /// At least the fraction outside the tube, and at most that of support vectors.
        nu: f64,
    },
    /// Novelty detection.
    OneClass {
        /// At least the fraction of outliers, and at most that of support vectors.
        nu: f64,
    },
}

impl Formulation {
    /// Whether targets are class labels.
    pub fn is_classifier(&self) -> bool {
        matches!(self, Self::Svc { .. } | Self::SquaredSvc { .. } | Self::NuSvc { .. })
    }

    pub(crate) fn validate(&self) -> Result<()> {
        let check_nu = |nu: f64| require(nu > 0.0 && nu <= 1.0, "nu", "in (0, 1]", nu);
        match *self {
            Self::Svc { c } | Self::SquaredSvc { c } => require(c > 0.0, "C", "positive", c),
            Self::NuSvc { nu } | Self::OneClass { nu } => check_nu(nu),
            Self::Svr { c, epsilon } => require(c > 0.0, "C", "positive", c).and(require(
                epsilon >= 0.0 && epsilon.is_finite(),
                "epsilon",
                "finite and at least 0",
                epsilon,
            )),
            Self::NuSvr { c, nu } => {
                require(c > 0.0 && c.is_finite(), "C", "positive and finite", c).and(check_nu(nu))
            }
        }
    }

    /// How its decision values are read. Only a classifier has `labels`.
    pub(crate) fn decoder(&self, labels: Vec<f64>) -> Decoder {
        match self {
            Self::OneClass { .. } => Decoder::Novelty { is_boundary_inside: true },
            Self::Svr { .. } | Self::NuSvr { .. } => Decoder::Regression,
            _ => Decoder::one_vs_one(labels),
        }
    }

    /// Checks that there is a solution for classes with these total weights.
    pub(crate) fn check_feasible(&self, totals: &[f64]) -> Result<()> {
        let (least, most) = totals.iter().fold((f64::MAX, 0.0), |(a, b), &t| (t.min(a), t.max(b)));
        let largest = 2.0 * least / (least + most);
        match *self {
            _ if !most.is_finite() => Err(Error::Overflow),
            Self::NuSvc { nu } if nu > largest * (1.0 + 1e-13) => {
                Err(Error::InfeasibleNu { nu, largest })
            }
            _ => Ok(()),
        }
    }

    /// Every formulation but one-class has coefficients that sum to zero.
    pub(crate) fn origin(&self) -> Origin {
        if let Self::OneClass { .. } = self { Origin::Fixed } else { Origin::Free }
    }

    /// The bound on a coefficient of weight 1, in the solver's scale.
    pub(crate) fn bound(&self) -> f64 {
        match *self {
            Self::Svc { c } | Self::Svr { c, .. } | Self::NuSvr { c, .. } => c,
            Self::SquaredSvc { .. } => f64::INFINITY,
            Self::NuSvc { .. } | Self::OneClass { .. } => 1.0,
        }
    }

    /// The dual problem, with every variable at zero. `variance` is the samples' in feature space.
    pub(crate) fn problem(
        &self,
        subproblem: &Subproblem,
        variance: impl FnOnce() -> Result<f64>,
    ) -> Result<Problem> {
        let total_weight: f64 = subproblem.weights.iter().sum();
        let bounds =
            subproblem.weights.iter().map(|&w| if w > 0.0 { w * self.bound() } else { 0.0 });
        let samples = subproblem.targets.iter().copied().zip(bounds);
        let (variables, totals, scale): (TiVec<Var, Variable>, _, _) = match *self {
            // min 1/2 b'Kb - y'b  with  0 <= y_i b_i <= C w_i,  sum(b) = 0
            Self::Svc { .. } => (
                samples.map(|(y, bound)| Variable::up_to(y * bound, y)).collect(),
                [0.0; 2],
                ToleranceScale::Fixed(1.0),
            ),
            // min 1/2 b'Kb + sum(b_i^2 / 4 C w_i) - y'b  with  0 <= y_i b_i,  sum(b) = 0
            Self::SquaredSvc { c } => {
                let heaviest = subproblem.weights.iter().copied().fold(0.0, f64::max);
                let usual = 0.5 / (c * heaviest) + variance()?;
                let most = MOST_CURVATURE.min(CURVATURE_SPAN * usual);
                let variable = |((y, bound), w): ((f64, f64), &f64)| Variable {
                    curvature: if *w > 0.0 { (0.5 / (c * w)).min(most) } else { 0.0 },
                    ..Variable::up_to(y * bound, y)
                };
                (
                    samples.zip(&subproblem.weights).map(variable).collect(),
                    [0.0; 2],
                    ToleranceScale::Fixed(1.0),
                )
            }
            // min 1/2 b'Kb  with  0 <= y_i b_i <= w_i,  each class's |b| summing to nu W / 2
            Self::NuSvc { nu } => {
                let variable = |(y, bound): (f64, f64)| Variable {
                    group: usize::from(y < 0.0),
                    ..Variable::up_to(y * bound, 0.0)
                };
                let half = nu * total_weight / 2.0;
                (samples.map(variable).collect(), [half, -half], ToleranceScale::Margin)
            }
            // min 1/2 b'Kb - y'b + epsilon |b|_1  with  |b_i| <= C w_i,  sum(b) = 0
            Self::Svr { epsilon, .. } => {
                let halves = |(y, bound): (f64, f64)| {
                    [Variable::up_to(bound, y - epsilon), Variable::up_to(-bound, y + epsilon)]
                };
                (samples.flat_map(halves).collect(), [0.0; 2], subproblem.target_range())
            }
            // min 1/2 b'Kb - y'b  with  |b_i| <= C w_i,  each sign's half summing to C nu W / 2
            Self::NuSvr { c, nu } => {
                let halves = |(y, bound): (f64, f64)| {
                    [Variable::up_to(bound, y), Variable { group: 1, ..Variable::up_to(-bound, y) }]
                };
                let half = c * nu * total_weight / 2.0;
                (samples.flat_map(halves).collect(), [half, -half], subproblem.target_range())
            }
            // min 1/2 b'Kb  with  0 <= b_i <= w_i,  sum(b) = nu W
            Self::OneClass { nu } => {
                let spread = nu * total_weight * variance()?;
                let variables = samples.map(|(_, bound)| Variable::up_to(bound, 0.0)).collect();
                (variables, [nu * total_weight, 0.0], ToleranceScale::positive_or_one(spread))
            }
        };
        if !totals[0].is_finite() {
            return Err(Error::Overflow);
        }
        Ok(Problem { per_member: variables.len() / subproblem.len(), variables, totals, scale })
    }
}
