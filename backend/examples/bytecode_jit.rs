//! A tracing JIT for a tiny register machine: it compiles the hot loop, then a bridge for the
//! guard that keeps failing, and checks the result against plain interpretation.
//!
//! Run it with `cargo run --release -p sidexit-backend --example bytecode_jit`.

use std::error::Error;

use sidexit_backend::ir::{Builder, ExitId, LabelId, LoopId, Opcode, Operand, Type, Unit};
use sidexit_backend::{Jit, NoHeap, Options};

/// Operands are register numbers, and the first is also the destination.
#[derive(Clone, Copy)]
enum Bytecode {
    Add(usize, usize),
    AddConst(usize, i64),
    MulConst(usize, i64),
    /// Goes to the position given last if the register has none of the mask's bits.
    JumpIfClear(usize, i64, usize),
    /// Goes back to the position given last while the first register is less than the second.
    LoopIfLess(usize, usize, usize),
    Halt,
}

const COUNT: usize = 0;
const LIMIT: usize = 1;
const SUM: usize = 2;

const PROGRAM: [Bytecode; 6] = [
    Bytecode::Add(SUM, COUNT),
    Bytecode::JumpIfClear(COUNT, 3, 3),
    Bytecode::MulConst(SUM, 31),
    Bytecode::AddConst(COUNT, 1),
    Bytecode::LoopIfLess(COUNT, LIMIT, 0),
    Bytecode::Halt,
];

/// How often a loop header is reached, or a guard fails, before it gets code.
const HOT: u32 = 10;
const LOOP: LoopId = LoopId(0);
const TOP: LabelId = LabelId(0);

#[derive(Clone, Copy, Debug, PartialEq)]
struct Machine {
    pc: usize,
    registers: [i64; 3],
}

impl Machine {
    fn is_halted(&self) -> bool {
        matches!(PROGRAM[self.pc], Bytecode::Halt)
    }

    fn step(&mut self) {
        let bytecode = PROGRAM[self.pc];
        let registers = &mut self.registers;
        self.pc += 1;
        match bytecode {
            Bytecode::Add(to, from) => registers[to] = registers[to].wrapping_add(registers[from]),
            Bytecode::AddConst(to, term) => registers[to] = registers[to].wrapping_add(term),
            Bytecode::MulConst(to, factor) => registers[to] = registers[to].wrapping_mul(factor),
            Bytecode::JumpIfClear(tested, mask, target) if registers[tested] & mask == 0 => {
                self.pc = target
            }
            Bytecode::LoopIfLess(left, right, target) if registers[left] < registers[right] => {
                self.pc = target
            }
            Bytecode::JumpIfClear(..) | Bytecode::LoopIfLess(..) | Bytecode::Halt => {}
        }
    }
}

/// What the interpreter knows of a guard. An [`ExitId`] is an index into a list of these.
struct SideExit {
    resume_at: usize,
    failures: u32,
}

/// Interprets until the program is back at `header`, and records the path as a unit that jumps to
/// the loop's label. A trace that starts at the header is the loop, and any other is a bridge.
fn record(machine: &mut Machine, header: usize, exits: &mut Vec<SideExit>) -> Option<Unit> {
    let mut builder = Builder::new();
    let inputs = machine.registers.map(|_| builder.input(Type::I64));
    if machine.pc == header {
        builder.label(TOP, &inputs);
    }
    let mut values = inputs.map(Operand::from);
    loop {
        let pc = machine.pc;
        let mut op = |opcode, left, right| Operand::from(builder.op(opcode, &[left, right]));
        // For a jump: its condition, then where a true and a false one lead.
        let mut fork = None;
        match PROGRAM[pc] {
            Bytecode::Add(to, from) => values[to] = op(Opcode::IntAdd, values[to], values[from]),
            Bytecode::AddConst(to, term) => {
                values[to] = op(Opcode::IntAdd, values[to], term.into())
            }
            Bytecode::MulConst(to, factor) => {
                values[to] = op(Opcode::IntMul, values[to], factor.into())
            }
            Bytecode::JumpIfClear(tested, mask, target) => {
                fork = Some((op(Opcode::IntAnd, values[tested], mask.into()), pc + 1, target));
            }
            Bytecode::LoopIfLess(left, right, target) => {
                fork = Some((op(Opcode::IntLt, values[left], values[right]), target, pc + 1));
            }
            Bytecode::Halt => return None,
        }
        machine.step();
        if let Some((condition, if_true, if_false)) = fork {
            let (guard, resume_at) = if machine.pc == if_true {
                (Opcode::GuardTrue, if_false)
            } else {
                (Opcode::GuardFalse, if_true)
            };
            builder.guard(guard, &[condition], ExitId(exits.len() as u32), &values);
            exits.push(SideExit { resume_at, failures: 0 });
        }
        if machine.pc == header {
            builder.jump(TOP, &values);
            return Some(builder.build());
        }
    }
}

/// How many units were compiled, and how many exits were taken.
struct Tally {
    units: u32,
    exits: u32,
}

/// Runs the machine to its end.
fn run_with_jit(machine: &mut Machine) -> Result<Tally, Box<dyn Error>> {
    let mut jit = Jit::new(Options::default())?;
    let mut exits: Vec<SideExit> = Vec::new();
    let mut header = None;
    let mut back_jumps = 0;
    let mut units = 0;
    while !machine.is_halted() {
        if header != Some(machine.pc) {
            let from = machine.pc;
            machine.step();
            back_jumps += u32::from(machine.pc <= from);
            let target = machine.pc;
            if header.is_none()
                && back_jumps == HOT
                && let Some(unit) = record(machine, target, &mut exits)
            {
                let compiled = jit.compile_loop(LOOP, "loop", &unit)?;
                println!("loop at pc {target}: {} ops, {} bytes", unit.ops.len(), compiled.size);
                header = Some(target);
                units += 1;
            }
            continue;
        }
        let top = machine.pc;
        // SAFETY: the traces touch no memory and call nothing.
        let left = unsafe { jit.run(LOOP, &machine.registers.map(|value| value as u64), &NoHeap) };
        let exit = &mut exits[left.exit.index()];
        machine.pc = exit.resume_at;
        machine.registers =
            std::array::from_fn(|k| left.values[k].expect("the guards have no holes").signed());
        exit.failures += 1;
        if exit.failures == HOT
            && machine.pc != top
            && let Some(unit) = record(machine, top, &mut exits)
        {
            let compiled = jit.compile_bridge(left.exit, "bridge", &unit)?;
            println!(
                "bridge from guard {}: {} ops, {} bytes",
                left.exit.0,
                unit.ops.len(),
                compiled.size
            );
            units += 1;
        }
    }
    Ok(Tally { units, exits: exits.iter().map(|exit| exit.failures).sum() })
}

fn main() -> Result<(), Box<dyn Error>> {
    let start = Machine { pc: 0, registers: [0, 1_000_000, 0] };
    let mut interpreted = start;
    while !interpreted.is_halted() {
        interpreted.step();
    }
    let mut compiled = start;
    let Tally { units, exits } = run_with_jit(&mut compiled)?;
    assert_eq!(compiled, interpreted);
    // Once the bridge is in, only the end of the loop leaves compiled code.
    assert_eq!(units, 2);
    assert_eq!(exits, HOT + 1);
    println!("sum {} after {exits} exits, the same as the interpreter's", compiled.registers[SUM]);
    Ok(())
}
