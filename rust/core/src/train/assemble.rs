//! Between the tasks' coefficients and a model's table of them, in both directions.

use super::dataset::Roster;
use super::formulation::{Machine, Task};
use super::{Fit, Formulation, Report};
use crate::data::{Matrix, SparseRow};
use crate::error::{Error, Result};
use crate::kernel::{Kernel, KernelKind};
use crate::model::{Calibration, Model, ModelParts, Purpose};
use crate::runtime::{Context, memory};
use crate::solver::Stop;

/// What a model keeps of one task.
#[derive(Clone)]
pub(crate) struct Outcome {
    /// The non-zero coefficients, by row.
    pub terms: Vec<(u32, f64)>,
    pub intercept: f64,
    /// Whether the intercept is this fit's own, for samples measured from its origin.
    pub is_solved: bool,
    pub report: Report,
    pub calibration: Option<Calibration>,
}

impl Outcome {
    pub fn new(terms: Vec<(u32, f64)>, machine: &Machine) -> Self {
        Self {
            terms,
            is_solved: true,
            intercept: machine.intercept,
            report: machine.report,
            calibration: None,
        }
    }

    /// Its coefficients as a start for `task`. A wrong match costs time and nothing else.
    pub fn start_for(&self, task: &Task, formulation: Formulation) -> Vec<f64> {
        let mut coefficients = vec![0.0; task.rows.len()];
        for &(row, coefficient) in &self.terms {
            if let Ok(place) = task.rows.binary_search(&row) {
                coefficients[place] = coefficient;
            }
        }
        let factor = task.warm_factor(formulation, &coefficients, self.report.c);
        coefficients.iter_mut().for_each(|coefficient| *coefficient *= factor);
        if coefficients.iter().any(|coefficient| !coefficient.is_finite()) {
            coefficients.clear();
        }
        coefficients
    }

    /// The constant decision function of a pair that needs no solving.
    pub fn walkover(formulation: Formulation, sign: f64) -> Self {
        let c = formulation.bound();
        let report =
            Report { stop: Stop::Converged, steps: 0, gap: 0.0, objective: 0.0, c, epsilon: 0.0 };
        Self { terms: Vec::new(), is_solved: false, intercept: sign, report, calibration: None }
    }
}

/// The model of one outcome for each of the roster's pairs.
pub(crate) fn assemble(
    formulation: Formulation,
    roster: &Roster,
    outcomes: Vec<Outcome>,
    (kernel, features, origin): (Kernel, usize, Option<&SparseRow>),
    select_rows: impl FnOnce(&[u32]) -> Result<Matrix<'static>>,
    context: Context<'_>,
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
    let is_solved: Vec<bool> = outcomes.iter().map(|outcome| outcome.is_solved).collect();
    let calibrations: Option<Vec<_>> =
        outcomes.into_iter().map(|outcome| outcome.calibration).collect();
    let calibration = calibrations.and_then(|parts| parts.into_iter().reduce(Calibration::join));
    let mut parts = ModelParts {
        kernel,
        purpose,
        features,
        support,
        vectors,
        coefficients,
        intercepts,
        calibration,
    };
    if let Some(origin) = origin {
        let shifts = parts.sums_at(origin, context)?;
        for ((intercept, shift), _) in
            parts.intercepts.iter_mut().zip(shifts).zip(is_solved).filter(|it| it.1)
        {
            *intercept -= shift;
        }
    }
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
        let classes = roster.rows_by_class();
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

/// An earlier fit's decision functions. Samples are matched by index.
pub(super) fn outcomes_of(
    earlier: &Fit,
    roster: &Roster,
    context: Context<'_>,
) -> Result<Vec<Outcome>> {
    let parts = earlier.model.parts();
    let row_of = |sample| roster.samples.binary_search(sample).ok().map(|row| row as u32);
    let rows: Vec<_> = parts.support.iter().map(row_of).collect();
    let outcome = |((pair, &intercept), report): ((_, &f64), &Report)| {
        context.check()?;
        let terms = parts.terms(pair).filter_map(|(vector, b)| Some((rows[vector]?, b))).collect();
        let report = Report { steps: 0, ..*report };
        Ok(Outcome { terms, intercept, is_solved: false, report, calibration: None })
    };
    roster.pairs().into_iter().zip(&parts.intercepts).zip(&earlier.reports).map(outcome).collect()
}
