//! The solver's main loop.

use super::accuracy::{Anchor, Magnitude};
use super::active::{ActiveSet, SCAN_COST};
use super::block::{Block, PADDING};
use super::problem::{Levels, Problem, Unit, Variable};
use super::select::{Selector, is_settled};
use super::stall::Patience;
use super::{Expansion, Settings, Stop};
use crate::error::{Error, Result};
use crate::runtime::{Aligned, Context, Real};

/// Float32 aims this far below the tolerance, so that its rounding seldom fails the certificate.
const FLOAT32_AIM: f64 = 0.95;
/// Float32 hands over once its likely error is this share of a gradient that matters.
const FLOAT32_NOISE: f64 = 0.1;
/// A block is solved until its gap is this share of the whole problem's.
const BLOCK_REDUCTION: f64 = 0.15;
/// Work on the active samples for each unit spent on checking the others.
const WORK_PER_RESTORE: f64 = 8.0;
/// A margin below this fraction of the data's radius counts as none.
const LEAST_MARGIN: f64 = 1e-6;
/// Certificates that may fail without halving the gap before rounding takes the blame.
const FAILED_CERTIFICATES: u32 = 3;

/// One solve in progress.
pub(super) struct Descent<'s, 'a, 'm> {
    active: &'s mut ActiveSet<'a, 'm>,
    problem: &'s mut Problem,
    settings: Settings,
    context: Context<'s>,
    patience: Patience,
    /// Whether the objective could fall without end, as it does when no hard margin exists.
    is_unbounded: bool,
    selector: Selector,
    /// Cycles spent, in all and as of the last restore and the last look at its cost.
    cycles: f64,
    restored_at: f64,
    review_at: f64,
    first_gap: f64,
    /// The best gap of a failed certificate, and the failures since.
    failures: (f64, u32),
    pub steps: u64,
    pub objective: f64,
    pub magnitude: Magnitude,
    pub anchor: Anchor,
}

impl<'s, 'a, 'm> Descent<'s, 'a, 'm> {
    pub fn new(
        active: &'s mut ActiveSet<'a, 'm>,
        problem: &'s mut Problem,
        settings: Settings,
        context: Context<'s>,
    ) -> Self {
        let is_unbounded = |v: &Variable| (v.high - v.low).is_infinite() && v.curvature == 0.0;
        Self {
            patience: Patience::new(active.rows.len(), active.gram().value_cost()),
            is_unbounded: problem.variables.iter().any(is_unbounded),
            active,
            problem,
            settings,
            context,
            selector: Selector::default(),
            cycles: 0.0,
            restored_at: 0.0,
            review_at: 0.0,
            first_gap: 0.0,
            failures: (f64::INFINITY, 0),
            steps: 0,
            objective: f64::NAN,
            magnitude: Magnitude::default(),
            anchor: Anchor::default(),
        }
    }

    /// Takes b and Kb from `known`, or as zero. The first update bridges from there.
    pub fn begin_at(&mut self, known: Option<&Expansion>) {
        self.active
            .reset(|i| known.map_or((0.0, 0.0), |known| (known.coefficients[i], known.fitted[i])));
        (self.magnitude, self.anchor) =
            known.map(|known| (known.magnitude, known.anchor.clone())).unwrap_or_default();
        self.patience = Patience::new(self.active.rows.len(), self.active.gram().value_cost());
        self.failures = (f64::INFINITY, 0);
    }

    /// Runs with kernel values in `T`. It ends with every sample active.
    pub fn run<T: Real>(&mut self) -> Result<Stop> {
        let mut matrix = Aligned::<T>::default();
        self.update::<T>((0..self.active.rows.len() as u32).collect())?;
        self.objective = objective(self.active, self.problem);
        loop {
            let mut levels = self.active.levels(self.problem, self.context);
            if !self.active.is_whole()
                && (self.wants_to_stop::<T>(&levels).is_some() || self.is_restore_due())
            {
                levels = self.restore::<T>()?;
            }
            if let Some(stop) = self.wants_to_stop::<T>(&levels) {
                if T::is_single() && matches!(stop, Stop::Rounding | Stop::Stalled) {
                    return Ok(stop);
                }
                levels = self.certify::<T>(levels)?;
                if let Some(stop) = self.confirm::<T>(stop, &levels) {
                    return Ok(stop);
                }
            }
            self.report(&levels)?;
            let cycles_before = self.cycles;
            self.select::<T>(&levels)?;
            self.shrink::<T>(&levels)?;
            let moved = self.solve_block(&levels, &mut matrix)?;
            self.update::<T>(moved)?;
            self.patience.spend(self.cycles - cycles_before, levels.gap(), self.objective);
            self.check_objective(&levels)?;
        }
    }

    fn tolerance(&self, levels: &Levels) -> f64 {
        self.settings.tol * levels.unit(self.problem.unit).min(1.0)
    }

    /// The gap to work towards: the tolerance, unless float64 cannot resolve that.
    fn aim<T: Real>(&self, levels: &Levels) -> f64 {
        let largest_level =
            levels.0.iter().map(|extremes| extremes.middle().abs()).fold(0.0, f64::max);
        let floor =
            self.magnitude.noise::<f64>(self.active.gram()) + 4.0 * f64::EPSILON * largest_level;
        // The last digits are slow to come, and are not worth having if they cannot be enough.
        let floor = if floor > 10.0 * self.tolerance(levels) { 30.0 * floor } else { floor };
        let share = if T::is_single() { FLOAT32_AIM } else { 1.0 };
        (share * self.tolerance(levels)).max(floor).max(f64::MIN_POSITIVE)
    }

    /// Whether float32's error is too large for a few refinements to remove.
    fn is_beyond_float32(&self, levels: &Levels) -> bool {
        let noise = self.magnitude.noise::<f32>(self.active.gram());
        noise > FLOAT32_NOISE * levels.unit(self.problem.unit).max(levels.gap())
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
    fn is_restore_due(&mut self) -> bool {
        if self.cycles < self.review_at {
            return false;
        }
        let spent = self.cycles - self.restored_at;
        self.review_at = self.cycles + spent / 8.0;
        spent > WORK_PER_RESTORE * self.active.restore_cost()
    }

    fn restore<T: Real>(&mut self) -> Result<Levels> {
        self.active.restore::<T>(self.context)?;
        self.restored_at = self.cycles;
        Ok(self.active.levels(self.problem, self.context))
    }

    /// The levels as float64 has them.
    fn certify<T: Real>(&mut self, levels: Levels) -> Result<Levels> {
        let doubt = self.magnitude.doubt::<T>(self.active.gram());
        let is_negligible = doubt * self.magnitude.radius() < 1e-4 * self.tolerance(&levels);
        if !self.settings.certify || (is_negligible && !T::is_single()) {
            return Ok(levels);
        }
        if !T::is_single() {
            self.anchor = Anchor::default();
        }
        // The objective reads every support vector's Kb, and should be as accurate as the gap.
        let all_support = self.magnitude.noise::<T>(self.active.gram()) > self.tolerance(&levels);
        self.anchor.certify(self.active, self.problem, (doubt, all_support), self.context)
    }

    /// The reason to stop that the certified levels bear out, if any.
    fn confirm<T: Real>(&mut self, wanted: Stop, levels: &Levels) -> Option<Stop> {
        let gap = levels.gap();
        if wanted == Stop::ZeroMargin {
            return Some(wanted);
        }
        if gap < self.tolerance(levels) || gap == 0.0 {
            return Some(Stop::Converged);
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

    fn report(&mut self, levels: &Levels) -> Result<()> {
        let (gap, tolerance) = (levels.gap(), self.tolerance(levels));
        self.first_gap = self.first_gap.max(gap);
        self.context.report(|progress| {
            progress.gap = gap;
            progress.fraction = ((self.first_gap / gap).ln()
                / (self.first_gap / tolerance).ln().max(1e-9))
            .clamp(0.0, 1.0);
            progress.support_vectors = self.magnitude.support_vectors;
        });
        self.context.check()
    }

    fn select<T: Real>(&mut self, levels: &Levels) -> Result<()> {
        self.cycles += (self.active.len * self.problem.per_sample) as f64 * 2.0 * SCAN_COST;
        self.selector.select::<T>(
            self.active,
            self.problem,
            (levels, self.magnitude.support_vectors),
            self.context,
        )
    }

    /// Sets the settled samples aside, once they are enough to repay the rearranging.
    fn shrink<T: Real>(&mut self, levels: &Levels) -> Result<()> {
        let share = if self.active.gram().is_worth_caching() { 0.5 } else { 0.8 };
        if !self.settings.shrinking
            || self.selector.unsettled as f64 >= share * self.active.len as f64
        {
            return Ok(());
        }
        let settled = |variable: &Variable, gradient| is_settled(levels, variable, gradient);
        self.active.shrink::<T>(self.problem, settled, self.context)
    }

    /// Solves the working set until its gap is a fraction of the whole problem's, and returns its samples.
    fn solve_block<T: Real>(
        &mut self,
        levels: &Levels,
        matrix: &mut Aligned<T>,
    ) -> Result<Vec<u32>> {
        let (problem, active) = (&mut *self.problem, &mut *self.active);
        let mut slots: Vec<Option<usize>> = Vec::new();
        let mut sorted = self.selector.working_set.clone();
        sorted.sort_unstable();
        let [split, size] = [0, 1].map(|group| {
            let members = sorted.iter().map(|&index| index as usize);
            slots
                .extend(members.filter(|&index| problem.variables[index].group == group).map(Some));
            slots.resize(slots.len().next_multiple_of(PADDING), None);
            slots.len()
        });
        let sample_of = |slot: &Option<usize>| {
            slot.unwrap_or(self.selector.working_set[0] as usize) / problem.per_sample
        };
        let positions: Vec<usize> =
            slots.iter().map(|slot| active.positions[sample_of(slot)] as usize).collect();
        let matrix = matrix.at_least(size * size);
        active.cache.block(
            &active.order,
            &positions,
            matrix.chunks_mut(size).collect(),
            self.context,
        )?;

        let variables: Vec<Variable> = slots
            .iter()
            .map(|slot| slot.map_or_else(Variable::default, |index| problem.variables[index]))
            .collect();
        let gradient = |(variable, &position): (&Variable, &usize)| {
            variable.gradient(active.fitted[position]) - levels.0[variable.group].middle()
        };
        let gradients: Vec<f64> = variables.iter().zip(&positions).map(gradient).collect();
        // A power of two, so that scaling by it rounds nothing.
        let scale = levels.gap().log2().floor().exp2();
        let mut block = Block::new(variables, split, matrix, gradients.iter().copied(), scale);
        let is_everything = self.selector.working_set.len() == self.problem.variables.len();
        let target = if is_everything { 1e-9 } else { BLOCK_REDUCTION } * levels.gap();
        let target = target.max(0.8 * self.aim::<T>(levels));
        let effort = block.solve(target, self.settings.max_iter - self.steps, self.context)?;
        self.steps += effort.steps;
        self.selector.difficulty = effort.steps as f64 / size as f64;
        self.cycles += effort.cycles + (size * size) as f64 * self.active.gram().value_cost() + 2e4;

        let mut samples = Vec::new();
        for (slot, index) in
            slots.iter().enumerate().filter_map(|(slot, index)| Some((slot, (*index)?)))
        {
            let step = block.variables[slot].value - self.problem.variables[index].value;
            self.objective += step * (gradients[slot] + block.gradient[slot].wide() * scale) / 2.0;
            self.problem.variables[index] = block.variables[slot];
            samples.push((index / self.problem.per_sample) as u32);
        }
        samples.sort_unstable();
        samples.dedup();
        Ok(samples)
    }

    /// Takes up the new coefficients of `samples`, and brings the active samples' Kb up to date.
    fn update<T: Real>(&mut self, samples: Vec<u32>) -> Result<()> {
        let (gram, active) = (self.active.gram(), &mut *self.active);
        let mut before = Vec::new();
        for sample in samples {
            let new = self.problem.coefficient(sample);
            let old = std::mem::replace(&mut active.coefficients[sample as usize], new);
            if new != old {
                self.magnitude.record(old, new, gram.sensitivity(active.rows[sample as usize]));
                before.push((sample, old));
            }
        }
        let moves = active.moves_since(before.into_iter());
        self.cycles += active.len as f64 * gram.sum_cost(moves.weights.len());
        active.update::<T>(&moves, 0..active.len, self.context)
    }

    /// By duality a hard margin is at most 1 / sqrt(-2 objective), at any feasible point.
    fn check_objective(&self, levels: &Levels) -> Result<()> {
        let radius = self.magnitude.radius().max(1e-90) / levels.unit(self.problem.unit);
        let is_resolvable = -2.0 * self.objective * (LEAST_MARGIN * radius).powi(2) <= 1.0;
        if self.is_unbounded && !is_resolvable {
            return Err(Error::NotSeparable);
        }
        if !(self.objective + self.magnitude.noise::<f64>(self.active.gram())).is_finite() {
            return Err(Error::Overflow);
        }
        Ok(())
    }
}

/// The objective, when no sample is set aside.
pub(super) fn objective(active: &ActiveSet<'_, '_>, problem: &Problem) -> f64 {
    let samples = (0..).zip(problem.variables.chunks(problem.per_sample));
    let terms = samples.flat_map(|(sample, variables)| {
        variables
            .iter()
            .map(move |v| v.value * (v.gradient(active.fitted_of(sample)) - v.target) / 2.0)
    });
    terms.sum()
}
