//! A campaign folder on disk. Every file in it is replaced whole or not at all.

use std::fs::{self, File, Permissions, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::state::{State, VERSION};

const STATE_FILE: &str = "campaign.json";
const TEMPORARY: &str = ".sidexit-part";

pub(crate) fn write_atomically(path: &Path, text: &str) -> Result<()> {
    replace(path, text).with_context(|| format!("cannot write {}", path.display()))
}

fn replace(path: &Path, text: &str) -> io::Result<()> {
    // A rename would replace a device, a pipe or a link itself.
    if path.metadata().is_ok_and(|present| !present.is_file()) {
        return fs::write(path, text);
    }
    let path = path.canonicalize().unwrap_or(path.into());
    let parent = path.parent().filter(|parent| !parent.as_os_str().is_empty());
    let folder = parent.unwrap_or(Path::new("."));
    fs::create_dir_all(folder)?;
    let mut file = tempfile::Builder::new()
        .prefix(TEMPORARY)
        .permissions(Permissions::from_mode(0o666))
        .tempfile_in(folder)?;
    file.as_file_mut().write_all(text.as_bytes())?;
    file.as_file().sync_all()?;
    file.persist(&path)?;
    Ok(())
}

/// A kill in the middle of a write leaves its temporary file behind.
fn remove_temporary_files(folder: &Path) -> Result<()> {
    let Ok(entries) = fs::read_dir(folder) else { return Ok(()) };
    for entry in entries.flatten() {
        if entry.file_name().as_encoded_bytes().starts_with(TEMPORARY.as_bytes()) {
            let path = entry.path();
            fs::remove_file(&path).with_context(|| format!("cannot remove {}", path.display()))?;
        }
    }
    Ok(())
}

/// Reads a folder's state. A campaign may be running in it.
pub(crate) fn read_state(folder: &Path) -> Result<State> {
    #[derive(serde::Deserialize)]
    struct Versioned {
        version: u64,
    }
    let path = folder.join(STATE_FILE);
    let text = fs::read_to_string(&path).with_context(|| {
        format!("{} is no campaign folder: cannot read {STATE_FILE}", folder.display())
    })?;
    let damaged = || format!("{} is damaged", path.display());
    let Versioned { version } = serde_json::from_str(&text).with_context(damaged)?;
    ensure!(
        version == VERSION,
        "{} has version {version}, and this release reads version {VERSION}",
        path.display()
    );
    serde_json::from_str(&text).with_context(damaged)
}

/// A folder that this process alone writes to.
#[derive(Debug)]
pub(crate) struct Folder {
    pub path: PathBuf,
    _lock: File,
}

impl Folder {
    pub fn lock(path: &Path) -> Result<Folder> {
        let lock = fs::create_dir_all(path)
            .and_then(|()| File::open(path))
            .with_context(|| format!("cannot use {} as a folder", path.display()))?;
        match lock.try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => {
                bail!("another campaign is running in {}", path.display())
            }
            Err(TryLockError::Error(error)) => {
                return Err(error).with_context(|| format!("cannot lock {}", path.display()));
            }
        }
        remove_temporary_files(path)?;
        remove_temporary_files(&path.join("findings"))?;
        Ok(Folder { path: path.into(), _lock: lock })
    }

    pub(super) fn state(&self) -> Result<Option<State>> {
        self.path.join(STATE_FILE).exists().then(|| read_state(&self.path)).transpose()
    }

    pub(super) fn save(&self, state: &State) -> Result<()> {
        write_atomically(&self.path.join(STATE_FILE), &serde_json::to_string_pretty(state)?)
    }
}
