//! What the back end compiles: every op on `i`, `w`, `f`, `s` and `p` that needs no library call.

use crate::Target;
use crate::ir::{Line, Opcode, Operand, Type, Unit};

/// Something in a valid unit that this back end has no code for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{lack}")]
#[non_exhaustive]
pub struct Unsupported {
    pub line: Line,
    pub lack: Lack,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Lack {
    /// A vector, or an integer of neither 32 nor 64 bits.
    #[error("this back end has no type {}", .0.name())]
    Type(Type),
    #[error("this back end has no {} on {target}", .opcode.name())]
    Op { opcode: Opcode, target: Target },
}

/// Whether the back end compiles each form of an op that has no wide type.
#[doc(hidden)]
pub fn has_op(target: Target, opcode: Opcode) -> bool {
    // Without the FMA extension, rounding once takes a library call.
    !(opcode == Opcode::FloatFma && target == Target::X86_64)
}

pub(crate) fn check(target: Target, unit: &Unit) -> Result<(), Unsupported> {
    if let Some(input) = unit.inputs.iter().find(|input| input.ty().is_wide()) {
        return Err(Unsupported { line: unit.line, lack: Lack::Type(input.ty()) });
    }
    for op in &unit.ops {
        // A wide value is found where it is defined, so among the uses only constants matter.
        let mut wide = op.defs().map(|value| value.ty()).find(|ty| ty.is_wide());
        op.for_each_use(|operand| {
            if let Operand::Wide(constant) = operand {
                wide = Some(constant.ty());
            }
        });
        if let Some(ty) = wide {
            return Err(Unsupported { line: op.line, lack: Lack::Type(ty) });
        }
        if !has_op(target, op.opcode) {
            let lack = Lack::Op { opcode: op.opcode, target };
            return Err(Unsupported { line: op.line, lack });
        }
    }
    Ok(())
}
