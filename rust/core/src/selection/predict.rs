//! From the solutions of a fold to what they say of its test samples.

use std::sync::Arc;

use crate::data::{Index, Row};
use crate::error::{Error, Result};
use crate::kernel::{Element, Gram, Scratch};
use crate::model::{Decoder, Output, class_scores};
use crate::runtime::{Aligned, Context, add_weighted, memory};

/// Test samples in one task. Their kernel values with the support vectors stay in a near cache.
const TASK_SAMPLES: usize = 64;

/// What is kept of one solve.
pub(super) enum Solved {
    /// The test samples' decision values.
    Values(Vec<f64>),
    /// The function that gives those, and whether float32 kernel values are too coarse for it.
    Function { terms: Vec<(Row, f64)>, intercept: f64, needs_float64: bool },
}

/// Turns each sample's decision values into an [`Output`].
#[derive(Clone, Copy)]
pub(super) struct Reader<'a> {
    decoder: &'a Decoder,
    output: Output,
    pub functions: usize,
}

impl<'a> Reader<'a> {
    pub fn new(decoder: &'a Decoder, output: Output) -> Result<Self> {
        if output == Output::Probabilities {
            let flaw = "held-out models are not calibrated, so they have no probabilities";
            return Err(Error::InvalidModel(flaw.into()));
        }
        Ok(Self { decoder, output, functions: decoder.scopes().count() })
    }

    /// The output for so many samples, where `value` gives a function's value for a sample.
    pub fn read(&self, count: usize, value: impl Fn(usize, usize) -> f64) -> Result<Vec<f64>> {
        let Self { decoder, output, functions } = *self;
        let is_scored =
            output == Output::ClassScores && matches!(decoder, Decoder::OneVsOne { .. });
        let width = match output {
            Output::Prediction => decoder.width(),
            _ if is_scored => decoder.labels().len(),
            _ => functions,
        };
        let (mut all, mut values) = (memory::zeros(count * width)?, Vec::new());
        for (sample, out) in all.chunks_mut(width).enumerate() {
            values.clear();
            values.extend((0..functions).map(|function| value(function, sample)));
            match output {
                Output::Prediction => decoder.decode_into(&values, out),
                _ if is_scored => class_scores(&values, out),
                _ => out.copy_from_slice(&values),
            }
        }
        Ok(all)
    }

    /// Each candidate's output for the `test` rows. `solves` is by function and then by candidate.
    ///
    /// The candidates have most of their support vectors in common, so they share kernel values.
    pub fn read_path<E: Element>(
        &self,
        gram: &Gram<'_>,
        solves: &[&[Arc<Solved>]],
        test: &[Row],
        context: Context<'_>,
    ) -> Result<Vec<Vec<f64>>> {
        let (mut vectors, mut places) = (Vec::new(), vec![u32::MAX; gram.shape.rows]);
        for solved in solves.iter().copied().flatten() {
            let Solved::Function { terms, .. } = &**solved else { continue };
            for &(row, _) in terms {
                if places[row.get()] == u32::MAX {
                    places[row.get()] = vectors.len() as u32;
                    vectors.push(row);
                }
            }
        }
        let references = gram.references::<E>(&vectors, context)?;
        let steps = solves.first().map_or(0, |path| path.len());
        let read_part = |(scratch, block): &mut (Scratch<E>, Aligned<E::Real>), &first: &usize| {
            let rows = &test[first..test.len().min(first + TASK_SAMPLES)];
            let (count, len) = (rows.len(), vectors.len() * rows.len());
            let block = &mut block.try_at_least(len)?[..len];
            let lines = &mut Vec::from_iter(block.chunks_mut(count));
            gram.write_rows(&references, rows.into(), lines, scratch, context)?;
            let line = |row: Row| &block[places[row.get()] as usize * count..][..count];
            let mut values = memory::zeros(self.functions * count)?;
            let read_step = |step: usize| {
                context.check()?;
                for (path, sums) in solves.iter().zip(values.chunks_mut(count)) {
                    match &*path[step] {
                        _ if step > 0 && Arc::ptr_eq(&path[step], &path[step - 1]) => {}
                        Solved::Values(all) => sums.copy_from_slice(&all[first..][..count]),
                        Solved::Function { terms, intercept, .. } => {
                            sums.fill(*intercept);
                            let terms = terms.iter().map(|&(row, b)| (line(row), b));
                            add_weighted(sums, terms, context.simd);
                        }
                    }
                }
                self.read(count, |function, sample| values[function * count + sample])
            };
            (0..steps).map(read_step).collect::<Result<Vec<_>>>()
        };
        let starts = Vec::from_iter((0..test.len()).step_by(TASK_SAMPLES));
        let mut outputs = vec![Vec::new(); steps];
        for part in context.map(&starts, Default::default, read_part)? {
            for (all, own) in outputs.iter_mut().zip(part) {
                append(all, own)?;
            }
        }
        Ok(outputs)
    }
}

pub(super) fn append(all: &mut Vec<f64>, more: Vec<f64>) -> Result<()> {
    memory::reserve(all, more.len()).map(|()| all.extend(more))
}
