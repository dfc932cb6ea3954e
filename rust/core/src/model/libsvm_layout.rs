//! A model in LIBSVM's layout, which files and scikit-learn's attributes share. Only this file
//! knows where that layout keeps each decision function's coefficients.

use std::ops::Range;

use super::{Calibration, DecisionFunctions, Decoder, Scope};
use crate::data::{Matrix, Values, all_finite};
use crate::error::{Error, Result};
use crate::kernel::Kernel;
use crate::runtime::memory;

/// What a model's decision values mean.
#[derive(Clone, Debug, PartialEq)]
pub enum Purpose {
    /// One decision function for each pair of classes, in the order (0, 1), (0, 2), ..., (1, 2), ...
    /// A positive value votes for the earlier class, and a tie in votes goes to the earliest.
    Classify {
        /// Each class's label.
        labels: Vec<f64>,
        /// Each class's number of support vectors, which are grouped by class.
        counts: Vec<usize>,
    },
    /// The decision value is the prediction.
    Regress,
    /// A negative decision value marks an outlier.
    DetectNovelty,
    /// One decision function for each of three or more classes, against all the others. The highest
    /// value wins, and a tie goes to the earliest class.
    OneVsRest {
        /// Each class's label.
        labels: Vec<f64>,
        /// Each class's number of support vectors, which are grouped by class.
        counts: Vec<usize>,
    },
    /// One decision function for each of several labels, which is positive where that is present.
    Multilabel,
    /// One decision function for each of several targets, whose value is the prediction.
    MultiRegress,
}

impl Purpose {
    /// Whether it has several decision functions that were each trained on all the samples.
    pub fn has_outputs(&self) -> bool {
        matches!(self, Self::OneVsRest { .. } | Self::Multilabel | Self::MultiRegress)
    }

    /// The classes' labels and numbers of support vectors, if each sample has one class.
    pub fn classes(&self) -> Option<(&[f64], &[usize])> {
        match self {
            Self::Classify { labels, counts } | Self::OneVsRest { labels, counts } => {
                Some((labels, counts))
            }
            _ => None,
        }
    }
}

/// Everything that a [`Model`](crate::Model) consists of.
#[derive(Clone, Debug, PartialEq)]
pub struct ModelParts {
    /// The kernel, with gamma resolved.
    pub kernel: Kernel,
    /// What the decision values mean.
    pub purpose: Purpose,
    /// The width of the samples; with a precomputed kernel, the size of the training set.
    pub features: usize,
    /// Each support vector's index in the training set.
    pub support: Vec<u32>,
    /// The support vectors, unless the kernel is precomputed.
    pub vectors: Option<Matrix<'static>>,
    /// Lines of one coefficient for each support vector: a line fewer than there are classes, or
    /// one. For the pair i < j, class i's coefficients are in line j - 1 and class j's in line i.
    /// A model that [has outputs](Purpose::has_outputs) has a line for each.
    pub coefficients: Vec<f64>,
    /// Each decision function's constant, which is minus LIBSVM's rho.
    pub intercepts: Vec<f64>,
    /// What turns decision values into probabilities.
    pub calibration: Option<Calibration>,
}

/// For each side of a decision function: its support vectors, and the line of their coefficients.
fn lines(scope: Scope, classes: &[Range<usize>]) -> [(Range<usize>, usize); 2] {
    match scope {
        Scope::All => [(classes[0].clone(), 0), (0..0, 0)],
        Scope::Output(line) => [(0..classes.last().map_or(0, |last| last.end), line), (0..0, 0)],
        Scope::Pair(i, j) => [(classes[i].clone(), j - 1), (classes[j].clone(), i)],
    }
}

impl ModelParts {
    /// The class labels; none outside classification.
    pub fn labels(&self) -> &[f64] {
        self.purpose.classes().map_or(&[], |(labels, _)| labels)
    }

    /// The number of classes; 2 outside classification, as in LIBSVM.
    pub fn classes(&self) -> usize {
        self.purpose.classes().map_or(2, |(labels, _)| labels.len())
    }

    /// The number of lines of [`coefficients`](Self::coefficients).
    pub fn lines(&self) -> usize {
        if self.purpose.has_outputs() {
            self.intercepts.len()
        } else {
            self.classes().saturating_sub(1)
        }
    }

    /// The support vectors of each class. Outside classification, one class has them all.
    pub(crate) fn vectors_by_class(&self) -> Vec<Range<usize>> {
        let all = [self.support.len()];
        let counts = self.purpose.classes().map_or(&all[..], |(_, counts)| counts);
        let ranges = counts.iter().scan(0, |end, count| {
            *end += count;
            Some(*end - count..*end)
        });
        ranges.collect()
    }

    /// Reads the coefficients.
    pub(super) fn functions(&self, decoder: &Decoder) -> Result<DecisionFunctions> {
        let (classes, mut functions) = (self.vectors_by_class(), DecisionFunctions::default());
        for scope in decoder.scopes() {
            let terms = lines(scope, &classes).into_iter().flat_map(|(vectors, line)| {
                let line = &self.coefficients[line * self.support.len()..];
                vectors.map(move |vector| (vector as u32, line[vector]))
            });
            functions.push(terms)?;
        }
        Ok(functions)
    }

    /// Writes the coefficients.
    pub(crate) fn set_functions(
        &mut self,
        functions: &DecisionFunctions,
        decoder: &Decoder,
    ) -> Result<()> {
        let (classes, width) = (self.vectors_by_class(), self.support.len());
        self.coefficients = memory::zeros(self.lines() * width)?;
        for (scope, terms) in decoder.scopes().zip(functions.iter()) {
            let [(first, first_line), (_, second_line)] = lines(scope, &classes);
            for &(vector, coefficient) in terms {
                let line =
                    if first.contains(&(vector as usize)) { first_line } else { second_line };
                self.coefficients[line * width + vector as usize] = coefficient;
            }
        }
        Ok(())
    }

    /// Checks the support vectors' values, which training has done already for its own.
    pub(super) fn validate_vectors(&self) -> Result<()> {
        let is_finite = match self.vectors.as_ref().map(Matrix::values) {
            Some(Values::F32(values)) => all_finite(values),
            Some(Values::F64(values)) => all_finite(values),
            None => true,
        };
        is_finite.then_some(()).ok_or(Error::InvalidModel("a support vector is not finite".into()))
    }

    /// Checks all else.
    pub(super) fn validate(&self) -> Result<()> {
        let check = |holds: bool, flaw: &str| {
            if holds { Ok(()) } else { Err(Error::InvalidModel(flaw.into())) }
        };
        self.kernel.validate().map_err(|error| Error::InvalidModel(error.to_string()))?;
        let (classes, vectors) = (self.classes(), self.support.len());
        check(self.features <= 1 << 31, "it has more than 2^31 features")?;
        if let Some((labels, counts)) = self.purpose.classes() {
            check(classes >= 1 && all_finite(labels), "it needs finite class labels")?;
            check(classes > 1 || vectors == 0, "a single class needs no support vectors")?;
            let mut sorted = labels.to_vec();
            sorted.sort_by(f64::total_cmp);
            check(sorted.is_sorted_by(|a, b| a < b), "two classes have the same label")?;
            let total = counts.iter().try_fold(0, |total: usize, &count| total.checked_add(count));
            check(
                counts.len() == classes && total == Some(vectors),
                "the classes' counts do not add up to the support vectors",
            )?;
        }
        let functions = self.intercepts.len();
        let has_every_function = match self.purpose {
            Purpose::OneVsRest { .. } => functions == classes && classes > 2,
            Purpose::Multilabel | Purpose::MultiRegress => functions > 0,
            _ => Some(functions) == classes.checked_mul(classes - 1).map(|n| n / 2),
        };
        check(has_every_function, "the intercepts do not match the classes")?;
        check(
            Some(self.coefficients.len()) == vectors.checked_mul(self.lines()),
            "the coefficients do not match the support vectors",
        )?;
        check(
            all_finite(&self.coefficients) && all_finite(&self.intercepts),
            "a coefficient or an intercept is not finite",
        )?;
        match (&self.vectors, self.kernel.traits().is_given) {
            (None, true) => check(
                self.support.iter().all(|&index| (index as usize) < self.features),
                "a support index is outside the training set",
            ),
            (Some(matrix), false) => check(
                (matrix.rows(), matrix.columns()) == (vectors, self.features),
                "the support vectors have the wrong shape",
            ),
            _ => check(
                false,
                "a precomputed kernel has no support vectors' features, and any other needs them",
            ),
        }?;
        let fits = match (&self.calibration, &self.purpose) {
            (None, _) => true,
            (
                Some(Calibration::Sigmoids(all)),
                Purpose::Classify { .. } | Purpose::OneVsRest { .. } | Purpose::Multilabel,
            ) => {
                all.len() == self.intercepts.len()
                    && all.iter().all(|sigmoid| all_finite(&[sigmoid.a, sigmoid.b]))
            }
            (Some(Calibration::NoiseScale(scale)), Purpose::Regress) => scale.is_finite(),
            (Some(Calibration::NoiseScales(all)), Purpose::MultiRegress) => {
                all.len() == functions && all_finite(all)
            }
            (Some(Calibration::DensityMarks(marks)), Purpose::DetectNovelty) => all_finite(marks),
            _ => false,
        };
        check(fits, "the calibration does not match the decision functions")
    }
}
