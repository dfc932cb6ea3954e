//! SMO on the working set, with the second-order choice of pairs from Fan, Chen and Lin (2005).

use std::ops::Range;

use fearless_simd::{dispatch, prelude::*};

use super::problem::{Levels, Problem, Variable};
use crate::error::{Error, Result};
use crate::runtime::{Aligned, Context, Real, Vector};

/// Each group's slots are padded to a multiple of the widest vector.
const PADDING: usize = 16;
/// Processor cycles, for each slot, after which a block yields to the outer loop, solved or not.
const WORK_LIMIT: f64 = 3e5;
/// Stands for infinity in a gradient, and can still be squared in float32.
const FAR: f64 = 1e15;

/// The problem over the working set, the other variables being fixed.
pub(super) struct Block<'k, T> {
    /// By slot. Padding holds variables that cannot move.
    pub variables: Vec<Variable>,
    /// Each group's slots.
    pub spans: [Range<usize>; 2],
    /// K + D, square.
    pub matrix: &'k [T],
    /// Gradients less their group's level, over `scale`: near 1, where float32 holds them well.
    pub gradient: Aligned<T>,
    pub scale: f64,
    first_gradient: Vec<f64>,
    diagonal: Aligned<T>,
    /// Zero where a variable can rise (or fall), and otherwise enough to hide it from the scans.
    rise_mask: Aligned<T>,
    fall_mask: Aligned<T>,
}

/// What solving a block took.
#[derive(Default)]
pub(super) struct Effort {
    pub steps: u64,
    pub cycles: f64,
}

/// A group's most violating variable that can rise, and by how much it violates.
#[derive(Clone, Copy)]
struct Violator {
    slot: usize,
    gap: f64,
}

/// The working set in slots: one group after the other, each padded.
pub(super) struct Seating {
    /// By slot: its variable unless it is padding, and a sample in any case.
    variables: Vec<Option<u32>>,
    pub samples: Vec<u32>,
    /// The second group's first slot.
    split: usize,
}

impl Seating {
    pub fn new(working_set: &[u32], problem: &Problem) -> Self {
        let mut sorted = working_set.to_vec();
        let mut variables = Vec::with_capacity(sorted.len() + 2 * PADDING);
        sorted.sort_unstable();
        let [split, _] = [0, 1].map(|group| {
            let is_member = |index: &u32| problem.variables[*index as usize].group == group;
            variables.extend(sorted.iter().copied().filter(is_member).map(Some));
            variables.resize(variables.len().next_multiple_of(PADDING), None);
            variables.len()
        });
        let samples = variables.iter().map(|index| problem.sample_of(index.unwrap_or(sorted[0])));
        Self { samples: samples.collect(), variables, split }
    }
}

impl<'k, T: Real> Block<'k, T> {
    /// `matrix` and `fitted` hold K and Kb for the seated samples.
    pub fn new(
        seating: &Seating,
        problem: &Problem,
        matrix: &'k mut [T],
        fitted: &[f64],
        levels: &Levels,
    ) -> Self {
        let seated = |index: &Option<u32>| index.map(|index| problem.variables[index as usize]);
        let variables: Vec<Variable> =
            seating.variables.iter().map(|index| seated(index).unwrap_or_default()).collect();
        let (size, middles) = (variables.len(), levels.0.map(|extremes| extremes.middle()));
        let first_gradient: Vec<f64> = variables
            .iter()
            .zip(fitted)
            .map(|(v, &kb)| v.gradient(kb) - middles[v.group])
            .collect();
        // A power of two, so that scaling by it rounds nothing.
        let scale = levels.gap().log2().floor().exp2();
        let [mut gradient, mut diagonal, rise_mask, fall_mask] =
            [(); 4].map(|()| Aligned::zeros(size));
        for (slot, variable) in variables.iter().enumerate() {
            matrix[slot * (size + 1)] += T::of(variable.curvature);
            diagonal[slot] = matrix[slot * (size + 1)];
            gradient[slot] = T::of((first_gradient[slot] / scale).clamp(-FAR, FAR));
        }
        let mut block = Self {
            variables,
            spans: [0..seating.split, seating.split..size],
            matrix,
            gradient,
            scale,
            first_gradient,
            diagonal,
            rise_mask,
            fall_mask,
        };
        (0..size).for_each(|slot| block.advance(slot, 0.0));
        block
    }

    /// Gives the problem its new variables and `objective`, and returns the samples that moved.
    pub fn write_back(
        self,
        seating: &Seating,
        problem: &mut Problem,
        objective: &mut f64,
    ) -> Vec<u32> {
        let mut moved = Vec::new();
        for (slot, index) in seating.variables.iter().enumerate() {
            let Some(index) = *index else { continue };
            let old =
                std::mem::replace(&mut problem.variables[index as usize], self.variables[slot]);
            let step = self.variables[slot].value - old.value;
            if step != 0.0 {
                let last_gradient = self.gradient[slot].wide() * self.scale;
                *objective += step * (self.first_gradient[slot] + last_gradient) / 2.0;
                moved.push(seating.samples[slot]);
            }
        }
        moved.sort();
        moved.dedup();
        moved
    }

    pub fn row(&self, slot: usize) -> &'k [T] {
        &self.matrix[slot * self.variables.len()..][..self.variables.len()]
    }

    /// Moves one variable. The caller updates the gradient.
    #[inline(always)]
    pub fn advance(&mut self, slot: usize, step: f64) {
        let variable = &mut self.variables[slot];
        variable.advance(step);
        self.rise_mask[slot] = T::of(if variable.can_rise() { 0.0 } else { f64::INFINITY });
        self.fall_mask[slot] = T::of(if variable.can_fall() { 0.0 } else { f64::NEG_INFINITY });
    }

    /// Works until the gap is below `target` or `most_steps` are taken.
    ///
    /// SMO crawls on an ill-conditioned block, so it takes turns with Newton's method, each
    /// getting a share of the work.
    pub fn solve(&mut self, target: f64, most_steps: u64, context: Context<'_>) -> Result<Effort> {
        let step_cost = 100.0 + (self.variables.len() * size_of::<T>()) as f64 / 4.0;
        let (target, mut effort, mut newton_cycles) = (target / self.scale, Effort::default(), 0.0);
        // A large block has time for some factorisations.
        let size = self.variables.len() as f64;
        let limit =
            size * if T::is_single() { WORK_LIMIT } else { WORK_LIMIT.max(size * size / 4.0) };
        loop {
            let turn = (most_steps - effort.steps).min(2 * self.variables.len() as u64);
            let steps = dispatch!(context.simd.level, simd => self.run_smo(simd, target, turn));
            effort.steps += steps;
            let smo_cycles = effort.steps as f64 * step_cost;
            effort.cycles = smo_cycles + newton_cycles;
            if steps < turn || effort.steps == most_steps || effort.cycles > limit {
                return Ok(effort);
            }
            // Running out of time is for the outer loop to see, once these steps are kept.
            if context.check().is_err() {
                return Ok(effort);
            }
            // Float32 rounds away the small eigenvalues that Newton's method is there for.
            if !T::is_single() {
                newton_cycles += match self.try_newton(smo_cycles - newton_cycles, context) {
                    Err(Error::Interrupted) => return Ok(effort),
                    cycles => cycles?,
                };
            }
        }
    }

    /// Returns the number of steps taken, which is `most` unless the target was reached.
    #[inline(always)]
    fn run_smo<S: Simd>(&mut self, simd: S, target: f64, most: u64) -> u64 {
        let (mut i, mut j, mut step) = (0, 0, 0.0);
        for taken in 0..=most {
            let violators = [self.update(simd, 0, i, j, step), self.update(simd, 1, i, j, step)];
            let group = usize::from(violators[1].gap > violators[0].gap);
            if taken == most || violators[group].gap.is_nan() || violators[group].gap < target {
                return taken;
            }
            i = violators[group].slot;
            let least_curvature = T::of(T::EPSILON * self.diagonal[i].wide().abs() + T::TINY);
            j = self.best_partner(simd, group, i, least_curvature);

            let curvature =
                self.diagonal[i].wide() + self.diagonal[j].wide() - 2.0 * self.row(i)[j].wide();
            let slope = (self.gradient[j] - self.gradient[i]).wide() * self.scale;
            let room = self.variables[i].room(1.0).min(self.variables[j].room(-1.0));
            let length = (slope / curvature.max(least_curvature.wide())).min(room).max(0.0);
            self.advance(i, length);
            self.advance(j, -length);
            step = length / self.scale;
        }
        most
    }

    /// Applies to one group's gradient the `step` by which `i` rose and `j` fell, and finds its violator.
    #[inline(always)]
    fn update<S: Simd>(
        &mut self,
        simd: S,
        group: usize,
        i: usize,
        j: usize,
        step: f64,
    ) -> Violator {
        let span = self.spans[group].clone();
        if span.is_empty() {
            return Violator { slot: 0, gap: f64::NEG_INFINITY };
        }
        let len = Vector::<T, S>::LEN;
        let rows =
            vectors(&self.row(i)[span.clone()], len).zip(vectors(&self.row(j)[span.clone()], len));
        let masks = vectors(&self.rise_mask[span.clone()], len)
            .zip(vectors(&self.fall_mask[span.clone()], len));
        let step = Vector::<T, S>::splat(simd, T::of(step));
        let mut lowest = Lowest::<T, S>::new(simd);
        let mut highest = Vector::<T, S>::splat(simd, T::of(f64::NEG_INFINITY));
        for ((stored, (row_i, row_j)), (rise, fall)) in
            self.gradient[span.clone()].chunks_exact_mut(len).zip(rows).zip(masks)
        {
            let change = load::<T, S>(simd, row_i) - load::<T, S>(simd, row_j);
            let gradient = change.mul_add(step, load::<T, S>(simd, stored));
            gradient.store_slice(stored);
            lowest.push(gradient + load::<T, S>(simd, rise));
            highest = highest.max(gradient + load::<T, S>(simd, fall));
        }
        let (offset, rise) = lowest.finish(simd);
        Violator { slot: span.start + offset, gap: highest.reduce_max().wide() - rise.wide() }
    }

    /// The variable whose fall, with the rise of `i`, gains the most: slope^2 / curvature.
    #[inline(always)]
    fn best_partner<S: Simd>(&self, simd: S, group: usize, i: usize, least_curvature: T) -> usize {
        let (span, len) = (self.spans[group].clone(), Vector::<T, S>::LEN);
        let [zero, two, floor, gradient_i, diagonal_i] = [
            Vector::<T, S>::splat(simd, T::of(0.0)),
            Vector::<T, S>::splat(simd, T::of(2.0)),
            Vector::<T, S>::splat(simd, -least_curvature),
            Vector::<T, S>::splat(simd, self.gradient[i]),
            Vector::<T, S>::splat(simd, self.diagonal[i]),
        ];
        let slopes = vectors(&self.gradient[span.clone()], len)
            .zip(vectors(&self.fall_mask[span.clone()], len));
        let curvatures = vectors(&self.diagonal[span.clone()], len)
            .zip(vectors(&self.row(i)[span.clone()], len));
        let mut best = Lowest::<T, S>::new(simd);
        for ((gradient, fall), (diagonal, row)) in slopes.zip(curvatures) {
            let slope =
                (load::<T, S>(simd, gradient) - gradient_i + load::<T, S>(simd, fall)).max(zero);
            let negated =
                load::<T, S>(simd, row).mul_sub(two, load::<T, S>(simd, diagonal) + diagonal_i);
            best.push(slope * slope / negated.min(floor));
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
