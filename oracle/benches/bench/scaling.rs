//! How the time and memory to check, compile and verify grow with a unit's size.

use std::alloc::{GlobalAlloc, Layout, System};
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

/// A few lines that read `i{a}` and `i{b}`, and define `i{n}`.
fn snippet(rng: &mut fastrand::Rng, branchy: bool, n: usize, a: usize, b: usize) -> Vec<String> {
    let inner = n + 1;
    let kinds = if branchy { 8 } else { 5 };
    match rng.u8(..kinds) {
        0 => vec![format!("i{n} = int_lt(i{a}, i{b})"), format!("guard_true(i{n}) [i{a}, i{b}]")],
        1..=4 => {
            let op = ["int_add", "int_mul", "int_xor", "int_sub"][rng.usize(..4)];
            vec![format!("i{n} = {op}(i{a}, i{b})")]
        }
        5 | 6 => vec![
            format!("branch i{a} ? then{n}() : join{n}(i{b})"),
            format!("block then{n}()"),
            format!("i{inner} = int_neg(i{b})"),
            format!("goto join{n}(i{inner})"),
            format!("block join{n}(i{n})"),
        ],
        _ => vec![
            format!("goto head{n}(i{a})"),
            format!("block head{n}(i{inner})"),
            format!("i{n} = int_sub(i{inner}, i{b})"),
            format!("branch i{n} ? head{n}(i{n}) : end{n}()"),
            format!("block end{n}()"),
        ],
    }
}

/// A unit of about `ops` ops. Operands come from the last `reach` values, so that so many are live.
fn unit(ops: usize, branchy: bool, reach: usize, seed: u64) -> Unit {
    let mut rng = fastrand::Rng::with_seed(seed);
    let mut lines: Vec<String> = Vec::new();
    let mut values = vec![0, 1];
    while lines.len() < ops {
        let in_reach = values.len().saturating_sub(reach)..values.len();
        let a = values[rng.usize(in_reach.clone())];
        let b = values[rng.usize(in_reach)];
        let result = 10 * (lines.len() + 1);
        lines.extend(snippet(&mut rng, branchy, result, a, b));
        values.push(result);
    }
    let live: Vec<String> = values.iter().rev().take(reach).map(|n| format!("i{n}")).collect();
    let text = format!("[i0, i1]\n{}\nfinish({})", lines.join("\n"), live.join(", "));
    let case = Case::parse(&text).unwrap();
    let (_, unit) = case.units().next().unwrap();
    unit.clone()
}

/// The mean cost of a compile.
#[derive(Clone, Copy)]
struct Cost {
    seconds: f64,
    peak_heap_bytes: f64,
}

/// Each unit is compiled by a new back end.
fn round(units: &[Unit]) -> Cost {
    let mut seconds = 0.0;
    let mut bytes = 0;
    for unit in units {
        let mut jit = Jit::new(Options::default()).unwrap();
        let before = IN_USE.load(Relaxed);
        PEAK.store(before, Relaxed);
        let started = Instant::now();
        jit.compile_loop(LoopId(0), "", unit).unwrap();
        seconds += started.elapsed().as_secs_f64();
        bytes += PEAK.load(Relaxed) - before;
    }
    let count = units.len() as f64;
    Cost { seconds: seconds / count, peak_heap_bytes: bytes as f64 / count }
}

/// The best round of each size. There are ten times as many small units, so that neither size gets
/// to train the branch predictor more. The sizes take turns, so that a slow spell of the machine
/// falls on both.
fn measure(branchy: bool, reach: usize) -> [Cost; 2] {
    let units_of = |ops: usize| -> Vec<Unit> {
        (0..100_000 / ops as u64).map(|seed| unit(ops, branchy, reach, seed)).collect()
    };
    let sizes = [units_of(1000), units_of(10_000)];
    let mut best = [Cost { seconds: f64::MAX, peak_heap_bytes: 0.0 }; 2];
    for _ in 0..15 {
        for (units, best) in sizes.iter().zip(&mut best) {
            let cost = round(units);
            if cost.seconds < best.seconds {
                *best = cost;
            }
        }
    }
    best
}

pub fn run() {
    IS_COUNTING.store(true, Relaxed);
    println!("| Unit | Live values | Time, 10,000 ops to 1,000 | Memory, 10,000 ops to 1,000 |");
    println!("|---|---|--:|--:|");
    for (shape, branchy) in [("straight", false), ("branchy", true)] {
        for (live, reach) in [("40", 40), ("all", usize::MAX)] {
            let [small, large] = measure(branchy, reach);
            let time = large.seconds / small.seconds;
            let memory = large.peak_heap_bytes / small.peak_heap_bytes;
            println!("| {shape} | {live} | {time:.1} | {memory:.1} |");
        }
    }
    IS_COUNTING.store(false, Relaxed);
}
