//! The coordinator's connection to the shards, and what it knows of their rows for the whole fit.

use std::collections::HashMap;
use std::ops::Range;
use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;
use typed_index_collections::TiVec;

use super::messages::{Measures, Opened, Opening, Request, decode_reply, encode, failed};
use crate::data::{Index, Matrix, Moments, SampleId, SparseRow};
use crate::error::{Error, Result};
use crate::kernel::{DataShape, ENCODING_SAMPLE, EncodedRows, Encoding, Gram, Kernel};
use crate::plan::Plan;
use crate::runtime::{Context, Strategy};
use crate::train::Params;
use crate::train::TrainingSet;

/// The longest wait before a look for Ctrl-C.
const POLL_INTERVAL: Duration = Duration::from_millis(40);
const CYCLES_PER_SECOND: f64 = 3e9;

/// Carries messages between the coordinator and every [`Shard`](super::Shard).
///
/// It may at any time replace a shard that is lost with a new one on the same rows, and pass the
/// request to that. The fit then goes on from its current coefficients.
pub trait Transport: Sync {
    /// Starts to deliver one request to each shard, in order.
    fn send(&self, requests: Vec<Vec<u8>>) -> Result<()>;

    /// All the replies in the same order, or `None` if they do not come within about `wait`.
    fn receive(&self, wait: Duration) -> Result<Option<Vec<Vec<u8>>>>;
}

/// A transport, with each shard's ids.
pub(super) struct Connection<'a> {
    transport: &'a dyn Transport,
    spans: Vec<Range<SampleId>>,
}

impl<'a> Connection<'a> {
    pub fn new(transport: &'a dyn Transport, shard_rows: &[usize]) -> Self {
        let spans = shard_rows.iter().scan(0, |end, &rows| {
            *end += rows;
            Some(SampleId::from(*end - rows)..SampleId::from(*end))
        });
        Self { transport, spans: spans.collect() }
    }

    /// One round trip. Shards watch the deadline themselves, so that none is left with a reply to give.
    pub fn ask<A: DeserializeOwned>(
        &self,
        request: impl FnMut(&Range<SampleId>) -> Request,
        context: Context<'_>,
    ) -> Result<Vec<A>> {
        let requests = self.spans.iter().map(request).map(|request| encode(&request));
        self.transport.send(requests.collect::<Result<_>>()?)?;
        let replies = loop {
            context.until(None).check()?;
            if let Some(replies) = self.transport.receive(POLL_INTERVAL)? {
                break replies;
            }
        };
        if replies.len() != self.spans.len() {
            return Err(failed("the transport must give one reply for each shard"));
        }
        let replies: Vec<Result<A>> = replies.iter().map(|reply| decode_reply(reply)).collect();
        if replies.iter().any(|reply| matches!(reply, Err(Error::ShardLost))) {
            return Err(Error::ShardLost);
        }
        replies.into_iter().collect()
    }

    /// The features of rows with these increasing ids.
    fn fetch(&self, ids: &[SampleId], context: Context<'_>) -> Result<Vec<SparseRow>> {
        let request = |span: &Range<SampleId>| Request::Fetch {
            first: span.start,
            ids: ids[within(ids, span)].to_vec(),
        };
        Ok(self.ask::<Vec<SparseRow>>(request, context)?.into_iter().flatten().collect())
    }

    /// Returns the shards' joint shape, and each listed sample's error scale.
    fn open(
        &self,
        whole: &Opening,
        context: Context<'_>,
    ) -> Result<(DataShape, TiVec<SampleId, f64>)> {
        let request = |span: &Range<SampleId>| {
            let (ids, encoding) =
                (whole.ids[within(&whole.ids, span)].to_vec(), whole.encoding.clone());
            Request::Open(Opening { first: span.start, ids, encoding, ..*whole })
        };
        let parts: Vec<Opened> = self.ask(request, context)?;
        let shapes = parts.iter().filter(|part| !part.1.is_empty()).map(|part| part.0);
        let shape = shapes.reduce(DataShape::merge).ok_or_else(|| {
            failed("every partition of X is empty; at least one sample is needed")
        })?;
        let mut error_scales =
            TiVec::from(vec![0.0; self.spans.last().map_or(0, |span| span.end.get())]);
        for (&id, error_scale) in whole.ids.iter().zip(parts.into_iter().flat_map(|part| part.1)) {
            error_scales[id] = error_scale;
        }
        Ok((shape, error_scales))
    }
}

/// The places of the increasing `ids` that lie in `span`.
pub(super) fn within(ids: &[SampleId], span: &Range<SampleId>) -> Range<usize> {
    ids.partition_point(|&id| id < span.start)..ids.partition_point(|&id| id < span.end)
}

pub(super) struct Link<'a> {
    connection: Connection<'a>,
    /// The opening of all the shards together.
    opening: Opening,
    measures: Measures,
    pub plan: Plan,
    pub error_scales: TiVec<SampleId, f64>,
    /// The features of each sample that has been updated, and whether the shards have them.
    pub kept: HashMap<SampleId, (SparseRow, bool)>,
}

impl<'a> Link<'a> {
    /// Checks the shards' rows, chooses the kernel for them, and opens the shards.
    pub fn new(
        transport: &'a dyn Transport,
        shard_rows: &[usize],
        params: &Params,
        set: &TrainingSet,
        context: Context<'_>,
    ) -> Result<Self> {
        let connection = Connection::new(transport, shard_rows);
        let weights = set.weights_by_sample(shard_rows.iter().sum());
        let measure = |span: &Range<SampleId>| Request::Measure {
            first: span.start,
            weights: weights[span.start.get()..span.end.get()].to_vec(),
        };
        let parts: Vec<Measures> = connection.ask(measure, context)?;
        let columns = parts.first().map_or(0, |part| part.columns);
        if let Some(other) = parts.iter().find(|part| part.columns != columns) {
            let flaw = format!("parts of X have {columns} and {} features", other.columns);
            return Err(Error::InvalidData(format!("{flaw}; all must have the same")));
        }
        let is_sparse = parts.iter().any(|part| part.is_sparse);
        let moments =
            parts.iter().map(|part| part.moments).fold(Moments::default(), Moments::merge);
        let kernel = params.kernel_for_moments(columns, moments)?;

        let ids = set.ids.raw.clone();
        let spaced: Vec<SampleId> =
            ids.iter().copied().step_by(ids.len().div_ceil(ENCODING_SAMPLE)).collect();
        let sample = Matrix::of_rows(columns, connection.fetch(&spaced, context)?.iter())?;
        let all = Vec::from_iter(SampleId::all(spaced.len()));
        let encoding = Encoding::new((kernel, params.formulation.origin()), &sample, &all, context);
        let mut overrides = context.choices.overrides;
        if shard_rows.len() > 1 {
            // A shard's full matrix would lack the other shards' rows.
            overrides = overrides.with(Strategy::LateFullMatrix, false);
        }
        let opening =
            Opening { encoding, cache_size: params.cache_size, overrides, first: SampleId(0), ids };
        let (shape, error_scales) = connection.open(&opening, context)?;

        let mut latency = f64::INFINITY;
        for _ in 0..3 {
            let start = Instant::now();
            connection.fetch(&[], context)?;
            latency = latency.min(start.elapsed().as_secs_f64() * CYCLES_PER_SECOND);
        }
        let plan = Plan::choose(shape, context.choices).with_latency(latency);
        let measures = Measures { columns, is_sparse, moments };
        Ok(Self { connection, opening, measures, plan, error_scales, kept: HashMap::new() })
    }

    /// How the samples are encoded, and their width.
    pub fn space(&self) -> (Encoding, usize) {
        (self.opening.encoding.clone(), self.measures.columns)
    }

    /// What tells these samples and this kernel from others, however the rows are divided.
    pub fn identity(&self) -> (Kernel, &SparseRow) {
        (self.opening.encoding.kernel, &self.opening.encoding.centre)
    }

    pub fn spans(&self) -> &[Range<SampleId>] {
        &self.connection.spans
    }

    /// One round trip. If a shard was replaced, all are opened anew before the error is returned.
    pub fn ask<A: DeserializeOwned>(
        &mut self,
        request: impl FnMut(&Range<SampleId>) -> Request,
        context: Context<'_>,
    ) -> Result<Vec<A>> {
        let answers = self.connection.ask(request, context);
        if let Err(Error::ShardLost) = answers {
            self.connection.open(&self.opening, context)?;
            self.kept.values_mut().for_each(|(_, is_shared)| *is_shared = false);
        }
        answers
    }

    /// Keeps the features of these rows, fetching any that it lacks.
    pub fn keep(
        &mut self,
        ids: impl Iterator<Item = SampleId>,
        context: Context<'_>,
    ) -> Result<()> {
        let mut missing: Vec<SampleId> = ids.filter(|id| !self.kept.contains_key(id)).collect();
        if !missing.is_empty() {
            missing.sort_unstable();
            let rows = self.connection.fetch(&missing, context)?;
            self.kept.extend(missing.into_iter().zip(rows.into_iter().map(|row| (row, false))));
        }
        Ok(())
    }

    /// The kernel matrix of some rows, which has the values that the shards compute.
    pub fn gram<'r>(
        &self,
        rows: impl Iterator<Item = &'r SparseRow> + Clone,
        context: Context<'_>,
    ) -> Result<Gram<'static>> {
        let matrix = Matrix::of_rows(self.measures.columns, rows)?;
        let (encoding, all) = (self.opening.encoding.clone(), SampleId::all(matrix.rows()));
        Ok(Gram::of_rows(
            EncodedRows::around(encoding, &matrix, &Vec::from_iter(all), context)?,
            context,
        ))
    }

    /// These rows in float64, sparse if any shard is.
    pub fn select_rows(&mut self, ids: &[u32], context: Context<'_>) -> Result<Matrix<'static>> {
        let ids = ids.iter().copied().map(SampleId);
        self.keep(ids.clone(), context)?;
        let Measures { columns, is_sparse, .. } = self.measures;
        Matrix::stack(columns, ids.map(|id| &self.kept[&id].0), is_sparse)
    }
}
