//! A machine runs compiled code on a [`Processor`] and plays the part of the VM around it.
//!
//! Every way out of compiled code is a gate: an address at which the processor stops. The machine
//! then reads the registers as the callee would, does the job, spoils all that the convention
//! lets it, and lets the processor go on.

mod collector;
mod convention;
mod foreign;
mod helpers;
mod linker;

use std::ops::Range;

use sidexit_backend::{BadFrame, ExitValue, Jit, Memory, context};
use sidexit_ir::case::Run;
use sidexit_ir::{Abi, Const, Operand, Type};

use super::arena::{self, GuestMemory};
use super::interpreter::Effort;
use crate::outcome::Outcome;
use crate::verdict::Symptom;
pub(crate) use collector::Collector;
pub(crate) use convention::Convention;
use convention::POISON;
pub(crate) use foreign::Foreign;
pub(crate) use helpers::{Activation, UpdateRoots, World};
pub(crate) use linker::{GATE_HEADER, GATE_SIZE, GATES, Gate, HelperCall, Placement};

/// Room on the stack for what is not a unit's frame.
const STACK_SLACK: u64 = 256;

/// The bytes of stack that a run needs if each of its frames has this size.
pub(crate) fn stack_needed(frame_size: u32, effort: Effort) -> u64 {
    STACK_SLACK + (u64::from(frame_size) + 16) * effort.deepest as u64
}

/// Registers are in the order of their encoding, with AArch64's `sp` as number 31. x86-64 uses the first halves.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Registers {
    pub int: [u64; 32],
    pub float: [[u64; 2]; 32],
    pub pc: u64,
}

/// What a function that has returned left behind.
#[derive(Debug)]
pub(crate) struct Returned {
    /// The exit that the exit hook read last.
    last_exit: Option<ExitValue>,
    result: u64,
}

/// The memory that the case owns, besides its frame.
pub(crate) struct Access<'a> {
    pub heap: [Range<u64>; 3],
    pub buffers: &'a [Range<u64>],
}

/// Why a run did not reach its end.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Trap {
    pub symptom: Symptom,
    pub cause: String,
}

impl Trap {
    pub fn new(symptom: Symptom, cause: impl Into<String>) -> Trap {
        Trap { symptom, cause: cause.into() }
    }
}

impl From<BadFrame> for Trap {
    fn from(error: BadFrame) -> Trap {
        Trap::new(Symptom::Crash, format!("the runtime cannot read the frame: {error}"))
    }
}

pub(crate) trait Processor {
    /// Sets the budget for a run that took the interpreter this much work.
    fn begin(&mut self, work: u64);
    /// Runs from `registers.pc` to a gate, and leaves that gate's address there.
    fn resume(&mut self, registers: &mut Registers, access: Access<'_>) -> Result<(), Trap>;
}

pub(crate) struct Machine<P> {
    /// It may point into the world's memory, so it is dropped first.
    pub processor: P,
    pub world: World,
}

/// The frames of compiled code, read through the back end's tables.
struct CompiledFrames<'a>(&'a Jit<Placement>);

impl Activation for CompiledFrames<'_> {
    fn update_roots(
        &mut self,
        memory: &mut GuestMemory,
        update: &mut UpdateRoots<'_>,
    ) -> Result<(), Trap> {
        let addresses = self.0.roots(memory)?;
        let mut roots: Vec<u64> = addresses.iter().map(|&address| memory.read(address)).collect();
        update(memory, &mut roots)?;
        addresses.into_iter().zip(roots).for_each(|(address, root)| memory.write(address, root));
        Ok(())
    }

    fn force(&mut self, memory: &mut GuestMemory, token: u64) -> Result<Vec<Option<Const>>, Trap> {
        Ok(self.0.force(memory, token)?.values)
    }
}

/// The word that carries an input. Above a 32-bit one lies poison, which the code must ignore.
pub(crate) fn argument_word(placement: &Placement, arg: Operand) -> u64 {
    placement.bits(arg) | POISON & !arg.ty().mask()
}

impl<P: Processor> Machine<P> {
    /// Runs `run` and fills in `outcome`. `frame_size` is that of the case's largest frame.
    pub fn run(
        &mut self,
        jit: &Jit<Placement>,
        run: &Run,
        effort: Effort,
        frame_size: u32,
        outcome: &mut Outcome,
    ) -> Result<(), Trap> {
        self.world.begin(jit.linker(), run, outcome);
        let stack_used = stack_needed(frame_size, effort);
        if let Some(foreign) = &jit.linker().foreign {
            let (entry, words) = foreign.prepare(run, &mut self.world.memory)?;
            let returned = self.call(jit, entry, words, stack_used, effort.work, outcome)?;
            let (exit, values) = foreign.read_exit(returned.result, words, &self.world.memory)?;
            return self.world.end(jit, exit, &values, outcome);
        }
        let entry = jit.loop_address(run.target).expect("the loop is compiled");
        let returned =
            self.call(jit, jit.address_space().enter, entry, stack_used, effort.work, outcome)?;
        let exit = jit.returned(&self.world.memory, returned.last_exit)?;
        self.world.end(jit, exit.exit, &exit.values, outcome)
    }

    /// Calls the C function at `function`, and serves its gates.
    pub fn call(
        &mut self,
        jit: &Jit<Placement>,
        function: u64,
        argument: u64,
        stack_used: u64,
        work: u64,
        outcome: &mut Outcome,
    ) -> Result<Returned, Trap> {
        let (target, convention) = (jit.options().target, Convention::of(jit.options().target));
        let (placement, memory) = (jit.linker(), &mut self.world.memory);
        let stack = memory.region(&arena::STACK);
        memory.fill(stack.end.saturating_sub(stack_used).max(stack.start)..stack.end, POISON);
        for (hook, gate) in [
            (context::HOOK_EXIT, Gate::Exit),
            (context::HOOK_ALLOCATE, Gate::Allocate),
            (context::HOOK_WRITE_BARRIER, Gate::WriteBarrier),
        ] {
            memory.set_context_word(hook, placement.fixed_gate(gate));
        }
        // What an earlier case left where the stubs save registers must not decide this one.
        target
            .registers()
            .iter()
            .for_each(|&reg| memory.set_context_word(context::register(reg), POISON));
        let mut registers =
            convention.call(function, argument, placement.fixed_gate(Gate::Return), memory);
        let on_entry = registers;

        self.processor.begin(work);
        let mut last_exit = None;
        for _ in 0..100 + 2 * work {
            self.processor.resume(
                &mut registers,
                Access { heap: self.world.collector.in_use(), buffers: &placement.buffers },
            )?;
            let gate = placement.gate_at(registers.pc).ok_or_else(|| {
                Trap::new(Symptom::Crash, "the code calls an address that is no function")
            })?;
            if *gate == Gate::Return {
                return convention
                    .check_restored(&on_entry, &registers)
                    .map(|()| Returned { last_exit, result: registers.int[0] });
            }
            self.serve(jit, gate, &mut registers, &mut last_exit, outcome)?;
        }
        Err(Trap::new(Symptom::Hang, "the code does not stop"))
    }

    fn serve(
        &mut self,
        jit: &Jit<Placement>,
        gate: &Gate,
        registers: &mut Registers,
        last_exit: &mut Option<ExitValue>,
        outcome: &mut Outcome,
    ) -> Result<(), Trap> {
        let convention = Convention::of(jit.options().target);
        convention.check_stack(registers, &self.world.memory)?;
        // The back end's hooks take their own data first.
        let (argument, frames): (u64, &mut dyn Activation) = match &jit.linker().foreign {
            Some(foreign) => (convention.argument(0, registers), &mut &*foreign),
            None => (convention.argument(1, registers), &mut CompiledFrames(jit)),
        };
        let (mut abi, mut stack_words, mut result_type) = (Abi::SysV, 0, Some(Type::I64));
        let result = match gate {
            Gate::Return => unreachable!("the run ends at this gate"),
            Gate::Exit => {
                last_exit.insert(jit.read_exit(&self.world.memory, argument)?).first_bits()
            }
            Gate::Allocate => self.world.allocate(jit.layouts(), argument, frames)?,
            Gate::WriteBarrier => {
                self.world.write_barrier(jit.layouts(), argument).map(|()| POISON)?
            }
            Gate::Helper(call) => {
                let args;
                (args, stack_words) =
                    convention.arguments(call.abi, &call.args, registers, &self.world.memory);
                (abi, result_type) = (call.abi, call.result);
                self.world.call_helper(jit, call, &args, frames, outcome)?
            }
        };
        convention.return_from(abi, stack_words, registers, &mut self.world.memory);
        match result_type {
            Some(ty) if ty.is_float() => registers.float[0][0] = result,
            Some(_) => registers.int[0] = result,
            None => {}
        }
        self.world.check_addresses()
    }
}

#[cfg(test)]
mod tests;
