//! Reads one unit's lines into ops, and checks each against the op table.

use rustc_hash::{FxHashMap, FxHashSet};
use sidexit_ir::{Const, Effect, Opcode, Place, Takes, Type, Unit as IrUnit, Value};

use super::descriptor::wrapped;
use super::link::Linker;
use super::log;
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
    format!("`{}`", text.chars().take(100).flat_map(char::escape_debug).collect::<String>())
}

impl<'a, 'l> Translator<'a, 'l> {
    pub fn new(linker: &'l mut Linker<'a>, unit: Unit<'a>) -> Self {
        Translator {
            linker,
            unit,
            values: FxHashMap::default(),
            defined: FxHashSet::default(),
            objects: FxHashMap::default(),
            note: None,
        }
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
                if let Ok(integer) = text.parse::<i64>() {
                    Arg::Const(integer.into())
                } else if let Ok(float) = text.parse::<f64>() {
                    Arg::Const(float.into())
                } else {
                    return Err(format!("{} is neither a value nor a constant", quoted(text)));
                }
            }
        })
    }

    pub fn line(&mut self, text: &'a str) -> Translated<()> {
        if let Some(remark) = log::remark(text) {
            self.note = Some(remark);
            return Ok(());
        }
        let line = log::op_line(text).ok_or_else(|| format!("{} is no op", quoted(text)))?;
        let mut op = self.op(&line)?;
        op.result = line.result.map(|name| self.define(name)).transpose()?;
        for &text in &line.fail_args {
            op.fail_args.push(if text == "None" { None } else { Some(self.arg(text)?) });
        }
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
    pub fn add_value(
        &mut self,
        opcode: Opcode,
        ty: Type,
        args: Vec<Arg>,
        descr: Descr,
    ) -> Translated<Arg> {
        let result = self.new_value(ty);
        self.push(Op { result: Some(result), is_added: true, ..Op::new(opcode, args, descr) })?;
        Ok(Arg::Value(result))
    }

    pub fn push(&mut self, op: Op<'a>) -> Translated<()> {
        let name = op.opcode.name();
        if !self.is_well_typed(&op) {
            return Err(format!("the operands or the result do not suit {name}"));
        }
        if !self.may_come_next(op.opcode) {
            return Err(format!("{name} does not belong behind the op before it"));
        }
        self.unit.ops.push(Op { note: self.note.take(), ..op });
        Ok(())
    }

    fn is_well_typed(&self, op: &Op<'a>) -> bool {
        let info = op.opcode.info();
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
        result_fits && args_fit && (places.len()..=most).contains(&op.args.len())
    }

    /// Some ops need a certain guard just behind them, which may stand nowhere else.
    fn may_come_next(&self, opcode: Opcode) -> bool {
        match self.unit.ops.last().map(|op| op.opcode) {
            Some(Opcode::CallMayForce | Opcode::CallReleaseGil) => opcode == Opcode::GuardNotForced,
            Some(Opcode::CallAssembler) if opcode == Opcode::GuardNotForced => true,
            Some(before) if before.effect() == Effect::Overflow => {
                matches!(opcode, Opcode::GuardNoOverflow | Opcode::GuardOverflow)
            }
            _ => !opcode.follows_its_op(),
        }
    }

    pub fn finish(mut self) -> Unit<'a> {
        self.settle_type_guards();
        let unused = self.defined.iter().max().map_or(0, |last| last + 1)..;
        let unnumbered = self.unit.numbers.iter_mut().filter(|number| **number == UNNUMBERED);
        for (number, fresh) in unnumbered.zip(unused) {
            *number = fresh;
        }
        self.unit
    }
}
