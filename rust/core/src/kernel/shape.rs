//! The properties of a kernel matrix that choices are made from. No clock enters them.

use serde::{Deserialize, Serialize};

use super::{BATCH, InnerProduct};
use crate::runtime::Precision;

/// A multiple of any [`DataShape::summed_terms`], each of which is a whole number of batches.
pub(crate) const MOST_SUMMED_TERMS: usize = 24 * BATCH;
const LONG_TERMS: f64 = 24.0;

/// Where kernel values come from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Source {
    #[default]
    Features,
    /// A float64 matrix that was computed from them at the start.
    Held,
    /// A precomputed matrix.
    Matrix,
    Callback,
}

/// With a precomputed matrix or a callback, only `rows` is known.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct DataShape {
    pub source: Source,
    /// The samples of all subproblems together.
    pub rows: usize,
    /// The columns in use, and the non-zeros in an average row.
    pub width: usize,
    pub density: f64,
    /// Whether a few rows together leave most columns empty, as in text.
    pub is_wide: bool,
    /// See [`KernelTraits`](super::KernelTraits).
    pub is_linear: bool,
    pub is_gaussian: bool,
    pub inner_product: InnerProduct,
    /// Whether K is sure to be positive semidefinite, so that any start leads to one optimum.
    pub is_psd: bool,
    /// Whether the samples are measured from another origin, which needs sum(b) to be exactly 0.
    pub is_translated: bool,
    /// Whether float32 has the range for these rows, and leaves every kernel value a digit or two.
    pub fits_float32: bool,
    /// The most that rounding them to 16-bit integers adds to the [`roundoff`](Self::roundoff), if
    /// they allow it.
    pub int16_roundoff: Option<f64>,
    /// Whether these are dot products that encoded rows could give with more digits.
    pub is_provisional: bool,
}

impl DataShape {
    /// The non-zeros of a row whose dot products would take as long as these inner products.
    pub fn terms(&self) -> f64 {
        self.density * self.inner_product.cost()
    }

    /// Rough processor cycles for one kernel value.
    pub fn value_cost(&self) -> f64 {
        match self.source {
            Source::Features => 1.0 + self.terms() / 10.0,
            Source::Held | Source::Matrix => 12.0,
            Source::Callback => 100.0,
        }
    }

    /// Those for one entry of a product with so many vectors, a value for each.
    pub fn sum_cost(&self, vectors: usize) -> f64 {
        vectors.max(4) as f64 * self.value_cost()
    }

    /// A product sums each run of so many terms on its own, and then adds the runs in order. Threads
    /// can then share even one target's sum, which long rows need (`hiv`).
    pub fn summed_terms(&self) -> usize {
        let is_long = self.source == Source::Features && self.terms() > LONG_TERMS;
        if is_long { MOST_SUMMED_TERMS / 6 } else { MOST_SUMMED_TERMS }
    }

    /// Those to pack one sample as an operand of the tile.
    pub fn packing_cost(&self) -> f64 {
        40.0 + 3.0 * self.density
    }

    /// Those for one sample's dot product with a dense vector.
    pub fn dot_cost(&self) -> f64 {
        10.0 + 2.0 * self.density
    }

    /// K(i, j) errs by about `roundoff * error_scale(i) * error_scale(j)`.
    pub fn roundoff(&self, precision: Precision) -> f64 {
        let is_computed = matches!(self.source, Source::Features | Source::Held);
        precision.epsilon() * if is_computed { Self::dot_product_error(self.density) } else { 2.0 }
    }

    /// The error of a sum of so many products, in epsilons. It grows as a random walk does.
    pub(super) fn dot_product_error(terms: f64) -> f64 {
        1.5 + terms.sqrt() / 6.0
    }

    /// The shape of one kernel on two sets of samples together: the worse of each.
    pub fn merge(self, other: Self) -> Self {
        let denser = if self.density >= other.density { self } else { other };
        Self {
            rows: self.rows + other.rows,
            fits_float32: self.fits_float32 && other.fits_float32,
            int16_roundoff: self.int16_roundoff.and(other.int16_roundoff),
            ..denser
        }
    }
}
