//! Divisions of the samples into a training set and a test set.

use crate::data::Index;
use crate::error::{Error, Result};
use crate::model::{Decoder, Scope};
use crate::train::{Dataset, Subproblem, TrainingSet, check_column};

/// One training set and its test set, as indices of samples.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Fold {
    /// The samples to evaluate.
    pub test: Vec<u32>,
    /// The samples to train on, each counted as often as it is listed; by default, all the others.
    pub train: Option<Vec<u32>>,
    /// Replaces [`Dataset::class_weights`] in this fold.
    pub class_weights: Option<Vec<f64>>,
}

impl Fold {
    /// The fold that trains on everything but `test`.
    pub fn testing(test: Vec<u32>) -> Self {
        Self { test, ..Self::default() }
    }

    pub(super) fn validate(&self, data: &Dataset<'_>, set: &TrainingSet) -> Result<()> {
        let count = data.samples.count();
        let mut indices = self.test.iter().chain(self.train.iter().flatten());
        if let Some(index) = indices.find(|&&index| index as usize >= count) {
            let flaw = format!(
                "a fold lists sample {index}, but there are only {count} samples; make the splits \
                 from this X"
            );
            return Err(Error::InvalidData(flaw));
        }
        self.class_weights.as_ref().map_or(Ok(()), |factors| {
            let classes = set.decoder.labels().len();
            let is_by_side = set.side_factors(factors).is_some() || classes == 0;
            let expected = if is_by_side { 2 * set.decoder.outputs() } else { classes };
            check_column("class_weight", factors, expected, 0.0)
        })
    }

    pub(super) fn weights<'a>(
        &'a self,
        data: &Dataset<'a>,
        set: &TrainingSet,
    ) -> Result<FoldWeights<'a>> {
        let mut own = vec![f64::from(self.train.is_none()); data.samples.count()];
        match &self.train {
            Some(train) => train.iter().for_each(|&sample| own[sample as usize] += 1.0),
            None => self.test.iter().for_each(|&sample| own[sample as usize] = 0.0),
        }
        own.iter_mut().zip(data.weights.unwrap_or_default()).for_each(|(own, given)| *own *= given);
        let mut weighted = own.clone();
        let factors = self.class_weights.as_deref().or(data.class_weights).unwrap_or_default();
        let sides = set
            .side_factors(factors)
            .filter(|_| !matches!(set.decoder, Decoder::MultiRegression(_)));
        let classes = if sides.is_some() { 0 } else { set.decoder.labels().len() };
        for (rows, &factor) in set.classes.iter().zip(factors).take(classes) {
            for row in rows {
                weighted[row.get()] *= factor;
                own[row.get()] *= f64::from(factor > 0.0);
            }
        }
        if weighted.iter().all(|&weight| weight == 0.0) {
            return Err(Error::InvalidData(
                "a fold is left with no training sample of positive weight; use more samples, or \
                 other folds"
                    .into(),
            ));
        }
        Ok(FoldWeights { own, weighted, sides })
    }
}

/// Each sample's weight in a fold.
pub(super) struct FoldWeights<'a> {
    pub own: Vec<f64>,
    /// The same times its class's factor.
    pub weighted: Vec<f64>,
    /// Instead of those, each output's factors for where its label is absent and present.
    sides: Option<&'a [[f64; 2]]>,
}

impl FoldWeights<'_> {
    /// A scope's subproblem on all the samples, with these weights.
    pub fn applied(&self, scope: Scope, whole: &Subproblem) -> Subproblem {
        let weights = whole.rows.iter().map(|row| self.weighted[row.get()]).collect();
        let mut subproblem = Subproblem { weights, ..whole.clone() };
        if let (Some(sides), Scope::Output(output)) = (self.sides, scope) {
            subproblem.weigh_sides(sides[output]);
        }
        subproblem
    }
}
