//! Evidence from Unicorn's run of the emitted bytes.

use rustc_hash::FxHashMap;
use sidexit_backend::inspect::{Emitted, Inspected};
use sidexit_backend::mir::{Reg, VReg};
use sidexit_ir::Target;
use sidexit_ir::{Const, Type};

use super::simulation::Simulated;
use super::{Investigator, Lead, Stage};
use crate::verdict::{Finding, Symptom};
use crate::witness::arena;
use crate::witness::machine::{Convention, Registers, Trap};

/// No stub is this many instructions long.
const STUB_STEPS: usize = 500;

pub(super) fn register_value(registers: &Registers, reg: Reg) -> u64 {
    if reg.is_float() {
        registers.float[usize::from(reg.number())][0]
    } else {
        registers.int[usize::from(reg.number())]
    }
}

impl Investigator {
    pub(super) fn target(&self) -> Target {
        self.harness.jit.options().target
    }

    /// A unit's code as it is now.
    pub(super) fn code(&self, unit: &Inspected) -> Vec<u8> {
        let mut code = vec![0; unit.compiled.code_size as usize];
        self.harness.jit.read_code(unit.compiled.address, &mut code);
        code
    }

    fn lead_at(&self, pc: Option<u64>, stage: Stage, evidence: &str) -> Lead {
        let found = pc.and_then(|pc| self.emitted_at(pc));
        Lead {
            op: found.map(|(unit, emitted)| (unit, emitted.op)),
            pc,
            ..Lead::new(stage, evidence)
        }
    }

    /// The last address that Unicorn ran in a unit's blocks.
    fn last_pc(&self) -> Option<u64> {
        self.steps.iter().rfind(|step| self.emitted_at(step.pc).is_some()).map(|step| step.pc)
    }

    /// A rule about stubs, frames or calls that Unicorn's run breaks.
    pub(super) fn broken_rule(&self, trap: Option<Trap>) -> Option<Lead> {
        if let Some(pc) = self.stub_that_spoils_a_register() {
            return Some(self.lead_at(
                Some(pc),
                Stage::Runtime,
                "a shared stub does not keep a register",
            ));
        }
        let stubs = self.harness.jit.address_space().stubs;
        if self.steps.iter().rev().take_while(|step| stubs.contains(&step.pc)).count() > STUB_STEPS
        {
            let call =
                self.steps.iter().rfind(|step| !stubs.contains(&step.pc)).map(|step| step.pc);
            return Some(self.lead_at(call, Stage::Runtime, "a shared stub does not return"));
        }
        if let Some(pc) = self.label_entered_with_another_frame() {
            return Some(self.lead_at(
                Some(pc),
                Stage::Emit,
                "a label is entered with a frame of another size",
            ));
        }
        let Trap { symptom, cause } = trap?;
        let evidence = match symptom {
            Symptom::Convention => "the code breaks the calling convention",
            Symptom::BadAccess if cause.contains("its frame") || cause.contains("guard page") => {
                "the code reaches outside its frame"
            }
            _ => return None,
        };
        Some(self.lead_at(self.last_pc(), Stage::Emit, evidence))
    }

    /// Follows Unicorn and the simulator side by side, up to the first register that differs.
    pub(super) fn wrong_execution(&self, simulated: &Simulated, finding: &Finding) -> Lead {
        self.first_wrong_register(simulated).unwrap_or_else(|| {
            let evidence =
                match (finding.symptom, self.last_pc().and_then(|pc| self.emitted_at(pc))) {
                    (Symptom::Crash | Symptom::BadAccess, Some((_, emitted))) => {
                        wrong_code_for(emitted)
                    }
                    _ => "the machine code has the right values and the wrong effects".into(),
                };
            self.lead_at(self.last_pc(), Stage::Emit, &evidence)
        })
    }

    pub(super) fn emitted_at(&self, pc: u64) -> Option<(usize, &Emitted)> {
        self.units.iter().enumerate().find_map(|(index, unit)| {
            Some((
                index,
                unit.emitted
                    .iter()
                    .find(|emitted| (emitted.moves..emitted.code.end).contains(&pc))?,
            ))
        })
    }

    /// The jump, or the instruction before the label.
    fn label_entered_with_another_frame(&self) -> Option<u64> {
        let sizes = self.units.iter().flat_map(|unit| {
            unit.labels().map(|label| (label, u64::from(unit.compiled.frame_size)))
        });
        let sizes: FxHashMap<u64, u64> = sizes.collect();
        let &Convention { stack_pointer, frame_pointer, .. } = Convention::of(self.target());
        let frame_size =
            |step: &Registers| step.int[frame_pointer].wrapping_sub(step.int[stack_pointer]);
        let differs =
            |step: &Registers| sizes.get(&step.pc).is_some_and(|&size| frame_size(step) != size);
        self.steps.windows(2).find(|pair| differs(&pair[1])).map(|pair| pair[0].pc)
    }

    /// A call to a stub across which a register changed, other than by the collector moving an object.
    fn stub_that_spoils_a_register(&self) -> Option<u64> {
        let (stubs, memory) =
            (self.harness.jit.address_space().stubs, &self.harness.emulated.world.memory);
        let heap = memory.region(&(arena::NURSERY.start..arena::BUFFERS.start));
        let (target, stack_pointer) = (self.target(), Convention::of(self.target()).stack_pointer);
        let (scratch, call_size) = if target == Target::X86_64 { (11, 5) } else { (16, 4) };
        let runs: Vec<&[Registers]> =
            self.steps.chunk_by(|a, b| stubs.contains(&a.pc) == stubs.contains(&b.pc)).collect();
        runs.windows(3).find_map(|window| {
            let (before, after) = (window[0].last()?, window[2].first()?);
            let changed = |&reg: &Reg| {
                let [old, new] = [before, after].map(|registers| register_value(registers, reg));
                old != new
                    && !(heap.contains(&old) && heap.contains(&new) && new != before.int[scratch])
            };
            (!stubs.contains(&before.pc)
                && after.pc == before.pc + call_size
                && before.int[stack_pointer] == after.int[stack_pointer]
                && target.registers().iter().any(changed))
            .then_some(before.pc)
        })
    }

    fn first_wrong_register(&self, simulated: &Simulated) -> Option<Lead> {
        let by_inst: Vec<FxHashMap<usize, &Emitted>> = self
            .units
            .iter()
            .map(|unit| unit.emitted.iter().map(|emitted| (emitted.inst, emitted)).collect())
            .collect();
        let (mut steps, mut previous) = (&self.steps[..], None::<(usize, &Emitted)>);
        for visit in &simulated.visits {
            let Some(&emitted) = by_inst[visit.unit].get(&visit.inst) else { continue };
            let code = &self.units[visit.unit].code;
            let differs = |registers: &Registers, (vreg, reg): (VReg, Reg), bits: u64| {
                let ty = code.ty(vreg);
                let (seen, wanted) = (
                    Const {
                        ty,
                        bits: register_value(registers, reg)
                            & if ty.is_float() { ty.mask() } else { u64::MAX },
                    },
                    Const { ty, bits },
                );
                // The two runs collect at different times, so their addresses differ.
                let is_inner_pointer =
                    self.harness.emulated.world.memory.region(&arena::STACK).start.abs_diff(bits)
                        < arena::SIZE;
                let same = seen == wanted
                    || (seen.is_nan() && wanted.is_nan())
                    || (seen.bits != 0 && bits != 0 && (ty == Type::Ref || is_inner_pointer));
                (!same).then(|| {
                    format!(
                        "{} is {:#x} in Unicorn, and {bits:#x} in the selected code",
                        self.target().register_name(reg),
                        seen.bits
                    )
                })
            };
            let lead =
                |(unit, emitted): (usize, &Emitted), evidence: String, remark: String| Lead {
                    op: Some((unit, emitted.op)),
                    pc: Some(emitted.code.start),
                    remark,
                    ..Lead::new(Stage::Emit, evidence)
                };
            let Some(found) = steps.iter().position(|step| step.pc == emitted.moves) else {
                // An invalidation patch, a trap or the end of the trace can each skip an address.
                return previous.filter(|_| steps.len() > 64).map(|previous| {
                    lead(previous, "the machine code takes another way".into(), String::new())
                });
            };
            steps = &steps[found..];
            let result = previous
                .filter(|previous| previous.0 == visit.unit && previous.1.inst + 1 == visit.inst);
            if let Some((previous, remark)) = result.and_then(|previous| {
                Some((previous, differs(&steps[0], previous.1.output?, visit.previous_result?)?))
            }) {
                return Some(lead(previous, wrong_code_for(previous.1), remark));
            }
            steps = &steps[steps.iter().position(|step| step.pc == emitted.code.start)?..];
            let operands = || code.operands_of(visit.inst).iter().zip(&visit.operands);
            if let Some(remark) = emitted.inputs.iter().find_map(|&input| {
                differs(
                    &steps[0],
                    input,
                    *operands().find(|(operand, _)| operand.vreg == input.0)?.1,
                )
            }) {
                return Some(lead(
                    (visit.unit, emitted),
                    "a move that the allocator asked for is wrong in the machine code".into(),
                    remark,
                ));
            }
            steps = &steps[usize::from(!emitted.code.is_empty())..];
            previous = Some((visit.unit, emitted));
        }
        None
    }
}

fn wrong_code_for(emitted: &Emitted) -> String {
    let family = if emitted.text.contains('*')
        || emitted.text.contains(" + ")
        || emitted.name.starts_with("store")
        || emitted.name.starts_with("load")
    {
        "a memory operand"
    } else {
        emitted.name.split('.').next().unwrap_or_default().trim_start_matches('i')
    };
    let family = match family {
        "rem" => "div",
        "and" | "or" | "orr" | "xor" | "eor" | "test" | "tst" => "a logical op",
        _ => family,
    };
    format!("the machine code for {family} is wrong")
}
