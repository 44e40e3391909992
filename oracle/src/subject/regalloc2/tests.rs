//! regalloc2's checker as a second opinion on our verifier.

use std::cell::Cell;
use std::rc::Rc;

use super::*;
use crate::{Config, Generator, Harness, Symptom};

/// Drops one of regalloc2's moves, and notes whether its own checker objects to that.
struct Forgetful {
    allocator: Regalloc2,
    rng: fastrand::Rng,
    objects: Rc<Cell<bool>>,
}

impl Allocator for Forgetful {
    fn allocate(&mut self, code: &Code, registers: &RegisterFile, _: Faults, allocation: &mut Allocation) {
        let function = self.allocator.run(code, registers);
        let edits = &mut self.allocator.context.output.edits;
        if !edits.is_empty() {
            edits.remove(self.rng.usize(..edits.len()));
        }
        self.objects.set(self.allocator.check(&function).is_err());
        self.allocator.translate(&function, code, registers, allocation);
    }
}

#[test]
fn both_checkers_object_to_a_lost_move() {
    let (mut harness, objects) = (Harness::new(Config::default()).unwrap(), Rc::<Cell<bool>>::default());
    let rng = fastrand::Rng::with_seed(1);
    harness.set_allocator(Box::new(Forgetful { allocator: Regalloc2::ion(), rng, objects: objects.clone() }));
    let (mut generator, mut both) = (Generator::new(), 0);
    for index in 0..400 {
        let mut case = generator.numbered(1, index, None);
        case.steps.truncate(case.steps.iter().position(|step| step.unit().is_some()).unwrap() + 1);
        let verdict = harness.check(&case).verdict;
        let ours_objects = verdict.finding().is_some_and(|finding| finding.symptom == Symptom::RejectedAllocation);
        // A move on the way into a label that only other units reach is in no code of ours.
        let has_label = case.to_string().contains("label(");
        assert!(ours_objects || !objects.get() || has_label, "{case}");
        both += usize::from(ours_objects && objects.get());
    }
    assert!(both > 200, "{both}");
}
