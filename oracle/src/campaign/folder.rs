//! A campaign folder on disk. Every file in it is replaced whole or not at all.

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use tempfile::NamedTempFile;

use super::bucket::Bucket;
use super::lock::Lock;
use super::state::{State, VERSION};

const STATE_FILE: &str = "campaign.json";
const FINDINGS: &str = "findings";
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
    drafted(folder, text)?.persist(&path)?;
    Ok(())
}

/// A temporary file in `folder`, with `text` safely on the disk.
fn drafted(folder: &Path, text: &str) -> io::Result<NamedTempFile> {
    let mut file = tempfile::Builder::new()
        .prefix(TEMPORARY)
        .permissions(Permissions::from_mode(0o666))
        .tempfile_in(folder)?;
    file.as_file_mut().write_all(text.as_bytes())?;
    file.as_file().sync_all()?;
    Ok(file)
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

/// Where `path` is or would be made, with its links followed.
fn resolved(path: &Path) -> io::Result<PathBuf> {
    let mut resolved = PathBuf::new();
    for component in std::path::absolute(path)?.components() {
        if component == Component::ParentDir {
            resolved.pop();
        } else {
            resolved.push(component);
            resolved = resolved.canonicalize().unwrap_or(resolved);
        }
    }
    Ok(resolved)
}

/// Whether a campaign in `out` would write its findings in or over `place`.
pub(crate) fn keeps_findings_in(out: &Path, place: &Path) -> io::Result<bool> {
    let findings = resolved(&out.join(FINDINGS))?;
    let place = resolved(place)?;
    Ok(findings.starts_with(&place) || place.parent() == Some(&findings) && place.is_file())
}

/// A folder that this process alone writes to.
#[derive(Debug)]
pub(crate) struct Folder {
    pub path: PathBuf,
    lock: Lock,
}

impl Folder {
    pub fn lock(path: &Path) -> Result<Folder> {
        let lock = Lock::take(path)?;
        remove_temporary_files(path)?;
        remove_temporary_files(&path.join(FINDINGS))?;
        Ok(Folder { path: path.into(), lock })
    }

    /// Whether the file system keeps a second campaign out.
    pub fn is_guarded(&self) -> bool {
        !self.lock.is_void
    }

    pub(super) fn state(&self) -> Result<Option<State>> {
        self.path.join(STATE_FILE).exists().then(|| read_state(&self.path)).transpose()
    }

    pub(super) fn save(&self, state: &State) -> Result<()> {
        self.write(STATE_FILE, &serde_json::to_string_pretty(state)?)
    }

    /// The text of a bucket's file, unless the user has removed it or made it no text.
    pub(super) fn read(&self, bucket: &Bucket) -> Option<String> {
        fs::read_to_string(self.path.join(bucket.file())).ok()
    }

    /// Replaces a file, whose name is relative to the folder.
    pub(super) fn write(&self, name: &str, text: &str) -> Result<()> {
        self.check_ownership()?;
        let path = self.path.join(name);
        let place = path.parent().unwrap_or(&self.path);
        if name != STATE_FILE {
            // It may be there already. Any other failure shows in the write.
            _ = fs::create_dir(place);
        }
        let draft = drafted(place, text);
        // If the folder goes after this, the draft goes with it.
        self.check_ownership()?;
        let written = draft.and_then(|draft| Ok(draft.persist(&path)?));
        written.map(drop).with_context(|| format!("cannot write {}", path.display()))
    }

    pub(super) fn remove(&self, name: &str) -> Result<()> {
        self.check_ownership()?;
        let path = self.path.join(name);
        match fs::remove_file(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            removed => removed.with_context(|| format!("cannot remove {}", path.display())),
        }
    }

    fn check_ownership(&self) -> Result<()> {
        ensure!(
            self.lock.is_held(),
            "{} was removed or moved while in use, so nothing more is written there",
            self.path.display()
        );
        Ok(())
    }
}
