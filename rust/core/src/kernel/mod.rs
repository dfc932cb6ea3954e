//! Kernel values, from the caller's matrix to the one hot loop.
//!
//! [`function`] defines the kernels. [`encode`] centres and compresses the samples, [`tile`]
//! computes a block of values, and [`gram`] loops over blocks to give submatrices and products.

mod encode;
mod function;
mod gram;
mod shape;
mod tile;

pub(crate) use encode::{
    ENCODING_SAMPLE, EncodedRow, EncodedRows, Encoding, Int16Pair, Origin, RowBlock,
};
pub(crate) use function::InnerProduct;
pub use function::{Kernel, KernelKind, KernelTraits};
pub(crate) use gram::{
    DotProducts, Gram, Listed, Norms, References, Scratch, Targets, Terms, probe,
};
pub(crate) use shape::{DataShape, MOST_SUMMED_TERMS, Source};
pub(crate) use tile::{BATCH, Batch, Element, Panel, TileShape, TileSpace, with_element};
