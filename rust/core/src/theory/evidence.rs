//! The checked data, and the model's decision values on it.

use super::Examination;
use crate::data::{Index, KernelCallback, Row, Samples};
use crate::error::{Error, Result};
use crate::model::{Model, Output, Purpose, Scope, pair_index};
use crate::runtime::{Execution, memory};
use crate::train::Subproblem;
use crate::train::TrainingSet;
use crate::train::{Dataset, Formulation};

/// The most decision values held at once, of which a sample keeps only its own class's.
const MOST_VALUES: usize = 1 << 23;

pub(super) struct Evidence {
    /// Each sample's class among the model's; 0 outside classification.
    pub classes: Vec<usize>,
    /// Each sample's weight, with its class's factor.
    pub weights: Vec<f64>,
    pub decisions: OwnDecisions,
    members: Vec<Vec<Row>>,
}

impl Evidence {
    pub fn gather(examination: &Examination<'_>, execution: Execution<'_>) -> Result<Self> {
        let (model, data) = (&examination.fit.model, examination.data);
        let parts = model.parts();
        // Other data may lack a class, so the targets are checked as plain numbers.
        let unlabelled = match parts.purpose {
            Purpose::DetectNovelty => Formulation::OneClass { nu: 1.0 },
            _ => Formulation::Svr { c: 1.0, epsilon: 0.0 },
        };
        TrainingSet::new(&data, unlabelled)?;
        let count = data.samples.count();
        let mut weights = data.weights.map_or_else(|| vec![1.0; count], <[f64]>::to_vec);
        let classes = match &parts.purpose {
            Purpose::Classify { labels, .. } => classify(&data, labels, &mut weights)?,
            _ => vec![0; count],
        };
        let mut members = vec![Vec::new(); parts.classes()];
        (0..).zip(&classes).for_each(|(sample, &class)| members[class].push(Row(sample)));
        let decisions = OwnDecisions::new(model, data.samples, &classes, execution)?;
        Ok(Self { classes, weights, decisions, members })
    }

    /// A decision function's samples, those without weight among them. Row i is sample i.
    pub fn subproblem(&self, scope: Scope, model: &Model, targets: &[f64]) -> Subproblem {
        let is_regression = model.parts().purpose == Purpose::Regress;
        let target = |row: Row| if is_regression { targets[row.get()] } else { 1.0 };
        Subproblem::new(scope, &self.members, target, |row| self.weights[row.get()])
    }
}

/// Each sample's place among `labels`. Its weight takes on that class's factor.
fn classify(data: &Dataset<'_>, labels: &[f64], weights: &mut [f64]) -> Result<Vec<usize>> {
    let ones = vec![1.0; labels.len()];
    let factors = data.class_weights.unwrap_or(&ones);
    if factors.len() != labels.len() || !factors.iter().all(|f| f.is_finite() && *f >= 0.0) {
        return Err(Error::InvalidData(
            "class_weight needs a finite factor of at least 0 for each of the model's classes"
                .into(),
        ));
    }
    let mut order: Vec<usize> = (0..labels.len()).collect();
    order.sort_by(|&a, &b| labels[a].total_cmp(&labels[b]));
    let class_of = |(sample, (&target, weight)): (usize, (&f64, &mut f64))| {
        let place = order.partition_point(|&class| labels[class] < target);
        let class =
            order.get(place).filter(|&&class| labels[class] == target).ok_or_else(|| {
                Error::InvalidData(format!(
                    "y has the label {target} at index {sample}, which is not among the model's \
                 classes; correct or drop it"
                ))
            })?;
        *weight *= factors[*class];
        Ok(*class)
    };
    data.targets.iter().zip(weights).enumerate().map(class_of).collect()
}

/// Each support vector's class.
pub(super) fn vector_classes(model: &Model) -> Vec<usize> {
    let classes = model.parts().vectors_by_class().into_iter().enumerate();
    classes.flat_map(|(class, vectors)| vectors.map(move |_| class)).collect()
}

/// For each sample, the decision values between its class and each other.
pub(super) struct OwnDecisions {
    classes: Vec<usize>,
    rivals: usize,
    values: Vec<f64>,
    /// From all of its decision values.
    pub predictions: Vec<f64>,
}

impl OwnDecisions {
    /// Those of the model's own support vectors, if it holds them.
    pub fn of_vectors(model: &Model, execution: Execution<'_>) -> Result<Option<Self>> {
        let vectors = model.parts().vectors.as_ref();
        vectors.map(|it| Self::new(model, it.into(), &vector_classes(model), execution)).transpose()
    }

    fn new(
        model: &Model,
        samples: Samples<'_>,
        classes: &[usize],
        execution: Execution<'_>,
    ) -> Result<Self> {
        let (count, width) = (model.parts().classes(), model.parts().intercepts.len());
        let all: Vec<u32> = (0..classes.len() as u32).collect();
        let mut values = memory::with_capacity(all.len() * (count - 1))?;
        let mut predictions = memory::with_capacity(all.len())?;
        for rows in all.chunks(MOST_VALUES.div_ceil(width)) {
            let apply = |samples: Samples<'_>| model.apply(samples, Output::Decisions, execution);
            let decisions = match samples {
                _ if rows.len() == all.len() => apply(samples),
                Samples::Matrix(matrix) => apply((&matrix.select_rows(rows)?).into()),
                Samples::Callback(whole) => apply(Samples::Callback(&Subset { whole, rows })),
            }?;
            for (&row, decisions) in rows.iter().zip(decisions.chunks(width)) {
                let own = classes[row as usize];
                let rivals = (0..count).filter(|&rival| rival != own);
                values.extend(rivals.map(|rival| decisions[pair_index(own, rival, count)]));
                // A class that beats every other has won the vote, with no need to count it.
                let beats =
                    |(at, &value): (usize, &f64)| if at < own { value < 0.0 } else { value > 0.0 };
                let has_won = values[values.len() + 1 - count..].iter().enumerate().all(beats);
                let label = model.decoder().labels().get(own).copied().filter(|_| has_won);
                predictions.push(label.unwrap_or_else(|| model.decoder().decode(decisions)));
            }
        }
        Ok(Self { classes: classes.to_vec(), rivals: count - 1, values, predictions })
    }

    /// The decision value of a sample in this scope.
    pub fn get(&self, sample: usize, scope: Scope) -> f64 {
        let ((first, second), own) = (scope.classes(), self.classes[sample]);
        let rival = if own == first { second } else { first };
        self.values[sample * self.rivals + rival - usize::from(rival > own)]
    }
}

/// Some of a callback's samples.
struct Subset<'a> {
    whole: &'a dyn KernelCallback,
    rows: &'a [u32],
}

impl KernelCallback for Subset<'_> {
    fn samples(&self) -> usize {
        self.rows.len()
    }

    fn block(&self, references: &[u32], samples: &[u32]) -> Result<Vec<f64>> {
        let samples: Vec<u32> = samples.iter().map(|&sample| self.rows[sample as usize]).collect();
        self.whole.block(references, &samples)
    }
}
