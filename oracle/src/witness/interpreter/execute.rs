//! Steps through a run: control flow, guards and frames.

use std::fmt::Display;

use sidexit_ir::Counter;
use sidexit_ir::case::{Run, Step};
use sidexit_ir::{
    Class, Descr, Edge, Entry, Exit, ExitId, LoopId, Op, Opcode, Operand, Unit, Value,
};

use super::heap::Checked;
use super::{
    Effort, Interpreter, Invalid, Limits, MAX_DEPTH, MAX_STACK_VALUES, Mark, Observer, Position,
    Val, evaluate,
};
use crate::outcome::Outcome;

#[derive(Clone, Copy)]
pub(super) struct Frame<'a> {
    pub unit: &'a Unit,
    /// The op that is running.
    pub at: Position,
    /// Where its values start in the stack.
    base: usize,
    /// It runs an OSR copy, whose guards have no bridges and are never invalidated.
    in_copy: bool,
    pub activation: u64,
    pub forced: bool,
}

pub(super) struct Execution<'a> {
    pub state: &'a mut Interpreter,
    steps: &'a [Step],
    pub limits: Limits,
    pub outcome: Option<&'a mut Outcome>,
    pub frame: Frame<'a>,
    callers: Vec<Frame<'a>>,
    pub exception: Val,
    overflowed: bool,
    pub effort: Effort,
}

pub(super) fn run(
    state: &mut Interpreter,
    steps: &[Step],
    run: &Run,
    limits: Limits,
    observer: &mut impl Observer,
    mut outcome: Option<&mut Outcome>,
) -> Result<(ExitId, Effort), Invalid> {
    outcome.iter_mut().for_each(|outcome| outcome.clear());
    let frame = Frame {
        unit: &Unit::default(),
        at: Position { step: 0, op: 0 },
        base: 0,
        in_copy: false,
        activation: 0,
        forced: false,
    };
    let (callers, exception, effort) = (Vec::new(), Val::default(), Effort::default());
    let mut execution = Execution {
        state,
        steps,
        limits,
        outcome,
        frame,
        callers,
        exception,
        overflowed: false,
        effort,
    };
    execution
        .pass(&run.args)
        .and_then(|()| execution.enter(run.target))
        .map_err(|cause| Invalid { line: run.line, cause })?;
    loop {
        let op = &execution.frame.unit.ops[execution.frame.at.op];
        match execution.step(op, observer) {
            Ok(None) => {}
            Ok(Some(exit)) => return Ok((exit, execution.effort)),
            Err(cause) => {
                return Err(Invalid {
                    line: execution.frame.unit.ops[execution.frame.at.op].line,
                    cause,
                });
            }
        }
    }
}

impl<'a> Execution<'a> {
    #[inline(always)]
    pub fn read(&self, operand: Operand) -> Val {
        match operand {
            Operand::Value(value) => self.state.stack[self.frame.base + value.index()],
            _ => self.state.program.constant(operand),
        }
    }

    /// Reads an operand whose bits are going to matter.
    #[inline(always)]
    pub fn expose(&self, operand: Operand) -> Checked<Val> {
        match self.read(operand) {
            Val { mark: Mark::MadeNan, .. } => {
                Err(cause("this exposes the bits of a NaN that arithmetic made"))
            }
            value => self.observable(value),
        }
    }

    /// Checks a value that shows in the outcome or steers the run.
    #[inline(always)]
    pub fn observable(&self, value: Val) -> Checked<Val> {
        match value.mark {
            Mark::Address(_) if self.limits.portable => {
                Err(cause("the outcome depends on where a buffer lies"))
            }
            Mark::Address(_) => Ok(Val::plain(value.bits)),
            _ => Ok(value),
        }
    }

    #[inline]
    pub fn set(&mut self, result: Option<Value>, value: Val) {
        if let Some(result) = result {
            self.state.stack[self.frame.base + result.index()] = value;
        }
    }

    pub fn frames(&self) -> &[Val] {
        &self.state.stack[..self.frame.base + self.state.program.widest]
    }

    fn values(&self) -> &[Val] {
        &self.state.stack[self.frame.base..]
    }

    #[inline]
    pub fn spend(&mut self, steps: u64) -> Checked<()> {
        self.effort.work += steps;
        if self.effort.work > self.limits.max_steps {
            return Err(cause(format_args!(
                "the run passes the limit of {} steps (--max-steps)",
                self.limits.max_steps
            )));
        }
        Ok(())
    }

    /// Reads operands for [`Execution::receive`], as one parallel assignment.
    fn pass<'o>(&mut self, operands: impl IntoIterator<Item = &'o Operand>) -> Checked<()> {
        let mut passed = std::mem::take(&mut self.state.passed);
        passed.clear();
        for &operand in operands {
            passed.push(self.read(operand));
        }
        self.state.passed = passed;
        self.spend(self.state.passed.len() as u64 / 32)
    }

    fn receive(&mut self, values: impl Iterator<Item = Value>) {
        let frame = &mut self.state.stack[self.frame.base..];
        values.zip(&self.state.passed).for_each(|(value, &passed)| frame[value.index()] = passed);
    }

    fn count(&mut self, counter: Counter) {
        self.state.counts.iter_mut().for_each(|counts| *counts.entry(counter).or_default() += 1);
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
    fn enter(&mut self, id: LoopId) -> Checked<()> {
        self.count(Counter::Entry(id));
        let (program, depth) = (&self.state.program, self.callers.len());
        let (step, base) = (program.loops[&id], depth * program.widest);
        if depth == MAX_DEPTH || (depth > 0 && base + program.widest > MAX_STACK_VALUES) {
            return Err(format!(
                "the recursion passes the limit of {MAX_DEPTH} frames or {MAX_STACK_VALUES} values in them"
            ));
        }
        self.state.stack.resize(self.state.stack.len().max(base + program.widest), Val::default());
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
        osr.values
            .iter()
            .filter_map(|&(value, fixed)| Some((value, fixed?)))
            .for_each(|(value, fixed)| self.set(Some(value), self.read(fixed)));
        Ok(())
    }

    /// Runs one op, and gives the exit if the run has ended.
    #[inline]
    fn step(&mut self, op: &'a Op, observer: &mut impl Observer) -> Checked<Option<ExitId>> {
        use Opcode::*;
        self.spend(1)?;
        self.effort.ops += 1;
        match op.opcode {
            IntAdd | IntSub | IntMul | IntAnd | IntOr | IntXor | IntNeg | IntInvert
            | UintMulHigh | IntAddOvf | IntSubOvf | IntMulOvf | IntLshift | IntRshift
            | UintRshift | IntDiv | IntMod | UintDiv | UintMod | IntLt | IntLe | IntEq | IntNe
            | IntGt | IntGe | UintLt | UintLe | UintGt | UintGe | IntIsTrue | IntIsZero
            | IntForceGeZero | IntSignext | IntTrunc | IntSext | IntZext | FloatAdd | FloatSub
            | FloatMul | FloatTruediv | FloatSqrt | FloatNeg | FloatAbs | FloatLt | FloatLe
            | FloatEq | FloatNe | FloatGt | FloatGe | CastIntToFloat | CastFloatToInt
            | FloatToWord32 | FloatDemote | FloatPromote | FloatToBits | FloatFromBits => {
                self.compute(op)?
            }
            PtrEq | PtrNe => self
                .set(op.result, Val::plain((self.same_bits(op)? == (op.opcode == PtrEq)).into())),
            SameAs | FinishRegion => self.set(op.result, self.read(op.args[0])),
            ForceToken => {
                self.set(op.result, Val { bits: self.frame.activation, mark: Mark::Token })
            }
            Label if !self.frame.in_copy => {
                let Descr::Label(label) = op.descr else { unreachable!("a label has a name") };
                self.count(Counter::Label(label));
            }
            ForceSpill | Keepalive | BeginRegion | EnterPortalFrame | LeavePortalFrame | Label
            | Block => {}
            New | NewWithVtable | GetfieldGc | SetfieldGc | NewArray | NewArrayClear
            | ArraylenGc | GetarrayitemGc | SetarrayitemGc | GetinteriorfieldGc
            | SetinteriorfieldGc | Newstr | Strlen | Strgetitem | Strsetitem | Copystrcontent
            | Newunicode | Unicodelen | Unicodegetitem | Unicodesetitem | Copyunicodecontent => {
                self.access(op)?
            }
            RawLoad | RawStore | GcLoadIndexed | GcStoreIndexed => self.access_bytes(op)?,
            SaveException => {
                let exception = std::mem::take(&mut self.exception);
                self.set(op.result, exception);
            }
            RestoreException => self.set_exception(self.read(op.args[0]))?,
            Call | CallMayForce | CallReleaseGil | CondCall | CondCallValue => self.call(op)?,
            GuardTrue | GuardFalse | GuardValue | GuardNoOverflow | GuardOverflow
            | GuardNonnull | GuardIsnull | GuardClass | GuardNonnullClass | GuardSubclass
            | GuardIsObject | GuardGcType | GuardNoException | GuardException | GuardNotForced
            | GuardNotInvalidated | GuardAlwaysFails => {
                let passes = self.passes(op)?;
                if !observer.guard(self.frame.at, op, self.values(), passes) {
                    observer.op(self.frame.at, op, self.values());
                    return self.fail(op, observer);
                }
                if op.opcode == GuardException {
                    let exception = std::mem::take(&mut self.exception);
                    self.set(op.result, exception);
                }
            }
            CallAssembler => return self.call_loop(op).map(|()| None),
            Finish | Jump | Goto | Branch | Switch => {
                observer.op(self.frame.at, op, self.values());
                return if op.opcode == Finish {
                    self.leave(op, observer)
                } else {
                    self.transfer(op).map(|()| None)
                };
            }
        }
        observer.op(self.frame.at, op, self.values());
        self.frame.at.op += 1;
        Ok(None)
    }

    fn compute(&mut self, op: &Op) -> Checked<()> {
        let (&[first, last] | &[first @ last]) = &op.args[..] else {
            unreachable!("arithmetic has one operand or two")
        };
        let (left, right) = (self.read(first), self.read(last));
        let mut result;
        (result, self.overflowed) = evaluate(op.opcode, first.ty(), left, right);
        if (left.mark, right.mark) != (Mark::Plain, Mark::Plain) {
            result.mark = self.mark_after(op, left, right)?.unwrap_or(result.mark);
        }
        self.set(op.result, result);
        Ok(())
    }

    /// Checks arithmetic on values that are more than their bits, and gives any mark that the result inherits.
    #[cold]
    fn mark_after(&self, op: &Op, left: Val, right: Val) -> Checked<Option<Mark>> {
        match (op.opcode, left.mark, right.mark) {
            (Opcode::IntAdd | Opcode::IntSub, address @ Mark::Address(_), Mark::Plain)
            | (Opcode::IntAdd, Mark::Plain, address @ Mark::Address(_)) => Ok(Some(address)),
            (Opcode::FloatToBits, ..) => self.expose(op.args[0]).map(|_| None),
            _ => self.observable(left).and(self.observable(right)).map(|_| None),
        }
    }

    fn same_bits(&self, op: &Op) -> Checked<bool> {
        let (left, right) = (self.expose(op.args[0])?, self.expose(op.args[1])?);
        if left != right && (left.mark, right.mark) == (Mark::Token, Mark::Token) {
            return Err("the force tokens of two activations cannot be compared".into());
        }
        Ok(left == right)
    }

    fn passes(&mut self, op: &Op) -> Checked<bool> {
        let is_zero = |this: &Self| Ok::<_, String>(this.expose(op.args[0])? == Val::default());
        Ok(match op.opcode {
            Opcode::GuardTrue | Opcode::GuardNonnull => !is_zero(self)?,
            Opcode::GuardFalse | Opcode::GuardIsnull => is_zero(self)?,
            Opcode::GuardValue => self.same_bits(op)?,
            Opcode::GuardNoOverflow => !self.overflowed,
            Opcode::GuardOverflow => self.overflowed,
            Opcode::GuardNoException => self.exception == Val::default(),
            Opcode::GuardNotForced => !std::mem::take(&mut self.frame.forced),
            Opcode::GuardNotInvalidated => {
                self.frame.in_copy || !self.state.program.invalidated.contains(&exit_of(op).id)
            }
            Opcode::GuardAlwaysFails => false,
            Opcode::GuardIsObject => {
                matches!(self.state.heap.class_of(self.read(op.args[0]))?, Class::Struct(_))
            }
            Opcode::GuardGcType => {
                self.state.heap.class_of(self.read(op.args[0]))? == op.array_class()
            }
            _ => self.has_class(op)?,
        })
    }

    fn has_class(&mut self, op: &Op) -> Checked<bool> {
        let Descr::Struct(wanted) = op.descr else {
            unreachable!("{} is a guard on a class", op.opcode.name())
        };
        let object = op.args.first().map_or(self.exception, |&object| self.read(object));
        if object == Val::default()
            && matches!(op.opcode, Opcode::GuardNonnullClass | Opcode::GuardException)
        {
            return Ok(false);
        }
        let (class, layouts) = (self.state.heap.struct_of(object)?, &self.state.heap.layouts);
        if op.opcode != Opcode::GuardSubclass {
            return Ok(class == wanted);
        }
        let extends = layouts.extends(class, wanted);
        self.spend(
            std::iter::successors(Some(class), |&id| layouts[id].parent).count() as u64 / 8,
        )?;
        Ok(extends)
    }

    fn fail(&mut self, guard: &'a Op, observer: &mut impl Observer) -> Checked<Option<ExitId>> {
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

    fn leave(&mut self, op: &Op, observer: &mut impl Observer) -> Checked<Option<ExitId>> {
        let exit = exit_of(op);
        self.pass(exit.args.iter().flatten())?;
        let Some(caller) = self.callers.pop() else {
            self.state.passed.iter().try_for_each(|&value| self.observable(value).map(drop))?;
            if let Some(outcome) = self.outcome.take() {
                let mut passed = self.state.passed.iter();
                let values = exit
                    .args
                    .iter()
                    .map(|arg| arg.and_then(|arg| Some((*passed.next()?, arg.ty()))));
                self.state.heap.record(values, self.exception, &mut self.state.numbering, outcome);
                outcome.exit = Some(exit.id);
            }
            return Ok(Some(exit.id));
        };
        let first =
            exit.args.first().copied().flatten().map(|first| (self.read(first), first.ty()));
        self.frame = caller;
        let call = &caller.unit.ops[caller.at.op];
        if let Some(result) = call.result {
            let missing =
                || format!("the loop leaves by an exit whose first value is not {}", result.ty());
            self.set(
                call.result,
                first.filter(|&(_, ty)| ty == result.ty()).ok_or_else(missing)?.0,
            );
        }
        observer.op(caller.at, call, self.values());
        self.frame.at.op += 1;
        Ok(None)
    }

    fn call_loop(&mut self, op: &Op) -> Checked<()> {
        let Descr::Loop(id) = op.descr else { unreachable!("call_assembler names a loop") };
        self.pass(&op.args)?;
        self.callers.push(self.frame);
        self.enter(id)
    }

    fn transfer(&mut self, op: &Op) -> Checked<()> {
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
            Opcode::Branch => &op.edges()[usize::from(self.expose(op.args[0])?.bits == 0)],
            _ => {
                let (bits, mask) = (self.expose(op.args[0])?.bits, op.args[0].ty().mask());
                self.spend(op.edges().len() as u64 / 32)?;
                op.edges()
                    .iter()
                    .find(|edge| edge.key.is_none_or(|key| key as u64 & mask == bits))
                    .expect("a switch has a default")
            }
        };
        self.pass(&edge.args)?;
        self.go_to_header(self.state.program.blocks[&(self.frame.at.step, edge.block)]);
        Ok(())
    }
}

/// Keeps the making of a message out of the paths that every op takes.
#[cold]
fn cause(text: impl Display) -> String {
    text.to_string()
}

pub(super) fn exit_of(op: &Op) -> &Exit {
    op.exit.as_ref().expect("a guard or a finish has an exit")
}
