//! Resolves a compiled function's relocations, and installs it.
//!
//! No callee is declared near, so Cranelift leaves a hole for each one's whole address.

use cranelift_codegen::binemit::Reloc;
use cranelift_codegen::ir::{ExternalName, Function, LibCall, UserExternalName};
use cranelift_codegen::{Context, FinalizedRelocTarget};

use crate::subject::{Refusal, Runtime};

/// `pshufb xmm0, xmm1; ret`. Without SSSE3, Cranelift expects its embedder to have this function.
const PSHUFB: [u8; 6] = [0x66, 0x0f, 0x38, 0x00, 0xc1, 0xc3];

/// The name of what lies at `address`: its upper and its lower half.
pub(super) fn name_of(address: u64) -> UserExternalName {
    UserExternalName::new((address >> 32) as u32, address as u32)
}

/// Gives the address of the code that `context` holds.
pub(super) fn install(context: &Context, runtime: &mut Runtime<'_>) -> Result<u64, Refusal> {
    let compiled = context.compiled_code().expect("the function has been compiled");
    let mut code = compiled.code_buffer().to_vec();
    for relocation in compiled.buffer.relocs() {
        let (Reloc::Abs8, FinalizedRelocTarget::ExternalName(name)) =
            (relocation.kind, &relocation.target)
        else {
            return Err(Refusal::limit(format!("sidexit cannot resolve {relocation:?}")));
        };
        let address = resolve(name, &context.func, runtime)?.wrapping_add_signed(relocation.addend);
        code[relocation.offset as usize..][..8].copy_from_slice(&address.to_le_bytes());
    }
    runtime.install(&code)
}

fn resolve(
    name: &ExternalName,
    function: &Function,
    runtime: &mut Runtime<'_>,
) -> Result<u64, Refusal> {
    let address = match *name {
        ExternalName::User(reference) => {
            let name = &function.params.user_named_funcs()[reference];
            Some(u64::from(name.namespace) << 32 | u64::from(name.index))
        }
        ExternalName::LibCall(LibCall::X86Pshufb) => Some(runtime.install(&PSHUFB)?),
        ExternalName::LibCall(call) => c_name(call).and_then(|name| runtime.library_function(name)),
        _ => None,
    };
    address.ok_or_else(|| Refusal::limit(format!("sidexit has no function {}", name.display(None))))
}

fn c_name(call: LibCall) -> Option<&'static str> {
    Some(match call {
        LibCall::CeilF32 => "ceilf",
        LibCall::CeilF64 => "ceil",
        LibCall::FloorF32 => "floorf",
        LibCall::FloorF64 => "floor",
        LibCall::TruncF32 => "truncf",
        LibCall::TruncF64 => "trunc",
        LibCall::NearestF32 => "nearbyintf",
        LibCall::NearestF64 => "nearbyint",
        LibCall::FmaF32 => "fmaf",
        LibCall::FmaF64 => "fma",
        _ => return None,
    })
}
