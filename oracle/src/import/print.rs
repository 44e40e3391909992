//! Writes a case's declarations and units as text.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use sidexit_ir::case::Helper;
use sidexit_ir::{Effect, Opcode, Type, Value};

use super::layout::{Layouts, RECORD};
use super::names::Names;
use super::program::{Arg, Buffer, Descr, Kind, Op, Place, Program, Unit};
use super::synthesis::{Facts, Tag};
use crate::subject::last_words::one_line;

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

    /// An op that the log does not have.
    fn added(&mut self, op: &str) {
        self.line(format!("{op}  # added"));
    }

    pub fn comment(&mut self, comment: &str) {
        self.line(format!("# {}", one_line(comment, 160).trim_end()));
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
        let mut printer = Printer {
            program,
            facts,
            layouts,
            out: Text::default(),
            places: FxHashMap::default(),
            loops: FxHashMap::default(),
            called: BTreeSet::new(),
            functions: FxHashMap::default(),
            guards: FxHashMap::default(),
            labels: FxHashMap::default(),
        };
        printer.out.comment(
            "Imported from a PyPy log. The heap, the inputs and the results of calls are made up,",
        );
        printer.out.comment("and so is each op that is marked as added.");
        // PyPy's ops are all in the first version.
        printer.out.line("version 1");
        for line in printer.layouts.declarations.lines() {
            printer.out.line(line);
        }
        printer.name_targets(units);
        printer.declare_data(units);
        printer.declare_functions(units);
        for &unit in units {
            printer.unit(unit);
        }
        printer
    }

    /// Names the loops, labels and guards.
    fn name_targets(&mut self, units: &BTreeSet<usize>) {
        let program = self.program;
        let mut loops = Names::default();
        let mut points = Names::default();
        for &unit in units {
            if program.units[unit].guard.is_none() {
                self.loops.insert(unit, loops.fresh(&program.units[unit].name.replace(' ', "")));
            }
        }
        for (place, op) in program.ops_of(units) {
            match op.descr {
                Descr::Loop(target) => {
                    self.called.insert(target);
                }
                Descr::Label(label) if op.opcode == Opcode::Label => {
                    let (token, _) = program.labels[label];
                    self.labels.insert(label, points.fresh(&format!("L{token}")));
                }
                _ if op.opcode.effect() == Effect::Guard => {
                    let address = op.address.trim_start_matches("0x");
                    self.guards.insert(place, points.fresh(&format!("g{address}")));
                }
                _ => {}
            }
        }
    }

    /// Declares the buffers and constant objects that the units mention.
    fn declare_data(&mut self, units: &BTreeSet<usize>) {
        let mut buffers = BTreeSet::new();
        let mut objects = BTreeSet::new();
        for (_, op) in self.program.ops_of(units) {
            for arg in op.args.iter().chain(op.fail_args.iter().flatten()) {
                match *arg {
                    Arg::Buffer(buffer) => buffers.insert(buffer),
                    Arg::Object(id) => objects.insert(self.facts.constant(id)),
                    Arg::Value(_) | Arg::Const(_) => continue,
                };
            }
        }
        self.out.line(format!("buffer {FUEL} 16"));
        for buffer in buffers {
            self.out.line(format!("buffer {} {}", buffer_name(buffer), Buffer::SIZE));
        }
        for id in objects {
            let shape = self.facts.shape(Tag::Constant(id));
            let class = self.layouts.struct_of(shape.lineage().next(), Some(Tag::Constant(id)));
            let length = self.facts.lengths.get(&id).map_or(0, |length| length.items);
            self.out.line(declaration(&format!("ptr{id}"), shape.kind, class, length));
        }
    }

    /// Declares the functions that the units call, in the log or in added ops.
    fn declare_functions(&mut self, units: &BTreeSet<usize>) {
        let program = self.program;
        let mut functions = BTreeSet::new();
        for (place, op) in program.ops_of(units) {
            if let Some(loaded) = op.result
                && self.facts.rewritten.contains(&place)
            {
                functions.insert(program.writer(loaded.ty()));
            }
            functions.extend(program.invalidator(place));
            if let Descr::Call(function, _) = op.descr {
                functions.insert(function);
            }
        }
        let mut globals = Names::reserving(Helper::ALL.map(Helper::name));
        for number in functions {
            let stem = program.functions.items[number].name.trim_start_matches('_');
            // The prefix keeps these apart from the names of data.
            let name = globals.fresh(&format!("fn_{stem}"));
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
        // Added values are numbered from here: three for each count of the fuel, then one an op.
        let spare = unit.numbers.iter().max().map_or(0, |last| last + 1);
        if self.called.contains(&index) {
            self.spend(CALLS_LEFT, spare, &inputs);
        }
        for (position, op) in unit.ops.iter().enumerate() {
            if let Some(note) = op.note {
                self.out.comment(note);
            }
            if op.opcode == Opcode::Jump {
                let state = self.list(unit, op.args.iter().copied().map(Some));
                self.spend(JUMPS_LEFT, spare + 3, &state);
            }
            let place = Place { unit: index, op: position };
            let answer = spare + 6 + position as u64;
            if let Some(store) = op.store_to_match()
                && let Some(ty) = op.result.map(Value::ty)
                && self.facts.rewritten.contains(&place)
            {
                let written = format!("{}{answer}", ty.letter());
                let writer = &self.functions[&self.program.writer(ty)];
                self.out.added(&format!("{written} = call(@{writer})"));
                let store = Op::new(store, op.args.clone(), op.descr);
                self.out.added(&self.op(unit, &store, place, Some(written)));
            }
            if let Some(function) = self.program.invalidator(place) {
                let state = self.list(unit, op.fail_args.iter().copied());
                let guard = &self.guards[&place];
                self.out.added(&format!("i{answer} = call(@{})", self.functions[&function]));
                self.out.added(&format!("guard_false(i{answer}, descr={guard}) [{state}]"));
                self.out.line(format!("{}() [{state}]", op.opcode.name()));
            } else if op.is_added {
                self.out.added(&self.op(unit, op, place, None));
            } else {
                self.out.line(self.op(unit, op, place, None));
            }
            if !op.is_added {
                self.places.insert(self.out.lines, place);
            }
        }
    }

    /// Leaves with `state` if a count of the fuel has run out. It takes three values, from `first`
    /// on.
    fn spend(&mut self, offset: u32, first: u64, state: &str) {
        let count = first;
        let less = first + 1;
        let any = first + 2;
        let ops = [
            format!("i{count} = raw_load(@{FUEL}, {offset}, descr=i64)"),
            format!("i{less} = int_sub(i{count}, 1)"),
            format!("raw_store(@{FUEL}, {offset}, i{less}, descr=i64)"),
            format!("i{any} = int_ge(i{less}, 0)"),
            format!("guard_true(i{any}) [{state}]"),
        ];
        for op in ops {
            self.out.added(&op);
        }
    }

    fn op(&self, unit: &Unit<'_>, op: &Op<'_>, place: Place, stored: Option<String>) -> String {
        let info = op.opcode.info();
        let layouts = &self.layouts;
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
                if let Some(item) = ret
                    && op.result.map(Value::ty) == Some(Type::I64)
                {
                    args.push(format!("ret={}", item.name()));
                }
                None
            }
        };
        let result =
            op.result.map_or(String::new(), |result| self.arg(unit, Arg::Value(result)) + " = ");
        let Some(guard) = self.guards.get(&place) else {
            args.extend(descr.map(|descr| format!("descr={descr}")));
            return format!("{result}{}({})", info.name, args.join(", "));
        };
        // A guard's `descr=` is its name, so its class is an argument.
        args.extend(descr.map(String::from));
        args.push(format!("descr={guard}"));
        let state = self.list(unit, op.fail_args.iter().copied());
        format!("{result}{}({}) [{state}]", info.name, args.join(", "))
    }
}
