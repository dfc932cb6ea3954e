//! One exact fit on rows that are spread over machines.
//!
//! Each machine holds a run of the rows in a [`Shard`]. The coordinator runs the ordinary main loop,
//! and holds the targets, the variables and the vectors that have moved. A [`Transport`] of the
//! caller's carries their messages, which only the same version of this crate can read.
//!
//! ```
//! use std::sync::Mutex;
//! use std::time::Duration;
//!
//! use svmrs::cluster::{Cluster, Shard, Transport};
//! use svmrs::{Execution, Matrix, Params, Result};
//!
//! struct InProcess(Vec<Shard>, Mutex<Vec<Vec<u8>>>);
//!
//! impl Transport for InProcess {
//!     fn send(&self, requests: Vec<Vec<u8>>) -> Result<()> {
//!         let replies = self.0.iter().zip(requests).map(|(shard, request)| shard.answer(request));
//!         *self.1.lock().unwrap() = replies.collect::<Result<_>>()?;
//!         Ok(())
//!     }
//!
//!     fn receive(&self, _: Duration) -> Result<Option<Vec<Vec<u8>>>> {
//!         Ok(Some(std::mem::take(&mut self.1.lock().unwrap())))
//!     }
//! }
//!
//! let shard = |values: Vec<f64>| Shard::new(Matrix::dense(2, 1, values)?, None);
//! let shards = vec![shard(vec![0.0, 4.0])?, shard(vec![1.0, 5.0])?];
//! let cluster = Cluster::new(&[2, 2], &[0.0, 1.0, 0.0, 1.0]);
//! let transport = InProcess(shards, Mutex::default());
//! let fit = cluster.fit(&Params::default(), &transport, None, Execution::default())?;
//! assert_eq!(fit.model.predict(&Matrix::dense(1, 1, vec![4.5])?)?, [1.0]);
//! # Ok::<(), svmrs::Error>(())
//! ```

mod backend;
mod checkpoint;
mod connection;
mod linear;
mod link;
mod messages;
mod rounds;
mod session;
mod shard;
mod sharded_gradient;

use std::path::Path;
use std::sync::Mutex;
use std::time::Duration;

use backend::ClusterBackend;
use checkpoint::Checkpoint;
pub use connection::Transport;
use link::Link;
use rounds::Rounds;
pub use shard::Shard;
use sharded_gradient::Coordinator;

use crate::data::Matrix;
use crate::error::{Result, require};
use crate::runtime::Execution;
use crate::train::{Dataset, FeatureSpace, Fit, Params, Trainer, TrainingSet, assemble};

/// Subproblems that may share a round of messages. Each has a thread of the coordinator.
const SOLVERS_AT_ONCE: usize = 16;

/// A training set whose features are in shards.
#[derive(Clone, Copy)]
pub struct Cluster<'a> {
    /// The number of rows in each shard. The samples are the shards' rows, one shard after another.
    pub shard_rows: &'a [usize],
    /// See [`Dataset::targets`].
    pub targets: &'a [f64],
    /// See [`Dataset::weights`].
    pub weights: Option<&'a [f64]>,
    /// See [`Dataset::class_weights`].
    pub class_weights: Option<&'a [f64]>,
    /// A file that the coefficients are saved in, and how often. A fit resumes from it if it exists.
    pub checkpoint: Option<(&'a Path, Duration)>,
}

impl<'a> Cluster<'a> {
    /// An unweighted training set, without a checkpoint.
    pub fn new(shard_rows: &'a [usize], targets: &'a [f64]) -> Self {
        Self { shard_rows, targets, weights: None, class_weights: None, checkpoint: None }
    }

    /// Trains a model, as [`Params::fit_with`] does on one function. Each shard has a cache of
    /// `params.cache_size`.
    pub fn fit(
        &self,
        params: &Params,
        transport: &dyn Transport,
        earlier: Option<&Fit>,
        execution: Execution<'_>,
    ) -> Result<Fit> {
        let (settings, kind) = (params.settings(), params.kernel);
        params.validate()?;
        require(!kind.traits().is_given, "kernel", "a built-in one on a cluster", kind)?;
        let count =
            self.shard_rows.iter().fold(0, |count: usize, rows| count.saturating_add(*rows));
        let featureless = Matrix::dense(count, 0, Vec::<f64>::new())?;
        let Self { targets, weights, class_weights, .. } = *self;
        let data = Dataset { samples: (&featureless).into(), targets, weights, class_weights };
        let set = TrainingSet::with_outputs(&data, params.formulation, params.outputs)?;
        execution.run_waiting(SOLVERS_AT_ONCE, set.fit_cycles(data.samples), |context| {
            let link = Link::new(transport, self.shard_rows, params, &set, context)?;
            let checkpoint = self.checkpoint.map(|(path, interval)| {
                Checkpoint::open(path, interval, (params.formulation, &data, link.identity()))
            });
            let checkpoint = Mutex::new(checkpoint.transpose()?);
            let (encoding, features) = link.space();
            let fitted = {
                let backend = &ClusterBackend {
                    coordinator: Coordinator {
                        link: &link,
                        rounds: Rounds::new(&link),
                        checkpoint,
                    },
                    set: &set,
                };
                Trainer { params, set: &set, backend, settings, context }.fit_all(earlier)?
            };
            let space =
                FeatureSpace { kernel: encoding.kernel, features, origin: encoding.moved_origin() };
            let select_rows = |support: &[u32]| link.select_rows(support, context);
            assemble((&set, &set.decoder), fitted, space, select_rows, context)
        })
    }
}
