//! The words that files use. They are part of the formats, and never change.

use super::{Conventions, FileError, Result, Rules};
use crate::svmlight::text::quoted;
use crate::{Formulation, KernelKind, Model, Purpose, Stop};

/// A formulation without its parameters: LIBSVM's `svm_type`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SvmType {
    /// `c_svc`
    CSvc,
    /// `nu_svc`
    NuSvc,
    /// `one_class`
    OneClass,
    /// `epsilon_svr`
    EpsilonSvr,
    /// `nu_svr`
    NuSvr,
}

/// A choice that files spell as a word.
pub(super) trait Named: Copy + 'static {
    const WHAT: &str;
    const ALL: &[Self];

    fn word(self) -> &'static str;

    fn from_word(word: &str) -> Result<Self> {
        Self::ALL.iter().copied().find(|choice| choice.word() == word).ok_or_else(|| {
            let known: Vec<_> = Self::ALL.iter().map(|choice| choice.word()).collect();
            let (what, word, known) = (Self::WHAT, quoted(word), known.join(", "));
            FileError::Inconsistent(format!("the {what} is {word}, which is none of {known}"))
        })
    }
}

macro_rules! named {
    ($type:ty, $what:literal: $($variant:ident = $word:literal),*) => {
        impl Named for $type {
            const WHAT: &str = $what;
            const ALL: &[Self] = &[$(Self::$variant),*];

            fn word(self) -> &'static str {
                match self {
                    $(Self::$variant => $word),*
                }
            }
        }
    };
}

named!(SvmType, "svm_type": CSvc = "c_svc", NuSvc = "nu_svc", OneClass = "one_class",
    EpsilonSvr = "epsilon_svr", NuSvr = "nu_svr");
named!(Rules, "set of rules": Svmrs = "svmrs", Libsvm = "libsvm", ScikitLearn = "scikit-learn");
named!(Stop, "reason to stop": Converged = "converged", MaxIter = "max_iter", MaxTime = "max_time",
    Stalled = "stalled", Rounding = "rounding", ZeroMargin = "zero_margin");

impl Named for KernelKind {
    const WHAT: &str = "kernel_type";
    const ALL: &[Self] = &Self::ALL;

    fn word(self) -> &'static str {
        self.traits().file_name
    }
}

impl Rules {
    /// The word that files have for them.
    pub fn name(self) -> &'static str {
        self.word()
    }
}

impl SvmType {
    /// Every type, in the order of LIBSVM's numbers for them.
    pub const ALL: &[Self] = <Self as Named>::ALL;

    /// A model's type.
    pub fn of(model: &Model) -> Self {
        match (&model.parts().purpose, model.conventions().is_nu) {
            (Purpose::Classify { .. } | Purpose::OneVsRest { .. } | Purpose::Multilabel, false) => {
                Self::CSvc
            }
            (Purpose::Classify { .. } | Purpose::OneVsRest { .. } | Purpose::Multilabel, true) => {
                Self::NuSvc
            }
            (Purpose::Regress | Purpose::MultiRegress, false) => Self::EpsilonSvr,
            (Purpose::Regress | Purpose::MultiRegress, true) => Self::NuSvr,
            (Purpose::DetectNovelty, _) => Self::OneClass,
        }
    }

    /// The type that LIBSVM calls `name`.
    pub fn from_name(name: &str) -> Result<Self> {
        Self::from_word(name)
    }

    /// LIBSVM's name for it.
    pub fn name(self) -> &'static str {
        self.word()
    }

    /// The same model, recorded as being of this type.
    pub fn assign(self, model: &Model) -> Result<Model> {
        let is_nu = matches!(self, Self::NuSvc | Self::NuSvr);
        let model = model.with_conventions(Conventions { is_nu, ..model.conventions().clone() })?;
        if Self::of(&model) == self {
            return Ok(model);
        }
        Err(FileError::Inconsistent(format!("it was not trained as {}", self.name())))
    }

    /// The purpose of such a model; `classes` gives a classifier's labels and counts.
    pub(super) fn purpose(
        self,
        classes: impl FnOnce() -> Result<(Vec<f64>, Vec<usize>)>,
    ) -> Result<Purpose> {
        match self {
            Self::CSvc | Self::NuSvc => {
                classes().map(|(labels, counts)| Purpose::Classify { labels, counts })
            }
            Self::EpsilonSvr | Self::NuSvr => Ok(Purpose::Regress),
            Self::OneClass => Ok(Purpose::DetectNovelty),
        }
    }
}

impl From<Formulation> for SvmType {
    fn from(formulation: Formulation) -> Self {
        match formulation {
            Formulation::NuSvc { .. } => Self::NuSvc,
            Formulation::NuSvr { .. } => Self::NuSvr,
            Formulation::OneClass { .. } => Self::OneClass,
            other if other.is_classifier() => Self::CSvc,
            _ => Self::EpsilonSvr,
        }
    }
}
