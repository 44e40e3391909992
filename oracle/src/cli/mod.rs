//! The `sidexit` command.

mod args;
mod cases;
mod check_subject;
mod checking;
mod export;
mod fuzz;
mod generate;
mod import;
mod measure;
mod min;
mod output;
mod planted;
mod replay;
mod signals;
mod summary;
mod test_program;

use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::os::fd::AsFd;
use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;
use serde_json::{Value, json};
use tracing_subscriber::EnvFilter;
use tracing_subscriber::fmt::format::FmtSpan;

use crate::campaign::worker::serve;
use crate::campaign::{self, Customize};
use crate::{paths, report};
use args::{Cli, Command, Import};
use output::{Output, Status, note};

/// Runs the command line of this process. `customize` may change each harness, say to add a
/// [subject](crate::subject) or put another allocator under test. Workers are this same program,
/// so call it first thing in `main`.
pub fn main(customize: Customize) -> ExitCode {
    let Cli { command, json } = Cli::try_parse().unwrap_or_else(|error| {
        if error.use_stderr() && std::env::args_os().any(|arg| arg == "--json") {
            _ = writeln!(io::stdout(), "{:#}", json!({ "error": error.to_string() }));
        }
        error.exit()
    });
    signals::survive_the_file_size_limit();
    if std::env::var_os("RUST_LOG").is_some() {
        start_log();
    }
    let output = execute(command, customize).unwrap_or_else(|error| {
        note(&format!("error: {error:#}"));
        let json = json!({ "error": format!("{error:#}") });
        Output { status: Status::BadInput, text: String::new(), json }
    });
    let bytes = if json {
        paths::as_json(&format!("{:#}\n", output.json))
    } else {
        paths::as_bytes(&output.text)
    };
    let mut stdout = io::stdout();
    match stdout.write_all(&bytes).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            note(&format!("error: cannot write the output: {error}"));
            ExitCode::from(Status::BadInput as u8)
        }
        _ => ExitCode::from(output.status as u8),
    }
}

/// The log has a copy of stderr, since a worker gives the original over to its subject.
fn start_log() {
    let Ok(stderr) = io::stderr().as_fd().try_clone_to_owned() else { return };
    tracing_subscriber::fmt()
        .with_env_filter(EnvFilter::from_default_env())
        .with_span_events(FmtSpan::CLOSE)
        .with_ansi(stderr.is_terminal())
        // Its complaint about a closed pipe would go to that pipe, and panic.
        .log_internal_errors(false)
        .with_writer(File::from(stderr))
        .init();
}

fn execute(command: Command, customize: Customize) -> Result<Output> {
    match command {
        Command::Fuzz(args) => fuzz::fuzz(&args),
        Command::Run { paths, results, checking } => {
            replay::run(&paths, results, &checking.crew()?)
        }
        Command::Measure(args) => measure::measure(&args),
        Command::Min(args) => min::min(&args),
        Command::Show { file, stage, checking } => {
            cases::show(&file, stage, &checking.compiling_crew()?)
        }
        Command::Explain { file, checking } => cases::explain(&file, &checking.compiling_crew()?),
        Command::Export { file, out, checking } => {
            export::export(&file, &out, &checking.compiling_crew()?)
        }
        Command::Promote { finding, dir, name } => cases::promote(&finding, &dir, name),
        Command::Gen(args) => generate::generate(&args, customize),
        Command::CheckSubject { checking } => check_subject::check_subject(&checking, customize),
        Command::Faults => Ok(planted::list()),
        Command::Import(Import::Pypy { log, out }) => import::pypy(&log, &out),
        Command::Report { dir } => write_report(&dir),
        Command::Merge { dirs, out } => Ok(summary::of_merge(&out, &campaign::merge(&dirs, &out)?)),
        Command::Keep { parent, words } => crate::subject::keep(parent, &words),
        Command::Worker { config, adapter } => {
            serve(&config, &adapter, customize)?;
            Ok(Output::ok(String::new(), Value::Null))
        }
    }
}

fn write_report(dir: &Path) -> Result<Output> {
    let state = campaign::read_state(dir)?;
    let path = dir.join("report.html");
    campaign::write_atomically(&path, &report::page(dir, &state))?;
    Ok(Output::wrote(&path))
}
