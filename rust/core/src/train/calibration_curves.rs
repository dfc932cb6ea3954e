//! Fitting what turns decision values into probabilities.

use crate::model::{DENSITY_MARKS, Sigmoid};

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

/// The mean absolute deviation from the mean.
pub(super) fn deviation(values: &[f64]) -> f64 {
    let mean = mean(values);
    values.iter().map(|value| (value - mean).abs()).sum::<f64>() / values.len() as f64
}

/// Platt's sigmoid by weighted maximum likelihood, with his smoothed targets, among the sigmoids
/// that do not fall as the decision value rises.
pub(crate) fn fit_sigmoid(values: &[f64], signs: &[f64], weights: &[f64]) -> Sigmoid {
    // Weights count samples, so the smoothing must not drown a set whose weights are all small.
    let unit = (weights.iter().sum::<f64>() / weights.len() as f64).min(1.0);
    let total = |sign: f64| {
        signs.iter().zip(weights).filter(|(s, _)| **s == sign).map(|(_, w)| w / unit).sum::<f64>()
    };
    let (positives, negatives) = (total(1.0), total(-1.0));
    let target = |sign: f64| {
        if sign > 0.0 { (positives + 1.0) / (positives + 2.0) } else { 1.0 / (negatives + 2.0) }
    };
    let share = |weight: f64| weight / unit / (positives + negatives);
    // Standardised, since the values may differ only in their fifth digit.
    let (centre, scale) = (mean(values), deviation(values).max(f64::MIN_POSITIVE));
    let samples = || {
        values
            .iter()
            .zip(signs)
            .zip(weights)
            .map(|((&f, &sign), &w)| ((f - centre) / scale, target(sign), share(w)))
    };

    // The loss at a sigmoid, and the Newton step from it with the fall in loss that it promises.
    let examine = |at: Sigmoid| {
        let (mut loss, mut gradient, mut hessian) = (0.0, [0.0; 2], [1e-12, 0.0, 1e-12]);
        for (f, target, share) in samples() {
            let z = at.a * f + at.b;
            let tail = (-z.abs()).exp();
            let p = if z > 0.0 { tail } else { 1.0 } / (1.0 + tail);
            loss += share * (z.max(0.0) + tail.ln_1p() - (1.0 - target) * z);
            let (slope, bend) = (share * (target - p), share * p * (1.0 - p));
            gradient = [gradient[0] + slope * f, gradient[1] + slope];
            hessian = [hessian[0] + bend * f * f, hessian[1] + bend * f, hessian[2] + bend];
        }
        let determinant = hessian[0] * hessian[2] - hessian[1] * hessian[1];
        let step = [
            (hessian[1] * gradient[1] - hessian[2] * gradient[0]) / determinant,
            (hessian[1] * gradient[0] - hessian[0] * gradient[1]) / determinant,
        ];
        (loss, step, -(gradient[0] * step[0] + gradient[1] * step[1]))
    };
    let mean_target: f64 = samples().map(|(_, target, share)| share * target).sum();
    let flat = Sigmoid { a: 0.0, b: ((1.0 - mean_target) / mean_target).ln().clamp(-700.0, 700.0) };
    let (mut best, mut length) = (flat, 1.0);
    let (mut loss, mut step, mut promise) = examine(best);
    for _ in 0..200 {
        if promise.is_nan() || promise * length < 1e-13 {
            break;
        }
        let trial = Sigmoid { a: best.a + length * step[0], b: best.b + length * step[1] };
        let examined = examine(trial);
        if examined.0 < loss - 1e-4 * length * promise {
            (best, length, (loss, step, promise)) = (trial, 1.0, examined);
        } else {
            length /= 2.0;
        }
    }
    let a = best.a / scale;
    if a < 0.0 { Sigmoid { a, b: best.b - a * centre } } else { flat }
}

/// LIBSVM's Laplace scale: the mean absolute residual, without those beyond five deviations.
pub(super) fn noise_scale(values: &[f64], targets: &[f64], weights: &[f64]) -> f64 {
    let mean_within = |limit: f64| {
        let residuals = values.iter().zip(targets).map(|(f, y)| (f - y).abs()).zip(weights);
        let kept = residuals.filter(|(residual, _)| *residual <= limit);
        let (sum, weight) =
            kept.fold((0.0, 0.0), |(sum, weight), (r, w)| (sum + r * w, weight + w));
        sum / weight
    };
    mean_within(5.0 * std::f64::consts::SQRT_2 * mean_within(f64::INFINITY))
}

/// LIBSVM's one-class marks: the middles of five bins of equal weight on each side of zero.
/// `None` if a side has fewer than five samples.
pub(super) fn density_marks(values: &[f64], weights: &[f64]) -> Option<[f64; DENSITY_MARKS]> {
    const BINS: usize = DENSITY_MARKS / 2;
    let mut samples: Vec<(f64, f64)> =
        values.iter().copied().zip(weights.iter().copied()).collect();
    samples.sort_by(|a, b| a.0.total_cmp(&b.0));
    let (outside, inside) = samples.split_at(samples.partition_point(|sample| sample.0 < 0.0));
    if outside.len().min(inside.len()) < BINS {
        return None;
    }
    // Each side's edges, walking in from its far end.
    let edges = |side: Vec<&(f64, f64)>| -> [f64; BINS] {
        let total: f64 = side.iter().map(|sample| sample.1).sum();
        std::array::from_fn(|bin| {
            let mut passed = 0.0;
            let edge = side.iter().find(|sample| {
                passed += sample.1;
                passed * BINS as f64 > total * bin as f64
            });
            edge.map_or(0.0, |sample| sample.0)
        })
    };
    let (low, high) = (edges(outside.iter().collect()), edges(inside.iter().rev().collect()));
    let edges: Vec<f64> = low.into_iter().chain([0.0]).chain(high.into_iter().rev()).collect();
    Some(std::array::from_fn(|mark| (edges[mark] + edges[mark + 1]) / 2.0))
}
