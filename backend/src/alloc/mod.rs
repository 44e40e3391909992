//! Register allocation, and the verifier that checks it.
//!
//! [`LinearScan`] is a linear scan in the second-chance style. It walks the instructions once,
//! splitting a live interval wherever its register is needed more and giving it a register again
//! at its next use. A value is stored at most once, where it is defined, so its slot is valid for
//! its whole life and an edge only has registers and parameters to put right.

mod edges;
mod liveness;
mod moves;
mod scan;
mod slots;
mod stack_maps;
pub(crate) mod verify;

use crate::faults::{Faults, Planted};
use crate::mir::{Allocation, Code, RegisterFile};

/// Gives every operand a location. The contract is in [`mir`](crate::mir).
pub trait Allocator {
    /// Overwrites `allocation`.
    fn allocate(
        &mut self,
        code: &Code,
        registers: &RegisterFile,
        faults: Faults,
        allocation: &mut Allocation,
    );
}

#[derive(Debug, Default)]
pub struct LinearScan {
    liveness: liveness::Liveness,
    plan: scan::Plan,
    slots: slots::Slots,
    sequencer: moves::Sequencer,
}

impl Allocator for LinearScan {
    fn allocate(
        &mut self,
        code: &Code,
        registers: &RegisterFile,
        faults: Faults,
        allocation: &mut Allocation,
    ) {
        let _faults = Planted::from(faults);
        self.liveness.compute(code);
        scan::scan(code, registers, &mut self.liveness, &mut self.plan, &mut allocation.locations);
        self.slots.assign(code, registers.first_slot, &self.liveness, &mut self.plan, allocation);
        stack_maps::build(code, &self.liveness, &self.plan, allocation);
        self.sequencer.sequence(code, registers, &self.liveness, &self.plan, allocation);
    }
}
