//! Platt's sigmoid for each decision function, fitted to cross-validated values.

use super::{Dataset, Fold, HeldOut, LinearModel, LinearParams};
use crate::error::Result;
use crate::model::{ABSENT_CLASS, Sigmoid};
use crate::runtime::{Context, memory};
use crate::train::{deal_folds, fit_sigmoid};

pub(super) const FOLDS: usize = 5;

/// `hold_out` trains on each fold, and gives its test samples' values.
pub(super) fn calibrate(
    (data, params): (&Dataset<'_>, &LinearParams),
    model: &LinearModel<'_>,
    hold_out: impl FnOnce(&[Fold<'_>]) -> Result<Vec<HeldOut>>,
    context: Context<'_>,
) -> Result<Vec<Sigmoid>> {
    let (count, labels) = (data.samples.rows() as u32, &model.labels);
    let weight = |row: u32| data.weights.map_or(1.0, |weights| weights[row as usize]);
    let rows: Vec<u32> = (0..count).filter(|&row| weight(row) > 0.0).collect();
    let strata: Vec<f64> = rows.iter().map(|&row| data.targets[row as usize]).collect();
    let mut tests = deal_folds(&strata, FOLDS, params.seed);
    tests.iter_mut().flatten().for_each(|place| *place = rows[*place as usize]);
    let without = |test: &Vec<u32>| {
        let mut weights = memory::collect((0..count).map(weight))?;
        // A single sample has no others to be trained on.
        test.iter().filter(|_| rows.len() > 1).for_each(|&row| weights[row as usize] = 0.0);
        Ok(weights)
    };
    let weights: Vec<Vec<f64>> = tests.iter().map(without).collect::<Result<_>>()?;
    let fold = |(test, weights)| Fold { weights, class_weights: data.class_weights, test };
    let folds: Vec<_> =
        tests.iter().map(Vec::as_slice).zip(weights.iter().map(Vec::as_slice)).map(fold).collect();
    let held_out = hold_out(&folds)?;

    let functions: Vec<usize> = (0..model.functions()).collect();
    context.map(
        &functions,
        || (),
        |(), &function| {
            let (problem, mut columns) =
                (data.problem(function, labels, params), [const { Vec::new() }; 3]);
            for (test, fold) in tests.iter().zip(&held_out) {
                let values = fold.decisions.iter().skip(function).step_by(functions.len());
                for (&row, &value) in test.iter().zip(values).filter(|pair| *pair.1 != ABSENT_CLASS)
                {
                    let sign = if problem.term(row as usize).low > 0.0 { 1.0 } else { -1.0 };
                    columns
                        .iter_mut()
                        .zip([value, sign, weight(row)])
                        .for_each(|(all, it)| all.push(it));
                }
            }
            let [values, signs, weights] = &columns;
            let is_absent = model.intercepts[function] == ABSENT_CLASS || values.is_empty();
            Ok(if is_absent {
                Sigmoid { a: -1.0, b: 0.0 }
            } else {
                fit_sigmoid(values, signs, weights)
            })
        },
    )
}
