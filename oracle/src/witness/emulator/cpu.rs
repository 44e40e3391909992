//! What differs between Unicorn's processors.

use std::ffi::c_void;

use sidexit_ir::Target;
use unicorn_engine::{Arch, Mode, RegisterARM64, RegisterX86, Unicorn, X86CpuModel, uc_error};

use crate::witness::machine::Registers;

#[derive(Clone, Debug)]
pub(super) struct Model {
    pub target: Target,
    /// An instruction that stops the engine: `hlt` or `wfi`.
    pub halt: &'static [u8],
    /// One that raises an interrupt: `int3` or `svc 0`.
    pub interrupt: &'static [u8],
    /// Unicorn's numbers for the integer registers and then for the float ones, as many of each.
    ids: Vec<i32>,
}

impl Model {
    pub fn of(target: Target) -> Model {
        if target == Target::X86_64 {
            use RegisterX86::*;
            let ints =
                [RAX, RCX, RDX, RBX, RSP, RBP, RSI, RDI, R8, R9, R10, R11, R12, R13, R14, R15]
                    .map(|reg| reg as i32);
            let ids = ints.into_iter().chain(XMM0 as i32..=XMM15 as i32).collect();
            Model { target, halt: &[0xf4], interrupt: &[0xcc], ids }
        } else {
            use RegisterARM64::*;
            let ints = (X0 as i32..=X28 as i32).chain([X29, X30, SP].map(|reg| reg as i32));
            let ids = ints.chain(Q0 as i32..=Q31 as i32).collect();
            Model {
                target,
                halt: &[0x7f, 0x20, 0x03, 0xd5],
                interrupt: &[0x01, 0x00, 0x00, 0xd4],
                ids,
            }
        }
    }

    pub fn engine<D>(&self, data: D) -> Result<Unicorn<'static, D>, uc_error> {
        if self.target != Target::X86_64 {
            return Unicorn::new_with_data(Arch::ARM64, Mode::ARM, data);
        }
        let mut engine = Unicorn::new_with_data(Arch::X86, Mode::MODE_64, data)?;
        engine.ctl_set_cpu_model(X86CpuModel::BROADWELL as i32)?;
        Ok(engine)
    }

    /// Switches on floats, rounded to nearest and with no traps.
    pub fn enable_floats<D>(&self, engine: &mut Unicorn<'_, D>) -> Result<(), uc_error> {
        match self.target {
            Target::X86_64 => engine.reg_write(RegisterX86::MXCSR, 0x1f80),
            _ => engine.reg_write(RegisterARM64::CPACR_EL1, 3 << 20),
        }
    }

    pub fn read<D>(&self, engine: &Unicorn<'_, D>, number: usize) -> u64 {
        engine.reg_read(self.ids[number]).unwrap_or(0)
    }

    /// Copies all registers but the program counter, in one call.
    pub fn transfer<D>(&self, engine: &Unicorn<'_, D>, registers: &mut Registers, to_engine: bool) {
        let (ids, count) = (self.ids.as_ptr().cast_mut(), self.ids.len());
        let mut places: [*mut c_void; 64] =
            std::array::from_fn(|at| match at.checked_sub(count / 2) {
                None => (&raw mut registers.int[at]).cast(),
                Some(float) => (&raw mut registers.float[float % 32]).cast(),
            });
        // SAFETY: the numbers are only read, and each place is as wide as its register: 8 bytes, or 16 for a float one.
        let status = unsafe {
            if to_engine {
                unicorn_engine::uc_reg_write_batch(
                    engine.get_handle(),
                    ids,
                    places.as_mut_ptr(),
                    count as i32,
                )
            } else {
                unicorn_engine::uc_reg_read_batch(
                    engine.get_handle(),
                    ids,
                    places.as_mut_ptr(),
                    count as i32,
                )
            }
        };
        assert_eq!(status, uc_error::OK);
    }
}
