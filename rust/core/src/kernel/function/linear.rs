//! K(u, v) = u.v

use super::{InnerProduct, Kernel, KernelFunction, KernelTraits};

pub(super) struct Linear;

impl KernelFunction for Linear {
    const TRAITS: KernelTraits =
        KernelTraits { is_linear: true, ..KernelTraits::of("linear", InnerProduct::Dot) };

    fn is_psd(_: &Kernel) -> Option<bool> {
        Some(true)
    }
}
