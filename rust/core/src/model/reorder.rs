//! The same classifier with its classes in another order, or under other labels.

use super::conventions::inverse;
use super::{
    Calibration, Conventions, DecisionFunctions, Model, ModelParts, Purpose, Sigmoid, pair_index,
    pairs,
};
use crate::data::Matrix;
use crate::error::{Error, Result};
use crate::runtime::memory::{self, Reserve};

impl Model {
    /// The same model with a new label for each class.
    pub fn with_labels(&self, labels: Vec<f64>) -> Result<Self> {
        if labels == self.parts().labels() {
            return Ok(self.clone());
        }
        let old = self.parts();
        let _reserve = Reserve::hold(size_of::<Sigmoid>() * old.intercepts.len())?;
        let mut parts = ModelParts {
            calibration: old.calibration.clone(),
            purpose: old.purpose.clone(),
            support: memory::copied(&old.support)?,
            vectors: old.vectors.as_ref().map(Matrix::try_to_owned).transpose()?,
            coefficients: memory::copied(&old.coefficients)?,
            intercepts: memory::copied(&old.intercepts)?,
            ..*old
        };
        let (Purpose::Classify { labels: old, .. } | Purpose::OneVsRest { labels: old, .. }) =
            &mut parts.purpose
        else {
            return Err(Error::InvalidModel("only a classifier has labels".into()));
        };
        *old = labels;
        Self::new(parts)?.with_conventions(self.conventions().clone())
    }

    /// The model whose class i is class `order[i]` of this one. It predicts the same, ties included.
    pub(crate) fn with_class_order(&self, order: &[usize]) -> Result<Self> {
        let parts = self.parts();
        let Purpose::Classify { labels, counts } = &parts.purpose else { return Ok(self.clone()) };
        if order.is_sorted() {
            return Ok(self.clone());
        }
        let _reserve = Reserve::hold(64 * (parts.support.len() + parts.intercepts.len()))?;
        let by_class = parts.vectors_by_class();
        let old_vectors: Vec<usize> =
            order.iter().flat_map(|&class| by_class[class].clone()).collect();
        let (new_vectors, mut functions) = (inverse(&old_vectors), DecisionFunctions::default());
        for (pair, sign) in reordered_pairs(order) {
            let terms = self.0.functions.get(pair).unwrap_or_default().iter();
            functions
                .push(terms.map(|&(vector, b)| (new_vectors[vector as usize] as u32, sign * b)))?;
            Reserve::check()?;
        }
        let vectors: Vec<u32> = old_vectors.into_iter().map(|vector| vector as u32).collect();
        // Swapping a pair negates f, and 1 - sigmoid(a f + b) = sigmoid(a (-f) - b).
        let calibration = match &parts.calibration {
            Some(Calibration::Sigmoids(all)) => Some(Calibration::Sigmoids(
                reordered_pairs(order)
                    .map(|(pair, sign)| Sigmoid { a: all[pair].a, b: sign * all[pair].b })
                    .collect(),
            )),
            other => other.clone(),
        };
        let intercepts =
            reordered_pairs(order).map(|(pair, sign)| sign * parts.intercepts[pair]).collect();
        let reordered = ModelParts {
            purpose: Purpose::Classify {
                labels: order.iter().map(|&class| labels[class]).collect(),
                counts: order.iter().map(|&class| counts[class]).collect(),
            },
            support: vectors.iter().map(|&vector| parts.support[vector as usize]).collect(),
            vectors: parts
                .vectors
                .as_ref()
                .map(|matrix| matrix.select_rows(&vectors))
                .transpose()?,
            coefficients: Vec::new(),
            intercepts,
            calibration,
            ..*parts
        };
        let (places, old) = (inverse(order), self.conventions());
        let precedence = old.class_order(order.len()).iter().map(|&class| places[class]).collect();
        Self::of_functions(reordered, functions)?
            .with_conventions(Conventions { precedence, ..*old })
    }
}

/// For each pair of classes in this order: its decision function, and -1 if the two are swapped.
pub(crate) fn reordered_pairs(order: &[usize]) -> impl Iterator<Item = (usize, f64)> {
    pairs(order.len()).map(|(i, j)| {
        (pair_index(order[i], order[j], order.len()), if order[i] < order[j] { 1.0 } else { -1.0 })
    })
}
