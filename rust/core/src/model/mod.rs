//! A trained model: its parts, and what it says of new samples.

mod evaluate;
mod parts;
mod predict;
mod probability;

use std::sync::{Arc, OnceLock};

use evaluate::Evaluator;
pub(crate) use parts::pairs;
pub use parts::{ModelParts, Purpose};
pub use predict::Output;
pub(crate) use probability::DENSITY_MARKS;
pub use probability::{Calibration, Sigmoid};

use crate::error::Result;

/// A trained model, known to be consistent. It is cheap to clone, and threads can share it.
#[derive(Clone)]
pub struct Model(Arc<Shared>);

struct Shared {
    parts: ModelParts,
    /// Built by the first prediction.
    evaluator: OnceLock<Evaluator>,
}

impl Model {
    /// Checks that the parts agree with each other.
    pub fn new(parts: ModelParts) -> Result<Self> {
        parts.validate()?;
        Ok(Self(Arc::new(Shared { parts, evaluator: OnceLock::new() })))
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
