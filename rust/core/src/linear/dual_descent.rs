//! Dual coordinate descent with shrinking (Hsieh, Chang, Lin, Keerthi and Sundararajan, 2008), for
//! several decision functions in one pass over the rows.

use std::array::from_fn;

use fearless_simd::{Simd, dispatch};

use super::design::{Design, Row, with_row};
use super::plan::Plan;
use super::problem::{Iterate, Problem, Term, clamp};
use super::stopping::Stopping;
use crate::error::Result;
use crate::runtime::{Context, add_scaled, memory, simd_dot};

/// A variable at a bound is left out once it is this many typical violations from its kink.
const SHRINK_DISTANCE: f64 = 3.0;
/// All rows are checked again once the estimated gap has fallen by this factor.
const CHECK_FACTOR: f64 = 100.0;
/// The passes over which the rate of convergence is measured.
const RATE_PASSES: usize = 4;
const ROWS_BETWEEN_CHECKS: usize = 2048;

/// The weights of `LANES` functions. Those of a sparse column lie side by side, in one cache line.
struct Weights<const LANES: usize> {
    /// For the constant column and the dense block.
    heads: [Vec<f64>; LANES],
    tail: Vec<[f64; LANES]>,
}

/// The lanes whose bits are set.
#[inline(always)]
fn lanes_in(mut mask: u8) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then_some(mask.trailing_zeros() as usize);
        mask &= mask.wrapping_sub(1);
        lane
    })
}

impl<const LANES: usize> Weights<LANES> {
    /// The row's decision values in the lanes of `mask`.
    #[inline(always)]
    fn dots<S: Simd>(&self, simd: S, row: Row<'_>, mask: u8) -> [f64; LANES] {
        with_row!(row, row => {
            let mut values = row.sparse_dots(&self.tail);
            for lane in lanes_in(mask) {
                let head = &self.heads[lane];
                values[lane] += row.bias * head[0];
                if !row.dense.is_empty() {
                    values[lane] += simd_dot(simd, row.dense, &head[1..]);
                }
            }
            values
        })
    }

    #[inline(always)]
    fn add(&mut self, row: Row<'_>, factors: &[f64; LANES], mask: u8) {
        with_row!(row, row => {
            row.add_sparse(&mut self.tail, factors);
            for lane in lanes_in(mask) {
                let head = &mut self.heads[lane];
                head[0] += factors[lane] * row.bias;
                add_scaled(&mut head[1..], factors[lane], row.dense);
            }
        });
    }

    fn lane(&self, lane: usize) -> impl Iterator<Item = f64> {
        self.heads[lane].iter().copied().chain(self.tail.iter().map(move |lanes| lanes[lane]))
    }
}

#[derive(Clone, Copy)]
struct Variables<const LANES: usize> {
    betas: [f64; LANES],
    /// The row's squared norm, or NaN before its first visit.
    norm: f64,
    row: u32,
    /// The lanes in which it is not shrunk.
    mask: u8,
}

/// How one function is getting on.
#[derive(Clone, Default)]
struct Lane {
    dual_objective: f64,
    /// Each pass's estimate of the duality gap, from values that are up to a pass old.
    estimates: Vec<f64>,
    /// That estimate when all rows were last seen.
    checked_at: f64,
    /// How the true gap compared with that estimate.
    gap_over_estimate: f64,
    shrink_distance: f64,
    visits: usize,
}

/// What a pass has seen in one lane.
#[derive(Clone, Copy, Default)]
struct Tally {
    gap: f64,
    visits: usize,
    moves: usize,
    squared_moves: f64,
}

pub(super) struct DualDescent<'a, const LANES: usize> {
    design: &'a Design<'a>,
    problems: &'a [Problem<'a>],
    weights: Weights<LANES>,
    variables: Vec<Variables<LANES>>,
    lanes: [Lane; LANES],
    context: Context<'a>,
}

/// Whether a variable is at a bound, and so far from its kink that it will likely stay there.
#[inline(always)]
fn can_shrink(term: Term, z: f64, beta: f64, distance: f64) -> bool {
    let shortfall = term.shortfall(z);
    let is_capped = !term.is_squared & (beta.abs() == term.cost) & (beta * shortfall > 0.0);
    (is_capped | (beta == 0.0) & (shortfall == 0.0)) & (term.distance_to_kink(z) > distance)
}

impl<'a, const LANES: usize> DualDescent<'a, LANES> {
    /// Runs each function until it stops or crawls, from its iterate's duals if it has any. Returns
    /// whether each has stopped.
    pub fn solve(
        (design, plan): (&'a Design<'a>, &Plan),
        problems: &'a [Problem<'a>],
        (iterates, rules): (&mut [Iterate], &mut [Stopping]),
        context: Context<'a>,
    ) -> Result<Vec<bool>> {
        let mut this = Self::new(design, problems, iterates, context)?;
        let (mut live, mut stopped) =
            (u8::MAX >> (8 - problems.len()), vec![false; problems.len()]);
        let (mut random, mut order) = (fastrand::Rng::with_seed(0), Vec::new());
        while live != 0 {
            let running = lanes_in(live).filter(|&lane| rules[lane].limit().is_none());
            let running = running.fold(0, |mask, lane| mask | 1 << lane);
            order.clear();
            order
                .extend(this.variables.iter().filter(|it| it.mask & running != 0).map(|it| it.row));
            random.shuffle(&mut order);
            let mut tallies = [Tally::default(); LANES];
            for start in (0..order.len()).step_by(ROWS_BETWEEN_CHECKS) {
                context.check()?;
                let end = order.len().min(start + ROWS_BETWEEN_CHECKS);
                dispatch!(context.simd.level, simd => {
                    this.visit(simd, &order[start..end], running, &mut tallies);
                });
            }
            let mut due = live & !running;
            for lane in lanes_in(running) {
                let (state, tally, rule) = (&mut this.lanes[lane], tallies[lane], &mut rules[lane]);
                state.record(&tally);
                rule.report.iterations = state.visits.div_ceil(design.rows) as u64;
                let allowed = rule.aim * state.dual_objective;
                let newton = plan.newton_cycles(design, tally.visits, problems[lane].is_squared);
                let is_shrunk = 4 * tally.visits < 3 * design.rows;
                if tally.gap * state.gap_over_estimate <= allowed
                    || is_shrunk && tally.gap * CHECK_FACTOR < state.checked_at
                {
                    due |= 1 << lane;
                } else if state.crawls(allowed, tally.visits, newton / (2.0 * design.row_cycles()))
                {
                    live &= !(1 << lane);
                }
            }
            if due != 0 {
                // The other lanes cost little more, now that the rows are being read.
                let sums = this.check(live)?;
                for lane in lanes_in(live) {
                    let ([loss, gap], state) = (sums[lane], &mut this.lanes[lane]);
                    let norm: f64 = this.weights.lane(lane).map(|weight| weight * weight).sum();
                    state.dual_objective = 0.5 * norm + loss - gap;
                    state.checked_at = gap;
                    state.gap_over_estimate =
                        state.estimates.last().map_or(1.0, |estimate| (gap / estimate).min(1.0));
                    let rule = &mut rules[lane];
                    let has_ended = rule.check(0.5 * norm + loss, gap, context)?;
                    stopped[lane] = has_ended && rule.report.stop != crate::Stop::Rounding;
                    live &= !(u8::from(has_ended) << lane);
                }
            }
        }
        for (lane, iterate) in iterates.iter_mut().enumerate() {
            iterate.weights = this.weights.lane(lane).collect();
            iterate.duals = memory::collect(this.variables.iter().map(|it| it.betas[lane]))?;
        }
        Ok(stopped)
    }

    fn new(
        design: &'a Design<'a>,
        problems: &'a [Problem<'a>],
        starts: &[Iterate],
        context: Context<'a>,
    ) -> Result<Self> {
        let mut weights = Weights {
            heads: from_fn(|_| vec![0.0; 1 + design.layout.dense]),
            tail: memory::with_capacity(design.layout.sparse)?,
        };
        weights.tail.resize(design.layout.sparse, [0.0; LANES]);
        let mut lanes: [Lane; LANES] = from_fn(|_| Lane {
            shrink_distance: f64::INFINITY,
            gap_over_estimate: 1.0,
            ..Lane::default()
        });
        let mut variables = memory::with_capacity(design.rows)?;
        for row in 0..design.rows {
            let (mut betas, mut mask) = ([0.0; LANES], 0);
            for (lane, (problem, start)) in problems.iter().zip(starts).enumerate() {
                let term = problem.term(row);
                mask |= u8::from(term.cost > 0.0) << lane;
                if let Some(&beta) = start.duals.get(row) {
                    let bound = if term.is_squared { f64::INFINITY } else { term.cost };
                    betas[lane] = clamp(beta, -bound, bound);
                    lanes[lane].dual_objective += term.dual(betas[lane]);
                }
            }
            if betas != [0.0; LANES] {
                dispatch!(context.simd.level, _ => weights.add(design.row(row), &betas, mask));
            }
            variables.push(Variables { betas, norm: f64::NAN, row: row as u32, mask });
        }
        for (index, lane) in lanes.iter_mut().enumerate().take(problems.len()) {
            lane.dual_objective -= weights.lane(index).map(|it| 0.5 * it * it).sum::<f64>();
        }
        Ok(Self { design, problems, weights, variables, lanes, context })
    }

    /// Maximises the dual objective over each of these rows' variables in turn.
    #[inline(always)]
    fn visit<S: Simd>(&mut self, simd: S, rows: &[u32], live: u8, tallies: &mut [Tally; LANES]) {
        for (index, &id) in rows.iter().enumerate() {
            if let Some(&next) = rows.get(index + 1) {
                self.design.row(next as usize).prefetch();
            }
            let (row, variables) = (self.design.row(id as usize), &mut self.variables[id as usize]);
            if variables.norm.is_nan() {
                variables.norm = row.squared_norm();
            }
            let (norm, mask) = (variables.norm, variables.mask & live);
            let values = self.weights.dots(simd, row, mask);
            let (mut changes, mut moved) = ([0.0; LANES], 0);
            for lane in lanes_in(mask) {
                let (term, z) = (self.problems[lane].term(id as usize), values[lane]);
                let (old, state, tally) =
                    (variables.betas[lane], &mut self.lanes[lane], &mut tallies[lane]);
                let (curvature, bound) = match term.is_squared {
                    true => (norm + 0.5 / term.cost, f64::INFINITY),
                    false => (norm + f64::MIN_POSITIVE, term.cost),
                };
                let new = clamp(term.shortfall(z - norm * old) / curvature, -bound, bound);
                tally.visits += 1;
                if new == old {
                    let is_idle = can_shrink(term, z, old, state.shrink_distance);
                    variables.mask ^= u8::from(is_idle) << lane;
                    continue;
                }
                let change = new - old;
                tally.gap += term.gap(z, old);
                tally.moves += 1;
                tally.squared_moves += (change * curvature).powi(2);
                state.dual_objective +=
                    term.dual(new) - term.dual(old) - change * (z + 0.5 * change * norm);
                (variables.betas[lane], changes[lane]) = (new, change);
                moved |= 1 << lane;
            }
            if moved != 0 {
                self.weights.add(row, &changes, moved);
            }
        }
    }

    /// Each live lane's loss and duality gap over all rows, which are shrunk afresh.
    fn check(&mut self, live: u8) -> Result<[[f64; 2]; LANES]> {
        let Self { design, problems, ref weights, ref lanes, context, .. } = *self;
        let cost = (design.row_cycles() * LANES as f64, 2 * LANES);
        let (sums, _) = Design::sum_over(&mut self.variables, cost, context, |part, sums| {
            dispatch!(context.simd.level, simd => for variables in part {
                let row = variables.row as usize;
                let values = weights.dots(simd, design.row(row), live);
                variables.mask = 0;
                for lane in lanes_in(live) {
                    let (term, z, beta) = (problems[lane].term(row), values[lane], variables.betas[lane]);
                    sums[2 * lane] += term.loss(z);
                    sums[2 * lane + 1] += term.gap(z, beta);
                    let is_idle = can_shrink(term, z, beta, lanes[lane].shrink_distance);
                    variables.mask |= u8::from(!is_idle & (term.cost > 0.0)) << lane;
                }
            });
        })?;
        Ok(from_fn(|lane| [sums[2 * lane], sums[2 * lane + 1]]))
    }
}

impl Lane {
    fn record(&mut self, pass: &Tally) {
        if self.estimates.is_empty() {
            self.checked_at = pass.gap;
        }
        self.estimates.push(pass.gap);
        self.visits += pass.visits;
        self.shrink_distance =
            SHRINK_DISTANCE * (pass.squared_moves / pass.moves.max(1) as f64).sqrt();
    }

    /// Whether Newton's method, which costs as much as `budget` visits, is likely to finish sooner.
    fn crawls(&self, allowed: f64, pass_visits: usize, budget: f64) -> bool {
        let Some(recent) = self.estimates.last_chunk::<{ RATE_PASSES + 1 }>() else { return false };
        let rate = (recent[0] / recent[RATE_PASSES]).ln() / RATE_PASSES as f64;
        let passes = (recent[RATE_PASSES] / allowed).ln() / rate.max(0.0);
        let spent = self.visits as f64 / budget;
        // Early rates are the least reliable, so the less it has spent, the worse they have to be.
        let left = passes * pass_visits as f64 / budget;
        left.is_nan() || spent > 2.0 || spent > 0.02 && left * (spent / 0.2).min(1.0) > 1.0
    }
}
