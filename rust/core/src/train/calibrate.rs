//! Fitting what turns decision values into probabilities.

use super::formulation::{Machine, Start, Task};
use super::job::Job;
use super::site::map_jobs;
use super::{Formulation, deal_folds};
use crate::error::Result;
use crate::model::{Calibration, DENSITY_MARKS, Sigmoid};
use crate::runtime::Progress;
use crate::solver::{Settings, Solver, Stop};

pub(super) const FOLDS: usize = 5;
/// A fold stops at a KKT gap of this share of the spread of its held-out values (in regression, of
/// their residuals), or of 1 if that is less. With a rare class or a small C the spread is tiny.
const FOLD_TOL: f64 = 0.1;
/// A classifier whose decision values spread less than this is itself solved to that share.
const SMALL_SPREAD: f64 = 0.01;
/// Values that spread less than this share of the largest coefficient are constant, as when w = 0.
const LEAST_SPREAD: f64 = 1e-6;

impl Job<'_> {
    /// The calibration of `machine`, or `None` if time ran out.
    pub(super) fn calibrate(
        &self,
        task: &Task,
        solver: &mut Solver<'_>,
        machine: &mut Machine,
    ) -> Result<Option<Calibration>> {
        if machine.report.stop == Stop::MaxTime {
            return Ok(None);
        }
        let weights: Vec<f64> =
            task.rows.iter().map(|&row| self.roster.weights[row as usize]).collect();
        let formulation = self.params.formulation;
        if let Formulation::OneClass { .. } = formulation {
            return Ok(density_marks(&machine.decisions(), &weights).map(Calibration::DensityMarks));
        }
        let sigmoid = |values: &[f64]| {
            Calibration::Sigmoids(vec![fit_sigmoid(values, &task.targets, &weights)])
        };
        if formulation.is_classifier() && !self.sharpen(task, solver, machine)? {
            return Ok(Some(sigmoid(&vec![0.0; weights.len()])));
        }
        Ok(self.held_out_values(task, solver, machine)?.map(|values| {
            match formulation.is_classifier() {
                true => sigmoid(&values),
                false => Calibration::NoiseScale(noise_scale(&values, &task.targets, &weights)),
            }
        }))
    }

    /// Solves on until the decision values vary by more than the solver's error, which a sigmoid
    /// would magnify. Returns whether they vary at all.
    fn sharpen(&self, task: &Task, solver: &mut Solver<'_>, machine: &mut Machine) -> Result<bool> {
        // A nu-SVC is scaled to its margins, and its tolerance with it.
        if let Formulation::NuSvc { .. } = self.params.formulation {
            return Ok(machine.report.stop != Stop::ZeroMargin);
        }
        let (mut tol, least) = (self.settings.tol, least_spread(machine));
        loop {
            let spread = deviation(&machine.decisions());
            if spread >= SMALL_SPREAD
                || machine.report.stop != Stop::Converged
                || tol <= FOLD_TOL * spread.max(least)
            {
                return Ok(spread > least);
            }
            tol = (FOLD_TOL * spread / 2.0).max(tol / 100.0);
            let max_iter = self.settings.max_iter - machine.report.steps;
            let (settings, start) =
                (Settings { tol, max_iter, ..self.settings }, Start::at(&machine.expansion));
            let mut finer = self.params.formulation.fit(
                task,
                solver,
                start,
                settings,
                self.context.silent(),
            )?;
            if finer.report.stop != Stop::Converged {
                return Ok(spread > least.max(machine.report.gap));
            }
            finer.report.steps += machine.report.steps;
            *machine = finer;
        }
    }

    /// Each sample's decision value from a model trained without its fold, or `None` if time ran out.
    fn held_out_values(
        &self,
        task: &Task,
        solver: &mut Solver<'_>,
        full: &Machine,
    ) -> Result<Option<Vec<f64>>> {
        let folds =
            calibration_folds(task, self.params.formulation.is_classifier(), self.params.seed);
        let solved =
            map_jobs((self.site, self.context), (solver, &task.rows), &folds, |solver, fold| {
                let values = self.solve_fold(task, fold, solver, full)?;
                self.context.report(Progress::count_solved);
                Ok(values)
            })?;
        let mut values = full.decisions();
        for (fold, solved) in folds.iter().zip(solved) {
            let Some(solved) = solved else { return Ok(None) };
            fold.iter().zip(solved).for_each(|(&place, value)| values[place as usize] = value);
        }
        Ok(Some(values))
    }

    /// The decision values of one fold's samples, which fall out of the solver's own Kb.
    ///
    /// It starts from the full solution with their weight taken away, so it pays only for what
    /// moves. That start has seen their targets, which only convergence makes it forget. So a fold
    /// that stops short is solved from zeros.
    fn solve_fold(
        &self,
        task: &Task,
        fold: &[u32],
        solver: &mut Solver<'_>,
        full: &Machine,
    ) -> Result<Option<Vec<f64>>> {
        let formulation = match self.params.formulation {
            // The same model, and no fold can make it infeasible.
            Formulation::NuSvc { .. } => Formulation::Svc { c: full.report.c },
            other => other,
        };
        let values = |machine: &Machine| {
            Vec::from_iter(fold.iter().map(|&place| machine.decision(place as usize)))
        };
        let tolerance = |machine: &Machine| {
            let mut values = values(machine);
            if !formulation.is_classifier() {
                values
                    .iter_mut()
                    .zip(fold)
                    .for_each(|(value, &place)| *value -= task.targets[place as usize]);
            }
            FOLD_TOL * deviation(&values).max(least_spread(full)).min(1.0)
        };
        let (task, mut tol) = (task.without(fold), tolerance(full));
        let mut solve = |start: Start<'_>, tol: f64| {
            let settings = Settings { tol, certify: false, noise_limit: tol, ..self.settings };
            formulation.fit(&task, solver, start, settings, self.context)
        };
        let mut is_warm = matches!(full.report.stop, Stop::Converged | Stop::Rounding);
        let mut machine =
            solve(if is_warm { Start::at(&full.expansion) } else { Start::default() }, tol)?;
        loop {
            let needed = tolerance(&machine);
            machine = match machine.report.stop {
                Stop::MaxTime => return Ok(None),
                Stop::Converged if tol > 1.5 * needed => {
                    tol = needed.max(tol / 100.0);
                    solve(Start::at(&machine.expansion), tol)?
                }
                Stop::Converged => break,
                _ if std::mem::take(&mut is_warm) => solve(Start::default(), tol)?,
                _ => break,
            };
        }
        Ok(Some(values(&machine)))
    }
}

/// See [`LEAST_SPREAD`]. Float64 resolves a thousandth of the least that it returns.
fn least_spread(machine: &Machine) -> f64 {
    let largest = machine.expansion.coefficients.iter().fold(0.0, |a: f64, b| a.max(b.abs()));
    LEAST_SPREAD * largest.clamp(1e-6, 1.0)
}

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

/// The mean absolute deviation from the mean.
fn deviation(values: &[f64]) -> f64 {
    let mean = mean(values);
    values.iter().map(|value| (value - mean).abs()).sum::<f64>() / values.len() as f64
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
fn fit_sigmoid(values: &[f64], signs: &[f64], weights: &[f64]) -> Sigmoid {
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
fn noise_scale(values: &[f64], targets: &[f64], weights: &[f64]) -> f64 {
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
fn density_marks(values: &[f64], weights: &[f64]) -> Option<[f64; DENSITY_MARKS]> {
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
