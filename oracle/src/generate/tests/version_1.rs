//! What every seed must keep giving, and how little the generator may waste.

use sidexit_ir::{Opcode, Target, Type};

use super::outside;
use crate::generate::{Aim, Generator};
use crate::subject::Support;

/// Our own back end, as the first release knew it.
fn own(target: Target) -> Aim {
    let mut aim = Aim::default();
    aim.settings.retarget(target);
    aim
}

fn few_ops() -> Support {
    use Opcode::*;
    let mut support = Support::core(Target::X86_64);
    support.ops = vec![IntAnd, IntMul, IntLshift, IntZext, FloatAdd, RawLoad, Block, Goto, Branch];
    support.types = vec![Type::I64, Type::I32, Type::F64];
    support
}

/// A digest of the text of the first cases of one seed.
fn fingerprint(aim: Aim) -> u64 {
    let mut generator = Generator::aimed(aim);
    let mut sum = 0xcbf2_9ce4_8422_2325_u64;
    for index in 0..1000 {
        let mut case = generator.numbered(1, index, None);
        case.renumber();
        for byte in case.to_string().bytes() {
            sum = (sum ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
        }
    }
    sum
}

/// A campaign that the first release began goes on with the cases that it would have had.
#[test]
fn a_seed_gives_the_cases_of_the_first_release() {
    let aims = [
        own(Target::X86_64),
        own(Target::Aarch64),
        outside(Support::everything(Target::X86_64)),
        outside(few_ops()),
    ];
    let released = [
        0x98d0_dfc0_27d6_0402,
        0xddf0_3b8f_c901_1638,
        0xd827_f3d1_5c09_58d5,
        0x5b7e_bb35_6d7d_1944,
    ];
    assert_eq!(aims.map(fingerprint), released);
}

/// The runs dropped from the first `cases` cases, each of which must be valid all the same.
fn dropped_runs(mut generator: Generator, cases: u64) -> u64 {
    let mut dropped = 0;
    for index in 0..cases {
        generator.numbered(3, index, None).validate().unwrap();
        dropped += generator.dropped_runs();
    }
    dropped
}

#[test]
fn under_one_case_in_a_hundred_loses_a_run() {
    let dropped = dropped_runs(Generator::new(), 2000);
    assert!(dropped < 20, "{dropped} of 2000");
}

#[test]
fn a_run_that_is_too_long_is_counted() {
    let dropped = dropped_runs(Generator { max_steps: Some(30), ..Generator::new() }, 100);
    assert!((30..100).contains(&dropped), "{dropped} of 100");
}
