//! A linear SVM on a cluster.

use std::ops::Range;

use super::connection::Connection;
use super::messages::{Request, encode};
use super::{Cluster, Transport};
use crate::data::{Index, Layout, Matrix, SampleId};
use crate::error::{Result, require};
use crate::linear::sharded::{Coordinator, Message, Shards};
use crate::linear::{Dataset, LinearFit, LinearModel, LinearParams, Reply};
use crate::runtime::{Context, Execution, memory};

struct LinearLink<'a> {
    connection: Connection<'a>,
    context: Context<'a>,
}

impl Shards for LinearLink<'_> {
    fn ask<'m>(
        &self,
        message: &dyn Fn(Range<usize>) -> Message<'m>,
    ) -> Result<Vec<Reply<'static>>> {
        // Postcard fails only on a sequence of unknown length, and a message has none.
        let bytes = |rows| encode(&message(rows)).unwrap_or_default();
        let request =
            |span: &Range<SampleId>| Request::Linear(bytes(span.start.get()..span.end.get()));
        self.connection.ask(request, self.context)
    }
}

impl Cluster<'_> {
    /// Trains a model, as [`LinearParams::fit`] does, on shards with so many `features`. See
    /// [`Dataset::outputs`] for `outputs`.
    pub fn fit_linear(
        &self,
        params: &LinearParams,
        (features, outputs): (usize, Option<usize>),
        transport: &dyn Transport,
        earlier: Option<&LinearModel<'_>>,
        execution: Execution<'_>,
    ) -> Result<LinearFit> {
        let Self { shard_rows, targets, weights, class_weights, checkpoint } = *self;
        require(checkpoint.is_none(), "checkpoint", "None for a linear SVM", checkpoint)?;
        let count = shard_rows.iter().fold(0, |count: usize, rows| count.saturating_add(*rows));
        let starts = memory::zeros(count.saturating_add(1))?.into();
        let layout = Layout::Csr { starts, columns: Vec::new().into() };
        let samples = &Matrix::new(count, features, layout, Vec::<f64>::new())?;
        let data = &Dataset { samples, targets, outputs, weights, class_weights };
        execution.run(0.0, |context| {
            let shards =
                &LinearLink { connection: Connection::new(transport, shard_rows), context };
            Coordinator { params, data, shards, context }.fit(earlier)
        })
    }
}
