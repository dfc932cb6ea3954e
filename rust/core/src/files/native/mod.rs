//! The svmrs format, which docs/model-format.md specifies.

mod container;

pub(super) use container::is_native;
use container::{Reader, Writer, inconsistent};
pub use container::{VERSION, seal};
use serde::{Deserialize, Serialize};

use super::names::Named;
use super::{Conventions, ModelFile, Result, Rules, SvmType, calibration_from};
use crate::memory::{self, Reserve};
use crate::{
    Calibration, Kernel, KernelKind, Layout, Matrix, Model, ModelParts, Purpose, Report, Stop,
    Values,
};

/// A bound on what is allocated for one decision function's calibration and report.
const BYTES_PER_FUNCTION: usize = 192;

/// What is not a tensor.
#[derive(Serialize, Deserialize)]
struct Description {
    version: u64,
    svm_type: String,
    /// Since version 2. See [`outputs_word`].
    outputs: Option<String>,
    nu: Option<f64>,
    squared_hinge: bool,
    kernel_type: String,
    gamma: f64,
    coef0: f64,
    degree: u32,
    features: usize,
    rules: String,
    any_width: bool,
    zero_based: bool,
    stops: Vec<String>,
}

/// How a model's functions make several outputs, if they do.
fn outputs_word(purpose: &Purpose) -> Option<&'static str> {
    match purpose {
        Purpose::OneVsRest { .. } => Some("one_vs_rest"),
        Purpose::Multilabel | Purpose::MultiRegress => Some("columns"),
        _ => None,
    }
}

fn read_purpose(file: &Reader<'_>, svm_type: SvmType, outputs: Option<&str>) -> Result<Purpose> {
    let classes = || Ok((file.list("labels")?, sizes(file, "counts")?));
    match (outputs, svm_type) {
        (None, _) => svm_type.purpose(classes),
        (Some("one_vs_rest"), SvmType::CSvc | SvmType::NuSvc) => {
            classes().map(|(labels, counts)| Purpose::OneVsRest { labels, counts })
        }
        (Some("columns"), SvmType::CSvc | SvmType::NuSvc) => Ok(Purpose::Multilabel),
        (Some("columns"), SvmType::EpsilonSvr | SvmType::NuSvr) => Ok(Purpose::MultiRegress),
        _ => Err(inconsistent("it has several outputs, which its svm_type does not allow")),
    }
}

fn widened(values: &[usize]) -> Result<Vec<u64>> {
    Ok(memory::collect(values.iter().map(|&value| value as u64))?)
}

fn sizes(file: &Reader<'_>, name: &str) -> Result<Vec<usize>> {
    // A size past `usize` fails the model's own checks.
    let sizes = file.list::<u64>(name)?.into_iter();
    Ok(memory::collect(sizes.map(|size| size.try_into().unwrap_or(usize::MAX)))?)
}

pub(super) fn write(file: &ModelFile) -> Result<Vec<u8>> {
    file.check_reports()?;
    let (parts, conventions) = (file.model.parts(), file.model.conventions());
    let (counts, precedence, starts, by_rows);
    let _reserve = Reserve::hold(BYTES_PER_FUNCTION * parts.intercepts.len())?;
    let calibration = parts.calibration.as_ref().map(Calibration::values);
    let steps: Vec<u64> = file.reports.iter().map(|report| report.steps).collect();
    let figures: Vec<_> =
        file.reports.iter().map(|r| [r.gap, r.objective, r.c, r.epsilon]).collect();

    let mut out = Writer::default();
    out.list("support", &parts.support)?;
    out.table("coefficients", &[parts.lines(), parts.support.len()], &parts.coefficients)?;
    out.list("intercepts", &parts.intercepts)?;
    out.list("report.steps", &steps)?;
    out.table("report.figures", &[figures.len(), 4], figures.as_flattened())?;
    if let Some((labels, sizes)) = parts.purpose.classes() {
        (counts, precedence) = (widened(sizes)?, widened(&conventions.class_order(labels.len()))?);
        out.list("labels", labels)?;
        out.list("counts", &counts)?;
        out.list("precedence", &precedence)?;
    }
    if let Some(mut matrix) = parts.vectors.as_ref() {
        let mut shape = vec![matrix.rows(), matrix.columns()];
        match matrix.layout() {
            Layout::RowMajor => {}
            Layout::ColumnMajor => {
                by_rows = matrix.select_rows(&memory::collect(0..matrix.rows() as u32)?)?;
                matrix = &by_rows;
            }
            Layout::Csr { starts: offsets, columns } => {
                (starts, shape) = (widened(offsets)?, vec![columns.len()]);
                out.list("vectors.starts", &starts)?;
                out.list("vectors.columns", columns)?;
            }
        }
        match matrix.values() {
            Values::F32(values) => out.table("vectors", &shape, values)?,
            Values::F64(values) => out.table("vectors", &shape, values)?,
        }
    }
    if let Some(values) = &calibration {
        out.list("calibration", values)?;
    }
    if let Some(text) = &file.metadata {
        out.list("metadata", text.as_bytes())?;
    }
    Reserve::check()?;
    out.finish(&Description {
        version: VERSION,
        svm_type: SvmType::of(&file.model).word().into(),
        outputs: outputs_word(&parts.purpose).map(String::from),
        nu: conventions.nu,
        squared_hinge: conventions.squared_hinge,
        kernel_type: parts.kernel.kind.word().into(),
        gamma: parts.kernel.gamma,
        coef0: parts.kernel.coef0,
        degree: parts.kernel.degree,
        features: parts.features,
        rules: conventions.rules.word().into(),
        any_width: conventions.any_width,
        zero_based: conventions.zero_based,
        stops: file.reports.iter().map(|report| report.stop.word().into()).collect(),
    })
}

pub(super) fn read(bytes: &[u8]) -> Result<ModelFile> {
    let (file, description) = Reader::open::<Description>(bytes)?;
    let Description {
        nu,
        squared_hinge,
        gamma,
        coef0,
        degree,
        features,
        any_width,
        zero_based,
        ..
    } = description;
    let svm_type = SvmType::from_word(&description.svm_type)?;
    let purpose = read_purpose(&file, svm_type, description.outputs.as_deref())?;
    let intercepts = file.list("intercepts")?;
    let (lines, precedence) = match &purpose {
        Purpose::Classify { labels, .. } => {
            (labels.len().saturating_sub(1), sizes(&file, "precedence")?)
        }
        _ if purpose.has_outputs() => (intercepts.len(), Vec::new()),
        _ => (1, Vec::new()),
    };
    let support = file.list("support")?;
    let calibration = match file.has("calibration") {
        true => Some(calibration_from(&file.list("calibration")?, &purpose)?),
        false => None,
    };
    let model = Model::new(ModelParts {
        kernel: Kernel {
            kind: KernelKind::from_word(&description.kernel_type)?,
            gamma,
            coef0,
            degree,
        },
        purpose,
        features,
        vectors: file
            .has("vectors")
            .then(|| vectors(&file, support.len(), features))
            .transpose()?,
        coefficients: file.table("coefficients", &[lines, support.len()])?,
        support,
        intercepts,
        calibration,
    })?;
    let rules = Rules::from_word(&description.rules)?;
    let conventions =
        Conventions { rules, squared_hinge, nu, any_width, zero_based, precedence, is_nu: false };
    let metadata = match file.has("metadata") {
        true => Some(String::from_utf8(file.list("metadata")?).map_err(inconsistent)?),
        false => None,
    };
    let contents = ModelFile {
        model: svm_type.assign(&model.with_conventions(conventions)?)?,
        reports: reports(&file, &description.stops)?,
        metadata,
    };
    contents.check_reports().map(|()| contents)
}

fn vectors(file: &Reader<'_>, rows: usize, features: usize) -> Result<Matrix<'static>> {
    let (layout, shape) = if file.has("vectors.starts") {
        let (starts, columns) = (sizes(file, "vectors.starts")?, file.list("vectors.columns")?);
        let shape = vec![columns.len()];
        (Layout::Csr { starts: starts.into(), columns: columns.into() }, shape)
    } else {
        (Layout::RowMajor, vec![rows, features])
    };
    let values: Values<'_> = match file.holds::<f32>("vectors") {
        true => file.table::<f32>("vectors", &shape)?.into(),
        false => file.table::<f64>("vectors", &shape)?.into(),
    };
    Ok(Matrix::new(rows, features, layout, values)?)
}

fn reports(file: &Reader<'_>, stops: &[String]) -> Result<Vec<Report>> {
    let steps = file.table("report.steps", &[stops.len()])?;
    let figures = file.table("report.figures", &[stops.len(), 4])?;
    let mut reports = memory::with_capacity(stops.len())?;
    let rows = stops.iter().zip(steps).zip(figures.as_chunks().0);
    for ((stop, steps), &[gap, objective, c, epsilon]) in rows {
        reports.push(Report { stop: Stop::from_word(stop)?, steps, gap, objective, c, epsilon });
    }
    Ok(reports)
}
