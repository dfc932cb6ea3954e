//! The solver's main loop.

use super::accuracy::{Doubt, Magnitude};
use super::active::SCAN_COST;
use super::block::{Block, Effort, Seating};
use super::keeper::{Change, Keeper, Step};
use super::problem::{Levels, Problem, Unit, Variable};
use super::select::Selector;
use super::stall::Patience;
use super::survey::{Survey, Wish};
use super::{Expansion, Settings, Stop};
use crate::error::{Error, Result};
use crate::kernel::Profile;
use crate::runtime::{Aligned, Context, Phase, Real};

/// Float32 aims this far below the tolerance, so that its rounding seldom fails the certificate.
const FLOAT32_AIM: f64 = 0.95;
/// Float32 hands over once its likely error is this share of a gradient that matters.
const FLOAT32_NOISE: f64 = 0.1;
/// Before its first certificate, float32 aims no lower than this many times its likely error.
const ROUGH_AIM: f64 = 8.0;
/// A block is solved until its gap is this share of the whole problem's.
const BLOCK_REDUCTION: f64 = 0.15;
const ENLARGED_REDUCTION: f64 = 0.02;
/// An error of this share of a gradient that matters leaves enough in doubt to repay a finer bound.
const WIDE_DOUBT: f64 = 0.03;
/// Work on the active samples for each unit spent on checking the others.
const WORK_PER_RESTORE: f64 = 8.0;
/// A margin below this fraction of the data's radius counts as none.
const LEAST_MARGIN: f64 = 1e-6;
/// The share of the cost of cached rows that collapsed rounds may take first, and the fewest rows
/// that are reckoned with.
const COLLAPSED_SHARE: f64 = 0.2;
const LEAST_ROWS: usize = 512;
/// Certificates that may fail without halving the gap before rounding takes the blame.
const FAILED_CERTIFICATES: u32 = 3;

/// Rough shares of a solve's time, for its progress: computing Kb at a start, and the certificate.
const START_SHARE: f64 = 0.2;
const CERTIFICATE_SHARE: f64 = 0.2;

/// One solve in progress.
pub(super) struct Descent<'s> {
    keeper: &'s mut dyn Keeper,
    profile: Profile,
    problem: &'s mut Problem,
    settings: Settings,
    context: Context<'s>,
    patience: Patience,
    /// Whether the objective could fall without end, as it does when no hard margin exists.
    is_unbounded: bool,
    may_turn_to_cache: bool,
    pub in_float32: bool,
    selector: Selector,
    /// Cycles spent, in all and as of the last restore and the next look at its cost.
    cycles: f64,
    restored_at: f64,
    review_at: f64,
    /// The largest gap and number of violators so far, and the share of the time that the start took.
    first: [f64; 2],
    start_share: f64,
    /// The best gap of a failed certificate, and the failures since.
    failures: (f64, u32),
    /// The rounding error of a gap that only seemed to be below the tolerance.
    pub least_gap: f64,
    pub steps: u64,
    pub objective: f64,
    /// By sample, the b that the keeper has been told of.
    pub coefficients: Vec<f64>,
    pub magnitude: Magnitude,
}

impl<'s> Descent<'s> {
    pub fn new(
        keeper: &'s mut dyn Keeper,
        problem: &'s mut Problem,
        settings: Settings,
        context: Context<'s>,
    ) -> Self {
        let is_unbounded = |v: &Variable| (v.high - v.low).is_infinite() && v.curvature == 0.0;
        let profile = keeper.profile();
        Self {
            patience: Patience::new(problem.samples(), profile.value_cost),
            is_unbounded: problem.variables.iter().any(is_unbounded),
            may_turn_to_cache: profile.may_turn_to_cache && keeper.latency().is_none(),
            in_float32: false,
            selector: Selector::new(problem, profile, keeper.latency()),
            keeper,
            profile,
            problem,
            settings,
            context,
            cycles: 0.0,
            restored_at: 0.0,
            review_at: 0.0,
            first: [0.0; 2],
            start_share: 0.0,
            failures: (f64::INFINITY, 0),
            least_gap: 0.0,
            steps: 0,
            objective: f64::NAN,
            coefficients: Vec::new(),
            magnitude: Magnitude::default(),
        }
    }

    /// Runs with kernel values in `T`, from the problem's variables. It ends with every sample active.
    pub fn run<T: Real>(&mut self, known: Option<&Expansion>) -> Result<Stop> {
        let mut matrix = Aligned::<T>::default();
        self.begin::<T>(known)?;
        loop {
            let mut survey = self.survey()?;
            let would_stop = self.wants_to_stop::<T>(&survey.levels).is_some();
            if survey.dropped > 0
                && (would_stop || self.selector.is_enlarged() || self.is_restore_due(&survey))
            {
                survey = self.restore()?;
            }
            if let Some(stop) = self.wants_to_stop::<T>(&survey.levels) {
                if T::is_single() && matches!(stop, Stop::Rounding | Stop::Stalled) {
                    return Ok(stop);
                }
                let certified = self.certify::<T>(survey.levels)?;
                if let Some(stop) = self.confirm::<T>(stop, &certified) {
                    return Ok(stop);
                }
                survey = self.survey()?;
            }
            if T::is_single() && self.selector.is_enlarged() {
                return Ok(Stop::Stalled);
            }
            if self.is_cache_due(survey.active) {
                return self.run::<f32>(None);
            }
            let (levels, active, cycles_before) = (survey.levels, survey.active, self.cycles);
            self.report(&survey)?;
            self.select(survey);
            self.shrink(levels)?;
            let moved = self.solve_block(&levels, &mut matrix)?;
            self.update(moved, active, self.context)?;
            self.patience.spend(self.cycles - cycles_before, levels.gap(), self.objective);
            self.check_objective(&levels)?;
        }
    }

    /// Takes b and Kb from `known`, or as zero, and bridges from there to the problem's variables.
    fn begin<T: Real>(&mut self, known: Option<&Expansion>) -> Result<()> {
        let samples = self.problem.samples();
        self.in_float32 = T::is_single();
        self.may_turn_to_cache &= !T::is_single();
        self.profile = self.keeper.profile().at(T::is_single());
        self.selector.price(self.profile);
        self.keeper.begin(self.problem, known, T::is_single());
        self.coefficients = known.map_or(vec![0.0; samples], |known| known.coefficients.clone());
        self.magnitude = known.map(|known| known.magnitude).unwrap_or_default();
        self.patience = Patience::new(samples, self.profile.value_cost);
        (self.failures, self.least_gap) = ((f64::INFINITY, 0), 0.0);
        let differs =
            |sample: &u32| self.problem.coefficient(*sample) != self.coefficients[*sample as usize];
        let moved: Vec<u32> = (0..samples as u32).filter(differs).collect();
        self.start_share = if moved.is_empty() { 0.0 } else { START_SHARE };
        self.update(moved, samples, self.context.part(0.0, START_SHARE).tracked())?;
        self.objective = self.problem.objective(&self.keeper.fitted(self.context)?);
        Ok(())
    }

    fn take(&mut self, phase: Phase, step: Step) -> Result<()> {
        self.context.timed(phase, || self.keeper.take(step, self.context))
    }

    fn survey(&mut self) -> Result<Survey> {
        self.context.timed(Phase::Select, || {
            let wish = self.selector.wish(self.problem, self.magnitude.support_vectors);
            let wants_restore_cost = self.cycles >= self.review_at;
            self.keeper.survey(&Wish { wants_restore_cost, ..wish }, self.context)
        })
    }

    fn tolerance(&self, levels: &Levels) -> f64 {
        self.settings.tol * levels.unit(self.problem.unit).min(1.0)
    }

    /// The gap to work towards: the tolerance, unless float64 cannot resolve that.
    fn aim<T: Real>(&self, levels: &Levels) -> f64 {
        let largest_level =
            levels.0.iter().map(|extremes| extremes.middle().abs()).fold(0.0, f64::max);
        let floor = self.resolution() + 4.0 * f64::EPSILON * largest_level;
        // The last digits are slow to come, and are not worth having if they cannot be enough.
        let floor = if floor > 10.0 * self.tolerance(levels) { 30.0 * floor } else { floor };
        // Until the first certificate, digits below float32's error would have to be found again.
        let is_rough = T::is_single() && self.settings.certify && self.failures.0.is_infinite();
        let floor = if is_rough {
            floor.max(ROUGH_AIM * self.magnitude.noise::<f32>(self.profile))
        } else {
            floor
        };
        let share = if T::is_single() { FLOAT32_AIM } else { 1.0 };
        (share * self.tolerance(levels)).max(floor).max(f64::MIN_POSITIVE)
    }

    /// The finest change of Kb that float64 allows. A linear kernel's sums have twice the
    /// precision, so there the limit is the spacing of one variable's values.
    fn resolution(&self) -> f64 {
        let is_collapsed = self.keeper.profile().collapsed_cost.is_some();
        let terms = if is_collapsed { 16 * self.magnitude.support_vectors.max(1) } else { 1 };
        self.magnitude.noise::<f64>(self.profile) / (terms as f64).sqrt()
    }

    /// Whether float32's error is too large for a few refinements to remove.
    fn is_beyond_float32(&self, levels: &Levels) -> bool {
        let noise = self.magnitude.noise::<f32>(self.profile);
        noise
            > self
                .settings
                .noise_limit
                .min(FLOAT32_NOISE * levels.unit(self.problem.unit).max(levels.gap()))
    }

    /// Groups to be separated have a margin of at most |w| / sum |b|, at any feasible point.
    fn has_no_margin(&self) -> bool {
        matches!(self.problem.unit, Unit::Separation)
            && (2.0 * self.objective.abs()).sqrt() <= LEAST_MARGIN * self.magnitude.reach
    }

    fn wants_to_stop<T: Real>(&self, levels: &Levels) -> Option<Stop> {
        if T::is_single() && self.is_beyond_float32(levels) {
            Some(Stop::Rounding)
        } else if !T::is_single() && self.has_no_margin() {
            Some(Stop::ZeroMargin)
        } else if levels.gap() < self.aim::<T>(levels) {
            Some(Stop::Converged)
        } else if self.steps >= self.settings.max_iter {
            Some(Stop::MaxIter)
        } else {
            self.patience.is_exhausted().then_some(Stop::Stalled)
        }
    }

    /// Shrinking guesses, and work on the wrong samples is wasted. So the guess is checked
    /// whenever that costs a small part of the work done since the last check.
    fn is_restore_due(&mut self, survey: &Survey) -> bool {
        if self.cycles < self.review_at {
            return false;
        }
        let spent = self.cycles - self.restored_at;
        self.review_at = self.cycles + spent / 8.0;
        spent > WORK_PER_RESTORE * survey.restore_cost
    }

    /// Collapsed rounds are cheap, but each visits every entry of every active sample. Once they
    /// have cost a good part of what the support vectors' rows would, those are the better buy.
    fn is_cache_due(&self, active: usize) -> bool {
        let values = active * self.magnitude.support_vectors.max(LEAST_ROWS);
        self.may_turn_to_cache
            && !self.selector.is_enlarged()
            && self.cycles > COLLAPSED_SHARE * values as f64 * self.profile.value_cost
    }

    fn restore(&mut self) -> Result<Survey> {
        self.take(Phase::Restore, Step::Restore)?;
        self.restored_at = self.cycles;
        self.survey()
    }

    /// The levels as float64 has them. Kb is recomputed wherever rounding could affect them.
    fn certify<T: Real>(&mut self, levels: Levels) -> Result<Levels> {
        if self.profile.is_translated
            && let Some(sample) = self.problem.cancel_sum()
        {
            self.update(vec![sample], self.problem.samples(), self.context)?;
        }
        let mut error = self.magnitude.doubt::<T>(self.profile);
        let is_negligible = error * self.magnitude.radius() < 1e-4 * self.tolerance(&levels);
        if !self.settings.certify || (is_negligible && !T::is_single()) {
            return Ok(levels);
        }
        if T::is_single()
            && error * self.magnitude.radius() > WIDE_DOUBT * levels.unit(self.problem.unit)
        {
            let terms: Vec<_> =
                (0..).zip(self.coefficients.iter().copied()).filter(|term| term.1 != 0.0).collect();
            let share = || self.keeper.share_within_reach(&terms, self.context);
            error *= self.context.timed(Phase::Certify, share)?;
        }
        // The objective reads every support vector's Kb, and should be as accurate as the gap.
        let all_support = self.magnitude.noise::<T>(self.profile) > self.tolerance(&levels);
        self.take(Phase::Certify, Step::Recall { forget: !T::is_single() })?;
        let mut known_exact = None;
        loop {
            let Survey { levels, exact, .. } =
                self.keeper.survey(&Wish::default(), self.context)?;
            if known_exact.replace(exact) == Some(exact) {
                return Ok(levels);
            }
            let (step, context) = (
                Step::Refine(Doubt { levels, error, all_support }),
                self.context.part(1.0 - CERTIFICATE_SHARE, 1.0 - CERTIFICATE_SHARE / 4.0),
            );
            context.timed(Phase::Certify, || self.keeper.take(step, context.tracked()))?;
        }
    }

    /// The reason to stop that the certified levels bear out, if any.
    fn confirm<T: Real>(&mut self, wanted: Stop, levels: &Levels) -> Option<Stop> {
        let gap = levels.gap();
        if wanted == Stop::ZeroMargin {
            return Some(wanted);
        }
        if gap < self.tolerance(levels) || gap == 0.0 {
            // A gap below its own rounding error proves nothing.
            let blur = if gap > 0.0 { self.blur() } else { 0.0 };
            self.least_gap = if blur < self.tolerance(levels) { 0.0 } else { blur };
            return Some(if self.least_gap == 0.0 { Stop::Converged } else { Stop::Rounding });
        }
        if self.steps >= self.settings.max_iter {
            return Some(Stop::MaxIter);
        }
        if wanted != Stop::Converged {
            return Some(wanted);
        }
        let (best, count) = self.failures;
        self.failures = if gap < best / 2.0 { (gap, 0) } else { (best, count + 1) };
        (gap < self.aim::<T>(levels) || self.failures.1 >= FAILED_CERTIFICATES)
            .then_some(Stop::Rounding)
    }

    /// Float64's likely error in the gap: a few times that of the worst free variable's Kb. A
    /// linear kernel's sums have twice the precision.
    fn blur(&self) -> f64 {
        let problem = &*self.problem;
        let is_free = |sample: &u32| problem.of_sample(*sample).iter().any(Variable::is_free);
        let free = (0..problem.samples() as u32).filter(is_free);
        let worst = free.map(|sample| self.keeper.sensitivity(sample)).fold(0.0, f64::max);
        let is_collapsed = self.keeper.profile().collapsed_cost.is_some();
        if is_collapsed { 0.0 } else { 3.0 * self.magnitude.noise_at::<f64>(worst, self.profile) }
    }

    /// Early rounds settle samples while the gap hardly falls, and late ones do the opposite.
    fn report(&mut self, survey: &Survey) -> Result<()> {
        let (gap, tolerance) = (survey.levels.gap(), self.tolerance(&survey.levels));
        let violators = survey.unsettled.saturating_sub(survey.free) as f64;
        self.first = [self.first[0].max(gap), self.first[1].max(violators)];
        let by_gap = (self.first[0] / gap).ln() / (self.first[0] / tolerance).ln().max(1e-9);
        let by_samples = 1.0 - violators / self.first[1].max(1.0);
        let share = (by_gap.clamp(0.0, 1.0) + by_samples) / 2.0;
        self.context.part(self.start_share, 1.0 - CERTIFICATE_SHARE).advance_to(share);
        self.context.report(|progress| {
            (progress.gap, progress.support_vectors) = (gap, self.magnitude.support_vectors);
        });
        self.context.check()
    }

    fn select(&mut self, survey: Survey) {
        self.cycles += (survey.active * self.problem.per_sample) as f64 * 2.0 * SCAN_COST;
        self.context.timed(Phase::Select, || {
            self.selector.select(self.problem, survey, self.cycles, self.magnitude.support_vectors)
        });
    }

    fn shrink(&mut self, levels: Levels) -> Result<()> {
        if !self.settings.shrinking
            || self.selector.takes_everything()
            || self.selector.is_enlarged()
        {
            return Ok(());
        }
        self.take(Phase::Shrink, Step::Shrink(levels))
    }

    /// Solves the working set until its gap is a fraction of the whole problem's, and returns the
    /// samples that moved.
    fn solve_block<T: Real>(
        &mut self,
        levels: &Levels,
        matrix: &mut Aligned<T>,
    ) -> Result<Vec<u32>> {
        let (seating, context) =
            (Seating::new(&self.selector.working_set, self.problem), self.context);
        let size = seating.samples.len();
        let matrix = matrix.try_at_least(size * size)?;
        let fitted = context.timed(Phase::Block, || {
            self.keeper.block(&seating.samples, bytemuck::cast_slice_mut(matrix), context)
        })?;
        let mut block = Block::new(&seating, self.problem, matrix, &fitted, levels);
        let is_everything = self.selector.takes_everything();
        let reduction =
            if self.selector.is_enlarged() { ENLARGED_REDUCTION } else { BLOCK_REDUCTION };
        let target = if is_everything { 1e-9 } else { reduction } * levels.gap();
        let (floor, steps) = (0.8 * self.aim::<T>(levels), self.settings.max_iter - self.steps);
        let mut solve =
            |target, steps| context.timed(Phase::Solve, || block.solve(target, steps, context));
        let mut effort = solve(target.max(floor), steps)?;
        self.selector.difficulty = effort.steps as f64 / size as f64;
        // Nothing outside a final block undoes its work, so it goes on for about a round's cost.
        if self.selector.is_final {
            let more =
                solve(floor.max(1e-4 * levels.gap()), (steps - effort.steps).min(size as u64))?;
            effort =
                Effort { steps: effort.steps + more.steps, cycles: effort.cycles + more.cycles };
        }
        self.steps += effort.steps;
        self.cycles += effort.cycles + (size * size) as f64 * self.profile.value_cost + 2e4;
        Ok(block.write_back(&seating, self.problem, &mut self.objective))
    }

    /// Tells the keeper, which has so many `active` samples, of those that have `moved`.
    fn update(&mut self, moved: Vec<u32>, active: usize, context: Context<'_>) -> Result<()> {
        let changes = moved.into_iter().map(|sample| {
            let coefficient = self.problem.coefficient(sample);
            let old = std::mem::replace(&mut self.coefficients[sample as usize], coefficient);
            self.magnitude.record(old, coefficient, self.keeper.sensitivity(sample));
            Change { sample, coefficient, bands: self.problem.bands(sample) }
        });
        let changes: Vec<Change> = changes.collect();
        self.cycles += active as f64 * self.profile.sum_cost(changes.len());
        context.timed(Phase::Update, || self.keeper.take(Step::Update(changes), context))
    }

    /// By duality a hard margin is at most 1 / sqrt(-2 objective), at any feasible point.
    fn check_objective(&self, levels: &Levels) -> Result<()> {
        let radius = self.magnitude.radius().max(1e-90) / levels.unit(self.problem.unit);
        let is_resolvable = -2.0 * self.objective * (LEAST_MARGIN * radius).powi(2) <= 1.0;
        if self.is_unbounded && !is_resolvable {
            return Err(Error::NotSeparable);
        }
        if !(self.objective + self.magnitude.noise::<f64>(self.profile)).is_finite() {
            return Err(Error::Overflow);
        }
        Ok(())
    }
}
