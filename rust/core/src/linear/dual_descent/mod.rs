//! Dual coordinate descent with shrinking (Hsieh, Chang, Lin, Keerthi and Sundararajan, 2008), for
//! several decision functions in one pass over the rows.

mod mean;
mod progress;
mod weights;

use std::array::from_fn;

use fearless_simd::{Simd, dispatch};
use mean::Mean;
use progress::{Lane, Tally};
use weights::{Weights, lanes_in};

use super::design::{Design, prefetch};
use super::plan::Plan;
use super::problem::{Iterate, Problem, Term, clamp};
use super::stopping::Stopping;
use crate::error::Result;
use crate::runtime::{Context, memory};

/// All rows are checked again once the estimated gap has fallen by this factor.
const CHECK_FACTOR: f64 = 300.0;
/// The gap over its estimate until a check has measured it. The estimate lags by half a pass.
const GAP_OVER_ESTIMATE: f64 = 0.4;
/// A step assumes this share of its true curvature, which over-relaxes it a little.
const CURVATURE_SHARE: f64 = 0.85;
const ROWS_BETWEEN_CHECKS: usize = 2048;
/// How many visits ahead a row's variables start to load. The row itself starts one ahead.
const LOOK_AHEAD: usize = 4;

#[derive(Clone, Copy)]
struct Variables<const LANES: usize> {
    betas: [f64; LANES],
    /// The row's squared norm, or NaN before its first visit.
    norm: f64,
    /// Its product with the direction of the [`Mean`], or 0 before that visit.
    along: f64,
    row: u32,
    /// The lanes in which it is not shrunk.
    mask: u8,
}

pub(super) struct DualDescent<'a, const LANES: usize> {
    design: &'a Design<'a>,
    problems: &'a [Problem<'a>],
    /// Each function's sum(beta x), and its offset along the mean.
    weights: Weights<LANES>,
    offsets: [f64; LANES],
    mean: Mean,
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
        // The lanes that wait for a check, which reads the rows once for them all.
        let mut due = 0;
        while live != 0 {
            let running = lanes_in(live & !due).filter(|&lane| rules[lane].limit().is_none());
            let running = running.fold(0, |mask, lane| mask | 1 << lane);
            order.clear();
            order
                .extend(this.variables.iter().filter(|it| it.mask & running != 0).map(|it| it.row));
            random.shuffle(&mut order);
            let mut tallies = [Tally::default(); LANES];
            lanes_in(running).for_each(|lane| this.offsets[lane] *= this.mean.held_back);
            for start in (0..order.len()).step_by(ROWS_BETWEEN_CHECKS) {
                context.check()?;
                let end = order.len().min(start + ROWS_BETWEEN_CHECKS);
                dispatch!(context.simd.level, simd => {
                    this.visit(simd, &order[start..end], running, &mut tallies);
                });
            }
            due = live & !running;
            for lane in lanes_in(running) {
                let (state, mut tally, rule) =
                    (&mut this.lanes[lane], tallies[lane], &mut rules[lane]);
                let offset_gap = 0.5 * this.offsets[lane].powi(2);
                tally.gap += offset_gap;
                state.record(&tally);
                rule.report.iterations = state.visits.div_ceil(design.rows) as u64;
                let allowed = rule.aim * (state.dual_objective + offset_gap);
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
            if due != 0 && due == live {
                due = 0;
                let sums = this.check(live)?;
                for lane in lanes_in(live) {
                    let norm: f64 = this.solution(lane).map(|weight| weight * weight).sum();
                    let ([loss, gap], state) = (sums[lane], &mut this.lanes[lane]);
                    let gap = gap + 0.5 * this.offsets[lane].powi(2);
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
            iterate.weights = this.solution(lane).collect();
            iterate.duals = memory::collect(this.variables.iter().map(|it| it.betas[lane]))?;
        }
        Ok(stopped)
    }

    fn solution(&self, lane: usize) -> impl Iterator<Item = f64> {
        let pairs = self.weights.lane(lane).zip(&self.mean.direction);
        pairs.map(move |(weight, mean)| weight + self.offsets[lane] * mean)
    }

    fn new(
        design: &'a Design<'a>,
        problems: &'a [Problem<'a>],
        starts: &[Iterate],
        context: Context<'a>,
    ) -> Result<Self> {
        let (mut weights, mean) = (Weights::zeros(design)?, Mean::new(design, context)?);
        let mut lanes: [Lane; LANES] = from_fn(|_| Lane {
            shrink_distance: f64::INFINITY,
            gap_over_estimate: GAP_OVER_ESTIMATE,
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
            variables.push(Variables { betas, norm: f64::NAN, along: 0.0, row: row as u32, mask });
        }
        for (index, lane) in lanes.iter_mut().enumerate().take(problems.len()) {
            lane.dual_objective -= weights.lane(index).map(|it| 0.5 * it * it).sum::<f64>();
        }
        Ok(Self {
            design,
            problems,
            weights,
            offsets: [0.0; LANES],
            mean,
            variables,
            lanes,
            context,
        })
    }

    /// Maximises the dual objective over each of these rows' variables in turn.
    #[inline(always)]
    fn visit<S: Simd>(&mut self, simd: S, rows: &[u32], live: u8, tallies: &mut [Tally; LANES]) {
        let held_back = self.mean.held_back;
        for (index, &id) in rows.iter().enumerate() {
            if let Some(later) = rows.get(index + LOOK_AHEAD).map(|&row| row as usize) {
                prefetch(&self.variables[later..=later]);
                prefetch(&self.problems[0].targets[later..=later]);
                self.design.prefetch_span(later);
            }
            if let Some(&next) = rows.get(index + 1) {
                self.design.row(next as usize).prefetch();
            }
            let (row, variables) = (self.design.row(id as usize), &mut self.variables[id as usize]);
            if variables.norm.is_nan() {
                variables.norm = row.squared_norm();
                variables.along = row.dot(simd, &self.mean.direction);
            }
            let (along, mask) = (variables.along, variables.mask & live);
            let norm = CURVATURE_SHARE
                * clamp(variables.norm - held_back * along * along, 0.0, f64::INFINITY);
            let values = self.weights.dots(simd, row, mask);
            let (mut changes, mut moved) = ([0.0; LANES], 0);
            for lane in lanes_in(mask) {
                let term = self.problems[lane].term(id as usize);
                let z = values[lane] + self.offsets[lane] * along;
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
                state.dual_objective += term.dual(new)
                    - term.dual(old)
                    - change * (values[lane] + 0.5 * change * variables.norm);
                self.offsets[lane] -= held_back * change * along;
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
        let Self { design, problems, ref weights, offsets, ref lanes, context, .. } = *self;
        let cost = (design.row_cycles() * LANES as f64, 2 * LANES);
        let (sums, _) = Design::sum_over(&mut self.variables, cost, context, |part, sums| {
            dispatch!(context.simd.level, simd => for variables in part {
                let row = variables.row as usize;
                let values = weights.dots(simd, design.row(row), live);
                variables.mask = 0;
                for lane in lanes_in(live) {
                    let (term, beta) = (problems[lane].term(row), variables.betas[lane]);
                    let z = values[lane] + offsets[lane] * variables.along;
                    sums[2 * lane] += term.loss(z);
                    sums[2 * lane + 1] += term.gap(z, beta);
                    // These values are exact, and the moves to come are shorter than the last.
                    let is_idle = can_shrink(term, z, beta, 0.5 * lanes[lane].shrink_distance);
                    variables.mask |= u8::from(!is_idle & (term.cost > 0.0)) << lane;
                }
            });
        })?;
        Ok(from_fn(|lane| [sums[2 * lane], sums[2 * lane + 1]]))
    }
}
