//! What the coordinator knows of the shards' rows, for the whole fit.

use std::ops::Range;
use std::sync::OnceLock;
use std::time::Instant;

use typed_index_collections::TiVec;

use super::connection::{Connection, Transport, within};
use super::messages::{Measures, Opened, Opening, Request, failed};
use crate::data::{Index, Matrix, Moments, SampleId, SparseRow};
use crate::error::{Error, Result};
use crate::kernel::{DataShape, ENCODING_SAMPLE, EncodedRows, Encoding, Gram, Kernel};
use crate::plan::Plan;
use crate::runtime::{Context, Strategy, memory};
use crate::train::{Params, TrainingSet};

const CYCLES_PER_SECOND: f64 = 3e9;
/// A solver's round, with its messages, takes about so many times as long as an empty one.
const ROUND_FACTOR: f64 = 2.0;

impl Connection<'_> {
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

pub(super) struct Link<'a> {
    pub connection: Connection<'a>,
    /// The opening of all the shards together.
    opening: Opening,
    measures: Measures,
    pub plan: Plan,
    pub error_scales: TiVec<SampleId, f64>,
    /// The features of each sample that has been updated.
    pub kept: TiVec<SampleId, OnceLock<Box<SparseRow>>>,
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
        let plan = Plan::choose(shape, context.choices).with_latency(ROUND_FACTOR * latency);
        let measures = Measures { columns, is_sparse, moments };
        let kept = memory::collect(error_scales.iter().map(|_| OnceLock::new()))?.into();
        Ok(Self { connection, opening, measures, plan, error_scales, kept })
    }

    /// How the samples are encoded, and their width.
    pub fn space(&self) -> (Encoding, usize) {
        (self.opening.encoding.clone(), self.measures.columns)
    }

    /// What tells these samples and this kernel from others, however the rows are divided.
    pub fn identity(&self) -> (Kernel, &SparseRow) {
        (self.opening.encoding.kernel, &self.opening.encoding.centre)
    }

    /// Has all the shards begin again, after one was replaced.
    pub fn reopen(&self, context: Context<'_>) -> Result<()> {
        self.connection.open(&self.opening, context).map(drop)
    }

    /// The features of these rows. It fetches and keeps any that it lacks.
    pub fn features(
        &self,
        ids: impl Iterator<Item = SampleId> + Clone,
        context: Context<'_>,
    ) -> Result<Vec<&SparseRow>> {
        let mut missing = Vec::from_iter(ids.clone().filter(|&id| self.kept[id].get().is_none()));
        if !missing.is_empty() {
            missing.sort_unstable();
            for (&id, row) in missing.iter().zip(self.connection.fetch(&missing, context)?) {
                self.kept[id].get_or_init(|| row.into());
            }
        }
        let rows = ids.map(|id| self.kept[id].get().map(Box::as_ref));
        rows.collect::<Option<_>>().ok_or_else(|| failed("a shard left out a sample"))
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
    pub fn select_rows(&self, ids: &[u32], context: Context<'_>) -> Result<Matrix<'static>> {
        let rows = self.features(ids.iter().copied().map(SampleId), context)?;
        Matrix::stack(self.measures.columns, rows.into_iter(), self.measures.is_sparse)
    }
}
