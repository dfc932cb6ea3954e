//! Decision functions, each a sparse combination of the support vectors.

use crate::error::Result;
use crate::runtime::memory;

/// The coefficients of f(x) = sum of b K(support vector, x), for each of a model's functions.
#[derive(Default)]
pub(crate) struct DecisionFunctions {
    /// Where each function's terms end.
    ends: Vec<usize>,
    /// A support vector's index, with its non-zero b.
    terms: Vec<(u32, f64)>,
}

impl DecisionFunctions {
    /// Appends a function. Its sums take the terms by increasing support vector.
    pub fn push(&mut self, terms: impl Iterator<Item = (u32, f64)>) -> Result<()> {
        let start = self.terms.len();
        terms
            .filter(|term| term.1 != 0.0)
            .try_for_each(|term| memory::push(&mut self.terms, term))?;
        self.terms[start..].sort_unstable_by_key(|term| term.0);
        memory::push(&mut self.ends, self.terms.len())
    }

    pub fn get(&self, function: usize) -> Option<&[(u32, f64)]> {
        let start = function.checked_sub(1).map_or(Some(&0), |before| self.ends.get(before))?;
        Some(&self.terms[*start..*self.ends.get(function)?])
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = &[(u32, f64)]> {
        (0..self.ends.len()).map(|function| self.get(function).unwrap_or_default())
    }
}
