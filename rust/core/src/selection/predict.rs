//! Applying a fold's model to its test samples.

use std::ops::ControlFlow;

use crate::data::{KernelCallback, Samples};
use crate::error::Result;
use crate::model::{Model, Output};
use crate::runtime::{Context, Execution, Progress};

/// A model's output for some of the samples that it was assembled from, on this thread.
pub(super) fn apply(
    model: &Model,
    (samples, test): (Samples<'_>, &[u32]),
    output: Output,
    context: Context<'_>,
) -> Result<Vec<f64>> {
    let observer =
        |_: &Progress| context.check().map_or(ControlFlow::Break(()), ControlFlow::Continue);
    let execution = Execution {
        threads: Some(1),
        simd: Some(context.simd),
        observer: Some(&observer),
        timers: None,
        experiment: context.choices.experiment(),
    };
    if model.parts().kernel.traits().is_given {
        let block = TestBlock { samples, support: &model.parts().support, test };
        model.apply(Samples::Callback(&block), output, execution)
    } else {
        model.apply(
            Samples::Matrix(&samples.features()?.select_rows_in(test, context)?),
            output,
            execution,
        )
    }
}

/// The given kernel values between a model's support vectors and the test samples.
struct TestBlock<'a> {
    samples: Samples<'a>,
    support: &'a [u32],
    test: &'a [u32],
}

impl KernelCallback for TestBlock<'_> {
    fn samples(&self) -> usize {
        self.test.len()
    }

    fn block(&self, references: &[u32], samples: &[u32]) -> Result<Vec<f64>> {
        let pick = |from: &[u32], places: &[u32]| -> Vec<u32> {
            places.iter().map(|&place| from[place as usize]).collect()
        };
        self.samples.block(&pick(self.support, references), &pick(self.test, samples))
    }
}
