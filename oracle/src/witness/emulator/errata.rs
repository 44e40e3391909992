//! Steps in for Unicorn at the instructions that it is known to get wrong on some operands.
//!
//! Where a CPU can run the code, such an instruction is simply not emulated. Elsewhere that would
//! leave no witness, so a hook on each one gives the result that the manual demands.

use std::ops::Range;

use rustc_hash::FxHashMap;
use unicorn_engine::{MemType, UcHookId, Unicorn};

use super::watch::{Watch, on_access};
use crate::isa::{DataMemory, Isa, Registers};

/// The hooks of the present case, by address.
#[derive(Default)]
pub(super) struct Hooks(FxHashMap<u64, UcHookId>);

impl Hooks {
    /// Hooks all in new code that looks like such an instruction. A hook on data never fires.
    pub fn cover(&mut self, engine: &mut Unicorn<'static, Watch>, code: Range<u64>) {
        let Some(erratum) = &Isa::of(engine.get_data().target).emulation.erratum else { return };
        let bytes = engine.mem_read_as_vec(code.start, (code.end - code.start) as usize);
        for (address, word) in code.zip(bytes.unwrap_or_default().array_windows()) {
            if (erratum.affects)(u32::from_le_bytes(*word)) {
                self.0.entry(address).or_insert_with(|| {
                    engine.add_code_hook(address, address, correct).expect("the hook is valid")
                });
            }
        }
    }

    pub fn clear(&mut self, engine: &mut Unicorn<'static, Watch>) {
        for (_, hook) in self.0.drain() {
            engine.remove_hook(hook).expect("the hook is this engine's");
        }
    }
}

fn correct(engine: &mut Unicorn<'_, Watch>, pc: u64, size: u32) {
    let watch = engine.get_data();
    let Some(erratum) = &Isa::of(watch.target).emulation.erratum else { return };
    let mut bytes = [0; 4];
    _ = engine.mem_read(pc, &mut bytes);
    let word = u32::from_le_bytes(bytes);
    let mut registers = Registers::default();
    watch.registers.read_all(engine, &mut registers);
    // A patch may have put another instruction here.
    if (erratum.affects)(word) && (erratum.correct)(word, &mut registers, engine) {
        engine.get_data().registers.write_all(engine, &mut registers);
        // Setting the counter would undo a stop.
        if engine.get_data().trap.is_none() {
            _ = engine.set_pc(pc + u64::from(size));
        }
    }
}

impl DataMemory for Unicorn<'_, Watch> {
    fn load(&mut self, address: u64, size: usize) -> Option<u64> {
        let mut bytes = [0; 8];
        self.mem_read(address, &mut bytes[..size]).ok()?;
        Some(u64::from_le_bytes(bytes))
    }

    fn store(&mut self, address: u64, size: usize, value: u64) {
        on_access(self, MemType::WRITE, address, size, value as i64);
        if self.get_data().trap.is_none() {
            _ = self.mem_write(address, &value.to_le_bytes()[..size]);
        }
    }
}
