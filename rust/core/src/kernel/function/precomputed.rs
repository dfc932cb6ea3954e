//! Values that the caller gives. They never reach the tile.

use super::{InnerProduct, Kernel, KernelFunction, KernelTraits};

pub(super) struct Precomputed;

impl KernelFunction for Precomputed {
    const TRAITS: KernelTraits =
        KernelTraits { is_given: true, ..KernelTraits::of("precomputed", InnerProduct::Dot) };

    fn is_psd(_: &Kernel) -> Option<bool> {
        None
    }
}
