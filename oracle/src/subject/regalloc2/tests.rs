//! regalloc2's checker as a second opinion on our verifier.

use std::cell::Cell;
use std::rc::Rc;

use super::*;
use crate::backend::case::{Case, Step};
use crate::{Config, Generator, Harness, Symptom, Verdict};

/// Drops one of regalloc2's moves, and notes whether its own checker objects to that.
struct Forgetful {
    allocator: Regalloc2,
    rng: fastrand::Rng,
    objects: Rc<Cell<bool>>,
}

impl Allocator for Forgetful {
    fn allocate(
        &mut self,
        code: &Code,
        registers: &RegisterFile,
        _: Faults,
        allocation: &mut Allocation,
    ) {
        let function = self.allocator.run(code, registers);
        let edits = &mut self.allocator.context.output.edits;
        if !edits.is_empty() {
            edits.remove(self.rng.usize(..edits.len()));
        }
        self.objects.set(self.allocator.check(&function).is_err());
        self.allocator.translate(&function, code, registers, allocation);
    }
}

/// Notes whether regalloc2's checker would be asked.
struct Sizing {
    allocator: Regalloc2,
    is_checked: Rc<Cell<bool>>,
}

impl Allocator for Sizing {
    fn allocate(
        &mut self,
        code: &Code,
        registers: &RegisterFile,
        faults: Faults,
        allocation: &mut Allocation,
    ) {
        let function = self.allocator.run(code, registers);
        self.is_checked.set(self.allocator.is_within_the_checkers_reach(&function));
        self.allocator.allocate(code, registers, faults, allocation);
    }
}

#[test]
fn only_a_large_unit_goes_without_regalloc2s_checker() {
    for allocator in [Regalloc2::ion(), Regalloc2::fastalloc()] {
        let mut harness = Harness::new(Config::default()).unwrap();
        let is_checked = Rc::<Cell<bool>>::default();
        harness.set_allocator(Box::new(Sizing { allocator, is_checked: is_checked.clone() }));
        for (count, expected) in [(100, true), (3000, false)] {
            let labels: String = (0..count).map(|n| format!("label(f0, descr=l{n})\n")).collect();
            let text = format!("[f0]\n{labels}finish(f0, descr=out)\nrun main(1.5) => out [1.5]");
            assert_eq!(harness.check(&Case::parse(&text).unwrap()).verdict, Verdict::Agreed);
            assert_eq!(is_checked.get(), expected, "{count}");
        }
    }
}

#[test]
fn both_checkers_object_to_a_lost_move() {
    let mut harness = Harness::new(Config::default()).unwrap();
    let objects = Rc::<Cell<bool>>::default();
    let rng = fastrand::Rng::with_seed(1);
    harness.set_allocator(Box::new(Forgetful {
        allocator: Regalloc2::ion(),
        rng,
        objects: objects.clone(),
    }));
    let mut generator = Generator::new();
    let mut both = 0;
    let mut ours_alone = 0;
    for index in 0..400 {
        let mut case = generator.numbered(1, index, None);
        let first_run = case.steps.iter().position(|step| matches!(step, Step::Run(_))).unwrap();
        case.steps.truncate(first_run + 1);
        match harness.check(&case).verdict {
            Verdict::Finding(finding) => {
                assert_eq!(finding.symptom, Symptom::RejectedAllocation, "{case}");
                if objects.get() {
                    both += 1;
                } else {
                    ours_alone += 1;
                }
            }
            // Ours knows more: of the registers that a callee keeps, and of the ways into a label
            // that are not there.
            verdict => assert_eq!(verdict, Verdict::Agreed),
        }
    }
    // Only theirs knows that a parameter equals a value that every edge passes to it.
    assert!(both > 250 && ours_alone < 8, "{both} and {ours_alone}");
}
