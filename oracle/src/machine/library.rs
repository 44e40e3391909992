//! The routines of the C library and the compiler's runtime that compiled code may call.
//!
//! They are served at gates like the helpers, so they need no code for any target, and they spoil
//! all that a callee may. A 128-bit integer is two arguments, with its low word first.

use std::ops::Range;

use sidexit_ir::Type::{F32, F64, I64};
use sidexit_ir::{Const, Type};

use super::arena;
use super::callee::Returned;
use super::{Image, World, context, covers};
use crate::verdict::{Symptom, Trap};

/// What a routine does. Each kind has its own C signature.
#[derive(Clone, Copy)]
enum Routine {
    Double(fn(f64) -> f64),
    Single(fn(f32) -> f32),
    TwoDoubles(fn(f64, f64) -> f64),
    TwoSingles(fn(f32, f32) -> f32),
    DoubleFma,
    SingleFma,
    /// It gives `None` where C would trap.
    Wide(fn(u128, u128) -> Option<u128>),
    WideShift(fn(u128, u32) -> u128),
    WideToDouble(fn(u128) -> f64),
    WideToSingle(fn(u128) -> f32),
    /// From a float of this type.
    ToWide(Type, fn(f64) -> u128),
    /// The set bits of an integer of this width.
    Popcount(u32),
    /// A signed product of this width. It stores whether that overflowed through a last argument.
    CheckedProduct(u32),
    Copy,
    Fill,
}

use Routine::*;

const ROUTINES: &[(&str, Routine)] = &[
    ("floor", Double(f64::floor)),
    ("floorf", Single(f32::floor)),
    ("ceil", Double(f64::ceil)),
    ("ceilf", Single(f32::ceil)),
    ("trunc", Double(f64::trunc)),
    ("truncf", Single(f32::trunc)),
    ("roundeven", Double(f64::round_ties_even)),
    ("roundevenf", Single(f32::round_ties_even)),
    ("nearbyint", Double(f64::round_ties_even)),
    ("nearbyintf", Single(f32::round_ties_even)),
    ("rint", Double(f64::round_ties_even)),
    ("rintf", Single(f32::round_ties_even)),
    ("sqrt", Double(f64::sqrt)),
    ("sqrtf", Single(f32::sqrt)),
    ("fmin", TwoDoubles(f64::min)),
    ("fminf", TwoSingles(f32::min)),
    ("fmax", TwoDoubles(f64::max)),
    ("fmaxf", TwoSingles(f32::max)),
    ("fma", DoubleFma),
    ("fmaf", SingleFma),
    ("__multi3", Wide(|a, b| Some(a.wrapping_mul(b)))),
    ("__udivti3", Wide(u128::checked_div)),
    ("__umodti3", Wide(u128::checked_rem)),
    ("__divti3", Wide(|a, b| (b != 0).then(|| (a as i128).wrapping_div(b as i128) as u128))),
    ("__modti3", Wide(|a, b| (b != 0).then(|| (a as i128).wrapping_rem(b as i128) as u128))),
    ("__ashlti3", WideShift(u128::wrapping_shl)),
    ("__lshrti3", WideShift(u128::wrapping_shr)),
    ("__ashrti3", WideShift(|a, count| (a as i128).wrapping_shr(count) as u128)),
    ("__floattidf", WideToDouble(|a| a as i128 as f64)),
    ("__floattisf", WideToSingle(|a| a as i128 as f32)),
    ("__floatuntidf", WideToDouble(|a| a as f64)),
    ("__floatuntisf", WideToSingle(|a| a as f32)),
    ("__fixdfti", ToWide(F64, |x| x as i128 as u128)),
    ("__fixsfti", ToWide(F32, |x| x as i128 as u128)),
    ("__fixunsdfti", ToWide(F64, |x| x as u128)),
    ("__fixunssfti", ToWide(F32, |x| x as u128)),
    ("__popcountsi2", Popcount(32)),
    ("__popcountdi2", Popcount(64)),
    ("__popcountti2", Popcount(128)),
    ("__mulosi4", CheckedProduct(32)),
    ("__mulodi4", CheckedProduct(64)),
    ("__muloti4", CheckedProduct(128)),
    ("memcpy", Copy),
    ("memmove", Copy),
    ("memset", Fill),
];

/// The position of the routine with this name.
pub(crate) fn find(name: &str) -> Option<usize> {
    ROUTINES.iter().position(|&(known, _)| known == name)
}

pub(super) fn parameters(routine: usize) -> &'static [Type] {
    match ROUTINES[routine].1 {
        Double(_) | ToWide(F64, _) => &[F64],
        Single(_) | ToWide(..) => &[F32],
        TwoDoubles(_) => &[F64; 2],
        TwoSingles(_) => &[F32; 2],
        DoubleFma => &[F64; 3],
        SingleFma => &[F32; 3],
        WideToDouble(_) | WideToSingle(_) | Popcount(128) => &[I64; 2],
        Popcount(_) => &[I64],
        CheckedProduct(128) => &[I64; 5],
        WideShift(_) | CheckedProduct(_) | Copy | Fill => &[I64; 3],
        Wide(_) => &[I64; 4],
    }
}

pub(super) fn call(
    routine: usize,
    args: &[Const],
    image: &Image,
    world: &mut World,
) -> Result<Returned, Trap> {
    let word = |at: usize| args[at].bits;
    let wide = |at: usize| u128::from(word(at)) | u128::from(word(at + 1)) << 64;
    let double = |at: usize| f64::from_bits(word(at));
    let single = |at: usize| f32::from_bits(word(at) as u32);
    let as_double = |result: f64| Returned::Word(F64, result.to_bits());
    let as_single = |result: f32| Returned::Word(F32, result.to_bits().into());
    let (name, routine) = ROUTINES[routine];
    let mut memory = Reach { name, image, world };
    Ok(match routine {
        Double(function) => as_double(function(double(0))),
        Single(function) => as_single(function(single(0))),
        TwoDoubles(function) => as_double(function(double(0), double(1))),
        TwoSingles(function) => as_single(function(single(0), single(1))),
        DoubleFma => as_double(double(0).mul_add(double(1), double(2))),
        SingleFma => as_single(single(0).mul_add(single(1), single(2))),
        Wide(function) => match function(wide(0), wide(2)) {
            Some(result) => Returned::TwoWords(result),
            None => return Err(Trap::new(Symptom::Crash, format!("a division traps in {name}"))),
        },
        WideShift(function) => Returned::TwoWords(function(wide(0), word(2) as u32)),
        WideToDouble(function) => as_double(function(wide(0))),
        WideToSingle(function) => as_single(function(wide(0))),
        ToWide(F64, function) => Returned::TwoWords(function(double(0))),
        ToWide(_, function) => Returned::TwoWords(function(single(0).into())),
        Popcount(128) => Returned::Word(I64, wide(0).count_ones().into()),
        Popcount(width) => Returned::Word(I64, (word(0) << (64 - width)).count_ones().into()),
        CheckedProduct(128) => {
            let (product, overflows) = (wide(0) as i128).overflowing_mul(wide(2) as i128);
            memory.write(word(4), &u32::from(overflows).to_le_bytes())?;
            Returned::TwoWords(product as u128)
        }
        CheckedProduct(width) => {
            let signed = |bits: u64| (bits << (64 - width)) as i64 >> (64 - width);
            let exact = i128::from(signed(word(0))) * i128::from(signed(word(1)));
            let product = signed(exact as u64);
            memory.write(word(2), &u32::from(exact != product.into()).to_le_bytes())?;
            Returned::Word(I64, product as u64)
        }
        Copy => {
            let bytes = memory.read(word(1), word(2))?;
            memory.write(word(0), &bytes)?;
            Returned::Word(I64, word(0))
        }
        Fill => {
            let mut bytes = memory.read(word(0), word(2))?;
            bytes.fill(word(1) as u8);
            memory.write(word(0), &bytes)?;
            Returned::Word(I64, word(0))
        }
    })
}

/// The memory that a routine may touch. Addresses come from code under test, so each is checked.
struct Reach<'a> {
    name: &'static str,
    image: &'a Image,
    world: &'a mut World,
}

impl Reach<'_> {
    fn is_in_arena(&self, place: &Range<u64>) -> bool {
        covers(&self.world.memory.region(&arena::STACK), place)
            || self.world.collector.holds(place)
            || self.image.placement.in_buffer(place)
    }

    /// The context is reached by whole words, so its last is left out.
    fn is_in_context(&self, place: &Range<u64>) -> bool {
        let start = self.world.memory.context;
        covers(&(start..start + context::SIZE - 8), place)
    }

    fn objection(&self) -> Trap {
        let cause = format!("{} is given an address outside every object and buffer", self.name);
        Trap::new(Symptom::BadAccess, cause)
    }

    fn read(&self, address: u64, len: u64) -> Result<Vec<u8>, Trap> {
        let place = address..address.saturating_add(len);
        if len == 0 {
            Ok(Vec::new())
        } else if self.is_in_arena(&place) {
            Ok(self.world.memory.bytes(place).to_vec())
        } else if self.is_in_context(&place) {
            Ok(place.map(|address| self.world.memory.read(address) as u8).collect())
        } else if covers(&self.image.code.installed(), &place) {
            let mut bytes = vec![0; len as usize];
            self.image.code.read(address, &mut bytes);
            Ok(bytes)
        } else {
            Err(self.objection())
        }
    }

    fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), Trap> {
        let place = address..address.saturating_add(bytes.len() as u64);
        if self.is_in_arena(&place) {
            self.world.memory.bytes_mut(place).copy_from_slice(bytes);
        } else if self.is_in_context(&place) {
            for (address, &byte) in place.zip(bytes) {
                let word = self.world.memory.read(address);
                self.world.memory.write(address, word & !0xff | u64::from(byte));
            }
        } else if !bytes.is_empty() {
            return Err(self.objection());
        }
        Ok(())
    }
}
