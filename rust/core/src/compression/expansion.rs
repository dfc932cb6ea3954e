//! Sums of kernel values, and the points that they are made of and evaluated at.

use std::ops::Range;

use faer::MatRef;

use crate::data::{Layout, Matrix, Row, SampleId, SparseRow};
use crate::error::Result;
use crate::kernel::{Gram, Kernel, Origin, References, Scratch};
use crate::model::{Model, ModelParts, Output, Purpose};
use crate::runtime::{Context, Execution, memory};

/// The functions f(x) = sum of b K(vector, x), over the same vectors.
pub(super) struct Expansion {
    /// Their numbers among the [`Points`].
    pub vectors: Vec<u32>,
    /// A line for each function.
    pub coefficients: Vec<f64>,
    pub functions: usize,
}

impl Expansion {
    /// The part that these support vectors have in each line of a model's coefficients.
    pub fn of(parts: &ModelParts, vectors: Range<usize>) -> Self {
        let lines = parts.coefficients.chunks(parts.support.len());
        Self {
            coefficients: lines.flat_map(|line| &line[vectors.clone()]).copied().collect(),
            vectors: vectors.map(|vector| vector as u32).collect(),
            functions: parts.lines(),
        }
    }
}

/// A model's support vectors, followed by samples.
pub(super) struct Points<'a> {
    kernel: Kernel,
    matrix: Matrix<'static>,
    execution: Execution<'a>,
}

impl<'a> Points<'a> {
    pub fn new(
        kernel: Kernel,
        vectors: &Matrix<'_>,
        samples: &Matrix<'_>,
        execution: Execution<'a>,
    ) -> Result<Self> {
        let mut rows = memory::with_capacity(vectors.rows() + samples.rows())?;
        let mut row = SparseRow::default();
        for matrix in [vectors, samples] {
            for place in 0..matrix.rows() {
                matrix.read_row(place, &mut row);
                let (columns, values) =
                    (memory::copied(&row.columns)?, memory::copied(&row.values)?);
                rows.push(SparseRow { columns, values });
            }
        }
        let is_sparse =
            [vectors, samples].iter().any(|it| matches!(it.layout(), Layout::Csr { .. }));
        let width = vectors.columns().max(samples.columns());
        Ok(Self { kernel, matrix: Matrix::stack(width, rows.iter(), is_sparse)?, execution })
    }

    /// The functions' values, with a row for each of these points.
    pub fn evaluate(&self, expansion: &Expansion, points: &[u32]) -> Result<Vec<f64>> {
        let model = Model::new(ModelParts {
            kernel: self.kernel,
            purpose: if expansion.functions > 1 { Purpose::MultiRegress } else { Purpose::Regress },
            features: self.matrix.columns(),
            support: expansion.vectors.clone(),
            vectors: Some(self.matrix.select_rows(&expansion.vectors)?),
            coefficients: memory::copied(&expansion.coefficients)?,
            intercepts: vec![0.0; expansion.functions],
            calibration: None,
        })?;
        model.apply((&self.matrix.select_rows(points)?).into(), Output::Decisions, self.execution)
    }

    /// Runs `work` on the kernel matrix of these points, to fit so many `vectors` to them.
    pub fn with_gram<R: Send>(
        &self,
        points: &[u32],
        vectors: usize,
        work: impl FnOnce(&Gram<'_>, Context<'_>) -> Result<R> + Send,
    ) -> Result<R> {
        let ids = Vec::from_iter(points.iter().map(|&point| SampleId(point)));
        let cycles = points.len() as f64 * vectors as f64 * (20.0 + 0.2 * vectors as f64);
        self.execution.run(cycles, |context| {
            let samples = (&self.matrix).into();
            work(&Gram::new((self.kernel, Origin::Fixed), samples, &ids, context)?, context)
        })
    }
}

/// Writes K(target, reference) by columns: all the targets for one reference, then for the next.
pub(super) fn write_block(
    gram: &Gram<'_>,
    references: &References<f64>,
    targets: &[Row],
    out: &mut [f64],
    context: Context<'_>,
) -> Result<()> {
    let mut columns = Vec::from_iter(out.chunks_mut(targets.len()));
    gram.write_rows(references, targets.into(), &mut columns, &mut Scratch::default(), context)
}

/// A matrix of so many rows, stored by columns.
pub(super) fn by_columns(values: &[f64], rows: usize) -> MatRef<'_, f64> {
    MatRef::from_column_major_slice(values, rows, values.len() / rows)
}
