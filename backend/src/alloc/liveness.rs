//! One interval for each virtual register, with its next uses and a hint.
//!
//! An interval runs from the definition to the last use, and on to the end of every loop that
//! holds that use and not the definition. A loop here is any span that a backward edge closes,
//! which makes the rule hold for irreducible graphs too.

use crate::mir::{Code, Location, Policy, Reg, Role, Safepoint, VReg};

/// The next use of a value that will not need a register again.
pub(super) const NEVER: u32 = u32::MAX;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Hint {
    None,
    Reg(Reg),
    /// The value is passed to this block parameter.
    Param(VReg),
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Interval {
    pub start: u32,
    /// The last instruction at which the value is live; `start` if nothing reads it.
    pub end: u32,
    pub block: u32,
    /// The next instruction that wants the value in a register. The scan advances it.
    pub next_use: u32,
    pub hint: Hint,
    last_block: u32,
    /// The value is wanted again on the next iteration of a loop.
    wraps: bool,
}

#[derive(Clone, Copy, Debug, Default)]
struct BlockLoops {
    /// For a loop header, the loop's last block.
    last: Option<u32>,
    /// The header of the innermost loop around the block, itself left out.
    outer: Option<u32>,
}

#[derive(Debug, Default)]
pub(super) struct Liveness {
    pub intervals: Vec<Interval>,
    /// For each operand that is read, the next use after it.
    pub use_after: Vec<u32>,
    /// The instructions that are calls, last first.
    pub calls: Vec<u32>,
    loops: Vec<BlockLoops>,
    open: Vec<u32>,
}

impl Liveness {
    pub fn compute(&mut self, code: &Code) {
        let unseen =
            Interval { start: 0, end: 0, block: 0, next_use: NEVER, hint: Hint::None, last_block: 0, wraps: false };
        self.intervals.clear();
        self.intervals.resize(code.vregs.len(), unseen);
        self.use_after.clear();
        self.use_after.resize(code.operands.len(), NEVER);
        self.calls.clear();
        self.find_loops(code);
        for (index, block) in code.blocks.iter().enumerate().rev() {
            for inst in block.insts.clone().rev() {
                self.visit(code, index, inst);
            }
        }
    }

    /// The last instruction of the loop that `block` heads.
    pub fn loop_end(&self, code: &Code, block: usize) -> Option<u32> {
        self.loops[block].last.map(|last| code.blocks[last as usize].insts.end as u32 - 1)
    }

    /// How soon `vreg` wants a register again.
    pub fn urgency(&self, vreg: VReg) -> u32 {
        let interval = &self.intervals[vreg.index()];
        if interval.next_use == NEVER && interval.wraps { interval.end + 1 } else { interval.next_use }
    }

    /// Nests the spans of backward edges, growing those that overlap.
    fn find_loops(&mut self, code: &Code) {
        self.loops.clear();
        self.loops.resize(code.blocks.len(), BlockLoops::default());
        for block in 0..code.blocks.len() {
            code.succs(block)
                .iter()
                .filter(|&&succ| succ <= block)
                .for_each(|&succ| self.loops[succ].last = Some(block as u32));
        }
        self.open.clear();
        for header in (0..code.blocks.len()).rev() {
            let Some(mut last) = self.loops[header].last else { continue };
            while let Some(inner) = self.open.pop_if(|inner| *inner <= last) {
                last = last.max(self.loops[inner as usize].last.unwrap_or(0));
            }
            self.loops[header].last = Some(last);
            self.open.push(header as u32);
        }
        self.open.clear();
        for block in 0..code.blocks.len() {
            while self.open.pop_if(|header| self.loops[*header as usize].last < Some(block as u32)).is_some() {}
            self.loops[block].outer = self.open.last().copied();
            self.open.extend(self.loops[block].last.map(|_| block as u32));
        }
    }

    fn visit(&mut self, code: &Code, block: usize, inst: usize) {
        let at = inst as u32;
        if code.insts[inst].safepoint == Safepoint::Slots {
            self.calls.push(at);
        }
        let range = code.insts[inst].operand_range();
        let mut inherited = Hint::None;
        for (position, operand) in code.operands[range.clone()].iter().enumerate().rev() {
            if operand.role == Role::Def {
                self.define(code, operand.vreg, block as u32, at);
                inherited = self.intervals[operand.vreg.index()].hint;
            } else if operand.is_read() {
                let interval = &mut self.intervals[operand.vreg.index()];
                if interval.end == 0 {
                    (interval.end, interval.last_block) = (at, block as u32);
                }
                self.use_after[range.start + position] = interval.next_use;
                match operand.policy {
                    Policy::Fixed(Location::Reg(reg)) => interval.hint = Hint::Reg(reg),
                    Policy::Edge => interval.hint = Hint::Param(code.params(code.succs(block)[0])[position].vreg),
                    // The result likes the register of a first operand that dies here.
                    _ if position == 0 && interval.end == at => interval.hint = inherited,
                    _ => {}
                }
            }
        }
        for operand in code.operands[range].iter().filter(|operand| operand.is_read()) {
            if matches!(operand.policy, Policy::Any | Policy::Register | Policy::Fixed(_)) {
                self.intervals[operand.vreg.index()].next_use = at;
            }
        }
    }

    fn define(&mut self, code: &Code, vreg: VReg, block: u32, at: u32) {
        let mut interval = Interval { start: at, block, ..self.intervals[vreg.index()] };
        interval.end = interval.end.max(at);
        let last = interval.last_block as usize;
        let mut header = if self.loops[last].last.is_some() { Some(last as u32) } else { self.loops[last].outer };
        while let Some(around) = header.filter(|&around| around > block) {
            interval.end = self.loop_end(code, around as usize).expect("a header has a loop");
            interval.wraps = interval.next_use != NEVER;
            header = self.loops[around as usize].outer;
        }
        self.intervals[vreg.index()] = interval;
    }
}
