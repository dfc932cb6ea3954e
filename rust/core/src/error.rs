//! Everything that can go wrong, each with its cause and remedy.

use std::fmt::Debug;

/// The result of any fallible call in this crate.
pub type Result<T> = std::result::Result<T, Error>;

/// Why a call failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A parameter is outside its range.
    #[error("{name} must be {requirement}; got {value}")]
    InvalidParameter {
        /// The parameter.
        name: &'static str,
        /// What it has to be.
        requirement: &'static str,
        /// What it was.
        value: String,
    },
    /// Samples, targets or weights are empty, mismatched or malformed.
    #[error("{0}")]
    InvalidData(String),
    /// The samples hold NaN or infinity.
    #[error(
        "X contains {} at row {row}, column {column}; impute the value, or drop that row",
        if value.is_nan() { "NaN" } else { "infinity" }
    )]
    NonFinite {
        /// Its row, from 0.
        row: usize,
        /// Its column, from 0.
        column: usize,
        /// The offending value.
        value: f64,
    },
    /// The samples hold a negative value, which their kernel is not defined for.
    #[error(
        "Negative values in data: X has one in column {column}, and the {kernel} kernel needs \
         counts or frequencies; scale X to [0, 1], or use the laplacian kernel"
    )]
    Negative {
        /// Its column, from 0.
        column: usize,
        /// The kernel's name.
        kernel: String,
    },
    /// The data is finite, but what is computed from it is not.
    #[error(
        "the values are too large for float64, so the result is not finite; \
         scale the data, or lower C, gamma or degree"
    )]
    Overflow,
    /// No nu-SVC exists for this nu and these class sizes.
    #[error(
        "nu={nu} is infeasible for classes this unequal: the largest feasible value is {largest}; \
         lower nu, or balance the classes with weights"
    )]
    InfeasibleNu {
        /// The value asked for.
        nu: f64,
        /// Twice the smaller class's share of the most unequal pair.
        largest: f64,
    },
    /// A hard margin, or a hard tube, does not exist.
    #[error(
        "C=inf allows no errors, but the data is not separable with this kernel (in regression: \
         no function fits inside the tube); use a finite C or a more flexible kernel. A margin below \
         a millionth of the data's radius counts as none, so scaling the features may help"
    )]
    NotSeparable,
    /// The job is past a documented limit.
    #[error("{0}")]
    TooLarge(String),
    /// A model's parts contradict each other.
    #[error("this model cannot be used: {0}")]
    InvalidModel(String),
    /// The [`Observer`](crate::Observer) asked to stop.
    #[error("interrupted")]
    Interrupted,
    /// A [`KernelCallback`](crate::KernelCallback) failed.
    #[error("the kernel failed: {0}")]
    Kernel(#[source] Box<dyn std::error::Error + Send + Sync>),
    /// A [`Transport`](crate::cluster::Transport) failed, or a shard or a checkpoint did.
    #[error("{0}")]
    Cluster(#[source] Box<dyn std::error::Error + Send + Sync>),
    /// A shard has lost its state. A fit recovers from this by itself.
    #[error("a shard was replaced")]
    ShardLost,
    /// The operating system refused memory.
    #[error(
        "out of memory: cannot allocate {:.1} MB more; free some memory, work on fewer samples at \
         a time, or lower cache_size",
        *bytes as f64 / 1e6
    )]
    OutOfMemory {
        /// The size of the request that failed.
        bytes: usize,
    },
    /// The operating system refused a thread or a file.
    #[error("{0}")]
    Resources(String),
}

/// Checks one parameter.
pub(crate) fn require(
    holds: bool,
    name: &'static str,
    requirement: &'static str,
    value: impl Debug,
) -> Result<()> {
    if holds {
        return Ok(());
    }
    let value = format!("{value:?}");
    Err(Error::InvalidParameter { name, requirement, value })
}
