//! What one lane of the tile's operands holds: a float, or two 16-bit integers.

use bytemuck::Pod;
use fearless_simd::prelude::*;

use crate::kernel::encode::Encoder;
use crate::kernel::{EncodedRow, InnerProduct, Int16Pair, RowBlock};
use crate::runtime::{Precision, Real, Vector};

/// Evaluates `$body` with `$element` as the [`Element`] of this precision.
macro_rules! with_element {
    ($precision:expr, $element:ident => $body:expr) => {
        match $precision {
            $crate::runtime::Precision::I16 => {
                type $element = $crate::kernel::Int16Pair;
                $body
            }
            float => $crate::runtime::with_real!(float, $element => $body),
        }
    };
}
pub(crate) use with_element;

pub(crate) trait Element: Pod + Default + PartialEq + Send + Sync {
    /// The type of the kernel values, which is as wide as this one.
    type Real: Real;
    /// What an encoded row holds it as.
    type Stored: Copy;
    /// A vector of dot products under way.
    type Sums<S: Simd>: Copy;
    const KIND: Precision;
    /// The columns in one element.
    const COLUMNS: usize;

    fn row<'a>(block: &'a RowBlock, index: usize, encoder: &Encoder) -> EncodedRow<'a>;
    fn stored<'a>(row: &EncodedRow<'a>) -> &'a [Self::Stored];
    fn from_stored(stored: Self::Stored) -> Self;

    fn zeros<S: Simd>(simd: S) -> Self::Sums<S>;
    /// Adds the term of `entry` with each of a vector's `lanes`. Integers have only the dot product.
    fn accumulate<S: Simd>(
        simd: S,
        product: InnerProduct,
        lanes: &[Self],
        entry: Self,
        sums: Self::Sums<S>,
    ) -> Self::Sums<S>;
    /// The dot products, given the lanes' steps and that of the entries.
    fn dots<S: Simd>(
        simd: S,
        sums: Self::Sums<S>,
        steps: &[f32],
        step: f32,
    ) -> Vector<Self::Real, S>;
}

impl<T: Real> Element for T {
    type Real = T;
    type Stored = f64;
    type Sums<S: Simd> = Vector<T, S>;
    const KIND: Precision = T::PRECISION;
    const COLUMNS: usize = 1;

    #[inline(always)]
    fn row<'a>(block: &'a RowBlock, index: usize, _: &Encoder) -> EncodedRow<'a> {
        block.row(index)
    }

    #[inline(always)]
    fn stored<'a>(row: &EncodedRow<'a>) -> &'a [f64] {
        row.values
    }

    #[inline(always)]
    fn from_stored(stored: f64) -> Self {
        T::of(stored)
    }

    #[inline(always)]
    fn zeros<S: Simd>(simd: S) -> Vector<T, S> {
        Vector::<T, S>::splat(simd, T::of(0.0))
    }

    #[inline(always)]
    fn accumulate<S: Simd>(
        simd: S,
        product: InnerProduct,
        lanes: &[T],
        entry: T,
        sums: Vector<T, S>,
    ) -> Vector<T, S> {
        product.add_terms::<S, T>(simd, Vector::<T, S>::from_slice(simd, lanes), entry, sums)
    }

    #[inline(always)]
    fn dots<S: Simd>(_: S, sums: Vector<T, S>, _: &[f32], _: f32) -> Vector<T, S> {
        sums
    }
}

impl Element for Int16Pair {
    type Real = f32;
    type Stored = Self;
    type Sums<S: Simd> = S::i32s;
    const KIND: Precision = Precision::I16;
    const COLUMNS: usize = 2;

    fn row<'a>(block: &'a RowBlock, index: usize, encoder: &Encoder) -> EncodedRow<'a> {
        block.rounded_row(index, encoder)
    }

    #[inline(always)]
    fn stored<'a>(row: &EncodedRow<'a>) -> &'a [Self] {
        row.pairs
    }

    #[inline(always)]
    fn from_stored(stored: Self) -> Self {
        stored
    }

    #[inline(always)]
    fn zeros<S: Simd>(simd: S) -> S::i32s {
        S::i32s::splat(simd, 0)
    }

    #[inline(always)]
    fn accumulate<S: Simd>(
        simd: S,
        _: InnerProduct,
        lanes: &[Self],
        entry: Self,
        sums: S::i32s,
    ) -> S::i32s {
        let lanes: S::i16s = S::i32s::from_slice(simd, lanes).bitcast();
        sums + lanes.pairwise_dot_product(S::i32s::splat(simd, entry).bitcast::<S::i16s>())
    }

    #[inline(always)]
    fn dots<S: Simd>(simd: S, sums: S::i32s, steps: &[f32], step: f32) -> S::f32s {
        S::f32s::float_from(sums) * (S::f32s::from_slice(simd, steps) * step)
    }
}
