//! The caller's training data, checked, and its division into subproblems.

use typed_index_collections::TiVec;

use super::{Formulation, Outputs, Subproblem};
use crate::data::{Index, Row, SampleId, Samples};
use crate::error::{Error, Result};
use crate::model::{ABSENT_CLASS, Decoder, Scope};
use crate::runtime::memory::{self, Reserve};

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
    /// Class labels or regression targets. One-class training ignores them. With
    /// [`Outputs::Columns`], each sample's follow one another.
    pub targets: &'a [f64],
    /// Weight k counts a sample k times, and 0 leaves it out. None is negative.
    pub weights: Option<&'a [f64]>,
    /// A factor on the weights of each class, by increasing label. A fit with several outputs
    /// takes two for each output in turn, for where its label is absent and where it is present;
    /// one-vs-rest takes either kind.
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
    /// Each row's in turn.
    targets: Vec<f64>,
    /// See [`side_factors`](Self::side_factors).
    sides: Option<Vec<[f64; 2]>>,
    /// Each class's rows. Unless each sample has one label, one class has them all.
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
    /// A set with one target for each sample.
    pub fn new(data: &Dataset<'_>, formulation: Formulation) -> Result<Self> {
        Self::with_outputs(data, formulation, Outputs::One)
    }

    pub fn with_outputs(
        data: &Dataset<'_>,
        formulation: Formulation,
        outputs: Outputs,
    ) -> Result<Self> {
        let count = data.samples.count();
        if count == 0 {
            return invalid("X has no samples; at least one is needed");
        }
        let for_samples = data.samples.reserve(STATE_BYTES)?;
        let is_one_class = matches!(formulation, Formulation::OneClass { .. });
        let targets = if is_one_class { &vec![0.0; count] } else { data.targets };
        let width = match outputs {
            Outputs::Columns(width) if !is_one_class => check_width(width, count)?,
            _ => 1,
        };
        check_column("y", targets, count * width, f64::MIN)?;
        data.weights
            .map_or(Ok(()), |weights| check_column("sample_weight", weights, count, 0.0))?;
        let decoder = decoder(data, formulation, outputs)?;
        let (labels, functions) = (decoder.labels(), decoder.scopes().count());
        let _reserves = [for_samples, Reserve::hold(functions * STATE_BYTES)?];
        let mut set = Self {
            ids: TiVec::new(),
            own_weights: TiVec::new(),
            weights: TiVec::new(),
            targets: memory::with_capacity(targets.len())?,
            sides: None,
            classes: vec![Vec::new(); labels.len().max(1)],
            decoder: decoder.clone(),
            _reserves,
        };
        let factors = data.class_weights.filter(|_| formulation.is_classifier());
        set.sides = factors.and_then(|factors| set.side_factors(factors)).map(<[_]>::to_vec);
        if let Some(factors) = factors {
            let is_by_side = set.sides.is_some() || labels.is_empty();
            check_column(
                "class_weight",
                factors,
                if is_by_side { 2 * functions } else { labels.len() },
                0.0,
            )?;
        }
        let factors = factors.filter(|_| set.sides.is_none());
        for (id, targets) in SampleId::all(count).zip(targets.chunks(width)) {
            let class = labels.partition_point(|&label| label < targets[0]);
            let own = data.weights.map_or(1.0, |weights| weights[id.get()]);
            let weight = factors.map_or(1.0, |factors| factors[class]) * own;
            if weight > 0.0 {
                set.classes[class].push(set.ids.push_and_get_key(id));
                set.own_weights.push(own);
                set.weights.push(weight);
                set.targets.extend(targets);
            }
        }
        if set.ids.is_empty() {
            return invalid(
                "all sample weights are zero or negative; at least one must be positive",
            );
        }
        if formulation.is_classifier() {
            set.check_classes(formulation)?;
        }
        Ok(set)
    }

    fn check_classes(&self, formulation: Formulation) -> Result<()> {
        let totals: Vec<f64> =
            self.class_totals().into_iter().filter(|&total| total > 0.0).collect();
        if totals.len() < 2 && !self.decoder.labels().is_empty() {
            return invalid(
                "y has only one class with positive weight; classification needs at least 2 classes",
            );
        }
        if !self.decoder.has_outputs() {
            return formulation.check_feasible(&totals);
        }
        // The most unequal output sets the limit, which the error is to name.
        let sides = self.decoder.scopes().map(|scope| self.subproblem(scope).class_weights());
        let imbalance = |[a, b]: &[f64; 2]| (a / b).max(b / a);
        let worst = sides
            .filter(|totals| totals.iter().all(|&total| total > 0.0))
            .max_by(|a, b| imbalance(a).total_cmp(&imbalance(b)));
        worst.map_or(Ok(()), |totals| formulation.check_feasible(&totals))
    }

    /// Checks the data, and makes sample i row i with weight 1: folds bring their own weights.
    pub fn unweighted(
        data: &Dataset<'_>,
        formulation: Formulation,
        outputs: Outputs,
    ) -> Result<Self> {
        Self::with_outputs(data, formulation, outputs)?;
        let plain =
            if formulation.is_classifier() { Formulation::Svc { c: 1.0 } } else { formulation };
        Self::with_outputs(&Dataset::new(data.samples, data.targets), plain, outputs)
    }

    /// These [`Dataset::class_weights`] as a pair for each output, if they are of that kind.
    pub fn side_factors<'f>(&self, factors: &'f [f64]) -> Option<&'f [[f64; 2]]> {
        let is_by_side = self.decoder.has_outputs() && factors.len() == 2 * self.decoder.outputs();
        is_by_side.then_some(factors.as_chunks().0)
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
                let outputs = self.decoder.outputs() as f64;
                rows * (4.0 * rows * outputs + stored / 8.0) + 4.0 * stored
            }
            // Work estimated at nothing stays on the calling thread.
            Samples::Callback(_) => 0.0,
        }
    }

    /// The decision value of a subproblem in which one side has no weight.
    pub fn constant_value(&self, formulation: Formulation, subproblem: &Subproblem) -> Option<f64> {
        let sign = formulation.constant_solution(subproblem)?;
        let is_absent = sign < 0.0 && matches!(self.decoder, Decoder::OneVsRest { .. });
        Some(if is_absent { ABSENT_CLASS } else { sign })
    }

    /// The number of samples in a scope.
    pub fn scope_len(&self, scope: Scope) -> usize {
        match scope {
            Scope::All | Scope::Output(_) => self.ids.len(),
            Scope::Pair(first, second) => self.classes[first].len() + self.classes[second].len(),
        }
    }

    pub fn subproblem(&self, scope: Scope) -> Subproblem {
        let output = if let Scope::Output(output) = scope { output } else { 0 };
        let target = |row: Row| match &self.decoder {
            Decoder::OneVsRest { labels } => sign(self.targets[row.get()] == labels[output]),
            Decoder::Multilabel(width) => sign(self.targets[row.get() * width + output] > 0.0),
            decoder => self.targets[row.get() * decoder.width() + output],
        };
        let mut subproblem = Subproblem::new(scope, &self.classes, target, |row| self.weights[row]);
        if let Some(sides) = &self.sides {
            subproblem.weigh_sides(sides[output]);
        }
        subproblem
    }
}

fn sign(is_present: bool) -> f64 {
    if is_present { 1.0 } else { -1.0 }
}

fn check_width(width: usize, samples: usize) -> Result<usize> {
    if width.saturating_mul(samples) > MAX_COEFFICIENTS {
        return Err(Error::TooLarge(format!(
            "{width} outputs over {samples} samples are past the limit of 2^31 for outputs x samples; \
             fit some of the columns at a time"
        )));
    }
    if width == 0 { invalid("y has no columns; at least one is needed") } else { Ok(width) }
}

/// How the model's decision values will be read.
fn decoder(data: &Dataset<'_>, formulation: Formulation, outputs: Outputs) -> Result<Decoder> {
    Ok(match (formulation.decoder(Vec::new()), outputs) {
        (Decoder::Regression, Outputs::Columns(width)) => Decoder::MultiRegression(width),
        (Decoder::OneVsOne { .. }, Outputs::Columns(width)) => {
            if let Some(at) = data.targets.iter().position(|&it| it != 0.0 && it != 1.0) {
                return invalid(format!(
                    "y has {} at row {}, column {}, but with several columns it must hold only 0 and \
                     1; fit a classifier for each column, or binarise the labels",
                    data.targets[at],
                    at / width,
                    at % width
                ));
            }
            Decoder::Multilabel(width)
        }
        (Decoder::OneVsOne { .. }, _) => match labels(data)? {
            labels if outputs == Outputs::OneVsRest && labels.len() > 2 => {
                Decoder::OneVsRest { labels }
            }
            labels => Decoder::one_vs_one(labels),
        },
        (other, _) => other,
    })
}

/// The distinct labels in increasing order.
fn labels(data: &Dataset<'_>) -> Result<Vec<f64>> {
    let mut labels = data.targets.to_vec();
    labels.sort_unstable_by(f64::total_cmp);
    labels.dedup();
    let (count, samples) = (labels.len(), data.targets.len());
    if count > MAX_CLASSES || (count - 1).saturating_mul(samples) > MAX_COEFFICIENTS {
        return Err(Error::TooLarge(format!(
            "{count} classes over {samples} samples are too many, since the limits are \
             {MAX_CLASSES} classes and 2^31 for classes x samples; if y is a continuous target, \
             use regression"
        )));
    }
    Ok(labels)
}
