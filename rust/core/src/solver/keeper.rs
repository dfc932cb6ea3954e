//! The seam between the main loop, which sees one working set at a time, and whoever keeps Kb for
//! every sample: one machine's threads, or many machines.

use serde::{Deserialize, Serialize};

use super::Expansion;
use super::accuracy::{Anchor, Doubt};
use super::problem::{Bands, Levels, Problem};
use super::survey::{Survey, Wish};
use crate::error::Result;
use crate::kernel::Profile;
use crate::runtime::Context;

/// A sample's new state.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Change {
    pub sample: u32,
    pub coefficient: f64,
    pub bands: Bands,
}

/// Work that splits by samples, and has no answer.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Step {
    /// Takes up the changes, and brings the active samples' Kb up to date.
    Update(Vec<Change>),
    /// Sets aside the samples that these levels settle, if they are enough to repay the rearranging.
    Shrink(Levels),
    /// Makes every sample active again.
    Restore,
    /// Brings the entries of Kb that are known in float64 up to date, or else forgets them.
    Recall { forget: bool },
    /// Recomputes in float64 the entries of Kb that are in doubt.
    Refine(Doubt),
    /// Recomputes those of these samples.
    Recompute(Vec<u32>),
}

/// Holds the samples of one task, and their entries of Kb.
pub(crate) trait Keeper: Send {
    fn profile(&self) -> Profile;

    /// See [`Gram::sensitivity`](crate::kernel::Gram::sensitivity).
    fn sensitivity(&self, sample: u32) -> f64;

    /// An estimate of the samples' variance in feature space.
    fn variance(&mut self, context: Context<'_>) -> Result<f64>;

    /// See [`Gram::share_within_reach`](crate::kernel::Gram::share_within_reach). The terms are by
    /// sample, and each has been told of in an update.
    fn share_within_reach(&mut self, terms: &[(u32, f64)], context: Context<'_>) -> Result<f64>;

    /// Rough processor cycles that each answer waits on a network, if the samples are elsewhere.
    fn latency(&self) -> Option<f64>;

    /// Makes every sample active, with b and Kb from `known` or zero. A keeper with a latency is
    /// never given one.
    fn begin(&mut self, problem: &Problem, known: Option<&Expansion>, in_float32: bool);

    /// Takes a step, no later than the next answer.
    fn take(&mut self, step: Step, context: Context<'_>) -> Result<()>;

    fn survey(&mut self, wish: &Wish, context: Context<'_>) -> Result<Survey>;

    /// Writes the kernel matrix of active `samples` in the bytes of the precision that it began
    /// with, and returns their entries of Kb.
    fn block(&mut self, samples: &[u32], out: &mut [u8], context: Context<'_>) -> Result<Vec<f64>>;

    /// Kb, by sample.
    fn fitted(&mut self, context: Context<'_>) -> Result<Vec<f64>>;

    /// Ends a solve, and returns what a later one may know of Kb in float64.
    fn finish(&mut self) -> Result<Anchor>;
}
