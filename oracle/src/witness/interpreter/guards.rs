//! Whether each guard passes.

use sidexit_ir::{Class, Descr, Op, Opcode};

use super::execute::{Execution, exit_of};
use super::heap::Checked;
use super::{Mark, Val};

impl Execution<'_> {
    #[inline]
    pub(super) fn same_bits(&self, op: &Op) -> Checked<bool> {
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

    #[inline]
    pub(super) fn passes(&mut self, op: &Op) -> Checked<bool> {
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
}
