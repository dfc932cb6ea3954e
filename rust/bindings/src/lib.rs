//! The extension module `svmrs._core`: conversions between Python and the core, and nothing else.

mod call;
mod cluster;
mod compression;
mod experiment;
mod files;
mod linear;
mod model;
mod names;
mod params;
mod samples;
mod selection;
mod svmlight;
mod theory;
mod timers;

use pyo3::prelude::*;

#[global_allocator]
static ALLOCATOR: svmrs::memory::ReserveAllocator = svmrs::memory::ReserveAllocator;

/// The SIMD level in use, and the levels that this processor has.
#[pyfunction]
fn simd_levels() -> PyResult<(&'static str, Vec<&'static str>)> {
    let chosen = svmrs::SimdLevel::detect().map_err(call::to_python)?;
    Ok((chosen.name(), svmrs::SimdLevel::available().iter().map(svmrs::SimdLevel::name).collect()))
}

/// The number of threads that `n_jobs=None` stands for.
#[pyfunction]
fn default_threads() -> usize {
    svmrs::default_threads()
}

#[pymodule]
fn _core(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add("DEFAULT_CACHE_SIZE", svmrs::Params::default().cache_size)?;
    module.add("PARAMETERS", params::PARAMETERS)?;
    module.add("NotSeparableError", module.py().get_type::<call::NotSeparableError>())?;
    module.add_wrapped(pyo3::wrap_pymodule!(files::files))?;
    module.add_wrapped(pyo3::wrap_pymodule!(linear::linear))?;
    module.add_wrapped(pyo3::wrap_pymodule!(selection::selection))?;
    module.add_wrapped(pyo3::wrap_pymodule!(svmlight::svmlight))?;
    module.add_wrapped(pyo3::wrap_pymodule!(theory::theory))?;
    module.add_class::<experiment::Experiment>()?;
    module.add_class::<model::Model>()?;
    module.add_class::<cluster::Shard>()?;
    module.add_class::<timers::Timers>()?;
    module.add_function(wrap_pyfunction!(compression::compress, module)?)?;
    module.add_function(wrap_pyfunction!(model::fit, module)?)?;
    module.add_function(wrap_pyfunction!(names::kernels, module)?)?;
    module.add_function(wrap_pyfunction!(names::formulations, module)?)?;
    module.add_function(wrap_pyfunction!(samples::is_well_formed, module)?)?;
    module.add_function(wrap_pyfunction!(simd_levels, module)?)?;
    module.add_function(wrap_pyfunction!(default_threads, module)?)
}
