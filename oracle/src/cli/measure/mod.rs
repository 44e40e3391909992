//! The `measure` command: code size, spills and compile time, for several compilers side by side.

mod comparison;
mod contenders;
mod json;
mod text;

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Args;
use sidexit_ir::Target;

use super::checking::{library, option, target};
use super::output::{Output, Status, note};
use crate::corpus::input;
use crate::harness::{Config, Measured, Method};
use crate::verdict::Verdict;
use comparison::{Comparison, Outcome, Ranking, Row};
use contenders::Contender;

#[derive(Debug, Args)]
pub(super) struct Measure {
    /// Files or folders of cases
    #[arg(required = true)]
    paths: Vec<PathBuf>,
    /// A compiler: sidexit, cranelift or llvm; may be repeated or list several [default: sidexit]
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    subject: Vec<String>,
    /// A compiler in another process, as in docs/protocol.md; may be repeated
    #[arg(long, value_name = "PROGRAM ARGS")]
    subject_cmd: Vec<String>,
    /// Measure each subject that has this option with each of its values; may be repeated
    #[arg(long, value_name = "NAME=VALUE,...", value_parser = option)]
    option: Vec<(String, String)>,
    /// An instruction set; may be repeated or list several [default: each case's]
    #[arg(long, value_parser = target(), value_delimiter = ',')]
    target: Vec<Target>,
    /// What the cases that differ most are chosen by
    #[arg(long, value_enum, default_value_t = Ranking::Spills)]
    by: Ranking,
    /// How many of those to list
    #[arg(long, value_name = "N", default_value_t = 5)]
    top: usize,
    /// Compile each case so many times, and take the least time
    #[arg(long, value_name = "N", default_value_t = 3)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=1000))]
    repeat: u32,
    /// Heed each case's `set` lines, such as its registers and options [default: only its target]
    #[arg(long)]
    keep_settings: bool,
    /// A run that takes the interpreter more steps makes its case invalid
    #[arg(long, value_name = "N", default_value_t = Config::default().max_steps)]
    #[arg(value_parser = clap::value_parser!(u64).range(1..1 << 48))]
    max_steps: u64,
    /// Load this build of LLVM's shared library [default: $SIDEXIT_LLVM_LIBRARY, or the system's]
    #[arg(long, value_name = "FILE", value_parser = library())]
    llvm_library: Option<PathBuf>,
}

/// A case that parses.
struct Input {
    path: PathBuf,
    text: String,
    target: Target,
}

pub(super) fn measure(args: &Measure) -> Result<Output> {
    let mut inputs = Vec::new();
    for path in &args.paths {
        for path in input::expand(path)? {
            let source = input::read(&path)?;
            let target = source.case.settings.options.target;
            inputs.push(Input { path, text: source.text, target });
        }
    }
    let contenders = contenders::of(args, &inputs)?;

    let method = Method { repeats: args.repeat, keeps_settings: args.keep_settings };
    let row = |input: &Input| Row { path: input.path.clone(), outcomes: Vec::new() };
    let mut rows: Vec<Row> = inputs.iter().map(row).collect();
    for contender in &contenders {
        note(&format!("measuring {}", contender.label));
        for (row, outcome) in rows.iter_mut().zip(outcomes(contender, &inputs, method)?) {
            row.outcomes.push(outcome);
        }
    }

    let comparison = Comparison::new(&contenders, &rows);
    let has_finding = rows.iter().flat_map(|row| &row.outcomes).any(Outcome::is_finding);
    let text = text::report(&comparison, args.by, args.top);
    ensure!(has_finding || !comparison.compared.is_empty(), "{}", text.trim_end());
    let status = if has_finding { Status::Finding } else { Status::Agreed };
    Ok(Output { status, text, json: json::report(&comparison, args.by, args.top) })
}

fn outcomes(contender: &Contender, inputs: &[Input], method: Method) -> Result<Vec<Outcome>> {
    let mut worker = contender.crew.worker();
    let mut outcomes = Vec::new();
    for Input { path, text, .. } in inputs {
        outcomes.push(match worker.measure(text, method)? {
            Measured::Figures(figures) => Outcome::Measured(figures),
            Measured::Failed(Verdict::Finding(finding)) => {
                // Wild code may have damaged the worker.
                worker.restart();
                Outcome::Finding(input::located(path, text, finding.line, &finding.message))
            }
            Measured::Failed(Verdict::Invalid { line, cause }) => {
                Outcome::Invalid(input::located(path, text, line, &cause))
            }
            Measured::Failed(Verdict::Agreed) => unreachable!("agreement is no failure"),
        });
    }
    Ok(outcomes)
}
