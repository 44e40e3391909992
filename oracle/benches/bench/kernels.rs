//! The run time of loop kernels beside Cranelift's `speed` setting.
//!
//! A kernel takes a number of iterations, and the address of [`DOUBLES`] doubles that it may read and write.

use std::time::Instant;

use cranelift_codegen::Context;
use rustix::mm::{MapFlags, MprotectFlags, ProtFlags, mmap_anonymous, mprotect};
use sidexit::backend::NoHeap;
use sidexit::backend::case::Case;
use sidexit::{Config, Harness};

use crate::peers::{self, Workload};

const DOUBLES: usize = 4096;
const ITERATIONS: u64 = 1_000_000;
const ROUNDS: usize = 25;

/// A ring of more values than there are registers, each of which takes in its neighbour on every iteration.
fn pressure(letter: char, ops: [&str; 2], first: impl Fn(usize) -> String) -> String {
    const VALUES: usize = 24;
    let list = |from: usize| {
        (from..from + VALUES).map(|k| format!("{letter}{k}")).collect::<Vec<_>>().join(", ")
    };
    let lines = |line: &dyn Fn(usize) -> String| (0..VALUES).map(line).collect::<String>();
    let start = lines(&|k| format!("{letter}{} = {}\n", 100 + k, first(k)));
    let body = lines(&|k| {
        format!(
            "{letter}{} = {}({letter}{}, {letter}{})\n",
            200 + k,
            ops[k % 2],
            100 + k,
            100 + (k + 1) % VALUES
        )
    });
    let (old, new) = (list(100), list(200));
    format!(
        "[i0, i1]\n{start}label(i0, {old}, descr=top)\n{body}i2 = int_sub(i0, 1)\nguard_true(i2) [{new}]\njump(i2, {new}, descr=top)"
    )
}

pub fn all() -> Vec<(&'static str, Case)> {
    macro_rules! files {
        ($($name:literal)*) => { [$(($name, include_str!(concat!("../kernels/", $name, ".trace")).to_string())),*] };
    }
    let files = files!("checked_sum" "hash" "digits" "collatz" "bytecode" "mandelbrot" "gravity" "axpy" "histogram" "chase");
    let rings = [
        (
            "24 integers",
            pressure('i', ["int_add", "int_xor"], |k| format!("int_mul(i0, {})", 2 * k + 3)),
        ),
        (
            "24 doubles",
            pressure('f', ["float_add", "float_sub"], |k| {
                format!("raw_load(i1, {}, descr=f64)", 8 * k)
            }),
        ),
    ];
    files.into_iter().chain(rings).map(|(name, text)| (name, Case::parse(&text).unwrap())).collect()
}

/// The seconds that `kernel` takes, and all that it leaves.
fn timed(kernel: impl FnOnce([u64; 2]) -> Vec<u64>) -> (f64, Vec<u64>) {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut data: Vec<u64> = (0..DOUBLES).map(|_| rng.f64().to_bits()).collect();
    let started = Instant::now();
    let values = kernel([ITERATIONS, data.as_mut_ptr() as u64]);
    (started.elapsed().as_secs_f64(), [values, data].concat())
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

pub fn run() {
    let (mut harness, target) =
        (Harness::new(Config::default()).unwrap(), peers::theirs("speed", "backtracking"));
    let (mut jit, mut context, mut ratios) = (peers::ours(), Context::new(), Vec::new());
    println!("| Kernel | Our run time, to Cranelift's `speed` |\n|---|--:|");
    for (name, case) in all() {
        let kernel = Workload::of(&mut harness, case);
        let (id, unit) = kernel.unit();
        kernel.prepare(&mut jit);
        kernel.prepare_context(&mut context);
        jit.compile_loop(id, name, unit).unwrap();
        let address = executable(peers::compile_prepared(&mut context, &*target));
        // SAFETY: a subject's loop is a C function of this type.
        let function = unsafe {
            std::mem::transmute::<usize, extern "C" fn(*mut u64) -> u32>(address as usize)
        };
        let mut best = [f64::MAX; 2];
        for _ in 0..ROUNDS {
            let ours = timed(|args| {
                // SAFETY: a kernel calls nothing, and stays within its data.
                let left = unsafe { jit.run(id, &args, &NoHeap) };
                left.values.iter().flatten().map(|value| value.bits).collect()
            });
            let theirs = timed(|args| {
                let mut words = [&args[..], &[0; 32]].concat();
                function(words.as_mut_ptr());
                words[..ours.1.len() - DOUBLES].to_vec()
            });
            assert!(ours.1 == theirs.1, "{name} has two results");
            best = [best[0].min(ours.0), best[1].min(theirs.0)];
        }
        ratios.push(best[0] / best[1]);
        println!("| {name} | {:.2} |", best[0] / best[1]);
    }
    println!(
        "| **Geometric mean** | **{:.2}** |",
        ratios.iter().product::<f64>().powf(1.0 / ratios.len() as f64)
    );
}
