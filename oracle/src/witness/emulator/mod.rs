//! Runs compiled code in Unicorn, at its own addresses, and watches every access that it makes.

mod cpu;
mod watch;

use std::ffi::c_void;
use std::io;
use std::ops::Range;

use sidexit_backend::{AddressSpace, Target, context};
use unicorn_engine::{ControlType, HookType, Prot, TlbEntry, TlbType, Unicorn, uc_error};

use super::arena::{self, GuestMemory, PAGE};
use super::machine::{Access, GATE_HEADER, GATE_SIZE, GATES, Processor, Registers, Trap};
use crate::verdict::Symptom;
use cpu::Model;
use watch::{Watch, on_access, on_block, on_interrupt};

/// Unicorn's default is 1 GiB, all of which a long campaign would touch.
const TRANSLATION_BUFFER: u32 = 16 << 20;

type Engine = Unicorn<'static, Watch>;

pub(crate) struct Emulator {
    engine: Engine,
    gates: Range<u64>,
    fresh: unicorn_engine::Context,
    /// The most steps of a run that are recorded.
    step_limit: Option<usize>,
}

fn setup_failed(error: uc_error) -> io::Error {
    io::Error::other(format!("Unicorn cannot be set up: {error:?}"))
}

impl Emulator {
    /// `memory` and the back end that owns `space` must outlive the emulator.
    pub fn new(
        target: Target,
        space: &AddressSpace,
        memory: &GuestMemory,
        gates: u64,
    ) -> io::Result<Emulator> {
        let model = Model::of(target);
        let watch = Watch::new(model.clone(), space.clone(), memory.region(&arena::STACK));
        let (mut engine, gates) =
            (model.engine(watch).map_err(setup_failed)?, gates..gates + GATES * GATE_SIZE);
        configure(&mut engine, &model, space, memory, &gates).map_err(setup_failed)?;
        Ok(Emulator {
            fresh: engine.context_init().map_err(setup_failed)?,
            engine,
            gates,
            step_limit: None,
        })
    }

    /// Gets ready for a case. Another target takes a new engine.
    pub fn reset(
        &mut self,
        target: Target,
        is_foreign: bool,
        memory: &GuestMemory,
    ) -> io::Result<()> {
        if self.engine.get_data().model.target != target {
            let mut other =
                Emulator::new(target, &self.engine.get_data().space, memory, self.gates.start)?;
            self.step_limit.into_iter().for_each(|limit| other.record_steps(limit));
            *self = other;
        }
        let watch = self.engine.get_data_mut();
        (watch.is_foreign, watch.unemulable) = (is_foreign, None);
        Ok(())
    }

    /// Drops the translations of code that has been rewritten.
    pub fn forget(&mut self, code: Range<u64>) {
        self.engine.get_data_mut().vetted.clear();
        self.engine.ctl_remove_cache(code.start, code.end).expect("the range is not empty");
    }

    /// An instruction of another compiler's that this case has run, and that Unicorn may get wrong.
    pub fn unemulable(&self) -> Option<&str> {
        self.engine.get_data().unemulable.as_deref()
    }

    /// From now on, keeps the registers before each instruction, up to `limit` a run.
    pub fn record_steps(&mut self, limit: usize) {
        let record = move |engine: &mut Unicorn<'_, Watch>, pc: u64, _| {
            if engine.get_data().steps.len() < limit {
                let mut registers = Registers { pc, ..Registers::default() };
                engine.get_data().model.transfer(engine, &mut registers, false);
                engine.get_data_mut().steps.push(registers);
            }
        };
        let code = self.engine.get_data().space.code.clone();
        self.engine.add_code_hook(code.start, code.end, record).expect("the hook is valid");
        self.step_limit = Some(limit);
    }

    /// Where to start the engine so that it goes on at `pc`.
    ///
    /// Unicorn works out the exact program counter for each hooked access, which takes a sixth of its
    /// time. It leaves that out once a hook has set the counter, so an interrupt's hook starts the code.
    fn way_in(&mut self, pc: u64) -> u64 {
        self.engine.get_data_mut().start = Some(pc);
        self.gates.start - GATE_HEADER
    }

    pub fn take_steps(&mut self) -> Vec<Registers> {
        std::mem::take(&mut self.engine.get_data_mut().steps)
    }
}

fn configure(
    engine: &mut Engine,
    model: &Model,
    space: &AddressSpace,
    memory: &GuestMemory,
    gates: &Range<u64>,
) -> Result<(), uc_error> {
    let own_context = memory.own_context.as_ref().expect("the emulator has its own context");
    let set_buffer_size = ControlType::TCG_BUFFER_SIZE.0 | ControlType::IO_WRITE.0;

    // SAFETY: this control takes one u32. Each mapping has the size given and outlives the engine,
    // and the read-only one is never written.
    unsafe {
        Result::from(unicorn_engine::uc_ctl(
            engine.get_handle(),
            ControlType(set_buffer_size),
            TRANSLATION_BUFFER,
        ))?;
        let data = Prot::READ | Prot::WRITE;
        engine.mem_map_ptr(
            memory.base,
            arena::SIZE,
            data,
            memory.arena.address() as *mut c_void,
        )?;
        engine.mem_map_ptr(
            space.context,
            context::SIZE,
            data,
            own_context.address() as *mut c_void,
        )?;
        engine.mem_map_ptr(
            space.code.start,
            space.code.end - space.code.start,
            Prot::READ | Prot::EXEC,
            space.code.start as *mut c_void,
        )?;
    }
    // A gate halts the engine, and the harness takes over from there.
    let header = gates.start - GATE_HEADER;
    engine.mem_map(header, gates.end - header, Prot::READ | Prot::EXEC)?;
    engine
        .mem_write(header, &model.interrupt.repeat(GATE_HEADER as usize / model.interrupt.len()))?;
    engine.mem_write(
        gates.start,
        &model.halt.repeat((gates.end - gates.start) as usize / model.halt.len()),
    )?;
    engine.ctl_exits_enable()?;
    model.enable_floats(engine)?;

    // Pages that cannot be code need no check for self-modification, which makes stores fast.
    let executable = [space.code.clone(), header..gates.end];
    let writable =
        [memory.region(&(PAGE..arena::SIZE)), space.context..space.context + context::SIZE];
    engine.ctl_set_tlb_type(TlbType::VIRTUAL)?;
    engine.add_tlb_hook(1, 0, move |_, page, _| {
        let within =
            |regions: &[Range<u64>; 2]| regions.iter().any(|region| region.contains(&page));
        let perms = within(&executable)
            .then_some(Prot::READ | Prot::EXEC)
            .or(within(&writable).then_some(Prot::READ | Prot::WRITE))?;
        Some(TlbEntry { paddr: page, perms })
    })?;
    // Unless a memory hook covers the code, each translation searches the whole TLB for stores to it.
    // This one handles nothing, so such a store still faults.
    engine.add_mem_hook(
        HookType::MEM_WRITE_PROT,
        space.code.start,
        space.code.end - 1,
        |_, _, _, _, _| false,
    )?;
    engine.add_intr_hook(on_interrupt)?;
    engine.add_block_hook(space.code.start, space.code.end - 1, on_block)?;
    engine.add_mem_hook(
        HookType::MEM_READ | HookType::MEM_WRITE,
        memory.base,
        memory.base + arena::SIZE - 1,
        on_access,
    )?;
    Ok(())
}

impl Processor for Emulator {
    fn begin(&mut self, work: u64) {
        // No step of the interpreter comes near this many blocks.
        self.engine.get_data_mut().blocks_left = 1000 + 64 * work;
        self.engine.get_data_mut().deepest = self.engine.get_data().stack.end;
        self.engine.get_data_mut().steps.clear();
    }

    fn resume(&mut self, registers: &mut Registers, access: Access<'_>) -> Result<(), Trap> {
        let watch = self.engine.get_data_mut();
        watch.heap = access.heap;
        if watch.buffers != access.buffers {
            watch.buffers = access.buffers.to_vec();
        }
        self.engine.get_data().model.transfer(&self.engine, registers, true);
        let start = self.way_in(registers.pc);
        let stopped = self.engine.emu_start(start, 0, 0, 0);
        self.engine.get_data().model.transfer(&self.engine, registers, false);
        let pc = self.engine.pc_read().unwrap_or(0);
        let trap = match (self.engine.get_data_mut().trap.take(), stopped) {
            (Some(trap), _) => trap,
            (None, Ok(())) if self.gates.contains(&pc) => {
                registers.pc = pc - self.engine.get_data().model.halt.len() as u64;
                return Ok(());
            }
            (None, Ok(())) => Trap::new(Symptom::Crash, "the code halts"),
            (None, Err(error)) => Trap::new(Symptom::Crash, format!("the code faults ({error:?})")),
        };
        // A fault leaves state behind by which the next one would be misreported.
        self.engine.context_restore(&self.fresh).expect("the context is this engine's");
        Err(trap)
    }
}
