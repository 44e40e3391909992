//! Evidence from what the emitted bytes decode to.
//!
//! The code of a selected instruction must decode to whole instructions, which name only its own
//! registers and jump only where it can lead. A patch must leave every way into the unit intact.

use std::ops::Range;

use sidexit_backend::inspect::{Emitted, Inspected, Purpose};

use super::units::{OpAt, addresses};
use super::{Investigator, Lead, Stage};
use crate::isa::{self, Decoded, Inspector, Instruction};

/// What is wrong with a unit's bytes.
#[derive(Clone, Copy, Debug)]
enum Flaw {
    Misread,
    Astray,
    CoveredByPatch,
}

impl Flaw {
    fn evidence(self) -> &'static str {
        match self {
            Flaw::Misread => "an instruction decodes to another length or other registers",
            Flaw::Astray => "a jump goes where its instruction cannot lead",
            Flaw::CoveredByPatch => "a patch covers a place that jumps lead to",
        }
    }
}

impl Investigator {
    pub(super) fn wrong_encoding(&self) -> Option<Lead> {
        (0..self.units.len()).find_map(|unit| {
            let (flaw, address) = self
                .covered_by_patch(unit)
                .or_else(|| self.flaw_in_blocks(unit))
                .or_else(|| self.flaw_in_slow_paths(unit))
                .or_else(|| self.jump_into_an_instruction(unit))?;
            let emitted = self.units[unit].emitted.iter().rfind(|emitted| emitted.moves <= address);
            let op = emitted.map(|emitted| OpAt { unit, op: emitted.op });
            Some(Lead { op, pc: Some(address), ..Lead::new(Stage::Emit, flaw.evidence()) })
        })
    }

    /// Some of a unit's code, as it was before any patch.
    fn installed(&self, unit: usize, range: Range<u64>) -> &[u8] {
        let base = self.units[unit].compiled.address;
        &self.sources[unit].code[(range.start - base) as usize..(range.end - base) as usize]
    }

    fn decode(&self, unit: usize, range: Range<u64>) -> impl Iterator<Item = Instruction> {
        isa::instructions(self.target(), self.installed(unit, range.clone()), range.start)
    }

    /// A block that starts in bytes which a patch of an earlier instruction has overwritten.
    fn covered_by_patch(&self, position: usize) -> Option<(Flaw, u64)> {
        let unit = &self.units[position];
        unit.invalidation_points().find_map(|point| {
            let patch = point.address..self.instruction_at(point.address)?.end();
            if self.code(patch.clone()) == self.installed(position, patch.clone()) {
                return None;
            }
            let behind = unit.emitted[point.position..].iter();
            let mut near = behind.take_while(|emitted| emitted.moves < patch.end);
            let block = near.find(|emitted| emitted.purpose == Purpose::StartsBlock)?;
            patch.contains(&block.moves).then_some((Flaw::CoveredByPatch, block.moves))
        })
    }

    fn flaw_in_blocks(&self, position: usize) -> Option<(Flaw, u64)> {
        let unit = &self.units[position];
        for emitted in &unit.emitted {
            for instruction in self.decode(position, emitted.moves..emitted.code.end) {
                if instruction.is_invalid() || self.names_another_register(emitted, &instruction) {
                    return Some((Flaw::Misread, instruction.address));
                }
                if short_jump(&instruction).is_some_and(|to| !may_jump(unit, emitted, to)) {
                    return Some((Flaw::Astray, instruction.address));
                }
            }
        }
        None
    }

    /// Whether `instruction` names an allocatable register that `emitted` was not given.
    fn names_another_register(&self, emitted: &Emitted, instruction: &Instruction) -> bool {
        // The allocator's moves come first, and may name any register.
        if instruction.address < emitted.code.start || instruction.is_padding() {
            return false;
        }
        let named = instruction.registers();
        let own = emitted.registers | emitted.implicit_registers;
        let mut allocatable = self.target().registers().iter();
        allocatable.any(|&reg| named.contains(&reg.index()) && !own.contains(reg))
    }

    /// A slow path may jump back only into an instruction that has one.
    fn flaw_in_slow_paths(&self, position: usize) -> Option<(Flaw, u64)> {
        let unit = &self.units[position];
        let resumes = |target: u64| {
            let reaching = unit.emitted.partition_point(|emitted| emitted.code.end < target);
            unit.emitted.get(reaching).is_some_and(|emitted| {
                emitted.purpose == Purpose::HasSlowPath && emitted.code.start < target
            })
        };
        self.decode(position, behind_the_blocks(unit))
            .find(|instruction| short_jump(instruction).is_some_and(|to| !resumes(to)))
            .map(|jump| (Flaw::Astray, jump.address))
    }

    fn jump_into_an_instruction(&self, position: usize) -> Option<(Flaw, u64)> {
        let start = self.units[position].compiled.address;
        match Inspector::default().inspect(self.target(), &self.sources[position].code, |_| {}) {
            Decoded::Malformed(offset, _) => Some((Flaw::Astray, start + offset)),
            _ => None,
        }
    }
}

/// The target of a jump that cannot be meant to leave its unit.
fn short_jump(instruction: &Instruction) -> Option<u64> {
    instruction.jump().filter(|jump| jump.is_short).map(|jump| jump.target)
}

/// Where a unit's exits and slow paths lie.
fn behind_the_blocks(unit: &Inspected) -> Range<u64> {
    unit.compiled.address + u64::from(unit.compiled.end_offset)..addresses(unit).end
}

/// An instruction's jumps stay within it, or go to a successor of its block, or else to its exit or
/// its slow path.
fn may_jump(unit: &Inspected, from: &Emitted, target: u64) -> bool {
    if (from.code.start..=from.code.end).contains(&target) {
        return true;
    }
    let code = &unit.code;
    let block = code.blocks.partition_point(|block| block.insts.start <= from.inst) - 1;
    if from.inst + 1 != code.blocks[block].insts.end || code.succs(block).is_empty() {
        return behind_the_blocks(unit).contains(&target);
    }
    let starts_at_target = |&block: &usize| {
        let first = code.blocks[block].insts.start;
        let position = unit.emitted.binary_search_by_key(&first, |emitted| emitted.inst);
        position.is_ok_and(|position| unit.emitted[position].moves == target)
    };
    // An edge's own block has no code if it has no moves.
    let mut succs = code.succs(block).iter();
    succs.any(|succ| starts_at_target(succ) || code.succs(*succ).iter().any(starts_at_target))
}
