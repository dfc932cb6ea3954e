//! K(u, v) = u.v

use super::{Kernel, KernelFunction, KernelTraits};

pub(super) struct Linear;

impl KernelFunction for Linear {
    const TRAITS: KernelTraits = KernelTraits {
        name: "linear",
        file_name: "linear",
        parameters: &[],
        is_linear: true,
        is_gaussian: false,
        is_given: false,
    };

    fn is_psd(_: &Kernel) -> Option<bool> {
        Some(true)
    }
}
