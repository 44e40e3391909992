//! Deals out epochs, and enters their results into the folder in order.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{Receiver, RecvTimeoutError, SyncSender, sync_channel};
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};

use super::epoch::{CorpusPlace, Done, Task};
use super::findings::{Entered, Sorter};
use super::folder::Folder;
use super::known::KnownBug;
use super::state::{Bucket, Part, Recipe, Shard, State};
use super::worker::{Crew, Overtime, Stopped, own_cpu_micros};

const SAVE_EVERY: Duration = Duration::from_secs(1);
/// How long sorting and minimizing may go on once the campaign's time is up.
const OVERTIME: Duration = Duration::from_secs(20);

#[derive(Debug)]
pub(crate) struct Plan {
    pub recipe: Recipe,
    /// Where the recipe's corpus lies.
    pub corpus: Option<PathBuf>,
    /// `None` takes the folder's, or else `fresh_seed`.
    pub seed: Option<u64>,
    pub fresh_seed: u64,
    pub shard: Shard,
    /// The campaign ends before the case with this index.
    pub end: u64,
    pub time: Option<Duration>,
    pub jobs: usize,
    /// A known bug does not count.
    pub stop_at_finding: bool,
    pub known: Vec<KnownBug>,
}

fn open(folder: &Folder, plan: &Plan) -> Result<State> {
    let Some(mut state) = folder.state()? else {
        let part = Part { seed: plan.seed.unwrap_or(plan.fresh_seed), shard: plan.shard, done: 0 };
        return Ok(State::new(plan.recipe.clone(), vec![part]));
    };
    let path = folder.path.display();
    let advice = "give the same options to resume it, or another --out";
    let [part] = state.parts[..] else {
        bail!("{path} is a merge of several campaigns; resume those and merge them again")
    };
    ensure!(
        plan.seed.is_none_or(|seed| seed == part.seed),
        "{path} holds a campaign with seed {}; {advice}",
        part.seed
    );
    ensure!(
        plan.shard == part.shard,
        "{path} holds shard {}/{}; {advice}",
        part.shard.index,
        part.shard.count
    );
    ensure!(
        plan.recipe.corpus == state.recipe.corpus,
        "{path} holds a campaign of {}, not of {}; {advice}",
        state.recipe.origin(),
        plan.recipe.origin()
    );
    ensure!(
        plan.recipe.has_options_of(&state.recipe),
        "{path} holds a campaign with the options {}; {advice}",
        serde_json::to_string(&Recipe {
            supported: Default::default(),
            lacking: Vec::new(),
            ..state.recipe
        })?
    );
    state.recipe.clone_from(&plan.recipe);
    Ok(state)
}

/// An epoch's result, and how many of the shard's cases come before it.
struct Delivery {
    position: u64,
    done: Result<Done>,
}

/// Hands the shard's epochs to the threads that wait on workers.
struct Dealer<'a> {
    plan: &'a Plan,
    seed: u64,
    started: Instant,
    /// How many of the shard's cases are done or dealt out.
    dealt: Mutex<u64>,
}

impl Dealer<'_> {
    fn next_task(&self) -> Option<(u64, Task)> {
        let plan = self.plan;
        if plan.time.is_some_and(|time| self.started.elapsed() >= time) {
            return None;
        }
        let mut dealt = self.dealt.lock().ok()?;
        let position = *dealt;
        let cases = plan.shard.next_cases(position, plan.end)?;
        *dealt += cases.end - cases.start;
        let corpus = plan.corpus.clone().zip(plan.recipe.corpus.clone());
        let task = Task {
            seed: self.seed,
            corpus: corpus.map(|(folder, digest)| CorpusPlace { folder: folder.into(), digest }),
            cases,
            emulate_every: plan.recipe.emulate_every,
            // A worker cannot tell which findings are known.
            stop_at_finding: plan.stop_at_finding && plan.known.is_empty(),
            is_impatient: false,
        };
        Some((position, task))
    }

    fn keep_a_worker_busy(&self, crew: &Crew, results: &SyncSender<Delivery>) {
        let mut worker = crew.worker();
        while let Some((position, task)) = self.next_task() {
            if results.send(Delivery { position, done: worker.epoch(&task) }).is_err() {
                return;
            }
        }
    }
}

struct Coordinator<'a> {
    plan: &'a Plan,
    crew: &'a Crew,
    sorter: Sorter<'a>,
    state: State,
    started: Instant,
    /// What earlier runs in this folder took.
    earlier_seconds: f64,
    earlier_cpu_seconds: f64,
    progress: &'a mut dyn FnMut(&State, Option<&Bucket>),
}

/// Runs or resumes a campaign until it is complete, its time is up or the crew is stopped.
/// `progress` hears of the state often, and of each finding once it is minimized.
pub(crate) fn run(
    folder: &Folder,
    plan: &Plan,
    crew: &Crew,
    progress: &mut dyn FnMut(&State, Option<&Bucket>),
) -> Result<State> {
    let mut state = open(folder, plan)?;
    let started = Instant::now();
    let mut sorter = Sorter { folder, worker: crew.worker(), known: &plan.known };
    let end = plan.time.and_then(|time| started.checked_add(time));
    sorter.worker.overtime = end.map(|from| Overtime { from, left: OVERTIME });
    sorter.mark_known(&mut state);
    let part = state.parts[0];
    let dealer = &Dealer { plan, seed: part.seed, started, dealt: Mutex::new(part.done) };
    let mut coordinator = Coordinator {
        plan,
        crew,
        sorter,
        earlier_seconds: state.seconds,
        earlier_cpu_seconds: state.cpu_seconds,
        state,
        started,
        progress,
    };
    coordinator.save()?;
    let ended = std::thread::scope(|scope| {
        let (sender, results) = sync_channel(4 * plan.jobs);
        for sender in vec![sender; plan.jobs] {
            scope.spawn(move || dealer.keep_a_worker_busy(crew, &sender));
        }
        let ended = coordinator.collect(results);
        crew.shared.stop.store(true, Relaxed);
        ended
    });
    if let Err(error) = ended
        && !error.is::<Stopped>()
    {
        return Err(error);
    }
    coordinator.save()?;
    Ok(coordinator.state)
}

impl Coordinator<'_> {
    fn collect(&mut self, results: Receiver<Delivery>) -> Result<()> {
        let mut waiting = BTreeMap::new();
        let mut saved = Instant::now();
        self.minimize_new()?;
        while !self.is_over() {
            if let Some(done) = waiting.remove(&self.state.parts[0].done) {
                self.enter(&done)?;
                continue;
            }
            match results.recv_timeout(Duration::from_millis(100)) {
                Ok(Delivery { position, done }) => {
                    waiting.insert(position, done?);
                }
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => break,
            }
            if saved.elapsed() >= SAVE_EVERY {
                self.save()?;
                saved = Instant::now();
            }
            self.account();
            (self.progress)(&self.state, None);
        }
        Ok(())
    }

    fn is_over(&self) -> bool {
        let has_its_finding = self.plan.stop_at_finding && self.state.has_new_finding();
        let is_stopped = self.crew.shared.stop.load(Relaxed);
        has_its_finding || is_stopped || self.sorter.worker.is_out_of_time()
    }

    fn account(&mut self) {
        let shared = &self.crew.shared;
        let cpu_micros = shared.cpu_micros.load(Relaxed) + own_cpu_micros();
        let state = &mut self.state;
        state.seconds = self.earlier_seconds + self.started.elapsed().as_secs_f64();
        state.cpu_seconds = self.earlier_cpu_seconds + cpu_micros as f64 / 1e6;
        state.worker_peak_bytes = state.worker_peak_bytes.max(shared.peak_bytes.load(Relaxed));
    }

    fn save(&mut self) -> Result<()> {
        self.account();
        self.state.sample();
        self.sorter.folder.save(&self.state)
    }

    /// A case is written before the state that counts it, so a kill in between only repeats the
    /// epoch.
    fn enter(&mut self, done: &Done) -> Result<()> {
        let mut is_news = false;
        for hits in &done.hits {
            let entered = self.sorter.enter(&mut self.state, hits)?;
            is_news |= entered != Entered::Counted;
            if let Entered::Minimized(position) = entered {
                (self.progress)(&self.state, Some(&self.state.findings[position]));
            }
        }
        self.state.totals.add(&done.totals);
        self.state.compile_seconds += done.compile_micros as f64 / 1e6;
        self.state.parts[0].done += done.totals.cases;
        if is_news {
            self.save()?;
            self.minimize_new()?;
        }
        Ok(())
    }

    fn minimize_new(&mut self) -> Result<()> {
        for position in 0..self.state.findings.len() {
            if self.state.findings[position].minimize_seconds.is_none() {
                self.sorter.minimize(&mut self.state.findings[position])?;
                self.save()?;
                (self.progress)(&self.state, Some(&self.state.findings[position]));
            }
        }
        Ok(())
    }
}
