//! A linear model as its weight vectors: the sum of b K(s, x) over the support vectors is K(w, x).

use super::{has_empty_class, with_counts};
use crate::data::{Layout, Matrix, SparseRow};
use crate::error::Result;
use crate::model::{DecisionFunctions, Model, ModelParts, Purpose, Rules};
use crate::runtime::Execution;

/// The same model with a vector for each decision function, if that is fewer and at most `most`.
pub(super) fn as_weights(
    model: &Model,
    most: usize,
    execution: Execution<'_>,
) -> Result<Option<Model>> {
    let (parts, functions) = (model.parts(), model.parts().intercepts.len());
    if functions > most.min(parts.support.len()) {
        return Ok(None);
    }
    // Each vector's function and class. A pair's goes to its first class, unless that had no
    // weight, in which case the function is constant.
    let classes = parts.vectors_by_class();
    let scopes = model.decoder().scopes().zip(model.functions()).enumerate();
    let mut vectors = Vec::from_iter(scopes.filter(|(_, (_, terms))| !terms.is_empty()).map(
        |(function, (scope, _))| match parts.purpose {
            Purpose::Classify { .. } => (Some(function), scope.classes().0),
            Purpose::OneVsRest { .. } => (Some(function), function),
            _ => (Some(function), 0),
        },
    ));
    if has_empty_class(parts) && model.conventions().rules == Rules::Svmrs {
        // The last class with weight needs a vector too, to be told from those without.
        let last = classes.iter().rposition(|class| !class.is_empty());
        vectors.extend(last.map(|class| (None, class)));
    }

    let (weights, mut rows) =
        (model.weights(execution)?, vec![SparseRow::default(); vectors.len()]);
    let mut places = vec![None; functions];
    for (place, (&(function, _), row)) in vectors.iter().zip(&mut rows).enumerate() {
        if let Some(function) = function {
            weights.read_row(function, row);
            places[function] = Some((place as u32, 1.0));
        }
    }
    let count = |class| vectors.iter().filter(|vector| vector.1 == class).count();
    let is_sparse = matches!(weights.layout(), Layout::Csr { .. });
    let mut reduced = ModelParts {
        purpose: with_counts(&parts.purpose, (0..classes.len()).map(count)),
        support: (0..vectors.len() as u32).collect(),
        vectors: Some(Matrix::stack(parts.features, rows.iter(), is_sparse)?),
        coefficients: Vec::new(),
        intercepts: parts.intercepts.clone(),
        calibration: parts.calibration.clone(),
        ..*parts
    };
    let mut terms = DecisionFunctions::default();
    places.into_iter().try_for_each(|term| terms.push(term.into_iter()))?;
    reduced.set_functions(&terms, model.decoder())?;
    model.with_parts(reduced).map(Some)
}
