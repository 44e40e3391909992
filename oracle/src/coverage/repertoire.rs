//! The ops on numbers that a subject takes, and the ways in which they can meet.
//!
//! The generator sweeps these, and the report lists those that a campaign has missed.

use std::collections::BTreeMap;

use sidexit_ir::{Effect, Opcode, Promises, Signature, Type};

use super::boundaries::{Boundaries, bounded_operands, classes_in, pairs_of};
use super::combinations::{Bits, ByOp, Combinations};
use super::forms::Family;
use super::roles::{exposes_nan, makes_nans};
use crate::witness::interpreter::LaneOp;

/// A signature that the subject takes, if the op carries these promises.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Form {
    pub signature: Signature,
    pub required: Promises,
}

/// Whether the op gives a number that depends on its operands alone.
pub(crate) fn computes(opcode: Opcode) -> bool {
    let info = opcode.info();
    matches!(info.effect, Effect::Pure | Effect::Overflow)
        && !info.args.is_empty()
        && !matches!(opcode, Opcode::PtrEq | Opcode::PtrNe)
}

/// The ops around one type.
#[derive(Clone, Copy, Debug, Default)]
struct Neighbours {
    producers: Bits,
    consumers: Bits,
    /// The consumers that may be given any NaN.
    of_any_nan: Bits,
}

#[derive(Debug, Default)]
pub(crate) struct Repertoire {
    /// In the order of the op table.
    forms: Vec<Form>,
    neighbours: BTreeMap<Type, Neighbours>,
}

impl Repertoire {
    /// Of the signatures over the numbers in `palette`. `requires` is the subject's answer on each.
    pub fn new(palette: &[Type], requires: impl Fn(Signature) -> Option<Promises>) -> Repertoire {
        let numbers: Vec<Type> = palette.iter().copied().filter(|&ty| ty != Type::Ref).collect();
        let has = |guard| requires(Signature::new(guard, &[], None)).is_some();
        let checks_overflow = has(Opcode::GuardOverflow) && has(Opcode::GuardNoOverflow);
        let mut repertoire = Repertoire::default();
        for &opcode in Opcode::ALL {
            if !computes(opcode) || (opcode.effect() == Effect::Overflow && !checks_overflow) {
                continue;
            }
            for signature in opcode.signatures(&numbers) {
                if let Some(required) = requires(signature) {
                    repertoire.add(Form { signature, required });
                }
            }
        }
        repertoire
    }

    fn add(&mut self, form: Form) {
        let opcode = form.signature.opcode;
        let result = form.signature.result.expect("the op computes");
        self.neighbours.entry(result).or_default().producers.insert(opcode as usize);
        for (position, &ty) in form.signature.operands().iter().enumerate() {
            let neighbours = self.neighbours.entry(ty).or_default();
            neighbours.consumers.insert(opcode as usize);
            if !exposes_nan(opcode, position) {
                neighbours.of_any_nan.insert(opcode as usize);
            }
        }
        self.forms.push(form);
    }

    pub fn forms_of(&self, opcode: Opcode) -> &[Form] {
        let start = self.forms.partition_point(|form| form.signature.opcode < opcode);
        let end = self.forms.partition_point(|form| form.signature.opcode <= opcode);
        &self.forms[start..end]
    }

    pub fn types(&self) -> impl Iterator<Item = Type> + Clone {
        self.neighbours.keys().copied()
    }

    /// The ops that can read a `ty` from `producer`.
    pub fn consumers(&self, producer: Opcode, ty: Type) -> Bits {
        match self.neighbours.get(&ty) {
            Some(around) if around.producers.contains(producer as usize) => {
                let may_be_made_nan = ty.lane().is_float() && makes_nans(producer);
                if may_be_made_nan { around.of_any_nan } else { around.consumers }
            }
            _ => Bits::default(),
        }
    }

    pub fn pairs(&self) -> ByOp {
        let mut pairs = ByOp::default();
        for (&ty, around) in &self.neighbours {
            for producer in around.producers.opcodes() {
                let consumers = self.consumers(producer, ty);
                pairs.entry((producer, Family::of(ty))).or_default().add(consumers);
            }
        }
        pairs
    }

    pub fn boundaries(&self) -> ByOp {
        let mut boundaries = ByOp::default();
        for &form in &self.forms {
            if let Some(ty) = bounded_type(form.signature) {
                let key = (form.signature.opcode, Family::of(ty));
                boundaries.entry(key).or_insert_with(|| boundaries_of(form, ty.lane()));
            }
        }
        boundaries
    }

    pub fn combinations(&self) -> Combinations {
        Combinations { pairs: (&self.pairs()).into(), boundaries: (&self.boundaries()).into() }
    }
}

/// The type of the operands whose boundaries are counted. A few bits have no room for them all.
#[inline]
pub(crate) fn bounded_type(signature: Signature) -> Option<Type> {
    let position = bounded_operands(signature.opcode).next()?;
    Some(signature.operands()[position]).filter(|ty| ty.lane_bits() >= 4)
}

/// The pairs of boundaries that no required promise rules out.
fn boundaries_of(form: Form, lane: Type) -> Bits {
    let opcode = form.signature.opcode;
    let op = LaneOp::of(form.signature).expect("an op with boundaries works lane by lane");
    let mut possible = Bits::default();
    for pair in pairs_of(opcode, lane) {
        // This stands for any other value. As a float it is subnormal, and in every range.
        let mut args = [2; 3];
        for (position, class) in classes_in(opcode, pair).filter(|&(_, class)| class != 0) {
            args[position] = Boundaries::of(opcode, position, lane).value(lane, class);
        }
        if op.keeps(form.required, args) {
            possible.insert(pair);
        }
    }
    possible
}
