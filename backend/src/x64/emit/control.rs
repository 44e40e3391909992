//! Emits guards, branches, switches, jumps and calls.

use super::{Cold, Datum, Emission, JUMP_SIZE};
use crate::faults::Fault;
use crate::ir::{Entry, Item, LabelId, LoopId, Type};
use crate::mir::Reg;
use crate::runtime::context;
use crate::runtime::unit::Patch;
use crate::x64::assembler::{Label, Target};
use crate::x64::encode::Rm;
use crate::x64::inst::{Alu, Cond};
use crate::x64::regs::{RBP, RSP, SCRATCH};

/// A jump table needs this many cases, and may have this many entries for each.
const TABLE_MIN_CASES: usize = 4;
const TABLE_MAX_SPREAD: u64 = 3;

impl Emission<'_> {
    /// The block that successor `position` really leads to.
    fn successor(&self, position: usize) -> usize {
        self.destinations[self.input.selected.code.succs(self.block)[position]]
    }

    fn comes_next(&self, block: usize) -> bool {
        (self.block + 1..self.blocks.len()).find(|&next| self.destinations[next] == next) == Some(block)
    }

    pub(super) fn goto(&mut self, position: usize) {
        let target = self.successor(position);
        if !self.comes_next(target) {
            self.asm.jump(None, self.blocks[target]);
        }
    }

    pub(super) fn branch(&mut self, cond: Cond) {
        let (cond, taken) = if self.comes_next(self.successor(0)) { (cond.negated(), 1) } else { (cond, 0) };
        let label = self.blocks[self.successor(taken)];
        self.asm.jump_by_parts(cond, |asm, part| asm.jump_if(part, label));
        self.goto(1 - taken);
    }

    pub(super) fn guard(&mut self, cond: Option<Cond>) {
        let site = self.out.add_site(self.input, self.inst);
        let stub = Target::Label(self.out_of_line(Cold::Exit { site }));
        let patches = &mut self.out.tables.patches;
        let mut jump = |asm: &mut crate::x64::assembler::Assembler, cond: Option<Cond>| {
            asm.leave_patch_room();
            asm.jump_far(cond, stub);
            patches.push((site, Patch::Displacement(asm.offset() - 4)));
        };
        match cond {
            Some(cond) => self.asm.jump_by_parts(cond, |asm, part| jump(asm, Some(part))),
            None => jump(self.asm, None),
        }
    }

    pub(super) fn invalidation_point(&mut self) {
        let site = self.out.add_site(self.input, self.inst);
        self.out_of_line(Cold::Exit { site });
        self.out.tables.patches.push((site, Patch::Invalidation(self.asm.patch_point(JUMP_SIZE))));
    }

    pub(super) fn jump_to_other_unit(&mut self, label: LabelId) {
        let target = &self.input.labels[&label];
        let keeps_smaller = self.asm.faults.has(Fault::FrameDepthOnJump) && self.frame_size < target.frame_size;
        self.resize_frame(self.frame_size, if keeps_smaller { self.frame_size } else { target.frame_size });
        self.asm.jump_far(None, Target::Absolute(target.address));
    }

    pub(super) fn switch(&mut self, ty: Type, value: Reg, temp: Reg) {
        let edges = self.input.unit.ops[self.input.selected.code.insts[self.inst].origin as usize].edges();
        let cases = edges
            .iter()
            .enumerate()
            .filter_map(|(position, edge)| Some((edge.key?, self.blocks[self.successor(position)])));
        let mut cases: Vec<(i64, Label)> = cases.collect();
        cases.sort_unstable_by_key(|&(key, _)| key);
        self.search(ty, value, temp, &cases, self.blocks[self.successor(edges.len() - 1)]);
    }

    /// A tree of compares whose dense parts are jump tables.
    fn search(&mut self, ty: Type, value: Reg, temp: Reg, cases: &[(i64, Label)], default: Label) {
        let (lowest, highest) = (cases[0].0, cases[cases.len() - 1].0);
        if cases.len() < TABLE_MIN_CASES {
            for &(key, label) in cases {
                self.with_key(Alu::Cmp, ty, value, key);
                self.asm.jump_if(Cond::E, label);
            }
            return self.asm.jump(None, default);
        }
        if highest.abs_diff(lowest) >= TABLE_MAX_SPREAD * cases.len() as u64 {
            let ((lower, upper), upper_half) = (cases.split_at(cases.len() / 2), self.asm.new_label());
            self.with_key(Alu::Cmp, ty, value, upper[0].0);
            self.asm.jump_if(Cond::Ge, upper_half);
            self.search(ty, value, temp, lower, default);
            self.asm.bind(upper_half);
            return self.search(ty, value, temp, upper, default);
        }
        let mut entries = vec![default; highest.abs_diff(lowest) as usize + 1];
        cases.iter().for_each(|&(key, label)| entries[key.abs_diff(lowest) as usize] = label);
        self.asm.copy(ty, temp, value.into());
        self.with_key(Alu::Sub, ty, temp, lowest);
        self.asm.alu_immediate(Alu::Cmp, ty, temp.into(), entries.len() as i32);
        self.asm.jump_if(Cond::Ae, default);
        let table = self.datum(Datum::JumpTable(entries));
        self.asm.lea(Type::I64, SCRATCH, Rm::Rip(Target::Label(table)));
        self.asm.load(Item::I32, Type::I64, temp, Rm::indexed(SCRATCH, temp, 2));
        self.asm.alu(Alu::Add, Type::I64, temp, SCRATCH.into());
        self.asm.jump_indirect(temp.into());
    }

    fn with_key(&mut self, alu: Alu, ty: Type, reg: Reg, key: i64) {
        match i32::try_from(key) {
            Ok(key) => self.asm.alu_immediate(alu, ty, reg.into(), key),
            Err(_) => {
                self.asm.constant(SCRATCH, key as u64);
                self.asm.alu(alu, ty, reg, SCRATCH.into());
            }
        }
    }

    pub(super) fn call(&mut self, address: u64, popped_words: u8, only_if: Option<Cond>) {
        let skip = only_if.map(|cond| {
            let skip = self.asm.new_label();
            self.asm.jump_by_parts(cond.negated(), |asm, part| asm.jump_if(part, skip));
            skip
        });
        let site = self.out.add_site(self.input, self.inst);
        self.record_site(site);
        self.asm.store(8, self.context(context::FRAME), RBP);
        self.asm.constant(SCRATCH, address);
        self.asm.call_indirect(SCRATCH.into());
        if popped_words != 0 {
            self.asm.alu_immediate(Alu::Sub, Type::I64, RSP.into(), 8 * i32::from(popped_words));
        }
        skip.into_iter().for_each(|skip| self.asm.bind(skip));
    }

    pub(super) fn call_loop(&mut self, id: LoopId) {
        let site = self.out.add_site(self.input, self.inst);
        self.record_site(site);
        let is_own = self.input.entry == Entry::Loop(id);
        self.asm.call(if is_own { Target::Label(self.entry) } else { Target::Absolute((self.input.loop_address)(id)) });
    }
}
