//! Model files.

use pyo3::prelude::*;

#[pymodule]
pub mod files {}
