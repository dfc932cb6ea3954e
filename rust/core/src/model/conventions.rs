//! What a model keeps of the program that made it, so that it predicts as it did there.

use super::{Decoder, ModelParts, Purpose};
use crate::data::{Layout, Matrix, SparseRow};
use crate::error::{Error, Result};
use crate::kernel::Kernel;
use crate::runtime::memory;

/// Whose rules settle the cases in which SVM programs differ.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Rules {
    /// A sample on a novelty detector's boundary is an inlier, and a class without support vectors
    /// has probability 0.
    #[default]
    Svmrs,
    /// A sample on the boundary is an outlier, and every class has some probability.
    Libsvm,
    /// As LIBSVM, but two classes' probabilities are found by iteration, like those of more.
    ScikitLearn,
}

/// How a model's [`ModelParts`] are to be read, and what files record of its training.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Conventions {
    /// Whose rules apply.
    pub rules: Rules,
    /// Whether a classifier or regressor came from the nu formulation, which files record.
    pub is_nu: bool,
    /// The nu that it was trained with, if that is known.
    pub nu: Option<f64>,
    /// Whether it is known to have been trained with the squared hinge.
    pub squared_hinge: bool,
    /// Whether samples may have any width, the missing features of either side being zeros.
    pub any_width: bool,
    /// Whether text files number the first feature 0, rather than 1.
    pub zero_based: bool,
    /// The classes in the order in which they win ties. Empty means their own order.
    pub precedence: Vec<usize>,
}

impl Conventions {
    pub(super) fn validate(&self, parts: &ModelParts) -> Result<()> {
        if self.nu.is_some_and(|nu| !(nu > 0.0 && nu <= 1.0)) {
            return Err(Error::InvalidModel("nu is outside (0, 1]".into()));
        }
        let mut sorted = self.precedence.clone();
        sorted.sort_unstable();
        if sorted.is_empty() || sorted.into_iter().eq(0..parts.labels().len()) {
            return Ok(());
        }
        Err(Error::InvalidModel("the order of precedence does not list each class once".into()))
    }

    pub(super) fn decoder(&self, parts: &ModelParts) -> Decoder {
        match &parts.purpose {
            Purpose::Classify { labels, .. } => Decoder::OneVsOne {
                labels: labels.clone(),
                ranks: inverse(&self.class_order(labels.len())),
            },
            Purpose::OneVsRest { labels, .. } => Decoder::OneVsRest { labels: labels.clone() },
            Purpose::Multilabel => Decoder::Multilabel(parts.intercepts.len()),
            Purpose::MultiRegress => Decoder::MultiRegression(parts.intercepts.len()),
            Purpose::Regress => Decoder::Regression,
            Purpose::DetectNovelty => {
                Decoder::Novelty { is_boundary_inside: self.rules == Rules::Svmrs }
            }
        }
    }

    /// Every class, the winner of any tie first.
    pub fn class_order(&self, classes: usize) -> Vec<usize> {
        if self.precedence.is_empty() { (0..classes).collect() } else { self.precedence.clone() }
    }
}

/// Each item's place in a permutation.
pub(super) fn inverse(order: &[usize]) -> Vec<usize> {
    let mut places = vec![0; order.len()];
    order.iter().enumerate().for_each(|(place, &item)| places[item] = place);
    places
}

/// `matrix` with its columns from `width` on replaced by one that holds their norm. Against vectors
/// that are zero there, every inner product and distance stays the same.
pub(super) fn fold_beyond(
    matrix: &Matrix<'_>,
    width: usize,
    kernel: &Kernel,
) -> Result<Matrix<'static>> {
    let (mut starts, mut all, mut one) = (vec![0], SparseRow::default(), SparseRow::default());
    for row in 0..matrix.rows() {
        matrix.read_row(row, &mut one);
        one.check_finite(row)?;
        kernel.check_signs(&one)?;
        let inside = one.columns.partition_point(|&column| (column as usize) < width);
        memory::reserve(&mut all.columns, inside + 1)?;
        memory::reserve(&mut all.values, inside + 1)?;
        all.columns.extend(&one.columns[..inside]);
        all.values.extend(&one.values[..inside]);
        if inside < one.values.len() {
            let norm = kernel.traits().inner_product.fold(&one.values[inside..]);
            all.columns.push(width as u32);
            all.values.push(norm.min(f64::MAX));
        }
        starts.push(all.values.len());
    }
    let layout = Layout::Csr { starts: starts.into(), columns: all.columns.into() };
    // No matrix is wider than 2^31, so a model of that width needs no further column.
    Matrix::new(matrix.rows(), (width + 1).min(1 << 31), layout, all.values)
}
