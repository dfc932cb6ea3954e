//! K(u, v) = u.v / (|u|^2 + |v|^2 - u.v), which on bits is the Jaccard index. It is 1 between two
//! rows of zeros, as between any other equal rows.

use fearless_simd::prelude::*;

use super::{InnerProduct, Kernel, KernelFunction, KernelTraits};
use crate::runtime::{Real, Vector};

/// Float32 loses the products of a row with a smaller squared norm than this.
const LEAST_SQUARED_NORM: f64 = 1e-25;

pub(super) struct Tanimoto;

impl KernelFunction for Tanimoto {
    const TRAITS: KernelTraits = KernelTraits {
        is_in_libsvm: false,
        is_ratio: true,
        ..KernelTraits::of("tanimoto", InnerProduct::Dot)
    };

    fn is_psd(_: &Kernel) -> Option<bool> {
        Some(true)
    }

    fn norm_term(_: &Kernel, squared_norm: f64) -> f64 {
        -squared_norm
    }

    /// The denominator is at least half the sum of the squared norms, so the error does not grow with
    /// them. A row that is too small for float32 has a scale that rules float32 out.
    fn squared_error_scale(_: &Kernel, squared_norm: f64) -> f64 {
        if squared_norm > 0.0 && squared_norm < LEAST_SQUARED_NORM { 2e5 } else { 4.0 }
    }
}

/// Turns the arguments of one vector against some lanes into values, given their norm terms.
#[inline(always)]
pub(in crate::kernel) fn divide<S: Simd, T: Real>(
    simd: S,
    arguments: &mut [T],
    lane_terms: &[T],
    own_term: T,
) {
    let len = Vector::<T, S>::LEN;
    let (zero, one) =
        (Vector::<T, S>::splat(simd, T::of(0.0)), Vector::<T, S>::splat(simd, T::of(1.0)));
    for (out, terms) in arguments.chunks_exact_mut(len).zip(lane_terms.chunks_exact(len)) {
        // The argument is minus the denominator.
        let argument = Vector::<T, S>::from_slice(simd, out);
        let terms = Vector::<T, S>::from_slice(simd, terms) + own_term;
        terms.simd_eq(zero).select(one, (terms - argument) / argument).store_slice(out);
    }
}
