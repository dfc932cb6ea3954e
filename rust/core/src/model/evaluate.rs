//! Decision values for new samples. Each support vector is evaluated once for all class pairs.

use std::any::Any;
use std::ops::Range;
use std::sync::OnceLock;

use super::conventions::fold_beyond;
use super::{DecisionFunctions, ModelParts, Purpose, get_or_build};
use crate::data::{Index, Matrix, Row, SampleId, Samples, SparseRow};
use crate::error::{Error, Result};
use crate::kernel::{
    BATCH, Batch, EncodedRows, Gram, Origin, Panel, RowBlock, TileShape, TileSpace,
};
use crate::runtime::{Context, Precision, Real, add_weighted, memory};

/// The most decision values, or weights of a linear model, held at once.
const MOST_VALUES: usize = 1 << 24;
/// Samples and batches in one request for given kernel values. Fewer samples meet more batches.
const GIVEN_SAMPLES: usize = 256;
const GIVEN_BATCHES: usize = 8;
/// With no more float32 error than this, too few labels are unsure to repay a finer bound.
const SMALL_ERROR: f64 = 0.01;

/// One sample's decision values.
pub(super) struct Decisions<'a> {
    pub values: &'a [f64],
    /// Value i errs by at most `error * weighted_l1[i]`; `None` when the values are final.
    error: Option<f64>,
    weighted_l1: &'a [f64],
}

impl Decisions<'_> {
    pub fn has_sure_sign(&self, index: usize) -> bool {
        self.error.is_none_or(|error| self.values[index].abs() > error * self.weighted_l1[index])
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
    /// The support vectors, unless kernel values are given.
    gram: Option<Gram<'static>>,
    /// Those as the tile takes them: in float32 and in float64, for each size of group. The SIMD
    /// level chooses the size, and may differ from one call to the next.
    packed: [[OnceLock<Box<dyn Any + Send + Sync>>; TileShape::LARGEST_GROUP]; 2],
    /// With a linear kernel, for each column the weight in each decision function.
    weights: Option<Vec<f64>>,
    batches: Vec<BatchTerms>,
    /// For each decision function, the sum of |coefficient| x error scale that bounds its error.
    weighted_l1: Vec<f64>,
    /// Whether float32 would leave few labels in error.
    pub suits_float32: bool,
}

/// A thread's buffers.
struct Scratch<T> {
    block: RowBlock,
    panel: Option<Panel<T>>,
    kernel: TileSpace<T>,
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
        let (all, kernel) =
            (Vec::from_iter(SampleId::all(parts.support.len())), (parts.kernel, Origin::Fixed));
        let encode = |vectors| match any_width || all.is_empty() {
            // In sparse form, no vectors take no memory however wide they are.
            true => EncodedRows::new(kernel, &fold_beyond(vectors, parts.features)?, &all, context),
            false => EncodedRows::new(kernel, vectors, &all, context),
        };
        let gram = parts
            .vectors
            .as_ref()
            .map(encode)
            .transpose()?
            .map(|rows| Gram::of_rows(rows, context));
        let count = parts.intercepts.len();
        let linear = gram.as_ref().and_then(Gram::rows).filter(|rows| {
            // Wide data has no offsets, whose digits only the weights would keep.
            let is_too_wide = rows.encoder.is_wide() && rows.encoder.width * count > MOST_VALUES;
            parts.kernel.traits().is_linear && !is_too_wide
        });
        let mut weights =
            linear.map(|rows| memory::zeros(rows.encoder.width * count)).transpose()?;
        let mut batches = vec![BatchTerms::default(); all.len().div_ceil(BATCH)];
        let mut weighted_l1 = vec![0.0; count];
        let roundoff = gram.as_ref().map_or(0.0, |gram| gram.shape.roundoff(Precision::F32));
        for (function, terms) in functions.iter().enumerate() {
            context.check()?;
            let terms = terms.iter().map(|&(vector, b)| (Row(vector), b));
            if let Some((rows, weights)) = linear.zip(weights.as_mut()) {
                let column = weights.iter_mut().skip(function).step_by(count);
                column.zip(rows.combine(terms, context)).for_each(|(weight, w)| *weight = w);
                continue;
            }
            terms.clone().for_each(|(row, b)| {
                batches[row.get() / BATCH].push(function, row.get() % BATCH, b)
            });
            let Some(gram) = &gram else { continue };
            weighted_l1[function] =
                terms.clone().map(|(row, b)| b.abs() * gram.error_scale(row)).sum();
            if parts.purpose != Purpose::Regress && roundoff * weighted_l1[function] > SMALL_ERROR {
                weighted_l1[function] *= gram.rbf_error_share(&Vec::from_iter(terms), context)?;
            }
        }
        let is_small =
            |(l1, intercept): (&f64, &f64)| roundoff * l1 < 0.1 * (1.0 + intercept.abs());
        let suits_float32 = weights.is_none()
            && gram.as_ref().is_some_and(|gram| gram.shape.fits_float32)
            && weighted_l1.iter().zip(&parts.intercepts).all(is_small);
        Ok(Self { gram, packed: Default::default(), weights, batches, weighted_l1, suits_float32 })
    }

    fn rows(&self) -> Option<&EncodedRows> {
        self.gram.as_ref()?.rows()
    }

    /// Rough processor cycles to apply a model to `matrix`.
    pub fn cost(parts: &ModelParts, matrix: &Matrix<'_>) -> f64 {
        let vectors = if parts.kernel.traits().is_linear { 0 } else { parts.support.len() };
        let entries =
            parts.vectors.as_ref().map_or(0, Matrix::stored).min(vectors * parts.features);
        let for_each_row = 2 * vectors + entries / 16 + 8 * parts.intercepts.len();
        // A single sample cannot be split.
        matrix.rows().saturating_sub(1) as f64 * for_each_row as f64 + 4.0 * matrix.stored() as f64
    }

    fn packed<T: Real>(
        &self,
        rows: &EncodedRows,
        shape: TileShape,
        context: Context<'_>,
    ) -> Result<&[Batch<T>]> {
        let packed = get_or_build(&self.packed[T::PRECISION as usize][shape.group - 1], || {
            let all = Vec::from_iter(Row::all(rows.len));
            let pack = |part| Ok(Batch::<T>::new(rows, &all[part], shape));
            Ok(Box::new(context.try_map_ranges(rows.len, BATCH, pack)?))
        })?;
        Ok(packed.downcast_ref::<Vec<Batch<T>>>().map_or(&[], Vec::as_slice))
    }

    /// Has `finish` turn the decision values of each listed sample into `width` outputs.
    pub fn map<T: Real>(
        &self,
        parts: &ModelParts,
        (samples, listed): (Samples<'_>, &[u32]),
        width: usize,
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
        let tiled = tiled.map(|rows| {
            (
                rows,
                TileShape::choose(&rows.shape(), context).narrowed_to::<T>(listed.len(), context),
            )
        });
        let packed =
            tiled.map_or(Ok(&[][..]), |(rows, shape)| self.packed::<T>(rows, shape, context))?;
        let step = tiled.map_or(GIVEN_SAMPLES, |(_, shape)| shape.lanes::<T>(context.simd));
        let step = step.min(MOST_VALUES / 4 / functions.max(1)).max(1);

        let scratch = || Scratch {
            block: RowBlock::default(),
            panel: tiled.map(|(rows, shape)| Panel::<T>::new(rows, shape, context.simd)),
            kernel: TileSpace::default(),
            sums: Vec::new(),
            values: vec![0.0; functions],
        };
        let tasks = listed.chunks(step).zip(out.chunks_mut(step * width));
        context.for_each(tasks, scratch, |scratch, (listed, out)| {
            self.sum(parts, (samples, listed), packed, scratch, context)?;
            let Scratch { block, sums, values, .. } = scratch;
            for (lane, out) in out.chunks_mut(width).enumerate() {
                let sums = sums.iter().skip(lane).step_by(listed.len()).zip(&parts.intercepts);
                values
                    .iter_mut()
                    .zip(sums)
                    .for_each(|(value, (sum, intercept))| *value = sum + intercept);
                let is_finite = values.iter().fold(true, |all, value| all & value.is_finite());
                let error = match tiled {
                    Some((rows, _)) if T::PRECISION == Precision::F32 => Some(if is_finite {
                        rows.float32_error(block.error_scale(lane))
                    } else {
                        f64::NAN
                    }),
                    _ if is_finite => None,
                    _ => return Err(Error::Overflow),
                };
                finish(Decisions { values, error, weighted_l1: &self.weighted_l1 }, out);
            }
            Ok(())
        })?;
        Ok(out)
    }

    /// Fills `scratch.sums` for a few samples.
    fn sum<T: Real>(
        &self,
        parts: &ModelParts,
        (samples, listed): (Samples<'_>, &[u32]),
        packed: &[Batch<T>],
        Scratch { block, panel, kernel, sums, values }: &mut Scratch<T>,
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
        if let Some(panel) = panel {
            panel.load((0..count).map(|lane| block.row(lane)));
            let add = |index: usize, values: &[T]| {
                self.batches[index].add(values, panel.lanes, sums, count, context)
            };
            panel.for_each_batch(packed, &parts.kernel, kernel, context, add)?;
        } else if let Some(weights) = &self.weights {
            let functions = values.len();
            for lane in 0..count {
                let row = block.row(lane);
                if let [value] = &mut values[..] {
                    *value = row.dot(weights);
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

impl ModelParts {
    /// Each decision function's value at `point`, without its intercept.
    pub(crate) fn sums_at(
        &self,
        functions: &DecisionFunctions,
        point: &SparseRow,
        context: Context<'_>,
    ) -> Result<Vec<f64>> {
        let point = Matrix::of_rows(self.features, [point].into_iter())?;
        let finish = |decisions: Decisions<'_>, out: &mut [f64]| {
            let terms = decisions.values.iter().zip(&self.intercepts);
            out.iter_mut()
                .zip(terms)
                .for_each(|(out, (value, intercept))| *out = value - intercept);
        };
        let (samples, width) = ((Samples::Matrix(&point), &[0][..]), self.intercepts.len());
        Evaluator::new(self, functions, false, context)?
            .map::<f64>(self, samples, width, &finish, context)
    }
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
