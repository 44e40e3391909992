//! Where a run goes on: at a block, a label, a bridge, a called loop or its caller.
//!
//! Each transfer is a parallel assignment. `pass` reads all the values, and only then does
//! `receive` write any.

use sidexit_ir::case::Step;
use sidexit_ir::{
    Const, Counter, Descr, Edge, Entry, Exit, ExitId, LoopId, Op, Opcode, Operand, Type, Value,
};

use super::execute::{Execution, Frame, exit_of};
use super::heap::Checked;
use super::{
    Heap, Interpreter, Lanes, MAX_DEPTH, MAX_STACK_VALUES, Mark, Observer, Position, Val, lanes_in,
};
use crate::outcome::Outcome;

#[cold]
fn pass_wide(frame: &[Val], operand: &Operand, passed: &mut Vec<Lanes>) {
    passed.push(lanes_in(frame, *operand).expect("a value is defined before it is used"));
}

impl<'a> Execution<'a> {
    /// Reads operands for [`Execution::receive`], as one parallel assignment.
    #[inline]
    pub(super) fn pass<'o>(
        &mut self,
        operands: impl IntoIterator<Item = &'o Operand>,
    ) -> Checked<()> {
        let Interpreter { program, stack, passed, passed_wide, .. } = &mut *self.state;
        let frame = &stack[self.frame.base..];
        passed.clear();
        passed_wide.clear();
        for operand in operands {
            let value = match operand {
                Operand::Value(value) => frame[value.index()],
                _ => program.constant(*operand),
            };
            if let Mark::Wide(_) = value.mark {
                pass_wide(frame, operand, passed_wide);
            }
            passed.push(value);
        }
        self.spend(self.state.passed.len() as u64 / 32)
    }

    #[inline(always)]
    fn receive(&mut self, values: impl Iterator<Item = Value> + Clone) {
        let frame = &mut self.state.stack[self.frame.base..];
        for (value, &passed) in values.clone().zip(&self.state.passed) {
            frame[value.index()] = passed;
        }
        if !self.state.passed_wide.is_empty() {
            self.receive_wide(values);
        }
    }

    #[cold]
    fn receive_wide(&mut self, values: impl Iterator<Item = Value>) {
        for (position, value) in values.filter(|value| value.ty().is_wide()).enumerate() {
            self.set_lanes(Some(value), self.state.passed_wide[position]);
        }
    }

    #[inline]
    pub(super) fn count(&mut self, counter: Counter) {
        if let Some(counts) = &mut self.state.counts {
            *counts.entry(counter).or_default() += 1;
        }
    }

    fn go_to(&mut self, at: Position) {
        self.frame.unit = self.steps[at.step].unit().expect("the step has a unit").1;
        self.frame.at = at;
    }

    /// Continues at a `block` or a `label` of this unit, which takes what was passed.
    #[inline(always)]
    fn go_to_header(&mut self, header: usize) {
        self.frame.at.op = header;
        let param = |param: &Operand| param.value().expect("a header lists values");
        self.receive(self.frame.unit.ops[header].args.iter().map(param));
    }

    /// Starts an activation of a loop with what was passed.
    pub(super) fn enter(&mut self, id: LoopId) -> Checked<()> {
        self.count(Counter::Entry(id));
        let program = &self.state.program;
        let depth = self.callers.len();
        if depth == MAX_DEPTH || (depth > 0 && (depth + 1) * program.widest > MAX_STACK_VALUES) {
            return Err(format!(
                "the recursion passes the limit of {MAX_DEPTH} frames \
                 or {MAX_STACK_VALUES} values in them"
            ));
        }
        let step = program.loops[&id];
        let base = depth * program.frame_len();
        let end = base + program.frame_len();
        self.state.stack.resize(self.state.stack.len().max(end), Val::default());
        self.state.heap.activations += 1;
        self.effort.deepest = self.effort.deepest.max(depth + 1);
        self.frame = Frame {
            base,
            in_copy: program.copies.contains(&step),
            activation: self.state.heap.activations,
            forced: false,
            ..self.frame
        };
        let Step::Osr(osr) = &self.steps[step] else {
            self.go_to(Position { step, op: 0 });
            self.receive(self.frame.unit.inputs.iter().copied());
            return Ok(());
        };
        let step = match osr.source {
            Entry::Loop(id) | Entry::Osr(id) => program.loops[&id],
            Entry::Bridge(guard) => program.bridges[&guard],
        };
        self.go_to(Position { step, op: program.blocks[&(step, osr.block)] });
        self.frame.in_copy = true;
        self.receive(osr.inputs());
        for &(value, fixed) in &osr.values {
            if let Some(fixed) = fixed {
                self.copy(Some(value), fixed);
            }
        }
        Ok(())
    }

    pub(super) fn fail(
        &mut self,
        guard: &'a Op,
        observer: &mut impl Observer,
    ) -> Checked<Option<ExitId>> {
        let exit = exit_of(guard);
        let Some(&step) = self.state.program.bridges.get(&exit.id).filter(|_| !self.frame.in_copy)
        else {
            return self.leave(guard, observer);
        };
        self.count(Counter::Bridge(exit.id));
        self.pass(exit.args.iter().flatten())?;
        self.go_to(Position { step, op: 0 });
        self.receive(self.frame.unit.inputs.iter().copied());
        Ok(None)
    }

    /// Ends the run, or returns to a `call_assembler`.
    pub(super) fn leave(
        &mut self,
        op: &Op,
        observer: &mut impl Observer,
    ) -> Checked<Option<ExitId>> {
        let exit = exit_of(op);
        self.pass(exit.args.iter().flatten())?;
        let Some(caller) = self.callers.pop() else {
            for &value in &self.state.passed {
                self.observable(value)?;
            }
            if let Some(outcome) = self.outcome.take() {
                self.record(exit, outcome);
            }
            return Ok(Some(exit.id));
        };
        self.frame = caller;
        let call = &caller.unit.ops[caller.at.op];
        if let Some(result) = call.result {
            let ty = result.ty();
            if exit.args.first().copied().flatten().map(Operand::ty) != Some(ty) {
                return Err(format!("the loop leaves by an exit whose first value is not {ty}"));
            }
            self.set(call.result, self.state.passed[0]);
        }
        observer.op(caller.at, call, self.values());
        self.frame.at.op += 1;
        Ok(None)
    }

    fn record(&mut self, exit: &Exit, outcome: &mut Outcome) {
        let mut numbering = std::mem::take(&mut self.state.numbering);
        self.state.heap.number_fixed(&mut numbering);
        outcome.exit = Some(exit.id);
        for &arg in &exit.args {
            outcome.values.push(self.datum(arg, |index| numbering.number(index)));
        }
        outcome.exception = Heap::datum(self.exception, Type::Ref, |index| numbering.number(index));
        self.state.heap.record(&mut numbering, outcome);
        self.state.numbering = numbering;
    }

    pub(super) fn call_loop(&mut self, op: &Op) -> Checked<()> {
        let Descr::Loop(id) = op.descr else { unreachable!("call_assembler names a loop") };
        self.pass(&op.args)?;
        self.callers.push(self.frame);
        self.enter(id)
    }

    #[inline]
    pub(super) fn transfer(&mut self, op: &Op) -> Checked<()> {
        if let Descr::Label(label) = op.descr {
            self.pass(&op.args)?;
            self.frame.in_copy = false;
            let at = self.state.program.labels[&label];
            self.go_to(at);
            self.go_to_header(at.op);
            return Ok(());
        }
        let edge: &Edge = match op.opcode {
            Opcode::Goto => &op.edges()[0],
            Opcode::Branch => &op.edges()[usize::from(self.is_zero(op.args[0])?)],
            _ => {
                let ty = op.args[0].ty();
                let switched = if ty.is_wide() {
                    self.read_wide(op.args[0]).literal.signed_lane(0)
                } else {
                    Const::new(ty, self.expose(op.args[0])?.bits).signed().into()
                };
                self.spend(op.edges().len() as u64 / 32)?;
                let is_taken = |edge: &&Edge| edge.key.is_none_or(|key| switched == key.into());
                op.edges().iter().find(is_taken).expect("a switch has a default")
            }
        };
        self.pass(&edge.args)?;
        self.go_to_header(self.state.program.blocks[&(self.frame.at.step, edge.block)]);
        Ok(())
    }
}
