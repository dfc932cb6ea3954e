//! What margin theory says of a trained model and a data set.
//!
//! ```
//! use svmrs::theory::Examination;
//! use svmrs::{Dataset, Execution, KernelKind, Matrix, Params};
//!
//! let line = Matrix::dense(3, 1, vec![0.0, 4.0, 10.0])?;
//! let data = Dataset::new(&line, &[0.0, 1.0, 1.0]);
//! let params = Params { kernel: KernelKind::Linear, ..Params::default() };
//! let fit = params.fit(&data)?;
//! let diagnosis = Examination::new(&fit, Some(&params), data).run(Execution::default())?;
//!
//! let findings = &diagnosis.functions[0];
//! assert!((findings.margin.unwrap() - 2.0).abs() < 1e-3);
//! assert!((findings.radius.unwrap() - 5.0).abs() < 1e-3);
//! # Ok::<(), svmrs::Error>(())
//! ```

mod certificate;
mod evidence;
mod findings;
mod function;
mod geometry;
mod scales;
mod training_set;

use evidence::{Evidence, OwnDecisions};
pub use findings::{Certificate, Diagnosis, FeatureScales, Findings, RiskBound, Role, Training};
use function::Examiner;
use geometry::Space;

use crate::data::{Index, SampleId, Samples};
use crate::error::{Error, Result, require};
use crate::kernel::{Gram, Origin};
use crate::matrix::KernelStore;
use crate::model::Purpose;
use crate::runtime::{Context, Execution};
use crate::train::{Dataset, Fit, Formulation, Params, STATE_BYTES};

/// A model and the data to examine it on.
///
/// On its training set every finding applies. On other data, those about single samples do.
#[derive(Clone, Copy)]
pub struct Examination<'a> {
    /// The model. It may lack reports.
    pub fit: &'a Fit,
    /// What it was trained with, if that is known.
    pub params: Option<&'a Params>,
    /// The data, with samples as prediction takes them. Class weights follow the model's classes.
    pub data: Dataset<'a>,
    /// The samples as training takes them, which differs only for a callback.
    pub among: Samples<'a>,
    /// The probability with which a risk bound may fail.
    pub delta: f64,
    /// Whether to find the enclosing ball, which can cost as much as a fit.
    pub radius: bool,
    /// Its radius, if that is known from another output of the same model.
    pub known_radius: Option<f64>,
    /// With more pairs of classes than this, only so many have a radius: those with the most errors.
    pub most_radii: usize,
}

impl<'a> Examination<'a> {
    /// A full examination, with bounds at 95% confidence.
    pub fn new(fit: &'a Fit, params: Option<&'a Params>, data: Dataset<'a>) -> Self {
        Self {
            fit,
            params,
            data,
            among: data.samples,
            delta: 0.05,
            radius: true,
            known_radius: None,
            most_radii: usize::MAX,
        }
    }

    /// Examines each decision function that the data has samples for.
    pub fn run(&self, execution: Execution<'_>) -> Result<Diagnosis> {
        self.validate()?;
        let parts = self.fit.model.parts();
        // Each sample has findings in each decision function of its class.
        let _reserve = self.data.samples.reserve(STATE_BYTES + 32 * parts.classes())?;
        let evidence = Evidence::gather(self, execution)?;
        let all = Vec::from_iter(SampleId::all(self.data.samples.count()));
        let cycles = match self.among {
            Samples::Matrix(matrix) => all.len() as f64 * matrix.stored() as f64,
            // Work estimated at nothing stays on the calling thread.
            Samples::Callback(_) => 0.0,
        };
        let places = execution
            .run(cycles, |context| training_set::locate_support(self, &evidence, context))?;
        let of_vectors = match places {
            Some(_) => None,
            None => OwnDecisions::of_vectors(&self.fit.model, execution)?,
        };
        execution.run(cycles, |context| {
            let Some(places) = &places else {
                return self.examine(&evidence, None, of_vectors.as_ref(), context);
            };
            let origin =
                if parts.purpose == Purpose::DetectNovelty { Origin::Fixed } else { Origin::Free };
            let gram = Gram::new((parts.kernel, origin), self.among, &all, context)?;
            let cache_size = self.params.unwrap_or(&Params::default()).cache_size;
            KernelStore::open(&gram, cache_size, context, |store| {
                self.examine(&evidence, Some((places, &Space::new(store, context)?)), None, context)
            })
        })
    }

    /// See [`Examiner`] for the arguments.
    fn examine(
        &self,
        evidence: &Evidence,
        located: Option<(&[u32], &Space<'_>)>,
        of_vectors: Option<&OwnDecisions>,
        context: Context<'_>,
    ) -> Result<Diagnosis> {
        let model = &self.fit.model;
        let is_indefinite =
            geometry::is_indefinite(model.parts().kernel, located.map(|it| it.1), context)?;
        let examiner =
            Examiner { examination: self, evidence, located, of_vectors, is_indefinite, context };
        let all: Vec<_> = model.decoder().scopes().zip(model.functions()).collect();
        let examine = |indices: &[usize], has_radius: bool| {
            let one = |(): &mut (), &index: &usize| {
                examiner.examine(index, all[index].0, all[index].1, has_radius)
            };
            context.map(indices, || (), one)
        };
        let (mut indices, has_every_radius) =
            (Vec::from_iter(0..all.len()), all.len() <= self.most_radii);
        let mut findings = examine(&indices, self.radius && has_every_radius)?;
        if self.radius && !has_every_radius {
            let error =
                |index: usize| findings[index].as_ref().and_then(|it| it.error).unwrap_or(-1.0);
            indices.sort_by(|&a, &b| error(b).total_cmp(&error(a)));
            indices.truncate(self.most_radii);
            for (&index, own) in indices.iter().zip(examine(&indices, true)?) {
                findings[index] = own;
            }
        }
        let scales = match (&model.parts().vectors, self.data.samples) {
            (Some(_), Samples::Matrix(matrix)) => scales::compare_features(matrix, context)?,
            _ => None,
        };
        let (functions, predictions) =
            (findings.into_iter().flatten().collect(), evidence.decisions.predictions.clone());
        Ok(Diagnosis { functions, predictions, is_indefinite, scales })
    }

    fn validate(&self) -> Result<()> {
        let Self { fit, delta, .. } = *self;
        require(delta > 0.0 && delta < 1.0, "delta", "between 0 and 1", delta)?;
        self.params.map_or(Ok(()), Params::validate)?;
        let parts = fit.model.parts();
        let suits = |params: &Params| match (params.formulation, &parts.purpose) {
            (Formulation::OneClass { .. }, purpose) => *purpose == Purpose::DetectNovelty,
            (formulation, Purpose::Classify { .. }) => formulation.is_classifier(),
            (formulation, purpose) => !formulation.is_classifier() && *purpose == Purpose::Regress,
        };
        let shape =
            |samples: Samples<'_>| (samples.count(), samples.features().ok().map(|x| x.columns()));
        if parts.intercepts.is_empty() {
            Err(Error::InvalidData("the model has one class, and so no margin to examine".into()))
        } else if parts.purpose.has_outputs() {
            Err(Error::InvalidData("the model has several outputs; examine one at a time".into()))
        } else if !self.params.is_none_or(suits) {
            Err(Error::InvalidModel("the parameters are those of another kind of model".into()))
        } else if shape(self.among) != shape(self.data.samples) {
            Err(Error::InvalidData("`among` must describe the same samples as the data".into()))
        } else {
            Ok(())
        }
    }
}
