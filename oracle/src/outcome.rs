//! All that a run leaves behind, in a form that does not depend on where objects lie.

use std::fmt;

use rustc_hash::FxHashMap;
use sidexit_ir::case::{Expected, Names};
use sidexit_ir::{Class, Const, ExitId, GlobalId, Literal, Type};

/// A number of any type, and which of its lanes have no defined bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Lanes {
    pub literal: Literal,
    /// Bit k is set if lane k is a NaN that arithmetic made. Only the interpreter knows these.
    pub made_nans: u32,
}

impl Lanes {
    pub fn is_made_nan(&self, index: u32) -> bool {
        self.made_nans >> index & 1 == 1
    }

    /// Whether `seen` is right where `self` is expected.
    fn admits(self, seen: Lanes) -> bool {
        let admits_lane = |index: u32| {
            if self.is_made_nan(index) {
                seen.literal.lane_is_nan(index)
            } else {
                !seen.is_made_nan(index) && self.literal.lane(index) == seen.literal.lane(index)
            }
        };
        let ty = self.literal.ty();
        ty == seen.literal.ty() && (self == seen || (0..ty.lanes()).all(admits_lane))
    }

    /// The same, with each NaN taken as one that arithmetic made.
    fn with_any_nans(mut self) -> Lanes {
        for index in 0..self.literal.ty().lanes() {
            self.made_nans |= u32::from(self.literal.lane_is_nan(index)) << index;
        }
        self
    }
}

impl From<Literal> for Lanes {
    fn from(literal: Literal) -> Lanes {
        Lanes { literal, made_nans: 0 }
    }
}

impl fmt::Display for Lanes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.literal.text(self.made_nans))
    }
}

/// One value of an outcome.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Datum {
    #[default]
    Hole,
    Bits(Const),
    /// A NaN that arithmetic made. Only the interpreter knows these.
    AnyNan(Type),
    /// A value of a wide type.
    Wide(Lanes),
    /// Fixed objects come first, in order of declaration; the others as a walk finds them.
    Object(u32),
    /// A reference in the log of calls, where identity is not followed.
    SomeObject(Class),
    Token,
    /// A reference to no object.
    Dangling,
}

impl From<Lanes> for Datum {
    fn from(lanes: Lanes) -> Datum {
        match lanes.literal.to_const() {
            None => Datum::Wide(lanes),
            Some(constant) if lanes.made_nans == 0 => Datum::Bits(constant),
            Some(constant) => Datum::AnyNan(constant.ty),
        }
    }
}

impl From<Literal> for Datum {
    fn from(literal: Literal) -> Datum {
        Lanes::from(literal).into()
    }
}

impl Datum {
    /// Whether `seen` is right where `self` is expected.
    pub fn admits(self, seen: Datum) -> bool {
        match (self, seen) {
            (Datum::AnyNan(ty), Datum::Bits(nan)) => nan.ty == ty && nan.is_nan(),
            (Datum::Wide(ours), Datum::Wide(theirs)) => ours.admits(theirs),
            _ => self == seen,
        }
    }

    /// Whether two machines agree. Which NaN arithmetic makes is up to each.
    fn agrees_with_peer(self, peer: Datum) -> bool {
        match (self, peer) {
            (Datum::Bits(ours), Datum::Bits(theirs)) if ours.is_nan() => theirs.is_nan(),
            (Datum::Wide(ours), Datum::Wide(theirs)) => ours.with_any_nans().admits(theirs),
            _ => self == peer,
        }
    }

    /// Whether it is what a `run` expects. Only a machine can say that of an `@name`.
    pub fn meets(self, expected: Expected) -> bool {
        match (expected, self) {
            (Expected::Anything, _)
            | (Expected::Hole, Datum::Hole)
            | (Expected::AnyNan, Datum::AnyNan(_))
            | (Expected::NonNull, Datum::Object(_) | Datum::Token) => true,
            (Expected::AnyNan, Datum::Bits(seen)) => seen.is_nan(),
            (Expected::AnyNan, Datum::Wide(Lanes { literal, .. })) => {
                (0..literal.ty().lanes()).all(|index| literal.lane_is_nan(index))
            }
            (Expected::Bits(constant), Datum::Bits(seen)) => constant == seen,
            (Expected::Wide { literal, nan_lanes }, Datum::Wide(seen)) => {
                Lanes { literal, made_nans: nan_lanes }.admits(seen)
            }
            _ => false,
        }
    }

    /// The strictest expectation that it meets wherever objects lie.
    pub fn expectation(self) -> Expected {
        match self {
            Datum::Hole => Expected::Hole,
            Datum::Bits(constant) => Expected::Bits(constant),
            Datum::AnyNan(_) => Expected::AnyNan,
            Datum::Wide(lanes) => {
                // A plain `nan` in text is read as these bits.
                let nan = match lanes.literal.ty().lane() {
                    Type::F32 => Const::from(f32::NAN),
                    _ => Const::from(f64::NAN),
                };
                let mut literal = lanes.literal;
                for index in (0..literal.ty().lanes()).filter(|&index| lanes.is_made_nan(index)) {
                    literal = literal.with_lane(index, nan.bits.into());
                }
                Expected::Wide { literal, nan_lanes: lanes.made_nans }
            }
            Datum::Object(_) | Datum::Token => Expected::NonNull,
            Datum::SomeObject(_) | Datum::Dangling => Expected::Anything,
        }
    }
}

impl fmt::Display for Datum {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Datum::Hole => f.write_str("None"),
            Datum::Bits(constant) => constant.fmt(f),
            Datum::AnyNan(_) => f.write_str("nan"),
            Datum::Wide(lanes) => lanes.fmt(f),
            Datum::Object(number) if f.alternate() => write!(f, "object {number}"),
            Datum::Object(_) | Datum::SomeObject(_) | Datum::Token => f.write_str("ref"),
            Datum::Dangling => f.write_str("a dangling reference"),
        }
    }
}

/// Where one entry's data ends in the shared lists.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct ObjectEnd {
    pub class: Class,
    pub cells: usize,
    pub bytes: usize,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Outcome {
    pub exit: Option<ExitId>,
    pub values: Vec<Datum>,
    pub exception: Datum,
    /// Each function called, and where its arguments start in `arguments`. `@force` adds what it read.
    pub calls: Vec<(GlobalId, usize)>,
    pub arguments: Vec<Datum>,
    pub objects: Vec<ObjectEnd>,
    /// Fields, those of records, and the items of float and reference arrays.
    pub cells: Vec<Datum>,
    /// The items of integer arrays and strings.
    pub bytes: Vec<u8>,
    pub buffers: Vec<u8>,
}

/// The first position at which two lists differ, or the shorter one's end.
fn first_difference<T: Copy>(
    ours: &[T],
    theirs: &[T],
    same: impl Fn(T, T) -> bool,
) -> Option<usize> {
    let differing = ours.iter().zip(theirs).position(|(&ours, &theirs)| !same(ours, theirs));
    differing.or((ours.len() != theirs.len()).then_some(ours.len().min(theirs.len())))
}

fn shown<T: fmt::Display>(item: Option<T>) -> String {
    item.map_or("nothing".into(), |item| format!("{item:#}"))
}

impl Outcome {
    pub fn clear(&mut self) {
        self.exit = None;
        self.values.clear();
        self.calls.clear();
        self.arguments.clear();
        self.objects.clear();
        self.cells.clear();
        self.bytes.clear();
        self.buffers.clear();
    }

    pub fn start_call(&mut self, function: GlobalId) {
        self.calls.push((function, self.arguments.len()));
    }

    pub fn end_object(&mut self, class: Class) {
        self.objects.push(ObjectEnd { class, cells: self.cells.len(), bytes: self.bytes.len() });
    }

    /// Such as `done [1, 2.5]`.
    pub fn summary(&self, names: &Names) -> String {
        let values: Vec<String> = self.values.iter().map(Datum::to_string).collect();
        format!(
            "{} [{}]",
            self.exit.map_or_else(String::new, |exit| names.exit(exit)),
            values.join(", ")
        )
    }

    /// Says how `seen` differs from this, the reference's outcome.
    pub fn difference(&self, seen: &Outcome, names: &Names) -> Option<String> {
        self.difference_by(seen, names, Datum::admits)
    }

    /// Whether two machines agree.
    pub fn agrees_with_peer(&self, peer: &Outcome) -> bool {
        self.difference_by(peer, &Names::default(), Datum::agrees_with_peer).is_none()
    }

    fn difference_by(
        &self,
        seen: &Outcome,
        names: &Names,
        same: impl Fn(Datum, Datum) -> bool + Copy,
    ) -> Option<String> {
        let contrast = |what: String, seen: String, expected: String| {
            Some(format!("{what} is {seen}, not {expected}"))
        };
        if let Some(at) = first_difference(&self.arguments, &seen.arguments, same)
            .filter(|&at| at < self.arguments.len().min(seen.arguments.len()))
        {
            let call = self.calls.partition_point(|call| call.1 <= at) - 1;
            let (function, first) = self.calls[call];
            let what = format!(
                "value {} of helper call {} (@{})",
                at - first + 1,
                call + 1,
                names.global(function)
            );
            return contrast(what, shown(seen.arguments.get(at)), shown(self.arguments.get(at)));
        }
        if self.exit != seen.exit {
            return contrast("the exit".into(), seen.summary(names), self.summary(names));
        }
        if let Some(at) = first_difference(&self.values, &seen.values, same) {
            let what = format!(
                "value {} of {}",
                at + 1,
                self.exit.map_or_else(String::new, |exit| names.exit(exit))
            );
            return contrast(what, shown(seen.values.get(at)), shown(self.values.get(at)));
        }
        if self.calls != seen.calls || self.arguments.len() != seen.arguments.len() {
            let at = first_difference(&self.calls, &seen.calls, |ours, theirs| ours == theirs)
                .unwrap_or(0);
            let helper = |outcome: &Outcome| {
                shown(outcome.calls.get(at).map(|call| format!("@{}", names.global(call.0))))
            };
            return contrast(format!("helper call {}", at + 1), helper(seen), helper(self));
        }
        if !same(self.exception, seen.exception) {
            return contrast(
                "the pending exception".into(),
                shown(Some(seen.exception)),
                shown(Some(self.exception)),
            );
        }
        self.memory_difference(seen, same)
            .and_then(|(what, seen, expected)| contrast(what, seen, expected))
    }

    fn memory_difference(
        &self,
        seen: &Outcome,
        same: impl Fn(Datum, Datum) -> bool,
    ) -> Option<(String, String, String)> {
        let place = |unit: &str, at: usize, end: fn(&ObjectEnd) -> usize| {
            let object = self.objects.partition_point(|object| end(object) <= at);
            format!(
                "{unit} {} of object {object}",
                at - self.objects[..object].last().map_or(0, end)
            )
        };
        if let Some(at) = first_difference(&self.cells, &seen.cells, same) {
            return Some((
                place("field or item", at, |object| object.cells),
                shown(seen.cells.get(at)),
                shown(self.cells.get(at)),
            ));
        }
        if self.objects != seen.objects {
            let at = first_difference(&self.objects, &seen.objects, |ours, theirs| ours == theirs)?;
            let shape = |outcome: &Outcome| {
                shown(outcome.objects.get(at).map(|object| format!("{object:?}")))
            };
            return Some((format!("the class or length of object {at}"), shape(seen), shape(self)));
        }
        let byte_of = |ours: &[u8], theirs: &[u8]| {
            (ours != theirs)
                .then(|| first_difference(ours, theirs, |ours, theirs| ours == theirs))
                .flatten()
        };
        if let Some(at) = byte_of(&self.bytes, &seen.bytes) {
            return Some((
                place("byte", at, |object| object.bytes),
                shown(seen.bytes.get(at)),
                shown(self.bytes.get(at)),
            ));
        }
        let at = byte_of(&self.buffers, &seen.buffers)?;
        Some((
            format!("byte {at} of the buffers"),
            shown(seen.buffers.get(at)),
            shown(self.buffers.get(at)),
        ))
    }
}

/// Numbers objects in the order that a breadth-first walk meets them.
#[derive(Debug, Default)]
pub(crate) struct Numbering {
    numbers: FxHashMap<u64, u32>,
    found: Vec<u64>,
    visited: usize,
}

impl Numbering {
    pub fn clear(&mut self) {
        self.numbers.clear();
        self.found.clear();
        self.visited = 0;
    }

    pub fn number(&mut self, object: u64) -> Datum {
        Datum::Object(*self.numbers.entry(object).or_insert_with(|| {
            self.found.push(object);
            self.found.len() as u32 - 1
        }))
    }

    /// The next object whose contents are still to be walked.
    pub fn next(&mut self) -> Option<u64> {
        let object = *self.found.get(self.visited)?;
        self.visited += 1;
        Some(object)
    }
}

#[cfg(test)]
mod tests {
    use sidexit_ir::Item;
    use sidexit_ir::case::Helper;

    use super::*;

    fn sample() -> Outcome {
        let number = |value: i64| Datum::Bits(value.into());
        Outcome {
            exit: Some(ExitId(0)),
            values: vec![number(1), Datum::AnyNan(Type::F64)],
            exception: Datum::Object(0),
            calls: vec![(Helper::Weigh.id(), 0), (Helper::Collect.id(), 1)],
            arguments: vec![number(2)],
            objects: vec![
                ObjectEnd { class: Class::Array(Item::Ref), cells: 1, bytes: 0 },
                ObjectEnd { class: Class::Str, cells: 1, bytes: 2 },
            ],
            cells: vec![Datum::Object(1)],
            bytes: vec![3, 4],
            buffers: vec![5],
        }
    }

    fn difference(change: impl FnOnce(&mut Outcome)) -> Option<String> {
        let mut seen = sample();
        change(&mut seen);
        sample().difference(&seen, &Names::default())
    }

    #[test]
    fn a_made_nan_admits_any_nan_and_no_number() {
        assert_eq!(difference(|seen| seen.values[1] = Datum::Bits((-f64::NAN).into())), None);
        assert_eq!(
            difference(|seen| seen.values[1] = Datum::Bits(1.5.into())).unwrap(),
            "value 2 of g0 is 1.5, not nan"
        );
        assert!(!Datum::Bits(f64::NAN.into()).admits(Datum::Bits((-f64::NAN).into())));
    }

    #[test]
    fn every_part_is_compared() {
        let check = |change: fn(&mut Outcome), expected: &str| {
            assert!(difference(change).unwrap().starts_with(expected), "{expected}")
        };
        check(|seen| seen.exit = Some(ExitId(1)), "the exit is g1");
        check(|seen| seen.values.truncate(1), "value 2 of g0 is nothing");
        check(|seen| seen.exception = Datum::Bits(Const::NULL), "the pending exception is null");
        check(|seen| seen.calls.truncate(1), "helper call 2 is nothing, not @collect");
        check(|seen| seen.arguments[0] = Datum::Hole, "value 1 of helper call 1 (@weigh)");
        check(
            |seen| seen.cells[0] = Datum::Object(0),
            "field or item 0 of object 0 is object 0, not object 1",
        );
        check(|seen| seen.objects[1].class = Class::Unicode, "the class or length of object 1");
        check(|seen| seen.bytes[1] = 9, "byte 1 of object 1 is 9, not 4");
        check(|seen| seen.buffers[0] = 9, "byte 0 of the buffers");
    }
}
