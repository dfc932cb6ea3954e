//! Values that the caller gives. They never reach the tile.

use super::{Kernel, KernelFunction, KernelTraits};

pub(super) struct Precomputed;

impl KernelFunction for Precomputed {
    const TRAITS: KernelTraits = KernelTraits {
        name: "precomputed",
        file_name: "precomputed",
        parameters: &[],
        is_linear: false,
        is_gaussian: false,
        is_given: true,
    };

    fn is_psd(_: &Kernel) -> Option<bool> {
        None
    }
}
