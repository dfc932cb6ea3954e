//! A Cholesky factorisation that can be interrupted, and from which variables can be removed.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt::{factor, update};
use faer::linalg::matmul::triangular::{BlockStructure, matmul};
use faer::linalg::triangular_solve::solve_lower_triangular_in_place;
use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{Accum, Col, MatMut, Par};
use fearless_simd::dispatch;

use crate::error::Result;
use crate::runtime::{Context, SimdLevel, add_scaled, memory, simd_dot};

/// Columns factorised between two checks for an interruption.
const PANEL: usize = 192;

/// The lower triangular L with A = LL'.
pub(crate) struct Cholesky {
    size: usize,
    /// By columns.
    lower: Vec<f64>,
}

impl Cholesky {
    /// The factor of the matrix with these entries, or `None` if that is not positive definite.
    pub fn new(
        size: usize,
        entry: impl Fn(usize, usize) -> f64,
        context: Context<'_>,
    ) -> Result<Option<Self>> {
        let mut lower = memory::zeros(size * size)?;
        for (j, column) in lower.chunks_mut(size.max(1)).enumerate() {
            (j..size).for_each(|i| column[i] = entry(i, j));
        }
        let scratch = factor::cholesky_in_place_scratch::<f64>(PANEL, Par::Seq, Default::default());
        let mut scratch = MemBuffer::new(scratch);
        let mut rest = MatMut::from_column_major_slice_mut(&mut lower, size, size);
        while rest.nrows() > 0 {
            context.check()?;
            let width = PANEL.min(rest.nrows());
            let (mut corner, _, mut below, mut trailing) = rest.split_at_mut(width, width);
            let (exact, stack) = (Default::default(), MemStack::new(&mut scratch));
            if factor::cholesky_in_place(
                corner.rb_mut(),
                exact,
                Par::Seq,
                stack,
                Default::default(),
            )
            .is_err()
            {
                return Ok(None);
            }
            solve_lower_triangular_in_place(corner.rb(), below.rb_mut().transpose_mut(), Par::Seq);
            let (half, full, below) =
                (BlockStructure::TriangularLower, BlockStructure::Rectangular, below.rb());
            matmul(
                trailing.rb_mut(),
                half,
                Accum::Add,
                below,
                full,
                below.transpose(),
                full,
                -1.0,
                Par::Seq,
            );
            rest = trailing;
        }
        Ok(Some(Self { size, lower }))
    }

    /// The x with Ax = `vector`. On one vector these loops are quicker than faer's recursion.
    pub fn solve(&self, mut vector: Vec<f64>, simd: SimdLevel) -> Vec<f64> {
        dispatch!(simd.level, simd => {
            let columns = self.lower.chunks_exact(self.size).enumerate();
            for (j, column) in columns.clone() {
                if vector[j] != 0.0 {
                    vector[j] /= column[j];
                    let pivot = vector[j];
                    add_scaled(&mut vector[j + 1..], -pivot, &column[j + 1..]);
                }
            }
            for (j, column) in columns.rev() {
                vector[j] = (vector[j] - simd_dot(simd, &column[j + 1..], &vector[j + 1..])) / column[j];
            }
        });
        vector
    }

    /// Replaces a row and column of A by the identity's. Returns whether that succeeded.
    pub fn remove(&mut self, index: usize) -> bool {
        let mut lower = MatMut::from_column_major_slice_mut(&mut self.lower, self.size, self.size);
        // The later variables take over what this one's column contributed.
        let (_, _, below, trailing) = lower.rb_mut().split_at_mut(index + 1, index + 1);
        let mut weight = Col::ones(1);
        let updated = update::rank_r_update_clobber(
            trailing,
            below.subcols_mut(index, 1),
            weight.as_diagonal_mut(),
        );
        lower.rb_mut().row_mut(index).fill(0.0);
        lower.rb_mut().col_mut(index).fill(0.0);
        lower[(index, index)] = 1.0;
        updated.is_ok()
    }
}
