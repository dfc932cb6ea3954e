//! Replacing a file so that it is always either the old one or the new one, whole.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::Path;

pub(crate) fn write(path: &Path, bytes: &[u8]) -> io::Result<()> {
    // Opening it honours a read-only file, which a rename would not.
    let permissions = match File::options().write(true).open(path) {
        Ok(mut file) => match file.metadata()? {
            earlier if earlier.is_file() => Some(earlier.permissions()),
            // A pipe or a device has nothing to lose, and must stay what it is.
            _ => return file.write_all(bytes),
        },
        Err(error) if error.kind() == ErrorKind::NotFound => None,
        Err(error) => return Err(error),
    };
    // A link stays a link. A cycle of them has failed above.
    let mut target = std::path::absolute(path)?;
    while let Ok(next) = fs::read_link(&target) {
        target.pop();
        target.push(next);
    }
    let folder = target.parent().unwrap_or(&target);
    let create = |path: &Path| File::create_new(path);
    let mut draft = tempfile::Builder::new().prefix(".svmrs-").make_in(folder, create)?;
    if let Some(permissions) = permissions {
        draft.as_file().set_permissions(permissions)?;
    }
    draft.as_file_mut().write_all(bytes)?;
    draft.as_file().sync_all()?;
    draft.persist(&target)?;
    // This makes the rename outlast a power cut, where the system allows it.
    drop(File::open(folder).and_then(|folder| folder.sync_all()));
    Ok(())
}
