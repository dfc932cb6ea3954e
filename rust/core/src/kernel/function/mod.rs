//! The kernel functions. Each has a file that declares all its properties, and has the form
//!
//! ```text
//! K(u, v) = outer(<u', v'> + norm_term(u') + norm_term(v'))   with   u' = input_scale * u
//! ```
//!
//! for some [`InnerProduct`], so that one tile serves them all. Tanimoto's outer function reads the
//! norm terms as well.

mod gaussian;
mod inner_product;
mod intersection;
mod linear;
mod math;
mod polynomial;
mod precomputed;
mod sigmoid;
mod tanimoto;

use fearless_simd::Simd;
pub(crate) use inner_product::InnerProduct;
pub(super) use math::INTERLEAVE;
use serde::{Deserialize, Serialize};
pub(super) use tanimoto::divide;

use crate::data::SparseRow;
use crate::error::{Error, Result, require};
use crate::runtime::Real;

/// Rounding to 16-bit integers lengthens no sample by more than this factor.
const NORM_GROWTH: f64 = 1.004;

/// The family of a [`Kernel`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum KernelKind {
    /// u.v
    Linear,
    /// (gamma u.v + coef0)^degree
    Polynomial,
    /// exp(-gamma |u - v|^2)
    Rbf,
    /// tanh(gamma u.v + coef0), which is not positive definite.
    Sigmoid,
    /// Values that the caller gives, as a matrix or a callback.
    Precomputed,
    /// exp(-gamma sum |u_i - v_i|)
    Laplacian,
    /// exp(-gamma sum (u_i - v_i)^2 / (u_i + v_i)), for samples without negative values.
    Chi2,
    /// sum min(u_i, v_i), for samples without negative values.
    Intersection,
    /// u.v / (|u|^2 + |v|^2 - u.v), or 1 if both are zero.
    Tanimoto,
}

/// Evaluates `$body` with `$function` as the [`KernelFunction`] of this kind.
macro_rules! with_function {
    ($kind:expr, $function:ident => $body:expr) => {
        match $kind {
            KernelKind::Linear => {
                type $function = linear::Linear;
                $body
            }
            KernelKind::Polynomial => {
                type $function = polynomial::Polynomial;
                $body
            }
            KernelKind::Rbf => {
                type $function = gaussian::Gaussian<gaussian::Rbf>;
                $body
            }
            KernelKind::Sigmoid => {
                type $function = sigmoid::Sigmoid;
                $body
            }
            KernelKind::Laplacian => {
                type $function = gaussian::Gaussian<gaussian::Laplacian>;
                $body
            }
            KernelKind::Chi2 => {
                type $function = gaussian::Gaussian<gaussian::Chi2>;
                $body
            }
            KernelKind::Intersection => {
                type $function = intersection::Intersection;
                $body
            }
            KernelKind::Tanimoto => {
                type $function = tanimoto::Tanimoto;
                $body
            }
            KernelKind::Precomputed => {
                type $function = precomputed::Precomputed;
                $body
            }
        }
    };
}

impl KernelKind {
    /// Every kind: LIBSVM's in the order of its numbers for them, and then the others.
    pub const ALL: [Self; 9] = [
        Self::Linear,
        Self::Polynomial,
        Self::Rbf,
        Self::Sigmoid,
        Self::Precomputed,
        Self::Laplacian,
        Self::Chi2,
        Self::Intersection,
        Self::Tanimoto,
    ];

    /// What the rest of the crate may know of this kind.
    pub fn traits(self) -> KernelTraits {
        with_function!(self, F => F::TRAITS)
    }
}

/// The properties of a [`KernelKind`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct KernelTraits {
    /// Its name in scikit-learn and the Python package.
    pub name: &'static str,
    /// Its name in model files, which never changes.
    pub file_name: &'static str,
    /// Which of "degree", "gamma" and "coef0" it reads, in that order.
    pub parameters: &'static [&'static str],
    /// K(u, v) = u.v, so a weighted sum of samples is one vector w.
    pub is_linear: bool,
    /// K(u, v) = exp(-gamma d), where d is a squared distance in some Hilbert space. That is so of
    /// the RBF, Laplacian and chi-squared kernels.
    pub is_gaussian: bool,
    /// The caller gives the values, and the samples have no features.
    pub is_given: bool,
    /// It refuses samples that have a negative value.
    pub is_non_negative: bool,
    /// LIBSVM and scikit-learn's SVMs have it too.
    pub is_in_libsvm: bool,
    pub(crate) inner_product: InnerProduct,
    /// Its outer function is [`divide`].
    pub(crate) is_ratio: bool,
}

impl KernelTraits {
    /// Those of a kernel that is nothing but this inner product.
    const fn of(name: &'static str, inner_product: InnerProduct) -> Self {
        Self {
            name,
            file_name: name,
            parameters: &[],
            is_linear: false,
            is_gaussian: false,
            is_given: false,
            is_non_negative: inner_product.is_non_negative(),
            is_in_libsvm: true,
            inner_product,
            is_ratio: false,
        }
    }

    /// Whether a translation of the samples leaves K as it is.
    pub(crate) fn is_stationary(&self) -> bool {
        self.is_gaussian && !self.is_non_negative
    }

    /// Whether K is a function of u.v and the norm terms' sum, which a matrix product gives, and for
    /// which [`Kernel::sensitivity`] holds.
    pub(crate) fn is_of_dot_product(&self) -> bool {
        self.inner_product == InnerProduct::Dot && !self.is_ratio
    }
}

/// A kernel function. Each kind ignores the parameters that it does not name.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Kernel {
    /// The family.
    pub kind: KernelKind,
    /// The scale of the dot product, or of the squared distance.
    pub gamma: f64,
    /// The constant added to the dot product.
    pub coef0: f64,
    /// The polynomial's degree.
    pub degree: u32,
}

/// What a kernel's file declares. The defaults are those of the plain dot product, and the methods
/// are explained on [`Kernel`].
trait KernelFunction {
    const TRAITS: KernelTraits;

    fn is_psd(kernel: &Kernel) -> Option<bool>;

    fn input_scale(_: &Kernel) -> f64 {
        1.0
    }

    fn norm_term(_: &Kernel, _squared_norm: f64) -> f64 {
        0.0
    }

    fn squared_error_scale(_: &Kernel, squared_norm: f64) -> f64 {
        squared_norm
    }

    fn sensitivity(_: &Kernel) -> f64 {
        NORM_GROWTH
    }

    #[inline(always)]
    fn outer<S: Simd, T: Real>(_: &Kernel, _: S, _values: &mut [T]) {}
}

impl Kernel {
    pub(crate) fn validate(&self) -> Result<()> {
        let Self { gamma, coef0, .. } = *self;
        require(gamma >= 0.0 && gamma.is_finite(), "gamma", "finite and at least 0", gamma)?;
        require(coef0.is_finite(), "coef0", "finite", coef0)
    }

    pub(crate) fn traits(&self) -> KernelTraits {
        self.kind.traits()
    }

    /// Fails if the sample has a negative value that this kernel is not defined for.
    pub(crate) fn check_signs(&self, sample: &SparseRow) -> Result<()> {
        let KernelTraits { name: kernel, is_non_negative, .. } = self.traits();
        match sample.values.iter().position(|&value| value < 0.0).filter(|_| is_non_negative) {
            Some(at) => {
                Err(Error::Negative { column: sample.columns[at] as usize, kernel: kernel.into() })
            }
            None => Ok(()),
        }
    }

    /// Whether K is positive semidefinite on any samples, which makes the problem convex. `None` if
    /// only its values could tell.
    pub(crate) fn is_psd(&self) -> Option<bool> {
        with_function!(self.kind, F => F::is_psd(self))
    }

    /// The factor on the features that takes gamma out of the kernel.
    pub(super) fn input_scale(&self) -> f64 {
        with_function!(self.kind, F => F::input_scale(self))
    }

    /// What a scaled sample with this squared norm adds to each of its dot products.
    pub(super) fn norm_term(&self, squared_norm: f64) -> f64 {
        with_function!(self.kind, F => F::norm_term(self, squared_norm))
    }

    /// An s(u) such that the rounding error of K(u, v) is about epsilon s(u) s(v).
    pub(super) fn error_scale(&self, squared_norm: f64) -> f64 {
        with_function!(self.kind, F => F::squared_error_scale(self, squared_norm)).sqrt()
    }

    /// With a positive semidefinite kernel, a small change e moves u in feature space by at most
    /// this times s(u) |e| / |u|, and leaves its norm there below this times s(u).
    pub(super) fn sensitivity(&self) -> f64 {
        with_function!(self.kind, F => F::sensitivity(self))
    }

    /// Applies the outer function in place. The length is a multiple of [`INTERLEAVE`] vectors.
    #[inline(always)]
    pub(super) fn outer<S: Simd, T: Real>(&self, simd: S, values: &mut [T]) {
        with_function!(self.kind, F => F::outer(self, simd, values));
    }
}
