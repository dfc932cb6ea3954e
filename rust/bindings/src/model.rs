//! The class `Model`: training one, applying it, and taking it apart.

use std::time::Duration;

use numpy::ndarray::Array2;
use numpy::{
    Element, PyArray1, PyArray2, PyReadonlyArray1, PyReadonlyArrayDyn, PyUntypedArrayMethods,
};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use svmrs::cluster::Cluster;
use svmrs::files::{Conventions, Format, ModelFile, Rules, SvmType};
use svmrs::{
    Calibration, Dataset, Execution, Fit, Kernel, Layout, Matrix, ModelParts, Output, Purpose,
    Report, Stop,
};

use crate::call::{run_detached, to_python};
use crate::cluster::PyShards;
use crate::files::{to_bytes, value_error};
use crate::names::kernel_table;
use crate::params::{Entries, by_name, outputs_for};
use crate::samples::{PyMatrix, PySamples, matrix_to_python, to_array};
use crate::timers::Timers;

const OUTPUTS: [(&str, Output); 4] = [
    ("prediction", Output::Prediction),
    ("decisions", Output::Decisions),
    ("class_scores", Output::ClassScores),
    ("probabilities", Output::Probabilities),
];
pub const STOPS: [(&str, Stop); 6] = [
    ("converged", Stop::Converged),
    ("max_iter", Stop::MaxIter),
    ("max_time", Stop::MaxTime),
    ("stalled", Stop::Stalled),
    ("rounding", Stop::Rounding),
    ("zero_margin", Stop::ZeroMargin),
];

type Vector<'py, V> = Bound<'py, PyArray1<V>>;

/// Bounds on their sizes as Python objects.
const BYTES_PER_SIGMOID: usize = 128;

/// A trained model with the reports of its training. It never changes.
#[pyclass(frozen, module = "svmrs._core")]
pub struct Model(pub Fit);

/// Samples on this machine, or on others.
#[derive(FromPyObject)]
pub enum Source<'py> {
    Here(PySamples<'py>),
    Spread(PyShards),
}

/// Trains a model.
#[pyfunction]
#[pyo3(signature = (samples, targets, params, *, weights=None, class_weights=None, earlier=None, threads=None, on_progress=None, timers=None))]
#[expect(clippy::too_many_arguments, reason = "they are keywords in Python")]
pub fn fit(
    samples: Source<'_>,
    targets: PyReadonlyArrayDyn<'_, f64>,
    params: &Bound<'_, PyDict>,
    weights: Option<PyReadonlyArray1<'_, f64>>,
    class_weights: Option<Vec<f64>>,
    earlier: Option<&Model>,
    threads: Option<usize>,
    on_progress: Option<Py<PyAny>>,
    timers: Option<&Timers>,
) -> PyResult<Model> {
    let (py, mut params) = (params.py(), Entries(params).params()?);
    params.outputs = outputs_for(&params, targets.shape());
    if !targets.is_c_contiguous() {
        return Err(PyValueError::new_err("the targets must be contiguous, row after row"));
    }
    let (targets, weights) =
        (targets.as_slice()?, weights.as_ref().map(|weights| weights.as_slice()).transpose()?);
    let (class_weights, earlier) = (class_weights.as_deref(), earlier.map(|model| &model.0));
    let (timers, on_progress) = (timers.map(|timers| &timers.0), on_progress.as_ref());
    let fit = match samples {
        Source::Here(samples) => samples.lend(|samples| {
            let data = Dataset { samples, targets, weights, class_weights };
            run_detached(py, threads, on_progress, |execution| {
                params.fit_with(&data, earlier, Execution { timers, ..execution })
            })
        }),
        Source::Spread(shards) => run_detached(py, threads, on_progress, |execution| {
            let checkpoint = shards.checkpoint.as_ref().map(|(path, seconds)| {
                (path.as_path(), Duration::try_from_secs_f64(*seconds).unwrap_or(Duration::MAX))
            });
            let cluster =
                Cluster { shard_rows: &shards.rows, targets, weights, class_weights, checkpoint };
            cluster.fit(&params, &shards, earlier, Execution { timers, ..execution })
        }),
    };
    ModelFile::new(fit?, params.formulation).map(Model::from).map_err(value_error)
}

#[pymethods]
impl Model {
    /// The model in the bytes of a model file. Pickles call this, so it must stay as it is.
    #[new]
    fn new(py: Python<'_>, bytes: &[u8]) -> PyResult<Self> {
        py.detach(|| ModelFile::from_bytes(bytes, false)).map(Self::from).map_err(value_error)
    }

    fn __reduce__<'py>(this: &Bound<'py, Self>) -> PyResult<impl IntoPyObject<'py>> {
        let file = this.get().to_file(None)?;
        let bytes = this.py().detach(|| file.to_bytes(Format::Svmrs)).map_err(value_error)?;
        Ok((this.get_type(), (to_bytes(this.py(), &bytes)?,)))
    }

    /// The model with these `parts()` and `vectors()` that predicts by scikit-learn's rules.
    #[staticmethod]
    fn from_parts(parts: &Bound<'_, PyDict>, vectors: Option<PyMatrix<'_>>) -> PyResult<Self> {
        let vectors = vectors
            .map(|vectors| vectors.borrow()?.try_to_owned().map_err(to_python))
            .transpose()?;
        let conventions = Conventions { rules: Rules::ScikitLearn, ..Conventions::default() };
        let model = svmrs::Model::new(read_parts(&Entries(parts), vectors)?)
            .and_then(|model| model.with_conventions(conventions));
        Ok(Self(Fit { model: model.map_err(to_python)?, reports: Vec::new() }))
    }

    /// LIBSVM's name for the formulation.
    #[getter]
    fn svm_type(&self) -> &'static str {
        SvmType::of(&self.0.model).name()
    }

    /// What its decision values mean.
    #[getter]
    fn purpose(&self) -> &'static str {
        match self.0.model.parts().purpose {
            Purpose::Classify { .. } => "classify",
            Purpose::OneVsRest { .. } => "one_vs_rest",
            Purpose::Multilabel => "multilabel",
            Purpose::Regress => "regress",
            Purpose::MultiRegress => "multi_regress",
            Purpose::DetectNovelty => "detect_novelty",
        }
    }

    /// Whether it has several functions that were each trained on all the samples.
    #[getter]
    fn has_outputs(&self) -> bool {
        self.0.model.parts().purpose.has_outputs()
    }

    /// The nu that it was trained with, if that is known.
    #[getter]
    fn nu(&self) -> Option<f64> {
        self.0.model.conventions().nu
    }

    /// Whether it is known to have been trained with the squared hinge.
    #[getter]
    fn squared_hinge(&self) -> bool {
        self.0.model.conventions().squared_hinge
    }

    /// Whether the support vectors are sparse.
    #[getter]
    fn is_sparse(&self) -> bool {
        let layout = self.0.model.parts().vectors.as_ref().map(Matrix::layout);
        matches!(layout, Some(Layout::Csr { .. }))
    }

    /// Whether column 0 is index 0 in text files, rather than index 1.
    #[getter]
    fn zero_based(&self) -> bool {
        self.0.model.conventions().zero_based
    }

    /// Whether `apply` takes samples of any width.
    #[getter]
    fn any_width(&self) -> bool {
        self.0.model.conventions().any_width
    }

    /// Whether ties go to the earliest class, as they do in a newly trained model.
    #[getter]
    fn ties_follow_classes(&self) -> bool {
        self.0.model.conventions().precedence.is_sorted()
    }

    /// Whose rules settle the cases in which SVM programs differ.
    #[getter]
    fn rules(&self) -> &'static str {
        self.0.model.conventions().rules.name()
    }

    /// Every class, the winner of any tie first.
    #[getter]
    fn class_order(&self) -> Vec<usize> {
        self.0.model.conventions().class_order(self.0.model.parts().labels().len())
    }

    /// The same model, taking samples of any width.
    fn with_any_width(&self) -> PyResult<Self> {
        let model = &self.0.model;
        self.with(
            model.with_conventions(Conventions { any_width: true, ..model.conventions().clone() }),
        )
    }

    /// The same model with a new label for each class.
    fn with_labels(&self, labels: Vec<f64>) -> PyResult<Self> {
        self.with(self.0.model.with_labels(labels))
    }

    /// The same model with its classes by increasing label. Ties go the way they did.
    fn with_sorted_classes(&self) -> PyResult<Self> {
        self.to_file(None)?.with_sorted_classes().map(Self::from).map_err(value_error)
    }

    /// One function of a model that has several outputs, as a model of its own.
    fn output(&self, index: usize) -> PyResult<Self> {
        self.0.output(index).map(Self).map_err(to_python)
    }

    /// One row of `output` for each sample.
    #[pyo3(signature = (samples, output, threads=None, timers=None))]
    fn apply<'py>(
        &self,
        py: Python<'py>,
        samples: PySamples<'_>,
        output: &str,
        threads: Option<usize>,
        timers: Option<&Timers>,
    ) -> PyResult<Bound<'py, PyArray2<f64>>> {
        let (model, output) = (&self.0.model, known(&OUTPUTS, output)?);
        let timers = timers.map(|timers| &timers.0);
        samples.lend(|samples| {
            let values = run_detached(py, threads, None, |execution| {
                model.apply(samples, output, Execution { timers, ..execution })
            })?;
            // Shaped here, since NumPy's `reshape` would slow a one-row prediction.
            let rows =
                Array2::from_shape_vec([samples.count(), model.output_width(output)], values)
                    .map_err(|error| PyValueError::new_err(error.to_string()))?;
            Ok(PyArray2::from_owned_array(py, rows))
        })
    }

    /// A copy of everything but the support vectors' features.
    fn parts<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let (parts, dict) = (self.0.model.parts(), PyDict::new(py));
        let all = [parts.support.len()];
        let (labels, counts) = parts.purpose.classes().unwrap_or((&[], &all));
        if parts.calibration.is_some() {
            check_room(BYTES_PER_SIGMOID * parts.intercepts.len())?;
        }
        let calibration = parts.calibration.as_ref().map(Calibration::values);
        dict.set_item("kernel", parts.kernel.kind.traits().name)?;
        dict.set_item("gamma", parts.kernel.gamma)?;
        dict.set_item("coef0", parts.kernel.coef0)?;
        dict.set_item("degree", parts.kernel.degree)?;
        dict.set_item("purpose", self.purpose())?;
        dict.set_item("labels", labels)?;
        dict.set_item("counts", counts)?;
        dict.set_item("features", parts.features)?;
        dict.set_item("support", to_array(py, &parts.support)?)?;
        dict.set_item("coefficients", to_array(py, &parts.coefficients)?)?;
        dict.set_item("intercepts", to_array(py, &parts.intercepts)?)?;
        dict.set_item("calibration", calibration)?;
        Ok(dict)
    }

    /// The decision functions' non-zero coefficients in turn, and how many each function has.
    fn function_coefficients<'py>(
        &self,
        py: Python<'py>,
    ) -> PyResult<(Vector<'py, f64>, Vector<'py, isize>)> {
        let functions = || self.0.model.functions();
        let counts = functions().map(|terms| terms.len().cast_signed());
        let counts = svmrs::memory::collect(counts).map_err(to_python)?;
        let total = functions().map(<[_]>::len).sum();
        let mut values = svmrs::memory::with_capacity(total).map_err(to_python)?;
        values.extend(functions().flatten().map(|&(_, coefficient)| coefficient));
        Ok((PyArray1::from_vec(py, values), PyArray1::from_vec(py, counts)))
    }

    /// A copy of the support vectors, unless the kernel is precomputed.
    fn vectors<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyAny>>> {
        self.0
            .model
            .parts()
            .vectors
            .as_ref()
            .map(|vectors| matrix_to_python(py, vectors))
            .transpose()
    }

    /// With the linear kernel, each decision function's weights.
    fn weights<'py>(&self, py: Python<'py>, threads: Option<usize>) -> PyResult<Bound<'py, PyAny>> {
        let weights = run_detached(py, threads, None, |execution| self.0.model.weights(execution))?;
        matrix_to_python(py, &weights)
    }

    /// Whether it has reports, which a model that another program trained lacks.
    #[getter]
    fn has_reports(&self) -> bool {
        !self.0.reports.is_empty()
    }

    /// How training ended, in arrays with an entry for each decision function.
    fn reports<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        fn column<'py, V: Element>(
            py: Python<'py>,
            reports: &[Report],
            field: impl Fn(&Report) -> V,
        ) -> PyResult<Bound<'py, PyArray1<V>>> {
            Ok(PyArray1::from_vec(
                py,
                svmrs::memory::collect(reports.iter().map(field)).map_err(to_python)?,
            ))
        }
        let (reports, dict) = (&self.0.reports, PyDict::new(py));
        let code = |report: &Report| STOPS.iter().take_while(|stop| stop.1 != report.stop).count();
        let names = py.import("numpy")?.call_method1("array", (STOPS.map(|stop| stop.0),))?;
        dict.set_item("stop", names.get_item(column(py, reports, code)?)?)?;
        dict.set_item("steps", column(py, reports, |report| report.steps as i64)?)?;
        dict.set_item("gap", column(py, reports, |report| report.gap)?)?;
        dict.set_item("objective", column(py, reports, |report| report.objective)?)?;
        dict.set_item("C", column(py, reports, |report| report.c)?)?;
        dict.set_item("epsilon", column(py, reports, |report| report.epsilon)?)?;
        Ok(dict)
    }
}

impl Model {
    /// Another form of this model, with the same reports.
    fn with(&self, model: svmrs::Result<svmrs::Model>) -> PyResult<Self> {
        Ok(Self(Fit {
            model: model.map_err(to_python)?,
            reports: svmrs::memory::copied(&self.0.reports).map_err(to_python)?,
        }))
    }
}

/// Fails unless so many bytes are free. PyO3 panics when it cannot create a float, list or dict.
fn check_room(bytes: usize) -> PyResult<()> {
    drop(std::hint::black_box(svmrs::memory::with_capacity::<u8>(bytes).map_err(to_python)?));
    Ok(())
}

fn known<V: Copy>(table: &[(&str, V)], name: &str) -> PyResult<V> {
    by_name(table, name).ok_or_else(|| PyValueError::new_err(format!("unknown name {name:?}")))
}

fn read_parts(parts: &Entries<'_, '_>, vectors: Option<Matrix<'static>>) -> PyResult<ModelParts> {
    let floats = |name| {
        let array = parts.required::<PyReadonlyArray1<'_, f64>>(name, "a float64 array")?;
        let mut values = svmrs::memory::with_capacity(array.as_array().len()).map_err(to_python)?;
        values.extend(array.as_array());
        PyResult::Ok(values)
    };
    let (labels, counts) =
        (parts.required("labels", "numbers")?, parts.required("counts", "counts")?);
    let purpose = match &*parts.required::<String>("purpose", "a name")? {
        "classify" => Purpose::Classify { labels, counts },
        "one_vs_rest" => Purpose::OneVsRest { labels, counts },
        "multilabel" => Purpose::Multilabel,
        "multi_regress" => Purpose::MultiRegress,
        "regress" => Purpose::Regress,
        other => known(&[("detect_novelty", ())], other).map(|()| Purpose::DetectNovelty)?,
    };
    let calibration = parts
        .required::<Option<Vec<f64>>>("calibration", "numbers or None")?
        .map(|values| Calibration::from_values(&values, &purpose).map_err(to_python))
        .transpose()?;
    Ok(ModelParts {
        kernel: Kernel {
            kind: known(&kernel_table(), &parts.required::<String>("kernel", "a name")?)?,
            gamma: parts.required("gamma", "a number")?,
            coef0: parts.required("coef0", "a number")?,
            degree: parts.required("degree", "an integer")?,
        },
        purpose,
        features: parts.required("features", "a count")?,
        support: parts
            .required::<PyReadonlyArray1<'_, u32>>("support", "a uint32 array")?
            .as_array()
            .to_vec(),
        vectors,
        coefficients: floats("coefficients")?,
        intercepts: floats("intercepts")?,
        calibration,
    })
}
