//! Model selection.

use pyo3::prelude::*;

#[pymodule]
pub mod selection {}
