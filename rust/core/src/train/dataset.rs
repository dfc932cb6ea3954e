//! A training set, and its division into the tasks of a formulation.

use super::Formulation;
use super::formulation::Task;
use crate::data::Samples;
use crate::error::{Error, Result};
use crate::kernel::Gram;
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
pub(crate) struct Roster {
    /// Each row's index among the caller's samples.
    pub samples: Vec<u32>,
    /// Each row's own weight, before its class's factor.
    pub weights: Vec<f64>,
    targets: Vec<f64>,
    /// Empty unless classifying.
    pub classes: Vec<Class>,
    _reserves: [Reserve; 2],
}

pub(crate) struct Class {
    pub label: f64,
    pub rows: Vec<u32>,
    factor: f64,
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

impl Roster {
    pub fn new(data: &Dataset<'_>, formulation: Formulation) -> Result<Self> {
        let count = data.samples.count();
        if count == 0 {
            return invalid("X has no samples; at least one is needed");
        }
        let for_samples = data.samples.reserve(STATE_BYTES)?;
        let zeros;
        let targets = if let Formulation::OneClass { .. } = formulation {
            zeros = vec![0.0; count];
            &zeros
        } else {
            data.targets
        };
        check_column("y", targets, count, f64::MIN)?;
        data.weights
            .map_or(Ok(()), |weights| check_column("sample_weight", weights, count, 0.0))?;
        let classes = if formulation.is_classifier() { classes(data)? } else { Vec::new() };

        let _reserves = [for_samples, Reserve::hold(classes.len().pow(2) / 2 * STATE_BYTES)?];
        let mut roster = Self {
            samples: Vec::new(),
            weights: Vec::new(),
            targets: Vec::new(),
            classes,
            _reserves,
        };
        for (sample, &target) in targets.iter().enumerate() {
            let weight = data.weights.map_or(1.0, |weights| weights[sample]);
            let place = roster.classes.partition_point(|class| class.label < target);
            let class = roster.classes.get_mut(place);
            if weight * class.as_ref().map_or(1.0, |class| class.factor) > 0.0 {
                class.into_iter().for_each(|class| class.rows.push(roster.samples.len() as u32));
                roster.samples.push(sample as u32);
                roster.weights.push(weight);
                roster.targets.push(target);
            }
        }
        if roster.samples.is_empty() {
            return invalid(
                "all sample weights are zero or negative; at least one must be positive",
            );
        }
        if formulation.is_classifier() {
            roster.check_classes(formulation)?;
        }
        Ok(roster)
    }

    /// Each class's rows; or all the rows, when there are no classes.
    pub fn rows_by_class(&self) -> Vec<Vec<u32>> {
        match &self.classes[..] {
            [] => vec![(0..self.samples.len() as u32).collect()],
            classes => classes.iter().map(|class| class.rows.clone()).collect(),
        }
    }

    /// Each class's weight.
    pub fn class_totals(&self) -> Vec<f64> {
        let total = |class: &Class| {
            class.factor * class.rows.iter().map(|&row| self.weights[row as usize]).sum::<f64>()
        };
        self.classes.iter().map(total).collect()
    }

    fn check_classes(&self, formulation: Formulation) -> Result<()> {
        let mut totals = self.class_totals();
        totals.retain(|&total| total > 0.0);
        if totals.len() < 2 {
            return invalid(
                "y has only one class with positive weight; classification needs at least 2 classes",
            );
        }
        check_nu(formulation, &totals)
    }

    /// Checks the data, and makes sample i row i with weight 1: folds bring their own weights.
    pub fn of_everyone(data: &Dataset<'_>, formulation: Formulation) -> Result<Self> {
        Self::new(data, formulation)?;
        let plain =
            if formulation.is_classifier() { Formulation::Svc { c: 1.0 } } else { formulation };
        Self::new(&Dataset::new(data.samples, data.targets), plain)
    }

    /// The own weight of each of the caller's `count` samples, or 0 if it is left out.
    pub fn weights_by_sample(&self, count: usize) -> Vec<f64> {
        let mut weights = vec![0.0; count];
        self.samples
            .iter()
            .zip(&self.weights)
            .for_each(|(&i, &weight)| weights[i as usize] = weight);
        weights
    }

    /// Rough processor cycles for one fit.
    pub fn fit_cycles(&self, samples: Samples<'_>) -> f64 {
        let rows = self.samples.len() as f64;
        match samples {
            Samples::Matrix(matrix) => rows * (4.0 * rows + matrix.stored() as f64 / 8.0),
            // Work estimated at nothing stays on the calling thread.
            Samples::Callback(_) => 0.0,
        }
    }

    /// The rows that a cache may have to hold.
    pub fn cached_rows(&self, gram: &Gram<'_>) -> usize {
        if gram.may_be_cached() { self.samples.len() } else { 0 }
    }

    /// The class pairs in LIBSVM's order; or one placeholder, when there are no classes.
    pub fn pairs(&self) -> Vec<(usize, usize)> {
        crate::model::pairs(self.classes.len().max(2)).collect()
    }

    /// The number of samples in a pair's task.
    pub fn task_len(&self, (first, second): (usize, usize)) -> usize {
        match &self.classes[..] {
            [] => self.samples.len(),
            classes => classes[first].rows.len() + classes[second].rows.len(),
        }
    }

    /// A pair's task, in which the first class is positive.
    pub fn task(&self, (first, second): (usize, usize)) -> Task {
        if self.classes.is_empty() {
            let rows = (0..self.samples.len() as u32).collect();
            return Task { rows, targets: self.targets.clone(), weights: self.weights.clone() };
        }
        let (first, second) = (&self.classes[first], &self.classes[second]);
        let mut rows = [&first.rows[..], &second.rows[..]].concat();
        rows.sort();
        let sides = rows.iter().map(|&row| {
            let (sign, class) = if self.targets[row as usize] == first.label {
                (1.0, first)
            } else {
                (-1.0, second)
            };
            (sign, class.factor * self.weights[row as usize])
        });
        let (targets, weights) = sides.unzip();
        Task { rows, targets, weights }
    }
}

/// Checks that the formulation has a solution for classes with these total weights.
pub(crate) fn check_nu(formulation: Formulation, totals: &[f64]) -> Result<()> {
    let (least, most) = totals.iter().fold((f64::MAX, 0.0), |(a, b), &t| (t.min(a), t.max(b)));
    let largest = 2.0 * least / (least + most);
    match formulation {
        _ if !most.is_finite() => Err(Error::Overflow),
        Formulation::NuSvc { nu } if nu > largest * (1.0 + 1e-13) => {
            Err(Error::InfeasibleNu { nu, largest })
        }
        _ => Ok(()),
    }
}

/// The distinct labels in increasing order, as yet without rows.
fn classes(data: &Dataset<'_>) -> Result<Vec<Class>> {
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
    let factor = |class: usize| data.class_weights.map_or(1.0, |factors| factors[class]);
    Ok(labels
        .into_iter()
        .enumerate()
        .map(|(i, label)| Class { label, rows: Vec::new(), factor: factor(i) })
        .collect())
}
