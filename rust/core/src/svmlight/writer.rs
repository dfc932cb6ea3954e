//! Writing a data file a block at a time, with each block's lines shared among threads.

use super::digits::{push_exact, push_index};
use super::line::Indexing;
use super::text::MAX_INDEX;
use crate::data::{Matrix, SparseRow};
use crate::error::{Error, Result};
use crate::runtime::Execution;
use crate::runtime::memory::{self, Reserve};

const BLOCK_ENTRIES: usize = 1 << 19;
const PIECE_ENTRIES: usize = 1 << 13;
/// A space, an index of 10 digits, a colon and a number of 24 characters.
pub(super) const MOST_BYTES_PER_ENTRY: usize = 36;
const CYCLES_PER_ENTRY: f64 = 200.0;

/// Takes the text of a file in order, on the calling thread. An error stops the writing.
pub type Sink<'a> = &'a mut dyn FnMut(&[u8]) -> Result<()>;

/// Writes the non-zeros, each in the fewest digits that read back exactly.
///
/// The first line spells out its last column even if that is zero, when no other line would
/// record the width.
pub fn write(
    samples: &Matrix<'_>,
    labels: &[f64],
    indexing: Indexing,
    sink: Sink<'_>,
    execution: Execution<'_>,
) -> Result<()> {
    let last = samples.columns().checked_sub(1);
    if last.is_some_and(|last| last + indexing.first() as usize > MAX_INDEX as usize) {
        return Err(Error::TooLarge(format!("X has features past the largest index, {MAX_INDEX}")));
    }
    let unused = last.filter(|&last| (0..samples.rows()).all(|row| samples.get(row, last) == 0.0));
    write_lines((samples, labels), 0, sink, execution, |row, entries, text| {
        if let (0, Some(last)) = (row, unused) {
            entries.columns.push(last as u32);
            entries.values.push(0.0);
        }
        push_exact(labels[row], text);
        for (&column, &value) in entries.columns.iter().zip(&entries.values) {
            text.push(b' ');
            push_index(column + indexing.first(), text);
            push_exact(value, text);
        }
        Ok(())
    })
}

/// Fails unless there is one finite label for each sample.
fn check_labels(samples: &Matrix<'_>, labels: &[f64]) -> Result<()> {
    let flaw = if labels.len() != samples.rows() {
        format!("X has {} samples, but y has {}", samples.rows(), labels.len())
    } else if let Some(row) = labels.iter().position(|label| !label.is_finite()) {
        format!("y contains NaN or infinity at index {row}; correct or drop it")
    } else {
        return Ok(());
    };
    Err(Error::InvalidData(flaw))
}

/// Writes the line that `format` makes of each row's number and checked non-zeros. `added` is how
/// many entries it may add to a row, which sizes the blocks.
pub(super) fn write_lines(
    (samples, labels): (&Matrix<'_>, &[f64]),
    added: usize,
    sink: Sink<'_>,
    execution: Execution<'_>,
    format: impl Fn(usize, &mut SparseRow, &mut Vec<u8>) -> Result<()> + Sync,
) -> Result<()> {
    check_labels(samples, labels)?;
    let per_row = 1 + added + samples.stored() / samples.rows().max(1);
    let (block_rows, piece_rows) =
        (BLOCK_ENTRIES.div_ceil(per_row), PIECE_ENTRIES.div_ceil(per_row));
    for first in (0..samples.rows()).step_by(block_rows) {
        let count = block_rows.min(samples.rows() - first);
        let _reserve = Reserve::hold(0)?;
        let block = execution.run((count * per_row) as f64 * CYCLES_PER_ENTRY, |context| {
            let pieces = context.map_ranges(count, piece_rows, |rows| {
                context.check()?;
                let (mut text, mut entries) = (Vec::new(), SparseRow::default());
                for row in first + rows.start..first + rows.end {
                    // With the label, and the zero that may record the width.
                    let most = 2 + samples.stored_in(row);
                    memory::reserve(&mut text, (most + added) * MOST_BYTES_PER_ENTRY)?;
                    entries.columns.clear();
                    entries.values.clear();
                    memory::reserve(&mut entries.columns, most)?;
                    memory::reserve(&mut entries.values, most)?;
                    samples.read_row(row, &mut entries);
                    entries.check_finite(row)?;
                    format(row, &mut entries, &mut text)?;
                    text.push(b'\n');
                }
                Ok(text)
            });
            pieces.into_iter().collect::<Result<Vec<_>>>()
        })?;
        block.iter().try_for_each(|piece| sink(piece))?;
    }
    Ok(())
}
