//! Systems where no path names a descriptor, and Rust gives no access to owners or links.

use std::fs::File;
use std::io;
use std::path::Path;

pub fn lists_descriptors(_folder: &Path) -> bool {
    false
}

pub fn own_descriptor(_entry: &Path) -> Option<i32> {
    None
}

pub fn duplicate(_descriptor: i32) -> io::Result<File> {
    Err(io::ErrorKind::Unsupported.into())
}

pub fn create_private(path: &Path) -> io::Result<File> {
    File::create_new(path)
}

pub fn copy_access(from: &File, to: &File) -> io::Result<()> {
    to.set_permissions(from.metadata()?.permissions())
}
