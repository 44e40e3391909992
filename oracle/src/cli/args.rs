//! The command line's grammar and help.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::num::NonZeroU16;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Parser, Subcommand};

use super::checking::{Aiming, Checking};
use super::measure::Measure;
use crate::blame::Listing;
use crate::campaign::Shard;
use crate::harness::Config;

/// Fuzzes a JIT back end against an interpreter, the CPU and Unicorn.
#[derive(Debug, Parser)]
#[command(
    name = "sidexit",
    version,
    after_help = "\
Examples:
  sidexit fuzz --time 60                     a one-minute campaign
  sidexit fuzz --fault nan-parity --first    plant a bug, find it and minimize it
  sidexit fuzz --subject llvm --time 600     fuzz the newest LLVM that is installed
  sidexit run regressions                    replay a folder of cases
  sidexit explain finding.trace              see which stage is to blame

Exit status: 0 all agree; 1 a finding or an unmet expectation; 2 bad input or usage.
Set RUST_LOG=debug to see each stage's span."
)]
pub(super) struct Cli {
    #[command(subcommand)]
    pub command: Command,
    /// Print one JSON document; progress goes to stderr
    #[arg(long, global = true)]
    pub json: bool,
}

#[derive(Debug, Subcommand)]
pub(super) enum Command {
    /// Run a campaign
    #[command(after_help = "\
Examples:
  sidexit fuzz --time 3600 --out week        run for an hour; the same --out resumes
  sidexit fuzz --seed 7 --cases 1000000 --shard 0/4 --out part0
  sidexit fuzz --time 600 --corpus imported  mutate the cases in a folder
  sidexit fuzz --time 60 --focus int_mod,w   aim at one lowering
  sidexit fuzz --time 600 --target aarch64   in Unicorn, on any host
  sidexit fuzz --time 600 --subject cranelift
  sidexit fuzz --time 600 --subject-cmd subjects/asmjit/run
  sidexit fuzz --time 600 --subject llvm --target riscv64 --option version=19
  sidexit fuzz --time 600 --subject llvm --known upstream    fail on new bugs alone
  sidexit fuzz --fault stale-flags --first")]
    Fuzz(Fuzz),
    /// Replay files or folders of cases on every witness
    #[command(after_help = "\
Examples:
  sidexit run regressions my.trace
  sidexit run my.trace --results             print what each run gives
  sidexit run my.trace --subject none        on the interpreter alone")]
    Run {
        #[arg(required = true)]
        paths: Vec<PathBuf>,
        /// Print the exit and the values of each run, as the interpreter has them
        #[arg(short = 'v', long, visible_alias = "verbose")]
        results: bool,
        #[command(flatten)]
        checking: Checking,
    },
    /// Minimize a failing case, or a libFuzzer crash file
    #[command(after_help = "\
Examples:
  sidexit min big.trace -o small.trace
  sidexit min fuzz_targets/artifacts/differential/crash-1f0c
  sidexit min big.trace --test './still-wrong.sh -O2'

Ctrl-C writes the smallest case so far.")]
    Min(Min),
    /// Print one generated case, or write many
    #[command(after_help = "\
Examples:
  sidexit gen --seed 7 --index 1234    the case that a campaign calls 1234
  sidexit gen --seed 7 --count 1000 --out cases --expect")]
    Gen(Gen),
    /// Print what a stage of the back end makes of a case
    #[command(after_help = "Example:\n  sidexit show my.trace --stage alloc")]
    Show {
        file: PathBuf,
        #[arg(long)]
        stage: Listing,
        #[command(flatten)]
        checking: Checking,
    },
    /// Say where the witnesses part, and which stage is to blame
    #[command(after_help = "Example:\n  sidexit explain finding.trace --fault cdq-for-cqo")]
    Explain {
        file: PathBuf,
        #[command(flatten)]
        checking: Checking,
    },
    /// Write a reproducer of a finding that needs no sidexit, to send to a compiler's maintainers
    #[command(after_help = "\
Example:
  sidexit export finding.trace --out bug
  bug/run.sh                 exits 1 while the bug is there, 0 once it is gone, 2 without a tool
  LLC=llc-22 bug/run.sh      tries another LLVM")]
    Export {
        file: PathBuf,
        /// The folder for the compiler's input, a driver, run.sh and report.md
        #[arg(long, value_name = "DIR")]
        out: PathBuf,
        #[command(flatten)]
        checking: Checking,
    },
    /// Try a new subject one op at a time, and say what fails first
    #[command(after_help = "\
Example:
  sidexit check-subject --subject-cmd subjects/minimal/run

docs/protocol.md says what such a program must do.")]
    CheckSubject {
        #[command(flatten)]
        checking: Checking,
    },
    /// List the planted faults
    Faults,
    /// Compare code bytes, spills and compile time of subjects or options, over any cases
    #[command(after_help = "\
Examples:
  sidexit measure cases --option allocator=linear_scan,ion,fastalloc
  sidexit measure cases --subject sidexit --subject cranelift --subject llvm
  sidexit measure cases --subject llvm --option opt_level=0,2 --by bytes --json

docs/measure.md says how spills are counted.")]
    Measure(Measure),
    /// Add a finding to the regressions, with the interpreter's results as expectations
    #[command(after_help = "\
Example:
  sidexit promote week/findings/select-5c1d22aa.trace --name folded-load-past-call")]
    Promote {
        finding: PathBuf,
        /// The folder of regressions
        #[arg(long, default_value = "regressions")]
        dir: PathBuf,
        /// The new file's name, without .trace [default: the finding's]
        #[arg(long)]
        name: Option<OsString>,
    },
    /// Make cases from the traces of a real JIT
    #[command(subcommand)]
    Import(Import),
    /// Write DIR/report.html
    Report { dir: PathBuf },
    /// Join the folders of shards, or of campaigns with other seeds
    #[command(after_help = "Example:\n  sidexit merge part0 part1 part2 part3 --out all")]
    Merge {
        #[arg(required = true)]
        dirs: Vec<PathBuf>,
        #[arg(long)]
        out: PathBuf,
    },
    #[command(hide = true)]
    Worker { config: String, adapter: Vec<String> },
    #[command(hide = true)]
    Keep {
        parent: u32,
        #[arg(required = true)]
        words: Vec<String>,
    },
}

#[derive(Debug, Subcommand)]
pub(super) enum Import {
    /// One case for each loop in a PyPy log, with its bridges and all that they jump to or call
    #[command(after_help = "\
Example:
  PYPYLOG=jit-log-opt:run.log pypy3 program.py
  sidexit import pypy run.log --out cases
  sidexit run cases
  sidexit fuzz --corpus cases")]
    Pypy {
        log: PathBuf,
        /// The folder for the cases, which are named after the log
        #[arg(long, value_name = "DIR")]
        out: PathBuf,
    },
}

#[derive(Debug, Args)]
pub(super) struct Min {
    pub file: PathBuf,
    /// Where to write it [default: FILE with the ending .min.trace]
    #[arg(short, long)]
    pub out: Option<PathBuf>,
    /// Keep a candidate if this program, given its path as a last argument, exits with status 0
    #[arg(long, value_name = "PROGRAM ARGS")]
    #[arg(conflicts_with_all = ["fault", "no_verify", "llvm_library"])]
    #[arg(conflicts_with_all = ["target", "subject", "subject_cmd", "option"])]
    pub test: Option<String>,
    #[command(flatten)]
    pub checking: Checking,
}

#[derive(Debug, Args)]
pub(super) struct Gen {
    #[arg(long)]
    pub seed: u64,
    /// Its index in a campaign with that seed
    #[arg(long, default_value_t = 0)]
    pub index: u64,
    /// Write so many cases, from that index on [default: 1]
    #[arg(long, value_name = "N", requires = "out")]
    #[arg(value_parser = clap::value_parser!(u64).range(1..=1_000_000))]
    pub count: Option<u64>,
    /// Write each case to a file in this folder
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// Give each run the interpreter's result as its expectation
    #[arg(long)]
    pub expect: bool,
    /// About how many ops it has [default: as in a campaign]
    #[arg(long, value_parser = clap::value_parser!(u32).range(1..=100_000))]
    pub ops: Option<u32>,
    /// Print a mutant of the cases in this folder, as `fuzz --corpus` makes it
    #[arg(long, value_name = "DIR", conflicts_with = "ops")]
    pub corpus: Option<PathBuf>,
    #[command(flatten)]
    pub focusing: Focusing,
    #[command(flatten)]
    pub aiming: Aiming,
}

#[derive(Debug, Args)]
pub(super) struct Fuzz {
    /// Stop after so many seconds [default: run until Ctrl-C]
    #[arg(long, value_name = "SECS", value_parser = seconds)]
    pub time: Option<Duration>,
    /// Stop before the case with this index, counting all shards and earlier runs of this build
    #[arg(long, value_name = "N")]
    pub cases: Option<u64>,
    /// [default: the folder's; else 0 for a shard and a random one otherwise]
    #[arg(long, value_name = "N")]
    pub seed: Option<u64>,
    /// Worker processes [default: one for each core]
    #[arg(long, value_name = "N", value_parser = jobs)]
    pub jobs: Option<NonZeroU16>,
    /// The campaign's folder [default: a new one under campaigns/]
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// Stop at the first finding that is new to the folder, once it is minimized
    #[arg(long)]
    pub first: bool,
    /// Count the bugs that the cases in this folder show, and do not fail on them; may be repeated
    #[arg(long, value_name = "DIR")]
    pub known: Vec<PathBuf>,
    /// Run every N-th case on Unicorn too; 0 means never
    #[arg(long, value_name = "N", default_value_t = 1)]
    pub emulate_every: u64,
    /// Run part K of N, counting from 0
    #[arg(long, value_name = "K/N")]
    pub shard: Option<Shard>,
    /// Mutate and splice the cases in this folder, instead of generating new ones
    #[arg(long, value_name = "DIR")]
    pub corpus: Option<PathBuf>,
    #[command(flatten)]
    pub focusing: Focusing,
    #[command(flatten)]
    pub checking: Checking,
}

/// What generated cases must have, and what they must not.
#[derive(Debug, Args)]
pub(super) struct Focusing {
    /// Ops or types that nearly every case must have, such as int_mod,uint_mod or f32x4. Given
    /// both, a case has one of the ops and one of the types
    #[arg(long, value_name = "OPS", value_delimiter = ',', conflicts_with = "corpus")]
    focus: Vec<String>,
    /// Ops or types that no case may have
    #[arg(long, value_name = "OPS", value_delimiter = ',', conflicts_with = "corpus")]
    exclude: Vec<String>,
}

impl Focusing {
    /// The order of the names makes no other campaign.
    pub fn apply(&self, config: &mut Config) {
        let sorted = |names: &[String]| {
            let names: BTreeSet<&str> = names.iter().map(|name| name.trim()).collect();
            names.into_iter().map(String::from).collect()
        };
        config.focus = sorted(&self.focus);
        config.exclude = sorted(&self.exclude);
    }
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    text.parse()
        .ok()
        .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok())
        .ok_or("expected a number of seconds")
}

fn jobs(text: &str) -> Result<NonZeroU16, &'static str> {
    text.parse()
        .ok()
        .filter(|jobs: &NonZeroU16| jobs.get() <= 1024)
        .ok_or("expected a number from 1 to 1024")
}
