//! Compiles each `%loop` function of a .clif file, and prints the machine code as a module that
//! `llc` can assemble.

use cranelift_codegen::binemit::Reloc;
use cranelift_codegen::control::ControlPlane;
use cranelift_codegen::ir::{ExternalName, Function};
use cranelift_codegen::isa::TargetIsa;
use cranelift_codegen::{Context, FinalizedRelocTarget};

fn main() {
    let path = std::env::args().nth(1).unwrap_or_else(|| give_up("name a .clif file"));
    let text = std::fs::read_to_string(path).unwrap_or_else(|error| give_up(error));
    let file = cranelift_reader::parse_test(&text, Default::default());
    let file = file.unwrap_or_else(|error| give_up(error));
    let isa = file.isa_spec.unique_isa().unwrap_or_else(|| give_up("name one target"));
    if isa.name() == "x64" {
        // Without SSSE3, Cranelift expects its embedder to have this function.
        emit("x86pshufb: pshufb %xmm1, %xmm0; ret");
    }
    let mut loops = file.functions;
    loops.retain(|(function, _)| function.name.to_string().starts_with("%loop"));
    if loops.is_empty() {
        give_up("no function's name starts with %loop");
    }
    for (function, _) in &loops {
        compile(&function.name.to_string()[1..], function, isa);
    }
}

/// Status 2 says that the failure is not Cranelift's.
fn give_up(cause: impl std::fmt::Display) -> ! {
    eprintln!("{cause}");
    std::process::exit(2)
}

fn emit(line: &str) {
    println!("module asm \"{line}\"");
}

fn compile(name: &str, function: &Function, isa: &dyn TargetIsa) {
    let mut context = Context::for_function(function.clone());
    let compiled = match context.compile(isa, &mut ControlPlane::default()) {
        Ok(compiled) => compiled,
        Err(error) => panic!("{:?}", error.inner),
    };
    emit(&format!(".text; .balign 16; .globl {name}; {name}:"));
    let code = compiled.code_buffer();
    let mut offset = 0;
    while offset < code.len() {
        let mut relocations = compiled.buffer.relocs().iter();
        let Some(relocation) = relocations.find(|found| found.offset as usize == offset) else {
            emit(&format!(".byte {}", code[offset]));
            offset += 1;
            continue;
        };
        let (Reloc::Abs8, FinalizedRelocTarget::ExternalName(callee)) =
            (relocation.kind, &relocation.target)
        else {
            give_up(format!("cannot resolve {relocation:?}"))
        };
        emit(&format!(".quad {} + {}", symbol(callee, function), relocation.addend));
        offset += 8;
    }
}

fn symbol(callee: &ExternalName, function: &Function) -> String {
    if let ExternalName::User(reference) = *callee {
        // The two numbers of such a name are the halves of an address.
        let name = &function.params.user_named_funcs()[reference];
        return (u64::from(name.namespace) << 32 | u64::from(name.index)).to_string();
    }
    let name = callee.display(None).to_string().to_lowercase();
    let name = name.trim_start_matches('%').replace("nearest", "nearbyint");
    name.replace("f64", "").replace("f32", "f")
}
