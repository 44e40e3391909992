//! Moves registers in and out of Unicorn.

use std::ffi::c_void;
use std::ptr::null_mut;

use unicorn_engine::{Unicorn, uc_error, uc_reg_read_batch, uc_reg_write_batch};

use crate::isa::{Emulation, Registers};

/// Unicorn's numbers for the integer, the float and the control registers, in that order.
#[derive(Clone, Debug)]
pub(super) struct RegisterIds {
    ids: Vec<i32>,
    ints: usize,
    floats: usize,
}

impl RegisterIds {
    pub fn new(emulation: &Emulation) -> RegisterIds {
        let ints = (emulation.int_ids)();
        let floats = (emulation.float_ids)();
        RegisterIds {
            ids: [&ints, &floats, emulation.control_ids].concat(),
            ints: ints.len(),
            floats: floats.len(),
        }
    }

    pub fn read_int<D>(&self, engine: &Unicorn<'_, D>, number: usize) -> u64 {
        engine.reg_read(self.ids[number]).unwrap_or(0)
    }

    /// Where each register of `ids` lies.
    fn places(&self, registers: &mut Registers) -> [*mut c_void; 66] {
        let ints = registers.int[..self.ints].iter_mut().map(|int| (&raw mut *int).cast());
        let floats = registers.float[..self.floats].iter_mut().map(|low| low.as_mut_ptr().cast());
        let controls = registers.control.iter_mut().map(|control| (&raw mut *control).cast());
        let mut places = [null_mut(); 66];
        for (place, register) in places.iter_mut().zip(ints.chain(floats).chain(controls)) {
            *place = register;
        }
        places
    }

    /// Reads all registers but the program counter, in one call.
    pub fn read_all<D>(&self, engine: &Unicorn<'_, D>, registers: &mut Registers) {
        let mut places = self.places(registers);
        let ids = self.ids.as_ptr().cast_mut();
        // SAFETY: the numbers are only read, and each place is at least as wide as its register.
        let status = unsafe {
            uc_reg_read_batch(engine.get_handle(), ids, places.as_mut_ptr(), self.ids.len() as i32)
        };
        assert_eq!(status, uc_error::OK);
    }

    /// Writes all registers but the program counter, in one call.
    pub fn write_all<D>(&self, engine: &Unicorn<'_, D>, registers: &mut Registers) {
        let mut places = self.places(registers);
        let ids = self.ids.as_ptr().cast_mut();
        // SAFETY: as in `read_all`.
        let status = unsafe {
            uc_reg_write_batch(engine.get_handle(), ids, places.as_mut_ptr(), self.ids.len() as i32)
        };
        assert_eq!(status, uc_error::OK);
    }
}
