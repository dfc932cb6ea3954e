//! The one solver. With variables v, and b the sum of each sample's variables, it solves
//!
//! ```text
//! minimise  1/2 b'Kb + 1/2 v'Dv - t'v   subject to  low <= v <= high,  each group's sum fixed
//! ```
//!
//! In LIBSVM's terms b_i = y_i alpha_i for classification, and alpha_i - alpha*_i for regression.
//! Keeping the sign in b makes the matrix K itself, where LIBSVM has Q_ij = y_i y_j K_ij.
//!
//! It is a decomposition method (Joachims 1999): each outer iteration selects a working set, solves
//! that by SMO, and updates the gradient. It sees a [`Problem`] and a [`Gradient`], and nothing of
//! formulations, kernels or storage. "The LIBSVM paper" is Chang and Lin (2011).

mod cholesky;
mod conjugate;
mod decomposition;
mod gradient;
mod kkt;
mod local_gradient;
mod newton;
mod problem;
mod rounding;
mod scan;
mod shrinking;
mod stall;
mod stopping;
#[cfg(test)]
mod tests;
mod working_set;
mod working_set_qp;

use std::time::Instant;

pub(crate) use cholesky::Cholesky;
pub(crate) use decomposition::solve;
pub(crate) use gradient::{Change, DualState, Gradient, Operation};
pub(crate) use kkt::{GradientOffsets, KktBounds, ToleranceScale};
pub(crate) use local_gradient::LocalGradient;
pub(crate) use problem::{Problem, Variable, golden_hash};
pub(crate) use scan::{KktScan, ScanRequest};
pub use stopping::Stop;

use crate::error::Result;
use crate::runtime::Context;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Settings {
    pub tol: f64,
    pub shrinking: bool,
    /// The most SMO iterations.
    pub max_iter: u64,
    pub deadline: Option<Instant>,
    /// Whether the KKT gap must hold when recomputed in float64.
    pub verify: bool,
    /// The likely error of Kb beyond which float32 will not do.
    pub error_limit: f64,
}

impl Settings {
    /// A verified solve to `tol`, without limits.
    pub const fn new(tol: f64) -> Self {
        Self {
            tol,
            shrinking: true,
            max_iter: u64::MAX,
            deadline: None,
            verify: true,
            error_limit: f64::INFINITY,
        }
    }
}

pub(crate) struct Solution {
    /// After [`Stop::MaxTime`] only its coefficients hold.
    pub state: DualState,
    pub stop: Stop,
    /// SMO iterations.
    pub iterations: u64,
    pub objective: f64,
    pub bounds: KktBounds,
    /// That of the bounds, unless rounding may hide a larger one.
    pub gap: f64,
    /// Each group's Lagrange multiplier.
    pub rho: [f64; 2],
}

/// Solves any number of problems over one set of samples, sharing a cache among them.
pub(crate) trait Solver: Gradient {
    /// Moves the problem's variables, which are feasible, to the optimum. The nearer they start
    /// to a `known` state, the less it costs to begin.
    fn solve(
        &mut self,
        problem: &mut Problem,
        known: Option<&DualState>,
        settings: Settings,
        context: Context<'_>,
    ) -> Result<Solution>;

    /// An estimate of the samples' variance in feature space.
    fn variance(&mut self, context: Context<'_>) -> Result<f64>;
}
