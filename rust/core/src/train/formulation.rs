//! Each formulation as a problem for the solver, and the solution read back in LIBSVM's scaling.
//!
//! Below, b is the signed coefficients, y the targets (+1 and -1 for two classes), w the weights
//! and W their sum. The decision function is f(x) = sum of b_i K(x_i, x), plus the intercept.

use super::Report;
use crate::error::{Error, Result, require};
use crate::kernel::Origin;
use crate::runtime::Context;
use crate::solver::{Expansion, Levels, Problem, Settings, Solution, Solver, Stop, Unit, Variable};

/// Float32 loses sight of a variable that is far stiffer than the rest, so curvatures are held to
/// this multiple of theirs, and to its range. A coefficient is then too large by about 1e-10.
const CURVATURE_SPAN: f64 = 1e10;
const MOST_CURVATURE: f64 = 1e30;

/// Which support vector machine to train.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Formulation {
    /// Classification with a soft margin.
    Svc {
        /// The cost of a unit of slack. Infinity gives the hard margin.
        c: f64,
    },
    /// Classification with a soft margin that pays for the square of each slack.
    SquaredSvc {
        /// The cost of a unit of squared slack. Infinity gives the hard margin.
        c: f64,
    },
    /// Classification with a set fraction of margin errors.
    NuSvc {
        /// At least the fraction of margin errors, and at most that of support vectors.
        nu: f64,
    },
    /// Regression with a tube of set width.
    Svr {
        /// The cost of a unit of error outside the tube. Infinity gives the hard tube.
        c: f64,
        /// The tube's half-width.
        epsilon: f64,
    },
    /// Regression with a set fraction of samples outside the tube.
    NuSvr {
        /// The cost of a unit of error outside the tube.
        c: f64,
        /// At least the fraction outside the tube, and at most that of support vectors.
        nu: f64,
    },
    /// Novelty detection.
    OneClass {
        /// At least the fraction of outliers, and at most that of support vectors.
        nu: f64,
    },
}

/// The samples of one decision function: a class pair, or the whole set.
#[derive(Clone)]
pub(crate) struct Task {
    /// Rows of the kernel matrix.
    pub rows: Vec<u32>,
    pub targets: Vec<f64>,
    /// Zero leaves a sample out, while its decision value is still computed.
    pub weights: Vec<f64>,
}

/// One fitted decision function.
pub(crate) struct Machine {
    pub expansion: Expansion,
    pub intercept: f64,
    pub report: Report,
}

/// Where a fit begins.
#[derive(Clone, Copy, Default)]
pub(crate) struct Start<'a> {
    /// Coefficients in the solver's scale; none means zeros.
    pub coefficients: &'a [f64],
    pub known: Option<&'a Expansion>,
}

impl Formulation {
    /// Whether targets are class labels.
    pub fn is_classifier(&self) -> bool {
        matches!(self, Self::Svc { .. } | Self::SquaredSvc { .. } | Self::NuSvc { .. })
    }

    pub(crate) fn validate(&self) -> Result<()> {
        let check_nu = |nu: f64| require(nu > 0.0 && nu <= 1.0, "nu", "in (0, 1]", nu);
        match *self {
            Self::Svc { c } | Self::SquaredSvc { c } => require(c > 0.0, "C", "positive", c),
            Self::NuSvc { nu } | Self::OneClass { nu } => check_nu(nu),
            Self::Svr { c, epsilon } => require(c > 0.0, "C", "positive", c).and(require(
                epsilon >= 0.0 && epsilon.is_finite(),
                "epsilon",
                "finite and at least 0",
                epsilon,
            )),
            Self::NuSvr { c, nu } => {
                require(c > 0.0 && c.is_finite(), "C", "positive and finite", c).and(check_nu(nu))
            }
        }
    }

    /// Every formulation but one-class has coefficients that sum to zero.
    pub(crate) fn origin(&self) -> Origin {
        if let Self::OneClass { .. } = self { Origin::Fixed } else { Origin::Free }
    }

    /// The bound on a coefficient of weight 1, in the solver's scale.
    pub(crate) fn bound(&self) -> f64 {
        match *self {
            Self::Svc { c } | Self::Svr { c, .. } | Self::NuSvr { c, .. } => c,
            Self::SquaredSvc { .. } => f64::INFINITY,
            Self::NuSvc { .. } | Self::OneClass { .. } => 1.0,
        }
    }

    /// The dual problem, with every variable at zero. `variance` is the task's in feature space.
    pub(crate) fn problem(
        &self,
        task: &Task,
        variance: impl FnOnce() -> Result<f64>,
    ) -> Result<Problem> {
        let total_weight: f64 = task.weights.iter().sum();
        let bounds = task.weights.iter().map(|&w| if w > 0.0 { w * self.bound() } else { 0.0 });
        let samples = task.targets.iter().copied().zip(bounds);
        let (variables, totals, unit): (Vec<Variable>, _, _) = match *self {
            // min 1/2 b'Kb - y'b  with  0 <= y_i b_i <= C w_i,  sum(b) = 0
            Self::Svc { .. } => (
                samples.map(|(y, bound)| Variable::up_to(y * bound, y)).collect(),
                [0.0; 2],
                Unit::Fixed(1.0),
            ),
            // min 1/2 b'Kb + sum(b_i^2 / 4 C w_i) - y'b  with  0 <= y_i b_i,  sum(b) = 0
            Self::SquaredSvc { c } => {
                let heaviest = task.weights.iter().copied().fold(0.0, f64::max);
                let usual = 0.5 / (c * heaviest) + variance()?;
                let most = MOST_CURVATURE.min(CURVATURE_SPAN * usual);
                let variable = |((y, bound), w): ((f64, f64), &f64)| Variable {
                    curvature: if *w > 0.0 { (0.5 / (c * w)).min(most) } else { 0.0 },
                    ..Variable::up_to(y * bound, y)
                };
                (samples.zip(&task.weights).map(variable).collect(), [0.0; 2], Unit::Fixed(1.0))
            }
            // min 1/2 b'Kb  with  0 <= y_i b_i <= w_i,  each class's |b| summing to nu W / 2
            Self::NuSvc { nu } => {
                let variable = |(y, bound): (f64, f64)| Variable {
                    group: usize::from(y < 0.0),
                    ..Variable::up_to(y * bound, 0.0)
                };
                let half = nu * total_weight / 2.0;
                (samples.map(variable).collect(), [half, -half], Unit::Separation)
            }
            // min 1/2 b'Kb - y'b + epsilon |b|_1  with  |b_i| <= C w_i,  sum(b) = 0
            Self::Svr { epsilon, .. } => {
                let halves = |(y, bound): (f64, f64)| {
                    [Variable::up_to(bound, y - epsilon), Variable::up_to(-bound, y + epsilon)]
                };
                (samples.flat_map(halves).collect(), [0.0; 2], task.target_range())
            }
            // min 1/2 b'Kb - y'b  with  |b_i| <= C w_i,  each sign's half summing to C nu W / 2
            Self::NuSvr { c, nu } => {
                let halves = |(y, bound): (f64, f64)| {
                    [Variable::up_to(bound, y), Variable { group: 1, ..Variable::up_to(-bound, y) }]
                };
                let half = c * nu * total_weight / 2.0;
                (samples.flat_map(halves).collect(), [half, -half], task.target_range())
            }
            // min 1/2 b'Kb  with  0 <= b_i <= w_i,  sum(b) = nu W
            Self::OneClass { nu } => {
                let spread = nu * total_weight * variance()?;
                let variables = samples.map(|(_, bound)| Variable::up_to(bound, 0.0)).collect();
                (variables, [nu * total_weight, 0.0], positive_or_one(spread))
            }
        };
        if !totals[0].is_finite() {
            return Err(Error::Overflow);
        }
        Ok(Problem { per_sample: variables.len() / task.rows.len(), variables, totals, unit })
    }

    /// Solves this formulation on `task`, whose rows are the solver's.
    pub(crate) fn fit(
        &self,
        task: &Task,
        solver: &mut Solver<'_>,
        start: Start<'_>,
        settings: Settings,
        context: Context<'_>,
    ) -> Result<Machine> {
        let mut problem = self.problem(task, || solver.variance(context))?;
        problem.start_near(start.coefficients);
        let solution = solver.solve(&mut problem, start.known, settings, context)?;
        let overlap = |halves: &[Variable]| halves.iter().all(|half| half.value != 0.0);
        match *self {
            Self::NuSvr { c, .. }
                if problem.variables.chunks(2).any(overlap)
                    && !matches!(solution.stop, Stop::MaxIter | Stop::MaxTime) =>
            {
                // The tube has collapsed, and unspent budget sits in halves that cancel. Those
                // cost digits, and the model is the one without a tube, so that is solved instead.
                let rest = Settings { max_iter: settings.max_iter - solution.steps, ..settings };
                let from = Start::at(&solution.expansion);
                let mut machine =
                    Self::Svr { c, epsilon: 0.0 }.fit(task, solver, from, rest, context)?;
                if machine.expansion.coefficients.iter().map(|b| b.abs()).sum::<f64>()
                    > 2.0 * problem.totals[0]
                {
                    // On the edge of collapse. As one sum, the gap may be twice that of the two.
                    let finer = Settings { tol: settings.tol / 2.0, ..rest };
                    machine = self.read(
                        solver.solve(&mut problem, from.known, finer, context)?,
                        &problem,
                        settings.tol,
                    );
                    machine.report.gap *= 2.0;
                }
                machine.report.steps += solution.steps;
                Ok(machine)
            }
            Self::NuSvc { .. } if solver.0.profile().is_translated => {
                // Scaling to the margins rounds each coefficient.
                let mut machine = self.read(solution, &problem, settings.tol);
                problem.scale(machine.report.c);
                if let Some(sample) = problem.cancel_sum() {
                    machine.expansion.coefficients[sample as usize] = problem.coefficient(sample);
                }
                Ok(machine)
            }
            _ => Ok(self.read(solution, &problem, settings.tol)),
        }
    }

    /// The KKT gap of `machine` on a `task` with the same rows as its own, but more weights.
    pub(crate) fn gap_on(&self, task: &Task, machine: &Machine) -> Result<f64> {
        let mut problem = self.problem(task, || Ok(1.0))?;
        let scale = if let Self::NuSvc { .. } = self { machine.report.c } else { 1.0 };
        let Expansion { coefficients, fitted, .. } = &machine.expansion;
        let mut levels = Levels::default();
        for ((variables, b), kb) in
            problem.variables.chunks_mut(problem.per_sample).zip(coefficients).zip(fitted)
        {
            for variable in variables {
                variable.advance(b / scale);
                levels.include(variable, variable.gradient(kb / scale));
            }
        }
        let unit = levels.unit(problem.unit);
        Ok(levels.gap() / if unit > 0.0 { unit.min(1.0) } else { 1.0 })
    }

    fn read(&self, solution: Solution, problem: &Problem, tol: f64) -> Machine {
        let unit = solution.extremes.unit(problem.unit);
        let unit =
            if unit > 0.0 && solution.stop != Stop::ZeroMargin { unit.min(1.0) } else { 1.0 };
        let gap = solution.gap / unit;
        let Solution { expansion, stop, steps, objective, levels: [upper, lower], .. } = solution;
        let report = Report { stop, steps, gap, objective, c: self.bound(), epsilon: 0.0 };
        let (middle, half_width) = ((upper + lower) / 2.0, (upper - lower) / 2.0);
        match *self {
            Self::Svc { .. } => Machine { expansion, intercept: -upper, report },
            Self::SquaredSvc { c } => {
                Machine { expansion, intercept: -upper, report: Report { c, ..report } }
            }
            Self::Svr { epsilon, .. } => {
                Machine { expansion, intercept: -upper, report: Report { epsilon, ..report } }
            }
            Self::NuSvr { .. } => Machine {
                expansion,
                intercept: -middle,
                report: Report { epsilon: (-half_width).max(0.0), ..report },
            },
            // The classes' levels are the margins. Dividing by half their distance puts those at +1 and -1.
            Self::NuSvc { .. } => {
                let has_margin = stop != Stop::ZeroMargin
                    && half_width > 100.0 * solution.noise.max(f64::MIN_POSITIVE);
                let stop = if has_margin || matches!(stop, Stop::MaxIter | Stop::MaxTime) {
                    stop
                } else {
                    Stop::ZeroMargin
                };
                let c = if has_margin { 1.0 / half_width } else { 1.0 };
                let report = Report { stop, c, objective: objective * c * c, ..report };
                Machine { expansion: expansion.scaled(c), intercept: -middle * c, report }
            }
            // Any level within the gap is as good. The lowest keeps every boundary point an inlier.
            Self::OneClass { .. } => {
                let level = if stop == Stop::Converged {
                    upper.min(solution.extremes.0[0].rise)
                } else {
                    upper
                };
                // Prediction rounds otherwise than training did, so the boundary gives a little.
                let give = solution.doubt.min(tol * unit / 1e3) + 16.0 * f64::EPSILON * level.abs();
                Machine { expansion, intercept: give - level, report }
            }
        }
    }
}

impl Task {
    /// The range of the middle 80% of the targets, which an outlier cannot inflate.
    pub fn target_range(&self) -> Unit {
        let weighted = self.targets.iter().zip(&self.weights).filter(|(_, w)| **w > 0.0);
        let mut targets: Vec<f64> = weighted.map(|(y, _)| *y).collect();
        let Some(last) = targets.len().checked_sub(1) else { return Unit::Fixed(1.0) };
        let mut range = |trim: usize| {
            let low = *targets.select_nth_unstable_by(trim, f64::total_cmp).1;
            *targets.select_nth_unstable_by(last - trim, f64::total_cmp).1 - low
        };
        let (whole, middle) = (range(0), range(last.div_ceil(10).min(last / 2)));
        positive_or_one(if middle > 0.0 { middle.max(1e-6 * whole) } else { whole })
    }
}

fn positive_or_one(unit: f64) -> Unit {
    Unit::Fixed(if unit > 0.0 { unit } else { 1.0 })
}
