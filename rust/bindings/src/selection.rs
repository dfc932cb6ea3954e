//! Model selection.

use pyo3::prelude::*;

#[pymodule]
pub mod selection {
    use numpy::{PyArray1, PyReadonlyArray1, PyReadonlyArrayDyn, PyUntypedArrayMethods};
    use pyo3::exceptions::PyValueError;
    use pyo3::prelude::*;
    use pyo3::types::PyDict;
    use svmrs::selection::{Fold, HeldOut};
    use svmrs::{Dataset, Execution, Output, Params};

    use crate::call::run_detached;
    use crate::params::{Entries, by_name, outputs_for};
    use crate::samples::PySamples;
    use crate::timers::Timers;

    const OUTPUTS: [(&str, Output); 3] = [
        ("prediction", Output::Prediction),
        ("decisions", Output::Decisions),
        ("class_scores", Output::ClassScores),
    ];

    type Indices<'py> = PyReadonlyArray1<'py, u32>;
    type Floats<'py> = PyReadonlyArray1<'py, f64>;
    type Results<'py> = (Bound<'py, PyArray1<f64>>, usize);

    /// Samples, targets, sample weights and class weights.
    #[derive(FromPyObject)]
    struct PyDataset<'py>(
        PySamples<'py>,
        PyReadonlyArrayDyn<'py, f64>,
        Option<Floats<'py>>,
        Option<Vec<f64>>,
    );

    impl PyDataset<'_> {
        fn params(&self, given: &Bound<'_, PyDict>) -> PyResult<Params> {
            let params = Entries(given).params()?;
            Ok(Params { outputs: outputs_for(&params, self.1.shape()), ..params })
        }

        fn lend<R>(&self, work: impl FnOnce(&Dataset<'_>) -> PyResult<R>) -> PyResult<R> {
            let Self(samples, targets, weights, class_weights) = self;
            let (targets, class_weights) = (targets.as_slice()?, class_weights.as_deref());
            let weights = weights.as_ref().map(|weights| weights.as_slice()).transpose()?;
            samples.lend(|samples| work(&Dataset { samples, targets, weights, class_weights }))
        }
    }

    fn read_output(name: &str) -> PyResult<Output> {
        by_name(&OUTPUTS, name)
            .ok_or_else(|| PyValueError::new_err(format!("there is no output {name:?}")))
    }

    fn results(py: Python<'_>, held_out: HeldOut) -> Results<'_> {
        (PyArray1::from_vec(py, held_out.values), held_out.unconverged)
    }

    /// Shuffled test sets, over which each stratum is spread evenly.
    #[pyfunction]
    fn deal_folds<'py>(
        strata: Floats<'py>,
        count: usize,
        seed: u64,
    ) -> PyResult<Vec<Bound<'py, PyArray1<u32>>>> {
        let folds = svmrs::selection::deal_folds(strata.as_slice()?, count, seed);
        Ok(folds.into_iter().map(|fold| PyArray1::from_vec(strata.py(), fold)).collect())
    }

    /// For each candidate: its output on the test sets in turn, and its unconverged problems.
    #[pyfunction]
    #[pyo3(signature = (data, candidates, folds, output, threads, on_progress, timers=None))]
    fn cross_validate<'py>(
        data: PyDataset<'py>,
        candidates: Vec<Bound<'_, PyDict>>,
        folds: Vec<(Indices<'_>, Option<Indices<'_>>, Option<Vec<f64>>)>,
        output: &str,
        threads: Option<usize>,
        on_progress: Option<Py<PyAny>>,
        timers: Option<&Timers>,
    ) -> PyResult<Vec<Results<'py>>> {
        let (py, output) = (data.1.py(), read_output(output)?);
        let timers = timers.map(|timers| &timers.0);
        let candidates: Vec<_> =
            candidates.iter().map(|params| data.params(params)).collect::<PyResult<_>>()?;
        let owned = |indices: Indices<'_>| indices.as_array().to_vec();
        let folds: Vec<Fold> = folds
            .into_iter()
            .map(|(test, train, class_weights)| Fold {
                test: owned(test),
                train: train.map(owned),
                class_weights,
            })
            .collect();
        let held_out = data.lend(|data| {
            run_detached(py, threads, on_progress.as_ref(), |execution| {
                let execution = Execution { timers, ..execution };
                svmrs::selection::cross_validate(&candidates, data, &folds, output, execution)
            })
        })?;
        Ok(held_out.into_iter().map(|held_out| results(py, held_out)).collect())
    }

    /// Each sample's prediction from all the others, and the number of unconverged problems.
    #[pyfunction]
    fn leave_one_out<'py>(
        data: PyDataset<'_>,
        params: &Bound<'py, PyDict>,
        class_weights: Option<Vec<Vec<f64>>>,
        output: &str,
        threads: Option<usize>,
        on_progress: Option<Py<PyAny>>,
    ) -> PyResult<Results<'py>> {
        let (py, params) = (params.py(), data.params(params)?);
        let output = read_output(output)?;
        let held_out = data.lend(|data| {
            run_detached(py, threads, on_progress.as_ref(), |execution| {
                svmrs::selection::leave_one_out(&params, data, class_weights, output, execution)
            })
        })?;
        Ok(results(py, held_out))
    }

    /// Another output, from held-out decision values.
    #[pyfunction]
    fn decode<'py>(
        data: PyDataset<'_>,
        params: &Bound<'py, PyDict>,
        decisions: Floats<'_>,
        output: &str,
    ) -> PyResult<Bound<'py, PyArray1<f64>>> {
        let (py, params) = (params.py(), data.params(params)?);
        let (decisions, output) = (decisions.as_slice()?, read_output(output)?);
        let values = data.lend(|data| {
            run_detached(py, None, None, |_| {
                svmrs::selection::decode(&params, data, decisions, output)
            })
        })?;
        Ok(PyArray1::from_vec(py, values))
    }

    type Measure = fn(&Params, &Dataset<'_>, Execution<'_>) -> svmrs::Result<f64>;

    fn measure(
        data: &PyDataset<'_>,
        params: &Bound<'_, PyDict>,
        threads: Option<usize>,
        work: Measure,
    ) -> PyResult<f64> {
        let (py, params) = (params.py(), data.params(params)?);
        data.lend(|data| {
            run_detached(py, threads, None, |execution| work(&params, data, execution))
        })
    }

    /// The value that `gamma="scale"` stands for.
    #[pyfunction]
    fn scale_gamma(
        data: PyDataset<'_>,
        params: &Bound<'_, PyDict>,
        threads: Option<usize>,
    ) -> PyResult<f64> {
        measure(&data, params, threads, svmrs::selection::scale_gamma)
    }

    /// The samples' variance in feature space.
    #[pyfunction]
    fn kernel_variance(
        data: PyDataset<'_>,
        params: &Bound<'_, PyDict>,
        threads: Option<usize>,
    ) -> PyResult<f64> {
        measure(&data, params, threads, svmrs::selection::kernel_variance)
    }
}
