//! What the harness offers a subject: memory for code, and the addresses that the code needs.

use std::ops::Range;
use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};
use sidexit_backend::CompiledUnit;
use sidexit_ir::{Descr, Layouts, LoopId, Op, Operand, Target};

use super::Refusal;
use crate::machine::{Gate, HelperCall, Image, context, covers, library};

const ALIGNMENT: u64 = 16;

/// Memory for code, and the addresses that the code needs. They are the same on the CPU and in
/// Unicorn.
pub struct Runtime<'a> {
    pub(crate) image: &'a mut Image,
    pub(crate) output: Output,
    pub(crate) listener: Option<&'a Listener>,
    /// For a compiler in another process, which the limit on this thread does not reach.
    pub(crate) time_limit: Duration,
}

/// What a process should know in case the compiler takes it down.
#[derive(Debug, serde::Serialize, serde::Deserialize)]
pub(crate) enum Progress {
    /// The step with this index is about to be taken.
    Step(usize),
    /// The compiler is about to be given this.
    Input(String),
}

pub(crate) type Listener = dyn Fn(Progress);

/// What a subject has told the harness in one step.
#[derive(Debug, Default)]
pub(crate) struct Output {
    /// The code that it installed.
    pub installed: Vec<Range<u64>>,
    /// The constants that it installed.
    pub constants: Vec<Range<u64>>,
    /// The functions that it has made the entries of loops, in order.
    pub entries: Vec<EntrySet>,
    /// Its unit, if it can say which bytes are instructions and how large the frame is.
    pub described: Option<CompiledUnit>,
    pub counts: Vec<&'static str>,
    /// The CPU time of the compiler proper, if the adapter has marked that.
    pub compiler_time: Option<Duration>,
}

#[derive(Debug)]
pub(crate) struct EntrySet {
    pub id: LoopId,
    pub function: u64,
    /// The end of all that was installed by then.
    pub end: u64,
}

/// Does `work`, and also gives the CPU time that it took on this thread.
pub(crate) fn timed<T>(work: impl FnOnce() -> T) -> (T, Duration) {
    let started = clock_gettime(ClockId::ThreadCPUTime);
    let result = work();
    let taken = clock_gettime(ClockId::ThreadCPUTime) - started;
    (result, taken.try_into().unwrap_or_default())
}

impl<'a> Runtime<'a> {
    pub(crate) fn new(image: &'a mut Image) -> Runtime<'a> {
        Runtime { image, output: Output::default(), listener: None, time_limit: Duration::MAX }
    }

    /// Says what the compiler is about to be given. A crash or a hang takes the subject's
    /// [listing](super::Subject::listing) with it, so `explain` shows this instead. It is rarely
    /// asked for.
    pub fn note_input(&self, input: impl FnOnce() -> String) {
        if let Some(listener) = self.listener {
            listener(Progress::Input(input()));
        }
    }

    /// The instruction set that the case is for.
    pub fn target(&self) -> Target {
        self.image.target
    }

    /// Copies `code` to executable memory, aligned to 16 bytes, and gives its address. It stays
    /// until the case ends.
    pub fn install(&mut self, code: &[u8]) -> Result<u64, Refusal> {
        let address = self.place(code)?;
        self.output.installed.push(address..address + code.len() as u64);
        Ok(address)
    }

    /// The same for constants, which are left out of disassemblies.
    pub fn install_data(&mut self, bytes: &[u8]) -> Result<u64, Refusal> {
        let address = self.place(bytes)?;
        self.output.constants.push(address..address + bytes.len() as u64);
        Ok(address)
    }

    fn place(&mut self, bytes: &[u8]) -> Result<u64, Refusal> {
        let address = self.reserve((bytes.len() as u64).next_multiple_of(ALIGNMENT), ALIGNMENT)?;
        self.image.code.write(address, bytes);
        Ok(address)
    }

    /// Pads to a multiple of `alignment`, which is a power of two, and says where the next
    /// install will land.
    pub fn next_address(&mut self, alignment: u64) -> Result<u64, Refusal> {
        self.reserve(0, alignment.max(ALIGNMENT))
    }

    fn reserve(&mut self, size: u64, alignment: u64) -> Result<u64, Refusal> {
        let address = self.image.code.reserve(size, alignment);
        address.ok_or_else(|| Refusal::limit("the memory for code is full"))
    }

    /// Overwrites installed code.
    ///
    /// # Panics
    /// If any of the bytes are outside what has been installed for the case.
    pub fn patch(&mut self, address: u64, bytes: &[u8]) {
        let place = address..address.saturating_add(bytes.len() as u64);
        let is_installed = covers(&self.image.code.installed(), &place);
        assert!(is_installed, "a patch is outside the installed code");
        self.image.code.write(address, bytes);
    }

    /// Says which function runs a loop from now on.
    pub fn set_entry(&mut self, id: LoopId, function: u64) -> Result<(), Refusal> {
        let cell = self.entry_cell(id)?;
        self.patch(cell, &function.to_le_bytes());
        self.image.functions.entries.insert(id, function);
        self.output.entries.push(EntrySet { id, function, end: self.image.code.installed().end });
        Ok(())
    }

    /// The address of a word that holds a loop's entry, for `call_assembler`.
    pub fn entry_cell(&mut self, id: LoopId) -> Result<u64, Refusal> {
        if let Some(&cell) = self.image.functions.cells.get(&id) {
            return Ok(cell);
        }
        let cell = self.place(&[0; 8])?;
        self.image.functions.cells.insert(id, cell);
        Ok(cell)
    }

    /// The bits of a constant of version 1, or the address of a buffer or a fixed object. A value
    /// has none, and a wide constant has its [literal](Operand::literal).
    pub fn bits(&self, operand: Operand) -> Option<u64> {
        let has_bits = matches!(operand, Operand::Const(_) | Operand::Global(..));
        has_bits.then(|| self.image.placement.bits(operand))
    }

    /// The address that a call op calls, and its arguments.
    ///
    /// # Panics
    /// If `call` is no call to a function.
    pub fn callee<'o>(&mut self, call: &'o Op) -> (u64, &'o [Operand]) {
        let from_function = &call.args[call.opcode.info().args.len() - 1..];
        let (&Descr::Call { abi, ret }, &[Operand::Global(function, _), ref args @ ..]) =
            (&call.descr, from_function)
        else {
            panic!("{} calls no function", call.opcode.name())
        };
        let types = args.iter().map(|arg| arg.ty()).collect();
        let result = call.result.map(|result| result.ty());
        let helper = HelperCall { function, abi, args: types, result, ret };
        (self.image.placement.gate_for(Gate::Helper(helper)), args)
    }

    /// The address of a routine that compilers call by this name, such as `floor`, `memcpy` or
    /// `__divti3`. It may be far from the code.
    pub fn library_function(&mut self, name: &str) -> Option<u64> {
        Some(self.image.placement.gate_for(Gate::Library(library::find(name)?)))
    }

    pub fn layouts(&self) -> &Layouts {
        &self.image.layouts
    }

    /// A C function that takes a multiple of 8 and gives so many zeroed bytes. The caller writes
    /// the header.
    pub fn allocator(&self) -> u64 {
        self.image.placement.fixed_gate(Gate::Allocate)
    }

    /// The address of the pending exception, which is null or a struct.
    pub fn exception(&self) -> u64 {
        self.image.code.views.context() + context::EXCEPTION
    }

    /// The address of a table of 32-bit words that gives for each struct's class number its
    /// parent's, or 0.
    pub fn parents(&self) -> u64 {
        self.image.code.parents()
    }

    /// Counts an event that is no finding, such as a fallback. Campaigns show the totals by name.
    pub fn count(&mut self, name: &'static str) {
        self.output.counts.push(name);
    }

    /// Runs the compiler proper, so that its time is told apart from the adapter's.
    pub fn in_compiler<T>(&mut self, compile: impl FnOnce() -> T) -> T {
        let (result, taken) = timed(compile);
        *self.output.compiler_time.get_or_insert_default() += taken;
        result
    }
}
