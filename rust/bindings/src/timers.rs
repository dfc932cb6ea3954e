//! The class `Timers`, and projections from what it records.

use std::sync::OnceLock;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use svmrs::{Machine, Phase, TaskGraph};

fn name(phase: Phase) -> String {
    format!("{phase:?}").to_lowercase()
}

/// Where the time of a fit went.
#[pyclass(frozen, module = "svmrs._core")]
#[derive(Default)]
pub struct Timers(pub svmrs::Timers);

#[pymethods]
impl Timers {
    #[new]
    fn new() -> Self {
        Self::default()
    }

    /// Each phase's name and seconds.
    fn phases(&self) -> Vec<(String, f64)> {
        let phases = self.0.phases().into_iter();
        phases.map(|(phase, tally)| (name(phase), tally.time.as_secs_f64())).collect()
    }

    /// For each number of tasks, the parallel regions that had it and their seconds.
    fn regions(&self) -> Vec<(usize, u64, f64)> {
        let regions = self.0.regions().into_iter();
        regions.map(|(tasks, tally)| (tasks, tally.count, tally.time.as_secs_f64())).collect()
    }

    /// The tasks that ran on one thread, as `project` takes them; and each phase's bytes.
    fn tasks(&self) -> (Vec<u8>, Vec<(String, f64)>) {
        let graph = self.0.task_graph();
        (graph.to_bytes(), graph.bytes().into_iter().map(|(phase, it)| (name(phase), it)).collect())
    }

    /// The seconds that those tasks took, and each phase's projected seconds on so many cores.
    #[staticmethod]
    fn project(py: Python<'_>, tasks: &[u8], cores: usize) -> PyResult<(f64, Vec<(String, f64)>)> {
        // Measured outside the cell's lock, which would not survive a fork.
        static MACHINE: OnceLock<Machine> = OnceLock::new();
        let project = || -> Result<_, String> {
            let graph = TaskGraph::from_bytes(tasks)
                .ok_or("the timing was recorded by another release of svmrs; time the fit again")?;
            let measured = MACHINE.get().copied().map_or_else(Machine::measure, Ok);
            let measured = measured.map_err(|error| error.to_string())?;
            let phases = graph.project(cores, MACHINE.get_or_init(|| measured)).into_iter();
            let named =
                phases.map(|(phase, it)| (phase.map_or("other".into(), name), it.as_secs_f64()));
            Ok((graph.time().as_secs_f64(), named.collect()))
        };
        py.detach(project).map_err(PyValueError::new_err)
    }
}
