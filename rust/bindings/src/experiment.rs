//! The class `Experiment`, through which tests and benchmarks force the core's strategies.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

thread_local! {
    /// The experiments that this thread has entered.
    static ENTERED: RefCell<Vec<Arc<svmrs::Experiment>>> = const { RefCell::new(Vec::new()) };
}

/// The experiment that this thread's calls belong to.
pub fn current() -> Option<Arc<svmrs::Experiment>> {
    ENTERED.with_borrow(|entered| entered.last().cloned())
}

/// Within `with`, it forces the named strategies on or off in this thread's calls.
#[pyclass(frozen, module = "svmrs._core")]
pub struct Experiment(Arc<svmrs::Experiment>);

#[pymethods]
impl Experiment {
    #[new]
    #[pyo3(signature = (**forced))]
    fn new(forced: Option<HashMap<String, bool>>) -> PyResult<Self> {
        let forced = forced.iter().flatten().map(|(name, &is_on)| (name.as_str(), is_on));
        let unknown = |name| PyValueError::new_err(format!("there is no strategy {name:?}"));
        Ok(Self(Arc::new(svmrs::Experiment::new(forced).map_err(unknown)?)))
    }

    /// Each strategy's name, with the workload that needs it.
    #[staticmethod]
    fn strategies() -> Vec<(&'static str, &'static str)> {
        svmrs::Experiment::STRATEGIES.to_vec()
    }

    /// How often each strategy was chosen, and each other event happened.
    #[getter]
    fn trace(&self) -> BTreeMap<&'static str, u64> {
        self.0.trace()
    }

    fn __enter__(this: Bound<'_, Self>) -> Bound<'_, Self> {
        ENTERED.with_borrow_mut(|entered| entered.push(Arc::clone(&this.get().0)));
        this
    }

    #[pyo3(signature = (*_exception))]
    fn __exit__(&self, _exception: &Bound<'_, PyAny>) {
        ENTERED.with_borrow_mut(Vec::pop);
    }
}
