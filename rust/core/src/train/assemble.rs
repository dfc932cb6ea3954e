//! Between the solved subproblems and a model, in both directions.

use typed_index_collections::TiVec;

use super::{DecisionFunction, Fit, Formulation, Report, Subproblem, TrainingSet};
use crate::data::{Matrix, Row, SampleId, SparseRow};
use crate::error::{Error, Result};
use crate::kernel::Kernel;
use crate::model::{Calibration, DecisionFunctions, Decoder, Model, ModelParts, Purpose};
use crate::runtime::{CompensatedSum, Context};
use crate::solver::Stop;

/// What a model keeps of one decision function.
#[derive(Clone)]
pub(crate) struct Fitted {
    /// The non-zero coefficients.
    pub terms: Vec<(Row, f64)>,
    pub intercept: f64,
    /// Whether the intercept is for samples measured from [`FeatureSpace::origin`].
    pub is_translated: bool,
    pub report: Report,
    pub calibration: Option<Calibration>,
}

impl Fitted {
    pub fn new(terms: Vec<(Row, f64)>, function: &DecisionFunction) -> Self {
        let DecisionFunction { intercept, report, .. } = *function;
        Self { terms, intercept, is_translated: true, report, calibration: None }
    }

    /// See [`Formulation::constant_solution`].
    pub fn constant(formulation: Formulation, intercept: f64) -> Self {
        let c = formulation.bound();
        let report =
            Report { stop: Stop::Converged, steps: 0, gap: 0.0, objective: 0.0, c, epsilon: 0.0 };
        Self { terms: Vec::new(), intercept, is_translated: false, report, calibration: None }
    }

    /// A constant that stands in for a function which time did not allow to begin.
    pub fn unbegun(formulation: Formulation, intercept: f64) -> Self {
        let constant = Self::constant(formulation, intercept);
        Self {
            report: Report { stop: Stop::MaxTime, gap: f64::INFINITY, ..constant.report },
            ..constant
        }
    }

    /// An earlier fit's decision functions, if it has the same ones as `set`. Samples are matched by
    /// index: a wrong match costs time and nothing else.
    pub fn of_earlier(
        fit: &Fit,
        set: &TrainingSet,
        context: Context<'_>,
    ) -> Result<Option<Vec<Self>>> {
        let parts = fit.model.parts();
        let is_alike = parts.labels() == set.decoder.labels()
            && fit.model.decoder().scopes().eq(set.decoder.scopes());
        if !is_alike || fit.reports.len() != parts.intercepts.len() {
            return Ok(None);
        }
        let rows: Vec<_> =
            parts.support.iter().map(|&id| set.ids.binary_search(&SampleId(id)).ok()).collect();
        let fitted = |(function, terms): (usize, &[(u32, f64)])| {
            context.check()?;
            let terms =
                terms.iter().filter_map(|&(vector, b)| Some((rows[vector as usize]?, b))).collect();
            Ok(Self {
                terms,
                intercept: parts.intercepts[function],
                is_translated: false,
                report: Report { steps: 0, ..fit.reports[function] },
                calibration: None,
            })
        };
        fit.model.functions().enumerate().map(fitted).collect::<Result<_>>().map(Some)
    }

    /// Its coefficients as a start for `subproblem`.
    pub fn start_for(
        &self,
        formulation: Formulation,
        subproblem: &Subproblem,
        context: Context<'_>,
    ) -> Vec<f64> {
        let mut coefficients = vec![0.0; subproblem.len()];
        for (row, coefficient) in &self.terms {
            if let Ok(member) = subproblem.rows.raw.binary_search(row) {
                coefficients[member] = *coefficient;
            }
        }
        let factor = formulation.seed_factor(subproblem, &coefficients, self.report.c, context);
        coefficients.iter_mut().for_each(|coefficient| *coefficient *= factor);
        if coefficients.iter().all(|coefficient| coefficient.is_finite()) {
            coefficients
        } else {
            Vec::new()
        }
    }
}

/// The kernel that a fit used, and the samples that it applies to.
#[derive(Clone, Copy)]
pub(crate) struct FeatureSpace<'a> {
    pub kernel: Kernel,
    /// See [`ModelParts::features`].
    pub features: usize,
    /// See [`Encoding::moved_origin`](crate::kernel::Encoding::moved_origin).
    pub origin: Option<&'a SparseRow>,
}

/// The model of one function for each of the set's scopes. `select_rows` gives samples' features.
pub(crate) fn assemble(
    (set, decoder): (&TrainingSet, &Decoder),
    fitted: Vec<Fitted>,
    FeatureSpace { kernel, features, origin }: FeatureSpace<'_>,
    select_rows: impl FnOnce(&[u32]) -> Result<Matrix<'static>>,
    context: Context<'_>,
) -> Result<Fit> {
    // Each row's index among the support vectors, which are grouped by class.
    let mut vectors = TiVec::<Row, _>::from(vec![None; set.ids.len()]);
    for function in &fitted {
        if !function.terms.iter().map(|term| term.1).chain([function.intercept]).all(f64::is_finite)
        {
            return Err(Error::Overflow);
        }
        function.terms.iter().for_each(|term| vectors[term.0] = Some(0));
    }
    let (mut support, mut counts) = (Vec::new(), Vec::new());
    for rows in &set.classes {
        let before = support.len();
        for &row in rows {
            if let Some(index) = &mut vectors[row] {
                *index = support.len() as u32;
                support.push(set.ids[row].0);
            }
        }
        counts.push(support.len() - before);
    }
    let mut functions = DecisionFunctions::default();
    for function in &fitted {
        functions.push(function.terms.iter().filter_map(|&(row, b)| Some((vectors[row]?, b))))?;
    }
    let purpose = match decoder.clone() {
        Decoder::OneVsOne { labels, .. } => Purpose::Classify { labels, counts },
        Decoder::OneVsRest { labels } => Purpose::OneVsRest { labels, counts },
        Decoder::Multilabel(_) => Purpose::Multilabel,
        Decoder::MultiRegression(_) => Purpose::MultiRegress,
        Decoder::Regression => Purpose::Regress,
        Decoder::Novelty { .. } => Purpose::DetectNovelty,
    };
    let calibrations: Option<Vec<_>> =
        fitted.iter().map(|function| Some(function.calibration.as_ref()?.values())).collect();
    let calibration =
        calibrations.map(|all| Calibration::from_values(&all.concat(), &purpose)).transpose()?;
    let mut parts = ModelParts {
        kernel,
        purpose,
        features,
        vectors: (!kernel.traits().is_given).then(|| select_rows(&support)).transpose()?,
        support,
        coefficients: Vec::new(),
        intercepts: fitted.iter().map(|function| function.intercept + 0.0).collect(),
        calibration,
    };
    // f(x) = w.(x - origin) + intercept
    if let Some((origin, vectors)) = origin.zip(parts.vectors.as_ref()) {
        let products = products_with(origin, vectors, context);
        let all = parts.intercepts.iter_mut().zip(functions.iter()).zip(&fitted);
        for ((intercept, terms), _) in all.filter(|it| it.1.is_translated) {
            let mut shift = CompensatedSum::default();
            for &(vector, b) in terms {
                products[vector as usize]
                    .parts()
                    .into_iter()
                    .for_each(|it| shift.add_product(b, it));
            }
            *intercept -= shift.value();
        }
    }
    let reports = fitted.iter().map(|function| function.report).collect();
    Ok(Fit { model: Model::of_functions(parts, functions)?, reports })
}

/// Each vector's dot product with `point`. Those of a function cancel by many digits.
fn products_with(
    point: &SparseRow,
    vectors: &Matrix<'_>,
    context: Context<'_>,
) -> Vec<CompensatedSum> {
    let product = |row: usize| {
        let mut sum = CompensatedSum::default();
        for (&column, &value) in point.columns.iter().zip(&point.values) {
            sum.add_product(vectors.get(row, column as usize), value);
        }
        sum
    };
    let context = context.for_work((10 * vectors.rows() * point.columns.len()) as f64);
    context.map_ranges(vectors.rows(), 64, |rows| Vec::from_iter(rows.map(product))).concat()
}
