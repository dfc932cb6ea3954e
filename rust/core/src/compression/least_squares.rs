//! New coefficients for a reduced set.
//!
//! Let w be a function's vector in feature space, and w' that of its replacement g. This minimises
//!
//! ```text
//! sum over the rows of (g(x) + shift - f(x))^2  +  RIDGE k |w' - w|^2
//! ```
//!
//! where k is a typical K(x, x). The second term settles what the rows leave open. It is least at
//! the projection of w, so the normal equations are solved for the step from there, where the
//! little that is added to their diagonal does no harm.

use faer::linalg::matmul::matmul;
use faer::{Accum, MatMut, Par};

use super::expansion::{Expansion, Points, by_columns, write_block};
use crate::data::{Index, Row};
use crate::error::{Error, Result};
use crate::kernel::Gram;
use crate::runtime::{Context, memory};
use crate::solver::Cholesky;

const RIDGE: f64 = 1e-3;
/// Rows whose kernel values are held at once.
const SLAB: usize = 1024;
/// Columns of the normal equations in a task.
const BAND: usize = 96;

/// A line of coefficients on the `centres` for each function, and the shift of its intercept.
pub(super) fn fit(
    points: &Points<'_>,
    exact: &Expansion,
    centres: &[u32],
    rows: &[u32],
) -> Result<(Vec<f64>, Vec<f64>)> {
    let (size, functions) = (centres.len(), exact.functions);
    if size == 0 || exact.vectors.is_empty() {
        return Ok((vec![0.0; size * functions], vec![0.0; functions]));
    }
    let mut all = [centres, rows].concat();
    all.sort_unstable();
    all.dedup();
    let values = points.evaluate(exact, &all)?;
    let centres =
        Vec::from_iter(centres.iter().map(|c| Row::from(all.partition_point(|it| it < c))));
    points.with_gram(&all, size, |gram, context| {
        let kernel = gram.exact_submatrix(&centres, context)?;
        let factor = factorise(size, |i, j| kernel[j * size + i], context)?;
        let project = |function| {
            let wanted = centres.iter().map(|row| values[row.get() * functions + function]);
            factor.solve(wanted.collect(), context.simd)
        };
        let mut coefficients = Vec::from_iter((0..functions).flat_map(project));

        // The constant column is scaled like the others.
        let unit = kernel.iter().step_by(size + 1).sum::<f64>() / size as f64;
        let products = cross_products(gram, &centres, unit, &coefficients, &values, context)?;
        let products = by_columns(&products, size + 1 + functions);
        let ridge = |i, j| if i < size { RIDGE * unit * kernel[j * size + i] } else { 0.0 };
        let factor = factorise(size + 1, |i, j| products[(i, j)] + ridge(i, j), context)?;
        let mut shifts = Vec::new();
        for (function, line) in coefficients.chunks_mut(size).enumerate() {
            let wanted = products.row(size + 1 + function).iter().copied().collect();
            let step = factor.solve(wanted, context.simd);
            line.iter_mut().zip(&step).for_each(|(coefficient, step)| *coefficient += step);
            shifts.push(unit * step[size]);
        }
        Ok((coefficients, shifts))
    })
}

/// With A the rows' kernel values and a column of `unit`, and E the errors that the `coefficients`
/// leave in the `values`: the lower triangle of [A E]'A, by columns.
fn cross_products(
    gram: &Gram<'_>,
    centres: &[Row],
    unit: f64,
    coefficients: &[f64],
    values: &[f64],
    context: Context<'_>,
) -> Result<Vec<f64>> {
    let (size, functions) = (centres.len(), coefficients.len() / centres.len());
    let (height, rows) = (size + 1 + functions, Vec::from_iter(Row::all(values.len() / functions)));
    let references = gram.references(centres, context)?;
    let mut products = memory::zeros(height * (size + 1))?;
    let mut space = memory::zeros(SLAB.min(rows.len()) * height)?;
    for (rows, values) in rows.chunks(SLAB).zip(values.chunks(SLAB * functions)) {
        let (len, slab) = (rows.len(), &mut space[..rows.len() * height]);
        let (kernel, rest) = slab.split_at_mut(len * size);
        let (constant, errors) = rest.split_at_mut(len);
        write_block(gram, &references, rows, kernel, context)?;
        constant.fill(unit);
        let mut errors = MatMut::from_column_major_slice_mut(errors, len, functions);
        errors.copy_from(by_columns(values, functions).transpose());
        let (kernel, coefficients) = (by_columns(kernel, len), by_columns(coefficients, size));
        matmul(errors, Accum::Add, kernel, coefficients, -1.0, Par::Seq);

        let (slab, bands) = (by_columns(slab, len), products.chunks_mut(BAND * height).enumerate());
        let add = |(): &mut (), (band, out): (usize, &mut [f64])| {
            let (first, width) = (band * BAND, out.len() / height);
            let out = MatMut::from_column_major_slice_mut(out, height, width);
            let (below, own) = (slab.subcols(first, height - first), slab.subcols(first, width));
            let out = out.subrows_mut(first, height - first);
            matmul(out, Accum::Add, below.transpose(), own, 1.0, Par::Seq);
            Ok(())
        };
        context.for_each(bands, || (), add)?;
    }
    Ok(products)
}

/// The factor of a semidefinite matrix, with as little added to its diagonal as rounding allows.
fn factorise(
    size: usize,
    entry: impl Fn(usize, usize) -> f64,
    context: Context<'_>,
) -> Result<Cholesky> {
    for jitter in [1e-11, 1e-9, 1e-6] {
        let raised = |i, j| match i == j {
            true => entry(i, i) * (1.0 + jitter) + f64::MIN_POSITIVE,
            false => entry(i, j),
        };
        if let Some(factor) = Cholesky::new(size, raised, context)? {
            return Ok(factor);
        }
    }
    Err(Error::InvalidData("the kernel's values are too large to compress; scale X".into()))
}
