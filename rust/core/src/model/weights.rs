//! The weights w of a model with the linear kernel.

use super::Model;
use crate::data::{Index, Layout, Matrix, Row, SampleId, SparseRow};
use crate::error::{Error, Result};
use crate::kernel::{EncodedRows, Origin};
use crate::runtime::{Context, Execution};

impl Model {
    /// With the linear kernel, a row of weights for each decision function: the same that
    /// predictions use. It is sparse if the support vectors are.
    pub fn weights(&self, execution: Execution<'_>) -> Result<Matrix<'static>> {
        let parts = self.parts();
        let Some(vectors) = parts.vectors.as_ref().filter(|_| parts.kernel.traits().is_linear)
        else {
            return Err(Error::InvalidModel("only the linear kernel has weights".into()));
        };
        let _reserve = crate::Samples::from(vectors).reserve(64)?;
        let work = |context: Context<'_>| {
            let all = Vec::from_iter(SampleId::all(vectors.rows()));
            let rows = EncodedRows::new((parts.kernel, Origin::Fixed), vectors, &all, context)?;
            let columns = rows.encoder.columns();
            let combine = |(): &mut (), terms: &&[(u32, f64)]| {
                let w = rows.combine(terms.iter().map(|&(vector, b)| (Row(vector), b)), context);
                let mut row = SparseRow::default();
                row.assign(columns.len(), |i| (columns[i].0, w[columns[i].1 as usize]));
                Ok(row.clone())
            };
            context.map(&Vec::from_iter(self.functions()), || (), combine)
        };
        let rows =
            execution.run(4.0 * vectors.stored() as f64 * (parts.lines() + 1) as f64, work)?;
        Matrix::stack(parts.features, rows.iter(), matches!(vectors.layout(), Layout::Csr { .. }))
    }
}
