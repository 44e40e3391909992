//! Groups instructions that share their encoding, so that one bug in it gets one report.
//!
//! An instruction that is not listed has no family, and goes by the name of its IR op.

use super::AnyKind;
use crate::a64::inst as a64;
use crate::select::Kind;
use crate::target::PerTarget;
use crate::x64::inst as x64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    /// Addition, subtraction and integer comparison.
    Sum,
    Logical,
    Shift,
    Multiply,
    Divide,
    Extend,
    Float,
    Convert,
    Copy,
    /// Turns a condition into a number.
    Set,
    Branch,
    Call,
    Allocate,
}

pub(super) fn of(kind: AnyKind) -> Option<Family> {
    Some(match kind {
        Kind::Target(PerTarget::X64(inst)) => return of_x64(inst.op),
        Kind::Target(PerTarget::A64(inst)) => return of_a64(inst.op),
        Kind::Copy => Family::Copy,
        Kind::Set(_) => Family::Set,
        Kind::Goto | Kind::Branch(_) | Kind::Guard(_) => Family::Branch,
        Kind::Call(_) | Kind::CallLoop(_) => Family::Call,
        Kind::Allocate(_) => Family::Allocate,
        _ => return None,
    })
}

fn of_x64(op: x64::Op) -> Option<Family> {
    use x64::{Alu, Op};
    Some(match op {
        Op::Alu(Alu::And | Alu::Or | Alu::Xor) | Op::Test | Op::Not => Family::Logical,
        Op::Alu(_) | Op::Sum | Op::Neg => Family::Sum,
        Op::Shift(_) | Op::ShiftFree(_) | Op::DoubleShift { .. } => Family::Shift,
        Op::Imul | Op::MulHigh { .. } => Family::Multiply,
        Op::Divide { .. } => Family::Divide,
        Op::Load(_) => Family::Extend,
        Op::Sse(_) | Op::Ucomis | Op::Extremum { .. } | Op::Round(_) => Family::Float,
        Op::Convert(_) => Family::Convert,
        _ => return None,
    })
}

fn of_a64(op: a64::Op) -> Option<Family> {
    use a64::Op;
    Some(match op {
        Op::Alu(alu) | Op::Compare(alu) if alu.is_logical() => Family::Logical,
        Op::Alu(_) | Op::Compare(_) => Family::Sum,
        Op::Shift(_) | Op::Extr => Family::Shift,
        Op::Madd | Op::Msub | Op::MulHigh { .. } | Op::MulChecked => Family::Multiply,
        Op::Divide { .. } => Family::Divide,
        Op::Extend(_) => Family::Extend,
        Op::Float(_) | Op::Fcmp | Op::Fmadd => Family::Float,
        Op::Convert(_) | Op::Cvt { .. } => Family::Convert,
        _ => return None,
    })
}

pub(super) fn has_memory_operand(kind: AnyKind) -> bool {
    match kind {
        Kind::Target(PerTarget::X64(inst)) => {
            inst.args.iter().any(|arg| matches!(arg, x64::Arg::Mem(_)))
        }
        Kind::Target(PerTarget::A64(inst)) => {
            inst.args.iter().any(|arg| matches!(arg, a64::Arg::Mem(_)))
        }
        _ => false,
    }
}
