//! When the augmented Lagrangian's multipliers are updated, and how its width falls.

/// The first width after coordinate descent, times the mean multiplier. With a large C those are
/// small beside their bounds, and a narrow curve would make them overshoot.
const WARM_WIDTH: f64 = 0.25;
/// Without multipliers, the first width over cost |x|^2.
const COLD_WIDTH: f64 = 0.003;
/// The share of the proximal term that a step may still promise when the multipliers are updated.
const INNER_ACCURACY: f64 = 0.1;
/// The least width, over the size of a decision value.
const LEAST_WIDTH: f64 = 1e-7;

#[derive(Clone, Copy, Default)]
pub(in crate::linear) struct Schedule {
    /// A free row's curvature is its cost over this. It is 0 before the start.
    pub width: f64,
    least: f64,
    steps: usize,
}

impl Schedule {
    /// For multipliers whose non-zeros have this mean, as a share of their bounds.
    pub fn warm(scale: f64, mean_multiplier: f64) -> Self {
        Self::fixed(scale * WARM_WIDTH / mean_multiplier).above(scale)
    }

    /// For multipliers of 0, and a mean cost |x|^2 of `stiffness`.
    pub fn cold(scale: f64, stiffness: f64) -> Self {
        Self::fixed(scale.max(COLD_WIDTH * stiffness)).above(scale)
    }

    pub fn fixed(width: f64) -> Self {
        Self { width, least: width, steps: 0 }
    }

    fn above(self, scale: f64) -> Self {
        Self { least: scale * LEAST_WIDTH, ..self }
    }

    /// Counts a Newton step. Returns whether to update the multipliers, by Rockafellar's rule: once
    /// the step's `promise` is small beside sum(cost width (share - multiplier)^2) / 2.
    pub fn is_due(&mut self, promise: f64, proximal_term: f64) -> bool {
        self.steps += 1;
        promise <= INNER_ACCURACY * proximal_term
    }

    /// The fewer steps the last multipliers took, the more the next can bear.
    pub fn narrow(&mut self) {
        let factor = match std::mem::take(&mut self.steps) {
            ..=2 => 4.0,
            3..=5 => 2.0,
            _ => 1.0,
        };
        self.width = (self.width / factor).max(self.least);
    }
}
