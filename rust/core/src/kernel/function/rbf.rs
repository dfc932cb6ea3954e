//! K(u, v) = exp(-gamma |u - v|^2) = 2^(u'.v' - |u'|^2 / 2 - |v'|^2 / 2), for scaled u' and v'.

use std::f64::consts::LOG2_E;

use fearless_simd::Simd;

use super::{Kernel, KernelFunction, KernelTraits, math};
use crate::runtime::Real;

pub(super) struct Rbf;

impl KernelFunction for Rbf {
    const TRAITS: KernelTraits = KernelTraits {
        name: "rbf",
        file_name: "rbf",
        parameters: &["gamma"],
        is_linear: false,
        is_gaussian: true,
        is_given: false,
    };

    fn is_psd(_: &Kernel) -> Option<bool> {
        Some(true)
    }

    fn input_scale(kernel: &Kernel) -> f64 {
        (2.0 * LOG2_E).sqrt() * kernel.gamma.sqrt()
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
