//! What a target's instructions see of the simulator, and the arithmetic that targets have alike.

use super::{Frames, Host, Stop};
use crate::context::FRAME_FORCED;
use crate::ir::{Const, Item, Type};
use crate::select::{Address, Anchor, Update};

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Flags {
    pub zero: bool,
    pub sign: bool,
    pub carry: bool,
    pub overflow: bool,
    /// x86's parity flag after a float comparison.
    pub unordered: bool,
}

/// One instruction as it runs.
pub(crate) struct Step<'s, 'a> {
    pub(super) frames: &'s Frames<'a>,
    pub(super) context: u64,
    pub host: &'s mut dyn Host,
    /// `None` when nothing keeps them.
    pub flags: &'s mut Option<Flags>,
}

impl Step<'_, '_> {
    pub fn operand(&self, position: u8) -> u64 {
        self.frames.operand(position)
    }

    pub fn kept_flags(&self) -> Result<Flags, Stop> {
        self.flags.ok_or(Stop::FlagsNotKept)
    }

    pub fn address(&self, Address { anchor, base, index, shift, disp }: Address) -> u64 {
        let term = |position: Option<u8>| position.map_or(0, |position| self.operand(position));
        let base = match anchor {
            None => term(base),
            Some(Anchor::Context) => self.context,
            Some(Anchor::Frame) => self.frames.address(),
        };
        base.wrapping_add(term(index) << shift).wrapping_add_signed(disp)
    }

    pub fn load(&mut self, address: Address, size: u32) -> Result<u64, Stop> {
        if address.anchor == Some(Anchor::Frame) && address.disp == FRAME_FORCED.into() {
            return Ok(self.frames.frame().forced.into());
        }
        self.host.load(self.address(address), size)
    }

    /// Does an atomic update, and gives the old value.
    pub fn update(
        &mut self,
        update: Update,
        ty: Type,
        address: u64,
        operand: u64,
    ) -> Result<u64, Stop> {
        let old = self.host.load(address, ty.bits() / 8)?;
        let signed = |bits: &u64| Const::new(ty, *bits).signed();
        let new = match update {
            Update::Add => old.wrapping_add(operand),
            Update::Sub => old.wrapping_sub(operand),
            Update::And => old & operand,
            Update::Or => old | operand,
            Update::Xor => old ^ operand,
            Update::Nand => !(old & operand),
            Update::Swap => operand,
            Update::Min => std::cmp::min_by_key(old, operand, signed),
            Update::Max => std::cmp::max_by_key(old, operand, signed),
            Update::Umin => old.min(operand),
            Update::Umax => old.max(operand),
        };
        self.host.store(address, ty.bits() / 8, new)?;
        Ok(old)
    }

    pub fn compare_and_swap(
        &mut self,
        ty: Type,
        address: u64,
        expected: u64,
        new: u64,
    ) -> Result<u64, Stop> {
        let old = self.host.load(address, ty.bits() / 8)?;
        if old == expected {
            self.host.store(address, ty.bits() / 8, new)?;
        }
        Ok(old)
    }
}

pub(crate) fn extended(item: Item, bits: u64) -> u64 {
    let spare = 64 - 8 * item.size();
    if item.is_signed() { ((bits << spare) as i64 >> spare) as u64 } else { bits << spare >> spare }
}

pub(crate) fn float(ty: Type, bits: u64) -> f64 {
    if ty == Type::F32 { f32::from_bits(bits as u32).into() } else { f64::from_bits(bits) }
}

/// A double has enough bits that rounding twice gives what single arithmetic does.
pub(crate) fn float_bits(ty: Type, value: f64) -> u64 {
    if ty == Type::F32 { (value as f32).to_bits().into() } else { value.to_bits() }
}

pub(crate) fn float_to_int(value: f64) -> u64 {
    (if value.abs() < 2f64.powi(63) { value as i64 } else { i64::MIN }) as u64
}

pub(crate) fn float_to_word32(bits: u64) -> u64 {
    f64::from_bits(bits).trunc().rem_euclid(2f64.powi(32)) as u64
}

/// Rounds once, which a single would not get by way of a double.
pub(crate) fn int_to_float(ty: Type, value: i128) -> u64 {
    if ty == Type::F32 { (value as f32).to_bits().into() } else { (value as f64).to_bits() }
}

/// The minimum or the maximum. It is NaN if either is, and -0.0 is below 0.0.
pub(crate) fn extremum(max: bool, x: f64, y: f64) -> f64 {
    if x.is_nan() || y.is_nan() {
        f64::NAN
    } else if x.total_cmp(&y).is_gt() == max {
        x
    } else {
        y
    }
}

/// The bits of `high` and `low` side by side, from position `lowest` up.
pub(crate) fn from_pair(ty: Type, high: u64, low: u64, lowest: u32) -> u64 {
    ((u128::from(high) << ty.bits() | u128::from(low & ty.mask())) >> lowest) as u64
}
