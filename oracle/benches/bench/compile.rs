//! Compile time and code size beside Cranelift, and spills beside regalloc2.

use std::cell::Cell;
use std::collections::HashSet;

use std::rc::Rc;
use std::time::Instant;

use cranelift_codegen::Context;
use cranelift_codegen::isa::TargetIsa;
use sidexit::backend::case::Case;
use sidexit::backend::faults::Faults;
use sidexit::backend::ir::{Descr, Effect, Exit, ExitId, Op, Opcode, Operand, Type, Unit};
use sidexit::backend::mir::{Allocation, Code, Location, Policy, RegisterFile};
use sidexit::backend::{Allocator, Jit, LinearScan};
use sidexit::subject::Regalloc2;
use sidexit::{Config, Harness};

use crate::peers::{self, Anywhere, Workload};
use crate::{import, kernels};

const ROUNDS: usize = 8;

/// Gives each result that nothing reads to the next exit in its block, which gets a guard if it has none.
fn keep_results_live(unit: &mut Unit) {
    let mut read = HashSet::new();
    unit.ops.iter().for_each(|op| op.for_each_use(|operand| read.extend(operand.value())));
    let mut unread: Vec<Operand> = Vec::new();
    for (at, mut op) in std::mem::take(&mut unit.ops).into_iter().enumerate() {
        let has_code = !matches!(op.opcode, Opcode::GuardNotInvalidated | Opcode::GuardNotForced);
        if let Some(exit) = op.exit.as_mut().filter(|_| has_code) {
            exit.frames.clear();
            exit.args.extend(unread.drain(..).map(Some));
        } else if let (Some(&first), Effect::Terminator | Effect::Header) =
            (unread.first(), op.opcode.effect())
        {
            let exit = Exit::new(ExitId(1_000_000 + at as u32), unread.drain(..).map(Some));
            let is_reference = first.ty() == Type::Ref;
            let (opcode, args) =
                if is_reference { (Opcode::GuardNonnull, 1) } else { (Opcode::GuardValue, 2) };
            unit.ops.push(Op::new(opcode, None, &[first; 2][..args], Descr::None).with_exit(exit));
        }
        unread.extend(op.result.filter(|result| !read.contains(result)).map(Operand::from));
        unit.ops.push(op);
    }
}

fn workload(harness: &mut Harness, mut case: Case) -> Workload {
    keep_results_live(case.steps.iter_mut().find_map(|step| step.unit_mut()).unwrap());
    Workload::of(harness, case)
}

/// Loops of `ops` ops, give or take a fifth, with 20,000 ops in all.
fn generated(harness: &mut Harness, ops: usize) -> Vec<Workload> {
    let mut generator = harness.generator().unwrap();
    let cases = (0..).map(|index| generator.numbered(1, index, Some(3 * ops / 2)));
    let fitting =
        cases.filter(|case| case.units().next().unwrap().1.ops.len().abs_diff(ops) <= ops / 5);
    fitting.take(20_000 / ops).map(|case| workload(harness, case)).collect()
}

fn imported(harness: &mut Harness) -> Vec<Workload> {
    let dir = tempfile::tempdir().unwrap();
    import::programs(dir.path());
    let cases = import::files_in(dir.path(), "trace")
        .into_iter()
        .map(|path| std::fs::read_to_string(path).unwrap());
    let mut loops: Vec<Workload> =
        cases.map(|text| workload(harness, Case::parse(&text).unwrap())).collect();
    let mut seen = HashSet::new();
    loops.retain(|each| seen.insert(each.unit().1.checksum()));
    loops
}

/// The seconds and the bytes of code for all of `units`.
fn our_round(jit: &mut Jit<Anywhere>, units: &[Workload]) -> (f64, usize) {
    let costs = units.iter().map(|each| {
        each.prepare(jit);
        // Each side gets a fresh copy, so that its input is in the cache, as a JIT's would be.
        let (id, unit) = (each.unit().0, each.unit().1.clone());
        let started = Instant::now();
        let size = jit.compile_loop(id, "", &unit).unwrap().size;
        (started.elapsed().as_secs_f64(), size as usize)
    });
    costs.fold((0.0, 0), |sum, cost| (sum.0 + cost.0, sum.1 + cost.1))
}

fn their_round(context: &mut Context, target: &dyn TargetIsa, units: &[Workload]) -> (f64, usize) {
    let costs = units.iter().map(|each| {
        each.prepare_context(context);
        let started = Instant::now();
        let size = peers::compile_prepared(context, target).len();
        (started.elapsed().as_secs_f64(), size)
    });
    costs.fold((0.0, 0), |sum, cost| (sum.0 + cost.0, sum.1 + cost.1))
}

/// Counts the stores to slots, and the moves and instructions that read one.
struct Counting(Box<dyn Allocator>, Rc<Cell<[usize; 2]>>);

impl Allocator for Counting {
    fn allocate(
        &mut self,
        code: &Code,
        registers: &RegisterFile,
        faults: Faults,
        allocation: &mut Allocation,
    ) {
        self.0.allocate(code, registers, faults, allocation);
        let is_slot = |location: &Location| matches!(location, Location::Slot(_));
        let operands = code.operands.iter().zip(&allocation.locations);
        let read = operands
            .filter(|(operand, _)| operand.is_read() && operand.policy == Policy::Any)
            .map(|pair| pair.1);
        let stores = allocation.moves.iter().filter(|step| is_slot(&step.to)).count();
        let loads = allocation
            .moves
            .iter()
            .map(|step| &step.from)
            .chain(read)
            .filter(|from| is_slot(from))
            .count();
        self.1.update(|before| [before[0] + stores, before[1] + loads]);
    }
}

fn spills(allocator: Box<dyn Allocator>, units: &[Workload]) -> String {
    let (mut jit, counts) = (peers::ours(), Rc::<Cell<[usize; 2]>>::default());
    jit.set_allocator(Box::new(Counting(allocator, counts.clone())));
    our_round(&mut jit, units);
    format!("{} / {}", counts.get()[0], counts.get()[1])
}

pub fn run() {
    let mut config = Config::default();
    config.subject = Some("cranelift".into());
    let harness = &mut Harness::new(config).unwrap();
    let sets = [
        ("50 ops", generated(harness, 50)),
        ("500 ops", generated(harness, 500)),
        ("PyPy's loops", imported(harness)),
        (
            "kernels",
            kernels::all().into_iter().map(|(_, case)| Workload::of(harness, case)).collect(),
        ),
    ];
    let targets = [("none", "single_pass"), ("none", "backtracking"), ("speed", "backtracking")];
    let targets = targets.map(|(level, allocator)| peers::theirs(level, allocator));
    let (mut jit, mut context) = (peers::ours(), Context::new());
    println!(
        "| Units | Count | Ours, ns an op | Cranelift's fastest, to ours | Its `speed`, to ours | Our code size, to `speed` |"
    );
    println!("|---|--:|--:|--:|--:|--:|");
    for (name, units) in &sets {
        let mut best = [(f64::MAX, 0); 4];
        // The second pass of each turn finds the compiler's own code in the cache.
        for which in (0..4).flat_map(|which| [which; 2]).cycle().take(8 * ROUNDS) {
            let cost = match targets.get(which) {
                Some(target) => their_round(&mut context, &**target, units),
                None => our_round(&mut jit, units),
            };
            best[which] = (best[which].0.min(cost.0), cost.1);
        }
        let ([single_pass, backtracking, speed, ours], count) = (best, units.len());
        let per_op =
            1e9 * ours.0 / units.iter().map(|each| each.unit().1.ops.len()).sum::<usize>() as f64;
        let [fastest, optimizing] =
            [single_pass.0.min(backtracking.0), speed.0].map(|seconds| seconds / ours.0);
        let size = ours.1 as f64 / speed.1 as f64;
        println!("| {name} | {count} | {per_op:.0} | {fastest:.1} | {optimizing:.1} | {size:.2} |");
    }
    println!(
        "\n| Stores / loads of slots | Ours | regalloc2's `ion` | Its `fastalloc` |\n|---|--:|--:|--:|"
    );
    for (name, units) in &sets {
        let allocators: [Box<dyn Allocator>; 3] = [
            Box::<LinearScan>::default(),
            Box::new(Regalloc2::ion()),
            Box::new(Regalloc2::fastalloc()),
        ];
        println!(
            "| {name} | {} |",
            allocators.map(|allocator| spills(allocator, units)).join(" | ")
        );
    }
}
