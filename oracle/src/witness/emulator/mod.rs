//! Runs compiled code in Unicorn, at its own addresses, and watches every access that it makes.

mod errata;
mod registers;
mod trace;
mod version;
mod watch;

use std::ffi::c_void;
use std::io;
use std::ops::Range;

use rustc_hash::FxHashMap;
use sidexit_ir::Target;
use unicorn_engine::{ControlType, HookType, Prot, TlbEntry, TlbType, Unicorn, uc_error};

use super::qemu::{Failure, Qemu};
use crate::isa::{Emulation, Isa, Registers};
use crate::machine::arena::{self, GuestMemory, PAGE};
use crate::machine::code::CodeMemory;
use crate::machine::{Access, CodeStyle, GATE_HEADER, GATE_SIZE, GATES, Processor, context};
use crate::verdict::{Symptom, Trap};
pub(crate) use trace::Trace;
use watch::{Watch, on_access, on_block, on_interrupt};

/// Unicorn's default is 1 GiB, all of which a long campaign would touch.
const TRANSLATION_BUFFER: u32 = 16 << 20;

type Engine = Unicorn<'static, Watch>;

pub(crate) struct Emulator {
    engine: Engine,
    gates: Range<u64>,
    fresh: unicorn_engine::Context,
    errata: errata::Hooks,
    /// The most steps of a run that are recorded.
    step_limit: Option<usize>,
    /// While there is one, it runs the code instead.
    stand_in: Option<Qemu>,
}

impl Emulator {
    /// `memory` and the code memory at `code` must outlive the emulator.
    pub fn new(
        target: Target,
        code: Range<u64>,
        memory: &GuestMemory,
        first_gate: u64,
    ) -> io::Result<Emulator> {
        version::check()?;
        let gates = first_gate..first_gate + GATES * GATE_SIZE;
        let set_up = || {
            let emulation = &Isa::of(target).emulation;
            let watch = Watch::new(target, code.clone(), memory.region(&arena::STACK));
            let mut engine = Unicorn::new_with_data(emulation.arch, emulation.mode, watch)?;
            if let Some(model) = emulation.cpu_model {
                engine.ctl_set_cpu_model(model)?;
            }
            map_memory(&mut engine, &code, memory)?;
            map_gates(&mut engine, emulation, &gates)?;
            for &(register, value) in emulation.setup {
                engine.reg_write(register, value)?;
            }
            add_hooks(&mut engine, &code, memory, &gates)?;
            let fresh = engine.context_init()?;
            let errata = errata::Hooks::default();
            Ok(Emulator { engine, gates, fresh, errata, step_limit: None, stand_in: None })
        };
        set_up().map_err(|error: uc_error| {
            io::Error::other(format!("Unicorn cannot be set up: {error:?}"))
        })
    }

    /// Gets ready for a case. Another target takes a new engine.
    pub fn reset(&mut self, target: Target, memory: &GuestMemory) -> io::Result<()> {
        let watch = self.engine.get_data();
        if watch.target != target {
            let mut other = Emulator::new(target, watch.code.clone(), memory, self.gates.start)?;
            if let Some(limit) = self.step_limit {
                other.record_steps(limit);
            }
            other.engine.get_data_mut().block_counts =
                self.engine.get_data_mut().block_counts.take();
            *self = other;
        }
        self.errata.clear(&mut self.engine);
        self.engine.get_data_mut().unemulable = None;
        Ok(())
    }

    /// Has qemu-user run the next case, which must be for the same target as the last. It clears
    /// `memory`.
    pub fn step_aside(
        &mut self,
        code: &CodeMemory,
        memory: &mut GuestMemory,
    ) -> Result<(), Failure> {
        let target = self.engine.get_data().target;
        self.stand_in = Some(Qemu::new(target, code, memory, self.gates.clone())?);
        Ok(())
    }

    /// Ends qemu-user's turn. After an error, its runs say nothing about the code.
    pub fn step_back(&mut self) -> Result<(), Failure> {
        self.stand_in.take().and_then(|qemu| qemu.failure).map_or(Ok(()), Err)
    }

    /// Drops the translations of code that has been rewritten.
    pub fn forget(&mut self, code: Range<u64>) {
        if let Some(qemu) = &mut self.stand_in {
            qemu.forget_code();
        }
        self.engine.get_data_mut().vetted.clear();
        self.engine.ctl_remove_cache(code.start, code.end).expect("the range is not empty");
        self.errata.cover(&mut self.engine, code);
    }

    /// An instruction of opaque code that this case has reached, and that Unicorn may get wrong.
    pub fn unemulable(&self) -> Option<&str> {
        self.engine.get_data().unemulable.as_deref()
    }

    /// From now on, keeps the registers before each instruction, up to `limit` a run.
    pub fn record_steps(&mut self, limit: usize) {
        trace::record(&mut self.engine, limit);
        self.step_limit = Some(limit);
    }

    /// Leaves the first `steps` of each run out of its trace, until the trace is taken.
    pub fn skip_steps(&mut self, steps: usize) {
        self.engine.get_data_mut().trace.skipped = steps;
    }

    /// Counts how often each block runs, until the counts are taken.
    pub fn count_blocks(&mut self) {
        self.engine.get_data_mut().block_counts = Some(FxHashMap::default());
    }

    pub fn take_block_counts(&mut self) -> FxHashMap<Range<u64>, u64> {
        self.engine.get_data_mut().block_counts.take().unwrap_or_default()
    }

    pub fn take_trace(&mut self) -> Trace {
        std::mem::take(&mut self.engine.get_data_mut().trace)
    }

    /// Where to start the engine so that it goes on at `pc`.
    ///
    /// Unicorn works out the exact program counter for each hooked access, which takes a sixth of
    /// its time. It leaves that out once a hook has set the counter, so an interrupt's hook starts
    /// the code.
    fn way_in(&mut self, pc: u64) -> u64 {
        self.engine.get_data_mut().start = Some(pc);
        self.gates.start - GATE_HEADER
    }
}

fn map_memory(
    engine: &mut Engine,
    code: &Range<u64>,
    memory: &GuestMemory,
) -> Result<(), uc_error> {
    let own_context = memory.own_context.as_ref().expect("the emulator has its own context");
    let set_buffer_size = ControlType(ControlType::TCG_BUFFER_SIZE.0 | ControlType::IO_WRITE.0);
    // SAFETY: this control takes one u32.
    let status =
        unsafe { unicorn_engine::uc_ctl(engine.get_handle(), set_buffer_size, TRANSLATION_BUFFER) };
    Result::from(status)?;
    let data = Prot::READ | Prot::WRITE;
    for (address, size, protection, backing) in [
        (memory.base, arena::SIZE, data, memory.arena.address()),
        (memory.context, context::SIZE, data, own_context.address()),
        (code.start, code.end - code.start, Prot::READ | Prot::EXEC, code.start),
    ] {
        // SAFETY: each mapping has this size and outlives the engine, and the read-only one is
        // never written.
        unsafe { engine.mem_map_ptr(address, size, protection, backing as *mut c_void) }?;
    }
    Ok(())
}

/// A gate halts the engine, and the harness takes over from there.
fn map_gates(
    engine: &mut Engine,
    emulation: &Emulation,
    gates: &Range<u64>,
) -> Result<(), uc_error> {
    let repeated =
        |instruction: &[u8], size: u64| instruction.repeat(size as usize / instruction.len());
    let header = gates.start - GATE_HEADER;
    engine.mem_map(header, gates.end - header, Prot::READ | Prot::EXEC)?;
    engine.mem_write(header, &repeated(emulation.interrupt, GATE_HEADER))?;
    engine.mem_write(gates.start, &repeated(emulation.halt, gates.end - gates.start))?;
    engine.ctl_exits_enable()
}

fn add_hooks(
    engine: &mut Engine,
    code: &Range<u64>,
    memory: &GuestMemory,
    gates: &Range<u64>,
) -> Result<(), uc_error> {
    // Pages that cannot be code need no check for self-modification, which makes stores fast.
    let regions = [
        (code.clone(), Prot::EXEC),
        (gates.start - GATE_HEADER..gates.end, Prot::EXEC),
        (memory.region(&(PAGE..arena::SIZE)), Prot::WRITE),
        (memory.context..memory.context + context::SIZE, Prot::WRITE),
    ];
    engine.ctl_set_tlb_type(TlbType::VIRTUAL)?;
    engine.add_tlb_hook(1, 0, move |_, page, _| {
        let &(_, permission) = regions.iter().find(|(region, _)| region.contains(&page))?;
        Some(TlbEntry { paddr: page, perms: Prot::READ | permission })
    })?;
    // Unless a memory hook covers the code, each translation searches the whole TLB for stores to
    // it. This one handles nothing, so such a store still faults.
    engine
        .add_mem_hook(HookType::MEM_WRITE_PROT, code.start, code.end - 1, |_, _, _, _, _| false)?;
    engine.add_intr_hook(on_interrupt)?;
    engine.add_block_hook(code.start, code.end - 1, on_block)?;
    let accesses = HookType::MEM_READ | HookType::MEM_WRITE;
    engine.add_mem_hook(accesses, memory.base, memory.base + arena::SIZE - 1, on_access)?;
    Ok(())
}

impl Processor for Emulator {
    fn begin(&mut self, work: u64, style: CodeStyle) {
        if let Some(qemu) = &mut self.stand_in {
            return qemu.begin(work, style);
        }
        // No step of the interpreter comes near this many blocks, even with a branch for each lane.
        let blocks_per_step = match style {
            CodeStyle::Opaque => 1024,
            CodeStyle::Described { .. } => 64,
        };
        let watch = self.engine.get_data_mut();
        watch.blocks_left = 1000 + blocks_per_step * work;
        watch.style = style;
        watch.deepest = watch.stack.end;
        watch.trace.restart();
    }

    fn resume(&mut self, registers: &mut Registers, access: Access<'_>) -> Result<(), Trap> {
        if let Some(qemu) = &mut self.stand_in {
            return qemu.resume(registers, access);
        }
        let watch = self.engine.get_data_mut();
        let halt_size = Isa::of(watch.target).emulation.halt.len() as u64;
        watch.heap = access.heap;
        if watch.buffers != access.buffers {
            watch.buffers = access.buffers.to_vec();
        }
        self.engine.get_data().registers.write_all(&self.engine, registers);
        let start = self.way_in(registers.pc);
        let stopped = self.engine.emu_start(start, 0, 0, 0);
        self.engine.get_data().registers.read_all(&self.engine, registers);
        let pc = self.engine.pc_read().unwrap_or(0);
        let trap = match (self.engine.get_data_mut().trap.take(), stopped) {
            (Some(trap), _) => trap,
            (None, Ok(())) if self.gates.contains(&pc) => {
                registers.pc = pc - halt_size;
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
