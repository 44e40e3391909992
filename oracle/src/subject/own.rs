//! Our own back end as a subject, with our allocator or one of regalloc2's.

use std::cell::Cell;
use std::rc::Rc;

use sidexit_backend::mir::{Allocation, Code, RegisterFile};
use sidexit_backend::{Allocator, Jit, LinearScan, Target};
use sidexit_ir::case::Settings;
use sidexit_ir::faults::Faults;
use sidexit_ir::{ExitId, LoopId, Unit};

use super::{Choice, OWN_NAME, Refusal, Regalloc2, Runtime, Subject, Support};
use crate::witness::machine::Placement;

pub(crate) const ALLOCATOR: Choice = Choice {
    name: "allocator",
    values: &[("linear_scan", 62), ("ion", 1), ("fastalloc", 1), ("fastalloc_unguarded", 0)],
};

pub(crate) fn support() -> Support {
    Support {
        targets: Target::ALL.into(),
        options: vec![ALLOCATOR],
        ..Support::everything(Target::HOST)
    }
}

/// The allocators, in the order of [`ALLOCATOR`].
struct Allocators {
    all: [Box<dyn Allocator>; 4],
    chosen: Rc<Cell<usize>>,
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

pub(super) struct Own {
    allocator: Rc<Cell<usize>>,
}

impl Own {
    pub fn new(jit: &mut Jit<Placement>) -> Own {
        let own = Own { allocator: Rc::default() };
        let all: [Box<dyn Allocator>; 4] = [
            Box::<LinearScan>::default(),
            Box::new(Regalloc2::ion()),
            Box::new(Regalloc2::fastalloc()),
            Box::new(Regalloc2::fastalloc_unguarded()),
        ];
        jit.set_allocator(Box::new(Allocators { all, chosen: own.allocator.clone() }));
        own
    }
}

impl Subject for Own {
    fn name(&self) -> &'static str {
        OWN_NAME
    }

    fn support(&self) -> Support {
        support()
    }

    fn reset(&mut self, settings: &Settings) {
        let chosen =
            ALLOCATOR.values.iter().position(|value| value.0 == ALLOCATOR.value_in(settings));
        self.allocator.set(chosen.expect("the settings have been checked"));
    }

    fn compile_loop(
        &mut self,
        runtime: &mut Runtime<'_>,
        id: LoopId,
        unit: &Unit,
    ) -> Result<(), Refusal> {
        runtime.compiled = Some(runtime.jit.compile_loop(id, "", unit)?);
        Ok(())
    }

    fn attach_bridge(
        &mut self,
        runtime: &mut Runtime<'_>,
        guard: ExitId,
        unit: &Unit,
    ) -> Result<(), Refusal> {
        runtime.compiled = Some(runtime.jit.compile_bridge(guard, "", unit)?);
        Ok(())
    }

    fn invalidate(&mut self, runtime: &mut Runtime<'_>, id: LoopId) -> Result<(), Refusal> {
        runtime.jit.invalidate(id);
        Ok(())
    }
}
