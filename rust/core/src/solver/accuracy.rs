//! Rounding error: how large it may be, and recomputing in float64 where it could matter.

use super::active::ActiveSet;
use super::problem::{Levels, Problem};
use crate::error::Result;
use crate::kernel::Gram;
use crate::runtime::{Context, Real};

/// Sums over the coefficients b and their samples' sensitivities s.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Magnitude {
    pub support_vectors: usize,
    /// The sums of |b|, of |b| s, and of (b s)^2.
    mass: f64,
    pub reach: f64,
    energy: f64,
    /// The sum of |change of b| s since Kb was last computed afresh.
    travel: f64,
}

impl Magnitude {
    pub fn record(&mut self, old: f64, new: f64, sensitivity: f64) {
        self.support_vectors =
            self.support_vectors + usize::from(new != 0.0) - usize::from(old != 0.0);
        self.mass += new.abs() - old.abs();
        self.reach += (new.abs() - old.abs()) * sensitivity;
        self.energy += (new * sensitivity).powi(2) - (old * sensitivity).powi(2);
        self.travel += (new - old).abs() * sensitivity;
    }

    /// The same for coefficients multiplied by `factor`, which is positive.
    pub fn scale(&mut self, factor: f64) {
        for sum in [&mut self.mass, &mut self.reach, &mut self.travel] {
            *sum *= factor;
        }
        self.energy *= factor * factor;
    }

    /// The support vectors' typical sensitivity: about their norm in feature space.
    pub fn radius(&self) -> f64 {
        if self.mass > 0.0 { self.reach.max(0.0) / self.mass } else { 0.0 }
    }

    /// The likely error of an entry of Kb in `T`, where the terms' errors are independent.
    pub fn noise<T: Real>(&self, gram: &Gram<'_>) -> f64 {
        gram.roundoff::<T>() / 4.0 * self.radius() * self.energy.max(0.0).sqrt()
    }

    /// Its largest error, where they are not, for each unit of its sample's sensitivity.
    pub fn doubt<T: Real>(&self, gram: &Gram<'_>) -> f64 {
        // Float32 kernel values err the same way each time, so moves that cancel leave no error.
        // In float64 the sums' own rounding is as large, and it never cancels.
        gram.roundoff::<T>() * if T::is_single() { self.reach } else { self.travel }
    }
}

/// Entries of Kb known in float64, and the coefficients at which they hold.
#[derive(Clone, Default)]
pub(super) struct Anchor {
    samples: Vec<u32>,
    fitted: Vec<f64>,
    coefficients: Vec<f64>,
}

impl Anchor {
    /// Recomputes Kb in float64 for every sample that `doubt` leaves able to affect the KKT gap,
    /// and for `all_support` vectors if asked, and returns the true levels. No sample is set aside.
    pub fn certify(
        &mut self,
        active: &mut ActiveSet<'_, '_>,
        problem: &Problem,
        (doubt, all_support): (f64, bool),
        context: Context<'_>,
    ) -> Result<Levels> {
        let gram = active.gram();
        let mut is_exact = vec![false; active.rows.len()];
        let moves = active.moves_since((0..).zip(self.coefficients.iter().copied()));
        active.add_effect::<f64>(&moves, &self.samples, &mut self.fitted, context)?;
        self.coefficients.clone_from(&active.coefficients);
        loop {
            for (&sample, &fitted) in self.samples.iter().zip(&self.fitted) {
                active.fitted[active.positions[sample as usize] as usize] = fitted;
                is_exact[sample as usize] = true;
            }
            let levels = active.levels(problem, context);
            let in_doubt = active.scan(context, |span| {
                let samples = active.samples[span].iter().copied().filter(|&sample| {
                    let error = doubt * gram.sensitivity(active.rows[sample as usize]);
                    !is_exact[sample as usize]
                        && problem.of_sample(sample).iter().any(|variable| {
                            let gradient = variable.gradient(active.fitted_of(sample));
                            let extremes = levels.0[variable.group];
                            all_support && variable.value != 0.0
                                || variable.can_rise() && gradient - error <= extremes.rise
                                || variable.can_fall() && gradient + error >= extremes.fall
                        })
                });
                samples.collect::<Vec<_>>()
            });
            let mut in_doubt = in_doubt.concat();
            if in_doubt.is_empty() {
                return Ok(levels);
            }
            self.fitted.extend(active.recompute(&mut in_doubt, context)?);
            self.samples.extend(in_doubt);
        }
    }

    /// The same for coefficients multiplied by `factor`.
    pub fn scale(&mut self, factor: f64) {
        self.fitted.iter_mut().chain(&mut self.coefficients).for_each(|value| *value *= factor);
    }
}
