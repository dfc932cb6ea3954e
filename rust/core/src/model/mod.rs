//! A trained model: decision functions over the support vectors, and a decoder of their values.

mod conventions;
mod decoder;
mod evaluate;
mod first_labels;
mod functions;
mod libsvm_layout;
mod output;
mod packed;
mod predict;
mod probability;
mod reorder;
mod sign_bounds;
mod weights;

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};

pub use conventions::{Conventions, Rules};
use decoder::pairs;
pub(crate) use decoder::{ABSENT_CLASS, Decoder, Scope, class_scores, pair_index};
use evaluate::Evaluator;
pub(crate) use functions::DecisionFunctions;
pub use libsvm_layout::{ModelParts, Purpose};
pub use predict::Output;
pub(crate) use probability::DENSITY_MARKS;
pub use probability::{Calibration, Sigmoid};
pub(crate) use reorder::reordered_pairs;

use crate::error::Result;

/// A trained model, known to be consistent. It is cheap to clone, and threads can share it.
#[derive(Clone)]
pub struct Model(Arc<Shared>);

struct Shared {
    functions: Arc<DecisionFunctions>,
    decoder: Decoder,
    /// The kernel, the support vectors and the intercepts, with the functions in LIBSVM's layout.
    parts: Arc<ModelParts>,
    conventions: Conventions,
    /// Built by the first prediction, unless [`Model::first_labels`] serves that one.
    evaluator: OnceLock<Evaluator>,
    is_used: AtomicBool,
}

impl Model {
    /// Checks that the parts agree with each other.
    pub fn new(parts: ModelParts) -> Result<Self> {
        parts.validate()?;
        parts.validate_vectors()?;
        let functions = parts.functions(&Conventions::default().decoder(&parts))?;
        Ok(Self::join(Arc::new(parts), Arc::new(functions), Conventions::default()))
    }

    /// The model of these functions, and of all the `parts` but their coefficients.
    pub(crate) fn of_functions(
        mut parts: ModelParts,
        functions: DecisionFunctions,
    ) -> Result<Self> {
        parts.set_functions(&functions, &Conventions::default().decoder(&parts))?;
        parts.validate()?;
        Ok(Self::join(Arc::new(parts), Arc::new(functions), Conventions::default()))
    }

    fn join(
        parts: Arc<ModelParts>,
        functions: Arc<DecisionFunctions>,
        conventions: Conventions,
    ) -> Self {
        let (decoder, (evaluator, is_used)) = (conventions.decoder(&parts), Default::default());
        Self(Arc::new(Shared { functions, decoder, parts, conventions, evaluator, is_used }))
    }

    /// The same parts under other conventions.
    pub fn with_conventions(&self, conventions: Conventions) -> Result<Self> {
        conventions.validate(self.parts())?;
        Ok(Self::join(Arc::clone(&self.0.parts), Arc::clone(&self.0.functions), conventions))
    }

    /// How the parts are read.
    pub fn conventions(&self) -> &Conventions {
        &self.0.conventions
    }

    /// What the model consists of.
    pub fn parts(&self) -> &ModelParts {
        &self.0.parts
    }

    /// Each decision function's support vectors, by their index in the model and in order, with
    /// their coefficients. None of those is zero.
    pub fn functions(&self) -> impl ExactSizeIterator<Item = &[(u32, f64)]> {
        self.0.functions.iter()
    }

    pub(crate) fn decoder(&self) -> &Decoder {
        &self.0.decoder
    }
}

impl std::fmt::Debug for Model {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.parts().fmt(formatter)
    }
}

/// Fills a cell without holding a lock meanwhile, so that the work can fail, be interrupted or be
/// forked. Racing threads each do it once.
fn get_or_build<V>(cell: &OnceLock<V>, build: impl FnOnce() -> Result<V>) -> Result<&V> {
    if let Some(value) = cell.get() {
        return Ok(value);
    }
    let value = build()?;
    Ok(cell.get_or_init(|| value))
}
