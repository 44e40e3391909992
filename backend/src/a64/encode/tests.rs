//! Round trips through an independent disassembler.

use std::collections::BTreeSet;

use yaxpeax_arch::{Decoder, U8Reader};
use yaxpeax_arm::armv8::a64::{InstDecoder, Instruction, Opcode, Operand, SizeCode};

use super::*;
use crate::a64::regs::{SP, v, x};
use crate::emit::assembler::JumpForm;
use crate::emit::tables::relocate;
use Type::{F32, F64, I32, I64};

const ORIGIN: u64 = 0x7000_0000_0000;

fn decode_as_unit(first_site: u32, emit: impl FnOnce(&mut Assembler)) -> Vec<Instruction> {
    let mut assembler = Assembler::default();
    let mut code = Vec::new();
    let mut relocations = Vec::new();
    emit(&mut assembler);
    assembler.finish(&mut code, &mut relocations);
    relocate(&crate::a64::DESCRIPTION, &mut code, &relocations, ORIGIN, first_site);
    code.chunks(4)
        .map(|word| InstDecoder::default().decode(&mut U8Reader::new(word)).unwrap())
        .collect()
}

fn decode(emit: impl FnOnce(&mut Assembler)) -> Vec<Instruction> {
    decode_as_unit(0, emit)
}

fn text(emit: impl FnOnce(&mut Assembler)) -> String {
    decode(emit).iter().map(ToString::to_string).collect::<Vec<_>>().join("; ")
}

macro_rules! reads {
    ($($method:ident($($arg:expr),*) => $text:literal;)*) => {
        let wrong: Vec<(String, &str)> = [$((text(|a| a.$method($($arg),*)), $text)),*]
            .into_iter().filter(|(seen, expected)| seen != expected).collect();
        assert_eq!(wrong, []);
    };
}

#[test]
fn integer_instructions() {
    reads! {
        alu(Alu::Add, I64, x(1), x(2), x(3)) => "add x1, x2, x3";
        alu(Alu::Adds, I32, x(27), x(17), x(30)) => "adds w27, w17, w30";
        alu(Alu::Sub, I64, x(1), ZERO, x(3)) => "neg x1, x3";
        alu(Alu::Subs, I64, ZERO, x(2), x(3)) => "cmp x2, x3";
        alu(Alu::Ands, I32, ZERO, x(2), x(3)) => "tst w2, w3";
        alu_shifted(Alu::And, I64, x(1), x(2), (x(3), Shift::Lsl, 63)) => "and x1, x2, x3, lsl #63";
        alu_shifted(Alu::Orr, I32, x(1), x(2), (x(3), Shift::Lsr, 31)) => "orr w1, w2, w3, lsr #31";
        alu_shifted(Alu::Eor, I64, x(1), x(2), (x(3), Shift::Asr, 1)) => "eor x1, x2, x3, asr #1";
        alu(Alu::Bic, I64, x(1), x(2), x(3)) => "bic x1, x2, x3";
        alu(Alu::Orn, I64, x(1), x(2), x(3)) => "orn x1, x2, x3";
        alu(Alu::Eon, I64, x(1), x(2), x(3)) => "eon x1, x2, x3";
        alu_constant(Alu::Add, I64, x(1), x(2), 4095) => "add x1, x2, #0xfff";
        alu_constant(Alu::Add, I64, x(1), x(2), -4096) => "sub x1, x2, #0x1, lsl #12";
        alu_constant(Alu::Sub, I64, SP, x(29), 4097) => "mov w17, #0x1001; sub sp, x29, x17";
        compare_constant(I32, x(4), -1) => "cmn w4, #0x1";
        add_for_flags_if(Cond::Vc, x(5), 1, 1) => "ccmn x5, #0x1, #0x1, vc";
        extract(x(1), x(2), 52, 11) => "ubfx x1, x2, #0x34, #0xb";
        extend(Item::I8, I64, x(1), x(2)) => "sxtb x1, w2";
        extend(Item::U16, I64, x(1), x(2)) => "uxth w1, w2";
        extend(Item::I32, I64, x(1), x(2)) => "sxtw x1, w2";
        extend(Item::U32, I64, x(1), x(2)) => "mov w1, w2";
        shift_immediate(Shift::Lsl, I64, x(1), x(2), 40) => "lsl x1, x2, #0x28";
        shift_immediate(Shift::Asr, I32, x(1), x(2), 31) => "asr w1, w2, #0x1f";
        shift(Shift::Lsr, I32, x(1), x(2), x(3)) => "lsr w1, w2, w3";
        divide(true, I64, x(1), x(2), x(3)) => "sdiv x1, x2, x3";
        divide(false, I32, x(1), x(2), x(3)) => "udiv w1, w2, w3";
        multiply(Product::Madd, I64, x(1), [x(2), x(3), x(4)]) => "madd x1, x2, x3, x4";
        multiply(Product::Msub, I32, x(1), [x(2), x(3), x(4)]) => "msub w1, w2, w3, w4";
        multiply(Product::SignedLong, I64, x(1), [x(2), x(3), ZERO]) => "smull x1, w2, w3";
        multiply(Product::UnsignedLong, I64, x(1), [x(2), x(3), ZERO]) => "umull x1, w2, w3";
        multiply(Product::SignedHigh, I64, x(1), [x(2), x(3), ZERO]) => "smulh x1, x2, x3";
        multiply(Product::UnsignedHigh, I64, x(1), [x(2), x(3), ZERO]) => "umulh x1, x2, x3";
        select(Cond::Ge, I64, x(1), ZERO, (Otherwise::Increment, ZERO)) => "cset x1, lt";
        select(Cond::Hi, I64, x(1), x(2), (Otherwise::Keep, x(3))) => "csel x1, x2, x3, hi";
        select(Cond::Mi, I64, x(1), x(2), (Otherwise::Negate, x(3))) => "csneg x1, x2, x3, mi";
        select(Cond::Hs, I32, x(1), x(2), (Otherwise::Invert, x(3))) => "csinv w1, w2, w3, hs";
        shift(Shift::Ror, I64, x(1), x(2), x(3)) => "ror x1, x2, x3";
        shift_immediate(Shift::Ror, I32, x(1), x(2), 31) => "ror w1, w2, #0x1f";
        extract_from_pair(I64, x(1), x(2), x(3), 63) => "extr x1, x2, x3, #0x3f";
        bits(Bits::Rbit, I32, x(1), x(2)) => "rbit w1, w2";
        bits(Bits::Rev, I32, x(1), x(2)) => "rev w1, w2";
        bits(Bits::Rev, I64, x(1), x(2)) => "rev x1, x2";
        bits(Bits::Clz, I64, x(1), x(2)) => "clz x1, x2";
        count_ones(v(31)) => "cnt v31.8b, v31.8b; addv b31, v31.8b";
        address_ahead(x(17), 3) => "adr x17, $+0xc";
        jump_indirect(x(17)) => "br x17";
        call_indirect(x(16)) => "blr x16";
    }
}

#[test]
fn float_instructions() {
    reads! {
        float(Float::Add, F64, v(1), v(2), Some(v(31))) => "fadd d1, d2, d31";
        float(Float::Sub, F32, v(1), v(2), Some(v(3))) => "fsub s1, s2, s3";
        float(Float::Mul, F64, v(1), v(2), Some(v(3))) => "fmul d1, d2, d3";
        float(Float::Div, F64, v(1), v(2), Some(v(3))) => "fdiv d1, d2, d3";
        float(Float::Abs, F32, v(1), v(2), None) => "fabs s1, s2";
        float(Float::Neg, F64, v(1), v(2), None) => "fneg d1, d2";
        float(Float::Sqrt, F64, v(1), v(2), None) => "fsqrt d1, d2";
        float(Float::Min, F64, v(1), v(2), Some(v(3))) => "fmin d1, d2, d3";
        float(Float::Max, F32, v(1), v(2), Some(v(3))) => "fmax s1, s2, s3";
        float(Float::Rintn, F64, v(1), v(2), None) => "frintn d1, d2";
        float(Float::Rintp, F32, v(1), v(2), None) => "frintp s1, s2";
        float(Float::Rintm, F64, v(1), v(2), None) => "frintm d1, d2";
        float(Float::Rintz, F32, v(1), v(2), None) => "frintz s1, s2";
        fmadd(F64, v(1), [v(2), v(3), v(31)]) => "fmadd d1, d2, d3, d31";
        fmadd(F32, v(1), [v(2), v(3), v(4)]) => "fmadd s1, s2, s3, s4";
        select(Cond::Mi, F32, v(1), v(2), (Otherwise::Keep, v(3))) => "fcsel s1, s2, s3, mi";
        convert(I32, F64, x(1), v(2)) => "fcvtzs w1, d2";
        convert(F32, I32, v(1), x(2)) => "scvtf s1, w2";
        convert_unsigned(I64, F32, x(1), v(2)) => "fcvtzu x1, s2";
        convert_unsigned(F64, I32, v(1), x(2)) => "ucvtf d1, w2";
        fcmp(F32, v(1), Some(v(2))) => "fcmp s1, s2";
        fcmp(F64, v(1), None) => "fcmp d1, #0.0";
        copy(F64, v(1), v(2)) => "fmov d1, d2";
        copy(F64, x(1), v(2)) => "fmov x1, d2";
        copy(F32, v(1), x(2)) => "fmov s1, w2";
        convert(F32, F64, v(1), v(2)) => "fcvt s1, d2";
        convert(F64, F32, v(1), v(2)) => "fcvt d1, s2";
        convert(I64, F64, x(1), v(2)) => "fcvtzs x1, d2";
        convert(F64, I64, v(1), x(2)) => "scvtf d1, x2";
    }
}

#[test]
fn loads_and_stores_take_the_nearest_mode() {
    use Transfer::{Load, LoadSigned, Store};
    reads! {
        transfer_word(Load, x(1), x(2), 32760) => "ldr x1, [x2, #0x7ff8]";
        transfer_word(Load, x(1), x(2), 32768) => "mov w17, #0x8000; ldr x1, [x2, x17]";
        transfer_word(Store, v(1), SP, 255) => "stur d1, [sp, #0xff]";
        transfer_word(Store, x(1), x(2), 257) => "mov w17, #0x101; str x1, [x2, x17]";
        transfer_word(Load, x(1), x(29), -256) => "ldur x1, [x29, #-0x100]";
        transfer_word(Load, x(1), x(29), -264)
            => "mov x17, #0xfffffffffffffef8; ldr x1, [x29, x17]";
        transfer(LoadSigned, 1, x(1), Mode::Scaled(x(2), 4095)) => "ldrsb x1, [x2, #0xfff]";
        transfer(LoadSigned, 4, x(1), Mode::Indexed { base: x(2), index: x(3), scaled: true })
            => "ldrsw x1, [x2, x3, lsl #2]";
        transfer(Store, 2, ZERO, Mode::Unscaled(x(2), -1)) => "sturh wzr, [x2, #-0x1]";
        transfer(Load, 4, v(1), Mode::Scaled(x(2), 1)) => "ldr s1, [x2, #0x4]";
        transfer(Load, 1, x(16), Mode::Advancing(x(0))) => "ldrb w16, [x0], #0x1";
        transfer_pair(Store, [x(19), x(20)], SP, 504) => "stp x19, x20, [sp, #0x1f8]";
        transfer_pair(Load, [v(8), v(9)], x(17), -512) => "ldp d8, d9, [x17, #-0x200]";
        load_exclusive(I32, x(1), x(2)) => "ldaxr w1, [x2]";
        load_exclusive(I64, x(16), x(27)) => "ldaxr x16, [x27]";
        store_exclusive(I32, x(17), x(1), x(2)) => "stlxr w17, w1, [x2]";
        store_exclusive(I64, x(17), x(16), x(2)) => "stlxr w17, x16, [x2]";
        open_frame() => "stp x29, x30, [sp, #-0x10]!; mov x29, sp";
        close_frame_and_return() => "mov sp, x29; ldp x29, x30, [sp], #0x10; ret";
    }
}

/// Every run of ones, at every rotation, in every size of element.
fn bitmasks(width: u32) -> BTreeSet<u64> {
    let mut all = BTreeSet::new();
    for size in [2, 4, 8, 16, 32, 64].into_iter().filter(|&size| size <= width) {
        for (ones, rotation) in
            (1..size).flat_map(|ones| (0..size).map(move |rotation| (ones, rotation)))
        {
            all.insert(
                (0..width).filter(|bit| (bit + rotation) % size < ones).map(|bit| 1 << bit).sum(),
            );
        }
    }
    all
}

fn immediate_of(operand: Operand) -> u64 {
    match operand {
        Operand::Immediate(bits) => bits.into(),
        Operand::Imm64(bits) => bits,
        Operand::ImmShift(bits, shift) => u64::from(bits) << shift,
        other => panic!("{other:?} is no immediate"),
    }
}

#[test]
fn exactly_the_bitmasks_are_logical_immediates() {
    for (ty, count) in [(I32, 1302), (I64, 5334)] {
        let all = bitmasks(ty.bits());
        assert_eq!(all.len(), count);
        for &mask in &all {
            let decoded = decode(|a| a.alu_immediate(Alu::Eor, ty, x(1), x(2), mask as i64));
            assert_eq!(
                (decoded[0].opcode, immediate_of(decoded[0].operands[2])),
                (Opcode::EOR, mask)
            );
            for near in (0..ty.bits()).map(|bit| mask ^ 1 << bit) {
                assert_eq!(Bitmask::of(ty, near).is_some(), all.contains(&near), "{near:#x}");
            }
        }
    }
}

/// What a row of moves leaves in its register.
fn built(moves: &[Instruction]) -> u64 {
    moves.iter().fold(0xdead, |held, step| {
        let value = match (step.opcode, step.operands[1]) {
            (Opcode::MOVZ, half) => immediate_of(half),
            (Opcode::MOVN, half) => !immediate_of(half),
            (Opcode::MOVK, half @ Operand::ImmShift(_, shift)) => {
                held & !(0xffff << shift) | immediate_of(half)
            }
            (Opcode::ORR, Operand::Register(_, 31)) => immediate_of(step.operands[2]),
            _ => panic!("{step} builds no constant"),
        };
        let is_narrow = matches!(
            step.operands[0],
            Operand::Register(SizeCode::W, _) | Operand::RegisterOrSP(SizeCode::W, _)
        );
        if is_narrow { value & I32.mask() } else { value }
    })
}

#[test]
fn constants_take_one_move_for_each_half_that_stands_out() {
    let halves = [0, 0xffff, 1, 0x8000, 0x1234, 0xff00];
    for number in 0..6usize.pow(4) {
        let parts: [u64; 4] = std::array::from_fn(|at| halves[number / 6usize.pow(at as u32) % 6]);
        let bits = parts.iter().fold(0, |bits, half| bits << 16 | half);
        let moves = decode(|a| a.constant(x(3), bits));
        let needed =
            [0, 0xffff].map(|filler| parts.iter().filter(|&&half| half != filler).count().max(1));
        assert_eq!(built(&moves), bits);
        assert!(moves.len() <= needed[0].min(needed[1]), "{bits:#x}");
    }
    assert_eq!(decode(|a| a.constant(x(3), 0x00ff_00ff_00ff_00ff)).len(), 1);
}

#[test]
fn a_site_carries_into_its_upper_half() {
    let loaded = decode_as_unit(0x2_fffe, |a| {
        a.half(Half::Movz, I32, x(16), 0, 5);
        a.half(Half::Movk, I32, x(16), 1, 0);
        a.number_site();
    });
    assert_eq!(built(&loaded), 0x3_0003);
}

#[test]
fn a_branch_is_one_instruction_exactly_while_it_reaches() {
    for (jump, near, opposite, reach) in [
        (Jump::on_flags(Cond::Hi), "b.hi ", "b.ls ", 1usize << 20),
        (Jump::on_register(Cond::Zero, I32, x(7)), "cbz w7, ", "cbnz w7, ", 1 << 20),
        (
            Jump::on_register(Cond::BitSet(40), I64, x(7)),
            "tbnz x7, #0x28, ",
            "tbz x7, #0x28, ",
            1 << 15,
        ),
    ] {
        let lines =
            |decoded: &[Instruction]| decoded.iter().map(ToString::to_string).collect::<Vec<_>>();
        let forwards = |distance: usize| {
            decode(|a| {
                let label = a.new_label();
                a.jump(jump, label);
                for _ in 1..distance / 4 {
                    a.ret();
                }
                a.bind(label);
            })
        };
        let backwards = |distance: usize| {
            decode(|a| {
                let label = a.here();
                for _ in 0..distance / 4 {
                    a.ret();
                }
                a.jump(jump, label);
            })
            .split_off(distance / 4)
        };
        assert_eq!(
            lines(&forwards(reach - 4)[..2]),
            [format!("{near}$+{:#x}", reach - 4), "ret".into()]
        );
        assert_eq!(
            lines(&forwards(reach)[..2]),
            [format!("{opposite}$+0x8"), format!("b $+{reach:#x}")]
        );
        assert_eq!(lines(&backwards(reach)), [format!("{near}$-{reach:#x}")]);
        assert_eq!(
            lines(&backwards(reach + 4)),
            [format!("{opposite}$+0x8"), format!("b $-{:#x}", reach + 8)]
        );
    }
}

#[test]
fn jumps_and_calls_reach_all_of_the_code_space() {
    reads! {
        jump_to_address(Jump::ALWAYS, ORIGIN + (128 << 20) - 4) => "b $+0x7fffffc";
        jump_to_address(Jump::CALL, ORIGIN - (128 << 20)) => "bl $-0x8000000";
    }
}
