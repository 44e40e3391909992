//! Steps through a run: reads each op's operands, and sends it to the code that carries it out.

use std::fmt::Display;

use sidexit_ir::case::{Run, Step};
use sidexit_ir::{Counter, Descr, Exit, ExitId, Op, Opcode, Operand, Unit, Value};

use super::heap::Checked;
use super::lanes::EXPOSED_NAN;
use super::{Effort, Heap, Interpreter, Invalid, Limits, Mark, Observer, Position, Val, evaluate};
use crate::outcome::{Datum, Outcome};

#[derive(Clone, Copy)]
pub(super) struct Frame<'a> {
    pub unit: &'a Unit,
    /// The op that is running.
    pub at: Position,
    /// Where its values start in the stack.
    pub base: usize,
    /// It runs an OSR copy, whose guards have no bridges and are never invalidated.
    pub in_copy: bool,
    pub activation: u64,
    pub forced: bool,
}

pub(super) struct Execution<'a> {
    pub state: &'a mut Interpreter,
    pub steps: &'a [Step],
    pub limits: Limits,
    pub outcome: Option<&'a mut Outcome>,
    pub frame: Frame<'a>,
    pub callers: Vec<Frame<'a>>,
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
                let Frame { unit, at, .. } = execution.frame;
                return Err(Invalid { line: unit.ops[at.op].line, cause });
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
    #[inline(always)]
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
                self.set_truth(op.result, holds);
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
}

/// Keeps the making of a message out of the paths that every op takes.
#[cold]
fn cause(text: impl Display) -> String {
    text.to_string()
}

pub(super) fn exit_of(op: &Op) -> &Exit {
    op.exit.as_ref().expect("a guard or a finish has an exit")
}
