//! Planted faults: bugs of the kinds that real back ends have shipped.
//!
//! A case's settings hold the set of them, so the catalogue lives in the crate `sidexit-ir`.

pub(crate) use sidexit_ir::faults::Fault;
pub use sidexit_ir::faults::Faults;
#[cfg(feature = "faults")]
pub use sidexit_ir::faults::{CATALOGUE, FaultInfo};
