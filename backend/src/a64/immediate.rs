//! The constants that fit into instructions.

use super::inst::Alu;
use crate::ir::Type;

/// The field of a sum: twelve bits, and above them a bit that shifts them left by twelve.
pub(super) fn arithmetic(value: i64) -> Option<u32> {
    match value {
        0..4096 => Some(value as u32),
        _ if value & !0xff_f000 == 0 => Some(1 << 12 | (value >> 12) as u32),
        _ => None,
    }
}

/// A logical immediate: a run of ones in an element that is repeated to fill the register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Bitmask {
    element_size: u32,
    start: u32,
    ones: u32,
}

impl Bitmask {
    pub fn of(ty: Type, bits: u64) -> Option<Bitmask> {
        let bits = if ty.bits() == 32 { bits << 32 | bits & ty.mask() } else { bits };
        let element_size =
            [2, 4, 8, 16, 32, 64].into_iter().find(|&size| bits.rotate_right(size) == bits)?;
        let start = (bits & !bits.rotate_left(1)).trailing_zeros();
        let ones = bits.rotate_right(start).trailing_ones();
        let is_one_run = start < 64 && ones * (64 / element_size) == bits.count_ones();
        is_one_run.then_some(Bitmask { element_size, start, ones })
    }

    /// Whether the run leaves the top of its element and goes on at the bottom.
    pub fn wraps(self) -> bool {
        self.start + self.ones > self.element_size
    }

    pub fn unrotated(self) -> Bitmask {
        Bitmask { start: 0, ..self }
    }

    /// `N:immr:imms`. The leading ones of `imms` give the size of the element.
    pub fn field(self) -> u32 {
        let Bitmask { element_size: size, start, ones } = self;
        (size / 64) << 12 | ((size - start) % size) << 6 | !(2 * size - 1) & 63 | (ones - 1)
    }
}

/// The op and the immediate that do `alu` with `value` in one instruction.
pub(super) fn fitted(alu: Alu, ty: Type, value: i64) -> Option<(Alu, i64)> {
    match alu.opposite() {
        None => Bitmask::of(ty, value as u64).map(|_| (alu, value)),
        Some(opposite) => [(alu, value), (opposite, value.wrapping_neg())]
            .into_iter()
            .find(|&(_, value)| arithmetic(value).is_some()),
    }
}
