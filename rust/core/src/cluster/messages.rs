//! What the coordinator and a shard say to each other.

use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::data::{Member, Moments, SampleId, SparseRow};
use crate::error::{Error, Result};
use crate::kernel::{DataShape, Encoding};
use crate::runtime::{Overrides, Precision};
use crate::solver::{GradientOffsets, KktScan, Operation, ScanRequest};

/// Ids number the samples of all the shards together. `first` is that of the shard's first row.
#[derive(Serialize, Deserialize)]
pub(super) enum Request {
    /// Checks the rows, which have these weights.
    Measure { first: SampleId, weights: Vec<f64> },
    /// Asks for some rows' features.
    Fetch { first: SampleId, ids: Vec<SampleId> },
    /// Encodes the rows, and forgets all that came before.
    Open(Opening),
    /// Carries some solves forward. It has a [`Round`], which is encoded once for all the shards, and
    /// this shard's part of each work there. Only this needs an open shard.
    Round(Bytes, Vec<OwnWork>),
    /// A [`Message`](crate::linear::sharded::Message) of a linear fit, to which the shard then belongs.
    Linear(Vec<u8>),
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Opening {
    pub encoding: Encoding,
    pub cache_size: f64,
    pub overrides: Overrides,
    pub first: SampleId,
    /// The samples that have weight, in order.
    pub ids: Vec<SampleId>,
}

/// A message within a message.
pub(super) type Bytes = serde_bytes::ByteBuf;

/// Tells apart the solvers of one fit.
pub(super) type SolverId = u64;

/// What every shard is told. Each answers with a reply for each work.
#[derive(Serialize, Deserialize)]
pub(super) struct Round {
    /// The features of samples that are updated for the first time since the opening.
    pub vectors: Vec<(SampleId, SparseRow)>,
    /// Solvers whose state is no longer needed.
    pub ended: Vec<SolverId>,
    pub works: Vec<Work>,
}

/// One solver's next steps, and its question. Its [`OwnWork`] comes first.
#[derive(Serialize, Deserialize)]
pub(super) struct Work {
    pub solver: SolverId,
    pub time_left: Option<Duration>,
    /// The members that are updated for the first time in this subproblem.
    pub first_updates: Vec<(Member, SampleId)>,
    pub operations: Vec<Operation>,
    pub question: Question,
}

/// The part of a [`Work`] that is about one shard's own samples.
#[derive(Serialize, Deserialize)]
pub(super) struct OwnWork {
    /// A new subproblem's first member on this shard, and its samples here.
    pub subproblem: Option<(Member, Vec<SampleId>)>,
    pub begin: Option<Beginning>,
    /// Those of each change to one of them, in order. A [`Change`](crate::solver::Change) travels without.
    pub offsets: Vec<GradientOffsets>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Beginning {
    pub sides: usize,
    pub offsets: Vec<GradientOffsets>,
    pub precision: Precision,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Question {
    Nothing,
    /// The scan, with a row for each member that it lists or carries.
    Scan(ScanRequest),
    Kb,
}

/// A member that the next working set may hold.
#[derive(Serialize, Deserialize)]
pub(super) struct CandidateRow {
    pub member: Member,
    pub kb: f64,
    /// Left out once it has been updated, since the coordinator has kept it.
    pub features: Option<SparseRow>,
}

/// The answer to [`Request::Measure`].
#[derive(Serialize, Deserialize)]
pub(super) struct Measures {
    pub columns: usize,
    pub is_sparse: bool,
    pub moments: Moments,
}

/// The answer to [`Request::Open`]: the shape, and each listed row's error scale.
pub(super) type Opened = (DataShape, Vec<f64>);

/// The answer to [`Question::Scan`].
pub(super) type Scanned = (KktScan, Vec<CandidateRow>);

/// An [`Error`] that can travel.
#[derive(Serialize, Deserialize)]
pub(super) enum Failure {
    Unopened,
    Interrupted,
    Overflow,
    OutOfMemory(usize),
    NonFinite(usize, usize, f64),
    Negative(usize, String),
    Other(String),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match error {
            Error::ShardLost => Self::Unopened,
            Error::Interrupted => Self::Interrupted,
            Error::Overflow => Self::Overflow,
            Error::OutOfMemory { bytes } => Self::OutOfMemory(bytes),
            Error::NonFinite { row, column, value } => Self::NonFinite(row, column, value),
            Error::Negative { column, kernel } => Self::Negative(column, kernel),
            other => Self::Other(other.to_string()),
        }
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Unopened => Self::ShardLost,
            Failure::Interrupted => Self::Interrupted,
            Failure::Overflow => Self::Overflow,
            Failure::OutOfMemory(bytes) => Self::OutOfMemory { bytes },
            Failure::NonFinite(row, column, value) => Self::NonFinite { row, column, value },
            Failure::Negative(column, kernel) => Self::Negative { column, kernel },
            Failure::Other(message) => failed(format!("a worker of the cluster failed: {message}")),
        }
    }
}

pub(super) fn failed(message: impl Into<String>) -> Error {
    Error::Cluster(message.into().into())
}

pub(super) fn encode(message: &impl Serialize) -> Result<Vec<u8>> {
    postcard::to_vec(message).map_err(|error| Error::Cluster(error.into()))
}

pub(super) fn decode<M: DeserializeOwned>(bytes: &[u8]) -> Result<M> {
    postcard::from_bytes(bytes).map_err(|error| {
        failed(format!("unreadable message ({error}); run one version of svmrs on every machine"))
    })
}

pub(super) fn encode_reply(reply: Result<impl Serialize>) -> Result<Vec<u8>> {
    encode(&reply.map_err(Failure::from))
}

pub(super) fn decode_reply<A: DeserializeOwned>(bytes: &[u8]) -> Result<A> {
    Ok(decode::<std::result::Result<A, Failure>>(bytes)??)
}
