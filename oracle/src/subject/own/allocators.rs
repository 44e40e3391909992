//! The register allocators that our back end can be tested with.

use std::cell::Cell;
use std::rc::Rc;

use sidexit_backend::mir::{Allocation, Code, RegisterFile};
use sidexit_backend::{Allocator, LinearScan};
use sidexit_ir::Faults;

use crate::subject::{Choice, Regalloc2};

pub(crate) const ALLOCATOR: Choice = Choice {
    name: "allocator",
    values: &[("linear_scan", 62), ("ion", 1), ("fastalloc", 1), ("fastalloc_unguarded", 0)],
};

/// The allocator for the present case.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Chosen {
    /// A position in [`ALLOCATOR`].
    pub position: usize,
    pub skips_checks: bool,
}

/// All of them, in the order of [`ALLOCATOR`].
pub(super) struct Allocators {
    checked: [Box<dyn Allocator>; 4],
    unchecked: [Box<dyn Allocator>; 4],
    chosen: Rc<Cell<Chosen>>,
}

impl Allocators {
    pub fn new(chosen: Rc<Cell<Chosen>>) -> Allocators {
        let all = |set_up: fn(Regalloc2) -> Regalloc2| -> [Box<dyn Allocator>; 4] {
            [
                Box::<LinearScan>::default(),
                Box::new(set_up(Regalloc2::ion())),
                Box::new(set_up(Regalloc2::fastalloc())),
                Box::new(set_up(Regalloc2::fastalloc_unguarded())),
            ]
        };
        Allocators { checked: all(|checked| checked), unchecked: all(Regalloc2::unchecked), chosen }
    }
}

impl Allocator for Allocators {
    fn allocate(
        &mut self,
        code: &Code,
        registers: &RegisterFile,
        faults: Faults,
        allocation: &mut Allocation,
    ) {
        let Chosen { position, skips_checks } = self.chosen.get();
        let all = if skips_checks { &mut self.unchecked } else { &mut self.checked };
        all[position].allocate(code, registers, faults, allocation);
    }
}
