//! What the coordinator and a shard say to each other.
//!
//! An *id* numbers a row among all the shards' rows. A *sample* numbers it within the task at hand.

use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::data::{Moments, SparseRow};
use crate::error::{Error, Result};
use crate::kernel::{Frame, Profile};
use crate::solver::{Bands, Step, Survey, Wish};

/// A row's features, as given, behind its id.
pub(super) type Vector = (u32, SparseRow);

#[derive(Serialize, Deserialize)]
pub(super) enum Request {
    /// Checks the rows, which have these weights.
    Measure { first_id: u32, weights: Vec<f64> },
    /// Asks for some rows' features.
    Fetch { first_id: u32, ids: Vec<u32> },
    /// Encodes the rows, and forgets all that came before.
    Open(Opening),
    /// Carries a solve forward, and asks a question. Only this needs an open shard.
    Work(Box<Work>),
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Opening {
    pub frame: Frame,
    pub cache_size: f64,
    pub first_id: u32,
    /// The ids of the rows that have weight, in order.
    pub ids: Vec<u32>,
}

/// Its parts are taken in this order.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Work {
    pub time_left: Option<Duration>,
    /// Other shards' rows that move for the first time since the opening.
    pub vectors: Vec<Vector>,
    /// A new task's first sample on this shard, and the ids of its samples here.
    pub task: Option<(u32, Vec<u32>)>,
    pub begin: Option<Beginning>,
    /// Samples that move for the first time in this task, with their ids.
    pub movers: Vec<(u32, u32)>,
    pub steps: Vec<Step>,
    pub question: Question,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Beginning {
    pub sides: usize,
    pub bands: Vec<Bands>,
    pub in_float32: bool,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) enum Question {
    #[default]
    Nothing,
    /// The survey, with a sighting of each sample that it lists and of each companion.
    Survey(Wish),
    Fitted,
}

/// A sample that a block may hold.
#[derive(Serialize, Deserialize)]
pub(super) struct Sighting {
    pub sample: u32,
    pub fitted: f64,
    /// Left out once it has moved, since the coordinator has kept it.
    pub features: Option<SparseRow>,
}

/// The answer to [`Request::Measure`].
#[derive(Serialize, Deserialize)]
pub(super) struct Measures {
    pub columns: usize,
    pub is_sparse: bool,
    pub moments: Moments,
}

/// The answer to [`Request::Open`]: the profile, and each listed row's sensitivity.
pub(super) type Opened = (Profile, Vec<f64>);

/// The answer to [`Question::Survey`].
pub(super) type Surveyed = (Survey, Vec<Sighting>);

/// An [`Error`] that can travel.
#[derive(Serialize, Deserialize)]
pub(super) enum Failure {
    Unopened,
    Interrupted,
    Overflow,
    OutOfMemory(usize),
    NonFinite(usize, usize, f64),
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
            Failure::Other(message) => failed(format!("a shard failed: {message}")),
        }
    }
}

pub(super) fn failed(message: impl Into<String>) -> Error {
    Error::Cluster(message.into().into())
}

pub(super) fn encode(message: &impl Serialize) -> Result<Vec<u8>> {
    postcard::to_stdvec(message).map_err(|error| Error::Cluster(error.into()))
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
