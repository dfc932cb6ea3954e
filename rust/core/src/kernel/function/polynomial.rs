//! K(u, v) = (gamma u.v + coef0)^degree

use fearless_simd::Simd;

use super::{InnerProduct, Kernel, KernelFunction, KernelTraits, NORM_GROWTH, math};
use crate::runtime::Real;

pub(super) struct Polynomial;

impl KernelFunction for Polynomial {
    const TRAITS: KernelTraits = KernelTraits {
        file_name: "polynomial",
        parameters: &["degree", "gamma", "coef0"],
        ..KernelTraits::of("poly", InnerProduct::Dot)
    };

    fn is_psd(kernel: &Kernel) -> Option<bool> {
        Some(kernel.coef0 >= 0.0 || kernel.degree == 0)
    }

    fn input_scale(kernel: &Kernel) -> f64 {
        kernel.gamma.sqrt()
    }

    fn norm_term(kernel: &Kernel, _: f64) -> f64 {
        kernel.coef0 / 2.0
    }

    /// A power multiplies the relative error of its base by the degree.
    fn squared_error_scale(kernel: &Kernel, squared_norm: f64) -> f64 {
        let degree = f64::from(kernel.degree);
        degree.max(1.0) * (squared_norm + kernel.coef0.abs()).powf(degree)
    }

    /// The feature map's derivative has a norm of at most degree (|u|^2 + coef0)^((degree - 1) / 2).
    fn sensitivity(kernel: &Kernel) -> f64 {
        let degree = f64::from(kernel.degree.max(1));
        degree.sqrt() * NORM_GROWTH.powf(degree)
    }

    #[inline(always)]
    fn outer<S: Simd, T: Real>(kernel: &Kernel, simd: S, values: &mut [T]) {
        math::map(
            simd,
            values,
            #[inline(always)]
            |x| math::power::<S, T>(simd, x, kernel.degree),
        );
    }
}
