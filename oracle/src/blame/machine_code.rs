//! Evidence from the emitted bytes: what they decode to, and what Unicorn made of them.

use iced_x86::{Instruction, Mnemonic, OpKind, Register};
use rustc_hash::FxHashMap;
use sidexit_backend::inspect::{Emitted, Inspected};
use sidexit_backend::ir::{Const, Type};
use sidexit_backend::mir::{Reg, VReg};
use sidexit_backend::x64;

use super::simulation::Simulated;
use super::{Investigator, Lead, Stage};
use crate::verdict::{Finding, Symptom};
use crate::witness::arena;
use crate::witness::decode::{self, Decoded, Inspector};
use crate::witness::machine::{Registers, Trap};

/// The registers that any instruction may name: the frame's, the scratch ones, and the site of a return.
const FREE_FOR_ALL: [Register; 6] =
    [Register::None, Register::RIP, Register::RSP, Register::RBP, Register::R11, Register::ZMM15];

const HIGH_BYTES: [Register; 4] = [Register::AH, Register::BH, Register::CH, Register::DH];
const MISREAD: &str = "an instruction decodes to another length or other registers";
const ASTRAY: &str = "a jump goes where its instruction cannot lead";

fn named_registers(instruction: &Instruction) -> impl Iterator<Item = Register> {
    let operands = (0..instruction.op_count())
        .filter(|&at| instruction.op_kind(at) == OpKind::Register)
        .map(|at| instruction.op_register(at));
    operands.chain([instruction.memory_base(), instruction.memory_index()])
}

fn is_given(register: Register, emitted: &Emitted) -> bool {
    let full = register.full_register();
    let allotted = emitted
        .registers
        .iter()
        .any(|reg| reg.is_float() == full.is_zmm() && usize::from(reg.number()) == full.number());
    allotted || FREE_FOR_ALL.contains(&full) || (emitted.name == "return" && full == Register::RDX)
}

pub(super) fn register_value(registers: &Registers, reg: Reg) -> u64 {
    if reg.is_float() {
        registers.float[usize::from(reg.number())][0]
    } else {
        registers.int[usize::from(reg.number())]
    }
}

impl Investigator {
    /// A unit's code as it is now.
    pub(super) fn code(&self, unit: &Inspected) -> Vec<u8> {
        let mut code = vec![0; unit.compiled.code_size as usize];
        self.harness.jit.read_code(unit.compiled.address, &mut code);
        code
    }

    pub(super) fn wrong_encoding(&self) -> Option<Lead> {
        self.units.iter().enumerate().find_map(|(index, unit)| {
            let (evidence, address) = encoding_flaw(unit, &self.code(unit))?;
            let op = unit.emitted.iter().rfind(|emitted| emitted.moves <= address).map(|emitted| (index, emitted.op));
            Some(Lead { op, pc: Some(address), ..Lead::new(Stage::Emit, evidence) })
        })
    }

    /// Follows Unicorn and the simulator side by side, up to the first register that differs.
    pub(super) fn wrong_execution(&self, simulated: &Simulated, finding: &Finding, trap: Option<Trap>) -> Lead {
        let at = |pc: Option<u64>, stage: Stage, evidence: &str| {
            let found = pc.and_then(|pc| self.emitted_at(pc));
            Lead { op: found.map(|(unit, emitted)| (unit, emitted.op)), pc, ..Lead::new(stage, evidence) }
        };
        if let Some(pc) = self.stub_that_spoils_a_register() {
            return at(Some(pc), Stage::Runtime, "a shared stub does not keep a register");
        }
        if let Some(pc) = self.label_entered_with_another_frame() {
            return at(Some(pc), Stage::Emit, "a label is entered with a frame of another size");
        }
        let last_pc = self.steps.iter().rfind(|step| self.emitted_at(step.pc).is_some()).map(|step| step.pc);
        match trap
            .as_ref()
            .map(|trap| (trap.symptom, trap.cause.contains("its frame") || trap.cause.contains("guard page")))
        {
            Some((Symptom::Convention, _)) => {
                return at(last_pc, Stage::Emit, "the code breaks the calling convention");
            }
            Some((Symptom::BadAccess, true)) => return at(last_pc, Stage::Emit, "the code reaches outside its frame"),
            _ => {}
        }
        self.first_wrong_register(simulated).unwrap_or_else(|| {
            match (finding.symptom, last_pc.and_then(|pc| self.emitted_at(pc))) {
                (Symptom::Crash | Symptom::BadAccess, Some((_, emitted))) => {
                    at(last_pc, Stage::Emit, &wrong_code_for(emitted))
                }
                _ => at(last_pc, Stage::Emit, "the machine code has the right values and the wrong effects"),
            }
        })
    }

    pub(super) fn emitted_at(&self, pc: u64) -> Option<(usize, &Emitted)> {
        self.units.iter().enumerate().find_map(|(index, unit)| {
            Some((index, unit.emitted.iter().find(|emitted| (emitted.moves..emitted.code.end).contains(&pc))?))
        })
    }

    /// The jump, or the instruction before the label.
    fn label_entered_with_another_frame(&self) -> Option<u64> {
        let sizes =
            self.units.iter().flat_map(|unit| unit.labels().map(|label| (label, u64::from(unit.compiled.frame_size))));
        let sizes: FxHashMap<u64, u64> = sizes.collect();
        let differs =
            |step: &Registers| sizes.get(&step.pc).is_some_and(|&size| step.int[5].wrapping_sub(step.int[4]) != size);
        self.steps.windows(2).find(|pair| differs(&pair[1])).map(|pair| pair[0].pc)
    }

    /// A call to a stub across which a register changed, other than by the collector moving an object.
    fn stub_that_spoils_a_register(&self) -> Option<u64> {
        let (stubs, memory) = (self.harness.jit.address_space().stubs, &self.harness.emulated.world.memory);
        let heap = memory.region(&(arena::NURSERY.start..arena::BUFFERS.start));
        let runs: Vec<&[Registers]> =
            self.steps.chunk_by(|a, b| stubs.contains(&a.pc) == stubs.contains(&b.pc)).collect();
        runs.windows(3).find_map(|window| {
            let (before, after) = (window[0].last()?, window[2].first()?);
            let changed = |&reg: &Reg| {
                let [old, new] = [before, after].map(|registers| register_value(registers, reg));
                old != new && !(heap.contains(&old) && heap.contains(&new) && new != before.int[11])
            };
            (!stubs.contains(&before.pc)
                && after.pc == before.pc + 5
                && before.int[4] == after.int[4]
                && x64::ALLOCATABLE.iter().any(changed))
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
                        bits: register_value(registers, reg) & if ty.is_float() { ty.mask() } else { u64::MAX },
                    },
                    Const { ty, bits },
                );
                // The two runs collect at different times, so their addresses differ.
                let is_inner_pointer =
                    self.harness.emulated.world.memory.region(&arena::STACK).start.abs_diff(bits) < arena::SIZE;
                let same = seen == wanted
                    || (seen.is_nan() && wanted.is_nan())
                    || (seen.bits != 0 && bits != 0 && (ty == Type::Ref || is_inner_pointer));
                (!same).then(|| {
                    format!("{} is {:#x} in Unicorn, and {bits:#x} in the selected code", x64::name(reg), seen.bits)
                })
            };
            let lead = |(unit, emitted): (usize, &Emitted), evidence: String, remark: String| Lead {
                op: Some((unit, emitted.op)),
                pc: Some(emitted.code.start),
                remark,
                ..Lead::new(Stage::Emit, evidence)
            };
            let Some(found) = steps.iter().position(|step| step.pc == emitted.moves) else {
                // An invalidation patch, a trap or the end of the trace can each skip an address.
                return previous
                    .filter(|_| steps.len() > 64)
                    .map(|previous| lead(previous, "the machine code takes another way".into(), String::new()));
            };
            steps = &steps[found..];
            let result = previous.filter(|previous| previous.0 == visit.unit && previous.1.inst + 1 == visit.inst);
            if let Some((previous, remark)) = result
                .and_then(|previous| Some((previous, differs(&steps[0], previous.1.output?, visit.previous_result?)?)))
            {
                return Some(lead(previous, wrong_code_for(previous.1), remark));
            }
            steps = &steps[steps.iter().position(|step| step.pc == emitted.code.start)?..];
            let operands = || code.operands_of(visit.inst).iter().zip(&visit.operands);
            if let Some(remark) = emitted.inputs.iter().find_map(|&input| {
                differs(&steps[0], input, *operands().find(|(operand, _)| operand.vreg == input.0)?.1)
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
    let family = if emitted.text.contains('*') || emitted.text.contains(" + ") || emitted.name.starts_with("store") {
        "a memory operand"
    } else {
        emitted.name.split('.').next().unwrap_or_default().trim_start_matches('i')
    };
    format!("the machine code for {} is wrong", if family == "rem" { "div" } else { family })
}

/// What is wrong with a unit's bytes, and where.
fn encoding_flaw(unit: &Inspected, code: &[u8]) -> Option<(&'static str, u64)> {
    let address = unit.compiled.address;
    let bytes_at = |from: u64, to: u64| &code[(from - address) as usize..(to - address) as usize];
    let patched = unit.invalidation_points().filter_map(|point| {
        let jump = decode::instructions(&code[(point - address) as usize..], point)
            .next()
            .filter(|jump| jump.is_jmp_near())?;
        Some(point..jump.next_ip())
    });
    let patched: Vec<std::ops::Range<u64>> = patched.collect();
    if let Some(label) = unit.labels().find(|&label| {
        patched.iter().any(|patch| patch.start <= label && label < patch.end && is_behind(unit, patch.start, label))
    }) {
        return Some(("an invalidation patch covers a label", label));
    }
    for emitted in unit
        .emitted
        .iter()
        .filter(|emitted| !patched.iter().any(|patch| patch.start < emitted.code.end && emitted.moves < patch.end))
    {
        for instruction in decode::instructions(bytes_at(emitted.moves, emitted.code.end), emitted.moves) {
            let is_own = instruction.ip() >= emitted.code.start && instruction.mnemonic() != Mnemonic::Nop;
            let evidence = match bytes_at(instruction.ip(), instruction.next_ip()) {
                _ if instruction.is_invalid() => MISREAD,
                [0x40..=0x4f, 0x66 | 0xf2 | 0xf3, ..] => "a REX prefix stands where it is ignored",
                _ if named_registers(&instruction).any(|register| HIGH_BYTES.contains(&register)) => {
                    "an instruction names ah, bh, ch or dh"
                }
                _ if is_own && !named_registers(&instruction).all(|register| is_given(register, emitted)) => MISREAD,
                _ if is_short_jump(&instruction) && !may_jump(unit, emitted, instruction.near_branch_target()) => {
                    ASTRAY
                }
                _ => continue,
            };
            return Some((evidence, instruction.ip()));
        }
    }
    let cold = address + u64::from(unit.compiled.end_offset);
    let mut slow_paths = decode::instructions(bytes_at(cold, address + code.len() as u64), cold).filter(is_short_jump);
    let resumes = |target: u64| {
        unit.emitted.iter().any(|emitted| {
            ["allocate", "write_barrier"].contains(&emitted.name.as_str())
                && (emitted.code.start + 1..=emitted.code.end).contains(&target)
        })
    };
    if let Some(jump) = slow_paths.find(|jump| !resumes(jump.near_branch_target())) {
        return Some((ASTRAY, jump.ip()));
    }
    match Inspector::default().inspect(code, |_| {}) {
        Decoded::Malformed(offset, _) if patched.is_empty() => Some((ASTRAY, address + offset)),
        _ => None,
    }
}

fn is_short_jump(instruction: &Instruction) -> bool {
    instruction.is_jmp_short() || instruction.is_jcc_short()
}

/// An instruction's jumps stay within it, or go to a successor of its block or to a slow path.
fn may_jump(unit: &Inspected, from: &Emitted, target: u64) -> bool {
    let cold = unit.compiled.address + u64::from(unit.compiled.end_offset)
        ..unit.compiled.address + u64::from(unit.compiled.code_size);
    let block = unit.code.blocks.partition_point(|block| block.insts.start <= from.inst) - 1;
    let succs = if from.inst + 1 == unit.code.blocks[block].insts.end { unit.code.succs(block) } else { &[] };
    // An edge's own block has no code if it has no moves.
    let mut reachable = succs.iter().flat_map(|succ| std::iter::once(succ).chain(unit.code.succs(*succ)));
    let starts_at_target = |&block: &usize| {
        unit.emitted
            .iter()
            .any(|emitted| emitted.inst == unit.code.blocks[block].insts.start && emitted.moves == target)
    };
    (from.code.start..=from.code.end).contains(&target)
        || (cold.contains(&target) && succs.is_empty())
        || reachable.any(starts_at_target)
}

/// Whether the label at `label` comes after the invalidation point at `point`. They may share an address.
fn is_behind(unit: &Inspected, point: u64, label: u64) -> bool {
    let last_at = |name: &str, address: u64| {
        unit.emitted.iter().rposition(|emitted| emitted.name == name && emitted.moves == address)
    };
    point < label || last_at("invalidation", point).is_some_and(|point| Some(point) < last_at("params", label))
}
