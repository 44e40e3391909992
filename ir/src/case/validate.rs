//! The rules of a whole case: the IR check on each unit, and what the steps ask of each other.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Answer, Case, Data, Helper, Osr, Run, Step};
use crate::check::Checker;
use crate::declarations::Declarations;
use crate::entrance::check_entry;
use crate::typing::expect_types;
use crate::{Class, Entry, GlobalId, IrError, Item, Line, Op, Opcode, Operand, Takes, Type, Unit};

impl Case {
    /// Checks all that can be known without running the case.
    pub fn validate(&self) -> Result<(), IrError> {
        let options = &self.settings.options;
        options
            .target
            .check_register_file(&options.registers)
            .map_err(|cause| IrError::on_line(Line(0), cause))?;
        let mut validator = Validator::default();
        for step in &self.steps {
            validator.step(step)?;
        }
        Ok(())
    }
}

#[derive(Debug, Default)]
struct Validator<'a> {
    declarations: Declarations,
    checker: Checker,
    units: FxHashMap<Entry, &'a Unit>,
    data: FxHashMap<GlobalId, Data>,
    functions: FxHashSet<GlobalId>,
    buffers: usize,
    buffer_bytes: u64,
    object_bytes: u64,
}

impl<'a> Validator<'a> {
    fn step(&mut self, step: &'a Step) -> Result<(), IrError> {
        let here = |cause: &str| IrError::on_line(step.line(), cause);
        match step {
            Step::Struct { parent, fields, .. } => {
                match self.declarations.layouts.declare(*parent, fields) {
                    Some(_) => Ok(()),
                    None => Err(here("the struct has no such parent, or passes a limit")),
                }
            }
            Step::Data { id, data, .. } => self.data(*id, *data).map_err(|cause| here(&cause)),
            Step::Function { id, .. } => {
                self.unused(*id).map_err(here)?;
                self.functions.insert(*id);
                Ok(())
            }
            Step::Answers { function, answers, .. } => {
                self.answers(*function, answers).map_err(here)
            }
            Step::Loop { id, unit } => self.unit(Entry::Loop(*id), unit),
            Step::Bridge { guard, unit } => self.unit(Entry::Bridge(*guard), unit),
            Step::Osr(osr) => self.osr(osr),
            Step::Run(run) => self.run(run),
            Step::Invalidate { target, .. } if self.declarations.loops.contains_key(target) => {
                Ok(())
            }
            Step::Invalidate { .. } => Err(here("no such loop")),
        }
    }

    fn unused(&self, id: GlobalId) -> Result<(), &'static str> {
        let taken = id.0 < Helper::FIRST_DATA_GLOBAL
            || self.data.contains_key(&id)
            || self.functions.contains(&id);
        if taken { Err("the name is already taken") } else { Ok(()) }
    }

    fn data(&mut self, id: GlobalId, data: Data) -> Result<(), String> {
        self.unused(id)?;
        self.data.insert(id, data);
        let layouts = &self.declarations.layouts;
        let size_of = |(class, len): (Class, u64)| layouts.size_of(class, len).unwrap_or(u64::MAX);
        let (total, size) = match data {
            Data::Buffer(size) => (&mut self.buffer_bytes, size),
            Data::Object(id) | Data::Records(id, _) if layouts.get(id).is_none() => {
                return Err("no such struct".into());
            }
            // However narrow a field is, a witness may need a word for it.
            Data::Records(id, len) => {
                let words = len.saturating_mul(layouts[id].fields.len().max(1) as u64);
                (&mut self.object_bytes, size_of((Class::Array(Item::I64), words)))
            }
            _ => (&mut self.object_bytes, data.object().map_or(0, size_of)),
        };
        *total = total.saturating_add(size);
        self.buffers += usize::from(matches!(data, Data::Buffer(_)));
        if *total > Case::MAX_DATA_BYTES || self.buffers > Case::MAX_BUFFERS {
            let count = Case::MAX_BUFFERS;
            let size = Case::MAX_DATA_BYTES >> 20;
            return Err(format!(
                "a case has at most {count} buffers, {size} MiB of buffers \
                 and {size} MiB of fixed objects"
            ));
        }
        Ok(())
    }

    fn answers(&self, function: GlobalId, answers: &[Answer]) -> Result<(), &'static str> {
        if !self.functions.contains(&function) {
            return Err("only an external function has answers");
        }
        for &answer in answers {
            match answer {
                Answer::Give(Operand::Value(_)) => return Err("an answer is a constant"),
                Answer::Give(Operand::Wide(_)) => return Err("an answer is an i, w, f, s or p"),
                Answer::Give(constant) => self.constant(constant)?,
                Answer::Raise(id) if matches!(self.data.get(&id), Some(Data::Object(_))) => {}
                Answer::Raise(_) => return Err("only a fixed struct can be raised"),
            }
        }
        Ok(())
    }

    /// Checks an op's constants, and the function that it calls.
    fn op(&self, op: &Op) -> Result<(), &'static str> {
        let info = op.opcode.info();
        let function = (info.takes == Takes::Call).then(|| info.args.len() - 1);
        if let Some(function) = function {
            self.call(op, function)?;
        }
        let mut result = Ok(());
        let mut position = 0;
        op.for_each_use(
            #[inline(always)]
            |operand| {
                if operand.value().is_none() && Some(position) != function {
                    result = result.and(self.constant(operand));
                }
                position += 1;
            },
        );
        result
    }

    fn call(&self, op: &Op, function: usize) -> Result<(), &'static str> {
        match op.args[function] {
            Operand::Global(id, _) if self.functions.contains(&id) => Ok(()),
            _ => helper_call(op, function),
        }
    }

    /// Checks an operand that is not the function of a call.
    #[inline(always)]
    fn constant(&self, operand: Operand) -> Result<(), &'static str> {
        match operand {
            Operand::Global(..) if Helper::of(operand).is_some() => {
                Err("a helper can only be called")
            }
            Operand::Global(id, _) if self.functions.contains(&id) => {
                Err("a function can only be called")
            }
            Operand::Global(id, ty) if self.data.get(&id).map(|data| data.ty()) != Some(ty) => {
                Err("no such buffer or object")
            }
            Operand::Const(constant) if constant.ty == Type::Ref && constant.bits != 0 => {
                Err("a reference is null or an @name")
            }
            _ => operand.flaw().map_or(Ok(()), Err),
        }
    }

    fn unit(&mut self, entry: Entry, unit: &'a Unit) -> Result<(), IrError> {
        self.checker.check(&self.declarations, entry, unit)?;
        let cfg = &self.checker.cfg;
        for at in cfg.order.iter().flat_map(|&node| cfg.nodes[node].ops.clone()) {
            self.op(&unit.ops[at]).map_err(|cause| IrError::at(unit, at, cause))?;
        }
        self.declarations.add(entry, unit, cfg, true);
        self.units.insert(entry, unit);
        Ok(())
    }

    fn osr(&mut self, step: &Osr) -> Result<(), IrError> {
        let here = |cause: &str| IrError::on_line(step.line, cause);
        let source = self.units.get(&step.source).ok_or_else(|| here("no such unit"))?;
        for fixed in step.values.iter().filter_map(|&(_, fixed)| fixed) {
            self.constant(fixed).map_err(here)?;
        }
        check_entry(source, step.block, &step.values)
            .map_err(|error| IrError { line: step.line, ..error })?;
        let types = step.inputs().map(|input| input.ty()).collect();
        match self.declarations.loops.insert(step.id, types) {
            Some(_) => Err(here("this loop is defined twice")),
            None => Ok(()),
        }
    }

    fn run(&self, run: &Run) -> Result<(), IrError> {
        let here = |cause: &str| IrError::on_line(run.line, cause);
        let types = self.declarations.loops.get(&run.target).ok_or_else(|| here("no such loop"))?;
        if run.args.iter().any(|arg| arg.value().is_some()) {
            return Err(here("a run passes constants"));
        }
        for &arg in &run.args {
            self.constant(arg).map_err(here)?;
        }
        expect_types(
            &Unit { line: run.line, ..Unit::default() },
            None,
            "the loop takes",
            types.iter().copied(),
            &run.args,
        )
    }
}

fn helper_call(op: &Op, function: usize) -> Result<(), &'static str> {
    use Type::{F64, I32, I64, Ref};
    let helper = Helper::of(op.args[function])
        .ok_or("a case calls only @weigh, @poke, @raise, @collect, @force and its own functions")?;
    let types: smallvec::SmallVec<[Type; 32]> =
        op.args[function + 1..].iter().map(|arg| arg.ty()).collect();
    match (helper, &types[..]) {
        (Helper::Weigh, _) if op.result.is_some_and(|result| result.ty() == Ref) => {
            Err("@weigh gives a number")
        }
        (Helper::Weigh, _) => Ok(()),
        _ if op.result.is_some() => Err("of the helpers only @weigh has a result"),
        (Helper::Force, _) if op.opcode != Opcode::CallMayForce => {
            Err("@force is valid only from call_may_force")
        }
        (Helper::Poke, [I64, I64 | F64])
        | (Helper::Raise, [Ref])
        | (Helper::Collect, [])
        | (Helper::Force, [Ref, I64 | I32]) => Ok(()),
        (Helper::Poke, _) => Err("@poke takes an address and an i or an f"),
        (Helper::Raise, _) => Err("@raise takes one reference"),
        (Helper::Collect, _) => Err("@collect takes no arguments"),
        (Helper::Force, _) => Err("@force takes a token and an integer"),
    }
}
