//! What theory says of a model.

use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use svmrs::Dataset;
use svmrs::theory::{Diagnosis, Examination, Findings, RiskBound, Training};

use crate::call::run_detached;
use crate::model::Model;
use crate::params::Entries;
use crate::samples::PySamples;

#[pymodule]
pub mod theory {
    #[pymodule_export]
    use super::examine;
}

/// Examines a model on a data set. `params` is `None` if they are unknown.
#[pyfunction]
#[pyo3(signature = (model, params, samples, among, targets, *, weights, class_weights, delta, radius, known_radius=None, most_radii=None, threads))]
#[expect(clippy::too_many_arguments, reason = "they are keywords in Python")]
fn examine<'py>(
    model: &Bound<'py, Model>,
    params: Option<&Bound<'py, PyDict>>,
    samples: PySamples<'py>,
    among: PySamples<'py>,
    targets: PyReadonlyArray1<'py, f64>,
    weights: Option<PyReadonlyArray1<'py, f64>>,
    class_weights: Option<Vec<f64>>,
    delta: f64,
    radius: bool,
    known_radius: Option<f64>,
    most_radii: Option<usize>,
    threads: Option<usize>,
) -> PyResult<Bound<'py, PyDict>> {
    let (py, fit) = (model.py(), &model.get().0);
    let params = params.map(|params| Entries(params).params()).transpose()?;
    let weights = weights.as_ref().map(PyReadonlyArray1::as_slice).transpose()?;
    let (targets, class_weights) = (targets.as_slice()?, class_weights.as_deref());
    let Diagnosis { functions, predictions, is_indefinite, scales } = samples.lend(|samples| {
        among.lend(|among| {
            run_detached(py, threads, None, |execution| {
                let data = Dataset { samples, targets, weights, class_weights };
                let full = Examination::new(fit, params.as_ref(), data);
                let most_radii = most_radii.unwrap_or(full.most_radii);
                Examination { among, delta, radius, known_radius, most_radii, ..full }
                    .run(execution)
            })
        })
    })?;
    let functions = functions.into_iter().map(|findings| describe(py, findings));
    let dict = PyDict::new(py);
    dict.set_item("functions", functions.collect::<PyResult<Vec<_>>>()?)?;
    dict.set_item("predictions", PyArray1::from_vec(py, predictions))?;
    dict.set_item("is_indefinite", is_indefinite)?;
    dict.set_item("scales", scales.map(|scales| (scales.widest, scales.ratio)))?;
    Ok(dict)
}

fn describe(py: Python<'_>, findings: Findings) -> PyResult<Bound<'_, PyDict>> {
    let dict = PyDict::new(py);
    let roles = findings.roles.map(|roles| roles.into_iter().map(|role| role as u8));
    let training = findings.training.map(|training| describe_training(py, training));
    dict.set_item("pair", findings.pair)?;
    dict.set_item("samples", PyArray1::from_vec(py, findings.samples))?;
    dict.set_item("values", PyArray1::from_vec(py, findings.values))?;
    dict.set_item("slack", findings.slack.map(|slack| PyArray1::from_vec(py, slack)))?;
    dict.set_item("roles", roles.map(|roles| PyArray1::from_iter(py, roles)))?;
    dict.set_item("epsilon", findings.epsilon)?;
    dict.set_item("support_vectors", findings.support_vectors)?;
    dict.set_item("weight_norm", findings.weight_norm)?;
    dict.set_item("margin", findings.margin)?;
    dict.set_item("error", findings.error)?;
    dict.set_item("radius", findings.radius)?;
    dict.set_item("training", training.transpose()?)?;
    Ok(dict)
}

fn describe_training(py: Python<'_>, training: Training) -> PyResult<Bound<'_, PyDict>> {
    let dict = PyDict::new(py);
    let certificate = training.certificate.map(|it| (it.primal, it.dual, it.kkt_gap));
    let bound = |bound: Option<RiskBound>| bound.map(|bound| (bound.dimension, bound.value));
    dict.set_item("count", training.count)?;
    dict.set_item("certificate", certificate)?;
    dict.set_item("margin_error_weight", training.margin_error_weight)?;
    dict.set_item("support_weight", training.support_weight)?;
    dict.set_item("bounded", training.bounded)?;
    dict.set_item("is_offset_pinned", training.is_offset_pinned)?;
    dict.set_item("isolated", training.isolated)?;
    dict.set_item("radius_margin_ratio", training.radius_margin_ratio)?;
    dict.set_item("margin_bound", bound(training.margin_bound))?;
    dict.set_item("dimension_bound", bound(training.dimension_bound))?;
    Ok(dict)
}
