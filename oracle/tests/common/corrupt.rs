//! Mutation testing of the allocation verifier: an allocator that spoils its own valid result.

use std::cell::Cell;
use std::rc::Rc;

use sidexit::backend::faults::Faults;
use sidexit::backend::mir::{Allocation, Code, Location, RegisterFile};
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
    let (some_move, some_root) =
        (rng.usize(..allocation.moves.len().max(1)), rng.usize(..allocation.roots.len().max(1)));
    let (a, b) = match rng.u8(..7) {
        0 | 1 => (register(rng), register(rng)),
        2 => (slot(rng), slot(rng)),
        3 => (slot(rng), register(rng)),
        4 => {
            return allocation.moves.retain({
                let mut positions = 0..;
                move |_| positions.next() != Some(some_move)
            });
        }
        5 if some_move + 1 < allocation.moves.len() => {
            let [first, second] = [allocation.moves[some_move], allocation.moves[some_move + 1]];
            allocation.moves[some_move] =
                sidexit::backend::mir::Move { before: first.before, ..second };
            allocation.moves[some_move + 1] =
                sidexit::backend::mir::Move { before: second.before, ..first };
            return;
        }
        _ => {
            return allocation
                .roots
                .iter_mut()
                .skip(some_root)
                .take(1)
                .for_each(|root| *root = slot(rng));
        }
    };
    // The two places change roles over a stretch of the code. Over the right stretch that is harmless.
    let swap = |location: &mut Location| {
        *location = if *location == a {
            b
        } else if *location == b {
            a
        } else {
            *location
        }
    };
    code.insts[from..to]
        .iter()
        .for_each(|inst| allocation.locations[inst.operand_range()].iter_mut().for_each(swap));
    for step in
        allocation.moves.iter_mut().filter(|step| (from..to).contains(&(step.before as usize)))
    {
        [&mut step.from, &mut step.to].into_iter().for_each(swap);
    }
    for map in allocation.stack_maps.iter().filter(|map| (from..to).contains(&(map.inst as usize)))
    {
        allocation.roots[map.roots.clone()].iter_mut().for_each(swap);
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
    let (mut harness, mut generator, armed) =
        (Harness::new(config).unwrap(), Generator::new(), Rc::new(Cell::new(false)));
    harness.set_allocator(Box::new(Corrupting {
        honest: LinearScan::default(),
        rng: fastrand::Rng::with_seed(1),
        armed: armed.clone(),
    }));
    let (mut tally, mut index) = (Tally::default(), 0);
    while tally.rejected + tally.harmless + (tally.escaped.len() as u64) < mutants {
        let mut case = generator.numbered(1, index, None);
        // Later units only cost time.
        case.steps.truncate(
            case.steps.iter().position(|step| step.unit().is_some()).unwrap()
                + 4
                + 4 * (index % 3) as usize,
        );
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
