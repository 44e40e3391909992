//! The types and the text of version 2: what is refused and where, and what survives printing.

use sidexit_ir::case::{Case, Step};
use sidexit_ir::{
    Builder, Const, Descr, Edge, Effect, ExitId, Literal, LoopId, Op, Opcode, Operand, Promises,
    Rule, Signature, Takes, Type, Unit,
};

const HEADER: &str = "buffer b 64\nloop u [v0: i8, v1: i16x4, i2, v3: f32x4, p4, v5: i128]\n";

fn types(names: &str) -> Vec<Type> {
    names.split(' ').map(|name| Type::named(name).unwrap()).collect()
}

/// `line` must be refused where it has a `^`.
#[track_caller]
fn refuses(line: &str, why: &str) {
    let text = format!("{HEADER}{}\nfinish()", line.replace('^', ""));
    let error = Case::parse(&text).unwrap_err();
    assert!(error.cause.contains(why), "{line}: {error}");
    let before = &line[..line.find('^').unwrap()];
    let column = before.rsplit('\n').next().unwrap().len() + 1;
    assert_eq!(error.line as usize, 3 + before.matches('\n').count(), "{line}: {error}");
    assert_eq!(error.column as usize, column, "{line}: {error}");
}

#[test]
fn an_unknown_name_comes_with_the_nearest_known_one() {
    for (line, meant) in [
        ("i9 = ^int_ad(i2, 1)", "int_add"),
        ("i9 = ^int_mlu(i2, 1)", "int_mul"),
        ("i9 = ^INT_XOR(i2, 1)", "int_xor"),
        ("i9 = ^sub(i2, 1)", "int_sub"),
        ("^gaurd_ture(i2) []", "guard_true"),
        ("finish()\n^rnu u()", "run"),
        ("finish()\ninvalidate u\n^brigde g []", "bridge"),
        ("call(^@wiegh)", "@weigh"),
        ("finish()\nrun ^uu()", "u"),
    ] {
        refuses(line, &format!("; did you mean `{meant}`?"));
    }
    let far = Case::parse("[i0]\ni1 = frobnicate(i0)\nfinish()").unwrap_err();
    assert_eq!(far.cause, "no op is named `frobnicate`");
}

#[test]
fn a_wrong_width_is_refused() {
    refuses("v9: ^i0 = int_trunc(i2)", "is no type");
    refuses("v9: ^i129 = int_zext(i2)", "is no type");
    refuses("v9: ^f16 = int_to_float(i2)", "is no type");
    refuses("v9: ^ref = same_as(p4)", "is no type");
    refuses("^v9 = int_neg(v0)", "needs its type");
    refuses("^i9: i8 = int_neg(v0)", "only a value with the letter v");
    refuses("v9: i8 = int_neg(^v8)", "v8 is not defined");
    refuses("^v0: i16 = int_zext(v0)", "defined twice");
    refuses("v9: i8 = int_add(v0, ^i2)", "int_add needs an i8");
    refuses("^v9: i9 = int_add(v0, v0)", "int_add needs an i8");
    refuses("^v9: i8 = int_trunc(v0)", "narrower");
    refuses("^v9: i7 = int_sext(v0)", "wider");
    refuses("v9: i8 = int_bswap(^v0)", "a multiple of 16 bits");
    refuses("^v9: i1 = int_compare(v0, v0)", "at least 2 bits");
    refuses("^v9: i9 = bitcast(v0)", "as many bits");
    refuses("i9 = bitcast(^p4)", "needs numbers");
    refuses("v9: i8 = int_signext(^v0, 1)", "needs an integer (i)");
    refuses("^v9: i128 = atomic_add(@b, 0, v5)", "an i8, i16, i32 or i64");
    refuses("^v9: i12 = raw_load(@b, 0, descr=i12)", "whole bytes");
    refuses("^w9 = raw_load(@b, 0, descr=i16)", "raw_load needs an integer (i)");
    refuses("^i9 = raw_load(@b, 0, descr=i24)", "raw_load needs an i24");
    refuses("raw_store(@b, 0, ^v0, descr=i16)", "raw_store needs an integer (i)");
    refuses("v9: f32x4 = float_add(^v1, v1)", "a float or a vector of them");
}

#[test]
fn a_wrong_lane_count_is_refused() {
    for ty in ["i8x1", "i8x3", "i1x64", "i16x32", "f64x8"] {
        refuses(&format!("v9: ^{ty} = vec_splat(v0)"), "is no type");
    }
    refuses("v9: i16x4 = int_add(v1, ^<1, 2>)", "the 4 lanes of an i16x4");
    refuses("^v9: i1x2 = int_lt(v1, v1)", "as many lanes");
    refuses("^i9 = int_lt(v1, v1)", "as many lanes");
    refuses("^v9: i32x2 = int_sext(v1)", "as many lanes");
    refuses("v9: i8 = select(^v1, v0, v0)", "as many lanes");
    refuses("^v9: i16x2 = vec_shuffle(v1, v1, <0, 1, 2>)", "2 lanes, for 3 positions");
    refuses("v9: i16x2 = vec_shuffle(v1, v1, <0, ^8>)", "past the 8 lanes");
    refuses("v9: i16x2 = vec_shuffle(v1, v1, <0, ^-1>)", "expected a position");
    refuses("v9: i16x2 = vec_shuffle(v1, ^v1)", "expected `<`");
    refuses("v9: i8 = vec_get(^v0, 0)", "needs a vector");
    refuses("s9 = vec_reduce_add(^v3)", "a vector of integers");
    refuses("guard_true(^v1) []", "a scalar integer");
    refuses("guard_value(^v1, 0) []", "a scalar integer");
}

#[test]
fn a_wrong_constant_is_refused() {
    refuses("v9: i8 = int_add(v0, ^256)", "does not fit 8 bits");
    refuses("v9: i8 = int_add(v0, ^-129)", "does not fit 8 bits");
    refuses("v9: i1 = int_neg(^2)", "does not fit 1 bit");
    refuses("v9: i128 = int_neg(^0x100000000000000000000000000000000)", "does not fit 128 bits");
    refuses("v9: i16x4 = int_add(v1, <1, 2, ^65536, 4>)", "does not fit 16 bits");
    refuses("v9: i16x4 = int_add(v1, <1, ^2.5, 3, 4>)", "stands where an i16 is needed");
    refuses("v9: i16x4 = int_add(v1, <1, ^v0, 3, 4>)", "neither a value nor a constant");
    refuses("v9: i16x4 = int_add(v1, ^<1, 2, 3, 4)", "lacks its `>`");
    refuses("v9: i8 = int_add(v0, ^<1, 2>)", "stands where an i8 is needed");
    refuses("guard_true(v0) [^<1, 2>]", "needs its type");
    refuses("guard_true(v0) [5_^i200]", "is no type");
    refuses("f9 = bitcast(^5)", "needs its type");
    refuses("switch v0 [^256: a()] default a()\nblock a()", "does not fit 8 bits");
    refuses("switch v5 [^0x8000000000000000: a()] default a()\nblock a()", "64 signed bits");
    refuses("finish(v0, descr=e)\nrun u(0, ^<1, 2>, 0, 0, null, 0)", "the 4 lanes");
    refuses("finish(v0, descr=e)\nrun u(0, 0, 0, 0, null, 0) => e [^256]", "does not fit 8 bits");
}

#[test]
fn a_wrong_promise_is_refused() {
    refuses("v9: i8 = int_add(v0, v0, assume=^exact)", "it takes nsw, nuw");
    refuses("v9: i8 = int_add(v0, v0, assume=nsw+^fast)", "takes no promise `fast`");
    refuses("v9: i8 = int_add(v0, v0, assume=nsw+^nsw)", "given twice");
    refuses("v9: i8 = int_add(v0, v0, assume=^)", "expected a promise");
    refuses("v9: i8 = int_mod(v0, v0, assume=^exact)", "it takes in_range");
    refuses("v9: i8 = int_rotl(v0, v0, assume=^in_range)", "it takes none");
    refuses("i9 = int_add_ovf(i2, 1, assume=^nsw)\nguard_overflow() []", "it takes none");
}

#[test]
fn nothing_wide_enters_a_call_or_the_heap() {
    refuses("call(@weigh, ^v0)", "a call takes and gives");
    refuses("^v9: i8 = call(@weigh)", "a call takes and gives");
    refuses("cond_call(^v0, @collect)", "a call takes and gives");
    refuses("call_assembler(^v0, v1, i2, v3, p4, v5, descr=u)", "a call takes and gives");
    refuses("setarrayitem_gc(p4, 0, ^v0, descr=i8)", "needs an integer (i)");
    refuses("^w9 = gc_load_indexed(p4, 0, 1, 0, descr=i32)", "needs an integer (i)");
    refuses("finish()\nfunction f\n^answers f [5_i8]\nloop g []", "an answer is");
}

fn case_of(unit: Unit) -> Case {
    let mut case = Case::default();
    case.steps.push(Step::Loop { id: LoopId(0), unit });
    case
}

/// One op, whose operand k is a constant if bit k of `constants` is set.
fn unit_with(signature: Signature, constants: u32) -> Unit {
    let mut builder = Builder::new();
    let mut args: Vec<Operand> = Vec::new();
    for (position, &ty) in signature.operands().iter().enumerate() {
        args.push(match ty {
            _ if constants >> position & 1 == 0 => builder.input(ty).into(),
            Type::Ref => Const::NULL.into(),
            _ if position == 1 => Literal::splat(ty, 2).into(),
            _ => Literal::from_lanes(ty, [u128::MAX, 1]).into(),
        });
    }
    let last = signature.types().last().unwrap();
    let descr = match signature.opcode.info().rule {
        Rule::Shuffle => Descr::Positions(vec![3; last.lanes() as usize]),
        Rule::Raw => Descr::raw(last),
        _ => Descr::None,
    };
    let result = signature.result.map(|ty| builder.unit_mut().new_value(ty));
    let promises = if constants == 1 { signature.opcode.info().promises } else { Promises::NONE };
    builder.push(Op::new(signature.opcode, result, &args, descr).assuming(promises));
    builder.finish(ExitId(0), &args);
    builder.build()
}

#[test]
fn every_signature_survives_printing_with_constants_in_any_place() {
    let palette = types("i1 i8 i16 i32 i64 i128 f32 f64 ref i1x2 i16x2 i64x2 f32x2 f64x2 i16x4");
    for &opcode in Opcode::ALL {
        let info = opcode.info();
        let stands_alone = info.effect == Effect::Pure && info.takes != Takes::Call;
        if info.rule == Rule::Fixed
            || !(stands_alone || matches!(info.rule, Rule::Raw | Rule::Atomic))
        {
            continue;
        }
        let signatures = opcode.signatures(&palette);
        assert!(!signatures.is_empty(), "{}", opcode.name());
        for signature in signatures {
            for constants in 0..1 << signature.operands().len() {
                let case = case_of(unit_with(signature, constants));
                let text = case.to_string();
                assert_eq!(Case::parse(&text).as_ref(), Ok(&case), "{text}");
                assert_eq!(text.starts_with("version 1"), case.is_version_1(), "{text}");
            }
        }
    }
}

#[test]
fn the_list_of_signatures_leaves_none_out() {
    let palette = types("i8 i16 i64 f32 f64 ref i8x2 i16x2 f32x2 f64x2");
    for &opcode in Opcode::ALL.iter().filter(|opcode| opcode.info().rule != Rule::Fixed) {
        let count = opcode.info().args.len();
        let slots = count + usize::from(opcode.info().result.is_some());
        let mut valid = Vec::new();
        for mut digits in 0..palette.len().pow(slots.min(4) as u32) {
            // Only `atomic_cas` has a fifth slot, and its first is always an `i`.
            let mut chosen = vec![Type::I64; slots];
            for slot in chosen.iter_mut().rev().take(4) {
                *slot = palette[digits % palette.len()];
                digits /= palette.len();
            }
            let signature = Signature::new(opcode, &chosen[..count], chosen.get(count).copied());
            valid.extend(signature.is_valid().then_some(signature));
        }
        valid.sort();
        assert_eq!(opcode.signatures(&palette), valid);
    }
}

#[test]
fn a_new_form_of_an_old_op_is_of_version_2() {
    let version = |line: &str| {
        let case = Case::parse(&format!("buffer b 8\n[i0]\n{line}\nfinish()")).unwrap();
        let text = case.to_string();
        assert_eq!(Case::parse(&text).unwrap().to_string(), text);
        (case.is_version_1(), text.lines().next().unwrap().to_string())
    };
    for line in ["i1 = int_lt(i0, 1)", "i1 = raw_load(@b, 0, descr=u64)", "w1 = int_trunc(5)"] {
        assert_eq!(version(line), (true, "version 1".into()), "{line}");
    }
    for line in [
        "w1 = int_lt(i0, 1)",
        "w1 = raw_load(@b, 0, descr=i32)",
        "raw_store(@b, 0, 5_w, descr=u32)",
        "i1 = int_add(i0, 1, assume=nsw)",
        "i1 = int_min(i0, 1)",
        "guard_true(i0) [5_i8]",
        "branch 1_i1 ? a() : a()\nblock a()",
    ] {
        assert_eq!(version(line), (false, "version 2".into()), "{line}");
    }
    assert_eq!(version("v0: i64 = int_neg(i0)"), (true, "version 2".into()));
}

#[test]
fn the_check_refuses_what_no_text_can_say() {
    let cause = |opcode: Opcode, args: &[Operand], descr: Descr, promises: Promises| {
        let mut builder = Builder::new();
        builder.push(Op::new(opcode, None, args, descr).assuming(promises));
        builder.finish(ExitId(0), &[]);
        case_of(builder.build()).validate().unwrap_err().cause
    };
    let spill = |arg: Operand| cause(Opcode::ForceSpill, &[arg], Descr::None, Promises::NONE);
    assert!(spill(Operand::Const(Const::new(Type::I8, 1))).contains("must be an Operand::Wide"));
    assert!(spill(Operand::Wide(Literal::zero(Type::I64))).contains("must have a wide type"));
    let zeros = [Operand::from(0); 3];
    let promised = cause(Opcode::ForceSpill, &zeros[..1], Descr::None, Promises::NSW);
    assert!(promised.contains("takes no promise nsw"));
    let exact = cause(Opcode::RawStore, &zeros, Descr::Exact(Type::I64), Promises::NONE);
    assert!(exact.contains("has an item for its descr"));

    let mut builder = Builder::new();
    let block = builder.new_block();
    let mut keyed = Edge::new(block, []);
    keyed.key = Some(128);
    let edges = Descr::Edges(vec![keyed, Edge::new(block, [])]);
    builder.effect(Opcode::Switch, &[Literal::zero(Type::I8).into()], edges);
    builder.block(block, &[]);
    builder.finish(ExitId(0), &[]);
    assert_eq!(case_of(builder.build()).validate().unwrap_err().cause, "a key does not fit 8 bits");
}
