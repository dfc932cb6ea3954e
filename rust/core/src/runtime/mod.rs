//! What the machine offers: vector instructions, threads, and a way to be interrupted.

mod context;
mod machine;
pub mod memory;
mod pool;
mod real;
mod simd;
mod strategy;
mod sum;
mod task_graph;
mod timers;

pub(crate) use context::Context;
pub use context::{Execution, Observer, Progress, default_threads};
pub use machine::Machine;
pub(crate) use real::{Aligned, Precision, Real, Vector, with_real};
pub use simd::SimdLevel;
pub use strategy::Experiment;
pub(crate) use strategy::{Choices, Overrides, Strategy};
pub(crate) use sum::{
    CompensatedSum, add_dots, add_product_compensated, add_scaled, add_weighted, add_weighted_rows,
    simd_dot,
};
pub use task_graph::TaskGraph;
pub use timers::{Phase, Tally, Timers};
