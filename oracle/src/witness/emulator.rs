//! Runs compiled code in Unicorn, at its own addresses, and watches every access that it makes.

use std::ffi::c_void;
use std::io;
use std::ops::Range;

use sidexit_backend::{AddressSpace, context};
use unicorn_engine::{
    Arch, ControlType, HookType, MemType, Mode, Prot, RegisterX86, TlbEntry, TlbType, Unicorn, X86CpuModel, uc_error,
};

use super::arena::{self, GuestMemory, PAGE};
use super::machine::{Access, GATE_SIZE, GATES, Processor, Registers, Trap};
use crate::verdict::Symptom;

/// Unicorn's default is 1 GiB, all of which a long campaign would touch.
const TRANSLATION_BUFFER: u32 = 16 << 20;
const HLT: u8 = 0xf4;

#[rustfmt::skip]
const INT_REGISTERS: [RegisterX86; 16] = {
    use RegisterX86::*;
    [RAX, RCX, RDX, RBX, RSP, RBP, RSI, RDI, R8, R9, R10, R11, R12, R13, R14, R15]
};

/// What the hooks know and find.
#[derive(Debug, Default)]
struct Watch {
    stack: Range<u64>,
    code: Range<u64>,
    stubs: Range<u64>,
    heap: [Range<u64>; 3],
    buffers: Vec<Range<u64>>,
    /// The lowest address of the stack that this run has touched.
    deepest: u64,
    in_stubs: bool,
    blocks_left: u64,
    trap: Option<(Symptom, String)>,
    /// The registers before each instruction, once [`Emulator::record_steps`] has been called.
    steps: Vec<Registers>,
}

type Engine = Unicorn<'static, Watch>;

pub(crate) struct Emulator {
    engine: Engine,
    gates: Range<u64>,
    fresh: unicorn_engine::Context,
}

fn setup_failed(error: uc_error) -> io::Error {
    io::Error::other(format!("Unicorn cannot be set up: {error:?}"))
}

impl Emulator {
    /// `memory` and the back end that owns `space` must outlive the emulator.
    pub fn new(space: &AddressSpace, memory: &GuestMemory, gates: u64) -> io::Result<Emulator> {
        let watch = Watch {
            stack: memory.region(&arena::STACK),
            code: space.code.clone(),
            stubs: space.stubs.clone(),
            ..Watch::default()
        };
        let mut engine = Unicorn::new_with_data(Arch::X86, Mode::MODE_64, watch).map_err(setup_failed)?;
        let gates = gates..gates + GATES * GATE_SIZE;
        configure(&mut engine, space, memory, &gates).map_err(setup_failed)?;
        Ok(Emulator { fresh: engine.context_init().map_err(setup_failed)?, engine, gates })
    }

    /// Drops the translations of code that has been rewritten.
    pub fn forget(&mut self, code: Range<u64>) {
        self.engine.ctl_remove_cache(code.start, code.end).expect("the range is not empty");
    }

    /// From now on, keeps the registers before each instruction in `code`, up to `limit` a run.
    pub fn record_steps(&mut self, code: Range<u64>, limit: usize) {
        let record = move |engine: &mut Unicorn<'_, Watch>, pc: u64, _| {
            if engine.get_data().steps.len() < limit {
                let mut registers = Registers { pc, ..Registers::default() };
                transfer(engine, &mut registers, false);
                engine.get_data_mut().steps.push(registers);
            }
        };
        self.engine.add_code_hook(code.start, code.end, record).expect("the hook is valid");
    }

    pub fn take_steps(&mut self) -> Vec<Registers> {
        std::mem::take(&mut self.engine.get_data_mut().steps)
    }
}

fn configure(
    engine: &mut Engine,
    space: &AddressSpace,
    memory: &GuestMemory,
    gates: &Range<u64>,
) -> Result<(), uc_error> {
    let own_context = memory.own_context.as_ref().expect("the emulator has its own context");
    let set_buffer_size = ControlType::TCG_BUFFER_SIZE.0 | ControlType::IO_WRITE.0;
    engine.ctl_set_cpu_model(X86CpuModel::BROADWELL as i32)?;
    // SAFETY: this control takes one u32. Each mapping has the size given and outlives the engine,
    // and the read-only one is never written.
    unsafe {
        Result::from(unicorn_engine::uc_ctl(engine.get_handle(), ControlType(set_buffer_size), TRANSLATION_BUFFER))?;
        let data = Prot::READ | Prot::WRITE;
        engine.mem_map_ptr(memory.base, arena::SIZE, data, memory.arena.address() as *mut c_void)?;
        engine.mem_map_ptr(space.context, context::SIZE, data, own_context.address() as *mut c_void)?;
        engine.mem_map_ptr(
            space.code.start,
            space.code.end - space.code.start,
            Prot::READ | Prot::EXEC,
            space.code.start as *mut c_void,
        )?;
    }
    // A gate halts the engine, and the harness takes over from there.
    engine.mem_map(gates.start, gates.end - gates.start, Prot::READ | Prot::EXEC)?;
    engine.mem_write(gates.start, &vec![HLT; (gates.end - gates.start) as usize])?;
    engine.ctl_exits_enable()?;
    engine.reg_write(RegisterX86::MXCSR, 0x1f80)?;

    // Pages that cannot be code need no check for self-modification, which makes stores fast.
    let executable = [space.code.clone(), gates.clone()];
    let writable = [memory.region(&(PAGE..arena::SIZE)), space.context..space.context + context::SIZE];
    engine.ctl_set_tlb_type(TlbType::VIRTUAL)?;
    engine.add_tlb_hook(1, 0, move |_, page, _| {
        let within = |regions: &[Range<u64>; 2]| regions.iter().any(|region| region.contains(&page));
        let perms = within(&executable)
            .then_some(Prot::READ | Prot::EXEC)
            .or(within(&writable).then_some(Prot::READ | Prot::WRITE))?;
        Some(TlbEntry { paddr: page, perms })
    })?;
    engine.add_block_hook(1, 0, on_block)?;
    engine.add_mem_hook(
        HookType::MEM_READ | HookType::MEM_WRITE,
        memory.base,
        memory.base + arena::SIZE - 1,
        on_access,
    )?;
    Ok(())
}

fn stop(engine: &mut Unicorn<'_, Watch>, symptom: Symptom, cause: String) {
    engine.get_data_mut().trap.get_or_insert((symptom, cause));
    _ = engine.emu_stop();
}

fn on_block(engine: &mut Unicorn<'_, Watch>, address: u64, _: u32) {
    let watch = engine.get_data_mut();
    watch.in_stubs = watch.stubs.contains(&address);
    watch.blocks_left = watch.blocks_left.saturating_sub(1);
    if watch.blocks_left == 0 {
        stop(engine, Symptom::Hang, "the code does not stop".into());
    }
}

fn on_access(engine: &mut Unicorn<'_, Watch>, kind: MemType, address: u64, size: usize, value: i64) -> bool {
    let (watch, end, writes) = (engine.get_data(), address + size as u64, kind == MemType::WRITE);
    let covers = |region: &Range<u64>| region.start <= address && end <= region.end;
    let outside = if covers(&watch.stack) {
        let [rsp, rbp] = [RegisterX86::RSP, RegisterX86::RBP].map(|reg| engine.reg_read(reg).unwrap_or(0));
        let pushes_link = writes && end == rsp && (value as u64 == rbp || watch.code.contains(&(value as u64)));
        let pops_link = !writes && address == rbp;
        (!(watch.in_stubs || covers(&(rsp..rbp)) || pushes_link || pops_link))
            .then(|| format!("at rbp{:+}, outside its frame", address.wrapping_sub(rbp) as i64))
    } else {
        let buffer = watch.buffers[..watch.buffers.partition_point(|buffer| buffer.start <= address)].last();
        (!watch.heap.iter().chain(buffer).any(covers)).then(|| "outside every object and buffer".into())
    };
    let (deepest, in_stack) = (watch.deepest, covers(&watch.stack));
    if in_stack {
        engine.get_data_mut().deepest = deepest.min(address);
    }
    let skips_a_page = || {
        (in_stack && address + PAGE < deepest)
            .then(|| "so far below all that it has touched that it could miss the stack's guard page".into())
    };
    if let Some(place) = outside.or_else(skips_a_page) {
        stop(
            engine,
            Symptom::BadAccess,
            format!("the code {} {size} bytes {place}", if writes { "writes" } else { "reads" }),
        );
    }
    true
}

/// Copies all registers but the program counter, in one call.
fn transfer(engine: &Unicorn<'_, Watch>, registers: &mut Registers, to_engine: bool) {
    let mut ids: [i32; 32] = std::array::from_fn(|at| {
        INT_REGISTERS.get(at).map_or(RegisterX86::XMM0 as i32 + at as i32 - 16, |&reg| reg as i32)
    });
    let mut places: [*mut c_void; 32] = std::array::from_fn(|at| {
        if at < 16 { (&raw mut registers.int[at]).cast() } else { (&raw mut registers.float[at - 16]).cast() }
    });
    // SAFETY: each place is as wide as its register: 8 bytes, or 16 for an XMM register.
    let status = unsafe {
        if to_engine {
            unicorn_engine::uc_reg_write_batch(engine.get_handle(), ids.as_mut_ptr(), places.as_mut_ptr(), 32)
        } else {
            unicorn_engine::uc_reg_read_batch(engine.get_handle(), ids.as_mut_ptr(), places.as_mut_ptr(), 32)
        }
    };
    assert_eq!(status, uc_error::OK);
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
        transfer(&self.engine, registers, true);
        let stopped = self.engine.emu_start(registers.pc, 0, 0, 0);
        transfer(&self.engine, registers, false);
        let pc = self.engine.pc_read().unwrap_or(0);
        let (symptom, cause) = match (self.engine.get_data_mut().trap.take(), stopped) {
            (Some(trap), _) => trap,
            (None, Ok(())) if self.gates.contains(&pc) => {
                registers.pc = pc - 1;
                return Ok(());
            }
            (None, Ok(())) => (Symptom::Crash, "the code halts".into()),
            (None, Err(error)) => (Symptom::Crash, format!("the code faults ({error:?})")),
        };
        // A fault leaves state behind by which the next one would be misreported.
        self.engine.context_restore(&self.fresh).expect("the context is this engine's");
        Err(Trap { symptom, cause, pc: Some(pc) })
    }
}
