//! Round trips through an independent disassembler.

// The glob brings in a mnemonic of the same name.
use std::convert::Into;

use iced_x86::Mnemonic::{self, *};
use iced_x86::{Decoder, DecoderOptions, Instruction, OpKind, Register};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use super::{
    Alu, Assembler, Cond, Count, Destination, Item, RSP, Reg, Rm, Rounding, Shift, Sse, Type, Unary,
};
use crate::emit::tables::relocate;
use crate::x64::regs::{RAX, RCX, xmm};

const ORIGIN: u64 = 0x7000_0000_0000;

#[rustfmt::skip]
const CONDITIONS: [(Cond, [Mnemonic; 3]); 16] = [
    (Cond::O, [Jo, Seto, Cmovo]), (Cond::No, [Jno, Setno, Cmovno]),
    (Cond::B, [Jb, Setb, Cmovb]), (Cond::Ae, [Jae, Setae, Cmovae]),
    (Cond::E, [Je, Sete, Cmove]), (Cond::Ne, [Jne, Setne, Cmovne]),
    (Cond::Be, [Jbe, Setbe, Cmovbe]), (Cond::A, [Ja, Seta, Cmova]),
    (Cond::S, [Js, Sets, Cmovs]), (Cond::Ns, [Jns, Setns, Cmovns]),
    (Cond::P, [Jp, Setp, Cmovp]), (Cond::Np, [Jnp, Setnp, Cmovnp]),
    (Cond::L, [Jl, Setl, Cmovl]), (Cond::Ge, [Jge, Setge, Cmovge]),
    (Cond::Le, [Jle, Setle, Cmovle]), (Cond::G, [Jg, Setg, Cmovg]),
];

/// An operand as the disassembler reports it. Sizes are in bytes.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Seen {
    Reg(Register),
    Mem { base: Register, index: Register, scale: u32, disp: u64, size: u32 },
    Imm(u64),
    Branch(u64),
}

fn register(reg: Reg, size: u32) -> Register {
    let number = u32::from(reg.number());
    match size {
        _ if reg.is_float() => Register::XMM0 + number,
        // `ah` to `bh` lie between `bl` and `spl`, and must never come out.
        1 => Register::AL + if number < 4 { number } else { number + 4 },
        2 => Register::AX + number,
        4 => Register::EAX + number,
        _ => Register::RAX + number,
    }
}

fn sized(rm: impl Into<Rm>, size: u32) -> Seen {
    let whole = |reg: Option<Reg>| reg.map_or(Register::None, |reg| register(reg, 8));
    match rm.into() {
        Rm::Reg(reg) => Seen::Reg(register(reg, size)),
        Rm::Mem { base, index, shift, disp } => Seen::Mem {
            base: whole(base),
            index: whole(index),
            scale: 1 << shift,
            disp: disp as u64,
            size,
        },
        Rm::Rip(Destination::Absolute(disp)) => {
            Seen::Mem { base: Register::RIP, index: Register::None, scale: 1, disp, size }
        }
        Rm::Rip(Destination::Label(_)) => unreachable!("no strategy makes a label"),
    }
}

fn immediate(value: impl Into<i64>, size: u32) -> Seen {
    Seen::Imm(value.into() as u64 & u64::MAX >> (64 - 8 * size))
}

fn bytes(ty: Type) -> u32 {
    ty.bits() / 8
}

fn decode(emit: impl FnOnce(&mut Assembler)) -> Vec<Instruction> {
    let mut assembler = Assembler::default();
    let mut code = Vec::new();
    let mut relocations = Vec::new();
    emit(&mut assembler);
    assembler.finish(&mut code, &mut relocations);
    relocate(&crate::x64::DESCRIPTION, &mut code, &relocations, ORIGIN, 0);
    let decoded: Vec<Instruction> =
        Decoder::with_ip(64, &code, ORIGIN, DecoderOptions::NONE).into_iter().collect();
    assert!(!decoded.iter().any(Instruction::is_invalid), "{code:02x?}");
    decoded
}

fn operands(decoded: &Instruction) -> Vec<Seen> {
    let operand = |position| match decoded.op_kind(position) {
        OpKind::Register => Seen::Reg(decoded.op_register(position)),
        OpKind::Memory => Seen::Mem {
            base: decoded.memory_base(),
            index: decoded.memory_index(),
            scale: decoded.memory_index_scale(),
            disp: decoded.memory_displacement64(),
            size: decoded.memory_size().size() as u32,
        },
        OpKind::NearBranch64 => Seen::Branch(decoded.near_branch_target()),
        OpKind::Immediate8to32 => immediate(decoded.immediate8to32(), 4),
        _ => Seen::Imm(decoded.immediate(position)),
    };
    (0..decoded.op_count()).map(operand).collect()
}

/// All the bytes must make up this one instruction. Gives its length.
#[track_caller]
fn check(emit: impl FnOnce(&mut Assembler), mnemonic: Mnemonic, expected: &[Seen]) -> usize {
    let decoded = decode(emit);
    let seen: Vec<_> =
        decoded.iter().map(|decoded| (decoded.mnemonic(), operands(decoded))).collect();
    assert_eq!(seen, [(mnemonic, expected.to_vec())]);
    decoded[0].len()
}

fn gpr() -> impl Strategy<Value = Reg> {
    (0u8..16).prop_map(Reg)
}

fn float_reg() -> impl Strategy<Value = Reg> {
    (0u8..16).prop_map(xmm)
}

fn int_type() -> impl Strategy<Value = Type> {
    select(&[Type::I32, Type::I64][..])
}

fn float_type() -> impl Strategy<Value = Type> {
    select(&[Type::F32, Type::F64][..])
}

const EDGES: [i32; 9] = [0, 1, -1, 127, 128, -128, -129, i32::MAX, i32::MIN];

fn number() -> impl Strategy<Value = i32> {
    prop_oneof![select(&EDGES[..]), -200..200, any::<i32>()]
}

fn target() -> impl Strategy<Value = u64> {
    (-(1i64 << 30)..1 << 30).prop_map(|distance| ORIGIN.wrapping_add_signed(distance))
}

fn memory() -> impl Strategy<Value = Rm> {
    let index = prop::option::of((gpr().prop_filter("rsp is no index", |&reg| reg != RSP), 0u8..4));
    let plain =
        (prop::option::weighted(0.85, gpr()), index, number()).prop_map(|(base, index, disp)| {
            Rm::Mem {
                base,
                index: index.map(|index| index.0),
                shift: index.map_or(0, |index| index.1),
                disp,
            }
        });
    let relative = target().prop_map(|address| Rm::Rip(Destination::Absolute(address)));
    prop_oneof![6 => plain, 1 => relative]
}

fn int_rm() -> impl Strategy<Value = Rm> {
    prop_oneof![gpr().prop_map(Rm::Reg), memory()]
}

fn float_rm() -> impl Strategy<Value = Rm> {
    prop_oneof![float_reg().prop_map(Rm::Reg), memory()]
}

fn by_precision(ty: Type, single: Mnemonic, double: Mnemonic) -> Mnemonic {
    if ty.bits() == 32 { single } else { double }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn integer_copies_and_loads(ty in int_type(), to in gpr(), from in int_rm()) {
        let size = bytes(ty);
        check(|a| a.copy(ty, to, from), Mov, &[sized(to, size), sized(from, size)]);
        // Writing the low half clears the high half, so an unsigned load is always narrow.
        for (item, mnemonic, to_size) in [
            (Item::I8, Movsx, size),
            (Item::U8, Movzx, 4),
            (Item::I16, Movsx, size),
            (Item::U16, Movzx, 4),
            (Item::I32, if size == 8 { Movsxd } else { Mov }, size),
            (Item::U32, Mov, 4),
            (Item::I64, Mov, 8),
            (Item::Ref, Mov, 8),
        ] {
            check(
                |a| a.load(item, ty, to, from),
                mnemonic,
                &[sized(to, to_size), sized(from, item.size())],
            );
        }
    }

    #[test]
    fn float_copies(
        ty in float_type(),
        to in float_reg(),
        other in float_reg(),
        int in gpr(),
        place in memory(),
    ) {
        let size = bytes(ty);
        let across = by_precision(ty, Movd, Movq);
        let scalar = by_precision(ty, Movss, Movsd);
        check(|a| a.copy(ty, to, other.into()), Movaps, &[sized(to, size), sized(other, size)]);
        check(|a| a.copy(ty, to, int.into()), across, &[sized(to, size), sized(int, size)]);
        check(|a| a.copy(ty, int, other.into()), across, &[sized(int, size), sized(other, size)]);
        check(|a| a.copy(ty, to, place), scalar, &[sized(to, size), sized(place, size)]);
        check(
            |a| a.load(Item::holding(ty), ty, to, place),
            scalar,
            &[sized(to, size), sized(place, size)],
        );
        check(|a| a.store(size, place, other), scalar, &[sized(place, size), sized(other, size)]);
    }

    #[test]
    fn stores(to in memory(), from in gpr(), value in number()) {
        for size in [1, 2, 4, 8] {
            check(|a| a.store(size, to, from), Mov, &[sized(to, size), sized(from, size)]);
            check(
                |a| a.store_immediate(size, to, value),
                Mov,
                &[sized(to, size), immediate(value, size)],
            );
        }
    }

    #[test]
    fn constants_take_the_shortest_move(to in gpr(), small in number(), any_bits in any::<u64>()) {
        for bits in [small as u64, u64::from(small as u32), any_bits, 1 << 32, !(1 << 31)] {
            let (size, length) = match (u32::try_from(bits), i32::try_from(bits as i64)) {
                (Ok(_), _) => (4, 5 + usize::from(to.number() >= 8)),
                (_, Ok(_)) => (8, 7),
                _ => (8, 10),
            };
            assert_eq!(
                check(|a| a.constant(to, bits), Mov, &[sized(to, size), Seen::Imm(bits)]),
                length
            );
        }
    }

    #[test]
    fn arithmetic(
        ty in int_type(),
        reg in gpr(),
        rm in int_rm(),
        place in memory(),
        value in number(),
    ) {
        let size = bytes(ty);
        let seen_reg = sized(reg, size);
        let seen_rm = sized(rm, size);
        let seen_value = immediate(value, size);
        let alus = [
            (Alu::Add, Add),
            (Alu::Or, Or),
            (Alu::And, And),
            (Alu::Sub, Sub),
            (Alu::Xor, Xor),
            (Alu::Cmp, Cmp),
        ];
        for (alu, mnemonic) in alus {
            let plain = check(|a| a.alu(alu, ty, RAX, rm), mnemonic, &[sized(RAX, size), seen_rm]);
            check(|a| a.alu(alu, ty, reg, rm), mnemonic, &[seen_reg, seen_rm]);
            let length =
                check(|a| a.alu_immediate(alu, ty, rm, value), mnemonic, &[seen_rm, seen_value]);
            assert_eq!(length - plain, if i8::try_from(value).is_ok() { 1 } else { 4 });
        }
        check(|a| a.lea(ty, reg, place), Lea, &[seen_reg, sized(place, 0)]);
        check(|a| a.test(ty, rm, reg), Test, &[seen_rm, seen_reg]);
        check(|a| a.test_immediate(ty, rm, value), Test, &[seen_rm, seen_value]);
        check(|a| a.test_byte(place, value as u8), Test, &[sized(place, 1), immediate(value, 1)]);
        check(|a| a.imul(ty, reg, rm), Imul, &[seen_reg, seen_rm]);
        check(|a| a.imul_immediate(ty, reg, rm, value), Imul, &[seen_reg, seen_rm, seen_value]);
        let unaries = [Unary::Not, Unary::Neg, Unary::Mul, Unary::Imul, Unary::Div, Unary::Idiv];
        for (unary, mnemonic) in unaries.into_iter().zip([Not, Neg, Mul, Imul, Div, Idiv]) {
            check(|a| a.unary(unary, ty, rm), mnemonic, &[seen_rm]);
        }
    }

    #[test]
    fn shifts(ty in int_type(), reg in gpr(), value in int_rm(), by in gpr(), count in 0u8..64) {
        let size = bytes(ty);
        for (shift, plain, free) in
            [(Shift::Shl, Shl, Shlx), (Shift::Shr, Shr, Shrx), (Shift::Sar, Sar, Sarx)]
        {
            check(
                |a| a.shift(shift, ty, reg, Some(count)),
                plain,
                &[sized(reg, size), immediate(count, 1)],
            );
            check(|a| a.shift(shift, ty, reg, None), plain, &[sized(reg, size), sized(RCX, 1)]);
            let expected = [sized(reg, size), sized(value, size), sized(by, size)];
            check(|a| a.shift_free(shift, ty, reg, value, by), free, &expected);
        }
    }

    #[test]
    fn conditions(ty in int_type(), to in gpr(), from in int_rm(), address in target()) {
        for (cond, [jump, set, cmov]) in CONDITIONS {
            check(|a| a.set(cond, to), set, &[sized(to, 1)]);
            check(
                |a| a.move_if(cond, ty, to, from),
                cmov,
                &[sized(to, bytes(ty)), sized(from, bytes(ty))],
            );
            assert_eq!(
                check(
                    |a| a.jump_far(Some(cond), Destination::Absolute(address)),
                    jump,
                    &[Seen::Branch(address)]
                ),
                6
            );
        }
    }

    #[test]
    fn float_arithmetic(
        ty in float_type(),
        to in float_reg(),
        from in float_rm(),
        int in gpr(),
        int_from in int_rm(),
    ) {
        let size = bytes(ty);
        let other = if ty == Type::F64 { Type::F32 } else { Type::F64 };
        let both = [sized(to, size), sized(from, size)];
        for (sse, single, double) in [
            (Sse::Sqrt, Sqrtss, Sqrtsd),
            (Sse::Add, Addss, Addsd),
            (Sse::Sub, Subss, Subsd),
            (Sse::Mul, Mulss, Mulsd),
            (Sse::Div, Divss, Divsd),
            (Sse::Min, Minss, Minsd),
            (Sse::Max, Maxss, Maxsd),
        ] {
            check(|a| a.sse(sse, ty, to, from), by_precision(ty, single, double), &both);
        }
        check(|a| a.sse(Sse::And, ty, to, from), Andps, &[sized(to, 16), sized(from, 16)]);
        check(|a| a.sse(Sse::Or, ty, to, from), Orps, &[sized(to, 16), sized(from, 16)]);
        check(|a| a.sse(Sse::Xor, ty, to, from), Xorps, &[sized(to, 16), sized(from, 16)]);
        let truncate = by_precision(ty, Cvttss2si, Cvttsd2si);
        let widen = by_precision(ty, Cvtsi2ss, Cvtsi2sd);
        for int_type in [Type::I32, Type::I64] {
            let expected = [sized(int, bytes(int_type)), sized(from, size)];
            check(|a| a.convert(int_type, ty, int, from), truncate, &expected);
            let expected = [sized(to, size), sized(int_from, bytes(int_type))];
            check(|a| a.convert(ty, int_type, to, int_from), widen, &expected);
        }
        check(|a| a.ucomis(ty, to, from), by_precision(ty, Ucomiss, Ucomisd), &both);
        check(|a| a.convert(other, ty, to, from), by_precision(ty, Cvtss2sd, Cvtsd2ss), &both);
    }

    #[test]
    fn roundings(ty in float_type(), to in float_reg(), from in float_reg()) {
        let modes = [Rounding::Nearest, Rounding::Floor, Rounding::Ceil, Rounding::Trunc];
        for (rounding, mode) in modes.into_iter().zip(8..) {
            let expected = [sized(to, 16), sized(from, 16), Seen::Imm(mode)];
            let mnemonic = by_precision(ty, Roundss, Roundsd);
            check(|a| a.round(rounding, ty, to, from), mnemonic, &expected);
        }
    }

    #[test]
    fn bit_counts(ty in int_type(), to in gpr(), from in int_rm()) {
        let both = [sized(to, bytes(ty)), sized(from, bytes(ty))];
        check(|a| a.count_bits(Count::Popcnt, ty, to, from), Popcnt, &both);
        check(|a| a.count_bits(Count::Tzcnt, ty, to, from), Tzcnt, &both);
        check(|a| a.count_bits(Count::Lzcnt, ty, to, from), Lzcnt, &both);
        check(|a| a.bit_scan(true, ty, to, from), Bsr, &both);
        check(|a| a.bit_scan(false, ty, to, from), Bsf, &both);
        check(|a| a.byte_swap(ty, to), Bswap, &both[..1]);
    }

    #[test]
    fn rotates_and_double_shifts(ty in int_type(), reg in gpr(), fill in gpr(), by in 0u8..64) {
        let [seen, seen_fill] = [reg, fill].map(|reg| sized(reg, bytes(ty)));
        for (count, seen_count) in [(Some(by), immediate(by, 1)), (None, sized(RCX, 1))] {
            check(|a| a.shift(Shift::Rol, ty, reg, count), Rol, &[seen, seen_count]);
            check(|a| a.shift(Shift::Ror, ty, reg, count), Ror, &[seen, seen_count]);
            let expected = [seen, seen_fill, seen_count];
            check(|a| a.double_shift(true, ty, reg, fill, count), Shld, &expected);
            check(|a| a.double_shift(false, ty, reg, fill, count), Shrd, &expected);
        }
    }

    #[test]
    fn atomics(ty in int_type(), place in memory(), reg in gpr()) {
        let both = vec![sized(place, bytes(ty)), sized(reg, bytes(ty))];
        check(|a| a.exchange(ty, place, reg), Xchg, &both);
        let locked = decode(|a| {
            a.locked_exchange_and_add(ty, place, reg);
            a.locked_compare_exchange(ty, place, reg);
            for alu in [Alu::Add, Alu::Sub, Alu::And, Alu::Or, Alu::Xor] {
                a.locked_alu(alu, ty, place, reg);
            }
        });
        let mnemonics: Vec<Mnemonic> = locked.iter().map(Instruction::mnemonic).collect();
        assert_eq!(mnemonics, [Xadd, Cmpxchg, Add, Sub, And, Or, Xor]);
        for decoded in &locked {
            assert!(decoded.has_lock_prefix());
            assert_eq!(operands(decoded), both);
        }
    }

    #[test]
    fn calls_and_the_stack(reg in gpr(), rm in int_rm(), address in target()) {
        check(|a| a.push(reg), Push, &[sized(reg, 8)]);
        check(|a| a.pop(reg), Pop, &[sized(reg, 8)]);
        check(|a| a.call_indirect(rm), Call, &[sized(rm, 8)]);
        check(|a| a.jump_indirect(rm), Jmp, &[sized(rm, 8)]);
        assert_eq!(
            check(|a| a.call(Destination::Absolute(address)), Call, &[Seen::Branch(address)]),
            5
        );
        assert_eq!(
            check(
                |a| a.jump_far(None, Destination::Absolute(address)),
                Jmp,
                &[Seen::Branch(address)]
            ),
            5
        );
    }

    /// One jump that grows can push others out of reach.
    #[test]
    fn crossing_jumps_all_land(
        jumps in prop::collection::vec((0usize..70, 0usize..12, any::<bool>()), 12),
    ) {
        let decoded = decode(|a| {
            let labels: Vec<_> = jumps.iter().map(|_| a.new_label()).collect();
            for (&label, &(gap, to, conditional)) in labels.iter().zip(&jumps) {
                a.bind(label);
                a.jump(conditional.then_some(Cond::L), labels[to]);
                a.put(&vec![0x90; gap]);
            }
        });
        let found: Vec<_> = decoded.iter().filter(|decoded| decoded.mnemonic() != Nop).collect();
        assert_eq!(found.len(), jumps.len());
        for (jump, &(_, to, conditional)) in found.iter().zip(&jumps) {
            assert_eq!(jump.mnemonic(), if conditional { Jl } else { Jmp });
            assert_eq!(jump.near_branch_target(), found[to].ip());
        }
    }
}

#[test]
fn every_addressing_form_has_its_shortest_length() {
    let registers = || (0..16).map(|number| Some(Reg(number))).chain([None]);
    for (base, index) in registers().flat_map(|base| registers().map(move |index| (base, index))) {
        for (shift, disp) in (0..4).flat_map(|shift| EDGES.map(|disp| (shift, disp))) {
            if index == Some(RSP) || (index.is_none() && shift != 0) {
                continue;
            }
            let low = base.map(|base| base.number() % 8);
            let sib = usize::from(index.is_some() || matches!(low, None | Some(4)));
            let disp_size = match (low, disp) {
                (Some(low), 0) if low != 5 => 0,
                (Some(_), -128..=127) => 1,
                _ => 4,
            };
            let place = Rm::Mem { base, index, shift, disp };
            let length =
                check(|a| a.copy(Type::I64, RAX, place), Mov, &[sized(RAX, 8), sized(place, 8)]);
            assert_eq!(length, 3 + sib + disp_size, "{place:?}");
        }
    }
}

#[test]
fn instructions_without_operands() {
    check(|a| a.extend_dividend(Type::I32), Cdq, &[]);
    check(|a| a.extend_dividend(Type::I64), Cqo, &[]);
    check(Assembler::ret, Ret, &[]);
    assert_eq!(
        decode(Assembler::leave_and_return).iter().map(Instruction::mnemonic).collect::<Vec<_>>(),
        [Leave, Ret]
    );
    let copy = decode(Assembler::copy_bytes);
    assert_eq!((copy.len(), copy[0].mnemonic(), copy[0].has_rep_prefix()), (1, Movsb, true));
}

#[test]
fn a_jump_is_short_exactly_while_it_reaches() {
    let conditional = CONDITIONS.map(|(cond, [mnemonic, ..])| (Some(cond), mnemonic, 6));
    for (code, mnemonic, long) in conditional.into_iter().chain([(None, Jmp, 5)]) {
        for gap in 120..135 {
            let forwards = decode(|a| {
                let label = a.new_label();
                a.jump(code, label);
                a.put(&vec![0x90; gap]);
                a.bind(label);
                a.ret();
            });
            let jump = forwards[0];
            let end = forwards[gap + 1].ip();
            let length = if gap <= 127 { 2 } else { long };
            assert_eq!(
                (jump.mnemonic(), jump.near_branch_target(), jump.len()),
                (mnemonic, end, length)
            );

            let jump = decode(|a| {
                let label = a.here();
                a.put(&vec![0x90; gap]);
                a.jump(code, label);
            })[gap];
            let length = if gap + 2 <= 128 { 2 } else { long };
            assert_eq!(
                (jump.mnemonic(), jump.near_branch_target(), jump.len()),
                (mnemonic, ORIGIN, length)
            );
        }
    }
}

#[test]
fn a_rip_relative_label_allows_for_the_immediate_and_for_growth() {
    let decoded = decode(|a| {
        let data = a.new_label();
        a.alu_immediate(Alu::Cmp, Type::I64, Rm::Rip(Destination::Label(data)), 1000);
        a.jump(Some(Cond::E), data);
        a.put(&[0x90; 200]);
        a.bind(data);
        a.ret();
    });
    assert_eq!((decoded[0].memory_displacement64(), decoded[1].len()), (decoded[202].ip(), 6));
}
