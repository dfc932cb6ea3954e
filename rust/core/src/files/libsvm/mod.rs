//! LIBSVM's model files: a header of keywords, the line `SV`, and a line for each support vector.

mod ending;
mod header;
mod read;
mod write;

pub(super) use read::read;
pub(super) use write::write;

use crate::KernelKind;

/// Whether a kernel's header has `degree`, `gamma` and `coef0`.
fn kernel_keywords(kind: KernelKind) -> [bool; 3] {
    use KernelKind::{Polynomial, Rbf, Sigmoid};
    [
        kind == Polynomial,
        matches!(kind, Polynomial | Rbf | Sigmoid),
        matches!(kind, Polynomial | Sigmoid),
    ]
}
