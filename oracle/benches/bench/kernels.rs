//! The run time of loop kernels beside Cranelift's `speed` setting.
//!
//! A kernel takes a number of iterations, and the address of [`DOUBLES`] doubles that it may read
//! and write.

use std::time::Instant;

use cranelift_codegen::Context;
use rustix::mm::{MapFlags, MprotectFlags, ProtFlags, mmap_anonymous, mprotect};
use sidexit::backend::NoHeap;
use sidexit::backend::case::Case;

use crate::peers::{self, Workload};

const DOUBLES: usize = 4096;
const ITERATIONS: u64 = 1_000_000;
const ROUNDS: usize = 25;

const FILES: [&str; 10] = [
    "checked_sum",
    "hash",
    "digits",
    "collatz",
    "bytecode",
    "mandelbrot",
    "gravity",
    "axpy",
    "histogram",
    "chase",
];

/// A ring of more values than there are registers, each of which takes in its neighbour on every
/// iteration. `first` gives the op that starts each of them.
fn pressure(letter: char, ops: [&str; 2], first: impl Fn(usize) -> String) -> Case {
    const VALUES: usize = 24;
    let old: Vec<String> = (0..VALUES).map(|k| format!("{letter}{}", 100 + k)).collect();
    let new: Vec<String> = (0..VALUES).map(|k| format!("{letter}{}", 200 + k)).collect();
    let mut lines = vec!["[i0, i1]".to_string()];
    for (k, value) in old.iter().enumerate() {
        lines.push(format!("{value} = {}", first(k)));
    }
    lines.push(format!("label(i0, {}, descr=top)", old.join(", ")));
    for (k, value) in new.iter().enumerate() {
        lines.push(format!("{value} = {}({}, {})", ops[k % 2], old[k], old[(k + 1) % VALUES]));
    }
    lines.push("i2 = int_sub(i0, 1)".into());
    lines.push(format!("guard_true(i2) [{}]", new.join(", ")));
    lines.push(format!("jump(i2, {}, descr=top)", new.join(", ")));
    Case::parse(&lines.join("\n")).unwrap()
}

pub fn all() -> Vec<(&'static str, Case)> {
    let mut kernels = Vec::new();
    for name in FILES {
        let path = format!("{}/benches/kernels/{name}.trace", env!("CARGO_MANIFEST_DIR"));
        kernels.push((name, Case::parse(&std::fs::read_to_string(path).unwrap()).unwrap()));
    }
    let product = |k| format!("int_mul(i0, {})", 2 * k + 3);
    kernels.push(("24 integers", pressure('i', ["int_add", "int_xor"], product)));
    let load = |k| format!("raw_load(i1, {}, descr=f64)", 8 * k);
    kernels.push(("24 doubles", pressure('f', ["float_add", "float_sub"], load)));
    kernels
}

/// One run of a kernel, and all that it left.
struct Timed {
    seconds: f64,
    values: Vec<u64>,
    data: Vec<u64>,
}

fn timed(kernel: impl FnOnce([u64; 2]) -> Vec<u64>) -> Timed {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut data: Vec<u64> = (0..DOUBLES).map(|_| rng.f64().to_bits()).collect();
    let started = Instant::now();
    let values = kernel([ITERATIONS, data.as_mut_ptr() as u64]);
    Timed { seconds: started.elapsed().as_secs_f64(), values, data }
}

/// Copies code to pages that stay executable until the process ends, and gives their address.
fn executable(code: &[u8]) -> u64 {
    let writable = ProtFlags::READ | ProtFlags::WRITE;
    // SAFETY: the kernel picks pages that nothing uses, and they have room for the code.
    unsafe {
        let pages = mmap_anonymous(std::ptr::null_mut(), code.len(), writable, MapFlags::PRIVATE);
        let pages = pages.unwrap();
        pages.cast::<u8>().copy_from_nonoverlapping(code.as_ptr(), code.len());
        mprotect(pages, code.len(), MprotectFlags::READ | MprotectFlags::EXEC).unwrap();
        pages as u64
    }
}

/// Our best run time over Cranelift's.
fn ratio(name: &str, kernel: &Workload) -> f64 {
    let mut jit = peers::ours();
    kernel.prepare(&mut jit);
    jit.compile_loop(kernel.id(), name, kernel.unit()).unwrap();

    let mut context = Context::new();
    kernel.prepare_context(&mut context);
    let code = peers::compile_prepared(&mut context, &*peers::theirs("speed", "backtracking"));
    let address = executable(code) as usize;
    // SAFETY: a subject's loop is a C function of this type.
    let function = unsafe { std::mem::transmute::<usize, extern "C" fn(*mut u64) -> u32>(address) };

    let mut our_best = f64::MAX;
    let mut their_best = f64::MAX;
    for _ in 0..ROUNDS {
        let ours = timed(|args| {
            // SAFETY: a kernel calls nothing, and stays within its data.
            let left = unsafe { jit.run(kernel.id(), &args, &NoHeap) };
            left.values.iter().flatten().map(|value| value.bits).collect()
        });
        let theirs = timed(|args| {
            let mut words = [&args[..], &[0; 32]].concat();
            function(words.as_mut_ptr());
            words[..ours.values.len()].to_vec()
        });
        assert!(ours.values == theirs.values && ours.data == theirs.data, "{name} has two results");
        our_best = our_best.min(ours.seconds);
        their_best = their_best.min(theirs.seconds);
    }
    our_best / their_best
}

pub fn run() {
    let mut ratios = Vec::new();
    println!("| Kernel | Our run time, to Cranelift's `speed` |\n|---|--:|");
    for (name, case) in all() {
        let ratio = ratio(name, &Workload::of(case));
        println!("| {name} | {ratio:.2} |");
        ratios.push(ratio);
    }
    let mean = ratios.iter().product::<f64>().powf(1.0 / ratios.len() as f64);
    println!("| **Geometric mean** | **{mean:.2}** |");
}
