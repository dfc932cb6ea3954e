//! Which of the caller's columns go in the dense block, and which in the sparse one. The choice
//! depends on the values alone, so that their container cannot change a result.

use crate::data::{Layout, Matrix, SparseRow};
use crate::error::Result;
use crate::runtime::{Context, Strategy, memory};

/// Rows that the choice looks at.
const SAMPLED_ROWS: usize = 128;
/// The share of non-zeros from which a column, or a whole matrix, is stored densely. A copy is then
/// at most 1.5 times as large as a sparse original.
const DENSE: f64 = 0.45;
/// The same for a column, as long as the whole copy stays within that size.
const FAIRLY_DENSE: f64 = 0.2;
/// Below this share of non-zeros, a dense block would hold too few of them to repay a copy.
const SPARSE: f64 = 0.03;
/// Columns for each non-zero from which the empty ones are left out.
const MOSTLY_EMPTY: f64 = 0.125;

#[derive(Clone)]
pub(in crate::linear) struct ColumnLayout {
    /// The number of the caller's columns, and of those in each block.
    pub features: usize,
    pub dense: usize,
    pub sparse: usize,
    /// The caller's column at each place of the two blocks, unless each is in its own place.
    pub sources: Option<Vec<u32>>,
}

impl ColumnLayout {
    /// All the columns in their order, in one block.
    pub fn unchanged(features: usize, is_dense: bool) -> Self {
        let dense = if is_dense { features } else { 0 };
        Self { features, dense, sparse: features - dense, sources: None }
    }

    pub fn choose(matrix: &Matrix<'_>, context: Context<'_>) -> Result<Self> {
        let (rows, features) = (matrix.rows(), matrix.columns());
        let sampled = rows.min(SAMPLED_ROWS).min(8 + (1 << 17) / features.max(1));
        let (mut entries, mut seen) = (SparseRow::default(), Vec::<u32>::new());
        for index in 0..sampled {
            matrix.read_row(index * rows / sampled, &mut entries);
            seen.extend(&entries.columns);
        }
        let length = seen.len() as f64 / sampled as f64;
        let share = length / features as f64;
        if context.choose(Strategy::DenseColumns, share >= SPARSE) {
            let mut counts = memory::zeros::<u32>(features)?;
            seen.iter().for_each(|&column| counts[column as usize] += 1);
            let bytes = |least: f64| {
                let each = counts.iter().map(|&count| f64::from(count) / sampled as f64);
                each.map(|share| if share >= least { 8.0 } else { 12.0 * share }).sum::<f64>()
            };
            let least =
                if bytes(FAIRLY_DENSE) <= 1.4 * 12.0 * length { FAIRLY_DENSE } else { DENSE };
            let is_dense =
                |&column: &u32| f64::from(counts[column as usize]) >= least * sampled as f64;
            let (dense, sparse): (Vec<u32>, Vec<u32>) = (0..features as u32).partition(is_dense);
            return Ok(match share >= DENSE {
                false if !dense.is_empty() => Self::of(features, dense, sparse),
                is_dense => Self::unchanged(features, is_dense),
            });
        }
        if features as f64 <= MOSTLY_EMPTY * length * rows as f64 {
            return Ok(Self::unchanged(features, false));
        }
        let mut is_used = memory::zeros::<bool>(features)?;
        for row in 0..rows {
            if row % 1024 == 0 || !matches!(matrix.layout(), Layout::Csr { .. }) {
                context.check()?;
            }
            matrix.read_row(row, &mut entries);
            entries.columns.iter().for_each(|&column| is_used[column as usize] = true);
        }
        let used: Vec<u32> = (0..features as u32).filter(|&at| is_used[at as usize]).collect();
        Ok(match 2 * used.len() > features {
            true => Self::unchanged(features, false),
            false => Self::of(features, Vec::new(), used),
        })
    }

    fn of(features: usize, dense: Vec<u32>, sparse: Vec<u32>) -> Self {
        let (counts, sources) = ((dense.len(), sparse.len()), Some([dense, sparse].concat()));
        Self { features, dense: counts.0, sparse: counts.1, sources }
    }

    /// The caller's column at each place of the two blocks.
    pub fn columns(&self) -> impl Iterator<Item = usize> {
        (0..self.dense + self.sparse)
            .map(|place| self.sources.as_ref().map_or(place, |sources| sources[place] as usize))
    }
}
