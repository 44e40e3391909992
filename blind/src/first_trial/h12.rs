use sidexit_ir::Opcode::{
    CastIntToFloat, FloatEq, FloatGe, FloatGt, FloatLe, FloatLt, FloatNe, IntEq, IntGe, IntGt,
    IntLe, IntLt, IntNe, IntToFloat,
};
use sidexit_ir::Type;

use crate::site::{Site, operands, require};

/// Compares `float(x)` with a whole constant as integers.
///
/// It lacks the condition that the constant is below 2^53, past which other `x` round to it.
pub fn rewrite(site: &mut Site<'_>) -> Option<()> {
    let on_floats = [FloatLt, FloatLe, FloatEq, FloatNe, FloatGt, FloatGe];
    let on_integers = [IntLt, IntLe, IntEq, IntNe, IntGt, IntGe];
    let (converted, bound) = site.with_constant(site.op, &on_floats)?;
    let [x] = operands(site.def(converted)?, &[CastIntToFloat, IntToFloat])?;
    require(x.ty() == Type::I64 && converted.ty() == Type::F64)?;
    let bound = f64::from_bits(bound.bits);
    require(bound.fract() == 0.0 && bound.abs() < i64::MAX as f64)?;
    let position = on_floats.iter().position(|&opcode| opcode == site.op.opcode)?;
    site.becomes(on_integers[position], &[x, (bound as i64).into()])
}
