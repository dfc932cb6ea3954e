//! Deciding that a fit has stalled, from its progress for the work done and never from the clock.

/// A budget of processor cycles, which work spends and progress tops up.
pub(super) struct StallDetector {
    capacity: f64,
    left: f64,
    added: f64,
    /// The KKT gap and the objective when each last counted as progress.
    gap: f64,
    objective: f64,
}

impl StallDetector {
    /// Enough for some dozens of passes over the kernel matrix, and for a small problem far more.
    pub fn new(samples: usize, value_cost: f64) -> Self {
        let samples = samples as f64;
        let capacity =
            samples * (2e6 + samples * (50.0 * value_cost + 1e4 / (1.0 + samples / 2e3)));
        Self { capacity, left: capacity, added: 0.0, gap: f64::INFINITY, objective: 0.0 }
    }

    /// Accounts for an outer iteration. Progress is half the gap, or twice the objective.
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
            // Top-ups get smaller, or a gap of 1e40 would earn over a hundred full ones.
            let share = (self.capacity / (self.capacity + self.added)).powi(2) / 8.0;
            let top_up = (share * self.capacity).min(self.capacity - self.left);
            self.left += top_up;
            self.added += top_up;
        }
    }

    pub fn has_stalled(&self) -> bool {
        self.left < 0.0
    }
}

#[cfg(test)]
mod tests {
    use super::StallDetector;

    /// The work before a stall, in units of the first budget, if iteration i has `progress(i)`.
    fn work_allowed(progress: impl Fn(i32) -> (f64, f64)) -> f64 {
        let mut detector = StallDetector::new(1000, 2.0);
        let stalls = |&i: &i32| {
            let (gap, objective) = progress(i);
            detector.spend(detector.capacity / 100.0, gap, objective);
            detector.has_stalled()
        };
        f64::from((0..1000).find(stalls).unwrap()) / 100.0
    }

    #[test]
    fn progress_buys_more_work_but_not_without_end() {
        assert!((1.0..1.03).contains(&work_allowed(|_| (1.0, -1.0))));
        assert!((2.0..10.0).contains(&work_allowed(|i| (0.49_f64.powi(i / 10), -1.0))));
        assert!((2.0..10.0).contains(&work_allowed(|i| (1.0, -2.1_f64.powi(i / 10)))));
    }
}
