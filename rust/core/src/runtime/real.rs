//! The two float types behind one trait, so that every numeric loop is written once.

use std::ops::{Deref, DerefMut};

use fearless_simd::SimdFloatElement;
use serde::{Deserialize, Serialize};

use super::memory;
use crate::error::Result;

const CACHE_LINE: usize = 64;

/// The widest vector of `T` at level `S`.
pub(crate) type Vector<T, S> = <T as SimdFloatElement>::Native<S>;

/// How kernel values are computed, from the coarsest. Their sums are always float64.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Precision {
    /// Float32 values, from samples that are rounded to 16-bit integers.
    I16,
    F32,
    #[default]
    F64,
}

/// Evaluates `$body` with `$real` as the [`Real`] of this precision.
macro_rules! with_real {
    ($precision:expr, $real:ident => $body:expr) => {
        match $precision {
            $crate::runtime::Precision::I16 | $crate::runtime::Precision::F32 => {
                type $real = f32;
                $body
            }
            $crate::runtime::Precision::F64 => {
                type $real = f64;
                $body
            }
        }
    };
}
pub(crate) use with_real;

impl Precision {
    pub fn finer(self) -> Option<Self> {
        match self {
            Self::I16 => Some(Self::F32),
            Self::F32 => Some(Self::F64),
            Self::F64 => None,
        }
    }

    /// That of the kernel values' type.
    pub fn epsilon(self) -> f64 {
        with_real!(self, T => <T as Real>::EPSILON)
    }
}

pub(crate) trait Real: SimdFloatElement + bytemuck::Pod + Send + Sync {
    const PRECISION: Precision;
    const EPSILON: f64;
    /// Small, but safe to divide by.
    const TINY: f64;
    const FRACTION_BITS: u32;
    const EXPONENT_BIAS: f64;
    /// Chebyshev fit of (2^x - 1) / x on [-1/2, 1/2] to this precision, highest power first.
    const EXP2: &'static [Self];

    fn of(value: f64) -> Self;
    fn wide(self) -> f64;
}

impl Real for f32 {
    const PRECISION: Precision = Precision::F32;
    const EPSILON: f64 = f32::EPSILON as f64;
    const TINY: f64 = 1e-30;
    const FRACTION_BITS: u32 = 23;
    const EXPONENT_BIAS: f64 = 127.0;
    const EXP2: &'static [f32] =
        &[0.001_338_130_3, 0.009_666_368, 0.055_503_81, 0.240_223_5, std::f32::consts::LN_2];

    #[inline(always)]
    fn of(value: f64) -> Self {
        value as f32
    }

    #[inline(always)]
    fn wide(self) -> f64 {
        self.into()
    }
}

impl Real for f64 {
    const PRECISION: Precision = Precision::F64;
    const EPSILON: f64 = f64::EPSILON;
    const TINY: f64 = 1e-200;
    const FRACTION_BITS: u32 = 52;
    const EXPONENT_BIAS: f64 = 1023.0;
    const EXP2: &'static [f64] = &[
        7.070977866508138e-09,
        1.0205905413765595e-07,
        1.3215451633221434e-06,
        1.5252672924850737e-05,
        0.00015403530424776529,
        0.0013333558200794592,
        0.009618129107618665,
        0.05550410866465167,
        0.24022650695910075,
        0.6931471805599462,
    ];

    #[inline(always)]
    fn of(value: f64) -> Self {
        value
    }

    #[inline(always)]
    fn wide(self) -> f64 {
        self
    }
}

/// A buffer that starts on a cache line, so that no vector load straddles two.
#[derive(Default)]
pub(crate) struct Aligned<T> {
    storage: Vec<T>,
    start: usize,
    len: usize,
}

impl<T: bytemuck::Pod> Aligned<T> {
    const SLACK: usize = CACHE_LINE / size_of::<T>();

    pub fn zeros(len: usize) -> Self {
        Self::within(vec![T::zeroed(); len + Self::SLACK])
    }

    fn within(storage: Vec<T>) -> Self {
        let start = storage.as_ptr().align_offset(CACHE_LINE).min(Self::SLACK);
        Self { len: storage.len() - Self::SLACK, storage, start }
    }

    /// As [`at_least`](Self::at_least), for a buffer that may be large.
    pub fn try_at_least(&mut self, len: usize) -> Result<&mut [T]> {
        if self.len < len {
            *self = Self::within(memory::zeros(len + self.len / 2 + Self::SLACK)?);
        }
        Ok(&mut self[..len])
    }

    /// The first `len` values, which are lost if the buffer has to grow.
    pub fn at_least(&mut self, len: usize) -> &mut [T] {
        if self.len < len {
            *self = Self::zeros(len + self.len / 2);
        }
        &mut self[..len]
    }
}

impl<T> Deref for Aligned<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        &self.storage[self.start..][..self.len]
    }
}

impl<T> DerefMut for Aligned<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.storage[self.start..][..self.len]
    }
}
