//! Kernel values, from the caller's matrix to the one hot loop.
//!
//! [`encode`] centres and compresses the samples, [`pack`] arranges some of them for [`tile`], and
//! [`gram`] offers the result to the solver, behind an LRU [`cache`].

mod cache;
mod columns;
mod encode;
mod frame;
mod function;
mod gram;
mod pack;
mod postings;
mod profile;
mod reach;
mod rows;
mod square;
mod sum;
mod tile;

pub(crate) use cache::{Cache, CacheMemory, Pool};
pub(crate) use encode::{Row, RowBlock};
pub(crate) use frame::{FRAME_SAMPLE, Frame, Origin};
pub use function::{Kernel, KernelKind};
pub(crate) use gram::{Gram, probe};
pub(crate) use pack::{BATCH, Batch, Panel, Shape};
pub(crate) use profile::Profile;
pub(crate) use rows::Rows;
pub(crate) use sum::{CompensatedSum, add_scaled, add_weighted, simd_dot};
pub(crate) use tile::TileSpace;
