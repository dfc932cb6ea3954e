//! The held-out decision values that probabilities are fitted to.

use super::backend::map_jobs;
use super::calibration_curves::{density_marks, deviation, fit_sigmoid, noise_scale};
use super::{DecisionFunction, Formulation, Start, Subproblem, Trainer, deal_folds};
use crate::data::Member;
use crate::error::Result;
use crate::model::Calibration;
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

/// The calibration of `function`, or `None` if time ran out.
pub(super) fn calibrate(
    trainer: &Trainer<'_>,
    subproblem: &Subproblem,
    solver: &mut dyn Solver,
    function: &mut DecisionFunction,
) -> Result<Option<Calibration>> {
    let (formulation, targets) = (trainer.params.formulation, &subproblem.targets.raw);
    let weights: Vec<f64> =
        subproblem.rows.iter().map(|&row| trainer.set.own_weights[row]).collect();
    let sigmoid =
        |values: &[f64]| Calibration::Sigmoids(vec![fit_sigmoid(values, targets, &weights)]);
    if function.report.stop == Stop::MaxTime {
        return Ok(None);
    } else if let Formulation::OneClass { .. } = formulation {
        return Ok(density_marks(&function.values().raw, &weights).map(Calibration::DensityMarks));
    } else if formulation.is_classifier() && !resolve_spread(trainer, subproblem, solver, function)?
    {
        return Ok(Some(sigmoid(&vec![0.0; weights.len()])));
    }
    // An output has the folds that it would have alone, where its first class is the negative one.
    let first = if trainer.set.decoder.has_outputs() { -1.0 } else { 1.0 };
    let folds =
        folds(subproblem, formulation.is_classifier().then_some(first), trainer.params.seed);
    let solved = map_jobs(
        (trainer.backend, trainer.context),
        (solver, &subproblem.rows.raw),
        &folds,
        |solver, fold| {
            solve_fold(trainer, subproblem, fold, solver, function)
                .inspect(|_| trainer.context.report(Progress::count_solved))
        },
    )?;
    let mut values = function.values();
    for (fold, solved) in folds.iter().zip(solved) {
        let Some(solved) = solved else { return Ok(None) };
        fold.iter().zip(solved).for_each(|(&member, value)| values[member] = value);
    }
    Ok(Some(match formulation.is_classifier() {
        true => sigmoid(&values.raw),
        false => Calibration::NoiseScale(noise_scale(&values.raw, targets, &weights)),
    }))
}

/// Solves on until the decision values vary by more than the solver's error, which a sigmoid would
/// magnify. Returns whether they vary at all.
fn resolve_spread(
    trainer: &Trainer<'_>,
    subproblem: &Subproblem,
    solver: &mut dyn Solver,
    function: &mut DecisionFunction,
) -> Result<bool> {
    let (formulation, mut settings) = (trainer.params.formulation, trainer.settings);
    // A nu-SVC is scaled to its margins, and its tolerance with it.
    if let Formulation::NuSvc { .. } = formulation {
        return Ok(function.report.stop != Stop::ZeroMargin);
    }
    let least = least_spread(function);
    loop {
        let (spread, report) = (deviation(&function.values().raw), function.report);
        if spread >= SMALL_SPREAD
            || report.stop != Stop::Converged
            || settings.tol <= FOLD_TOL * spread.max(least)
        {
            return Ok(spread > least);
        }
        settings.tol = (FOLD_TOL * spread / 2.0).max(settings.tol / 100.0);
        settings.max_iter = trainer.settings.max_iter - report.steps;
        let finer = formulation.fit(
            subproblem,
            solver,
            Start::at(&function.state),
            settings,
            trainer.context.silent(),
        )?;
        if finer.report.stop != Stop::Converged {
            return Ok(spread > least.max(report.gap));
        }
        *function = finer;
        function.report.steps += report.steps;
    }
}

/// One fold's decision values from a model trained without it, or `None` if time ran out.
///
/// It starts from the `full` solution with their weight taken away, so it pays only for what moves.
/// That start has seen their targets, which only convergence makes it forget. So a fold that stops
/// short is solved from zeros.
fn solve_fold(
    trainer: &Trainer<'_>,
    subproblem: &Subproblem,
    fold: &[Member],
    solver: &mut dyn Solver,
    full: &DecisionFunction,
) -> Result<Option<Vec<f64>>> {
    let formulation = match trainer.params.formulation {
        // The same model, and no fold can make it infeasible.
        Formulation::NuSvc { .. } => Formulation::Svc { c: full.report.c },
        other => other,
    };
    let tolerance = |function: &DecisionFunction| {
        let target = |member: Member| {
            if formulation.is_classifier() { 0.0 } else { subproblem.targets[member] }
        };
        let values: Vec<f64> =
            fold.iter().map(|&member| function.value(member) - target(member)).collect();
        FOLD_TOL * deviation(&values).max(least_spread(full)).min(1.0)
    };
    let (rest, mut tol) = (subproblem.without(fold), tolerance(full));
    let mut solve = |start: Start<'_>, tol: f64| {
        let settings = Settings { tol, verify: false, error_limit: tol, ..trainer.settings };
        formulation.fit(&rest, solver, start, settings, trainer.context)
    };
    let mut is_warm = matches!(full.report.stop, Stop::Converged | Stop::Rounding);
    let mut function = solve(if is_warm { Start::at(&full.state) } else { Start::default() }, tol)?;
    loop {
        let needed = tolerance(&function);
        function = match function.report.stop {
            Stop::MaxTime => return Ok(None),
            Stop::Converged if tol > 1.5 * needed => {
                tol = needed.max(tol / 100.0);
                solve(Start::at(&function.state), tol)?
            }
            stop if stop != Stop::Converged && std::mem::take(&mut is_warm) => {
                solve(Start::default(), tol)?
            }
            _ => return Ok(Some(fold.iter().map(|&member| function.value(member)).collect())),
        };
    }
}

/// See [`LEAST_SPREAD`].
fn least_spread(function: &DecisionFunction) -> f64 {
    let largest = function.state.coefficients.iter().fold(0.0, |a: f64, b| a.max(b.abs()));
    LEAST_SPREAD * largest.clamp(1e-6, 1.0)
}

/// Stratified if there is a `first` class's target. A class's only sample cannot be held out.
fn folds(subproblem: &Subproblem, first: Option<f64>, seed: u64) -> Vec<Vec<Member>> {
    let strata: Vec<f64> =
        subproblem.targets.iter().map(|&y| f64::from(Some(y) == first)).collect();
    let mut sizes = [0; 2];
    strata.iter().for_each(|&stratum| sizes[stratum as usize] += 1);
    let has_others = |member: &u32| sizes[strata[*member as usize] as usize] > 1;
    let folds = deal_folds(&strata, FOLDS, seed)
        .into_iter()
        .map(|fold| Vec::from_iter(fold.into_iter().filter(has_others).map(Member)));
    folds.filter(|fold| !fold.is_empty()).collect()
}
