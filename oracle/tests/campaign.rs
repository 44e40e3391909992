//! Campaigns give one result however they are split, stopped or killed.

mod common;

use std::fs;
use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use common::{Ran, command, command_of, expect, sidexit};
use rustix::process::{Pid, Resource, Rlimit, Signal, kill_process, kill_process_group, prlimit};
use serde_json::{Value, json};
use sidexit::backend::case::Case;
use tempfile::TempDir;

const CLEAN: &str = "fuzz --json --seed 1 --emulate-every 50";
const FAULTY: &str = "fuzz --json --seed 1 --emulate-every 50 --fault cdq-for-cqo";

#[track_caller]
fn refused(dir: &TempDir, args: &str, cause: &str) {
    let error = expect(dir, args, 2).err;
    assert!(error.contains(cause), "{cause:?} is not in {error:?}");
}

fn state(dir: &TempDir, out: &str) -> Value {
    serde_json::from_slice(&fs::read(dir.path().join(out).join("campaign.json")).unwrap()).unwrap()
}

fn cases_done(dir: &TempDir, out: &str) -> Option<u64> {
    let is_started = dir.path().join(out).join("campaign.json").exists();
    is_started.then(|| state(dir, out)["totals"]["cases"].as_u64().unwrap())
}

fn buckets(state: &Value) -> Vec<Value> {
    let findings = state["findings"].as_array().unwrap().iter();
    findings
        .map(|found| json!([found["stage"], found["evidence"], found["first_case"], found["hits"]]))
        .collect()
}

/// What the seed and the options alone decide.
fn result(dir: &TempDir, out: &str) -> (Value, Vec<Value>) {
    let state = state(dir, out);
    (state["totals"].clone(), buckets(&state))
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> =
        fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths
}

fn finding_texts(dir: &TempDir, out: &str) -> Vec<String> {
    let paths = entries(&dir.path().join(out).join("findings"));
    let cases =
        paths.iter().filter(|path| path.extension().is_some_and(|ending| ending == "trace"));
    cases.map(|path| fs::read_to_string(path).unwrap()).collect()
}

#[track_caller]
fn wait_for<T>(what: &str, mut poll: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(value) = poll() {
            return value;
        }
        assert!(started.elapsed() < Duration::from_secs(300), "gave up waiting for {what}");
        sleep(Duration::from_millis(2));
    }
}

/// The live processes that run in `dir`, with their parents. An orphan still shows here.
fn processes_in(dir: &TempDir) -> Vec<(i32, i32)> {
    let dir = dir.path().canonicalize().unwrap();
    let process = |entry: fs::DirEntry| {
        fs::read_link(entry.path().join("cwd")).ok().filter(|cwd| *cwd == dir)?;
        let stat = fs::read_to_string(entry.path().join("stat")).ok()?;
        let parent = stat.rsplit_once(')')?.1.split_whitespace().nth(1)?.parse().ok()?;
        Some((entry.file_name().to_str()?.parse().ok()?, parent))
    };
    fs::read_dir("/proc").unwrap().flatten().filter_map(process).collect()
}

/// A campaign in the background, which a failing test does not leave running.
struct Running(Child);

impl Running {
    fn start(dir: &TempDir, args: &str) -> Running {
        Running::spawn(&mut command(dir.path(), args))
    }

    fn spawn(command: &mut Command) -> Running {
        Running(
            command.stdout(Stdio::piped()).stderr(Stdio::piped()).process_group(0).spawn().unwrap(),
        )
    }

    fn pid(&self) -> Pid {
        Pid::from_child(&self.0)
    }

    fn workers(&self, dir: &TempDir) -> Vec<Pid> {
        let own = processes_in(dir).into_iter().filter(|&(_, parent)| parent == self.0.id() as i32);
        own.filter_map(|(pid, _)| Pid::from_raw(pid)).collect()
    }

    /// A terminal sends Ctrl-C to the whole foreground group.
    fn interrupt(self) -> Ran {
        kill_process_group(self.pid(), Signal::INT).unwrap();
        self.wait()
    }

    fn wait(mut self) -> Ran {
        let status = wait_for("the campaign to end", || self.0.try_wait().unwrap());
        let out = io::read_to_string(self.0.stdout.take().unwrap()).unwrap();
        let err = io::read_to_string(self.0.stderr.take().unwrap()).unwrap();
        Ran { status: status.code().unwrap_or_else(|| panic!("{status}: {err}")), out, err }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

#[test]
fn the_summary_counts_what_each_witness_ran() {
    let dir = TempDir::new().unwrap();
    for (every, offered) in [(0, 0), (10, 30)] {
        let json =
            expect(&dir, &format!("fuzz --json --seed 1 --cases 300 --emulate-every {every}"), 0)
                .json();
        assert_eq!(json!([json["cases"], json["invalid"], json["findings"]]), json!([300, 0, []]));
        let emulated = offered - json["not_emulated"].as_u64().unwrap();
        assert!(emulated >= offered / 2, "{json}");
        assert_eq!(
            json["witnesses"],
            json!({ "interpreter": 300, "native": 300, "unicorn": emulated })
        );
        for key in ["runs", "ops_compiled", "ops_executed"] {
            assert!(json[key].as_u64().unwrap() >= 300, "{key}: {json}");
        }
        assert!(json["cpu_seconds"].as_f64().unwrap() > 0.0);
    }
    assert_eq!(entries(&dir.path().join("campaigns")).len(), 2, "each gets a folder of its own");
}

#[test]
fn first_and_time_each_end_an_endless_campaign() {
    let dir = TempDir::new().unwrap();
    expect(&dir, &format!("{CLEAN} --time 0.1 --out timed"), 0);
    let json = expect(&dir, &format!("{FAULTY} --first --out first"), 1).json();
    let [found] = &json["findings"].as_array().unwrap()[..] else { panic!("{json}") };
    assert_eq!(json["cases"], found["first_case"].as_u64().unwrap() + 1);
    assert!(
        json["ops_reached"].as_u64().unwrap() <= json["ops_compiled"].as_u64().unwrap(),
        "{json}"
    );
    assert_eq!(found["ops"], Case::parse(&finding_texts(&dir, "first")[0]).unwrap().op_count());

    let case = expect(&dir, &format!("gen --seed 1 --index {}", found["first_case"]), 0).out;
    fs::write(dir.path().join("whole.trace"), case).unwrap();
    expect(&dir, "run whole.trace --fault cdq-for-cqo", 1);
}

#[test]
fn the_number_of_jobs_changes_nothing() {
    let dir = TempDir::new().unwrap();
    for jobs in [1, 2] {
        expect(&dir, &format!("{FAULTY} --cases 1100 --jobs {jobs} --out {jobs}"), 1);
    }
    assert_eq!(result(&dir, "1"), result(&dir, "2"));
    assert_eq!(finding_texts(&dir, "1"), finding_texts(&dir, "2"));
}

#[test]
fn a_resumed_campaign_equals_an_uninterrupted_one() {
    let dir = TempDir::new().unwrap();
    expect(&dir, &format!("{FAULTY} --cases 900 --out whole"), 1);
    // Stops inside an epoch, at the end of one, and with nothing left to do.
    for cases in [310, 500, 900, 900] {
        assert_eq!(
            expect(&dir, &format!("{FAULTY} --cases {cases} --out steps"), 1).json()["cases"],
            cases
        );
    }
    assert_eq!(result(&dir, "steps"), result(&dir, "whole"));
}

#[test]
fn twenty_kills_lose_nothing_and_leave_no_worker() {
    let dir = TempDir::new().unwrap();
    let options = format!("{FAULTY} --fault nan-parity --fault shift-mask-5 --jobs 2");
    let mut random = fastrand::Rng::with_seed(20);
    let mut seen: Vec<Value> = Vec::new();
    let mut done = 0;
    for round in 0..20 {
        // With no end, it cannot finish before the kill.
        let mut campaign = Running::start(&dir, &format!("{options} --out killed"));
        wait_for("a state", || cases_done(&dir, "killed"));
        if round % 7 == 6 {
            // However slow the machine, some kills come after progress.
            wait_for("progress", || cases_done(&dir, "killed").filter(|&now| now > done));
        }
        sleep(Duration::from_millis(random.u64(0..300)));
        campaign.0.kill().unwrap();
        assert_eq!(
            campaign.0.wait().unwrap().signal(),
            Some(libc::SIGKILL),
            "it ended by itself in round {round}"
        );
        wait_for("the workers to die", || processes_in(&dir).is_empty().then_some(()));

        let now = buckets(&state(&dir, "killed"));
        let texts = finding_texts(&dir, "killed");
        assert!(
            texts.len() >= now.len() && now.len() >= seen.len(),
            "a finding is lost in round {round}"
        );
        for text in &texts {
            Case::parse(text).unwrap_or_else(|error| panic!("{error}\n{text}"));
        }
        for (before, after) in seen.iter().zip(&now) {
            let before = before.as_array().unwrap();
            let after = after.as_array().unwrap();
            assert!(
                before[..3] == after[..3] && before[3].as_u64() <= after[3].as_u64(),
                "{before:?} {after:?}"
            );
        }
        let cases = cases_done(&dir, "killed").unwrap();
        assert!(cases >= done);
        seen = now;
        done = cases;
    }
    assert!(!seen.is_empty());
    for out in ["killed", "whole"] {
        expect(&dir, &format!("{options} --cases {} --out {out}", done + 300), 1);
    }
    assert_eq!(result(&dir, "killed"), result(&dir, "whole"));
    // A case is written before the state that counts it, so the last kill may have left one that
    // lies past this end.
    let kept = finding_texts(&dir, "killed");
    assert!(finding_texts(&dir, "whole").iter().all(|text| kept.contains(text)));
    let files = ["", "findings"].map(|part| entries(&dir.path().join("killed").join(part)).len());
    assert_eq!(files, [2, kept.len()], "a temporary file is left");
    let state = state(&dir, "killed");
    assert!(
        state["findings"]
            .as_array()
            .unwrap()
            .iter()
            .all(|found| found["minimize_seconds"].is_number())
    );
}

#[test]
fn ctrl_c_ends_with_a_summary_of_what_is_saved() {
    let dir = TempDir::new().unwrap();
    let campaign = Running::start(&dir, &format!("{CLEAN} --jobs 2 --out c"));
    let before = wait_for("progress", || cases_done(&dir, "c").filter(|&cases| cases > 0));
    let ran = campaign.interrupt();
    assert_eq!(ran.status, 0, "{}", ran.err);
    assert_eq!(
        ran.json()["cases"].as_u64(),
        cases_done(&dir, "c").filter(|&cases| cases >= before)
    );
    assert_eq!(processes_in(&dir), []);
}

#[test]
fn merged_shards_equal_one_campaign() {
    let dir = TempDir::new().unwrap();
    let options = format!("{FAULTY} --fault nan-parity --cases 1100");
    expect(&dir, &format!("{options} --out whole"), 1);
    for shard in [0, 1] {
        expect(&dir, &format!("{options} --shard {shard}/2 --out part{shard}"), 1);
    }
    assert_eq!([cases_done(&dir, "part0"), cases_done(&dir, "part1")], [Some(600), Some(500)]);
    for order in ["part0 part1", "part1 part0"] {
        assert_eq!(
            expect(&dir, &format!("merge {order} --out all --json"), 0).json()["cases"],
            1100
        );
        assert_eq!(result(&dir, "all"), result(&dir, "whole"));
    }
    let replayed =
        expect(&dir, "run all/findings --fault cdq-for-cqo --fault nan-parity --json", 1).json();
    let failing =
        replayed["cases"].as_array().unwrap().iter().filter(|case| case["status"] == "finding");
    assert_eq!(failing.count(), result(&dir, "all").1.len());

    refused(&dir, "merge part0 part0 --out twice", "holds cases that an earlier folder holds too");
    refused(&dir, "merge part0 whole --out twice", "holds cases that an earlier folder holds too");
    refused(&dir, "merge part0 part1 --out whole", "whole holds another campaign");
    refused(&dir, "merge part0 part1 --out ./part0", "could not be resumed");
    refused(&dir, &format!("{options} --out all"), "all is a merge");
    expect(&dir, "fuzz --seed 2 --cases 1 --out other", 0);
    refused(&dir, "merge part0 other --out mixed", "other options");
}

#[test]
fn a_removed_finding_comes_back_with_the_next_hit() {
    let dir = TempDir::new().unwrap();
    expect(&dir, &format!("{FAULTY} --cases 250 --out out"), 1);
    fs::remove_dir_all(dir.path().join("out/findings")).unwrap();
    expect(&dir, &format!("{FAULTY} --cases 500 --out out"), 1);
    expect(&dir, "run out/findings --fault cdq-for-cqo", 1);
}

/// Misencoded code runs on into the bytes of an address, so some reductions fail in one process
/// alone.
#[test]
fn a_failure_that_varies_with_addresses_is_minimized_each_time() {
    for _ in 0..12 {
        let dir = TempDir::new().unwrap();
        let summary =
            expect(&dir, "fuzz --json --fault base-r12-r13 --first --seed 2 --jobs 1 --out out", 1)
                .json();
        assert!(summary["findings"][0]["ops"].as_u64().unwrap() <= 10, "{summary}");
    }
}

#[test]
fn two_faults_fill_separate_buckets() {
    let dir = TempDir::new().unwrap();
    let json =
        expect(&dir, &format!("{FAULTY} --fault shift-mask-5 --cases 1500 --out both"), 1).json();
    let mut causes = Vec::new();
    for found in json["findings"].as_array().unwrap() {
        let path = found["path"].as_str().unwrap();
        let shows =
            |fault: &&str| sidexit(dir.path(), &format!("run {path} --fault {fault}")).status == 1;
        let faults: Vec<&str> = ["cdq-for-cqo", "shift-mask-5"].into_iter().filter(shows).collect();
        causes.push((found["stage"].as_str().unwrap(), faults));
    }
    causes.sort();
    causes.dedup();
    assert_eq!(causes, [("emit", vec!["cdq-for-cqo"]), ("select", vec!["shift-mask-5"])]);
}

#[test]
fn a_folder_takes_one_campaign_at_a_time() {
    let dir = TempDir::new().unwrap();
    let campaign = Running::start(&dir, &format!("{CLEAN} --jobs 1 --out c"));
    wait_for("a state", || cases_done(&dir, "c"));
    refused(&dir, &format!("{CLEAN} --cases 1 --out c"), "another campaign is running in c");
    expect(&dir, "report c", 0);
    assert_eq!(campaign.interrupt().status, 0);
    expect(&dir, &format!("{CLEAN} --cases 1 --out c"), 0);
}

#[test]
fn other_options_do_not_resume_a_campaign() {
    let dir = TempDir::new().unwrap();
    expect(&dir, "fuzz --seed 5 --cases 3 --out c", 0);
    let before = state(&dir, "c");
    for (options, cause) in [
        ("--seed 6", "c holds a campaign with seed 5"),
        ("--shard 0/2", "c holds shard 0/1"),
        ("--fault nan-parity", "give the same options"),
        ("--emulate-every 2", "give the same options"),
        ("--no-verify", "give the same options"),
    ] {
        refused(&dir, &format!("fuzz --cases 6 --out c {options}"), cause);
    }
    assert_eq!(state(&dir, "c"), before);
    assert_eq!(expect(&dir, "fuzz --cases 6 --out c --json", 0).json()["seed"], 5);
}

#[test]
fn a_damaged_or_newer_state_is_refused_and_left_alone() {
    let dir = TempDir::new().unwrap();
    expect(&dir, "fuzz --seed 1 --cases 3 --out c", 0);
    let path = dir.path().join("c/campaign.json");
    let whole = state(&dir, "c").to_string();
    for (text, cause) in [
        (&whole[..whole.len() / 2], "c/campaign.json is damaged"),
        ("", "c/campaign.json is damaged"),
        (r#"{"version": 1}"#, "c/campaign.json is damaged"),
        (r#"{"version": 99}"#, "c/campaign.json has version 99"),
    ] {
        fs::write(&path, text).unwrap();
        for args in ["fuzz --cases 6 --out c", "report c", "merge c --out all"] {
            refused(&dir, args, cause);
        }
        assert_eq!(fs::read_to_string(&path).unwrap(), text);
    }
}

#[test]
fn a_failing_write_is_an_error_and_spoils_nothing() {
    let dir = TempDir::new().unwrap();
    let mut shell = command_of("sh", dir.path(), "-c");
    shell.args([r#"trap "" XFSZ; exec "$0" "$@""#, env!("CARGO_BIN_EXE_sidexit")]);
    let campaign = Running::spawn(shell.args(format!("{CLEAN} --jobs 1 --out c").split(' ')));
    let before = wait_for("progress", || cases_done(&dir, "c").filter(|&cases| cases > 0));
    // A worker's code memory is a file too, so the limit comes once the worker has started.
    let limit = Rlimit { current: Some(4096), maximum: Some(4096) };
    prlimit(Some(campaign.pid()), Resource::Fsize, limit).unwrap();
    let ran = campaign.wait();
    assert_eq!(ran.status, 2, "{}", ran.err);
    assert!(ran.err.contains("cannot write c/campaign.json: File too large"), "{}", ran.err);
    let saved = cases_done(&dir, "c").unwrap();
    assert!(saved >= before);
    assert_eq!(entries(&dir.path().join("c")).len(), 1, "a temporary file is left");
    let resumed = expect(&dir, &format!("{CLEAN} --cases {} --out c", saved + 10), 0);
    assert_eq!(resumed.json()["cases"], saved + 10);
}

#[test]
fn a_worker_killed_from_outside_is_no_finding() {
    let dir = TempDir::new().unwrap();
    let campaign = Running::start(&dir, &format!("{CLEAN} --jobs 1 --out c"));
    wait_for("a state", || cases_done(&dir, "c"));
    let worker = wait_for("a worker", || campaign.workers(&dir).pop());
    kill_process(worker, Signal::KILL).unwrap();
    wait_for("another worker", || {
        campaign.workers(&dir).into_iter().find(|&other| other != worker)
    });
    let before = cases_done(&dir, "c").unwrap();
    wait_for("progress", || cases_done(&dir, "c").filter(|&cases| cases > before));
    let json = campaign.interrupt().json();
    assert_eq!(json["findings"], json!([]));

    expect(&dir, &format!("{CLEAN} --cases {} --out whole", json["cases"]), 0);
    assert_eq!(result(&dir, "c"), result(&dir, "whole"));
}
