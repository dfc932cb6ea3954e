//! What the machine offers: vector instructions, threads, and a way to be interrupted.

mod context;
pub mod memory;
mod real;
mod simd;
mod timers;

pub(crate) use context::Context;
pub use context::{Execution, Observer, Progress, default_threads};
pub(crate) use real::{Aligned, Real, Vector};
pub use simd::SimdLevel;
pub use timers::{Phase, Tally, Timers};
