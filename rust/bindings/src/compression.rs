//! Reduced sets.

use pyo3::prelude::*;
use svmrs::Fit;

use crate::call::run_detached;
use crate::model::Model;
use crate::samples::PyMatrix;

/// A model of at most so many vectors. It solves no training problem, so it has no reports.
#[pyfunction]
pub fn compress(
    py: Python<'_>,
    model: &Model,
    samples: PyMatrix<'_>,
    most: usize,
    threads: Option<usize>,
) -> PyResult<Model> {
    let (model, samples) = (&model.0.model, samples.borrow()?);
    let compress = |execution: svmrs::Execution<'_>| model.compress(&samples, most, execution);
    Ok(Model(Fit { model: run_detached(py, threads, None, compress)?, reports: Vec::new() }))
}
