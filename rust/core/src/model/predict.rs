//! What a model says of new samples, derived from their decision values.

use super::conventions::fold_beyond;
use super::evaluate::{Decisions, Evaluator};
use super::probability::{by_output, couple, inlier_probability};
use super::sign_bounds::SignBounds;
use super::{Calibration, Model, Purpose, Rules, class_scores, get_or_build};
use crate::data::{Layout, Matrix, Samples};
use crate::error::{Error, Result};
use crate::kernel::with_element;
use crate::runtime::memory::Reserve;
use crate::runtime::{Execution, Precision};

/// What to compute for each sample.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Output {
    /// Its class label, its regression value, or +1 for an inlier and -1 for an outlier. With
    /// several targets it has a value for each, and with several labels 1 or 0 for each.
    Prediction,
    /// The value of each decision function.
    Decisions,
    /// Each class's votes, plus less than a third of a vote for its summed decision values. A
    /// model that [has outputs](Purpose::has_outputs) gives its decision values.
    ClassScores,
    /// Each class's or label's probability; in novelty detection, the outlier's and then the inlier's.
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
            Output::Prediction => self.decoder().width(),
            Output::ClassScores | Output::Probabilities if !self.decoder().has_outputs() => {
                self.parts().classes()
            }
            _ => self.parts().intercepts.len(),
        }
    }

    /// Each sample's `output` in turn. A sample's result does not depend on the others.
    pub fn apply(
        &self,
        samples: Samples<'_>,
        output: Output,
        execution: Execution<'_>,
    ) -> Result<Vec<f64>> {
        let (parts, conventions) = (self.parts(), self.conventions());
        let vectors = parts.vectors.as_ref().map_or(0, Matrix::scratch_bytes);
        let for_model = vectors + 64 * (parts.support.len() + parts.intercepts.len());
        let _reserves = (samples.reserve(32)?, Reserve::hold(for_model)?);
        let narrowed = match samples {
            Samples::Matrix(matrix) => self.narrowed(matrix)?,
            Samples::Callback(_) => None,
        };
        let samples = narrowed.as_ref().map_or(samples, Samples::Matrix);
        let cycles = match samples {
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
                "it has no class probabilities; fit a classifier with probability=True".into(),
            ));
        }
        let order = conventions.class_order(parts.labels().len());
        let width = self.output_width(output);
        let live = self.live_classes(order);
        let has_outputs = parts.purpose.has_outputs();
        let finish = |decisions: Decisions<'_>, out: &mut [f64]| match (output, &parts.calibration)
        {
            (Output::Prediction, _) => {
                self.decoder().decode_if_sure(decisions.values, |at| decisions.error(at), out)
            }
            (Output::Decisions, _) => out.copy_from_slice(decisions.values),
            (Output::ClassScores, _) if has_outputs => out.copy_from_slice(decisions.values),
            (Output::ClassScores, _) => class_scores(decisions.values, out),
            (_, Some(Calibration::Sigmoids(sigmoids))) if has_outputs => {
                by_output(sigmoids, decisions.values, parts.purpose != Purpose::Multilabel, out)
            }
            (_, Some(Calibration::Sigmoids(sigmoids))) => {
                couple(sigmoids, decisions.values, &live, conventions.rules, out)
            }
            (_, Some(Calibration::DensityMarks(marks))) => {
                out[1] = inlier_probability(marks, decisions.values[0]);
                out[0] = 1.0 - out[1];
            }
            _ => {}
        };
        let is_real = matches!(parts.purpose, Purpose::Regress | Purpose::MultiRegress);
        let wants_labels = output == Output::Prediction && !is_real;
        execution.run(cycles, |context| {
            if let (Samples::Matrix(matrix), true) = (samples, wants_labels)
                && let Some(labels) = self.first_labels(matrix, context)?
            {
                return Ok(labels);
            }
            let evaluator = get_or_build(&self.0.evaluator, || {
                Evaluator::new(parts, &self.0.functions, conventions.any_width, context)
            })?;
            let mut listed: Vec<u32> = (0..samples.count() as u32).collect();
            let model = (parts, &*self.0.functions);
            let bounds = match wants_labels {
                true => evaluator.sign_bounds(model, listed.len(), context)?,
                false => None,
            };
            let Some(SignBounds { precisions, factors }) = bounds else {
                return evaluator.map::<f64>(parts, (samples, &listed), (width, &[]), &finish, context);
            };
            // Each precision settles the labels that its rounding could not change.
            let mut labels = Vec::new();
            for &precision in precisions.iter().chain(&[Precision::F64]) {
                let (given, output) = ((samples, &listed[..]), (width, &factors[..]));
                let found =
                    with_element!(precision, E => evaluator.map::<E>(parts, given, output, &finish, context))?;
                context.record(["labels_in_int16", "labels_in_float32", "labels_in_float64"][precision as usize]);
                if labels.is_empty() {
                    labels = found;
                } else {
                    for (&row, own) in listed.iter().zip(found.chunks(width)) {
                        labels[row as usize * width..][..width].copy_from_slice(own);
                    }
                }
                listed.retain(|&row| labels[row as usize * width].is_nan());
                if listed.is_empty() {
                    break;
                }
            }
            Ok(labels)
        })
    }

    /// Checks the samples' width, and returns a stand-in for them if the model is narrower.
    fn narrowed(&self, matrix: &Matrix<'_>) -> Result<Option<Matrix<'static>>> {
        let (given, expected) = (matrix.columns(), self.parts().features);
        let has_vectors = self.parts().vectors.is_some();
        let implies_zeros = has_vectors || matches!(matrix.layout(), Layout::Csr { .. });
        if given != expected
            && !(self.conventions().any_width && (given > expected || implies_zeros))
        {
            return Err(Error::InvalidData(format!(
                "X has {given} features, but the model is expecting {expected} features as input"
            )));
        }
        (has_vectors && given > expected)
            .then(|| fold_beyond(matrix, expected, &self.parts().kernel))
            .transpose()
    }

    /// Those of `classes` that had weight in training, and so have support vectors.
    fn live_classes(&self, classes: Vec<usize>) -> Vec<usize> {
        let Purpose::Classify { counts, .. } = &self.parts().purpose else { return Vec::new() };
        let all = self.parts().support.is_empty() || self.conventions().rules != Rules::Svmrs;
        classes.into_iter().filter(|&class| counts[class] > 0 || all).collect()
    }
}

#[cfg(test)]
mod tests {
    use crate::{Dataset, Execution, Matrix, Output, Params, SimdLevel};

    #[test]
    fn a_model_predicts_alike_at_one_simd_level_after_another() {
        let mut random = fastrand::Rng::with_seed(0);
        let values: Vec<f64> = (0..600 * 5).map(|_| random.f64() - 0.5).collect();
        let labels: Vec<f64> = values.chunks(5).map(|x| x.iter().sum::<f64>().signum()).collect();
        let matrix = Matrix::dense(600, 5, &values[..]).unwrap();
        let model = Params::default().fit(&Dataset::new(&matrix, &labels)).unwrap().model;
        for output in [Output::Decisions, Output::Prediction] {
            let apply = |simd| {
                let execution = Execution { simd: Some(simd), ..Execution::default() };
                model.apply((&matrix).into(), output, execution).unwrap()
            };
            let results: Vec<_> = SimdLevel::with_every_shape().into_iter().map(apply).collect();
            for [first, next] in results.array_windows() {
                assert!(first.iter().zip(next).all(|(a, b)| (a - b).abs() < 1e-10));
            }
        }
    }
}
