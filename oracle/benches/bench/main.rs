//! The benchmarks behind `scripts/bench`. Each prints a Markdown table.

mod campaigns;
mod churn;
#[path = "../../tests/common/mod.rs"]
mod common;
mod compile;
mod faults;
mod growth;
mod import;
mod kernels;
mod peers;
mod scaling;

use std::process::ExitCode;
use std::time::Instant;

const PARTS: [(&str, fn()); 11] = [
    ("compile", compile::run),
    ("kernels", kernels::run),
    ("speed", campaigns::speed),
    ("share", campaigns::share),
    ("scaling", scaling::run),
    ("growth", growth::run),
    ("churn", churn::run),
    ("import", import::run),
    ("verifier", verifier),
    ("faults", faults::hunts),
    ("breadth", faults::breadth),
];

fn main() -> ExitCode {
    let names = PARTS.map(|(name, _)| name).join(", ");
    let wanted: Vec<String> =
        std::env::args().skip(1).filter(|arg| !arg.starts_with('-')).collect();
    if wanted.is_empty() {
        eprintln!("Run scripts/bench, which builds each of these parts as it needs: {names}");
    }
    for part in wanted {
        let Some((_, run)) = PARTS.iter().find(|(name, _)| *name == part) else {
            eprintln!("error: the parts are {names}");
            return ExitCode::from(2);
        };
        println!("\n## {part}\n");
        run();
    }
    ExitCode::SUCCESS
}

fn verifier() {
    const MUTANTS: u64 = 100_000;
    let started = Instant::now();
    let tally = common::corrupt::corrupt_allocations(MUTANTS, true);
    println!("| Corrupted allocations | Rejected | Accepted and right | Accepted and wrong |");
    println!("|--:|--:|--:|--:|");
    println!("| {MUTANTS} | {} | {} | {} |", tally.rejected, tally.harmless, tally.escaped.len());
    eprintln!("in {:.0?}", started.elapsed());
    assert_eq!(tally.escaped.first(), None);
}
