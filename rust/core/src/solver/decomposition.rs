//! The solver's main loop: scan, select, shrink, solve the working set, and update the gradient.

use typed_index_collections::TiVec;

use super::gradient::{Change, DualState, Gradient, Operation};
use super::kkt::{KktBounds, ToleranceScale};
use super::problem::{Problem, Variable};
use super::rounding::CoefNorms;
use super::scan::{KktScan, ScanRequest};
use super::shrinking::SCAN_COST;
use super::stall::StallDetector;
use super::stopping::{Stop, StoppingRule};
use super::working_set::WorkingSetSelector;
use super::working_set_qp::{WorkingSetLayout, WorkingSetQp};
use super::{Settings, Solution};
use crate::data::Member;
use crate::error::{Error, Result};
use crate::matrix::Submatrix;
use crate::plan::Plan;
use crate::runtime::{Context, Phase, Precision, Real, Strategy, with_real};

/// An error bound of this share of the tolerance's scale is worth tightening (`covtype-100k`).
const LOOSE_BOUND: f64 = 0.03;
/// A margin below this fraction of the data's radius counts as none.
const LEAST_MARGIN: f64 = 1e-6;
/// Samples that rho and the gap are estimated from when time has run out.
const ESTIMATE_SAMPLES: usize = 256;
/// Rough shares of a solve's time, for its progress: a start's Kb, and the float64 check.
const START_SHARE: f64 = 0.2;
const VERIFY_SHARE: f64 = 0.2;

/// See [`Solver::solve`](super::Solver::solve). `iterations` counts on, even if this fails.
pub(crate) fn solve(
    gradient: &mut dyn Gradient,
    problem: &mut Problem,
    known: Option<&DualState>,
    (settings, iterations): (Settings, &mut u64),
    context: Context<'_>,
) -> Result<Solution> {
    let (plan, timed) = (gradient.plan(), context.until(settings.deadline));
    let members = problem.members().len();
    let precision = known
        .map_or_else(|| plan.first_precision(members, context.choices), |known| known.precision);
    let is_unbounded = |v: &Variable| (v.high - v.low).is_infinite() && v.curvature == 0.0;
    let mut decomposition = Decomposition {
        is_unbounded: problem.variables.iter().any(is_unbounded),
        selector: WorkingSetSelector::new(problem, &plan, context.choices),
        rule: StoppingRule::new(settings, problem.scale, precision, &plan),
        stall: StallDetector::new(members, plan.shape.value_cost()),
        tally: Tally { iterations: *iterations, objective: f64::NAN, ..Tally::default() },
        gradient,
        problem,
        plan,
        settings,
        precision,
        context: timed,
        coefficients: TiVec::new(),
        norms: CoefNorms::new(&plan),
    };
    let outcome = decomposition.run(known);
    *iterations = decomposition.tally.iterations;
    match outcome {
        Err(Error::Interrupted) if timed.is_out_of_time() => {
            decomposition.finish(Stop::MaxTime, context)
        }
        outcome => decomposition.finish(outcome?, context),
    }
}

/// One solve in progress.
struct Decomposition<'s> {
    gradient: &'s mut dyn Gradient,
    problem: &'s mut Problem,
    plan: Plan,
    settings: Settings,
    context: Context<'s>,
    precision: Precision,
    selector: WorkingSetSelector,
    rule: StoppingRule,
    stall: StallDetector,
    /// Whether the objective could fall without end, as it does when no hard margin exists.
    is_unbounded: bool,
    /// The b that the gradient has been told of.
    coefficients: TiVec<Member, f64>,
    norms: CoefNorms,
    tally: Tally,
}

/// What a solve has done so far.
#[derive(Default)]
struct Tally {
    /// SMO iterations.
    iterations: u64,
    objective: f64,
    /// The rounding error of a gap that only seemed to be below the tolerance.
    gap_error: f64,
    /// Rough processor cycles.
    cycles: f64,
    has_used_float32: bool,
    /// For the progress: the largest gap and number of violators, and the share that the start took.
    largest_gap: f64,
    most_violators: f64,
    start_share: f64,
}

impl Decomposition<'_> {
    /// Iterates until a reason to stop. It ends with every sample active.
    fn run(&mut self, known: Option<&DualState>) -> Result<Stop> {
        let mut submatrix = Submatrix::default();
        self.begin(self.precision, known)?;
        loop {
            let mut scan = self.scan()?;
            let needs_all =
                || self.reason_to_stop(&scan.bounds).is_some() || self.selector.is_enlarged();
            if scan.shrunk > 0 && needs_all() {
                self.apply(Phase::Restore, Operation::Unshrink)?;
                scan = self.scan()?;
            }
            if let Some(reason) = self.reason_to_stop(&scan.bounds) {
                let has_finer = self.precision != Precision::F64 || self.plan.shape.is_provisional;
                let stop = match reason {
                    Stop::Rounding | Stop::Stalled if has_finer => Some(reason),
                    _ => self.confirm(reason, scan.bounds)?,
                };
                match (stop, self.precision.finer()) {
                    (Some(Stop::Rounding), Some(finer)) => self.begin(finer, None)?,
                    (Some(Stop::Stalled), Some(_)) => self.begin(Precision::F64, None)?,
                    (Some(stop), _) => return Ok(stop),
                    (None, _) => scan = self.scan()?,
                }
                if stop.is_some() {
                    continue;
                }
            }
            match self.better_precision(scan.active) {
                Some(precision) => self.begin(precision, None)?,
                None => self.iterate(scan, &mut submatrix)?,
            }
        }
    }

    /// One outer iteration.
    fn iterate(&mut self, scan: KktScan, submatrix: &mut Submatrix) -> Result<()> {
        let (bounds, active, cycles_before) = (scan.bounds, scan.active, self.tally.cycles);
        self.report(&scan)?;
        self.tally.cycles += (active * self.problem.per_member) as f64 * 2.0 * SCAN_COST;
        let (cycles, support_vectors, context) =
            (self.tally.cycles, self.norms.support_vectors, self.context);
        context.timed(Phase::Select, || {
            self.selector.select(self.problem, scan, (cycles, support_vectors), context.choices)
        });
        if self.selector.allows_shrinking()
            && context.choose(Strategy::Shrinking, self.settings.shrinking)
        {
            self.apply(Phase::Shrink, Operation::Shrink(bounds))?;
        }
        let moved =
            with_real!(self.precision, T => self.solve_working_set::<T>(&bounds, submatrix))?;
        self.update(moved, active, context)?;
        self.stall.spend(self.tally.cycles - cycles_before, bounds.gap(), self.tally.objective);
        self.check_objective(&bounds)
    }

    /// Takes b and Kb from `known`, or as zero, and updates them to the problem's variables.
    fn begin(&mut self, precision: Precision, known: Option<&DualState>) -> Result<()> {
        let members = self.problem.members();
        self.context.record(["in_int16", "in_float32", "in_float64"][precision as usize]);
        self.precision = precision;
        self.gradient.begin(self.problem, known, precision);
        self.coefficients = known
            .map_or_else(|| vec![0.0; members.len()].into(), |known| known.coefficients.clone());
        self.norms = known.map_or(CoefNorms::new(&self.plan), |known| known.norms);
        self.rule = StoppingRule::new(self.settings, self.problem.scale, precision, &self.plan);
        self.stall = StallDetector::new(members.len(), self.plan.shape.value_cost());
        let differs =
            |member: &Member| self.problem.coefficient(*member) != self.coefficients[*member];
        let moved: Vec<Member> = members.clone().filter(differs).collect();
        self.tally.has_used_float32 |= precision != Precision::F64;
        (self.tally.gap_error, self.tally.start_share) =
            (0.0, if moved.is_empty() { 0.0 } else { START_SHARE });
        self.update(moved, members.len(), self.context.part(0.0, START_SHARE).tracked())?;
        self.tally.objective = self.problem.objective(&self.gradient.kb(self.context)?);
        Ok(())
    }

    /// Another precision to go on in. Newton's method on an enlarged working set needs float64.
    fn better_precision(&self, active: usize) -> Option<Precision> {
        let is_due =
            || self.plan.is_float32_due(self.tally.cycles, active, self.norms.support_vectors);
        match (self.precision, self.selector.is_enlarged()) {
            (Precision::I16 | Precision::F32, true) => Some(Precision::F64),
            (Precision::F64, false) if !self.tally.has_used_float32 && is_due() => {
                Some(self.plan.coarsest)
            }
            _ => None,
        }
    }

    fn apply(&mut self, phase: Phase, operation: Operation) -> Result<()> {
        self.context.timed(phase, || self.gradient.apply(operation, self.context))
    }

    fn scan(&mut self) -> Result<KktScan> {
        self.context.timed(Phase::Select, || {
            let request = self.selector.request(
                self.problem,
                self.precision,
                self.norms.support_vectors,
                self.context.choices,
            );
            self.gradient.scan(&request, self.context)
        })
    }

    fn aim(&self, bounds: &KktBounds) -> f64 {
        self.rule.aim(bounds, &self.norms, self.context.choices)
    }

    fn reason_to_stop(&self, bounds: &KktBounds) -> Option<Stop> {
        // At any feasible point of a nu-SVC, the margin is at most |w| / sum |b|.
        let has_no_margin = matches!(self.problem.scale, ToleranceScale::Margin)
            && (2.0 * self.tally.objective.abs()).sqrt() <= LEAST_MARGIN * self.norms.weighted_l1;
        if self.rule.is_too_coarse(bounds, &self.norms) {
            Some(Stop::Rounding)
        } else if has_no_margin && self.precision == Precision::F64 {
            Some(Stop::ZeroMargin)
        } else if bounds.gap() < self.aim(bounds) {
            Some(Stop::Converged)
        } else if self.tally.iterations >= self.settings.max_iter {
            Some(Stop::MaxIter)
        } else {
            self.stall.has_stalled().then_some(Stop::Stalled)
        }
    }

    /// The reason to stop that float64 bears out, if any.
    fn confirm(&mut self, reason: Stop, bounds: KktBounds) -> Result<Option<Stop>> {
        let bounds = self.verify(bounds)?;
        let (gap, tolerance) = (bounds.gap(), self.rule.tolerance(&bounds));
        Ok(if reason == Stop::ZeroMargin {
            Some(reason)
        } else if gap < tolerance || gap == 0.0 {
            // A gap below its own rounding error proves nothing.
            let free = self.problem.members().filter(|&member| self.problem.is_free(member));
            let error_scale =
                free.map(|member| self.gradient.error_scale(member)).fold(0.0, f64::max);
            let error = if gap > 0.0 { self.rule.gap_error(error_scale, &self.norms) } else { 0.0 };
            self.tally.gap_error = if error < tolerance { 0.0 } else { error };
            Some(if self.tally.gap_error == 0.0 { Stop::Converged } else { Stop::Rounding })
        } else if self.tally.iterations >= self.settings.max_iter {
            Some(Stop::MaxIter)
        } else if reason != Stop::Converged {
            Some(reason)
        } else {
            (self.rule.fail_check(gap) || gap < self.aim(&bounds)).then_some(Stop::Rounding)
        })
    }

    /// The bounds as float64 has them. Kb is recomputed wherever rounding could affect them.
    fn verify(&mut self, bounds: KktBounds) -> Result<KktBounds> {
        if self.plan.shape.is_translated
            && let Some(member) = self.problem.cancel_sum()
        {
            self.update(vec![member], self.coefficients.len(), self.context)?;
        }
        let (is_float64, tolerance) =
            (self.precision == Precision::F64, self.rule.tolerance(&bounds));
        let mut error_bound = self.norms.error_bound(self.precision);
        let typical_error = error_bound * self.norms.radius();
        if !self.settings.verify || is_float64 && typical_error < 1e-4 * tolerance {
            return Ok(bounds);
        }
        if self.precision == Precision::F32
            && typical_error > LOOSE_BOUND * bounds.scale(self.problem.scale)
        {
            let terms = self.coefficients.iter_enumerated().filter(|term| *term.1 != 0.0);
            let terms: Vec<_> = terms.map(|(member, &b)| (member, b)).collect();
            error_bound *= self
                .context
                .timed(Phase::Certify, || self.gradient.error_share(&terms, self.context))?;
        }
        // The objective reads every support vector's Kb, and should be as accurate as the gap.
        let all_support = self.norms.error_estimate(self.precision) > tolerance;
        let context = self.context.part(1.0 - VERIFY_SHARE, 1.0 - VERIFY_SHARE / 4.0).tracked();
        // Exact values move the bounds, which may bring other samples near them.
        let mut known = None;
        loop {
            let KktScan { bounds, exact, .. } =
                self.gradient.scan(&ScanRequest::default(), self.context)?;
            if known.replace(exact) == Some(exact) {
                return Ok(bounds);
            }
            let operation = Operation::Verify { bounds, error_bound, all_support };
            context.timed(Phase::Certify, || self.gradient.apply(operation, context))?;
        }
    }

    /// Early iterations remove violators while the gap hardly falls, and late ones do the opposite.
    fn report(&mut self, scan: &KktScan) -> Result<()> {
        let (gap, tolerance, tally) =
            (scan.bounds.gap(), self.rule.tolerance(&scan.bounds), &mut self.tally);
        let violators = scan.unshrinkable.saturating_sub(scan.free) as f64;
        (tally.largest_gap, tally.most_violators) =
            (tally.largest_gap.max(gap), tally.most_violators.max(violators));
        let by_gap =
            (tally.largest_gap / gap).ln() / (tally.largest_gap / tolerance).ln().max(1e-9);
        let by_violators = 1.0 - violators / tally.most_violators.max(1.0);
        let share = (by_gap.clamp(0.0, 1.0) + by_violators) / 2.0;
        self.context.part(tally.start_share, 1.0 - VERIFY_SHARE).advance_to(share);
        self.context.report(|progress| {
            (progress.gap, progress.support_vectors) = (gap, self.norms.support_vectors)
        });
        self.context.check()
    }

    /// Solves the working set until its gap is a share of the whole problem's, and returns the
    /// members that moved.
    fn solve_working_set<T: Real>(
        &mut self,
        bounds: &KktBounds,
        submatrix: &mut Submatrix,
    ) -> Result<Vec<Member>> {
        let (layout, context) =
            (WorkingSetLayout::new(self.selector.working_set(), self.problem), self.context);
        let size = layout.members.len();
        let kb = context
            .timed(Phase::Block, || self.gradient.submatrix(&layout.members, submatrix, context))?;
        let mut qp = WorkingSetQp::<T>::new(&layout, self.problem, submatrix.values(), &kb, bounds);
        let (floor, most) =
            (0.8 * self.aim(bounds), self.settings.max_iter - self.tally.iterations);
        let mut solve = |share: f64, most| {
            context.timed(Phase::Solve, || qp.solve(floor.max(share * bounds.gap()), most, context))
        };
        let mut effort = solve(self.selector.gap_share(), most)?;
        self.selector.record_effort(effort.iterations as f64 / size as f64);
        // Nothing outside a final working set undoes its work, so it gets an iteration's worth more.
        if self.selector.is_final() && context.choose(Strategy::DeepFinalSolve, true) {
            let more = solve(1e-4, (most - effort.iterations).min(size as u64))?;
            effort.iterations += more.iterations;
            effort.cycles += more.cycles;
        }
        self.tally.iterations += effort.iterations;
        self.tally.cycles +=
            effort.cycles + (size * size) as f64 * self.plan.shape.value_cost() + 2e4;
        if cfg!(debug_assertions) {
            qp.assert_feasible_descent(&layout, self.problem, self.plan.shape.is_psd);
        }
        Ok(qp.write_back(&layout, self.problem, &mut self.tally.objective))
    }

    /// Tells the gradient, which has so many `active` samples, of those that have `moved`.
    fn update(&mut self, moved: Vec<Member>, active: usize, context: Context<'_>) -> Result<()> {
        self.tally.cycles += active as f64 * self.plan.product_cost(self.precision, moved.len());
        let changes = moved.into_iter().map(|member| {
            let coefficient = self.problem.coefficient(member);
            let old = std::mem::replace(&mut self.coefficients[member], coefficient);
            self.norms.record(old, coefficient, self.gradient.error_scale(member));
            Change { member, coefficient, offsets: self.problem.offsets(member) }
        });
        let operation = Operation::Update(changes.collect());
        context.timed(Phase::Update, || self.gradient.apply(operation, context))
    }

    /// By duality a hard margin is at most 1 / sqrt(-2 objective), at any feasible point.
    fn check_objective(&self, bounds: &KktBounds) -> Result<()> {
        let radius = self.norms.radius().max(1e-90) / bounds.scale(self.problem.scale);
        let is_resolvable = -2.0 * self.tally.objective * (LEAST_MARGIN * radius).powi(2) <= 1.0;
        if self.is_unbounded && !is_resolvable {
            return Err(Error::NotSeparable);
        }
        if !(self.tally.objective + self.norms.error_estimate(Precision::F64)).is_finite() {
            return Err(Error::Overflow);
        }
        Ok(())
    }

    /// Reads the solution. If time ran out, Kb is out of date, so a few samples' is recomputed.
    fn finish(self, stop: Stop, context: Context<'_>) -> Result<Solution> {
        let Self { gradient, problem, coefficients, norms, precision, tally, .. } = self;
        let mut members: Vec<Member> = problem.members().collect();
        if stop == Stop::MaxTime {
            let free =
                problem.members().filter(|&member| problem.is_free(member)).take(ESTIMATE_SAMPLES);
            members = free
                .chain(problem.members().step_by(members.len().div_ceil(ESTIMATE_SAMPLES)))
                .collect();
            members.sort_unstable();
            members.dedup();
            gradient.apply(Operation::Recompute(members.clone()), context)?;
        }
        let kb = gradient.kb(context)?;
        let (bounds, rho) =
            problem.bounds_and_rho(members.into_iter().map(|member| (member, kb[member])));
        let objective =
            if stop == Stop::MaxTime { tally.objective } else { problem.objective(&kb) };
        gradient.finish()?;
        let state = DualState { coefficients, kb, norms, precision };
        Ok(Solution {
            state,
            stop,
            iterations: tally.iterations,
            objective,
            bounds,
            gap: bounds.gap().max(tally.gap_error),
            rho,
        })
    }
}
