//! The samples in feature space: whether there is one, and the smallest ball around them.

use typed_index_collections::TiVec;

use crate::data::{Index, Row};
use crate::error::Result;
use crate::kernel::Kernel;
use crate::matrix::KernelStore;
use crate::runtime::Context;
use crate::solver::{Cholesky, LocalGradient, Problem, Settings, Solver, ToleranceScale, Variable};

/// Samples in each block that the diagonal is read from.
const DIAGONAL_BLOCK: usize = 64;
/// Samples whose given kernel values are tested for definiteness.
const DEFINITENESS_PROBE: usize = 512;
/// An eigenvalue above minus this share of the largest value may be float32's rounding.
const EIGENVALUE_ROUNDING: f64 = 1e-4;

/// The kernel matrix of all the samples.
pub(super) struct Space<'a> {
    pub store: &'a KernelStore<'a>,
    pub diagonal: TiVec<Row, f64>,
}

impl<'a> Space<'a> {
    pub fn new(store: &'a KernelStore<'a>, context: Context<'_>) -> Result<Self> {
        let parts = context.try_map_ranges(store.plan.shape.rows, DIAGONAL_BLOCK, |rows| {
            let block = store
                .gram
                .exact_submatrix(&Vec::from_iter(rows.clone().map(Row::from)), context)?;
            Ok(Vec::from_iter(block.into_iter().step_by(rows.len() + 1)))
        })?;
        Ok(Self { store, diagonal: parts.concat().into() })
    }

    /// The squared radius of a ball around `rows`, within about `tol` of the smallest, relatively.
    ///
    /// The centre is the combination b of the samples that solves
    /// min 1/2 b'Kb - 1/2 diag(K)'b  with  0 <= b,  sum(b) = 1.
    pub fn squared_radius(&self, rows: &[Row], tol: f64, context: Context<'_>) -> Result<f64> {
        let norms = || rows.iter().map(|&row| self.diagonal[row]);
        let rounding = 1e-10 * norms().fold(f64::MIN_POSITIVE, f64::max);
        let spread = self.store.gram.variance(rows, context)?.max(rounding);
        let mut problem = Problem {
            // No variable reaches this bound, so the gap accounts for every sample.
            variables: norms().map(|norm| Variable::up_to(2.0, norm / 2.0)).collect(),
            per_member: 1,
            totals: [1.0, 0.0],
            scale: ToleranceScale::Fixed(spread),
        };
        problem.start_near(&[]);
        let settings = Settings::new(tol * spread.max(1.0));
        let mut solver = LocalGradient::new(self.store, rows);
        let solution = solver.solve(&mut problem, None, settings, context)?;
        // The objective gives the support vectors' mean squared distance from the centre, and
        // the gap how much further any sample can be.
        Ok((2.0 * (solution.bounds.gap() - solution.objective)).max(0.0))
    }
}

/// Whether the kernel is indefinite: by its formula, or if it is given, on a sample of the data.
pub(super) fn is_indefinite(
    kernel: Kernel,
    space: Option<&Space<'_>>,
    context: Context<'_>,
) -> Result<bool> {
    Ok(match (kernel.is_psd(), space) {
        (Some(is_psd), _) => !is_psd,
        (None, Some(Space { store, diagonal })) => {
            let step = diagonal.len().div_ceil(DEFINITENESS_PROBE);
            let rows: Vec<Row> = Row::all(diagonal.len()).step_by(step).collect();
            let matrix = store.gram.exact_submatrix(&rows, context)?;
            let ridge =
                EIGENVALUE_ROUNDING * matrix.iter().fold(f64::MIN_POSITIVE, |a, b| a.max(b.abs()));
            let ridged = |i, j| matrix[j * rows.len() + i] + if i == j { ridge } else { 0.0 };
            diagonal.iter().any(|&norm| norm < -ridge)
                || Cholesky::new(rows.len(), ridged, context)?.is_none()
        }
        (None, None) => false,
    })
}
