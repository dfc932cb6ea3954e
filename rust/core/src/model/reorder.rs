//! The same classifier with its classes in another order, or under other labels.

use super::{Calibration, Conventions, Model, ModelParts, Purpose, Sigmoid, pair_index, pairs};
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
        let Purpose::Classify { labels: old, .. } = &mut parts.purpose else {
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
        let members: Vec<_> = order.iter().map(|&class| parts.members(class)).collect();
        let vectors: Vec<u32> = members.iter().cloned().flatten().map(|v| v as u32).collect();
        let line_against = |own: usize, other: usize| other - usize::from(other > own);
        let mut coefficients = memory::with_capacity(parts.coefficients.len())?;
        Reserve::check()?;
        for line in 0..order.len() - 1 {
            for (own, members) in members.iter().enumerate() {
                let other = line + usize::from(line >= own);
                let sign = if (own < other) == (order[own] < order[other]) { 1.0 } else { -1.0 };
                let old = line_against(order[own], order[other]) * vectors.len();
                coefficients.extend(members.clone().map(|v| sign * parts.coefficients[old + v]));
            }
        }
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
            coefficients,
            intercepts,
            calibration,
            ..*parts
        };
        let (places, old) = (inverse(order), self.conventions());
        let precedence = old.class_order(order.len()).iter().map(|&class| places[class]).collect();
        Self::new(reordered)?.with_conventions(Conventions { precedence, ..*old })
    }
}

/// For each pair of classes in this order: its decision function, and -1 if the two are swapped.
pub(crate) fn reordered_pairs(order: &[usize]) -> impl Iterator<Item = (usize, f64)> {
    pairs(order.len()).map(|(i, j)| {
        (pair_index(order[i], order[j], order.len()), if order[i] < order[j] { 1.0 } else { -1.0 })
    })
}

/// Each item's place in a permutation.
pub(super) fn inverse(order: &[usize]) -> Vec<usize> {
    let mut places = vec![0; order.len()];
    order.iter().enumerate().for_each(|(place, &item)| places[item] = place);
    places
}
