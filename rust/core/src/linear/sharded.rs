//! A linear fit on rows that are spread over machines. The coordinator takes Newton's steps, and
//! each shard answers for its rows, so a message has one value for each weight and none for a row.

use std::ops::Range;

use fearless_simd::dispatch;
use serde::{Deserialize, Serialize};

use super::calibrate::calibrate;
use super::design::{ColumnLayout, Design};
use super::newton::{LocalRows, Newton, Reply, Request, Rows, Setting};
use super::plan::Plan;
use super::problem::{Goal, Problem};
use super::stopping::Stopping;
use super::train::{assemble, start_from};
use super::{Dataset, Fold, HeldOut, LinearFit, LinearModel, LinearParams, Loss, Report};
use crate::data::{Layout, Matrix};
use crate::error::{Error, Result, require};
use crate::model::ABSENT_CLASS;
use crate::runtime::{Context, Progress, memory};

/// A round trip takes about as long as this many cycles, so a factorisation that saves many pays.
const ROUND_TRIP_CYCLES: f64 = 1e6;

/// One decision function's problem on a shard's rows.
#[derive(Serialize, Deserialize)]
pub(crate) struct Opening {
    first_row: usize,
    features: usize,
    bias: f64,
    targets: Vec<f64>,
    weights: Option<Vec<f64>>,
    goal: Goal,
    c: f64,
    is_squared: bool,
    clearance: f64,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Message<'a> {
    Open(Opening),
    Ask(Request<'a>),
    /// Asks for every row's decision value.
    Decide(Vec<f64>),
}

/// A shard's side. `exchange` sends a reply, and waits for the next message.
pub(crate) fn serve(
    matrix: &Matrix<'_>,
    first: Message<'static>,
    mut exchange: impl FnMut(Result<Reply<'_>>) -> Option<Message<'static>>,
    context: Context<'_>,
) {
    let (mut next, mut design) = (Some(first), None);
    while let Some(message) = next {
        let Message::Open(opening) = message else {
            next = exchange(Err(Error::ShardLost));
            continue;
        };
        let design = match design.take().map_or_else(|| open(matrix, &opening, context), Ok) {
            Ok(opened) => &*design.insert(opened),
            Err(error) => {
                next = exchange(Err(error));
                continue;
            }
        };
        let Opening { ref targets, ref weights, goal, c, is_squared, clearance, .. } = opening;
        let problem =
            Problem { targets, weights: weights.as_deref(), goal, c, is_squared, clearance };
        let mut rows = LocalRows::new(design, problem, &[], context);
        next = exchange(Ok(Reply::of(Vec::new())));
        while let Some(message) = next.take_if(|message| !matches!(message, Message::Open(_))) {
            next = exchange(match message {
                Message::Ask(request) => rows.ask(request),
                Message::Decide(weights) => dispatch!(context.simd.level, simd => {
                    let values = (0..design.rows).map(|row| design.row(row).dot(simd, &weights));
                    memory::collect(values).map(Reply::of)
                }),
                Message::Open(_) => Err(Error::ShardLost),
            });
        }
    }
}

/// Every shard keeps the columns in their order, so that their vectors add up.
fn open<'a>(matrix: &'a Matrix<'_>, opening: &Opening, context: Context<'_>) -> Result<Design<'a>> {
    let (shape, expected) =
        ((matrix.rows(), matrix.columns()), (opening.targets.len(), opening.features));
    if shape != expected {
        return Err(Error::InvalidData(format!(
            "a shard has the shape {shape:?}, and not {expected:?}"
        )));
    }
    let layout = ColumnLayout::unchanged(shape.1, !matches!(matrix.layout(), Layout::Csr { .. }));
    Design::new(matrix, layout, opening.bias, context).map_err(|error| match error {
        Error::NonFinite { row, column, value } => {
            Error::NonFinite { row: opening.first_row + row, column, value }
        }
        other => other,
    })
}

/// The coordinator's line to the shards.
pub(crate) trait Shards {
    /// Sends each shard the message for its range of rows, and returns their replies.
    fn ask<'m>(&self, message: &dyn Fn(Range<usize>) -> Message<'m>)
    -> Result<Vec<Reply<'static>>>;
}

struct ShardedRows<'a>(&'a dyn Shards);

impl Rows for ShardedRows<'_> {
    fn ask(&mut self, request: Request<'_>) -> Result<Reply<'_>> {
        let replies = self.0.ask(&|_| Message::Ask(request.clone()))?;
        Ok(replies.into_iter().reduce(Reply::merge).unwrap_or_else(|| Reply::of(Vec::new())))
    }
}

/// The coordinator's side. The data's samples give only the shape.
#[derive(Clone, Copy)]
pub(crate) struct Coordinator<'a> {
    pub params: &'a LinearParams,
    pub data: &'a Dataset<'a>,
    pub shards: &'a dyn Shards,
    pub context: Context<'a>,
}

impl Coordinator<'_> {
    pub fn fit(&self, earlier: Option<&LinearModel<'_>>) -> Result<LinearFit> {
        let Self { params, data, context, .. } = *self;
        let deadline = params.deadline();
        params.validate()?;
        require(
            params.loss != Loss::CrammerSinger,
            "multi_class",
            "'ovr' on a cluster",
            "crammer_singer",
        )?;
        let labels = data.check(params)?;
        let (count, features) = (data.functions(&labels), data.samples.columns());
        let (layout, bias) = (ColumnLayout::unchanged(features, false), params.bias());
        let earlier = earlier.filter(|it| (it.functions(), it.features()) == (count, features));
        let functions = data.present_functions(&labels);
        context.report(|progress| progress.problems = functions.len() * params.fits());
        let (mut solutions, mut reports) = (Vec::new(), Vec::new());
        let rule = Stopping::new(params.tol, params.tol, params.max_iter, deadline);
        for (index, &function) in functions.iter().enumerate() {
            let start = earlier.map(|model| start_from(model, function, &layout, bias));
            let mut weights = start.map_or_else(|| memory::zeros(1 + features), Ok)?;
            let problem = data.problem(function, &labels, params);
            reports.push(self.solve(
                problem,
                &mut weights,
                rule.shared_among(functions.len() - index),
            )?);
            solutions.push((function, weights));
        }
        let solutions = solutions.iter().map(|(function, weights)| (*function, &weights[..]));
        let mut model = assemble(solutions, count, &layout, bias)?.classifying(&labels, params);
        if params.fits() > 1 {
            let hold_out = |folds: &[Fold<'_>]| {
                folds.iter().map(|it| self.hold_out(it, &labels, rule)).collect()
            };
            model.sigmoids = calibrate((data, params), &model, hold_out, context)?;
        }
        Ok(LinearFit { model, reports })
    }

    /// A shard that is lost costs only the steps that find the multipliers again.
    fn solve(
        &self,
        problem: Problem<'_>,
        weights: &mut [f64],
        mut rule: Stopping,
    ) -> Result<Report> {
        let (Self { params, context, .. }, problem) = (*self, problem.aiming_at(rule.aim));
        let factorises = Plan::factorises(weights.len(), ROUND_TRIP_CYCLES, context);
        let setting = Setting::new(&problem, params.penalty, factorises);
        loop {
            let mut rows = ShardedRows(self.shards);
            let opened = self.open(&problem);
            match opened
                .and_then(|()| Newton::solve(&mut rows, setting, weights, &mut rule, context))
            {
                Err(Error::ShardLost) => rule = rule.restarted(),
                result => {
                    context.report(Progress::count_solved);
                    return result.map(|()| rule.report);
                }
            }
        }
    }

    fn open(&self, problem: &Problem<'_>) -> Result<()> {
        let Problem { targets, weights, goal, c, is_squared, clearance } = *problem;
        let (features, bias) = (self.data.samples.columns(), self.params.bias());
        let opening = |rows: Range<usize>| {
            let (targets, weights) =
                (targets[rows.clone()].to_vec(), weights.map(|it| it[rows.clone()].to_vec()));
            Message::Open(Opening {
                first_row: rows.start,
                features,
                bias,
                targets,
                weights,
                goal,
                c,
                is_squared,
                clearance,
            })
        };
        self.shards.ask(&opening).map(drop)
    }

    fn hold_out(&self, fold: &Fold<'_>, labels: &[f64], rule: Stopping) -> Result<HeldOut> {
        let data = Dataset { weights: Some(fold.weights), ..*self.data };
        let (count, mut reports) = (data.functions(labels), Vec::new());
        let mut decisions =
            memory::collect(std::iter::repeat_n(ABSENT_CLASS, fold.test.len() * count))?;
        for function in data.present_functions(labels) {
            let problem = data.problem(function, labels, self.params);
            let mut weights = memory::zeros(1 + data.samples.columns())?;
            reports.push(self.solve(problem, &mut weights, rule)?);
            let parts = loop {
                match self.shards.ask(&|_| Message::Decide(weights.clone())) {
                    Err(Error::ShardLost) => self.open(&problem)?,
                    parts => break parts?,
                }
            };
            let values: Vec<f64> =
                parts.iter().flat_map(|part| part.vector.iter().copied()).collect();
            let places = decisions.iter_mut().skip(function).step_by(count);
            places.zip(fold.test).for_each(|(out, &row)| *out = values[row as usize]);
        }
        Ok(HeldOut { decisions, reports })
    }
}
