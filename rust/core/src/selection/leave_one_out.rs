//! Exact leave-one-out, which re-solves only what the full solution leaves open.

use super::folds::FoldWeights;
use super::predict::Reader;
use super::refit::{Refitter, for_refits, tolerance, with_gram};
use super::search::Search;
use super::seed::seed;
use super::{Fold, HeldOut};
use crate::data::{Index, Member, Row, SampleId};
use crate::error::{Error, Result, require};
use crate::kernel::DataShape;
use crate::model::{Decoder, Output, Scope};
use crate::runtime::{Execution, Progress};
use crate::solver::{Solver, Stop};
use crate::train::{
    Backend, Dataset, DecisionFunction, Formulation, Gamma, Params, Start, Subproblem, TrainingSet,
    map_jobs, warm_start,
};

/// Each sample's `output` from the model that is trained on all the others.
///
/// The kernel is fixed: [`Gamma::Scale`] is resolved once, on all the samples. Where the class
/// weights depend on who is left out, `class_weights` has them for each sample's fold, and every
/// sample is solved again. Otherwise only the support vectors are; or for [`Output::Prediction`],
/// only those whose label is in doubt.
pub fn leave_one_out(
    params: &Params,
    data: &Dataset<'_>,
    class_weights: Option<Vec<Vec<f64>>>,
    output: Output,
    execution: Execution<'_>,
) -> Result<HeldOut> {
    params.validate()?;
    let set = TrainingSet::unweighted(data, params.formulation, params.outputs)?;
    let (count, reader, everyone) =
        (set.ids.len(), Reader::new(&set.decoder, output)?, Fold::default());
    let weights = everyone.weights(data, &set)?;
    if weights.weighted.iter().filter(|&&weight| weight > 0.0).count() < 2 {
        let flaw = "leave-one-out needs at least 2 samples of positive weight";
        return Err(Error::InvalidData(flaw.into()));
    }
    execution.run(set.fit_cycles(data.samples) * count as f64, |context| {
        let context = for_refits(context);
        let (kernel, _) = params.resolve_kernel(data.samples, &weights.own, context)?;
        if class_weights.is_some() {
            let folds = single_folds(class_weights, data, &set)?;
            let fixed = [Params { gamma: Gamma::Value(kernel.gamma), ..params.clone() }];
            let search = Search { data, set: &set, output, context };
            return Ok(search.run(&fixed, &folds)?.pop().unwrap_or_default());
        }
        let needs_values =
            output != Output::Prediction || matches!(set.decoder, Decoder::OneVsRest { .. });
        let mut held_out = with_gram((kernel, params), (data.samples, &set), context, |gram| {
            let by_function = Refitter::open(gram, (&set, params), count, context, |refitter| {
                let job = Job { params, set: &set, weights: &weights, needs_values, refitter };
                refitter.map_scopes(&set, |scope| job.solve(scope))
            })?;
            Ok(vec![HeldOut {
                values: reader
                    .read(count, |function, sample| by_function[function].values[sample])?,
                unconverged: by_function.iter().map(|function| function.unconverged).sum(),
            }])
        })?;
        Ok(held_out.pop().unwrap_or_default())
    })
}

/// Another `output` from held-out [`Output::Decisions`], with no need to solve again.
pub fn decode(
    params: &Params,
    data: &Dataset<'_>,
    decisions: &[f64],
    output: Output,
) -> Result<Vec<f64>> {
    let set = TrainingSet::unweighted(data, params.formulation, params.outputs)?;
    let reader = Reader::new(&set.decoder, output)?;
    let (functions, len) = (reader.functions, decisions.len());
    require(len.is_multiple_of(functions), "decisions", "a value for each function", len)?;
    reader.read(len / functions, |function, sample| decisions[sample * functions + function])
}

fn single_folds(
    class_weights: Option<Vec<Vec<f64>>>,
    data: &Dataset<'_>,
    set: &TrainingSet,
) -> Result<Vec<Fold>> {
    let given = class_weights.as_ref().map_or(set.ids.len(), Vec::len);
    require(given == set.ids.len(), "class_weights", "one for each sample", given)?;
    let mut factors = class_weights.into_iter().flatten();
    let fold = |&SampleId(sample): &SampleId| {
        let fold = Fold { class_weights: factors.next(), ..Fold::testing(vec![sample]) };
        fold.validate(data, set).map(|()| fold)
    };
    set.ids.iter().map(fold).collect()
}

struct Job<'a, 's> {
    params: &'a Params,
    set: &'a TrainingSet,
    weights: &'a FoldWeights<'a>,
    /// Whether the signs of the decision values are not enough.
    needs_values: bool,
    refitter: Refitter<'s, 'a>,
}

impl Job<'_, '_> {
    /// Every sample's held-out value of one decision function, or if that is enough, only its sign.
    fn solve(&self, scope: Scope) -> Result<HeldOut> {
        let (Refitter { backend, context }, formulation) =
            (&self.refitter, self.params.formulation);
        let whole = self.weights.applied(scope, &self.set.subproblem(scope));
        let all = Vec::from_iter(Row::all(self.set.ids.len()));
        if let Some(value) = self.set.constant_value(formulation, &whole) {
            return Ok(HeldOut { values: vec![value; all.len()], unconverged: 0 });
        }
        let (mut solver, settings) = (backend.solver(&whole.rows.raw), self.params.settings());
        let start = settings.deadline.map(|_| Start::default());
        let full = warm_start::fit(
            (backend, &mut *solver),
            (formulation, &whole),
            start,
            settings,
            *context,
        )?;
        let mut values = self.refitter.evaluate((&whole, &full), &all)?;
        let mut shortcuts = Shortcuts::new(formulation, backend.plan().shape, &whole, &full);
        if self.needs_values {
            shortcuts = Shortcuts { skips_idle: shortcuts.skips_idle, ..Shortcuts::default() };
        }
        let needs_solving = |&member: &Member| {
            let margin = whole.targets[member] * values[whole.rows[member].get()];
            whole.weights[member] > 0.0
                && !shortcuts.apply(full.state.coefficients[member].abs(), margin)
        };
        let members: Vec<Member> = whole.rows.keys().filter(needs_solving).collect();
        context.report(|progress| progress.problems += members.len());
        let redone = map_jobs(
            (backend, *context),
            (&mut *solver, &whole.rows.raw),
            &members,
            |solver, &member| {
                self.without(member, (&whole, &full), solver)
                    .inspect(|_| context.report(Progress::count_solved))
            },
        )?;
        let mut unconverged = usize::from(full.report.stop != Stop::Converged);
        for (&member, (value, stop)) in members.iter().zip(redone) {
            values[whole.rows[member].get()] = value;
            unconverged += usize::from(stop != Stop::Converged);
        }
        Ok(HeldOut { values, unconverged })
    }

    /// A member's decision value, from the solution without it.
    fn without(
        &self,
        member: Member,
        (whole, full): (&Subproblem, &DecisionFunction),
        solver: &mut dyn Solver,
    ) -> Result<(f64, Stop)> {
        let (formulation, settings, rest) =
            (self.params.formulation, self.params.settings(), whole.without(&[member]));
        if let Some(value) = self.set.constant_value(formulation, &rest) {
            return Ok((value, Stop::Converged));
        }
        let known = seed((formulation, &rest), full, self.refitter.context);
        let function =
            self.refitter.refit((formulation, &rest), solver, known.as_ref(), settings)?;
        let tolerance = tolerance(formulation, &rest, settings);
        let values = self.refitter.decisions((&rest, &function), &[member], tolerance)?;
        Ok((values[0], function.report.stop))
    }
}

/// When leaving a sample out cannot change what the full solution says of it.
///
/// Each needs the other samples' problem to stay the same, which it does not with nu: their sum
/// depends on the number of samples.
#[derive(Default)]
struct Shortcuts {
    /// A sample that is no support vector leaves w as it is, and the offset if a free vector pins it.
    skips_idle: bool,
    /// In a convex problem, a sample's loss cannot fall when it is left out.
    keeps_errors: bool,
    /// Leaving out a coefficient `a` costs its sample at most `a D^2` of margin, where D is the
    /// data's diameter in feature space, so long as the free vectors can take up more than `a`
    /// and so hold the offset. This is how much they can, with D^2 = 2 for a kernel exp(-gamma distance).
    reserve: f64,
}

impl Shortcuts {
    fn new(
        formulation: Formulation,
        shape: DataShape,
        subproblem: &Subproblem,
        full: &DecisionFunction,
    ) -> Self {
        use Formulation::{SquaredSvc, Svc, Svr};
        let has_fixed_c = matches!(formulation, Svc { .. } | SquaredSvc { .. } | Svr { .. });
        if !has_fixed_c || full.report.stop != Stop::Converged {
            return Self::default();
        }
        // How far the free coefficients can fall in all, and rise.
        let mut room = [0.0; 2];
        for (&coefficient, weight) in full.state.coefficients.iter().zip(&subproblem.weights) {
            let (size, bound) = (coefficient.abs(), weight * formulation.bound());
            if size > 0.0 && size < bound {
                room[usize::from(coefficient < 0.0)] += size;
                room[usize::from(coefficient > 0.0)] += bound - size;
            }
        }
        let is_bounded = shape.is_gaussian && matches!(formulation, Svc { .. });
        let reserve = room[0].min(room[1]);
        Self {
            skips_idle: reserve > 0.0,
            keeps_errors: shape.is_psd && formulation.is_classifier(),
            reserve: if is_bounded { reserve } else { 0.0 },
        }
    }

    /// Whether they apply to a sample with this size of coefficient and this value of y f(x).
    fn apply(&self, size: f64, margin: f64) -> bool {
        (self.skips_idle && size == 0.0)
            || (self.keeps_errors && margin < 0.0)
            || (2.0 * size < self.reserve && margin > 2.0 * size)
    }
}
