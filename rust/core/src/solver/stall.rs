//! Deciding that a fit has stalled, from its progress for the work done and never from the clock.

/// A stock of patience, in processor cycles: work drains it and progress refills it.
pub(super) struct Patience {
    capacity: f64,
    left: f64,
    refilled: f64,
    /// The gap and the objective at the last refill that each earned.
    gap: f64,
    objective: f64,
}

impl Patience {
    /// Enough for some dozens of passes over the kernel matrix, and for a small problem far more.
    pub fn new(samples: usize, value_cost: f64) -> Self {
        let samples = samples as f64;
        let capacity =
            samples * (2e6 + samples * (50.0 * value_cost + 1e4 / (1.0 + samples / 2e3)));
        Self { capacity, left: capacity, refilled: 0.0, gap: f64::INFINITY, objective: 0.0 }
    }

    /// Accounts for a round. Progress is half the gap, or twice the objective.
    pub fn spend(&mut self, cycles: f64, gap: f64, objective: f64) {
        self.left -= cycles;
        let (halved, doubled) = (gap < self.gap / 2.0, objective < 2.0 * self.objective);
        if halved {
            self.gap = gap;
        }
        if doubled {
            self.objective = objective;
        }
        if halved || doubled {
            // Refills dwindle, or a gap of 1e40 would buy over a hundred of them.
            let share = (self.capacity / (self.capacity + self.refilled)).powi(2) / 8.0;
            let refill = (share * self.capacity).min(self.capacity - self.left);
            self.left += refill;
            self.refilled += refill;
        }
    }

    pub fn is_exhausted(&self) -> bool {
        self.left < 0.0
    }
}
