//! The scan at block boundaries. The first edge to a block decides what its registers hold, and
//! every other edge makes the moves to match.

use std::ops::Range;

use smallvec::SmallVec;

use super::liveness::NEVER;
use super::scan::{Place, Scan};
use crate::faults::{Fault, planted};
use crate::mir::{Location, Operand, Policy, Reg, RegSet, VReg};

/// How far into a loop to look for invariants that are worth loading before it.
const PRELOAD_WINDOW: usize = 64;

impl Scan<'_> {
    pub fn enter_block(&mut self, block: usize) {
        for reg in self.occupied.iter() {
            self.release(reg);
        }
        if block != 0 {
            // Only a label that nothing in the unit reaches is still undecided.
            let entry =
                self.plan.entries[block].clone().unwrap_or_else(|| self.decide_entry(block, &[]));
            for index in entry {
                let (reg, vreg) = self.plan.bindings[index];
                if self.end_of(vreg) >= self.at {
                    self.bind(reg, vreg);
                }
            }
        }
        for index in self.code.insts[self.at as usize].operand_range() {
            let Operand { vreg, policy, .. } = self.code.operands[index];
            match policy {
                Policy::Fixed(Location::Reg(reg)) => self.define(index, Some(reg)),
                Policy::Fixed(Location::Slot(slot)) => {
                    self.plan.values[vreg.index()].slot = Some(slot);
                    self.plan.named_slots = self.plan.named_slots.max(slot + 1);
                    self.locations[index] = Location::Slot(slot);
                    self.define(index, None);
                }
                _ => self.define(index, self.reg_of(vreg)),
            }
        }
    }

    /// Hands the registers as they are to the successors of a branch or a switch.
    pub fn branch(&mut self, block: usize) {
        let first = self.plan.bindings.len();
        self.plan.bindings.extend(self.occupied.iter().map(|reg| (reg, self.holders[reg.index()])));
        for &succ in self.code.succs(block) {
            self.plan.entries[succ] = Some(first..self.plan.bindings.len());
        }
    }

    pub fn goto(&mut self, target: usize) {
        let args = self.code.operands_of(self.at as usize);
        let entry =
            self.plan.entries[target].clone().unwrap_or_else(|| self.decide_entry(target, args));
        let start = self.code.blocks[target].insts.start as u32;
        for index in entry {
            let (reg, vreg) = self.plan.bindings[index];
            if self.liveness.intervals[vreg.index()].start != start {
                self.copy(vreg, Place::At(Location::Reg(reg)));
            }
        }
        for (position, (param, arg)) in self.code.params(target).iter().zip(args).enumerate() {
            let is_repeat = || self.reg_of(arg.vreg).is_none() && args[..position].contains(arg);
            if self.end_of(param.vreg) == start || (planted(Fault::JumpDuplicateArg) && is_repeat())
            {
                continue;
            }
            let place = match self.plan.values[param.vreg.index()].born_in {
                Some(reg) => Place::At(Location::Reg(reg)),
                None => self.home(param.vreg),
            };
            self.copy(arg.vreg, place);
        }
    }

    /// Chooses the registers at the start of `target`, as close as may be to the present ones.
    fn decide_entry(&mut self, target: usize, args: &[Operand]) -> Range<usize> {
        let start = self.code.blocks[target].insts.start as u32;
        let loop_end = self.liveness.loop_end(self.code, target);
        let mut entry =
            EntryRegisters { holders: [VReg::HOLE; Reg::COUNT], taken: RegSet::default() };
        for reg in self.occupied.iter() {
            let vreg = self.holders[reg.index()];
            // A loop has better uses for the register of a value that it does not read.
            if self.lives_into(vreg, target)
                && loop_end.is_none_or(|end| self.liveness.urgency(vreg) <= end + 1)
            {
                entry.claim(reg, vreg);
            }
        }
        let mut homeless = SmallVec::<[VReg; 64]>::new();
        for (position, param) in self.code.params(target).iter().enumerate() {
            if self.end_of(param.vreg) <= start {
                continue;
            }
            let is_idle = loop_end.is_some() && self.liveness.urgency(param.vreg) == NEVER;
            if is_idle {
                continue;
            }
            let arrives_in = args.get(position).and_then(|arg| self.reg_of(arg.vreg));
            let is_free = |reg: Reg| !entry.taken.contains(reg) && self.file.allowed.contains(reg);
            match arrives_in {
                Some(reg) if is_free(reg) => entry.claim(reg, param.vreg),
                _ => homeless.push(param.vreg),
            }
        }
        if let Some(end) = loop_end {
            let window = (start as usize..=end as usize)
                .take(PRELOAD_WINDOW)
                .flat_map(|inst| self.code.operands_of(inst));
            let wanted = window.filter(|operand| {
                operand.is_read() && matches!(operand.policy, Policy::Any | Policy::Register)
            });
            homeless.extend(
                wanted.map(|operand| operand.vreg).filter(|&vreg| self.lives_into(vreg, target)),
            );
        }
        homeless.sort_by_key(|&vreg| self.liveness.urgency(vreg));
        for vreg in homeless.into_iter().take(2 * Reg::COUNT) {
            if !entry.holders.contains(&vreg) {
                self.find_room(&mut entry, vreg);
            }
        }
        let first = self.plan.bindings.len();
        for reg in entry.taken.iter() {
            let vreg = entry.holders[reg.index()];
            self.plan.bindings.push((reg, vreg));
            if self.liveness.intervals[vreg.index()].start == start {
                self.plan.values[vreg.index()].born_in = Some(reg);
            }
        }
        self.plan.entries[target] = Some(first..self.plan.bindings.len());
        first..self.plan.bindings.len()
    }

    /// Whether `vreg` is defined on every path to `block` and may be read from there on.
    fn lives_into(&self, vreg: VReg, block: usize) -> bool {
        let interval = &self.liveness.intervals[vreg.index()];
        let start = self.code.blocks[block].insts.start as u32;
        !self.code.is_constant(vreg)
            && interval.start < start
            && interval.end >= start
            && self.code.dominates(interval.block as usize, block)
    }

    fn find_room(&self, entry: &mut EntryRegisters, vreg: VReg) {
        let urgency = |reg: &Reg| self.liveness.urgency(entry.holders[reg.index()]);
        let rivals = entry.taken & self.file.allowed & RegSet::class(self.code.ty(vreg));
        let less_urgent = || {
            rivals
                .iter()
                .max_by_key(urgency)
                .filter(|reg| urgency(reg) > self.liveness.urgency(vreg))
        };
        if let Some(reg) =
            self.best_free(RegSet::ALL - entry.taken, vreg, None).or_else(less_urgent)
        {
            entry.claim(reg, vreg);
        }
    }
}

struct EntryRegisters {
    holders: [VReg; Reg::COUNT],
    taken: RegSet,
}

impl EntryRegisters {
    fn claim(&mut self, reg: Reg, vreg: VReg) {
        self.holders[reg.index()] = vreg;
        self.taken.insert(reg);
    }
}
