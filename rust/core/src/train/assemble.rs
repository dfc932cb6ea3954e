//! Between the tasks' coefficients and a model's table of them, in both directions.

use super::dataset::Roster;
use super::formulation::{Machine, Task};
use super::{Fit, Formulation, Report};
use crate::data::Matrix;
use crate::error::{Error, Result};
use crate::kernel::{Kernel, KernelKind};
use crate::model::{Calibration, Model, ModelParts, Purpose};
use crate::runtime::memory;
use crate::solver::Stop;

/// What a model keeps of one task.
#[derive(Clone)]
pub(crate) struct Outcome {
    /// The non-zero coefficients, by row.
    pub terms: Vec<(u32, f64)>,
    pub intercept: f64,
    pub report: Report,
    pub calibration: Option<Calibration>,
}

impl Outcome {
    pub fn new(terms: Vec<(u32, f64)>, machine: &Machine) -> Self {
        Self { terms, intercept: machine.intercept, report: machine.report, calibration: None }
    }

    /// The constant decision function of a pair that needs no solving.
    pub fn walkover(formulation: Formulation, sign: f64) -> Self {
        let c = formulation.bound();
        let report =
            Report { stop: Stop::Converged, steps: 0, gap: 0.0, objective: 0.0, c, epsilon: 0.0 };
        Self { terms: Vec::new(), intercept: sign, report, calibration: None }
    }
}

/// The model of one outcome for each of the roster's pairs.
pub(crate) fn assemble(
    formulation: Formulation,
    roster: &Roster,
    outcomes: Vec<Outcome>,
    (kernel, features): (Kernel, usize),
    select_rows: impl FnOnce(&[u32]) -> Result<Matrix<'static>>,
) -> Result<Fit> {
    let Table { support, counts, coefficients } =
        Table::new(roster, outcomes.iter().map(|outcome| &outcome.terms[..]))?;
    let intercepts: Vec<f64> = outcomes.iter().map(|outcome| outcome.intercept + 0.0).collect();
    if !coefficients.iter().chain(&intercepts).all(|value| value.is_finite()) {
        return Err(Error::Overflow);
    }
    let purpose = match formulation {
        Formulation::OneClass { .. } => Purpose::DetectNovelty,
        Formulation::Svr { .. } | Formulation::NuSvr { .. } => Purpose::Regress,
        _ => Purpose::Classify {
            labels: roster.classes.iter().map(|class| class.label).collect(),
            counts,
        },
    };
    let vectors = match kernel.kind {
        KernelKind::Precomputed => None,
        _ => Some(select_rows(&support)?),
    };
    let reports = outcomes.iter().map(|outcome| outcome.report).collect();
    let calibrations: Option<Vec<_>> =
        outcomes.into_iter().map(|outcome| outcome.calibration).collect();
    let calibration = calibrations.and_then(|parts| parts.into_iter().reduce(Calibration::join));
    let parts = ModelParts {
        kernel,
        purpose,
        features,
        support,
        vectors,
        coefficients,
        intercepts,
        calibration,
    };
    Ok(Fit { model: Model::new(parts)?, reports })
}

/// The support vectors of a fit: each task's non-zero coefficients by row, gathered into
/// LIBSVM's layout.
struct Table {
    /// Indices among the caller's samples, grouped by class.
    pub support: Vec<u32>,
    pub counts: Vec<usize>,
    pub coefficients: Vec<f64>,
}

impl Table {
    pub fn new<'t>(
        roster: &Roster,
        tasks: impl Iterator<Item = &'t [(u32, f64)]> + Clone,
    ) -> Result<Self> {
        let mut is_support = vec![false; roster.samples.len()];
        tasks.clone().flatten().for_each(|term| is_support[term.0 as usize] = true);
        let everything: Vec<u32> = (0..roster.samples.len() as u32).collect();
        let mut classes: Vec<&[u32]> = roster.classes.iter().map(|class| &class.rows[..]).collect();
        if classes.is_empty() {
            classes.push(&everything);
        }
        let (mut support, mut counts) = (Vec::new(), Vec::new());
        // By row: its class, and its place among the support vectors.
        let mut places = vec![(0, 0); roster.samples.len()];
        for (class, rows) in classes.iter().enumerate() {
            let before = support.len();
            for &row in rows.iter().filter(|&&row| is_support[row as usize]) {
                places[row as usize] = (class, support.len());
                support.push(roster.samples[row as usize]);
            }
            counts.push(support.len() - before);
        }
        let mut coefficients = memory::zeros((classes.len().max(2) - 1) * support.len())?;
        for ((first, second), terms) in roster.pairs().into_iter().zip(tasks) {
            for &(row, coefficient) in terms {
                let (class, place) = places[row as usize];
                let line = if class == first { second - 1 } else { first };
                coefficients[line * support.len() + place] = coefficient;
            }
        }
        Ok(Self { support, counts, coefficients })
    }
}

/// Whether an earlier model has the same decision functions as the one being trained.
pub(crate) fn is_comparable(earlier: &Fit, roster: &Roster) -> bool {
    let same = match &earlier.model.parts().purpose {
        Purpose::Classify { labels, .. } => {
            labels.iter().eq(roster.classes.iter().map(|class| &class.label))
        }
        _ => roster.classes.is_empty(),
    };
    same && earlier.reports.len() == earlier.model.parts().intercepts.len()
}

/// An earlier fit's coefficients for one task. Samples are matched by index.
pub(super) fn earlier_coefficients(
    earlier: &Fit,
    pair: (usize, usize),
    roster: &Roster,
    task: &Task,
) -> Vec<f64> {
    let parts: &ModelParts = earlier.model.parts();
    let mut coefficients = vec![0.0; task.rows.len()];
    for (vector, coefficient) in parts.terms(pair) {
        let sample = parts.support.get(vector);
        if let Ok(place) =
            task.rows.binary_search_by_key(&sample, |&row| Some(&roster.samples[row as usize]))
        {
            coefficients[place] = coefficient;
        }
    }
    coefficients
}

/// Those as a start for `formulation`. A wrong match costs time and nothing else.
pub(super) fn warm_coefficients(
    earlier: &Fit,
    (index, pair): (usize, (usize, usize)),
    roster: &Roster,
    task: &Task,
    formulation: Formulation,
) -> Vec<f64> {
    let mut coefficients = earlier_coefficients(earlier, pair, roster, task);
    let factor = task.warm_factor(formulation, &coefficients, earlier.reports[index].c);
    coefficients.iter_mut().for_each(|coefficient| *coefficient *= factor);
    if coefficients.iter().any(|coefficient| !coefficient.is_finite()) {
        coefficients.clear();
    }
    coefficients
}
