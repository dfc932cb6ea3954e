//! What theory says of a model.

use pyo3::prelude::*;

#[pymodule]
pub mod theory {}
