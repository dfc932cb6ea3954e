//! Running the core without the GIL, while Ctrl-C and progress still reach Python.

use std::ops::ControlFlow;
use std::sync::OnceLock;

use pyo3::exceptions::{PyMemoryError, PyOSError, PyValueError};
use pyo3::prelude::*;
use svmrs::{Error, Execution, Progress};

pyo3::create_exception!(
    svmrs,
    NotSeparableError,
    PyValueError,
    "C=inf was asked for, but no hard margin (or hard tube) exists."
);

/// The Python exception for an error of the core.
pub fn to_python(error: Error) -> PyErr {
    match error {
        Error::NotSeparable => NotSeparableError::new_err(error.to_string()),
        Error::OutOfMemory { .. } => PyMemoryError::new_err(error.to_string()),
        Error::Resources(message) => PyOSError::new_err(message),
        Error::Kernel(cause) | Error::Cluster(cause) => match cause.downcast::<PyErr>() {
            Ok(raised) => *raised,
            Err(cause) => PyValueError::new_err(cause.to_string()),
        },
        error => PyValueError::new_err(error.to_string()),
    }
}

/// Runs `work`. An exception from a signal handler or from `on_progress` cancels it and is raised.
pub fn run_detached<R: Send>(
    py: Python<'_>,
    threads: Option<usize>,
    on_progress: Option<&Py<PyAny>>,
    work: impl FnOnce(Execution<'_>) -> svmrs::Result<R> + Send,
) -> PyResult<R> {
    let raised = OnceLock::new();
    let observer = |progress: &Progress| {
        let Progress { solved, problems, gap, fraction, support_vectors } = *progress;
        let outcome = Python::try_attach(|py| {
            py.check_signals()?;
            let arguments = (solved, problems, gap, fraction, support_vectors);
            on_progress.map_or(Ok(()), |callback| callback.call1(py, arguments).map(drop))
        });
        match outcome {
            Some(Ok(())) => return ControlFlow::Continue(()),
            Some(Err(error)) => drop(raised.set(error)),
            // The interpreter is shutting down.
            None => {}
        }
        ControlFlow::Break(())
    };
    let experiment = crate::experiment::current();
    let experiment = experiment.as_deref();
    let result = py.detach(|| {
        work(Execution { threads, observer: Some(&observer), experiment, ..Execution::default() })
    });
    raised.into_inner().map_or_else(|| result.map_err(to_python), Err)
}
