//! Model files.

use std::path::Path;

use pyo3::exceptions::{PyOSError, PyValueError};
use pyo3::prelude::*;
use svmrs::Fit;
use svmrs::files::{FileError, ModelFile};

use crate::model::Model;

impl Model {
    pub fn to_file(&self, metadata: Option<String>) -> ModelFile {
        ModelFile { model: self.0.model.clone(), reports: self.0.reports.clone(), metadata }
    }
}

impl From<ModelFile> for Model {
    fn from(file: ModelFile) -> Self {
        Self(Fit { model: file.model, reports: file.reports })
    }
}

pub fn value_error(error: FileError) -> PyErr {
    PyValueError::new_err(error.to_string())
}

/// The exception that `open` would raise, or a `ValueError` that names the file.
fn error_at(path: &Path, error: FileError) -> PyErr {
    if let FileError::Io(error) = &error {
        let text = error.to_string();
        let reason = text.split(" (os error").next().unwrap_or_default().to_owned();
        return PyOSError::new_err((error.raw_os_error(), reason, path.as_os_str().to_owned()));
    }
    PyValueError::new_err(format!("{}: {error}", path.display()))
}

#[pymodule]
pub mod files {
    use std::path::{Path, PathBuf};

    use pyo3::exceptions::PyValueError;
    use pyo3::prelude::*;
    use svmrs::files::{Conventions, Format, ModelFile, SvmType};

    use super::error_at;
    use crate::model::Model;
    use crate::params::by_name;

    /// A file's next contents. Python writes them itself, so that Ctrl-C can end a blocked write.
    #[pyclass(module = "svmrs._core.files")]
    struct Replacement {
        name: PathBuf,
        pending: Option<svmrs::files::Replacement>,
    }

    #[pymethods]
    impl Replacement {
        #[new]
        fn new(name: PathBuf) -> PyResult<Self> {
            let begun = svmrs::files::Replacement::begin(&name);
            Ok(Self { pending: Some(begun.map_err(|error| error_at(&name, error.into()))?), name })
        }

        /// The path to write to.
        fn __enter__(&self) -> PyResult<&Path> {
            let path = self.pending.as_ref().map(svmrs::files::Replacement::path);
            path.ok_or_else(|| PyValueError::new_err("the replacement is closed"))
        }

        /// Replaces the file, unless the block raised.
        fn __exit__(
            &mut self,
            kind: &Bound<'_, PyAny>,
            _error: &Bound<'_, PyAny>,
            _traceback: &Bound<'_, PyAny>,
        ) -> PyResult<()> {
            let Some(pending) = self.pending.take().filter(|_| kind.is_none()) else {
                return Ok(());
            };
            let committed = kind.py().detach(|| pending.commit());
            committed.map_err(|error| error_at(&self.name, error.into()))
        }

        /// Leaves the file as it was.
        fn discard(&mut self) {
            self.pending = None;
        }
    }

    /// The model and the metadata in a file of either format.
    #[pyfunction]
    #[pyo3(signature = (path, *, zero_based=false))]
    fn load(py: Python<'_>, path: PathBuf, zero_based: bool) -> PyResult<(Model, Option<String>)> {
        let read = || ModelFile::from_bytes(&std::fs::read(&path)?, zero_based);
        let mut file = py.detach(read).map_err(|error| error_at(&path, error))?;
        let metadata = file.metadata.take();
        Ok((file.into(), metadata))
    }

    /// Writes a model atomically.
    #[pyfunction]
    #[pyo3(signature = (model, path, *, format, formulation, metadata=None, zero_based=None))]
    fn save(
        py: Python<'_>,
        model: &Model,
        path: PathBuf,
        format: &str,
        formulation: &str,
        metadata: Option<String>,
        zero_based: Option<bool>,
    ) -> PyResult<()> {
        let formats = [("svmrs", Format::Svmrs), ("libsvm", Format::Libsvm)];
        let format = by_name(&formats, format).ok_or_else(|| {
            PyValueError::new_err(format!("format must be 'svmrs' or 'libsvm'; got {format:?}"))
        })?;
        let write = || {
            let file = model.to_file(metadata);
            let old = file.model.conventions().clone();
            let zero_based = zero_based.unwrap_or(old.zero_based);
            let model = file.model.with_conventions(Conventions { zero_based, ..old })?;
            let model = SvmType::from_name(formulation)?.assign(&model)?;
            ModelFile { model, ..file }.save(&path, format)
        };
        py.detach(write).map_err(|error| error_at(&path, error))
    }
}
