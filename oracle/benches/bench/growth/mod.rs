//! What ten times the input costs a whole command, for inputs that are large in one way each.

mod cases;
mod logs;

use std::fs;
use std::process::Stdio;

use crate::common;

/// The most that ten times the size may cost.
const LIMIT: f64 = 15.0;
/// A busy host slows a run down and never speeds it up, so one that passes the limit is repeated.
const TRIES: usize = 3;

#[derive(Clone, Copy)]
pub struct Shape {
    name: &'static str,
    text: fn(usize) -> String,
    largest: usize,
    has_limit: bool,
}

impl Shape {
    const fn new(name: &'static str, text: fn(usize) -> String) -> Shape {
        Shape { name, text, largest: usize::MAX, has_limit: true }
    }

    const fn at_most(self, largest: usize) -> Shape {
        Shape { largest, ..self }
    }

    /// For a shape of which the compiler has to make something that grows faster.
    const fn with_no_limit(self) -> Shape {
        Shape { has_limit: false, ..self }
    }
}

fn lines(count: usize, line: impl Fn(usize) -> String) -> String {
    (1..=count).map(|n| line(n) + "\n").collect()
}

fn list(count: usize, item: impl Fn(usize) -> String) -> String {
    (1..=count).map(item).collect::<Vec<_>>().join(", ")
}

/// A command that reads the file `input.trace`.
struct Trial {
    name: &'static str,
    args: String,
    status: i32,
    /// Of the larger input.
    size: usize,
}

/// Of the command and its workers.
#[derive(Clone, Copy)]
struct Cost {
    cpu_seconds: f64,
    peak_kilobytes: f64,
}

impl Trial {
    #[expect(clippy::zombie_processes, reason = "wait4 reaps it")]
    fn cost(&self, input: &str) -> Cost {
        let dir = tempfile::tempdir().unwrap();
        fs::write(dir.path().join("input.trace"), input).unwrap();
        let mut command = common::command(dir.path(), &self.args);
        let child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        let mut status = 0;
        // SAFETY: an `rusage` is plain numbers, and `wait4` writes only to the two that it is lent.
        let usage = unsafe {
            let mut usage: libc::rusage = std::mem::zeroed();
            libc::wait4(child.id() as i32, &mut status, 0, &mut usage);
            usage
        };
        assert_eq!(status, self.status << 8, "sidexit {}", self.args);
        let seconds = |time: libc::timeval| time.tv_sec as f64 + time.tv_usec as f64 / 1e6;
        Cost {
            cpu_seconds: seconds(usage.ru_utime) + seconds(usage.ru_stime),
            peak_kilobytes: usage.ru_maxrss as f64,
        }
    }

    /// Prints a row, and gives whether it keeps to the limit.
    fn measure(&self, shape: &Shape) -> bool {
        let size = self.size.min(shape.largest);
        let quicker = |a: Cost, b: Cost| if b.cpu_seconds < a.cpu_seconds { b } else { a };
        let small_input = (shape.text)(size / 10);
        let small = quicker(self.cost(&small_input), self.cost(&small_input));
        let large_input = (shape.text)(size);
        let mut large = self.cost(&large_input);
        for _ in 1..TRIES {
            if shape.has_limit && large.cpu_seconds > LIMIT * small.cpu_seconds {
                large = quicker(large, self.cost(&large_input));
            }
        }
        let time = large.cpu_seconds / small.cpu_seconds;
        let memory = large.peak_kilobytes / small.peak_kilobytes;
        println!(
            "| `{}` | {} | {size} | {:.2} | {time:.1} | {memory:.1} |",
            self.name, shape.name, large.cpu_seconds
        );
        !shape.has_limit || time.max(memory) <= LIMIT
    }
}

pub fn run() {
    let planted = |verb: &str| format!("{verb} input.trace --fault {}", cases::FAULT);
    let allocating = |name| format!("run input.trace --option allocator={name}");
    let import = "import pypy input.trace --out cases".to_string();
    let with_many_blocks =
        [Shape::new("labels", cases::labels), Shape::new("blocks", cases::blocks)];
    let trials = [
        (Trial { name: "import", args: import, status: 0, size: 30_000 }, logs::SHAPES),
        (Trial { name: "min", args: planted("min"), status: 0, size: 3000 }, cases::SHAPES),
        (
            Trial { name: "explain", args: planted("explain"), status: 1, size: 10_000 },
            cases::SHAPES,
        ),
        (Trial { name: "ion", args: allocating("ion"), status: 0, size: 5000 }, &with_many_blocks),
        (
            Trial { name: "fastalloc", args: allocating("fastalloc"), status: 0, size: 5000 },
            &with_many_blocks,
        ),
    ];
    println!("| Command | Large in | Size | CPU seconds | Time, to a tenth | Memory, to a tenth |");
    println!("|---|---|--:|--:|--:|--:|");
    let mut too_steep = Vec::new();
    for (trial, shapes) in &trials {
        for shape in *shapes {
            if !trial.measure(shape) {
                too_steep.push((trial.name, shape.name));
            }
        }
    }
    assert!(too_steep.is_empty(), "these grow more than {LIMIT} times: {too_steep:?}");
}
