//! A linear model, which holds only weights.

use std::borrow::Cow;
use std::ops::Range;

use faer::linalg::matmul::matmul;
use faer::{Accum, MatMut, MatRef, Par};
use fearless_simd::dispatch;

use super::LinearParams;
use super::design::RowOf;
use crate::data::{Layout, Matrix, Values, all_finite};
use crate::error::{Error, Result};
use crate::model::Sigmoid;
use crate::runtime::{Context, Execution, Real, add_weighted, memory, simd_dot};

/// Products that one task computes.
const TASK_PRODUCTS: usize = 1 << 17;
/// From this many rows and functions, a matrix product is quicker than one row at a time.
const MATRIX_PRODUCT: usize = 4;

/// Decision functions f(x) = w.x + b. It can borrow its weights.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct LinearModel<'a> {
    /// For each feature in turn, its weight in each function.
    pub weights: Cow<'a, [f64]>,
    /// One for each function.
    pub intercepts: Cow<'a, [f64]>,
    /// The classes, if they exclude each other: two for one function, which is positive for the
    /// second, or else one for each function.
    pub labels: Vec<f64>,
    /// Whether each function is the decision on one label of several, and not a quantity.
    pub is_multilabel: bool,
    /// For each function, the probability that it should be positive. Without calibration, empty.
    pub sigmoids: Vec<Sigmoid>,
}

impl LinearModel<'_> {
    /// The number of decision functions.
    pub fn functions(&self) -> usize {
        self.intercepts.len()
    }

    /// The number of features.
    pub fn features(&self) -> usize {
        self.weights.len() / self.functions().max(1)
    }

    /// The same functions, as those of a fit with these classes and parameters.
    pub(super) fn classifying(self, labels: &[f64], params: &LinearParams) -> Self {
        let is_multilabel = labels.is_empty() && params.loss.epsilon().is_none();
        Self { labels: labels.to_vec(), is_multilabel, ..self }
    }

    /// Checks that the parts' sizes agree.
    pub fn validate(&self) -> Result<()> {
        let (functions, classes) = (self.functions(), self.labels.len());
        let flaw = if functions == 0 || !self.weights.len().is_multiple_of(functions) {
            "the weights do not match the intercepts"
        } else if classes > 0
            && (self.is_multilabel || classes != functions.max(2) || functions == 2)
        {
            "the classes do not match the decision functions"
        } else if ![0, functions].contains(&self.sigmoids.len()) {
            "the calibration has the wrong number of values"
        } else {
            return Ok(());
        };
        Err(Error::InvalidModel(flaw.into()))
    }

    /// For each sample in turn, each function's value.
    pub fn decisions(&self, samples: &Matrix<'_>, execution: Execution<'_>) -> Result<Vec<f64>> {
        self.validate()?;
        let (functions, columns) = (self.functions(), samples.columns());
        if columns != self.features() {
            let features = self.features();
            let message = format!("X has {columns} features, but the model has {features}");
            return Err(Error::InvalidData(message));
        }
        let products = samples.stored() * functions.div_ceil(MATRIX_PRODUCT);
        let step = (TASK_PRODUCTS * samples.rows() / products.max(1)).clamp(96, 8192);
        execution.run(products as f64, |context| {
            let mut values = memory::zeros(samples.rows().saturating_mul(functions))?;
            let tasks = values.chunks_mut(step * functions).enumerate();
            context.for_each(tasks, Vec::new, |copy, (index, out)| {
                let rows = index * step..index * step + out.len() / functions;
                out.chunks_exact_mut(functions)
                    .for_each(|row| row.copy_from_slice(&self.intercepts));
                match (samples.layout(), samples.values()) {
                    (Layout::Csr { starts, columns }, Values::F32(values)) => {
                        self.add_sparse((&starts[rows.start..], columns, values), out, context);
                    }
                    (Layout::Csr { starts, columns }, Values::F64(values)) => {
                        self.add_sparse((&starts[rows.start..], columns, values), out, context);
                    }
                    _ => self.add_dense(dense_view(samples, rows, copy), out, context),
                }
                // NaN or infinity in a sample spoils its values, even where its weight is 0.
                match all_finite(out) {
                    true => Ok(()),
                    false => samples.check_finite(context).and(Err(Error::Overflow)),
                }
            })?;
            Ok(values)
        })
    }

    fn add_sparse<T: Real>(
        &self,
        (starts, columns, values): (&[usize], &[u32], &[T]),
        out: &mut [f64],
        context: Context<'_>,
    ) {
        let (functions, weights) = (self.functions(), &*self.weights);
        for (out, &[start, end]) in out.chunks_exact_mut(functions).zip(starts.array_windows()) {
            let (columns, values) = (&columns[start..end], &values[start..end]);
            if let [value] = out {
                let row = RowOf { bias: 0.0, dense: &[], columns, values };
                *value += row.sparse_dots::<1>(weights.as_chunks().0)[0];
                continue;
            }
            let lines = columns.iter().map(|&column| &weights[column as usize * functions..]);
            add_weighted(out, lines.zip(values.iter().map(|value| value.wide())), context.simd);
        }
    }

    fn add_dense(&self, rows: MatRef<'_, f64>, out: &mut [f64], context: Context<'_>) {
        if let (Some(rows), 1) = (rows.try_as_row_major(), self.functions()) {
            return dispatch!(context.simd.level, simd => for (index, value) in out.iter_mut().enumerate() {
                *value += simd_dot(simd, rows.row(index).as_slice(), &self.weights);
            });
        }
        let weights =
            MatRef::from_row_major_slice(&self.weights, self.features(), self.functions());
        let out = MatMut::from_row_major_slice_mut(out, rows.nrows(), self.functions());
        matmul(out, Accum::Add, rows, weights, 1.0, Par::Seq);
    }

    /// Each sample's class; or its 0 or 1 for each label; or its value for each target.
    pub fn predict(&self, samples: &Matrix<'_>, execution: Execution<'_>) -> Result<Vec<f64>> {
        let mut values = self.decisions(samples, execution)?;
        if self.is_multilabel {
            values.iter_mut().for_each(|value| *value = f64::from(*value > 0.0));
        } else if !self.labels.is_empty() {
            let best = |values: &[f64]| match values {
                [value] => usize::from(*value > 0.0),
                _ => (0..values.len())
                    .fold(0, |best, at| if values[at] > values[best] { at } else { best }),
            };
            return memory::collect(
                values.chunks(self.functions()).map(|it| self.labels[best(it)]),
            );
        }
        Ok(values)
    }

    /// For each sample in turn, the probability of each class, or of each label.
    pub fn probabilities(
        &self,
        samples: &Matrix<'_>,
        execution: Execution<'_>,
    ) -> Result<Vec<f64>> {
        if self.sigmoids.is_empty() {
            return Err(Error::InvalidData(
                "the model has no probabilities; fit it again with probability=True".into(),
            ));
        }
        let mut values = self.decisions(samples, execution)?;
        for row in values.chunks_mut(self.functions()) {
            for (value, sigmoid) in row.iter_mut().zip(&self.sigmoids) {
                *value = sigmoid.probability(*value);
            }
            if self.labels.len() == row.len() {
                let total: f64 = row.iter().sum();
                row.iter_mut().for_each(|value| *value /= total);
            }
        }
        if self.labels.len() <= self.functions() {
            return Ok(values);
        }
        Ok(memory::collect(values.iter().map(|&second| [1.0 - second, second]))?.into_flattened())
    }
}

/// Some rows of a dense matrix in float64, by way of `copy` if need be.
fn dense_view<'a>(
    matrix: &'a Matrix<'_>,
    rows: Range<usize>,
    copy: &'a mut Vec<f64>,
) -> MatRef<'a, f64> {
    fn view<'a, T>(matrix: &Matrix<'_>, values: &'a [T]) -> MatRef<'a, T> {
        match matrix.layout() {
            Layout::RowMajor => {
                MatRef::from_row_major_slice(values, matrix.rows(), matrix.columns())
            }
            _ => MatRef::from_column_major_slice(values, matrix.rows(), matrix.columns()),
        }
    }
    if let Values::F64(values) = matrix.values() {
        return view(matrix, values).subrows(rows.start, rows.len());
    }
    copy.resize(rows.len() * matrix.columns(), 0.0);
    let lines = copy.chunks_mut(matrix.columns().max(1)).zip(rows.clone());
    lines.for_each(|(line, row)| matrix.spread_row(row, 0, line));
    MatRef::from_row_major_slice(copy, rows.len(), matrix.columns())
}
