//! Encodings of loads and stores, and the choice of their addressing modes.

use super::field;
use crate::a64::Assembler;
use crate::a64::inst::{Alu, Shift};
use crate::a64::regs::{FRAME, LINK, SP, TEMP, ZERO};
use crate::faults::{Fault, planted};
use crate::ir::Type;
use crate::mir::Reg;

/// The values are the hardware's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Transfer {
    Store = 0,
    Load = 1,
    /// Extends to 64 bits.
    LoadSigned = 2,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mode {
    /// An offset of up to 4,095 times the size of the access.
    Scaled(Reg, u32),
    /// An offset of -256 to 255 bytes.
    Unscaled(Reg, i32),
    /// The index counts bytes, or if `scaled` accesses.
    Indexed { base: Reg, index: Reg, scaled: bool },
    /// Steps the base past what was accessed.
    Advancing(Reg),
}

impl Assembler {
    /// The mode that reaches `base + offset` on its own.
    pub fn near(&self, size: u32, base: Reg, offset: i64) -> Option<Mode> {
        let steps = offset / i64::from(size);
        let is_multiple = offset % i64::from(size) == 0;
        let is_in_range = offset >= 0 && steps < 4096;
        match offset {
            _ if is_in_range && is_multiple => Some(Mode::Scaled(base, steps as u32)),
            -256..256 => Some(Mode::Unscaled(base, offset as i32)),
            _ if planted(Fault::OffsetNotMultiple) && is_in_range => {
                Some(Mode::Scaled(base, steps as u32))
            }
            _ => None,
        }
    }

    /// A mode for `base + offset`. A far offset is built in `spare`.
    pub fn offset_through(&mut self, spare: Reg, size: u32, base: Reg, offset: i64) -> Mode {
        self.near(size, base, offset).unwrap_or_else(|| {
            self.constant(spare, offset as u64);
            Mode::Indexed { base, index: spare, scaled: false }
        })
    }

    /// A mode for `base + (index << shift) + offset`. What none can hold is added up in [`TEMP`].
    pub fn mode(
        &mut self,
        size: u32,
        base: Option<Reg>,
        index: Option<(Reg, u8)>,
        offset: i64,
    ) -> Mode {
        let shifted = index.map(|(index, shift)| (index, Shift::Lsl, shift));
        match (base, shifted) {
            (Some(base), None) => self.offset_through(TEMP, size, base, offset),
            (Some(base), Some((index, _, shift)))
                if offset == 0 && (shift == 0 || 1 << shift == size) =>
            {
                Mode::Indexed { base, index, scaled: shift != 0 }
            }
            (_, Some(shifted)) if self.near(size, TEMP, offset).is_some() => {
                self.alu_shifted(Alu::Add, Type::I64, TEMP, base.unwrap_or(ZERO), shifted);
                self.offset_through(TEMP, size, TEMP, offset)
            }
            _ => {
                self.constant(TEMP, offset as u64);
                if let Some(shifted) = shifted {
                    self.alu_shifted(Alu::Add, Type::I64, TEMP, TEMP, shifted);
                }
                base.map_or(Mode::Scaled(TEMP, 0), |base| Mode::Indexed {
                    base,
                    index: TEMP,
                    scaled: false,
                })
            }
        }
    }

    /// Moves `size` bytes to or from a register of either class.
    pub fn transfer(&mut self, transfer: Transfer, size: u32, reg: Reg, mode: Mode) {
        let (base, form) = match mode {
            Mode::Scaled(base, steps) => (base, 0x100_0000 | steps << 10),
            Mode::Unscaled(base, offset) => (base, (offset as u32 & 0x1ff) << 12),
            Mode::Indexed { base, index, scaled } => {
                (base, 0x20_6800 | field(index, 16) | u32::from(scaled) << 12)
            }
            Mode::Advancing(base) => (base, 0x400 | size << 12),
        };
        let opcode = 0x3800_0000
            | size.ilog2() << 30
            | u32::from(reg.is_float()) << 26
            | (transfer as u32) << 22;
        self.two(opcode | form, reg, base);
    }

    /// `ldaxr`.
    pub fn load_exclusive(&mut self, ty: Type, to: Reg, pointer: Reg) {
        self.two(0x885f_fc00 | (ty.bits() / 64) << 30, to, pointer);
    }

    /// `stlxr`, which leaves 0 in `status` if it has stored.
    pub fn store_exclusive(&mut self, ty: Type, status: Reg, value: Reg, pointer: Reg) {
        self.three(0x8800_fc00 | (ty.bits() / 64) << 30, value, pointer, status);
    }

    /// Moves a 64-bit word at any offset.
    pub fn transfer_word(&mut self, transfer: Transfer, reg: Reg, base: Reg, offset: i64) {
        let mode = self.offset_through(TEMP, 8, base, offset);
        self.transfer(transfer, 8, reg, mode);
    }

    fn pair(
        &mut self,
        indexing: u32,
        transfer: Transfer,
        [first, second]: [Reg; 2],
        base: Reg,
        offset: i32,
    ) {
        let class = if first.is_float() { 0x6c00_0000 } else { 0xa800_0000 };
        let fields = indexing << 23
            | (transfer as u32) << 22
            | ((offset / 8) as u32 & 0x7f) << 15
            | field(second, 10);
        self.two(class | fields, first, base);
    }

    /// `stp` or `ldp` of two 64-bit registers of one class, at an offset of -512 to 504.
    pub fn transfer_pair(&mut self, transfer: Transfer, regs: [Reg; 2], base: Reg, offset: i32) {
        self.pair(2, transfer, regs, base, offset);
    }

    pub fn push_frame_and_link(&mut self) {
        self.pair(3, Transfer::Store, [FRAME, LINK], SP, -16);
    }

    pub fn pop_frame_and_link(&mut self) {
        self.pair(1, Transfer::Load, [FRAME, LINK], SP, 16);
    }

    pub fn open_frame(&mut self) {
        self.push_frame_and_link();
        self.alu_immediate(Alu::Add, Type::I64, FRAME, SP, 0);
    }

    pub fn close_frame_and_return(&mut self) {
        self.alu_immediate(Alu::Add, Type::I64, SP, FRAME, 0);
        self.pop_frame_and_link();
        self.ret();
    }
}
