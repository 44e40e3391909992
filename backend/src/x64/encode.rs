//! Instruction encodings.

use super::Assembler;
use super::inst::{Alu, Cond, Count, Rounding, Shift, Sse};
use super::regs::{RBP, RSP};
use crate::emit::assembler::Destination;
use crate::faults::{Fault, planted};
use crate::ir::{Item, Type};
use crate::mir::Reg;

const REX_W: u8 = 0x48;
const LOCK: u8 = 0xf0;

/// A register or a memory operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Rm {
    Reg(Reg),
    Mem { base: Option<Reg>, index: Option<Reg>, shift: u8, disp: i32 },
    Rip(Destination),
}

impl Rm {
    pub fn at(base: Reg, disp: i32) -> Rm {
        Rm::Mem { base: Some(base), index: None, shift: 0, disp }
    }

    pub fn indexed(base: Reg, index: Reg, shift: u8) -> Rm {
        Rm::Mem { base: Some(base), index: Some(index), shift, disp: 0 }
    }

    /// The X and B bits of a REX prefix.
    fn extension(self) -> u8 {
        let high = |reg: Option<Reg>| reg.map_or(0, |reg| reg.number() >> 3);
        match self {
            Rm::Reg(reg) => high(Some(reg)),
            Rm::Mem { base, index, .. } => high(index) << 1 | high(base),
            Rm::Rip(_) => 0,
        }
    }
}

impl From<Reg> for Rm {
    fn from(reg: Reg) -> Rm {
        Rm::Reg(reg)
    }
}

/// All of an instruction but its operands.
#[derive(Clone, Copy, Debug, Default)]
struct Form {
    prefix: Option<u8>,
    wide: bool,
    /// A byte register above `bl` is named, which takes a REX prefix even if it is empty.
    needs_rex: bool,
    /// One byte, or `0f` and one byte.
    opcode: u16,
    immediate_size: u32,
}

fn int(ty: Type, opcode: u16) -> Form {
    Form { wide: ty.bits() == 64, opcode, ..Form::default() }
}

fn scalar(ty: Type, opcode: u8) -> Form {
    Form {
        prefix: Some(if ty.bits() == 64 { 0xf2 } else { 0xf3 }),
        opcode: 0x0f00 | u16::from(opcode),
        ..Form::default()
    }
}

/// A ModRM or a SIB byte.
fn pack(top: u8, middle: u8, low: u8) -> u8 {
    top << 6 | (middle & 7) << 3 | low & 7
}

fn is_high_byte_number(rm: Rm) -> bool {
    matches!(rm, Rm::Reg(reg) if reg.number() >= 4)
}

impl Assembler {
    /// `field` is a register's number or an opcode extension.
    #[inline(always)]
    fn encode(&mut self, form: Form, field: u8, rm: Rm) {
        let rex = u8::from(form.wide) << 3 | field >> 3 << 2 | rm.extension();
        let rex = (0x40 | u64::from(rex), u32::from(rex != 0 || form.needs_rex));
        let prefix = (form.prefix.unwrap_or(0).into(), form.prefix.is_some().into());
        let misordered =
            planted(Fault::RexBefore66) && form.prefix == Some(0x66) && form.opcode < 0x100;
        let [first, second] = if misordered { [rex, prefix] } else { [prefix, rex] };
        // Each byte is there once or not at all. Which are is hard to predict, so no branch asks.
        let mut bytes = u64::from(form.opcode as u8);
        let mut len = 1;
        for (byte, count) in [(0x0f, u32::from(form.opcode > 0xff)), second, first] {
            bytes = bytes << (8 * count) | (byte * u64::from(count));
            len += count;
        }
        match rm {
            Rm::Reg(reg) => {
                self.put_low(bytes | u64::from(pack(3, field, reg.number())) << (8 * len), len + 1)
            }
            _ => {
                self.put_low(bytes, len);
                self.modrm(field, rm, form.immediate_size);
            }
        }
    }

    fn modrm(&mut self, field: u8, rm: Rm, immediate_size: u32) {
        const SIB_FOLLOWS: u8 = 4;
        const NO_INDEX: u8 = 4;
        const NO_BASE: u8 = 5;

        match rm {
            Rm::Reg(reg) => self.byte(pack(3, field, reg.number())),
            Rm::Rip(target) => {
                self.byte(pack(0, field, NO_BASE));
                self.relative(target, immediate_size);
            }
            Rm::Mem { base: None, index, shift, disp } => {
                self.put(&[
                    pack(0, field, SIB_FOLLOWS),
                    pack(shift, index.map_or(NO_INDEX, Reg::number), NO_BASE),
                ]);
                self.put(&disp.to_le_bytes());
            }
            Rm::Mem { base: Some(base), index, shift, disp } => {
                // r12 and r13 share the special cases of rsp and rbp.
                let low = base.number() & if planted(Fault::BaseR12R13) { 15 } else { 7 };
                let mode = u8::from(disp != 0 || low == RBP.number())
                    + u8::from(i8::try_from(disp).is_err());
                let sib = pack(shift, index.map_or(NO_INDEX, Reg::number), base.number());
                let (head, len) = if index.is_some() || low == RSP.number() {
                    (u16::from_le_bytes([pack(mode, field, SIB_FOLLOWS), sib]), 2)
                } else {
                    (pack(mode, field, base.number()).into(), 1)
                };
                let disp_size = [0, 1, 4][usize::from(mode)];
                self.put_low(u64::from(head) | (disp as u64) << (8 * len), len + disp_size);
            }
        }
    }

    fn encode_with_immediate(&mut self, form: Form, field: u8, rm: Rm, value: i32, size: u32) {
        self.encode(Form { immediate_size: size, ..form }, field, rm);
        self.put_low(value as u64, size);
    }

    /// Picks between an opcode with a 32-bit immediate and its twin with 8 bits, two above it.
    fn encode_shortest(&mut self, ty: Type, opcode: u16, field: u8, rm: Rm, value: i32) {
        let (opcode, size) =
            if i8::try_from(value).is_ok() { (opcode + 2, 1) } else { (opcode, 4) };
        self.encode_with_immediate(int(ty, opcode), field, rm, value, size);
    }

    /// An opcode that holds its register in its low bits.
    fn encode_in_opcode(&mut self, wide: bool, opcode: u8, reg: Reg) {
        self.rex_for(wide, reg);
        self.byte(opcode | reg.number() & 7);
    }

    fn rex_for(&mut self, wide: bool, reg: Reg) {
        if wide || reg.number() >= 8 {
            self.byte(0x40 | u8::from(wide) << 3 | reg.number() >> 3);
        }
    }

    /// Copies the bits of a `ty` into a register of either class.
    pub fn copy(&mut self, ty: Type, to: Reg, from: Rm) {
        let across = |opcode: u16| Form { prefix: Some(0x66), ..int(ty, opcode) };
        match (to.is_float(), from) {
            (true, Rm::Reg(from)) if from.is_float() => {
                self.encode(int(Type::I32, 0x0f28), to.number(), from.into())
            }
            (true, Rm::Reg(_)) => self.encode(across(0x0f6e), to.number(), from),
            (true, _) => self.encode(scalar(ty, 0x10), to.number(), from),
            (false, Rm::Reg(from)) if from.is_float() => {
                self.encode(across(0x0f7e), from.number(), to.into())
            }
            (false, _) => self.encode(int(ty, 0x8b), to.number(), from),
        }
    }

    /// Reads an item and extends it to `ty`.
    pub fn load(&mut self, item: Item, ty: Type, to: Reg, from: Rm) {
        let form = match item {
            Item::I8 => Form { needs_rex: is_high_byte_number(from), ..int(ty, 0x0fbe) },
            Item::U8 => Form { needs_rex: is_high_byte_number(from), ..int(Type::I32, 0x0fb6) },
            Item::I16 => int(ty, 0x0fbf),
            Item::U16 => int(Type::I32, 0x0fb7),
            Item::I32 if ty == Type::I64 => int(ty, 0x63),
            Item::I32 | Item::U32 => int(Type::I32, 0x8b),
            Item::I64 | Item::Ref | Item::F32 | Item::F64 => {
                return self.copy(item.value_type(), to, from);
            }
        };
        self.encode(form, to.number(), from);
    }

    /// Writes the low `size` bytes of a register of either class.
    pub fn store(&mut self, size: u32, to: Rm, from: Reg) {
        let form = match size {
            _ if from.is_float() => scalar(if size == 8 { Type::F64 } else { Type::F32 }, 0x11),
            1 => Form {
                needs_rex: is_high_byte_number(from.into()) && !planted(Fault::ByteRegRex),
                ..int(Type::I32, 0x88)
            },
            _ => Form {
                prefix: (size == 2).then_some(0x66),
                wide: size == 8,
                opcode: 0x89,
                ..Form::default()
            },
        };
        self.encode(form, from.number(), to);
    }

    pub fn store_immediate(&mut self, size: u32, to: Rm, value: i32) {
        let opcode = if size == 1 { 0xc6 } else { 0xc7 };
        let form = Form {
            prefix: (size == 2).then_some(0x66),
            wide: size == 8,
            opcode,
            ..Form::default()
        };
        self.encode_with_immediate(form, 0, to, value, size.min(4));
    }

    /// Loads a constant by the shortest `mov`. The flags are kept.
    pub fn constant(&mut self, to: Reg, bits: u64) {
        if let (Err(_), Ok(negative)) = (u32::try_from(bits), i32::try_from(bits as i64)) {
            return self.store_immediate(8, to.into(), negative);
        }
        let wide = bits > u32::MAX.into();
        self.encode_in_opcode(wide, 0xb8, to);
        self.put(&bits.to_le_bytes()[..if wide { 8 } else { 4 }]);
    }

    pub fn lea(&mut self, ty: Type, to: Reg, address: Rm) {
        self.encode(int(ty, 0x8d), to.number(), address);
    }

    pub fn alu(&mut self, alu: Alu, ty: Type, to: Reg, from: Rm) {
        self.encode(int(ty, (alu as u16) << 3 | 3), to.number(), from);
    }

    pub fn alu_immediate(&mut self, alu: Alu, ty: Type, to: Rm, value: i32) {
        self.encode_shortest(ty, 0x81, alu as u8, to, value);
    }

    pub fn test(&mut self, ty: Type, left: Rm, right: Reg) {
        self.encode(int(ty, 0x85), right.number(), left);
    }

    pub fn test_immediate(&mut self, ty: Type, left: Rm, mask: i32) {
        self.encode_with_immediate(int(ty, 0xf7), 0, left, mask, 4);
    }

    pub fn test_byte(&mut self, memory: Rm, mask: u8) {
        self.encode_with_immediate(int(Type::I32, 0xf6), 0, memory, mask.into(), 1);
    }

    pub fn imul(&mut self, ty: Type, to: Reg, from: Rm) {
        self.encode(int(ty, 0x0faf), to.number(), from);
    }

    pub fn imul_immediate(&mut self, ty: Type, to: Reg, from: Rm, factor: i32) {
        self.encode_shortest(ty, 0x69, to.number(), from, factor);
    }

    pub fn unary(&mut self, unary: Unary, ty: Type, operand: Rm) {
        self.encode(int(ty, 0xf7), unary as u8, operand);
    }

    /// `cdq` or `cqo`.
    pub fn extend_dividend(&mut self, ty: Type) {
        if ty.bits() == 64 && !planted(Fault::CdqForCqo) {
            self.byte(REX_W);
        }
        self.byte(0x99);
    }

    /// Shifts by `count`, or by `cl` without one.
    pub fn shift(&mut self, shift: Shift, ty: Type, value: Reg, count: Option<u8>) {
        match count {
            Some(count) => self.encode_with_immediate(
                int(ty, 0xc1),
                shift as u8,
                value.into(),
                count.into(),
                1,
            ),
            None => self.encode(int(ty, 0xd3), shift as u8, value.into()),
        }
    }

    /// `shlx`, `shrx` or `sarx`.
    pub fn shift_free(&mut self, shift: Shift, ty: Type, to: Reg, value: Rm, count: Reg) {
        let implied_prefix = match shift {
            Shift::Shl => 1,
            Shift::Sar => 2,
            Shift::Shr => 3,
            Shift::Rol | Shift::Ror => unreachable!("BMI2 rotates only by an immediate"),
        };
        let extensions = to.number() >> 3 << 2 | value.extension();
        self.put(&[
            0xc4,
            !extensions << 5 | 2,
            u8::from(ty.bits() == 64) << 7 | (!count.number() & 15) << 3 | implied_prefix,
            0xf7,
        ]);
        self.modrm(to.number(), value, 0);
    }

    /// `shld` or `shrd`, by `count`, or by `cl` without one.
    pub fn double_shift(&mut self, left: bool, ty: Type, value: Reg, fill: Reg, count: Option<u8>) {
        let opcode = if left { 0x0fa4 } else { 0x0fac };
        self.encode(int(ty, opcode + u16::from(count.is_none())), fill.number(), value.into());
        if let Some(count) = count {
            self.byte(count);
        }
    }

    pub fn count_bits(&mut self, count: Count, ty: Type, to: Reg, from: Rm) {
        self.encode(
            Form { prefix: Some(0xf3), ..int(ty, 0x0f00 | count as u16) },
            to.number(),
            from,
        );
    }

    /// `bsr` or `bsf`.
    pub fn bit_scan(&mut self, highest: bool, ty: Type, to: Reg, from: Rm) {
        self.encode(int(ty, 0x0fbc + u16::from(highest)), to.number(), from);
    }

    pub fn byte_swap(&mut self, ty: Type, value: Reg) {
        self.rex_for(ty.bits() == 64, value);
        self.put(&[0x0f, 0xc8 | value.number() & 7]);
    }

    /// `xchg`, which needs no prefix to be atomic.
    pub fn exchange(&mut self, ty: Type, memory: Rm, value: Reg) {
        self.encode(int(ty, 0x87), value.number(), memory);
    }

    pub fn locked_exchange_and_add(&mut self, ty: Type, memory: Rm, value: Reg) {
        self.byte(LOCK);
        self.encode(int(ty, 0x0fc1), value.number(), memory);
    }

    pub fn locked_compare_exchange(&mut self, ty: Type, memory: Rm, new: Reg) {
        self.byte(LOCK);
        self.encode(int(ty, 0x0fb1), new.number(), memory);
    }

    pub fn locked_alu(&mut self, alu: Alu, ty: Type, memory: Rm, value: Reg) {
        self.byte(LOCK);
        self.encode(int(ty, (alu as u16) << 3 | 1), value.number(), memory);
    }

    pub fn set(&mut self, cond: Cond, to: Reg) {
        let needs_rex = is_high_byte_number(to.into());
        self.encode(Form { needs_rex, ..int(Type::I32, 0x0f90 | cond as u16) }, 0, to.into());
    }

    pub fn move_if(&mut self, cond: Cond, ty: Type, to: Reg, from: Rm) {
        self.encode(int(ty, 0x0f40 | cond as u16), to.number(), from);
    }

    pub fn sse(&mut self, sse: Sse, ty: Type, to: Reg, from: Rm) {
        let form = scalar(ty, sse as u8);
        self.encode(
            if matches!(sse, Sse::And | Sse::Or | Sse::Xor) {
                Form { prefix: None, ..form }
            } else {
                form
            },
            to.number(),
            from,
        );
    }

    /// `roundss` or `roundsd`.
    pub fn round(&mut self, rounding: Rounding, ty: Type, to: Reg, from: Reg) {
        const NEVER_INEXACT: u8 = 8;
        self.byte(0x66);
        let extensions = to.number() >> 3 << 2 | from.number() >> 3;
        if extensions != 0 {
            self.byte(0x40 | extensions);
        }
        self.put(&[0x0f, 0x3a, if ty == Type::F64 { 0x0b } else { 0x0a }]);
        self.put(&[pack(3, to.number(), from.number()), rounding as u8 | NEVER_INEXACT]);
    }

    pub fn ucomis(&mut self, ty: Type, left: Reg, right: Rm) {
        let prefix = (ty == Type::F64).then_some(0x66);
        self.encode(Form { prefix, ..scalar(ty, 0x2e) }, left.number(), right);
    }

    /// Between the float types, or between a float and a signed integer, which truncates.
    pub fn convert(&mut self, to_type: Type, from_type: Type, to: Reg, from: Rm) {
        let form = match (from_type.is_float(), to_type.is_float()) {
            (true, true) => scalar(from_type, 0x5a),
            (true, false) => Form { wide: to_type == Type::I64, ..scalar(from_type, 0x2c) },
            (false, _) => Form { wide: from_type == Type::I64, ..scalar(to_type, 0x2a) },
        };
        self.encode(form, to.number(), from);
    }

    pub fn push(&mut self, reg: Reg) {
        self.encode_in_opcode(false, 0x50, reg);
    }

    pub fn pop(&mut self, reg: Reg) {
        self.encode_in_opcode(false, 0x58, reg);
    }

    pub fn leave_and_return(&mut self) {
        self.put(&[0xc9, 0xc3]);
    }

    pub fn ret(&mut self) {
        self.byte(0xc3);
    }

    pub fn copy_bytes(&mut self) {
        self.put(&[0xf3, 0xa4]);
    }

    pub fn call(&mut self, target: Destination) {
        self.byte(0xe8);
        self.relative(target, 0);
    }

    pub fn call_indirect(&mut self, target: Rm) {
        self.encode(int(Type::I32, 0xff), 2, target);
    }

    pub fn jump_indirect(&mut self, target: Rm) {
        self.encode(int(Type::I32, 0xff), 4, target);
    }

    /// A jump with a 32-bit reach that never shrinks, so that it can be patched.
    pub fn jump_far(&mut self, cond: Option<Cond>, target: Destination) {
        match cond {
            Some(cond) => self.put(&[0x0f, 0x80 | cond as u8]),
            None => self.byte(0xe9),
        }
        self.relative(target, 0);
    }
}

/// The values are the extensions of opcode `f7`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Unary {
    Not = 2,
    Neg = 3,
    Mul = 4,
    Imul = 5,
    Div = 6,
    Idiv = 7,
}

#[cfg(test)]
mod tests;
