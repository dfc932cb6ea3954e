//! Decision values for new samples. Each support vector is evaluated once for all the functions.

use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::conventions::fold_beyond;
use super::packed::{self, Operands, PackedVectors};
use super::sign_bounds::{ErrorFactors, SignBounds, error};
use super::{DecisionFunctions, ModelParts, get_or_build};
use crate::data::{Index, Matrix, Row, SampleId, Samples};
use crate::error::{Error, Result};
use crate::kernel::{BATCH, Element, EncodedRows, Gram, Origin, RowBlock};
use crate::plan::Plan;
use crate::runtime::{Context, Precision, Real, Strategy, add_weighted, memory};

/// The most decision values, or weights of a linear model, held at once.
const MOST_VALUES: usize = 1 << 24;
/// Samples and batches in one request for given kernel values. Fewer samples meet more batches.
const GIVEN_SAMPLES: usize = 256;
const GIVEN_BATCHES: usize = 8;
/// A linear model with more functions than this applies its weights through the tile
/// (`banking77-linear-labels`).
const TILED_FUNCTIONS: usize = 24;
/// Rounding to 16-bit integers saves more than it costs with at least so many vectors (`arcene`). Its
/// bound is found once so many samples have had labels (`sst2-labels`), and only by a call that has so
/// many itself, since a small call must not be slow.
const INT16_VECTORS: usize = 256;
const INT16_SAMPLES: usize = 8192;
const INT16_BATCH: usize = 1024;
/// Tasks are smaller than a panel while there would be fewer than this.
const LEAST_TASKS: usize = 128;

/// One sample's decision values.
pub(super) struct Decisions<'a> {
    pub values: &'a [f64],
    /// The sample's error factors, and each function's; `None` when the values are final.
    errors: Option<(ErrorFactors, &'a [ErrorFactors])>,
}

impl Decisions<'_> {
    /// A bound on a function's error, as [`Decoder::decode_if_sure`](super::Decoder::decode_if_sure) takes it.
    pub fn error(&self, index: usize) -> f64 {
        self.errors.map_or(f64::NEG_INFINITY, |(own, all)| error(&all[index], &own))
    }
}

/// The coefficients of one batch of support vectors.
#[derive(Clone, Default)]
struct BatchTerms {
    /// Each decision function that the batch enters, with its span of `terms`.
    functions: Vec<(usize, Range<usize>)>,
    /// A place in the batch, with its coefficient.
    terms: Vec<(usize, f64)>,
}

/// A model, arranged for prediction.
pub(super) struct Evaluator {
    /// The vectors that samples meet, unless kernel values are given.
    gram: Option<Gram<'static>>,
    /// The functions of those, if they are not the model's own.
    own_functions: Option<DecisionFunctions>,
    packed: PackedVectors,
    /// With a linear kernel, for each column the weight in each decision function.
    weights: Option<Vec<f64>>,
    batches: Vec<BatchTerms>,
    /// Without 16-bit integers and with them, each found by its first use.
    sign_bounds: [OnceLock<SignBounds>; 2],
    /// The samples that have been given labels.
    labelled: AtomicUsize,
}

/// A thread's buffers.
struct Scratch<E: Element> {
    block: RowBlock,
    tile: packed::Scratch<E>,
    /// For each decision function, a value for each sample of the task.
    sums: Vec<f64>,
    values: Vec<f64>,
}

impl Evaluator {
    /// With `any_width`, samples may have one more column, as [`fold_beyond`] gives them.
    pub fn new(
        parts: &ModelParts,
        functions: &DecisionFunctions,
        any_width: bool,
        context: Context<'_>,
    ) -> Result<Self> {
        let encode = |vectors: &Matrix<'_>| {
            let all = Vec::from_iter(SampleId::all(vectors.rows()));
            EncodedRows::new((parts.kernel, Origin::Fixed), vectors, &all, context)
        };
        let encode_support = |vectors: &Matrix<'_>| match any_width || vectors.rows() == 0 {
            // In sparse form, no vectors take no memory however wide they are.
            true => encode(&fold_beyond(vectors, parts.features, &parts.kernel)?),
            false => encode(vectors),
        };
        let mut rows = parts.vectors.as_ref().map(encode_support).transpose()?;
        let (count, mut weights, mut own_functions) = (parts.intercepts.len(), None, None);
        let linear = rows.as_ref().filter(|rows| {
            // Wide data has no offsets, whose digits only the weights would keep.
            let is_too_wide = rows.encoder.is_wide() && rows.encoder.width * count > MOST_VALUES;
            parts.kernel.traits().is_linear && !is_too_wide
        });
        if let Some(support) = linear {
            let (by_function, width) =
                (weights_of(support, functions, context)?, support.encoder.width);
            let may_tile = !support.encoder.is_wide() && count * width > 0;
            if may_tile && context.choose(Strategy::TiledWeights, count > TILED_FUNCTIONS) {
                // Each w is then the one support vector of its function.
                let own = own_functions.insert(DecisionFunctions::default());
                (0..count as u32).try_for_each(|vector| own.push([(vector, 1.0)].into_iter()))?;
                rows = Some(encode(&Matrix::dense(count, width, by_function)?)?);
            } else {
                let at = |index: usize| by_function[index % count * width + index / count];
                weights = Some(memory::collect((0..count * width).map(at))?);
            }
        }
        let vectors = rows.as_ref().map_or(parts.support.len(), |rows| rows.len);
        let mut batches = vec![BatchTerms::default(); vectors.div_ceil(BATCH)];
        let summed = own_functions.as_ref().unwrap_or(functions).iter().enumerate();
        for (function, terms) in summed.filter(|_| weights.is_none()) {
            context.check()?;
            for &(vector, b) in terms {
                batches[vector as usize / BATCH].push(function, vector as usize % BATCH, b);
            }
        }
        let gram = rows.map(|rows| Gram::of_rows(rows, context));
        let (packed, sign_bounds, labelled) = Default::default();
        Ok(Self { gram, own_functions, packed, weights, batches, sign_bounds, labelled })
    }

    /// What lets the labels of so many `samples` be tried in less than float64, if anything does.
    pub fn sign_bounds(
        &self,
        (parts, functions): (&ModelParts, &DecisionFunctions),
        samples: usize,
        context: Context<'_>,
    ) -> Result<Option<&SignBounds>> {
        let Some(gram) = self.gram.as_ref().filter(|_| self.weights.is_none()) else {
            return Ok(None);
        };
        let is_used_often = self.labelled.fetch_add(samples, Relaxed) + samples >= INT16_SAMPLES;
        let may_find = is_used_often && samples >= INT16_BATCH && gram.shape.rows >= INT16_VECTORS;
        let may_pay = may_find || self.sign_bounds[1].get().is_some();
        let is_int16 = Plan::allows_int16(&gram.shape, may_pay, context.choices);
        let functions = self.own_functions.as_ref().unwrap_or(functions);
        let find = || SignBounds::new(gram, (functions, &parts.intercepts), is_int16, context);
        let bounds = get_or_build(&self.sign_bounds[usize::from(is_int16)], find)?;
        Ok(Some(bounds).filter(|bounds| !bounds.precisions.is_empty()))
    }

    fn rows(&self) -> Option<&EncodedRows> {
        self.gram.as_ref()?.rows()
    }

    /// Rough processor cycles to apply a model to `matrix`.
    pub fn cost(parts: &ModelParts, matrix: &Matrix<'_>) -> f64 {
        let (functions, is_linear) = (parts.intercepts.len(), parts.kernel.traits().is_linear);
        let vectors = if is_linear { functions } else { parts.support.len() };
        let entries = match &parts.vectors {
            Some(_) if is_linear => functions * matrix.stored() / matrix.rows().max(1),
            stored => stored.as_ref().map_or(0, Matrix::stored),
        };
        let for_each_row = 2 * vectors + entries / 16 + 8 * functions;
        // The first sample waits for the vectors to come from memory.
        let first = if is_linear { 0 } else { entries / 8 };
        matrix.rows().saturating_sub(1) as f64 * for_each_row as f64
            + first as f64
            + 8.0 * matrix.stored() as f64
    }

    /// Has `finish` turn the decision values of each listed sample into `width` outputs. Below
    /// float64 it needs each function's error `factors`.
    pub fn map<E: Element>(
        &self,
        parts: &ModelParts,
        (samples, listed): (Samples<'_>, &[u32]),
        (width, factors): (usize, &[ErrorFactors]),
        finish: &(dyn Fn(Decisions<'_>, &mut [f64]) + Sync),
        context: Context<'_>,
    ) -> Result<Vec<f64>> {
        let size = listed.len().checked_mul(width).filter(|&size| size <= 1 << 32);
        let too_large = || {
            Error::TooLarge(format!(
                "{} samples x {width} outputs are past the limit of 2^32 values; predict in batches",
                listed.len()
            ))
        };
        let mut out = memory::zeros(size.ok_or_else(too_large)?)?;
        if out.is_empty() {
            return Ok(out);
        }
        let functions = parts.intercepts.len();
        let tiled = self.rows().filter(|_| self.weights.is_none());
        let tiled =
            tiled.map(|rows| self.packed.operands::<E>(rows, listed.len(), context)).transpose()?;
        let step = match (&tiled, self.rows()) {
            (Some(tiled), _) => tiled.task_size(listed.len().div_ceil(LEAST_TASKS), context),
            (None, Some(rows)) => (16_384 / (rows.density as usize + 1)).clamp(1, GIVEN_SAMPLES),
            (None, None) => GIVEN_SAMPLES,
        };
        let step = step.min(MOST_VALUES / 4 / functions.max(1)).max(1);

        let scratch = || Scratch {
            block: RowBlock::default(),
            tile: packed::Scratch::default(),
            sums: Vec::new(),
            values: vec![0.0; functions],
        };
        let tasks = listed.chunks(step).zip(out.chunks_mut(step * width));
        context.for_each(tasks, scratch, |scratch, (listed, out)| {
            self.sum(parts, (samples, listed), tiled.as_ref(), scratch, context)?;
            let Scratch { block, sums, values, .. } = scratch;
            for (lane, out) in out.chunks_mut(width).enumerate() {
                let sums = sums.iter().skip(lane).step_by(listed.len()).zip(&parts.intercepts);
                values
                    .iter_mut()
                    .zip(sums)
                    .for_each(|(value, (sum, intercept))| *value = sum + intercept);
                let is_finite = values.iter().fold(true, |all, value| all & value.is_finite());
                let errors = match tiled {
                    Some(Operands { rows, .. }) if E::KIND != Precision::F64 => {
                        let float = rows.float32_error(block.error_scale(lane));
                        let [displacement, norm] = match E::KIND {
                            Precision::I16 => block.displacement_and_norm(lane, &rows.encoder),
                            _ => [0.0; 2],
                        };
                        let float = if is_finite { float } else { f64::NAN };
                        Some(([float, displacement, norm], factors))
                    }
                    _ if is_finite => None,
                    _ => return Err(Error::Overflow),
                };
                finish(Decisions { values, errors }, out);
            }
            Ok(())
        })?;
        Ok(out)
    }

    /// Fills `scratch.sums` for a few samples.
    fn sum<E: Element>(
        &self,
        parts: &ModelParts,
        (samples, listed): (Samples<'_>, &[u32]),
        tiled: Option<&Operands<'_, E>>,
        Scratch { block, tile, sums, values }: &mut Scratch<E>,
        context: Context<'_>,
    ) -> Result<()> {
        let count = listed.len();
        sums.clear();
        memory::reserve(sums, values.len() * count)?;
        sums.resize(values.len() * count, 0.0);
        let Some(rows) = self.rows() else {
            let places: Vec<u32> = (0..parts.support.len() as u32).collect();
            let references =
                if let Samples::Matrix(_) = samples { &parts.support } else { &places };
            let at_once = GIVEN_BATCHES * GIVEN_SAMPLES / count;
            for (references, batches) in
                references.chunks(at_once * BATCH).zip(self.batches.chunks(at_once))
            {
                context.check()?;
                let given = samples.block(references, listed)?;
                given
                    .chunks(BATCH * count)
                    .zip(batches)
                    .for_each(|(given, batch)| batch.add(given, count, sums, count, context));
            }
            return Ok(());
        };
        rows.encoder.encode(samples.features()?, listed.iter().map(|&row| row as usize), block)?;
        if let Some(tiled) = tiled {
            tiled.for_each_batch((block, count), tile, context, |index, values, stride| {
                self.batches[index].add(values, stride, sums, count, context)
            })?;
        } else if let Some(weights) = &self.weights {
            let functions = values.len();
            for lane in 0..count {
                let row = block.row(lane);
                if let [value] = &mut values[..] {
                    *value = row.dot(weights, &rows.encoder);
                } else {
                    values.fill(0.0);
                    let terms =
                        row.entries().map(|(at, value)| (&weights[at * functions..], value));
                    add_weighted(values, terms, context.simd);
                }
                sums.iter_mut()
                    .skip(lane)
                    .step_by(count)
                    .zip(&*values)
                    .for_each(|(sum, value)| *sum = *value);
            }
        }
        Ok(())
    }
}

/// Each linear function's w in turn.
fn weights_of(
    support: &EncodedRows,
    functions: &DecisionFunctions,
    context: Context<'_>,
) -> Result<Vec<f64>> {
    let width = support.encoder.width;
    let mut weights = memory::zeros(functions.iter().len() * width)?;
    let tasks = Vec::from_iter(functions.iter().zip(weights.chunks_mut(width.max(1))));
    context.for_each(
        tasks.into_iter(),
        || (),
        |(), (terms, out)| {
            let terms = terms.iter().map(|&(vector, b)| (Row(vector), b));
            out.copy_from_slice(&support.combine(terms, context));
            Ok(())
        },
    )?;
    Ok(weights)
}

impl BatchTerms {
    /// Appends a term, by increasing function.
    fn push(&mut self, function: usize, place: usize, coefficient: f64) {
        match self.functions.last_mut() {
            Some((last, span)) if *last == function => span.end += 1,
            _ => self.functions.push((function, self.terms.len()..self.terms.len() + 1)),
        }
        self.terms.push((place, coefficient));
    }

    /// Adds this batch's share to the sums of `count` samples, from `stride` kernel values a vector.
    fn add<T: Real>(
        &self,
        kernel: &[T],
        stride: usize,
        sums: &mut [f64],
        count: usize,
        context: Context<'_>,
    ) {
        for (function, span) in &self.functions {
            let terms = self.terms[span.clone()]
                .iter()
                .map(|&(place, weight)| (&kernel[place * stride..], weight));
            add_weighted(&mut sums[function * count..][..count], terms, context.simd);
        }
    }
}
