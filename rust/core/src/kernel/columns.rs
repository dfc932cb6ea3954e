//! Numbering the columns of wide sparse data.

use crate::data::{Layout, Matrix, SparseRow};
use crate::error::Result;
use crate::runtime::Context;

/// Data is wide if it has this many columns for each entry of an average row.
pub(super) const WIDE: usize = 16;
const UNUSED: u32 = u32::MAX;
/// Entries handled between checks for an interruption.
const STRETCH: usize = 1 << 17;

/// Each column's place. Unused columns get none, so memory follows the entries and not the width.
pub(super) enum Places {
    /// By column, with the number of places. Frequent columns come first, where the processor's
    /// cache keeps them.
    Ranked(Vec<u32>, usize),
    /// The columns in use, in order, if the width is too great for a table.
    Listed(Vec<u32>),
}

impl Places {
    /// Places for the columns of `matrix` and the `extra` ones, or `None` where they are best left
    /// as they are.
    pub fn new(matrix: &Matrix<'_>, extra: &[u32], context: Context<'_>) -> Result<Option<Self>> {
        let (width, rows) = (matrix.columns(), matrix.rows().max(1));
        match matrix.layout() {
            Layout::Csr { columns, .. } if width > (WIDE * columns.len() / rows).max(1 << 12) => {
                let number = if width > 16 * columns.len() { Self::listed } else { Self::ranked };
                let parts: Vec<&[u32]> = columns.chunks(STRETCH).chain([extra]).collect();
                number(&parts, width, context).map(Some)
            }
            _ => Ok(None),
        }
    }

    fn ranked(parts: &[&[u32]], width: usize, context: Context<'_>) -> Result<Self> {
        let mut table = vec![0u32; width];
        for part in parts {
            context.check()?;
            part.iter().for_each(|&column| table[column as usize] += 1);
        }
        // A counting sort by the frequency's power of two, which turns the table into places.
        let mut next = [0; u32::BITS as usize + 1];
        for part in table.chunks(STRETCH) {
            context.check()?;
            part.iter()
                .filter(|count| **count > 0)
                .for_each(|count| next[count.leading_zeros() as usize + 1] += 1);
        }
        (1..next.len()).for_each(|class| next[class] += next[class - 1]);
        let count = next[next.len() - 1] as usize;
        for part in table.chunks_mut(STRETCH) {
            context.check()?;
            for entry in part {
                let class = entry.leading_zeros() as usize;
                if *entry == 0 {
                    *entry = UNUSED;
                } else {
                    *entry = next[class];
                    next[class] += 1;
                }
            }
        }
        Ok(Self::Ranked(table, count))
    }

    /// Sorts by ranges of columns, so that the work is parallel and can be interrupted.
    fn listed(parts: &[&[u32]], width: usize, context: Context<'_>) -> Result<Self> {
        let mut ranges = vec![Vec::new(); parts.len()];
        let span = width.div_ceil(ranges.len());
        for part in parts {
            context.check()?;
            part.iter().for_each(|&column| ranges[column as usize / span].push(column));
        }
        let tidy = |(): &mut (), range: &mut Vec<u32>| {
            range.sort_unstable();
            range.dedup();
            Ok(())
        };
        context.for_each(ranges.iter_mut(), || (), tidy)?;
        Ok(Self::Listed(ranges.concat()))
    }

    pub fn count(&self) -> usize {
        match self {
            Self::Ranked(_, count) => *count,
            Self::Listed(used) => used.len(),
        }
    }

    /// Appends a row's entries under their places, in the same order. A column without a place
    /// meets only zeros, and is left out.
    pub fn append(&self, row: &SparseRow, out: &mut SparseRow) {
        for (column, &value) in row.columns.iter().zip(&row.values) {
            let place = match self {
                Self::Ranked(table, _) => table.get(*column as usize).copied().unwrap_or(UNUSED),
                Self::Listed(used) => {
                    used.binary_search(column).map_or(UNUSED, |place| place as u32)
                }
            };
            if place != UNUSED {
                out.columns.push(place);
                out.values.push(value);
            }
        }
    }
}
