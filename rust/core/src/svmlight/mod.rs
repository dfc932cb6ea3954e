//! Data files in the svmlight format that LIBSVM reads, and their scaling with range files.
//!
//! ```
//! use svmrs::svmlight::{Indexing, read};
//!
//! let rows = read("+1 1:0.5 3:2\n-1 2:1 # a comment\n".as_bytes(), Indexing::FromOne)?;
//! assert_eq!(rows.labels, [1.0, -1.0]);
//! assert_eq!(rows.matrix()?.columns(), 3);
//! # Ok::<(), svmrs::Error>(())
//! ```

mod digits;
mod line;
mod range_file;
mod reader;
mod scale;
pub(crate) mod text;
mod writer;

pub use line::Indexing;
pub use reader::{Reader, Rows, read};
pub use scale::{Interval, Scaling};
pub use writer::{Sink, write};
