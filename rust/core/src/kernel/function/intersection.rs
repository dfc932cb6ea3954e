//! K(u, v) = the sum over the columns of min(a, b): the intersection of two histograms.

use super::{InnerProduct, Kernel, KernelFunction, KernelTraits};

pub(super) struct Intersection;

impl KernelFunction for Intersection {
    const TRAITS: KernelTraits = KernelTraits {
        is_in_libsvm: false,
        ..KernelTraits::of("intersection", InnerProduct::Minimum)
    };

    fn is_psd(_: &Kernel) -> Option<bool> {
        Some(true)
    }
}
