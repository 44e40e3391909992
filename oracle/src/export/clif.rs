//! Writes a file for Cranelift's `clif-util test`.

use sidexit_ir::{Literal, Type};

use super::scene::{FailingRun, Scene};
use super::transcript;
use crate::outcome::Lanes;

/// A program on Cranelift's published crates, which do not include `clif-util`.
pub(super) const COMPILER: &str = include_str!("templates/compile_clif.rs");

pub(super) fn test(scene: &Scene, header: &str, signature: &str, functions: &str) -> String {
    match &scene.run {
        None => format!("test compile\n{header}\n{functions}"),
        Some(run) if fits_a_run_test(run) => {
            format!("test run\n{header}\n{functions}\n{}", caller(run, signature))
        }
        Some(_) => format!(
            "; This compiles to wrong code. A run test cannot map memory at an address, call C or\n\
             ; check registers, so use run.sh to see it fail.\n\
             test compile\n{header}\n{functions}"
        ),
    }
}

fn fits_a_run_test(run: &FailingRun) -> bool {
    let has_addresses = !(run.buffers.is_empty() && run.helpers.is_empty() && run.cells.is_empty());
    !has_addresses && !run.breaks_convention
}

/// A function that puts the inputs on its stack and makes the call, and its `run` lines.
fn caller(run: &FailingRun, signature: &str) -> String {
    let words = run.words();
    let mut text = format!(
        "; Gives the function's result, and the bits of the mask in its word at the offset.\n\
         function %check(i64, i64) -> i32, i64 {{\n    \
             ss0 = explicit_slot {}, align = 16\n    \
             fn0 = colocated %loop{}{signature}\n\n\
         block0(v0: i64, v1: i64):\n    \
             v2 = stack_addr.i64 ss0\n",
        8 * words.len().max(1),
        run.function
    );
    for (position, word) in words.iter().enumerate() {
        let value = 10 + position;
        text += &format!("    v{value} = iconst.i64 {word:#x}\n");
        text += &format!("    store v{value}, v2+{}\n", 8 * position);
    }
    text += "    v3 = call fn0(v2)\n    v4 = iadd v2, v0\n    v5 = load.i64 v4\n";
    text += "    v6 = band v5, v1\n    return v3, v6\n}\n";

    let exit = run.exit_number();
    let values = transcript::values(run);
    if values.is_empty() {
        text += &format!("; run: %check(0, 0) == [{exit}, 0]\n");
    }
    for (offset, lanes) in values {
        let Pattern { mask, bits } = pattern(lanes);
        for (offset, (mask, bits)) in (offset..).step_by(8).zip(mask.iter().zip(&bits)) {
            text += &format!("; run: %check({offset}, {mask:#x}) == [{exit}, {bits:#x}]\n");
        }
    }
    text
}

/// The bits that count in each word of a value, and what they must be.
struct Pattern {
    mask: Vec<u64>,
    bits: Vec<u64>,
}

/// Of a NaN that arithmetic made, only the exponent is fixed.
fn pattern(lanes: Lanes) -> Pattern {
    let ty = lanes.literal.ty();
    let exponent = match ty.lane() {
        Type::F32 => u128::from(f32::INFINITY.to_bits()),
        _ => u128::from(f64::INFINITY.to_bits()),
    };
    let mut mask = Literal::splat(ty, u128::MAX);
    let mut bits = lanes.literal;
    for index in (0..ty.lanes()).filter(|&index| lanes.is_made_nan(index)) {
        mask = mask.with_lane(index, exponent);
        bits = bits.with_lane(index, exponent);
    }
    Pattern { mask: mask.words().into(), bits: bits.words().into() }
}

#[cfg(all(test, feature = "cranelift"))]
mod tests {
    use sidexit_ir::case::Case;

    use crate::export::reproducer;
    use crate::harness::Config;
    use crate::verdict::{Finding, Symptom};

    #[test]
    fn a_run_test_checks_each_word_but_for_spare_bits_and_the_payload_of_a_made_nan() {
        let text = "set subject cranelift\nloop u [v0: i8, v1: f32x4]\n\
                    v2: i8 = int_add(v0, -3)\nv3: f32x4 = float_sub(v1, v1)\n\
                    guard_false(v0) [v2, None, v3]\nfinish()\nrun u(1, <1.0, inf, 2.0, -0.0>)\n";
        let finding = Finding { step: 1, ..Finding::new(Symptom::WrongResult, "") };
        let made = reproducer(&Case::parse(text).unwrap(), &finding, &Config::default()).unwrap();
        let test = &made.files[0].text;
        let lines = "; run: %check(0, 0xff) == [0, 0xfe]\n\
                     ; run: %check(8, 0x7f800000ffffffff) == [0, 0x7f80000000000000]\n\
                     ; run: %check(16, 0xffffffffffffffff) == [0, 0x0]\n";
        assert!(test.starts_with("test run\n") && test.ends_with(lines), "{test}");
    }
}
