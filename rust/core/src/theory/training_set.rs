//! Finding a model's support vectors in a data set, which is the first test of a training set.

use std::collections::{HashMap, VecDeque};
use std::fmt::Write;
use std::hash::{DefaultHasher, Hash, Hasher};

use super::Examination;
use super::evidence::{Evidence, vector_classes};
use crate::data::{Matrix, Samples, SparseRow};
use crate::error::Result;
use crate::model::Purpose;
use crate::runtime::Context;

/// Support vectors whose given kernel values are compared.
const PROBE: usize = 32;

/// Each support vector's sample, or `None` if one is missing.
pub(super) fn locate_support(
    examination: &Examination<'_>,
    evidence: &Evidence,
    context: Context<'_>,
) -> Result<Option<Vec<u32>>> {
    let (parts, samples) = (examination.fit.model.parts(), examination.data.samples);
    let classes = vector_classes(&examination.fit.model);
    let mut recorded = parts.support.iter().zip(&classes);
    let classes_agree =
        recorded.all(|(&sample, class)| evidence.classes.get(sample as usize) == Some(class));
    let Some(vectors) = &parts.vectors else {
        let is_square = match samples {
            Samples::Matrix(matrix) => matrix.rows() == matrix.columns(),
            Samples::Callback(callback) => callback.samples() == parts.features,
        };
        let is_found = is_square && classes_agree && kernel_values_agree(examination)?;
        return Ok(is_found.then(|| parts.support.clone()));
    };
    let matrix = samples.features()?;
    let (mut ours, mut theirs) = (SparseRow::default(), SparseRow::default());
    let is_in_place = |(vector, &sample): (usize, &u32)| {
        vectors.read_row(vector, &mut ours);
        matrix.read_row(sample as usize, &mut theirs);
        ours.columns == theirs.columns && ours.values == theirs.values
    };
    // A LIBSVM file has no indices, and any that stand in for them may match by accident.
    let has_indices = !examination.fit.reports.is_empty();
    if has_indices && classes_agree && parts.support.iter().enumerate().all(is_in_place) {
        return Ok(Some(parts.support.clone()));
    }

    let mut samples: Vec<usize> = (0..matrix.rows()).collect();
    let mut order: Vec<usize> = (0..classes.len()).collect();
    if parts.purpose == Purpose::Regress {
        // Among equal rows, the larger a coefficient, the further out is its target.
        let (targets, size) = (examination.data.targets, |v: usize| parts.coefficients[v].abs());
        samples.sort_by(|&a, &b| targets[a].total_cmp(&targets[b]));
        order.sort_by(|&a, &b| size(b).total_cmp(&size(a)));
    }
    let (keys, wanted) = (fingerprints(matrix, context)?, fingerprints(vectors, context)?);
    let mut unclaimed: HashMap<_, VecDeque<u32>> = HashMap::new();
    for sample in samples.into_iter().filter(|&sample| evidence.weights[sample] > 0.0) {
        let key = (keys[sample], evidence.classes[sample]);
        unclaimed.entry(key).or_default().push_back(sample as u32);
    }
    let mut places = vec![0; order.len()];
    for vector in order {
        let is_above = parts.purpose == Purpose::Regress && parts.coefficients[vector] > 0.0;
        let take = if is_above { VecDeque::pop_back } else { VecDeque::pop_front };
        match unclaimed.get_mut(&(wanted[vector], classes[vector])).and_then(take) {
            Some(sample) => places[vector] = sample,
            None => return Ok(None),
        }
    }
    Ok(Some(places))
}

/// Whether the samples at the support vectors' indices have the support vectors' kernel values.
fn kernel_values_agree(examination: &Examination<'_>) -> Result<bool> {
    let (support, samples) = (&examination.fit.model.parts().support, examination.data.samples);
    let step = support.len().div_ceil(PROBE).max(1);
    let vectors: Vec<u32> = (0..support.len() as u32).step_by(step).collect();
    let rows: Vec<u32> = support.iter().copied().step_by(step).collect();
    let references = if let Samples::Matrix(_) = samples { &rows } else { &vectors };
    let (against, among) =
        (samples.block(references, &rows)?, examination.among.block(&rows, &rows)?);
    let rounding = 1e-4 * among.iter().fold(0.0, |largest: f64, value| largest.max(value.abs()));
    let mirrored = |index: usize| among[index % rows.len() * rows.len() + index / rows.len()];
    Ok(against.iter().enumerate().all(|(index, value)| (value - mirrored(index)).abs() <= rounding))
}

/// A hash of each row, to the eight digits that a LIBSVM model file keeps.
fn fingerprints(matrix: &Matrix<'_>, context: Context<'_>) -> Result<Vec<u64>> {
    let parts = context.map_ranges(matrix.rows(), 64, |rows| {
        context.check()?;
        let (mut entries, mut digits) = (SparseRow::default(), String::new());
        let fingerprint = |row| {
            matrix.read_row(row, &mut entries);
            digits.clear();
            // Writing to a string cannot fail.
            entries.values.iter().for_each(|value| _ = write!(digits, "{value:.7e} "));
            let mut hasher = DefaultHasher::new();
            (&entries.columns, &digits).hash(&mut hasher);
            hasher.finish()
        };
        Ok(rows.map(fingerprint).collect::<Vec<_>>())
    });
    Ok(parts.into_iter().collect::<Result<Vec<_>>>()?.concat())
}
