//! Model files.

use std::io::ErrorKind;
use std::path::Path;

use pyo3::exceptions::{PyMemoryError, PyOSError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use svmrs::files::{FileError, ModelFile};
use svmrs::{Fit, memory};

use crate::call::to_python;
use crate::model::Model;

impl Model {
    pub fn to_file(&self, metadata: Option<String>) -> PyResult<ModelFile> {
        let reports = memory::copied(&self.0.reports).map_err(to_python)?;
        Ok(ModelFile { model: self.0.model.clone(), reports, metadata })
    }
}

impl From<ModelFile> for Model {
    fn from(file: ModelFile) -> Self {
        Self(Fit { model: file.model, reports: file.reports })
    }
}

pub fn value_error(error: FileError) -> PyErr {
    match error {
        FileError::OutOfMemory(error) => to_python(error),
        other => PyValueError::new_err(other.to_string()),
    }
}

/// A copy as `bytes`. `PyBytes::new` panics when there is no memory for it.
pub fn to_bytes<'py>(py: Python<'py>, bytes: &[u8]) -> PyResult<Bound<'py, PyBytes>> {
    PyBytes::new_with(py, bytes.len(), |copy| {
        copy.copy_from_slice(bytes);
        Ok(())
    })
}

/// The exception that `open` would raise, or a `ValueError` that names the file.
fn error_at(path: &Path, error: FileError) -> PyErr {
    match error {
        FileError::OutOfMemory(error) => to_python(error),
        FileError::Io(error) if error.kind() == ErrorKind::OutOfMemory => {
            PyMemoryError::new_err(format!(
                "{}: the file does not fit in memory; free some memory, or use a machine with \
                 more",
                path.display()
            ))
        }
        FileError::Io(error) => {
            let text = error.to_string();
            let reason = text.split(" (os error").next().unwrap_or_default().to_owned();
            PyOSError::new_err((error.raw_os_error(), reason, path.as_os_str().to_owned()))
        }
        other => PyValueError::new_err(format!("{}: {other}", path.display())),
    }
}

#[pymodule]
pub mod files {
    use std::ffi::CString;
    use std::path::PathBuf;

    use pyo3::IntoPyObjectExt;
    use pyo3::exceptions::{PyUserWarning, PyValueError};
    use pyo3::prelude::*;
    use pyo3::types::PyString;
    use svmrs::files::{Conventions, Format, ModelFile, SvmType};
    use svmrs::memory;

    use super::{error_at, to_bytes};
    use crate::call::to_python;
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

        /// The path to append to, or the descriptor to write to.
        fn __enter__(&self, py: Python<'_>) -> PyResult<Py<PyAny>> {
            match &self.pending {
                Some(pending) if let Some(number) = pending.descriptor() => number.into_py_any(py),
                Some(pending) => pending.path().into_py_any(py),
                None => Err(PyValueError::new_err("the replacement is closed")),
            }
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

    /// Fails if the name is that of a compressed file.
    #[pyfunction]
    fn check_plain_name(path: PathBuf) -> PyResult<()> {
        svmrs::files::check_plain_name(&path).map_err(|error| error_at(&path, error))
    }

    /// The model and the metadata in a file of either format, or in its decompressed `contents`.
    #[pyfunction]
    #[pyo3(signature = (path, *, zero_based=false, contents=None))]
    fn load<'py>(
        py: Python<'py>,
        path: PathBuf,
        zero_based: bool,
        contents: Option<&[u8]>,
    ) -> PyResult<(Model, Option<Bound<'py, PyString>>)> {
        let parse = |bytes: &[u8]| ModelFile::from_bytes_with_warning(bytes, zero_based);
        let read = || contents.map_or_else(|| parse(&std::fs::read(&path)?), parse);
        let (mut file, warning) = py.detach(read).map_err(|error| error_at(&path, error))?;
        if let Some(warning) = warning {
            let message = CString::new(format!("{}: {warning}", path.display()))?;
            // The caller of `svmrs.load`, which comes here through `load_model`.
            PyErr::warn(py, &py.get_type::<PyUserWarning>(), &message, 3)?;
        }
        let metadata = file.metadata.take();
        let metadata =
            metadata.map(|text| PyString::from_bytes(py, text.as_bytes())).transpose()?;
        Ok((file.into(), metadata))
    }

    /// Writes a model atomically, or passes the file's bytes to `take`.
    #[pyfunction]
    #[pyo3(signature = (model, path, *, format, formulation, metadata=None, zero_based=None, take=None))]
    #[expect(clippy::too_many_arguments, reason = "they are keywords in Python")]
    fn save(
        py: Python<'_>,
        model: &Model,
        path: PathBuf,
        format: &str,
        formulation: &str,
        metadata: Option<&str>,
        zero_based: Option<bool>,
        take: Option<Py<PyAny>>,
    ) -> PyResult<()> {
        let formats = [("svmrs", Format::Svmrs), ("libsvm", Format::Libsvm)];
        let format = by_name(&formats, format).ok_or_else(|| {
            PyValueError::new_err(format!("format must be 'svmrs' or 'libsvm'; got {format:?}"))
        })?;
        let metadata = metadata.map(|text| memory::copied(text.as_bytes())).transpose();
        let metadata = metadata.map_err(to_python)?.map(String::from_utf8).transpose()?;
        let file = model.to_file(metadata)?;
        let write = || {
            let old = file.model.conventions().clone();
            let zero_based = zero_based.unwrap_or(old.zero_based);
            let model = file.model.with_conventions(Conventions { zero_based, ..old })?;
            let model = SvmType::from_name(formulation)?.assign(&model)?;
            let file = ModelFile { model, ..file };
            match take {
                Some(_) => file.to_bytes(format),
                None => file.save(&path, format).map(|()| Vec::new()),
            }
        };
        let bytes = py.detach(write).map_err(|error| error_at(&path, error))?;
        take.map_or(Ok(()), |take| take.call1(py, (to_bytes(py, &bytes)?,)).map(drop))
    }
}
