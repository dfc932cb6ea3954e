//! The samples in feature space: whether there is one, and the smallest ball around them.

use crate::error::Result;
use crate::kernel::{Cache, Gram, Kernel, KernelKind, Pool};
use crate::runtime::Context;
use crate::solver::{Cholesky, Problem, Settings, Solver, Unit, Variable};

/// Samples in each block that the diagonal is read from.
const DIAGONAL_BLOCK: usize = 64;
/// Samples whose given kernel values are tested for definiteness.
const DEFINITENESS_PROBE: usize = 512;
/// An eigenvalue above minus this share of the largest value may be float32's rounding.
const EIGENVALUE_ROUNDING: f64 = 1e-4;

/// The kernel matrix of all the samples.
pub(super) struct Space<'a, 'm> {
    pub gram: &'a Gram<'a>,
    pool: &'a Pool<'m>,
    pub diagonal: Vec<f64>,
}

fn submatrix(gram: &Gram<'_>, rows: &[u32], context: Context<'_>) -> Result<Vec<f64>> {
    let mut matrix = vec![0.0; rows.len().pow(2)];
    gram.fill_square::<f64>(rows, matrix.chunks_mut(rows.len()).collect(), context)?;
    Ok(matrix)
}

impl<'a, 'm> Space<'a, 'm> {
    pub fn new(
        gram: &'a Gram<'a>,
        pool: &'a Pool<'m>,
        all: &[u32],
        context: Context<'_>,
    ) -> Result<Self> {
        let mut diagonal = vec![0.0; all.len()];
        let blocks = all.chunks(DIAGONAL_BLOCK).zip(diagonal.chunks_mut(DIAGONAL_BLOCK));
        context.for_each(
            blocks,
            || (),
            |(), (rows, out)| {
                let diagonal = submatrix(gram, rows, context)?.into_iter().step_by(rows.len() + 1);
                out.iter_mut().zip(diagonal).for_each(|(out, value)| *out = value);
                Ok(())
            },
        )?;
        Ok(Self { gram, pool, diagonal })
    }

    /// The squared radius of a ball around `rows`, within about `tol` of the smallest, relatively.
    ///
    /// The centre is the combination b of the samples that solves
    /// min 1/2 b'Kb - 1/2 diag(K)'b  with  0 <= b,  sum(b) = 1.
    pub fn squared_radius(&self, rows: &[u32], tol: f64, context: Context<'_>) -> Result<f64> {
        let norms = || rows.iter().map(|&row| self.diagonal[row as usize]);
        let rounding = 1e-10 * norms().fold(f64::MIN_POSITIVE, f64::max);
        let spread = self.gram.variance(rows, context)?.max(rounding);
        let mut problem = Problem {
            // No variable reaches this bound, so the gap accounts for every sample.
            variables: norms().map(|norm| Variable::up_to(2.0, norm / 2.0)).collect(),
            per_sample: 1,
            totals: [1.0, 0.0],
            unit: Unit::Fixed(spread),
        };
        problem.start_near(&[]);
        let settings = Settings {
            tol: tol * spread.max(1.0),
            shrinking: true,
            max_iter: u64::MAX,
            deadline: None,
            certify: true,
            noise_limit: f64::INFINITY,
        };
        let mut solver = Solver::new(Cache::new(self.gram, self.pool), rows);
        let solution = solver.solve(&mut problem, None, settings, context)?;
        // The objective gives the support vectors' mean squared distance from the centre, and
        // the gap how much further any sample can be.
        Ok((2.0 * (solution.extremes.gap() - solution.objective)).max(0.0))
    }
}

/// Whether the kernel is indefinite: by its formula, or if it is given, on a sample of the data.
pub(super) fn is_indefinite(
    kernel: Kernel,
    space: Option<&Space<'_, '_>>,
    context: Context<'_>,
) -> Result<bool> {
    Ok(match (kernel.kind, space) {
        (KernelKind::Sigmoid, _) => true,
        (KernelKind::Polynomial, _) => kernel.coef0 < 0.0 && kernel.degree > 0,
        (KernelKind::Precomputed, Some(Space { gram, diagonal, .. })) => {
            let step = diagonal.len().div_ceil(DEFINITENESS_PROBE);
            let rows: Vec<u32> = (0..diagonal.len() as u32).step_by(step).collect();
            let matrix = submatrix(gram, &rows, context)?;
            let ridge =
                EIGENVALUE_ROUNDING * matrix.iter().fold(f64::MIN_POSITIVE, |a, b| a.max(b.abs()));
            let ridged = |i, j| matrix[j * rows.len() + i] + if i == j { ridge } else { 0.0 };
            diagonal.iter().any(|&norm| norm < -ridge)
                || Cholesky::new(rows.len(), ridged, context)?.is_none()
        }
        _ => false,
    })
}
