//! Turns allocated instructions into bytes: frames, blocks, moves, exits and slow paths.

pub(crate) mod assembler;
mod conditional_call;
mod control;
mod description;
mod isa;
mod live_registers;
pub(crate) mod tables;

use crate::faults::{Fault, planted};
use crate::ir::{Descr, Type};
use crate::mir::{Location, Reg, Role};
use crate::select::{Kind, KindOf};
use assembler::{Assembler, Destination, JumpForm, Label};
use conditional_call::SlowCall;
pub(crate) use description::Description;
pub(crate) use isa::Emit;
use tables::{Emitted, Input, LabelTarget};

const PAGE: u32 = 4096;

/// Code that is kept out of line, behind the unit's blocks.
#[derive(Clone, Copy, Debug)]
enum Cold {
    Exit { site: u32 },
    Allocate { site: u32, result: Reg, size: Size, resume: Label },
    WriteBarrier { object: Reg, resume: Label },
    Call { plan: SlowCall, site: u32, resume: Label },
}

/// The bytes that an allocation takes.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Size {
    Known(i32),
    In(Reg),
}

/// Data behind the code.
#[derive(Clone, Debug)]
pub(crate) enum Datum {
    Float(u64),
    JumpTable(Vec<Label>),
}

/// Where the code of one instruction starts.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(not(feature = "inspect"), expect(dead_code))]
pub(crate) struct InstOffsets {
    pub inst: u32,
    /// That of the allocator's moves before it.
    pub moves: u32,
    pub own: u32,
}

/// Memory that one emission leaves to the next.
#[derive(Debug)]
pub(crate) struct Emitter<I: Emit> {
    asm: Assembler<I::Jump>,
    blocks: Vec<Label>,
    /// For each block, where a jump to it really goes. An edge with no moves is passed through.
    destinations: Vec<usize>,
    slow_calls: Vec<SlowCall>,
    cold: Vec<(Label, Cold)>,
    data: Vec<(Label, Datum)>,
    /// Before any jump has grown.
    inst_offsets: Vec<InstOffsets>,
}

pub(crate) struct Emission<'a, I: Emit> {
    pub asm: &'a mut Assembler<I::Jump>,
    blocks: &'a [Label],
    destinations: &'a [usize],
    slow_calls: &'a [SlowCall],
    cold: &'a mut Vec<(Label, Cold)>,
    data: &'a mut Vec<(Label, Datum)>,
    inst_offsets: &'a mut Vec<InstOffsets>,
    pub input: &'a Input<'a, I>,
    out: &'a mut Emitted,
    entry: Label,
    /// The distance from the frame's base down to the stack pointer.
    pub frame_size: u32,
    block: usize,
    inst: usize,
}

impl<I: Emit> Default for Emitter<I> {
    fn default() -> Self {
        Emitter {
            asm: Assembler::default(),
            blocks: Vec::new(),
            destinations: Vec::new(),
            slow_calls: Vec::new(),
            cold: Vec::new(),
            data: Vec::new(),
            inst_offsets: Vec::new(),
        }
    }
}

impl<I: Emit> Emitter<I> {
    pub fn emit(&mut self, input: &Input<'_, I>, out: &mut Emitted) {
        let code = &input.selected.code;
        self.asm.reset(input.options.jump_span);
        self.blocks.clear();
        self.blocks.extend(code.blocks.iter().map(|_| self.asm.new_label()));
        self.destinations.clear();
        self.destinations.extend((0..code.blocks.len()).map(|block| destination(input, block)));
        conditional_call::plan(input, &mut self.slow_calls);
        self.cold.clear();
        self.data.clear();
        self.inst_offsets.clear();
        out.clear();
        let Emitter { asm, blocks, destinations, slow_calls, cold, data, inst_offsets } = self;
        let entry = asm.here();
        let frame_size = frame_size(input, slow_calls);
        Emission {
            asm,
            blocks,
            destinations,
            slow_calls,
            cold,
            data,
            inst_offsets,
            input,
            out,
            entry,
            frame_size,
            block: 0,
            inst: 0,
        }
        .unit();
        asm.finish(&mut out.bytes, &mut out.relocations);
        out.map_offsets(asm.final_offsets());
    }

    /// One for each instruction that was emitted last.
    #[cfg(feature = "inspect")]
    pub fn inst_offsets(&self) -> Vec<InstOffsets> {
        let mut moved = self.asm.final_offsets();
        self.inst_offsets
            .iter()
            .map(|at| InstOffsets { inst: at.inst, moves: moved(at.moves), own: moved(at.own) })
            .collect()
    }
}

/// Where a jump to a block really goes.
fn destination<I: Emit>(input: &Input<'_, I>, index: usize) -> usize {
    let code = &input.selected.code;
    let block = &code.blocks[index];
    if index == 0 || !block.ops.is_empty() {
        return index;
    }
    let next_move = input.allocation.moves_from(block.insts.start).first();
    let has_moves = next_move.is_some_and(|step| (step.before as usize) < block.insts.end);
    if has_moves { index } else { code.succs(index)[0] }
}

fn frame_size<I: Emit>(input: &Input<'_, I>, slow_calls: &[SlowCall]) -> u32 {
    let stack_words = |kind: &KindOf<I>| {
        if let Kind::Call(call) = kind { u32::from(call.stack_words) } else { 0 }
    };
    let outgoing = 8 * input.selected.kinds.iter().map(stack_words).max().unwrap_or(0);
    let alignment = if planted(Fault::CallMisaligned) { 8 } else { 16 };
    let used = slow_calls.iter().map(SlowCall::slots).fold(input.allocation.slots, u32::max);
    let slots = used + u32::from(input.options.frame_padding);
    (8 + 8 * slots).next_multiple_of(16) + outgoing.next_multiple_of(alignment)
}

impl<I: Emit> Emission<'_, I> {
    fn unit(&mut self) {
        let code = &self.input.selected.code;
        let mut moves = &self.input.allocation.moves[..];
        self.prologue();
        for (index, block) in code.blocks.iter().enumerate() {
            if self.destinations[index] != index {
                continue;
            }
            self.block = index;
            self.start_block();
            let mut next_op = block.ops.start;
            for inst in block.insts.clone() {
                self.inst = inst;
                let past_origin = block.ops.end.min(code.insts[inst].origin as usize + 1);
                let offset = self.asm.offset();
                while next_op < past_origin {
                    self.out.op_offsets.push((next_op as u32, offset));
                    next_op += 1;
                }
                while let Some(step) = moves.first().filter(|step| step.before as usize == inst) {
                    I::copy(self, step.ty, step.to, step.from);
                    moves = &moves[1..];
                }
                if cfg!(feature = "inspect") {
                    let own = self.asm.offset();
                    self.inst_offsets.push(InstOffsets { inst: inst as u32, moves: offset, own });
                }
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
                    for case in cases {
                        self.asm.distance(Destination::Label(case), start);
                    }
                }
            }
        }
        self.out.frame_size = self.frame_size;
    }

    fn prologue(&mut self) {
        if self.input.parent_frame_size.is_none() {
            I::open_frame(self);
        }
        self.resize_frame(self.input.parent_frame_size.unwrap_or(0), self.frame_size);
    }

    fn resize_frame(&mut self, from: u32, to: u32) {
        if from != to {
            I::size_frame(self, to);
        }
        // Touch each new page in turn, so that the frame cannot step over the stack's guard page.
        // The steps count from the base, as the bottom of the old frame may never have been
        // touched.
        for depth in ((from + 1).next_multiple_of(PAGE)..=to).step_by(PAGE as usize) {
            I::probe(self, depth);
        }
    }

    fn start_block(&mut self) {
        let input = self.input;
        let block = &self.input.selected.code.blocks[self.block];
        if !(planted(Fault::PatchOverwritesLabel) && block.is_label) {
            self.asm.leave_patch_room();
        }
        self.asm.bind_without_room(self.blocks[self.block]);
        if block.is_label
            && let Descr::Label(id) = input.unit.ops[block.ops.start].descr
        {
            let params = input.selected.code.insts[block.insts.start].operand_range();
            let target = LabelTarget {
                address: self.asm.offset().into(),
                frame_size: self.frame_size,
                locations: input.allocation.locations[params].to_vec(),
            };
            self.out.labels.push((id, target));
        }
    }

    fn count_entry_or_label(&mut self) {
        let is_label = self.input.selected.code.blocks[self.block].is_label;
        if self.block != 0 && !is_label {
            return;
        }
        let label = self.out.labels.last().map(|(id, _)| *id).filter(|_| is_label);
        if let Some(counter) = (self.input.counter)(label) {
            I::count(self, counter);
        }
    }

    fn instruction(&mut self) {
        match self.input.selected.kinds[self.inst] {
            Kind::Target(inst) => I::instruction(self, inst),
            Kind::Params => self.count_entry_or_label(),
            Kind::Keep => {}
            Kind::Goto => self.goto(0),
            Kind::Branch(cond) => self.branch(cond),
            Kind::Switch(ty) => self.switch(ty),
            Kind::Jump(label) => self.jump_to_other_unit(label),
            Kind::Guard(cond) => self.guard(cond),
            Kind::Invalidation => self.invalidation_point(),
            Kind::Finish => {
                let site = self.new_site();
                self.leave_by_table(site);
            }
            Kind::Return => {
                let site = self.new_site();
                I::load_site(self, I::EXIT_SITE, site);
                I::close_frame_and_return(self);
            }
            Kind::Copy => I::copy(self, self.ty(1), self.location(1), self.location(0)),
            Kind::Set(cond) => I::set(self, cond, self.result()),
            Kind::Call(call) => self.call(call),
            Kind::CallLoop(id) => self.call_loop(id),
            Kind::Allocate(size) => {
                let site = self.new_site();
                let resume = self.asm.new_label();
                let result = self.result();
                let size = size.map_or_else(|| Size::In(self.reg(0)), Size::Known);
                let slow = self.out_of_line(Cold::Allocate { site, result, size, resume });
                I::bump(self, result, size, slow);
                self.asm.bind(resume);
            }
            Kind::WriteBarrier => {
                let object = self.reg(0);
                let resume = self.asm.new_label();
                let slow = self.out_of_line(Cold::WriteBarrier { object, resume });
                I::jump_if_barrier_is_due(self, object, slow);
                self.asm.bind(resume);
            }
            Kind::CopyBytes => I::copy_bytes(self),
            Kind::MatchClass(class) => I::match_class(self, self.reg(0), class),
            Kind::MatchSubclass(class) => I::match_subclass(self, self.reg(0), class),
        }
    }

    fn cold_path(&mut self, cold: Cold) {
        let shared = self.input.shared;
        let scratch = Location::Reg(I::SCRATCH);
        match cold {
            Cold::Exit { site } => {
                self.out.tables.sites[site as usize].stub = self.asm.offset();
                self.leave_by_table(site);
            }
            Cold::Allocate { site, result, size, resume } => {
                I::record_site(self, site);
                match size {
                    Size::Known(size) => I::constant(self, I::SCRATCH, size as u64),
                    Size::In(reg) => I::copy(self, Type::I64, scratch, Location::Reg(reg)),
                }
                I::call_near(self, Destination::Absolute(shared.allocate));
                I::copy(self, Type::I64, Location::Reg(result), scratch);
                self.asm.jump(I::Jump::ALWAYS, resume);
            }
            Cold::Call { plan, site, resume } => self.slow_call(plan, site, resume),
            Cold::WriteBarrier { object, resume } => {
                I::copy(self, Type::I64, scratch, Location::Reg(object));
                I::call_near(self, Destination::Absolute(shared.write_barrier));
                self.asm.jump(I::Jump::ALWAYS, resume);
            }
        }
    }

    fn leave_by_table(&mut self, site: u32) {
        I::load_site(self, I::SCRATCH, site);
        I::jump_out(self, self.input.shared.exit);
    }

    fn new_site(&mut self) -> u32 {
        self.out.add_site(self.input, self.inst)
    }

    fn out_of_line(&mut self, cold: Cold) -> Label {
        let label = self.asm.new_label();
        self.cold.push((label, cold));
        label
    }

    pub fn datum(&mut self, datum: Datum) -> Label {
        let label = self.asm.new_label();
        self.data.push((label, datum));
        label
    }

    /// Where an operand of the instruction being emitted is.
    pub fn location(&self, position: u8) -> Location {
        let first = self.input.selected.code.insts[self.inst].operands.start as usize;
        self.input.allocation.locations[first + usize::from(position)]
    }

    pub fn reg(&self, position: u8) -> Reg {
        self.location(position).reg().expect("the operand is in a register")
    }

    pub fn ty(&self, position: u8) -> Type {
        let code = &self.input.selected.code;
        code.ty(code.operands_of(self.inst)[usize::from(position)].vreg)
    }

    pub fn result(&self) -> Reg {
        let result = self.input.selected.code.insts[self.inst].own_operands().end - 1;
        self.input.allocation.locations[result].reg().expect("the result is in a register")
    }

    pub fn temp(&self) -> Reg {
        let operands = self.input.selected.code.operands_of(self.inst);
        let position = operands.iter().position(|operand| operand.role == Role::Temp);
        self.reg(position.expect("the instruction has a temp") as u8)
    }

    pub fn constant(&self, location: Location) -> Option<u64> {
        let Location::Const(vreg) = location else { return None };
        self.input.selected.code.vregs[vreg.index()].constant
    }

    pub fn keeps_flags(&self) -> bool {
        self.input.selected.code.insts[self.inst].keeps_flags
    }
}
