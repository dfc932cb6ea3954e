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

use crate::data::Samples;
use crate::error::{Error, Result, require};
use crate::kernel::{CacheMemory, Gram, Origin};
use crate::model::{Purpose, pairs};
use crate::runtime::Execution;
use crate::train::dataset::STATE_BYTES;
use crate::train::{Dataset, Fit, Formulation, Params};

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
}

impl<'a> Examination<'a> {
    /// A full examination, with bounds at 95% confidence.
    pub fn new(fit: &'a Fit, params: Option<&'a Params>, data: Dataset<'a>) -> Self {
        Self { fit, params, data, among: data.samples, delta: 0.05, radius: true }
    }

    /// Examines each decision function that the data has samples for.
    pub fn run(&self, execution: Execution<'_>) -> Result<Diagnosis> {
        self.validate()?;
        let parts = self.fit.model.parts();
        // Each sample has findings in each decision function of its class.
        let _reserve = self.data.samples.reserve(STATE_BYTES + 32 * parts.classes())?;
        let evidence = Evidence::gather(self, execution)?;
        let all: Vec<u32> = (0..self.data.samples.count() as u32).collect();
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
            let is_free = parts.purpose != Purpose::DetectNovelty;
            let kernel = (parts.kernel, if is_free { Origin::Free } else { Origin::Fixed });
            let gram = places.as_ref().map(|_| Gram::new(kernel, self.among, &all, context));
            let gram = gram.transpose()?;
            let is_cached = self.radius && gram.as_ref().is_some_and(Gram::may_be_cached);
            let megabytes = self.params.unwrap_or(&Params::default()).cache_size;
            let mut memory = CacheMemory::new(megabytes, if is_cached { all.len() } else { 0 });
            let pool = memory.pool();
            let space = gram.as_ref().map(|gram| geometry::Space::new(gram, &pool, &all, context));
            let space = space.transpose()?;
            let is_indefinite = geometry::is_indefinite(parts.kernel, space.as_ref(), context)?;
            let examiner = Examiner {
                examination: self,
                evidence: &evidence,
                located: places.as_deref().zip(space.as_ref()),
                of_vectors: of_vectors.as_ref(),
                is_indefinite,
                context,
            };
            let mut functions = vec![None; parts.intercepts.len()];
            let pairs: Vec<_> = pairs(parts.classes()).enumerate().collect();
            let tasks = pairs.into_iter().zip(&mut functions);
            context.for_each(
                tasks,
                || (),
                |(), ((index, pair), findings)| {
                    *findings = examiner.examine(index, pair)?;
                    Ok(())
                },
            )?;
            let scales = match (&parts.vectors, self.data.samples) {
                (Some(_), Samples::Matrix(matrix)) => scales::compare_features(matrix, context)?,
                _ => None,
            };
            let functions = functions.into_iter().flatten().collect();
            Ok(Diagnosis { functions, is_indefinite, scales })
        })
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
        } else if !self.params.is_none_or(suits) {
            Err(Error::InvalidModel("the parameters are those of another kind of model".into()))
        } else if shape(self.among) != shape(self.data.samples) {
            Err(Error::InvalidData("`among` must describe the same samples as the data".into()))
        } else {
            Ok(())
        }
    }
}
