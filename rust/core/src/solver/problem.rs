//! The quadratic programme that every formulation reduces to.

use typed_index_collections::{TiSlice, TiVec};

use super::kkt::{GradientOffsets, KktBounds, SIDES, ToleranceScale, sign_of};
use crate::data::{Index, Member, Var};
use crate::runtime::CompensatedSum;

/// The share of the sum of |v| that may be rounding.
const SUM_ROUNDING: f64 = 2e-14;

/// A multiple of the golden ratio, as a 32-bit fraction. Those of any run of indices are spread
/// evenly, so a range of them is a repeatable random draw.
#[inline(always)]
pub(crate) fn golden_hash(index: u32) -> u32 {
    index.wrapping_mul(0x9E37_79B9)
}

/// One signed variable, such as y_i alpha_i. A sample's coefficient b is the sum of its variables.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Variable {
    pub value: f64,
    pub low: f64,
    pub high: f64,
    /// Its entry of the linear term t.
    pub linear_term: f64,
    /// Its entry of the diagonal D.
    pub curvature: f64,
    /// Which of the two fixed sums it belongs to.
    pub group: usize,
}

impl Variable {
    /// A variable at zero that may go as far as `bound`, of either sign.
    pub fn up_to(bound: f64, linear_term: f64) -> Self {
        Self { low: bound.min(0.0), high: bound.max(0.0), linear_term, ..Self::default() }
    }

    /// Whether it is in I_up.
    pub fn can_rise(&self) -> bool {
        self.value < self.high
    }

    /// Whether it is in I_low.
    pub fn can_fall(&self) -> bool {
        self.value > self.low
    }

    /// Whether it is in I_up, and in I_low.
    pub fn sets(&self) -> [bool; 2] {
        [self.can_rise(), self.can_fall()]
    }

    pub fn is_free(&self) -> bool {
        self.can_rise() & self.can_fall()
    }

    /// Its gradient, where its sample's entry of Kb is `kb`.
    pub fn gradient(&self, kb: f64) -> f64 {
        kb + (self.curvature * self.value - self.linear_term)
    }

    /// See [`GradientOffsets::offsets`].
    fn offset(&self, side: usize) -> f64 {
        let can_go = self.group == side / 2 && self.room(sign_of(side)) > 0.0;
        if can_go { sign_of(side) * self.gradient(0.0) } else { f64::INFINITY }
    }

    /// How far it can go in the direction of `sign`.
    pub fn room(&self, sign: f64) -> f64 {
        if sign > 0.0 { self.high - self.value } else { self.value - self.low }
    }

    /// Whether it would be free after a move by `step`.
    #[inline(always)]
    pub fn has_room(&self, step: f64) -> bool {
        (self.value + step > self.low) & (self.value + step < self.high)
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

pub(crate) struct Problem {
    /// Each member owns `per_member` consecutive variables: one or two.
    pub variables: TiVec<Var, Variable>,
    pub per_member: usize,
    /// The sum of each group.
    pub totals: [f64; 2],
    pub scale: ToleranceScale,
}

impl Problem {
    pub fn members(&self) -> impl ExactSizeIterator<Item = Member> + Clone + use<> {
        Member::all(self.variables.len() / self.per_member)
    }

    pub fn member_of(&self, variable: Var) -> Member {
        Member(variable.0 >> self.per_member.ilog2())
    }

    pub fn variables_of(&self, member: Member) -> &[Variable] {
        &self.variables.raw[member.get() * self.per_member..][..self.per_member]
    }

    pub fn coefficient(&self, member: Member) -> f64 {
        self.variables_of(member).iter().map(|variable| variable.value).sum()
    }

    pub fn is_free(&self, member: Member) -> bool {
        self.variables_of(member).iter().any(Variable::is_free)
    }

    /// The sides that have variables are the first so many.
    pub fn sides(&self) -> usize {
        if self.variables.iter().any(|variable| variable.group == 1) { SIDES } else { 2 }
    }

    pub fn offsets(&self, member: Member) -> GradientOffsets {
        let mut all = GradientOffsets { offsets: [f64::INFINITY; SIDES], free: [false; 2] };
        for variable in self.variables_of(member) {
            for side in [2 * variable.group, 2 * variable.group + 1] {
                all.offsets[side] = all.offsets[side].min(variable.offset(side));
            }
            all.free[variable.group] |= variable.is_free();
        }
        all
    }

    /// A member's variable with the lowest key on `side`; of equals, the one in use.
    pub fn worst_variable(&self, member: Member, side: usize) -> Var {
        let variables = self.variables_of(member);
        let key = |own: usize| (variables[own].offset(side), variables[own].value == 0.0);
        let worst = (1..variables.len()).fold(0, |a, b| if key(b) < key(a) { b } else { a });
        Var::from(member.get() * self.per_member + worst)
    }

    pub fn objective(&self, kb: &TiSlice<Member, f64>) -> f64 {
        let terms = self.variables.raw.chunks(self.per_member).zip(kb).flat_map(|(own, &kb)| {
            own.iter().map(move |v| v.value * (v.gradient(kb) - v.linear_term) / 2.0)
        });
        terms.sum()
    }

    /// The KKT bounds of some members, given with their Kb, and each group's Lagrange multiplier:
    /// its free variables' mean gradient, as in section 4.1.5 of the LIBSVM paper.
    pub fn bounds_and_rho(&self, kb: impl Iterator<Item = (Member, f64)>) -> (KktBounds, [f64; 2]) {
        let (mut bounds, mut sums, mut counts) = (KktBounds::default(), [0.0; 2], [0.0; 2]);
        // A variable that misses its bound by the rounding of the sums must not fix rho.
        let rounding = SUM_ROUNDING * self.variables.iter().map(|v| v.value.abs()).sum::<f64>();
        for (member, kb) in kb {
            for variable in self.variables_of(member) {
                let clearly = [1.0, -1.0].map(|sign| variable.room(sign) > rounding);
                let sets = if clearly == [false; 2] { variable.sets() } else { clearly };
                let gradient = variable.gradient(kb);
                bounds.include(variable.group, sets, gradient);
                if sets == [true; 2] {
                    sums[variable.group] += gradient;
                    counts[variable.group] += 1.0;
                }
            }
        }
        let rho =
            |g: usize| if counts[g] > 0.0 { sums[g] / counts[g] } else { bounds.0[g].middle() };
        (bounds, [0, 1].map(rho))
    }

    /// The coefficients of the vertex of the feasible set that the gradient at `kb` points to: in each
    /// group, the variables with the lowest gradients rise. Every bound is finite.
    pub fn best_vertex(mut self, kb: &TiSlice<Member, f64>) -> Vec<f64> {
        for (group, total) in self.totals.into_iter().enumerate() {
            let (mut lacking, mut ranked) = (total, Vec::new());
            for (index, variable) in
                self.variables.iter_mut_enumerated().filter(|v| v.1.group == group)
            {
                variable.value = variable.low;
                lacking -= variable.low;
                ranked.push((
                    variable.gradient(kb[Member::from(index.get() / self.per_member)]),
                    index,
                ));
            }
            // Bisection by selection, since only the place where the sum runs out matters.
            let mut rest = &mut ranked[..];
            while !rest.is_empty() {
                let (lower, &mut (_, middle), upper) = rest
                    .select_nth_unstable_by(rest.len() / 2, |a, b| {
                        a.0.total_cmp(&b.0).then(golden_hash(a.1.0).cmp(&golden_hash(b.1.0)))
                    });
                let room: f64 = lower.iter().map(|entry| self.variables[entry.1].room(1.0)).sum();
                if room > lacking {
                    rest = lower;
                    continue;
                }
                lower.iter().for_each(|entry| self.variables[entry.1].advance(f64::INFINITY));
                let step = (lacking - room).min(self.variables[middle].room(1.0));
                self.variables[middle].advance(step);
                (lacking, rest) = (lacking - room - step, upper);
            }
        }
        self.members().map(|member| self.coefficient(member)).collect()
    }

    /// Multiplies the variables and their bounds by `factor`, which is positive.
    pub fn multiply(&mut self, factor: f64) {
        for Variable { value, low, high, .. } in &mut self.variables {
            [value, low, high].into_iter().for_each(|number| *number *= factor);
        }
    }

    /// Takes the rounding error out of a sum of all variables that should be zero. It goes to the
    /// smallest free variable, which has the finest digits. Returns that one's member.
    pub fn cancel_sum(&mut self) -> Option<Member> {
        let mut sum = CompensatedSum::default();
        self.variables.iter().for_each(|variable| sum.add(variable.value));
        let excess = sum.value();
        let has_room = |v: &&mut Variable| v.room(1.0).min(v.room(-1.0)) > 2.0 * excess.abs();
        let free =
            self.variables.iter_mut_enumerated().filter(|(_, v)| excess != 0.0 && has_room(v));
        let (index, smallest) = free.min_by(|a, b| a.1.value.abs().total_cmp(&b.1.value.abs()))?;
        smallest.value -= excess;
        Some(self.member_of(index))
    }

    /// Starts from a feasible point that differs from these coefficients in few places.
    pub fn start_near(&mut self, coefficients: &[f64]) {
        for (variables, &wanted) in self.variables.raw.chunks_mut(self.per_member).zip(coefficients)
        {
            for variable in variables {
                variable.value = 0.0;
                variable.advance(wanted);
            }
        }
        for (group, total) in self.totals.into_iter().enumerate() {
            let members = self.variables.iter().filter(|variable| variable.group == group);
            let (sum, size) =
                members.fold((0.0, 0.0), |(sum, size), v| (sum + v.value, size + v.value.abs()));
            let (mut lacking, rounding) = (total - sum, 1e-14 * (size + total.abs()));
            // Shrinking a coefficient adds no support vector, and a free one is the likeliest to move anyway.
            let preferences: [fn(&Variable, f64) -> bool; 3] = [
                |variable, step| variable.is_free() && variable.value * step < 0.0,
                |variable, step| variable.value * step < 0.0,
                |_, _| true,
            ];
            for prefers in preferences {
                for variable in self.variables.iter_mut().filter(|variable| variable.group == group)
                {
                    if lacking.abs() <= rounding {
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
