//! The `fuzz` command.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use indicatif::ProgressBar;
use sidexit_ir::Target;
use sidexit_ir::case::Settings;

use super::args::Fuzz;
use super::output::{Output, note};
use super::planted;
use super::signals::stop_on_signals;
use super::summary::{of_run, status_line};
use crate::campaign::worker::Crew;
use crate::campaign::{self, Folder, News, Plan, Recipe, Shard, State};
use crate::corpus::Corpus;
use crate::harness::Config;
use crate::subject::OWN_NAME;

/// Without a terminal, the status is a line every so many seconds.
const LOG_EVERY: f64 = 10.0;
/// A compile that takes a worker past this is taken for one that never ends.
const MEMORY_CAP: u64 = 400_000_000;

/// Holds the folder of each campaign that is given none.
const CAMPAIGNS: &str = "campaigns";

fn new_folder(seed: u64) -> Result<PathBuf> {
    let parent = Path::new(CAMPAIGNS);
    let failure = "cannot make a folder under campaigns/";
    std::fs::create_dir_all(parent).context(failure)?;
    let made = tempfile::Builder::new()
        .prefix(&format!("seed{seed}-"))
        .rand_bytes(4)
        .tempdir_in(parent)
        .context(failure)?
        .keep();
    Ok(parent.join(made.file_name().unwrap_or_default()))
}

/// A campaign has one target: that given, or that which a planted fault sits in, or this CPU's.
fn settle_target(config: &mut Config, emulate_every: u64) -> Result<()> {
    let target_of_fault = planted::faults(config).find_map(|fault| fault.target);
    let target = config.target.or(target_of_fault).unwrap_or(Target::HOST);
    config.target = Some(target);
    if let Some(absence) = planted::absence(config, Settings::default()) {
        bail!(absence);
    }
    ensure!(
        target == Target::HOST || emulate_every == 1,
        "this CPU cannot run code for {target}, so Unicorn must run every case; \
         leave out --emulate-every"
    );
    Ok(())
}

/// A finding that is written into the corpus would change it under the campaign.
fn keep_apart(out: Option<&Path>, corpus: &Path) -> Result<()> {
    let unnamed = Path::new(CAMPAIGNS).join("new");
    ensure!(
        !campaign::keeps_findings_in(out.unwrap_or(&unnamed), corpus)?,
        "the findings in {} would become a part of the corpus {}; give an --out outside it",
        out.unwrap_or(Path::new(CAMPAIGNS)).display(),
        corpus.display()
    );
    Ok(())
}

fn plan(args: &Fuzz, crew: &Crew) -> Result<Plan> {
    let config = crew.config.clone();
    if let Some(corpus) = &args.corpus {
        keep_apart(args.out.as_deref(), corpus)?;
    }
    let mut worker = crew.worker();
    let (supported, combinations) = worker.supported()?;
    let build = worker.build()?;
    let digest = match &args.corpus {
        Some(folder) => Some(Corpus::load(folder, config.max_steps)?.digest()),
        None => None,
    };
    let mut known = Vec::new();
    for folder in &args.known {
        known.extend(campaign::known_bugs(&mut worker, folder)?);
    }
    let jobs = match args.jobs {
        Some(jobs) => jobs.get().into(),
        None => std::thread::available_parallelism().map_or(1, usize::from),
    };
    Ok(Plan {
        recipe: Recipe {
            config,
            emulate_every: args.emulate_every,
            corpus: digest,
            supported,
            combinations,
            lacking: Vec::new(),
        },
        build,
        corpus: args.corpus.clone(),
        seed: args.seed,
        // Shards must agree on the seed.
        fresh_seed: if args.shard.is_some() { 0 } else { fastrand::u32(..).into() },
        shard: args.shard.unwrap_or(Shard::WHOLE),
        end: args.cases.unwrap_or(u64::MAX),
        time: args.time,
        jobs,
        stop_at_finding: args.first,
        known,
    })
}

/// Shows on stderr how a campaign is going.
struct Progress<'a> {
    folder: &'a Path,
    bar: ProgressBar,
    /// The campaign's seconds when the status was last printed as a line.
    logged: Option<f64>,
}

impl Progress<'_> {
    fn show(&mut self, state: &State, news: News<'_>) {
        self.bar.set_message(status_line(state));
        let logged = *self.logged.get_or_insert(state.seconds);
        let line = match news {
            News::Found(bucket) => {
                let path = self.folder.join(bucket.file());
                let evidence = &bucket.blame.evidence;
                format!("found {} in case {}: {evidence}", path.display(), bucket.first_case)
            }
            News::Replayed(bucket) => {
                let verdict = if bucket.fixed { "fixed" } else { "still open" };
                format!("{verdict}: {}", self.folder.join(bucket.file()).display())
            }
            News::Remark(remark) => format!("note: {remark}"),
            News::Progress if self.bar.is_hidden() && state.seconds >= logged + LOG_EVERY => {
                self.logged = Some(state.seconds);
                status_line(state)
            }
            News::Progress => return,
        };
        self.bar.suspend(|| note(&line));
    }
}

pub(super) fn fuzz(args: &Fuzz) -> Result<Output> {
    let mut crew = args.checking.compiling_crew()?;
    crew.config.subject.take_if(|name| name == OWN_NAME);
    args.focusing.apply(&mut crew.config);
    settle_target(&mut crew.config, args.emulate_every)?;
    // A corpus may need any amount of memory, and a generated case needs little.
    crew.shared.memory_cap = args.corpus.is_none().then_some(MEMORY_CAP);
    let plan = plan(args, &crew)?;

    stop_on_signals(&crew.shared.stop)?;
    let out = match &args.out {
        Some(out) => out.clone(),
        None => new_folder(plan.seed.unwrap_or(plan.fresh_seed))?,
    };
    let folder = Folder::lock(&out)?;
    if !folder.is_guarded() {
        note(&format!(
            "warning: {} cannot be locked, so start no other campaign in it",
            out.display()
        ));
    }
    let mut progress = Progress { folder: &out, bar: ProgressBar::new_spinner(), logged: None };
    let ending =
        campaign::run(&folder, &plan, &crew, &mut |state, news| progress.show(state, news));
    progress.bar.finish_and_clear();
    Ok(of_run(&out, &ending?, &args.checking))
}
