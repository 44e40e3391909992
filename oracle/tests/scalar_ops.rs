//! Our back end against the interpreter, on each form of version 2 that it has: on every mix of
//! boundary values, with operands in registers, in slots, in memory and as constants.

use std::fmt::Write;

use sidexit::backend::case::Case;
use sidexit::backend::ir::{Const, Opcode, Rule, Signature, Type};
use sidexit::backend::{Target, has_op};
use sidexit::{Config, Harness, Verdict};

const NUMBERS: [Type; 4] = [Type::I64, Type::I32, Type::F64, Type::F32];

/// Each has the smallest register file that a case may ask for.
const X86_64: &str = "set registers rax rcx rdx xmm0 xmm1";
const EXTENDED_X86_64: &str = "set registers rsi r12 r13 xmm8 xmm9
    set features bmi2 bmi1 lzcnt popcnt sse41";
const AARCH64: &str = "set target aarch64
    set registers x0 x9 x19 v0 v8";

fn boundaries(ty: Type) -> Vec<Const> {
    if ty.is_int() {
        let sign = 1 << (ty.bits() - 1);
        // The last is just past a tie when a double or a single rounds it.
        let all = [0, 1, !0, 33, 0x1234_5678_9abc_def0, sign - 1, sign, sign + (sign >> 24) + 1];
        return all.map(|bits| Const::new(ty, bits)).into();
    }
    let limits = [23, 31, 32, 52, 63, 64].map(|exponent| 2f64.powi(exponent));
    let magnitudes = [0.0, 0.3, 0.5, 0.7, 1.5, 2.5, 3e9, 1e19, f64::INFINITY, f64::NAN];
    let both_signs = magnitudes.into_iter().chain(limits).flat_map(|value| [value, -value]);
    both_signs
        .map(|value| if ty == Type::F32 { (value as f32).into() } else { value.into() })
        .collect()
}

fn text(constant: Const) -> String {
    format!("{constant}_{}", constant.ty.name())
}

/// Every mix of boundary values, thinned out evenly if there are many.
fn mixes(types: &[Type]) -> Vec<Vec<String>> {
    let mut mixes = vec![Vec::new()];
    for &ty in types {
        let mut longer = Vec::new();
        for mix in &mixes {
            for value in boundaries(ty) {
                longer.push([&mix[..], &[text(value)]].concat());
            }
        }
        mixes = longer;
    }
    let step = (mixes.len() / 128) | 1;
    mixes.into_iter().step_by(step).collect()
}

/// How an op gets its operands.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Form {
    Registers,
    Slots,
    Loads,
    Constants,
}

/// A loop that applies the op to its inputs, or to `constants`.
fn unit(
    name: &str,
    signature: Signature,
    form: Form,
    types: &[Type],
    constants: &[String],
) -> String {
    let inputs: Vec<String> =
        (0..).zip(types).map(|(k, ty)| format!("{}{k}", ty.letter())).collect();
    let mut text = format!("loop {name} [{}]\n", inputs.join(", "));
    let mut args = inputs.clone();
    for (k, (input, ty)) in inputs.iter().zip(types).enumerate() {
        let place = format!("@operands, {}", 8 * k);
        match form {
            Form::Registers => {}
            Form::Slots => _ = writeln!(text, "force_spill({input})"),
            Form::Loads => _ = writeln!(text, "raw_store({place}, {input}, descr={})", ty.name()),
            Form::Constants => args[k].clone_from(&constants[k]),
        }
    }
    if form == Form::Loads {
        for (k, ty) in types.iter().enumerate() {
            args[k] = format!("{}1{k}", ty.letter());
            _ = writeln!(text, "{} = raw_load(@operands, {}, descr={})", args[k], 8 * k, ty.name());
        }
    }
    let ty = signature.result.unwrap();
    if signature.opcode.info().rule == Rule::Atomic {
        _ = writeln!(text, "raw_store(@target, 8, {}, descr={})", inputs[0], ty.name());
        args[0] = "@target, 8".into();
    }
    let result = format!("{}20", ty.letter());
    _ = writeln!(text, "{result} = {}({})", signature.opcode.name(), args.join(", "));
    let kept = if form == Form::Registers { &inputs[..1] } else { &[] };
    _ = writeln!(text, "finish({})", [&[result], kept].concat().join(", "));
    text
}

fn case(settings: &str, signature: Signature) -> String {
    // An atomic's first input is what memory holds before it.
    let is_atomic = signature.opcode.info().rule == Rule::Atomic;
    let types: Vec<Type> =
        if is_atomic { signature.types().skip(2).collect() } else { signature.operands().into() };
    let mixes = mixes(&types);
    let mut text = format!("{settings}\nbuffer operands 24\nbuffer target 16\n");
    for form in [Form::Registers, Form::Slots, Form::Loads] {
        text += &unit(&format!("{form:?}"), signature, form, &types, &[]);
        for mix in mixes.iter().step_by(if form == Form::Registers { 1 } else { 5 }) {
            _ = writeln!(text, "run {form:?}({})", mix.join(", "));
        }
    }
    for (number, mix) in mixes.iter().step_by((mixes.len() / 12) | 1).enumerate() {
        text += &unit(&format!("constants{number}"), signature, Form::Constants, &types, mix);
        _ = writeln!(text, "run constants{number}({})", mix.join(", "));
    }
    text
}

fn check_all(target: Target, settings: &str) {
    let mut harness = Harness::new(Config::default()).unwrap();
    let opcodes = Opcode::ALL.iter().filter(|&&opcode| has_op(target, opcode));
    let mut checked = 0;
    for signature in opcodes.flat_map(|opcode| opcode.signatures(&NUMBERS)) {
        if signature.is_version_1() || signature.opcode.info().rule == Rule::Raw {
            continue;
        }
        let text = case(settings, signature);
        let case = Case::parse(&text).unwrap_or_else(|error| panic!("{signature}: {error}"));
        let report = harness.check(&case);
        assert_eq!(report.verdict, Verdict::Agreed, "{signature}");
        assert!(report.native || report.emulated, "{signature}");
        checked += 1;
    }
    assert!(checked > 150, "{checked}");
}

#[test]
fn on_plain_x86_64() {
    check_all(Target::X86_64, X86_64);
}

#[test]
fn on_x86_64_with_every_feature() {
    check_all(Target::X86_64, EXTENDED_X86_64);
}

#[test]
fn on_aarch64() {
    check_all(Target::Aarch64, AARCH64);
}
