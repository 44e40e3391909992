//! How sharp the fuzzer is: each planted fault, on five seeds.

use std::fmt;
use std::sync::Mutex;

use sidexit::backend::faults::{CATALOGUE, FaultInfo};

use crate::campaigns::{campaign, number};
use crate::common::expect;

const SEEDS: [u64; 5] = [1, 2, 3, 4, 5];
const PATIENCE: u64 = 200_000;
const SURVEY: u64 = 20_000;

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
    let planted = format!("--fault {}", fault.name);
    let args = format!("fuzz --json --jobs 1 --first --seed {seed} --cases {PATIENCE} {planted}");
    let summary = expect(&dir, &args, 1).json();
    let finding = &summary["findings"][0];
    let path = finding["path"].as_str().unwrap();
    expect(&dir, &format!("run {path} {planted}"), 1);
    expect(&dir, &format!("run {path}"), 0);
    let minimize_seconds = number(finding, "minimize_seconds");
    Hunt {
        cases: number(finding, "first_case") + 1.0,
        seconds: number(&summary, "seconds") - minimize_seconds,
        ops: number(finding, "ops"),
        minimize_seconds,
        blamed_rightly: finding["stage"] == fault.stage,
    }
}

struct Spread {
    median: f64,
    most: f64,
}

impl Spread {
    fn of(hunts: &[Hunt], figure: fn(&Hunt) -> f64) -> Spread {
        let mut values: Vec<f64> = hunts.iter().map(figure).collect();
        values.sort_by(f64::total_cmp);
        Spread { median: values[values.len() / 2], most: values[values.len() - 1] }
    }
}

impl fmt::Display for Spread {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let digits = f.precision().unwrap_or(0);
        write!(f, "{:.digits$} / {:.digits$}", self.median, self.most)
    }
}

fn rightly_blamed(hunts: &[Hunt]) -> usize {
    hunts.iter().filter(|hunt| hunt.blamed_rightly).count()
}

struct Row {
    /// The fault's place in the catalogue.
    position: usize,
    hunts: Vec<Hunt>,
    text: String,
}

fn row(position: usize, fault: &FaultInfo) -> Row {
    let name = fault.name;
    let hunts: Vec<Hunt> = SEEDS.iter().map(|&seed| hunt(fault, seed)).collect();
    let survey = campaign(&format!("--seed 1 --cases {SURVEY} --fault {name}"));
    let reports = survey["findings"].as_array().unwrap();
    let hits: f64 = reports.iter().map(|report| number(report, "hits")).sum();
    let unverified =
        campaign(&format!("--first --no-verify --seed 1 --cases {PATIENCE} --fault {name}"));
    let first_unverified = unverified["findings"][0]["first_case"].as_u64();
    let cells = [
        format!("`{name}`"),
        Spread::of(&hunts, |hunt| hunt.cases).to_string(),
        format!("{:.1}", Spread::of(&hunts, |hunt| hunt.seconds).median),
        format!("{:.2}%", 100.0 * hits / SURVEY as f64),
        Spread::of(&hunts, |hunt| hunt.ops).to_string(),
        format!("{} {}/{}", fault.stage, rightly_blamed(&hunts), SEEDS.len()),
        reports.len().to_string(),
        first_unverified.map_or("no".into(), |index| (index + 1).to_string()),
    ];
    Row { position, hunts, text: format!("| {} |", cells.join(" | ")) }
}

fn rows_on_all_cores() -> Vec<Row> {
    let waiting = Mutex::new(CATALOGUE.iter().enumerate());
    let next_fault = || waiting.lock().unwrap().next();
    let done = Mutex::new(Vec::new());
    std::thread::scope(|scope| {
        for _ in 0..std::thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(|| {
                while let Some((position, fault)) = next_fault() {
                    let row = row(position, fault);
                    eprintln!("{}", row.text);
                    done.lock().unwrap().push(row);
                }
            });
        }
    });
    let mut rows = done.into_inner().unwrap();
    rows.sort_by_key(|row| row.position);
    rows
}

pub fn run() {
    let rows = rows_on_all_cores();
    println!(
        "| Fault | Cases to find | Seconds | Cases broken | Ops | Blamed | Reports | Verifier off |"
    );
    println!("|---|--:|--:|--:|--:|---|--:|--:|");
    let mut hunts = Vec::new();
    for row in rows {
        println!("{}", row.text);
        hunts.extend(row.hunts);
    }
    println!(
        "\nOver all {} hunts, median / most: {} cases to find, {} ops, {:.1} s to minimize. \
         The blamed stage is right in {}.",
        hunts.len(),
        Spread::of(&hunts, |hunt| hunt.cases),
        Spread::of(&hunts, |hunt| hunt.ops),
        Spread::of(&hunts, |hunt| hunt.minimize_seconds),
        rightly_blamed(&hunts)
    );
}
