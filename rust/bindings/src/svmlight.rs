//! Data files and their scaling. Python opens the files, and passes their bytes in and out.

use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::PyBytes;
use svmrs::svmlight::{self as core, Indexing, Interval, Sink};
use svmrs::{Error, Execution, Matrix, memory};

use crate::call::{run_detached, to_python};
use crate::files::to_bytes;
use crate::samples::PyMatrix;
use crate::timers::Timers;

#[pymodule]
pub mod svmlight {
    #[pymodule_export]
    use super::{Reader, Scaling, write};
}

fn indexing(zero_based: bool) -> Indexing {
    if zero_based { Indexing::FromZero } else { Indexing::FromOne }
}

/// Parses a data file from blocks that may be cut anywhere.
#[pyclass(module = "svmrs._core.svmlight")]
struct Reader {
    reader: core::Reader,
    threads: Option<usize>,
}

#[pymethods]
impl Reader {
    #[new]
    fn new(zero_based: bool, threads: Option<usize>) -> Self {
        Self { reader: core::Reader::new(indexing(zero_based)), threads }
    }

    /// Parses the file's next bytes. An empty block is its end.
    #[pyo3(signature = (block, timers))]
    fn feed(&mut self, py: Python<'_>, block: &[u8], timers: Option<&Timers>) -> PyResult<()> {
        let timers = timers.map(|timers| &timers.0);
        run_detached(py, self.threads, None, |execution| match block {
            [] => self.reader.finish(Execution { timers, ..execution }),
            _ => self.reader.feed(block, Execution { timers, ..execution }),
        })
    }

    /// Parses the blocks that `read` returns, to the file's end. It may be called on any thread.
    #[pyo3(signature = (read, timers))]
    fn feed_all(
        &mut self,
        py: Python<'_>,
        read: Py<PyAny>,
        timers: Option<&Timers>,
    ) -> PyResult<()> {
        let (timers, mut raised) = (timers.map(|timers| &timers.0), None);
        let next = || {
            let block = Python::attach(|py| Ok(read.call0(py)?.extract::<PyBackedBytes>(py)?));
            block.map_err(|error| raised = Some(error)).map_err(|()| Error::Interrupted)
        };
        // A bad line comes before any fault in the next block, however the threads have run.
        run_detached(py, self.threads, None, |execution| {
            match self.reader.feed_all(next, Execution { timers, ..execution }) {
                // Its cause is raised by `run_detached`, or below.
                Err(Error::Interrupted) => Ok(()),
                outcome => outcome,
            }
        })?;
        raised.map_or(Ok(()), Err)
    }

    /// Removes the samples parsed so far, and returns them with their labels and line numbers.
    fn take<'py>(&mut self, py: Python<'py>) -> impl IntoPyObject<'py> + use<'py> {
        let core::Rows { labels, lines, starts, columns, values, width } = self.reader.take();
        let (values, columns) = (PyArray1::from_vec(py, values), PyArray1::from_vec(py, columns));
        let samples = (values, columns, PyArray1::from_vec(py, starts), width);
        (samples, PyArray1::from_vec(py, labels), PyArray1::from_vec(py, lines))
    }
}

/// The samples and labels to write, and the function that takes each block of their text.
type Job<'a, 'py> = (PyMatrix<'py>, PyReadonlyArray1<'py, f64>, &'a Py<PyAny>);

/// Runs a writer of the core. An exception from the function that takes its text is raised.
fn run_writer(
    (samples, labels, take): Job<'_, '_>,
    threads: Option<usize>,
    writer: impl FnOnce(&Matrix<'_>, &[f64], Sink<'_>, Execution<'_>) -> svmrs::Result<()> + Send,
) -> PyResult<()> {
    let (py, samples, labels) = (labels.py(), samples.borrow()?, labels.as_slice()?);
    let mut raised = None;
    let mut sink = |text: &[u8]| {
        raised = Python::attach(|py| {
            py.check_signals().and_then(|()| take.call1(py, (to_bytes(py, text)?,))).err()
        });
        if raised.is_some() { Err(Error::Interrupted) } else { Ok(()) }
    };
    let outcome =
        run_detached(py, threads, None, |execution| writer(&samples, labels, &mut sink, execution));
    raised.map_or(outcome, Err)
}

/// Passes the text of a data file to `take`, a block at a time.
#[pyfunction]
fn write<'py>(
    samples: PyMatrix<'py>,
    labels: PyReadonlyArray1<'py, f64>,
    take: Py<PyAny>,
    zero_based: bool,
    threads: Option<usize>,
) -> PyResult<()> {
    run_writer((samples, labels, &take), threads, |samples, labels, sink, execution| {
        core::write(samples, labels, indexing(zero_based), sink, execution)
    })
}

/// What a range file holds. A feature's column is its index.
#[pyclass(frozen, module = "svmrs._core.svmlight")]
struct Scaling(core::Scaling);

#[pymethods]
impl Scaling {
    /// The scaling that takes each feature onto `low` to `high`.
    #[staticmethod]
    fn measure(py: Python<'_>, samples: PyMatrix<'_>, low: f64, high: f64) -> PyResult<Self> {
        let (samples, limits) = (samples.borrow()?, Interval { low, high });
        run_detached(py, None, None, |execution| {
            core::Scaling::measure(&samples, limits, execution)
        })
        .map(Self)
    }

    #[staticmethod]
    fn from_range_file(text: &[u8]) -> PyResult<Self> {
        core::Scaling::from_range_file(text).map(Self).map_err(to_python)
    }

    fn to_range_file<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyBytes>> {
        to_bytes(py, &memory::display(&self.0).map_err(to_python)?)
    }

    /// A copy that also scales these labels, unless it scales labels already.
    fn or_labels(&self, labels: PyReadonlyArray1<'_, f64>, low: f64, high: f64) -> PyResult<Self> {
        let scaling = self.0.clone().or_labels(labels.as_slice()?, Interval { low, high });
        scaling.map(Self).map_err(to_python)
    }

    /// The features that it scales.
    fn indices<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyArray1<u32>>> {
        Ok(PyArray1::from_vec(py, memory::collect(self.0.indices()).map_err(to_python)?))
    }

    /// Passes the text of the scaled data file to `take`, a block at a time.
    fn write_scaled<'py>(
        &self,
        samples: PyMatrix<'py>,
        labels: PyReadonlyArray1<'py, f64>,
        take: Py<PyAny>,
        threads: Option<usize>,
    ) -> PyResult<()> {
        run_writer((samples, labels, &take), threads, |samples, labels, sink, execution| {
            self.0.write_scaled(samples, labels, sink, execution)
        })
    }
}
