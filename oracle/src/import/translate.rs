//! Reads one unit's lines into ops, and checks each against the op table.

use rustc_hash::{FxHashMap, FxHashSet};
use sidexit_ir::{Const, Effect, Opcode, Place, Takes, Type, Unit as IrUnit, Value};

use super::descriptor::wrapped;
use super::link::Linker;
use super::log::{self, MERGE_POINT};
use super::program::{Arg, Descr, Kind, Op, Unit};

pub(super) type Translated<T> = Result<T, String>;

pub(super) struct Translator<'a, 'l> {
    pub linker: &'l mut Linker<'a>,
    pub unit: Unit<'a>,
    /// The values in scope.
    values: FxHashMap<&'a str, Value>,
    defined: FxHashSet<u64>,
    objects: FxHashMap<&'a str, usize>,
    note: Option<&'a str>,
}

/// The number of a value that the log does not have, until the unit ends.
const UNNUMBERED: u64 = u64::MAX;

fn value_name(text: &str) -> Option<(Type, u32)> {
    let ty =
        [Type::I64, Type::F64, Type::Ref].into_iter().find(|ty| text.starts_with(ty.letter()))?;
    Some((ty, text[1..].parse().ok()?))
}

pub(super) fn quoted(text: &str) -> String {
    format!("`{}`", text.chars().take(60).flat_map(char::escape_debug).collect::<String>())
}

impl<'a, 'l> Translator<'a, 'l> {
    pub fn new(linker: &'l mut Linker<'a>, unit: Unit<'a>) -> Self {
        let (values, defined, objects) = Default::default();
        Translator { linker, unit, values, defined, objects, note: None }
    }

    pub fn inputs(&mut self, names: &[&'a str]) -> Translated<()> {
        self.unit.inputs = names.iter().map(|name| self.define(name)).collect::<Translated<_>>()?;
        Ok(())
    }

    pub fn new_value(&mut self, ty: Type) -> Value {
        self.unit.numbers.push(UNNUMBERED);
        Value::new(self.unit.numbers.len() - 1, ty)
    }

    fn define(&mut self, name: &'a str) -> Translated<Value> {
        let (ty, number) =
            value_name(name).ok_or_else(|| format!("{} is no value", quoted(name)))?;
        if !self.defined.insert(number.into()) {
            return Err(format!("{name} is defined twice"));
        }
        let value = self.new_value(ty);
        self.unit.numbers[value.index()] = number.into();
        self.values.insert(name, value);
        Ok(value)
    }

    pub fn arg(&mut self, text: &'a str) -> Translated<Arg> {
        let program = &mut self.linker.program;
        if value_name(text).is_some() {
            return self
                .values
                .get(text)
                .map(|&value| Arg::Value(value))
                .ok_or_else(|| format!("{text} is not in scope"));
        }
        Ok(match (wrapped(text, "ConstPtr"), wrapped(text, "ConstClass")) {
            (Some("null"), _) => Arg::Const(Const::NULL),
            (Some(name), _) => Arg::Object(*self.objects.entry(name).or_insert_with(|| {
                program.object_count += 1;
                program.object_count - 1
            })),
            // As a number, a class or a function only has to be itself.
            (_, Some(name)) => {
                Arg::Const((0x7f00_0000_0000 + 16 * program.classes.number(name) as i64).into())
            }
            _ => {
                let number = text
                    .parse::<i64>()
                    .map(Const::from)
                    .or_else(|_| text.parse::<f64>().map(Const::from));
                Arg::Const(
                    number.map_err(|_| {
                        format!("{} is neither a value nor a constant", quoted(text))
                    })?,
                )
            }
        })
    }

    pub fn line(&mut self, text: &'a str) -> Translated<()> {
        if let Some(point) = text.strip_prefix(MERGE_POINT) {
            self.note =
                Some(point.split_once('\'').map_or(point, |(_, text)| text).trim_end_matches("')"));
            return Ok(());
        }
        let line = log::op_line(text).ok_or_else(|| format!("{} is no op", quoted(text)))?;
        let mut op = self.op(&line)?;
        op.result = line.result.map(|name| self.define(name)).transpose()?;
        let fail_arg = |text: &&'a str| (*text != "None").then(|| self.arg(text)).transpose();
        op.fail_args.extend(line.fail_args.iter().map(fail_arg).collect::<Translated<Vec<_>>>()?);
        if op.opcode == Opcode::Label {
            let kept: FxHashSet<&str> = line.args.iter().copied().collect();
            self.values =
                kept.iter().filter_map(|&name| Some((name, *self.values.get(name)?))).collect();
            if self.values.len() != op.args.len() {
                return Err("a label's arguments are not distinct values".into());
            }
        }
        self.complete(op)
    }

    /// Appends an op that helps to express the next, and gives its result.
    pub fn add(
        &mut self,
        opcode: Opcode,
        ty: Option<Type>,
        args: Vec<Arg>,
        descr: Descr,
    ) -> Translated<Option<Arg>> {
        let result = ty.map(|ty| self.new_value(ty));
        self.push(Op { result, is_added: true, ..Op::new(opcode, args, descr) })?;
        Ok(result.map(Arg::Value))
    }

    pub fn push(&mut self, op: Op<'a>) -> Translated<()> {
        let (info, before) = (op.opcode.info(), self.unit.ops.last().map(|op| op.opcode));
        let element = match op.descr {
            Descr::Field(field) => Some(self.linker.program.fields.items[field].item.value_type()),
            Descr::Item(item) | Descr::Kind(Kind::Array(item)) => Some(item.value_type()),
            _ => None,
        };
        let generic = op.args.first().map(|arg| arg.ty());
        let fits = |place: Place, ty: Type| match place {
            Place::Element => element == Some(ty),
            _ => place.admits(ty) && (!place.is_generic() || generic == Some(ty)),
        };
        // A call's function is in its descr, and its result may have any type.
        let places = &info.args[..info.args.len() - usize::from(info.takes == Takes::Call)];
        let result_fits = match (info.result, op.result) {
            (Some(_), _) if info.effect == Effect::Call && places.is_empty() => true,
            (Some(place), Some(result)) => fits(place, result.ty()),
            (place, result) => {
                result.is_none() && (place.is_none() || info.effect == Effect::Guard)
            }
        };
        let most = match info.takes {
            Takes::Call => places.len() + IrUnit::MAX_CALL_ARGS,
            _ if op.opcode.is_variadic() || op.opcode == Opcode::Finish => usize::MAX,
            _ => places.len(),
        };
        let args_fit = places.iter().zip(&op.args).all(|(&place, arg)| fits(place, arg.ty()));
        if !(result_fits && args_fit && (places.len()..=most).contains(&op.args.len())) {
            return Err(format!("the operands or the result do not suit {}", info.name));
        }
        let is_paired = match before {
            Some(Opcode::CallMayForce | Opcode::CallReleaseGil) => {
                op.opcode == Opcode::GuardNotForced
            }
            Some(Opcode::CallAssembler) if op.opcode == Opcode::GuardNotForced => true,
            Some(before) if before.effect() == Effect::Overflow => {
                matches!(op.opcode, Opcode::GuardNoOverflow | Opcode::GuardOverflow)
            }
            _ => !op.opcode.follows_its_op(),
        };
        if !is_paired {
            return Err(format!("{} does not belong behind the op before it", info.name));
        }
        self.unit.ops.push(Op { note: self.note.take(), ..op });
        Ok(())
    }

    pub fn finish(mut self) -> Unit<'a> {
        self.settle_type_guards();
        let unused = self.defined.iter().max().map_or(0, |last| last + 1)..;
        self.unit
            .numbers
            .iter_mut()
            .filter(|number| **number == UNNUMBERED)
            .zip(unused)
            .for_each(|(to, n)| *to = n);
        self.unit
    }
}
