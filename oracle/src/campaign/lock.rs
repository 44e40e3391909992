//! Keeps a second campaign out of a folder.
//!
//! The lock is on a file that is open for writing, since NFS locks nothing else. A lock is on an
//! inode and not on a name, so its holder must ask before each write whether the name is still its.

use std::fs::{self, File, TryLockError};
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

const LOCK_FILE: &str = ".sidexit-lock";

#[derive(Debug)]
pub(super) struct Lock {
    path: PathBuf,
    file: File,
    /// Earlier releases lock the folder itself.
    _folder: File,
    /// The file system has no locks.
    pub is_void: bool,
}

impl Lock {
    pub fn take(folder: &Path) -> Result<Lock> {
        let unusable = || format!("cannot use {} as a folder", folder.display());
        let busy = || format!("another campaign is running in {}", folder.display());
        let path = folder.join(LOCK_FILE);
        loop {
            fs::create_dir_all(folder).with_context(unusable)?;
            let open_folder = File::open(folder).with_context(unusable)?;
            if let Err(TryLockError::WouldBlock) = open_folder.try_lock() {
                bail!(busy());
            }
            let file = File::options().append(true).create(true).open(&path);
            let file = file.with_context(unusable)?;
            let is_void = match file.try_lock() {
                Ok(()) => false,
                Err(TryLockError::WouldBlock) => bail!(busy()),
                Err(TryLockError::Error(error)) if has_no_locks(&error) => true,
                Err(TryLockError::Error(error)) => {
                    return Err(error).with_context(|| format!("cannot lock {}", path.display()));
                }
            };
            let lock = Lock { path: path.clone(), file, _folder: open_folder, is_void };
            // Its last holder may have removed the file since it was opened.
            if lock.is_held() {
                return Ok(lock);
            }
        }
    }

    /// False once the folder has been removed, moved or made again.
    pub fn is_held(&self) -> bool {
        match (self.file.metadata(), self.path.metadata()) {
            (Ok(held), Ok(named)) => held.dev() == named.dev() && held.ino() == named.ino(),
            _ => false,
        }
    }
}

fn has_no_locks(error: &std::io::Error) -> bool {
    error.kind() == ErrorKind::Unsupported || error.raw_os_error() == Some(libc::ENOLCK)
}

impl Drop for Lock {
    fn drop(&mut self) {
        if self.is_held() {
            _ = fs::remove_file(&self.path);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_file_alone_keeps_another_out_as_it_must_on_nfs() {
        let folder = tempfile::tempdir().unwrap();
        let first = Lock::take(folder.path()).unwrap();
        first._folder.unlock().unwrap();
        let refusal = Lock::take(folder.path()).unwrap_err().to_string();
        assert!(refusal.starts_with("another campaign is running"), "{refusal}");
        assert!(first.is_held());
    }

    #[test]
    fn a_lock_that_has_lost_its_folder_knows_it_and_leaves_the_next_one_alone() {
        let parent = tempfile::tempdir().unwrap();
        let folder = parent.path().join("out");
        let first = Lock::take(&folder).unwrap();
        fs::remove_dir_all(&folder).unwrap();
        let second = Lock::take(&folder).unwrap();
        assert!(!first.is_held());
        drop(first);
        assert!(second.is_held());
    }
}
