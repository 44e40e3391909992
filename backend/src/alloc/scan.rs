//! The scan: chooses registers instruction by instruction. Slots stay symbolic until it is done.
//!
//! All moves before one instruction form a parallel move, whose sources are the places where
//! the values were when the instruction before it ended.

use std::hint::select_unpredictable;
use std::ops::Range;

use smallvec::SmallVec;

use super::liveness::{Demands, Hint, Liveness, NEVER};
use crate::faults::{Fault, planted};
use crate::ir::Type;
use crate::mir::{
    Code, Location, Operand, Policy, Reg, RegSet, RegisterFile, Role, Safepoint, VReg,
};

/// A location, or the slot that a value will get.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Place {
    At(Location),
    Home(VReg),
}

#[derive(Clone, Copy, Debug)]
pub(super) struct PlannedMove {
    pub before: u32,
    pub from: Place,
    pub to: Place,
    pub ty: Type,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Decision {
    /// The register that holds the value at this point of the scan.
    pub reg: Option<Reg>,
    /// The register that it is defined in. Without one, it is defined in its slot or is dead.
    pub born_in: Option<Reg>,
    pub spilled: bool,
    pub slot: Option<u32>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct RegisterRoot {
    pub inst: u32,
    pub reg: Reg,
    pub vreg: VReg,
}

/// What the scan decides.
#[derive(Debug, Default)]
pub(super) struct Plan {
    pub values: Vec<Decision>,
    /// In order of definition. Until the scan ends, it lists every value.
    pub spilled: Vec<VReg>,
    pub moves: Vec<PlannedMove>,
    /// The operands whose location is their value's slot.
    pub at_home: Vec<usize>,
    /// The slots below this one cover those that operands name.
    pub named_slots: u32,
    /// The references in registers at each safepoint.
    pub register_roots: Vec<RegisterRoot>,
    /// For each block, the range of `bindings` that holds its registers on entry.
    pub entries: Vec<Option<Range<usize>>>,
    pub bindings: Vec<(Reg, VReg)>,
}

impl Plan {
    pub fn locate(&self, place: Place) -> Location {
        match place {
            Place::At(location) => location,
            Place::Home(vreg) => {
                Location::Slot(self.values[vreg.index()].slot.expect("a spilled value has a slot"))
            }
        }
    }
}

pub(super) struct Scan<'a> {
    pub code: &'a Code,
    pub file: &'a RegisterFile,

    pub liveness: &'a mut Liveness,
    pub plan: &'a mut Plan,
    pub locations: &'a mut [Location],
    pub holders: [VReg; Reg::COUNT],
    pub occupied: RegSet,
    pub at: u32,
    /// The values that lost their register at this instruction, and that register.
    displaced: SmallVec<[(VReg, Reg); 32]>,
    /// Registers that a move fills just before this instruction.
    filled: RegSet,
    /// Registers that this instruction reads or needs for itself.
    locked: RegSet,
}

pub(super) fn scan(
    code: &Code,
    file: &RegisterFile,

    liveness: &mut Liveness,
    plan: &mut Plan,
    locations: &mut Vec<Location>,
) {
    locations.clear();
    locations.resize(code.operands.len(), Location::None);
    plan.values.clear();
    plan.values.resize(code.vregs.len(), Decision::default());
    plan.entries.clear();
    plan.entries.resize(code.blocks.len(), None);
    plan.spilled.clear();
    plan.moves.clear();
    plan.at_home.clear();
    plan.register_roots.clear();
    plan.bindings.clear();
    plan.named_slots = 0;
    let holders = [VReg::HOLE; Reg::COUNT];
    let none = RegSet::default();
    let displaced = SmallVec::new();
    let mut scan = Scan {
        code,
        file,
        liveness,
        plan,
        locations,
        holders,
        occupied: none,
        at: 0,
        displaced,
        filled: none,
        locked: none,
    };
    for (index, block) in code.blocks.iter().enumerate() {
        scan.move_to(block.insts.start);
        scan.enter_block(index);
        let goto = if let &[target] = code.succs(index) { Some(target) } else { None };
        for inst in block.insts.start + 1..block.insts.end {
            scan.move_to(inst);
            match goto {
                Some(target) if inst + 1 == block.insts.end => scan.goto(target),
                _ => scan.instruction(inst),
            }
        }
        if goto.is_none() {
            scan.branch(index);
        }
    }
    plan.spilled.retain(|vreg| plan.values[vreg.index()].spilled);
}

impl Scan<'_> {
    fn move_to(&mut self, inst: usize) {
        self.at = inst as u32;
        self.displaced.clear();
        self.filled = RegSet::default();
        self.locked = RegSet::default();
        while self.liveness.calls.pop_if(|call| *call <= self.at).is_some() {}
    }

    pub fn reg_of(&self, vreg: VReg) -> Option<Reg> {
        self.plan.values[vreg.index()].reg
    }

    pub fn end_of(&self, vreg: VReg) -> u32 {
        self.liveness.intervals[vreg.index()].end
    }

    pub fn bind(&mut self, reg: Reg, vreg: VReg) {
        self.holders[reg.index()] = vreg;
        self.occupied.insert(reg);
        self.plan.values[vreg.index()].reg = Some(reg);
    }

    pub fn release(&mut self, reg: Reg) {
        self.occupied.remove(reg);
        self.plan.values[self.holders[reg.index()].index()].reg = None;
    }

    fn displace(&mut self, reg: Reg) {
        let vreg = self.holders[reg.index()];
        self.release(reg);
        if planted(Fault::ExitOnlyValueDies) && self.only_the_next_exit_needs(vreg) {
            self.plan.values[vreg.index()].reg = Some(reg);
        } else if !self.filled.contains(reg) {
            self.displaced.push((vreg, reg));
        }
    }

    fn only_the_next_exit_needs(&self, vreg: VReg) -> bool {
        self.liveness.urgency(vreg) == NEVER
            && self.end_of(vreg) == self.at + 1
            && self.code.insts[self.at as usize + 1].state_len > 0
    }

    /// Where `vreg` can be read without a register. From here on it needs a slot.
    pub fn home(&mut self, vreg: VReg) -> Place {
        if self.code.is_constant(vreg) {
            return Place::At(Location::Const(vreg));
        }
        self.plan.values[vreg.index()].spilled = true;
        Place::Home(vreg)
    }

    /// Where `vreg` was when the previous instruction ended.
    fn source(&mut self, vreg: VReg) -> Place {
        let displaced =
            self.displaced.iter().find(|&&(moved, _)| moved == vreg).map(|&(_, reg)| reg);
        let reg = displaced.or(self.reg_of(vreg).filter(|&reg| !self.filled.contains(reg)));
        reg.map_or_else(|| self.home(vreg), |reg| Place::At(Location::Reg(reg)))
    }

    pub fn copy(&mut self, vreg: VReg, to: Place) {
        let from = self.source(vreg);
        if from != to {
            self.plan.moves.push(PlannedMove { before: self.at, from, to, ty: self.code.ty(vreg) });
        }
    }

    /// Puts `vreg` in `reg` for this instruction.
    fn fill(&mut self, reg: Reg, vreg: VReg) {
        let planned = self.plan.moves.len();
        self.copy(vreg, Place::At(Location::Reg(reg)));
        if self.plan.moves.len() > planned {
            self.filled.insert(reg);
        }
        self.locked.insert(reg);
    }

    pub fn hinted(&self, vreg: VReg) -> Option<Reg> {
        match self.liveness.intervals[vreg.index()].hint {
            Hint::None => None,
            Hint::Reg(reg) => Some(reg),
            Hint::Param(param) => self.plan.values[param.index()].born_in,
        }
    }

    /// The best of `free` for `vreg`: one that survives the next call, then a hint, then the first.
    pub fn best_free(&self, free: RegSet, vreg: VReg, liked: Option<Reg>) -> Option<Reg> {
        let mut free = free & self.file.allowed & RegSet::class(self.code.ty(vreg));
        if let Some(&call) = self.liveness.calls.last().filter(|&&call| call < self.end_of(vreg)) {
            let surviving = free - self.code.insts[call as usize].clobbers;
            if !surviving.is_empty() && self.code.ty(vreg) != Type::Ref {
                free = surviving;
            }
        }
        let within = |reg: Option<Reg>| free & RegSet(reg.map_or(0, |reg| 1 << reg.0));
        let hinted = within(self.hinted(vreg));
        let liked = within(liked);
        let wanted = select_unpredictable(hinted.is_empty(), liked, hinted);
        wanted.lowest().or_else(|| self.file.runs.iter().find_map(|&run| (run & free).lowest()))
    }

    /// A register outside `excluded` for `vreg`, taken from the value that needs it last if none is
    /// free.
    fn take(&mut self, excluded: RegSet, vreg: VReg, liked: Option<Reg>) -> Reg {
        self.best_free(RegSet::ALL - excluded - self.occupied, vreg, liked).unwrap_or_else(|| {
            let candidates = (self.file.allowed & RegSet::class(self.code.ty(vreg))) - excluded;
            let victim = candidates
                .iter()
                .max_by_key(|reg| self.liveness.urgency(self.holders[reg.index()]));
            let victim = victim.expect("the register file is large enough for any one instruction");
            self.displace(victim);
            victim
        })
    }

    pub fn put(&mut self, operand: usize, place: Place) {
        match place {
            Place::At(location) => self.locations[operand] = location,
            Place::Home(_) => self.plan.at_home.push(operand),
        }
    }

    fn instruction(&mut self, inst: usize) {
        let code = self.code;
        let info = &self.code.insts[inst];
        let Demands { written, read, names_a_place, overwrites_first, has_temp } =
            self.liveness.demands[inst];
        let own = info.own_operands();
        let reserved = written | read;
        let is_call = info.safepoint == Safepoint::Slots;
        let result = own.clone().next_back().filter(|&last| code.operands[last].role == Role::Def);
        let inputs = own.start..result.unwrap_or(own.end);
        if is_call || names_a_place || !written.is_empty() {
            self.fixed_operands(inputs.clone(), written, read, is_call);
        }
        self.register_uses(inputs.start + usize::from(overwrites_first)..inputs.end, reserved);
        if overwrites_first {
            self.overwritten_use(own.clone(), reserved);
        }
        let mut held = written;
        if has_temp {
            for index in inputs.clone().filter(|&index| code.operands[index].role == Role::Temp) {
                let temp = code.operands[index];
                let reg =
                    self.fixed_or(temp, |scan| scan.take(reserved | scan.locked, temp.vreg, None));
                self.locked.insert(reg);
                held.insert(reg);
                self.locations[index] = Location::Reg(reg);
            }
        }
        if !self.displaced.is_empty() {
            self.relocate(reserved, is_call);
        }
        let mut done = RegSet::default();
        let is_safepoint = info.safepoint != Safepoint::No;
        for (index, &operand) in inputs.clone().zip(&code.operands[inputs]) {
            if !operand.is_read() {
                continue;
            }
            let within = self.flexible_use(index, operand);
            let interval = &mut self.liveness.intervals[operand.vreg.index()];
            interval.next_use = self.liveness.use_after[index];
            let is_done = (interval.end <= self.at)
                | (matches!(operand.policy, Policy::Slot) & !is_safepoint);
            done = select_unpredictable(is_done, done | within, done);
            if operand.role == Role::LateUse
                && let Some(reg) = self.locations[index].reg()
            {
                held.insert(reg);
            }
        }
        for (index, &operand) in info.state_operands().zip(&code.operands[info.state_operands()]) {
            if operand.vreg != VReg::HOLE {
                let within = self.flexible_use(index, operand);
                done =
                    select_unpredictable(self.end_of(operand.vreg) <= self.at, done | within, done);
                held = if matches!(operand.policy, Policy::Slot) { held } else { held | within };
            }
        }
        for reg in done.iter() {
            self.release(reg);
        }
        if is_safepoint {
            for reg in self.occupied.iter() {
                let vreg = self.holders[reg.index()];
                if code.ty(vreg) == Type::Ref {
                    self.plan.register_roots.push(RegisterRoot { inst: self.at, reg, vreg });
                }
            }
        }
        if let Some(index) = result {
            let result = code.operands[index];
            let first = self.locations[own.start].reg();
            let reg = first.filter(|_| overwrites_first);
            let reg = reg.unwrap_or_else(|| {
                self.fixed_or(result, |scan| scan.take(held, result.vreg, first))
            });
            self.define(index, Some(reg));
        }
    }

    fn fixed_or(&mut self, operand: Operand, choose: impl FnOnce(&mut Self) -> Reg) -> Reg {
        if let Policy::Fixed(Location::Reg(reg)) = operand.policy { reg } else { choose(self) }
    }

    /// Clears the registers that the instruction names, and moves its fixed operands in.
    fn fixed_operands(
        &mut self,
        range: Range<usize>,
        written: RegSet,
        fixed: RegSet,
        is_call: bool,
    ) {
        for reg in self.occupied.iter() {
            // The collector cannot see into the registers that a callee has saved.
            let hidden = is_call && self.code.ty(self.holders[reg.index()]) == Type::Ref;
            if hidden || (written | fixed).contains(reg) {
                self.displace(reg);
            }
        }
        for index in range {
            let operand = self.code.operands[index];
            let Policy::Fixed(location) = operand.policy else { continue };
            if !operand.is_read() {
                continue;
            }
            self.locations[index] = location;
            let Location::Reg(reg) = location else {
                if let Location::Slot(slot) = location {
                    self.plan.named_slots = self.plan.named_slots.max(slot + 1);
                }
                self.copy(operand.vreg, Place::At(location));
                continue;
            };
            self.fill(reg, operand.vreg);
            if !written.contains(reg) && !is_call && self.reg_of(operand.vreg).is_none() {
                self.bind(reg, operand.vreg);
            }
        }
    }

    fn register_uses(&mut self, range: Range<usize>, reserved: RegSet) {
        let code = self.code;
        let wanted = || {
            range.clone().filter(|&index| {
                matches!(
                    code.operands[index],
                    Operand { policy: Policy::Register, role: Role::Use | Role::LateUse, .. }
                )
            })
        };
        let mut all_are_there = true;
        for index in wanted() {
            match self.reg_of(code.operands[index].vreg) {
                Some(reg) => {
                    self.locked.insert(reg);
                    self.locations[index] = Location::Reg(reg);
                }
                None => all_are_there = false,
            }
        }
        if all_are_there {
            return;
        }
        for index in wanted() {
            let vreg = code.operands[index].vreg;
            let reg = self.reg_of(vreg).unwrap_or_else(|| {
                let reg = self.take(reserved | self.locked, vreg, None);
                self.fill(reg, vreg);
                self.bind(reg, vreg);
                reg
            });
            self.locations[index] = Location::Reg(reg);
        }
    }

    /// Places operand 0 in a register that the result may take.
    fn overwritten_use(&mut self, range: Range<usize>, reserved: RegSet) {
        let operands = &self.code.operands[range.clone()];
        let vreg = operands[0].vreg;
        let result = operands
            .iter()
            .find(|operand| operand.role == Role::Def)
            .expect("a result overwrites it")
            .vreg;
        let dies = self.end_of(vreg) <= self.at
            && !operands
                .iter()
                .any(|operand| operand.role == Role::LateUse && operand.vreg == vreg);
        let reg = self.reg_of(vreg).filter(|_| dies).unwrap_or_else(|| {
            let reg = self.take(reserved | self.locked, result, None);
            self.fill(reg, vreg);
            reg
        });
        self.locked.insert(reg);
        self.locations[range.start] = Location::Reg(reg);
    }

    /// Finds other registers for displaced values that will want one. The rest go to their slots.
    fn relocate(&mut self, reserved: RegSet, is_call: bool) {
        for position in 0..self.displaced.len() {
            let (vreg, from) = self.displaced[position];
            let ty = self.code.ty(vreg);
            if self.reg_of(vreg).is_some()
                || self.end_of(vreg) <= self.at
                || (is_call && ty == Type::Ref)
            {
                continue;
            }
            let Some(reg) =
                self.best_free(RegSet::ALL - reserved - self.locked - self.occupied, vreg, None)
            else {
                continue;
            };
            self.fill(reg, vreg);
            self.bind(reg, vreg);
            let makes_way = !is_call && reserved.contains(from);
            if planted(Fault::NarrowFixedMove) && makes_way && ty == Type::I64 {
                self.plan.moves.last_mut().expect("the move was just planned").ty = Type::I32;
            }
        }
    }

    /// Reads an operand from wherever it is, if it may be anywhere. Gives the register that its
    /// value has, if any.
    #[inline(always)]
    fn flexible_use(&mut self, index: usize, operand: Operand) -> RegSet {
        let reg = self.reg_of(operand.vreg);
        match (operand.policy, reg) {
            (Policy::Any | Policy::Recorded, Some(reg)) => {
                self.locations[index] = Location::Reg(reg)
            }
            (Policy::Any | Policy::Recorded | Policy::Slot, _) => {
                let home = self.home(operand.vreg);
                self.put(index, home);
            }
            _ => {}
        }
        RegSet(reg.map_or(0, |reg| 1 << reg.0))
    }

    /// Records the definition in operand `index`: in `reg`, or else in the value's slot if it is
    /// live.
    #[inline]
    pub fn define(&mut self, index: usize, reg: Option<Reg>) {
        let vreg = self.code.operands[index].vreg;
        let live = self.end_of(vreg) > self.at;
        self.plan.spilled.push(vreg);
        self.plan.values[vreg.index()].born_in = reg;
        match reg {
            Some(reg) => {
                self.locations[index] = Location::Reg(reg);
                if live {
                    self.bind(reg, vreg);
                }
            }
            None if live => {
                let home = self.home(vreg);
                self.put(index, home);
            }
            None => {}
        }
    }
}
