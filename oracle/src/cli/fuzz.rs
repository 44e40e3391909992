//! The `fuzz` command: its status line and its summary.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use indicatif::{HumanCount, ProgressBar};
use serde_json::{Value, json};
use sidexit_ir::Target;
use sidexit_ir::case::Settings;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use super::args::Fuzz;
use super::cases::counted;
use super::{Output, Status, note, planted};
use crate::campaign::worker::Crew;
use crate::campaign::{self, Folder, Plan, Recipe, Shard, State};
use crate::corpus::Corpus;
use crate::harness::Config;
use crate::report::replay_command;
use crate::subject::OWN_NAME;

/// Without a terminal, the status is a line every so many seconds.
const LOG_EVERY: f64 = 10.0;

fn new_folder(seed: u64) -> Result<PathBuf> {
    let made = std::fs::create_dir_all("campaigns").and_then(|()| {
        tempfile::Builder::new()
            .prefix(&format!("seed{seed}-"))
            .rand_bytes(4)
            .tempdir_in("campaigns")
    });
    Ok(Path::new("campaigns").join(
        made.context("cannot make a folder under campaigns/")?
            .keep()
            .file_name()
            .unwrap_or_default(),
    ))
}

fn status_line(state: &State) -> String {
    let (totals, rate) =
        (&state.totals, HumanCount((state.totals.cases as f64 / state.seconds.max(1e-3)) as u64));
    let (cases, findings) =
        (counted(totals.cases, "case"), counted(state.findings.len() as u64, "finding"));
    format!(
        "{cases} in {:.1} s ({rate}/s), {} on Unicorn, {} invalid, {findings}",
        state.seconds,
        HumanCount(totals.unicorn),
        HumanCount(totals.invalid)
    )
}

/// A campaign has one target: that given, or that which a planted fault sits in, or this CPU's.
fn campaign_config(args: &Fuzz) -> Result<Config> {
    let mut config = args.checking.config();
    let target = config
        .target
        .or(planted::faults(&config).find_map(|fault| fault.target))
        .unwrap_or(Target::HOST);
    config.target = Some(target);
    config.subject.take_if(|name| name == OWN_NAME);
    if let Some(absence) = planted::absence(&config, Settings::default()) {
        bail!(absence);
    }
    ensure!(
        target == Target::HOST || args.emulate_every == 1,
        "this CPU cannot run code for {target}, so Unicorn must run every case; leave out --emulate-every"
    );
    Ok(config)
}

pub(super) fn fuzz(args: &Fuzz) -> Result<Output> {
    let config = campaign_config(args)?;
    let crew = Crew::new(config.clone());
    let lacking = crew.worker().lacking()?;
    let digest = args
        .corpus
        .as_ref()
        .map(|folder| Corpus::load(folder, config.max_steps))
        .transpose()?
        .map(|corpus| corpus.digest());
    let plan = Plan {
        recipe: Recipe { config, emulate_every: args.emulate_every, corpus: digest, lacking },
        corpus: args.corpus.clone(),
        seed: args.seed,
        // Shards must agree on the seed.
        fresh_seed: if args.shard.is_some() { 0 } else { fastrand::u32(..).into() },
        shard: args.shard.unwrap_or(Shard::WHOLE),
        end: args.cases.unwrap_or(u64::MAX),
        time: args.time,
        jobs: args.jobs.map_or_else(
            || std::thread::available_parallelism().map_or(1, usize::from),
            |jobs| jobs.get().into(),
        ),
        stop_at_finding: args.first,
    };

    for signal in [SIGINT, SIGTERM, SIGHUP] {
        signal_hook::flag::register(signal, crew.stop.clone())?;
    }
    let out =
        args.out.clone().map_or_else(|| new_folder(plan.seed.unwrap_or(plan.fresh_seed)), Ok)?;
    let (bar, mut logged) = (ProgressBar::new_spinner(), None);
    let state = campaign::run(&Folder::lock(&out)?, &plan, &crew, &mut |state, finding| {
        bar.set_message(status_line(state));
        if let Some(bucket) = finding {
            bar.suspend(|| {
                note(&format!(
                    "found {} in case {}: {}",
                    out.join(bucket.file()).display(),
                    bucket.first_case,
                    bucket.blame.evidence
                ))
            });
        } else if bar.is_hidden()
            && state.seconds >= *logged.get_or_insert(state.seconds) + LOG_EVERY
        {
            logged = Some(state.seconds);
            note(&status_line(state));
        }
    });
    bar.finish_and_clear();
    Ok(summary(&out, &state?))
}

pub(super) fn summary(folder: &Path, state: &State) -> Output {
    let (totals, seed) = (&state.totals, state.parts.first().map(|part| part.seed));
    let mut text = format!(
        "{} (seed {}): {}\n",
        folder.display(),
        seed.unwrap_or_default(),
        status_line(state)
    );
    text.extend(state.recipe.absent_cpu(totals).map(|note| note + "\n"));
    let mut findings: Vec<Value> = Vec::new();
    for bucket in &state.findings {
        let (path, blame) = (folder.join(bucket.file()), &bucket.blame);
        let (ops, hits) = (counted(bucket.ops as u64, "op"), counted(bucket.hits, "hit"));
        _ = writeln!(
            text,
            "\n{}: {} ({ops}, {hits})\n  {}",
            blame.stage,
            blame.evidence,
            replay_command("explain", &path, &state.recipe.config)
        );
        findings.push(json!({
            "path": path.to_string_lossy(), "ops": bucket.ops, "stage": blame.stage, "first_case": bucket.first_case, "hits": bucket.hits,
            "evidence": blame.evidence, "minimize_seconds": bucket.minimize_seconds,
        }));
    }
    let json = json!({
        "cases": totals.cases, "runs": totals.runs, "invalid": totals.invalid, "ops_compiled": totals.ops_compiled,
        "ops_executed": totals.ops_executed, "ops_reached": totals.ops_reached, "cpu_seconds": state.cpu_seconds, "seconds": state.seconds,
        "witnesses": { "interpreter": totals.cases, "native": totals.native, "unicorn": totals.unicorn },
        "findings": findings, "seed": seed, "out": folder.to_string_lossy(), "worker_peak_bytes": state.worker_peak_bytes,
        "target": state.recipe.config.target.map(Target::name), "subject": state.recipe.config.subject.as_deref().unwrap_or(OWN_NAME),
        "cases_with": crate::report::shapes(state), "never_reached": crate::report::never_reached(state),
    });
    Output {
        status: if state.findings.is_empty() { Status::Agreed } else { Status::Finding },
        text,
        json,
    }
}
