//! How the time and memory to check, compile and verify grow with a unit's size.

use std::alloc::{GlobalAlloc, Layout, System};
use std::fmt::Write;
use std::sync::atomic::{AtomicBool, AtomicIsize, Ordering::Relaxed};
use std::time::Instant;

use sidexit::backend::case::Case;
use sidexit::backend::ir::{LoopId, Unit};
use sidexit::backend::{Jit, Options};

/// Counting would slow Cranelift, which allocates far more than we do, in the other benchmarks.
static IS_COUNTING: AtomicBool = AtomicBool::new(false);
static IN_USE: AtomicIsize = AtomicIsize::new(0);
static PEAK: AtomicIsize = AtomicIsize::new(0);

fn count(bytes: isize) {
    if IS_COUNTING.load(Relaxed) {
        PEAK.fetch_max(IN_USE.fetch_add(bytes, Relaxed) + bytes, Relaxed);
    }
}

struct Counting;

// SAFETY: it passes every call on to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(layout.size() as isize);
        // SAFETY: the caller keeps the same contract.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        count(-(layout.size() as isize));
        // SAFETY: the caller keeps the same contract.
        unsafe { System.dealloc(pointer, layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        count(layout.size() as isize);
        // SAFETY: the caller keeps the same contract.
        unsafe { System.alloc_zeroed(layout) }
    }

    unsafe fn realloc(&self, pointer: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        count(size as isize - layout.size() as isize);
        // SAFETY: the caller keeps the same contract.
        unsafe { System.realloc(pointer, layout, size) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// A unit of about `ops` ops. Operands come from the last `reach` values, so that so many are live.
fn unit(ops: usize, branchy: bool, reach: usize, seed: u64) -> Unit {
    let mut rng = fastrand::Rng::with_seed(seed);
    let (mut text, mut values) = (String::from("[i0, i1]\n"), vec![0, 1]);
    let mut lines = 0;
    while lines < ops {
        let [a, b] =
            [0; 2].map(|_| values[rng.usize(values.len().saturating_sub(reach)..values.len())]);
        let (n, start) = (10 * (lines + 1), text.len());
        match rng.u8(..if branchy { 8 } else { 5 }) {
            0 => write!(text, "i{n} = int_lt(i{a}, i{b})\nguard_true(i{n}) [i{a}, i{b}]\n"),
            1..=4 => writeln!(text, "i{n} = {}(i{a}, i{b})", ["int_add", "int_mul", "int_xor", "int_sub"][rng.usize(..4)]),
            5 | 6 => write!(text, "branch i{a} ? t{n}() : j{n}(i{b})\nblock t{n}()\ni{0} = int_neg(i{b})\ngoto j{n}(i{0})\nblock j{n}(i{n})\n", n + 1),
            _ => write!(text, "goto h{n}(i{a})\nblock h{n}(i{0})\ni{n} = int_sub(i{0}, i{b})\nbranch i{n} ? h{n}(i{n}) : e{n}()\nblock e{n}()\n", n + 1),
        }
        .unwrap();
        lines += text[start..].lines().count();
        values.push(n);
    }
    let sums = values
        .iter()
        .rev()
        .take(reach)
        .map(|value| format!("i{value}"))
        .collect::<Vec<_>>()
        .join(", ");
    Case::parse(&format!("{text}finish({sums})")).unwrap().units().next().unwrap().1.clone()
}

/// The mean seconds and peak heap bytes of a compile, each by a new back end.
fn round(units: &[Unit]) -> (f64, f64) {
    let costs = units.iter().map(|unit| {
        let mut jit = Jit::new(Options::default()).unwrap();
        let (before, started) = (IN_USE.load(Relaxed), Instant::now());
        PEAK.store(before, Relaxed);
        jit.compile_loop(LoopId(0), "", unit).unwrap();
        (started.elapsed().as_secs_f64(), (PEAK.load(Relaxed) - before) as f64)
    });
    costs.fold((0.0, 0.0), |sum, cost| {
        (sum.0 + cost.0 / units.len() as f64, sum.1 + cost.1 / units.len() as f64)
    })
}

/// The best round of each size. There are ten times as many small units, so that neither size gets to train the
/// branch predictor more, and the sizes take turns, so that a slow spell of the machine falls on both.
fn measure(branchy: bool, reach: usize) -> [(f64, f64); 2] {
    let sizes = [1000, 10_000].map(|ops| {
        (0..100_000 / ops as u64).map(|seed| unit(ops, branchy, reach, seed)).collect::<Vec<_>>()
    });
    let rounds = [0; 15].map(|_| sizes.each_ref().map(|units| round(units)));
    [0, 1].map(|size| {
        rounds.iter().map(|costs| costs[size]).min_by(|a, b| a.0.total_cmp(&b.0)).unwrap()
    })
}

pub fn run() {
    IS_COUNTING.store(true, Relaxed);
    println!(
        "| Unit | Live values | Time, 10,000 ops to 1,000 | Memory, 10,000 ops to 1,000 |\n|---|---|--:|--:|"
    );
    for (shape, branchy) in [("straight", false), ("branchy", true)] {
        for (live, reach) in [("40", 40), ("all", usize::MAX)] {
            let [small, large] = measure(branchy, reach);
            println!("| {shape} | {live} | {:.1} | {:.1} |", large.0 / small.0, large.1 / small.1);
        }
    }
    IS_COUNTING.store(false, Relaxed);
}
