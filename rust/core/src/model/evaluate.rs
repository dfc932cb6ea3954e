//! Decision values for new samples. Each support vector is evaluated once for all class pairs.

use std::any::Any;
use std::ops::Range;
use std::sync::OnceLock;

use super::conventions::fold_beyond;
use super::{ModelParts, Purpose, get_or_build, pairs};
use crate::data::{Matrix, Samples, SparseRow};
use crate::error::{Error, Result};
use crate::kernel::{
    BATCH, Batch, Gram, KernelKind, Origin, Panel, RowBlock, Rows, Shape, TileSpace, add_weighted,
};
use crate::runtime::{Context, Real, memory};

/// The most decision values, or weights of a linear model, held at once.
const MOST_VALUES: usize = 1 << 24;
/// Samples and batches in one request for given kernel values. Fewer samples meet more batches.
const GIVEN_SAMPLES: usize = 256;
const GIVEN_BATCHES: usize = 8;
/// With no more float32 error than this, too few labels are in doubt to repay a finer bound.
const NARROW_DOUBT: f64 = 0.01;

/// One sample's decision values.
pub(super) struct Decisions<'a> {
    pub values: &'a [f64],
    /// Value i errs by at most `doubt * reach[i]`; `None` when the values are final.
    doubt: Option<f64>,
    reach: &'a [f64],
}

impl Decisions<'_> {
    pub fn has_sure_sign(&self, index: usize) -> bool {
        self.doubt.is_none_or(|doubt| self.values[index].abs() > doubt * self.reach[index])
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
    rows: Option<Rows>,
    /// Those as the tile takes them: in float32 and in float64, for each size of group. The SIMD
    /// level chooses the size, and may differ from one call to the next.
    packed: [[OnceLock<Box<dyn Any + Send + Sync>>; Shape::LARGEST_GROUP]; 2],
    /// With a linear kernel, for each column the weight in each decision function.
    weights: Option<Vec<f64>>,
    batches: Vec<BatchTerms>,
    /// For each decision function, the sum of |coefficient| x sensitivity that a sample can reach.
    reach: Vec<f64>,
    /// Whether float32 would leave few labels in doubt.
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
    pub fn new(parts: &ModelParts, any_width: bool, context: Context<'_>) -> Result<Self> {
        let all: Vec<u32> = (0..parts.support.len() as u32).collect();
        let kernel = (parts.kernel, Origin::Fixed);
        let rows = parts
            .vectors
            .as_ref()
            .map(|vectors| {
                // In sparse form, no vectors take no memory however wide they are.
                if any_width || all.is_empty() {
                    Rows::new(kernel, &fold_beyond(vectors, parts.features)?, &all, context)
                } else {
                    Rows::new(kernel, vectors, &all, context)
                }
            })
            .transpose()?;
        let gram = rows.map(|rows| Gram::of_rows(rows, context));
        let rows = gram.as_ref().and_then(Gram::rows);
        let functions = parts.intercepts.len();
        let linear = rows.filter(|rows| {
            // Wide data has no offsets, whose digits only the weights would keep.
            let is_too_wide = rows.is_wide() && rows.encoder.width * functions > MOST_VALUES;
            parts.kernel.kind == KernelKind::Linear && !is_too_wide
        });
        let mut weights =
            linear.map(|rows| memory::zeros(rows.encoder.width * functions)).transpose()?;
        let mut batches = vec![BatchTerms::default(); all.len().div_ceil(BATCH)];
        let mut reach = vec![0.0; functions];
        for (function, pair) in pairs(parts.classes()).enumerate() {
            context.check()?;
            if let Some((rows, weights)) = linear.zip(weights.as_mut()) {
                let w =
                    rows.combine(parts.terms(pair).map(|(vector, b)| (vector as u32, b)), context);
                weights
                    .iter_mut()
                    .skip(function)
                    .step_by(functions)
                    .zip(w)
                    .for_each(|(weight, w)| *weight = w);
                continue;
            }
            for (vector, coefficient) in parts.terms(pair) {
                reach[function] +=
                    coefficient.abs() * rows.map_or(0.0, |rows| rows.sensitivity(vector as u32));
                let batch = &mut batches[vector / BATCH];
                batch.terms.push((vector % BATCH, coefficient));
                match batch.functions.last_mut() {
                    Some((last, span)) if *last == function => span.end += 1,
                    _ => batch.functions.push((function, batch.terms.len() - 1..batch.terms.len())),
                }
            }
            if let Some(gram) = &gram
                && parts.purpose != Purpose::Regress
                && gram.profile.roundoff::<f32>() * reach[function] > NARROW_DOUBT
            {
                let terms: Vec<_> =
                    parts.terms(pair).map(|(vector, b)| (vector as u32, b)).collect();
                reach[function] *= gram.share_within_reach(&terms, context)?;
            }
        }
        let suits_float32 = weights.is_none()
            && rows.is_some_and(|rows| {
                let small = |(reach, intercept): (&f64, &f64)| {
                    rows.roundoff::<f32>() * reach < 0.1 * (1.0 + intercept.abs())
                };
                rows.fit_in_float32() && reach.iter().zip(&parts.intercepts).all(small)
            });
        Ok(Self {
            rows: gram.and_then(Gram::into_rows),
            packed: Default::default(),
            weights,
            batches,
            reach,
            suits_float32,
        })
    }

    /// Rough processor cycles to apply a model to `matrix`.
    pub fn cost(parts: &ModelParts, matrix: &Matrix<'_>) -> f64 {
        let vectors = if parts.kernel.kind == KernelKind::Linear { 0 } else { parts.support.len() };
        let entries =
            parts.vectors.as_ref().map_or(0, Matrix::stored).min(vectors * parts.features);
        let for_each_row = 2 * vectors + entries / 16 + 8 * parts.intercepts.len();
        // A single sample cannot be split.
        matrix.rows().saturating_sub(1) as f64 * for_each_row as f64 + 4.0 * matrix.stored() as f64
    }

    fn packed<T: Real>(
        &self,
        rows: &Rows,
        shape: Shape,
        context: Context<'_>,
    ) -> Result<&[Batch<T>]> {
        let packed =
            get_or_build(&self.packed[usize::from(!T::is_single())][shape.group - 1], || {
                let all: Vec<u32> = (0..rows.len as u32).collect();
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
        let tiled = self.rows.as_ref().filter(|_| self.weights.is_none());
        let tiled = tiled.map(|rows| {
            (rows, Shape::for_rows(rows, context.simd).narrowed_to::<T>(listed.len(), context.simd))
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
                let doubt = match tiled {
                    Some((rows, _)) if T::is_single() => Some(if is_finite {
                        rows.float32_doubt(block.sensitivity(lane))
                    } else {
                        f64::NAN
                    }),
                    _ if is_finite => None,
                    _ => return Err(Error::Overflow),
                };
                finish(Decisions { values, doubt, reach: &self.reach }, out);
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
        let Some(rows) = &self.rows else {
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
            let lanes = panel.lanes;
            for (index, (vectors, batch)) in packed.iter().zip(&self.batches).enumerate() {
                if index % 64 == 63 {
                    context.check()?;
                }
                batch.add(
                    panel.evaluate(vectors, &parts.kernel, kernel, context.simd),
                    lanes,
                    sums,
                    count,
                    context,
                );
            }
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
    pub(crate) fn sums_at(&self, point: &SparseRow, context: Context<'_>) -> Result<Vec<f64>> {
        let point = Matrix::of_rows(self.features, [point].into_iter())?;
        let finish = |decisions: Decisions<'_>, out: &mut [f64]| {
            let terms = decisions.values.iter().zip(&self.intercepts);
            out.iter_mut()
                .zip(terms)
                .for_each(|(out, (value, intercept))| *out = value - intercept);
        };
        let (samples, width) = ((Samples::Matrix(&point), &[0][..]), self.intercepts.len());
        Evaluator::new(self, false, context)?.map::<f64>(self, samples, width, &finish, context)
    }
}

impl BatchTerms {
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
