//! Exact support vector machines on a vectorised, multithreaded SMO solver.
//!
//! The models are LIBSVM's: the same problems, scaling and stopping rule. Describe the samples
//! with a [`Matrix`], choose [`Params`], and [`fit`](Params::fit) a [`Model`].
//!
//! ```
//! use svmrs::{Dataset, Formulation, Matrix, Params, Stop};
//!
//! let corners = Matrix::dense(4, 2, vec![0.0, 0.0, 0.0, 1.0, 1.0, 0.0, 1.0, 1.0])?;
//! let exclusive_or = [0.0, 1.0, 1.0, 0.0];
//! let params = Params { formulation: Formulation::Svc { c: 10.0 }, ..Params::default() };
//! let fit = params.fit(&Dataset::new(&corners, &exclusive_or))?;
//!
//! assert_eq!(fit.reports[0].stop, Stop::Converged);
//! assert_eq!(fit.model.predict(&corners)?, exclusive_or);
//! # Ok::<(), svmrs::Error>(())
//! ```
#![warn(missing_docs)]

// Layers: each uses only those above it.
mod error;

mod runtime;

mod data;

mod kernel;

mod plan;

mod matrix;

mod solver;

mod model;

mod train;

mod compression;

pub mod linear;

pub mod files;
pub mod selection;
pub mod svmlight;
pub mod theory;

pub mod cluster;

pub use data::{KernelCallback, Layout, Matrix, Samples, Values};
pub use error::{Error, Result};
pub use kernel::{Kernel, KernelKind, KernelTraits};
pub use model::{Calibration, Model, ModelParts, Output, Purpose, Sigmoid};
#[doc(hidden)]
pub use runtime::Experiment;
pub use runtime::{
    Execution, Machine, Observer, Phase, Progress, SimdLevel, Tally, TaskGraph, Timers,
    default_threads, memory,
};
pub use solver::Stop;
pub use train::{Dataset, Fit, Formulation, Gamma, Outputs, Params, Report};
