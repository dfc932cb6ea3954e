//! LIBSVM's model files: a header of keywords, the line `SV`, and a line for each support vector.

mod ending;
mod header;
pub(super) mod liblinear;
mod read;
mod write;

pub(super) use read::read;
pub(super) use write::write;
