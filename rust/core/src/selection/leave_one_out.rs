//! Exact leave-one-out, which re-solves only what the full solution leaves in doubt.

use super::predict::decide;
use super::search::Search;
use super::seed::seed;
use super::{Fold, HeldOut};
use crate::error::{Error, Result, require};
use crate::kernel::{CacheMemory, Gram, Kernel, KernelKind};
use crate::model::Output;
use crate::runtime::Execution;
use crate::solver::{Settings, Solver, Stop};
use crate::train::dataset::Roster;
use crate::train::formulation::{Machine, Task};
use crate::train::site::{Site, Workshop, map_jobs};
use crate::train::{Dataset, Formulation, Gamma, Params};

/// Each sample's prediction by the model that is trained on all the others.
///
/// The kernel is fixed: [`Gamma::Scale`] is resolved once, on all the samples. Where the class
/// weights depend on who is left out, `class_weights` has them for each sample's fold.
/// Those, or any `output` but [`Output::Prediction`], rule out the shortcuts.
pub fn leave_one_out(
    params: &Params,
    data: &Dataset<'_>,
    class_weights: Option<Vec<Vec<f64>>>,
    output: Output,
    execution: Execution<'_>,
) -> Result<HeldOut> {
    params.validate()?;
    let everyone = Roster::of_everyone(data, params.formulation)?;
    let count = everyone.samples.len();
    let [own_weights, weights] = Fold::default().weights(data, &everyone)?;
    if weights.iter().filter(|&&weight| weight > 0.0).count() < 2 {
        let flaw = "leave-one-out needs at least 2 samples of positive weight";
        return Err(Error::InvalidData(flaw.into()));
    }
    execution.run(everyone.fit_cycles(data.samples) * count as f64, |context| {
        let (kernel, _) = params.kernel_for_weights(data.samples, &own_weights, context)?;
        if class_weights.is_some() || output != Output::Prediction {
            let folds = single_folds(class_weights, data, &everyone)?;
            let fixed = [Params { gamma: Gamma::Value(kernel.gamma), ..params.clone() }];
            let search = Search { data, everyone: &everyone, output, context };
            return Ok(search.run(&fixed, &folds)?.pop().unwrap_or_default());
        }
        let gram = Gram::new(
            (kernel, params.formulation.origin()),
            data.samples,
            &everyone.samples,
            context,
        )?;
        let mut memory = CacheMemory::new(params.cache_size, everyone.cached_rows(&gram));
        let workshop = Workshop { gram: &gram, pool: &memory.pool(), context };
        let job = Job { params, kernel, everyone: &everyone, weights: &weights, workshop };
        let solve = |(): &mut (), pair: &_| job.solve_pair(*pair);
        let by_pair = context.map(&everyone.pairs(), || (), solve)?;
        let predict = |sample: usize| {
            let values: Vec<f64> = by_pair.iter().map(|pair| pair.values[sample]).collect();
            decide(params.formulation, &everyone, &values)
        };
        let unconverged = by_pair.iter().map(|pair| pair.unconverged).sum();
        Ok(HeldOut { values: (0..count).map(predict).collect(), unconverged })
    })
}

fn single_folds(
    class_weights: Option<Vec<Vec<f64>>>,
    data: &Dataset<'_>,
    everyone: &Roster,
) -> Result<Vec<Fold>> {
    let given = class_weights.as_ref().map_or(everyone.samples.len(), Vec::len);
    require(given == everyone.samples.len(), "class_weights", "one for each sample", given)?;
    let mut factors = class_weights.into_iter().flatten();
    let fold = |&sample: &u32| {
        let fold = Fold { class_weights: factors.next(), ..Fold::testing(vec![sample]) };
        fold.validate(data, everyone).map(|()| fold)
    };
    everyone.samples.iter().map(fold).collect()
}

struct Job<'a, 'm> {
    params: &'a Params,
    kernel: Kernel,
    everyone: &'a Roster,
    weights: &'a [f64],
    workshop: Workshop<'a, 'm>,
}

impl Job<'_, '_> {
    /// Every sample's held-out value of one decision function; in classification, only its sign.
    fn solve_pair(&self, pair: (usize, usize)) -> Result<HeldOut> {
        let (workshop, formulation) = (self.workshop, self.params.formulation);
        let (mut task, all) = (self.everyone.task(pair), &self.everyone.samples);
        task.weights = task.rows.iter().map(|&row| self.weights[row as usize]).collect();
        if let Some(sign) = task.walkover(formulation) {
            return Ok(HeldOut { values: vec![sign; all.len()], unconverged: 0 });
        }
        let mut solver = workshop.solver(&task.rows);
        let full = formulation.fit(
            &task,
            &mut solver,
            Default::default(),
            self.params.settings(),
            workshop.context,
        )?;
        let mut values = workshop.evaluate(&task.terms(&full), full.intercept, all)?;
        let shortcuts = Shortcuts::new(formulation, self.kernel, &task, &full);
        let in_doubt = |&place: &u32| {
            let place = place as usize;
            let margin = task.targets[place] * values[task.rows[place] as usize];
            task.weights[place] > 0.0
                && !shortcuts.settle(full.expansion.coefficients[place].abs(), margin)
        };
        let places: Vec<u32> = (0..task.rows.len() as u32).filter(in_doubt).collect();
        workshop.context.report(|progress| progress.problems += places.len());
        let redone = map_jobs(
            (&workshop, workshop.context),
            (&mut solver, &task.rows),
            &places,
            |solver, &place| {
                let result = self.without(place, (&task, &full), solver, self.params.settings());
                workshop.context.report(crate::runtime::Progress::count_solved);
                result
            },
        )?;
        let mut unconverged = usize::from(full.report.stop != Stop::Converged);
        for (&place, (value, stop)) in places.iter().zip(redone) {
            values[task.rows[place as usize] as usize] = value;
            unconverged += usize::from(stop != Stop::Converged);
        }
        Ok(HeldOut { values, unconverged })
    }

    /// The decision value of the sample at `place`, from the solution without it.
    fn without(
        &self,
        place: u32,
        (task, full): (&Task, &Machine),
        solver: &mut Solver<'_>,
        settings: Settings,
    ) -> Result<(f64, Stop)> {
        let (formulation, task) = (self.params.formulation, task.without(&[place]));
        if let Some(sign) = task.walkover(formulation) {
            return Ok((sign, Stop::Converged));
        }
        let known = seed(formulation, &task, full);
        let machine = self.workshop.refit((formulation, &task), solver, known, settings)?;
        let values = self.workshop.decisions((&task, &machine), &[place], settings)?;
        Ok((values[0], machine.report.stop))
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
    /// and so hold the offset. This is how much they can, with D^2 = 2 for the RBF kernel.
    reserve: f64,
}

impl Shortcuts {
    fn new(formulation: Formulation, kernel: Kernel, task: &Task, full: &Machine) -> Self {
        use Formulation::{SquaredSvc, Svc, Svr};
        let has_fixed_c = matches!(formulation, Svc { .. } | SquaredSvc { .. } | Svr { .. });
        if !has_fixed_c || full.report.stop != Stop::Converged {
            return Self::default();
        }
        // How far the free coefficients can fall in all, and rise.
        let mut room = [0.0; 2];
        for (&coefficient, weight) in full.expansion.coefficients.iter().zip(&task.weights) {
            let (size, bound) = (coefficient.abs(), weight * formulation.bound());
            if size > 0.0 && size < bound {
                room[usize::from(coefficient < 0.0)] += size;
                room[usize::from(coefficient > 0.0)] += bound - size;
            }
        }
        let is_convex = match kernel.kind {
            KernelKind::Linear | KernelKind::Rbf => true,
            KernelKind::Polynomial => kernel.coef0 >= 0.0,
            KernelKind::Sigmoid | KernelKind::Precomputed => false,
        };
        let is_bounded = kernel.kind == KernelKind::Rbf && matches!(formulation, Svc { .. });
        let reserve = room[0].min(room[1]);
        Self {
            skips_idle: reserve > 0.0,
            keeps_errors: is_convex && formulation.is_classifier(),
            reserve: if is_bounded { reserve } else { 0.0 },
        }
    }

    /// Whether they apply to a sample with this size of coefficient and this value of y f(x).
    fn settle(&self, size: f64, margin: f64) -> bool {
        (self.skips_idle && size == 0.0)
            || (self.keeps_errors && margin < 0.0)
            || (2.0 * size < self.reserve && margin > 2.0 * size)
    }
}
