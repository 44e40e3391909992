//! Deals out epochs, and enters their results into the folder in order.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{Receiver, RecvTimeoutError, SyncSender, sync_channel};
use std::time::{Duration, Instant};

use anyhow::Result;

use super::bucket::{Bucket, Key};
use super::epoch::{CorpusPlace, Done, Task};
use super::findings::Entered;
use super::folder::Folder;
use super::resume::{Plan, change_build, open, replay};
use super::sort::Sorter;
use super::state::{EPOCH, State};
use super::worker::{Crew, Overtime, Stopped, own_cpu_micros};

const SAVE_EVERY: Duration = Duration::from_secs(1);
/// How long sorting and minimizing may go on once the campaign's time is up.
const OVERTIME: Duration = Duration::from_secs(20);

/// What a campaign tells its user as it goes.
#[derive(Clone, Copy, Debug)]
pub(crate) enum News<'a> {
    Progress,
    /// This has just been minimized.
    Found(&'a Bucket),
    /// This was found by an earlier build, and its case has been tried on the present one.
    Replayed(&'a Bucket),
    Remark(&'a str),
}

/// How a run of a campaign has left its folder.
#[derive(Debug)]
pub(crate) struct Ending {
    pub state: State,
    /// The cases of this run.
    pub new_cases: u64,
    /// The build has run all the cases that were asked for.
    pub is_complete: bool,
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
    /// Whether any hit is likely to end the campaign.
    stop_at_hit: bool,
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
            stop_at_finding: self.stop_at_hit,
            is_impatient: false,
        };
        Some((position, task))
    }

    fn keep_a_worker_busy(&self, crew: &Crew, results: &SyncSender<Delivery>) {
        let mut worker = crew.worker();
        worker.deadline = self.plan.time.and_then(|time| self.started.checked_add(time));
        while let Some((mut position, mut task)) = self.next_task() {
            // An epoch that stops at a hit goes on, in case that hit comes to nothing.
            while !task.cases.is_empty() && !worker.is_late() {
                let done = worker.epoch(&task);
                let cases = done.as_ref().ok().map(|done| done.totals.cases);
                let is_heard = results.send(Delivery { position, done }).is_ok();
                let Some(cases) = cases.filter(|_| is_heard) else { return };
                position += cases;
                task.cases.start += cases;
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
    /// The findings that were open before this run's first case.
    old_findings: Vec<Key>,
    /// Some of an epoch's hits are counted and its cases are not, so the state must not be saved.
    is_torn: bool,
    has_complained: bool,
    tell: &'a mut dyn FnMut(&State, News<'_>),
}

/// Runs or resumes a campaign until it is complete, its time is up or the crew is stopped.
pub(crate) fn run(
    folder: &Folder,
    plan: &Plan,
    crew: &Crew,
    tell: &mut dyn FnMut(&State, News<'_>),
) -> Result<Ending> {
    let mut state = open(folder, plan)?;
    if let Some(remark) = change_build(&mut state, &plan.build) {
        tell(&state, News::Remark(&remark));
    }
    let sorter = Sorter { folder, worker: crew.worker(), known: plan.known.clone() };
    for bucket in &mut state.findings {
        bucket.know_as(None);
    }
    let earlier_cases = state.totals.cases;
    let mut coordinator = Coordinator {
        plan,
        crew,
        sorter,
        earlier_seconds: state.seconds,
        earlier_cpu_seconds: state.cpu_seconds,
        state,
        started: Instant::now(),
        old_findings: Vec::new(),
        is_torn: false,
        has_complained: false,
        tell,
    };
    coordinator.save()?;
    let ended = coordinator.replay_findings().and_then(|()| coordinator.run_cases());
    let saved = if coordinator.is_torn { Ok(()) } else { coordinator.save() };
    if let Err(error) = ended
        && !error.is::<Stopped>()
    {
        return Err(error);
    }
    saved?;
    let state = coordinator.state;
    Ok(Ending {
        new_cases: state.totals.cases - earlier_cases,
        is_complete: plan.shard.next_cases(state.parts[0].done, plan.end).is_none(),
        state,
    })
}

impl Coordinator<'_> {
    fn replay_findings(&mut self) -> Result<()> {
        for position in 0..self.state.findings.len() {
            if self.state.findings[position].build.as_ref() != Some(&self.plan.build.id) {
                let Sorter { folder, worker, .. } = &mut self.sorter;
                replay(folder, worker, &mut self.state, position)?;
                (self.tell)(&self.state, News::Replayed(&self.state.findings[position]));
            }
        }
        for bucket in self.state.findings.iter_mut().filter(|bucket| !bucket.fixed) {
            self.sorter.mark_known(bucket)?;
        }
        let open = self.state.findings.iter().filter(|bucket| bucket.is_open());
        self.old_findings = open.map(Bucket::key).collect();
        if self.plan.stop_at_finding && !self.old_findings.is_empty() {
            let remark = "the folder has a finding already, so --first waits for another bug";
            (self.tell)(&self.state, News::Remark(remark));
        }
        Ok(())
    }

    /// The campaign's time starts here, so that no replay can use it up.
    fn run_cases(&mut self) -> Result<()> {
        let Coordinator { plan, crew, .. } = *self;
        let started = Instant::now();
        let end = plan.time.and_then(|time| started.checked_add(time));
        self.sorter.worker.overtime = end.map(|from| Overtime { from, left: OVERTIME });
        // A worker cannot tell a new bug from another.
        let is_any_hit_new = plan.known.is_empty() && self.old_findings.is_empty();
        let dealer = &Dealer {
            plan,
            seed: self.state.parts[0].seed,
            started,
            stop_at_hit: plan.stop_at_finding && is_any_hit_new,
            dealt: Mutex::new(self.state.parts[0].done),
        };
        std::thread::scope(|scope| {
            // Workers go on while a hit is sorted, unless that is likely to end the campaign.
            let epochs_ahead = if plan.stop_at_finding { 4 } else { 16 };
            let (sender, results) = sync_channel(epochs_ahead * plan.jobs);
            for sender in vec![sender; plan.jobs] {
                scope.spawn(move || dealer.keep_a_worker_busy(crew, &sender));
            }
            let ended = self.collect(results);
            crew.shared.stop.store(true, Relaxed);
            ended
        })
    }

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
            (self.tell)(&self.state, News::Progress);
        }
        Ok(())
    }

    fn is_over(&self) -> bool {
        let is_new =
            |bucket: &Bucket| bucket.is_open() && !self.old_findings.contains(&bucket.key());
        let has_its_finding = self.plan.stop_at_finding && self.state.findings.iter().any(is_new);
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
        self.is_torn = true;
        for hits in &done.hits {
            let entered = self.sorter.enter(&mut self.state, hits)?;
            is_news |= entered != Entered::Counted;
            if let Entered::Minimized(position) = entered {
                (self.tell)(&self.state, News::Found(&self.state.findings[position]));
            }
        }
        self.state.totals.add(&done.totals);
        self.state.compile_seconds += done.compile_micros as f64 / 1e6;
        self.state.parts[0].done += done.totals.cases;
        self.state.parts[0].invalid.add(&done.invalid);
        self.is_torn = false;
        self.complain_once();
        if is_news {
            self.save()?;
            self.minimize_new()?;
        }
        Ok(())
    }

    /// A long campaign should not run for hours before it says that it tests nothing.
    fn complain_once(&mut self) {
        let done = self.state.parts[0].done;
        let has_more = self.plan.shard.next_cases(done, self.plan.end).is_some();
        if self.has_complained || done < EPOCH || !has_more {
            return;
        }
        if let Some(complaint) = self.state.complaint() {
            self.has_complained = true;
            (self.tell)(&self.state, News::Remark(&complaint));
        }
    }

    fn minimize_new(&mut self) -> Result<()> {
        for position in 0..self.state.findings.len() {
            let bucket = &self.state.findings[position];
            if bucket.minimize_seconds.is_none() && !bucket.fixed {
                self.sorter.minimize(&mut self.state.findings[position])?;
                self.save()?;
                (self.tell)(&self.state, News::Found(&self.state.findings[position]));
            }
        }
        Ok(())
    }
}
