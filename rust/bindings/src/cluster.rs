//! Training on rows that are spread over machines. Python carries the messages.

use std::time::Duration;

use pyo3::prelude::*;
use pyo3::types::PyBytes;
use svmrs::Error;
use svmrs::cluster::Transport;

/// An object with the `rows` of each shard, a `checkpoint`, and the methods of a [`Transport`].
#[derive(FromPyObject)]
pub struct PyShards {
    pub rows: Vec<usize>,
    pub checkpoint: Option<(std::path::PathBuf, f64)>,
    send: Py<PyAny>,
    receive: Py<PyAny>,
}

fn attached<R>(call: impl FnOnce(Python<'_>) -> PyResult<R>) -> svmrs::Result<R> {
    Python::attach(call).map_err(|raised| Error::Cluster(Box::new(raised)))
}

impl Transport for PyShards {
    fn send(&self, requests: Vec<Vec<u8>>) -> svmrs::Result<()> {
        attached(|py| self.send.call1(py, (requests,)).map(drop))
    }

    fn receive(&self, wait: Duration) -> svmrs::Result<Option<Vec<Vec<u8>>>> {
        attached(|py| {
            let replies = self.receive.bind(py).call1((wait.as_secs_f64(),))?;
            let replies: Option<Vec<Bound<'_, PyBytes>>> = replies.extract()?;
            Ok(replies.map(|all| all.iter().map(|reply| reply.as_bytes().to_vec()).collect()))
        })
    }
}

/// A run of a training set's rows, which answers the coordinator.
#[pyclass(frozen, module = "svmrs._core")]
pub struct Shard(svmrs::cluster::Shard);

#[pymethods]
impl Shard {
    #[new]
    fn new(rows: crate::samples::PyMatrix<'_>, threads: usize) -> PyResult<Self> {
        let rows = rows.borrow()?.try_to_owned();
        let shard = rows.and_then(|rows| svmrs::cluster::Shard::new(rows, Some(threads)));
        shard.map(Self).map_err(crate::call::to_python)
    }

    /// The reply to a request.
    fn answer(&self, py: Python<'_>, request: &[u8]) -> PyResult<Vec<u8>> {
        py.detach(|| self.0.answer(request.to_vec())).map_err(crate::call::to_python)
    }

    /// Interrupts any work, and frees the memory.
    fn close(&self) {
        self.0.close();
    }
}
