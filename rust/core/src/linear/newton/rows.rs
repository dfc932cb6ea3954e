//! The samples in this process, which answer the requests of Newton's method.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use fearless_simd::dispatch;

use super::gram::{add_outer_products, gram_diagonal};
use super::line_search::Kink;
use super::requests::{Reply, Request, Rows};
use super::smoothed::{Point, Smoothed, Sums};
use crate::error::Result;
use crate::linear::design::Design;
use crate::linear::problem::{Problem, clamp};
use crate::runtime::{Context, memory};

/// Rows are shrunk only if at most this share of them would stay.
const SHRUNK_SHARE: f64 = 0.4;
/// About so many rows are looked at to tell.
const PROBES: usize = 256;
const POINTS_AT_ONCE: usize = 4096;
/// Rough cycles for a row's work, beside its products.
const POINT_CYCLES: f64 = 20.0;

/// The rows near a kink, while the others are shrunk.
struct Working {
    points: Vec<Point>,
    /// The shrunk rows that are free.
    free_outside: usize,
    /// How much further the decision values may move, in root mean square.
    room: f64,
    radius: f64,
}

pub(in crate::linear) struct LocalRows<'a> {
    design: &'a Design<'a>,
    problem: Problem<'a>,
    /// The dual variables to take the first multipliers from, if there are any.
    duals: &'a [f64],
    losses: Smoothed<'a>,
    points: Vec<Point>,
    working: Option<Working>,
    /// The root mean square of the points' rates.
    typical_rate: f64,
    gram: Vec<f64>,
    /// The free rows with their costs, and a copy of some of their columns.
    free: Vec<(u32, f64)>,
    restricted: Option<(Design<'static>, Vec<(u32, f64)>)>,
    context: Context<'a>,
}

impl Rows for LocalRows<'_> {
    fn ask(&mut self, request: Request<'_>) -> Result<Reply<'_>> {
        let nothing = |()| Reply::of(Vec::new());
        match request {
            Request::Sample { stride } => self.sample(stride).map(Reply::of),
            Request::Evaluate { weights, width } => self.evaluate(&weights, width),
            Request::Gram => self.update_gram().map(|()| Reply::of(&self.gram)),
            Request::Diagonal => self.diagonal().map(Reply::of),
            Request::Restrict { columns } => self.restrict(&columns).map(nothing),
            Request::Multiply { vector, is_restricted } => {
                self.multiply(&vector, is_restricted).map(Reply::of)
            }
            Request::Project { direction, reach, shrink_factor } => {
                self.project(&direction, reach, shrink_factor)
            }
            Request::Step { length } => self.step(length),
            Request::UpdateMultipliers { width } => self.update_multipliers(width),
        }
    }
}

impl<'a> LocalRows<'a> {
    pub fn new(
        design: &'a Design<'a>,
        problem: Problem<'a>,
        duals: &'a [f64],
        context: Context<'a>,
    ) -> Self {
        let bound = if problem.is_squared { f64::MAX } else { 1.0 };
        Self {
            design,
            problem,
            duals,
            losses: Smoothed { problem, width: 1.0, steepness: 1.0, bound },
            points: Vec::new(),
            working: None,
            typical_rate: 0.0,
            gram: Vec::new(),
            free: Vec::new(),
            restricted: None,
            context,
        }
    }

    /// Each row's beta at the last `Evaluate`.
    pub fn duals(&self) -> Result<Vec<f64>> {
        let mut duals = memory::zeros(self.design.rows)?;
        for point in &self.points {
            let term = self.losses.term(point);
            duals[point.row as usize] = term.cost * self.losses.share(term, point);
        }
        Ok(duals)
    }

    fn sample(&mut self, stride: usize) -> Result<Vec<f64>> {
        let Self { problem, duals, context, design: &Design { rows, .. }, .. } = *self;
        self.losses.problem.c = problem.c * stride as f64;
        (self.working, self.gram) = (None, Vec::new());
        self.points = memory::zeros(rows.div_ceil(stride))?;
        let has_idle_rows = AtomicBool::new(false);
        let fill = |(): &mut (), (part, points): (usize, &mut [Point])| {
            let mut random = fastrand::Rng::with_seed(part as u64);
            for (start, point) in (part * POINTS_AT_ONCE * stride..).step_by(stride).zip(points) {
                let row =
                    if stride == 1 { start } else { random.usize(start..rows.min(start + stride)) };
                let cost = problem.term(row).cost;
                point.row = row as u32;
                if cost == 0.0 {
                    has_idle_rows.store(true, Relaxed);
                } else if let Some(beta) = duals.get(row).filter(|_| !problem.is_squared) {
                    point.multiplier = clamp(beta / cost, -1.0, 1.0);
                }
            }
            Ok(())
        };
        context.for_each(self.points.chunks_mut(POINTS_AT_ONCE).enumerate(), || (), fill)?;
        if has_idle_rows.into_inner() {
            self.points.retain(|point| problem.term(point.row as usize).cost > 0.0);
        }
        let mut sums = vec![0.0; 4];
        for point in self.points.iter().step_by(1 + self.points.len() / 32) {
            sums[0] +=
                self.losses.term(point).cost * self.design.row(point.row as usize).squared_norm();
            sums[1] += 1.0;
        }
        for point in self.points.iter().filter(|_| !duals.is_empty()) {
            sums[2] += point.multiplier.abs();
            sums[3] += f64::from(point.multiplier != 0.0);
        }
        Ok(sums)
    }

    fn set_width(&mut self, width: f64) {
        (self.losses.width, self.losses.steepness) = (width, width.recip());
    }

    fn working_points(&mut self) -> &mut [Point] {
        self.working.as_mut().map_or(&mut self.points, |working| &mut working.points)
    }

    fn evaluate(&mut self, weights: &[f64], width: f64) -> Result<Reply<'static>> {
        if let Some(working) = self.working.take() {
            let originals = self.points.iter_mut().filter(|point| point.is_copied);
            originals.zip(working.points).for_each(|(point, copy)| *point = copy);
        }
        self.set_width(width);
        let Self { design, losses, context, .. } = *self;
        let cost = (2.0 * design.row_cycles(), weights.len());
        // Adding a short row is quicker than a mispredicted branch.
        let is_short = design.row_cycles() < 2.0 * POINT_CYCLES;
        let sums = Design::sum_over(&mut self.points, cost, context, |points, pull| {
            let mut sums = Sums::default();
            dispatch!(context.simd.level, simd => for point in points {
                let (row, term) = (design.row(point.row as usize), losses.term(point));
                point.z = row.dot(simd, weights);
                let beta = losses.place(term, point, &mut sums);
                sums.loss += term.loss(point.z);
                if is_short | (beta != 0.0) {
                    row.add_to(pull, beta);
                }
            });
            sums
        });
        sums.map(Reply::with_sums)
    }

    /// The rows with their costs that are free; or, with `are_changes`, those that have become so
    /// and, with negative costs, those that have ceased to be.
    fn collect_free(&mut self, are_changes: bool) -> Result<Vec<(u32, f64)>> {
        let Self { losses, context, .. } = *self;
        let collect = |points: &mut [Point]| {
            let scan = |points: &mut [Point], _: &mut [f64]| {
                let (mut terms, mut kept) = (vec![(0, 0.0); points.len() + 1], 0);
                for point in points {
                    let sign = f64::from(point.is_free()) - f64::from(are_changes & point.was_free);
                    terms[kept] = (point.row, sign);
                    kept += usize::from((sign != 0.0) & !point.is_copied);
                    point.was_free = point.is_free();
                }
                terms.truncate(kept);
                terms
                    .iter_mut()
                    .for_each(|term| term.1 *= losses.problem.term(term.0 as usize).cost);
                terms.shrink_to_fit();
                terms
            };
            Design::sum_over(points, (5.0, 0), context, scan).map(|(_, parts)| parts)
        };
        let mut parts = collect(self.working_points())?;
        if !are_changes && self.working.as_ref().is_some_and(|working| working.free_outside > 0) {
            parts.extend(collect(&mut self.points)?);
        }
        Ok(parts.concat())
    }

    fn update_gram(&mut self) -> Result<()> {
        let Self { design, losses, context, .. } = *self;
        if self.gram.is_empty() {
            // Nothing is shrunk yet, and a list of the free rows could be as long as the points.
            self.gram = memory::zeros(design.width().pow(2))?;
            let stride = 1 + self.points.len() / PROBES;
            let count =
                stride * self.points.iter().step_by(stride).filter(|it| it.is_free()).count();
            let term = |point: &mut Point| {
                point.was_free = point.is_free();
                point.was_free.then(|| (point.row, losses.term(point).cost))
            };
            return add_outer_products(
                &mut self.gram,
                design,
                (&mut self.points, count),
                term,
                context,
            );
        }
        let mut terms = self.collect_free(true)?;
        // A fresh sum is the cheaper if most rows have left, and is free of their rounding errors.
        let leaving = terms.iter().filter(|term| term.1 < 0.0).count();
        if leaving > 0 {
            let outside = self.working.as_ref().map_or(0, |working| working.free_outside);
            let points = self.working_points().iter().filter(|point| point.is_free());
            if outside + points.take(2 * terms.len()).count() < 2 * terms.len() {
                terms = self.collect_free(false)?;
                self.gram.fill(0.0);
            }
        }
        let count = terms.len();
        add_outer_products(&mut self.gram, design, (&mut terms, count), |term| Some(*term), context)
    }

    fn diagonal(&mut self) -> Result<Vec<f64>> {
        self.free = self.collect_free(false)?;
        gram_diagonal(self.design, &mut self.free, self.context)
    }

    fn restrict(&mut self, columns: &[u32]) -> Result<()> {
        let rows: Vec<u32> = self.free.iter().map(|term| term.0).collect();
        let terms = (0..).zip(&self.free).map(|(row, term)| (row, term.1)).collect();
        self.restricted = None;
        self.restricted = Some((self.design.select(&rows, columns, self.context)?, terms));
        Ok(())
    }

    fn multiply(&mut self, vector: &[f64], is_restricted: bool) -> Result<Vec<f64>> {
        // A restricted design has an idle constant column before those that were asked for.
        let (design, terms, vector) = match self.restricted.as_mut().filter(|_| is_restricted) {
            Some((design, terms)) => (&*design, terms, &[&[0.0], vector].concat()[..]),
            None => (self.design, &mut self.free, vector),
        };
        let (cost, context) = ((2.0 * design.row_cycles(), vector.len()), self.context);
        let (mut product, _) = Design::sum_over(terms, cost, context, |terms, sums| {
            dispatch!(context.simd.level, simd => for &mut (row, cost) in terms {
                let row = design.row(row as usize);
                row.add_to(sums, cost * row.dot(simd, vector));
            });
        })?;
        product.drain(..usize::from(is_restricted));
        Ok(product)
    }

    fn project(
        &mut self,
        direction: &[f64],
        reach: f64,
        shrink_factor: Option<f64>,
    ) -> Result<Reply<'static>> {
        let has_rates = match shrink_factor {
            Some(factor) if self.working.is_none() => self.shrink(direction, factor)?,
            _ => false,
        };
        let Self { design, losses, context, .. } = *self;
        let (points, cost) = (self.working_points(), (design.row_cycles(), 1));
        let (squares, kinks) = Design::sum_over(points, cost, context, |points, sum| {
            let (mut kinks, mut squares) = (Vec::new(), 0.0);
            dispatch!(context.simd.level, simd => for point in points {
                if !has_rates {
                    point.rate = design.row(point.row as usize).dot(simd, direction);
                }
                let rate = point.rate;
                squares += rate * rate;
                let term = losses.term(point);
                let joints = losses.joints(term, point);
                let (from, to) = (point.piece, Smoothed::piece(&joints, point.z + reach * rate));
                if from != to {
                    // Rising through an even joint enters a curved piece.
                    let bend = term.cost * losses.steepness * rate * rate.abs();
                    kinks.extend((from.min(to)..from.max(to)).map(|joint| Kink {
                        at: (joints[usize::from(joint)] - point.z) / rate,
                        curvature: if joint % 2 == 0 { bend } else { -bend },
                    }));
                }
            });
            sum[0] = squares;
            kinks
        })?;
        self.typical_rate = (squares[0] / points.len().max(1) as f64).sqrt();
        let longest_step = match &mut self.working {
            // The rows were chosen with this step in view.
            Some(working) if has_rates => {
                working.room += reach * self.typical_rate;
                f64::INFINITY
            }
            Some(working) => working.radius / self.typical_rate,
            None => f64::INFINITY,
        };
        Ok(Reply { kinks: kinks.concat(), longest_step, ..Reply::of(Vec::new()) })
    }

    fn step(&mut self, length: f64) -> Result<Reply<'static>> {
        let Self { design, losses, context, .. } = *self;
        let cost = (POINT_CYCLES + 0.1 * design.row_cycles(), design.width());
        let sums = Design::sum_over(self.working_points(), cost, context, |points, missed| {
            let mut sums = Sums::default();
            dispatch!(context.simd.level, _ => for point in points {
                let (term, before) = (losses.term(point), *point);
                point.z += length * point.rate;
                let beta = losses.place(term, point, &mut sums);
                sums.loss += term.loss(point.z) - term.loss(before.z);
                if point.piece != before.piece {
                    let bend = if before.is_free() { losses.steepness } else { 0.0 };
                    let modelled = losses.share(term, &before) - bend * length * point.rate;
                    design.row(point.row as usize).add_to(missed, beta - term.cost * modelled);
                }
            });
            sums
        })?;
        let (mut reply, movement) = (Reply::with_sums(sums), length * self.typical_rate);
        if let Some(working) = &mut self.working {
            working.room = (working.room - movement).min(working.radius);
            reply.is_stale = working.room <= 0.0;
        }
        Ok(reply)
    }

    /// Finds every row's rate, and sets aside those that are far from a kink. If a few rows show
    /// that too many would stay, it does neither, and returns false.
    fn shrink(&mut self, direction: &[f64], factor: f64) -> Result<bool> {
        let Self { design, losses, context, .. } = *self;
        let stride = (self.points.len() / PROBES).max(4);
        let mut probes: Vec<Point> = self.points.iter().copied().step_by(stride).collect();
        dispatch!(context.simd.level, simd => for probe in &mut probes {
            probe.rate = design.row(probe.row as usize).dot(simd, direction);
        });
        let squares: f64 = probes.iter().map(|probe| probe.rate * probe.rate).sum();
        let rounded = if self.problem.is_squared { 0.0 } else { 0.5 * losses.width };
        let reach = (factor, factor * (squares / probes.len() as f64).sqrt().max(rounded));
        let staying = probes.iter().filter(|probe| losses.is_near_kink(probe, reach)).count();
        if staying as f64 >= SHRUNK_SHARE * probes.len() as f64 {
            return Ok(false);
        }
        let divide = |points: &mut [Point], free_outside: &mut [f64]| {
            let (mut near, mut free) = (Vec::new(), 0);
            dispatch!(context.simd.level, simd => for point in points {
                point.rate = design.row(point.row as usize).dot(simd, direction);
                if losses.is_near_kink(point, reach) {
                    near.push(*point);
                    point.is_copied = true;
                } else if losses.problem.is_squared {
                    free += u32::from(point.is_free());
                } else {
                    // It will miss the updates, which would all give it this.
                    point.multiplier = losses.share(losses.term(point), point);
                }
            });
            free_outside[0] = free.into();
            near
        };
        let (free, near) =
            Design::sum_over(&mut self.points, (design.row_cycles(), 1), context, divide)?;
        let (points, radius) = (near.concat(), reach.1);
        self.working =
            Some(Working { points, free_outside: free[0] as usize, room: radius, radius });
        context.record("newton_shrunk");
        Ok(true)
    }

    fn update_multipliers(&mut self, width: f64) -> Result<Reply<'static>> {
        let old = self.losses;
        self.set_width(width);
        let Self { design, losses, context, .. } = *self;
        let cost = (POINT_CYCLES + 0.1 * design.row_cycles(), design.width());
        let sums = Design::sum_over(self.working_points(), cost, context, |points, change| {
            let mut sums = Sums::default();
            dispatch!(context.simd.level, _ => for point in points {
                let term = losses.term(point);
                point.multiplier = old.share(term, point);
                let beta = losses.place(term, point, &mut sums);
                if beta != term.cost * point.multiplier {
                    design.row(point.row as usize).add_to(change, beta - term.cost * point.multiplier);
                }
            });
            sums
        });
        sums.map(Reply::with_sums)
    }
}
