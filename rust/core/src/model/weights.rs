//! The weights w of a model with the linear kernel.

use super::{Model, pairs};
use crate::data::{Layout, Matrix, SparseRow};
use crate::error::{Error, Result};
use crate::kernel::{KernelKind, Origin, Rows};
use crate::runtime::{Context, Execution};

impl Model {
    /// With the linear kernel, a row of weights for each decision function: the same that
    /// predictions use. It is sparse if the support vectors are.
    pub fn weights(&self, execution: Execution<'_>) -> Result<Matrix<'static>> {
        let parts = self.parts();
        let (Some(vectors), KernelKind::Linear) = (&parts.vectors, parts.kernel.kind) else {
            return Err(Error::InvalidModel("only the linear kernel has weights".into()));
        };
        let _reserve = crate::Samples::from(vectors).reserve(64)?;
        let work = |context: Context<'_>| {
            let all = Vec::from_iter(0..vectors.rows() as u32);
            let rows = Rows::new((parts.kernel, Origin::Fixed), vectors, &all, context)?;
            let columns = rows.encoder.columns();
            let combine = |(): &mut (), pair: &(usize, usize)| {
                let w =
                    rows.combine(parts.terms(*pair).map(|(vector, b)| (vector as u32, b)), context);
                let mut row = SparseRow::default();
                row.assign(columns.len(), |i| (columns[i].0, w[columns[i].1 as usize]));
                Ok(row.clone())
            };
            context.map(&Vec::from_iter(pairs(parts.classes())), || (), combine)
        };
        let rows = execution.run(4.0 * vectors.stored() as f64 * parts.classes() as f64, work)?;
        Matrix::stack(parts.features, rows.iter(), matches!(vectors.layout(), Layout::Csr { .. }))
    }
}
