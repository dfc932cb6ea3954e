//! Numbering the columns of wide sparse data.

use crate::data::{Layout, Matrix, SparseRow};
use crate::error::Result;
use crate::runtime::{Context, memory};

const UNUSED: u32 = u32::MAX;
/// Entries handled between checks for an interruption.
const CHECK_INTERVAL: usize = 1 << 17;

/// Maps the caller's columns to places among the encoded ones. The common ones come first, and unused ones get none, so that memory
/// follows the entries and not the width.
pub(in crate::kernel) struct ColumnMap {
    finder: Finder,
    common: usize,
    pub count: usize,
}

enum Finder {
    /// The places by column. Frequent columns are together, where the processor's cache keeps them.
    Ranked(Vec<u32>),
    /// The common columns and all those in use, in order, if the width is too great for a table.
    Listed(Vec<u32>, Vec<u32>),
}

impl ColumnMap {
    /// Places for the columns of `matrix`, the `common` ones and the `extra` ones.
    pub fn new(
        matrix: &Matrix<'_>,
        common: &[u32],
        extra: &[u32],
        context: Context<'_>,
    ) -> Result<Self> {
        let width = matrix.columns();
        let columns = match matrix.layout() {
            Layout::Csr { columns, .. } => &columns[..],
            _ => &Vec::from_iter(0..width as u32),
        };
        let is_listed = width > 16 * columns.len();
        context.record(if is_listed { "listed_columns" } else { "ranked_columns" });
        let number = if is_listed { Self::listed } else { Self::ranked };
        let parts: Vec<&[u32]> = columns.chunks(CHECK_INTERVAL).chain([extra]).collect();
        let (finder, count) = number(&parts, common, width, context)?;
        Ok(Self { finder, common: common.len(), count })
    }

    fn ranked(
        parts: &[&[u32]],
        common: &[u32],
        width: usize,
        context: Context<'_>,
    ) -> Result<(Finder, usize)> {
        let mut table = memory::zeros::<u32>(width)?;
        for part in parts {
            context.check()?;
            part.iter().for_each(|&column| table[column as usize] += 1);
        }
        common.iter().for_each(|&column| table[column as usize] = u32::MAX);
        // A counting sort by the frequency's power of two, which turns the table into places.
        let mut next = [0; u32::BITS as usize + 1];
        for part in table.chunks(CHECK_INTERVAL) {
            context.check()?;
            part.iter()
                .filter(|count| **count > 0)
                .for_each(|count| next[count.leading_zeros() as usize + 1] += 1);
        }
        (1..next.len()).for_each(|class| next[class] += next[class - 1]);
        let count = next[next.len() - 1] as usize;
        for part in table.chunks_mut(CHECK_INTERVAL) {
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
        Ok((Finder::Ranked(table), count))
    }

    /// Sorts by ranges of columns, so that the work is parallel and can be interrupted.
    fn listed(
        parts: &[&[u32]],
        common: &[u32],
        width: usize,
        context: Context<'_>,
    ) -> Result<(Finder, usize)> {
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
        let mut used = memory::with_capacity(ranges.iter().map(Vec::len).sum())?;
        ranges.iter().for_each(|range| used.extend(range));
        let count = common.len() + used.len();
        Ok((Finder::Listed(common.to_vec(), used), count))
    }

    fn of(&self, column: u32) -> u32 {
        match &self.finder {
            Finder::Ranked(table) => table.get(column as usize).copied().unwrap_or(UNUSED),
            Finder::Listed(common, used) => {
                let rare = |_| used.binary_search(&column).map(|place| common.len() + place);
                common.binary_search(&column).or_else(rare).map_or(UNUSED, |place| place as u32)
            }
        }
    }

    /// Each column that has a place, in order, with that place.
    pub fn pairs(&self) -> Vec<(u32, u32)> {
        match &self.finder {
            Finder::Ranked(table) => {
                (0..).zip(table.iter().copied()).filter(|pair| pair.1 != UNUSED).collect()
            }
            Finder::Listed(_, used) => {
                used.iter().map(|&column| (column, self.of(column))).collect()
            }
        }
    }

    /// Appends a row's entries under their places: the common ones in order, and then the rare
    /// ones. A column without a place meets only zeros, and is left out.
    pub fn append(&self, row: &SparseRow, out: &mut SparseRow) {
        let places: Vec<u32> = row.columns.iter().map(|&column| self.of(column)).collect();
        let count = |end: usize| places.iter().filter(|&&place| (place as usize) < end).count();
        let start = out.columns.len();
        let mut next = [start, start + count(self.common)];
        out.columns.resize(start + count(self.count), 0);
        out.values.resize(out.columns.len(), 0.0);
        for (&place, &value) in places.iter().zip(&row.values).filter(|entry| *entry.0 != UNUSED) {
            let is_rare = place as usize >= self.common;
            let at = if is_rare { next[1] } else { next[0] };
            (out.columns[at], out.values[at]) = (place, value);
            next = [next[0] + usize::from(!is_rare), next[1] + usize::from(is_rare)];
        }
    }
}
