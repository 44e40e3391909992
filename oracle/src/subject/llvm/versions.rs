//! Finds the library for a version of LLVM: the user's own, or an installed one.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::sync::{LazyLock, Mutex, PoisonError};

use super::library::Library;
use crate::subject::Choice;

/// Names a library of the user's. It stands for its own major version, which becomes the default.
const LIBRARY_VARIABLE: &str = "SIDEXIT_LLVM_LIBRARY";

/// The versions that we look for, the newest first.
const KNOWN: [u32; 3] = [22, 19, 14];

type Found = Result<&'static Library, String>;

static NAMED: LazyLock<Option<Found>> = LazyLock::new(|| {
    let path = std::env::var_os(LIBRARY_VARIABLE).filter(|path| !path.is_empty())?;
    Some(match Library::open(&path) {
        Ok(library) => Ok(Box::leak(Box::new(library))),
        Err(cause) => Err(format!("cannot load {}: {cause}", path.display())),
    })
});

static INSTALLED: Mutex<BTreeMap<u32, Found>> = Mutex::new(BTreeMap::new());

/// The default comes first, and it alone is drawn.
static VALUES: LazyLock<Vec<(&str, usize)>> = LazyLock::new(|| {
    let default = match &*NAMED {
        Some(Ok(library)) => Some(library.version),
        _ => KNOWN.into_iter().find(|&version| library(version).is_ok()),
    };
    let default = default.unwrap_or(KNOWN[0]);
    let name = |version: u32| &*version.to_string().leak();
    let others = KNOWN.into_iter().filter(|&version| version != default);
    let mut values = vec![(name(default), 1)];
    values.extend(others.map(|version| (name(version), 0)));
    values
});

/// The option `version`. This loads the default library.
pub(super) fn choice() -> Choice {
    Choice { name: Choice::VERSION, values: &VALUES }
}

/// The error reads on from the subject's name.
pub(super) fn library(version: u32) -> Found {
    match &*NAMED {
        Some(Err(cause)) => return Err(cause.clone()),
        Some(Ok(library)) if library.version == version => return Ok(library),
        _ => {}
    }
    let mut installed = INSTALLED.lock().unwrap_or_else(PoisonError::into_inner);
    installed.entry(version).or_insert_with(|| open_installed(version)).clone()
}

fn open_installed(version: u32) -> Found {
    // The library changed its name in version 18.
    let name = match version {
        ..18 => format!("libLLVM-{version}.so.1"),
        _ => format!("libLLVM.so.{version}.1"),
    };
    match Library::open(OsStr::new(&name)) {
        Ok(library) => Ok(Box::leak(Box::new(library))),
        Err(cause) => Err(format!(
            "needs LLVM {version}: install the package libllvm{version}, or name a library with \
             --llvm-library ({cause})"
        )),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_missing_version_names_its_package() {
        let cause = super::library(999).err().expect("there is no such version");
        assert!(cause.contains("install the package libllvm999"), "{cause}");
    }

    #[test]
    fn each_library_knows_its_version() {
        for version in super::KNOWN {
            assert_eq!(super::library(version).map(|library| library.version), Ok(version));
        }
    }
}
