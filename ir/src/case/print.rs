//! Prints a case as text that parses back to it.

use std::fmt::{self, Write};

use rustc_hash::FxHashMap;

use super::{Answer, Case, Data, Expected, Names, Osr, Run, Settings, Step};
use crate::{
    Abi, Descr, Edge, Exit, ExitId, Item, Literal, Op, Opcode, Operand, Place, StructId, Takes,
    Target, Type, Unit, Value,
};

fn list<T>(items: impl IntoIterator<Item = T>, show: impl FnMut(T) -> String) -> String {
    items.into_iter().map(show).collect::<Vec<_>>().join(", ")
}

/// Such as `_w` or `_i12`.
fn ending(ty: Type) -> String {
    match ty {
        Type::Ref => String::new(),
        Type::Wide(_) => format!("_{}", ty.name()),
        _ => format!("_{}", ty.letter()),
    }
}

/// A constant without its ending. One number stands for a vector of equal lanes.
fn shortest(literal: Literal) -> String {
    let is_splat = literal == Literal::splat(literal.ty(), literal.lane(0));
    if is_splat { literal.scalar(0).to_string() } else { literal.to_string() }
}

/// A value where it is defined: `i0`, or `v0: i16x4`.
fn definition(unit: &Unit, value: Value) -> String {
    let name = unit.value_name(value);
    if name.starts_with('v') { format!("{name}: {}", value.ty().name()) } else { name }
}

/// Whether the parser gives a bare constant in `position` the type that it has.
fn place_fixes_type(op: &Op, position: usize) -> bool {
    let info = op.opcode.info();
    match info.args.get(position) {
        None => info.takes != Takes::Call,
        // A bare constant under an item's name is what version 1 stores there.
        Some(Place::Element) => !matches!(op.descr, Descr::Exact(Type::I8 | Type::I16 | Type::I32)),
        Some(_) => {
            let written = |at: usize| Some(op.args.get(at)?.value()?.ty());
            let decided = op.opcode.type_of_constant(position, written, op.result.map(Value::ty));
            decided == Some(op.args[position].ty())
        }
    }
}

impl Names {
    /// `typed` says that the place fixes the type, so that a constant needs no ending.
    fn operand(&self, unit: &Unit, operand: Operand, typed: bool) -> String {
        match operand {
            Operand::Value(value) => unit.value_name(value),
            Operand::Global(id, _) => format!("@{}", self.global(id)),
            Operand::Const(constant) if !typed && matches!(constant.ty, Type::I32 | Type::F32) => {
                constant.to_string() + &ending(constant.ty)
            }
            Operand::Const(constant) => constant.to_string(),
            Operand::Wide(literal) if typed => shortest(literal),
            Operand::Wide(literal) => shortest(literal) + &ending(literal.ty()),
        }
    }

    /// One of the operands between an op's parentheses.
    fn argument(&self, unit: &Unit, op: &Op, position: usize) -> String {
        match (op.opcode, op.args[position]) {
            (Opcode::Block, Operand::Value(param)) => definition(unit, param),
            (Opcode::Bitcast, Operand::Const(constant)) => {
                constant.to_string() + &ending(constant.ty)
            }
            (Opcode::IntTrunc | Opcode::IntSext | Opcode::IntZext, Operand::Const(constant))
                if !place_fixes_type(op, position) =>
            {
                constant.to_string() + &ending(constant.ty)
            }
            (_, Operand::Value(value)) => unit.value_name(value),
            (_, arg) => self.operand(unit, arg, place_fixes_type(op, position)),
        }
    }

    fn edge(&self, unit: &Unit, edge: &Edge) -> String {
        format!(
            "{}({})",
            unit.block_name(edge.block),
            list(&edge.args, |&arg| self.operand(unit, arg, true))
        )
    }

    fn fail_args(&self, unit: &Unit, exit: &Exit) -> String {
        let show =
            |arg: &Option<Operand>| arg.map_or("None".into(), |arg| self.operand(unit, arg, false));
        if exit.frames.is_empty() {
            return list(&exit.args, show);
        }
        let mut args = exit.args.iter();
        let frames = exit.frames.iter().map(|frame| {
            format!(
                "{}@{}: {}",
                frame.function,
                frame.pc,
                list(args.by_ref().take(frame.len), show)
            )
        });
        frames.collect::<Vec<_>>().join(" | ")
    }

    /// One op as a line of text.
    pub fn op(&self, unit: &Unit, op: &Op) -> String {
        let info = op.opcode.info();
        let mut args: Vec<String> =
            (0..op.args.len()).map(|at| self.argument(unit, op, at)).collect();
        match &op.descr {
            Descr::None => {}
            Descr::Block(block) => {
                return format!("block {}({})", unit.block_name(*block), args.join(", "));
            }
            Descr::Edges(edges) => return self.terminator(unit, op.opcode, &args.concat(), edges),
            Descr::Struct(id) if matches!(info.takes, Takes::Class | Takes::ArrayClass) => {
                args.push(self.struct_(*id))
            }
            Descr::Item(item) if info.takes == Takes::ArrayClass => args.push(item.name().into()),
            Descr::Struct(id) => args.push(format!("descr={}", self.struct_(*id))),
            Descr::Field(owner, index) => {
                args.push(format!("descr={}.{}", self.struct_(*owner), self.field(*owner, *index)))
            }
            Descr::Item(item) => args.push(format!("descr={}", item.name())),
            Descr::Exact(ty) => args.push(format!("descr={}", ty.name())),
            Descr::Positions(positions) => {
                args.push(format!("<{}>", list(positions, u8::to_string)))
            }
            Descr::Loop(id) => args.push(format!("descr={}", self.loop_(*id))),
            Descr::Label(id) => args.push(format!("descr={}", self.label(*id))),
            Descr::Call { abi, ret } => {
                args.extend(ret.map(|item| format!("ret={}", item.name())));
                args.extend((*abi != Abi::SysV).then(|| format!("abi={}", abi.name())));
            }
        }
        if !op.promises.is_empty() {
            args.push(format!("assume={}", op.promises));
        }
        let mut fail_args = String::new();
        if let Some(exit) = &op.exit {
            if op.opcode != Opcode::Finish {
                fail_args = format!(" [{}]", self.fail_args(unit, exit));
            } else if !exit.args.is_empty() {
                args.push(self.fail_args(unit, exit));
            }
            args.push(format!("descr={}", self.exit(exit.id)));
        }
        let result =
            op.result.map_or(String::new(), |result| format!("{} = ", definition(unit, result)));
        format!("{result}{}({}){fail_args}", info.name, args.join(", "))
    }

    fn terminator(&self, unit: &Unit, opcode: Opcode, operand: &str, edges: &[Edge]) -> String {
        match (opcode, edges) {
            (Opcode::Branch, [yes, no]) => {
                format!("branch {operand} ? {} : {}", self.edge(unit, yes), self.edge(unit, no))
            }
            (Opcode::Switch, [cases @ .., default]) => {
                let cases = list(cases, |case| {
                    format!("{}: {}", case.key.unwrap_or_default(), self.edge(unit, case))
                });
                format!("switch {operand} [{cases}] default {}", self.edge(unit, default))
            }
            _ => format!("{} {}", opcode.name(), list(edges, |edge| self.edge(unit, edge))),
        }
    }

    /// A unit's inputs in brackets, then its ops, a line each.
    pub fn unit_text(&self, unit: &Unit) -> String {
        let mut text = format!("[{}]\n", list(&unit.inputs, |&input| definition(unit, input)));
        for op in &unit.ops {
            text.push_str(&self.op(unit, op));
            text.push('\n');
        }
        text
    }

    pub fn expected(&self, expected: Expected) -> String {
        match expected {
            Expected::Anything => "_".into(),
            Expected::Hole => "None".into(),
            Expected::NonNull => "ref".into(),
            Expected::AnyNan => "nan".into(),
            Expected::Bits(constant) => constant.to_string(),
            Expected::Global(id) => format!("@{}", self.global(id)),
            Expected::Wide { literal, nan_lanes } => literal.text(nan_lanes),
        }
    }

    /// A `run` step as a line of text.
    pub fn run(&self, run: &Run) -> String {
        self.run_with(run, |_, _| false)
    }

    /// `needs_ending` is asked about the position and the type of each expected constant.
    fn run_with(&self, run: &Run, needs_ending: impl Fn(usize, Type) -> bool) -> String {
        let args = list(&run.args, |&arg| self.operand(&Unit::default(), arg, true));
        let call = format!("run {}({args})", self.loop_(run.target));
        let Some((exit, values)) = &run.expect else { return call };
        let values = list(values.iter().enumerate(), |(position, &value)| {
            let ty = match value {
                Expected::Bits(constant) => Some(constant.ty),
                Expected::Wide { literal, .. } => Some(literal.ty()),
                _ => None,
            };
            let ending = ty.filter(|&ty| needs_ending(position, ty)).map(ending);
            self.expected(value) + &ending.unwrap_or_default()
        });
        format!("{call} => {} [{values}]", self.exit(*exit))
    }

    fn answer(&self, answer: Answer) -> String {
        match answer {
            Answer::Give(constant) => self.operand(&Unit::default(), constant, false),
            Answer::Raise(exception) => format!("raise @{}", self.global(exception)),
        }
    }

    fn osr(&self, osr: &Osr, source: &Unit) -> String {
        let values = list(&osr.values, |&(value, fixed)| {
            let fixed = fixed
                .map_or(String::new(), |fixed| format!("={}", self.operand(source, fixed, true)));
            source.value_name(value) + &fixed
        });
        format!(
            "osr {} [{values}] from {} at {}",
            self.loop_(osr.id),
            self.unit(osr.source),
            source.block_name(osr.block)
        )
    }
}

fn print_settings(settings: &Settings, f: &mut impl Write) -> fmt::Result {
    let options = &settings.options;
    let unless_zero = |number: u32| if number == 0 { String::new() } else { number.to_string() };
    let registers: Vec<&str> =
        options.registers.iter().map(|&reg| options.target.register_name(reg)).collect();
    let lines = [
        (
            "target",
            if options.target == Target::X86_64 {
                String::new()
            } else {
                options.target.to_string()
            },
        ),
        ("subject", settings.subject.clone().unwrap_or_default()),
        ("registers", registers.join(" ")),
        ("features", options.features.names().collect::<Vec<_>>().join(" ")),
        (
            "without",
            options
                .disabled
                .iter()
                .map(|optimization| optimization.name())
                .collect::<Vec<_>>()
                .join(" "),
        ),
        ("jump_span", unless_zero(options.jump_span)),
        ("reserved_slots", unless_zero(options.reserved_slots.into())),
        ("frame_padding", unless_zero(options.frame_padding.into())),
        ("counters", if options.counters { "on".into() } else { String::new() }),
        ("nursery", settings.nursery.map(|size| size.to_string()).unwrap_or_default()),
    ];
    for (key, value) in lines.iter().filter(|(_, value)| !value.is_empty()) {
        writeln!(f, "set {key} {value}")?;
    }
    for (name, value) in &settings.choices {
        writeln!(f, "set option {name} {value}")?;
    }
    Ok(())
}

/// Prints steps in order, and remembers of each what the parser will when it reads those below.
struct StepPrinter<'a> {
    case: &'a Case,
    /// For each struct so far, its number of fields with the inherited ones.
    field_counts: Vec<usize>,
    exits: FxHashMap<ExitId, &'a Exit>,
}

impl<'a> StepPrinter<'a> {
    fn step(&mut self, step: &'a Step, f: &mut impl Write) -> fmt::Result {
        let names = &self.case.names;
        if let Some((_, unit)) = step.unit() {
            let exits = unit.ops.iter().filter_map(|op| op.exit.as_deref());
            self.exits.extend(exits.map(|exit| (exit.id, exit)));
        }
        match step {
            Step::Struct { parent, fields, .. } => writeln!(f, "{}", self.struct_(*parent, fields)),
            Step::Data { id, data, .. } => {
                let name = names.global(*id);
                match *data {
                    Data::Buffer(size) => writeln!(f, "buffer {name} {size}"),
                    Data::Object(class) => writeln!(f, "object {name} {}", names.struct_(class)),
                    Data::Array(item, len) => writeln!(f, "array {name} {} {len}", item.name()),
                    Data::Records(id, len) => {
                        writeln!(f, "array {name} {} {len}", names.struct_(id))
                    }
                    Data::Str(len) => writeln!(f, "string {name} {len}"),
                    Data::Unicode(len) => writeln!(f, "unicode {name} {len}"),
                }
            }
            Step::Function { id, .. } => writeln!(f, "function {}", names.global(*id)),
            Step::Answers { function, answers, .. } => {
                let answers = list(answers, |&answer| names.answer(answer));
                writeln!(f, "answers {} [{answers}]", names.global(*function))
            }
            Step::Loop { id, unit } => {
                write!(f, "\nloop {} {}", names.loop_(*id), names.unit_text(unit))
            }
            Step::Bridge { guard, unit } => {
                write!(f, "\nbridge {} {}", names.exit(*guard), names.unit_text(unit))
            }
            Step::Osr(osr) => {
                let missing = Unit::default();
                writeln!(f, "{}", names.osr(osr, self.case.unit(osr.source).unwrap_or(&missing)))
            }
            Step::Run(run) => writeln!(f, "{}", self.run(run)),
            Step::Invalidate { target, .. } => writeln!(f, "invalidate {}", names.loop_(*target)),
        }
    }

    fn struct_(&mut self, parent: Option<StructId>, fields: &[Item]) -> String {
        let names = &self.case.names;
        let id = StructId(self.field_counts.len() as u32);
        let inherited = parent.and_then(|parent| self.field_counts.get(parent.index()));
        let first = inherited.copied().unwrap_or(0);
        self.field_counts.push(first + fields.len());
        let parent = parent.map_or(String::new(), |parent| format!(": {}", names.struct_(parent)));
        let fields = list((first as u32..).zip(fields), |(index, item)| {
            format!("{}: {}", names.field(id, index), item.name())
        });
        format!("struct {}{parent} {{{fields}}}", names.struct_(id))
    }

    fn run(&self, run: &Run) -> String {
        let exit = run.expect.as_ref().and_then(|(exit, _)| self.exits.get(exit));
        self.case.names.run_with(run, |position, ty| {
            match exit.and_then(|exit| *exit.args.get(position)?) {
                Some(arg) => arg.ty() != ty,
                None => !matches!(ty, Type::I64 | Type::F64),
            }
        })
    }
}

impl Case {
    /// The oldest format that can say the case as it is spelled.
    fn version(&self) -> u64 {
        let has_v = |unit: &Unit| unit.spelling.values.iter().any(|name| name.letter.is_none());
        let is_wide = |value: &Expected| matches!(value, Expected::Wide { .. });
        let mut expected = self.runs().filter_map(|run| run.expect.as_ref()).flat_map(|it| &it.1);
        let needs_2 = !self.is_version_1()
            || self.settings.options.target == Target::Riscv64
            || self.units().any(|(_, unit)| has_v(unit))
            || expected.any(is_wide);
        if needs_2 { 2 } else { 1 }
    }
}

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "version {}", self.version())?;
        print_settings(&self.settings, f)?;
        let mut printer =
            StepPrinter { case: self, field_counts: Vec::new(), exits: FxHashMap::default() };
        for step in &self.steps {
            printer.step(step, f)?;
        }
        Ok(())
    }
}
