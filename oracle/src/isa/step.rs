//! An instruction of any set as the search for [spills](super::spills) sees it: where control goes
//! from it, and which memory it accesses.

use iced_x86::{FlowControl, InstructionInfoFactory, Mnemonic, OpAccess};
use yaxpeax_arm::armv8::a64::{self as arm, Opcode, Operand};

use super::Flow;
use super::decode::{Instruction, Reading};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Control {
    GoesOn,
    /// It may jump to a known place, or go on.
    Branches,
    /// It goes to a known place, or traps.
    Jumps,
    /// It goes to an address in a register.
    Dispatches,
    Calls,
    Returns,
}

/// An access to memory at a register.
#[derive(Debug)]
pub(super) struct Access {
    pub base: usize,
    pub offset: i64,
    pub stores: bool,
    pub loads: bool,
    /// The registers that go to memory or come from it, if the instruction does nothing else.
    pub moved: Vec<usize>,
}

pub(super) struct Step {
    pub instruction: Instruction,
    pub control: Control,
    pub flow: Flow,
    pub access: Option<Access>,
}

impl Step {
    pub fn of(instruction: Instruction) -> Step {
        let (control, access) = match &instruction.reading {
            Reading::X64(decoded) => (x64_control(decoded), x64_access(decoded, &instruction)),
            Reading::A64(decoded) => (a64_control(decoded), a64_access(decoded, &instruction)),
            Reading::Rv64(decoded) => (rv64_control(decoded), rv64_access(&instruction)),
            Reading::Padding => (Control::GoesOn, None),
            Reading::Invalid => (Control::Jumps, None),
        };
        let access = access.filter(|_| !matches!(control, Control::Calls | Control::Returns));
        let flow = instruction.flow(access.as_ref().is_some_and(|access| access.stores));
        Step { instruction, control, flow, access }
    }
}

fn x64_control(decoded: &iced_x86::Instruction) -> Control {
    match decoded.flow_control() {
        FlowControl::Next => Control::GoesOn,
        FlowControl::Call | FlowControl::IndirectCall => Control::Calls,
        FlowControl::Return => Control::Returns,
        FlowControl::ConditionalBranch => Control::Branches,
        FlowControl::IndirectBranch => Control::Dispatches,
        _ => Control::Jumps,
    }
}

fn x64_access(decoded: &iced_x86::Instruction, instruction: &Instruction) -> Option<Access> {
    use OpAccess::{CondRead, CondWrite, Read, Write};
    let mut factory = InstructionInfoFactory::new();
    let memory = *factory.info(decoded).used_memory().first()?;
    if !memory.base().is_gpr64() || decoded.mnemonic() == Mnemonic::Leave {
        return None;
    }
    let base = memory.base().number();
    let mut moved = Vec::new();
    if matches!(decoded.mnemonic(), Mnemonic::Mov | Mnemonic::Push | Mnemonic::Pop) {
        moved = instruction.registers();
        // The registers of the address come last.
        let address = [decoded.memory_base(), decoded.memory_index()];
        moved.truncate(moved.len() - address.iter().filter(|part| part.is_gpr()).count());
    }
    Some(Access {
        base,
        offset: memory.displacement() as i64,
        stores: !matches!(memory.access(), Read | CondRead),
        loads: !matches!(memory.access(), Write | CondWrite),
        moved,
    })
}

fn a64_control(decoded: &arm::Instruction) -> Control {
    match decoded.opcode {
        Opcode::BL | Opcode::BLR => Control::Calls,
        Opcode::RET => Control::Returns,
        Opcode::Bcc(_) | Opcode::CBZ | Opcode::CBNZ | Opcode::TBZ | Opcode::TBNZ => {
            Control::Branches
        }
        Opcode::B | Opcode::BRK => Control::Jumps,
        Opcode::BR => Control::Dispatches,
        _ => Control::GoesOn,
    }
}

fn a64_access(decoded: &arm::Instruction, instruction: &Instruction) -> Option<Access> {
    let mut operands = decoded.operands.iter().enumerate();
    let (position, base, offset) = operands.find_map(|(position, operand)| match *operand {
        Operand::RegPreIndex(base, offset, _) => Some((position, base, offset.into())),
        Operand::RegPostIndex(base, _) | Operand::RegRegOffset(base, ..) => {
            Some((position, base, 0))
        }
        _ => None,
    })?;
    let stores = decoded.opcode.to_string().starts_with("st");
    let mut moved = instruction.registers();
    moved.truncate(position);
    Some(Access { base: base.into(), offset, stores, loads: !stores, moved })
}

fn rv64_control(decoded: &riscv_isa::Instruction) -> Control {
    use riscv_isa::Instruction::{BEQ, BGE, BGEU, BLT, BLTU, BNE, JAL, JALR};
    match *decoded {
        JALR { rd: 0, rs1: 1, .. } => Control::Returns,
        JALR { rd: 0, .. } => Control::Dispatches,
        JAL { rd: 0, .. } => Control::Jumps,
        BEQ { .. } | BNE { .. } | BLT { .. } | BGE { .. } | BLTU { .. } | BGEU { .. } => {
            Control::Branches
        }
        JALR { .. } | JAL { .. } => Control::Calls,
        _ => Control::GoesOn,
    }
}

/// Loads and stores read `ld x1, 8(x2)` and `fsd f1, 8(x2)`.
fn rv64_access(instruction: &Instruction) -> Option<Access> {
    let text = instruction.text();
    let (_, last_word) = text.rsplit_once(' ')?;
    let offset = last_word.split_once('(')?.0.parse().ok()?;
    let name = text.strip_prefix('f').unwrap_or(&text);
    let stores = name.starts_with('s');
    let loads = name.starts_with('l');
    let [moved, base] = instruction.registers()[..] else { return None };
    (stores || loads).then(|| Access { base, offset, stores, loads, moved: vec![moved] })
}
