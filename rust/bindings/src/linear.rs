//! Linear SVMs. A model crosses as a dict of arrays, since users may change its weights.

use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use svmrs::Sigmoid;
use svmrs::linear::{LinearModel, LinearParams, Loss, Penalty, Report};

use crate::model::STOPS;
use crate::params::{Entries, by_name};

type Floats<'py> = PyReadonlyArray1<'py, f64>;

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Parts<'py> {
    weights: Floats<'py>,
    intercepts: Floats<'py>,
    labels: Vec<f64>,
    is_multilabel: bool,
    sigmoids: Vec<(f64, f64)>,
}

impl Parts<'_> {
    fn borrow(&self) -> PyResult<LinearModel<'_>> {
        Ok(LinearModel {
            weights: self.weights.as_slice()?.into(),
            intercepts: self.intercepts.as_slice()?.into(),
            labels: self.labels.clone(),
            is_multilabel: self.is_multilabel,
            sigmoids: self.sigmoids.iter().map(|&(a, b)| Sigmoid { a, b }).collect(),
        })
    }
}

fn parts_to_python<'py>(py: Python<'py>, model: LinearModel<'_>) -> PyResult<Bound<'py, PyDict>> {
    let parts = PyDict::new(py);
    parts.set_item("weights", PyArray1::from_vec(py, model.weights.into_owned()))?;
    parts.set_item("intercepts", PyArray1::from_vec(py, model.intercepts.into_owned()))?;
    parts.set_item("labels", model.labels)?;
    parts.set_item("is_multilabel", model.is_multilabel)?;
    parts.set_item("sigmoids", model.sigmoids.iter().map(|it| (it.a, it.b)).collect::<Vec<_>>())?;
    Ok(parts)
}

/// Each one's stop, iterations, objective and gap.
type Reports = Vec<(&'static str, u64, f64, f64)>;

fn reports_to_python(reports: &[Report]) -> Reports {
    let name =
        |report: &Report| STOPS.iter().find(|stop| stop.1 == report.stop).map_or("", |it| it.0);
    reports.iter().map(|it| (name(it), it.iterations, it.objective, it.gap)).collect()
}

/// From scikit-learn's parameters: a regressor's if there is an epsilon, and else a classifier's.
fn read_params(params: &Bound<'_, PyDict>) -> PyResult<LinearParams> {
    let (entries, default) = (Entries(params), LinearParams::default());
    let hinges = [("hinge", Loss::Hinge), ("squared_hinge", Loss::SquaredHinge)];
    let (losses, requirement) = match entries.optional("epsilon", "a number")? {
        None => (hinges, "'hinge' or 'squared_hinge'"),
        Some(epsilon) => (
            [
                ("epsilon_insensitive", Loss::EpsilonInsensitive(epsilon)),
                ("squared_epsilon_insensitive", Loss::SquaredEpsilonInsensitive(epsilon)),
            ],
            "'epsilon_insensitive' or 'squared_epsilon_insensitive'",
        ),
    };
    let loss =
        entries.read("loss", requirement, |value| by_name(&losses, value.extract().ok()?))?;
    let penalty = entries.read("penalty", "'l1' or 'l2'", |value| {
        by_name(&[("l1", Penalty::L1), ("l2", Penalty::L2)], value.extract().ok()?)
    })?;
    let is_joint = entries.read("multi_class", "'ovr' or 'crammer_singer'", |value| {
        by_name(&[("ovr", false), ("crammer_singer", true)], value.extract().ok()?)
    })?;
    let (loss, penalty) = match is_joint {
        Some(true) => (Some(Loss::CrammerSinger), Some(Penalty::L2)),
        _ => (loss, penalty),
    };
    let has_intercept = entries.optional("fit_intercept", "True or False")?.unwrap_or(true);
    let scaling = entries.optional("intercept_scaling", "a number")?.or(default.intercept_scaling);
    Ok(LinearParams {
        loss: loss.unwrap_or(default.loss),
        penalty: penalty.unwrap_or(default.penalty),
        c: entries.optional("C", "a number")?.unwrap_or(default.c),
        intercept_scaling: scaling.filter(|_| has_intercept),
        tol: entries.optional("tol", "a number")?.unwrap_or(default.tol),
        max_iter: entries.max_iter()?,
        max_time: entries.max_time()?,
        probability: entries.optional("probability", "True or False")?.unwrap_or(false),
        seed: entries.optional("seed", "an integer of at least 0")?.unwrap_or(default.seed),
    })
}

#[pymodule]
pub mod linear {
    use numpy::{PyArray1, PyReadonlyArray1};
    use pyo3::prelude::*;
    use pyo3::types::{PyBytes, PyDict};
    use svmrs::Execution;
    use svmrs::cluster::Cluster;
    use svmrs::files::ModelFile;
    use svmrs::linear::{Dataset, Fold, LinearModel};

    use super::{Floats, Parts, Reports, parts_to_python, read_params, reports_to_python};
    use crate::call::{run_detached, to_python};
    use crate::cluster::PyShards;
    use crate::files::{to_bytes, value_error};
    use crate::model::Model;
    use crate::samples::PyMatrix;
    use crate::timers::Timers;

    type Vector<'py> = Bound<'py, PyArray1<f64>>;

    /// Targets, their number for each sample, sample weights and class weights.
    #[derive(FromPyObject)]
    struct Targets<'py>(Floats<'py>, Option<usize>, Option<Floats<'py>>, Option<Vec<f64>>);

    impl Targets<'_> {
        fn weights(&self) -> PyResult<Option<&[f64]>> {
            Ok(self.2.as_ref().map(|weights| weights.as_slice()).transpose()?)
        }

        fn dataset<'a>(&'a self, samples: &'a svmrs::Matrix<'a>) -> PyResult<Dataset<'a>> {
            let (targets, class_weights) = (self.0.as_slice()?, self.3.as_deref());
            Ok(Dataset {
                samples,
                targets,
                outputs: self.1,
                weights: self.weights()?,
                class_weights,
            })
        }
    }

    /// Trains a model.
    #[pyfunction]
    #[pyo3(signature = (samples, targets, params, *, earlier=None, threads=None, on_progress=None, timers=None))]
    fn fit<'py>(
        samples: PyMatrix<'py>,
        targets: Targets<'py>,
        params: &Bound<'py, PyDict>,
        earlier: Option<Parts<'py>>,
        threads: Option<usize>,
        on_progress: Option<Py<PyAny>>,
        timers: Option<&Timers>,
    ) -> PyResult<(Bound<'py, PyDict>, Reports)> {
        let (py, params, samples) = (params.py(), read_params(params)?, samples.borrow()?);
        let (data, timers) = (targets.dataset(&samples)?, timers.map(|timers| &timers.0));
        let earlier = earlier.as_ref().map(Parts::borrow).transpose()?;
        let fit = run_detached(py, threads, on_progress.as_ref(), |execution| {
            params.fit(&data, earlier.as_ref(), Execution { timers, ..execution })
        })?;
        Ok((parts_to_python(py, fit.model)?, reports_to_python(&fit.reports)))
    }

    /// The same on rows that are spread over machines, and have so many features.
    #[pyfunction]
    #[pyo3(signature = (shards, features, targets, params, *, earlier=None, on_progress=None))]
    fn fit_shards<'py>(
        shards: PyShards,
        features: usize,
        targets: Targets<'py>,
        params: &Bound<'py, PyDict>,
        earlier: Option<Parts<'py>>,
        on_progress: Option<Py<PyAny>>,
    ) -> PyResult<(Bound<'py, PyDict>, Reports)> {
        let (py, params, shape) = (params.py(), read_params(params)?, (features, targets.1));
        let cluster = Cluster {
            weights: targets.weights()?,
            class_weights: targets.3.as_deref(),
            ..Cluster::new(&shards.rows, targets.0.as_slice()?)
        };
        let earlier = earlier.as_ref().map(Parts::borrow).transpose()?;
        let fit = run_detached(py, None, on_progress.as_ref(), |execution| {
            cluster.fit_linear(&params, shape, &shards, earlier.as_ref(), execution)
        })?;
        Ok((parts_to_python(py, fit.model)?, reports_to_python(&fit.reports)))
    }

    /// The model with the linear kernel that has these functions, with its classes in their order.
    #[pyfunction]
    fn to_model(parts: Parts<'_>) -> PyResult<Model> {
        let model = parts.borrow()?.to_model().map_err(to_python)?;
        let file = ModelFile { model, reports: Vec::new(), metadata: None };
        file.with_sorted_classes().map(Model::from).map_err(value_error)
    }

    /// The inverse of `to_model`.
    #[pyfunction]
    fn from_model<'py>(py: Python<'py>, model: &Model) -> PyResult<Bound<'py, PyDict>> {
        parts_to_python(py, LinearModel::from_model(&model.0.model).map_err(to_python)?)
    }

    /// The contents of a LIBLINEAR model file.
    #[pyfunction]
    fn liblinear_text<'py>(
        parts: Parts<'py>,
        params: &Bound<'py, PyDict>,
    ) -> PyResult<Bound<'py, PyBytes>> {
        let text = svmrs::files::liblinear_text(&parts.borrow()?, &read_params(params)?);
        to_bytes(params.py(), &text.map_err(value_error)?)
    }

    /// Training weights, class weights and test samples.
    type PyFold<'py> = (Floats<'py>, Option<Vec<f64>>, PyReadonlyArray1<'py, u32>);

    /// For each fold and each C, the test samples' decision values and the reports.
    #[pyfunction]
    #[pyo3(signature = (samples, targets, params, costs, folds, *, threads=None, on_progress=None))]
    fn cross_validate<'py>(
        samples: PyMatrix<'py>,
        targets: Targets<'py>,
        params: &Bound<'py, PyDict>,
        costs: Vec<f64>,
        folds: Vec<PyFold<'py>>,
        threads: Option<usize>,
        on_progress: Option<Py<PyAny>>,
    ) -> PyResult<Vec<Vec<(Vector<'py>, Reports)>>> {
        let (py, params, samples) = (params.py(), read_params(params)?, samples.borrow()?);
        let data = targets.dataset(&samples)?;
        let folds = folds.iter().map(|(weights, factors, test)| {
            let (weights, test) = (weights.as_slice()?, test.as_slice()?);
            Ok(Fold { weights, class_weights: factors.as_deref(), test })
        });
        let folds: Vec<_> = folds.collect::<PyResult<_>>()?;
        let all = run_detached(py, threads, on_progress.as_ref(), |execution| {
            params.cross_validate(&data, &costs, &folds, execution)
        })?;
        let convert = |it: svmrs::linear::HeldOut| {
            (PyArray1::from_vec(py, it.decisions), reports_to_python(&it.reports))
        };
        Ok(all.into_iter().map(|path| path.into_iter().map(convert).collect()).collect())
    }

    /// For each sample in turn, each function's value.
    #[pyfunction]
    fn decisions<'py>(
        py: Python<'py>,
        samples: PyMatrix<'py>,
        weights: Floats<'py>,
        intercepts: Floats<'py>,
        threads: Option<usize>,
    ) -> PyResult<Vector<'py>> {
        let (weights, intercepts) = (weights.as_slice()?.into(), intercepts.as_slice()?.into());
        let (model, samples) =
            (LinearModel { weights, intercepts, ..LinearModel::default() }, samples.borrow()?);
        let values =
            run_detached(py, threads, None, |execution| model.decisions(&samples, execution))?;
        Ok(PyArray1::from_vec(py, values))
    }

    /// For each sample in turn, the probability of each class or label.
    #[pyfunction]
    fn probabilities<'py>(
        py: Python<'py>,
        samples: PyMatrix<'py>,
        parts: Parts<'py>,
        threads: Option<usize>,
    ) -> PyResult<Vector<'py>> {
        let (model, samples) = (parts.borrow()?, samples.borrow()?);
        let values =
            run_detached(py, threads, None, |execution| model.probabilities(&samples, execution))?;
        Ok(PyArray1::from_vec(py, values))
    }
}
