//! The inner products <u, v> that kernels are built on.
//!
//! Each sums a term over the columns. A term is symmetric to the last bit, and is zero if either
//! entry is, so the tile may skip zeros. Each is positive semidefinite: it is the dot product of
//! some Hilbert space, in which |u|^2 = <u, u> and the usual error bounds hold.

use fearless_simd::prelude::*;
use serde::{Deserialize, Serialize};

use crate::data::{SparseRow, sum_of};
use crate::runtime::{Real, Vector};

/// By its term for two entries a and b.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum InnerProduct {
    /// a b
    #[default]
    Dot,
    /// min(a, b), for entries that are not negative. The squared distance is the sum of |a - b|.
    Minimum,
    /// min(|a|, |b|) if the signs agree, and otherwise 0. That extends the same distance to any sign.
    SignedMinimum,
    /// 2 a b / (a + b), for entries that are not negative. The squared distance is the sum of
    /// (a - b)^2 / (a + b).
    HarmonicMean,
}

impl InnerProduct {
    /// By their discriminants, which can be const parameters.
    pub const ALL: [Self; 4] = [Self::Dot, Self::Minimum, Self::SignedMinimum, Self::HarmonicMean];

    /// Whether it is defined only where no entry is negative.
    pub const fn is_non_negative(self) -> bool {
        matches!(self, Self::Minimum | Self::HarmonicMean)
    }

    /// The time of a term in the tile, beside that of a dot product's.
    pub fn cost(self) -> f64 {
        match self {
            Self::Dot => 1.0,
            Self::Minimum => 1.5,
            Self::SignedMinimum => 2.0,
            Self::HarmonicMean => 4.0,
        }
    }

    /// Adds the term of `entry` with each of the `lanes`.
    #[inline(always)]
    pub fn add_terms<S: Simd, T: Real>(
        self,
        simd: S,
        lanes: Vector<T, S>,
        entry: T,
        sums: Vector<T, S>,
    ) -> Vector<T, S> {
        let entry = Vector::<T, S>::splat(simd, entry);
        match self {
            Self::Dot => lanes.mul_add(entry, sums),
            Self::Minimum => lanes.min(entry) + sums,
            Self::SignedMinimum => {
                let zero = Vector::<T, S>::splat(simd, T::of(0.0));
                let sign = Vector::<T, S>::splat(simd, T::of(1.0)).copysign(entry);
                lanes.max(entry.min(zero)).min(entry.max(zero)).mul_add(sign, sums)
            }
            Self::HarmonicMean => {
                let tiny = Vector::<T, S>::splat(simd, T::of(T::TINY));
                lanes * (entry + entry) / (lanes + entry).max(tiny) + sums
            }
        }
    }

    /// One term.
    #[inline(always)]
    pub fn term<T: Real>(self, a: T, b: T) -> T {
        let (x, y) = (a.wide(), b.wide());
        match self {
            Self::Dot => a * b,
            Self::Minimum => T::of(x.min(y)),
            Self::SignedMinimum => T::of(x.max(y.min(0.0)).min(y.max(0.0)).abs()),
            Self::HarmonicMean => T::of(2.0 * x * y / (x + y).max(T::TINY)),
        }
    }

    /// <u, u>
    #[inline(always)]
    pub fn squared_norm(self, row: &SparseRow) -> f64 {
        if self == Self::Dot { row.squared_norm() } else { sum_of(&row.values, f64::abs) }
    }

    /// The one entry that has the same norm as these.
    pub fn fold(self, values: &[f64]) -> f64 {
        match self {
            Self::Dot => values.iter().map(|value| value * value).sum::<f64>().sqrt(),
            _ => values.iter().map(|value| value.abs()).sum(),
        }
    }

    /// What two entries add to the squared distance once they are scaled, without cancellation.
    pub fn distance_term(self, scale: f64, a: f64, b: f64) -> f64 {
        let step = scale * (a - b);
        match self {
            Self::Dot => step * step,
            Self::Minimum | Self::SignedMinimum => step.abs(),
            Self::HarmonicMean => step * ((a - b) / (a + b).clamp(f64::MIN_POSITIVE, f64::MAX)),
        }
    }
}
