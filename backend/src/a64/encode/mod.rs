//! Encodings of the instructions that work on registers.

mod memory;
#[cfg(test)]
mod tests;

use super::Assembler;
use super::immediate::{self, Bitmask};
use super::inst::{Alu, Bits, Cond, Float, Otherwise, Shift};
use super::jump::Jump;
use super::regs::{TEMP, ZERO};
use crate::faults::{Fault, planted};
use crate::ir::{Item, Type};
use crate::mir::Reg;
pub(super) use memory::{Mode, Transfer};

/// The values are the encodings.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Product {
    Madd = 0x1b00_0000,
    Msub = 0x1b00_8000,
    /// Of two 32-bit registers, in 64 bits.
    SignedLong = 0x1b20_0000,
    UnsignedLong = 0x1ba0_0000,
    SignedHigh = 0x1b40_0000,
    UnsignedHigh = 0x1bc0_0000,
}

/// How a sum widens its last register. The values are the hardware's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Widening {
    Whole = 3,
    SignedWord = 6,
}

/// The values are the encodings.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Half {
    /// Sets the other halves to ones, and takes this one inverted.
    Movn = 0x1280_0000,
    Movz = 0x5280_0000,
    Movk = 0x7280_0000,
}

fn wide(ty: Type) -> u32 {
    (ty.bits() / 64) << 31
}

fn scalar(ty: Type) -> u32 {
    0x1e20_0000 | (ty.bits() / 64) << 22
}

/// The bits that tell a sum from a difference or one logical op from another, in every form.
fn operation(alu: Alu) -> u32 {
    (alu as u32) << 16 & 0x6000_0000
}

/// A conversion to an integer truncates and saturates.
fn conversion(to: Type, from: Type) -> u32 {
    match (from.is_float(), to.is_float()) {
        (true, true) => scalar(from) | 0x2_4000 | (to.bits() / 64) << 15,
        (true, false) => scalar(from) | wide(to) | 0x18_0000,
        (false, _) => scalar(to) | wide(from) | 0x2_0000,
    }
}

fn field(reg: Reg, at: u32) -> u32 {
    u32::from(reg.number()) << at
}

impl Assembler {
    fn word(&mut self, word: u32) {
        self.put(&word.to_le_bytes());
    }

    fn two(&mut self, opcode: u32, to: Reg, from: Reg) {
        self.word(opcode | field(from, 5) | field(to, 0));
    }

    fn three(&mut self, opcode: u32, to: Reg, left: Reg, right: Reg) {
        self.two(opcode | field(right, 16), to, left);
    }

    pub fn alu(&mut self, alu: Alu, ty: Type, to: Reg, left: Reg, right: Reg) {
        self.alu_shifted(alu, ty, to, left, (right, Shift::Lsl, 0));
    }

    pub fn alu_shifted(
        &mut self,
        alu: Alu,
        ty: Type,
        to: Reg,
        left: Reg,
        (right, shift, count): (Reg, Shift, u8),
    ) {
        let shifted = (shift as u32) << 22 | u32::from(count) << 10;
        self.three((alu as u32) << 16 | wide(ty) | shifted, to, left, right);
    }

    /// A 64-bit sum, in which register 31 is the stack pointer.
    pub fn alu_widened(&mut self, alu: Alu, to: Reg, left: Reg, right: Reg, widening: Widening) {
        self.three(0x8b20_0000 | operation(alu) | (widening as u32) << 13, to, left, right);
    }

    /// `value` must fit the instruction.
    pub fn alu_immediate(&mut self, alu: Alu, ty: Type, to: Reg, left: Reg, value: i64) {
        let encoded = if alu.is_logical() {
            Bitmask::of(ty, value as u64).map(|mut mask| {
                if planted(Fault::BitmaskRotation) && mask.wraps() && left != ZERO {
                    mask = mask.unrotated();
                }
                0x1200_0000 | mask.field() << 10
            })
        } else {
            immediate::arithmetic(value).map(|field| 0x1100_0000 | field << 10)
        };
        self.two(encoded.expect("the immediate fits") | operation(alu) | wide(ty), to, left);
    }

    /// A sum with any constant. One that does not fit is built in [`TEMP`].
    pub fn alu_constant(&mut self, alu: Alu, ty: Type, to: Reg, left: Reg, value: i64) {
        if let Some((alu, value)) = immediate::fitted(alu, ty, value) {
            return self.alu_immediate(alu, ty, to, left, value);
        }
        self.constant(TEMP, value as u64 & ty.mask());
        match ty {
            Type::I32 => self.alu(alu, ty, to, left, TEMP),
            _ => self.alu_widened(alu, to, left, TEMP, Widening::Whole),
        }
    }

    pub fn compare_constant(&mut self, ty: Type, left: Reg, value: i64) {
        self.alu_constant(Alu::Subs, ty, ZERO, left, value);
    }

    /// `ccmn`: if `cond` holds, sets the flags as adding `addend` to `left` does, and else to
    /// `flags`.
    pub fn add_for_flags_if(&mut self, cond: Cond, left: Reg, addend: u32, flags: u32) {
        self.word(0xba40_0800 | addend << 16 | cond.number() << 12 | field(left, 5) | flags);
    }

    pub fn half(&mut self, half: Half, ty: Type, to: Reg, position: u32, bits: u16) {
        self.word(half as u32 | wide(ty) | position << 21 | u32::from(bits) << 5 | field(to, 0));
    }

    /// Loads a constant in the fewest instructions. The flags are kept.
    pub fn constant(&mut self, to: Reg, bits: u64) {
        let ty = if bits >> 32 == 0 { Type::I32 } else { Type::I64 };
        let halves_other_than = |filler: u16| {
            let halves = (0..ty.bits() / 16)
                .map(move |position| (position, (bits >> (16 * position)) as u16));
            halves.filter(move |&(_, half)| half != filler)
        };
        let filler =
            if halves_other_than(!0).count() < halves_other_than(0).count() { !0 } else { 0 };
        if halves_other_than(filler).count() > 1 && Bitmask::of(ty, bits).is_some() {
            return self.alu_immediate(Alu::Orr, ty, to, ZERO, bits as i64);
        }
        let mut halves = halves_other_than(filler);
        let (position, first) = halves.next().unwrap_or((0, filler));
        let start = if filler == 0 { Half::Movz } else { Half::Movn };
        self.half(start, ty, to, position, first ^ filler);
        for (position, half) in halves {
            self.half(Half::Movk, ty, to, position, half);
        }
    }

    /// Copies the bits of a `ty` between registers of either class.
    pub fn copy(&mut self, ty: Type, to: Reg, from: Reg) {
        match (to.is_float(), from.is_float()) {
            (false, false) => self.alu(Alu::Orr, ty, to, ZERO, from),
            (true, true) => self.two(scalar(ty) | 0x4000, to, from),
            (false, true) => self.two(scalar(ty) | wide(ty) | 0x6_0000, to, from),
            (true, false) => self.two(scalar(ty) | wide(ty) | 0x7_0000, to, from),
        }
    }

    /// `sbfm` or `ubfm`.
    fn bitfield(&mut self, signed: bool, ty: Type, to: Reg, from: Reg, rotation: u32, top: u32) {
        let opcode = if signed { 0x1300_0000 } else { 0x5300_0000 };
        self.two(opcode | wide(ty) | wide(ty) >> 9 | rotation << 16 | top << 10, to, from);
    }

    /// `ubfx`.
    pub fn extract(&mut self, to: Reg, from: Reg, lowest: u32, width: u32) {
        self.bitfield(false, Type::I64, to, from, lowest, lowest + width - 1);
    }

    pub fn extend(&mut self, item: Item, ty: Type, to: Reg, from: Reg) {
        let ty = if item.is_signed() { ty } else { Type::I32 };
        let width = 8 * item.size();
        if width == ty.bits() {
            self.copy(ty, to, from);
        } else {
            self.bitfield(item.is_signed(), ty, to, from, 0, width - 1);
        }
    }

    pub fn shift_immediate(&mut self, shift: Shift, ty: Type, to: Reg, from: Reg, count: u32) {
        let top = ty.bits() - 1;
        match shift {
            Shift::Lsl => {
                self.bitfield(false, ty, to, from, count.wrapping_neg() & top, top - count)
            }
            Shift::Ror => self.extract_from_pair(ty, to, from, from, count),
            _ => self.bitfield(shift == Shift::Asr, ty, to, from, count, top),
        }
    }

    pub fn shift(&mut self, shift: Shift, ty: Type, to: Reg, from: Reg, count: Reg) {
        self.three(0x1ac0_2000 | wide(ty) | (shift as u32) << 10, to, from, count);
    }

    /// `extr`.
    pub fn extract_from_pair(&mut self, ty: Type, to: Reg, high: Reg, low: Reg, lowest: u32) {
        self.three(0x1380_0000 | wide(ty) | wide(ty) >> 9 | lowest << 10, to, high, low);
    }

    pub fn bits(&mut self, bits: Bits, ty: Type, to: Reg, from: Reg) {
        let opcode = match bits {
            Bits::Rbit => 0,
            Bits::Rev => 2 + ty.bits() / 64,
            Bits::Clz => 4,
        };
        self.two(0x5ac0_0000 | wide(ty) | opcode << 10, to, from);
    }

    /// `cnt` and `addv`: replaces the low 64 bits of a vector register by how many of them are set.
    pub fn count_ones(&mut self, vector: Reg) {
        self.two(0x0e20_5800, vector, vector);
        self.two(0x0e31_b800, vector, vector);
    }

    pub fn divide(&mut self, signed: bool, ty: Type, to: Reg, dividend: Reg, divisor: Reg) {
        self.three(0x1ac0_0800 | wide(ty) | u32::from(signed) << 10, to, dividend, divisor);
    }

    pub fn multiply(
        &mut self,
        product: Product,
        ty: Type,
        to: Reg,
        [left, right, addend]: [Reg; 3],
    ) {
        self.three(product as u32 | wide(ty) | field(addend, 10), to, left, right);
    }

    /// For a float type it is `fcsel`, which can only keep its second operand.
    pub fn select(
        &mut self,
        cond: Cond,
        ty: Type,
        to: Reg,
        then: Reg,
        (otherwise, other): (Otherwise, Reg),
    ) {
        let opcode = if ty.is_float() { scalar(ty) | 0xc00 } else { otherwise as u32 | wide(ty) };
        self.three(opcode | cond.number() << 12, to, then, other);
    }

    /// An op of one operand has no `right`.
    pub fn float(&mut self, float: Float, ty: Type, to: Reg, left: Reg, right: Option<Reg>) {
        let drops_nan = planted(Fault::FminnmForFmin) && matches!(float, Float::Min | Float::Max);
        let opcode = float as u32 | u32::from(drops_nan) << 13;
        self.two(scalar(ty) | opcode | right.map_or(0, |right| field(right, 16)), to, left);
    }

    pub fn fmadd(&mut self, ty: Type, to: Reg, [left, right, addend]: [Reg; 3]) {
        self.three(0x1f00_0000 | (ty.bits() / 64) << 22 | field(addend, 10), to, left, right);
    }

    /// Compares with `right`, or with 0.0 without one.
    pub fn fcmp(&mut self, ty: Type, left: Reg, right: Option<Reg>) {
        self.word(scalar(ty) | 0x2000 | field(left, 5) | right.map_or(8, |right| field(right, 16)));
    }

    /// Between the float types, or between a float and a signed integer.
    pub fn convert(&mut self, to_type: Type, from_type: Type, to: Reg, from: Reg) {
        self.two(conversion(to_type, from_type), to, from);
    }

    /// Between a float and an unsigned integer.
    pub fn convert_unsigned(&mut self, to_type: Type, from_type: Type, to: Reg, from: Reg) {
        self.two(conversion(to_type, from_type) | 0x1_0000, to, from);
    }

    /// `adr`: the address so many instructions on from this one.
    pub fn address_ahead(&mut self, to: Reg, instructions: u32) {
        self.word(0x1000_0000 | instructions << 5 | field(to, 0));
    }

    /// A `b` or a `bl` within the code space.
    pub fn jump_to_address(&mut self, jump: Jump, address: u64) {
        self.word(jump.0);
        self.aim_at(address);
    }

    pub fn jump_indirect(&mut self, target: Reg) {
        self.word(0xd61f_0000 | field(target, 5));
    }

    pub fn call_indirect(&mut self, target: Reg) {
        self.word(0xd63f_0000 | field(target, 5));
    }

    pub fn ret(&mut self) {
        self.word(0xd65f_03c0);
    }
}
