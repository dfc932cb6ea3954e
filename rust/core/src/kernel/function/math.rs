//! Elementary functions on SIMD vectors, several at a time.

use std::f64::consts::LOG2_E;

use fearless_simd::prelude::*;

use crate::runtime::{Real, Vector};

/// Vectors evaluated together, to hide the latency of a polynomial's steps.
pub(in crate::kernel) const INTERLEAVE: usize = 6;

pub(super) type Several<T, S> = [Vector<T, S>; INTERLEAVE];

#[inline(always)]
fn constant<S: Simd, T: Real>(simd: S, value: f64) -> Vector<T, S> {
    Vector::<T, S>::splat(simd, T::of(value))
}

#[inline(always)]
pub(super) fn map<S: Simd, T: Real>(
    simd: S,
    values: &mut [T],
    f: impl Fn(Several<T, S>) -> Several<T, S>,
) {
    let lanes = Vector::<T, S>::LEN;
    for chunk in values.chunks_exact_mut(INTERLEAVE * lanes) {
        let mut x = [constant::<S, T>(simd, 0.0); INTERLEAVE];
        for (x, part) in x.iter_mut().zip(chunk.chunks_exact(lanes)) {
            *x = Vector::<T, S>::from_slice(simd, part);
        }
        for (y, part) in f(x).iter().zip(chunk.chunks_exact_mut(lanes)) {
            y.store_slice(part);
        }
    }
}

/// 2^x for x up to about 0, as 2^n p(x - n) with n the nearest integer.
#[inline(always)]
pub(super) fn exp2<S: Simd, T: Real>(simd: S, mut x: Several<T, S>) -> Several<T, S> {
    // Adding this rounds to an integer and leaves it, biased, in the lowest bits.
    let rounder = constant::<S, T>(simd, (1u64 << T::FRACTION_BITS) as f64 + T::EXPONENT_BIAS);
    let lowest = constant::<S, T>(simd, -T::EXPONENT_BIAS);
    let mut power = x;
    for (x, power) in x.iter_mut().zip(&mut power) {
        let clamped = x.max(lowest);
        let rounded = clamped + rounder;
        *x = clamped - (rounded - rounder);
        *power = Vector::<T, S>::from_bits(rounded.to_bits() << T::FRACTION_BITS);
    }
    let mut sum = [Vector::<T, S>::splat(simd, T::EXP2[0]); INTERLEAVE];
    // Kept a loop: unrolled, the compiler finishes one vector before it starts the next.
    for &coefficient in std::hint::black_box(&T::EXP2[1..]) {
        for (sum, x) in sum.iter_mut().zip(x) {
            *sum = sum.mul_add(x, coefficient);
        }
    }
    for i in 0..INTERLEAVE {
        sum[i] = sum[i].mul_add(x[i], constant::<S, T>(simd, 1.0)) * power[i];
    }
    sum
}

/// tanh x = sign(x) (1 - e) / (1 + e), with e = exp(-2|x|).
#[inline(always)]
pub(super) fn tanh<S: Simd, T: Real>(simd: S, mut x: Several<T, S>) -> Several<T, S> {
    let one = constant::<S, T>(simd, 1.0);
    let mut exponent = x;
    for exponent in &mut exponent {
        *exponent = exponent.abs() * T::of(-2.0 * LOG2_E);
    }
    for (x, e) in x.iter_mut().zip(exp2::<S, T>(simd, exponent)) {
        *x = ((one - e) / (one + e)).copysign(*x);
    }
    x
}

/// x^degree by squaring.
#[inline(always)]
pub(super) fn power<S: Simd, T: Real>(
    simd: S,
    mut x: Several<T, S>,
    mut degree: u32,
) -> Several<T, S> {
    let mut product = [constant::<S, T>(simd, 1.0); INTERLEAVE];
    while degree > 0 {
        for (product, x) in product.iter_mut().zip(&mut x) {
            if degree % 2 == 1 {
                *product *= *x;
            }
            *x = *x * *x;
        }
        degree /= 2;
    }
    product
}
