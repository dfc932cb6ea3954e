//! Rounding error: how large it may be, and recomputing in float64 where it could matter.

use serde::{Deserialize, Serialize};

use super::active::ActiveSet;
use super::keeper::Keeper;
use super::problem::Levels;
use crate::error::Result;
use crate::kernel::Profile;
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
    pub fn noise<T: Real>(&self, profile: Profile) -> f64 {
        self.noise_at::<T>(self.radius(), profile)
    }

    /// The same for a sample of a given sensitivity.
    pub fn noise_at<T: Real>(&self, sensitivity: f64, profile: Profile) -> f64 {
        profile.roundoff::<T>() / 4.0 * sensitivity * self.energy.max(0.0).sqrt()
    }

    /// Its largest error, where they are not, for each unit of its sample's sensitivity.
    pub fn doubt<T: Real>(&self, profile: Profile) -> f64 {
        // Float32 kernel values err the same way each time, so moves that cancel leave no error.
        // In float64 the sums' own rounding is as large, and it never cancels.
        profile.roundoff::<T>() * if T::is_single() { self.reach } else { self.travel }
    }
}

/// Which entries of Kb rounding leaves able to affect the KKT gap.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Doubt {
    pub levels: Levels,
    /// See [`Magnitude::doubt`].
    pub error: f64,
    /// Whether every support vector counts as well.
    pub all_support: bool,
}

/// Entries of Kb known in float64, and the coefficients at which they hold.
#[derive(Clone, Default)]
pub(crate) struct Anchor {
    samples: Vec<u32>,
    fitted: Vec<f64>,
    coefficients: Vec<f64>,
}

impl Anchor {
    pub(super) fn len(&self) -> usize {
        self.samples.len()
    }

    /// The same for coefficients multiplied by `factor`.
    pub(super) fn scale(&mut self, factor: f64) {
        self.fitted.iter_mut().chain(&mut self.coefficients).for_each(|value| *value *= factor);
    }
}

impl ActiveSet<'_, '_> {
    pub(super) fn recall(&mut self, forget: bool, context: Context<'_>) -> Result<()> {
        if forget {
            self.anchor = Anchor::default();
        }
        let Anchor { samples, mut fitted, mut coefficients } = std::mem::take(&mut self.anchor);
        if !samples.is_empty() {
            coefficients.resize(self.coefficients.len(), 0.0);
            let moves = self.moves_since((0..).zip(coefficients));
            self.add_effect::<f64>(&moves, &samples, &mut fitted, context)?;
        }
        self.anchor.coefficients.clone_from(&self.coefficients);
        self.hold_exact(samples, fitted);
        Ok(())
    }

    /// No sample is set aside, and none has moved since [`recall`](Self::recall).
    pub(super) fn refine(&mut self, doubt: &Doubt, context: Context<'_>) -> Result<()> {
        let mut is_exact = vec![false; self.samples.len()];
        self.anchor.samples.iter().for_each(|&sample| is_exact[sample as usize] = true);
        let worst = doubt.levels.keys();
        let in_doubt = self.scan(context, |span| {
            let in_doubt = span.map(|position| (position, self.samples[position])).filter(
                |&(position, sample)| {
                    let error = doubt.error * self.sensitivity(sample);
                    let matters = self
                        .is_within(position, |side| f64::MAX.min(worst[side] + error))
                        || doubt.all_support && self.coefficients[sample as usize] != 0.0;
                    matters && !is_exact[sample as usize]
                },
            );
            in_doubt.map(|(_, sample)| sample).collect::<Vec<_>>()
        });
        self.recompute(in_doubt.concat(), context)
    }

    /// Computes these samples' Kb afresh in float64.
    pub(super) fn recompute(&mut self, mut samples: Vec<u32>, context: Context<'_>) -> Result<()> {
        if samples.is_empty() {
            return Ok(());
        }
        let fitted = self.afresh::<f64>(&mut samples, context)?;
        self.hold_exact(samples, fitted);
        Ok(())
    }

    /// These samples' Kb, past the cache. It reorders them.
    pub(super) fn afresh<T: Real>(
        &self,
        samples: &mut [u32],
        context: Context<'_>,
    ) -> Result<Vec<f64>> {
        // Support vectors come first: among themselves, symmetry halves the work.
        let is_zero = |sample: &u32| self.coefficients[*sample as usize] == 0.0;
        samples.sort_unstable();
        let (nonzero, zero): (Vec<u32>, Vec<u32>) =
            samples.iter().partition(|sample| !is_zero(sample));
        samples.copy_from_slice(&[nonzero, zero].concat());
        let by_pairs = self.profile().is_summed_by_pairs;
        let (supports, others) =
            samples.split_at(samples.partition_point(|sample| by_pairs && !is_zero(sample)));
        let from_zero = |sample: u32| (sample, 0.0);
        let own = self.moves_since(supports.iter().copied().map(from_zero));
        let mut own_samples = supports.iter().peekable();
        let rest = (0..self.rows.len() as u32)
            .filter(|sample| own_samples.next_if_eq(&sample).is_none() && !is_zero(sample));
        let rest = self.moves_since(rest.map(from_zero));
        let mut fitted = vec![0.0; samples.len()];
        let (own_len, rest_len) = (supports.len() as f64, rest.weights.len() as f64);
        let costs = [
            rest_len * samples.len() as f64,
            own_len * own_len / 2.0,
            own_len * others.len() as f64,
        ];
        let ends =
            [costs[0], costs[0] + costs[1]].map(|cost| cost / costs.iter().sum::<f64>().max(1.0));
        self.add_effect::<T>(&rest, samples, &mut fitted, context.part(0.0, ends[0]))?;
        let (for_supports, for_others) = fitted.split_at_mut(supports.len());
        let terms = (&self.rows_of(supports)[..], &own.weights[..]);
        self.gram().add_symmetric_sums::<T>(terms, for_supports, context.part(ends[0], ends[1]))?;
        self.add_effect::<T>(&own, others, for_others, context.part(ends[1], 1.0))?;
        Ok(fitted)
    }

    fn hold_exact(&mut self, samples: Vec<u32>, fitted: Vec<f64>) {
        for (&sample, &fitted) in samples.iter().zip(&fitted) {
            self.fitted[self.positions[sample as usize] as usize] = fitted;
        }
        self.anchor.samples.extend(samples);
        self.anchor.fitted.extend(fitted);
    }
}
