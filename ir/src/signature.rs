//! Which types an op can have.
//!
//! Each row of the op table names a [`Rule`], and each rule is written once, over width and
//! lanes. The IR check, the list of an op's signatures and the type of a bare constant in text
//! all follow from it.

use std::fmt;

use crate::{Effect, Opcode, Place, Rule, Type};

const MAX_OPERANDS: usize = 5;

/// One form of an op: the types of its fixed operands and of its result.
///
/// What a call, a label or an exit passes is no part of it.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Signature {
    pub opcode: Opcode,
    /// Padded with [`Type::I64`].
    operands: [Type; MAX_OPERANDS],
    count: u8,
    pub result: Option<Type>,
}

/// A type that breaks a rule.
#[derive(Debug)]
pub(crate) struct Mismatch {
    /// Among the operands, which the result follows.
    pub position: usize,
    pub need: Need,
}

#[derive(Debug)]
pub(crate) enum Need {
    Exactly(Type),
    Kind(&'static str),
}

const INTEGERS: &str = "an integer or a vector of them";
const FLOATS: &str = "a float or a vector of them";

impl Signature {
    /// # Panics
    /// If there are more than five operands, which no op has.
    pub fn new(opcode: Opcode, operands: &[Type], result: Option<Type>) -> Signature {
        let mut padded = [Type::I64; MAX_OPERANDS];
        padded[..operands.len()].copy_from_slice(operands);
        Signature { opcode, operands: padded, count: operands.len() as u8, result }
    }

    /// Takes at most as many of `operands` as the op has fixed ones.
    pub(crate) fn of(
        opcode: Opcode,
        operands: impl Iterator<Item = Type>,
        result: Option<Type>,
    ) -> Signature {
        let mut signature = Signature::new(opcode, &[], result);
        for ty in operands.take(opcode.info().args.len()) {
            signature.operands[usize::from(signature.count)] = ty;
            signature.count += 1;
        }
        signature
    }

    pub fn operands(&self) -> &[Type] {
        &self.operands[..self.count.into()]
    }

    /// Those of the operands, then the result's.
    pub fn types(self) -> impl Iterator<Item = Type> + Clone {
        self.operands.into_iter().take(self.count.into()).chain(self.result)
    }

    /// Whether the op has this form.
    pub fn is_valid(self) -> bool {
        self.has_right_counts() && self.check_rule().is_ok()
    }

    /// Whether version 1 of the IR has this form of the op.
    pub fn is_version_1(self) -> bool {
        self.opcode.is_version_1() && self.has_right_counts() && self.fits_places()
    }

    fn has_right_counts(self) -> bool {
        let info = self.opcode.info();
        let result_is_right = match self.result {
            Some(_) => info.result.is_some(),
            None => info.result.is_none() || matches!(info.effect, Effect::Call | Effect::Guard),
        };
        result_is_right && self.operands().len() == info.args.len()
    }

    fn fits_places(&self) -> bool {
        let info = self.opcode.info();
        let mut generic = None;
        let mut fits = |place: Place, ty: Type| match place {
            _ if !place.admits(ty) => false,
            Place::Element => ty != Type::I32,
            Place::Any if info.effect == Effect::Call => true,
            _ => !place.is_generic() || *generic.get_or_insert(ty) == ty,
        };
        info.args.iter().zip(self.operands()).all(|(&place, &ty)| fits(place, ty))
            && info.result.zip(self.result).is_none_or(|(place, ty)| fits(place, ty))
    }

    /// Checks the types of a signature that has the right number of them.
    pub(crate) fn check_rule(&self) -> Result<(), Mismatch> {
        let [first, second, ..] = self.operands;
        // The position of the result, and the last type there is.
        let end = self.operands().len();
        let last = self.result.unwrap_or(self.operands[end.saturating_sub(1)]);
        let all = usize::MAX;
        match self.opcode.info().rule {
            Rule::Fixed => need(0, self.fits_places(), "other types"),
            Rule::Lanewise => {
                self.check_kind_of_first()?;
                self.share(0..all, first)
            }
            Rule::Swap => {
                self.check_kind_of_first()?;
                need(0, first.lane_bits().is_multiple_of(16), "a multiple of 16 bits")?;
                self.share(0..all, first)
            }
            Rule::Scalar => {
                let is_allowed = first.is_int() || self.opcode.info().args[0].admits(first);
                need(0, is_allowed, "a scalar integer")?;
                self.share(0..all, first)
            }
            Rule::Move => self.share(0..all, first),
            Rule::Truth => self.check_to_integers(last),
            Rule::Order => {
                self.check_to_integers(last)?;
                need(end, last.lane_bits() >= 2, "at least 2 bits")
            }
            Rule::Select => {
                need(0, first.lane().is_int(), INTEGERS)?;
                let matches = !first.is_vector() || first.lanes() == second.lanes();
                need(0, matches, "a scalar, or as many lanes as it selects")?;
                self.share(1..all, second)
            }
            Rule::Narrow => {
                self.check_to_integers(last)?;
                need(end, last.bits() < first.bits(), "a type narrower than its operand")
            }
            Rule::Widen => {
                self.check_to_integers(last)?;
                need(end, last.bits() > first.bits(), "a type wider than its operand")
            }
            Rule::Demote => {
                need(0, first.lane() == Type::F64, "a double or a vector of them")?;
                need(end, Some(last) == first.with_lane(Type::F32), "a single for each lane")
            }
            Rule::Promote => {
                need(0, first.lane() == Type::F32, "a single or a vector of them")?;
                need(end, Some(last) == first.with_lane(Type::F64), "a double for each lane")
            }
            Rule::Bitcast => {
                need(0, first != Type::Ref, "numbers")?;
                need(end, last != Type::Ref, "numbers")?;
                need(end, last.bits() == first.bits(), "as many bits as its operand has")
            }
            Rule::ToFloat => {
                need(0, first.lane().is_int(), INTEGERS)?;
                need(end, last.lane().is_float(), FLOATS)?;
                need(end, last.lanes() == first.lanes(), "as many lanes as its operand has")
            }
            Rule::ToInt => self.check_to_integers(last),
            Rule::Splat => {
                need(end, last.is_vector(), "a vector")?;
                self.share(0..1, last.lane())
            }
            Rule::Get => {
                need(0, first.is_vector(), "a vector")?;
                self.share(1..2, Type::I64)?;
                self.share(2..3, first.lane())
            }
            Rule::Set => {
                need(0, first.is_vector(), "a vector")?;
                self.share(1..2, Type::I64)?;
                self.share(2..3, first.lane())?;
                self.share(3..4, first)
            }
            Rule::Shuffle => {
                need(0, first.is_vector(), "a vector")?;
                self.share(0..end, first)?;
                let is_alike = last.is_vector() && last.lane() == first.lane();
                need(end, is_alike, "a vector of its operands' lanes")
            }
            Rule::Reduce => {
                need(0, first.is_vector() && first.lane().is_int(), "a vector of integers")?;
                self.share(1..2, first.lane())
            }
            Rule::Raw => {
                self.share(0..2, Type::I64)?;
                let is_bytes = last != Type::Ref && last.lane_bits().is_multiple_of(8);
                need(2, is_bytes, "numbers of whole bytes")
            }
            Rule::Atomic => {
                self.share(0..2, Type::I64)?;
                let is_allowed = [Type::I8, Type::I16, Type::I32, Type::I64].contains(&last);
                need(end, is_allowed, "an i8, i16, i32 or i64")?;
                self.share(2..end, last)
            }
        }
    }

    /// Checks that the first operand's lanes are what its place says.
    fn check_kind_of_first(&self) -> Result<(), Mismatch> {
        let lane = self.operands[0].lane();
        match self.opcode.info().args[0] {
            Place::Is(Type::Ref) => self.share(0..1, Type::Ref),
            Place::Float => need(0, lane.is_float(), FLOATS),
            _ => need(0, lane.is_int(), INTEGERS),
        }
    }

    /// Checks that the operands share a type, and that `result` has an integer for each lane.
    fn check_to_integers(&self, result: Type) -> Result<(), Mismatch> {
        let first = self.operands[0];
        let end = self.operands().len();
        self.check_kind_of_first()?;
        self.share(0..end, first)?;
        need(end, result.lane().is_int(), INTEGERS)?;
        need(end, result.lanes() == first.lanes(), "as many lanes as its operand has")
    }

    /// Checks that there is a `required` in each of the positions that exist.
    fn share(&self, positions: std::ops::Range<usize>, required: Type) -> Result<(), Mismatch> {
        for (position, ty) in self.types().enumerate() {
            if ty != required && positions.contains(&position) {
                return Err(Mismatch { position, need: Need::Exactly(required) });
            }
        }
        Ok(())
    }
}

fn need(position: usize, holds: bool, kind: &'static str) -> Result<(), Mismatch> {
    if holds { Ok(()) } else { Err(Mismatch { position, need: Need::Kind(kind) }) }
}

impl Opcode {
    /// Each form of the op whose types are all in `palette`, with a result if it can have one.
    pub fn signatures(self, palette: &[Type]) -> Vec<Signature> {
        let mut found = Vec::new();
        for &main in palette {
            let others = if self.info().rule.has_two_types() { palette } else { &[main] };
            for &other in others {
                let signature = self.filled_with(main, other);
                if signature.is_valid() && signature.types().all(|ty| palette.contains(&ty)) {
                    found.push(signature);
                }
            }
        }
        found.sort_unstable();
        found.dedup();
        found
    }

    /// The only signature that could be valid with these types. `other` is that of the result,
    /// or of a condition.
    fn filled_with(self, main: Type, other: Type) -> Signature {
        let info = self.info();
        let count = info.args.len();
        let fill = |&place: &Place| match place {
            Place::Is(ty) => ty,
            Place::Scale => Type::I64,
            _ => main,
        };
        match info.rule {
            Rule::Select => Signature::new(self, &[other, main, main], Some(main)),
            Rule::Get => Signature::new(self, &[main, Type::I64], Some(main.lane())),
            Rule::Set => Signature::new(self, &[main, Type::I64, main.lane()], Some(main)),
            rule if rule.has_two_types() => Signature::new(self, &[main; 2][..count], Some(other)),
            _ => {
                let operands: Vec<Type> = info.args.iter().map(fill).collect();
                Signature::new(self, &operands, info.result.as_ref().map(fill))
            }
        }
    }

    /// The type of a bare constant in a fixed `position`, if the op decides it. `written` gives
    /// the types that the text of the other operands shows.
    pub(crate) fn type_of_constant(
        self,
        position: usize,
        written: impl Fn(usize) -> Option<Type>,
        result: Option<Type>,
    ) -> Option<Type> {
        let info = self.info();
        match (info.rule, info.args[position]) {
            (Rule::Demote, _) => result?.with_lane(Type::F64),
            (Rule::Promote, _) => result?.with_lane(Type::F32),
            (_, Place::Is(ty)) => Some(ty),
            (_, Place::Scale) => Some(Type::I64),
            (Rule::Splat, _) => Some(result?.lane()),
            (Rule::Set, _) if position == 0 => result,
            (Rule::Set, _) => Some(result?.lane()),
            (Rule::Shuffle, _) => written(0).or(written(1)),
            (_, Place::Element | Place::Ruled) => None,
            (_, place) => {
                let generic = (0..info.args.len()).filter(|&at| info.args[at].is_generic());
                let shares_result = info.result.is_some_and(Place::is_generic);
                let shown = generic.into_iter().find_map(written);
                let shown = shown.or(result.filter(|_| shares_result && !self.is_variadic()));
                shown.filter(|&ty| place.admits(ty.lane()) || could_be_wide(place, ty))
            }
        }
    }
}

/// Whether some rule lets the wide `ty` stand in `place`.
fn could_be_wide(place: Place, ty: Type) -> bool {
    ty.is_wide() && (place == Place::Any || (place == Place::Int && ty.lane().is_int()))
}

impl fmt::Display for Need {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Need::Exactly(ty) => ty.fmt(f),
            Need::Kind(kind) => f.write_str(kind),
        }
    }
}

/// Such as `int_lt(i8, i8) -> i1`.
impl fmt::Display for Signature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let operands: Vec<String> = self.operands().iter().map(|ty| ty.name()).collect();
        write!(f, "{}({})", self.opcode.name(), operands.join(", "))?;
        match self.result {
            Some(result) => write!(f, " -> {}", result.name()),
            None => Ok(()),
        }
    }
}

impl fmt::Debug for Signature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
