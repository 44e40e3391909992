//! Planted faults: bugs of the kinds that real back ends have shipped.
//!
//! Each is one condition, such as `planted(Fault::StaleFlags)`, at the place where the real bug
//! would be. The set that is on belongs to the thread for the length of a compile, so that no
//! stage has to pass it along. Without the `faults` feature every such condition is the constant
//! `false`. A case's settings hold the set, so the catalogue lives in the crate `sidexit-ir`.

use std::cell::Cell;

pub(crate) use sidexit_ir::faults::Fault;
pub use sidexit_ir::faults::Faults;
#[cfg(feature = "faults")]
pub use sidexit_ir::faults::{CATALOGUE, FaultInfo};

use crate::Options;

thread_local! {
    static SWITCHED_ON: Cell<Faults> = const { Cell::new(Faults::NONE) };
}

/// Whether the compile under way has this fault.
#[inline]
pub(crate) fn planted(fault: Fault) -> bool {
    cfg!(feature = "faults") && SWITCHED_ON.get().has(fault)
}

/// Keeps faults switched on until it is dropped.
#[must_use]
pub(crate) struct Planted {
    /// A client's linker may compile with another `Jit` in the middle of a compile.
    outer: Faults,
}

impl Planted {
    pub fn switch_on(options: &Options) -> Planted {
        Planted::from(options.faults)
    }
}

impl From<Faults> for Planted {
    fn from(faults: Faults) -> Planted {
        Planted { outer: SWITCHED_ON.replace(faults) }
    }
}

impl Drop for Planted {
    fn drop(&mut self) {
        SWITCHED_ON.set(self.outer);
    }
}

#[cfg(all(test, feature = "faults"))]
mod tests {
    use super::*;

    #[test]
    fn a_fault_is_on_for_its_own_compile_alone() {
        let outer = Planted::from(Faults::NONE.with("stale-flags").unwrap());
        let inner = Planted::from(Faults::NONE.with("nan-parity").unwrap());
        assert!(planted(Fault::NanParity) && !planted(Fault::StaleFlags));
        drop(inner);
        assert!(planted(Fault::StaleFlags) && !planted(Fault::NanParity));
        drop(outer);
        assert!(!planted(Fault::StaleFlags));
    }
}
