//! A trained model: its parts, and what it says of new samples.

mod conventions;
mod evaluate;
mod parts;
mod predict;
mod probability;
mod reorder;
mod weights;

use std::sync::{Arc, OnceLock};

pub use conventions::{Conventions, Rules};
use evaluate::Evaluator;
use parts::pair_index;
pub(crate) use parts::pairs;
pub use parts::{ModelParts, Purpose};
pub use predict::Output;
pub(crate) use probability::DENSITY_MARKS;
pub use probability::{Calibration, Sigmoid};
pub(crate) use reorder::reordered_pairs;

use crate::error::Result;

/// A trained model, known to be consistent. It is cheap to clone, and threads can share it.
#[derive(Clone)]
pub struct Model(Arc<Shared>);

struct Shared {
    parts: Arc<ModelParts>,
    conventions: Conventions,
    /// Built by the first prediction.
    evaluator: OnceLock<Evaluator>,
}

impl Model {
    /// Checks that the parts agree with each other.
    pub fn new(parts: ModelParts) -> Result<Self> {
        parts.validate()?;
        let (parts, conventions) = (Arc::new(parts), Conventions::default());
        Ok(Self(Arc::new(Shared { parts, conventions, evaluator: OnceLock::new() })))
    }

    /// The same parts under other conventions.
    pub fn with_conventions(&self, conventions: Conventions) -> Result<Self> {
        conventions.validate(self.parts())?;
        let parts = Arc::clone(&self.0.parts);
        Ok(Self(Arc::new(Shared { parts, conventions, evaluator: OnceLock::new() })))
    }

    /// How the parts are read.
    pub fn conventions(&self) -> &Conventions {
        &self.0.conventions
    }

    /// What the model consists of.
    pub fn parts(&self) -> &ModelParts {
        &self.0.parts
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
