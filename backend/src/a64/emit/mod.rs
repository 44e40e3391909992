//! Emits frames, moves, jumps and the short sequences that every target has.

mod atomic;
mod instruction;

use super::A64;
use super::encode::{Half, Mode, Transfer};
use super::inst::{Alu, Cond, Inst, Otherwise, Shift};
use super::jump::Jump;
use super::regs::{CONTEXT, FRAME, SCRATCH, SP, TEMP, ZERO, x};
use crate::context;
use crate::emit::assembler::{Destination, JumpForm, Label};
use crate::emit::{Emit, Size};
use crate::faults::{Fault, planted};
use crate::ir::layout::{FLAGS_OFFSET, NEEDS_BARRIER};
use crate::ir::{Abi, Type};
use crate::mir::{Location, Reg};
use crate::select::{Condition, Isa};

type Emission<'a> = crate::emit::Emission<'a, A64>;

impl Emission<'_> {
    fn context_word(&mut self, transfer: Transfer, reg: Reg, offset: u64) {
        self.asm.transfer_word(transfer, reg, CONTEXT, offset as i64);
    }

    /// Offsets below a base reach 256 bytes and those above it far more, so deep slots count from
    /// the stack pointer.
    fn in_frame(&mut self, transfer: Transfer, size: u32, reg: Reg, location: Location) {
        let below_base = match location {
            Location::Slot(slot) => i64::from(context::frame_slot(slot)),
            Location::Outgoing(word) => i64::from(8 * word) - i64::from(self.frame_size),
            _ => unreachable!("the location is in the frame"),
        };
        let above_bottom = below_base + i64::from(self.frame_size);
        let near = self
            .asm
            .near(size, FRAME, below_base)
            .or_else(|| self.asm.near(size, SP, above_bottom));
        let spare = if planted(Fault::FarSlotScratch) { SCRATCH } else { TEMP };
        let mode = near.unwrap_or_else(|| self.asm.offset_through(spare, size, FRAME, below_base));
        self.asm.transfer(transfer, size, reg, mode);
    }

    fn jump_on(&self, cond: Cond) -> Jump {
        match cond {
            Cond::Zero | Cond::NonZero | Cond::BitClear(_) | Cond::BitSet(_) => {
                Jump::on_register(cond, self.ty(0), self.reg(0))
            }
            _ => Jump::on_flags(cond),
        }
    }

    fn load_class(&mut self, to: Reg, object: Reg) {
        self.asm.transfer(Transfer::Load, 4, to, Mode::Scaled(object, 0));
    }
}

impl Emit for A64 {
    type Jump = Jump;

    const JUMP_SIZE: u32 = 4;
    const SCRATCH: Reg = SCRATCH;
    const EXIT_SITE: Reg = x(1);

    fn instruction(this: &mut Emission<'_>, inst: Inst) {
        this.target_instruction(inst);
    }

    fn copy(this: &mut Emission<'_>, ty: Type, to: Location, from: Location) {
        match (to, from, this.constant(from)) {
            _ if to == from => {}
            (Location::Reg(to), _, Some(bits)) if to.is_float() => {
                this.asm.constant(TEMP, bits);
                this.asm.copy(ty, to, TEMP);
            }
            (Location::Reg(to), _, Some(bits)) => this.asm.constant(to, bits),
            (Location::Reg(to), Location::Reg(from), _) => this.asm.copy(ty, to, from),
            (Location::Reg(to), ..) => this.in_frame(Transfer::Load, ty.bits() / 8, to, from),
            _ => {
                let from = from.reg().expect("a store is from a register");
                this.in_frame(Transfer::Store, ty.bits() / 8, from, to);
            }
        }
    }

    fn constant(this: &mut Emission<'_>, to: Reg, bits: u64) {
        this.asm.constant(to, bits);
    }

    fn set(this: &mut Emission<'_>, cond: Cond, result: Reg) {
        this.asm.select(cond.negated(), Type::I64, result, ZERO, (Otherwise::Increment, ZERO));
    }

    fn open_frame(this: &mut Emission<'_>) {
        this.asm.open_frame();
    }

    fn size_frame(this: &mut Emission<'_>, size: u32) {
        this.asm.alu_constant(Alu::Sub, Type::I64, SP, FRAME, size.into());
    }

    fn probe(this: &mut Emission<'_>, depth: u32) {
        this.asm.transfer_word(Transfer::Load, TEMP, FRAME, -i64::from(depth));
    }

    fn close_frame_and_return(this: &mut Emission<'_>) {
        this.asm.close_frame_and_return();
    }

    fn jump_if(this: &mut Emission<'_>, cond: Cond, to: Label) {
        this.asm.jump(this.jump_on(cond), to);
    }

    fn exit_if(this: &mut Emission<'_>, cond: Option<Cond>, stub: Label) {
        this.asm.leave_patch_room();
        this.asm.jump(cond.map_or(Jump::ALWAYS, |cond| this.jump_on(cond)), stub);
        this.note_exit_jump();
    }

    fn jump_out(this: &mut Emission<'_>, address: u64) {
        this.asm.jump_to_address(Jump::ALWAYS, address);
    }

    fn call_near(this: &mut Emission<'_>, callee: Destination) {
        match callee {
            Destination::Label(label) => this.asm.jump_unpadded(Jump::CALL, label),
            Destination::Absolute(address) => this.asm.jump_to_address(Jump::CALL, address),
        }
    }

    /// On Linux, a variadic callee takes its arguments like any other.
    fn allow_for_variadic(_: &mut Emission<'_>, _: Abi, _: u8) {}

    fn call_far(this: &mut Emission<'_>, address: u64, popped_words: u8) {
        this.context_word(Transfer::Store, FRAME, context::FRAME);
        this.asm.constant(SCRATCH, address);
        this.asm.call_indirect(SCRATCH);
        // The callee keeps the stack aligned as it pops.
        if popped_words != 0 {
            let popped = 16 * i64::from(popped_words.div_ceil(2));
            this.asm.alu_immediate(Alu::Sub, Type::I64, SP, SP, popped);
        }
    }

    fn load_site(this: &mut Emission<'_>, to: Reg, site: u32) {
        this.asm.half(Half::Movz, Type::I32, to, 0, site as u16);
        this.asm.half(Half::Movk, Type::I32, to, 1, (site >> 16) as u16);
        this.asm.number_site();
    }

    fn record_site(this: &mut Emission<'_>, site: u32) {
        A64::load_site(this, SCRATCH, site);
        this.asm.transfer_word(Transfer::Store, SCRATCH, FRAME, context::FRAME_SITE.into());
    }

    fn count(this: &mut Emission<'_>, offset: u64) {
        let counter = this.asm.offset_through(TEMP, 8, CONTEXT, offset as i64);
        this.asm.transfer(Transfer::Load, 8, SCRATCH, counter);
        this.asm.alu_immediate(Alu::Add, Type::I64, SCRATCH, SCRATCH, 1);
        this.asm.transfer(Transfer::Store, 8, SCRATCH, counter);
    }

    fn compare_key(this: &mut Emission<'_>, ty: Type, value: Reg, key: i64) {
        this.asm.compare_constant(ty, value, key);
    }

    /// The table is a row of branches.
    fn jump_table(
        this: &mut Emission<'_>,
        ty: Type,
        lowest: i64,
        entries: Vec<Label>,
        default: Label,
    ) {
        let position = this.temp();
        this.asm.alu_constant(Alu::Sub, ty, position, this.reg(0), lowest);
        this.asm.compare_constant(ty, position, entries.len() as i64);
        A64::jump_if(this, Cond::Hs, default);
        this.asm.address_ahead(TEMP, 3);
        this.asm.alu_shifted(Alu::Add, Type::I64, TEMP, TEMP, (position, Shift::Lsl, 2));
        this.asm.jump_indirect(TEMP);
        for entry in entries {
            this.asm.jump_unpadded(Jump::ALWAYS, entry);
        }
    }

    fn bump(this: &mut Emission<'_>, result: Reg, size: Size, slow: Label) {
        this.context_word(Transfer::Load, SCRATCH, context::NURSERY_TOP);
        match size {
            Size::Known(size) => {
                this.asm.alu_constant(Alu::Add, Type::I64, SCRATCH, SCRATCH, size.into())
            }
            Size::In(size) => this.asm.alu(Alu::Add, Type::I64, SCRATCH, SCRATCH, size),
        }
        this.context_word(Transfer::Load, TEMP, context::NURSERY_LIMIT);
        this.asm.alu(Alu::Subs, Type::I64, ZERO, SCRATCH, TEMP);
        A64::jump_if(this, Cond::Hi, slow);
        this.context_word(Transfer::Load, result, context::NURSERY_TOP);
        this.context_word(Transfer::Store, SCRATCH, context::NURSERY_TOP);
    }

    fn jump_if_barrier_is_due(this: &mut Emission<'_>, object: Reg, slow: Label) {
        this.asm.transfer(Transfer::Load, 1, TEMP, Mode::Scaled(object, FLAGS_OFFSET));
        let is_due = Cond::BitSet(NEEDS_BARRIER.ilog2() as u8);
        this.asm.jump(Jump::on_register(is_due, Type::I32, TEMP), slow);
    }

    fn match_class(this: &mut Emission<'_>, object: Reg, class: u32) {
        let done = this.asm.new_label();
        // Null is below 1, which also leaves "not equal" in the flags.
        this.asm.compare_constant(Type::I64, object, 1);
        A64::jump_if(this, Cond::Lo, done);
        this.load_class(SCRATCH, object);
        this.asm.compare_constant(Type::I32, SCRATCH, class.into());
        this.asm.bind(done);
    }

    fn match_subclass(this: &mut Emission<'_>, object: Reg, class: u32) {
        let current = this.temp();
        let done = this.asm.new_label();
        let shared = this.input.shared;
        this.load_class(current, object);
        let parents = (shared.parents - shared.context) as i64;
        this.asm.alu_constant(Alu::Add, Type::I64, SCRATCH, CONTEXT, parents);
        let again = this.asm.here();
        this.asm.compare_constant(Type::I32, current, class.into());
        A64::jump_if(this, Cond::Ls, done);
        let parent = Mode::Indexed { base: SCRATCH, index: current, scaled: true };
        this.asm.transfer(Transfer::Load, 4, current, parent);
        this.asm.jump(Jump::ALWAYS, again);
        this.asm.bind(done);
    }

    fn copy_bytes(this: &mut Emission<'_>) {
        let [from, to, count] = A64::COPY_REGISTERS;
        for size in [8, 1] {
            let again = this.asm.here();
            let done = this.asm.new_label();
            this.asm.compare_constant(Type::I64, count, size.into());
            A64::jump_if(this, Cond::Lo, done);
            this.asm.transfer(Transfer::Load, size, SCRATCH, Mode::Advancing(from));
            this.asm.transfer(Transfer::Store, size, SCRATCH, Mode::Advancing(to));
            this.asm.alu_immediate(Alu::Sub, Type::I64, count, count, size.into());
            this.asm.jump(Jump::ALWAYS, again);
            this.asm.bind(done);
        }
    }
}
