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

/// All of them, in the order of [`ALLOCATOR`].
pub(super) struct Allocators {
    all: [Box<dyn Allocator>; 4],
    chosen: Rc<Cell<usize>>,
}

impl Allocators {
    pub fn new(chosen: Rc<Cell<usize>>) -> Allocators {
        let all: [Box<dyn Allocator>; 4] = [
            Box::<LinearScan>::default(),
            Box::new(Regalloc2::ion()),
            Box::new(Regalloc2::fastalloc()),
            Box::new(Regalloc2::fastalloc_unguarded()),
        ];
        Allocators { all, chosen }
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
        self.all[self.chosen.get()].allocate(code, registers, faults, allocation);
    }
}
