//! The interface between the main loop, which sees one working set at a time, and whatever holds
//! Kb for every sample. The gradient is Kb + Dv - t, and Kb is the only part that is dear.

use serde::{Deserialize, Serialize};
use typed_index_collections::TiVec;

use super::kkt::{GradientOffsets, KktBounds};
use super::problem::Problem;
use super::rounding::CoefNorms;
use super::scan::{KktScan, ScanRequest};
use crate::data::Member;
use crate::error::Result;
use crate::matrix::Submatrix;
use crate::plan::Plan;
use crate::runtime::{Context, Precision};

/// Holds the samples of one problem, and their entries of Kb.
pub(crate) trait Gradient: Send {
    fn plan(&self) -> Plan;

    /// See [`rounding`](super::rounding).
    fn error_scale(&self, member: Member) -> f64;

    /// A factor of at most 1 on [`CoefNorms::error_bound`] in float32, for these non-zeros of b.
    fn error_share(&mut self, terms: &[(Member, f64)], context: Context<'_>) -> Result<f64>;

    /// Makes every sample active, with b and Kb from `known` or zero.
    fn begin(&mut self, problem: &Problem, known: Option<&DualState>, precision: Precision);

    /// Carries out an operation, no later than the next call that returns a value.
    fn apply(&mut self, operation: Operation, context: Context<'_>) -> Result<()>;

    fn scan(&mut self, request: &ScanRequest, context: Context<'_>) -> Result<KktScan>;

    /// Writes K for `members` that the last scan listed or carried, and returns their Kb.
    fn submatrix(
        &mut self,
        members: &[Member],
        out: &mut Submatrix,
        context: Context<'_>,
    ) -> Result<Vec<f64>>;

    fn kb(&mut self, context: Context<'_>) -> Result<TiVec<Member, f64>>;

    /// Ends a solve.
    fn finish(&mut self) -> Result<()> {
        Ok(())
    }
}

/// A sample's new state.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Change {
    pub member: Member,
    pub coefficient: f64,
    /// Only what holds the sample needs them.
    #[serde(skip)]
    pub offsets: GradientOffsets,
}

/// Work that splits by samples, and returns nothing.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Operation {
    /// Takes up the changes, and brings the active samples' Kb up to date.
    Update(Vec<Change>),
    /// Shrinks the samples that these bounds allow, if they are enough to repay the reordering.
    Shrink(KktBounds),
    /// Makes every sample active again, and reconstructs its Kb.
    Unshrink,
    /// Recomputes in float64 each entry whose error could make its sample one of the maximal
    /// violating pair. It skips those recomputed since the last update. None may be shrunk.
    Verify {
        bounds: KktBounds,
        /// See [`CoefNorms::error_bound`].
        error_bound: f64,
        /// Whether to recompute every support vector's as well.
        all_support: bool,
    },
    /// Recomputes those of these members, which are in order.
    Recompute(Vec<Member>),
}

/// Coefficients b with their Kb: a place to start another solve from, at no kernel cost.
#[derive(Clone)]
pub(crate) struct DualState {
    pub coefficients: TiVec<Member, f64>,
    pub kb: TiVec<Member, f64>,
    pub norms: CoefNorms,
    pub(super) precision: Precision,
}

impl DualState {
    pub fn scaled(mut self, factor: f64) -> Self {
        self.coefficients.iter_mut().chain(&mut self.kb).for_each(|value| *value *= factor);
        self.norms.multiply(factor);
        self
    }

    /// This plus `factor` times `other`, if both have the same precision.
    pub fn plus(mut self, factor: f64, other: &Self, gradient: &dyn Gradient) -> Option<Self> {
        for ((member, own), other) in
            self.coefficients.iter_mut_enumerated().zip(&other.coefficients)
        {
            let old = std::mem::replace(own, *own + factor * other);
            self.norms.record(old, *own, gradient.error_scale(member));
        }
        self.kb.iter_mut().zip(&other.kb).for_each(|(own, other)| *own += factor * other);
        (self.precision == other.precision).then_some(self)
    }

    /// The likely rounding error of an entry of `kb`.
    pub fn error_estimate(&self) -> f64 {
        self.norms.error_estimate(self.precision)
    }
}
