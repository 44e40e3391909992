//! Joins our back end's runtime to the harness's machine: its memory, its linker and its tables.

use sidexit_backend::{BadFrame, ExitValue, Jit, Linker, Memory, Signature, context};
use sidexit_ir::{Counter, ExitId, GlobalId, LoopId};

use crate::machine::arena::GuestMemory;
use crate::machine::{
    self, Activation, Call, CodeStyle, Gate, HelperCall, Linkage, POISON, Placement, UpdateRoots,
    Values, values_of,
};
use crate::verdict::{Symptom, Trap};

// The back end's code finds these words where the machine keeps them.
const _: () = {
    assert!(context::NURSERY_TOP == machine::context::NURSERY_TOP);
    assert!(context::NURSERY_LIMIT == machine::context::NURSERY_LIMIT);
    assert!(context::EXCEPTION == machine::context::EXCEPTION);
    assert!(context::argument(1) == machine::context::word(1));
};

impl Memory for GuestMemory {
    #[inline]
    fn read(&self, address: u64) -> u64 {
        GuestMemory::read(self, address)
    }

    #[inline]
    fn write(&mut self, address: u64, value: u64) {
        GuestMemory::write(self, address, value);
    }
}

impl Linker for Placement {
    fn data(&mut self, id: GlobalId) -> u64 {
        self.address(id).expect("data is declared before it is used")
    }

    fn function(&mut self, id: GlobalId, signature: &Signature<'_>) -> u64 {
        let Signature { abi, args, result, ret, .. } = *signature;
        let call = HelperCall { function: id, abi, args: args.into(), result, ret };
        self.gate_for(Gate::Helper(call))
    }
}

impl From<BadFrame> for Trap {
    fn from(error: BadFrame) -> Trap {
        Trap::new(Symptom::Crash, format!("the runtime cannot read the frame: {error}"))
    }
}

/// Runs code through the back end's entry stub, and reads its frames through its tables.
pub(super) struct Tables<'a> {
    pub jit: &'a Jit<Placement>,
    pub placement: &'a Placement,
    /// What the exit hook read last.
    pub last_exit: Option<ExitValue>,
}

impl Activation for Tables<'_> {
    fn update_roots(
        &mut self,
        memory: &mut GuestMemory,
        update: &mut UpdateRoots<'_>,
    ) -> Result<(), Trap> {
        let addresses = self.jit.roots(memory)?;
        let mut roots: Vec<u64> = addresses.iter().map(|&address| memory.read(address)).collect();
        update(memory, &mut roots)?;
        for (address, root) in addresses.into_iter().zip(roots) {
            memory.write(address, root);
        }
        Ok(())
    }

    fn force(&mut self, memory: &mut GuestMemory, token: u64) -> Result<Values, Trap> {
        Ok(values_of(&self.jit.force(memory, token)?.values))
    }
}

impl Linkage for Tables<'_> {
    fn style(&self) -> CodeStyle {
        CodeStyle::Described { stubs: self.jit.address_space().stubs }
    }

    fn prepare(&mut self, id: LoopId, _: usize, memory: &mut GuestMemory) -> Result<Call, Trap> {
        memory.set_context_word(context::FRAME, 0);
        for (hook, gate) in [
            (context::HOOK_EXIT, Gate::Exit),
            (context::HOOK_ALLOCATE, Gate::Allocate),
            (context::HOOK_WRITE_BARRIER, Gate::WriteBarrier),
        ] {
            memory.set_context_word(hook, self.placement.fixed_gate(gate));
        }
        // What an earlier case left where the stubs save registers must not decide this one.
        for &register in self.jit.options().target.registers() {
            memory.set_context_word(context::register(register), POISON);
        }
        let argument = self.jit.loop_address(id).expect("the loop is compiled");
        Ok(Call { function: self.jit.address_space().enter, argument })
    }

    /// The back end's hooks take their own data first.
    fn gate_argument(&self) -> usize {
        1
    }

    fn take_exit(&mut self, memory: &GuestMemory, site: u64) -> Result<u64, Trap> {
        let exit = self.jit.read_exit(memory, site)?;
        Ok(self.last_exit.insert(exit).first_bits())
    }

    fn exit(&mut self, memory: &GuestMemory, _: u64) -> Result<(ExitId, Values), Trap> {
        let exit = self.jit.returned(memory, self.last_exit.take())?;
        Ok((exit.exit, values_of(&exit.values)))
    }

    fn counters(&self, id: LoopId) -> Vec<(u64, Counter)> {
        self.jit.counter_offsets(id).collect()
    }
}
