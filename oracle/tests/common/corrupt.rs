//! Mutation testing of the allocation verifier: an allocator that spoils its own valid result.

use std::cell::Cell;
use std::ops::Range;
use std::rc::Rc;

use sidexit::backend::faults::Faults;
use sidexit::backend::mir::{Allocation, Code, Location, Move, RegisterFile};
use sidexit::backend::{Allocator, LinearScan};
use sidexit::{Config, Generator, Harness, Symptom, Verdict};

/// Corrupts one allocation each time that it is armed.
struct Corrupting {
    honest: LinearScan,
    rng: fastrand::Rng,
    armed: Rc<Cell<bool>>,
}

impl Allocator for Corrupting {
    fn allocate(
        &mut self,
        code: &Code,
        file: &RegisterFile,
        faults: Faults,
        allocation: &mut Allocation,
    ) {
        self.honest.allocate(code, file, faults, allocation);
        if self.armed.get() && self.rng.u8(..4) != 0 {
            let valid = allocation.clone();
            corrupt(&mut self.rng, code, file, allocation);
            self.armed.set(*allocation == valid);
        }
    }
}

fn corrupt(rng: &mut fastrand::Rng, code: &Code, file: &RegisterFile, allocation: &mut Allocation) {
    let from = rng.usize(..code.insts.len());
    let to = if rng.bool() { from + 1 } else { rng.usize(from..code.insts.len()) + 1 };
    let register =
        |rng: &mut fastrand::Rng| Location::Reg(file.preferred[rng.usize(..file.preferred.len())]);
    let slot = |rng: &mut fastrand::Rng| Location::Slot(rng.u32(..=allocation.slots));
    let some_move = rng.usize(..allocation.moves.len().max(1));
    let some_root = rng.usize(..allocation.roots.len().max(1));
    match rng.u8(..7) {
        0 | 1 => exchange(register(rng), register(rng), from..to, code, allocation),
        2 => exchange(slot(rng), slot(rng), from..to, code, allocation),
        3 => exchange(slot(rng), register(rng), from..to, code, allocation),
        4 if some_move < allocation.moves.len() => {
            allocation.moves.remove(some_move);
        }
        5 if some_move + 1 < allocation.moves.len() => {
            let first = allocation.moves[some_move];
            let second = allocation.moves[some_move + 1];
            allocation.moves[some_move] = Move { before: first.before, ..second };
            allocation.moves[some_move + 1] = Move { before: second.before, ..first };
        }
        _ if some_root < allocation.roots.len() => allocation.roots[some_root] = slot(rng),
        _ => {}
    }
}

/// Two places change roles over a stretch of the code. Over the right stretch that is harmless.
fn exchange(
    a: Location,
    b: Location,
    stretch: Range<usize>,
    code: &Code,
    allocation: &mut Allocation,
) {
    let swap = |location: &mut Location| {
        if *location == a {
            *location = b;
        } else if *location == b {
            *location = a;
        }
    };
    for inst in &code.insts[stretch.clone()] {
        for location in &mut allocation.locations[inst.operand_range()] {
            swap(location);
        }
    }
    for step in &mut allocation.moves {
        if stretch.contains(&(step.before as usize)) {
            swap(&mut step.from);
            swap(&mut step.to);
        }
    }
    for map in &allocation.stack_maps {
        if stretch.contains(&(map.inst as usize)) {
            for root in &mut allocation.roots[map.roots.clone()] {
                swap(root);
            }
        }
    }
}

#[derive(Debug, Default)]
pub struct Tally {
    pub rejected: u64,
    /// Accepted, and every witness still agreed.
    pub harmless: u64,
    /// Accepted, and then wrong.
    pub escaped: Vec<String>,
}

/// Checks generated cases until `mutants` of them have had one allocation corrupted.
pub fn corrupt_allocations(mutants: u64, verify: bool) -> Tally {
    let mut config = Config::default();
    config.verify = verify;
    let mut harness = Harness::new(config).unwrap();
    let mut generator = Generator::new();
    let armed = Rc::new(Cell::new(false));
    harness.set_allocator(Box::new(Corrupting {
        honest: LinearScan::default(),
        rng: fastrand::Rng::with_seed(1),
        armed: armed.clone(),
    }));
    let mut tally = Tally::default();
    let mut index = 0;
    while tally.rejected + tally.harmless + (tally.escaped.len() as u64) < mutants {
        let mut case = generator.numbered(1, index, None);
        // Later units only cost time.
        let first_unit = case.steps.iter().position(|step| step.unit().is_some()).unwrap();
        case.steps.truncate(first_unit + 4 + 4 * (index % 3) as usize);
        index += 1;
        armed.set(true);
        match harness.check(&case).verdict {
            Verdict::Agreed => tally.harmless += u64::from(!armed.get()),
            Verdict::Finding(finding)
                if finding.symptom == Symptom::RejectedAllocation && !armed.get() =>
            {
                tally.rejected += 1
            }
            verdict => tally.escaped.push(format!("{verdict}\n{case}")),
        }
    }
    tally
}
