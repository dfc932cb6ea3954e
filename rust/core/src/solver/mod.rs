//! The one solver. With variables v, and b the sum of each sample's variables, it solves
//!
//! ```text
//! minimise  1/2 b'Kb + 1/2 v'Dv - t'v   subject to  low <= v <= high,  each group's sum fixed
//! ```
//!
//! by two-level SMO: each round solves a small block, then updates Kb for what moved. It knows
//! neither the formulation nor how the data is stored.

mod accuracy;
mod active;
mod block;
mod cholesky;
mod descent;
mod keeper;
mod newton;
mod problem;
mod select;
mod stall;
mod survey;

use std::time::Instant;

pub(crate) use accuracy::Anchor;
use accuracy::Magnitude;
pub(crate) use active::ActiveSet;
pub(crate) use cholesky::Cholesky;
use descent::Descent;
pub(crate) use keeper::{Change, Keeper, Step};
pub(crate) use problem::{Bands, Levels, Problem, Unit, Variable};
pub(crate) use survey::{Survey, Wish, lot};

use crate::error::{Error, Result};
use crate::kernel::{Cache, Gram, Profile};
use crate::runtime::Context;

/// Problems with no more samples than this take the one float64 path, whatever their container.
const SMALL: usize = 256;
/// Samples that the offset and gap are estimated from when time has run out.
const ESTIMATE_SAMPLES: usize = 256;
/// The share of a group's absolute sum that may be rounding.
const DUST: f64 = 2e-14;

/// Why the solver stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    /// The KKT gap is below the tolerance.
    Converged,
    /// It took `max_iter` steps.
    MaxIter,
    /// `max_time` passed.
    MaxTime,
    /// More work had stopped making progress.
    Stalled,
    /// Float64 cannot resolve the tolerance at this problem's scale.
    Rounding,
    /// A nu-SVC's optimum is w = 0, which classifies nothing: nu is too small for the overlap.
    ZeroMargin,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Settings {
    pub tol: f64,
    pub shrinking: bool,
    pub max_iter: u64,
    pub deadline: Option<Instant>,
    /// Whether the gap must hold when recomputed in float64.
    pub certify: bool,
    /// The likely error of Kb beyond which float32 will not do.
    pub noise_limit: f64,
}

/// Coefficients b with their Kb: a place to start another solve from, at no kernel cost.
#[derive(Clone)]
pub(crate) struct Expansion {
    pub coefficients: Vec<f64>,
    pub fitted: Vec<f64>,
    in_float32: bool,
    magnitude: Magnitude,
    anchor: Anchor,
}

impl Expansion {
    pub fn scaled(mut self, factor: f64) -> Self {
        self.coefficients.iter_mut().chain(&mut self.fitted).for_each(|value| *value *= factor);
        self.magnitude.scale(factor);
        self.anchor.scale(factor);
        self
    }

    /// This plus `factor` times `other`, if both have the same precision. Both are over `rows`.
    pub fn plus(
        mut self,
        factor: f64,
        other: &Self,
        gram: &Gram<'_>,
        rows: &[u32],
    ) -> Option<Self> {
        let pairs = self.coefficients.iter_mut().zip(&other.coefficients);
        for ((own, other), &row) in pairs.zip(rows) {
            let old = std::mem::replace(own, *own + factor * other);
            self.magnitude.record(old, *own, gram.sensitivity(row));
        }
        self.fitted.iter_mut().zip(&other.fitted).for_each(|(own, other)| *own += factor * other);
        (self.in_float32 == other.in_float32).then_some(self)
    }

    /// The likely rounding error of an entry of `fitted`.
    pub fn noise(&self, gram: &Gram<'_>) -> f64 {
        if self.in_float32 {
            self.magnitude.noise::<f32>(gram.profile)
        } else {
            self.magnitude.noise::<f64>(gram.profile)
        }
    }
}

pub(crate) struct Solution {
    /// After [`Stop::MaxTime`] only its coefficients hold.
    pub expansion: Expansion,
    pub stop: Stop,
    pub steps: u64,
    pub objective: f64,
    pub extremes: Levels,
    /// That of the extremes, unless rounding may hide a larger one.
    pub gap: f64,
    /// Each group's Lagrange multiplier: its free variables' mean gradient, as in LIBSVM.
    pub levels: [f64; 2],
    /// The likely and the largest rounding error of a support vector's Kb in float64.
    pub noise: f64,
    pub doubt: f64,
}

/// Solves any number of problems over one set of samples, sharing a cache among them.
pub(crate) struct Solver<'a>(pub Box<dyn Keeper + 'a>);

impl<'a> Solver<'a> {
    /// Sample i is row `rows[i]` of the cache's kernel matrix.
    pub fn new<'m: 'a>(cache: Cache<'a, 'm>, rows: &[u32]) -> Self {
        Self(Box::new(ActiveSet::new(cache, rows)))
    }

    /// An estimate of the samples' variance in feature space.
    pub fn variance(&mut self, context: Context<'_>) -> Result<f64> {
        self.0.variance(context)
    }

    /// Kb for these coefficients, as the solution of a problem in which nothing can move.
    pub fn fitted_at(
        &mut self,
        coefficients: &[f64],
        settings: Settings,
        context: Context<'_>,
    ) -> Result<Vec<f64>> {
        let fixed =
            |&value: &f64| Variable { value, low: value, high: value, ..Variable::default() };
        let (variables, totals) =
            (coefficients.iter().map(fixed).collect(), [coefficients.iter().sum(), 0.0]);
        let mut problem =
            Problem { variables, per_sample: 1, totals, unit: Unit::Fixed(f64::INFINITY) };
        Ok(self.solve(&mut problem, None, settings, context)?.expansion.fitted)
    }

    /// Moves the problem's variables, which are feasible, to the optimum. The nearer they start
    /// to a `known` expansion, the less it costs to begin.
    pub fn solve(
        &mut self,
        problem: &mut Problem,
        known: Option<&Expansion>,
        settings: Settings,
        context: Context<'_>,
    ) -> Result<Solution> {
        let known = known.filter(|_| self.0.latency().is_none());
        let mut steps = 0;
        loop {
            match self.attempt(problem, known, (settings, &mut steps), context) {
                // The variables are all that matters: Kb follows from them.
                Err(Error::ShardLost) => {}
                outcome => return outcome,
            }
        }
    }

    fn attempt(
        &mut self,
        problem: &mut Problem,
        known: Option<&Expansion>,
        (settings, steps): (Settings, &mut u64),
        context: Context<'_>,
    ) -> Result<Solution> {
        let (keeper, timed) = (&mut *self.0, context.until(settings.deadline));
        let profile = keeper.profile();
        let in_float32 =
            known.map_or(begins_in_float32(problem.samples(), profile), |known| known.in_float32);
        let mut descent = Descent::new(keeper, problem, settings, timed);
        descent.steps = *steps;
        let mut outcome =
            if in_float32 { descent.run::<f32>(known) } else { descent.run::<f64>(known) };
        if descent.in_float32 && matches!(outcome, Ok(Stop::Rounding | Stop::Stalled)) {
            outcome = descent.run::<f64>(None);
        }
        *steps = descent.steps;
        let Descent { objective, coefficients, magnitude, least_gap, in_float32, .. } = descent;
        let (stop, samples) = match outcome {
            Err(Error::Interrupted) if timed.is_out_of_time() => {
                let samples = estimate_samples(problem);
                keeper.take(Step::Recompute(samples.clone()), context)?;
                (Stop::MaxTime, samples)
            }
            outcome => (outcome?, (0..problem.samples() as u32).collect()),
        };
        let fitted = keeper.fitted(context)?;
        let (extremes, levels) = read_levels(problem, &samples, &fitted);
        Ok(Solution {
            stop,
            steps: *steps,
            objective: if stop == Stop::MaxTime { objective } else { problem.objective(&fitted) },
            gap: extremes.gap().max(least_gap),
            extremes,
            levels,
            noise: magnitude.noise::<f64>(profile),
            doubt: magnitude.doubt::<f64>(profile) * magnitude.radius(),
            expansion: Expansion {
                coefficients,
                fitted,
                in_float32,
                magnitude,
                anchor: keeper.finish()?,
            },
        })
    }
}

/// The small class pairs of a larger set may share its values, which are held in float32.
pub(crate) fn begins_in_float32(samples: usize, profile: Profile) -> bool {
    let is_large = samples > SMALL || profile.is_worth_caching && profile.samples > 8 * SMALL;
    is_large && profile.suits_float32
}

/// A few samples, free ones among them, to read the levels from when time has run out.
fn estimate_samples(problem: &Problem) -> Vec<u32> {
    let all = 0..problem.samples() as u32;
    let free =
        all.clone().filter(|&sample| problem.of_sample(sample).iter().any(Variable::is_free));
    let spaced = all.clone().step_by(all.len().div_ceil(ESTIMATE_SAMPLES));
    let mut samples: Vec<u32> = free.take(ESTIMATE_SAMPLES).chain(spaced).collect();
    samples.sort_unstable();
    samples.dedup();
    samples
}

/// The extremes over `samples`, and each group's Lagrange multiplier.
fn read_levels(problem: &Problem, samples: &[u32], fitted: &[f64]) -> (Levels, [f64; 2]) {
    let (mut extremes, mut sums, mut counts) = (Levels::default(), [0.0; 2], [0.0; 2]);
    // A variable that misses its bound by the rounding of the sums must not pin the offset.
    let dust = DUST * problem.variables.iter().map(|v| v.value.abs()).sum::<f64>();
    for &sample in samples {
        for &variable in problem.of_sample(sample) {
            let near = |bound: f64| {
                if (bound - variable.value).abs() <= dust { variable.value } else { bound }
            };
            let (low, high) = (near(variable.low), near(variable.high));
            let variable = &if low < high { Variable { low, high, ..variable } } else { variable };
            let gradient = variable.gradient(fitted[sample as usize]);
            extremes.include(variable, gradient);
            if variable.is_free() {
                sums[variable.group] += gradient;
                counts[variable.group] += 1.0;
            }
        }
    }
    let level =
        |g: usize| if counts[g] > 0.0 { sums[g] / counts[g] } else { extremes.0[g].middle() };
    (extremes, [0, 1].map(level))
}
