//! How sharp the fuzzer is: each planted fault, on five seeds.

use std::sync::Mutex;

use sidexit::backend::faults::{CATALOGUE, FaultInfo};

use crate::{campaign, common, number};

const SEEDS: [u64; 5] = [1, 2, 3, 4, 5];
const PATIENCE: u64 = 200_000;
const SURVEY: u64 = 20_000;

#[derive(Clone, Copy)]
struct Hunt {
    cases: f64,
    seconds: f64,
    ops: f64,
    minimize_seconds: f64,
    blamed_rightly: bool,
}

/// Finds the fault, and checks that its case fails with it and passes without.
fn hunt(fault: &FaultInfo, seed: u64) -> Hunt {
    let dir = tempfile::tempdir().unwrap();
    let sidexit = |args: String| common::sidexit(dir.path(), &args);
    let summary = sidexit(format!(
        "fuzz --json --jobs 1 --first --seed {seed} --cases {PATIENCE} --fault {}",
        fault.name
    ))
    .json();
    let finding = &summary["findings"][0];
    let path = finding["path"]
        .as_str()
        .unwrap_or_else(|| panic!("{} is not found with seed {seed}", fault.name));
    assert_eq!(
        [format!("run {path} --fault {}", fault.name), format!("run {path}")]
            .map(|args| sidexit(args).status),
        [1, 0],
        "{}",
        fault.name
    );
    let minimize_seconds = number(&finding["minimize_seconds"]);
    let (cases, seconds) =
        (number(&finding["first_case"]) + 1.0, number(&summary["seconds"]) - minimize_seconds);
    Hunt {
        cases,
        seconds,
        ops: number(&finding["ops"]),
        minimize_seconds,
        blamed_rightly: finding["stage"] == fault.stage,
    }
}

fn median_and_most(values: impl Iterator<Item = f64>) -> (f64, f64) {
    let mut values: Vec<f64> = values.collect();
    values.sort_by(f64::total_cmp);
    (values[values.len() / 2], values[values.len() - 1])
}

fn row(fault: &FaultInfo) -> (Vec<Hunt>, String) {
    let hunts: Vec<Hunt> = SEEDS.iter().map(|&seed| hunt(fault, seed)).collect();
    let survey = campaign(&format!("--seed 1 --cases {SURVEY} --fault {}", fault.name));
    let reports = survey["findings"].as_array().unwrap();
    let share =
        100.0 * reports.iter().map(|report| number(&report["hits"])).sum::<f64>() / SURVEY as f64;
    let unverified = campaign(&format!(
        "--first --no-verify --seed 1 --cases {PATIENCE} --fault {}",
        fault.name
    ));
    let unverified = unverified["findings"][0]["first_case"]
        .as_u64()
        .map_or("no".into(), |index| (index + 1).to_string());
    let [cases, seconds, ops] =
        [|hunt: &Hunt| hunt.cases, |hunt: &Hunt| hunt.seconds, |hunt: &Hunt| hunt.ops]
            .map(|of| median_and_most(hunts.iter().map(of)));
    let right = hunts.iter().filter(|hunt| hunt.blamed_rightly).count();
    let row = format!(
        "| `{}` | {} / {} | {:.1} | {share:.2}% | {} / {} | {} {right}/5 | {} | {unverified} |",
        fault.name,
        cases.0,
        cases.1,
        seconds.0,
        ops.0,
        ops.1,
        fault.stage,
        reports.len()
    );
    (hunts, row)
}

pub fn run() {
    let (waiting, done) = (Mutex::new(CATALOGUE.iter().enumerate()), Mutex::new(Vec::new()));
    std::thread::scope(|scope| {
        for _ in 0..std::thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(|| {
                for (position, fault) in std::iter::from_fn(|| waiting.lock().unwrap().next()) {
                    let row = row(fault);
                    eprintln!("{}", row.1);
                    done.lock().unwrap().push((position, row));
                }
            });
        }
    });
    let mut rows = done.into_inner().unwrap();
    rows.sort_by_key(|row| row.0);
    println!(
        "| Fault | Cases to find | Seconds | Cases broken | Ops | Blamed | Reports | Verifier off |\n|---|--:|--:|--:|--:|---|--:|--:|"
    );
    rows.iter().for_each(|(_, (_, row))| println!("{row}"));
    let hunts = || rows.iter().flat_map(|(_, (hunts, _))| hunts);
    let [cases, ops, minimizing] =
        [|hunt: &Hunt| hunt.cases, |hunt: &Hunt| hunt.ops, |hunt: &Hunt| hunt.minimize_seconds]
            .map(|of| median_and_most(hunts().map(of)));
    println!(
        "\nOver all {} hunts, median / most: {} / {} cases to find, {} / {} ops, {:.1} / {:.1} s to minimize. The blamed stage is right in {}.",
        hunts().count(),
        cases.0,
        cases.1,
        ops.0,
        ops.1,
        minimizing.0,
        minimizing.1,
        hunts().filter(|hunt| hunt.blamed_rightly).count()
    );
}
