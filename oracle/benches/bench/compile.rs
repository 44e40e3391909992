//! Compile time and code size beside Cranelift, and spills beside regalloc2.

use std::cell::Cell;
use std::collections::HashSet;
use std::rc::Rc;
use std::time::Instant;

use cranelift_codegen::Context;
use cranelift_codegen::isa::OwnedTargetIsa;
use sidexit::backend::case::Case;
use sidexit::backend::faults::Faults;
use sidexit::backend::ir::{Descr, Effect, Exit, ExitId, Op, Opcode, Operand, Type, Unit};
use sidexit::backend::mir::{Allocation, Code, Location, Policy, RegisterFile};
use sidexit::backend::{Allocator, Jit, LinearScan};
use sidexit::subject::Regalloc2;

use crate::peers::{self, Anywhere, Workload};
use crate::{import, kernels};

const ROUNDS: usize = 8;

/// A guard that takes `values` to an exit. It is compiled and never run, so it may well fail.
fn guard_keeping(values: &[Operand], exit: ExitId) -> Op {
    let first = values[0];
    let guard = if first.ty() == Type::Ref {
        Op::new(Opcode::GuardNonnull, None, &[first], Descr::None)
    } else {
        Op::new(Opcode::GuardValue, None, &[first, first], Descr::None)
    };
    guard.with_exit(Exit::new(exit, values.iter().copied().map(Some)))
}

/// Gives each result that nothing reads to the next exit in its block, which gets a guard if it
/// has none.
fn keep_results_live(unit: &mut Unit) {
    let mut read = HashSet::new();
    for op in &unit.ops {
        op.for_each_use(|operand| read.extend(operand.value()));
    }
    let mut unread: Vec<Operand> = Vec::new();
    for (at, mut op) in std::mem::take(&mut unit.ops).into_iter().enumerate() {
        let has_code = !matches!(op.opcode, Opcode::GuardNotInvalidated | Opcode::GuardNotForced);
        let ends_block = matches!(op.opcode.effect(), Effect::Terminator | Effect::Header);
        if let Some(exit) = op.exit.as_mut().filter(|_| has_code) {
            exit.frames.clear();
            exit.args.extend(unread.drain(..).map(Some));
        } else if ends_block && !unread.is_empty() {
            unit.ops.push(guard_keeping(&unread, ExitId(1_000_000 + at as u32)));
            unread.clear();
        }
        unread.extend(op.result.filter(|result| !read.contains(result)).map(Operand::from));
        unit.ops.push(op);
    }
}

fn workload(mut case: Case) -> Workload {
    keep_results_live(case.steps.iter_mut().find_map(|step| step.unit_mut()).unwrap());
    Workload::of(case)
}

/// Loops of `ops` ops, give or take a fifth, with 20,000 ops in all.
fn generated(ops: usize) -> Vec<Workload> {
    let mut generator = peers::shared_generator();
    let cases = (0..).map(|index| generator.numbered(1, index, Some(3 * ops / 2)));
    let fits = |case: &Case| {
        let (_, first) = case.units().next().unwrap();
        first.ops.len().abs_diff(ops) <= ops / 5
    };
    cases.filter(fits).take(20_000 / ops).map(workload).collect()
}

fn imported() -> Vec<Workload> {
    let dir = tempfile::tempdir().unwrap();
    import::programs(dir.path());
    let mut loops = Vec::new();
    let mut seen = HashSet::new();
    for path in import::files_in(dir.path(), "trace") {
        let case = Case::parse(&std::fs::read_to_string(path).unwrap()).unwrap();
        let each = workload(case);
        if seen.insert(each.unit().checksum()) {
            loops.push(each);
        }
    }
    loops
}

/// What compiling a set of units took.
#[derive(Clone, Copy, Default)]
struct Cost {
    seconds: f64,
    code_bytes: usize,
}

enum Compiler {
    Ours(Box<Jit<Anywhere>>),
    Theirs(Box<Context>, OwnedTargetIsa),
}

impl Compiler {
    fn cranelift(opt_level: &str, allocator: &str) -> Compiler {
        Compiler::Theirs(Box::new(Context::new()), peers::theirs(opt_level, allocator))
    }

    /// Each side gets a fresh copy of a unit, so that its input is in the cache, as a JIT's is.
    fn compile(&mut self, units: &[Workload]) -> Cost {
        let mut cost = Cost::default();
        for each in units {
            match self {
                Compiler::Ours(jit) => {
                    each.prepare(jit);
                    let unit = each.unit().clone();
                    let started = Instant::now();
                    cost.code_bytes +=
                        jit.compile_loop(each.id(), "", &unit).unwrap().size as usize;
                    cost.seconds += started.elapsed().as_secs_f64();
                }
                Compiler::Theirs(context, target) => {
                    each.prepare_context(context);
                    let started = Instant::now();
                    cost.code_bytes += peers::compile_prepared(context, &**target).len();
                    cost.seconds += started.elapsed().as_secs_f64();
                }
            }
        }
        cost
    }
}

#[derive(Default)]
struct Spills {
    /// To slots.
    stores: Cell<usize>,
    /// The moves and the instructions that read a slot.
    loads: Cell<usize>,
}

struct Counting {
    allocator: Box<dyn Allocator>,
    spills: Rc<Spills>,
}

impl Allocator for Counting {
    fn allocate(
        &mut self,
        code: &Code,
        registers: &RegisterFile,
        faults: Faults,
        allocation: &mut Allocation,
    ) {
        self.allocator.allocate(code, registers, faults, allocation);
        let is_slot = |location: Location| usize::from(matches!(location, Location::Slot(_)));
        let Spills { stores, loads } = &*self.spills;
        for step in &allocation.moves {
            stores.update(|count| count + is_slot(step.to));
            loads.update(|count| count + is_slot(step.from));
        }
        for (operand, &location) in code.operands.iter().zip(&allocation.locations) {
            if operand.is_read() && operand.policy == Policy::Any {
                loads.update(|count| count + is_slot(location));
            }
        }
    }
}

fn spills(allocator: Box<dyn Allocator>, units: &[Workload]) -> String {
    let spills = Rc::new(Spills::default());
    let mut jit = peers::ours();
    jit.set_allocator(Box::new(Counting { allocator, spills: spills.clone() }));
    Compiler::Ours(Box::new(jit)).compile(units);
    format!("{} / {}", spills.stores.get(), spills.loads.get())
}

/// The compilers take turns, so that a slow spell of the machine falls on all of them.
fn best_costs(compilers: &mut [Compiler; 4], units: &[Workload]) -> [Cost; 4] {
    let mut best = [Cost { seconds: f64::MAX, code_bytes: 0 }; 4];
    for _ in 0..ROUNDS {
        for (compiler, best) in compilers.iter_mut().zip(&mut best) {
            // The second pass finds the compiler's own code in the cache.
            for _ in 0..2 {
                let cost = compiler.compile(units);
                if cost.seconds < best.seconds {
                    *best = cost;
                }
            }
        }
    }
    best
}

pub fn run() {
    let sets = [
        ("50 ops", generated(50)),
        ("500 ops", generated(500)),
        ("PyPy's loops", imported()),
        ("kernels", kernels::all().into_iter().map(|(_, case)| Workload::of(case)).collect()),
    ];
    let mut compilers = [
        Compiler::cranelift("none", "single_pass"),
        Compiler::cranelift("none", "backtracking"),
        Compiler::cranelift("speed", "backtracking"),
        Compiler::Ours(Box::new(peers::ours())),
    ];
    println!(
        "| Units | Count | Ours, ns an op | Cranelift's fastest, to ours | Its `speed`, to ours \
         | Our code size, to `speed` |"
    );
    println!("|---|--:|--:|--:|--:|--:|");
    for (name, units) in &sets {
        let [single_pass, backtracking, speed, ours] = best_costs(&mut compilers, units);
        let count = units.len();
        let ops: usize = units.iter().map(|each| each.unit().ops.len()).sum();
        let per_op = 1e9 * ours.seconds / ops as f64;
        let fastest = single_pass.seconds.min(backtracking.seconds) / ours.seconds;
        let optimizing = speed.seconds / ours.seconds;
        let size = ours.code_bytes as f64 / speed.code_bytes as f64;
        println!("| {name} | {count} | {per_op:.0} | {fastest:.1} | {optimizing:.1} | {size:.2} |");
    }
    println!("\n| Stores / loads of slots | Ours | regalloc2's `ion` | Its `fastalloc` |");
    println!("|---|--:|--:|--:|");
    for (name, units) in &sets {
        let ours = spills(Box::<LinearScan>::default(), units);
        let ion = spills(Box::new(Regalloc2::ion()), units);
        let fastalloc = spills(Box::new(Regalloc2::fastalloc()), units);
        println!("| {name} | {ours} | {ion} | {fastalloc} |");
    }
}
