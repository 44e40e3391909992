//! The few types that a case's [trees](super::trees) compute on, and the forms of ops among them.
//!
//! There are hundreds of types, and a bug needs two or three related ones to meet. So a palette is
//! one type and some of its relatives: those that an extend, a comparison, a bitcast or a shuffle
//! leads to. The forms come from the op table, and each case keeps only some of the ops.

use sidexit_ir::{Effect, Opcode, Place, Rule, Signature, Type};
use smallvec::SmallVec;

use super::choices::Choices;
use super::mix::Families;
use super::theme::Theme;
use crate::coverage::Form;
use crate::subject::Support;

/// The form with these types, if the subject has it.
pub(super) fn form_in(
    support: &Support,
    opcode: Opcode,
    operands: &[Type],
    result: Type,
) -> Option<Form> {
    let signature = Signature::new(opcode, operands, Some(result));
    Some(Form { signature, required: support.requires(signature)? })
}

/// What the rest of a plan asks of its palette.
#[derive(Debug)]
pub(super) struct Wishes {
    /// It should make up half of the ops.
    pub op: Option<Opcode>,
    /// These should come first.
    pub types: Vec<Type>,
    pub families: Families,
    pub theme: Theme,
}

/// The ways to compute one type. A form is listed as often as its weight.
#[derive(Debug, Default)]
pub(super) struct Producers {
    pub values: Vec<Form>,
    /// Comparisons and the like. They leave one bit a lane, so they are kept apart.
    pub tests: Vec<Form>,
}

#[derive(Debug)]
pub(super) struct Palette {
    /// Those that trees start from. The first is the one that the others are related to.
    pub roots: Vec<Type>,
    /// The roots, and what only serves them, such as the `i` that picks a lane.
    types: Vec<Type>,
    /// In the order of `types`.
    producers: Vec<Producers>,
    pub atomics: Vec<Form>,
    /// The types that can be both loaded and stored.
    pub in_memory: Vec<Type>,
}

/// The ops that most rules of an instruction selector are about.
const STAPLES: &[Opcode] = {
    use Opcode::*;
    &[
        IntAdd, IntSub, IntMul, IntAnd, IntOr, IntXor, IntLshift, IntRshift, UintRshift, IntTrunc,
        IntSext, IntZext, Select, Bitcast, VecShuffle, VecSplat, VecGet, VecSet,
    ]
};

/// The other ops that every language has.
const COMMON: &[Opcode] = {
    use Opcode::*;
    &[
        IntNeg,
        IntInvert,
        IntDiv,
        IntMod,
        UintDiv,
        UintMod,
        FloatAdd,
        FloatSub,
        FloatMul,
        FloatTruediv,
        FloatNeg,
    ]
};

impl Palette {
    pub fn draw(choose: &mut Choices<'_, '_>, support: &Support, wishes: &Wishes) -> Palette {
        let mut roots = draw_types(choose, support, &wishes.types);
        if wishes.families.heap && choose.chance(25) {
            roots.push(Type::Ref);
        }
        let mut types = roots.clone();
        if !types.contains(&Type::I64) {
            types.push(Type::I64);
        }
        let mut palette = Palette {
            producers: types.iter().map(|_| Producers::default()).collect(),
            atomics: Vec::new(),
            in_memory: roots.iter().copied().filter(|&ty| can_access(support, ty)).collect(),
            roots,
            types,
        };
        // With no other ops the staples meet most often, and no compiler leaves its fastest path.
        let is_slow = support.capabilities.compiles_slowly;
        let density =
            choose.pick(if is_slow { &[0, 0, 8, 15, 30, 60] } else { &[15, 30, 60, 60, 100, 100] });
        let staple_density = choose.pick(&[50, 70, 95]);
        for &opcode in Opcode::ALL.iter().filter(|&&opcode| belongs_in_trees(support, opcode)) {
            let (percent, tickets) = match opcode.info().rule {
                Rule::Atomic if !wishes.families.raw => continue,
                Rule::Atomic if wishes.theme.favours(opcode) => (density.max(50), 1),
                _ if STAPLES.contains(&opcode) => (staple_density, 3),
                _ if COMMON.contains(&opcode) => (density + 25, 2),
                Rule::Truth if opcode.is_version_1() => (density + 25, 2),
                Rule::Truth | Rule::Atomic => (density.max(20), 1),
                // These are the only ways into and out of floats, and there are few ops on those.
                Rule::ToFloat | Rule::ToInt | Rule::Demote | Rule::Promote => (50, 1),
                _ if opcode.info().args[0] == Place::Float => (density + 25, 1),
                _ => (density, 1),
            };
            if choose.chance(percent) {
                palette.add(support, opcode, tickets);
            }
        }
        if let Some(opcode) = wishes.op.filter(|&opcode| belongs_in_trees(support, opcode)) {
            let rivals = palette.producers[0].values.len();
            palette.add(support, opcode, rivals.max(4));
        }
        palette
    }

    fn add(&mut self, support: &Support, opcode: Opcode, tickets: usize) {
        let rule = opcode.info().rule;
        let types = if matches!(rule, Rule::Get | Rule::Set | Rule::Atomic | Rule::Fixed) {
            &self.types
        } else {
            &self.roots
        };
        let signatures = support.signatures(opcode, types);
        for &(signature, required) in &signatures {
            let form = Form { signature, required };
            let Some(position) = self.types.iter().position(|&ty| Some(ty) == signature.result)
            else {
                continue;
            };
            // An op with many forms for one result is no more likely for that.
            let rivals = signatures.iter().filter(|(other, _)| other.result == signature.result);
            let tickets = tickets.div_ceil(rivals.count());
            let list = match rule {
                Rule::Atomic => &mut self.atomics,
                Rule::Truth | Rule::Order => &mut self.producers[position].tests,
                _ => &mut self.producers[position].values,
            };
            list.extend(std::iter::repeat_n(form, tickets));
        }
    }

    pub fn producers(&self, ty: Type) -> Option<&Producers> {
        let position = self.types.iter().position(|&known| known == ty)?;
        Some(&self.producers[position])
    }

    /// The type of a tree. The first of the roots is the likeliest, and single bits mostly serve
    /// as conditions.
    pub fn root(&self, choose: &mut Choices<'_, '_>) -> Type {
        let any = choose.pick(&self.roots);
        let percent = if any.lane_bits() == 1 { 75 } else { 25 };
        if choose.chance(percent) { self.roots[0] } else { any }
    }

    /// One of the roots that `wanted` accepts.
    pub fn such_as(
        &self,
        choose: &mut Choices<'_, '_>,
        wanted: impl Fn(Type) -> bool,
    ) -> Option<Type> {
        let fitting: SmallVec<[Type; 8]> =
            self.roots.iter().copied().filter(|&ty| wanted(ty)).collect();
        choose.among(fitting.into_iter())
    }
}

fn belongs_in_trees(support: &Support, opcode: Opcode) -> bool {
    let info = opcode.info();
    match info.effect {
        Effect::Pure => !info.args.is_empty(),
        Effect::Overflow => {
            support.has(Opcode::GuardNoOverflow) && support.has(Opcode::GuardOverflow)
        }
        Effect::Hint => info.result.is_some(),
        _ => info.rule == Rule::Atomic,
    }
}

fn can_access(support: &Support, ty: Type) -> bool {
    let load = Signature::new(Opcode::RawLoad, &[Type::I64; 2], Some(ty));
    let store = Signature::new(Opcode::RawStore, &[Type::I64, Type::I64, ty], None);
    ty != Type::Ref && [load, store].into_iter().all(|access| support.requires(access).is_some())
}

/// A type of numbers that the subject holds.
fn draw_type(choose: &mut Choices<'_, '_>, support: &Support) -> Type {
    let wants_vector = choose.chance(35);
    for attempt in 0..12 {
        let drawn = if wants_vector && attempt < 4 { vector(choose) } else { scalar(choose) };
        if support.holds(drawn) {
            return drawn;
        }
    }
    let mut types = Type::ALL.into_iter().chain(Type::every());
    types.find(|&ty| ty != Type::Ref && support.holds(ty)).expect("the subject has some number")
}

/// The `wished` types or else any one, then such relatives of the first as the subject holds.
fn draw_types(choose: &mut Choices<'_, '_>, support: &Support, wished: &[Type]) -> Vec<Type> {
    let first = wished.first().copied().unwrap_or_else(|| draw_type(choose, support));
    let mut types = vec![first];
    let wished = wished.iter().map(|&ty| (Some(ty), 100));
    for (relative, percent) in wished.chain(relatives(choose, first)) {
        if let Some(ty) = relative
            && choose.chance(percent)
            && support.holds(ty)
            && !types.contains(&ty)
        {
            types.push(ty);
        }
    }
    types
}

fn integer(choose: &mut Choices<'_, '_>) -> Type {
    let bits = match choose.below(16) {
        0 => choose.between(1, 128) as u32,
        1 => choose.pick(&[1, 2, 3, 4, 7, 9, 12, 15, 17, 24, 31, 33, 48, 63, 65, 96, 127]),
        _ => choose.pick(&[64, 64, 64, 64, 32, 32, 32, 32, 16, 16, 8, 8, 128, 128]),
    };
    Type::int(bits).expect("the width is from 1 to 128")
}

fn scalar(choose: &mut Choices<'_, '_>) -> Type {
    if choose.chance(13) {
        choose.pick(&[Type::F64, Type::F64, Type::F32])
    } else {
        integer(choose)
    }
}

/// Mostly one that fills a vector register, or half of one, or two.
fn vector(choose: &mut Choices<'_, '_>) -> Type {
    const NATIVE: [Type; 10] = {
        use Type::{F32, F64, I32, I64};
        [I32, I32, I64, I64, Type::I16, Type::I16, Type::I8, Type::I8, F32, F64]
    };
    let lane;
    let mut lanes;
    if choose.chance(20) {
        lane = if choose.chance(25) { Type::I1 } else { scalar(choose) };
        lanes = 2 << choose.below(5);
    } else {
        lane = choose.pick(&NATIVE);
        lanes = choose.pick(&[128, 128, 128, 128, 128, 64, 256, 256]) / lane.bits();
    }
    while lanes * lane.bits() > Type::MAX_BITS {
        lanes /= 2;
    }
    lane.vector(lanes.max(2)).expect("two lanes of any type fit")
}

/// The types that one op leads to from `ty`, each with its chance in a hundred of being drawn.
fn relatives(choose: &mut Choices<'_, '_>, ty: Type) -> [(Option<Type>, u32); 11] {
    let lane_bits = ty.lane_bits();
    let is_float = ty.lane().is_float();
    let with_width = |bits| ty.with_lane(Type::int(bits)?);
    let other_lane = choose.pick(&[Type::I8, Type::I16, Type::I32, Type::I64]);
    let same_size = other_lane.vector(ty.bits() / other_lane.bits());
    let other_count = choose.pick(&[ty.lanes() / 2, ty.lanes() * 2]);
    let float = match ty.lane() {
        Type::F64 | Type::I32 => Type::F32,
        Type::F32 | Type::I64 => Type::F64,
        _ => choose.pick(&[Type::F64, Type::F32]),
    };
    let if_vector = |percent| if ty.is_vector() { percent } else { 0 };
    [
        (Some(ty.lane()), if_vector(65)),
        (ty.with_lane(Type::I1), 55),
        (with_width(lane_bits), 75),
        (with_width(lane_bits * 2), 50),
        (with_width(lane_bits / 2), 50),
        (ty.with_lane(integer(choose)), 35),
        (ty.with_lane(float), if is_float { 40 } else { 15 }),
        (same_size.filter(|other| other.bits() == ty.bits()), 8 + if_vector(25)),
        (Type::int(ty.bits()), if_vector(10)),
        (ty.lane().vector(other_count), if_vector(20)),
        (Type::int(ty.lanes()), if_vector(10)),
    ]
}
