//! The caller's data, as given: borrowed, validated, never changed.

mod matrix;
mod samples;
mod survey;

pub use matrix::{Layout, Matrix, Values};
pub(crate) use matrix::{READ_AHEAD, SparseRow};
pub use samples::{KernelCallback, Samples};
pub(crate) use survey::{Moments, all_finite};
