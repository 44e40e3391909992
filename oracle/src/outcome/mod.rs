//! All that a run leaves behind, in a form that does not depend on where objects lie.

mod datum;

use std::fmt;

use rustc_hash::FxHashMap;
use sidexit_ir::case::Names;
use sidexit_ir::{Class, ExitId, GlobalId};

pub(crate) use datum::{Datum, Lanes};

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
    /// Each function called, and where its `arguments` start. `@force` adds what it read to those.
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

fn first_unequal<T: Copy + PartialEq>(ours: &[T], theirs: &[T]) -> Option<usize> {
    // Most lists are equal, and comparing them whole is much faster.
    if ours == theirs {
        None
    } else {
        first_difference(ours, theirs, |ours, theirs| ours == theirs)
    }
}

/// One place at which two outcomes differ.
struct Contrast {
    what: String,
    seen: String,
    expected: String,
}

impl Contrast {
    /// At position `at` of a list that both outcomes have.
    fn at<T: fmt::Display>(what: String, at: usize, seen: &[T], expected: &[T]) -> Contrast {
        Contrast { what, seen: shown(seen.get(at)), expected: shown(expected.get(at)) }
    }
}

/// Whether the second datum is right where the first is expected.
trait Same: Fn(Datum, Datum) -> bool + Copy {}

impl<F: Fn(Datum, Datum) -> bool + Copy> Same for F {}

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
        let Contrast { what, seen, expected } = self.contrast(seen, names, Datum::admits)?;
        Some(format!("{what} is {seen}, not {expected}"))
    }

    /// Whether two machines agree.
    pub fn agrees_with_peer(&self, peer: &Outcome) -> bool {
        self.contrast(peer, &Names::default(), Datum::agrees_with_peer).is_none()
    }

    /// The difference that is likely to be nearest to its cause.
    fn contrast(&self, seen: &Outcome, names: &Names, same: impl Same) -> Option<Contrast> {
        self.argument_contrast(seen, names, same)
            .or_else(|| self.exit_contrast(seen, names, same))
            .or_else(|| self.call_contrast(seen, names))
            .or_else(|| self.exception_contrast(seen, same))
            .or_else(|| self.memory_contrast(seen, same))
    }

    fn argument_contrast(
        &self,
        seen: &Outcome,
        names: &Names,
        same: impl Same,
    ) -> Option<Contrast> {
        let at = first_difference(&self.arguments, &seen.arguments, same)?;
        if at == self.arguments.len().min(seen.arguments.len()) {
            return None;
        }
        let call = self.calls.partition_point(|call| call.1 <= at);
        let (function, first) = self.calls[call - 1];
        let function = names.global(function);
        let what = format!("value {} of helper call {call} (@{function})", at - first + 1);
        Some(Contrast::at(what, at, &seen.arguments, &self.arguments))
    }

    fn exit_contrast(&self, seen: &Outcome, names: &Names, same: impl Same) -> Option<Contrast> {
        if self.exit != seen.exit {
            let what = "the exit".into();
            return Some(Contrast {
                what,
                seen: seen.summary(names),
                expected: self.summary(names),
            });
        }
        let at = first_difference(&self.values, &seen.values, same)?;
        let exit = self.exit.map_or_else(String::new, |exit| names.exit(exit));
        Some(Contrast::at(format!("value {} of {exit}", at + 1), at, &seen.values, &self.values))
    }

    fn call_contrast(&self, seen: &Outcome, names: &Names) -> Option<Contrast> {
        if self.calls == seen.calls && self.arguments.len() == seen.arguments.len() {
            return None;
        }
        let at = first_unequal(&self.calls, &seen.calls).unwrap_or(0);
        let helper = |outcome: &Outcome| {
            shown(outcome.calls.get(at).map(|call| format!("@{}", names.global(call.0))))
        };
        let what = format!("helper call {}", at + 1);
        Some(Contrast { what, seen: helper(seen), expected: helper(self) })
    }

    fn exception_contrast(&self, seen: &Outcome, same: impl Same) -> Option<Contrast> {
        if same(self.exception, seen.exception) {
            return None;
        }
        Some(Contrast::at("the pending exception".into(), 0, &[seen.exception], &[self.exception]))
    }

    fn memory_contrast(&self, seen: &Outcome, same: impl Same) -> Option<Contrast> {
        let place = |unit: &str, at: usize, end: fn(&ObjectEnd) -> usize| {
            let object = self.objects.partition_point(|object| end(object) <= at);
            let start = self.objects[..object].last().map_or(0, end);
            format!("{unit} {} of object {object}", at - start)
        };
        if let Some(at) = first_difference(&self.cells, &seen.cells, same) {
            let what = place("field or item", at, |object| object.cells);
            return Some(Contrast::at(what, at, &seen.cells, &self.cells));
        }
        if let Some(at) = first_unequal(&self.objects, &seen.objects) {
            let shape = |outcome: &Outcome| {
                shown(outcome.objects.get(at).map(|object| format!("{object:?}")))
            };
            let what = format!("the class or length of object {at}");
            return Some(Contrast { what, seen: shape(seen), expected: shape(self) });
        }
        if let Some(at) = first_unequal(&self.bytes, &seen.bytes) {
            let what = place("byte", at, |object| object.bytes);
            return Some(Contrast::at(what, at, &seen.bytes, &self.bytes));
        }
        let at = first_unequal(&self.buffers, &seen.buffers)?;
        Some(Contrast::at(format!("byte {at} of the buffers"), at, &seen.buffers, &self.buffers))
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
    use sidexit_ir::case::Helper;
    use sidexit_ir::{Const, Item, Type};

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
