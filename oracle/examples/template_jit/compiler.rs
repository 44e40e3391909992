//! A template compiler for x86-64: each value has a slot, and each op a fixed row of instructions.
//!
//! Values pass between units as they pass in and out of a loop: through the words at `rdi`.

use std::collections::HashMap;

use sidexit::backend::Target;
use sidexit::backend::case::Settings;
use sidexit::backend::ir::{Descr, ExitId, LabelId, LoopId, Op, Opcode, Operand, Unit, Value};
use sidexit::subject::{Refusal, Runtime, Subject, Support};

/// All units run in one frame of so many slots.
const SLOTS: u32 = 500;
const RAX: u8 = 0;
const RCX: u8 = 1;

#[derive(Default)]
pub struct TemplateJit {
    labels: HashMap<LabelId, u64>,
    /// The address of each exit's return, which a bridge overwrites.
    exits: HashMap<ExitId, u64>,
}

/// One unit's bytes, and the offsets in them that matter once they have an address.
#[derive(Default)]
struct Code {
    bytes: Vec<u8>,
    labels: Vec<(LabelId, u64)>,
    jumps: Vec<(LabelId, u64)>,
    exits: Vec<(ExitId, u64)>,
}

/// `mov rax, address; jmp rax`
fn jump_to(address: u64) -> Vec<u8> {
    [&[0x48, 0xb8][..], &address.to_le_bytes(), &[0xff, 0xe0]].concat()
}

fn condition(opcode: Opcode) -> u8 {
    use Opcode::*;
    match opcode {
        UintLt => 0x2,
        UintGe => 0x3,
        IntEq => 0x4,
        IntNe => 0x5,
        UintLe => 0x6,
        UintGt => 0x7,
        IntLt => 0xc,
        IntGe => 0xd,
        IntLe => 0xe,
        IntGt => 0xf,
        _ => unreachable!("{} is not supported", opcode.name()),
    }
}

impl Code {
    fn offset(&self) -> u64 {
        self.bytes.len() as u64
    }

    /// A `mov` between a register and the word so many steps from a base, both named by `modrm`.
    fn word(&mut self, opcode: u8, modrm: u8, steps: i32) {
        self.bytes.extend([0x48, opcode, 0x80 | modrm]);
        self.bytes.extend((8 * steps).to_le_bytes());
    }

    fn read(&mut self, runtime: &Runtime<'_>, reg: u8, operand: Operand) {
        if let Some(value) = operand.value() {
            self.word(0x8b, reg << 3 | 5, -1 - value.index() as i32);
        } else {
            let bits = runtime.bits(operand).expect("what is no value has bits");
            self.bytes.extend([0x48, 0xb8 | reg]);
            self.bytes.extend(bits.to_le_bytes());
        }
    }

    fn write(&mut self, value: Value) {
        self.word(0x89, 5, -1 - value.index() as i32);
    }

    fn send(&mut self, runtime: &Runtime<'_>, operands: impl Iterator<Item = Operand>) {
        for (operand, position) in operands.zip(0..) {
            self.read(runtime, RAX, operand);
            self.word(0x89, 7, position);
        }
    }

    fn receive(&mut self, values: impl Iterator<Item = Value>) {
        for (value, position) in values.zip(0..) {
            self.word(0x8b, 7, position);
            self.write(value);
        }
    }

    fn leave(&mut self, runtime: &Runtime<'_>, op: &Op) {
        let exit = op.exit.as_ref().expect("the op has an exit");
        self.send(runtime, exit.args.iter().flatten().copied());
        self.exits.push((exit.id, self.offset()));
        // mov rax, exit; leave; ret: as long as the jump that may replace it.
        self.read(runtime, RAX, i64::from(exit.id.0).into());
        self.bytes.extend([0xc9, 0xc3]);
    }

    fn op(&mut self, runtime: &Runtime<'_>, op: &Op) {
        match (op.opcode, &op.descr) {
            (Opcode::Finish, _) => self.leave(runtime, op),
            (Opcode::Label, &Descr::Label(label)) => {
                self.send(runtime, op.args.iter().copied());
                self.labels.push((label, self.offset()));
                self.receive(op.args.iter().filter_map(|arg| arg.value()));
            }
            (Opcode::Jump, &Descr::Label(label)) => {
                self.send(runtime, op.args.iter().copied());
                self.jumps.push((label, self.offset()));
                self.bytes.extend(jump_to(0));
            }
            (Opcode::GuardTrue | Opcode::GuardFalse, _) => {
                self.read(runtime, RAX, op.args[0]);
                // test rax, rax
                self.bytes.extend([0x48, 0x85, 0xc0]);
                // jnz or jz past the exit
                let jump = if op.opcode == Opcode::GuardTrue { 0x85 } else { 0x84 };
                self.bytes.extend([0x0f, jump, 0, 0, 0, 0]);
                let start = self.bytes.len();
                self.leave(runtime, op);
                let distance = (self.bytes.len() - start) as u32;
                self.bytes[start - 4..start].copy_from_slice(&distance.to_le_bytes());
            }
            (opcode, _) => {
                self.read(runtime, RAX, op.args[0]);
                self.read(runtime, RCX, op.args[1]);
                match opcode {
                    Opcode::IntAdd => self.bytes.extend([0x48, 0x01, 0xc8]),
                    Opcode::IntSub => self.bytes.extend([0x48, 0x29, 0xc8]),
                    Opcode::IntMul => self.bytes.extend([0x48, 0x0f, 0xaf, 0xc1]),
                    _ => {
                        // cmp rax, rcx; setcc al; movzx eax, al
                        self.bytes.extend([0x48, 0x39, 0xc8]);
                        self.bytes.extend([0x0f, 0x90 | condition(opcode), 0xc0]);
                        self.bytes.extend([0x0f, 0xb6, 0xc0]);
                    }
                }
                if let Some(result) = op.result {
                    self.write(result);
                }
            }
        }
    }
}

impl TemplateJit {
    fn compile(
        &mut self,
        runtime: &mut Runtime<'_>,
        prologue: Vec<u8>,
        unit: &Unit,
    ) -> Result<u64, Refusal> {
        if unit.value_count() > SLOTS as usize {
            return Err(Refusal::limit(format!("the unit has over {SLOTS} values")));
        }
        let mut code = Code { bytes: prologue, ..Code::default() };
        code.receive(unit.inputs.iter().copied());
        for op in &unit.ops {
            code.op(runtime, op);
        }
        let address = runtime.install(&code.bytes)?;
        self.labels.extend(code.labels.iter().map(|&(label, offset)| (label, address + offset)));
        self.exits.extend(code.exits.iter().map(|&(exit, offset)| (exit, address + offset)));
        for (label, offset) in code.jumps {
            runtime.patch(address + offset, &jump_to(self.labels[&label]));
        }
        Ok(address)
    }
}

impl Subject for TemplateJit {
    fn name(&self) -> &'static str {
        "template"
    }

    fn support(&self) -> Support {
        let mut support = Support::core(Target::X86_64);
        support.ops.push(Opcode::IntMul);
        support
    }

    fn reset(&mut self, _: &Settings) {
        *self = TemplateJit::default();
    }

    fn compile_loop(
        &mut self,
        runtime: &mut Runtime<'_>,
        id: LoopId,
        unit: &Unit,
    ) -> Result<(), Refusal> {
        // push rbp; mov rbp, rsp; sub rsp, size
        let prologue =
            [&[0x55, 0x48, 0x89, 0xe5, 0x48, 0x81, 0xec][..], &(8 * SLOTS).to_le_bytes()].concat();
        let address = self.compile(runtime, prologue, unit)?;
        runtime.set_entry(id, address)
    }

    fn attach_bridge(
        &mut self,
        runtime: &mut Runtime<'_>,
        guard: ExitId,
        unit: &Unit,
    ) -> Result<(), Refusal> {
        let address = self.compile(runtime, Vec::new(), unit)?;
        runtime.patch(self.exits[&guard], &jump_to(address));
        Ok(())
    }
}
