//! Model files: svmrs's own, which hold everything, LIBSVM's and LIBLINEAR's.
//!
//! ```
//! use svmrs::files::{Format, ModelFile};
//! use svmrs::{Dataset, Matrix, Params};
//!
//! let samples = Matrix::dense(4, 1, vec![0.0, 1.0, 4.0, 5.0])?;
//! let params = Params::default();
//! let fit = params.fit(&Dataset::new(&samples, &[3.0, 3.0, 7.0, 7.0]))?;
//!
//! let folder = tempfile::tempdir()?;
//! let path = folder.path().join("model.svmrs");
//! ModelFile::new(fit, params.formulation)?.save(&path, Format::Svmrs)?;
//! assert_eq!(ModelFile::load(&path)?.model.predict(&samples)?, [3.0, 3.0, 7.0, 7.0]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

pub(crate) mod atomic;
mod error;
mod libsvm;
mod names;
mod native;
mod system;

use std::path::Path;

pub use atomic::Replacement;
pub use error::{FileError, Warning};
pub use liblinear::liblinear_text;
use libsvm::liblinear;
pub use names::SvmType;
pub use native::{VERSION, seal};

use crate::memory::{self, Reserve};
use crate::model::reordered_pairs;
pub use crate::model::{Conventions, Rules};
use crate::{Calibration, Fit, Formulation, Model, Purpose, Report};

type Result<T> = std::result::Result<T, FileError>;

const COMPRESSED_ENDINGS: [&str; 17] = [
    "7z", "br", "bz2", "bzip2", "gz", "gzip", "lz", "lz4", "lzma", "lzo", "rar", "tgz", "txz",
    "xz", "zip", "zst", "zstd",
];

/// Fails if the name is that of a compressed file, for a caller that is about to write a plain one.
pub fn check_plain_name(path: &Path) -> Result<()> {
    let ending = path.extension().unwrap_or_default();
    let known = COMPRESSED_ENDINGS.into_iter().find(|known| ending.eq_ignore_ascii_case(known));
    known.map_or(Ok(()), |known| Err(FileError::CompressedName(known)))
}

fn calibration_from(values: &[f64], purpose: &Purpose) -> Result<Calibration> {
    let _reserve = Reserve::hold(size_of_val(values))?;
    Ok(Calibration::from_values(values, purpose)?)
}

/// A kind of model file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// A versioned and checksummed safetensors file.
    Svmrs,
    /// LIBSVM's text, at full precision. It holds no reports, and refuses metadata.
    Libsvm,
}

/// What a model file holds.
#[derive(Clone, Debug)]
pub struct ModelFile {
    /// The model.
    pub model: Model,
    /// One for each decision function, or none if another program trained the model.
    pub reports: Vec<Report>,
    /// Text that this crate only carries. The Python package keeps its estimator's state here.
    pub metadata: Option<String>,
}

impl ModelFile {
    /// The contents for a fit of this formulation.
    pub fn new(fit: Fit, formulation: Formulation) -> Result<Self> {
        let nu = match formulation {
            Formulation::NuSvc { nu }
            | Formulation::NuSvr { nu, .. }
            | Formulation::OneClass { nu } => Some(nu),
            _ => None,
        };
        let squared_hinge = matches!(formulation, Formulation::SquaredSvc { .. });
        let conventions = Conventions { nu, squared_hinge, ..fit.model.conventions().clone() };
        let model = fit.model.with_conventions(conventions)?;
        let model = SvmType::from(formulation).assign(&model)?;
        Ok(Self { model, reports: fit.reports, metadata: None })
    }

    /// Reads a file of either format, whatever its name.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Self::from_bytes(&std::fs::read(path)?, false)
    }

    /// Writes a file. If that fails or the process dies, an earlier file stays whole, as
    /// [`Replacement`] describes. It is not compressed, so a name such as `model.gz` is refused.
    pub fn save(&self, path: impl AsRef<Path>, format: Format) -> Result<()> {
        check_plain_name(path.as_ref())?;
        Ok(atomic::write(path.as_ref(), &self.to_bytes(format)?)?)
    }

    /// Reads either format. A LIBSVM model's first column is index 1, unless it uses index 0 or
    /// `zero_based` is set.
    pub fn from_bytes(bytes: &[u8], zero_based: bool) -> Result<Self> {
        Ok(Self::from_bytes_with_warning(bytes, zero_based)?.0)
    }

    /// As [`from_bytes`](Self::from_bytes), with any doubt about the file.
    pub fn from_bytes_with_warning(
        bytes: &[u8],
        zero_based: bool,
    ) -> Result<(Self, Option<Warning>)> {
        if native::is_native(bytes) {
            return Ok((native::read(bytes)?, None));
        }
        if liblinear::is_liblinear(bytes) {
            return liblinear::read(bytes);
        }
        let (model, warning) = libsvm::read(bytes, zero_based)?;
        Ok((Self { model, reports: Vec::new(), metadata: None }, warning))
    }

    /// The bytes of a file. The same contents always give the same bytes.
    pub fn to_bytes(&self, format: Format) -> Result<Vec<u8>> {
        match format {
            Format::Svmrs => native::write(self),
            Format::Libsvm if self.metadata.is_some() => {
                Err(FileError::Unrepresentable("metadata".into()))
            }
            Format::Libsvm => libsvm::write(&self.model),
        }
    }

    /// The same contents with the classes by increasing label. Ties go the way they did.
    pub fn with_sorted_classes(self) -> Result<Self> {
        self.check_reports()?;
        let labels = self.model.parts().labels();
        let mut order: Vec<usize> = (0..labels.len()).collect();
        order.sort_by(|&a, &b| labels[a].total_cmp(&labels[b]));
        if order.is_sorted() || self.model.parts().purpose.has_outputs() {
            return Ok(self);
        }
        let mut reports = memory::with_capacity(self.reports.len())?;
        reports.extend(reordered_pairs(&order).filter_map(|(pair, _)| self.reports.get(pair)));
        Ok(Self { model: self.model.with_class_order(&order)?, reports, ..self })
    }

    fn check_reports(&self) -> Result<()> {
        if [0, self.model.parts().intercepts.len()].contains(&self.reports.len()) {
            return Ok(());
        }
        Err(FileError::Inconsistent("the reports do not match the decision functions".into()))
    }
}
