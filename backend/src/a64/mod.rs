//! The AArch64 target: registers, conventions, lowering and encoding.

mod abi;
mod branches;
mod emit;
mod encode;
mod immediate;
pub(crate) mod inst;
mod jump;
mod lower;
mod regs;
mod stubs;

use crate::emit::Description;

#[derive(Debug)]
pub(crate) struct A64;

type Assembler = crate::emit::assembler::Assembler<jump::Jump>;

pub(crate) static DESCRIPTION: Description = Description {
    int_scratch: regs::SCRATCH,
    float_scratch: regs::FLOAT_SCRATCH,
    argument: regs::x(1),
    reach: 128 << 20,
    stubs: stubs::build,
    aim: jump::aim,
    add_to_site: jump::add_to_site,
    jump: jump::unconditional,
};
