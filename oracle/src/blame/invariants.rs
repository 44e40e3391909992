//! Evidence from what must hold of every run, whatever the code computes.
//!
//! - A slow path's call of a shared stub comes back to the next instruction, with every register as
//!   it was but for those in the stack map.
//! - Between any two selected instructions, the frame has the size that their unit gave it.
//! - The code keeps to its frame and to the calling convention, as the machine checks.

use sidexit_backend::inspect::Purpose;
use sidexit_backend::mir::{Reg, RegSet};

use super::execution::register_value;
use super::{Investigator, Lead, Stage};
use crate::isa::{Isa, Registers};
use crate::verdict::{Evidence, Finding, Symptom};

/// No stub is this many instructions long.
const STUB_STEPS: usize = 500;

/// A slow path about to call a stub.
struct SlowCall<'a> {
    /// The address of the jump to the slow path.
    from: u64,
    registers: &'a Registers,
    return_address: u64,
    roots: RegSet,
}

impl Investigator {
    pub(super) fn broken_invariant(&self, finding: &Finding) -> Option<Lead> {
        self.broken_stub_call()
            .or_else(|| self.wrong_frame_size())
            .or_else(|| self.machines_objection(finding))
    }

    fn machines_objection(&self, finding: &Finding) -> Option<Lead> {
        let evidence = match (finding.symptom, finding.evidence) {
            (Symptom::Convention, _) => "the code breaks the calling convention",
            (_, Evidence::OutsideFrame | Evidence::PastGuardPage) => {
                "the code reaches outside its frame"
            }
            _ => return None,
        };
        Some(self.lead_at(self.last_pc(), Stage::Emit, evidence))
    }

    fn broken_stub_call(&self) -> Option<Lead> {
        let stubs = self.harness.back_end()?.address_space().stubs;
        let in_stubs = |step: &Registers| stubs.contains(&step.pc);
        let mut stretches = self.trace.steps.chunk_by(|a, b| in_stubs(a) == in_stubs(b)).peekable();
        let mut before: &[Registers] = &[];
        while let Some(stretch) = stretches.next() {
            if !in_stubs(&stretch[0]) {
                before = stretch;
                continue;
            }
            let Some(call) = self.slow_call(before) else { continue };
            let is_kept = match stretches.peek() {
                Some(after) => self.comes_back_intact(&call, &after[0]),
                // The run may have ended in the stub's hook, through no fault of the stub.
                None => stretch.len() <= STUB_STEPS,
            };
            if !is_kept {
                let evidence = "a shared stub does not come back with its caller's registers";
                return Some(self.lead_at(Some(call.from), Stage::Runtime, evidence));
            }
        }
        None
    }

    /// The call that `steps` end in, if it is a slow path's.
    fn slow_call<'a>(&self, steps: &'a [Registers]) -> Option<SlowCall<'a>> {
        let registers = steps.last()?;
        let call = self.instruction_at(registers.pc).filter(|last| last.jump().is_none())?;
        let (from, emitted) =
            steps.iter().rev().find_map(|step| Some((step.pc, self.emitted_at(step.pc)?.1)))?;
        let call = SlowCall { from, registers, return_address: call.end(), roots: emitted.roots };
        (emitted.purpose == Purpose::HasSlowPath).then_some(call)
    }

    fn comes_back_intact(&self, call: &SlowCall<'_>, after: &Registers) -> bool {
        let stack_pointer = Isa::of(self.target()).convention.stack_pointer;
        let is_kept = |&reg: &Reg| {
            call.roots.contains(reg)
                || register_value(call.registers, reg) == register_value(after, reg)
        };
        after.pc == call.return_address
            && after.int[stack_pointer] == call.registers.int[stack_pointer]
            && self.target().registers().iter().all(is_kept)
    }

    fn wrong_frame_size(&self) -> Option<Lead> {
        let convention = &Isa::of(self.target()).convention;
        let is_wrong = |step: &Registers| {
            let Some((unit, emitted)) = self.emitted_at(step.pc) else { return false };
            let base = step.int[convention.frame_pointer];
            let size = base.wrapping_sub(step.int[convention.stack_pointer]);
            emitted.moves == step.pc && size != u64::from(self.units[unit].compiled.frame_size)
        };
        let before = self.trace.steps.windows(2).find(|pair| is_wrong(&pair[1]))?[0].pc;
        Some(self.lead_at(Some(before), Stage::Emit, "a unit runs in a frame of another size"))
    }
}
