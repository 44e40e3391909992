//! Emits frames, moves, jumps and the short sequences that every target has.

mod instruction;
mod sequences;

use super::encode::Rm;
use super::inst::{Alu, Cond, Inst};
use super::jump::Jump;
use super::regs::{RAX, RBP, RDX, RSP, SCRATCH};
use super::{X64, abi};
use crate::context;
use crate::emit::assembler::{Destination, Label};
use crate::emit::{Datum, Emit, Size};
use crate::faults::{Fault, planted};
use crate::ir::layout::{FLAGS_OFFSET, NEEDS_BARRIER};
use crate::ir::{Abi, Item, Type};
use crate::mir::{Location, Reg};

type Emission<'a> = crate::emit::Emission<'a, X64>;

impl Emission<'_> {
    fn context(&self, offset: u64) -> Rm {
        Rm::Rip(Destination::Absolute(self.input.shared.context + offset))
    }

    #[inline]
    fn rm(&mut self, location: Location) -> Rm {
        match location {
            Location::Reg(reg) => Rm::Reg(reg),
            Location::Slot(slot) => Rm::at(RBP, context::frame_slot(slot)),
            Location::Outgoing(word) => Rm::at(RSP, 8 * word as i32),
            Location::Const(_) => {
                let bits = self.constant(location).expect("it is a constant");
                Rm::Rip(Destination::Label(self.datum(Datum::Float(bits))))
            }
            Location::None => unreachable!("an operand that is used has a location"),
        }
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

    fn exit_jump(&mut self, cond: Option<Cond>, stub: Label) {
        self.asm.leave_patch_room();
        self.asm.jump_far(cond, Destination::Label(stub));
        self.note_exit_jump();
    }

    /// Calls `jump` with each hardware condition whose jump makes up `cond`.
    fn jump_by_parts(&mut self, cond: Cond, mut jump: impl FnMut(&mut Self, Cond)) {
        match cond {
            Cond::FloatNe => {
                jump(self, Cond::Ne);
                jump(self, Cond::P);
            }
            Cond::FloatEq => {
                let unordered = self.asm.new_label();
                self.asm.jump(Some(Cond::P), unordered);
                jump(self, Cond::E);
                self.asm.bind(unordered);
            }
            _ => jump(self, cond),
        }
    }
}

impl Emit for X64 {
    type Jump = Jump;

    const JUMP_SIZE: u32 = 5;
    const SCRATCH: Reg = SCRATCH;
    const EXIT_SITE: Reg = RDX;

    fn instruction(this: &mut Emission<'_>, inst: Inst) {
        this.target_instruction(inst);
    }

    fn copy(this: &mut Emission<'_>, ty: Type, to: Location, from: Location) {
        let Location::Reg(reg) = to else {
            let memory = this.rm(to);
            let from = from.reg().expect("a store is from a register");
            return this.asm.store(ty.bits() / 8, memory, from);
        };
        match this.constant(from).filter(|_| !reg.is_float()) {
            Some(0) if !this.keeps_flags() => this.asm.alu(Alu::Xor, Type::I32, reg, reg.into()),
            Some(bits) => this.asm.constant(reg, bits),
            None if from == to => {}
            None => {
                let is_narrow_reload = from.is_memory() && ty == Type::I32 && !reg.is_float();
                let from = this.rm(from);
                if planted(Fault::ReloadSignExtends) && is_narrow_reload {
                    return this.asm.load(Item::I32, Type::I64, reg, from);
                }
                this.asm.copy(ty, reg, from);
            }
        }
    }

    fn constant(this: &mut Emission<'_>, to: Reg, bits: u64) {
        this.asm.constant(to, bits);
    }

    fn set(this: &mut Emission<'_>, cond: Cond, result: Reg) {
        let (first, parity) = match cond {
            Cond::FloatEq => (Cond::E, Some((Cond::Np, Alu::And))),
            Cond::FloatNe => (Cond::Ne, Some((Cond::P, Alu::Or))),
            _ => (cond, None),
        };
        this.asm.set(first, result);
        if let Some((second, combine)) = parity {
            this.asm.set(second, SCRATCH);
            this.asm.alu(combine, Type::I32, result, SCRATCH.into());
        }
        this.asm.load(Item::U8, Type::I64, result, result.into());
    }

    fn open_frame(this: &mut Emission<'_>) {
        this.asm.push(RBP);
        this.asm.copy(Type::I64, RBP, RSP.into());
    }

    fn size_frame(this: &mut Emission<'_>, size: u32) {
        this.asm.lea(Type::I64, RSP, Rm::at(RBP, -(size as i32)));
    }

    fn probe(this: &mut Emission<'_>, depth: u32) {
        this.asm.test(Type::I32, Rm::at(RBP, -(depth as i32)), SCRATCH);
    }

    fn close_frame_and_return(this: &mut Emission<'_>) {
        this.asm.leave_and_return();
    }

    fn jump_if(this: &mut Emission<'_>, cond: Cond, to: Label) {
        this.jump_by_parts(cond, |this, part| this.asm.jump(Some(part), to));
    }

    fn exit_if(this: &mut Emission<'_>, cond: Option<Cond>, stub: Label) {
        match cond {
            Some(cond) => this.jump_by_parts(cond, |this, part| this.exit_jump(Some(part), stub)),
            None => this.exit_jump(None, stub),
        }
    }

    fn jump_out(this: &mut Emission<'_>, address: u64) {
        this.asm.jump_far(None, Destination::Absolute(address));
    }

    fn call_near(this: &mut Emission<'_>, callee: Destination) {
        this.asm.call(callee);
    }

    fn allow_for_variadic(this: &mut Emission<'_>, abi: Abi, float_registers: u8) {
        match abi {
            // AL counts the float registers.
            Abi::SysV if float_registers == 0 => this.asm.alu(Alu::Xor, Type::I32, RAX, RAX.into()),
            Abi::SysV => this.asm.constant(RAX, float_registers.count_ones().into()),
            // Each float is in the integer register of its position too.
            Abi::Win64 => {
                let convention = abi::convention(abi);
                for (position, &int) in convention.ints.iter().enumerate() {
                    if float_registers >> position & 1 != 0 {
                        this.asm.copy(Type::F64, int, convention.floats[position].into());
                    }
                }
            }
            Abi::CalleePops => {}
        }
    }

    fn call_far(this: &mut Emission<'_>, address: u64, popped_words: u8) {
        this.asm.store(8, this.context(context::FRAME), RBP);
        this.asm.constant(SCRATCH, address);
        this.asm.call_indirect(SCRATCH.into());
        if popped_words != 0 {
            this.asm.alu_immediate(Alu::Sub, Type::I64, RSP.into(), 8 * i32::from(popped_words));
        }
    }

    fn load_site(this: &mut Emission<'_>, to: Reg, site: u32) {
        this.asm.constant(to, site.into());
        this.asm.number_site();
    }

    fn record_site(this: &mut Emission<'_>, site: u32) {
        this.asm.store_immediate(8, Rm::at(RBP, context::FRAME_SITE), site as i32);
        this.asm.number_site();
    }

    fn count(this: &mut Emission<'_>, offset: u64) {
        this.asm.alu_immediate(Alu::Add, Type::I64, this.context(offset), 1);
    }

    fn compare_key(this: &mut Emission<'_>, ty: Type, value: Reg, key: i64) {
        this.with_key(Alu::Cmp, ty, value, key);
    }

    fn jump_table(
        this: &mut Emission<'_>,
        ty: Type,
        lowest: i64,
        entries: Vec<Label>,
        default: Label,
    ) {
        let temp = this.temp();
        this.asm.copy(ty, temp, this.reg(0).into());
        this.with_key(Alu::Sub, ty, temp, lowest);
        this.asm.alu_immediate(Alu::Cmp, ty, temp.into(), entries.len() as i32);
        this.asm.jump(Some(Cond::Ae), default);
        let table = this.datum(Datum::JumpTable(entries));
        this.asm.lea(Type::I64, SCRATCH, Rm::Rip(Destination::Label(table)));
        this.asm.load(Item::I32, Type::I64, temp, Rm::indexed(SCRATCH, temp, 2));
        this.asm.alu(Alu::Add, Type::I64, temp, SCRATCH.into());
        this.asm.jump_indirect(temp.into());
    }

    fn bump(this: &mut Emission<'_>, result: Reg, size: Size, slow: Label) {
        let top = this.context(context::NURSERY_TOP);
        let limit = this.context(context::NURSERY_LIMIT);
        let end = match size {
            Size::Known(size) => Rm::at(SCRATCH, size),
            Size::In(reg) => Rm::indexed(SCRATCH, reg, 0),
        };
        this.asm.copy(Type::I64, SCRATCH, top);
        this.asm.lea(Type::I64, SCRATCH, end);
        this.asm.alu(Alu::Cmp, Type::I64, SCRATCH, limit);
        this.asm.jump(Some(Cond::A), slow);
        this.asm.copy(Type::I64, result, top);
        this.asm.store(8, top, SCRATCH);
    }

    fn jump_if_barrier_is_due(this: &mut Emission<'_>, object: Reg, slow: Label) {
        this.asm.test_byte(Rm::at(object, FLAGS_OFFSET as i32), NEEDS_BARRIER);
        this.asm.jump(Some(Cond::Ne), slow);
    }

    fn match_class(this: &mut Emission<'_>, object: Reg, class: u32) {
        let done = this.asm.new_label();
        // Null is below 1, which also leaves "not equal" in the flags.
        this.asm.alu_immediate(Alu::Cmp, Type::I64, object.into(), 1);
        this.asm.jump(Some(Cond::B), done);
        this.asm.alu_immediate(Alu::Cmp, Type::I32, Rm::at(object, 0), class as i32);
        this.asm.bind(done);
    }

    fn match_subclass(this: &mut Emission<'_>, object: Reg, class: u32) {
        let current = this.temp();
        let done = this.asm.new_label();
        this.asm.copy(Type::I32, current, Rm::at(object, 0));
        this.asm.lea(Type::I64, SCRATCH, Rm::Rip(Destination::Absolute(this.input.shared.parents)));
        let again = this.asm.here();
        this.asm.alu_immediate(Alu::Cmp, Type::I32, current.into(), class as i32);
        this.asm.jump(Some(Cond::Be), done);
        this.asm.copy(Type::I32, current, Rm::indexed(SCRATCH, current, 2));
        this.asm.jump(None, again);
        this.asm.bind(done);
    }

    fn copy_bytes(this: &mut Emission<'_>) {
        this.asm.copy_bytes();
    }
}
