//! Deals out epochs, and enters their results into the folder in order.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{Receiver, RecvTimeoutError, sync_channel};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};

use super::epoch::{Done, Hits, Task};
use super::folder::{Folder, write_atomically};
use super::minimize::minimize;
use super::state::{Bucket, Part, Recipe, Shard, State};
use super::worker::{Crew, Stopped, Worker, own_cpu_micros};

const SAVE_EVERY: Duration = Duration::from_secs(1);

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
    pub stop_at_finding: bool,
}

fn open(folder: &Folder, plan: &Plan) -> Result<State> {
    let Some(state) = folder.state()? else {
        return Ok(State::new(
            plan.recipe.clone(),
            vec![Part { seed: plan.seed.unwrap_or(plan.fresh_seed), shard: plan.shard, done: 0 }],
        ));
    };
    let (path, advice) =
        (folder.path.display(), "give the same options to resume it, or another --out");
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
        plan.recipe == state.recipe,
        "{path} holds a campaign with the options {}; {advice}",
        serde_json::to_string(&state.recipe)?
    );
    Ok(state)
}

struct Coordinator<'a> {
    folder: &'a Folder,
    plan: &'a Plan,
    crew: &'a Crew,
    minimizer: Worker<'a>,
    state: State,
    started: Instant,
    /// The seconds and CPU seconds of earlier sittings.
    earlier: (f64, f64),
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
    let state = open(folder, plan)?;
    let (part, started) = (state.parts[0], Instant::now());
    let earlier = (state.seconds, state.cpu_seconds);
    let mut coordinator = Coordinator {
        folder,
        plan,
        crew,
        minimizer: crew.worker(),
        state,
        started,
        earlier,
        progress,
    };
    coordinator.save()?;
    let dealt = Mutex::new(part.done);
    let next_task = || {
        let mut dealt =
            dealt.lock().ok().filter(|_| plan.time.is_none_or(|time| started.elapsed() < time))?;
        let (position, cases) = (*dealt, plan.shard.next_cases(*dealt, plan.end)?);
        *dealt += cases.end - cases.start;
        let emulate_every = plan.recipe.emulate_every;
        Some((
            position,
            Task {
                seed: part.seed,
                corpus: plan
                    .corpus
                    .clone()
                    .map(PathBuf::into_os_string)
                    .zip(plan.recipe.corpus.clone()),
                cases,
                emulate_every,
                stop_at_finding: plan.stop_at_finding,
                announce: false,
                skip: Vec::new(),
            },
        ))
    };
    let ended = std::thread::scope(|scope| {
        let (sender, results) = sync_channel(4 * plan.jobs);
        for sender in vec![sender; plan.jobs] {
            let next_task = &next_task;
            scope.spawn(move || {
                let mut worker = crew.worker();
                std::iter::from_fn(next_task).try_for_each(|(position, task)| {
                    sender.send((position, worker.epoch(task))).ok()
                })
            });
        }
        let ended = coordinator.collect(results);
        crew.stop.store(true, Relaxed);
        ended
    });
    match ended {
        Err(error) if !error.is::<Stopped>() => Err(error),
        _ => coordinator.save().map(|()| coordinator.state),
    }
}

impl Coordinator<'_> {
    fn collect(&mut self, results: Receiver<(u64, Result<Done>)>) -> Result<()> {
        let (mut waiting, mut saved) = (BTreeMap::new(), Instant::now());
        self.minimize_new()?;
        while !self.plan.stop_at_finding || self.state.findings.is_empty() {
            if let Some(done) = waiting.remove(&self.state.parts[0].done) {
                self.enter(done)?;
                continue;
            }
            match results.recv_timeout(Duration::from_millis(100)) {
                Ok((position, done)) => _ = waiting.insert(position, done?),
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

    fn account(&mut self) {
        self.state.seconds = self.earlier.0 + self.started.elapsed().as_secs_f64();
        self.state.cpu_seconds =
            self.earlier.1 + (self.crew.cpu_micros.load(Relaxed) + own_cpu_micros()) as f64 / 1e6;
        self.state.worker_peak_bytes =
            self.state.worker_peak_bytes.max(self.crew.peak_bytes.load(Relaxed));
    }

    fn save(&mut self) -> Result<()> {
        self.account();
        self.state.sample();
        self.folder.save(&self.state)
    }

    /// A case is written before the state that counts it, so a kill in between only repeats the epoch.
    fn enter(&mut self, done: Done) -> Result<()> {
        let mut is_news = false;
        for Hits { blame, first_case, count, text, ops } in done.hits {
            if let Some(bucket) =
                self.state.findings.iter_mut().find(|bucket| bucket.blame == blame)
            {
                bucket.hits += count;
                let path = self.folder.path.join(bucket.file());
                // A file that the user has moved away comes back with the next hit.
                if ops >= bucket.ops && path.exists() {
                    continue;
                }
                (bucket.ops, bucket.minimize_seconds) = (ops, None);
                write_atomically(&path, &text)?;
            } else {
                let bucket = Bucket {
                    blame,
                    seed: self.state.parts[0].seed,
                    first_case,
                    hits: count,
                    ops,
                    minimize_seconds: None,
                    explanation: String::new(),
                };
                write_atomically(&self.folder.path.join(bucket.file()), &text)?;
                self.state.findings.push(bucket);
            }
            is_news = true;
        }
        self.state.totals.add(&done.totals);
        self.state.parts[0].done += done.totals.cases;
        if is_news {
            self.save()?;
            self.minimize_new()?;
        }
        Ok(())
    }

    fn minimize_new(&mut self) -> Result<()> {
        while let Some(position) =
            self.state.findings.iter().position(|bucket| bucket.minimize_seconds.is_none())
        {
            let (bucket, started) = (&mut self.state.findings[position], Instant::now());
            let path = self.folder.path.join(bucket.file());
            let text = std::fs::read_to_string(&path)
                .with_context(|| format!("cannot read {}", path.display()))?;
            match minimize(&mut self.minimizer, &text)? {
                Ok(minimized) => {
                    write_atomically(&path, &minimized.text)?;
                    (bucket.ops, bucket.explanation) =
                        (minimized.ops, minimized.checked.explanation);
                }
                Err(verdict) => {
                    bucket.explanation =
                        format!("It is kept as it was found. On a second check, {verdict}.")
                }
            }
            bucket.minimize_seconds = Some(started.elapsed().as_secs_f64());
            self.save()?;
            (self.progress)(&self.state, Some(&self.state.findings[position]));
        }
        Ok(())
    }
}
