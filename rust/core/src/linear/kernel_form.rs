//! A linear model as a model with the linear kernel, whose vectors are its weights. Files, exports
//! and the commands then serve both kinds alike.

use super::LinearModel;
use crate::data::Matrix;
use crate::error::{Error, Result};
use crate::kernel::{Kernel, KernelKind};
use crate::model::{Calibration, Conventions, Model, ModelParts, Purpose, Rules};
use crate::runtime::{Execution, memory};

/// The kernel form has a square table of coefficients: 512 MiB of them at this size.
const MAX_FUNCTIONS: usize = 8192;

impl LinearModel<'_> {
    /// The same decision functions, with one vector for each.
    pub fn to_model(&self) -> Result<Model> {
        self.validate()?;
        let (functions, features) = (self.functions(), self.features());
        if functions > MAX_FUNCTIONS {
            return Err(Error::TooLarge(format!(
                "a model file holds at most {MAX_FUNCTIONS} linear functions, and this model has \
                 {functions}; pickle it instead"
            )));
        }
        let mut vectors = memory::with_capacity::<f64>(self.weights.len())?;
        let mut coefficients = memory::zeros(functions * functions)?;
        for function in 0..functions {
            vectors.extend(self.weights.iter().skip(function).step_by(functions));
            coefficients[function * (functions + 1)] = 1.0;
        }
        let purpose = match *self.labels {
            [] if self.is_multilabel => Purpose::Multilabel,
            [] if functions > 1 => Purpose::MultiRegress,
            [] => Purpose::Regress,
            // A pair's function is positive for its first class.
            [first, second] => {
                Purpose::Classify { labels: vec![second, first], counts: vec![1, 0] }
            }
            _ => Purpose::OneVsRest { labels: self.labels.clone(), counts: vec![1; functions] },
        };
        let model = Model::new(ModelParts {
            kernel: Kernel { kind: KernelKind::Linear, gamma: 1.0, coef0: 0.0, degree: 1 },
            purpose,
            features,
            support: (0..functions as u32).collect(),
            vectors: Some(Matrix::dense(functions, features, vectors)?),
            coefficients,
            intercepts: self.intercepts.to_vec(),
            calibration: (!self.sigmoids.is_empty())
                .then(|| Calibration::Sigmoids(self.sigmoids.clone())),
        })?;
        // By svmrs's own rules, the second of two classes would get no probability, having no vector.
        model.with_conventions(Conventions { rules: Rules::Libsvm, ..Conventions::default() })
    }

    /// The weights of a model with the linear kernel, unless it votes among pairs of classes.
    pub fn from_model(model: &Model) -> Result<LinearModel<'static>> {
        let model = match &model.parts().purpose {
            Purpose::Classify { labels, .. } if labels.len() == 2 => {
                model.with_class_order(&model.conventions().class_order(2))?
            }
            Purpose::Classify { .. } | Purpose::DetectNovelty => {
                return Err(Error::InvalidModel(
                    "it is a kind of model that LinearSVC and LinearSVR cannot represent".into(),
                ));
            }
            _ => model.clone(),
        };
        let (parts, vectors) = (model.parts(), model.weights(Execution::default())?);
        let (functions, mut row) = (parts.intercepts.len(), Vec::new());
        let mut weights = memory::zeros(functions.saturating_mul(parts.features))?;
        for function in 0..functions {
            let places = weights.iter_mut().skip(function).step_by(functions);
            places.zip(vectors.whole_row(function, &mut row)).for_each(|(out, &it)| *out = it);
        }
        let mut labels = parts.labels().to_vec();
        if functions == 1 {
            labels.reverse();
        }
        Ok(LinearModel {
            weights: weights.into(),
            intercepts: parts.intercepts.clone().into(),
            labels,
            is_multilabel: parts.purpose == Purpose::Multilabel,
            sigmoids: match &parts.calibration {
                Some(Calibration::Sigmoids(all)) => all.clone(),
                _ => Vec::new(),
            },
        })
    }
}
