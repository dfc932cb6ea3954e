//! Reading parameters from a dict with scikit-learn's names. The core checks their ranges.

use std::sync::LazyLock;
use std::time::Duration;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use svmrs::files::SvmType;
use svmrs::{Formulation, Gamma, KernelKind, Outputs, Params};

use crate::names::kernel_table;

/// What `kernel` must be, for its error message.
static KERNEL_CHOICES: LazyLock<String> = LazyLock::new(|| {
    format!("{} or a callable", kernel_table().map(|(name, _)| format!("'{name}'")).join(", "))
});

/// The keys that [`Entries::params`] takes.
pub const PARAMETERS: [&str; 17] = [
    "formulation",
    "C",
    "nu",
    "epsilon",
    "loss",
    "multi_class",
    "kernel",
    "gamma",
    "coef0",
    "degree",
    "tol",
    "shrinking",
    "cache_size",
    "max_iter",
    "max_time",
    "probability",
    "seed",
];

/// The value that a table gives this name.
pub fn by_name<V: Copy>(table: &[(&str, V)], name: &str) -> Option<V> {
    table.iter().find(|entry| entry.0 == name).map(|entry| entry.1)
}

/// The outputs of a fit on targets of this shape.
pub fn outputs_for(params: &Params, shape: &[usize]) -> Outputs {
    if let [_, columns] = *shape { Outputs::Columns(columns) } else { params.outputs }
}

/// A dict whose entries are read with errors that name them.
pub struct Entries<'a, 'py>(pub &'a Bound<'py, PyDict>);

impl<'py> Entries<'_, 'py> {
    /// The entry as `convert` reads it, or `None` if it is absent.
    pub fn read<V>(
        &self,
        name: &str,
        requirement: &str,
        convert: impl FnOnce(&Bound<'py, PyAny>) -> Option<V>,
    ) -> PyResult<Option<V>> {
        let Some(value) = self.0.get_item(name)? else { return Ok(None) };
        match convert(&value) {
            None => Err(PyValueError::new_err(format!(
                "{name} must be {requirement}; got {}",
                value.repr()?
            ))),
            converted => Ok(converted),
        }
    }

    pub fn optional<V: FromPyObjectOwned<'py>>(
        &self,
        name: &str,
        requirement: &str,
    ) -> PyResult<Option<V>> {
        self.read(name, requirement, |value| value.extract().ok())
    }

    pub fn required<V: FromPyObjectOwned<'py>>(
        &self,
        name: &str,
        requirement: &str,
    ) -> PyResult<V> {
        self.optional(name, requirement)?
            .ok_or_else(|| PyValueError::new_err(format!("{name} is missing")))
    }

    pub fn max_iter(&self) -> PyResult<Option<u64>> {
        let max_iter =
            self.read("max_iter", "an integer of at least 0, or -1 for no limit", |value| {
                value
                    .extract::<i64>()
                    .ok()
                    .filter(|&limit| limit >= -1)
                    .map(|limit| limit.try_into().ok())
            })?;
        Ok(max_iter.flatten())
    }

    pub fn max_time(&self) -> PyResult<Option<Duration>> {
        let max_time = self.read("max_time", "a positive number of seconds, or None", |value| {
            match value.extract::<Option<f64>>().ok()? {
                None => Some(None),
                Some(seconds) => (seconds > 0.0).then(|| Duration::try_from_secs_f64(seconds).ok()),
            }
        })?;
        Ok(max_time.flatten())
    }

    fn formulation(&self) -> PyResult<Formulation> {
        let number = |name| self.required::<f64>(name, "a number");
        let name = self.required::<String>("formulation", "a name")?;
        let kind = SvmType::from_name(&name)
            .map_err(|_| PyValueError::new_err(format!("there is no formulation {name:?}")))?;
        Ok(match kind {
            SvmType::CSvc => {
                let c = number("C")?;
                let (hinge, squared) = (Formulation::Svc { c }, Formulation::SquaredSvc { c });
                let losses = [("hinge", hinge), ("squared_hinge", squared)];
                let named = |value: &Bound<'py, PyAny>| by_name(&losses, value.extract().ok()?);
                self.read("loss", "'hinge' or 'squared_hinge'", named)?.unwrap_or(hinge)
            }
            SvmType::NuSvc => Formulation::NuSvc { nu: number("nu")? },
            SvmType::EpsilonSvr => {
                Formulation::Svr { c: number("C")?, epsilon: number("epsilon")? }
            }
            SvmType::NuSvr => Formulation::NuSvr { c: number("C")?, nu: number("nu")? },
            SvmType::OneClass => Formulation::OneClass { nu: number("nu")? },
        })
    }

    /// A misspelt key would otherwise leave its parameter at the default.
    fn refuse_unknown_keys(&self) -> PyResult<()> {
        for (key, _) in self.0 {
            if !key.extract::<&str>().is_ok_and(|name| PARAMETERS.contains(&name)) {
                return Err(PyValueError::new_err(format!(
                    "there is no parameter {}; use one of {}",
                    key.repr()?,
                    PARAMETERS.join(", ")
                )));
            }
        }
        Ok(())
    }

    /// Absent entries take the core's defaults.
    pub fn params(&self) -> PyResult<Params> {
        self.refuse_unknown_keys()?;
        let default = Params::default();
        let kernel = self.read("kernel", &KERNEL_CHOICES, |value| match value.is_callable() {
            true => Some(KernelKind::Precomputed),
            false => by_name(&kernel_table(), value.extract().ok()?),
        })?;
        let gamma = self.read("gamma", "'scale', 'auto' or a number", |value| {
            match value.extract::<&str>() {
                Ok(name) => by_name(&[("scale", Gamma::Scale), ("auto", Gamma::Auto)], name),
                Err(_) => value.extract().ok().map(Gamma::Value),
            }
        })?;
        let outputs = self.read("multi_class", "'ovo' or 'ovr'", |value| {
            by_name(&[("ovo", Outputs::One), ("ovr", Outputs::OneVsRest)], value.extract().ok()?)
        })?;
        Ok(Params {
            formulation: self.formulation()?,
            outputs: outputs.unwrap_or(default.outputs),
            kernel: kernel.unwrap_or(default.kernel),
            gamma: gamma.unwrap_or(default.gamma),
            coef0: self.optional("coef0", "a number")?.unwrap_or(default.coef0),
            degree: self.optional("degree", "an integer of at least 0")?.unwrap_or(default.degree),
            tol: self.optional("tol", "a number")?.unwrap_or(default.tol),
            shrinking: self.optional("shrinking", "True or False")?.unwrap_or(default.shrinking),
            cache_size: self.optional("cache_size", "a number")?.unwrap_or(default.cache_size),
            max_iter: self.max_iter()?,
            max_time: self.max_time()?,
            probability: self
                .optional("probability", "True or False")?
                .unwrap_or(default.probability),
            seed: self.optional("seed", "an integer of at least 0")?.unwrap_or(default.seed),
        })
    }
}
