//! Turns allocated instructions into bytes: frames, blocks, moves, exits and slow paths.

mod control;
mod instruction;

use super::X64;
use super::assembler::{Assembler, Label, Target};
use super::encode::Rm;
use super::inst::{Alu, Op};
use super::regs::{RBP, RDX, RSP, SCRATCH};
use crate::faults::Fault;
use crate::ir::{Descr, Item, Type};
use crate::mir::{Location, Move, Reg, take_moves};
use crate::runtime::context;
use crate::runtime::unit::{Emitted, Input, LabelTarget};
use crate::select::Kind;

/// The size of the jump that invalidation writes.
const JUMP_SIZE: u32 = 5;

/// A jump at address `from` to `to`.
pub(crate) fn jump_bytes(from: u64, to: u64) -> [u8; JUMP_SIZE as usize] {
    let [a, b, c, d] = (to.wrapping_sub(from + u64::from(JUMP_SIZE)) as u32).to_le_bytes();
    [0xe9, a, b, c, d]
}

/// Code that is kept out of line, behind the unit's blocks.
#[derive(Clone, Copy, Debug)]
enum Cold {
    Exit { site: u32 },
    Allocate { site: u32, result: Reg, size: Result<i32, Reg>, resume: Label },
    WriteBarrier { object: Reg, resume: Label },
}

/// Data behind the code.
#[derive(Clone, Debug)]
enum Datum {
    Float(u64),
    JumpTable(Vec<Label>),
}

/// Memory that one emission leaves to the next.
#[derive(Debug, Default)]
pub(crate) struct Emitter {
    asm: Assembler,
    blocks: Vec<Label>,
    /// For each block, where a jump to it really goes. An edge with no moves is passed through.
    destinations: Vec<usize>,
    cold: Vec<(Label, Cold)>,
    data: Vec<(Label, Datum)>,
}

struct Emission<'a> {
    asm: &'a mut Assembler,
    blocks: &'a [Label],
    destinations: &'a [usize],
    cold: &'a mut Vec<(Label, Cold)>,
    data: &'a mut Vec<(Label, Datum)>,
    input: &'a Input<'a, X64>,
    out: &'a mut Emitted,
    entry: Label,
    frame_size: u32,
    block: usize,
    inst: usize,
}

impl Emitter {
    pub fn emit(&mut self, input: &Input<'_, X64>, out: &mut Emitted) {
        let code = &input.selected.code;
        self.asm.reset(input.options.jump_span, input.options.faults);
        self.blocks.clear();
        self.blocks.extend(code.blocks.iter().map(|_| self.asm.new_label()));
        self.destinations.clear();
        self.destinations.extend(code.blocks.iter().enumerate().map(|(index, block)| {
            let has_moves = || {
                input
                    .allocation
                    .moves_from(block.insts.start)
                    .first()
                    .is_some_and(|step| (step.before as usize) < block.insts.end)
            };
            if index != 0 && block.ops.is_empty() && !has_moves() { code.succs(index)[0] } else { index }
        }));
        self.cold.clear();
        self.data.clear();
        out.clear();
        let Emitter { asm, blocks, destinations, cold, data } = self;
        let entry = asm.here();
        let frame_size = frame_size(input);
        Emission { asm, blocks, destinations, cold, data, input, out, entry, frame_size, block: 0, inst: 0 }.unit();
        asm.finish(&mut out.bytes, &mut out.relocations);
        out.map_offsets(|offset| asm.final_offset(offset));
    }
}

/// The distance from `rbp` down to `rsp`.
fn frame_size(input: &Input<'_, X64>) -> u32 {
    let stack_words = |kind: &Kind<super::inst::Inst>| match kind {
        Kind::Target(super::inst::Inst { op: Op::Call { stack_words, .. }, .. }) => u32::from(*stack_words),
        _ => 0,
    };
    let outgoing = 8 * input.selected.kinds.iter().map(stack_words).max().unwrap_or(0);
    let outgoing =
        if input.options.faults.has(Fault::CallMisaligned) { outgoing } else { outgoing.next_multiple_of(16) };
    (8 + 8 * input.allocation.slots).next_multiple_of(16) + outgoing
}

impl Emission<'_> {
    fn unit(&mut self) {
        let code = &self.input.selected.code;
        let mut moves = &self.input.allocation.moves[..];
        self.prologue();
        for (index, block) in code.blocks.iter().enumerate().filter(|&(index, _)| self.destinations[index] == index) {
            self.block = index;
            self.start_block();
            let mut ops = block.ops.clone().peekable();
            for inst in block.insts.clone() {
                self.inst = inst;
                let (origin, offset) = (code.insts[inst].origin as usize, self.asm.offset());
                self.out
                    .op_offsets
                    .extend(std::iter::from_fn(|| ops.next_if(|&op| op <= origin)).map(|op| (op as u32, offset)));
                take_moves(&mut moves, inst).iter().for_each(|step| self.allocator_move(step));
                self.out.inst_offsets.push((inst as u32, offset, self.asm.offset()));
                self.instruction();
            }
        }
        self.asm.leave_patch_room();
        self.out.hot_size = self.asm.offset();
        for index in 0..self.cold.len() {
            let (label, cold) = self.cold[index];
            self.asm.bind(label);
            self.cold_path(cold);
        }
        self.out.code_size = self.asm.offset();
        for (label, datum) in self.data.drain(..) {
            self.asm.bind(label);
            let start = self.asm.offset();
            match datum {
                Datum::Float(bits) => self.asm.put(&bits.to_le_bytes()),
                Datum::JumpTable(cases) => {
                    cases.into_iter().for_each(|case| self.asm.distance(Target::Label(case), start))
                }
            }
        }
        self.out.frame_size = self.frame_size;
    }

    fn prologue(&mut self) {
        if self.input.parent_frame_size.is_none() {
            self.asm.push(RBP);
            self.asm.copy(Type::I64, RBP, RSP.into());
        }
        self.resize_frame(self.input.parent_frame_size.unwrap_or(0), self.frame_size);
    }

    fn resize_frame(&mut self, from: u32, to: u32) {
        if from != to {
            self.asm.lea(Type::I64, RSP, Rm::at(RBP, -(to as i32)));
        }
        // Touch each new page in turn, so that the frame cannot step over the stack's guard page. The
        // steps count from `rbp`, as the bottom of the old frame may never have been touched.
        for depth in ((from + 1).next_multiple_of(4096)..=to).step_by(4096) {
            self.asm.test(Type::I32, Rm::at(RBP, -(depth as i32)), SCRATCH);
        }
    }

    fn start_block(&mut self) {
        let (input, block) = (self.input, &self.input.selected.code.blocks[self.block]);
        if block.is_label && self.asm.faults.has(Fault::PatchOverwritesLabel) {
            self.asm.bind_without_room(self.blocks[self.block]);
        } else {
            self.asm.bind(self.blocks[self.block]);
        }
        if let (true, Some(&Descr::Label(id))) =
            (block.is_label, input.unit.ops.get(block.ops.start).map(|op| &op.descr))
        {
            let locations =
                input.allocation.locations[input.selected.code.insts[block.insts.start].operand_range()].to_vec();
            self.out
                .labels
                .push((id, LabelTarget { address: self.asm.offset().into(), frame_size: self.frame_size, locations }));
        }
    }

    fn count_entry_or_label(&mut self) {
        let is_label = self.input.selected.code.blocks[self.block].is_label;
        let label = self.out.labels.last().map(|label| label.0).filter(|_| is_label);
        if let Some(counter) = (self.block == 0 || is_label).then(|| (self.input.counter)(label)).flatten() {
            self.asm.alu_immediate(Alu::Add, Type::I64, Rm::Rip(Target::Absolute(counter)), 1);
        }
    }

    fn context(&self, offset: u64) -> Rm {
        Rm::Rip(Target::Absolute(self.input.shared.context + offset))
    }

    fn rm(&mut self, location: Location) -> Rm {
        match location {
            Location::Reg(reg) => Rm::Reg(reg),
            Location::Slot(slot) => Rm::at(RBP, context::frame_slot(slot)),
            Location::Outgoing(word) => Rm::at(RSP, 8 * word as i32),
            Location::Const(_) => {
                Rm::Rip(Target::Label(self.datum(Datum::Float(self.constant(location).expect("it is a constant")))))
            }
            Location::None => unreachable!("an operand that is used has a location"),
        }
    }

    fn constant(&self, location: Location) -> Option<u64> {
        let Location::Const(vreg) = location else { return None };
        self.input.selected.code.vregs[vreg.index()].constant
    }

    fn datum(&mut self, datum: Datum) -> Label {
        let label = self.asm.new_label();
        self.data.push((label, datum));
        label
    }

    fn out_of_line(&mut self, cold: Cold) -> Label {
        let label = self.asm.new_label();
        self.cold.push((label, cold));
        label
    }

    fn keeps_flags(&self) -> bool {
        self.input.selected.code.insts[self.inst].keeps_flags
    }

    fn allocator_move(&mut self, &Move { from, to, ty, .. }: &Move) {
        match (self.rm(to), from) {
            (Rm::Reg(to), Location::Slot(_))
                if ty == Type::I32 && !to.is_float() && self.asm.faults.has(Fault::ReloadSignExtends) =>
            {
                let from = self.rm(from);
                self.asm.load(Item::I32, Type::I64, to, from);
            }
            (Rm::Reg(to), _) => self.copy(ty, to, from),
            (memory, _) => self.asm.store(ty.bits() / 8, memory, from.reg().expect("a store is from a register")),
        }
    }

    fn copy(&mut self, ty: Type, to: Reg, from: Location) {
        match self.constant(from).filter(|_| !to.is_float()) {
            Some(0) if !self.keeps_flags() => self.asm.alu(Alu::Xor, Type::I32, to, to.into()),
            Some(bits) => self.asm.constant(to, bits),
            None if from == Location::Reg(to) => {}
            None => {
                let from = self.rm(from);
                self.asm.copy(ty, to, from);
            }
        }
    }

    /// Puts the number of a site in `reg`.
    fn load_site(&mut self, reg: Reg, site: u32) {
        self.asm.constant(reg, site.into());
        self.asm.number_site();
    }

    /// Tells the runtime where this frame is stopped, and clears its forced flag.
    fn record_site(&mut self, site: u32) {
        self.asm.store_immediate(8, Rm::at(RBP, context::FRAME_SITE), site as i32);
        self.asm.number_site();
    }

    fn leave_directly(&mut self) {
        let site = self.out.add_site(self.input, self.inst);
        self.load_site(RDX, site);
        self.asm.leave_and_return();
    }

    fn leave_by_table(&mut self, site: u32) {
        self.load_site(SCRATCH, site);
        self.asm.jump_far(None, Target::Absolute(self.input.shared.exit));
    }

    fn cold_path(&mut self, cold: Cold) {
        let shared = self.input.shared;
        match cold {
            Cold::Exit { site } => {
                self.out.tables.sites[site as usize].stub = self.asm.offset();
                self.leave_by_table(site);
            }
            Cold::Allocate { site, result, size, resume } => {
                self.record_site(site);
                match size {
                    Ok(size) => self.asm.constant(SCRATCH, size as u64),
                    Err(reg) => self.asm.copy(Type::I64, SCRATCH, reg.into()),
                }
                self.asm.call(Target::Absolute(shared.allocate));
                self.asm.copy(Type::I64, result, SCRATCH.into());
                self.asm.jump(None, resume);
            }
            Cold::WriteBarrier { object, resume } => {
                self.asm.copy(Type::I64, SCRATCH, object.into());
                self.asm.call(Target::Absolute(shared.write_barrier));
                self.asm.jump(None, resume);
            }
        }
    }
}
