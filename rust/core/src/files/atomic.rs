//! Replacing a file so that it is always either the old one or the new one, whole.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

pub(crate) fn write(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let replacement = Replacement::begin(path)?;
    fs::write(replacement.path(), bytes)?;
    replacement.commit()
}

/// A file's next contents, which take its place only on [`commit`](Self::commit).
///
/// Dropping it leaves the file as it was. A link stays a link, and permissions are kept.
#[derive(Debug)]
pub struct Replacement {
    target: PathBuf,
    /// `None` for a pipe or a device, which has nothing to lose and must stay what it is.
    draft: Option<NamedTempFile>,
}

impl Replacement {
    /// Starts an empty draft beside the file, or fails as opening the file to write would.
    pub fn begin(path: &Path) -> io::Result<Self> {
        let permissions = match fs::metadata(path) {
            Ok(earlier) if earlier.is_file() || earlier.is_dir() => {
                // Opening it honours a read-only file, which a rename would not.
                File::options().write(true).open(path)?;
                Some(earlier.permissions())
            }
            Ok(_) => return Ok(Self { target: path.to_owned(), draft: None }),
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            Err(error) => return Err(error),
        };
        // A cycle of links has failed above.
        let mut target = std::path::absolute(path)?;
        while let Ok(next) = fs::read_link(&target) {
            target.pop();
            target.push(next);
        }
        let create = |path: &Path| File::create_new(path);
        let draft = tempfile::Builder::new().prefix(".svmrs-").make_in(folder(&target), create)?;
        if let Some(permissions) = permissions {
            draft.as_file().set_permissions(permissions)?;
        }
        Ok(Self { target, draft: Some(draft) })
    }

    /// Where to write the new contents.
    pub fn path(&self) -> &Path {
        self.draft.as_ref().map_or(&self.target, NamedTempFile::path)
    }

    /// Syncs what was written to [`path`](Self::path), and puts it in the file's place.
    pub fn commit(self) -> io::Result<()> {
        let Some(draft) = self.draft else { return Ok(()) };
        draft.as_file().sync_all()?;
        draft.persist(&self.target)?;
        // This makes the rename outlast a power cut, where the system allows it.
        drop(File::open(folder(&self.target)).and_then(|folder| folder.sync_all()));
        Ok(())
    }
}

fn folder(file: &Path) -> &Path {
    file.parent().unwrap_or(file)
}
