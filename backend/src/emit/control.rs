//! Emits guards, branches, switches, jumps and calls.

use super::assembler::{Destination, JumpForm, Label};
use super::tables::Patch;
use super::{Cold, Emission, Emit};
use crate::faults::{Fault, planted};
use crate::ir::{Abi, Entry, LabelId, LoopId, Type};
use crate::select::{Call, Condition};

/// A jump table needs this many cases, and may have this many entries for each.
const TABLE_MIN_CASES: usize = 4;
const TABLE_MAX_SPREAD: u64 = 3;

impl<I: Emit> Emission<'_, I> {
    /// The block that successor `position` really leads to.
    fn successor(&self, position: usize) -> usize {
        self.destinations[self.input.selected.code.succs(self.block)[position]]
    }

    fn comes_next(&self, block: usize) -> bool {
        (self.block + 1..self.blocks.len()).find(|&next| self.destinations[next] == next)
            == Some(block)
    }

    pub(super) fn goto(&mut self, position: usize) {
        let target = self.successor(position);
        if !self.comes_next(target) {
            self.asm.jump(I::Jump::ALWAYS, self.blocks[target]);
        }
    }

    pub(super) fn branch(&mut self, cond: I::Cond) {
        if self.comes_next(self.successor(0)) {
            I::jump_if(self, cond.negated(), self.blocks[self.successor(1)]);
        } else {
            I::jump_if(self, cond, self.blocks[self.successor(0)]);
            self.goto(1);
        }
    }

    pub(super) fn guard(&mut self, cond: Option<I::Cond>) {
        let site = self.new_site();
        let stub = self.out_of_line(Cold::Exit { site });
        I::exit_if(self, cond, stub);
    }

    /// Records that the jump emitted last leads to the stub of the guard being emitted.
    pub fn note_exit_jump(&mut self) {
        let tables = &mut self.out.tables;
        tables.patches.push((tables.sites.len() as u32 - 1, Patch::Jump(self.asm.offset())));
    }

    pub(super) fn invalidation_point(&mut self) {
        let site = self.new_site();
        self.out_of_line(Cold::Exit { site });
        let at = self.asm.patch_point(I::JUMP_SIZE);
        self.out.tables.patches.push((site, Patch::Invalidation(at)));
    }

    pub(super) fn jump_to_other_unit(&mut self, label: LabelId) {
        let target = &self.input.labels[&label];
        let keeps_smaller = planted(Fault::FrameDepthOnJump) && self.frame_size < target.frame_size;
        if !keeps_smaller {
            self.resize_frame(self.frame_size, target.frame_size);
        }
        I::jump_out(self, target.address);
    }

    pub(super) fn switch(&mut self, ty: Type) {
        let edges =
            self.input.unit.ops[self.input.selected.code.insts[self.inst].origin as usize].edges();
        let cases = edges.iter().enumerate().filter_map(|(position, edge)| {
            Some((edge.key?, self.blocks[self.successor(position)]))
        });
        let mut cases: Vec<(i64, Label)> = cases.collect();
        cases.sort_unstable_by_key(|&(key, _)| key);
        self.search(ty, &cases, self.blocks[self.successor(edges.len() - 1)]);
    }

    /// A tree of compares whose dense parts are jump tables.
    fn search(&mut self, ty: Type, cases: &[(i64, Label)], default: Label) {
        let lowest = cases[0].0;
        let highest = cases[cases.len() - 1].0;
        let value = self.reg(0);
        if cases.len() < TABLE_MIN_CASES {
            for &(key, label) in cases {
                I::compare_key(self, ty, value, key);
                I::jump_if(self, I::Cond::EQUAL, label);
            }
            return self.asm.jump(I::Jump::ALWAYS, default);
        }
        if highest.abs_diff(lowest) >= TABLE_MAX_SPREAD * cases.len() as u64 {
            let (lower, upper) = cases.split_at(cases.len() / 2);
            let upper_half = self.asm.new_label();
            I::compare_key(self, ty, value, upper[0].0);
            I::jump_if(self, I::Cond::GREATER_OR_EQUAL, upper_half);
            self.search(ty, lower, default);
            self.asm.bind(upper_half);
            return self.search(ty, upper, default);
        }
        let mut entries = vec![default; highest.abs_diff(lowest) as usize + 1];
        for &(key, label) in cases {
            entries[key.abs_diff(lowest) as usize] = label;
        }
        I::jump_table(self, ty, lowest, entries, default);
    }

    pub(super) fn call(&mut self, call: Call<I::Cond>) {
        if let Some(cond) = call.only_if {
            return self.conditional_call(cond);
        }
        let site = self.new_site();
        self.call_function(call, site);
    }

    /// Makes a call whose arguments are in place.
    pub(super) fn call_function(&mut self, call: Call<I::Cond>, site: u32) {
        let popped_words = if call.abi == Abi::CalleePops { call.stack_words } else { 0 };
        I::record_site(self, site);
        I::allow_for_variadic(self, call.abi, call.float_registers);
        I::call_far(self, call.address, popped_words);
    }

    pub(super) fn call_loop(&mut self, id: LoopId) {
        let site = self.new_site();
        I::record_site(self, site);
        let callee = if self.input.entry == Entry::Loop(id) {
            Destination::Label(self.entry)
        } else {
            Destination::Absolute((self.input.loop_address)(id))
        };
        I::call_near(self, callee);
    }
}
