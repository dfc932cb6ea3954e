//! How coordinate descent is getting on with one function: what to shrink, and when to give up.

/// A variable at a bound is left out once it is this many typical violations from its kink.
const SHRINK_DISTANCE: f64 = 1.2;
/// The passes over which the rate of convergence is measured.
const RATE_PASSES: usize = 4;

/// How one function is getting on.
#[derive(Clone, Default)]
pub(super) struct Lane {
    pub dual_objective: f64,
    /// Each pass's estimate of the duality gap, from values that are up to a pass old.
    pub estimates: Vec<f64>,
    /// That estimate when all rows were last seen.
    pub checked_at: f64,
    /// How the true gap compared with that estimate.
    pub gap_over_estimate: f64,
    pub shrink_distance: f64,
    pub visits: usize,
}

/// What a pass has seen in one lane.
#[derive(Clone, Copy, Default)]
pub(super) struct Tally {
    pub gap: f64,
    pub visits: usize,
    pub moves: usize,
    pub squared_moves: f64,
}

impl Lane {
    pub fn record(&mut self, pass: &Tally) {
        if self.estimates.is_empty() {
            self.checked_at = pass.gap;
        }
        self.estimates.push(pass.gap);
        self.visits += pass.visits;
        self.shrink_distance =
            SHRINK_DISTANCE * (pass.squared_moves / pass.moves.max(1) as f64).sqrt();
    }

    /// Whether Newton's method, which costs as much as `budget` visits, is likely to finish sooner.
    pub fn crawls(&self, allowed: f64, pass_visits: usize, budget: f64) -> bool {
        let Some(recent) = self.estimates.last_chunk::<{ RATE_PASSES + 1 }>() else { return false };
        let rate = (recent[0] / recent[RATE_PASSES]).ln() / RATE_PASSES as f64;
        let passes = (recent[RATE_PASSES] / allowed).ln() / rate.max(0.0);
        let spent = self.visits as f64 / budget;
        // Early rates are the least reliable, so the less it has spent, the worse they have to be.
        let left = passes * pass_visits as f64 / budget;
        left.is_nan() || spent > 2.0 || spent > 0.02 && left * (spent / 0.2).min(1.0) > 1.0
    }
}
