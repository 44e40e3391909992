//! Turns a finding into a reproducer that a compiler's maintainers can run without sidexit.
//!
//! A [`Scene`] is all that the failing step needs. For another compiler, its functions become that
//! compiler's own input. If their code is wrong, a [`driver`] runs it and prints a [`transcript`],
//! which `run.sh` compares with the interpreter's. For our own back end there is a Rust test.
//!
//! Nothing here runs the compiler under test, so a crash or a hang can be exported too.

mod assembly;
mod clif;
mod driver;
mod needs;
mod own;
mod report;
mod scene;
mod script;
mod transcript;

use anyhow::{Result, bail, ensure};
use serde::{Deserialize, Serialize};
use sidexit_ir::case::Case;

use crate::harness::Config;
use crate::subject::Source;
use crate::verdict::{Finding, Symptom, Witness};
pub(crate) use report::{Observed, REPORT, SIGNATURE};
use scene::Scene;
pub(crate) use script::SCRIPT;

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct File {
    pub name: String,
    pub text: String,
}

impl File {
    fn new(name: &str, text: impl Into<String>) -> File {
        File { name: name.into(), text: text.into() }
    }
}

/// The files of a reproducer, and what its report says of them.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Reproducer {
    /// The first is the compiler's input, or the test.
    pub files: Vec<File>,
    /// Whether `run.sh` has nothing to build but the case, and so is worth trying at once.
    pub is_quick: bool,
    /// With its version.
    compiler: String,
    target: String,
    command: String,
    /// How to run `run.sh` on another version.
    variation: String,
    /// `None` if the compiler fails before there is code to run.
    run: Option<RunText>,
}

/// The failing run, for people.
#[derive(Debug, Serialize, Deserialize)]
struct RunText {
    input: String,
    expected: String,
}

/// Whether the finding is about code that ran, rather than a compile that failed.
pub(crate) fn needs_running(finding: &Finding) -> bool {
    finding.symptom.shows_in_the_code()
}

/// `config` has been imposed on `case`, and checking it gave `finding`.
pub(crate) fn reproducer(case: &Case, finding: &Finding, config: &Config) -> Result<Reproducer> {
    if finding.symptom == Symptom::UnmetExpectation {
        bail!("the code agrees with the interpreter, so it is the expectation that is wrong");
    }
    ensure!(
        !finding.machines.contains(&(Witness::Native, true)),
        "the code gives the right results on the CPU, and only Unicorn objects to it"
    );
    ensure!(
        !config.has_adapter,
        "sidexit cannot write the input of a compiler behind an adapter; `sidexit explain` prints \
         the adapter's own listing of it, or else the requests that it was sent"
    );
    let mut case = case.clone();
    // A death does not say which step it came in.
    if finding.symptom != Symptom::WorkerDied {
        case.steps.truncate(finding.step + 1);
    }
    case.settings.options.verify = config.verify;
    if needs_running(finding) {
        needs::check(&case)?;
    }
    match case.settings.subject {
        None => own::reproducer(&case, finding, config),
        Some(_) => of_scene(&Scene::new(&case, finding, config.max_steps)?),
    }
}

fn of_scene(scene: &Scene) -> Result<Reproducer> {
    let mut reproducer = Reproducer {
        files: Vec::new(),
        is_quick: false,
        compiler: String::new(),
        target: scene.target.to_string(),
        command: String::new(),
        variation: String::new(),
        run: None,
    };
    match &scene.source {
        Source::Llvm { version, flags, module } => {
            reproducer.is_quick = true;
            reproducer.compiler = format!("LLVM {version}");
            reproducer.command = format!("llc-{version} {flags} bug.ll");
            reproducer.variation = "LLC=path/to/llc ./run.sh".into();
            reproducer.files.push(File::new("bug.ll", module));
        }
        Source::Cranelift { version, header, signature, functions } => {
            let test = clif::test(scene, header, signature, functions);
            reproducer.compiler = format!("Cranelift {version}");
            reproducer.command = "clif-util test bug.clif".into();
            reproducer.variation = "CRANELIFT=VERSION ./run.sh".into();
            reproducer.files.push(File::new("bug.clif", test));
            reproducer.files.push(File::new("compile_clif.rs", clif::COMPILER));
        }
    }
    if let Some(run) = &scene.run {
        let expected = transcript::expected(run)?;
        reproducer.files.push(File::new("driver.ll", driver::module(scene.target, run)));
        reproducer.files.push(File::new("expected.txt", &expected));
        reproducer.run = Some(RunText { input: transcript::input(run)?, expected });
    }
    reproducer.files.push(script::for_scene(scene));
    Ok(reproducer)
}
