//! From held-out decision values, or a fold's model, to the output that was asked for.

use std::cmp::Reverse;
use std::ops::ControlFlow;

use crate::data::{KernelCallback, Samples};
use crate::error::Result;
use crate::kernel::KernelKind;
use crate::model::{Model, Output, pairs};
use crate::runtime::{Context, Execution, Progress};
use crate::train::Formulation;
use crate::train::dataset::Roster;

/// The prediction for a sample that has these decision values, one for each pair of classes.
pub(super) fn decide(formulation: Formulation, roster: &Roster, values: &[f64]) -> f64 {
    if let Formulation::OneClass { .. } = formulation {
        return if values[0] < 0.0 { -1.0 } else { 1.0 };
    }
    let mut votes = vec![0u32; roster.classes.len()];
    for ((first, second), &value) in pairs(votes.len()).zip(values) {
        votes[if value > 0.0 { first } else { second }] += 1;
    }
    let winner = (0..votes.len()).max_by_key(|&class| (votes[class], Reverse(class)));
    winner.map_or(values[0], |class| roster.classes[class].label)
}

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
    };
    if model.parts().kernel.kind == KernelKind::Precomputed {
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
