//! The rare columns of wide data. A line of a panel would be nearly all zeros for one, so each has
//! a list of the lanes that hold it.

use crate::data::READ_AHEAD;
use crate::kernel::{EncodedRow, InnerProduct};
use crate::runtime::Real;

/// Postings copied at once, whether a list has so many or not: its length then costs no branch.
const RUN: usize = 8;

/// Where a column's postings start, and their number.
type Span = [u32; 2];

/// Values, each with the lane that it belongs to.
#[derive(Default)]
pub(super) struct Lanes<T> {
    lanes: Vec<u8>,
    values: Vec<T>,
}

impl<T: Real> Lanes<T> {
    fn at_least(&mut self, len: usize) -> (&mut [u8], &mut [T]) {
        if self.lanes.len() < len {
            self.lanes.resize(len, 0);
            self.values.resize(len, T::of(0.0));
        }
        (&mut self.lanes[..len], &mut self.values[..len])
    }
}

/// An inverted index of at most 256 samples.
pub(super) struct Postings<T> {
    /// By column.
    spans: Vec<Span>,
    /// The columns that have postings.
    held: Vec<u32>,
    entries: Lanes<T>,
}

impl<T: Real> Postings<T> {
    pub fn new(width: usize) -> Self {
        Self { spans: vec![[0; 2]; width], held: Vec::new(), entries: Lanes::default() }
    }

    /// Replaces the samples, by a counting sort of their entries.
    pub fn load(&mut self, samples: &[EncodedRow<'_>]) {
        let (spans, held) = (&mut self.spans[..], &mut self.held);
        held.iter().for_each(|&column| spans[column as usize] = [0; 2]);
        let total = samples.iter().map(|row| row.columns.len()).sum();
        held.resize(total, 0);
        let (slots, mut count) = (&mut held[..], 0);
        for row in samples {
            visit_spans(spans, row.columns, |spans, _, column, [_, len]| {
                slots[count] = column;
                count += usize::from(len == 0);
                spans[column as usize] = [0, len + 1];
            });
        }
        held.truncate(count);
        let mut start = 0;
        visit_spans(spans, held, |spans, _, column, [_, len]| {
            spans[column as usize] = [start, 0];
            start += len;
        });
        let (lanes, values) = self.entries.at_least(total + RUN);
        for (lane, row) in samples.iter().enumerate() {
            visit_spans(spans, row.columns, |spans, index, column, [start, len]| {
                let at = (start + len) as usize;
                (lanes[at], values[at]) = (lane as u8, T::of(row.values[index]));
                spans[column as usize] = [start, len + 1];
            });
        }
    }

    /// Adds a vector's terms with each lane to `out`, in the order of its columns.
    #[inline(always)]
    pub fn add_products(
        &self,
        product: InnerProduct,
        (columns, factors): (&[u32], &[T]),
        out: &mut [T],
        space: &mut Lanes<T>,
    ) {
        // With so few samples nearly every list is empty, and a branch on that is predictable.
        let is_few = out.len() <= 16;
        let from_lanes = &self.entries.lanes[..];
        let from_values = &self.entries.values[..from_lanes.len()];
        let ((lanes, products), mut count) = (space.at_least(from_lanes.len()), 0);
        visit_spans(
            &mut &self.spans[..],
            columns,
            #[inline(always)]
            |_, index, _, [start, len]| {
                if is_few && len == 0 {
                    return;
                }
                let (mut done, factor) = (0, factors[index]);
                loop {
                    let (from, to) = (start as usize + done, count + done);
                    // Not `array::from_fn`, which stays a call and so loses the SIMD level.
                    let mut run = [factor; RUN];
                    for (term, &value) in run.iter_mut().zip(&from_values[from..from + RUN]) {
                        *term = product.term(value, factor);
                    }
                    lanes[to..to + RUN].copy_from_slice(&from_lanes[from..from + RUN]);
                    products[to..to + RUN].copy_from_slice(&run);
                    done += RUN;
                    if done >= len as usize {
                        break;
                    }
                }
                count += len as usize;
            },
        );
        // A whole number of runs: the rest add nothing to the first lane.
        lanes[count..count + RUN].fill(0);
        products[count..count + RUN].fill(T::of(0.0));
        let runs = lanes[..count.next_multiple_of(RUN)].as_chunks::<RUN>().0;
        for (&lanes, products) in runs.iter().zip(products.as_chunks::<RUN>().0) {
            let lanes = u64::from_le_bytes(lanes);
            for (i, &product) in products.iter().enumerate() {
                out[usize::from((lanes >> (8 * i)) as u8)] += product;
            }
        }
    }
}

/// Calls `visit(spans, index, column, its span)` for distinct `columns`. See [`READ_AHEAD`].
#[inline(always)]
fn visit_spans<S: AsRef<[Span]> + ?Sized>(
    spans: &mut S,
    columns: &[u32],
    mut visit: impl FnMut(&mut S, usize, u32, Span),
) {
    let (runs, rest) = columns.as_chunks::<READ_AHEAD>();
    for (first, &run) in (0..).step_by(READ_AHEAD).zip(runs) {
        let mut found = [[0; 2]; READ_AHEAD];
        for i in 0..READ_AHEAD {
            found[i] = spans.as_ref()[run[i] as usize];
        }
        for i in 0..READ_AHEAD {
            visit(spans, first + i, run[i], found[i]);
        }
    }
    for (index, &column) in (columns.len() - rest.len()..).zip(rest) {
        let span = spans.as_ref()[column as usize];
        visit(spans, index, column, span);
    }
}
