//! One output of a model, as a model of its own.

use super::{Calibration, Conventions, Model, ModelParts, Purpose, Sigmoid};
use crate::error::{Error, Result};

impl Model {
    /// One function of a model that [has outputs](Purpose::has_outputs), as if it had been trained
    /// alone: a regressor, or a classifier between the labels 0 for absent and 1 for present.
    pub fn output(&self, index: usize) -> Result<Self> {
        let whole = self.parts();
        let Some(terms) = self.0.functions.get(index).filter(|_| whole.purpose.has_outputs())
        else {
            return Err(Error::InvalidModel(format!("it has no output {index}")));
        };
        let is_regression = whole.purpose == Purpose::MultiRegress;
        // A pair's function is positive for its first class, whose vectors come first.
        let sign = if is_regression { 1.0 } else { -1.0 };
        let mut terms = terms.to_vec();
        terms.sort_by_key(|&(vector, b)| {
            (!is_regression && b > 0.0, whole.support[vector as usize])
        });
        let vectors = Vec::from_iter(terms.iter().map(|term| term.0));
        let absent = terms.iter().filter(|term| term.1 < 0.0).count();
        let parts = ModelParts {
            purpose: match is_regression {
                true => Purpose::Regress,
                false => Purpose::Classify {
                    labels: vec![0.0, 1.0],
                    counts: vec![absent, terms.len() - absent],
                },
            },
            support: vectors.iter().map(|&vector| whole.support[vector as usize]).collect(),
            vectors: whole.vectors.as_ref().map(|all| all.select_rows(&vectors)).transpose()?,
            coefficients: terms.iter().map(|term| sign * term.1).collect(),
            intercepts: vec![sign * whole.intercepts[index]],
            calibration: match &whole.calibration {
                Some(Calibration::Sigmoids(all)) => {
                    Some(Calibration::Sigmoids(vec![Sigmoid { b: -all[index].b, ..all[index] }]))
                }
                Some(Calibration::NoiseScales(all)) => Some(Calibration::NoiseScale(all[index])),
                _ => None,
            },
            ..*whole
        };
        Self::new(parts)?
            .with_conventions(Conventions { precedence: Vec::new(), ..*self.conventions() })
    }
}
