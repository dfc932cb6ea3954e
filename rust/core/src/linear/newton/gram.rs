//! sum(cost x x') over rows of the design matrix.

use faer::linalg::matmul::triangular::{BlockStructure, matmul};
use faer::{Accum, MatMut, MatRef, Par};
use fearless_simd::dispatch;

use crate::error::Result;
use crate::linear::design::{Design, with_row};
use crate::runtime::{Context, Real, add_scaled};

/// Rows whose dense parts go through one matrix product.
const BATCH: usize = 128;

/// Adds outer products to the upper triangle of a matrix that is stored by columns. `term` gives a
/// row and its factor for about `count` of the items.
pub(in crate::linear) fn add_outer_products<Item: Send>(
    gram: &mut [f64],
    design: &Design<'_>,
    (items, count): (&mut [Item], usize),
    term: impl Fn(&mut Item) -> Option<(u32, f64)> + Sync,
    context: Context<'_>,
) -> Result<()> {
    let add = |items: &mut [Item], sum: &mut [f64]| {
        let (mut terms, mut waiting) = (items.iter_mut().filter_map(&term).peekable(), Vec::new());
        while terms.peek().is_some() {
            context.check()?;
            waiting.clear();
            waiting.extend(terms.by_ref().take(8 * BATCH));
            add_serially(sum, design, &waiting, context);
        }
        Ok(())
    };
    // A partial sum for each task pays only while those are small beside the rows.
    let cycles = count as f64 * design.outer_product_cycles().min(48.0 * design.row_cycles());
    if cycles < (48.0 * gram.len() as f64).max(2e5) {
        return add(items, gram);
    }
    let cost = (cycles / items.len() as f64, gram.len());
    let (sum, checks) = Design::sum_over(items, cost, context, add)?;
    add_scaled(gram, 1.0, &sum);
    checks.into_iter().collect()
}

/// The diagonal alone.
pub(in crate::linear) fn gram_diagonal(
    design: &Design<'_>,
    terms: &mut [(u32, f64)],
    context: Context<'_>,
) -> Result<Vec<f64>> {
    let cost = (design.row_cycles(), design.width());
    let (diagonal, _) = Design::sum_over(terms, cost, context, |terms, sums| {
        dispatch!(context.simd.level, _ => for &mut (row, cost) in terms {
            with_row!(design.row(row as usize), row => {
                row.for_each_entry(|at, value| sums[at] += cost * value * value);
            });
        });
    })?;
    Ok(diagonal)
}

fn add_serially(gram: &mut [f64], design: &Design<'_>, terms: &[(u32, f64)], context: Context<'_>) {
    let (width, head) = (design.width(), 1 + design.layout.dense);
    let room = head * BATCH.min(terms.len());
    let (mut plain, mut scaled) = (vec![0.0; room], vec![0.0; room]);
    for batch in terms.chunks(BATCH) {
        let heads = plain.chunks_exact_mut(head).zip(scaled.chunks_exact_mut(head));
        dispatch!(context.simd.level, _ => for (&(row, factor), (plain, scaled)) in batch.iter().zip(heads) {
            with_row!(design.row(row as usize), row => {
                (plain[0], scaled[0]) = (row.bias, factor * row.bias);
                for ((plain, scaled), value) in plain[1..].iter_mut().zip(&mut scaled[1..]).zip(row.dense) {
                    (*plain, *scaled) = (value.wide(), factor * value.wide());
                }
                for (at, (&column, value)) in row.columns.iter().zip(row.values).enumerate() {
                    let line = &mut gram[(head + column as usize) * width..][..width];
                    let (line_head, line_tail) = line.split_at_mut(head);
                    add_scaled(line_head, value.wide(), scaled);
                    let (mut earlier, factors) = (row, [factor * value.wide()]);
                    (earlier.columns, earlier.values) = (&row.columns[..=at], &row.values[..=at]);
                    earlier.add_sparse(line_tail.as_chunks_mut().0, &factors);
                }
            });
        });
        let view = |values| MatRef::from_column_major_slice(values, head, batch.len());
        let (len, full) = (head * batch.len(), BlockStructure::Rectangular);
        matmul(
            MatMut::from_column_major_slice_mut(gram, width, width).submatrix_mut(0, 0, head, head),
            BlockStructure::TriangularUpper,
            Accum::Add,
            view(&plain[..len]),
            full,
            view(&scaled[..len]).transpose(),
            full,
            1.0,
            Par::Seq,
        );
    }
}
