//! The options that say how cases are checked, and the workers and the adapter that they start.

use std::path::PathBuf;

use anyhow::{bail, ensure};
use clap::Args;
use clap::builder::{PathBufValueParser, PossibleValuesParser, TypedValueParser};
use sidexit_ir::Target;
use sidexit_ir::faults::CATALOGUE;

use super::output::note;
use crate::campaign::worker::Crew;
use crate::harness::Config;
use crate::subject::{Adapter, NONE_NAME};

pub(super) const LLVM_LIBRARY: &str = "SIDEXIT_LLVM_LIBRARY";

/// What cases are compiled by, and for.
#[derive(Debug, Args)]
pub(super) struct Aiming {
    /// The instruction set [default: the case's; for new cases, this CPU's]
    #[arg(long, value_parser = target())]
    target: Option<Target>,
    /// The compiler under test: sidexit, cranelift or llvm; for `run` also none, which is the
    /// interpreter alone [default: the case's; for new cases, sidexit]
    #[arg(long, value_name = "NAME")]
    subject: Option<String>,
    /// The compiler under test is this program, which speaks the protocol of docs/protocol.md
    #[arg(long, value_name = "PROGRAM ARGS")]
    subject_cmd: Option<String>,
    /// Fix an option of the subject that varies by case, such as allocator=ion; may be repeated
    #[arg(long, value_name = "NAME=VALUE", value_parser = option)]
    option: Vec<(String, String)>,
}

impl Aiming {
    pub fn config(&self) -> Config {
        let options = self.option.iter().cloned().collect();
        Config { target: self.target, subject: self.subject.clone(), options, ..Config::default() }
    }

    /// Greets the program that `--subject-cmd` names, if any, and makes it the subject of `config`.
    pub fn adapter(&self, config: &mut Config) -> anyhow::Result<Option<Adapter>> {
        let Some(command) = &self.subject_cmd else { return Ok(None) };
        let adapter = greet(command)?;
        let name = adapter.name();
        if let Some(other) = self.subject.as_ref().filter(|&subject| subject != name) {
            bail!("--subject-cmd starts the subject {name}, and not {other}; leave out --subject");
        }
        config.subject = Some(name.into());
        config.has_adapter = true;
        Ok(Some(adapter))
    }

    pub fn require_compiler(&self) -> anyhow::Result<()> {
        ensure!(
            self.subject.as_deref() != Some(NONE_NAME),
            "--subject {NONE_NAME} compiles nothing, so only `sidexit run` takes it"
        );
        Ok(())
    }
}

#[derive(Debug, Args)]
pub(super) struct Checking {
    /// Switch on a planted fault; may be repeated
    #[arg(long, value_name = "NAME", value_parser = fault)]
    fault: Vec<String>,
    /// Leave the allocation verifier off
    #[arg(long)]
    no_verify: bool,
    /// A run that takes the interpreter more steps makes its case invalid
    #[arg(long, value_name = "N", default_value_t = Config::default().max_steps)]
    #[arg(value_parser = clap::value_parser!(u64).range(1..1 << 48))]
    max_steps: u64,
    #[command(flatten)]
    aiming: Aiming,
    /// Load this build of LLVM's shared library [default: $SIDEXIT_LLVM_LIBRARY, or the system's]
    #[arg(long, value_name = "FILE", value_parser = library())]
    pub llvm_library: Option<PathBuf>,
}

impl Checking {
    pub fn crew(&self) -> anyhow::Result<Crew> {
        let library = self.llvm_library.iter().map(|path| (LLVM_LIBRARY, path.into()));
        let mut crew = Crew::new(self.config(), library.collect());
        crew.adapter = self.aiming.adapter(&mut crew.config)?;
        Ok(crew)
    }

    pub fn subject_cmd(&self) -> Option<&str> {
        self.aiming.subject_cmd.as_deref()
    }

    /// For a command that has no use for the interpreter alone.
    pub fn compiling_crew(&self) -> anyhow::Result<Crew> {
        self.aiming.require_compiler()?;
        self.crew()
    }

    fn config(&self) -> Config {
        let mut faults = self.fault.clone();
        faults.sort();
        faults.dedup();
        Config {
            faults,
            verify: !self.no_verify,
            max_steps: self.max_steps,
            ..self.aiming.config()
        }
    }
}

/// Starts the program that a `--subject-cmd` names, and shows what it prepares.
pub(super) fn greet(command: &str) -> anyhow::Result<Adapter> {
    let mut hear = |text: &str| note(&format!("the adapter is preparing: {text}"));
    Adapter::greet(command, &mut hear).map_err(anyhow::Error::msg)
}

pub(super) fn target() -> impl TypedValueParser<Value = Target> {
    PossibleValuesParser::new(Target::EVERY.iter().map(|target| target.name()))
        .map(|name| Target::named(&name).expect("it is listed"))
}

/// A file here is made absolute. The loader looks for any other name along its own paths.
pub(super) fn library() -> impl TypedValueParser<Value = PathBuf> {
    PathBufValueParser::new().map(|path| path.canonicalize().unwrap_or(path))
}

pub(super) fn option(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=')
        .map(|(name, value)| (name.into(), value.into()))
        .ok_or("expected NAME=VALUE")
}

fn fault(name: &str) -> Result<String, &'static str> {
    CATALOGUE
        .iter()
        .any(|fault| fault.name == name)
        .then(|| name.into())
        .ok_or("no such fault; `sidexit faults` lists them")
}
