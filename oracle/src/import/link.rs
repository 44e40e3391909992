//! Turns sections into units, and ties each to the guards, labels and loops before it.
//!
//! PyPy uses an address again once its code is freed, so a name means the latest thing that had it.

use rustc_hash::FxHashMap;
use sidexit_ir::{Effect, Opcode, Type, Unit as IrUnit};

use super::log::{self, Flaw, Header, Section};
use super::program::{Descr, Function, Place, Program, Unit};
use super::translate::Translator;

/// Without the name of a section and a colon, PyPy writes only when each starts and ends.
const EMPTY: &str = "it is empty; PyPy writes the ops with PYPYLOG=jit-log-opt:FILE";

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
        let index = self.program.units.len();
        let first_label = self.program.labels.len();
        if let Some(Header::Loop(number)) = section.header {
            self.loops.insert(number, index);
        }
        let unit = self.unit(section).inspect_err(|_| self.forget(section, first_label))?;
        for (position, op) in unit.ops.iter().enumerate() {
            if op.opcode.effect() == Effect::Guard {
                self.guards.insert(op.address, Place { unit: index, op: position });
            }
        }
        if let Some(guard) = unit.guard {
            self.program.bridges.insert(guard, index);
            if self.program.op(guard).opcode == Opcode::GuardNotInvalidated {
                self.program.functions.number(Function::INVALIDATED);
            }
        }
        self.program.units.push(unit);
        Ok(())
    }

    /// Takes back the names of a flawed unit, so that no later one links to it.
    fn forget(&mut self, section: &Section<'a>, first_label: usize) {
        for (token, _) in self.program.labels.drain(first_label..) {
            self.labels.remove(token);
        }
        if let Some(Header::Loop(number)) = section.header {
            self.loops.remove(number);
        }
    }

    fn unit(&mut self, section: &Section<'a>) -> Result<Unit<'a>, Flaw> {
        const MAX_LINES: usize = IrUnit::MAX_OPS / 8;
        let flaw = |cause: &str| Flaw { line: section.line, cause: cause.into() };
        if !section.is_whole {
            return Err(flaw("the log is cut off in the middle of it"));
        }
        if section.lines.len() > MAX_LINES {
            return Err(flaw(&format!("it is longer than the limit of {MAX_LINES} lines")));
        }
        let guard = match section.header {
            None if section.lines.is_empty() => return Err(flaw(EMPTY)),
            None => return Err(flaw("it has no line `# Loop N` or `# bridge out of Guard`")),
            Some(Header::Loop(_)) => None,
            Some(Header::Bridge(address)) => Some(self.free_guard(address).map_err(flaw)?),
        };
        let root =
            guard.map_or(self.program.units.len(), |guard| self.program.units[guard.unit].root);
        let unit =
            Unit { name: section.name(), title: section.title, guard, root, ..Unit::default() };

        let [(line, inputs), ref ops @ ..] = section.lines[..] else {
            return Err(flaw("it has no ops"));
        };
        let Some(inputs) = log::list(inputs) else {
            return Err(Flaw { line, cause: "expected the list of inputs".into() });
        };
        let mut translator = Translator::new(self, unit);
        translator.inputs(&inputs).map_err(|cause| Flaw { line, cause })?;
        for &(line, text) in ops {
            translator.line(text).map_err(|cause| Flaw { line, cause })?;
        }
        let unit = translator.finish();
        self.check_ends(&unit).map_err(flaw)?;
        Ok(unit)
    }

    /// The guard at `address`, if it can take a bridge.
    fn free_guard(&self, address: &str) -> Result<Place, &'static str> {
        let guard = *self.guards.get(address).ok_or("its guard is in no imported unit")?;
        if self.program.bridges.contains_key(&guard) {
            return Err("its guard has a bridge already");
        }
        Ok(guard)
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
        if end.is_none_or(|end| end + 1 != unit.ops.len()) {
            return Err("it does not end at a jump or a finish");
        }
        Ok(())
    }
}
