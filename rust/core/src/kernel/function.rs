//! The kernel functions. Each is `finish(u.v + bias(u) + bias(v))`, for stretched u and v.

use std::f64::consts::LOG2_E;

use fearless_simd::prelude::*;
use serde::{Deserialize, Serialize};

use crate::error::{Result, require};
use crate::runtime::{Real, Vector};

/// Vectors finished together, to hide the latency of a polynomial's steps.
pub(super) const INTERLEAVE: usize = 6;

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

impl Kernel {
    pub(crate) fn validate(&self) -> Result<()> {
        let Self { gamma, coef0, .. } = *self;
        require(gamma >= 0.0 && gamma.is_finite(), "gamma", "finite and at least 0", gamma)?;
        require(coef0.is_finite(), "coef0", "finite", coef0)
    }

    /// The factor on the features that takes gamma out of the kernel.
    pub(super) fn stretch(&self) -> f64 {
        match self.kind {
            KernelKind::Linear | KernelKind::Precomputed => 1.0,
            KernelKind::Polynomial | KernelKind::Sigmoid => self.gamma.sqrt(),
            KernelKind::Rbf => (2.0 * LOG2_E).sqrt() * self.gamma.sqrt(),
        }
    }

    pub(super) fn bias(&self, squared_norm: f64) -> f64 {
        match self.kind {
            KernelKind::Linear | KernelKind::Precomputed => 0.0,
            KernelKind::Polynomial | KernelKind::Sigmoid => self.coef0 / 2.0,
            KernelKind::Rbf => -squared_norm / 2.0,
        }
    }

    /// An s(u) such that the rounding error of K(u, v) is about epsilon s(u) s(v).
    pub(super) fn sensitivity(&self, squared_norm: f64) -> f64 {
        let argument = squared_norm + self.coef0.abs();
        let degree = f64::from(self.degree);
        match self.kind {
            KernelKind::Linear | KernelKind::Precomputed => squared_norm,
            KernelKind::Polynomial => degree.max(1.0) * argument.powf(degree),
            KernelKind::Sigmoid => 1.0 + argument,
            KernelKind::Rbf => 1.0 + squared_norm / LOG2_E,
        }
        .sqrt()
    }

    /// Turns arguments into kernel values, in place. The length is a multiple of
    /// [`INTERLEAVE`] vectors.
    #[inline(always)]
    pub(super) fn finish<S: Simd, T: Real>(&self, simd: S, values: &mut [T]) {
        match self.kind {
            KernelKind::Linear | KernelKind::Precomputed => {}
            KernelKind::Rbf => map(
                simd,
                values,
                #[inline(always)]
                |x| exp2::<S, T>(simd, x),
            ),
            KernelKind::Sigmoid => map(
                simd,
                values,
                #[inline(always)]
                |x| tanh::<S, T>(simd, x),
            ),
            KernelKind::Polynomial => {
                map(
                    simd,
                    values,
                    #[inline(always)]
                    |x| power::<S, T>(simd, x, self.degree),
                );
            }
        }
    }
}

type Several<T, S> = [Vector<T, S>; INTERLEAVE];

#[inline(always)]
fn constant<S: Simd, T: Real>(simd: S, value: f64) -> Vector<T, S> {
    Vector::<T, S>::splat(simd, T::of(value))
}

#[inline(always)]
fn map<S: Simd, T: Real>(simd: S, values: &mut [T], f: impl Fn(Several<T, S>) -> Several<T, S>) {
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
fn exp2<S: Simd, T: Real>(simd: S, mut x: Several<T, S>) -> Several<T, S> {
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
fn tanh<S: Simd, T: Real>(simd: S, mut x: Several<T, S>) -> Several<T, S> {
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
fn power<S: Simd, T: Real>(simd: S, mut x: Several<T, S>, mut degree: u32) -> Several<T, S> {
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
