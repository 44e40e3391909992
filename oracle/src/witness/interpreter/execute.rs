//! Steps through a run: control flow, guards and frames.

use std::fmt::Display;

use sidexit_ir::Counter;
use sidexit_ir::case::{Run, Step};
use sidexit_ir::{
    Class, Descr, Edge, Entry, Exit, ExitId, Literal, LoopId, Op, Opcode, Operand, Type, Unit,
    Value,
};

use super::heap::Checked;
use super::lanes::EXPOSED_NAN;
use super::{
    Effort, Heap, Interpreter, Invalid, Limits, MAX_DEPTH, MAX_STACK_VALUES, Mark, Observer,
    Position, Val, evaluate,
};
use crate::outcome::{Datum, Outcome};

#[derive(Clone, Copy)]
pub(super) struct Frame<'a> {
    pub unit: &'a Unit,
    /// The op that is running.
    pub at: Position,
    /// Where its values start in the stack.
    pub base: usize,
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
    pub overflowed: bool,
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
    if let Some(outcome) = &mut outcome {
        outcome.clear();
    }
    let frame = Frame {
        unit: &Unit::default(),
        at: Position { step: 0, op: 0 },
        base: 0,
        in_copy: false,
        activation: 0,
        forced: false,
    };

    let mut execution = Execution {
        state,
        steps,
        limits,
        outcome,
        frame,
        callers: Vec::new(),
        exception: Val::default(),
        overflowed: false,
        effort: Effort::default(),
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
            Val { mark: Mark::MadeNan, .. } => Err(cause(EXPOSED_NAN)),
            value => self.observable(value),
        }
    }

    /// Whether a scalar is zero or null.
    #[inline(always)]
    pub fn is_zero(&self, operand: Operand) -> Checked<bool> {
        match self.expose(operand)? {
            Val { mark: Mark::Wide(_), .. } => Ok(self.read_wide(operand).literal.is_zero()),
            value => Ok(value == Val::default()),
        }
    }

    /// An operand or a hole as an outcome holds it. `object` is given an object's index.
    pub fn datum(&self, operand: Option<Operand>, object: impl FnOnce(u64) -> Datum) -> Datum {
        match operand {
            None => Datum::Hole,
            Some(wide) if wide.ty().is_wide() => Datum::Wide(self.read_wide(wide)),
            Some(operand) => Heap::datum(self.read(operand), operand.ty(), object),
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

    pub fn values(&self) -> &[Val] {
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
        self.state.passed_wide.clear();
        for &operand in operands {
            let value = self.read(operand);
            if let Mark::Wide(_) = value.mark {
                self.pass_wide(operand);
            }
            passed.push(value);
        }
        self.state.passed = passed;
        self.spend(self.state.passed.len() as u64 / 32)
    }

    #[inline(never)]
    fn pass_wide(&mut self, operand: Operand) {
        let lanes = self.read_wide(operand);
        self.state.passed_wide.push(lanes);
    }

    fn receive(&mut self, values: impl Iterator<Item = Value> + Clone) {
        let frame = &mut self.state.stack[self.frame.base..];
        for (value, &passed) in values.clone().zip(&self.state.passed) {
            frame[value.index()] = passed;
        }
        if !self.state.passed_wide.is_empty() {
            for (position, value) in values.filter(|value| value.ty().is_wide()).enumerate() {
                self.set_lanes(Some(value), self.state.passed_wide[position]);
            }
        }
    }

    fn count(&mut self, counter: Counter) {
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
    fn enter(&mut self, id: LoopId) -> Checked<()> {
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
            IntMin | IntMax | UintMin | UintMax | IntAbs | IntMulHigh | IntRotl | IntRotr
            | IntFunnelLeft | IntFunnelRight | IntClz | IntCtz | IntPopcount | IntBitreverse
            | IntBswap | IntAddSat | IntSubSat | UintAddSat | UintSubSat | IntAddOverflows
            | IntSubOverflows | IntMulOverflows | UintAddOverflows | UintSubOverflows
            | UintMulOverflows | IntCompare | UintCompare | Bitcast | FloatMin | FloatMax
            | FloatCopysign | FloatFloor | FloatCeil | FloatTrunc | FloatNearest | FloatFma
            | IntToFloat | UintToFloat | FloatToIntSat | FloatToUintSat | VecSplat | VecGet
            | VecSet | VecShuffle | VecReduceAdd | VecReduceAnd | VecReduceOr | VecReduceXor => {
                self.compute_lanes(op)?
            }
            Select => self.select(op)?,
            AtomicAdd | AtomicSub | AtomicAnd | AtomicOr | AtomicXor | AtomicNand | AtomicSwap
            | AtomicMin | AtomicMax | AtomicUmin | AtomicUmax | AtomicCas => self.atomic(op)?,
            PtrEq | PtrNe => {
                let holds = self.same_bits(op)? == (op.opcode == PtrEq);
                let ty = op.result.map_or(Type::I64, Value::ty);
                self.set_lanes(op.result, Literal::splat(ty, holds.into()).into());
            }
            SameAs | FinishRegion => self.copy(op.result, op.args[0]),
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
        let ([first, last] | [first @ last]) = &op.args[..] else {
            unreachable!("arithmetic of version 1 has one operand or two")
        };
        let gives_wide = op.result.is_some_and(|result| result.ty().is_wide());
        if first.ty().is_wide() | gives_wide | !op.promises.is_empty() {
            return self.compute_lanes(op);
        }
        let left = self.read(*first);
        let right = self.read(*last);
        let (mut result, overflowed) = evaluate(op.opcode, first.ty(), left, right);
        self.overflowed = overflowed;
        if (left.mark, right.mark) != (Mark::Plain, Mark::Plain) {
            result.mark = self.mark_after(op, left, right)?.unwrap_or(result.mark);
        }
        self.set(op.result, result);
        Ok(())
    }

    /// Checks arithmetic on values that are more than their bits. Gives the result's mark, if any.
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
        if op.args[0].ty().is_wide() {
            return Ok(self.expose_literal(op.args[0])? == self.expose_literal(op.args[1])?);
        }
        let left = self.expose(op.args[0])?;
        let right = self.expose(op.args[1])?;
        if left != right && (left.mark, right.mark) == (Mark::Token, Mark::Token) {
            return Err("the force tokens of two activations cannot be compared".into());
        }
        Ok(left == right)
    }

    fn passes(&mut self, op: &Op) -> Checked<bool> {
        Ok(match op.opcode {
            Opcode::GuardTrue | Opcode::GuardNonnull => !self.is_zero(op.args[0])?,
            Opcode::GuardFalse | Opcode::GuardIsnull => self.is_zero(op.args[0])?,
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
        let class = self.state.heap.struct_of(object)?;
        let layouts = &self.state.heap.layouts;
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

    /// Ends the run, or returns to a `call_assembler`.
    fn leave(&mut self, op: &Op, observer: &mut impl Observer) -> Checked<Option<ExitId>> {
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
            Opcode::Branch => &op.edges()[usize::from(self.is_zero(op.args[0])?)],
            _ => {
                let switched = self.expose_literal(op.args[0])?.signed_lane(0);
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

/// Keeps the making of a message out of the paths that every op takes.
#[cold]
fn cause(text: impl Display) -> String {
    text.to_string()
}

pub(super) fn exit_of(op: &Op) -> &Exit {
    op.exit.as_ref().expect("a guard or a finish has an exit")
}
