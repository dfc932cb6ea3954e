//! The quadratic programme that every formulation reduces to.

use serde::{Deserialize, Serialize};

use super::lot;
use crate::kernel::CompensatedSum;

/// A side is a group with a direction: side 2g is group g rising, and side 2g + 1 is it falling.
/// A variable's key on a side is its gradient times [`sign_of`] it: the lower, the more it violates.
pub(crate) const SIDES: usize = 4;

#[inline(always)]
pub(crate) fn sign_of(side: usize) -> f64 {
    if side.is_multiple_of(2) { 1.0 } else { -1.0 }
}

/// All that a keeper needs to know of a sample's variables.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Bands {
    /// For each side, the lowest key where Kb is zero. Infinite if no variable can go that way.
    pub offsets: [f64; SIDES],
    /// For each group, whether it has a free variable.
    pub free: [bool; 2],
}

/// One unknown. A sample's coefficient is the sum of its variables.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Variable {
    pub value: f64,
    pub low: f64,
    pub high: f64,
    /// Its entry of the linear term t.
    pub target: f64,
    /// Its entry of the diagonal D.
    pub curvature: f64,
    /// Which of the two fixed sums it belongs to.
    pub group: usize,
}

impl Variable {
    /// A variable at zero that may go as far as `bound`, of either sign.
    pub fn up_to(bound: f64, target: f64) -> Self {
        Self { low: bound.min(0.0), high: bound.max(0.0), target, ..Self::default() }
    }

    pub fn can_rise(&self) -> bool {
        self.value < self.high
    }

    pub fn can_fall(&self) -> bool {
        self.value > self.low
    }

    pub fn is_free(&self) -> bool {
        self.can_rise() & self.can_fall()
    }

    /// Its gradient, where its sample's entry of Kb is `fitted`.
    pub fn gradient(&self, fitted: f64) -> f64 {
        fitted + (self.curvature * self.value - self.target)
    }

    /// See [`Bands::offsets`].
    fn offset(&self, side: usize) -> f64 {
        let can_go = self.group == side / 2 && self.room(sign_of(side)) > 0.0;
        if can_go { sign_of(side) * self.gradient(0.0) } else { f64::INFINITY }
    }

    /// How far it can go in the direction of `sign`.
    pub fn room(&self, sign: f64) -> f64 {
        if sign > 0.0 { self.high - self.value } else { self.value - self.low }
    }

    /// Moves by `step`, and onto the bound if that is within rounding.
    pub fn advance(&mut self, step: f64) {
        if step.abs() * (1.0 + 1e-13) < self.room(step) {
            self.value += step;
        } else if step != 0.0 {
            self.value = if step > 0.0 { self.high } else { self.low };
        }
    }
}

/// The size of a gradient that matters. Below 1 it tightens the tolerance in proportion.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Unit {
    Fixed(f64),
    /// Half the amount by which group 0's level exceeds group 1's.
    Separation,
}

pub(crate) struct Problem {
    /// Sample i owns `variables[i * per_sample..][..per_sample]`.
    pub variables: Vec<Variable>,
    pub per_sample: usize,
    /// The sum of each group.
    pub totals: [f64; 2],
    pub unit: Unit,
}

impl Problem {
    pub fn samples(&self) -> usize {
        self.variables.len() / self.per_sample
    }

    /// The sides that have variables are the first so many.
    pub fn sides(&self) -> usize {
        if self.variables.iter().any(|variable| variable.group == 1) { SIDES } else { 2 }
    }

    pub fn sample_of(&self, variable: u32) -> u32 {
        variable / self.per_sample as u32
    }

    pub fn bands(&self, sample: u32) -> Bands {
        let mut bands = Bands { offsets: [f64::INFINITY; SIDES], free: [false; 2] };
        for variable in self.of_sample(sample) {
            for side in [2 * variable.group, 2 * variable.group + 1] {
                bands.offsets[side] = bands.offsets[side].min(variable.offset(side));
            }
            bands.free[variable.group] |= variable.is_free();
        }
        bands
    }

    /// The index of a sample's variable with the lowest key on `side`; of equals, the one in use.
    pub fn leader(&self, sample: u32, side: usize) -> u32 {
        let variables = self.of_sample(sample);
        let key = |half: usize| (variables[half].offset(side), variables[half].value == 0.0);
        let best = (1..variables.len()).fold(0, |a, b| if key(b) < key(a) { b } else { a });
        sample * self.per_sample as u32 + best as u32
    }

    pub fn of_sample(&self, sample: u32) -> &[Variable] {
        &self.variables[sample as usize * self.per_sample..][..self.per_sample]
    }

    pub fn coefficient(&self, sample: u32) -> f64 {
        self.of_sample(sample).iter().map(|variable| variable.value).sum()
    }

    /// The objective, where Kb is `fitted`.
    pub fn objective(&self, fitted: &[f64]) -> f64 {
        let terms =
            self.variables.chunks(self.per_sample).zip(fitted).flat_map(|(own, &fitted)| {
                own.iter().map(move |v| v.value * (v.gradient(fitted) - v.target) / 2.0)
            });
        terms.sum()
    }

    /// The coefficients of the feasible corner that the gradient at `fitted` points to: in each
    /// group, the variables with the lowest gradients rise. Every bound is finite.
    pub fn best_corner(mut self, fitted: &[f64]) -> Vec<f64> {
        for (group, total) in self.totals.into_iter().enumerate() {
            let (mut lacking, mut members) = (total, Vec::new());
            for (index, variable) in
                self.variables.iter_mut().enumerate().filter(|v| v.1.group == group)
            {
                variable.value = variable.low;
                lacking -= variable.low;
                members.push((variable.gradient(fitted[index / self.per_sample]), index));
            }
            // Bisection by selection, since only the place where the sum runs out matters.
            let mut rest = &mut members[..];
            while !rest.is_empty() {
                let (lower, &mut (_, middle), upper) = rest
                    .select_nth_unstable_by(rest.len() / 2, |a, b| {
                        a.0.total_cmp(&b.0).then(lot(a.1 as u32).cmp(&lot(b.1 as u32)))
                    });
                let room: f64 = lower.iter().map(|member| self.variables[member.1].room(1.0)).sum();
                if room > lacking {
                    rest = lower;
                    continue;
                }
                lower.iter().for_each(|member| self.variables[member.1].advance(f64::INFINITY));
                let step = (lacking - room).min(self.variables[middle].room(1.0));
                self.variables[middle].advance(step);
                (lacking, rest) = (lacking - room - step, upper);
            }
        }
        (0..self.samples() as u32).map(|sample| self.coefficient(sample)).collect()
    }

    /// Multiplies the variables and their bounds by `factor`, which is positive.
    pub fn scale(&mut self, factor: f64) {
        for Variable { value, low, high, .. } in &mut self.variables {
            [value, low, high].into_iter().for_each(|number| *number *= factor);
        }
    }

    /// Takes the rounding error out of a sum of all variables that should be zero. It goes to the
    /// smallest free variable, which has the finest digits. Returns that one's sample.
    pub fn cancel_sum(&mut self) -> Option<u32> {
        let mut sum = CompensatedSum::default();
        self.variables.iter().for_each(|variable| sum.add(variable.value));
        let excess = sum.value();
        let has_room = |v: &&mut Variable| v.room(1.0).min(v.room(-1.0)) > 2.0 * excess.abs();
        let free = (0..).zip(&mut self.variables).filter(|(_, v)| excess != 0.0 && has_room(v));
        let (index, smallest) = free.min_by(|a, b| a.1.value.abs().total_cmp(&b.1.value.abs()))?;
        smallest.value -= excess;
        Some(self.sample_of(index))
    }

    /// Starts from a feasible point that differs from these coefficients in few places.
    pub fn start_near(&mut self, coefficients: &[f64]) {
        for (variables, &wanted) in self.variables.chunks_mut(self.per_sample).zip(coefficients) {
            for variable in variables {
                variable.value = 0.0;
                variable.advance(wanted);
            }
        }
        for (group, total) in self.totals.into_iter().enumerate() {
            let members = self.variables.iter().filter(|variable| variable.group == group);
            let (sum, size) =
                members.fold((0.0, 0.0), |(sum, size), v| (sum + v.value, size + v.value.abs()));
            let (mut lacking, dust) = (total - sum, 1e-14 * (size + total.abs()));
            // Shrinking a coefficient adds no support vector, and a free one is the least settled.
            let preferences: [fn(&Variable, f64) -> bool; 3] = [
                |variable, step| variable.is_free() && variable.value * step < 0.0,
                |variable, step| variable.value * step < 0.0,
                |_, _| true,
            ];
            for prefers in preferences {
                for variable in self.variables.iter_mut().filter(|variable| variable.group == group)
                {
                    if lacking.abs() <= dust {
                        break;
                    }
                    if prefers(variable, lacking) {
                        let before = variable.value;
                        variable.advance(lacking);
                        lacking -= variable.value - before;
                    }
                }
            }
        }
    }
}

/// One group's extreme gradients. It is optimal when `fall <= rise`.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Extremes {
    /// The highest gradient among the variables that can fall.
    pub fall: f64,
    /// The lowest gradient among those that can rise.
    pub rise: f64,
}

impl Extremes {
    /// Between the two; or at one, if no variable can move the other way.
    pub fn middle(&self) -> f64 {
        match (self.fall.is_finite(), self.rise.is_finite()) {
            (true, true) => self.fall / 2.0 + self.rise / 2.0,
            (true, false) => self.fall,
            (false, true) => self.rise,
            (false, false) => 0.0,
        }
    }
}

/// The extremes of both groups.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Levels(pub [Extremes; 2]);

/// The levels of no samples.
impl Default for Levels {
    fn default() -> Self {
        Self::from_keys([f64::INFINITY; SIDES])
    }
}

impl Levels {
    /// Levels that leave no sample settled.
    pub const WIDEST: Self = Self([Extremes { fall: f64::MAX, rise: f64::MIN }; 2]);

    /// From each side's lowest key.
    pub fn from_keys(keys: [f64; SIDES]) -> Self {
        Self([0, 2].map(|side| Extremes { rise: keys[side], fall: -keys[side + 1] }))
    }

    pub fn keys(&self) -> [f64; SIDES] {
        [self.0[0].rise, -self.0[0].fall, self.0[1].rise, -self.0[1].fall]
    }

    /// For each side, the highest key that violates or is its extreme. A sample beyond these on
    /// every side is settled, and can be set aside.
    pub fn reach(&self) -> [f64; SIDES] {
        let keys = self.keys();
        std::array::from_fn(|side| keys[side].max(-keys[side ^ 1]).min(f64::MAX))
    }

    #[inline]
    pub fn include(&mut self, variable: &Variable, gradient: f64) {
        let extremes = &mut self.0[variable.group];
        // A new extreme is rare, so testing for it first keeps the branch predictable.
        if (gradient > extremes.fall) & variable.can_fall() {
            extremes.fall = gradient;
        }
        if (gradient < extremes.rise) & variable.can_rise() {
            extremes.rise = gradient;
        }
    }

    pub fn merge(self, other: Self) -> Self {
        Self([0, 1].map(|group| Extremes {
            fall: self.0[group].fall.max(other.0[group].fall),
            rise: self.0[group].rise.min(other.0[group].rise),
        }))
    }

    /// The largest violation of the KKT conditions: LIBSVM's stopping quantity.
    pub fn gap(&self) -> f64 {
        self.0.iter().map(|extremes| extremes.fall - extremes.rise).fold(0.0, f64::max)
    }

    pub fn unit(&self, unit: Unit) -> f64 {
        match unit {
            Unit::Fixed(unit) => unit,
            Unit::Separation => ((self.0[0].middle() - self.0[1].middle()) / 2.0).max(0.0),
        }
    }
}
