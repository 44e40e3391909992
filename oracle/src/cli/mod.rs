//! The `sidexit` command.

mod args;
mod cases;
mod fuzz;
mod import;
mod planted;

use std::io::{IsTerminal, Write};
use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;
use serde_json::{Value, json};
use sidexit_ir::Target;
use sidexit_ir::faults::CATALOGUE;
use tracing_subscriber::EnvFilter;
use tracing_subscriber::fmt::format::FmtSpan;

use crate::campaign::worker::{Customize, serve};
use crate::corpus::{Corpus, Mutator};
use crate::{Config, Generator, Harness, campaign, report};
use args::{Cli, Command, Import};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Status {
    Agreed = 0,
    Finding = 1,
    BadInput = 2,
}

/// What a command has to say, for people and for programs.
struct Output {
    status: Status,
    text: String,
    json: Value,
}

impl Output {
    fn ok(text: String, json: Value) -> Output {
        Output { status: Status::Agreed, text, json }
    }
}

/// Runs the command line of this process. `customize` may change each harness, say to add a
/// [subject](crate::subject) or put another allocator under test. Workers are this same program, so call it first thing in `main`.
pub fn main(customize: Customize) -> ExitCode {
    let Cli { command, json } = Cli::try_parse().unwrap_or_else(|error| {
        if error.use_stderr() && std::env::args_os().any(|arg| arg == "--json") {
            _ = writeln!(std::io::stdout(), "{:#}", json!({ "error": error.to_string() }));
        }
        error.exit()
    });
    if std::env::var_os("RUST_LOG").is_some() {
        let log = tracing_subscriber::fmt()
            .with_env_filter(EnvFilter::from_default_env())
            .with_span_events(FmtSpan::CLOSE);
        log.with_ansi(std::io::stderr().is_terminal()).with_writer(std::io::stderr).init();
    }
    let output = execute(command, customize).unwrap_or_else(|error| {
        note(&format!("error: {error:#}"));
        Output {
            status: Status::BadInput,
            text: String::new(),
            json: json!({ "error": format!("{error:#}") }),
        }
    });
    let text = if json { format!("{:#}\n", output.json) } else { output.text };
    match std::io::stdout().write_all(text.as_bytes()).and_then(|()| std::io::stdout().flush()) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => {
            note(&format!("error: cannot write the output: {error}"));
            ExitCode::from(Status::BadInput as u8)
        }
        _ => ExitCode::from(output.status as u8),
    }
}

/// Writes a line to stderr, if that is still there.
fn note(line: &str) {
    _ = writeln!(std::io::stderr(), "{line}");
}

fn execute(command: Command, customize: Customize) -> Result<Output> {
    match command {
        Command::Fuzz(args) => fuzz::fuzz(&args),
        Command::Run { paths, checking } => cases::run(&paths, checking.config()),
        Command::Min { file, out, checking } => cases::min(&file, out, checking.config()),
        Command::Show { file, stage, checking } => cases::show(&file, stage, checking.config()),
        Command::Explain { file, checking } => cases::explain(&file, checking.config()),
        Command::Promote { finding, dir, name } => cases::promote(&finding, &dir, name),
        Command::Gen { seed, index, ops, corpus, aiming } => {
            let mut harness = Harness::new(aiming.config())?;
            customize(&mut harness);
            let aim = harness.aim().map_err(anyhow::Error::msg)?;
            let mut case = match corpus {
                Some(folder) => {
                    Mutator::new(Corpus::load(&folder, Config::default().max_steps)?, aim)
                        .numbered(seed, index)
                }
                None => Generator::aimed(aim).numbered(seed, index, ops.map(|ops| ops as usize)),
            };
            case.renumber();
            let text = case.to_string();
            Ok(Output::ok(
                text.clone(),
                json!({ "seed": seed, "index": index, "ops": case.op_count(), "text": text }),
            ))
        }
        Command::Faults => {
            let text = CATALOGUE
                .iter()
                .map(|fault| {
                    format!(
                        "{:24} {:8} {:8} {}\n",
                        fault.name,
                        fault.stage,
                        fault.target.map_or("both", Target::name),
                        fault.about
                    )
                })
                .collect();
            Ok(Output::ok(
                text,
                CATALOGUE
                    .iter()
                    .map(|fault| json!({ "name": fault.name, "stage": fault.stage, "target": fault.target.map(Target::name), "about": fault.about }))
                    .collect(),
            ))
        }
        Command::Import(Import::Pypy { log, out }) => import::pypy(&log, &out),
        Command::Report { dir } => {
            let path = dir.join("report.html");
            campaign::write_atomically(&path, &report::page(&dir, &campaign::read_state(&dir)?))?;
            Ok(Output::ok(
                format!("{}\n", path.display()),
                json!({ "path": path.to_string_lossy() }),
            ))
        }
        Command::Merge { dirs, out } => Ok(Output {
            status: Status::Agreed,
            ..fuzz::summary(&out, &campaign::merge(&dirs, &out)?)
        }),
        Command::Worker { config } => {
            serve(&config, customize).map(|()| Output::ok(String::new(), Value::Null))
        }
    }
}
