//! The ops that touch memory, and the helpers.

use sidexit_backend::case::Helper;
use sidexit_backend::ir::{Class, Descr, Op, Opcode, Operand, Type};

use super::arithmetic::float_to_int;
use super::execute::{Execution, exit_of};
use super::heap::{Checked, narrowed, read_item, write_item};
use super::{Mark, Val};
use crate::witness::outcome::Datum;

impl Execution<'_> {
    pub(super) fn access(&mut self, op: &Op) -> Checked<()> {
        use Opcode::*;
        let item = op.item(&self.state.heap.layouts);
        if let (RawLoad | RawStore, Some(item)) = (op.opcode, item) {
            let stored = op.args.get(2).map(|&value| self.expose(value)).transpose()?;
            let bytes = self.raw(self.read(op.args[0]), self.read(op.args[1]), item.size())?;
            stored.into_iter().for_each(|stored| write_item(bytes, stored));
            let loaded = read_item(bytes, item);
            self.set(op.result, loaded);
            return Ok(());
        }
        let mut args = [Val::default(); 5];
        for (slot, &arg) in args.iter_mut().zip(&op.args) {
            *slot = self.observable(self.read(arg))?;
        }
        let class = match (op.opcode, item) {
            (Newunicode | Unicodelen | Unicodegetitem | Unicodesetitem, _) => Class::Unicode,
            (_, Some(item)) => Class::Array(item),
            (_, None) => Class::Str,
        };
        let (heap, [first, second, third, ..]) = (&mut self.state.heap, args);
        let result = match (op.opcode, &op.descr) {
            (_, &Descr::Struct(id)) => heap.new_struct(id)?,
            (GetfieldGc, &Descr::Field(owner, index)) => *heap.field(first, owner, index)?,
            (_, &Descr::Field(owner, index)) => {
                *heap.field(first, owner, index)? =
                    Val { bits: item.map_or(0, |item| narrowed(item, second.bits)), ..second };
                return Ok(());
            }
            (NewArray | NewArrayClear | Newstr | Newunicode, _) => heap.allocate(class, first.bits as i64)?,
            (ArraylenGc | Strlen | Unicodelen, _) => Val::plain(heap.length(first, class)? as u64),
            (GetarrayitemGc | Strgetitem | Unicodegetitem, _) => heap.get_item(first, class, second)?,
            (SetarrayitemGc | Strsetitem | Unicodesetitem, _) => return heap.set_item(first, class, second, third),
            (Copystrcontent, _) => {
                heap.copy_string(args)?;
                return self.spend(args[4].bits / 16);
            }
            _ => unreachable!("{} is no access", op.opcode.name()),
        };
        self.set(op.result, result);
        Ok(())
    }

    fn raw(&mut self, base: Val, offset: Val, size: u32) -> Checked<&mut [u8]> {
        let (bytes, buffer) = self.state.heap.raw(base.bits.wrapping_add(offset.bits), size)?;
        let marks = [base.mark, offset.mark];
        if self.limits.portable && !(marks.contains(&Mark::Address(buffer)) && marks.contains(&Mark::Plain)) {
            return Err("the access depends on where a buffer lies".into());
        }
        Ok(bytes)
    }

    pub(super) fn call_helper(&mut self, op: &Op) -> Checked<()> {
        let conditional = op.opcode == Opcode::CondCall;
        if conditional && self.expose(op.args[0])?.bits == 0 {
            return Ok(());
        }
        let (function, args) = op.args[usize::from(conditional)..].split_first().expect("a call has a function");
        let helper = Helper::of(*function).expect("a valid case calls only helpers");
        self.outcome.iter_mut().for_each(|outcome| outcome.start_call(helper));
        self.log(args.iter().copied().map(Some))?;
        match helper {
            Helper::Weigh => self.weigh(op, args)?,
            Helper::Poke => {
                let value = self.expose(args[1])?;
                write_item(self.raw(self.read(args[0]), Val::default(), 8)?, value);
            }
            Helper::Raise if self.read(args[0]) == Val::default() => {}
            Helper::Raise => {
                self.state.heap.struct_of(self.read(args[0]))?;
                self.exception = self.read(args[0]);
            }
            Helper::Collect => {
                let roots: Vec<Val> = self.frames().iter().copied().chain([self.exception]).collect();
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
            outcome.arguments.extend(
                values.map(|value| {
                    value.map_or(Datum::Hole, |value| self.state.heap.logged(self.read(value), value.ty()))
                }),
            );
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
