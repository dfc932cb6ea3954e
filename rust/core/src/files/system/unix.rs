//! Unix's descriptors, owners and links.

use std::fs::File;
use std::io;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, fchown};
use std::path::Path;

use filedescriptor::FileDescriptor;
use xattr::FileExt;

/// The attribute in which Linux keeps a file's access control list.
const ACCESS_LIST: &str = "system.posix_acl_access";

/// Whether the folder's entries are the open descriptors of some process.
pub fn lists_descriptors(folder: &Path) -> bool {
    folder.canonicalize().is_ok_and(|real| {
        real.ends_with("fd") && (real.starts_with("/proc") || real == Path::new("/dev/fd"))
    })
}

/// The number of such an entry, if it is one of this process's.
pub fn own_descriptor(entry: &Path) -> Option<i32> {
    let folder = entry.parent()?.canonicalize().ok()?;
    let is_within = |own| Path::new(own).canonicalize().is_ok_and(|own| folder.starts_with(own));
    let number = entry.file_name()?.to_str()?.parse().ok()?;
    ["/dev/fd", "/proc/self"].into_iter().any(is_within).then_some(number)
}

/// A file that shares the descriptor's position.
pub fn duplicate(descriptor: i32) -> io::Result<File> {
    FileDescriptor::dup(&descriptor).and_then(|copy| copy.as_file()).map_err(io::Error::other)
}

/// A new file that only its owner can open.
pub fn create_private(path: &Path) -> io::Result<File> {
    File::options().read(true).write(true).create_new(true).mode(0o600).open(path)
}

/// Gives `to` the owner, the group and the permissions of `from`.
pub fn copy_access(from: &File, to: &File) -> io::Result<()> {
    let (wanted, current) = (from.metadata()?, to.metadata()?);
    if (wanted.uid(), wanted.gid()) != (current.uid(), current.gid()) {
        fchown(to, Some(wanted.uid()), Some(wanted.gid()))?;
    }
    // A file system without such lists gives an error. A new file may inherit its folder's.
    match [from, to].map(|file| file.get_xattr(ACCESS_LIST).ok().flatten()) {
        [Some(list), _] => to.set_xattr(ACCESS_LIST, &list)?,
        [None, Some(_)] => to.remove_xattr(ACCESS_LIST)?,
        [None, None] => {}
    }
    to.set_permissions(wanted.permissions())
}
