//! The five ways in which samples and variables are numbered, as types that cannot be mixed up.

use serde::{Deserialize, Serialize};

macro_rules! index_types {
    ($($(#[$doc:meta])* $name:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub(crate) struct $name(pub u32);

        impl From<usize> for $name {
            #[inline(always)]
            fn from(index: usize) -> Self {
                // A matrix has fewer than 2^31 rows, and a row has at most two variables.
                Self(index as u32)
            }
        }

        impl From<$name> for usize {
            #[inline(always)]
            fn from(index: $name) -> Self {
                index.0 as usize
            }
        }

        impl Index for $name {}
    )*};
}

index_types! {
    /// A sample among the caller's.
    SampleId;
    /// A row of the kernel matrix K, which leaves out the samples without weight.
    Row;
    /// A sample within one subproblem, such as a pair of classes.
    Member;
    /// A member's place in the solver's arrays, which shrinking changes.
    Position;
    /// A variable of the dual problem. In regression each member has two.
    Var;
}

pub(crate) trait Index: Copy + From<usize> + Into<usize> {
    #[inline(always)]
    fn get(self) -> usize {
        self.into()
    }

    /// The first `count` indices.
    fn all(count: usize) -> impl ExactSizeIterator<Item = Self> + Clone {
        (0..count).map(Self::from)
    }
}
