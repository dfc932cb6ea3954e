//! Decision functions that are solved together, and the methods that they go through.

use std::time::Instant;

use super::crammer_singer::{CrammerSinger, Samples};
use super::design::Design;
use super::dual_descent::DualDescent;
use super::newton::{LocalRows, Newton, Setting};
use super::plan::{LANES, Plan};
use super::problem::{Iterate, Problem};
use super::stopping::Stopping;
use super::{LinearParams, Report};
use crate::error::Result;
use crate::runtime::{Context, Phase};
use crate::solver::Stop;

pub(super) enum Problems<'a> {
    /// Each has its own iterate.
    Separate(Vec<Problem<'a>>),
    /// Crammer and Singer's one problem, whose iterate has each class's weights in turn.
    Joint(Samples),
}

pub(super) struct Job<'a> {
    problems: Problems<'a>,
    /// The model's functions that it gives, in order.
    pub functions: Vec<usize>,
    iterates: Vec<Iterate>,
    rules: Vec<Stopping>,
    /// Whether coordinate descent is still the method for each.
    descends: Vec<bool>,
}

impl<'a> Job<'a> {
    /// `start` gives a function's first weights, if it has any. Those leave no use for descent.
    pub fn new(
        problems: Problems<'a>,
        functions: Vec<usize>,
        start: impl Fn(usize) -> Vec<f64>,
        plan: &Plan,
    ) -> Self {
        let weights = functions.iter().map(|&function| start(function));
        let weights = match problems {
            Problems::Separate(_) => weights.collect(),
            Problems::Joint(_) => vec![weights.flatten().collect()],
        };
        let iterates: Vec<_> =
            weights.into_iter().map(|weights| Iterate { weights, duals: Vec::new() }).collect();
        let descends = iterates.iter().map(|it| plan.descends && it.weights.is_empty()).collect();
        Self { problems, functions, iterates, rules: Vec::new(), descends }
    }

    /// Begins a problem with this C, from where the last one ended.
    pub fn set_cost(&mut self, c: f64, params: &LinearParams, plan: &Plan) {
        match &mut self.problems {
            Problems::Separate(problems) => problems.iter_mut().for_each(|problem| problem.c = c),
            Problems::Joint(samples) => samples.c = c,
        }
        let rule = Stopping::new(params.tol, plan.aim, params.max_iter, None);
        self.rules = vec![rule; self.iterates.len()];
    }

    pub fn reports(&self) -> impl Iterator<Item = Report> {
        self.rules.iter().map(|rule| rule.report)
    }

    pub fn ran_out_of_time(&self) -> bool {
        self.reports().any(|report| report.stop == Stop::MaxTime)
    }

    /// Each function's weights.
    pub fn weights(&self, width: usize) -> impl Iterator<Item = &[f64]> {
        self.iterates.iter().flat_map(move |iterate| iterate.weights.chunks(width))
    }

    /// Only a path over C, or a job that has run out of time, will start from them.
    pub fn drop_duals(&mut self) {
        self.iterates.iter_mut().for_each(|iterate| iterate.duals = Vec::new());
    }

    pub fn solve(
        &mut self,
        (design, plan, params): (&Design<'_>, &Plan, &LinearParams),
        deadline: Option<Instant>,
        context: Context<'_>,
    ) -> Result<()> {
        let Self { iterates, rules, descends, .. } = self;
        rules.iter_mut().for_each(|rule| (*rule, rule.deadline) = (rule.restarted(), deadline));
        let problems = match &mut self.problems {
            Problems::Separate(problems) => &*problems,
            Problems::Joint(samples) => {
                let state = (&mut iterates[0].weights, &mut descends[0]);
                return CrammerSinger::solve(design, samples, state, &mut rules[0], context);
            }
        };
        let mut stopped = vec![false; problems.len()];
        if descends.iter().all(|&descends| descends) {
            let descend = match problems.len() {
                1 => DualDescent::<1>::solve,
                _ => DualDescent::<LANES>::solve,
            };
            let state = (&mut iterates[..], &mut rules[..]);
            stopped = context
                .timed(Phase::Solve, || descend((design, plan), problems, state, context))?;
        }
        descends.clone_from(&stopped);
        let left = problems.iter().zip(iterates.iter_mut().zip(rules)).zip(stopped);
        let left: Vec<_> =
            left.filter_map(|(task, has_stopped)| (!has_stopped).then_some(task)).collect();
        context.for_each(
            left.into_iter(),
            || (),
            |(), (&problem, (iterate, rule))| {
                context.record("linear_newton");
                let setting = Setting::new(&problem, params.penalty, plan.factorises);
                iterate.weights.resize(design.width(), 0.0);
                let mut rows = LocalRows::new(design, problem, &iterate.duals, context);
                *rule = rule.restarted();
                Newton::solve(&mut rows, setting, &mut iterate.weights, rule, context)?;
                // A squared loss has no multipliers, so its weights are the whole start.
                iterate.duals = if problem.is_squared { Vec::new() } else { rows.duals()? };
                Ok(())
            },
        )
    }
}
