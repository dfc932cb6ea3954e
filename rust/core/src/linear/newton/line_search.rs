//! The exact minimum of a convex, piecewise quadratic function of the step length.

use serde::{Deserialize, Serialize};

/// A step length at which a row changes piece, and the change in curvature there.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Kink {
    pub at: f64,
    pub curvature: f64,
}

/// The objective along a direction, by its first two derivatives at 0 and the kinks that follow.
pub(super) struct Line {
    pub slope: f64,
    pub curvature: f64,
    pub kinks: Vec<Kink>,
}

impl Line {
    /// The change in the objective after a step of this length.
    pub fn change(&self, length: f64) -> f64 {
        let bend = |kink: &Kink| kink.curvature * (length - kink.at).max(0.0).powi(2);
        let bends: f64 = self.kinks.iter().map(bend).sum();
        length * self.slope + 0.5 * (self.curvature * length * length + bends)
    }

    /// Where the slope is 0, or else `longest`. As in quickselect, each round halves the kinks.
    pub fn minimum(mut self, longest: f64) -> f64 {
        // On the piece that holds the minimum, the slope is `offset + curvature * length`.
        let (mut offset, mut curvature) = (self.slope, self.curvature);
        let (mut bracket, mut kinks) = ([0.0, longest], &mut self.kinks[..]);
        while !kinks.is_empty() {
            let (before, &mut pivot, after) =
                kinks.select_nth_unstable_by(kinks.len() / 2, |a, b| a.at.total_cmp(&b.at));
            let passed = before.iter().chain([&pivot]).fold((offset, curvature), |sums, kink| {
                (sums.0 - kink.curvature * kink.at, sums.1 + kink.curvature)
            });
            if pivot.at < longest && passed.0 + passed.1 * pivot.at < 0.0 {
                ((offset, curvature), bracket[0], kinks) = (passed, pivot.at.max(0.0), after);
            } else {
                (bracket[1], kinks) = (pivot.at.min(longest), before);
            }
        }
        let root = if curvature > 0.0 { -offset / curvature } else { f64::INFINITY };
        root.min(bracket[1]).max(bracket[0])
    }
}
