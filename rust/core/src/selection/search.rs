//! Cross-validation of many parameter sets, each solve starting from an earlier one.

use std::sync::Arc;

use super::folds::FoldWeights;
use super::predict::{Reader, Solved, append};
use super::refit::{Refitter, for_refits, holds_full, tolerance, with_gram};
use super::seed::CPath;
use super::{Fold, HeldOut};
use crate::data::{Index, Member, Row};
use crate::error::{Result, require};
use crate::kernel::{Gram, Kernel, Origin};
use crate::model::{Output, Scope};
use crate::plan::Plan;
use crate::runtime::{Context, Execution, Precision, Progress};
use crate::solver::{DualState, Solver, Stop};
use crate::train::{
    Backend, Dataset, DecisionFunction, Formulation, Gamma, Params, Subproblem, TrainingSet,
    map_jobs,
};

/// Folds whose weights and solutions are held at once.
const FOLDS_AT_ONCE: usize = 32;
/// The bytes that a cache can use for each kernel value: in float32, and then in float64.
const CACHED_BYTES: f64 = 12.0;

/// Each candidate's `output` on every fold, as if from a separate fit on its training set.
///
/// Neighbouring candidates that differ only in their formulation share their kernel work, and each
/// starts from the solution of the one before: list them by increasing C. The limits `max_iter`
/// and `max_time` apply to each problem, and no calibration is fitted. A fold that is left with
/// one class predicts that class.
pub fn cross_validate(
    candidates: &[Params],
    data: &Dataset<'_>,
    folds: &[Fold],
    output: Output,
    execution: Execution<'_>,
) -> Result<Vec<HeldOut>> {
    let Some(first) = candidates.first() else { return Ok(Vec::new()) };
    // One-class training ignores the targets, which any other candidate needs.
    let first = candidates.iter().find(|params| !is_novelty(params)).unwrap_or(first);
    let set = TrainingSet::unweighted(data, first.formulation, first.outputs)?;
    for candidate in candidates {
        candidate.validate()?;
        let is_alike = candidate.formulation.is_classifier() == first.formulation.is_classifier();
        require(is_alike, "candidates", "all classifiers, or none", candidate)?;
        let is_alike = candidate.outputs == first.outputs
            && (!is_novelty(candidate) || set.decoder.width() == 1);
        require(is_alike, "candidates", "alike in their outputs", candidate)?;
    }
    folds.iter().try_for_each(|fold| fold.validate(data, &set))?;
    let cycles = set.fit_cycles(data.samples) * (candidates.len() * folds.len()) as f64;
    execution.run(cycles, |context| {
        let search = Search { data, set: &set, output, context: for_refits(context) };
        search.run(candidates, folds)
    })
}

fn is_novelty(params: &Params) -> bool {
    matches!(params.formulation, Formulation::OneClass { .. })
}

pub(super) struct Search<'a> {
    pub data: &'a Dataset<'a>,
    /// Row i is sample i, whatever its weight.
    pub set: &'a TrainingSet,
    pub output: Output,
    pub context: Context<'a>,
}

/// A fold, with each sample's weight in it.
struct Weighted<'a> {
    test: Vec<Row>,
    weights: FoldWeights<'a>,
}

/// One decision function's solves on one fold, by candidate, and whether each reached its optimum.
type Solves = (Vec<Arc<Solved>>, Vec<bool>);

impl Search<'_> {
    pub fn run(&self, candidates: &[Params], folds: &[Fold]) -> Result<Vec<HeldOut>> {
        Reader::new(&self.set.decoder, self.output)?;
        let problems = candidates.len() * folds.len() * self.set.decoder.scopes().count();
        self.context.report(|progress| progress.problems = problems);
        let share_kernel = |a: &Params, b: &Params| {
            *a == Params { formulation: a.formulation, ..b.clone() }
                && is_novelty(a) == is_novelty(b)
        };
        // Last first: grids end with their largest gamma, which takes longest.
        let mut paths: Vec<&[Params]> = candidates.chunk_by(share_kernel).collect();
        paths.reverse();
        let most = self.paths_at_once(&paths, folds.len())?;
        let (context, at_once) = (self.context, most.min(self.context.threads()));
        let follow = |(): &mut (), path: &&[Params]| {
            let mut held_out = vec![HeldOut::default(); path.len()];
            // A gamma that follows the data gives each fold a kernel of its own.
            let varies = path[0].gamma == Gamma::Scale && path[0].kernel_for(1, 1.0).gamma != 0.0;
            for folds in folds.chunks(if varies { 1 } else { FOLDS_AT_ONCE }) {
                let parts = self.walk(path, folds, path[0].cache_size / at_once as f64)?;
                for (all, part) in held_out.iter_mut().zip(parts) {
                    append(&mut all.values, part.values)?;
                    all.unconverged += part.unconverged;
                }
            }
            Ok(held_out)
        };
        // The threads limit the paths at once, unless the cache does.
        let step = if most < context.planned_threads() { most } else { paths.len() };
        let parts = paths.chunks(step).map(|paths| context.map(paths, || (), follow));
        Ok(parts.collect::<Result<Vec<_>>>()?.into_iter().flatten().rev().flatten().collect())
    }

    /// Paths run side by side, as many as the cache has room for.
    fn paths_at_once(&self, paths: &[&[Params]], folds: usize) -> Result<usize> {
        let Self { data, set, context, .. } = *self;
        let most = paths.len().min(context.planned_threads());
        let Some([first, ..]) = paths.first().filter(|_| most > 1) else { return Ok(1) };
        let megabytes = CACHED_BYTES * (set.ids.len() as f64).powi(2) / f64::from(1 << 20);
        let with_room = ((first.cache_size / megabytes) as usize).clamp(1, most);
        if with_room == most || paths.iter().any(|other| other[0].kernel != first.kernel) {
            return Ok(with_room);
        }
        let kernel = Kernel { gamma: 0.0, ..first.kernel_for(1, 1.0) };
        let gram = Gram::new((kernel, Origin::Fixed), data.samples, &set.ids.raw, context)?;
        let plan = Plan::choose(gram.shape, context.choices);
        let needs_cache = plan.may_cache_rows()
            || set.decoder.has_outputs()
            || holds_full(&plan, set, paths[0].len() * folds);
        Ok(if needs_cache { with_room } else { most })
    }

    /// The results of candidates and folds that all have one kernel.
    fn walk(&self, path: &[Params], folds: &[Fold], cache_size: f64) -> Result<Vec<HeldOut>> {
        let Self { data, set, context, .. } = *self;
        let weigh = |fold| {
            context.check()?;
            let weights = Fold::weights(fold, data, set)?;
            Ok(Weighted { test: fold.test.iter().copied().map(Row).collect(), weights })
        };
        let folds = folds.iter().map(weigh).collect::<Result<Vec<_>>>()?;
        let (kernel, _) = path[0].resolve_kernel(data.samples, &folds[0].weights.own, context)?;
        let params = Params { cache_size, ..path[0].clone() };
        with_gram((kernel, &params), (data.samples, set), context, |gram| {
            let solves = path.len() * folds.len();
            let by_function = Refitter::open(gram, (set, &params), solves, context, |refitter| {
                refitter.map_scopes(set, |scope| self.solve_scope(refitter, scope, path, &folds))
            })?;
            self.read(gram, path, &folds, &by_function)
        })
    }

    /// Each candidate's output, from the solves of each decision function on each fold.
    fn read(
        &self,
        gram: &Gram<'_>,
        path: &[Params],
        folds: &[Weighted<'_>],
        by_function: &[Vec<Solves>],
    ) -> Result<Vec<HeldOut>> {
        let Self { set, output, context, .. } = *self;
        // The set may be that of regressors among the candidates.
        let novelty = is_novelty(&path[0]).then(|| path[0].formulation.decoder(Vec::new()));
        let reader = Reader::new(novelty.as_ref().unwrap_or(&set.decoder), output)?;
        let mut held_out = vec![HeldOut::default(); path.len()];
        let read = |(): &mut (), &fold: &usize| {
            let solves = Vec::from_iter(by_function.iter().map(|folds| &folds[fold].0[..]));
            let needs_float64 = |solved: &Arc<Solved>| {
                matches!(**solved, Solved::Function { needs_float64: true, .. })
            };
            match solves.iter().copied().flatten().any(needs_float64) {
                true => reader.read_path::<f64>(gram, &solves, &folds[fold].test, context),
                false => reader.read_path::<f32>(gram, &solves, &folds[fold].test, context),
            }
        };
        for by_step in context.map(&Vec::from_iter(0..folds.len()), || (), read)? {
            for (all, values) in held_out.iter_mut().zip(by_step) {
                append(&mut all.values, values)?;
            }
        }
        for (_, converged) in by_function.iter().flatten() {
            for (all, is_converged) in held_out.iter_mut().zip(converged) {
                all.unconverged += usize::from(!is_converged);
            }
        }
        Ok(held_out)
    }

    /// One decision function's solves, by fold.
    fn solve_scope(
        &self,
        refitter: Refitter<'_, '_>,
        scope: Scope,
        path: &[Params],
        folds: &[Weighted<'_>],
    ) -> Result<Vec<Solves>> {
        let (whole, backend, context) =
            (self.set.subproblem(scope), &refitter.backend, refitter.context);
        let mut solver = backend.solver(&whole.rows.raw);
        let first = folds[0].weights.applied(scope, &whole);
        let (_, root) = self.solve(refitter, &path[0], (&first, &[]), &mut *solver, None)?;
        map_jobs((backend, context), (&mut *solver, &whole.rows.raw), folds, |solver, fold| {
            let (subproblem, mut seeds) =
                (fold.weights.applied(scope, &whole), CPath::new(root.as_ref()));
            let (mut solves, mut converged) = Solves::default();
            for (step, params) in path.iter().enumerate() {
                let next = (params.formulation, &subproblem);
                let (solved, is_converged) = match solves.last() {
                    Some(last) if seeds.is_still_optimal(path[step - 1].formulation, next) => {
                        context.record("repeated_solution");
                        (Arc::clone(last), true)
                    }
                    _ => {
                        let known = seeds.seed(next, solver, context);
                        let (solved, function) =
                            self.solve(refitter, params, (&subproblem, &fold.test), solver, known)?;
                        let stop = function.as_ref().map(|function| function.report.stop);
                        seeds.record(function);
                        (Arc::new(solved), stop.is_none_or(|stop| stop == Stop::Converged))
                    }
                };
                solves.push(solved);
                converged.push(is_converged);
                context.report(Progress::count_solved);
            }
            Ok((solves, converged))
        })
    }

    fn solve(
        &self,
        refitter: Refitter<'_, '_>,
        params: &Params,
        (subproblem, test): (&Subproblem, &[Row]),
        solver: &mut dyn Solver,
        known: Option<DualState>,
    ) -> Result<(Solved, Option<DecisionFunction>)> {
        let (formulation, settings) = (params.formulation, params.settings());
        if let Some(intercept) = self.set.constant_value(formulation, subproblem) {
            return Ok((
                Solved::Function { terms: Vec::new(), intercept, needs_float64: false },
                None,
            ));
        }
        let function =
            refitter.refit((formulation, subproblem), solver, known.as_ref(), settings)?;
        let (plan, tolerance) = (solver.plan(), tolerance(formulation, subproblem, settings));
        let error = |precision| function.state.norms.error_estimate(precision);
        let solved = if subproblem.len() == self.set.ids.len() {
            // With all the samples, member i is row i.
            let members = Vec::from_iter(test.iter().map(|row| Member::from(row.get())));
            Solved::Values(refitter.decisions((subproblem, &function), &members, tolerance)?)
        } else if plan.sums_through_w() && error(Precision::F64) > tolerance / 100.0 {
            Solved::Values(refitter.evaluate((subproblem, &function), test)?)
        } else {
            Solved::Function {
                terms: function.terms(subproblem),
                intercept: function.intercept,
                needs_float64: !plan.shape.fits_float32 || error(Precision::F32) > tolerance / 10.0,
            }
        };
        Ok((solved, Some(function)))
    }
}
