//! The coordinator's line to the shards, and what it knows of their rows for the whole fit.

use std::collections::HashMap;
use std::ops::Range;
use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;

use super::messages::{Measures, Opened, Opening, Request, decode_reply, encode, failed};
use crate::data::{Matrix, Moments, SparseRow};
use crate::error::{Error, Result};
use crate::kernel::{FRAME_SAMPLE, Frame, Gram, Kernel, Profile, Rows};
use crate::runtime::Context;
use crate::train::Params;
use crate::train::dataset::Roster;

/// The longest wait before a look for Ctrl-C.
const PATIENCE: Duration = Duration::from_millis(40);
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
struct Line<'a> {
    transport: &'a dyn Transport,
    spans: Vec<Range<u32>>,
}

impl Line<'_> {
    /// One round trip. Shards watch the deadline themselves, so that none is left with a reply to give.
    fn ask<A: DeserializeOwned>(
        &self,
        request: impl FnMut(&Range<u32>) -> Request,
        context: Context<'_>,
    ) -> Result<Vec<A>> {
        let requests = self.spans.iter().map(request).map(|request| encode(&request));
        self.transport.send(requests.collect::<Result<_>>()?)?;
        let replies = loop {
            context.until(None).check()?;
            if let Some(replies) = self.transport.receive(PATIENCE)? {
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
    fn fetch(&self, ids: &[u32], context: Context<'_>) -> Result<Vec<SparseRow>> {
        let request = |span: &Range<u32>| Request::Fetch {
            first_id: span.start,
            ids: ids[within(ids, span)].to_vec(),
        };
        Ok(self.ask::<Vec<SparseRow>>(request, context)?.into_iter().flatten().collect())
    }

    /// Returns the shards' joint profile, and each listed row's sensitivity by id.
    fn open(&self, whole: &Opening, context: Context<'_>) -> Result<Opened> {
        let request = |span: &Range<u32>| {
            let (ids, frame) = (whole.ids[within(&whole.ids, span)].to_vec(), whole.frame.clone());
            Request::Open(Opening { first_id: span.start, ids, frame, ..*whole })
        };
        let parts: Vec<Opened> = self.ask(request, context)?;
        let profile = parts.iter().filter(|part| !part.1.is_empty()).map(|part| part.0);
        let profile = profile.reduce(Profile::merge).ok_or_else(|| failed("no shard has rows"))?;
        let mut sensitivities = vec![0.0; self.spans.last().map_or(0, |span| span.end as usize)];
        for (&id, sensitivity) in whole.ids.iter().zip(parts.into_iter().flat_map(|part| part.1)) {
            sensitivities[id as usize] = sensitivity;
        }
        Ok((profile, sensitivities))
    }
}

/// The places of the increasing `ids` that lie in `span`.
pub(super) fn within(ids: &[u32], span: &Range<u32>) -> Range<usize> {
    ids.partition_point(|&id| id < span.start)..ids.partition_point(|&id| id < span.end)
}

pub(super) struct Link<'a> {
    line: Line<'a>,
    /// The opening of all the shards together.
    opening: Opening,
    measures: Measures,
    pub profile: Profile,
    /// By id.
    pub sensitivities: Vec<f64>,
    /// Rough processor cycles that a round trip takes.
    pub latency: f64,
    /// By id, the features of each row that has moved, and whether the shards have them.
    pub moved: HashMap<u32, (SparseRow, bool)>,
}

impl<'a> Link<'a> {
    /// Checks the shards' rows, chooses the kernel for them, and opens the shards.
    pub fn new(
        transport: &'a dyn Transport,
        shard_rows: &[usize],
        params: &Params,
        roster: &Roster,
        context: Context<'_>,
    ) -> Result<Self> {
        let spans = shard_rows.iter().scan(0, |end, &rows| {
            *end += rows as u32;
            Some(*end - rows as u32..*end)
        });
        let line = Line { transport, spans: spans.collect() };
        let weights = roster.weights_by_sample(shard_rows.iter().sum());
        let measure = |span: &Range<u32>| Request::Measure {
            first_id: span.start,
            weights: weights[span.start as usize..span.end as usize].to_vec(),
        };
        let parts: Vec<Measures> = line.ask(measure, context)?;
        let columns = parts.first().map_or(0, |part| part.columns);
        if let Some(other) = parts.iter().find(|part| part.columns != columns) {
            let flaw = format!("parts of X have {columns} and {} features", other.columns);
            return Err(Error::InvalidData(format!("{flaw}; all must have the same")));
        }
        let is_sparse = parts.iter().any(|part| part.is_sparse);
        let moments =
            parts.iter().map(|part| part.moments).fold(Moments::default(), Moments::merge);
        let (kernel, _) = params.kernel_for_moments(columns, moments)?;

        let ids = roster.samples.clone();
        let spaced: Vec<u32> =
            ids.iter().copied().step_by(ids.len().div_ceil(FRAME_SAMPLE)).collect();
        let sample = Matrix::of_rows(columns, line.fetch(&spaced, context)?.iter())?;
        let frame = Frame::new(
            (kernel, params.formulation.origin()),
            &sample,
            &Vec::from_iter(0..spaced.len() as u32),
        );
        let opening = Opening { frame, cache_size: params.cache_size, first_id: 0, ids };
        let (profile, sensitivities) = line.open(&opening, context)?;

        let mut latency = f64::INFINITY;
        for _ in 0..3 {
            let start = Instant::now();
            line.fetch(&[], context)?;
            latency = latency.min(start.elapsed().as_secs_f64() * CYCLES_PER_SECOND);
        }
        let measures = Measures { columns, is_sparse, moments };
        Ok(Self { line, opening, measures, profile, sensitivities, latency, moved: HashMap::new() })
    }

    /// How the samples are encoded, and their width.
    pub fn space(&self) -> (Frame, usize) {
        (self.opening.frame.clone(), self.measures.columns)
    }

    /// What tells these samples and this kernel from others, however the rows are divided.
    pub fn identity(&self) -> (Kernel, &SparseRow) {
        (self.opening.frame.kernel, &self.opening.frame.centre)
    }

    pub fn spans(&self) -> &[Range<u32>] {
        &self.line.spans
    }

    /// One round trip. If a shard was replaced, all are opened anew before the error is returned.
    pub fn ask<A: DeserializeOwned>(
        &mut self,
        request: impl FnMut(&Range<u32>) -> Request,
        context: Context<'_>,
    ) -> Result<Vec<A>> {
        let answers = self.line.ask(request, context);
        if let Err(Error::ShardLost) = answers {
            self.line.open(&self.opening, context)?;
            self.moved.values_mut().for_each(|(_, is_shared)| *is_shared = false);
        }
        answers
    }

    /// Keeps the features of these rows, fetching any that it lacks.
    pub fn keep(&mut self, ids: impl Iterator<Item = u32>, context: Context<'_>) -> Result<()> {
        let mut missing: Vec<u32> = ids.filter(|id| !self.moved.contains_key(id)).collect();
        if !missing.is_empty() {
            missing.sort_unstable();
            let rows = self.line.fetch(&missing, context)?;
            self.moved.extend(missing.into_iter().zip(rows.into_iter().map(|row| (row, false))));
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
        let (frame, all) = (self.opening.frame.clone(), 0..matrix.rows() as u32);
        Ok(Gram::of_rows(Rows::around(frame, &matrix, &Vec::from_iter(all), context)?, context))
    }

    /// These rows in float64, sparse if any shard is.
    pub fn select_rows(&mut self, ids: &[u32], context: Context<'_>) -> Result<Matrix<'static>> {
        self.keep(ids.iter().copied(), context)?;
        let Measures { columns, is_sparse, .. } = self.measures;
        Matrix::stack(columns, ids.iter().map(|id| &self.moved[id].0), is_sparse)
    }
}
