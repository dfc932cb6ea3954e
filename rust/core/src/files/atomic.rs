//! Replacing a file so that it is always either the old one or the new one, whole.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use super::system;

pub(crate) fn write(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let replacement = Replacement::begin(path)?;
    let mut file = match replacement.descriptor() {
        Some(number) => system::duplicate(number)?,
        None => File::options().append(true).open(replacement.path())?,
    };
    file.write_all(bytes)?;
    replacement.commit()
}

/// A file's next contents, which take its place only on [`commit`](Self::commit).
///
/// Dropping it leaves the file as it was. A symbolic link, the owner, the group and the permissions
/// are kept.
/// Where a rename would not keep them, `commit` copies the contents in, which a kill can cut short.
/// A pipe, a device or a descriptor such as `/dev/stdout` is written directly.
#[derive(Debug)]
pub struct Replacement {
    target: PathBuf,
    way: Way,
}

#[derive(Debug)]
enum Way {
    /// The target must stay what it is, and has nothing to lose.
    Direct,
    /// The same, for a file that this process has open.
    Descriptor(i32),
    Draft {
        draft: NamedTempFile,
        earlier: Option<File>,
    },
}

impl Replacement {
    /// Starts an empty draft beside the file, or fails as opening the file to write would.
    pub fn begin(path: &Path) -> io::Result<Self> {
        let kind = match fs::metadata(path) {
            Ok(earlier) => Some(earlier.file_type()),
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            Err(error) => return Err(error),
        };
        let direct = |way| Ok(Self { target: path.to_owned(), way });
        // A cycle of links has failed above.
        let mut target = std::path::absolute(path)?;
        loop {
            // A descriptor's link is not followed, since its file may no longer have that name.
            if kind.is_some() && system::lists_descriptors(folder(&target)) {
                return direct(
                    system::own_descriptor(&target).map_or(Way::Direct, Way::Descriptor),
                );
            }
            let Ok(next) = fs::read_link(&target) else { break };
            target.pop();
            target.push(next);
        }
        if kind.is_some_and(|kind| !kind.is_file() && !kind.is_dir()) {
            return direct(Way::Direct);
        }
        // Opening it honours a read-only file, which a rename would not.
        let earlier = kind.map(|_| File::options().write(true).open(path)).transpose()?;
        let create = |path: &Path| match earlier {
            Some(_) => system::create_private(path),
            None => File::create_new(path),
        };
        let draft = tempfile::Builder::new().prefix(".svmrs-").make_in(folder(&target), create)?;
        Ok(Self { target, way: Way::Draft { draft, earlier } })
    }

    /// Where to append the new contents, unless there is a [`descriptor`](Self::descriptor).
    pub fn path(&self) -> &Path {
        match &self.way {
            Way::Draft { draft, .. } => draft.path(),
            Way::Direct | Way::Descriptor(_) => &self.target,
        }
    }

    /// The open descriptor that the path names. Write to it: opening the path again would lose
    /// its position, so that one write could overwrite another.
    pub fn descriptor(&self) -> Option<i32> {
        if let Way::Descriptor(number) = self.way { Some(number) } else { None }
    }

    /// Syncs what was written to [`path`](Self::path), and puts it in the file's place.
    pub fn commit(self) -> io::Result<()> {
        let Way::Draft { draft, earlier } = self.way else { return Ok(()) };
        // A rename would take the file from an owner that this user cannot assign.
        let kept = earlier.filter(|earlier| system::copy_access(earlier, draft.as_file()).is_err());
        draft.as_file().sync_all()?;
        if let Some(earlier) = kept {
            return overwrite(&earlier, draft.as_file());
        }
        draft.persist(&self.target)?;
        // This makes the rename outlast a power cut, where the system allows it.
        drop(File::open(folder(&self.target)).and_then(|folder| folder.sync_all()));
        Ok(())
    }
}

/// Copies the draft into the file. What needs new space goes first, so a full disk loses nothing.
fn overwrite(mut file: &File, mut draft: &File) -> io::Result<()> {
    let (old, new) = (file.metadata()?.len(), draft.metadata()?.len());
    let mut copy = |start, end: u64| {
        file.seek(SeekFrom::Start(start))?;
        draft.seek(SeekFrom::Start(start))?;
        io::copy(&mut draft.take(end.saturating_sub(start)), &mut file)
    };
    if let Err(error) = copy(old, new) {
        return file.set_len(old).and(Err(error));
    }
    copy(0, old)?;
    file.set_len(new)?;
    file.sync_all()
}

fn folder(file: &Path) -> &Path {
    file.parent().unwrap_or(file)
}
