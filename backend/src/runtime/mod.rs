//! What happens around compiled code: memory for it, patching, exits, stack maps and forcing.

mod code_space;
mod frames;
mod jit;
mod mappings;
mod native;
mod profile;
mod ranges;

pub use frames::{BadFrame, ExitValue, InlinedFrame, Memory};
pub use jit::{AddressSpace, CompiledUnit, FreeError, Jit};
pub use mappings::{CODE_SIZE, CodeMemory};
pub use native::{Heap, HostMemory, NoHeap};
pub use profile::{PerfMap, ProfileAgent};
