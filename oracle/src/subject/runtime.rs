//! What the harness offers a subject: memory for code, and the addresses that the code needs.

use sidexit_backend::{CompiledUnit, Jit, context};
use sidexit_ir::{Descr, Layouts, LoopId, Op, Operand};

use super::Refusal;
use crate::witness::machine::{Foreign, Gate, HelperCall, Placement};

/// Memory for code, and the addresses that the code needs. They are the same on the CPU and in Unicorn.
pub struct Runtime<'a> {
    pub(crate) jit: &'a mut Jit<Placement>,
    /// What our own back end made.
    pub(crate) compiled: Option<CompiledUnit>,
}

impl<'a> Runtime<'a> {
    pub(crate) fn new(jit: &'a mut Jit<Placement>) -> Runtime<'a> {
        Runtime { jit, compiled: None }
    }

    fn foreign(&mut self) -> &mut Foreign {
        self.jit.linker_mut().foreign.get_or_insert_default()
    }

    /// Copies `code` to executable memory, aligned to 16 bytes, and gives its address. It stays until the case ends.
    pub fn install(&mut self, code: &[u8]) -> Result<u64, Refusal> {
        let address = self.jit.install_foreign(code)?;
        self.foreign().installed.push(address..address + code.len() as u64);
        Ok(address)
    }

    /// Overwrites installed code.
    ///
    /// # Panics
    /// If `address` is outside the memory for code.
    pub fn patch(&mut self, address: u64, bytes: &[u8]) {
        self.jit.overwrite_foreign(address, bytes);
    }

    /// Says which function runs a loop from now on.
    pub fn set_entry(&mut self, id: LoopId, function: u64) -> Result<(), Refusal> {
        let cell = self.entry_cell(id)?;
        self.patch(cell, &function.to_le_bytes());
        self.foreign().entries.insert(id, function);
        Ok(())
    }

    /// The address of a word that holds a loop's entry, for `call_assembler`.
    pub fn entry_cell(&mut self, id: LoopId) -> Result<u64, Refusal> {
        if let Some(&cell) = self.foreign().cells.get(&id) {
            return Ok(cell);
        }
        let cell = self.jit.install_foreign(&[0; 8])?;
        self.foreign().cells.insert(id, cell);
        Ok(cell)
    }

    /// The bits of a constant, or the address of a buffer or a fixed object. A value has none.
    pub fn bits(&self, operand: Operand) -> Option<u64> {
        operand.value().is_none().then(|| self.jit.linker().bits(operand))
    }

    /// The address that a call op calls, and its arguments.
    ///
    /// # Panics
    /// If `call` is no call to a function.
    pub fn callee<'o>(&mut self, call: &'o Op) -> (u64, &'o [Operand]) {
        let (&Descr::Call { abi, ret }, [Operand::Global(function, _), args @ ..]) =
            (&call.descr, &call.args[call.opcode.info().args.len() - 1..])
        else {
            panic!("{} calls no function", call.opcode.name())
        };
        let (types, result) =
            (args.iter().map(|arg| arg.ty()).collect(), call.result.map(|result| result.ty()));
        (
            self.jit.linker_mut().gate_for(HelperCall {
                function: *function,
                abi,
                args: types,
                result,
                ret,
            }),
            args,
        )
    }

    pub fn layouts(&self) -> &Layouts {
        self.jit.layouts()
    }

    /// A C function that takes a multiple of 8 and gives so many zeroed bytes. The caller writes the header.
    pub fn allocator(&self) -> u64 {
        self.jit.linker().fixed_gate(Gate::Allocate)
    }

    /// The address of the pending exception, which is null or a struct.
    pub fn exception(&self) -> u64 {
        self.jit.address_space().context + context::EXCEPTION
    }

    /// The address of a table of 32-bit words that gives for each struct's class number its parent's, or 0.
    pub fn parents(&self) -> u64 {
        self.jit.address_space().code.start
    }
}
