//! Linear SVMs with LIBLINEAR's objectives: minimise penalty(w) + C sum(loss), where the intercept
//! is the weight of one more feature. A fit stops on the relative duality gap.
//!
//! ```
//! use svmrs::linear::LinearParams;
//! use svmrs::{Execution, Matrix, Stop, linear};
//!
//! let samples = Matrix::dense(4, 1, vec![0.0, 1.0, 4.0, 5.0])?;
//! let labels = [3.0, 3.0, 7.0, 7.0];
//! let data = linear::Dataset::new(&samples, &labels);
//! let fit = LinearParams::default().fit(&data, None, Execution::default())?;
//!
//! assert_eq!(fit.reports[0].stop, Stop::Converged);
//! assert_eq!(fit.model.predict(&samples, Execution::default())?, labels);
//! # Ok::<(), svmrs::Error>(())
//! ```

mod calibrate;
mod conjugate_gradient;
mod crammer_singer;
mod dataset;
mod design;
mod dual_descent;
mod job;
mod kernel_form;
mod model;
mod newton;
mod params;
mod path;
mod plan;
mod problem;
pub(crate) mod sharded;
mod stopping;
mod train;

pub use dataset::Dataset;
pub use model::LinearModel;
pub(crate) use newton::Reply;
pub use params::{LinearParams, Loss, Penalty};
pub use path::{Fold, HeldOut};
pub use stopping::Report;
pub use train::LinearFit;
