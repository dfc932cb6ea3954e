//! K(u, v) = tanh(gamma u.v + coef0)

use fearless_simd::Simd;

use super::{InnerProduct, Kernel, KernelFunction, KernelTraits, math};
use crate::runtime::Real;

pub(super) struct Sigmoid;

impl KernelFunction for Sigmoid {
    const TRAITS: KernelTraits = KernelTraits {
        parameters: &["gamma", "coef0"],
        ..KernelTraits::of("sigmoid", InnerProduct::Dot)
    };

    fn is_psd(_: &Kernel) -> Option<bool> {
        Some(false)
    }

    fn input_scale(kernel: &Kernel) -> f64 {
        kernel.gamma.sqrt()
    }

    fn norm_term(kernel: &Kernel, _: f64) -> f64 {
        kernel.coef0 / 2.0
    }

    /// The slope of tanh is at most 1, so it adds only its own rounding to its argument's.
    fn squared_error_scale(kernel: &Kernel, squared_norm: f64) -> f64 {
        1.0 + (squared_norm + kernel.coef0.abs())
    }

    #[inline(always)]
    fn outer<S: Simd, T: Real>(_: &Kernel, simd: S, values: &mut [T]) {
        math::map(
            simd,
            values,
            #[inline(always)]
            |x| math::tanh::<S, T>(simd, x),
        );
    }
}
