//! Newton steps for the L1 penalty, which is linear within an orthant.
//!
//! A step moves the non-zero weights and the worst violators among the others. A weight that it
//! would carry past 0 is fixed there, and the rest are solved for again, as in Keskar, Nocedal,
//! Öztoprak and Wächter (2016).

use super::Direction;
use super::line_search::Line;
use super::system::System;
use crate::error::Result;

const MAX_CORRECTIONS: usize = 12;
/// The least, first and greatest share of the Hessian's diagonal that is added to it.
const DAMPINGS: [f64; 3] = [1e-12, 1e-4, 1e6];

/// The duality gap with a squared loss, whose dual point is scaled until |sum(beta x)| <= 1.
pub(super) fn duality_gap(weights: &[f64], pull: &[f64], loss: f64) -> f64 {
    let scale = pull.iter().fold(1.0, |largest, pull| pull.abs().max(largest)).recip();
    let terms = weights.iter().zip(pull).map(|(weight, pull)| weight.abs() - scale * pull * weight);
    terms.sum::<f64>() + (1.0 - scale).powi(2) * loss
}

pub(super) struct Orthant {
    damping: f64,
    /// The least and the most violators that a step takes in. Between them, three for each non-zero.
    entering: [usize; 2],
}

impl Orthant {
    /// More weights than rows would make the Hessian singular.
    pub fn new(rows: usize) -> Self {
        let least = (rows / 16).clamp(16, 1000);
        Self { damping: DAMPINGS[1], entering: [least, least.max(rows / 4)] }
    }

    pub fn direction(
        &mut self,
        system: &mut System<'_>,
        weights: &[f64],
        pull: &[f64],
    ) -> Result<Direction> {
        let columns = working_set(weights, pull, &system.diagonal, self.entering);
        system.restrict(&columns)?;
        let pick = |all: &[f64]| columns.iter().map(|&at| all[at as usize]).collect::<Vec<_>>();
        let (own, pulls, diagonal) = (pick(weights), pick(pull), pick(&system.diagonal));
        let sign =
            |(weight, pull): (&f64, &f64)| if *weight == 0.0 { pull } else { weight }.signum();
        let signs: Vec<f64> = own.iter().zip(&pulls).map(sign).collect();
        let descent: Vec<f64> = pulls.iter().zip(&signs).map(|(pull, sign)| pull - sign).collect();
        let (step, slope) = loop {
            let shifts: Vec<f64> = diagonal.iter().map(|it| self.damping * it + 1e-100).collect();
            let (mut step, mut residual) = (vec![0.0; own.len()], descent.clone());
            let (mut fixed, mut curved) = (Vec::new(), Vec::new());
            for _ in 0..MAX_CORRECTIONS {
                system.solve(&shifts, &fixed, (&mut step, &mut residual))?;
                let before = fixed.len();
                fixed.extend((0..own.len()).filter(|&j| signs[j] * (own[j] + step[j]) < 0.0));
                fixed[before..].iter().for_each(|&j| step[j] = -own[j]);
                curved = system.multiply(&step, true)?;
                let sums = |term: &dyn Fn(usize) -> f64| (0..own.len()).map(term).sum::<f64>();
                (0..own.len())
                    .for_each(|j| residual[j] = descent[j] - curved[j] - shifts[j] * step[j]);
                // Another solve is not worth it, if clipping has spoilt little of this one.
                let left = sums(&|j| residual[j].powi(2) / (diagonal[j] + shifts[j]))
                    - fixed
                        .iter()
                        .map(|&j| residual[j].powi(2) / (diagonal[j] + shifts[j]))
                        .sum::<f64>();
                let gained = sums(&|j| step[j] * (2.0 * descent[j] - curved[j]));
                if fixed.len() == before || left < 0.1 * gained {
                    break;
                }
            }
            let dot = |other: &[f64]| step.iter().zip(other).map(|(a, b)| a * b).sum::<f64>();
            let slope = -dot(&descent);
            if slope + 0.5 * dot(&curved) < 0.0 || slope == 0.0 || self.damping >= DAMPINGS[2] {
                break (step, slope);
            }
            self.damping = (10.0 * self.damping).max(DAMPINGS[1]);
        };
        let mut whole = vec![0.0; weights.len()];
        columns.iter().zip(step).for_each(|(&at, change)| whole[at as usize] = change);
        Ok(Direction { curved: system.multiply(&whole, false)?, step: whole, slope })
    }

    /// The step length. A whole step is best if it is nearly as good, since it makes exact zeros.
    pub fn length(&mut self, line: Line, longest: f64) -> f64 {
        let is_good = longest == 1.0 && line.change(1.0) <= 0.25 * line.slope;
        let length = if is_good { 1.0 } else { line.minimum(longest) };
        let factor = if length > 0.5 { 0.2 } else { 4.0 };
        self.damping = (self.damping * factor).clamp(DAMPINGS[0], DAMPINGS[2]);
        length
    }
}

/// The non-zero weights, and the zero ones that promise most, in increasing order.
fn working_set(weights: &[f64], pull: &[f64], diagonal: &[f64], entering: [usize; 2]) -> Vec<u32> {
    let (mut held, mut violators) = (Vec::new(), Vec::new());
    for (j, (&weight, pull)) in weights.iter().zip(pull).enumerate() {
        if weight != 0.0 {
            held.push(j as u32);
        } else if pull.abs() > 1.0 {
            violators.push(((pull.abs() - 1.0).powi(2) / diagonal[j], j as u32));
        }
    }
    let room = (3 * held.len()).clamp(entering[0], entering[1]);
    if violators.len() > room {
        violators.select_nth_unstable_by(room, |a, b| b.0.total_cmp(&a.0));
    }
    held.extend(violators.iter().take(room).map(|violator| violator.1));
    held.sort_unstable();
    held
}
