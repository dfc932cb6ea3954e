//! Preconditioned conjugate gradients, for Newton steps whose Hessian is too large to factorise.

use fearless_simd::dispatch;

use crate::error::Result;
use crate::runtime::{SimdLevel, add_scaled, simd_dot};

const MAX_STEPS: usize = 2000;

pub(super) fn dot(a: &[f64], b: &[f64], simd: SimdLevel) -> f64 {
    dispatch!(simd.level, simd => simd_dot(simd, a, b))
}

/// Improves `x` towards Ax = b, and keeps `residual` equal to b - Ax. It stops by Nash's rule, once
/// step k gains under `forcing` / k of what all steps have gained on the quadratic, or when
/// `multiply` gives `None`.
pub(super) fn conjugate_gradient(
    (x, residual): (&mut [f64], &mut [f64]),
    forcing: f64,
    mut multiply: impl FnMut(&[f64]) -> Result<Option<Vec<f64>>>,
    precondition: impl Fn(&[f64]) -> Vec<f64>,
    simd: SimdLevel,
) -> Result<()> {
    let mut direction = precondition(residual);
    let (mut size, mut gained) = (dot(&direction, residual, simd), 0.0);
    for step in 1..=MAX_STEPS {
        let Some(product) = multiply(&direction)? else { break };
        let length = size / dot(&direction, &product, simd);
        if !(length > 0.0 && length.is_finite()) {
            break;
        }
        dispatch!(simd.level, _ => {
            add_scaled(x, length, &direction);
            add_scaled(residual, -length, &product);
        });
        gained += length * size;
        if step as f64 * length * size <= forcing * gained {
            break;
        }
        let mut next = precondition(residual);
        let next_size = dot(&next, residual, simd);
        dispatch!(simd.level, _ => add_scaled(&mut next, next_size / size, &direction));
        (direction, size) = (next, next_size);
    }
    Ok(())
}
