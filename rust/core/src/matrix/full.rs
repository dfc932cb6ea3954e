//! All of a subproblem's K in float32, for fits that would come to compute most of it.
//!
//! Each class's block against itself is computed once, at half the cost by symmetry, and all its
//! pairs share it. The block between two classes serves one pair, so it lives only as long as that
//! pair's solver, and is read while it is still in the processor's cache.

use std::any::Any;
use std::ops::Range;

use typed_index_collections::TiVec;

use super::{KernelMatrix, Order, Submatrix, rows_at, summed_run};
use crate::data::{Position, Row};
use crate::error::Result;
use crate::kernel::{Element, Gram, Int16Pair, Panel, References, Targets, Terms};
use crate::runtime::{Context, Precision, add_weighted_rows, memory};

/// Values in a line of memory.
const LINE: usize = 16;
/// Rows of a submatrix that one task copies.
const TASK_ROWS: usize = 8;

/// What the subproblems share. With one subproblem, one class has all the rows.
pub(super) struct ClassBlocks<'a> {
    pub precision: Precision,
    classes: Vec<Class<'a>>,
    /// For each row of K, its class and its index there.
    places: TiVec<Row, [u32; 2]>,
}

struct Class<'a> {
    rows: Vec<Row>,
    values: &'a [f32],
    /// A [`Packed`], if there are other classes.
    packed: Box<dyn Any + Send + Sync>,
}

/// A class as each of the tile's operands.
type Packed<E> = (References<E>, Vec<Panel<E>>);

impl<'a> ClassBlocks<'a> {
    /// The numbers of values in the classes' own blocks, and in the largest pair's others.
    pub fn sizes(classes: &[Vec<Row>]) -> [usize; 2] {
        let mut lens = Vec::from_iter(classes.iter().map(Vec::len));
        lens.sort_unstable();
        let between = lens.last_chunk().map_or(0, |[second, first]| 2 * first * second);
        [lens.iter().map(|len| len * len).sum(), between]
    }

    /// Computes the classes' own blocks in `values`.
    pub fn new(
        gram: &Gram<'_>,
        (classes, precision): (&[Vec<Row>], Precision),
        mut values: &'a mut [f32],
        context: Context<'_>,
    ) -> Result<Self> {
        let mut places = TiVec::from(vec![[0; 2]; gram.shape.rows]);
        let mut tasks = Vec::new();
        for (rows, class) in classes.iter().zip(0..) {
            rows.iter().zip(0..).for_each(|(&row, index)| places[row] = [class, index]);
            tasks.push((rows, values.split_off_mut(..rows.len().pow(2)).unwrap_or_default(), None));
        }
        let has_pairs = classes.len() > 1;
        context.for_each(
            tasks.iter_mut(),
            || (),
            |(), (rows, values, packed)| {
                let compute = match precision {
                    Precision::I16 => Self::compute::<Int16Pair>,
                    _ => Self::compute::<f32>,
                };
                *packed = Some(compute(gram, rows, values, has_pairs, context)?);
                Ok(())
            },
        )?;
        let classes = tasks.into_iter().filter_map(|(rows, values, packed)| {
            Some(Class { rows: rows.clone(), values, packed: packed? })
        });
        Ok(Self { precision, classes: classes.collect(), places })
    }

    fn compute<E: Element<Real = f32>>(
        gram: &Gram<'_>,
        rows: &[Row],
        values: &mut [f32],
        has_pairs: bool,
        context: Context<'_>,
    ) -> Result<Box<dyn Any + Send + Sync>> {
        gram.submatrix::<E>(rows, values.chunks_mut(rows.len().max(1)).collect(), context)?;
        let rows = if has_pairs { rows } else { &[] };
        let mut packed: Packed<E> = (gram.references(rows, context)?, Vec::new());
        gram.load_panels(rows, &mut packed.1, context)?;
        Ok(Box::new(packed))
    }

    /// K for these rows, unless they are of more than two classes.
    pub fn matrix(
        &'a self,
        gram: &Gram<'_>,
        rows: &[Row],
        context: Context<'_>,
    ) -> Result<Option<FullMatrix<'a>>> {
        let mut classes = Vec::from_iter(rows.iter().map(|&row| self.places[row][0] as usize));
        classes.sort_unstable_by_key(|&class| (self.classes[class].rows.len(), class));
        classes.dedup();
        let (sides, between) = match classes[..] {
            [only] => ([only; 2], Vec::new()),
            [smaller, larger] => {
                let [targets, references] = [smaller, larger].map(|class| &self.classes[class]);
                let mut between = memory::zeros(2 * targets.rows.len() * references.rows.len())?;
                Self::compute_between::<Int16Pair>(
                    gram,
                    [references, targets],
                    &mut between,
                    context,
                )?;
                Self::compute_between::<f32>(gram, [references, targets], &mut between, context)?;
                ([larger, smaller], between)
            }
            _ => return Ok(None),
        };
        Ok(Some(FullMatrix {
            blocks: self,
            sides,
            between,
            summed_terms: gram.shape.summed_terms(),
        }))
    }

    /// Does nothing unless the classes are packed in `E`.
    fn compute_between<E: Element<Real = f32>>(
        gram: &Gram<'_>,
        classes: [&Class<'_>; 2],
        out: &mut [f32],
        context: Context<'_>,
    ) -> Result<()> {
        let [Some((references, _)), Some((_, panels))] =
            classes.map(|class| class.packed.downcast_ref::<Packed<E>>())
        else {
            return Ok(());
        };
        let targets = Targets { rows: &classes[1].rows, panels };
        gram.write_between(references, targets, out.split_at_mut(out.len() / 2).into(), context)
    }
}

pub(super) struct FullMatrix<'a> {
    blocks: &'a ClassBlocks<'a>,
    /// The two classes, which may be the same.
    sides: [usize; 2],
    /// The first side's rows against the second side, and then the second's against the first.
    between: Vec<f32>,
    /// See [`DataShape::summed_terms`](crate::kernel::DataShape::summed_terms).
    summed_terms: usize,
}

impl FullMatrix<'_> {
    fn len(&self, side: usize) -> usize {
        self.blocks.classes[self.sides[side]].rows.len()
    }

    /// A row's side, and its index there.
    fn place(&self, row: Row) -> (usize, usize) {
        let [class, index] = self.blocks.places[row];
        (usize::from(class as usize != self.sides[0]), index as usize)
    }

    /// A row's values against one side.
    #[inline]
    fn values(&self, row: Row, side: usize) -> &[f32] {
        let ((own, index), len) = (self.place(row), self.len(side));
        let block = match self.sides[own] == self.sides[side] {
            true => self.blocks.classes[self.sides[side]].values,
            false => &self.between[own * self.between.len() / 2..],
        };
        &block[index * len..][..len]
    }

    /// For each side: the slot among `rows` of each that is on it, with its index there.
    fn by_side(&self, rows: &[Row]) -> [Vec<[u32; 2]>; 2] {
        let mut sides = [(); 2].map(|()| Vec::with_capacity(rows.len()));
        for (&row, slot) in rows.iter().zip(0..) {
            let (side, index) = self.place(row);
            sides[side].push([slot, index as u32]);
        }
        sides
    }

    /// Sums every line of memory that holds a target, which is quicker than to pick values from it.
    fn add_side(
        &self,
        (vectors, weights): Terms<'_>,
        (side, targets): (usize, &[[u32; 2]]),
        sums: &mut [f64],
        context: Context<'_>,
    ) -> Result<()> {
        let (len, run_len) = (self.len(side), summed_run::<f32>(self.len(side)));
        let (mut by_index, mut is_read) = (vec![0.0; len], vec![false; len.div_ceil(LINE)]);
        for &[slot, index] in targets {
            (by_index[index as usize], is_read[index as usize / LINE]) =
                (sums[slot as usize], true);
        }
        let rows: Vec<&[f32]> = vectors.iter().map(|&vector| self.values(vector, side)).collect();
        let weights = (weights, self.summed_terms);
        let add = |(): &mut (), (task, (sums, is_read)): (usize, (&mut [f64], &[bool]))| {
            let mut start = 0;
            for run in is_read.chunk_by(|a, b| a == b) {
                let end = sums.len().min(start + run.len() * LINE);
                if run[0] {
                    context.count_bytes(4 * rows.len() * (end - start));
                    let rows = (&rows[..], task * run_len + start);
                    add_weighted_rows(&mut sums[start..end], rows, weights, context.simd);
                }
                start = end;
            }
            Ok(())
        };
        let tasks = by_index.chunks_mut(run_len).zip(is_read.chunks(run_len / LINE));
        let context = context.for_work((vectors.len() * targets.len()) as f64);
        context.for_each(tasks.enumerate(), || (), add)?;
        targets.iter().for_each(|&[slot, index]| sums[slot as usize] = by_index[index as usize]);
        Ok(())
    }
}

impl KernelMatrix for FullMatrix<'_> {
    fn submatrix(
        &mut self,
        order: &Order,
        set: &[Position],
        out: &mut Submatrix,
        context: Context<'_>,
    ) -> Result<()> {
        let rows = rows_at(order, set);
        let places = Vec::from_iter(rows.iter().map(|&row| self.place(row)));
        let is_next = |a: &(usize, usize), b: &(usize, usize)| (a.0, a.1 + 1) == *b;
        // Runs of columns from one side. They are copied whole if they are long and have no gaps.
        let is_whole = LINE * places.chunk_by(is_next).count() <= places.len() + LINE * LINE;
        let runs = places.chunk_by(|a, b| if is_whole { is_next(a, b) } else { a.0 == b.0 });
        let runs =
            Vec::from_iter(runs.map(|run| (run[0].0, Vec::from_iter(run.iter().map(|it| it.1)))));
        let copy = |(): &mut (), (rows, mut out): (&[Row], &mut [f32])| {
            context.count_bytes(4 * rows.len() * (self.len(0) + self.len(1)).min(LINE * set.len()));
            for &row in rows {
                let sides = [self.values(row, 0), self.values(row, 1)];
                for (side, indices) in &runs {
                    let (values, out) =
                        (sides[*side], out.split_off_mut(..indices.len()).unwrap_or_default());
                    if is_whole && indices.len() > 1 {
                        out.copy_from_slice(&values[indices[0]..][..indices.len()]);
                    } else {
                        out.iter_mut().zip(indices).for_each(|(out, &index)| *out = values[index]);
                    }
                }
            }
            Ok(())
        };
        let tasks = rows.chunks(TASK_ROWS).zip(out.values().chunks_mut(TASK_ROWS * rows.len()));
        context.for_work(2.0 * rows.len().pow(2) as f64).for_each(tasks, || (), copy)
    }

    fn add_product(
        &mut self,
        terms: Terms<'_>,
        order: &Order,
        span: Range<usize>,
        sums: &mut [f64],
        context: Context<'_>,
    ) -> Result<()> {
        let sides = self.by_side(&order.raw[span.clone()]);
        for (side, targets) in sides.iter().enumerate().filter(|side| !side.1.is_empty()) {
            self.add_side(terms, (side, targets), &mut sums[span.clone()], context)?;
        }
        Ok(())
    }
}
