//! Numbering the columns of wide sparse data.

use crate::data::{Layout, Matrix, SparseRow};

/// Data is wide if it has this many columns for each entry of an average row.
pub(super) const WIDE: usize = 16;
const UNUSED: u32 = u32::MAX;

/// Each column's place. Unused columns get none, so memory follows the entries and not the width.
/// Frequent ones come first, where the processor's cache keeps them.
pub(super) struct Places {
    /// The columns in use, sorted, if the width is too great to index `places` by column.
    used: Option<Vec<u32>>,
    places: Vec<u32>,
    pub count: usize,
}

impl Places {
    /// `None` where the columns are best left as they are.
    pub fn new(matrix: &Matrix<'_>) -> Option<Self> {
        let Layout::Csr { columns, .. } = matrix.layout() else { return None };
        if matrix.columns() <= (WIDE * columns.len() / matrix.rows().max(1)).max(1 << 12) {
            return None;
        }
        let used = (matrix.columns() > 4 * columns.len()).then(|| {
            let mut used = columns.to_vec();
            used.sort_unstable();
            used.dedup();
            used
        });
        let mut this = Self {
            places: vec![0; used.as_ref().map_or(matrix.columns(), Vec::len)],
            used,
            count: 0,
        };
        let mut frequencies = vec![0usize; this.places.len()];
        columns
            .iter()
            .filter_map(|&column| this.index(column))
            .for_each(|index| frequencies[index] += 1);
        let mut ranking: Vec<usize> =
            (0..frequencies.len()).filter(|&index| frequencies[index] > 0).collect();
        ranking.sort_by_key(|&index| frequencies[index].leading_zeros());
        this.places.fill(UNUSED);
        ranking.iter().zip(0..).for_each(|(&index, place)| this.places[index] = place);
        this.count = ranking.len();
        Some(this)
    }

    fn index(&self, column: u32) -> Option<usize> {
        match &self.used {
            Some(used) => used.binary_search(&column).ok(),
            None => Some(column as usize),
        }
    }

    /// Appends a row's entries under their places, in the same order. A column without a place
    /// meets only zeros, and is left out.
    pub fn append(&self, row: &SparseRow, out: &mut SparseRow) {
        for (&column, &value) in row.columns.iter().zip(&row.values) {
            if let Some(&place) = self.index(column).and_then(|index| self.places.get(index))
                && place != UNUSED
            {
                out.columns.push(place);
                out.values.push(value);
            }
        }
    }
}
