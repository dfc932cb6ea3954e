//! Training: from a data set and parameters to a linear model.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Instant;

use super::calibrate::calibrate;
use super::crammer_singer::Samples;
use super::design::{ColumnLayout, Design};
use super::job::{Job, Problems};
use super::plan::{LANES, Plan};
use super::stopping::share_of_time;
use super::{Dataset, Fold, LinearModel, LinearParams, Loss, Report};
use crate::error::Result;
use crate::model::ABSENT_CLASS;
use crate::runtime::{Context, Execution, Phase, Progress, memory};

/// A trained model, and how its training went.
#[derive(Clone, Debug)]
pub struct LinearFit {
    /// The model.
    pub model: LinearModel<'static>,
    /// One for each problem that was solved. Crammer and Singer's loss makes one of all classes.
    pub reports: Vec<Report>,
}

impl LinearParams {
    /// Trains a model. It starts from `earlier`, if that has the same shape.
    pub fn fit(
        &self,
        data: &Dataset<'_>,
        earlier: Option<&LinearModel<'_>>,
        execution: Execution<'_>,
    ) -> Result<LinearFit> {
        Trainer::with(self, data, self.fits(), execution, |trainer| trainer.fit(earlier))
    }
}

/// What the fits on one matrix share.
pub(super) struct Trainer<'a> {
    pub params: &'a LinearParams,
    pub data: &'a Dataset<'a>,
    pub labels: Vec<f64>,
    pub design: Design<'a>,
    pub plan: Plan,
    pub deadline: Option<Instant>,
    pub context: Context<'a>,
}

impl<'a> Trainer<'a> {
    /// Checks and prepares everything for `work`, which makes about so many `fits`.
    pub fn with<R: Send>(
        params: &LinearParams,
        data: &Dataset<'_>,
        fits: usize,
        execution: Execution<'_>,
        work: impl FnOnce(&Trainer<'_>) -> Result<R> + Send,
    ) -> Result<R> {
        let deadline = params.deadline();
        params.validate()?;
        let (labels, matrix) = (data.check(params)?, data.samples);
        let functions = data.functions(&labels);
        let pass = 30.0 * matrix.rows() as f64 + matrix.stored() as f64;
        let _reserve = memory::Reserve::hold(
            64 * matrix.rows() + 256 * matrix.columns().min(matrix.stored()),
        )?;
        execution.run(4.0 * pass * (functions * fits) as f64, |context| {
            deadline.inspect(|&deadline| context.report_deadline(deadline));
            let design = context.timed(Phase::Prepare, || {
                let layout = ColumnLayout::choose(matrix, context)?;
                Design::new(matrix, layout, params.bias(), context)
            })?;
            let plan = Plan::new(&design, params, functions, context);
            work(&Trainer { params, data, labels, design, plan, deadline, context })
        })
    }

    /// The jobs for these weights of the samples. A class that has none gets no function.
    pub fn jobs<'d>(&self, data: &Dataset<'d>, start: impl Fn(usize) -> Vec<f64>) -> Vec<Job<'d>> {
        let Self { params, ref labels, ref plan, .. } = *self;
        let functions = data.present_functions(labels);
        if params.loss == Loss::CrammerSinger && labels.len() > 2 {
            let samples = Samples::new(data, labels, &functions, plan.aim);
            return vec![Job::new(Problems::Joint(samples), functions, start, plan)];
        }
        let groups = functions.len().div_ceil(if plan.has_lanes { LANES } else { 1 });
        let job = |functions: &[usize]| {
            let problems = functions
                .iter()
                .map(|&function| data.problem(function, labels, params).aiming_at(plan.aim));
            Job::new(Problems::Separate(problems.collect()), functions.to_vec(), &start, plan)
        };
        functions.chunks(functions.len().div_ceil(groups.max(1)).max(1)).map(job).collect()
    }

    /// With two classes, Crammer and Singer's weights are -w/2 and w/2, so their objective is half
    /// that of the hinge loss at twice the C.
    pub fn cost_factor(&self) -> f64 {
        if self.params.loss == Loss::CrammerSinger && self.labels.len() == 2 { 2.0 } else { 1.0 }
    }

    pub fn solve(&self, job: &mut Job<'_>, deadline: Option<Instant>) -> Result<()> {
        job.solve((&self.design, &self.plan, self.params), deadline, self.context)
    }

    fn fit(&self, earlier: Option<&LinearModel<'_>>) -> Result<LinearFit> {
        let Self { params, data, ref design, context, .. } = *self;
        let shape = (data.functions(&self.labels), design.layout.features);
        let earlier = earlier.filter(|it| (it.functions(), it.features()) == shape);
        let mut jobs = self.jobs(data, |function| {
            let start =
                earlier.map(|model| start_from(model, function, &design.layout, design.bias));
            start.unwrap_or_default()
        });
        context.report(|progress| progress.problems = jobs.len() * params.fits());
        jobs.iter_mut()
            .for_each(|job| job.set_cost(params.c * self.cost_factor(), params, &self.plan));
        self.solve_in_turns(&mut jobs)?;

        let solutions = jobs
            .iter()
            .flat_map(|job| job.functions.iter().copied().zip(job.weights(design.width())));
        let mut model = context
            .timed(Phase::Assemble, || assemble(solutions, shape.0, &design.layout, design.bias))?;
        model = model.classifying(&self.labels, params);
        let reports = jobs.iter().flat_map(Job::reports);
        let reports = reports
            .map(|it| Report { objective: it.objective / self.cost_factor(), ..it })
            .collect();
        drop(jobs);
        if params.fits() > 1 {
            let hold_out = |folds: &[Fold<'_>]| {
                Ok(self.cross_validate(&[params.c], folds)?.into_iter().flatten().collect())
            };
            model.sigmoids = calibrate((data, params), &model, hold_out, context)?;
        }
        Ok(LinearFit { model, reports })
    }

    /// Each job has its share of the time that is left, so that a limit leaves none of them untried.
    fn solve_in_turns(&self, jobs: &mut [Job<'_>]) -> Result<()> {
        let mut waiting: Vec<&mut Job<'_>> = jobs.iter_mut().collect();
        loop {
            let left = AtomicUsize::new(waiting.len());
            self.context.for_each(
                waiting.iter_mut(),
                || (),
                |(), job| {
                    let turns = left.fetch_sub(1, Relaxed).div_ceil(self.context.threads());
                    self.solve(job, self.deadline.map(|deadline| share_of_time(deadline, turns)))?;
                    if !job.ran_out_of_time() {
                        job.drop_duals();
                        self.context.report(Progress::count_solved);
                    }
                    Ok(())
                },
            )?;
            waiting.retain(|job| job.ran_out_of_time());
            if waiting.is_empty() || self.deadline.is_none_or(|deadline| Instant::now() >= deadline)
            {
                return Ok(());
            }
        }
    }
}

/// One function of a model as weights of the design's columns.
pub(super) fn start_from(
    model: &LinearModel<'_>,
    function: usize,
    layout: &ColumnLayout,
    bias: f64,
) -> Vec<f64> {
    let intercept = model.intercepts[function];
    let first = if bias == 0.0 || intercept == ABSENT_CLASS { 0.0 } else { intercept / bias };
    let others =
        layout.columns().map(|column| model.weights[column * model.functions() + function]);
    std::iter::once(first).chain(others).map(|it| if it.is_finite() { it } else { 0.0 }).collect()
}

/// The model that has these weights of the design's columns for some of its functions.
pub(super) fn assemble<'w>(
    solutions: impl Iterator<Item = (usize, &'w [f64])>,
    functions: usize,
    layout: &ColumnLayout,
    bias: f64,
) -> Result<LinearModel<'static>> {
    let solutions: Vec<_> = solutions.collect();
    let mut weights = memory::zeros(layout.features * functions)?;
    let mut intercepts = vec![ABSENT_CLASS; functions];
    for solutions in solutions.chunks(LANES) {
        solutions.iter().for_each(|&(function, own)| intercepts[function] = own[0] * bias + 0.0);
        for (place, column) in (1..).zip(layout.columns()) {
            let line = &mut weights[column * functions..][..functions];
            solutions.iter().for_each(|&(function, own)| line[function] = own[place]);
        }
    }
    Ok(LinearModel {
        weights: weights.into(),
        intercepts: intercepts.into(),
        ..LinearModel::default()
    })
}
