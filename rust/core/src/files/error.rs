//! Why a model file cannot be read or written.

use super::VERSION;
use crate::Error;

/// Why a model file cannot be read or written.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum FileError {
    /// The operating system refused.
    #[error(transparent)]
    Io(#[from] std::io::Error),
    /// The operating system refused memory. It holds an [`Error::OutOfMemory`].
    #[error(transparent)]
    OutOfMemory(Error),
    /// It is some other kind of file.
    #[error("not an svmrs or LIBSVM model file, or too damaged to read: {0}")]
    NotAModel(String),
    /// It ends too soon.
    #[error("the model file is truncated: {0}")]
    Truncated(String),
    /// It has changed since it was written.
    #[error("the model file was altered or damaged: {0}; copy it again, in binary mode")]
    Altered(String),
    /// Its contents contradict each other.
    #[error("the model is inconsistent: {0}")]
    Inconsistent(String),
    /// A later release wrote it, in this version of the format.
    #[error(
        "the model file is newer than this release: it has format version {0}, and this one reads \
         up to {VERSION}; upgrade svmrs"
    )]
    Newer(u64),
    /// A line of a LIBSVM model cannot be read.
    #[error("line {line}: {cause}")]
    Malformed {
        /// The line, from 1.
        line: usize,
        /// What is wrong with it.
        cause: String,
    },
    /// LIBSVM's format has no place for this.
    #[error("a LIBLINEAR or LIBSVM model file cannot hold {0}; save in the svmrs format instead")]
    Unrepresentable(String),
    /// The file's name promises a compression that would not be applied.
    #[error(
        "a name that ends in .{0} stands for a compressed file, and this function does not \
         compress; choose another ending (the Python package and the commands write .gz, .bz2, \
         .xz and .zst)"
    )]
    CompressedName(&'static str),
}

/// A doubt about a model file that could be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Warning {
    /// A LIBSVM model's last line may have lost its end.
    #[error(
        "its last line has no line feed, so it may have been cut short; copy the file again, or \
         add a line feed if that line is whole"
    )]
    MayBeTruncated,
}

impl From<Error> for FileError {
    fn from(error: Error) -> Self {
        match error {
            Error::OutOfMemory { .. } => Self::OutOfMemory(error),
            Error::InvalidModel(flaw) => Self::Inconsistent(flaw),
            other => Self::Inconsistent(other.to_string()),
        }
    }
}
