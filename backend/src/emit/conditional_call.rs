//! A conditional call is one jump to a slow path, and to the allocator it destroys no register.
//!
//! The slow path stores what the callee might destroy or move in slots of its own, below the
//! allocator's. Then it places the arguments, calls, and loads those registers again. The slots are
//! in the frame, so the callee may collect or run compiled code as under any other call.

use super::assembler::{JumpForm, Label};
use super::live_registers::{self, registers_among};
use super::tables::Input;
use super::{Cold, Emission, Emit};
use crate::ir::Type;
use crate::mir::{Location, Reg, RegSet, Role};
use crate::select::{Arguments, Call, Kind};

/// The plan of one conditional call's slow path.
#[derive(Clone, Copy, Debug)]
pub(super) struct SlowCall {
    inst: usize,
    /// What the code behind the call finds again.
    restored: RegSet,
    /// Those, and each argument whose register an earlier argument takes.
    saved: RegSet,
    /// The slot of the lowest saved register.
    first_slot: u32,
}

impl SlowCall {
    /// The slots that the frame needs for this call.
    pub fn slots(&self) -> u32 {
        if self.saved.is_empty() { 0 } else { self.first_slot + self.saved.0.count_ones() }
    }

    fn slot_of(&self, reg: Reg) -> Location {
        let lower = self.saved.0 & ((1 << reg.0) - 1);
        Location::Slot(self.first_slot + lower.count_ones())
    }
}

/// An argument on its way to the callee.
#[derive(Clone, Copy)]
struct Passed {
    ty: Type,
    from: Location,
    to: Location,
}

fn passed<'a, I: Emit>(
    input: &'a Input<'_, I>,
    inst: usize,
    call: Call<I::Cond>,
) -> impl Iterator<Item = Passed> + 'a {
    let code = &input.selected.code;
    let mut arguments = Arguments::new(I::convention(call.abi));
    let reads = code.insts[inst].operand_range().filter(|&at| code.operands[at].role == Role::Use);
    reads.skip(call.has_fallback.into()).map(move |at| {
        let ty = code.ty(code.operands[at].vreg);
        Passed { ty, from: input.allocation.locations[at], to: arguments.next(ty) }
    })
}

/// Plans each conditional call of the unit, in order.
pub(super) fn plan<I: Emit>(input: &Input<'_, I>, plans: &mut Vec<SlowCall>) {
    let code = &input.selected.code;
    let allocation = input.allocation;
    let mut live = None;
    plans.clear();
    for (inst, &kind) in input.selected.kinds.iter().enumerate() {
        let Kind::Call(call @ Call { only_if: Some(_), .. }) = kind else { continue };
        let live =
            live.get_or_insert_with(|| live_registers::after_each_instruction(code, allocation));
        let roots = registers_among(allocation.roots_at(inst).unwrap_or_default().iter().copied());
        let first = code.insts[inst].operands.start as usize;
        let result = registers_among(call.has_fallback.then(|| allocation.locations[first]));
        let restored = ((live[inst] & I::convention(call.abi).clobbers) | roots) - result;

        let mut saved = restored | roots;
        let mut overwritten = RegSet::default();
        for Passed { from, to, .. } in passed(input, inst, call) {
            if to.reg().is_some() && from != to {
                saved = saved | (overwritten & registers_among([from]));
                overwritten = overwritten | registers_among([to]);
            }
        }
        let first_slot = allocation.slots.max(input.options.reserved_slots.into());
        plans.push(SlowCall { inst, restored, saved, first_slot });
    }
}

/// A type that fills all of a register that any value uses.
fn widest(reg: Reg) -> Type {
    if reg.is_float() { Type::F64 } else { Type::I64 }
}

impl<I: Emit> Emission<'_, I> {
    pub(super) fn conditional_call(&mut self, cond: I::Cond) {
        let plan = self.slow_calls[self.slow_calls.partition_point(|plan| plan.inst < self.inst)];
        let site = self.new_site();
        let tables = &mut self.out.tables;
        for root in &mut tables.roots[tables.sites[site as usize].roots.clone()] {
            if let Location::Reg(reg) = *root {
                *root = plan.slot_of(reg);
            }
        }
        let resume = self.asm.new_label();
        let slow = self.out_of_line(Cold::Call { plan, site, resume });
        I::jump_if(self, cond, slow);
        self.asm.bind(resume);
    }

    pub(super) fn slow_call(&mut self, plan: SlowCall, site: u32, resume: Label) {
        self.inst = plan.inst;
        let Kind::Call(call) = self.input.selected.kinds[plan.inst] else {
            unreachable!("the plan is for a call")
        };
        for reg in plan.saved.iter() {
            I::copy(self, widest(reg), plan.slot_of(reg), Location::Reg(reg));
        }
        self.place_arguments(plan, call);
        self.call_function(call, site);
        if call.has_fallback {
            I::copy(self, Type::I64, Location::Reg(self.result()), Location::Reg(I::RESULT));
        }
        for reg in plan.restored.iter() {
            I::copy(self, widest(reg), Location::Reg(reg), plan.slot_of(reg));
        }
        self.asm.jump(I::Jump::ALWAYS, resume);
    }

    /// Those on the stack come first, while every register is intact.
    fn place_arguments(&mut self, plan: SlowCall, call: Call<I::Cond>) {
        let input = self.input;
        let scratch = Location::Reg(I::SCRATCH);
        for Passed { ty, from, to } in passed(input, plan.inst, call) {
            match (from, to) {
                (_, Location::Reg(_)) => {}
                (Location::Reg(_), _) => I::copy(self, ty, to, from),
                _ => {
                    I::copy(self, ty, scratch, from);
                    I::copy(self, ty, to, scratch);
                }
            }
        }
        let mut overwritten = RegSet::default();
        for Passed { ty, from, to } in passed(input, plan.inst, call) {
            let Location::Reg(destination) = to else { continue };
            if from == to {
                continue;
            }
            let lost = from.reg().filter(|&reg| overwritten.contains(reg));
            I::copy(self, ty, to, lost.map_or(from, |reg| plan.slot_of(reg)));
            overwritten.insert(destination);
        }
    }
}
