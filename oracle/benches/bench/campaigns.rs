//! Whole campaigns: how fast they run, how much memory they take, and where their time goes.

use std::time::Instant;

use serde_json::Value;

use crate::common;

/// The summary of a campaign on one core, in a folder that is thrown away.
pub fn campaign(args: &str) -> Value {
    let dir = tempfile::tempdir().unwrap();
    common::sidexit(dir.path(), &format!("fuzz --json --jobs 1 {args}")).json()
}

pub fn number(summary: &Value, key: &str) -> f64 {
    summary[key].as_f64().unwrap_or_else(|| panic!("{key} is no number in {summary}"))
}

/// The cells for a campaign's cases, their rate and the worker's peak memory.
fn speed_cells(summary: &Value) -> String {
    let cases = number(summary, "cases");
    let rate = cases / number(summary, "cpu_seconds");
    let megabytes = number(summary, "worker_peak_bytes") / 1e6;
    format!("{cases} | {rate:.0} | {megabytes:.0} MB")
}

pub fn speed() {
    let mut generator = sidexit::Generator::new();
    let ops: usize = (0..10_000).map(|index| generator.numbered(1, index, None).op_count()).sum();
    println!("Cases have {:.1} ops on average.\n", ops as f64 / 1e4);
    println!("| Campaign | Cases | Cases per CPU second | Worker's peak memory |");
    println!("|---|--:|--:|--:|");
    for (name, args, cases) in [
        ("three witnesses", "", 5000),
        ("no Unicorn", "--emulate-every 0", 5000),
        ("AArch64", "--target aarch64", 5000),
        ("Cranelift", "--subject cranelift", 5000),
    ] {
        let summary = campaign(&format!("--seed 1 --cases {cases} {args}"));
        println!("| {name} | {} |", speed_cells(&summary));
    }
    two_cores();
}

/// The seconds that so many campaigns take side by side, with 1,000 cases for each job.
fn seconds_of(campaigns: usize, jobs: usize) -> f64 {
    let args = format!("fuzz --seed 1 --cases {} --jobs {jobs}", 1000 * jobs);
    let started = Instant::now();
    std::thread::scope(|scope| {
        for _ in 0..campaigns {
            scope.spawn(|| common::expect(&tempfile::tempdir().unwrap(), &args, 0));
        }
    });
    started.elapsed().as_secs_f64()
}

/// Two campaigns that share nothing show how much the machine itself gains from a second core.
fn two_cores() {
    let mut alone = f64::MAX;
    let mut two_jobs = f64::MAX;
    let mut two_campaigns = f64::MAX;
    for _ in 0..3 {
        alone = alone.min(seconds_of(1, 1));
        two_jobs = two_jobs.min(seconds_of(1, 2));
        two_campaigns = two_campaigns.min(seconds_of(2, 1));
    }
    println!("\nTwo jobs run {:.2} times as many cases a second as one.", 2.0 * alone / two_jobs);
    println!("Two separate campaigns run {:.2} times as many.", 2.0 * alone / two_campaigns);
}

/// The share of a campaign's CPU time that the compiler under test takes.
///
/// A campaign minimizes most in its first cases, so it is resumed, and only the later ones count.
pub fn share() {
    const FIRST_CASES: u64 = 1000;
    const CASES: u64 = 4000;
    println!(
        "| Subject | Target | Cases per CPU second | Share of the compiler | Worker's peak memory |"
    );
    println!("|---|---|--:|--:|--:|");
    for subject in ["llvm", "cranelift"] {
        for target in ["x86_64", "aarch64", "riscv64"] {
            let dir = tempfile::tempdir().unwrap();
            let run_until = |end: u64| {
                let aim = format!("--subject {subject} --target {target}");
                let args = format!("fuzz --json --jobs 1 --seed 1 --out c --cases {end} {aim}");
                common::sidexit(dir.path(), &args).json()
            };
            let before = run_until(FIRST_CASES);
            let after = run_until(FIRST_CASES + CASES);
            let growth = |key: &str| number(&after, key) - number(&before, key);
            let rate = growth("cases") / growth("cpu_seconds");
            let share = 100.0 * growth("compile_seconds") / growth("cpu_seconds");
            let megabytes = number(&after, "worker_peak_bytes") / 1e6;
            println!("| {subject} | {target} | {rate:.0} | {share:.0}% | {megabytes:.0} MB |");
        }
    }
}
