//! Fitting what turns decision values into probabilities.

use super::formulation::{Machine, Start, Task};
use super::job::Job;
use super::site::map_jobs;
use super::{Formulation, deal_folds};
use crate::error::Result;
use crate::model::{DENSITY_MARKS, Sigmoid};
use crate::solver::{Settings, Solver, Stop};

pub(super) const FOLDS: usize = 5;
/// The KKT gap for a classifier's folds. It moves the sigmoid's slope by under 1%, which is less
/// than another shuffle does. Residuals can be small beside the targets, so regression needs less.
const FOLD_TOL: f64 = 0.1;

/// Each sample's decision value from a model trained without its fold, or `None` if time ran out.
///
/// A fold starts from the full solution with its samples' weight taken away, so it pays only for
/// what moves, and their decision values fall out of the solver's own Kb.
pub(super) fn held_out_values(
    job: &Job<'_>,
    task: &Task,
    solver: &mut Solver<'_>,
    full: &Machine,
) -> Result<Option<Vec<f64>>> {
    let formulation = match job.params.formulation {
        // The same model, and no fold can make it infeasible.
        Formulation::NuSvc { .. } => Formulation::Svc { c: full.report.c },
        other => other,
    };
    let mut values: Vec<f64> = (0..task.rows.len()).map(|place| full.decision(place)).collect();
    if matches!(full.report.stop, Stop::Stalled | Stop::ZeroMargin) {
        // The fit has warned already, and each fold would only fail as slowly.
        return Ok(Some(values));
    }
    let folds = calibration_folds(task, formulation.is_classifier(), job.params.seed);
    let tol = if formulation.is_classifier() { FOLD_TOL } else { FOLD_TOL / 100.0 };
    // On a problem that hardly converges, the folds must not multiply the wait.
    let enough = (full.report.steps / 8).max(200 * task.rows.len() as u64);
    let max_iter = job.settings.max_iter.min(enough);
    let settings =
        Settings { tol: job.settings.tol.max(tol), max_iter, certify: false, ..job.settings };
    let (start, context) = (Start::at(&full.expansion), job.context);
    let machines = map_jobs((job.site, context), (solver, &task.rows), &folds, |solver, fold| {
        let machine = formulation.fit(&task.without(fold), solver, start, settings, context)?;
        context.report(|progress| progress.solved += 1);
        Ok(machine)
    })?;
    for (fold, machine) in folds.iter().zip(&machines) {
        if machine.report.stop == Stop::MaxTime {
            return Ok(None);
        }
        fold.iter().for_each(|&place| values[place as usize] = machine.decision(place as usize));
    }
    Ok(Some(values))
}

/// Folds of the task's places. A class's only sample cannot be held out.
fn calibration_folds(task: &Task, stratify: bool, seed: u64) -> Vec<Vec<u32>> {
    let strata: Vec<f64> = task.targets.iter().map(|&y| f64::from(stratify && y > 0.0)).collect();
    let mut sizes = [0; 2];
    strata.iter().for_each(|&stratum| sizes[stratum as usize] += 1);
    let mut folds = deal_folds(&strata, FOLDS, seed);
    folds.retain_mut(|fold| {
        fold.retain(|&place| sizes[strata[place as usize] as usize] > 1);
        !fold.is_empty()
    });
    folds
}

/// Platt's sigmoid by weighted maximum likelihood, with his smoothed targets, among the sigmoids
/// that do not fall as the decision value rises.
pub(super) fn fit_sigmoid(values: &[f64], signs: &[f64], weights: &[f64]) -> Sigmoid {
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
    let samples = || {
        values.iter().zip(signs).zip(weights).map(|((&f, &sign), &w)| (f, target(sign), share(w)))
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
    if best.a < 0.0 { best } else { flat }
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
