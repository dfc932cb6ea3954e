//! The kernel functions. Each has a file that declares all its properties, and has the form
//!
//! ```text
//! K(u, v) = outer(u'.v' + norm_term(u') + norm_term(v'))   with   u' = input_scale * u
//! ```
//!
//! so that one dot-product tile serves them all.

mod linear;
mod math;
mod polynomial;
mod precomputed;
mod rbf;
mod sigmoid;

use fearless_simd::Simd;
pub(super) use math::INTERLEAVE;
use serde::{Deserialize, Serialize};

use crate::error::{Result, require};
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
                type $function = rbf::Rbf;
                $body
            }
            KernelKind::Sigmoid => {
                type $function = sigmoid::Sigmoid;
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
    /// Every kind, in the order of LIBSVM's numbers for them.
    pub const ALL: [Self; 5] =
        [Self::Linear, Self::Polynomial, Self::Rbf, Self::Sigmoid, Self::Precomputed];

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
    /// K(u, v) = exp(-gamma |u - v|^2), which a translation of the samples leaves as it is.
    pub is_gaussian: bool,
    /// The caller gives the values, and the samples have no features.
    pub is_given: bool,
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
