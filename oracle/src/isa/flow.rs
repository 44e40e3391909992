//! Which registers an instruction reads and writes, so that a value can be followed through a run.

use iced_x86::{FlowControl, InstructionInfoFactory, OpAccess};
use yaxpeax_arm::armv8::a64::{self as arm, Opcode, Operand};

use super::decode::{Instruction, Reading};

/// A set of registers, numbered as [`Instruction::registers`] does, and of the condition flags.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Places(u128);

impl Places {
    pub const FLAGS: usize = 64;

    pub fn insert(&mut self, place: usize) {
        self.0 |= 1 << place;
    }

    pub fn remove(&mut self, place: usize) {
        self.0 &= !(1 << place);
    }

    pub fn contains(self, place: usize) -> bool {
        self.0 >> place & 1 != 0
    }

    pub fn iter(self) -> impl Iterator<Item = usize> {
        (0..=Places::FLAGS).filter(move |&place| self.contains(place))
    }
}

/// What an instruction keeps of a place that it writes in part counts as read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Flow {
    pub reads: Places,
    pub writes: Places,
    /// It is a jump that may go more than one way.
    pub decides: bool,
}

impl Instruction {
    /// `stores` says whether it was seen to write memory.
    pub fn flow(&self, stores: bool) -> Flow {
        match &self.reading {
            Reading::X64(instruction) => of_x64(instruction),
            Reading::A64(instruction) => of_a64(instruction, stores),
            Reading::Rv64(_) => {
                let decides = self.jump().is_some_and(|jump| jump.is_short);
                // An atomic both stores and has a result.
                let registers = self.registers();
                let has_result = !decides && (!stores || registers.len() > 2);
                let mut flow = results_first(&registers, has_result.into());
                flow.reads.remove(0);
                flow.writes.remove(0);
                Flow { decides, ..flow }
            }
            Reading::Invalid | Reading::Padding => Flow::default(),
        }
    }
}

fn results_first(registers: &[usize], results: usize) -> Flow {
    let mut flow = Flow::default();
    for (position, &register) in registers.iter().enumerate() {
        if position < results {
            flow.writes.insert(register);
        } else {
            flow.reads.insert(register);
        }
    }
    flow
}

fn of_x64(instruction: &iced_x86::Instruction) -> Flow {
    use FlowControl::{ConditionalBranch, IndirectBranch};
    let decides = matches!(instruction.flow_control(), ConditionalBranch | IndirectBranch);
    let mut flow = Flow { decides, ..Flow::default() };
    for used in InstructionInfoFactory::new().info(instruction).used_registers() {
        let full = used.register().full_register();
        let place = match full {
            _ if full.is_gpr() => full.number(),
            _ if full.is_zmm() => 32 + full.number(),
            _ => continue,
        };
        let is_partial = used.register().size() < 4;
        if used.access() != OpAccess::Write || is_partial {
            flow.reads.insert(place);
        }
        if !matches!(used.access(), OpAccess::Read | OpAccess::CondRead) {
            flow.writes.insert(place);
        }
    }
    if instruction.rflags_read() != 0 {
        flow.reads.insert(Places::FLAGS);
    }
    if instruction.rflags_modified() != 0 {
        flow.writes.insert(Places::FLAGS);
    }
    flow
}

fn of_a64(instruction: &arm::Instruction, stores: bool) -> Flow {
    use Opcode::*;
    const ZERO_OR_STACK_POINTER: usize = 31;
    let opcode = instruction.opcode;
    let decides = matches!(opcode, Bcc(_) | CBZ | CBNZ | TBZ | TBNZ | BR);
    let only_compares = matches!(opcode, CCMP | CCMN | FCMP | FCMPE | FCCMP | FCCMPE);
    let registers = super::a64::registers(instruction);
    let results = match opcode {
        RET | BLR => 0,
        LDP | LDPSW => 2,
        _ if decides || only_compares || stores => 0,
        _ => 1,
    };
    let mut flow = Flow { decides, ..results_first(&registers, results) };
    let has_lane = matches!(instruction.operands[0], Operand::SIMDRegisterElementsLane(..));
    if has_lane
        || matches!(opcode, MOVK | BFM | BSL | BIT | BIF | MLA | MLS | FMLA | FMLS | SLI | SRI)
    {
        flow.reads.0 |= flow.writes.0;
    }
    flow.reads.remove(ZERO_OR_STACK_POINTER);
    flow.writes.remove(ZERO_OR_STACK_POINTER);
    let has_condition = |operand: &Operand| matches!(operand, Operand::ConditionCode(_));
    if instruction.operands.iter().any(has_condition)
        || matches!(opcode, Bcc(_) | ADC | ADCS | SBC | SBCS)
    {
        flow.reads.insert(Places::FLAGS);
    }
    if only_compares || matches!(opcode, ADDS | SUBS | ANDS | BICS | ADCS | SBCS) {
        flow.writes.insert(Places::FLAGS);
    }
    flow
}
