//! Kernels that fall exponentially with the squared distance d of an inner product:
//!
//! ```text
//! K(u, v) = exp(-gamma d(u, v)) = 2^(<u', v'> - |u'|^2 / 2 - |v'|^2 / 2)   for scaled u' and v'
//! ```

use std::f64::consts::LOG2_E;
use std::marker::PhantomData;

use fearless_simd::Simd;

use super::{InnerProduct, Kernel, KernelFunction, KernelTraits, math};
use crate::runtime::Real;

pub(super) struct Gaussian<D>(PhantomData<D>);

pub(super) trait Distance {
    const NAME: &str;
    const INNER_PRODUCT: InnerProduct;
}

/// d is the sum of (a - b)^2.
pub(super) struct Rbf;

impl Distance for Rbf {
    const NAME: &str = "rbf";
    const INNER_PRODUCT: InnerProduct = InnerProduct::Dot;
}

/// d is the sum of |a - b|.
pub(super) struct Laplacian;

impl Distance for Laplacian {
    const NAME: &str = "laplacian";
    const INNER_PRODUCT: InnerProduct = InnerProduct::SignedMinimum;
}

/// d is the sum of (a - b)^2 / (a + b).
pub(super) struct Chi2;

impl Distance for Chi2 {
    const NAME: &str = "chi2";
    const INNER_PRODUCT: InnerProduct = InnerProduct::HarmonicMean;
}

impl<D: Distance> KernelFunction for Gaussian<D> {
    const TRAITS: KernelTraits = KernelTraits {
        parameters: &["gamma"],
        is_gaussian: true,
        is_in_libsvm: matches!(D::INNER_PRODUCT, InnerProduct::Dot),
        ..KernelTraits::of(D::NAME, D::INNER_PRODUCT)
    };

    fn is_psd(_: &Kernel) -> Option<bool> {
        Some(true)
    }

    fn input_scale(kernel: &Kernel) -> f64 {
        match D::INNER_PRODUCT {
            InnerProduct::Dot => (2.0 * LOG2_E).sqrt() * kernel.gamma.sqrt(),
            _ => (2.0 * LOG2_E * kernel.gamma).min(f64::MAX),
        }
    }

    fn norm_term(_: &Kernel, squared_norm: f64) -> f64 {
        -squared_norm / 2.0
    }

    /// The exponent's absolute error, which grows with the norms, is the value's relative error.
    fn squared_error_scale(_: &Kernel, squared_norm: f64) -> f64 {
        1.0 + squared_norm / LOG2_E
    }

    #[inline(always)]
    fn outer<S: Simd, T: Real>(_: &Kernel, simd: S, values: &mut [T]) {
        math::map(
            simd,
            values,
            #[inline(always)]
            |x| math::exp2::<S, T>(simd, x),
        );
    }
}
