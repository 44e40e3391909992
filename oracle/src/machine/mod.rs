//! A machine runs compiled code on a [`Processor`] and plays the part of the VM around it. The
//! harness owns all of it: code memory, the heap, the context and the gates.
//!
//! Every way out of compiled code is a gate: an address at which the processor stops. The machine
//! then reads the registers as the callee would, does the job, spoils all that the convention
//! lets it, and lets the processor go on.

pub(crate) mod arena;
mod callee;
pub(crate) mod code;
mod collector;
pub(crate) mod context;
mod functions;
pub(crate) mod library;
pub(crate) mod limits;
mod linkage;
mod placement;
mod world;

use std::ops::Range;

use sidexit_ir::case::{Data, Run};
use sidexit_ir::{Abi, Class, GlobalId, Item, Layouts, StructId, Target, Type};

use crate::isa::{Isa, Registers};
use crate::outcome::Outcome;
use crate::verdict::{Symptom, Trap};
use callee::Returned;
use code::CodeMemory;
pub(crate) use collector::Collector;
pub(crate) use functions::Functions;
pub(crate) use linkage::{Activation, Call, CodeStyle, Linkage, UpdateRoots, Values, values_of};
pub(crate) use placement::{
    GATE_HEADER, GATE_SIZE, GATES, Gate, HelperCall, Placement, covers, in_one_of,
};
pub(crate) use world::World;

/// No address, no small number, no force token, and as a double far from all that is usual.
pub(crate) const POISON: u64 = 0xdead_beef_bad0_d0d0;

/// All that is loaded for a case. Every machine runs the same image at the same addresses.
#[derive(Debug)]
pub(crate) struct Image {
    pub target: Target,
    pub layouts: Layouts,
    pub placement: Placement,
    pub code: CodeMemory,
    pub functions: Functions,
}

impl Image {
    pub fn new(code: CodeMemory, placement: Placement) -> Image {
        Image {
            target: Target::HOST,
            layouts: Layouts::default(),
            placement,
            code,
            functions: Functions::default(),
        }
    }

    pub fn reset(&mut self, target: Target) {
        self.target = target;
        self.layouts.clear();
        self.placement.clear();
        self.code.clear();
        self.functions = Functions::default();
    }

    /// Finds room for a buffer or a fixed object of a valid case.
    pub fn place(&mut self, id: GlobalId, data: Data) -> Range<u64> {
        let size = match data {
            Data::Buffer(size) => Some(size),
            _ => data.object().and_then(|(class, len)| self.layouts.size_of(class, len)),
        };
        self.placement.place(id, data, size.expect("the case is valid"))
    }

    pub fn declare_struct(&mut self, parent: Option<StructId>, fields: &[Item]) {
        let Some(id) = self.layouts.declare(parent, fields) else { return };
        let entry = self.code.parents() + 4 * u64::from(Class::Struct(id).number());
        let parent = parent.map_or(0, |parent| Class::Struct(parent).number());
        self.code.write(entry, &parent.to_le_bytes());
    }
}

/// What a run may take.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Budget {
    /// The interpreter's steps for the same run. Code that takes far more hangs.
    pub work: u64,
    /// The bytes of stack that are poisoned beforehand.
    pub stack: u64,
}

/// The memory that the case owns, besides its frame.
pub(crate) struct Access<'a> {
    pub heap: [Range<u64>; 3],
    pub buffers: &'a [Range<u64>],
}

pub(crate) trait Processor {
    /// Gets ready for a run that took the interpreter this much work.
    fn begin(&mut self, work: u64, style: CodeStyle);
    /// Runs from `registers.pc` to a gate, and leaves that gate's address there.
    fn resume(&mut self, registers: &mut Registers, access: Access<'_>) -> Result<(), Trap>;
}

pub(crate) struct Machine<P> {
    /// It may point into the world's memory, so it is dropped first.
    pub processor: P,
    pub world: World,
}

impl<P: Processor> Machine<P> {
    /// Runs `run`, and fills in `outcome`.
    pub fn run(
        &mut self,
        image: &Image,
        linkage: &mut dyn Linkage,
        run: &Run,
        budget: Budget,
        outcome: &mut Outcome,
    ) -> Result<(), Trap> {
        let input_words = self.world.begin(&image.placement, run, outcome);
        let call = linkage.prepare(run.target, input_words, &mut self.world.memory)?;
        let result = self.call(image, linkage, call, budget, outcome)?;
        let (exit, values) = linkage.exit(&self.world.memory, result)?;
        self.world.end(image, exit, &values, outcome)
    }

    /// Calls a C function, serves its gates, and gives the word that it returns.
    pub fn call(
        &mut self,
        image: &Image,
        linkage: &mut dyn Linkage,
        call: Call,
        budget: Budget,
        outcome: &mut Outcome,
    ) -> Result<u64, Trap> {
        let convention = &Isa::of(image.target).convention;
        let placement = &image.placement;
        let memory = &mut self.world.memory;
        let stack = memory.region(&arena::STACK);
        memory.fill(stack.end.saturating_sub(budget.stack).max(stack.start)..stack.end, POISON);
        let on_entry = convention.enter(call, placement.fixed_gate(Gate::Return), memory);

        self.processor.begin(budget.work, linkage.style());
        let mut registers = on_entry;
        let mut calls_left = 100 + 2 * budget.work;
        // One step of the interpreter may call the library several times for each lane.
        let mut library_calls_left = 100 + 128 * budget.work;
        loop {
            let heap = self.world.collector.in_use();
            self.processor.resume(&mut registers, Access { heap, buffers: &placement.buffers })?;
            let Some(gate) = placement.gate_at(registers.pc) else {
                let cause = "the code calls an address that is no function";
                return Err(Trap::new(Symptom::Crash, cause));
            };
            let left = match gate {
                Gate::Return => break,
                Gate::Library(_) => &mut library_calls_left,
                _ => &mut calls_left,
            };
            *left = left.checked_sub(1).ok_or_else(Trap::hang)?;
            self.serve(image, linkage, gate, &mut registers, outcome)?;
        }
        convention.check_restored(&on_entry, &registers)?;
        Ok(registers.int[convention.results[0]])
    }

    fn serve(
        &mut self,
        image: &Image,
        linkage: &mut dyn Linkage,
        gate: &Gate,
        registers: &mut Registers,
        outcome: &mut Outcome,
    ) -> Result<(), Trap> {
        let convention = &Isa::of(image.target).convention;
        let world = &mut self.world;
        convention.check_call(registers, &world.memory)?;
        let (abi, types): (Abi, &[Type]) = match gate {
            Gate::Helper(call) => (call.abi, &call.args),
            &Gate::Library(routine) => (Abi::SysV, library::parameters(routine)),
            _ => (Abi::SysV, &[]),
        };
        let arguments = convention.read_arguments(abi, types, registers, &world.memory);
        let argument = registers.int[convention.arguments[linkage.gate_argument()]];
        let word = |bits: u64| Returned::Word(Type::I64, bits);
        let result = match gate {
            Gate::Return => unreachable!("the run ends at this gate"),
            Gate::Exit => word(linkage.take_exit(&world.memory, argument)?),
            Gate::Allocate => word(world.allocate(&image.layouts, argument, linkage)?),
            Gate::WriteBarrier => {
                world.write_barrier(&image.layouts, argument)?;
                Returned::Nothing
            }
            Gate::Helper(call) => {
                let bits = world.call_helper(image, call, &arguments.values, linkage, outcome)?;
                call.result.map_or(Returned::Nothing, |ty| Returned::Word(ty, bits))
            }
            &Gate::Library(routine) => library::call(routine, &arguments.values, image, world)?,
        };
        convention.return_from(abi, arguments.stack_words, result, registers, &mut world.memory);
        world.check_addresses()
    }
}
