//! Campaigns give one result however they are split, stopped or killed.

mod common;

use std::ffi::OsStr;
use std::fs;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use common::{Ran, assert_holds, command, command_of, expect, finish, sidexit};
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
    for (every, offered) in [(0, 0), (10, 10)] {
        let json =
            expect(&dir, &format!("fuzz --json --seed 1 --cases 100 --emulate-every {every}"), 0)
                .json();
        assert_eq!(json!([json["cases"], json["invalid"], json["findings"]]), json!([100, 0, []]));
        let emulated = offered - json["not_emulated"].as_u64().unwrap();
        assert!(emulated >= offered / 2, "{json}");
        assert_eq!(
            json["witnesses"],
            json!({ "interpreter": 100, "native": 100, "unicorn": emulated })
        );
        for key in ["runs", "ops_compiled", "ops_executed"] {
            assert!(json[key].as_u64().unwrap() >= 100, "{key}: {json}");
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
        expect(&dir, &format!("{FAULTY} --cases 520 --jobs {jobs} --out {jobs}"), 1);
    }
    assert_eq!(result(&dir, "1"), result(&dir, "2"));
    assert_eq!(finding_texts(&dir, "1"), finding_texts(&dir, "2"));
}

#[test]
fn a_resumed_campaign_equals_an_uninterrupted_one() {
    let dir = TempDir::new().unwrap();
    expect(&dir, &format!("{FAULTY} --cases 520 --out whole"), 1);
    // Stops inside an epoch, at the end of one, and with nothing left to do.
    for cases in [110, 250, 520, 520] {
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
        expect(&dir, &format!("{options} --cases {} --out {out}", done + 100), 1);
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
    let options = format!("{FAULTY} --fault nan-parity --cases 520");
    expect(&dir, &format!("{options} --out whole"), 1);
    for shard in [0, 1] {
        expect(&dir, &format!("{options} --shard {shard}/2 --out part{shard}"), 1);
    }
    assert_eq!([cases_done(&dir, "part0"), cases_done(&dir, "part1")], [Some(270), Some(250)]);
    for order in ["part0 part1", "part1 part0"] {
        assert_eq!(
            expect(&dir, &format!("merge {order} --out all --json"), 0).json()["cases"],
            520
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
    expect(&dir, &format!("{FAULTY} --cases 50 --out out"), 1);
    fs::remove_dir_all(dir.path().join("out/findings")).unwrap();
    expect(&dir, &format!("{FAULTY} --cases 100 --out out"), 1);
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
        expect(&dir, &format!("{FAULTY} --fault shift-mask-5 --cases 300 --out both"), 1).json();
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
    let campaign = Running::start(&dir, &format!("{CLEAN} --jobs 1 --out c"));
    let before = wait_for("progress", || cases_done(&dir, "c").filter(|&cases| cases > 0));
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

/// The command, in a shell that has done `setup`.
fn after(setup: &str, dir: &TempDir, args: &str) -> Command {
    let mut shell = command_of("sh", dir.path(), "-c");
    shell.args([&format!(r#"{setup} && exec "$0" "$@""#), env!("CARGO_BIN_EXE_sidexit")]);
    shell.args(args.split(' '));
    shell
}

fn counts(ran: &Ran) -> Value {
    assert_eq!(ran.status, 0, "{}", ran.err);
    json!([ran.json()["cases"], ran.json()["new_cases"]])
}

#[test]
fn only_the_same_program_has_its_cases_counted() {
    let dir = TempDir::new().unwrap();
    let campaign = format!("{CLEAN} --cases 20 --out c");
    let with_copy = || finish(&mut command_of(dir.path().join("copy"), dir.path(), &campaign));
    assert_eq!(counts(&finish(&mut after(r#"cp "$0" copy"#, &dir, &campaign))), json!([20, 20]));
    assert_eq!(counts(&with_copy()), json!([20, 0]));
    let again = finish(&mut after("echo >> copy", &dir, &campaign.replace("--json ", "")));
    assert_holds(&again.out, &["No new case was run: this same build"]);

    let changed = with_copy();
    assert_eq!(counts(&changed), json!([40, 20]));
    assert_holds(&changed.err, &["the build has changed"]);
    let back = expect(&dir, &campaign.replace("--json ", ""), 0);
    assert_holds(&back.out, &["60 cases", "20 new cases", "latest build ran 20"]);
}

#[test]
fn a_library_of_the_same_name_and_version_can_be_another_build() {
    let dir = TempDir::new().unwrap();
    let campaign = "fuzz --json --seed 1 --subject llvm --llvm-library ours.so --cases 1 --out c";
    let copy = "cp /usr/lib/*-linux-gnu/libLLVM-14.so.1 ours.so";
    for (setup, expected) in
        [(copy, [1, 1]), ("touch ours.so", [1, 0]), ("echo >> ours.so", [2, 1])]
    {
        assert_eq!(counts(&finish(&mut after(setup, &dir, campaign))), json!(expected), "{setup}");
    }
    assert!(!state(&dir, "c").to_string().contains("ours.so"));
}

#[test]
fn a_campaign_of_invalid_cases_is_no_pass() {
    let dir = TempDir::new().unwrap();
    // The second run has nothing to add, and is no pass either.
    for _ in 0..2 {
        let ran = expect(&dir, &format!("{CLEAN} --cases 40 --max-steps 1 --out c"), 2);
        assert_holds(&ran.err, &["of 40 cases are invalid or refused", "commonest cause", "step"]);
        assert!(ran.json()["invalid_causes"][0]["cases"].as_u64().unwrap() >= 36);
    }
    let some = expect(&dir, &format!("{CLEAN} --cases 40 --max-steps 100"), 0).json();
    assert!(some["invalid"].as_u64().unwrap() > 0, "{some}");
}

#[test]
fn first_goes_on_to_a_finding_that_the_folder_lacks() {
    let dir = TempDir::new().unwrap();
    let campaign = format!("{FAULTY} --fault nan-parity --first --cases 5000 --out c");
    for findings in [1, 2] {
        let json = expect(&dir, &campaign, 1).json();
        assert_eq!(json["findings"].as_array().unwrap().len(), findings, "{json}");
        assert!(json["new_cases"].as_u64().unwrap() > 0);
    }
}

#[test]
fn a_hangup_ends_a_campaign_unless_it_is_under_nohup() {
    let dir = TempDir::new().unwrap();
    let endless = |out: &str| format!("{CLEAN} --jobs 1 --out {out}");
    let plain = Running::spawn(
        command_of("env", dir.path(), "--default-signal=HUP")
            .arg(env!("CARGO_BIN_EXE_sidexit"))
            .args(endless("plain").split(' ')),
    );
    wait_for("a state", || cases_done(&dir, "plain"));
    kill_process(plain.pid(), Signal::HUP).unwrap();
    assert_eq!(plain.wait().status, 0);

    let mut shielded = Running::spawn(&mut after("trap '' HUP", &dir, &endless("shielded")));
    wait_for("a state", || cases_done(&dir, "shielded"));
    kill_process_group(shielded.pid(), Signal::HUP).unwrap();
    // A campaign that is ending saves once more.
    for _ in 0..2 {
        let before = cases_done(&dir, "shielded").unwrap();
        wait_for("progress", || {
            assert_eq!(shielded.0.try_wait().unwrap(), None);
            cases_done(&dir, "shielded").filter(|&cases| cases > before)
        });
    }
    assert_eq!(shielded.interrupt().status, 0);
}

#[test]
fn a_campaign_whose_folder_is_taken_away_ends_and_leaves_the_new_one_alone() {
    let dir = TempDir::new().unwrap();
    let first = Running::start(&dir, &format!("{CLEAN} --jobs 1 --out c"));
    wait_for("a state", || cases_done(&dir, "c"));
    kill_process(first.pid(), Signal::STOP).unwrap();
    fs::rename(dir.path().join("c"), dir.path().join("gone")).unwrap();
    fs::remove_dir_all(dir.path().join("gone")).unwrap();
    expect(&dir, "fuzz --seed 2 --cases 3 --out c", 0);
    let second = state(&dir, "c");
    kill_process(first.pid(), Signal::CONT).unwrap();
    let ran = first.wait();
    assert_eq!(ran.status, 2, "{}", ran.err);
    assert_holds(&ran.err, &["c was removed or moved while in use"]);
    assert_eq!(state(&dir, "c"), second);
    assert_eq!(entries(&dir.path().join("c")).len(), 1);
}

#[test]
fn a_removed_finding_stops_no_command() {
    let dir = TempDir::new().unwrap();
    let shard = |index: u64| format!("{FAULTY} --cases 300 --shard {index}/2 --out part{index}");
    for index in [0, 1] {
        expect(&dir, &shard(index), 1);
    }
    for (index, is_removed) in [(0, false), (1, true)] {
        fs::remove_dir_all(dir.path().join(format!("part{index}/findings"))).unwrap();
        assert_eq!(expect(&dir, &shard(index), 1).json()["findings"][0]["removed"], true);
        let merged = expect(&dir, &format!("merge part0 part1 --out all{index} --json"), 0).json();
        assert_eq!(merged["findings"][0]["removed"], is_removed);
        expect(&dir, &format!("report all{index}"), 0);
    }
    let page = fs::read_to_string(dir.path().join("all1/report.html")).unwrap();
    assert_holds(&page, &["Its file has been removed", "run u"]);
}

#[test]
fn no_finding_is_written_into_the_corpus() {
    let dir = TempDir::new().unwrap();
    expect(&dir, "gen --seed 1 --out c/findings", 0);
    std::os::unix::fs::symlink("c", dir.path().join("link")).unwrap();
    for places in [
        "--corpus c --out c",
        "--corpus c --out c/new/out",
        "--corpus c --out link/out",
        "--corpus link --out new/../c/out",
        "--corpus c/findings --out c",
        "--corpus .",
    ] {
        refused(&dir, &format!("fuzz --cases 1 {places}"), "a part of the corpus");
    }
    assert_eq!(entries(dir.path()).len(), 2, "nothing is made");
    for places in ["--corpus c --out c2", "--corpus c --out ."] {
        expect(&dir, &format!("fuzz --seed 1 --cases 1 {places}"), 0);
    }
}

#[test]
fn hidden_files_are_no_cases_unless_they_are_named() {
    let dir = TempDir::new().unwrap();
    expect(&dir, "gen --seed 1 --out .cases", 0);
    let cases = dir.path().join(".cases");
    fs::write(cases.join("._x.trace"), b"\0\x05\x16\x07\xff").unwrap();
    std::os::unix::fs::symlink("user@host.1234", cases.join(".#x.trace")).unwrap();
    fs::create_dir(cases.join(".AppleDouble")).unwrap();
    fs::write(cases.join(".AppleDouble/x.trace"), "?").unwrap();
    assert_holds(&expect(&dir, "run .cases", 0).out, &["1 ok, 0 findings, 0 invalid"]);
    expect(&dir, "fuzz --seed 1 --cases 1 --corpus .cases --known .cases", 0);
    refused(&dir, "run .cases/._x.trace", "not UTF-8");
}

#[test]
fn a_limit_on_memory_or_files_changes_no_finding() {
    let dir = TempDir::new().unwrap();
    let campaign = |out: &str| format!("{FAULTY} --first --jobs 1 --out {out}");
    expect(&dir, &campaign("free"), 1);
    for limit in ["-v 4000000", "-v 5000000", "-d 4000000", "-f 1000"] {
        let out = limit.replace(['-', ' '], "");
        let ran = finish(&mut after(&format!("ulimit {limit}"), &dir, &campaign(&out)));
        assert_eq!(ran.status, 1, "{limit}: {}", ran.err);
        assert_eq!(result(&dir, &out), result(&dir, "free"), "{limit}");
    }
    let ran = finish(&mut after("ulimit -v 2000000", &dir, &campaign("tight")));
    assert_eq!(ran.status, 2, "{}", ran.err);
    assert_holds(&ran.err, &["address space", "`ulimit -v` allows 2000000"]);
    assert!(!dir.path().join("tight").exists());
}

#[test]
fn a_host_that_forbids_executable_mappings_is_named() {
    const PR_SET_MDWE: libc::c_int = 65;
    const REFUSE_EXEC_GAIN: libc::c_ulong = 1;
    let dir = TempDir::new().unwrap();
    let mut campaign = command(dir.path(), &format!("{CLEAN} --cases 1"));
    let forbid = || {
        // SAFETY: this takes no pointer, and binds only the new process.
        let status = unsafe { libc::prctl(PR_SET_MDWE, REFUSE_EXEC_GAIN, 0u64, 0u64, 0u64) };
        if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
    };
    // SAFETY: the closure makes one system call.
    let Ok(output) = unsafe { campaign.pre_exec(forbid) }.output() else {
        return eprintln!("not tried: Linux has this ban from version 6.3 on");
    };
    assert_eq!(output.status.code(), Some(2));
    assert_holds(&String::from_utf8_lossy(&output.stderr), &["forbids executable mappings"]);
}

#[test]
fn a_closed_stderr_changes_no_status() {
    let dir = TempDir::new().unwrap();
    let found = format!("{FAULTY} --first --jobs 1 --out c");
    for (args, status) in [(&*found, 1), ("run c", 0), ("run absent", 2), ("--no-such-flag", 2)] {
        let (_, closed) = io::pipe().unwrap();
        let mut command = command(dir.path(), args);
        let output = command.env("RUST_LOG", "debug").stderr(closed).output().unwrap();
        assert_eq!(output.status.code(), Some(status), "{args}");
    }
}

#[test]
fn a_path_that_is_not_utf_8_survives_json_and_the_suggested_command() {
    let dir = TempDir::new().unwrap();
    let printed = |args: &str| {
        let out = OsStr::from_bytes(b"caf\xe9 it's");
        command(dir.path(), args).arg(out).output().unwrap().stdout
    };
    let campaign = "fuzz --seed 1 --fault cdq-for-cqo --cases 50 --out";
    let text = printed(campaign);
    assert!(text.starts_with(b"caf\xe9 it's (seed 1)"));
    let text = String::from_utf8_lossy(&text);
    let suggested = text.lines().find(|line| line.starts_with("  sidexit explain")).unwrap();
    let script = format!(r#"sidexit() {{ "$0" "$@"; }}; {suggested}"#);
    let mut shell = command_of("sh", dir.path(), "-c");
    let ran = finish(shell.args([&script, env!("CARGO_BIN_EXE_sidexit")]));
    assert_eq!(ran.status, 1, "{suggested}\n{}", ran.err);

    for args in [&format!("--json {campaign}"), "--json run", "--json report"] {
        assert_holds(&String::from_utf8(printed(args)).unwrap(), &[r#""path": "caf\udce9 it's/"#]);
    }
}
