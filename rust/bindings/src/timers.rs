//! The class `Timers`.

use pyo3::prelude::*;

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
        phases
            .map(|(phase, tally)| (format!("{phase:?}").to_lowercase(), tally.time.as_secs_f64()))
            .collect()
    }

    /// For each number of tasks, the parallel regions that had it and their seconds.
    fn regions(&self) -> Vec<(usize, u64, f64)> {
        let regions = self.0.regions().into_iter();
        regions.map(|(tasks, tally)| (tasks, tally.count, tally.time.as_secs_f64())).collect()
    }
}
