//! Calls to helpers and to external functions.

use rustc_hash::FxHashMap;
use sidexit_ir::case::{Answer, Helper};
use sidexit_ir::{Descr, GlobalId, Op, Opcode, Operand, Type};

use super::execute::{Execution, exit_of};
use super::floats::float_to_int;
use super::heap::{Checked, write_item};
use super::{Mark, Val, narrowed};

/// What each external function has yet to answer, the next answer last.
#[derive(Clone, Debug, Default)]
pub(crate) struct Answers(FxHashMap<GlobalId, Vec<Answer>>);

impl Answers {
    pub(super) fn clear(&mut self) {
        self.0.clear();
    }

    pub(super) fn replace(&mut self, function: GlobalId, answers: &[Answer]) {
        self.0.insert(function, answers.iter().rev().copied().collect());
    }

    fn take(&mut self, function: GlobalId) -> Option<Answer> {
        let left = self.0.get_mut(&function)?;
        if left.len() == 1 { Some(left[0]) } else { left.pop() }
    }
}

impl Execution<'_> {
    pub(super) fn call(&mut self, op: &Op) -> Checked<()> {
        match op.opcode {
            Opcode::CondCall if self.expose(op.args[0])?.bits == 0 => return Ok(()),
            Opcode::CondCallValue if self.expose(op.args[0])? != Val::default() => {
                self.set(op.result, self.read(op.args[0]));
                return Ok(());
            }
            _ => {}
        }
        let [function @ Operand::Global(id, _), ref args @ ..] =
            op.args[op.opcode.info().args.len() - 1..]
        else {
            unreachable!("a valid case calls its functions by name")
        };
        if let Some(outcome) = &mut self.outcome {
            outcome.start_call(id);
        }
        self.log(args.iter().copied().map(Some))?;
        match Helper::of(function) {
            Some(helper) => self.call_helper(op, helper, args),
            None => self.call_external(op, id, args),
        }
    }

    fn call_external(&mut self, op: &Op, function: GlobalId, args: &[Operand]) -> Checked<()> {
        for &arg in args {
            self.observable(self.read(arg))?;
        }
        // A machine collects here, and walks all frames to do so.
        self.spend(self.frames().len() as u64 / 128)?;
        let value = match (self.state.answers.take(function), op.result) {
            (Some(Answer::Raise(exception)), _) => {
                self.exception = self.read(Operand::Global(exception, Type::Ref));
                Val::default()
            }
            (Some(Answer::Give(constant)), Some(result)) if constant.ty() != result.ty() => {
                return Err(format!(
                    "the function answers {}, and the call takes {}",
                    constant.ty(),
                    result.ty()
                ));
            }
            (Some(Answer::Give(constant)), Some(_)) => self.read(constant),
            _ => Val::default(),
        };
        let value = match op.descr {
            Descr::Call { ret: Some(item), .. } => {
                Val::plain(narrowed(item, self.observable(value)?.bits))
            }
            _ => value,
        };
        self.set(op.result, value);
        Ok(())
    }

    /// Makes a struct the pending exception. Null leaves none pending.
    pub(super) fn set_exception(&mut self, exception: Val) -> Checked<()> {
        if exception != Val::default() {
            self.state.heap.struct_of(exception)?;
        }
        self.exception = exception;
        Ok(())
    }

    fn call_helper(&mut self, op: &Op, helper: Helper, args: &[Operand]) -> Checked<()> {
        match helper {
            Helper::Weigh => self.weigh(op, args)?,
            Helper::Poke => {
                let value = self.expose(args[1])?;
                write_item(self.raw(self.read(args[0]), Val::default(), 8)?, value);
            }
            Helper::Raise if self.read(args[0]) == Val::default() => {}
            Helper::Raise => self.set_exception(self.read(args[0]))?,
            Helper::Collect => {
                let roots: Vec<Val> =
                    self.frames().iter().copied().chain([self.exception]).collect();
                let bytes = self.state.heap.reachable_bytes(&roots, &mut self.state.numbering);
                self.spend((bytes + 8 * roots.len() as u64) / 1024)?;
            }
            Helper::Force => self.force(args)?,
        }
        Ok(())
    }

    fn log(&mut self, values: impl ExactSizeIterator<Item = Option<Operand>>) -> Checked<()> {
        self.spend(values.len() as u64)?;
        if let Some(outcome) = self.outcome.take() {
            for value in values {
                outcome.arguments.push(self.datum(value, |index| self.state.heap.logged(index)));
            }
            self.outcome = Some(outcome);
        }
        Ok(())
    }

    fn weigh(&mut self, op: &Op, args: &[Operand]) -> Checked<()> {
        let mut sum = 0i64;
        for (position, &arg) in (1i64..).zip(args) {
            let value = self.observable(self.read(arg))?;
            let weight = match arg.ty() {
                Type::I64 => value.bits as i64,
                Type::I32 => (value.bits as i32).into(),
                Type::F64 => float_to_int(f64::from_bits(value.bits)),
                Type::F32 => float_to_int(f32::from_bits(value.bits as u32).into()),
                Type::Ref => (value != Val::default()).into(),
                Type::Wide(_) => unreachable!("a call passes nothing wide"),
            };
            sum = sum.wrapping_add(position.wrapping_mul(weight));
        }
        let bits = match (op.result.map(|result| result.ty()), &op.descr) {
            (Some(Type::F64), _) => (sum as f64).to_bits(),
            (Some(Type::F32), _) => (sum as f64 as f32).to_bits().into(),
            (Some(Type::I32), _) => (sum as u32).into(),
            (_, &Descr::Call { ret: Some(item), .. }) => narrowed(item, sum as u64),
            _ => sum as u64,
        };
        self.set(op.result, Val::plain(bits));
        Ok(())
    }

    fn force(&mut self, args: &[Operand]) -> Checked<()> {
        if self.read(args[0]) != (Val { bits: self.frame.activation, mark: Mark::Token }) {
            return Err("@force needs the token of the current frame".into());
        }
        if self.expose(args[1])?.bits != 0 {
            self.frame.forced = true;
            self.log(exit_of(&self.frame.unit.ops[self.frame.at.op + 1]).args.iter().copied())?;
        }
        Ok(())
    }
}
