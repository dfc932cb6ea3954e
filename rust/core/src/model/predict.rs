//! What a model says of new samples, derived from their decision values.

use super::evaluate::{Decisions, Evaluator};
use super::probability::{couple, inlier_probability};
use super::{Calibration, Model, Purpose, get_or_build, pairs};
use crate::data::Samples;
use crate::error::{Error, Result};
use crate::runtime::Execution;

/// What to compute for each sample.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Output {
    /// Its class label, its regression value, or +1 for an inlier and -1 for an outlier.
    Prediction,
    /// The value of each decision function.
    Decisions,
    /// Each class's votes, plus less than a third of a vote for its summed decision values.
    ClassScores,
    /// Each class's probability; in novelty detection, the outlier's and then the inlier's.
    Probabilities,
}

impl Model {
    /// Each sample's [`Output::Prediction`], on every core.
    pub fn predict<'a>(&self, samples: impl Into<Samples<'a>>) -> Result<Vec<f64>> {
        self.apply(samples.into(), Output::Prediction, Execution::default())
    }

    /// The number of values that `output` has for each sample.
    pub fn output_width(&self, output: Output) -> usize {
        match output {
            Output::Prediction => 1,
            Output::Decisions => self.parts().intercepts.len(),
            Output::ClassScores | Output::Probabilities => self.parts().classes(),
        }
    }

    /// Each sample's `output` in turn. A sample's result does not depend on the others.
    pub fn apply(
        &self,
        samples: Samples<'_>,
        output: Output,
        execution: Execution<'_>,
    ) -> Result<Vec<f64>> {
        let parts = self.parts();
        let cycles = match samples {
            Samples::Matrix(matrix) if matrix.columns() != parts.features => {
                let (given, expected) = (matrix.columns(), parts.features);
                return Err(Error::InvalidData(format!(
                    "X has {given} features, but the model is expecting {expected} features as input"
                )));
            }
            Samples::Matrix(matrix) => Evaluator::cost(parts, matrix),
            // Work estimated at nothing stays on the calling thread.
            Samples::Callback(_) => 0.0,
        };
        let has_probabilities = matches!(
            parts.calibration,
            Some(Calibration::Sigmoids(_) | Calibration::DensityMarks(_))
        );
        if output == Output::Probabilities && !has_probabilities {
            return Err(Error::InvalidModel(
                "it has no class probabilities; train a classifier with probability on".into(),
            ));
        }
        let (width, live) = (self.output_width(output), self.live_classes());
        let finish = |decisions: Decisions<'_>, out: &mut [f64]| match (output, &parts.calibration)
        {
            (Output::Prediction, _) => out[0] = self.decide(&decisions).unwrap_or(f64::NAN),
            (Output::Decisions, _) => out.copy_from_slice(decisions.values),
            (Output::ClassScores, _) => class_scores(decisions.values, out),
            (_, Some(Calibration::Sigmoids(sigmoids))) => {
                couple(sigmoids, decisions.values, &live, out)
            }
            (_, Some(Calibration::DensityMarks(marks))) => {
                out[1] = inlier_probability(marks, decisions.values[0]);
                out[0] = 1.0 - out[1];
            }
            _ => {}
        };
        execution.run(cycles, |context| {
            let evaluator = get_or_build(&self.0.evaluator, || Evaluator::new(parts, context))?;
            let all: Vec<u32> = (0..samples.count() as u32).collect();
            let only_signs_matter =
                output == Output::Prediction && parts.purpose != Purpose::Regress;
            if !(only_signs_matter && evaluator.suits_float32) {
                return evaluator.map::<f64>(parts, (samples, &all), width, &finish, context);
            }
            // Float32 settles most labels. Those that its rounding could change are redone.
            let mut labels = evaluator.map::<f32>(parts, (samples, &all), 1, &finish, context)?;
            let doubtful: Vec<u32> =
                all.into_iter().filter(|&row| labels[row as usize].is_nan()).collect();
            let redone = evaluator.map::<f64>(parts, (samples, &doubtful), 1, &finish, context)?;
            doubtful.into_iter().zip(redone).for_each(|(row, label)| labels[row as usize] = label);
            Ok(labels)
        })
    }

    /// The classes that had weight in training, and so have support vectors.
    fn live_classes(&self) -> Vec<usize> {
        let Purpose::Classify { counts, .. } = &self.parts().purpose else { return Vec::new() };
        let none_has_any = self.parts().support.is_empty();
        (0..counts.len()).filter(|&class| counts[class] > 0 || none_has_any).collect()
    }

    /// The prediction, unless the decision values' errors could change it.
    fn decide(&self, decisions: &Decisions<'_>) -> Option<f64> {
        let labels = match &self.parts().purpose {
            Purpose::Regress => return Some(decisions.values[0]),
            Purpose::DetectNovelty => {
                return decisions.has_sure_sign(0).then_some(if decisions.values[0] < 0.0 {
                    -1.0
                } else {
                    1.0
                });
            }
            Purpose::Classify { labels, .. } => labels,
        };
        // Each class's sure votes, and the further ones that it might get.
        let mut votes = vec![(0u32, 0u32); labels.len()];
        for (pair, (first, second)) in pairs(labels.len()).enumerate() {
            if decisions.has_sure_sign(pair) {
                let first_wins = u32::from(decisions.values[pair] > 0.0);
                votes[first].0 += first_wins;
                votes[second].0 += 1 - first_wins;
            } else {
                votes[first].1 += 1;
                votes[second].1 += 1;
            }
        }
        let standing = |class: usize, votes: u32| (votes, std::cmp::Reverse(class));
        let winner = (0..labels.len()).max_by_key(|&class| standing(class, votes[class].0))?;
        let is_beaten = |class: usize| {
            standing(class, votes[class].0 + votes[class].1) < standing(winner, votes[winner].0)
        };
        (0..labels.len()).all(|class| class == winner || is_beaten(class)).then_some(labels[winner])
    }
}

/// scikit-learn's one-vs-rest scores.
fn class_scores(values: &[f64], out: &mut [f64]) {
    let mut confidence = vec![0.0; out.len()];
    for ((first, second), &value) in pairs(out.len()).zip(values) {
        out[if value < 0.0 { second } else { first }] += 1.0;
        confidence[first] += value;
        confidence[second] -= value;
    }
    for (score, sum) in out.iter_mut().zip(confidence) {
        *score += sum / (3.0 * (sum.abs() + 1.0));
    }
}
