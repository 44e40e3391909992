//! One interval for each virtual register, with its next uses and a hint.
//!
//! An interval runs from the definition to the last use, and on to the end of every loop that
//! holds that use and not the definition. A loop here is any span that a backward edge closes,
//! which makes the rule hold for irreducible graphs too.

use std::hint::select_unpredictable;

use crate::mir::{Code, Location, Operand, Policy, Reg, RegSet, Role, Safepoint, VReg};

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

/// What an instruction asks for, beyond registers of the allocator's choice.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Demands {
    /// The registers that it destroys or must define, and those that it must read.
    pub written: RegSet,
    pub read: RegSet,
    pub names_a_place: bool,
    pub overwrites_first: bool,
    pub has_temp: bool,
}

impl Demands {
    fn note(&mut self, fixed: Location, role: Role) {
        self.names_a_place = true;
        let named =
            if matches!(role, Role::Def | Role::Temp) { &mut self.written } else { &mut self.read };
        if let Some(reg) = fixed.reg() {
            named.insert(reg);
        }
    }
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
    /// For each operand that is read and is no exit's, the next use after it.
    pub use_after: Vec<u32>,
    pub demands: Vec<Demands>,
    /// The instructions that are calls, last first.
    pub calls: Vec<u32>,
    loops: Vec<BlockLoops>,
    open: Vec<u32>,
}

impl Liveness {
    pub fn compute(&mut self, code: &Code) {
        let unseen = Interval {
            start: 0,
            end: 0,
            block: 0,
            next_use: NEVER,
            hint: Hint::None,
            last_block: 0,
            wraps: false,
        };
        self.intervals.clear();
        self.intervals.resize(code.vregs.len(), unseen);
        self.use_after.resize(code.operands.len(), NEVER);
        self.demands.resize(code.insts.len(), Demands::default());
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
        select_unpredictable(
            (interval.next_use == NEVER) & interval.wraps,
            interval.end + 1,
            interval.next_use,
        )
    }

    /// Nests the spans of backward edges, growing those that overlap.
    fn find_loops(&mut self, code: &Code) {
        self.loops.clear();
        self.loops.resize(code.blocks.len(), BlockLoops::default());
        for block in 0..code.blocks.len() {
            for &succ in code.succs(block).iter().filter(|&&succ| succ <= block) {
                self.loops[succ].last = Some(block as u32);
            }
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
            while let Some(&header) = self.open.last()
                && self.loops[header as usize].last < Some(block as u32)
            {
                self.open.pop();
            }
            self.loops[block].outer = self.open.last().copied();
            if self.loops[block].last.is_some() {
                self.open.push(block as u32);
            }
        }
    }

    /// Operands are visited last first. So of two uses of one value, the one that the scan reads
    /// last has the next use.
    fn visit(&mut self, code: &Code, block: usize, inst: usize) {
        let at = inst as u32;
        let info = &code.insts[inst];
        if info.safepoint == Safepoint::Slots {
            self.calls.push(at);
        }
        for operand in &code.operands[info.state_operands()] {
            if let Some(interval) = self.intervals.get_mut(operand.vreg.index()) {
                interval.reach(at, block);
            }
        }
        let mut demands = Demands { written: info.clobbers, ..Demands::default() };
        let own = info.own_operands();
        let mut inherited = Hint::None;
        let operands =
            code.operands[own.clone()].iter().zip(&mut self.use_after[own]).enumerate().rev();
        for (position, (&Operand { vreg, role, policy }, use_after)) in operands {
            let Some(interval) = self.intervals.get_mut(vreg.index()) else { continue };
            if let Policy::Fixed(location) = policy {
                demands.note(location, role);
            }
            if role == Role::Def {
                demands.overwrites_first = policy == Policy::SameAsFirst;
                interval.begin(at, block, &self.loops, code);
                inherited = interval.hint;
            } else if role == Role::Temp {
                demands.has_temp = true;
            } else {
                interval.reach(at, block);
                *use_after = interval.next_use;
                match policy {
                    Policy::Edge => {
                        interval.hint =
                            Hint::Param(code.params(code.succs(block)[0])[position].vreg)
                    }
                    Policy::Fixed(Location::Reg(reg)) => {
                        interval.hint = Hint::Reg(reg);
                        interval.next_use = at;
                    }
                    Policy::Recorded | Policy::Slot => {}
                    _ => {
                        interval.next_use = at;
                        // The result likes the register of a first operand that dies here.
                        interval.hint = select_unpredictable(
                            (position == 0) & (interval.end == at),
                            inherited,
                            interval.hint,
                        );
                    }
                }
            }
        }
        self.demands[inst] = demands;
    }
}

impl Interval {
    fn reach(&mut self, at: u32, block: usize) {
        self.last_block = self.last_block.max(block as u32);
        self.end = self.end.max(at);
    }

    fn begin(&mut self, at: u32, block: usize, loops: &[BlockLoops], code: &Code) {
        self.start = at;
        self.block = block as u32;
        self.end = self.end.max(at);
        let last = loops[self.last_block as usize];
        let mut header = last.last.map(|_| self.last_block).or(last.outer);
        while let Some(around) =
            header.filter(|&around| around > self.block).map(|around| loops[around as usize])
        {
            let last_block = around.last.expect("a header has a loop");
            self.end = code.blocks[last_block as usize].insts.end as u32 - 1;
            self.wraps = self.next_use != NEVER;
            header = around.outer;
        }
    }
}
