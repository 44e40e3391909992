//! A corpus: a folder of cases, whose mutants stand in for generated cases.
//!
//! Each file is first cut down to what the subject supports.
//! A mutant is a [slice] of one file, changed by [edits] and by [splices](splice) from other files.
//! The interpreter [rehearses](rehearse) it after each change, and one that breaks a rule is
//! undone.

mod edits;
mod fail_args;
pub(crate) mod input;
mod mutate;
mod rehearse;
mod scope;
mod slice;
mod source;
mod splice;
mod survey;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use sidexit_ir::case::Case;

use crate::witness::interpreter::{Interpreter, Limits};
use mutate::Mutator;
pub(crate) use source::CaseSource;
use survey::Survey;

#[derive(Debug)]
struct File {
    path: PathBuf,
    bytes: Vec<u8>,
    digest: u64,
}

/// The files are in the order of their digests and have no repeats, so only their content matters.
#[derive(Debug)]
pub(crate) struct Corpus {
    files: Vec<File>,
}

/// FNV-1a, which no release of a library can change.
fn digest(bytes: impl Iterator<Item = u8>) -> u64 {
    bytes.fold(0xcbf2_9ce4_8422_2325, |sum, byte| {
        (sum ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)
    })
}

impl File {
    fn read(path: PathBuf) -> Result<File> {
        let bytes = input::read_bytes(&path)?;
        Ok(File { digest: digest(bytes.iter().copied()), path, bytes })
    }

    /// Gives the number of its runs.
    fn check(&self, max_steps: u64) -> Result<usize> {
        let input::Source { text, case } = input::parse(&self.path, &self.bytes)?;
        let limits = Limits { max_steps, portable: false };
        if let Err(run) = Interpreter::default().play(&case, limits, &mut (), None) {
            return Err(input::invalid(&self.path, &text, run.error.line.0, &run.error.cause));
        }
        Ok(case.runs().count())
    }

    fn case(&self) -> Case {
        input::parse(&self.path, &self.bytes).expect("it was checked").case
    }
}

impl Corpus {
    fn read(folder: &Path) -> Result<Vec<File>> {
        input::expand(folder)?.into_iter().map(File::read).collect()
    }

    fn of(mut files: Vec<File>) -> Corpus {
        files.sort_by_key(|file| file.digest);
        files.dedup_by_key(|file| file.digest);
        Corpus { files }
    }

    /// Reads every case below `folder`, and checks that it is valid.
    pub fn load(folder: &Path, max_steps: u64) -> Result<Corpus> {
        let files = Corpus::read(folder)?;
        let runs = files.iter().map(|file| file.check(max_steps)).sum::<Result<usize>>()?;
        ensure!(runs > 0, "{} holds no case with a run", folder.display());
        let corpus = Corpus::of(files);
        ensure!(
            corpus.files.iter().any(|file| !Survey::of(file.case()).tickets.is_empty()),
            "each run in {} takes over {} steps or depends on where a buffer lies",
            folder.display(),
            rehearse::LIMITS.max_steps
        );
        Ok(corpus)
    }

    /// Reads again a corpus that was loaded with this digest. It parses nothing until that is
    /// needed.
    pub fn reopen(folder: &Path, digest: &str) -> Result<Corpus> {
        let changed = || {
            format!(
                "the corpus {} has changed under the campaign; restore it to resume",
                folder.display()
            )
        };
        let corpus = Corpus::of(Corpus::read(folder).with_context(changed)?);
        ensure!(corpus.digest() == digest, changed());
        Ok(corpus)
    }

    pub fn digest(&self) -> String {
        format!("{:016x}", digest(self.files.iter().flat_map(|file| file.digest.to_le_bytes())))
    }
}
