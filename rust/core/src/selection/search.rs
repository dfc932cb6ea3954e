//! Cross-validation of many parameter sets, each solve starting from an earlier one.

use super::predict::{apply, decide};
use super::seed::Ascent;
use super::{Fold, HeldOut};
use crate::data::SparseRow;
use crate::error::Result;
use crate::kernel::{CacheMemory, Gram, Kernel, Origin};
use crate::model::Output;
use crate::runtime::{Context, Execution, memory};
use crate::solver::{Expansion, Solver, Stop};
use crate::train::assemble::{Outcome, assemble};
use crate::train::dataset::Roster;
use crate::train::formulation::{Machine, Task};
use crate::train::site::{Site, Workshop, map_jobs};
use crate::train::{Dataset, Formulation, Gamma, Params};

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
    let everyone = Roster::of_everyone(data, first.formulation)?;
    for candidate in candidates {
        candidate.validate()?;
        let is_alike = candidate.formulation.is_classifier() == first.formulation.is_classifier();
        crate::error::require(is_alike, "candidates", "all classifiers, or none", candidate)?;
    }
    folds.iter().try_for_each(|fold| fold.validate(data, &everyone))?;
    let cycles = everyone.fit_cycles(data.samples) * (candidates.len() * folds.len()) as f64;
    execution.run(cycles, |context| {
        let search = Search { data, everyone: &everyone, output, context };
        search.run(candidates, folds)
    })
}

/// The value of [`Gamma::Scale`] on the weighted samples: the natural centre of a grid of gammas.
pub fn scale_gamma(data: &Dataset<'_>, execution: Execution<'_>) -> Result<f64> {
    let roster = Roster::new(data, Formulation::OneClass { nu: 1.0 })?;
    let cycles = data.samples.features()?.stored() as f64;
    let resolve = |context: Context<'_>| Params::default().resolve_kernel(data, &roster, context);
    Ok(execution.run(cycles, resolve)?.0.gamma)
}

pub(super) struct Search<'a> {
    pub data: &'a Dataset<'a>,
    /// Row i is sample i, whatever its weight.
    pub everyone: &'a Roster,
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
    outcome: Outcome,
    decisions: Vec<f64>,
}

impl Search<'_> {
    pub fn run(&self, candidates: &[Params], folds: &[Fold]) -> Result<Vec<HeldOut>> {
        let problems = candidates.len() * folds.len() * self.everyone.pairs().len();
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
                Gram::new((kernel, Origin::Fixed), samples, &self.everyone.samples, self.context)?
                    .may_be_cached()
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
        self.everyone.classes.len() <= 2
            && matches!(self.output, Output::Prediction | Output::Decisions)
    }

    /// Adds to `held_out` the results of candidates and folds that all have one kernel.
    fn walk(&self, path: &[Params], folds: &[Fold], held_out: &mut [HeldOut]) -> Result<()> {
        let Self { data, everyone, context, .. } = *self;
        let [own_weights, _] = folds[0].weights(data, everyone)?;
        let (kernel, features) = path[0].kernel_for_weights(data.samples, &own_weights, context)?;
        let weigh = |fold| {
            context.check()?;
            let [_, weights] = Fold::weights(fold, data, everyone)?;
            Ok(Weighted { test: &fold.test, weights })
        };
        let folds = folds.iter().map(weigh).collect::<Result<Vec<_>>>()?;
        let is_fixed = path.iter().any(|params| params.formulation.origin() == Origin::Fixed);
        let origin = if is_fixed { Origin::Fixed } else { Origin::Free };
        let gram = Gram::new((kernel, origin), data.samples, &everyone.samples, context)?;
        let mut memory = CacheMemory::new(path[0].cache_size, everyone.cached_rows(&gram));
        let workshop = Workshop { gram: &gram, pool: &memory.pool(), context };
        if path[0].max_time.is_none() {
            workshop.share_among_tasks(everyone)?;
        }
        let solve = |(): &mut (), pair: &_| self.solve_pair(workshop, *pair, path, &folds);
        let by_pair = context.map(&everyone.pairs(), || (), solve)?;

        let cells: Vec<_> = (0..folds.len())
            .flat_map(|fold| (0..path.len()).map(move |step| (fold, step)))
            .collect();
        let finish = |(): &mut (), &(fold, step): &(usize, usize)| {
            let solves: Vec<&Solved> = by_pair.iter().map(|pair| &pair[fold][step]).collect();
            let short = solves.iter().filter(|one| one.outcome.report.stop != Stop::Converged);
            let values = self.finish(
                &path[step],
                (kernel, features, gram.moved_origin()),
                folds[fold].test,
                &solves,
            )?;
            Ok(HeldOut { values, unconverged: short.count() })
        };
        for (&(_, step), part) in cells.iter().zip(context.map(&cells, || (), finish)?) {
            memory::reserve(&mut held_out[step].values, part.values.len())?;
            held_out[step].values.extend(part.values);
            held_out[step].unconverged += part.unconverged;
        }
        Ok(())
    }

    /// One pair's solutions, by fold and candidate.
    fn solve_pair(
        &self,
        workshop: Workshop<'_, '_>,
        pair: (usize, usize),
        path: &[Params],
        folds: &[Weighted<'_>],
    ) -> Result<Vec<Vec<Solved>>> {
        let whole = self.everyone.task(pair);
        let task_of = |fold: &Weighted<'_>| {
            let weights = whole.rows.iter().map(|&row| fold.weights[row as usize]).collect();
            Task { weights, ..whole.clone() }
        };
        let mut solver = workshop.solver(&whole.rows);
        let (_, root) =
            self.solve(workshop, &path[0], (&task_of(&folds[0]), &[]), &mut solver, None)?;
        map_jobs(
            (&workshop, workshop.context),
            (&mut solver, &whole.rows),
            folds,
            |solver, fold| {
                let (task, mut ascent) = (task_of(fold), Ascent::from(root.as_ref()));
                let step = |params: &Params| {
                    let known = ascent.seed(params.formulation, &task, workshop.gram);
                    let (solved, machine) =
                        self.solve(workshop, params, (&task, fold.test), solver, known)?;
                    ascent.record(machine);
                    self.context.report(crate::runtime::Progress::count_solved);
                    Ok(solved)
                };
                path.iter().map(step).collect()
            },
        )
    }

    fn solve(
        &self,
        workshop: Workshop<'_, '_>,
        params: &Params,
        (task, test): (&Task, &[u32]),
        solver: &mut Solver<'_>,
        known: Option<Expansion>,
    ) -> Result<(Solved, Option<Machine>)> {
        let (formulation, settings) = (params.formulation, params.settings());
        let test = if self.is_direct() { test } else { &[] };
        if let Some(sign) = task.walkover(formulation) {
            let outcome = Outcome::walkover(formulation, sign);
            return Ok((Solved { outcome, decisions: vec![sign; test.len()] }, None));
        }
        let machine = workshop.refit((formulation, task), solver, known, settings)?;
        let decisions = workshop.decisions((task, &machine), test, settings)?;
        let terms = if self.is_direct() { Vec::new() } else { task.terms(&machine) };
        Ok((Solved { outcome: Outcome::new(terms, &machine), decisions }, Some(machine)))
    }

    /// The output for one fold and candidate, from the solutions of all its pairs.
    fn finish(
        &self,
        params: &Params,
        kernel: (Kernel, usize, Option<&SparseRow>),
        test: &[u32],
        solves: &[&Solved],
    ) -> Result<Vec<f64>> {
        if self.is_direct() {
            let convert = |&value: &f64| match self.output {
                Output::Prediction => decide(params.formulation, self.everyone, &[value]),
                _ => value,
            };
            return Ok(solves[0].decisions.iter().map(convert).collect());
        }
        let outcomes = solves.iter().map(|solved| solved.outcome.clone()).collect();
        let fit = assemble(
            params.formulation,
            self.everyone,
            outcomes,
            kernel,
            |support| self.data.samples.features()?.select_rows_in(support, self.context),
            self.context,
        )?;
        apply(&fit.model, (self.data.samples, test), self.output, self.context)
    }
}
