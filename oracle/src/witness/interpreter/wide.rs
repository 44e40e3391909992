//! Wide values in frames, and the ops that go lane by lane.
//!
//! A frame has one [`Val`] for each value, which keeps the ops on words fast. If a case has wide
//! values, each frame goes on with four more for each value. The `Val` of a wide value says where
//! its words lie among those, so a frame can be read without anything else.

use sidexit_ir::{Const, Effect, Literal, Op, Operand, Type, Value};
use smallvec::SmallVec;

use super::execute::Execution;
use super::heap::Checked;
use super::lanes::{EXPOSED_NAN, atomic_update};
use super::{Lanes, Mark, Val, compute, overflows, promises_that_hold};

/// The words that a frame keeps for each value that could be wide.
pub(super) const WORDS: usize = Type::MAX_BITS as usize / 64;

/// The number that `operand` is in the frame `values`. A reference or an address is none.
pub(crate) fn lanes_in(values: &[Val], operand: Operand) -> Option<Lanes> {
    let ty = operand.ty();
    let Operand::Value(value) = operand else {
        return operand.literal().filter(|_| ty != Type::Ref).map(Lanes::from);
    };
    let slot = *values.get(value.index())?;
    match slot.mark {
        Mark::Wide(made_nans) if ty.is_wide() => {
            let words = values.get(slot.bits as usize..)?.first_chunk::<WORDS>()?;
            let literal = Literal::from_words(ty, &words.map(|word| word.bits));
            Some(Lanes { literal, made_nans })
        }
        Mark::Plain | Mark::MadeNan if !ty.is_wide() && ty != Type::Ref => Some(scalar(slot, ty)),
        _ => None,
    }
}

fn scalar(value: Val, ty: Type) -> Lanes {
    let made_nans = (value.mark == Mark::MadeNan).into();
    Lanes { literal: Const::new(ty, value.bits).into(), made_nans }
}

impl Execution<'_> {
    /// Reads an operand whose type is wide.
    pub(super) fn read_wide(&self, operand: Operand) -> Lanes {
        lanes_in(self.values(), operand).expect("a value is defined before it is used")
    }

    /// Reads a number of any type.
    fn read_lanes(&self, operand: Operand) -> Checked<Lanes> {
        if operand.ty().is_wide() {
            return Ok(self.read_wide(operand));
        }
        Ok(scalar(self.observable(self.read(operand))?, operand.ty()))
    }

    /// Reads a number whose bits are going to matter.
    pub(super) fn expose_literal(&self, operand: Operand) -> Checked<Literal> {
        match self.read_lanes(operand)? {
            Lanes { literal, made_nans: 0 } => Ok(literal),
            _ => Err(EXPOSED_NAN.into()),
        }
    }

    fn read_all(&self, operands: &[Operand]) -> Checked<SmallVec<[Lanes; 3]>> {
        operands.iter().map(|&operand| self.read_lanes(operand)).collect()
    }

    /// Defines a value of any type as a number.
    pub(super) fn set_lanes(&mut self, result: Option<Value>, lanes: Lanes) {
        let Some(value) = result else { return };
        if !value.ty().is_wide() {
            return self.set(result, lanes.val(0));
        }
        let start = self.state.program.widest + WORDS * value.index();
        let slots = &mut self.state.stack[self.frame.base + start..];
        for (slot, &word) in slots.iter_mut().zip(lanes.literal.words()) {
            *slot = Val::plain(word);
        }
        self.set(result, Val { bits: start as u64, mark: Mark::Wide(lanes.made_nans) });
    }

    /// Defines a scalar integer of any width as 1 or 0.
    #[inline]
    pub(super) fn set_truth(&mut self, result: Option<Value>, holds: bool) {
        match result.map(Value::ty) {
            Some(ty @ Type::Wide(_)) => {
                self.set_lanes(result, Literal::splat(ty, holds.into()).into())
            }
            _ => self.set(result, Val::plain(holds.into())),
        }
    }

    /// Defines `result` as what `operand` is, whatever its type.
    #[inline]
    pub(super) fn copy(&mut self, result: Option<Value>, operand: Operand) {
        if operand.ty().is_wide() {
            self.set_lanes(result, self.read_wide(operand));
        } else {
            self.set(result, self.read(operand));
        }
    }

    /// Runs any op that only computes, and checks its promises.
    #[inline(never)]
    pub(super) fn compute_lanes(&mut self, op: &Op) -> Checked<()> {
        let signature = op.signature();
        let args = self.read_all(&op.args)?;
        if !op.promises.is_empty() {
            let broken = op.promises.without(promises_that_hold(signature, &args));
            if !broken.is_empty() {
                let args: Vec<String> = args.iter().map(Lanes::to_string).collect();
                let name = op.opcode.name();
                return Err(format!("{name}({}) breaks the promise {broken}", args.join(", ")));
            }
        }
        if op.opcode.effect() == Effect::Overflow {
            self.overflowed = overflows(signature, &args);
        }
        self.set_lanes(op.result, compute(signature, &op.descr, &args)?);
        Ok(())
    }

    /// With a scalar condition it only moves a value, which may be a reference or an address.
    #[inline(never)]
    pub(super) fn select(&mut self, op: &Op) -> Checked<()> {
        if op.args[0].ty().is_vector() {
            return self.compute_lanes(op);
        }
        let chosen = if self.is_zero(op.args[0])? { op.args[2] } else { op.args[1] };
        self.copy(op.result, chosen);
        Ok(())
    }

    /// The bytes of a `ty` at the address that an op's first two operands add up to.
    fn bytes_at(&mut self, op: &Op, ty: Type) -> Checked<&mut [u8]> {
        self.raw(self.read(op.args[0]), self.read(op.args[1]), ty.bits() / 8)
    }

    /// A raw load or store of a value of exactly the type `ty`.
    #[inline(never)]
    pub(super) fn access_exactly(&mut self, op: &Op, ty: Type) -> Checked<()> {
        match op.args.get(2) {
            Some(&stored) => {
                let stored = self.expose_literal(stored)?;
                write_literal(self.bytes_at(op, ty)?, stored);
            }
            None => {
                let loaded = Literal::from_le_bytes(ty, self.bytes_at(op, ty)?);
                self.set_lanes(op.result, loaded.into());
            }
        }
        Ok(())
    }

    #[inline(never)]
    pub(super) fn atomic(&mut self, op: &Op) -> Checked<()> {
        let args = self.read_all(&op.args[2..])?;
        let ty = op.args[2].ty();
        let address = self.read(op.args[0]).bits.wrapping_add(self.read(op.args[1]).bits);
        let is_aligned = self.state.heap.is_aligned(address, (ty.bits() / 8).into());
        let bytes = self.bytes_at(op, ty)?;
        if !is_aligned {
            return Err(format!("the atomic access is not aligned to its {} bytes", bytes.len()));
        }
        let old = Literal::from_le_bytes(ty, bytes);
        write_literal(bytes, atomic_update(op.opcode, old, &args));
        self.set_lanes(op.result, old.into());
        Ok(())
    }
}

fn write_literal(bytes: &mut [u8], literal: Literal) {
    bytes.copy_from_slice(&literal.to_le_bytes()[..bytes.len()]);
}
