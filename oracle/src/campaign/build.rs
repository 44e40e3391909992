//! Tells one build of the compiler under test from another.
//!
//! Names, versions and dates can stay the same when a compiler changes, so a build is known by the
//! bytes of all that takes part in a check: this program, each file of code that a worker or one
//! of its descendants has mapped, and the [sources](crate::subject::Subject::sources) that the
//! subject names. If any of that cannot be read, the build is like no other.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use walkdir::{DirEntry, WalkDir};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::subject::family::descendants;

/// This names the running program even after a rebuild has replaced its file.
const PROGRAM: &str = "/proc/self/exe";
const CHUNK_BYTES: u64 = 1 << 20;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Build {
    pub id: String,
    /// Ours and the subject's, for people.
    pub versions: String,
    /// Why the build cannot be known again. Its id is then a random one. A folder does not store
    /// this, since it may name a path.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub doubt: Option<String>,
}

pub(super) fn versions(of_subject: Option<String>) -> String {
    let ours = format!("sidexit {}", env!("CARGO_PKG_VERSION"));
    match of_subject {
        Some(theirs) => format!("{ours}, {theirs}"),
        None => ours,
    }
}

impl Build {
    /// The build that this worker is a part of. Its subject must have loaded its compiler.
    pub(super) fn of_this_process(versions: String, sources: Option<Vec<PathBuf>>) -> Build {
        let digest = match sources {
            Some(sources) => digest_of_all(&versions, &sources).map_err(|error| error.to_string()),
            None => Err("the subject does not list its sources".into()),
        };
        let id = digest.clone().unwrap_or_else(|_| fastrand::u64(..));
        Build { id: format!("{id:016x}"), versions, doubt: digest.err() }
    }

    /// The same files may act otherwise when they are started with other arguments.
    pub(super) fn given(self, arguments: &[&str]) -> Build {
        let id = xxh3_64(format!("{} {arguments:?}", self.id).as_bytes());
        Build { id: format!("{id:016x}"), ..self }
    }
}

/// It does not depend on where the files lie, so that a copy of a build is the same build.
fn digest_of_all(versions: &str, sources: &[PathBuf]) -> io::Result<u64> {
    let mut files = BTreeSet::new();
    files.extend(mapped_code(std::process::id())?);
    for member in descendants(std::process::id()) {
        files.extend(mapped_code(member.pid)?.into_iter().filter(|file| !is_scratch(file)));
    }
    files.remove(&fs::read_link(PROGRAM)?);
    files.insert(PROGRAM.into());
    let mut digests = BTreeSet::new();
    for file in files {
        digests.insert(digest_of_file(&file, 0)?);
    }
    for source in sources {
        digests.insert(digest_of_source(source)?);
    }
    let bytes: Vec<u8> = digests.into_iter().flat_map(u64::to_le_bytes).collect();
    Ok(xxh3_64_with_seed(&bytes, xxh3_64(versions.as_bytes())))
}

/// A compiler may build a library from its sources each time that it starts, and remove it again.
fn is_scratch(mapped: &Path) -> bool {
    let folder = std::env::temp_dir();
    mapped.starts_with(folder.canonicalize().unwrap_or(folder))
        && mapped.as_os_str().as_bytes().ends_with(b" (deleted)")
}

fn digest_of_file(path: &Path, mut digest: u64) -> io::Result<u64> {
    let unreadable = |error: io::Error| {
        io::Error::new(error.kind(), format!("{} cannot be read: {error}", path.display()))
    };
    let file = File::open(path).map_err(unreadable)?;
    let mut chunk = Vec::new();
    loop {
        chunk.clear();
        if (&file).take(CHUNK_BYTES).read_to_end(&mut chunk).map_err(unreadable)? == 0 {
            return Ok(digest);
        }
        digest = xxh3_64_with_seed(&chunk, digest);
    }
}

/// A file, or the files below a folder with their names.
fn digest_of_source(source: &Path) -> io::Result<u64> {
    // Tools write these by themselves, when nothing has changed.
    let is_litter = |entry: &DirEntry| {
        let name = entry.file_name().as_bytes();
        let is_python_cache = name == b"__pycache__" || name.ends_with(b".pyc");
        entry.depth() > 0 && (name.starts_with(b".") || is_python_cache)
    };
    let mut digest = 0;
    let entries = WalkDir::new(source).follow_links(true).sort_by_file_name().into_iter();
    for entry in entries.filter_entry(|entry| !is_litter(entry)) {
        let entry = entry?;
        if entry.file_type().is_file() {
            let name = entry.path().strip_prefix(source).unwrap_or(entry.path());
            digest = xxh3_64_with_seed(name.as_os_str().as_bytes(), digest);
            digest = digest_of_file(entry.path(), digest)?;
        }
    }
    Ok(digest)
}

/// The programs and libraries of a process.
fn mapped_code(process: u32) -> io::Result<Vec<PathBuf>> {
    Ok(code_in(&fs::read(format!("/proc/{process}/maps"))?))
}

/// Code that a JIT has written is anonymous or shared, or else lies in a mapping of `/dev/zero`,
/// which could be read for ever.
fn code_in(maps: &[u8]) -> Vec<PathBuf> {
    let file_of = |line: &[u8]| {
        let permissions = line.split(|&byte| byte == b' ').nth(1)?;
        let start = line.iter().position(|&byte| byte == b'/')?;
        permissions.ends_with(b"xp").then(|| PathBuf::from(OsStr::from_bytes(&line[start..])))
    };
    let is_device = |file: &Path| file.metadata().is_ok_and(|metadata| !metadata.is_file());
    let files = maps.split(|&byte| byte == b'\n').filter_map(file_of);
    files.filter(|file| !is_device(file)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_source_changes_with_its_names_and_bytes_and_not_with_its_place_or_litter() {
        let digest = |files: &[(&str, &str)]| {
            let folder = tempfile::tempdir().unwrap();
            for (name, text) in files {
                crate::campaign::write_atomically(&folder.path().join(name), text).unwrap();
            }
            digest_of_source(folder.path()).unwrap()
        };
        let plain = digest(&[("jit/emit.py", "1")]);
        assert_eq!(plain, digest(&[("jit/emit.py", "1"), ("jit/emit.pyc", "2"), (".git/x", "3")]));
        assert_ne!(plain, digest(&[("jit/emit.py", "2")]));
        assert_ne!(plain, digest(&[("jit/other.py", "1")]));
        assert_ne!(plain, digest(&[("jit/emit.py", "1"), ("jit/empty.py", "")]));
    }

    #[test]
    fn a_library_is_code_even_if_it_is_gone_and_what_a_jit_has_written_is_not() {
        let maps = b"1000-2000 r-xp 0 08:01 7 /opt/my jit.so (deleted)\n\
                     2000-3000 r--p 0 08:01 8 /opt/data\n\
                     3000-4000 rwxp 0 00:00 0\n\
                     4000-5000 r-xs 0 00:01 9 /memfd:code (deleted)\n\
                     5000-6000 rwxp 0 00:05 4 /dev/zero\n";
        assert_eq!(code_in(maps), [Path::new("/opt/my jit.so (deleted)")]);
    }

    #[test]
    fn only_a_library_that_is_both_temporary_and_removed_is_scratch() {
        let temporary = std::env::temp_dir().canonicalize().unwrap();
        assert!(is_scratch(&temporary.join("a/glue.so (deleted)")));
        assert!(!is_scratch(&temporary.join("a/glue.so")));
        assert!(!is_scratch(Path::new("/opt/jit/libjit.so (deleted)")));
    }

    #[test]
    fn a_build_that_cannot_be_read_whole_is_like_no_other() {
        for sources in [None, Some(vec!["/no/such/file".into()])] {
            let build = || Build::of_this_process(String::new(), sources.clone());
            assert!(build().doubt.is_some());
            assert_ne!(build().id, build().id);
        }
    }
}
