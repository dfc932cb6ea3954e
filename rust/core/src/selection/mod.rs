//! Model selection: what models say of samples that they were not trained on.
//!
//! A sample is held out by giving it weight 0. Its coefficient is then exactly 0, while the solver
//! still tracks its decision value, so one solution can seed the next and prediction is free.
//!
//! ```
//! use svmrs::selection::{Fold, cross_validate, deal_folds};
//! use svmrs::{Dataset, Execution, Matrix, Output, Params};
//!
//! let points = Matrix::dense(6, 1, vec![0.0, 0.1, 0.2, 3.0, 3.1, 3.2])?;
//! let labels = [0.0, 0.0, 0.0, 1.0, 1.0, 1.0];
//! let folds: Vec<Fold> = deal_folds(&labels, 3, 0).into_iter().map(Fold::testing).collect();
//! let (data, candidates) = (Dataset::new(&points, &labels), [Params::default()]);
//! let results =
//!     cross_validate(&candidates, &data, &folds, Output::Prediction, Execution::default())?;
//!
//! let tested = folds.iter().flat_map(|fold| &fold.test);
//! assert!(tested.map(|&sample| &labels[sample as usize]).eq(&results[0].values));
//! # Ok::<(), svmrs::Error>(())
//! ```

mod folds;
mod leave_one_out;
mod predict;
mod refit;
mod scales;
mod search;
mod seed;

pub use folds::Fold;
pub use leave_one_out::{decode, leave_one_out};
pub use scales::{kernel_variance, scale_gamma};
pub use search::cross_validate;

pub use crate::train::deal_folds;

/// What one set of parameters gave on held-out samples.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct HeldOut {
    /// The output for each test sample of each fold in turn.
    pub values: Vec<f64>,
    /// The number of problems that stopped short of their optimum.
    pub unconverged: usize,
}
