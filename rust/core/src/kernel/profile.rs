//! What a kernel's values cost, and how they round. It steers choices, so no clock enters it.

use serde::{Deserialize, Serialize};

use super::{KernelKind, Rows};
use crate::data::Samples;
use crate::runtime::Real;

/// With fewer non-zeros in a row, computing a value again is as quick as fetching it.
const CACHED_DENSITY: f64 = 40.0;
/// With more dense columns than this, a linear kernel can have too many free variables for its
/// collapsed rounds to settle.
const BROAD: f64 = 400.0;
/// Rough processor cycles to fetch one value from far away in the cache.
const GATHER_COST: f64 = 50.0;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Profile {
    /// The samples of all class pairs together, if they have features.
    pub samples: usize,
    /// Rough processor cycles for one kernel value.
    pub value_cost: f64,
    /// Those for one sample's sum, where any number of vectors collapse into one.
    pub collapsed_cost: Option<f64>,
    /// Whether a value costs more to compute than to store and fetch.
    pub is_worth_caching: bool,
    /// Whether a linear fit that drags on should go on in float32, with cached rows.
    pub may_turn_to_cache: bool,
    /// Whether a sum computes a value for each pair of sample and vector, so that symmetry saves work.
    pub is_summed_by_pairs: bool,
    /// Whether the kernel is sure to be positive semidefinite, so that any start leads to one optimum.
    pub is_convex: bool,
    /// Whether the kernel is RBF: positive, and 1 on the diagonal.
    pub is_radial: bool,
    /// Whether the samples are measured from another origin, so that the sum of b must be exactly 0.
    pub is_translated: bool,
    /// Whether float32 can hold the kernel, and would be faster.
    pub suits_float32: bool,
    /// The rounding error of a value, in epsilons.
    epsilons: f64,
}

impl Profile {
    pub(super) fn of_rows(rows: &Rows) -> Self {
        let kernel = rows.encoder.frame.kernel;
        let is_linear = kernel.kind == KernelKind::Linear;
        let is_dear = rows.density > CACHED_DENSITY;
        let is_broad = !rows.is_wide() && rows.density * rows.encoder.width as f64 > BROAD * BROAD;
        Self {
            samples: rows.len,
            value_cost: 1.0 + rows.density / 10.0,
            collapsed_cost: is_linear.then_some(10.0 + 2.0 * rows.density),
            is_worth_caching: is_dear && !is_linear,
            may_turn_to_cache: is_linear && is_dear && is_broad && rows.fit_in_float32(),
            is_summed_by_pairs: !is_linear,
            is_convex: match kernel.kind {
                KernelKind::Polynomial => kernel.coef0 >= 0.0,
                kind => kind != KernelKind::Sigmoid,
            },
            is_radial: kernel.kind == KernelKind::Rbf,
            is_translated: rows.encoder.frame.moved_origin().is_some(),
            suits_float32: !is_linear && rows.fit_in_float32(),
            epsilons: rows.roundoff::<f64>() / f64::EPSILON,
        }
    }

    pub(super) fn of_given(samples: Samples<'_>) -> Self {
        let is_callback = matches!(samples, Samples::Callback(_));
        Self {
            samples: 0,
            value_cost: if is_callback { 100.0 } else { 12.0 },
            collapsed_cost: None,
            is_worth_caching: is_callback,
            may_turn_to_cache: false,
            is_summed_by_pairs: false,
            is_convex: false,
            is_radial: false,
            is_translated: false,
            suits_float32: false,
            epsilons: 2.0,
        }
    }

    /// The profile for a solve in this precision.
    pub fn at(self, in_float32: bool) -> Self {
        if in_float32 && self.may_turn_to_cache {
            Self { collapsed_cost: None, is_worth_caching: true, suits_float32: true, ..self }
        } else {
            self
        }
    }

    /// The profile of one kernel on two sets of samples together: the worse of each.
    pub fn merge(self, other: Self) -> Self {
        let dearer = if self.value_cost >= other.value_cost { self } else { other };
        Self {
            samples: self.samples + other.samples,
            suits_float32: self.suits_float32 && other.suits_float32,
            ..dearer
        }
    }

    /// Where blocks are dear beside updates: what a round costs for each sample, in a block's values.
    pub fn sample_cost(&self) -> Option<f64> {
        let collapsed = self.collapsed_cost.map(|cost| cost / self.value_cost);
        // A block takes a line of memory for each value, and an update reads along the rows.
        collapsed.or(self.is_precomputed().then_some(8.0))
    }

    /// Whether values are read from the caller's matrix.
    pub(super) fn is_precomputed(&self) -> bool {
        self.samples == 0 && !self.is_worth_caching
    }

    /// Shrinking pays once no more than this share of the active samples would stay.
    pub fn shrinking_share(&self) -> f64 {
        if self.is_precomputed() {
            // To read a fifth of a row is to touch nearly all its lines of memory.
            return 0.2;
        }
        // Every cached row has to follow.
        if self.is_worth_caching { 0.5 } else { 0.8 }
    }

    /// Whether to gather a sample's values against so many vectors from its cached row, a line of
    /// memory each, rather than to pack the sample and compute them.
    pub fn prefers_gathering(&self, vectors: usize) -> bool {
        vectors as f64 * GATHER_COST < (100.0 + vectors as f64) * self.value_cost
    }

    /// Whether to gather a block of so many samples from cached rows of `len` values, rather than
    /// to compute half of it.
    pub fn prefers_gathering_block(&self, samples: usize, len: usize) -> bool {
        let streamed = 0.5 * len as f64 / samples as f64;
        (1.5 + streamed).min(GATHER_COST) < self.value_cost / 2.0
    }

    /// Rough processor cycles for one sample's sum over so many vectors.
    pub fn sum_cost(&self, vectors: usize) -> f64 {
        self.collapsed_cost.unwrap_or(vectors.max(4) as f64 * self.value_cost)
    }

    /// K(i, j) in `T` errs by about `roundoff * sensitivity(i) * sensitivity(j)`.
    pub fn roundoff<T: Real>(&self) -> f64 {
        self.epsilons * T::EPSILON
    }
}
