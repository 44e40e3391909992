//! The benchmarks behind `scripts/bench`. Each prints a Markdown table.

#[path = "../../tests/common/mod.rs"]
mod common;
mod compile;
mod faults;
mod import;
mod kernels;
mod peers;
mod scaling;

use std::time::Instant;

use serde_json::Value;
use sidexit::backend::case::Case;
use sidexit::backend::ir::LoopId;
use sidexit::backend::{Jit, Options};

fn main() {
    let mut parts: Vec<String> =
        std::env::args().skip(1).filter(|arg| !arg.starts_with('-')).collect();
    if parts.is_empty() {
        parts = ["compile", "kernels", "speed", "scaling", "churn"].map(String::from).into();
    }
    for part in parts {
        println!("\n## {part}\n");
        match part.as_str() {
            "compile" => compile::run(),
            "kernels" => kernels::run(),
            "import" => import::run(),
            "speed" => speed(),
            "scaling" => scaling::run(),
            "churn" => churn(),
            "verifier" => verifier(),
            "faults" => faults::run(),
            _ => {
                eprintln!(
                    "error: the parts are compile, kernels, speed, scaling, churn, import, verifier and faults"
                );
                std::process::exit(2);
            }
        }
    }
}

/// The summary of a campaign on one core, in a folder that is thrown away.
fn campaign(args: &str) -> Value {
    let dir = tempfile::tempdir().unwrap();
    common::sidexit(dir.path(), &format!("fuzz --json --jobs 1 {args}")).json()
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("{value} is no number"))
}

fn speed() {
    let mut generator = sidexit::Generator::new();
    let ops = (0..10_000).map(|index| generator.numbered(1, index, None).op_count()).sum::<usize>()
        as f64
        / 1e4;
    println!("Cases have {ops:.1} ops on average.\n");
    println!(
        "| Campaign | Cases | Cases per CPU second | Worker's peak memory |\n|---|--:|--:|--:|"
    );
    for (name, args, cases) in [
        ("three witnesses", "", 3000),
        ("three witnesses", "", 30_000),
        ("no Unicorn", "--emulate-every 0", 100_000),
        ("AArch64", "--target aarch64", 20_000),
        ("Cranelift", "--subject cranelift", 5000),
    ] {
        let summary = campaign(&format!("--seed 1 --cases {cases} {args}"));
        let (rate, megabytes) = (
            f64::from(cases) / number(&summary["cpu_seconds"]),
            number(&summary["worker_peak_bytes"]) / 1e6,
        );
        println!("| {name} | {cases} | {rate:.0} | {megabytes:.0} MB |");
    }
    two_cores();
}

/// Two campaigns that share nothing show how much the machine itself gains from a second core.
fn two_cores() {
    let seconds = |campaigns: usize, jobs: usize| {
        let args = format!("fuzz --seed 1 --cases {} --jobs {jobs}", 10_000 * jobs);
        let started = Instant::now();
        std::thread::scope(|scope| {
            for _ in 0..campaigns {
                scope.spawn(|| {
                    assert_eq!(
                        common::sidexit(tempfile::tempdir().unwrap().path(), &args).status,
                        0
                    )
                });
            }
        });
        started.elapsed().as_secs_f64()
    };
    let rounds = [0; 3].map(|_| [seconds(1, 1), seconds(1, 2), seconds(2, 1)]);
    let [alone, two_jobs, two_campaigns] =
        [0, 1, 2].map(|way| rounds.iter().map(|round| round[way]).fold(f64::MAX, f64::min));
    println!(
        "\nTwo jobs run {:.2} times as many cases a second as one. Two separate campaigns run {:.2} times as many.",
        2.0 * alone / two_jobs,
        2.0 * alone / two_campaigns
    );
}

fn resident_kilobytes() -> u64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    status.split_once("VmRSS:").unwrap().1.split_whitespace().next().unwrap().parse().unwrap()
}

/// Compiles a loop and its bridge and frees them, under new ids each time, with sixteen alive at once.
fn churn() {
    let text = "[i0]\nlabel(i0, descr=top)\ni1 = int_add(i0, 1)\ni2 = int_lt(i1, 9)\nguard_true(i2, descr=g) [i1]\njump(i1, descr=top)\n\
                bridge g [i0]\ni1 = int_mul(i0, 3)\nfinish(i1, i0)";
    let case = Case::parse(text).unwrap();
    let mut jit = Jit::new(Options::default()).unwrap();
    println!("| Cycles | Resident memory | Code in use |\n|--:|--:|--:|");
    for cycle in 1..=100_000u32 {
        for (position, (_, unit)) in case.units().enumerate() {
            let mut unit = unit.clone();
            for op in &mut unit.ops {
                op.exit.iter_mut().for_each(|exit| exit.id.0 += 2 * cycle);
                if let sidexit::backend::ir::Descr::Label(label) = &mut op.descr {
                    label.0 = cycle;
                }
            }
            if position == 0 {
                jit.compile_loop(LoopId(cycle), "", &unit)
            } else {
                jit.compile_bridge(sidexit::backend::ir::ExitId(2 * cycle), "", &unit)
            }
            .unwrap();
        }
        if cycle > 16 {
            jit.free(&[LoopId(cycle - 16)]).unwrap();
        }
        if [1000, 10_000, 100_000].contains(&cycle) {
            println!("| {cycle} | {} kB | {} bytes |", resident_kilobytes(), jit.code_in_use());
        }
    }
}

fn verifier() {
    let (started, tally) = (Instant::now(), common::corrupt::corrupt_allocations(100_000, true));
    println!(
        "| Corrupted allocations | Rejected | Accepted and right | Accepted and wrong |\n|--:|--:|--:|--:|"
    );
    println!("| 100000 | {} | {} | {} |", tally.rejected, tally.harmless, tally.escaped.len());
    eprintln!("in {:.0?}", started.elapsed());
    assert_eq!(tally.escaped.first(), None);
}
