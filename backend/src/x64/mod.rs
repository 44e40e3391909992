//! The x86-64 target: registers, conventions, lowering and encoding.

mod abi;
mod assembler;
mod emit;
mod encode;
mod flags;
mod inst;
mod lower;
mod regs;
#[cfg(feature = "inspect")]
pub(crate) mod simulate;
pub(crate) mod stubs;

pub(crate) use emit::{Emitter, jump_bytes};
pub use regs::{ALLOCATABLE, name};
pub(crate) use regs::{check_register_file, register_file};

use crate::Options;
use crate::ir::Op;
use crate::mir::{Reg, VReg};
use crate::select::{Isa, Selected, Selector};

#[derive(Debug)]
pub(crate) struct X64;

impl Isa for X64 {
    type Inst = inst::Inst;
    const RESULT: Reg = regs::RAX;

    fn lower(selector: &mut Selector<'_, X64>, op: &Op) {
        selector.lower(op);
    }

    fn load_argument(selector: &mut Selector<'_, X64>, position: usize, into: VReg) {
        selector.load_argument(position, into);
    }

    fn is_guard(inst: &inst::Inst) -> bool {
        matches!(inst.op, inst::Op::Guard(_))
    }

    fn peephole(selected: &mut Selected<X64>, options: &Options) {
        flags::reuse_flags(selected, options);
    }

    fn describe(inst: &inst::Inst, operands: &[String]) -> (String, Vec<String>) {
        inst.describe(operands)
    }
}
