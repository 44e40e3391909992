//! Turns sections into units, and ties each to the guards, labels and loops before it.
//!
//! PyPy uses an address again once its code is freed, so a name means the latest thing that had it.

use rustc_hash::FxHashMap;
use sidexit_ir::{Effect, Opcode, Type, Unit as IrUnit};

use super::log::{self, Flaw, Header, Section};
use super::program::{Descr, Function, Place, Program, Unit};
use super::translate::Translator;

#[derive(Debug, Default)]
pub(super) struct Linker<'a> {
    pub program: Program<'a>,
    guards: FxHashMap<&'a str, Place>,
    pub labels: FxHashMap<&'a str, usize>,
    pub loops: FxHashMap<&'a str, usize>,
}

impl Section<'_> {
    pub fn name(&self) -> String {
        match self.header {
            Some(Header::Loop(number)) => format!("loop {number}"),
            Some(Header::Bridge(address)) => format!("bridge out of guard {address}"),
            None => format!("the unit at line {}", self.line),
        }
    }
}

impl<'a> Linker<'a> {
    pub fn add(&mut self, section: &Section<'a>) -> Result<(), Flaw> {
        let (index, first_label) = (self.program.units.len(), self.program.labels.len());
        if let Some(Header::Loop(number)) = section.header {
            self.loops.insert(number, index);
        }
        let unit = self.unit(section).inspect_err(|_| {
            self.program
                .labels
                .drain(first_label..)
                .for_each(|(token, _)| _ = self.labels.remove(token));
            if let Some(Header::Loop(number)) = section.header {
                self.loops.remove(number);
            }
        })?;
        let guards =
            unit.ops.iter().enumerate().filter(|(_, op)| op.opcode.effect() == Effect::Guard);
        self.guards.extend(guards.map(|(op, guard)| (guard.address, Place { unit: index, op })));
        self.program.bridges.extend(unit.guard.map(|guard| (guard, index)));
        if unit
            .guard
            .is_some_and(|guard| self.program.op(guard).opcode == Opcode::GuardNotInvalidated)
        {
            self.program.functions.number(Function::INVALIDATED);
        }
        self.program.units.push(unit);
        Ok(())
    }

    fn unit(&mut self, section: &Section<'a>) -> Result<Unit<'a>, Flaw> {
        let flaw = |cause: &str| Flaw { line: section.line, cause: cause.into() };
        if !section.is_whole {
            return Err(flaw("the log is cut off in the middle of it"));
        }
        if section.lines.len() > IrUnit::MAX_OPS / 8 {
            return Err(flaw(&format!(
                "it is longer than the limit of {} lines",
                IrUnit::MAX_OPS / 8
            )));
        }
        let guard = match section.header.ok_or_else(|| flaw("it has no header"))? {
            Header::Loop(_) => None,
            Header::Bridge(address) => {
                let guard = *self
                    .guards
                    .get(address)
                    .ok_or_else(|| flaw("its guard is in no imported unit"))?;
                Some(Some(guard).filter(|guard| !self.program.bridges.contains_key(guard)))
            }
        };
        let guard = guard
            .map(|guard| guard.ok_or_else(|| flaw("its guard has a bridge already")))
            .transpose()?;
        let root =
            guard.map_or(self.program.units.len(), |guard| self.program.units[guard.unit].root);
        let unit =
            Unit { name: section.name(), title: section.title, guard, root, ..Unit::default() };

        let (inputs, ops) = section.lines.split_first().ok_or_else(|| flaw("it has no ops"))?;
        let mut translator = Translator::new(self, unit);
        let listed = log::list(inputs.1).ok_or_else(|| "expected the list of inputs".to_string());
        listed
            .and_then(|listed| translator.inputs(&listed))
            .map_err(|cause| Flaw { line: inputs.0, cause })?;
        for &(line, text) in ops {
            translator.line(text).map_err(|cause| Flaw { line, cause })?;
        }
        let unit = translator.finish();
        self.check_ends(&unit).map_err(flaw)?;
        Ok(unit)
    }

    /// Checks that what enters and leaves the unit has the types that the other side has.
    fn check_ends(&self, unit: &Unit<'a>) -> Result<(), &'static str> {
        let program = &self.program;
        let unit_at = |index: usize| program.units.get(index).unwrap_or(unit);
        let inputs =
            |unit: &Unit<'_>| unit.inputs.iter().map(|input| input.ty()).collect::<Vec<Type>>();
        let given = |guard: Place| program.op(guard).fail_args.iter().flatten().map(|arg| arg.ty());
        if unit.guard.is_some_and(|guard| !given(guard).eq(inputs(unit))) {
            return Err("its inputs are not its guard's fail args");
        }
        for op in &unit.ops {
            let wanted = match op.descr {
                Descr::Loop(target) => inputs(unit_at(target)),
                Descr::Label(label) => {
                    let Place { unit, op } = program.labels[label].1;
                    unit_at(unit).ops[op].args.iter().map(|arg| arg.ty()).collect()
                }
                _ => continue,
            };
            if !op.args.iter().map(|arg| arg.ty()).eq(wanted) {
                return Err("a jump or a call passes other values than its target takes");
            }
        }
        let end = unit.ops.iter().position(|op| matches!(op.opcode, Opcode::Jump | Opcode::Finish));
        end.filter(|end| end + 1 == unit.ops.len())
            .map(drop)
            .ok_or("it does not end at a jump or a finish")
    }
}
