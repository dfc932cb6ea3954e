//! Choosing vectors by orthogonal matching pursuit in feature space.
//!
//! With some vectors chosen, let r be a function less its projection on their span, and d(s) the
//! squared distance of a vector s from that span. Adding s lowers |r|^2 by r(s)^2 / d(s). A pivoted
//! Cholesky factorisation of K keeps r and d up to date. Pivots are found a batch at a time, from a
//! shortlist, so that updating all the other candidates is a matrix product.

use faer::linalg::matmul::matmul;
use faer::linalg::triangular_solve::solve_lower_triangular_in_place;
use faer::{Accum, Mat, MatMut, Par};

use super::evenly;
use super::expansion::{Expansion, Points, by_columns, write_block};
use crate::data::{Index, Row};
use crate::error::Result;
use crate::kernel::{Gram, References};
use crate::runtime::{Context, memory};

/// Candidates in a task.
const BLOCK: usize = 512;
const LARGEST_BATCH: usize = 48;
const SHORTLIST: usize = 256;
/// The entries of the factor, beyond which only some of the vectors are candidates.
const MOST_ENTRIES: usize = 1 << 27;
/// A vector lies in the span if d is below this share of its squared norm.
const DEPENDENT: f64 = 1e-9;

/// At most `most` of the expansion's vectors, in increasing order.
pub(super) fn choose(points: &Points<'_>, exact: &Expansion, most: usize) -> Result<Vec<u32>> {
    if exact.vectors.len() <= most {
        return Ok(exact.vectors.clone());
    }
    let places = evenly(0..exact.vectors.len() as u32, (MOST_ENTRIES / most).max(2 * most));
    let candidates = Vec::from_iter(places.map(|place| exact.vectors[place as usize]));
    let values = points.evaluate(exact, &candidates)?;
    let chosen = points.with_gram(&candidates, most, |gram, context| {
        let rows = Vec::from_iter(Row::all(candidates.len()));
        let parts = Vec::from_iter(rows.chunks(BLOCK).zip(values.chunks(BLOCK * exact.functions)));
        let mut blocks = context.map(
            &parts,
            || (),
            |(), &(rows, values)| Block::new(gram, rows, values, most, context),
        )?;
        let mut chosen = Vec::new();
        while chosen.len() < most {
            let size = (most / 16).clamp(1, LARGEST_BATCH).min(most - chosen.len());
            let Some(batch) = Batch::find(gram, &blocks, chosen.len(), size, context)? else {
                break;
            };
            context.for_each(
                blocks.iter_mut(),
                || (),
                |(), it| it.update(gram, &batch, context),
            )?;
            chosen.extend(batch.pivots);
        }
        Ok(chosen)
    })?;
    let mut vectors = Vec::from_iter(chosen.into_iter().map(|row| candidates[row.get()]));
    vectors.sort_unstable();
    Ok(vectors)
}

/// Some consecutive candidates.
struct Block<'a> {
    rows: &'a [Row],
    /// Their rows of the Cholesky factor, by columns.
    factor: Vec<f64>,
    /// r, with a column for each function.
    residuals: Mat<f64>,
    /// d, and the value below which it is rounding error.
    distances: Vec<[f64; 2]>,
}

impl<'a> Block<'a> {
    fn new(
        gram: &Gram<'_>,
        rows: &'a [Row],
        values: &[f64],
        most: usize,
        context: Context<'_>,
    ) -> Result<Self> {
        let mut distances = Vec::new();
        for few in rows.chunks(32) {
            let norms = gram.exact_submatrix(few, context)?.into_iter().step_by(few.len() + 1);
            distances.extend(norms.map(|norm| [norm, DEPENDENT * norm]));
        }
        let residuals = by_columns(values, values.len() / rows.len()).transpose().to_owned();
        Ok(Self { rows, factor: memory::zeros(rows.len() * most)?, residuals, distances })
    }

    /// Extends the factor by the batch's columns.
    fn update(&mut self, gram: &Gram<'_>, batch: &Batch, context: Context<'_>) -> Result<()> {
        let (len, size) = (self.rows.len(), batch.pivots.len());
        let (earlier, new) = self.factor.split_at_mut(len * batch.earlier.ncols());
        let new = &mut new[..len * size];
        write_block(gram, &batch.references, self.rows, new, context.for_work(0.0))?;
        let mut new = MatMut::from_column_major_slice_mut(new, len, size);
        let earlier = by_columns(earlier, len);
        matmul(&mut new, Accum::Add, earlier, batch.earlier.transpose(), -1.0, Par::Seq);
        solve_lower_triangular_in_place(batch.own.as_ref(), new.as_mut().transpose_mut(), Par::Seq);
        matmul(&mut self.residuals, Accum::Add, &new, &batch.weights, -1.0, Par::Seq);
        for column in new.as_ref().col_iter() {
            self.distances.iter_mut().zip(column.iter()).for_each(|([d, _], it)| *d -= it * it);
        }
        for pivot in &batch.pivots {
            if let Ok(place) = self.rows.binary_search(pivot) {
                self.distances[place][0] = 0.0;
            }
        }
        Ok(())
    }
}

/// What a candidate would take off the squared error, unless it lies in the span.
fn gain(residuals: &Mat<f64>, place: usize, [distance, floor]: [f64; 2]) -> Option<f64> {
    (distance > floor).then(|| residuals.row(place).iter().map(|r| r * r).sum::<f64>() / distance)
}

/// The next pivots.
struct Batch {
    pivots: Vec<Row>,
    references: References<f64>,
    /// Their rows of the factor: in the earlier columns, and in their own.
    earlier: Mat<f64>,
    own: Mat<f64>,
    /// Each function's component along each new column.
    weights: Mat<f64>,
}

impl Batch {
    /// Up to `size` pivots after the first `rank`, or `None` if every candidate lies in the span.
    fn find(
        gram: &Gram<'_>,
        blocks: &[Block<'_>],
        rank: usize,
        size: usize,
        context: Context<'_>,
    ) -> Result<Option<Self>> {
        let shortlist = shortlist(blocks, (6 * size).min(SHORTLIST));
        let (len, functions) = (shortlist.len(), blocks[0].residuals.ncols());
        if len == 0 {
            return Ok(None);
        }
        let rows = Vec::from_iter(shortlist.iter().map(|&(block, place)| block.rows[place]));
        let earlier = Mat::from_fn(len, rank, |i, j| {
            let (block, place) = shortlist[i];
            block.factor[j * block.rows.len() + place]
        });
        let mut residuals =
            Mat::from_fn(len, functions, |i, j| shortlist[i].0.residuals[(shortlist[i].1, j)]);
        let mut distances =
            Vec::from_iter(shortlist.iter().map(|&(it, place)| it.distances[place]));
        let kernel = gram.exact_submatrix(&rows, context)?;

        let (mut own, mut weights) = (Mat::zeros(len, size), Mat::zeros(size, functions));
        let mut places = Vec::new();
        for step in 0..size {
            let gains = (0..len).filter_map(|i| Some((i, gain(&residuals, i, distances[i])?)));
            let Some((best, _)) = gains.max_by(|a, b| a.1.total_cmp(&b.1)) else { break };
            let (pivot, mut column) =
                (distances[best][0].sqrt(), by_columns(&kernel, len).subcols(best, 1).to_owned());
            for factor in [earlier.as_ref(), own.subcols(0, step)] {
                let line = factor.subrows(best, 1).transpose();
                matmul(&mut column, Accum::Add, factor, line, -1.0, Par::Seq);
            }
            (0..functions).for_each(|j| weights[(step, j)] = residuals[(best, j)] / pivot);
            for i in 0..len {
                let entry = if i == best { pivot } else { column[(i, 0)] / pivot };
                own[(i, step)] = entry;
                distances[i][0] -= entry * entry;
                (0..functions).for_each(|j| residuals[(i, j)] -= entry * weights[(step, j)]);
            }
            distances[best][0] = 0.0;
            places.push(best);
        }
        let pivots = Vec::from_iter(places.iter().map(|&place| rows[place]));
        Ok(Some(Self {
            references: gram.references(&pivots, context)?,
            earlier: Mat::from_fn(places.len(), rank, |i, j| earlier[(places[i], j)]),
            own: Mat::from_fn(places.len(), places.len(), |i, j| own[(places[i], j)]),
            weights: weights.subrows(0, places.len()).to_owned(),
            pivots,
        }))
    }
}

/// The candidates with the most gain, as their blocks and their places there.
fn shortlist<'b, 'a>(blocks: &'b [Block<'a>], most: usize) -> Vec<(&'b Block<'a>, usize)> {
    let mut all = Vec::new();
    for block in blocks {
        let gains = block.distances.iter().enumerate();
        all.extend(gains.filter_map(|(i, &d)| Some((gain(&block.residuals, i, d)?, block, i))));
    }
    all.sort_by(|a, b| b.0.total_cmp(&a.0));
    all.into_iter().take(most).map(|(_, block, place)| (block, place)).collect()
}
