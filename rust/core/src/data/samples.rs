//! The three ways to describe samples: by features, by kernel values, or by a function.

use super::{Matrix, all_finite};
use crate::error::{Error, Result};
use crate::runtime::memory::Reserve;

/// A kernel that the caller computes, a block at a time.
///
/// It is called only on the thread that started the fit or the prediction.
pub trait KernelCallback: Sync {
    /// The number of samples.
    fn samples(&self) -> usize;

    /// K(`references[r]`, `samples[s]`) at index `r * samples.len() + s`.
    ///
    /// In training both index the training set. In prediction `references` index the model's
    /// support vectors, and `samples` the new samples.
    fn block(&self, references: &[u32], samples: &[u32]) -> Result<Vec<f64>>;
}

/// What a model is trained on or applied to.
#[derive(Clone, Copy)]
pub enum Samples<'a> {
    /// Features; or with [`KernelKind::Precomputed`](crate::KernelKind::Precomputed), each
    /// sample's kernel values against the training set.
    Matrix(&'a Matrix<'a>),
    /// A function that stands in for a precomputed matrix.
    Callback(&'a dyn KernelCallback),
}

impl<'a> From<&'a Matrix<'a>> for Samples<'a> {
    fn from(matrix: &'a Matrix<'a>) -> Self {
        Self::Matrix(matrix)
    }
}

impl<'a> Samples<'a> {
    /// The number of samples.
    pub fn count(&self) -> usize {
        match self {
            Self::Matrix(matrix) => matrix.rows(),
            Self::Callback(callback) => callback.samples(),
        }
    }

    /// Sets memory aside for work that keeps up to `bytes_each` for each sample.
    pub(crate) fn reserve(&self, bytes_each: usize) -> Result<Reserve> {
        let scratch = self.features().map_or(0, Matrix::scratch_bytes);
        Reserve::hold(self.count().saturating_mul(bytes_each).saturating_add(scratch))
    }

    /// The matrix that a built-in kernel needs.
    pub(crate) fn features(&self) -> Result<&'a Matrix<'a>> {
        match self {
            Self::Matrix(matrix) => Ok(matrix),
            Self::Callback(_) => {
                Err(Error::InvalidData("a kernel callback needs the precomputed kernel".into()))
            }
        }
    }

    /// Given kernel values, laid out as by [`KernelCallback::block`] and checked.
    pub(crate) fn block(&self, references: &[u32], samples: &[u32]) -> Result<Vec<f64>> {
        let size = references.len() * samples.len();
        let block = match self {
            Self::Matrix(matrix) => {
                let mut block = vec![0.0; size];
                for (s, &sample) in samples.iter().enumerate() {
                    for (r, &reference) in references.iter().enumerate() {
                        block[r * samples.len() + s] =
                            matrix.get(sample as usize, reference as usize);
                    }
                }
                block
            }
            Self::Callback(_) if size == 0 => Vec::new(),
            Self::Callback(callback) => callback.block(references, samples)?,
        };
        checked(block, size)
    }

    /// The same within the training set, whose matrix is symmetric. So each reference's values are
    /// read along the storage, and not across it.
    pub(crate) fn training_block(&self, references: &[u32], samples: &[u32]) -> Result<Vec<f64>> {
        let Self::Matrix(matrix) = self else { return self.block(references, samples) };
        let size = references.len() * samples.len();
        let mut block = Vec::with_capacity(size);
        references.iter().for_each(|&line| matrix.gather(line as usize, samples, &mut block));
        checked(block, size)
    }
}

fn checked(block: Vec<f64>, size: usize) -> Result<Vec<f64>> {
    let flaw = if block.len() != size {
        format!("gave {} values where {size} were asked for", block.len())
    } else if !all_finite(&block) {
        "values contain NaN or infinity; check the samples, and what the kernel function returns"
            .into()
    } else {
        return Ok(block);
    };
    Err(Error::InvalidData(format!("the kernel {flaw}")))
}
