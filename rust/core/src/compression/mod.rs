//! Reduced sets: a model with fewer vectors, whose decision values are nearly the same.
//!
//! [`greedy`] chooses which support vectors to keep, and [`least_squares`] gives them new
//! coefficients. A linear model is replaced by its weight vectors instead, in [`linear`].

mod expansion;
mod greedy;
mod least_squares;
mod linear;

use std::ops::Range;

use expansion::{Expansion, Points};

use crate::data::Matrix;
use crate::error::{Error, Result};
use crate::model::{DecisionFunctions, Model, ModelParts, Output, Purpose, Rules, Scope};
use crate::runtime::{Execution, memory};

/// The new coefficients are fitted on so many support vectors and so many samples for each vector.
/// The support vectors lie near the boundary, where errors change labels.
const ROWS_PER_VECTOR: [usize; 2] = [7, 2];
/// But on at least so many of each, if there are as many.
const FEWEST_ROWS: usize = 2000;

impl Model {
    /// A model of at most `most` vectors that is close to this one on data like the `samples`.
    ///
    /// It keeps the calibration. A linear model becomes its weights if they are few enough, and so
    /// loses nothing.
    pub fn compress(
        &self,
        samples: &Matrix<'_>,
        most: usize,
        execution: Execution<'_>,
    ) -> Result<Self> {
        let parts = self.parts();
        let Some(vectors) = parts.vectors.as_ref() else {
            return Err(Error::InvalidData(
                "a precomputed or callable kernel cannot be compressed; use a built-in one".into(),
            ));
        };
        if parts.kernel.traits().is_linear
            && let Some(weights) = linear::as_weights(self, most, execution)?
        {
            return Ok(weights);
        }
        if parts.support.len() <= most {
            return Ok(self.clone());
        }
        if parts.kernel.is_psd() == Some(false) {
            return Err(Error::InvalidData(
"the kernel is not positive semidefinite, so it cannot be compressed; use another, \
                 such as rbf"
                    .into(),
            ));
        }
        let [own_rows, sample_rows] = ROWS_PER_VECTOR.map(|each| (each * most).max(FEWEST_ROWS));
        let chosen = Vec::from_iter(evenly(0..samples.rows() as u32, sample_rows));
        let samples = samples.select_rows(&chosen)?;
        // This checks the samples too.
        let predictions = self.apply((&samples).into(), Output::Prediction, execution)?;
        let points = Points::new(parts.kernel, vectors, &samples, execution)?;

        let groups = groups(parts);
        let mut kept = Vec::new();
        for (group, quota) in groups.iter().zip(quotas(&groups, most)?) {
            kept.extend(greedy::choose(&points, &Expansion::of(parts, group.clone()), quota)?);
        }
        let mut rows = Vec::from_iter(evenly(0..vectors.rows() as u32, own_rows));
        rows.extend(vectors.rows() as u32..(vectors.rows() + samples.rows()) as u32);

        let mut reduced = with_vectors(parts, &kept)?;
        if groups.len() == 1 {
            let exact = Expansion::of(parts, 0..vectors.rows());
            let (coefficients, shifts) = least_squares::fit(&points, &exact, &kept, &rows)?;
            reduced.coefficients = coefficients;
            reduced.intercepts.iter_mut().zip(shifts).for_each(|(it, shift)| *it += shift);
        } else {
            let class_of = |row: u32| match (row as usize).checked_sub(vectors.rows()) {
                Some(sample) => parts.labels().iter().position(|&it| it == predictions[sample]),
                None => groups.iter().position(|group| group.contains(&(row as usize))),
            };
            let mut by_class = vec![Vec::new(); groups.len()];
            for (row, class) in rows.iter().filter_map(|&row| Some((row, class_of(row)?))) {
                by_class[class].push(row);
            }
            self.refit_pairs(&points, &kept, &by_class, &mut reduced)?;
        }
        self.with_parts(reduced)
    }

    /// A pair's function can use only its two classes' vectors, and matters only on their rows.
    fn refit_pairs(
        &self,
        points: &Points<'_>,
        kept: &[u32],
        rows_by_class: &[Vec<u32>],
        reduced: &mut ModelParts,
    ) -> Result<()> {
        let (classes, mut functions) = (reduced.vectors_by_class(), DecisionFunctions::default());
        let pairs = self.decoder().scopes().map(Scope::classes).zip(self.functions());
        for (((first, second), terms), intercept) in pairs.zip(&mut reduced.intercepts) {
            let places = classes[first].clone().chain(classes[second].clone());
            let centres = Vec::from_iter(places.clone().map(|place| kept[place]));
            let rows = [&rows_by_class[first][..], &rows_by_class[second]].concat();
            let (vectors, coefficients) = terms.iter().copied().unzip();
            let exact = Expansion { vectors, coefficients, functions: 1 };
            let (coefficients, shifts) = least_squares::fit(points, &exact, &centres, &rows)?;
            *intercept += shifts[0];
            functions.push(places.map(|it| it as u32).zip(coefficients))?;
        }
        reduced.set_functions(&functions, self.decoder())
    }

    /// A model of other parts that is read as this one is.
    fn with_parts(&self, parts: ModelParts) -> Result<Self> {
        let mut conventions = self.conventions().clone();
        // By svmrs's rules a class without vectors had no weight, and so has no probability.
        if conventions.rules == Rules::Svmrs
            && has_empty_class(&parts)
            && !has_empty_class(self.parts())
        {
            conventions.rules = Rules::Libsvm;
        }
        Self::new(parts)?.with_conventions(conventions)
    }
}

fn has_empty_class(parts: &ModelParts) -> bool {
    matches!(&parts.purpose, Purpose::Classify { counts, .. } if counts.contains(&0))
}

/// At most `most` of the items, evenly spaced.
fn evenly(items: Range<u32>, most: usize) -> impl Iterator<Item = u32> {
    let (len, count) = (items.len() as u64, items.len().min(most) as u64);
    (0..count).map(move |place| items.start + (place * len / count) as u32)
}

/// The sets of support vectors that serve the same decision functions.
fn groups(parts: &ModelParts) -> Vec<Range<usize>> {
    match parts.purpose {
        Purpose::Classify { .. } if parts.classes() > 2 => parts.vectors_by_class(),
        _ => std::iter::once(0..parts.support.len()).collect(),
    }
}

/// How many vectors each group keeps: one, and its share of the rest.
fn quotas(groups: &[Range<usize>], most: usize) -> Result<Vec<usize>> {
    let needed = groups.iter().filter(|group| !group.is_empty()).count();
    let mut spare = most.checked_sub(needed).ok_or_else(|| Error::InvalidParameter {
        name: "n_vectors",
        requirement: "at least 1, and for more than two classes at least the number of classes",
        value: most.to_string(),
    })?;
    let mut others = groups.iter().map(|group| group.len().saturating_sub(1)).sum::<usize>();
    let quota = |group: &Range<usize>| {
        let own = group.len().saturating_sub(1);
        let share = spare * own / others.max(1);
        (spare, others) = (spare - share, others - own);
        share + usize::from(!group.is_empty())
    };
    Ok(groups.iter().map(quota).collect())
}

/// The parts with only these support vectors, in increasing order, and no coefficients yet.
fn with_vectors(parts: &ModelParts, kept: &[u32]) -> Result<ModelParts> {
    let count = |class: Range<usize>| kept.iter().filter(|&&it| class.contains(&(it as _))).count();
    Ok(ModelParts {
        purpose: with_counts(&parts.purpose, parts.vectors_by_class().into_iter().map(count)),
        support: memory::collect(kept.iter().map(|&vector| parts.support[vector as usize]))?,
        vectors: parts.vectors.as_ref().map(|vectors| vectors.select_rows(kept)).transpose()?,
        coefficients: Vec::new(),
        intercepts: parts.intercepts.clone(),
        calibration: parts.calibration.clone(),
        ..*parts
    })
}

fn with_counts(purpose: &Purpose, new: impl Iterator<Item = usize>) -> Purpose {
    let mut purpose = purpose.clone();
    if let Purpose::Classify { counts, .. } | Purpose::OneVsRest { counts, .. } = &mut purpose {
        *counts = new.collect();
    }
    purpose
}
