//! The optimality conditions (section 4.1.2 of the LIBSVM paper).
//!
//! With G the gradient, I_up the variables that can rise and I_low those that can fall, a group is
//! optimal when max G over I_low <= min G over I_up. The two sides are the paper's -M(alpha) and
//! -m(alpha), and the amount by which this fails is the KKT gap.

use serde::{Deserialize, Serialize};

/// A side is I_up or I_low of one group: side 2g is I_up of group g, and side 2g + 1 is its I_low.
/// A variable's key on a side is its gradient times [`sign_of`] it: the lower, the more it violates.
pub(crate) const SIDES: usize = 4;

#[inline(always)]
pub(crate) fn sign_of(side: usize) -> f64 {
    if side.is_multiple_of(2) { 1.0 } else { -1.0 }
}

/// What turns a sample's entry of Kb into its keys.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct GradientOffsets {
    /// For each side, its lowest key where Kb is zero. Infinite if it has no variable there.
    pub offsets: [f64; SIDES],
    /// For each group, whether it has a free variable.
    pub free: [bool; 2],
}

/// The scale s in the stopping rule gap < tol * min(s, 1). It is 1 for C-SVC.
#[derive(Clone, Copy, Debug)]
pub(crate) enum ToleranceScale {
    Fixed(f64),
    /// The margin of a nu-SVC: half the amount by which group 0's multiplier exceeds group 1's.
    Margin,
}

impl ToleranceScale {
    pub fn positive_or_one(scale: f64) -> Self {
        Self::Fixed(if scale > 0.0 { scale } else { 1.0 })
    }
}

/// The gradients of one group's maximal violating pair.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct ViolatingPair {
    pub min_up: f64,
    pub max_low: f64,
}

impl ViolatingPair {
    /// Between the two; or at one, if the other's set is empty.
    pub fn middle(&self) -> f64 {
        match (self.max_low.is_finite(), self.min_up.is_finite()) {
            (true, true) => self.max_low / 2.0 + self.min_up / 2.0,
            (true, false) => self.max_low,
            (false, true) => self.min_up,
            (false, false) => 0.0,
        }
    }
}

/// Each group's maximal violating pair.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct KktBounds(pub [ViolatingPair; 2]);

/// Those of no variables.
impl Default for KktBounds {
    fn default() -> Self {
        Self::from_keys([f64::INFINITY; SIDES])
    }
}

impl KktBounds {
    /// Bounds by which no sample can be shrunk.
    pub const WIDEST: Self = Self([ViolatingPair { min_up: f64::MIN, max_low: f64::MAX }; 2]);

    /// From each side's lowest key.
    pub fn from_keys(keys: [f64; SIDES]) -> Self {
        Self([0, 2].map(|side| ViolatingPair { min_up: keys[side], max_low: -keys[side + 1] }))
    }

    pub fn keys(&self) -> [f64; SIDES] {
        [self.0[0].min_up, -self.0[0].max_low, self.0[1].min_up, -self.0[1].max_low]
    }

    /// For each side, the highest key that is in a violating pair, or else its lowest key. A sample
    /// above these on every side can be shrunk (section 5.1 of the paper).
    pub fn shrink_thresholds(&self) -> [f64; SIDES] {
        let keys = self.keys();
        std::array::from_fn(|side| keys[side].max(-keys[side ^ 1]).min(f64::MAX))
    }

    /// Takes in a variable of this group, which is in I_up, I_low, both or neither.
    #[inline]
    pub fn include(&mut self, group: usize, [is_up, is_low]: [bool; 2], gradient: f64) {
        let pair = &mut self.0[group];
        // A new extreme is rare, so testing for it first keeps the branch predictable.
        if (gradient > pair.max_low) & is_low {
            pair.max_low = gradient;
        }
        if (gradient < pair.min_up) & is_up {
            pair.min_up = gradient;
        }
    }

    pub fn merge(self, other: Self) -> Self {
        let (own, other) = (self.keys(), other.keys());
        Self::from_keys(std::array::from_fn(|side| own[side].min(other[side])))
    }

    /// m(alpha) - M(alpha) in the worse group, or 0.
    pub fn gap(&self) -> f64 {
        self.0.iter().map(|pair| pair.max_low - pair.min_up).fold(0.0, f64::max)
    }

    pub fn scale(&self, scale: ToleranceScale) -> f64 {
        match scale {
            ToleranceScale::Fixed(scale) => scale,
            ToleranceScale::Margin => ((self.0[0].middle() - self.0[1].middle()) / 2.0).max(0.0),
        }
    }

    /// What a gap is divided by to compare it with `tol`.
    pub fn gap_unit(&self, scale: ToleranceScale) -> f64 {
        let scale = self.scale(scale);
        if scale > 0.0 { scale.min(1.0) } else { 1.0 }
    }
}
