//! Gives each spilled value a frame slot for its whole interval, by a second linear scan.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::liveness::{Hint, Liveness};
use super::scan::{Place, Plan};
use crate::faults::{Fault, planted};
use crate::mir::{Allocation, Code};

#[derive(Debug, Default)]
pub(super) struct Slots {
    busy: Vec<bool>,
    /// The end of each interval that holds a slot, and the slot.
    active: BinaryHeap<Reverse<(u32, u32)>>,
    /// Slots that have been free at some time; `busy` tells whether they still are.
    freed: BinaryHeap<Reverse<u32>>,
    never_used: u32,
}

impl Slots {
    pub fn assign(
        &mut self,
        code: &Code,
        first_slot: u32,

        liveness: &Liveness,
        plan: &mut Plan,
        allocation: &mut Allocation,
    ) {
        self.busy.clear();
        self.active.clear();
        self.freed.clear();
        self.never_used = first_slot;
        for input in code.params(0) {
            let forgotten = planted(Fault::BridgeFloatSlot) && code.ty(input.vreg).is_float();
            if let Some(slot) = plan.values[input.vreg.index()].slot.filter(|_| !forgotten) {
                self.occupy(slot, liveness.intervals[input.vreg.index()].end);
            }
        }
        for &vreg in &plan.spilled {
            let decision = plan.values[vreg.index()];
            let interval = liveness.intervals[vreg.index()];
            if decision.slot.is_some() {
                continue;
            }
            let is_param =
                code.blocks[interval.block as usize].insts.start == interval.start as usize;
            let early = u32::from(planted(Fault::SlotFreedEarly) && !is_param);
            self.expire(interval.start + early);
            // Sharing the slot of the parameter that it is passed to saves a copy on the edge.
            let liked = if let Hint::Param(param) = interval.hint {
                plan.values[param.index()].slot
            } else {
                None
            };
            let slot =
                liked.filter(|&slot| !self.is_busy(slot)).unwrap_or_else(|| self.lowest_free());
            self.occupy(slot, interval.end);
            plan.values[vreg.index()].slot = Some(slot);
        }
        for &operand in &plan.at_home {
            allocation.locations[operand] = plan.locate(Place::Home(code.operands[operand].vreg));
        }
        allocation.slots = plan.named_slots.max(self.busy.len() as u32);
    }

    fn is_busy(&self, slot: u32) -> bool {
        self.busy.get(slot as usize) == Some(&true)
    }

    fn occupy(&mut self, slot: u32, until: u32) {
        self.busy.resize(self.busy.len().max(slot as usize + 1), false);
        self.busy[slot as usize] = true;
        self.active.push(Reverse((until, slot)));
    }

    fn expire(&mut self, at: u32) {
        while let Some(&Reverse((_, slot))) =
            self.active.peek().filter(|Reverse((until, _))| *until <= at)
        {
            self.active.pop();
            self.busy[slot as usize] = false;
            self.freed.push(Reverse(slot));
        }
    }

    fn lowest_free(&mut self) -> u32 {
        while let Some(Reverse(slot)) = self.freed.pop() {
            if !self.is_busy(slot) {
                return slot;
            }
        }
        while self.is_busy(self.never_used) {
            self.never_used += 1;
        }
        self.never_used
    }
}
