use sidexit_ir::Target;
use sidexit_ir::case::Case;

use super::invocation::{Architecture, Invocation, Selector};
use super::library::Failure;
use super::{cpus, versions};
use crate::subject::Refusal;
use crate::subject::object::{self, Memory};
use crate::{Config, Harness, Verdict};

const EMPTY: &str = "define void @f() { ret void }";

fn invocation(target: Target) -> Invocation {
    Invocation {
        architecture: Architecture::of(target),
        cpu: cpus::choice(target).values[0].0,
        features: Vec::new(),
        opt_level: 2,
        selector: Selector::Dag,
        verifies_machine_code: false,
    }
}

#[test]
fn a_fallback_from_global_isel_is_counted() {
    let mut harness = Harness::new(Config::default()).unwrap();
    // LLVM 14 has GlobalISel for AArch64, and only the beginnings of it for RISC-V.
    for (target, expected) in [(Target::Aarch64, None), (Target::Riscv64, Some(&1))] {
        let text = format!(
            "set target {target}\nset subject llvm\nset option version 14\n\
             set option selector global\nloop u [i0]\nfinish(i0)\nrun u(1)\n"
        );
        let report = harness.check(&Case::parse(&text).unwrap());
        assert_eq!(report.verdict, Verdict::Agreed);
        assert_eq!(report.counts.get("global_isel_fallbacks"), expected, "{target}");
    }
}

#[test]
fn the_parser_and_the_verifier_can_reject_a_module() {
    let library = versions::library(22).unwrap();
    let undominated = "define i8 @f() {\n%a = add i8 %b, 1\n%b = add i8 1, 1\nret i8 %a\n}";
    for (module, cause) in [("define", "expected type"), (undominated, "does not dominate")] {
        let failure = library.compile(&invocation(Target::X86_64), module).unwrap_err();
        assert!(
            matches!(&failure, Failure::BadModule(text) if text.contains(cause)),
            "{failure:?}"
        );
    }
}

#[test]
fn an_error_of_the_back_end_comes_with_its_message() {
    let library = versions::library(22).unwrap();
    let module =
        "declare void @g() \"dontcall-error\"\ndefine void @f() { call void @g() ret void }";
    let failure = library.compile(&invocation(Target::X86_64), module).unwrap_err();
    assert!(matches!(&failure, Failure::BackEnd(text) if text.contains("dontcall")), "{failure:?}");
}

/// A CPU that LLVM does not know has no 64-bit mode, which is a fatal error.
#[test]
fn the_oldest_version_knows_every_cpu() {
    let library = versions::library(14).unwrap();
    for target in [Target::X86_64, Target::Riscv64] {
        for &(cpu, _) in cpus::choice(target).values {
            library.compile(&Invocation { cpu, ..invocation(target) }, EMPTY).unwrap();
        }
    }
}

/// Memory that keeps nothing, beside a runtime without functions.
struct Nowhere;

impl Memory for Nowhere {
    fn reserve_code(&mut self, _: usize) -> Result<u64, Refusal> {
        Ok(0x1000)
    }

    fn reserve_data(&mut self, _: usize) -> Result<u64, Refusal> {
        Ok(0x2000)
    }

    fn write(&mut self, _: u64, _: &[u8]) {}

    fn function(&mut self, _: &str) -> Option<u64> {
        None
    }
}

#[test]
fn a_gap_in_the_loader_is_no_finding() {
    let library = versions::library(22).unwrap();
    let load = |module: &str| {
        let compiled = library.compile(&invocation(Target::X86_64), module).unwrap();
        object::load(&compiled.object, "f", &mut Nowhere)
    };
    assert_eq!(load(EMPTY), Ok(0x1000));
    let gaps = [
        ("declare void @g()\ndefine void @f() { call void @g() ret void }", "symbol g is unknown"),
        ("@g = global i8 1\ndefine void @f() { ret void }", "section .data is writable"),
        ("@g = constant i8 1\ndefine ptr @f() { ret ptr @g }", "relocations of type"),
    ];
    for (module, cause) in gaps {
        let invalid = load(module).unwrap_err().into_finding().unwrap_err();
        assert!(invalid.contains(cause), "{invalid}");
    }
}
