//! Borrowing samples from Python, in the forms that `svmrs._data.matrices` produces.

use numpy::{Element, PyArray1, PyReadonlyArray, PyReadonlyArray1, PyUntypedArrayMethods, ndarray};
use pyo3::prelude::*;
use svmrs::{Error, KernelCallback, Layout, Matrix, Samples, Values, memory};

use crate::call::to_python;

#[derive(FromPyObject)]
pub enum Floats<'py> {
    F64(PyReadonlyArray<'py, f64, ndarray::IxDyn>),
    F32(PyReadonlyArray<'py, f32, ndarray::IxDyn>),
}

impl Floats<'_> {
    fn values(&self) -> PyResult<Values<'_>> {
        Ok(match self {
            Self::F64(array) => array.as_slice()?.into(),
            Self::F32(array) => array.as_slice()?.into(),
        })
    }

    fn shape_and_layout(&self) -> (&[usize], Layout<'static>) {
        let (shape, by_rows) = match self {
            Self::F64(array) => (array.shape(), array.is_c_contiguous()),
            Self::F32(array) => (array.shape(), array.is_c_contiguous()),
        };
        (shape, if by_rows { Layout::RowMajor } else { Layout::ColumnMajor })
    }
}

/// A contiguous array, or CSR as (values, columns, row starts, width).
#[derive(FromPyObject)]
pub enum PyMatrix<'py> {
    Dense(Floats<'py>),
    Csr(Floats<'py>, PyReadonlyArray1<'py, u32>, PyReadonlyArray1<'py, usize>, usize),
}

impl PyMatrix<'_> {
    pub fn borrow(&self) -> PyResult<Matrix<'_>> {
        let matrix = match self {
            Self::Dense(array) => match array.shape_and_layout() {
                (&[rows, columns], layout) => Matrix::new(rows, columns, layout, array.values()?),
                _ => Err(Error::InvalidData("X must have two dimensions".into())),
            },
            Self::Csr(values, columns, starts, width) => {
                let layout = Layout::Csr {
                    starts: starts.as_slice()?.into(),
                    columns: columns.as_slice()?.into(),
                };
                Matrix::new(starts.len().saturating_sub(1), *width, layout, values.values()?)
            }
        };
        matrix.map_err(to_python)
    }
}

/// Whether the core accepts it: in CSR, whether each row's columns increase.
#[pyfunction]
pub fn is_well_formed(matrix: PyMatrix<'_>) -> bool {
    matrix.borrow().is_ok()
}

/// A copy as a NumPy array. The numpy crate's own copy panics when there is no memory for it.
pub fn to_array<'py, V: Element + Copy>(
    py: Python<'py>,
    values: &[V],
) -> PyResult<Bound<'py, PyArray1<V>>> {
    Ok(PyArray1::from_vec(py, memory::copied(values).map_err(to_python)?))
}

/// A matrix in the form that [`PyMatrix`] reads.
pub fn matrix_to_python<'py>(py: Python<'py>, matrix: &Matrix<'_>) -> PyResult<Bound<'py, PyAny>> {
    let values = match matrix.values() {
        Values::F32(values) => to_array(py, values)?.into_any(),
        Values::F64(values) => to_array(py, values)?.into_any(),
    };
    let (rows, width) = (matrix.rows(), matrix.columns());
    match matrix.layout() {
        Layout::RowMajor => values.call_method1("reshape", (rows, width)),
        Layout::ColumnMajor => values.call_method1("reshape", (width, rows))?.getattr("T"),
        Layout::Csr { starts, columns } => {
            let parts = (values, to_array(py, columns)?, to_array(py, starts)?, width);
            Ok(parts.into_pyobject(py)?.into_any())
        }
    }
}

/// An object with a number of `samples` and a method `block(references, samples)`.
#[derive(FromPyObject)]
pub struct PyKernel {
    samples: usize,
    block: Py<PyAny>,
}

impl KernelCallback for PyKernel {
    fn samples(&self) -> usize {
        self.samples
    }

    fn block(&self, references: &[u32], samples: &[u32]) -> svmrs::Result<Vec<f64>> {
        let block = Python::attach(|py| -> PyResult<_> {
            let indices = (to_array(py, references)?, to_array(py, samples)?);
            let block = self.block.bind(py).call1(indices)?;
            Ok(block.extract::<PyReadonlyArray1<'_, f64>>()?.as_array().to_vec())
        });
        block.map_err(|raised| Error::Kernel(Box::new(raised)))
    }
}

#[derive(FromPyObject)]
pub enum PySamples<'py> {
    Matrix(PyMatrix<'py>),
    Callback(PyKernel),
}

impl PySamples<'_> {
    /// Lends the samples to `work`.
    pub fn lend<R>(&self, work: impl FnOnce(Samples<'_>) -> PyResult<R>) -> PyResult<R> {
        match self {
            Self::Matrix(matrix) => work(Samples::Matrix(&matrix.borrow()?)),
            Self::Callback(kernel) => work(Samples::Callback(kernel)),
        }
    }
}
