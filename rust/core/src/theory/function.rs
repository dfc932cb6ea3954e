//! The examination of one decision function.

use super::certificate::DualPoint;
use super::evidence::{Evidence, OwnDecisions};
use super::geometry::Space;
use super::{Examination, Findings, RiskBound, Role, Training};
use crate::data::{Index, Row};
use crate::error::Result;
use crate::model::{ABSENT_CLASS, Purpose, Scope};
use crate::runtime::Context;
use crate::solver::{Stop, ToleranceScale};
use crate::train::Subproblem;
use crate::train::{Formulation, Params};

/// A sample is isolated if the others add less than this share of its own term to its value.
const ISOLATION: f64 = 0.25;
/// The KKT gap allowed to a model from elsewhere, whose tolerance is not recorded.
const FOREIGN_GAP: f64 = 0.1;

/// A decision function on its samples.
pub(super) struct Function {
    pub subproblem: Subproblem,
    pub decisions: Vec<f64>,
    /// By sample; all zero if the support vectors are not among the samples.
    pub coefficients: Vec<f64>,
    pub intercept: f64,
    pub squared_norm: Option<f64>,
    pub epsilon: Option<f64>,
}

/// What the decision functions of one examination share.
pub(super) struct Examiner<'a, 's> {
    pub examination: &'a Examination<'a>,
    pub evidence: &'a Evidence,
    /// Each support vector's sample, and the samples' kernel matrix.
    pub located: Option<(&'a [u32], &'a Space<'s>)>,
    /// Failing that, the support vectors' decision values, which give |w|.
    pub of_vectors: Option<&'a OwnDecisions>,
    pub is_indefinite: bool,
    pub context: Context<'a>,
}

impl Examiner<'_, '_> {
    /// `None` if no sample has weight, or if one of the classes had none in training.
    pub fn examine(
        &self,
        index: usize,
        scope: Scope,
        terms: &[(u32, f64)],
        has_radius: bool,
    ) -> Result<Option<Findings>> {
        let Examination { fit, params, .. } = *self.examination;
        let (parts, function) = (fit.model.parts(), self.function(index, scope, terms));
        let Function { subproblem, intercept, epsilon, .. } = &function;
        let (purpose, support_vectors) = (&parts.purpose, terms.len());
        let is_classifier = matches!(purpose, Purpose::Classify { .. });
        let counted = function.counted();
        let is_constant =
            support_vectors == 0 && [1.0, ABSENT_CLASS.abs()].contains(&intercept.abs());
        if counted.is_empty() || (is_classifier && is_constant) {
            return Ok(None);
        }
        let stop = fit.reports.get(index).map(|report| report.stop);
        let point = self.located.zip(params).map(|((_, space), params)| {
            DualPoint::new(params.formulation, &function, space.store.gram, self.context)
        });
        let point = point.transpose()?;
        let is_feasible = !matches!(point, Some(None));
        // Without a margin the model is not scaled to one, and has no objectives in that scale.
        let has_margin = stop != Some(Stop::ZeroMargin);
        let point = point.flatten().filter(|_| has_margin);

        let tol = params.unwrap_or(&Params::default()).tol;
        let unit = point.as_ref().map(|point| point.problem.scale);
        let tolerance =
            match unit.or((*purpose == Purpose::Regress).then(|| subproblem.target_range())) {
                Some(ToleranceScale::Fixed(unit)) => tol * unit.min(1.0),
                _ => tol,
            };
        let values = function.values(purpose);
        let slack = function.slack(purpose, &values);
        // A tie goes to the second class, as in prediction.
        let is_wrong = |i: usize| {
            is_classifier && (function.decisions[i] > 0.0) != (subproblem.targets.raw[i] > 0.0)
        };
        let role = |(i, &slack): (usize, &f64)| match function.coefficients[i] {
            _ if is_wrong(i) => Role::Misclassified,
            _ if slack > tolerance => Role::MarginError,
            0.0 => Role::NotSupport,
            _ => Role::OnMargin,
        };
        let weight_norm = function.squared_norm.filter(|_| !self.is_indefinite && has_margin);
        let weight_norm = weight_norm.map(|square| square.max(0.0).sqrt());
        let height = if *purpose == Purpose::DetectNovelty { -intercept } else { 1.0 };
        let mut findings = Findings {
            pair: scope.classes(),
            samples: subproblem.rows.iter().map(|row| row.0).collect(),
            values,
            roles: slack.as_ref().map(|slack| slack.iter().enumerate().map(role).collect()),
            slack,
            epsilon: *epsilon,
            support_vectors,
            weight_norm,
            margin: weight_norm.map(|norm| height / norm),
            error: is_classifier.then(|| share(&counted, is_wrong)),
            radius: None,
            training: None,
        };

        let allowance = match stop {
            Some(Stop::Converged) => 10.0 * tolerance,
            Some(_) => f64::INFINITY,
            None => FOREIGN_GAP.max(10.0 * tolerance),
        };
        let may_be_optimal = |_: &_| is_feasible && function.is_complementary(purpose, allowance);
        if let Some((_, space)) = self.located.filter(may_be_optimal) {
            if has_radius && !self.is_indefinite {
                let rows: Vec<Row> = counted.iter().map(|&i| subproblem.rows.raw[i]).collect();
                let tol = (tol / 10.0).clamp(1e-10, 1e-4);
                findings.radius = Some(match self.examination.known_radius {
                    Some(radius) => radius,
                    None => space.squared_radius(&rows, tol, self.context)?.sqrt(),
                });
            }
            findings.training = Some(self.training(&function, &findings, point.as_ref(), space));
        }
        Ok(Some(findings))
    }

    fn function(&self, index: usize, scope: Scope, terms: &[(u32, f64)]) -> Function {
        let (Examination { fit, params, data, .. }, evidence) = (self.examination, self.evidence);
        let parts = fit.model.parts();
        let (subproblem, intercept) =
            (evidence.subproblem(scope, &fit.model, data.targets), parts.intercepts[index]);
        let decision = |row: &Row| evidence.decisions.get(row.get(), scope);
        let decisions: Vec<f64> = subproblem.rows.iter().map(decision).collect();
        let mut coefficients = vec![0.0; subproblem.rows.len()];
        if let Some((places, _)) = self.located {
            for &(vector, coefficient) in terms {
                coefficients
                    [subproblem.rows.raw.partition_point(|row| row.0 < places[vector as usize])] +=
                    coefficient;
            }
        }
        // |w|^2 = b'Kb, where Kb is the decision value less its constant.
        let term = |b: f64, decision: f64| b * (decision - intercept);
        let squared_norm = match self.of_vectors {
            Some(own) => {
                Some(terms.iter().map(|&(v, b)| term(b, own.get(v as usize, scope))).sum())
            }
            None => self
                .located
                .map(|_| coefficients.iter().zip(&decisions).map(|(&b, &f)| term(b, f)).sum()),
        };
        let mut function = Function {
            subproblem,
            decisions,
            coefficients,
            intercept,
            squared_norm,
            epsilon: None,
        };
        function.epsilon = match (fit.reports.get(index), params.map(|params| params.formulation)) {
            _ if parts.purpose != Purpose::Regress => None,
            (Some(report), _) => Some(report.epsilon),
            (None, Some(Formulation::Svr { epsilon, .. })) => Some(epsilon),
            (None, Some(Formulation::NuSvr { nu, .. })) => self.located.map(|_| function.tube(nu)),
            _ => None,
        };
        function
    }

    fn training(
        &self,
        function: &Function,
        findings: &Findings,
        point: Option<&DualPoint>,
        space: &Space<'_>,
    ) -> Training {
        let Function { subproblem, coefficients, decisions, intercept, .. } = function;
        let (parts, counted) = (self.examination.fit.model.parts(), function.counted());
        let count = counted.len();
        let weight_of = |is_member: &dyn Fn(usize) -> bool| {
            let members = counted.iter().filter(|&&i| is_member(i));
            members.fold(0.0, |sum, &i| sum + subproblem.weights.raw[i])
                / subproblem.weights.iter().sum::<f64>()
        };
        let has_slack =
            |i: usize| findings.roles.as_ref().is_some_and(|roles| roles[i] >= Role::MarginError);
        let is_isolated = |i: usize| {
            let own = coefficients[i] * space.diagonal[subproblem.rows.raw[i]];
            (decisions[i] - intercept - own).abs() < ISOLATION * own.abs()
        };
        // With the bounds unknown, a coefficient below another of its side is taken to be free.
        let is_free = |sign: f64| {
            let sizes = || coefficients.iter().map(|b| b * sign).filter(|&size| size > 0.0);
            sizes().fold(f64::MAX, f64::min) < sizes().fold(0.0, f64::max)
        };
        let free = point.map(DualPoint::free);
        let bound = |dimension: f64| {
            Some(RiskBound::new(dimension, findings.error?, count, self.examination.delta))
        };
        let ratio = findings.error.and(findings.radius).zip(findings.weight_norm);
        let ratio = ratio.map(|(radius, norm)| (radius * norm).powi(2));
        let is_linear = parts.kernel.traits().is_linear;
        // A model from a LIBSVM file may be narrower than its data.
        let width = self.examination.among.features().map_or(0, |matrix| matrix.columns());
        Training {
            count,
            certificate: point
                .zip(findings.slack.as_ref())
                .map(|(point, slack)| point.certify(function, slack)),
            margin_error_weight: weight_of(&has_slack),
            support_weight: weight_of(&|i| coefficients[i] != 0.0),
            bounded: free.map(|free| (findings.support_vectors - free) as f64 / count as f64),
            is_offset_pinned: free.map_or_else(|| is_free(1.0) || is_free(-1.0), |free| free > 0),
            isolated: share(&counted, is_isolated),
            radius_margin_ratio: ratio,
            margin_bound: ratio.and_then(|ratio| bound(ratio + 1.0)),
            dimension_bound: bound(width.max(parts.features) as f64 + 1.0).filter(|_| is_linear),
        }
    }
}

impl Function {
    /// The samples that have weight.
    fn counted(&self) -> Vec<usize> {
        (0..self.subproblem.rows.len()).filter(|&i| self.subproblem.weights.raw[i] > 0.0).collect()
    }

    /// See [`Findings::values`].
    fn values(&self, purpose: &Purpose) -> Vec<f64> {
        let value = |(y, f)| if *purpose == Purpose::Regress { y - f } else { y * f };
        self.subproblem.targets.iter().zip(&self.decisions).map(value).collect()
    }

    fn slack(&self, purpose: &Purpose, values: &[f64]) -> Option<Vec<f64>> {
        let excess = |value: &f64| match purpose {
            Purpose::Classify { .. } => Some(1.0 - value),
            Purpose::Regress => Some(value.abs() - self.epsilon?),
            Purpose::DetectNovelty => Some(0.0 - value),
            Purpose::OneVsRest { .. } | Purpose::Multilabel | Purpose::MultiRegress => None,
        };
        values.iter().map(|value| Some(excess(value)?.max(0.0))).collect()
    }

    /// Whether it meets, to within `allowance`, the condition of an optimum that needs no parameters:
    /// the support vectors are the samples on the margin or inside it.
    fn is_complementary(&self, purpose: &Purpose, allowance: f64) -> bool {
        let values = self.values(purpose);
        let depth =
            |i: usize| if *purpose == Purpose::Regress { values[i].abs() } else { -values[i] };
        let (vectors, others): (Vec<usize>, Vec<usize>) =
            self.counted().into_iter().partition(|&i| self.coefficients[i] != 0.0);
        let shallowest = vectors.into_iter().map(depth).fold(f64::INFINITY, f64::min);
        let margin = match purpose {
            Purpose::Regress => self.epsilon.unwrap_or(shallowest),
            Purpose::DetectNovelty => 0.0,
            _ => -1.0,
        };
        shallowest >= margin - allowance
            && others.into_iter().all(|i| depth(i) <= margin + allowance)
    }

    /// Nu-SVR's best half-width for this function: the one that leaves out a share nu of the weight.
    fn tube(&self, nu: f64) -> f64 {
        let errors = self.values(&Purpose::Regress).into_iter().map(f64::abs);
        let mut errors: Vec<_> = errors.zip(&self.subproblem.weights).collect();
        errors.sort_by(|a, b| b.0.total_cmp(&a.0));
        let mut allowed = nu * self.subproblem.weights.iter().sum::<f64>();
        let edge = errors.into_iter().find(|(_, weight)| {
            allowed -= *weight;
            allowed < 0.0
        });
        edge.map_or(0.0, |edge| edge.0)
    }
}

fn share(samples: &[usize], is_member: impl Fn(usize) -> bool) -> f64 {
    samples.iter().filter(|&&i| is_member(i)).count() as f64 / samples.len() as f64
}
