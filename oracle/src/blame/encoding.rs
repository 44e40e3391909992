//! Evidence from what the emitted bytes decode to.

use std::ops::Range;

use sidexit_backend::inspect::{Emitted, Inspected};
use sidexit_ir::Target;

use super::{Investigator, Lead, Stage};
use crate::witness::decode::{self, Decoded, Inspector, Instruction};

const MISREAD: &str = "an instruction decodes to another length or other registers";
const ASTRAY: &str = "a jump goes where its instruction cannot lead";

impl Investigator {
    pub(super) fn wrong_encoding(&self) -> Option<Lead> {
        self.units.iter().enumerate().find_map(|(index, unit)| {
            let (evidence, address) = self.encoding_flaw(unit, &self.code(unit))?;
            let op = unit
                .emitted
                .iter()
                .rfind(|emitted| emitted.moves <= address)
                .map(|emitted| (index, emitted.op));
            Some(Lead { op, pc: Some(address), ..Lead::new(Stage::Emit, evidence) })
        })
    }

    /// Whether the allocation gives `emitted` the register with this index, or no allocation gives it to anything.
    fn may_name(&self, emitted: &Emitted, index: usize) -> bool {
        let exit_site = if self.target() == Target::X86_64 { 2 } else { 1 };
        emitted.registers.iter().any(|reg| reg.index() == index)
            || self.target().registers().iter().all(|reg| reg.index() != index)
            || (emitted.name == "return" && index == exit_site)
    }

    /// Where a short jump goes, unless it is a guard's that has been aimed at a bridge.
    fn short_jump(&self, instruction: &Instruction) -> Option<u64> {
        let target = instruction.jump().filter(|jump| jump.is_short)?.target;
        self.units.iter().all(|unit| unit.compiled.address != target).then_some(target)
    }

    /// What is wrong with a unit's bytes, and where.
    fn encoding_flaw(&self, unit: &Inspected, code: &[u8]) -> Option<(&'static str, u64)> {
        let (address, target) = (unit.compiled.address, self.target());
        let end = address + code.len() as u64;
        let bytes_at =
            |from: u64, to: u64| &code[(from - address) as usize..(to - address) as usize];
        let read = |from: u64, to: u64| decode::instructions(target, bytes_at(from, to), from);
        let patch_at = |point: u64| {
            let is_far = |first: &Instruction| {
                first.jump().is_some_and(|jump| !jump.is_conditional && !jump.is_short)
            };
            Some(point..read(point, end).next().filter(is_far)?.end())
        };
        let patched: Vec<Range<u64>> = unit.invalidation_points().filter_map(patch_at).collect();
        let is_covered = |&label: &u64| {
            patched
                .iter()
                .any(|patch| patch.contains(&label) && is_behind(unit, patch.start, label))
        };
        if let Some(label) = unit.labels().find(is_covered) {
            return Some(("an invalidation patch covers a label", label));
        }
        let is_whole = |emitted: &&Emitted| {
            !patched.iter().any(|patch| patch.start < emitted.code.end && emitted.moves < patch.end)
        };
        for emitted in unit.emitted.iter().filter(is_whole) {
            for instruction in read(emitted.moves, emitted.code.end) {
                let is_own = instruction.address >= emitted.code.start && !instruction.is_padding();
                let evidence =
                    match instruction.oddity(bytes_at(instruction.address, instruction.end())) {
                        _ if instruction.is_invalid() => MISREAD,
                        Some(oddity) => oddity,
                        _ if is_own
                            && !instruction
                                .registers()
                                .into_iter()
                                .all(|index| self.may_name(emitted, index)) =>
                        {
                            MISREAD
                        }
                        _ if self
                            .short_jump(&instruction)
                            .is_some_and(|to| !may_jump(unit, emitted, to)) =>
                        {
                            ASTRAY
                        }
                        _ => continue,
                    };
                return Some((evidence, instruction.address));
            }
        }
        let resumes = |target: u64| {
            unit.emitted.iter().any(|emitted| {
                ["allocate", "write_barrier"].contains(&emitted.name.as_str())
                    && (emitted.code.start + 1..=emitted.code.end).contains(&target)
            })
        };
        let mut slow_paths = read(address + u64::from(unit.compiled.end_offset), end);
        if let Some(jump) =
            slow_paths.find(|jump| self.short_jump(jump).is_some_and(|to| !resumes(to)))
        {
            return Some((ASTRAY, jump.address));
        }
        // Instructions of one length cannot be entered in their middle.
        match Inspector::default().inspect(target, code, |_| {}) {
            Decoded::Malformed(offset, _) if patched.is_empty() && target == Target::X86_64 => {
                Some((ASTRAY, address + offset))
            }
            _ => None,
        }
    }
}

/// An instruction's jumps stay within it, or go to a successor of its block or to a slow path.
fn may_jump(unit: &Inspected, from: &Emitted, target: u64) -> bool {
    let cold = unit.compiled.address + u64::from(unit.compiled.end_offset)
        ..unit.compiled.address + u64::from(unit.compiled.code_size);
    let block = unit.code.blocks.partition_point(|block| block.insts.start <= from.inst) - 1;
    let succs = if from.inst + 1 == unit.code.blocks[block].insts.end {
        unit.code.succs(block)
    } else {
        &[]
    };
    // An edge's own block has no code if it has no moves.
    let mut reachable =
        succs.iter().flat_map(|succ| std::iter::once(succ).chain(unit.code.succs(*succ)));
    let starts_at_target = |&block: &usize| {
        unit.emitted.iter().any(|emitted| {
            emitted.inst == unit.code.blocks[block].insts.start && emitted.moves == target
        })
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
    point < label
        || last_at("invalidation", point)
            .is_some_and(|point| Some(point) < last_at("params", label))
}
