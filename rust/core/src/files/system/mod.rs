//! What replacing a file needs of the operating system.

cfg_select! {
    unix => {
        mod unix;
        pub(super) use unix::*;
    }
    _ => {
        mod other;
        pub(super) use other::*;
    }
}
