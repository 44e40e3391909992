//! Prints a case as text that parses back to it.

use std::fmt::{self, Write};

use super::{Answer, Case, Data, Expected, Names, Osr, Run, Settings, Step};
use crate::Target;
use crate::{Abi, Descr, Edge, Exit, Op, Opcode, Operand, Place, StructId, Takes, Type, Unit};

fn list<T>(items: impl IntoIterator<Item = T>, show: impl FnMut(T) -> String) -> String {
    items.into_iter().map(show).collect::<Vec<_>>().join(", ")
}

impl Names {
    /// `typed` says that the place fixes the type, so that a constant needs no ending.
    fn operand(&self, unit: &Unit, operand: Operand, typed: bool) -> String {
        match operand {
            Operand::Value(value) => unit.value_name(value),
            Operand::Global(id, _) => format!("@{}", self.global(id)),
            Operand::Const(constant) if !typed && matches!(constant.ty, Type::I32 | Type::F32) => {
                format!("{constant}_{}", constant.ty.letter())
            }
            Operand::Const(constant) => constant.to_string(),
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
        let shows_type = info
            .args
            .iter()
            .zip(&op.args)
            .any(|(place, arg)| place.is_generic() && arg.value().is_some())
            || (info.result.is_some_and(Place::is_generic) && !op.opcode.is_variadic());
        let typed = |position: usize| match info.args.get(position) {
            Some(place) => shows_type || !place.is_generic(),
            None => info.takes != Takes::Call,
        };
        let mut args: Vec<String> = op
            .args
            .iter()
            .enumerate()
            .map(|(at, &arg)| self.operand(unit, arg, typed(at)))
            .collect();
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
            Descr::Loop(id) => args.push(format!("descr={}", self.loop_(*id))),
            Descr::Label(id) => args.push(format!("descr={}", self.label(*id))),
            Descr::Call { abi, ret } => {
                args.extend(ret.map(|item| format!("ret={}", item.name())));
                args.extend((*abi != Abi::SysV).then(|| format!("abi={}", abi.name())));
            }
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
            op.result.map_or(String::new(), |result| format!("{} = ", unit.value_name(result)));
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
        let mut text = format!("[{}]\n", list(&unit.inputs, |&input| unit.value_name(input)));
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
        }
    }

    /// A `run` step as a line of text.
    pub fn run(&self, run: &Run) -> String {
        let args = list(&run.args, |&arg| self.operand(&Unit::default(), arg, true));
        let expect = run.expect.as_ref().map(|(exit, values)| {
            format!(" => {} [{}]", self.exit(*exit), list(values, |&value| self.expected(value)))
        });
        format!("run {}({args}){}", self.loop_(run.target), expect.unwrap_or_default())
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
        ("features", if options.features.bmi2 { "bmi2".into() } else { String::new() }),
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
    lines
        .iter()
        .filter(|(_, value)| !value.is_empty())
        .try_for_each(|(key, value)| writeln!(f, "set {key} {value}"))?;
    settings.choices.iter().try_for_each(|(name, value)| writeln!(f, "set option {name} {value}"))
}

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = &self.names;
        writeln!(f, "version {}", Case::VERSION)?;
        print_settings(&self.settings, f)?;
        let mut field_counts: Vec<usize> = Vec::new();
        for step in &self.steps {
            match step {
                Step::Struct { parent, fields, .. } => {
                    let id = StructId(field_counts.len() as u32);
                    let first = parent
                        .and_then(|parent| field_counts.get(parent.index()).copied())
                        .unwrap_or(0);
                    field_counts.push(first + fields.len());
                    let parent = parent
                        .map_or(String::new(), |parent| format!(": {}", names.struct_(parent)));
                    let fields = list((first as u32..).zip(fields), |(index, item)| {
                        format!("{}: {}", names.field(id, index), item.name())
                    });
                    writeln!(f, "struct {}{parent} {{{fields}}}", names.struct_(id))?;
                }
                Step::Data { id, data, .. } => match (names.global(*id), *data) {
                    (name, Data::Buffer(size)) => writeln!(f, "buffer {name} {size}")?,
                    (name, Data::Object(class)) => {
                        writeln!(f, "object {name} {}", names.struct_(class))?
                    }
                    (name, Data::Array(item, len)) => {
                        writeln!(f, "array {name} {} {len}", item.name())?
                    }
                    (name, Data::Records(id, len)) => {
                        writeln!(f, "array {name} {} {len}", names.struct_(id))?
                    }
                    (name, Data::Str(len)) => writeln!(f, "string {name} {len}")?,
                    (name, Data::Unicode(len)) => writeln!(f, "unicode {name} {len}")?,
                },
                Step::Function { id, .. } => writeln!(f, "function {}", names.global(*id))?,
                Step::Answers { function, answers, .. } => writeln!(
                    f,
                    "answers {} [{}]",
                    names.global(*function),
                    list(answers, |&answer| names.answer(answer))
                )?,
                Step::Loop { id, unit } => {
                    write!(f, "\nloop {} {}", names.loop_(*id), names.unit_text(unit))?
                }
                Step::Bridge { guard, unit } => {
                    write!(f, "\nbridge {} {}", names.exit(*guard), names.unit_text(unit))?
                }
                Step::Osr(osr) => writeln!(
                    f,
                    "{}",
                    names.osr(osr, self.unit(osr.source).unwrap_or(&Unit::default()))
                )?,
                Step::Run(run) => writeln!(f, "{}", names.run(run))?,
                Step::Invalidate { target, .. } => {
                    writeln!(f, "invalidate {}", names.loop_(*target))?
                }
            }
        }
        Ok(())
    }
}
