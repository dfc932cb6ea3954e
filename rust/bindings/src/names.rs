//! The core's kernels and formulations, by the names that Python uses.

use pyo3::prelude::*;
use svmrs::KernelKind;
use svmrs::files::SvmType;

type Names = &'static [&'static str];

/// Each kernel by its name.
pub fn kernel_table() -> [(&'static str, KernelKind); KernelKind::ALL.len()] {
    KernelKind::ALL.map(|kind| (kind.traits().name, kind))
}

/// Each kernel's name and parameters, and whether it is linear, Gaussian, given, only for
/// non-negative samples, and in LIBSVM.
#[pyfunction]
pub fn kernels() -> Vec<(&'static str, Names, bool, bool, bool, bool, bool)> {
    let traits = KernelKind::ALL.iter().map(|kind| kind.traits());
    traits
        .map(|it| {
            (
                it.name,
                it.parameters,
                it.is_linear,
                it.is_gaussian,
                it.is_given,
                it.is_non_negative,
                it.is_in_libsvm,
            )
        })
        .collect()
}

/// Each formulation's name, title and purpose, and the parameters that define its problem.
#[pyfunction]
pub fn formulations() -> Vec<(&'static str, &'static str, &'static str, Names)> {
    let describe = |kind: &SvmType| {
        let (title, purpose, parameters): (_, _, Names) = match kind {
            SvmType::CSvc => ("C-SVC", "classify", &["C"]),
            SvmType::NuSvc => ("nu-SVC", "classify", &["nu"]),
            SvmType::OneClass => ("One-class SVM", "detect_novelty", &["nu"]),
            SvmType::EpsilonSvr => ("epsilon-SVR", "regress", &["C", "epsilon"]),
            SvmType::NuSvr => ("nu-SVR", "regress", &["C", "nu"]),
        };
        (kind.name(), title, purpose, parameters)
    };
    SvmType::ALL.iter().map(describe).collect()
}
