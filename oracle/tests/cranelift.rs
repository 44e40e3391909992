//! Cranelift as a subject: all that it claims to support, and how much of CLIF that reaches.

#![cfg(feature = "cranelift")]

use std::collections::BTreeSet;
use std::fmt::Write;

use sidexit::backend::Target;
use sidexit::backend::case::Case;
use sidexit::{Config, Harness, Verdict};
use sidexit_ir::{Effect, Literal, Opcode, Rule, Signature, Type};

fn harness(target: Target) -> Harness {
    let mut config = Config::default();
    config.subject = Some("cranelift".into());
    config.target = Some(target);
    Harness::new(config).unwrap()
}

fn check(harness: &mut Harness, text: &str) -> Verdict {
    harness.check(&Case::parse(text).unwrap_or_else(|error| panic!("{error}\n{text}"))).verdict
}

/// Each lane is near a boundary of its type, or is any number. None is a NaN.
fn literal(ty: Type, rng: &mut fastrand::Rng) -> Literal {
    let mut lane = || {
        let float = [0.0, -0.0, 2.5, -1.5, 200.25, 3e9, -1e19, f64::INFINITY][rng.usize(..8)];
        let sign_bit = 1 << (ty.lane_bits() - 1);
        match ty.lane() {
            Type::F64 => float.to_bits().into(),
            Type::F32 => (float as f32).to_bits().into(),
            _ => [0, 1, 3, u128::MAX, sign_bit, sign_bit - 1, rng.u128(..)][rng.usize(..7)],
        }
    };
    Literal::from_lanes(ty, (0..ty.lanes()).map(|_| lane()))
}

/// A loop of one op with that signature, and some runs of it.
fn one_op(signature: Signature, rng: &mut fastrand::Rng) -> String {
    let types = signature.operands();
    let result = signature.result.unwrap();
    let mut args: Vec<String> = (0..types.len()).map(|at| format!("v{at}")).collect();
    let inputs: Vec<String> =
        args.iter().zip(types).map(|(name, ty)| format!("{name}: {}", ty.name())).collect();
    if signature.opcode == Opcode::VecShuffle {
        let lanes = (0..result.lanes()).map(|_| rng.u32(..2 * types[0].lanes()).to_string());
        args.push(format!("<{}>", lanes.collect::<Vec<_>>().join(", ")));
    }
    let mut text = format!(
        "loop u [{}]\nv9: {} = {}({})\nfinish(v9)\n",
        inputs.join(", "),
        result.name(),
        signature.opcode.name(),
        args.join(", ")
    );
    for _ in 0..6 {
        let values: Vec<String> = types.iter().map(|&ty| literal(ty, rng).to_string()).collect();
        writeln!(text, "run u({})", values.join(", ")).unwrap();
    }
    text
}

/// The supported signatures of the ops that compute on numbers of several types.
fn signatures(harness: &Harness) -> Vec<Signature> {
    let support = harness.configured_support().unwrap();
    let palette: Vec<Type> =
        Type::every().filter(|&ty| ty != Type::Ref && support.holds(ty)).collect();
    Opcode::ALL
        .iter()
        .filter(|opcode| opcode.effect() == Effect::Pure && opcode.info().rule != Rule::Fixed)
        .flat_map(|&opcode| support.signatures(opcode, &palette))
        .map(|(signature, _)| signature)
        .collect()
}

#[test]
fn every_supported_signature_compiles_and_agrees() {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut failures = Vec::new();
    for &target in Target::EVERY {
        let mut harness = harness(target);
        let signatures = signatures(&harness);
        assert!(signatures.len() > 500, "{target} has {}", signatures.len());
        for signature in signatures {
            let extensions = ["none", "sse42_bmi", "avx512_bmi"][rng.usize(..3)];
            let opt_level = ["none", "speed"][rng.usize(..2)];
            let text = format!(
                "set option spelling {}\nset option extensions {extensions}\n\
                 set option opt_level {opt_level}\n{}",
                rng.u32(..64),
                one_op(signature, &mut rng)
            );
            match check(&mut harness, &text) {
                Verdict::Agreed => {}
                verdict => failures.push(format!("{target} {signature}: {verdict:?}\n{text}")),
            }
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn no_spelling_or_promise_asks_for_a_vector_instruction_that_is_unimplemented() {
    let splat = "loop u [v0: i8]\nv1: i8x16 = vec_splat(v0)\nfinish(v1)\nrun u(5)";
    let conversion = "loop u [v0: f32x4]\nv1: i32x4 = float_to_int_sat(v0, assume=in_range)\n\
                      finish(v1)\nrun u(<1.5, -2.5, 0.0, 7.0>)";
    for target in [Target::X86_64, Target::Aarch64] {
        let mut harness = harness(target);
        for spelling in 0..64 {
            for unit in [splat, conversion] {
                let text = format!("set option spelling {spelling}\n{unit}");
                assert_eq!(check(&mut harness, &text), Verdict::Agreed, "{target}\n{text}");
            }
        }
    }
}

#[test]
fn what_is_unimplemented_is_refused_as_bad_input() {
    let division = "loop u [v0: i128]\nv1: i128 = int_div(v0, v0)\nfinish(v1)\nrun u(5)";
    let narrowing = "loop u [f0]\nv1: i8 = float_to_int_sat(f0)\nfinish(v1)\nrun u(300.0)";
    let vector = "loop u [v0: i32x4]\nfinish(v0)\nrun u(<1, 2, 3, 4>)";
    for (text, supported) in [
        (division, [false, false, false]),
        (narrowing, [false, true, true]),
        (vector, [true, true, false]),
    ] {
        for (&target, is_supported) in Target::EVERY.iter().zip(supported) {
            match check(&mut harness(target), text) {
                Verdict::Agreed => assert!(is_supported, "{target}\n{text}"),
                Verdict::Invalid { cause, .. } => {
                    assert!(!is_supported && cause.contains("does not support"), "{cause}");
                }
                finding => panic!("{finding:?}"),
            }
        }
    }
}

/// The opcodes in the functions of a listing.
fn opcodes(listing: &str) -> impl Iterator<Item = String> {
    let instructions = listing.lines().filter(|line| line.starts_with("    "));
    instructions.filter_map(|line| {
        let code = line.split(';').next()?;
        let name = code.split(" = ").last()?.trim().split([' ', '.']).next()?;
        name.parse::<cranelift_codegen::ir::Opcode>().is_ok().then(|| name.to_string())
    })
}

#[test]
fn generated_cases_reach_at_least_120_opcodes() {
    let mut reached = BTreeSet::new();
    let mut harness = harness(Target::X86_64);
    let mut generator = harness.generator().unwrap();
    for index in 0..5000 {
        harness.check(&generator.numbered(1, index, None));
        reached.extend(opcodes(&harness.listing()));
        if reached.len() >= 120 {
            return;
        }
    }
    panic!("only {}: {reached:?}", reached.len());
}
