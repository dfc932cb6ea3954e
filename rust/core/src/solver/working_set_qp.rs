//! The quadratic programme over a working set, with the other variables fixed. SMO solves it, with
//! the second-order choice of pairs from Fan, Chen and Lin (2005).

use std::ops::Range;

use fearless_simd::{dispatch, prelude::*};

use super::conjugate::{Direction, RESTART, Step};
use super::kkt::KktBounds;
use super::newton;
use super::problem::{Problem, Variable};
use crate::data::{Member, Var};
use crate::error::{Error, Result};
use crate::runtime::{
    Aligned, Context, Precision, Real, SimdLevel, Strategy, Vector, add_weighted,
};

/// Each group's slots are padded to a multiple of the widest vector.
const PADDING: usize = 16;
/// Processor cycles, for each slot, after which the outer loop takes over, solved or not.
const WORK_LIMIT: f64 = 3e5;
/// Stands for infinity in a gradient, and can still be squared in float32.
const HUGE: f64 = 1e15;

/// The working set in slots: one group after the other, each padded.
pub(super) struct WorkingSetLayout {
    /// By slot: its variable unless it is padding, and a member in any case.
    variables: Vec<Option<Var>>,
    pub members: Vec<Member>,
    /// The second group's first slot.
    split: usize,
}

impl WorkingSetLayout {
    pub fn new(working_set: &[Var], problem: &Problem) -> Self {
        // By group, and then by sign, which keeps each class together.
        let key = |&index: &Var| {
            let Variable { group, high, .. } = problem.variables[index];
            (2 * group as u64 + u64::from(high > 0.0)) << 32 | u64::from(index.0)
        };
        let mut keys = Vec::from_iter(working_set.iter().map(key));
        keys.sort_unstable();
        let mut variables = Vec::with_capacity(keys.len() + 2 * PADDING);
        let groups: [_; 2] = keys.split_at(keys.partition_point(|key| key >> 33 == 0)).into();
        let [split, _] = groups.map(|keys| {
            variables.extend(keys.iter().map(|&key| Some(Var(key as u32))));
            variables.resize(variables.len().next_multiple_of(PADDING), None);
            variables.len()
        });
        let members =
            variables.iter().map(|index| problem.member_of(index.unwrap_or(Var(keys[0] as u32))));
        Self { members: members.collect(), variables, split }
    }
}

pub(super) struct WorkingSetQp<'k, T> {
    /// By slot. Padding holds variables that cannot move.
    variables: Vec<Variable>,
    /// Each group's slots.
    spans: [Range<usize>; 2],
    /// K + D, square.
    matrix: &'k [T],
    /// Gradients less their group's middle, over `scale`: near 1, where float32 holds them well.
    gradient: Aligned<T>,
    scale: f64,
    first_gradient: Vec<f64>,
    diagonal: Aligned<T>,
    /// Zero for a variable in I_up (or I_low), and otherwise enough to hide it from the selection.
    up_mask: Aligned<T>,
    low_mask: Aligned<T>,
    direction: Direction<T>,
}

/// What a solve took.
#[derive(Default)]
pub(super) struct Effort {
    pub iterations: u64,
    pub cycles: f64,
}

/// A group's variable in I_up with the lowest gradient, and the group's KKT gap.
#[derive(Clone, Copy)]
struct Violator {
    slot: usize,
    gap: f64,
}

impl<'k, T: Real> WorkingSetQp<'k, T> {
    /// `matrix` and `kb` are for the layout's members, and `bounds` for the whole problem.
    pub fn new(
        layout: &WorkingSetLayout,
        problem: &Problem,
        matrix: &'k mut [T],
        kb: &[f64],
        bounds: &KktBounds,
    ) -> Self {
        let variable =
            |index: &Option<Var>| index.map(|index| problem.variables[index]).unwrap_or_default();
        let variables: Vec<Variable> = layout.variables.iter().map(variable).collect();
        let (size, middles) = (variables.len(), bounds.0.map(|pair| pair.middle()));
        let first_gradient: Vec<f64> =
            variables.iter().zip(kb).map(|(v, &kb)| v.gradient(kb) - middles[v.group]).collect();
        // A power of two, so that scaling by it rounds nothing.
        let scale = bounds.gap().log2().floor().exp2();
        let [mut gradient, mut diagonal, up_mask, low_mask] =
            [(); 4].map(|()| Aligned::zeros(size));
        for (slot, variable) in variables.iter().enumerate() {
            matrix[slot * (size + 1)] += T::of(variable.curvature);
            diagonal[slot] = matrix[slot * (size + 1)];
            gradient[slot] = T::of((first_gradient[slot] / scale).clamp(-HUGE, HUGE));
        }
        let spans = [0..layout.split, layout.split..size];
        let mut qp = Self {
            variables,
            spans,
            matrix,
            gradient,
            scale,
            first_gradient,
            diagonal,
            up_mask,
            low_mask,
            direction: Direction::new(size),
        };
        (0..size).for_each(|slot| qp.advance(slot, 0.0));
        qp
    }

    /// Gives the problem its new variables and `objective`, and returns the members that moved.
    pub fn write_back(
        self,
        layout: &WorkingSetLayout,
        problem: &mut Problem,
        objective: &mut f64,
    ) -> Vec<Member> {
        let mut moved = Vec::new();
        for (slot, index) in layout.variables.iter().enumerate() {
            let Some(index) = *index else { continue };
            let old = std::mem::replace(&mut problem.variables[index], self.variables[slot]);
            let step = self.variables[slot].value - old.value;
            if step != 0.0 {
                // The trapezoid rule is exact for a quadratic.
                let last_gradient = self.gradient[slot].wide() * self.scale;
                *objective += step * (self.first_gradient[slot] + last_gradient) / 2.0;
                moved.push(layout.members[slot]);
            }
        }
        moved.sort();
        moved.dedup();
        moved
    }

    /// Asserts that the variables are within their bounds and keep each group's sum, and that they
    /// have not raised a convex objective. Each holds up to rounding.
    pub fn assert_feasible_descent(
        &self,
        layout: &WorkingSetLayout,
        problem: &Problem,
        is_convex: bool,
    ) {
        let (mut sums, mut size, mut change, mut spread) = ([0.0; 2], 0.0, 0.0, 0.0);
        for (slot, (index, new)) in layout.variables.iter().zip(&self.variables).enumerate() {
            let old = index.map_or(0.0, |index| problem.variables[index].value);
            assert!(!(new.value < new.low || new.value > new.high), "{new:?} is out of bounds");
            let (step, first) = (new.value - old, self.first_gradient[slot]);
            sums[new.group] += step;
            size += new.value.abs() + old.abs();
            change += step * (first + self.gradient[slot].wide() * self.scale) / 2.0;
            spread += (step * first).abs();
        }
        assert!(!sums.iter().any(|sum| sum.abs() > 1e-9 * size), "the sums moved by {sums:?}");
        assert!(!(is_convex && change > 1e-3 * spread), "the objective rose by {change}");
    }

    fn row(&self, slot: usize) -> &'k [T] {
        &self.matrix[slot * self.variables.len()..][..self.variables.len()]
    }

    /// Moves one variable. The caller updates the gradient.
    #[inline(always)]
    fn advance(&mut self, slot: usize, step: f64) {
        let variable = &mut self.variables[slot];
        variable.advance(step);
        self.up_mask[slot] = T::of(if variable.can_rise() { 0.0 } else { f64::INFINITY });
        self.low_mask[slot] = T::of(if variable.can_fall() { 0.0 } else { f64::NEG_INFINITY });
    }

    /// Works until the gap is below `target`, or for `most` SMO iterations.
    ///
    /// SMO is slow on an ill-conditioned matrix, so it takes turns with Newton's method, each
    /// getting a share of the work.
    pub fn solve(&mut self, target: f64, most: u64, context: Context<'_>) -> Result<Effort> {
        let size = self.variables.len() as f64;
        let iteration_cost = 150.0 + size * size_of::<T>() as f64 / 3.0;
        // Float32 rounds away the small eigenvalues that Newton's method is there for.
        let allows_newton = T::PRECISION == Precision::F64;
        // A large working set has time for some factorisations.
        let limit =
            size * if allows_newton { WORK_LIMIT.max(size * size / 4.0) } else { WORK_LIMIT };
        let (target, mut effort, mut newton_cycles) = (target / self.scale, Effort::default(), 0.0);
        let is_conjugate = context.choose(Strategy::ConjugateSteps, true);
        loop {
            let turn = (most - effort.iterations).min(2 * self.variables.len() as u64);
            let taken = dispatch!(context.simd.level, simd => self.run_smo(simd, (target, turn), is_conjugate));
            effort.iterations += taken;
            let smo_cycles = effort.iterations as f64 * iteration_cost;
            effort.cycles = smo_cycles + newton_cycles;
            // An interruption is for the outer loop to see, once these iterations are kept.
            if taken < turn
                || effort.iterations == most
                || effort.cycles > limit
                || context.check().is_err()
            {
                return Ok(effort);
            }
            if allows_newton {
                newton_cycles += match self.run_newton(smo_cycles - newton_cycles, context) {
                    Err(Error::Interrupted) => return Ok(effort),
                    cycles => cycles?,
                };
            }
        }
    }

    /// Runs Newton's method on the free variables, if `budget` cycles pay for its factorisation.
    /// Returns the cycles spent.
    fn run_newton(&mut self, budget: f64, context: Context<'_>) -> Result<f64> {
        let is_free = |slot: &usize| self.variables[*slot].is_free();
        let slots: Vec<usize> =
            (0..self.variables.len()).filter(is_free).take(newton::MOST_VARIABLES).collect();
        if slots.len() < 3
            || !context.choose(Strategy::Newton, budget >= newton::factor_cost(slots.len()))
        {
            return Ok(0.0);
        }
        let mut variables: Vec<Variable> = slots.iter().map(|&slot| self.variables[slot]).collect();
        let gradient = slots.iter().map(|&slot| self.gradient[slot].wide() * self.scale).collect();
        let entry = |i: usize, j: usize| self.row(slots[j])[slots[i]].wide();
        let cycles = newton::descend(&mut variables, gradient, entry, 16.0 * budget, context)?;
        self.move_to(&slots, &variables, context.simd);
        Ok(cycles)
    }

    fn move_to(&mut self, slots: &[usize], variables: &[Variable], simd: SimdLevel) {
        let mut gradient: Vec<f64> = self.gradient.iter().map(|value| value.wide()).collect();
        let step = |(&slot, new): (&usize, &Variable)| {
            (self.row(slot), (new.value - self.variables[slot].value) / self.scale)
        };
        add_weighted(&mut gradient, slots.iter().zip(variables).map(step), simd);
        self.gradient.iter_mut().zip(gradient).for_each(|(stored, value)| *stored = T::of(value));
        for (&slot, &variable) in slots.iter().zip(variables) {
            self.variables[slot] = variable;
            self.advance(slot, 0.0);
        }
    }

    /// Returns the number of iterations, which is `most` unless the target was reached.
    #[inline(always)]
    fn run_smo<S: Simd>(&mut self, simd: S, (target, most): (f64, u64), is_conjugate: bool) -> u64 {
        let mut step = Step::default();
        for taken in 0..=most {
            let violators = [self.update(simd, 0, step), self.update(simd, 1, step)];
            let group = usize::from(violators[1].gap > violators[0].gap);
            if taken == most || violators[group].gap.is_nan() || violators[group].gap < target {
                return taken;
            }
            if taken % RESTART == 0 || !is_conjugate {
                self.direction.terms.clear();
            }
            let i = violators[group].slot;
            let least_curvature = T::of(T::EPSILON * self.diagonal[i].wide().abs() + T::TINY);
            let j = self.select_j(simd, group, i, least_curvature);
            step = self.take_step([i, j], least_curvature.wide());
        }
        most
    }

    /// Raises i and lowers j: along a conjugate direction if there is room, and else on their own.
    #[inline(always)]
    fn take_step(&mut self, pair @ [i, j]: [usize; 2], least_curvature: f64) -> Step {
        let curvature =
            self.diagonal[i].wide() + self.diagonal[j].wide() - 2.0 * self.row(i)[j].wide();
        let (gradient, least) = ((&self.gradient[..], self.scale), 16.0 * least_curvature);
        if let Some(step) = self.direction.turn((pair, curvature), least, gradient, &self.variables)
        {
            self.direction
                .terms
                .iter()
                .for_each(|&(slot, p)| self.variables[slot].value += step.length * p);
            // Only these two can have left a bound.
            self.advance(i, 0.0);
            self.advance(j, 0.0);
            return step;
        }
        let slope = (self.gradient[j] - self.gradient[i]).wide() * self.scale;
        let room = self.variables[i].room(1.0).min(self.variables[j].room(-1.0));
        let length = (slope / curvature.max(least_curvature)).min(room).max(0.0);
        self.advance(i, length);
        self.advance(j, -length);
        match self.variables[i].is_free() && self.variables[j].is_free() && curvature > least {
            true => self.direction.restart(pair, curvature),
            false => self.direction.terms.clear(),
        }
        Step { pair, gamma: 0.0, length }
    }

    /// Applies a step to one group's gradient, and finds its violator.
    #[inline(always)]
    fn update<S: Simd>(
        &mut self,
        simd: S,
        group: usize,
        Step { pair: [i, j], gamma, length }: Step,
    ) -> Violator {
        let span = self.spans[group].clone();
        if span.is_empty() {
            return Violator { slot: 0, gap: f64::NEG_INFINITY };
        }
        let len = Vector::<T, S>::LEN;
        let rows =
            vectors(&self.row(i)[span.clone()], len).zip(vectors(&self.row(j)[span.clone()], len));
        let masks = vectors(&self.up_mask[span.clone()], len)
            .zip(vectors(&self.low_mask[span.clone()], len));
        let gamma = Vector::<T, S>::splat(simd, T::of(gamma));
        let step = Vector::<T, S>::splat(simd, T::of(length / self.scale));
        let products = self.direction.product[span.clone()].chunks_exact_mut(len);
        let mut lowest = Lowest::<T, S>::new(simd);
        let mut highest = Vector::<T, S>::splat(simd, T::of(f64::NEG_INFINITY));
        for (((stored, product), (row_i, row_j)), (rise, fall)) in
            self.gradient[span.clone()].chunks_exact_mut(len).zip(products).zip(rows).zip(masks)
        {
            let own = load::<T, S>(simd, row_i) - load::<T, S>(simd, row_j);
            let change = load::<T, S>(simd, product).mul_add(gamma, own);
            change.store_slice(product);
            let gradient = change.mul_add(step, load::<T, S>(simd, stored));
            gradient.store_slice(stored);
            lowest.push(gradient + load::<T, S>(simd, rise));
            highest = highest.max(gradient + load::<T, S>(simd, fall));
        }
        let (offset, rise) = lowest.finish(simd);
        Violator { slot: span.start + offset, gap: highest.reduce_max().wide() - rise.wide() }
    }

    /// The j in I_low whose fall, with the rise of `i`, gains the most: slope^2 / curvature.
    #[inline(always)]
    fn select_j<S: Simd>(&self, simd: S, group: usize, i: usize, least_curvature: T) -> usize {
        let (span, len) = (self.spans[group].clone(), Vector::<T, S>::LEN);
        let [zero, two, floor, gradient_i, diagonal_i, product_i, discount] = [
            Vector::<T, S>::splat(simd, T::of(0.0)),
            Vector::<T, S>::splat(simd, T::of(2.0)),
            Vector::<T, S>::splat(simd, -least_curvature),
            Vector::<T, S>::splat(simd, self.gradient[i]),
            Vector::<T, S>::splat(simd, self.diagonal[i]),
            Vector::<T, S>::splat(simd, self.direction.product[i]),
            Vector::<T, S>::splat(simd, T::of(self.direction.discount())),
        ];
        let slopes = vectors(&self.gradient[span.clone()], len)
            .zip(vectors(&self.low_mask[span.clone()], len));
        let curvatures = vectors(&self.diagonal[span.clone()], len)
            .zip(vectors(&self.row(i)[span.clone()], len));
        let mut best = Lowest::<T, S>::new(simd);
        let products = vectors(&self.direction.product[span.clone()], len);
        for (((gradient, fall), (diagonal, row)), product) in slopes.zip(curvatures).zip(products) {
            let slope =
                (load::<T, S>(simd, gradient) - gradient_i + load::<T, S>(simd, fall)).max(zero);
            let negated =
                load::<T, S>(simd, row).mul_sub(two, load::<T, S>(simd, diagonal) + diagonal_i);
            let coupling = load::<T, S>(simd, product) - product_i;
            best.push(slope * slope / (coupling * discount).mul_add(coupling, negated).min(floor));
        }
        span.start + best.finish(simd).0
    }
}

#[inline(always)]
fn vectors<T>(values: &[T], len: usize) -> std::slice::ChunksExact<'_, T> {
    values.chunks_exact(len)
}

#[inline(always)]
fn load<T: Real, S: Simd>(simd: S, values: &[T]) -> Vector<T, S> {
    Vector::<T, S>::from_slice(simd, values)
}

/// The first lowest of a stream of vectors' values. Indices are kept as floats, in the same lanes.
struct Lowest<T: Real, S: Simd> {
    values: Vector<T, S>,
    indices: Vector<T, S>,
    next: Vector<T, S>,
}

impl<T: Real, S: Simd> Lowest<T, S> {
    #[inline(always)]
    fn new(simd: S) -> Self {
        let next = Vector::<T, S>::from_fn(
            simd,
            #[inline(always)]
            |lane| T::of(lane as f64),
        );
        Self { values: Vector::<T, S>::splat(simd, T::of(f64::INFINITY)), indices: next, next }
    }

    #[inline(always)]
    fn push(&mut self, values: Vector<T, S>) {
        self.indices = values.simd_lt(self.values).select(self.next, self.indices);
        self.values = self.values.min(values);
        self.next += T::of(Vector::<T, S>::LEN as f64);
    }

    #[inline(always)]
    fn finish(self, simd: S) -> (usize, T) {
        let value = self.values.reduce_min();
        // A NaN loses every comparison, so some lane always remains.
        let beyond = Vector::<T, S>::splat(simd, T::of(f64::INFINITY));
        let index = self.values.simd_gt(value).select(beyond, self.indices).reduce_min();
        (index.wide() as usize, value)
    }
}
