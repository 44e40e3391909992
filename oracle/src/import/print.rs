//! Writes a case's declarations and units as text.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use sidexit_ir::case::Helper;
use sidexit_ir::{Effect, Opcode, Type, Value};

use super::layout::{Layouts, RECORD};
use super::names::Names;
use super::program::{Arg, Buffer, Descr, Kind, Op, Place, Program, Unit};
use super::synthesis::{Facts, Tag};

/// The buffer that bounds a run, and the offsets of its two counts.
pub(super) const FUEL: &str = "fuel";
pub(super) const JUMPS_LEFT: u32 = 0;
pub(super) const CALLS_LEFT: u32 = 8;

#[derive(Clone, Debug, Default)]
pub(super) struct Text {
    pub text: String,
    pub lines: u32,
}

impl Text {
    pub fn line(&mut self, line: impl AsRef<str>) {
        self.text.push_str(line.as_ref());
        self.text.push('\n');
        self.lines += 1;
    }

    pub fn comment(&mut self, comment: &str) {
        let shown: String =
            comment.chars().take(160).map(|c| if c.is_control() { ' ' } else { c }).collect();
        self.line(format!("# {}", shown.trim_end()));
    }
}

pub(super) struct Printer<'a> {
    pub program: &'a Program<'a>,
    pub facts: &'a Facts,
    pub layouts: Layouts,
    pub out: Text,
    /// The imported op on each line that has one.
    pub places: FxHashMap<u32, Place>,
    pub loops: FxHashMap<usize, String>,
    /// The loops that some unit calls.
    pub called: BTreeSet<usize>,
    pub functions: FxHashMap<usize, String>,
    pub guards: FxHashMap<Place, String>,
    labels: FxHashMap<usize, String>,
}

pub(super) fn buffer_name(buffer: Buffer) -> String {
    match buffer {
        Buffer::Computed => "raw".into(),
        Buffer::At(address) => format!("raw_{address:x}"),
    }
}

/// The step that declares a fixed object. `class` is for a struct, `length` for the rest.
pub(super) fn declaration(name: &str, kind: Option<Kind>, class: &str, length: u64) -> String {
    match kind.unwrap_or(Kind::Struct) {
        Kind::Struct => format!("object {name} {class}"),
        Kind::Array(item) => format!("array {name} {} {length}", item.name()),
        Kind::Records => format!("array {name} {RECORD} {length}"),
        Kind::Str => format!("string {name} {length}"),
        Kind::Unicode => format!("unicode {name} {length}"),
    }
}

impl<'a> Printer<'a> {
    pub fn new(
        program: &'a Program<'a>,
        facts: &'a Facts,
        layouts: Layouts,
        units: &BTreeSet<usize>,
    ) -> Self {
        let (out, places, loops, called, functions, guards, labels) = Default::default();
        let mut printer = Printer {
            program,
            facts,
            layouts,
            out,
            places,
            loops,
            called,
            functions,
            guards,
            labels,
        };
        printer.out.comment(
            "Imported from a PyPy log. The heap, the inputs and the results of calls are made up,",
        );
        printer.out.comment("and so is each op that is marked as added.");
        printer.out.line(format!("version {}", sidexit_ir::case::Case::VERSION));
        printer.layouts.declarations.lines().for_each(|line| printer.out.line(line));
        printer.declare(units);
        units.iter().for_each(|&unit| printer.unit(unit));
        printer
    }

    /// Names all that the units mention, and declares their data and functions.
    fn declare(&mut self, units: &BTreeSet<usize>) {
        let (program, mut points, mut loops) = (self.program, Names::default(), Names::default());
        let mut globals = Names::reserving(Helper::ALL.map(Helper::name));
        let (mut buffers, mut objects, mut functions) =
            (BTreeSet::new(), BTreeSet::new(), BTreeSet::new());
        for &unit in units {
            if program.units[unit].guard.is_none() {
                self.loops.insert(unit, loops.fresh(&program.units[unit].name.replace(' ', "")));
            }
            for (index, op) in program.units[unit].ops.iter().enumerate() {
                for arg in op.args.iter().chain(op.fail_args.iter().flatten()) {
                    match *arg {
                        Arg::Buffer(buffer) => _ = buffers.insert(buffer),
                        Arg::Object(id) => _ = objects.insert(self.facts.constant(id)),
                        Arg::Value(_) | Arg::Const(_) => {}
                    }
                }
                let rewritten =
                    op.result.filter(|_| self.facts.rewritten.contains(&Place { unit, op: index }));
                functions.extend(rewritten.map(|loaded| program.writer(loaded.ty())));
                functions.extend(program.invalidator(Place { unit, op: index }));
                match (op.opcode, op.descr) {
                    (_, Descr::Loop(target)) => _ = self.called.insert(target),
                    (_, Descr::Call(function, _)) => _ = functions.insert(function),
                    (Opcode::Label, Descr::Label(label)) => {
                        self.labels
                            .insert(label, points.fresh(&format!("L{}", program.labels[label].0)));
                    }
                    (opcode, _) if opcode.effect() == Effect::Guard => {
                        let name =
                            points.fresh(&format!("g{}", op.address.trim_start_matches("0x")));
                        self.guards.insert(Place { unit, op: index }, name);
                    }
                    _ => {}
                }
            }
        }
        self.out.line(format!("buffer {FUEL} 16"));
        buffers.into_iter().for_each(|buffer| {
            self.out.line(format!("buffer {} {}", buffer_name(buffer), Buffer::SIZE))
        });
        for id in objects {
            let shape = self.facts.shapes.get(&Tag::Constant(id)).cloned().unwrap_or_default();
            let class = self.layouts.struct_of(
                shape.class.or(shape.ancestors.first().copied()),
                Some(Tag::Constant(id)),
            );
            let length = self.facts.lengths.get(&id).map_or(0, |length| length.items);
            self.out.line(declaration(&format!("ptr{id}"), shape.kind, class, length));
        }
        for number in functions {
            // The prefix keeps these apart from the names of data.
            let name = globals.fresh(&format!(
                "fn_{}",
                program.functions.items[number].name.trim_start_matches('_')
            ));
            self.out.line(format!("function {name}"));
            self.functions.insert(number, name);
        }
    }

    fn arg(&self, unit: &Unit<'_>, arg: Arg) -> String {
        match arg {
            Arg::Value(value) => format!("{}{}", value.ty().letter(), unit.numbers[value.index()]),
            Arg::Const(constant) => constant.to_string(),
            Arg::Object(id) => format!("@ptr{}", self.facts.constant(id)),
            Arg::Buffer(buffer) => format!("@{}", buffer_name(buffer)),
        }
    }

    fn list(&self, unit: &Unit<'_>, args: impl Iterator<Item = Option<Arg>>) -> String {
        args.map(|arg| arg.map_or("None".into(), |arg| self.arg(unit, arg)))
            .collect::<Vec<_>>()
            .join(", ")
    }

    fn unit(&mut self, index: usize) {
        let unit = &self.program.units[index];
        let inputs = self.list(unit, unit.inputs.iter().map(|&input| Some(Arg::Value(input))));
        self.out.line("");
        self.out.comment(unit.title);
        self.out.line(match unit.guard {
            Some(guard) => format!("bridge {} [{inputs}]", self.guards[&guard]),
            None => format!("loop {} [{inputs}]", self.loops[&index]),
        });
        let spare = unit.numbers.iter().max().map_or(0, |last| last + 1);
        if self.called.contains(&index) {
            self.spend(CALLS_LEFT, spare, &inputs);
        }
        for (position, op) in unit.ops.iter().enumerate() {
            op.note.into_iter().for_each(|note| self.out.comment(note));
            if op.opcode == Opcode::Jump {
                self.spend(
                    JUMPS_LEFT,
                    spare + 3,
                    &self.list(unit, op.args.iter().copied().map(Some)),
                );
            }
            let place = Place { unit: index, op: position };
            if let Some((store, ty)) = op.store_to_match().zip(op.result.map(Value::ty))
                && self.facts.rewritten.contains(&place)
            {
                let written = format!("{}{}", ty.letter(), spare + 6 + position as u64);
                self.out.line(format!(
                    "{written} = call(@{})  # added",
                    self.functions[&self.program.writer(ty)]
                ));
                let store = Op::new(store, op.args.clone(), op.descr);
                self.out.line(self.op(unit, &store, place, Some(written)) + "  # added");
            }
            if let Some(function) = self.program.invalidator(place) {
                let (answer, state) =
                    (spare + 6 + position as u64, self.list(unit, op.fail_args.iter().copied()));
                self.out.line(format!("i{answer} = call(@{})  # added", self.functions[&function]));
                self.out.line(format!(
                    "guard_false(i{answer}, descr={}) [{state}]  # added",
                    self.guards[&place]
                ));
                self.out.line(format!("{}() [{state}]", op.opcode.name()));
            } else {
                self.out.line(
                    self.op(unit, op, place, None) + if op.is_added { "  # added" } else { "" },
                );
            }
            self.places.extend((!op.is_added).then_some((self.out.lines, place)));
        }
    }

    /// Leaves with `state` if a count of the fuel has run out. It takes three values, from `first` on.
    fn spend(&mut self, offset: u32, first: u64, state: &str) {
        let [count, less, any] = [first, first + 1, first + 2];
        let ops = [
            format!("i{count} = raw_load(@{FUEL}, {offset}, descr=i64)"),
            format!("i{less} = int_sub(i{count}, 1)"),
            format!("raw_store(@{FUEL}, {offset}, i{less}, descr=i64)"),
            format!("i{any} = int_ge(i{less}, 0)"),
            format!("guard_true(i{any}) [{state}]"),
        ];
        ops.iter().for_each(|op| self.out.line(format!("{op}  # added")));
    }

    fn op(&self, unit: &Unit<'_>, op: &Op<'_>, place: Place, stored: Option<String>) -> String {
        let (info, layouts) = (op.opcode.info(), &self.layouts);
        let mut args: Vec<String> =
            op.args.iter().map(|&arg| self.arg(unit, arg)).chain(stored).collect();
        let descr = match op.descr {
            Descr::None | Descr::Kind(Kind::Str | Kind::Unicode | Kind::Struct) => None,
            Descr::Class(class) => Some(&layouts.classes[&class][..]),
            Descr::Site(site) => {
                let class = self.facts.shapes.get(&Tag::Site(site)).and_then(|shape| shape.class);
                Some(layouts.struct_of(class, Some(Tag::Site(site))))
            }
            Descr::Field(field) if matches!(op.opcode, Opcode::GetfieldGc | Opcode::SetfieldGc) => {
                Some(&layouts.fields[&field][..])
            }
            Descr::Field(field) => Some(&layouts.interior_fields[&field][..]),
            Descr::Kind(Kind::Records) => Some(RECORD),
            Descr::Item(item) | Descr::Kind(Kind::Array(item)) => Some(item.name()),
            Descr::Loop(target) => Some(&self.loops[&target][..]),
            Descr::Label(label) => Some(&self.labels[&label][..]),
            Descr::Call(function, ret) => {
                args.insert(info.args.len() - 1, format!("@{}", self.functions[&function]));
                args.extend(
                    ret.filter(|_| op.result.map(|result| result.ty()) == Some(Type::I64))
                        .map(|item| format!("ret={}", item.name())),
                );
                None
            }
        };
        let result =
            op.result.map_or(String::new(), |result| self.arg(unit, Arg::Value(result)) + " = ");
        let Some(guard) = self.guards.get(&place) else {
            args.extend(descr.map(|descr| format!("descr={descr}")));
            return format!("{result}{}({})", info.name, args.join(", "));
        };
        args.extend(descr.map(String::from).into_iter().chain([format!("descr={guard}")]));
        format!(
            "{result}{}({}) [{}]",
            info.name,
            args.join(", "),
            self.list(unit, op.fail_args.iter().copied())
        )
    }
}
