//! Loads, stores and atomics, with each flag that is true of them.

use cranelift_codegen::ir::{
    self as clif, AliasRegionData, AtomicRmwOp, InstBuilder, MemFlagsData, Value, types,
};
use sidexit_ir::Item;

use super::emit::{Emitter, Habit};
use super::vectors::bytes_of;
use crate::subject::function::Sign::{self, Signed, Unsigned};
use crate::subject::function::{Access, Atomic, Var};

pub(super) fn item_type(item: Item) -> clif::Type {
    clif::Type::int_with_byte_size(item.size() as u16).expect("an item has up to 8 bytes")
}

/// Whether an atomic load or store can stand for this one.
fn can_be_atomic(ty: clif::Type, access: Access) -> bool {
    ty.is_int() && ty != types::I128 && access.alignment >= ty.bytes()
}

impl Emitter<'_> {
    fn flags(&mut self, access: Access, ty: clif::Type) -> MemFlagsData {
        let mut flags = MemFlagsData::new();
        if access.spelling.derive(0).pick(2) == 0 {
            flags.set_notrap();
        }
        if access.alignment >= ty.bytes() {
            flags.set_aligned();
        }
        // An access with a region never aliases one without, so all have one or none has.
        if self.habit(Habit::AliasRegions, 2) == 0 {
            let regions = &mut self.cursor.func.dfg.alias_regions;
            let user_id = access.region as u32;
            let region = regions.get(user_id).unwrap_or_else(|| {
                let description = format!("{:?}", access.region).into();
                regions.insert(AliasRegionData { user_id, description })
            });
            flags.set_alias_region(Some(region));
        }
        flags
    }

    fn address(&mut self, access: Access) -> Value {
        let base = self.value(access.base);
        match access.offset {
            0 => base,
            offset => self.cursor.ins().iadd_imm_u(base, i64::from(offset)),
        }
    }

    pub fn load(&mut self, ty: clif::Type, from: Access, narrow: Option<Item>) -> Value {
        let stored = narrow.map_or(ty, item_type);
        let flags = self.flags(from, stored);
        let base = self.value(from.base);
        let offset = from.offset as i32;
        let loaded = match (from.spelling.pick(3), narrow) {
            (0, Some(item)) => return self.load_extended(item, flags, base, offset),
            (2, _) if can_be_atomic(stored, from) => {
                let address = self.address(from);
                self.cursor.ins().atomic_load(stored, flags, address)
            }
            (2, _) if ty.is_vector() && ty.lane_bits() < 64 => self.load_widened(ty, from),
            _ => self.cursor.ins().load(stored, flags, base, offset),
        };
        narrow.map_or(loaded, |item| self.resize(ty, Sign::of(item), loaded))
    }

    fn load_extended(
        &mut self,
        item: Item,
        flags: MemFlagsData,
        base: Value,
        offset: i32,
    ) -> Value {
        let ins = self.cursor.ins();
        match (item.size(), Sign::of(item)) {
            (1, Signed) => ins.sload8(types::I64, flags, base, offset),
            (1, Unsigned) => ins.uload8(types::I64, flags, base, offset),
            (2, Signed) => ins.sload16(types::I64, flags, base, offset),
            (2, Unsigned) => ins.uload16(types::I64, flags, base, offset),
            (_, Signed) => ins.sload32(flags, base, offset),
            (_, Unsigned) => ins.uload32(flags, base, offset),
        }
    }

    /// Loads each half of a vector into lanes twice as wide, and packs them again.
    fn load_widened(&mut self, ty: clif::Type, from: Access) -> Value {
        let flags = self.flags(from, types::I64);
        let base = self.address(from);
        let halves = [(Signed, 0), (Unsigned, 8)].map(|(sign, offset)| {
            let ins = self.cursor.ins();
            match (ty.lane_bits(), sign) {
                (8, Signed) => ins.sload8x8(flags, base, offset),
                (8, Unsigned) => ins.uload8x8(flags, base, offset),
                (16, Signed) => ins.sload16x4(flags, base, offset),
                (16, Unsigned) => ins.uload16x4(flags, base, offset),
                (_, Signed) => ins.sload32x2(flags, base, offset),
                (_, Unsigned) => ins.uload32x2(flags, base, offset),
            }
        });
        let even_lanes = (0..ty.lane_count()).map(|lane| 2 * lane);
        self.shuffle(ty, halves, bytes_of(even_lanes, ty.lane_type().bytes()))
    }

    pub fn store(&mut self, value: Value, to: Access, narrow: Option<Item>) {
        let stored = narrow.map_or(self.type_of(value), item_type);
        let flags = self.flags(to, stored);
        let base = self.value(to.base);
        let offset = to.offset as i32;
        let form = to.spelling.pick(3);
        if form == 0 && narrow.is_some() {
            let ins = self.cursor.ins();
            match stored {
                types::I8 => ins.istore8(flags, value, base, offset),
                types::I16 => ins.istore16(flags, value, base, offset),
                _ => ins.istore32(flags, value, base, offset),
            };
            return;
        }
        let value = self.resize(stored, Unsigned, value);
        if form == 2 && can_be_atomic(stored, to) {
            let address = self.address(to);
            self.cursor.ins().atomic_store(flags, value, address);
        } else {
            self.cursor.ins().store(flags, value, base, offset);
        }
    }

    pub fn atomic(&mut self, operation: Atomic, at: Access, args: &[Var]) -> Value {
        let operand = self.value(args[0]);
        let ty = self.type_of(operand);
        let flags = self.flags(at, ty);
        let address = self.address(at);
        if at.spelling.pick(2) == 1 {
            self.cursor.ins().fence();
        }
        let operation = match operation {
            Atomic::Add => AtomicRmwOp::Add,
            Atomic::Sub => AtomicRmwOp::Sub,
            Atomic::And => AtomicRmwOp::And,
            Atomic::Or => AtomicRmwOp::Or,
            Atomic::Xor => AtomicRmwOp::Xor,
            Atomic::Nand => AtomicRmwOp::Nand,
            Atomic::Swap => AtomicRmwOp::Xchg,
            Atomic::Min(Signed) => AtomicRmwOp::Smin,
            Atomic::Min(Unsigned) => AtomicRmwOp::Umin,
            Atomic::Max(Signed) => AtomicRmwOp::Smax,
            Atomic::Max(Unsigned) => AtomicRmwOp::Umax,
            Atomic::CompareAndSwap => {
                let new = self.value(args[1]);
                return self.cursor.ins().atomic_cas(flags, address, operand, new);
            }
        };
        self.cursor.ins().atomic_rmw(ty, flags, operation, address, operand)
    }
}
