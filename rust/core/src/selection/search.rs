//! Cross-validation of many parameter sets, each solve starting from an earlier one.

use super::predict::apply;
use super::refit::{Refitter, for_refits};
use super::seed::CPath;
use super::{Fold, HeldOut};
use crate::data::{Index, Member};
use crate::error::Result;
use crate::kernel::{Gram, Kernel, Origin};
use crate::matrix::KernelStore;
use crate::model::{Output, Scope};
use crate::plan::Plan;
use crate::runtime::{Context, Execution, Progress, memory};
use crate::solver::{DualState, Solver, Stop};
use crate::train::{
    Backend, Dataset, DecisionFunction, FeatureSpace, Fitted, Formulation, Gamma, LocalBackend,
    Params, Start, Subproblem, TrainingSet, assemble, map_jobs,
};

/// Folds whose weights and solutions are held at once.
const FOLDS_AT_ONCE: usize = 32;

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
    let reads_targets =
        |params: &&Params| !matches!(params.formulation, Formulation::OneClass { .. });
    let first = candidates.iter().find(reads_targets).unwrap_or(first);
    let set = TrainingSet::unweighted(data, first.formulation, crate::Outputs::One)?;
    for candidate in candidates {
        candidate.validate()?;
        let is_alike = candidate.formulation.is_classifier() == first.formulation.is_classifier();
        crate::error::require(is_alike, "candidates", "all classifiers, or none", candidate)?;
    }
    folds.iter().try_for_each(|fold| fold.validate(data, &set))?;
    let cycles = set.fit_cycles(data.samples) * (candidates.len() * folds.len()) as f64;
    execution.run(cycles, |context| {
        let search = Search { data, set: &set, output, context: for_refits(context) };
        search.run(candidates, folds)
    })
}

/// The value of [`Gamma::Scale`] on the weighted samples: the natural centre of a grid of gammas.
pub fn scale_gamma(data: &Dataset<'_>, execution: Execution<'_>) -> Result<f64> {
    let set = TrainingSet::new(data, Formulation::OneClass { nu: 1.0 })?;
    let cycles = data.samples.features()?.stored() as f64;
    let resolve = |context: Context<'_>| {
        Params::default().resolve_kernel(
            data.samples,
            &set.weights_by_sample(data.samples.count()),
            context,
        )
    };
    Ok(execution.run(cycles, resolve)?.0.gamma)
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
    test: &'a [u32],
    weights: Vec<f64>,
}

/// What is kept of one solve: the test samples' decision values, if it alone decides them.
struct Solved {
    fitted: Fitted,
    decisions: Vec<f64>,
}

impl Search<'_> {
    pub fn run(&self, candidates: &[Params], folds: &[Fold]) -> Result<Vec<HeldOut>> {
        let problems = candidates.len() * folds.len() * self.set.decoder.scopes().count();
        self.context.report(|progress| progress.problems = problems);
        let share_kernel =
            |a: &Params, b: &Params| *a == Params { formulation: a.formulation, ..b.clone() };
        let Some(first) = candidates.first() else { return Ok(Vec::new()) };
        // Last first: grids end with their largest gamma, which takes longest.
        let mut paths: Vec<&[Params]> = candidates.chunk_by(share_kernel).collect();
        paths.reverse();
        // Paths that need the cache take turns with it. The others run side by side.
        let take_turns =
            paths.len() == 1 || candidates.iter().any(|other| other.kernel != first.kernel) || {
                let (kernel, samples) =
                    (Kernel { gamma: 0.0, ..first.kernel_for(1, 1.0) }, self.data.samples);
                let gram =
                    Gram::new((kernel, Origin::Fixed), samples, &self.set.ids.raw, self.context)?;
                Plan::choose(gram.shape, self.context.choices).may_cache_rows()
            };
        let context = if take_turns { self.context.for_work(0.0) } else { self.context };
        let follow = |(): &mut (), path: &&[Params]| {
            let mut held_out = vec![HeldOut::default(); path.len()];
            // A gamma that follows the data gives each fold a kernel of its own.
            let varies = path[0].gamma == Gamma::Scale && path[0].kernel_for(1, 1.0).gamma != 0.0;
            for folds in folds.chunks(if varies { 1 } else { FOLDS_AT_ONCE }) {
                self.walk(path, folds, &mut held_out)?;
            }
            Ok(held_out)
        };
        Ok(context.map(&paths, || (), follow)?.into_iter().rev().flatten().collect())
    }

    /// Whether the output follows from the solver's own decision values, with no model.
    fn is_direct(&self) -> bool {
        self.set.classes.len() <= 2 && matches!(self.output, Output::Prediction | Output::Decisions)
    }

    /// Adds to `held_out` the results of candidates and folds that all have one kernel.
    fn walk(&self, path: &[Params], folds: &[Fold], held_out: &mut [HeldOut]) -> Result<()> {
        let Self { data, set, context, .. } = *self;
        let [own_weights, _] = folds[0].weights(data, set)?;
        let (kernel, features) = path[0].resolve_kernel(data.samples, &own_weights, context)?;
        let weigh = |fold| {
            context.check()?;
            let [_, weights] = Fold::weights(fold, data, set)?;
            Ok(Weighted { test: &fold.test, weights })
        };
        let folds = folds.iter().map(weigh).collect::<Result<Vec<_>>>()?;
        let is_fixed = path.iter().any(|params| params.formulation.origin() == Origin::Fixed);
        let origin = if is_fixed { Origin::Fixed } else { Origin::Free };
        let gram = Gram::new((kernel, origin), data.samples, &set.ids.raw, context)?;
        let by_pair = KernelStore::open(&gram, path[0].cache_size, context, |store| {
            let refitter = Refitter { backend: LocalBackend(store), context };
            if path[0].max_time.is_none() {
                refitter.backend.prepare(set, context)?;
            }
            let solve = |(): &mut (), scope: &_| self.solve_scope(refitter, *scope, path, &folds);
            context.map(&Vec::from_iter(set.decoder.scopes()), || (), solve)
        })?;

        let space = FeatureSpace { kernel, features, origin: gram.moved_origin() };
        let cells: Vec<_> = (0..folds.len())
            .flat_map(|fold| (0..path.len()).map(move |step| (fold, step)))
            .collect();
        let finish = |(): &mut (), &(fold, step): &(usize, usize)| {
            let solves: Vec<&Solved> = by_pair.iter().map(|pair| &pair[fold][step]).collect();
            let short = solves.iter().filter(|one| one.fitted.report.stop != Stop::Converged);
            let values = self.finish(&path[step], space, folds[fold].test, &solves)?;
            Ok(HeldOut { values, unconverged: short.count() })
        };
        for (&(_, step), part) in cells.iter().zip(context.map(&cells, || (), finish)?) {
            memory::reserve(&mut held_out[step].values, part.values.len())?;
            held_out[step].values.extend(part.values);
            held_out[step].unconverged += part.unconverged;
        }
        Ok(())
    }

    /// One decision function's solutions, by fold and candidate.
    fn solve_scope(
        &self,
        refitter: Refitter<'_, '_>,
        scope: Scope,
        path: &[Params],
        folds: &[Weighted<'_>],
    ) -> Result<Vec<Vec<Solved>>> {
        let (whole, backend, context) =
            (self.set.subproblem(scope), &refitter.backend, self.context);
        let subproblem_of = |fold: &Weighted<'_>| {
            let weights = whole.rows.iter().map(|row| fold.weights[row.get()]).collect();
            Subproblem { weights, ..whole.clone() }
        };
        let mut solver = backend.solver(&whole.rows.raw);
        let (_, root) =
            self.solve(refitter, &path[0], (&subproblem_of(&folds[0]), &[]), &mut *solver, None)?;
        map_jobs((backend, context), (&mut *solver, &whole.rows.raw), folds, |solver, fold| {
            let (subproblem, mut seeds) = (subproblem_of(fold), CPath::new(root.as_ref()));
            // With one function, member i is sample i.
            let test: Vec<Member> =
                fold.test.iter().filter(|_| self.is_direct()).copied().map(Member).collect();
            let step = |params: &Params| {
                let known = seeds.seed((params.formulation, &subproblem), solver, context);
                let (solved, function) =
                    self.solve(refitter, params, (&subproblem, &test), solver, known)?;
                seeds.record(function);
                context.report(Progress::count_solved);
                Ok(solved)
            };
            path.iter().map(step).collect()
        })
    }

    fn solve(
        &self,
        refitter: Refitter<'_, '_>,
        params: &Params,
        (subproblem, test): (&Subproblem, &[Member]),
        solver: &mut dyn Solver,
        known: Option<DualState>,
    ) -> Result<(Solved, Option<DecisionFunction>)> {
        let (formulation, settings) = (params.formulation, params.settings());
        if let Some(sign) = formulation.constant_solution(subproblem) {
            return Ok((
                Solved {
                    fitted: Fitted::constant(formulation, sign),
                    decisions: vec![sign; test.len()],
                },
                None,
            ));
        }
        let function = refitter.refit(
            (formulation, subproblem),
            solver,
            known.as_ref().map(Start::at),
            settings,
        )?;
        let decisions = refitter.decisions((subproblem, &function), test, settings)?;
        let terms = if self.is_direct() { Vec::new() } else { function.terms(subproblem) };
        Ok((Solved { fitted: Fitted::new(terms, &function), decisions }, Some(function)))
    }

    /// The output for one fold and candidate, from the solutions of all its decision functions.
    fn finish(
        &self,
        params: &Params,
        space: FeatureSpace<'_>,
        test: &[u32],
        solves: &[&Solved],
    ) -> Result<Vec<f64>> {
        let Self { data, set, output, context } = *self;
        let decoder = params.formulation.decoder(set.decoder.labels().to_vec());
        if self.is_direct() {
            let convert = |&value: &f64| {
                if output == Output::Prediction { decoder.decode(&[value]) } else { value }
            };
            return Ok(solves[0].decisions.iter().map(convert).collect());
        }
        let fitted = solves.iter().map(|solved| solved.fitted.clone()).collect();
        let select_rows =
            |support: &[u32]| data.samples.features()?.select_rows_in(support, context);
        let fit = assemble((set, &decoder), fitted, space, select_rows, context)?;
        apply(&fit.model, (data.samples, test), output, context)
    }
}
