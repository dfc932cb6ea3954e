//! Solving a formulation on one subproblem, and reading the solution back in LIBSVM's scaling.

use typed_index_collections::TiVec;

use super::{Formulation, Subproblem};
use crate::data::{Member, Row};
use crate::error::Result;
use crate::runtime::{Context, Precision, Strategy};
use crate::solver::{DualState, Problem, Settings, Solution, Solver, Stop, Variable};

/// How one decision function's problem ended.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Report {
    /// Anything but [`Stop::Converged`] means that the model is not the optimum.
    pub stop: Stop,
    /// SMO iterations.
    pub steps: u64,
    /// The largest KKT violation, on the scale that `tol` applies to. After [`Stop::MaxTime`] it
    /// is estimated from a few hundred samples.
    pub gap: f64,
    /// The dual objective, as LIBSVM prints it.
    pub objective: f64,
    /// The bound on a coefficient of weight 1: C, or for nu-SVC the C that gives the same model.
    pub c: f64,
    /// In regression, the tube's half-width, which nu-SVR learns.
    pub epsilon: f64,
}

/// f(x) = sum of b_i K(x_i, x), plus the intercept, on the members of a subproblem.
pub(crate) struct DecisionFunction {
    pub state: DualState,
    pub intercept: f64,
    pub report: Report,
}

impl DecisionFunction {
    /// A member's decision value, as the solver has it.
    pub fn value(&self, member: Member) -> f64 {
        self.state.kb[member] + self.intercept
    }

    pub fn values(&self) -> TiVec<Member, f64> {
        self.state.kb.iter().map(|kb| kb + self.intercept).collect()
    }

    /// The non-zero coefficients, by row.
    pub fn terms(&self, subproblem: &Subproblem) -> Vec<(Row, f64)> {
        let terms = subproblem.rows.iter().copied().zip(self.state.coefficients.iter().copied());
        terms.filter(|term| term.1 != 0.0).collect()
    }
}

/// Where a solve begins.
#[derive(Clone, Copy, Default)]
pub(crate) struct Start<'a> {
    /// Coefficients by member, in the solver's scale; none means zeros.
    coefficients: &'a [f64],
    known: Option<&'a DualState>,
}

impl<'a> Start<'a> {
    pub fn near(coefficients: &'a [f64]) -> Self {
        Self { coefficients, known: None }
    }

    pub fn at(known: &'a DualState) -> Self {
        Self { coefficients: &known.coefficients.raw, known: Some(known) }
    }
}

impl Formulation {
    /// Solves this formulation on `subproblem`, whose rows are the solver's.
    pub(crate) fn fit(
        &self,
        subproblem: &Subproblem,
        solver: &mut dyn Solver,
        start: Start<'_>,
        settings: Settings,
        context: Context<'_>,
    ) -> Result<DecisionFunction> {
        let mut problem = self.problem(subproblem, || solver.variance(context))?;
        problem.start_near(start.coefficients);
        let solution = solver.solve(&mut problem, start.known, settings, context)?;
        let overlap = |halves: &[Variable]| halves.iter().all(|half| half.value != 0.0);
        let is_cut_short = matches!(solution.stop, Stop::MaxIter | Stop::MaxTime);
        match *self {
            Self::NuSvr { c, .. }
                if problem.variables.raw.chunks(2).any(overlap) && !is_cut_short =>
            {
                // The tube has collapsed, and unspent budget sits in halves that cancel. Those
                // cost digits, and the model is the one without a tube, so that is solved instead.
                let rest =
                    Settings { max_iter: settings.max_iter - solution.iterations, ..settings };
                let from = Start::at(&solution.state);
                let mut function =
                    Self::Svr { c, epsilon: 0.0 }.fit(subproblem, solver, from, rest, context)?;
                if function.state.coefficients.iter().map(|b| b.abs()).sum::<f64>()
                    > 2.0 * problem.totals[0]
                {
                    // On the edge of collapse. As one sum, the gap may be twice that of the two.
                    let finer = Settings { tol: settings.tol / 2.0, ..rest };
                    function = self.read(
                        solver.solve(&mut problem, from.known, finer, context)?,
                        &problem,
                        settings.tol,
                    );
                    function.report.gap *= 2.0;
                }
                function.report.steps += solution.iterations;
                Ok(function)
            }
            Self::NuSvc { .. } if solver.plan().shape.is_translated => {
                // Scaling to the margins rounds each coefficient.
                let mut function = self.read(solution, &problem, settings.tol);
                problem.multiply(function.report.c);
                if let Some(member) = problem.cancel_sum() {
                    function.state.coefficients[member] = problem.coefficient(member);
                }
                Ok(function)
            }
            _ => Ok(self.read(solution, &problem, settings.tol)),
        }
    }

    fn read(&self, solution: Solution, problem: &Problem, tol: f64) -> DecisionFunction {
        let Solution { mut state, stop, iterations, objective, bounds, gap, rho: [upper, lower] } =
            solution;
        let unit = if stop == Stop::ZeroMargin { 1.0 } else { bounds.gap_unit(problem.scale) };
        let mut report = Report {
            stop,
            steps: iterations,
            gap: gap / unit,
            objective,
            c: self.bound(),
            epsilon: 0.0,
        };
        let (mut intercept, middle, half_width) =
            (-upper, (upper + lower) / 2.0, (upper - lower) / 2.0);
        match *self {
            Self::Svc { c } | Self::SquaredSvc { c } => report.c = c,
            Self::Svr { epsilon, .. } => report.epsilon = epsilon,
            Self::NuSvr { .. } => (intercept, report.epsilon) = (-middle, (-half_width).max(0.0)),
            // The classes' multipliers are the margins, which the scaling puts at +1 and -1.
            Self::NuSvc { .. } => {
                let error = state.norms.error_estimate(Precision::F64).max(f64::MIN_POSITIVE);
                let has_margin = stop != Stop::ZeroMargin && half_width > 100.0 * error;
                if !has_margin && !matches!(stop, Stop::MaxIter | Stop::MaxTime) {
                    report.stop = Stop::ZeroMargin;
                }
                let c = if has_margin { 1.0 / half_width } else { 1.0 };
                (state, intercept) = (state.scaled(c), -middle * c);
                (report.c, report.objective) = (c, objective * c * c);
            }
            // Any rho within the gap is as good. The lowest keeps every boundary point an inlier.
            Self::OneClass { .. } => {
                let rho =
                    if stop == Stop::Converged { upper.min(bounds.0[0].min_up) } else { upper };
                // Prediction rounds otherwise than training did, so the boundary moves out a little.
                let error = state.norms.error_bound(Precision::F64) * state.norms.radius();
                intercept = error.min(tol * unit / 1e3) + 16.0 * f64::EPSILON * rho.abs() - rho;
            }
        }
        DecisionFunction { state, intercept, report }
    }

    /// The constant decision value of a pair in which a class has no weight: the other's sign.
    pub(crate) fn constant_solution(&self, subproblem: &Subproblem) -> Option<f64> {
        let [positive, negative] = subproblem.class_weights().map(|total| total > 0.0);
        (self.is_classifier() && !(positive && negative))
            .then_some(f64::from(positive) - f64::from(negative))
    }

    /// The factor that makes `coefficients`, found under `old_bound`, a start for this formulation.
    /// A coefficient at its bound is likely to stay there, so if a quarter are, all follow it
    /// (`magic-search`).
    pub(crate) fn seed_factor(
        &self,
        subproblem: &Subproblem,
        coefficients: &[f64],
        old_bound: f64,
        context: Context<'_>,
    ) -> f64 {
        let support = || coefficients.iter().zip(&subproblem.weights).filter(|(b, _)| **b != 0.0);
        let bounded = support().filter(|(b, w)| **w > 0.0 && b.abs() >= 0.999 * old_bound * **w);
        let follows = matches!(self, Self::NuSvc { .. })
            || context.choose(Strategy::ScaledSeed, 4 * bounded.count() > support().count());
        let ratio = self.bound() / old_bound;
        if follows && ratio.is_normal() { ratio } else { 1.0 }
    }
}
