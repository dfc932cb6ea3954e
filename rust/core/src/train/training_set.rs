//! The caller's training data, checked, and its division into subproblems.

use typed_index_collections::TiVec;

use super::{Formulation, Subproblem};
use crate::data::{Index, Row, SampleId, Samples};
use crate::error::{Error, Result};
use crate::model::{Decoder, Scope};
use crate::runtime::memory::Reserve;

/// One-vs-one needs a problem for each pair of classes.
const MAX_CLASSES: usize = 4096;
/// It also needs a coefficient for each support vector and each other class: 16 GiB of them.
const MAX_COEFFICIENTS: usize = 1 << 31;
/// A bound on the bytes that training keeps for each sample, and for each pair of classes.
pub(crate) const STATE_BYTES: usize = 512;

/// Samples with their targets and weights.
#[derive(Clone, Copy)]
pub struct Dataset<'a> {
    /// The samples.
    pub samples: Samples<'a>,
    /// Class labels or regression targets. One-class training ignores them.
    pub targets: &'a [f64],
    /// Weight k counts a sample k times, and 0 leaves it out. None is negative.
    pub weights: Option<&'a [f64]>,
    /// A factor on the weights of each class, by increasing label.
    pub class_weights: Option<&'a [f64]>,
}

impl<'a> Dataset<'a> {
    /// An unweighted training set.
    pub fn new(samples: impl Into<Samples<'a>>, targets: &'a [f64]) -> Self {
        Self { samples: samples.into(), targets, weights: None, class_weights: None }
    }
}

/// The checked training set. Its rows are the samples that have weight, in the caller's order.
pub(crate) struct TrainingSet {
    pub ids: TiVec<Row, SampleId>,
    /// Each row's own weight, and the same times its class's factor.
    pub own_weights: TiVec<Row, f64>,
    weights: TiVec<Row, f64>,
    targets: TiVec<Row, f64>,
    /// Each class's rows. Outside classification, one class has them all.
    pub classes: Vec<Vec<Row>>,
    pub decoder: Decoder,
    _reserves: [Reserve; 2],
}

fn invalid<T>(message: impl Into<String>) -> Result<T> {
    Err(Error::InvalidData(message.into()))
}

pub(crate) fn check_column(name: &str, values: &[f64], expected: usize, least: f64) -> Result<()> {
    if values.len() != expected {
        return invalid(format!("{name} has {} values, where {expected} are needed", values.len()));
    }
    match values.iter().position(|value| !(value.is_finite() && *value >= least)) {
        None => Ok(()),
        Some(index) => {
            let flaw = match values[index] {
                value if value.is_nan() => "NaN",
                value if value.is_infinite() => "infinity",
                _ => "a negative value",
            };
            invalid(format!("{name} contains {flaw} at index {index}; correct or drop it"))
        }
    }
}

impl TrainingSet {
    pub fn new(data: &Dataset<'_>, formulation: Formulation) -> Result<Self> {
        let count = data.samples.count();
        if count == 0 {
            return invalid("X has no samples; at least one is needed");
        }
        let for_samples = data.samples.reserve(STATE_BYTES)?;
        let is_one_class = matches!(formulation, Formulation::OneClass { .. });
        let targets = if is_one_class { &vec![0.0; count] } else { data.targets };
        check_column("y", targets, count, f64::MIN)?;
        data.weights
            .map_or(Ok(()), |weights| check_column("sample_weight", weights, count, 0.0))?;
        let decoder = formulation.decoder(if formulation.is_classifier() {
            labels(data)?
        } else {
            Vec::new()
        });
        let factors = data.class_weights.filter(|_| formulation.is_classifier());
        let labels = decoder.labels();
        let _reserves = [for_samples, Reserve::hold(labels.len().pow(2) / 2 * STATE_BYTES)?];
        let (mut classes, mut rows) =
            (vec![Vec::new(); labels.len().max(1)], TiVec::<Row, _>::new());
        for (id, &target) in SampleId::all(count).zip(targets) {
            let class = labels.partition_point(|&label| label < target);
            let own = data.weights.map_or(1.0, |weights| weights[id.get()]);
            let weight = factors.map_or(1.0, |factors| factors[class]) * own;
            if weight > 0.0 {
                classes[class].push(rows.push_and_get_key((id, own, weight, target)));
            }
        }
        if rows.is_empty() {
            return invalid(
                "all sample weights are zero or negative; at least one must be positive",
            );
        }
        let (ids, own_weights, weights, targets) = rows.into_iter().collect();
        let set = Self { ids, own_weights, weights, targets, classes, decoder, _reserves };
        if formulation.is_classifier() {
            let totals: Vec<f64> =
                set.class_totals().into_iter().filter(|&total| total > 0.0).collect();
            if totals.len() < 2 {
                return invalid(
                    "y has only one class with positive weight; classification needs at least 2 classes",
                );
            }
            formulation.check_feasible(&totals)?;
        }
        Ok(set)
    }

    /// Checks the data, and makes sample i row i with weight 1: folds bring their own weights.
    pub fn unweighted(data: &Dataset<'_>, formulation: Formulation) -> Result<Self> {
        Self::new(data, formulation)?;
        let plain =
            if formulation.is_classifier() { Formulation::Svc { c: 1.0 } } else { formulation };
        Self::new(&Dataset::new(data.samples, data.targets), plain)
    }

    /// Each class's weight.
    pub fn class_totals(&self) -> Vec<f64> {
        self.classes.iter().map(|rows| rows.iter().map(|&row| self.weights[row]).sum()).collect()
    }

    /// The own weight of each of the caller's `count` samples, or 0 if it is left out.
    pub fn weights_by_sample(&self, count: usize) -> Vec<f64> {
        let mut weights = vec![0.0; count];
        self.ids.iter().zip(&self.own_weights).for_each(|(id, &weight)| weights[id.get()] = weight);
        weights
    }

    /// Rough processor cycles for one fit.
    pub fn fit_cycles(&self, samples: Samples<'_>) -> f64 {
        let rows = self.ids.len() as f64;
        match samples {
            Samples::Matrix(matrix) => {
                let stored = matrix.stored() as f64;
                rows * (4.0 * rows + stored / 8.0) + 4.0 * stored
            }
            // Work estimated at nothing stays on the calling thread.
            Samples::Callback(_) => 0.0,
        }
    }

    /// The number of samples in a scope.
    pub fn scope_len(&self, scope: Scope) -> usize {
        match scope {
            Scope::All => self.ids.len(),
            Scope::Pair(first, second) => self.classes[first].len() + self.classes[second].len(),
        }
    }

    pub fn subproblem(&self, scope: Scope) -> Subproblem {
        Subproblem::new(scope, &self.classes, |row| self.targets[row], |row| self.weights[row])
    }
}

/// The distinct labels in increasing order.
fn labels(data: &Dataset<'_>) -> Result<Vec<f64>> {
    let mut labels = data.targets.to_vec();
    labels.sort_unstable_by(f64::total_cmp);
    labels.dedup();
    let (count, samples) = (labels.len(), data.targets.len());
    if count > MAX_CLASSES || (count - 1).saturating_mul(samples) > MAX_COEFFICIENTS {
        return Err(Error::TooLarge(format!(
            "{count} classes over {samples} samples are too many for one-vs-one training, whose limits \
             are {MAX_CLASSES} classes and 2^31 for classes x samples; if y is a quantity, use regression"
        )));
    }
    data.class_weights
        .map_or(Ok(()), |factors| check_column("class_weight", factors, count, 0.0))?;
    Ok(labels)
}
