//! The linear system of a Newton step, solved by a Cholesky factor or by conjugate gradients.

use std::borrow::Cow;

use fearless_simd::dispatch;

use super::{Request, Rows};
use crate::error::{Error, Result};
use crate::linear::conjugate_gradient::conjugate_gradient;
use crate::linear::stopping::Stopping;
use crate::runtime::{Context, add_scaled, simd_dot};
use crate::solver::Cholesky;

/// The share of the Hessian's diagonal in the preconditioner, as in Galli and Lin (2022), and the
/// forcing term of [`conjugate_gradient`].
const L2_SETTINGS: (f64, f64) = (0.01, 0.05);
/// The same on a restricted system, which has no identity in it and is solved several times.
const L1_SETTINGS: (f64, f64) = (1.0, 0.15);

enum Hessian<'a> {
    /// The upper triangle of sum(cost x x'), by columns.
    Stored(Cow<'a, [f64]>),
    Implicit(&'a mut dyn Rows),
}

/// The Hessian H of the loss.
pub(super) struct System<'a> {
    hessian: Hessian<'a>,
    pub diagonal: Vec<f64>,
    /// H is this times sum(cost x x').
    factor: f64,
    /// The columns that [`solve`](Self::solve) works on, in increasing order, unless it has all.
    columns: Option<Vec<u32>>,
    rule: Stopping,
    context: Context<'a>,
}

impl<'a> System<'a> {
    pub fn new(
        rows: &'a mut dyn Rows,
        factorises: bool,
        width: f64,
        rule: Stopping,
        context: Context<'a>,
    ) -> Result<Self> {
        let (mut diagonal, hessian): (Vec<f64>, _) = if factorises {
            let gram = rows.ask(Request::Gram)?.vector;
            (gram.iter().copied().step_by(gram.len().isqrt() + 1).collect(), Hessian::Stored(gram))
        } else {
            (rows.ask(Request::Diagonal)?.vector.into_owned(), Hessian::Implicit(rows))
        };
        diagonal.iter_mut().for_each(|entry| *entry = (*entry / width).max(0.0));
        Ok(Self { hessian, diagonal, factor: width.recip(), columns: None, rule, context })
    }

    /// The d with (I + H) d = `descent`, and H d.
    pub fn solve_regularised(&mut self, descent: &[f64]) -> Result<(Vec<f64>, Vec<f64>)> {
        let (mut step, mut residual) = (vec![0.0; descent.len()], descent.to_vec());
        self.solve(&vec![1.0; descent.len()], &[], (&mut step, &mut residual))?;
        let curved = match self.hessian {
            Hessian::Stored(_) => self.multiply(&step, false)?,
            Hessian::Implicit(_) => {
                (0..step.len()).map(|j| descent[j] - residual[j] - step[j]).collect()
            }
        };
        Ok((step, curved))
    }

    /// From now on, vectors for [`solve`](Self::solve) have only these columns.
    pub fn restrict(&mut self, columns: &[u32]) -> Result<()> {
        if let Hessian::Implicit(rows) = &mut self.hessian {
            rows.ask(Request::Restrict { columns: columns.into() })?;
        }
        self.columns = Some(columns.to_vec());
        Ok(())
    }

    /// H times a vector of all columns, or of those that it is restricted to.
    pub fn multiply(&mut self, vector: &[f64], is_restricted: bool) -> Result<Vec<f64>> {
        let mut product = match (&mut self.hessian, self.columns.as_ref().filter(|_| is_restricted))
        {
            (Hessian::Implicit(rows), columns) => {
                let request =
                    Request::Multiply { vector: vector.into(), is_restricted: columns.is_some() };
                rows.ask(request)?.vector.into_owned()
            }
            (Hessian::Stored(gram), None) => symmetric_product(gram, vector, self.context),
            (Hessian::Stored(gram), Some(columns)) => {
                let mut whole = vec![0.0; self.diagonal.len()];
                columns.iter().zip(vector).for_each(|(&at, &value)| whole[at as usize] = value);
                let product = symmetric_product(gram, &whole, self.context);
                columns.iter().map(|&at| product[at as usize]).collect()
            }
        };
        product.iter_mut().for_each(|entry| *entry *= self.factor);
        Ok(product)
    }

    /// Adds to x the solution of (H + diag(`shifts`)) d = residual, with d = 0 at the `fixed` places.
    /// Conjugate gradients leave what remains of the residual in it.
    pub fn solve(
        &mut self,
        shifts: &[f64],
        fixed: &[usize],
        (x, residual): (&mut [f64], &mut [f64]),
    ) -> Result<()> {
        let column = |at: usize| self.columns.as_ref().map_or(at, |columns| columns[at] as usize);
        let (size, simd) = (self.diagonal.len(), self.context.simd);
        let (share, forcing) = if self.columns.is_some() { L1_SETTINGS } else { L2_SETTINGS };
        let mut inverses: Vec<f64> = (0..x.len())
            .map(|at| (shifts[at] + share * self.diagonal[column(at)]).recip())
            .collect();
        fixed.iter().for_each(|&at| inverses[at] = 0.0);
        let Hessian::Stored(gram) = &self.hessian else {
            let multiply = |vector: &[f64]| {
                if self.rule.limit() == Some(crate::Stop::MaxTime) {
                    return Ok(None);
                }
                let mut product = self.multiply(vector, true)?;
                (product.iter_mut().zip(shifts).zip(vector))
                    .for_each(|((sum, a), b)| *sum += a * b);
                Ok(Some(product))
            };
            let precondition = |r: &[f64]| r.iter().zip(&inverses).map(|(a, b)| a * b).collect();
            return conjugate_gradient((x, residual), forcing, multiply, precondition, simd);
        };
        // A column that no free row has is a system by itself.
        let (coupled, alone): (Vec<usize>, Vec<usize>) = (0..x.len())
            .filter(|&at| inverses[at] != 0.0)
            .partition(|&at| self.diagonal[column(at)] > 0.0);
        alone.iter().for_each(|&at| x[at] += residual[at] / shifts[at]);
        if coupled.is_empty() {
            return Ok(());
        }
        let columns: Vec<usize> = coupled.iter().map(|&at| column(at)).collect();
        // Rounding can make a singular H indefinite, and then its diagonal is raised a little.
        for raise in [0.0, 1e-14, 1e-11, 1e-8, 1e-4, 1.0] {
            let entry = |i: usize, j: usize| match i == j {
                true => (1.0 + raise) * self.diagonal[columns[i]] + shifts[coupled[i]],
                false => self.factor * gram[columns[i] * size + columns[j]],
            };
            if let Some(factor) = Cholesky::new(coupled.len(), entry, self.context)? {
                let solution = factor.solve(coupled.iter().map(|&at| residual[at]).collect(), simd);
                coupled.iter().zip(solution).for_each(|(&at, change)| x[at] += change);
                return Ok(());
            }
        }
        Err(Error::Overflow)
    }
}

/// The product of a vector and the symmetric matrix with this upper triangle.
fn symmetric_product(upper: &[f64], vector: &[f64], context: Context<'_>) -> Vec<f64> {
    let mut product = vec![0.0; vector.len()];
    dispatch!(context.simd.level, simd => {
        for (j, column) in upper.chunks_exact(vector.len()).enumerate() {
            add_scaled(&mut product[..j], vector[j], &column[..j]);
            product[j] += simd_dot(simd, &column[..=j], &vector[..=j]);
        }
    });
    product
}
