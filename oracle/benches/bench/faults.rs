//! How sharp the fuzzer is: each planted fault, on five seeds.

use std::collections::BTreeMap;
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

/// What `measure` gives for each fault, in the order of the catalogue.
fn on_all_cores<T: Send>(measure: fn(&FaultInfo) -> T) -> Vec<(&'static FaultInfo, T)> {
    let waiting = Mutex::new(CATALOGUE.iter().enumerate());
    let next_fault = || waiting.lock().unwrap().next();
    let done = Mutex::new(BTreeMap::new());
    std::thread::scope(|scope| {
        for _ in 0..std::thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(|| {
                while let Some((position, fault)) = next_fault() {
                    let measured = measure(fault);
                    eprintln!("measured {}", fault.name);
                    done.lock().unwrap().insert(position, (fault, measured));
                }
            });
        }
    });
    done.into_inner().unwrap().into_values().collect()
}

/// How soon each fault is found.
pub fn hunts() {
    let rows = on_all_cores(|fault| SEEDS.map(|seed| hunt(fault, seed)));
    println!("| Fault | Cases to find | Seconds | Ops | Blamed |");
    println!("|---|--:|--:|--:|---|");
    let mut all = Vec::new();
    for (fault, hunts) in rows {
        println!(
            "| `{}` | {} | {:.1} | {} | {} {}/{} |",
            fault.name,
            Spread::of(&hunts, |hunt| hunt.cases),
            Spread::of(&hunts, |hunt| hunt.seconds).median,
            Spread::of(&hunts, |hunt| hunt.ops),
            fault.stage,
            rightly_blamed(&hunts),
            hunts.len()
        );
        all.extend(hunts);
    }
    println!(
        "\nOver all {} hunts, median / most: {} cases to find, {} ops, {:.1} s to minimize. \
         The blamed stage is right in {}.",
        all.len(),
        Spread::of(&all, |hunt| hunt.cases),
        Spread::of(&all, |hunt| hunt.ops),
        Spread::of(&all, |hunt| hunt.minimize_seconds),
        rightly_blamed(&all)
    );
}

fn breadth_cells(fault: &FaultInfo) -> String {
    let name = fault.name;
    let survey = campaign(&format!("--seed 1 --cases {SURVEY} --fault {name}"));
    let reports = survey["findings"].as_array().unwrap();
    let hits: f64 = reports.iter().map(|report| number(report, "hits")).sum();
    let unverified =
        campaign(&format!("--first --no-verify --seed 1 --cases {PATIENCE} --fault {name}"));
    let first = unverified["findings"][0]["first_case"].as_u64();
    let first = first.map_or("none".into(), |index| (index + 1).to_string());
    format!("{:.2}% | {} | {first}", 100.0 * hits / SURVEY as f64, reports.len())
}

/// How many cases each fault breaks, into how many files they go, and whether running alone finds it.
pub fn breadth() {
    let rows = on_all_cores(breadth_cells);
    println!("| Fault | Cases broken | Files | Cases to find with the verifier off |");
    println!("|---|--:|--:|--:|");
    for (fault, cells) in rows {
        println!("| `{}` | {cells} |", fault.name);
    }
}
