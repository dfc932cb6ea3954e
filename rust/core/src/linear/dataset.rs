//! The training data of a linear fit, checked, and its decision functions.

use super::problem::{Goal, Problem};
use super::{LinearParams, Loss};
use crate::data::Matrix;
use crate::error::{Error, Result};
use crate::train::check_column;

/// One-vs-rest reads all rows for each class, so more than this is surely a quantity by mistake.
const MAX_CLASSES: usize = 1 << 16;
/// The most weights in a model: 16 GiB of them.
const MAX_WEIGHTS: usize = 1 << 31;

/// Samples with their targets and weights.
#[derive(Clone, Copy)]
pub struct Dataset<'a> {
    /// The samples.
    pub samples: &'a Matrix<'a>,
    /// Class labels or regression targets. Several outputs come one whole output after another.
    pub targets: &'a [f64],
    /// The number of regression targets for each sample, or of labels that are each 0 or 1. `None`
    /// stands for one target, or for classes that exclude each other.
    pub outputs: Option<usize>,
    /// Weight k counts a sample k times, and 0 leaves it out. None is negative.
    pub weights: Option<&'a [f64]>,
    /// A factor on the cost of each class, by increasing label. With several outputs, the factors
    /// of 0 and of 1 for each in turn. As in LIBLINEAR, one-vs-rest applies a class's factor only
    /// in that class's own function.
    pub class_weights: Option<&'a [f64]>,
}

fn invalid<T>(message: impl Into<String>) -> Result<T> {
    Err(Error::InvalidData(message.into()))
}

impl<'a> Dataset<'a> {
    /// An unweighted training set with one output.
    pub fn new(samples: &'a Matrix<'a>, targets: &'a [f64]) -> Self {
        Self { samples, targets, outputs: None, weights: None, class_weights: None }
    }

    /// Checks all but the samples' values. Returns the classes, if they exclude each other.
    pub(super) fn check(&self, params: &LinearParams) -> Result<Vec<f64>> {
        let (rows, outputs) = (self.samples.rows(), self.outputs.unwrap_or(1));
        if rows == 0 || outputs == 0 {
            return invalid(
                "X has no samples, or y has no columns; at least one of each is needed",
            );
        }
        check_column("y", self.targets, rows.saturating_mul(outputs), f64::MIN)?;
        let labels = match (params.loss, self.outputs) {
            (loss, _) if loss.epsilon().is_some() => Vec::new(),
            (_, None) => distinct(self.targets)?,
            (Loss::CrammerSinger, _) => {
                return invalid(
                    "multi_class='crammer_singer' needs one class for each sample; for several \
                     labels, use multi_class='ovr'",
                );
            }
            _ if self.targets.iter().all(|&label| label == 0.0 || label == 1.0) => Vec::new(),
            _ => return invalid("with several labels for each sample, y must hold only 0 and 1"),
        };
        let functions = self.functions(&labels);
        if functions.saturating_mul(self.samples.columns()) > MAX_WEIGHTS {
            return Err(Error::TooLarge(format!(
                "{functions} functions of {} features are past the limit of 2^31 weights; drop the \
                 unused features, or hash them into fewer",
                self.samples.columns()
            )));
        }
        self.check_weights(&labels, params)?;
        if !labels.is_empty() && self.have_weight(&labels).iter().filter(|&&has| has).count() < 2 {
            return invalid(
                "y has only one class with positive weight; classification needs at least 2 classes",
            );
        }
        Ok(labels)
    }

    pub(super) fn check_weights(&self, labels: &[f64], params: &LinearParams) -> Result<()> {
        if let Some(factors) = self.class_weights.filter(|_| params.loss.epsilon().is_none()) {
            let count = self.outputs.map_or(labels.len(), |outputs| 2 * outputs);
            check_column("class_weight", factors, count, 0.0)?;
        }
        let Some(weights) = self.weights else { return Ok(()) };
        check_column("sample_weight", weights, self.samples.rows(), 0.0)?;
        match weights.iter().any(|&weight| weight > 0.0) {
            true => Ok(()),
            false => {
                invalid("all sample weights are zero or negative; at least one must be positive")
            }
        }
    }

    pub(super) fn class_weight(&self, class: usize) -> f64 {
        self.class_weights.map_or(1.0, |factors| factors[class])
    }

    /// Whether each class has any.
    pub(super) fn have_weight(&self, labels: &[f64]) -> Vec<bool> {
        let mut found = vec![self.weights.is_none(); labels.len()];
        for (&weight, &target) in self.weights.unwrap_or_default().iter().zip(self.targets) {
            found[labels.partition_point(|&label| label < target)] |= weight > 0.0;
        }
        (0..labels.len()).map(|class| found[class] && self.class_weight(class) > 0.0).collect()
    }

    /// The number of decision functions in the model.
    pub(super) fn functions(&self, labels: &[f64]) -> usize {
        if labels.len() > 2 { labels.len() } else { self.outputs.unwrap_or(1) }
    }

    /// Those that are trained. A class without weight has none, unless there are only two classes.
    pub(super) fn present_functions(&self, labels: &[f64]) -> Vec<usize> {
        let have_weight = if labels.len() > 2 { self.have_weight(labels) } else { Vec::new() };
        (0..self.functions(labels)).filter(|&at| have_weight.get(at) != Some(&false)).collect()
    }

    /// The problem of one function. With two classes, it is positive for the second.
    pub(super) fn problem(
        &self,
        function: usize,
        labels: &[f64],
        params: &LinearParams,
    ) -> Problem<'a> {
        let pair = |first| [self.class_weight(first), self.class_weight(first + 1)];
        let goal = match (params.loss.epsilon(), labels) {
            (Some(epsilon), _) => Goal::Tube { epsilon },
            (None, []) => Goal::Class { label: 1.0, factors: pair(2 * function) },
            (None, &[_, label]) => Goal::Class { label, factors: pair(0) },
            (None, _) => {
                Goal::Class { label: labels[function], factors: [1.0, self.class_weight(function)] }
            }
        };
        let rows = self.samples.rows();
        let targets = &self.targets[self.outputs.map_or(0, |_| function * rows)..][..rows];
        let (c, is_squared) = (params.c, params.loss.is_squared());
        Problem { targets, weights: self.weights, goal, c, is_squared, clearance: 0.0 }
    }
}

/// The distinct labels in increasing order. Sorting them all would take as long as a Newton step.
fn distinct(targets: &[f64]) -> Result<Vec<f64>> {
    let mut labels: Vec<f64> = Vec::new();
    for &target in targets {
        let place = labels.partition_point(|&label| label < target);
        if labels.get(place) == Some(&target) {
            continue;
        }
        if labels.len() == MAX_CLASSES {
            return Err(Error::TooLarge(format!(
                "y has over {MAX_CLASSES} classes, which is the limit; if y is a continuous \
                 target, use regression"
            )));
        }
        labels.insert(place, target);
    }
    Ok(labels)
}
