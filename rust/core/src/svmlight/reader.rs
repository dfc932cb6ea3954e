//! Reading a data file a block at a time, with each block's lines shared among threads.

use std::io::Read;
use std::ops::Range;

use memchr::{memchr_iter, memchr2_iter, memrchr2};

use super::line::{self, Indexing};
use super::text::{Parsed, error_at, line_length, lines};
use crate::data::{Layout, Matrix};
use crate::error::{Error, Result};
use crate::runtime::memory::{self, Reserve, Room};
use crate::runtime::{Context, Execution};

const BLOCK_BYTES: usize = 1 << 24;
const PIECE_BYTES: usize = 1 << 16;
const CYCLES_PER_BYTE: f64 = 10.0;
/// Room for ten million features on a line.
const MAX_LINE_BYTES: usize = 1 << 28;

/// Labelled samples, in compressed sparse rows.
#[derive(Clone, Debug, PartialEq)]
pub struct Rows {
    /// Each sample's label.
    pub labels: Vec<f64>,
    /// Each sample's line in the file, from 1.
    pub lines: Vec<u64>,
    /// Sample `i` holds the entries `starts[i]..starts[i + 1]`.
    pub starts: Vec<usize>,
    /// Each entry's column, increasing within a sample.
    pub columns: Vec<u32>,
    /// Each entry's value. A zero that the file spells out is kept.
    pub values: Vec<f64>,
    /// One more than the largest column. Raise it to match another file's.
    pub width: usize,
}

impl Default for Rows {
    fn default() -> Self {
        let (labels, lines, columns, values) = Default::default();
        Self { labels, lines, starts: vec![0], columns, values, width: 0 }
    }
}

impl Rows {
    /// The samples, borrowed.
    pub fn matrix(&self) -> Result<Matrix<'_>> {
        let layout =
            Layout::Csr { starts: self.starts[..].into(), columns: self.columns[..].into() };
        Matrix::new(self.labels.len(), self.width, layout, &self.values[..])
    }

    fn reserve(&mut self, samples: usize, entries: usize) -> Result<()> {
        memory::reserve(&mut self.labels, samples)?;
        memory::reserve(&mut self.lines, samples)?;
        memory::reserve(&mut self.starts, samples)?;
        memory::reserve(&mut self.columns, entries)?;
        memory::reserve(&mut self.values, entries)
    }

    /// Appends some parts' samples. Each part is given with the number of lines before it.
    fn append(&mut self, parts: &[(Self, u64)], context: Context<'_>) -> Result<()> {
        let rows = || parts.iter().map(|part| &part.0);
        self.reserve(rows().map(|rows| rows.labels.len()).sum(), 0)?;
        for (other, lines_before) in parts {
            let stored = self.starts[self.labels.len()];
            self.labels.extend(&other.labels);
            self.lines.extend(other.lines.iter().map(|line| lines_before + line));
            self.starts.extend(other.starts[1..].iter().map(|start| stored + start));
            self.width = self.width.max(other.width);
        }
        let lens = rows().map(|rows| rows.values.len());
        let columns = |at: usize, room: &mut Room<'_, u32>| room.push(&parts[at].0.columns);
        memory::extend(&mut self.columns, lens.clone(), columns, context)?;
        memory::extend(&mut self.values, lens, |at, room| room.push(&parts[at].0.values), context)
    }
}

/// Reads a whole data file, on every core.
pub fn read(mut source: impl Read, indexing: Indexing) -> Result<Rows> {
    let (mut reader, mut block) = (Reader::new(indexing), memory::with_capacity(BLOCK_BYTES)?);
    loop {
        block.clear();
        let outcome = source.by_ref().take(BLOCK_BYTES as u64).read_to_end(&mut block);
        if outcome.map_err(|error| Error::Resources(error.to_string()))? == 0 {
            reader.finish(Execution::default())?;
            return Ok(reader.take());
        }
        reader.feed(&block, Execution::default())?;
    }
}

/// Parses a data file from blocks that may be cut anywhere. An error names its line.
#[derive(Debug, Default)]
pub struct Reader {
    indexing: Indexing,
    /// The line that the last block left open.
    pending: Vec<u8>,
    lines_read: u64,
    rows: Rows,
}

impl Reader {
    /// A reader at the start of a file.
    pub fn new(indexing: Indexing) -> Self {
        Self { indexing, ..Self::default() }
    }

    /// Parses the lines that the file's next bytes complete.
    pub fn feed(&mut self, block: &[u8], execution: Execution<'_>) -> Result<()> {
        execution.run(block.len() as f64 * CYCLES_PER_BYTE, |context| self.feed_in(block, context))
    }

    /// Parses the rest of the file, whose blocks `next` gives until one is empty. One of the threads
    /// fetches each block while the others parse the last, and it cannot be interrupted meanwhile.
    pub fn feed_all<Block: AsRef<[u8]> + Send + Sync>(
        &mut self,
        mut next: impl FnMut() -> Result<Block> + Send,
        execution: Execution<'_>,
    ) -> Result<()> {
        let mut block = next()?;
        execution.run(block.as_ref().len() as f64 * CYCLES_PER_BYTE, move |context| {
            while !block.as_ref().is_empty() {
                let mut fetched = None;
                let parse = &mut || self.feed_in(block.as_ref(), context);
                let fetch = &mut || next().map(|block| fetched = Some(block));
                let jobs: [&mut (dyn FnMut() -> Result<()> + Send); 2] = [parse, fetch];
                context.for_each(jobs.into_iter(), || (), |(), job| job())?;
                block = fetched.ok_or(Error::Interrupted)?;
            }
            self.parse(&[], context)
        })
    }

    fn feed_in(&mut self, block: &[u8], context: Context<'_>) -> Result<()> {
        // A final CR may be half of a CRLF.
        let settled = block.strip_suffix(b"\r").unwrap_or(block);
        let (ended, open) =
            block.split_at(memrchr2(b'\n', b'\r', settled).map_or(0, |end| end + 1));
        if !ended.is_empty() {
            let (first, rest) = ended.split_at(line_length(ended));
            self.hold(first)?;
            self.parse(rest, context)?;
        } else if self.pending.len() + open.len() > MAX_LINE_BYTES {
            return Err(Error::TooLarge(format!(
                "line {}: it is past the limit of 256 MiB; each sample needs a line of its own",
                self.lines_read + 1
            )));
        }
        self.hold(open)
    }

    /// Parses the last line, which needs no line ending.
    pub fn finish(&mut self, execution: Execution<'_>) -> Result<()> {
        execution.run(0.0, |context| self.parse(&[], context))
    }

    /// Removes the samples parsed so far.
    pub fn take(&mut self) -> Rows {
        std::mem::take(&mut self.rows)
    }

    fn hold(&mut self, bytes: &[u8]) -> Result<()> {
        memory::reserve(&mut self.pending, bytes.len())?;
        self.pending.extend(bytes);
        Ok(())
    }

    /// Parses what is pending, and then the `rest`.
    fn parse(&mut self, mut rest: &[u8], context: Context<'_>) -> Result<()> {
        let pending = std::mem::take(&mut self.pending);
        let mut pieces = vec![&pending[..]];
        while !rest.is_empty() {
            let least = PIECE_BYTES.min(rest.len());
            let (piece, after) = rest.split_at(least + line_length(&rest[least..]));
            pieces.push(piece);
            rest = after;
        }
        // Sorting a line's entries takes 16 bytes for each, and an entry has at least 4.
        let _reserve =
            Reserve::hold(4 * pieces.iter().map(|piece| piece.len()).max().unwrap_or(0))?;
        let parse = |at: Range<usize>| parse_piece(pieces[at.start], self.indexing);
        let mut parts = Vec::new();
        for piece in context.map_ranges(pieces.len(), 1, parse) {
            let (count, outcome) = piece?;
            let rows = outcome.map_err(|cause| error_at(self.lines_read + count, &cause))?;
            parts.push((rows, self.lines_read));
            self.lines_read += count;
        }
        self.rows.append(&parts, context)?;
        // To free them takes long enough to be worth sharing.
        context.for_each(parts.into_iter(), || (), |(), _| Ok(()))
    }
}

/// The number of lines read, and their samples or what is wrong with the last.
fn parse_piece(piece: &[u8], indexing: Indexing) -> Result<(u64, Parsed<Rows>)> {
    let (mut rows, mut count) = (Rows::default(), 0);
    let most_lines = 1 + memchr2_iter(b'\n', b'\r', piece).count();
    rows.reserve(most_lines, memchr_iter(b':', piece).count())?;
    Reserve::check()?;
    let outcome = lines(piece).try_for_each(|text| {
        count += 1;
        line::parse(text, count, indexing, &mut rows)
    });
    Ok((count, outcome.map(|()| rows)))
}
