//! What the back end lacks is refused with a typed error, wherever in a unit it is.

use sidexit_backend::case::{Case, Step};
use sidexit_backend::ir::{Layouts, LoopId, Opcode, Type};
use sidexit_backend::{CompileError, Jit, Lack, Options, Stream, Target};

fn options(target: Target) -> Options {
    let mut options = Options::default();
    options.target = target;
    options
}

/// The line and the lack that compiling `text` is refused for. A `;` ends a line.
fn refusal(target: Target, text: &str) -> Option<(u32, Lack)> {
    let case = Case::parse(&text.replace("; ", "\n")).unwrap();
    let unit = case.units().next().unwrap().1;
    let mut jit = Jit::new(options(target)).unwrap();
    let compiled = match case.steps.last() {
        Some(Step::Osr(osr)) => jit.compile_osr(osr.id, "osr", unit, osr.block, &osr.values),
        _ => jit.compile_loop(LoopId(0), "loop", unit),
    };
    let stream = Stream::select(unit, &Layouts::default(), &options(target));
    assert_eq!(stream.is_ok(), compiled.is_ok());
    match compiled.err()? {
        CompileError::Unsupported(unsupported) => Some((unsupported.line.0, unsupported.lack)),
        other => panic!("{other}"),
    }
}

#[test]
fn a_wide_type_is_refused_wherever_it_is() {
    for &target in Target::ALL {
        for (text, line, name) in [
            ("[v0: f32x4]; finish()", 1, "f32x4"),
            ("[i0]; v1: i8 = int_trunc(i0); finish()", 2, "i8"),
            ("[]; i0 = int_zext(5_i12); finish(i0)", 2, "i12"),
            ("[i0]; guard_true(i0) [1_i128]; finish()", 2, "i128"),
            ("[]; goto b(1); block b(v0: i1); finish()", 2, "i1"),
            (
                "loop f []; goto b(); block b(); v0: i8 = int_trunc(5); finish(v0); \
                 osr g [] from f at b",
                4,
                "i8",
            ),
        ] {
            let lack = Lack::Type(Type::named(name).unwrap());
            assert_eq!(refusal(target, text), Some((line, lack)), "{text}");
        }
    }
}

#[test]
fn only_aarch64_has_a_fused_product() {
    let text = "[f0]; f1 = float_fma(f0, f0, 1.5); finish(f1)";
    let lack = Lack::Op { opcode: Opcode::FloatFma, target: Target::X86_64 };
    assert_eq!(refusal(Target::X86_64, text), Some((2, lack)));
    assert_eq!(refusal(Target::Aarch64, text), None);
}

#[test]
fn another_instruction_set_is_refused() {
    assert!(Jit::new(options(Target::Riscv64)).is_err());
    let reset = Jit::new(Options::default()).unwrap().reset(options(Target::Riscv64));
    assert!(matches!(reset, Err(CompileError::Options(_))), "{reset:?}");
}
