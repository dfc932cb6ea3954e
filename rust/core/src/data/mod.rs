//! The caller's data, as given: borrowed, validated, never changed.

mod index;
mod matrix;
mod moments;
mod samples;

pub(crate) use index::{Index, Member, Position, Row, SampleId, Var};
pub use matrix::{Layout, Matrix, Values};
pub(crate) use matrix::{READ_AHEAD, SparseRow};
pub(crate) use moments::{Moments, all_finite, non_zeros_if_dense, sum_of};
pub use samples::{KernelCallback, Samples};
