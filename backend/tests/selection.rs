//! What instruction selection chooses, seen through `Stream`.
//!
//! `INSTA_UPDATE=always cargo test --release -p sidexit-backend --test selection` rewrites the
//! snapshots.

use sidexit_backend::case::{Case, Step};
use sidexit_backend::ir::{Const, Layouts, Opcode, Type, Unit};
use sidexit_backend::mir::{Location, Operand, Policy, Role, VReg};
use sidexit_backend::{Instruction, Optimization, Options, Stream, Target};

struct Selected {
    unit: Unit,
    stream: Stream,
}

fn select_with(text: &str, change: impl FnOnce(&mut Options)) -> Selected {
    let mut case = Case::parse(text).unwrap_or_else(|error| panic!("{error} in\n{text}"));
    change(&mut case.settings.options);
    let mut layouts = Layouts::default();
    for step in &case.steps {
        if let Step::Struct { parent, fields, .. } = step {
            layouts.declare(*parent, fields).unwrap();
        }
    }
    let unit = case.units().next().unwrap().1.clone();
    Selected { stream: Stream::select(&unit, &layouts, &case.settings.options).unwrap(), unit }
}

fn select(text: &str) -> Selected {
    select_with(text, |_| {})
}

impl Selected {
    /// The virtual register of the value that the text calls `name`.
    fn vreg(&self, name: &str) -> Option<VReg> {
        let mut values =
            self.unit.inputs.iter().copied().chain(self.unit.ops.iter().flat_map(|op| op.defs()));
        self.stream.vreg(values.find(|&value| self.unit.value_name(value) == name).unwrap())
    }

    fn instruction(&self, name: &str) -> &Instruction {
        let found = self.stream.instructions().iter().find(|instruction| instruction.name == name);
        found.unwrap_or_else(|| panic!("no {name} in\n{}", self.stream))
    }

    fn constants(&self, operands: &[Operand]) -> Vec<Option<Const>> {
        operands.iter().map(|operand| self.stream.constant(operand.vreg)).collect()
    }
}

fn fixed(name: &str) -> Policy {
    Policy::Fixed(Location::Reg(
        Target::X86_64
            .registers()
            .iter()
            .copied()
            .find(|&reg| Target::X86_64.register_name(reg) == name)
            .unwrap(),
    ))
}

fn policies(operands: &[Operand]) -> Vec<Policy> {
    operands.iter().map(|operand| operand.policy).collect()
}

#[test]
fn a_parameter_is_loaded_and_returned() {
    let code = select("[w0]\nfinish(w0)");
    assert_eq!(code.stream.names(), ["load.u32", "return"]);
    let load = code.instruction("load.u32");
    let ret = code.instruction("return");
    assert_eq!([Some(load.outputs[0].vreg), Some(ret.inputs[0].vreg)], [code.vreg("w0"); 2]);
    assert_eq!(policies(&ret.inputs), [fixed("rax")]);
}

#[test]
fn returning_zero_takes_one_instruction() {
    let code = select("[]\nfinish(0_w)");
    assert_eq!(code.stream.names(), ["return"]);
    assert_eq!(
        code.constants(&code.instruction("return").inputs),
        [Some(Const::new(Type::I32, 0))]
    );
}

#[test]
fn a_single_precision_constant_keeps_its_bits() {
    let code = select("[]\nfinish(4.2_s)");
    let inputs = code
        .stream
        .instructions()
        .iter()
        .flat_map(|instruction| code.constants(&instruction.inputs));
    assert_eq!(
        inputs.flatten().map(|constant| constant.bits).collect::<Vec<_>>(),
        [u64::from(4.2f32.to_bits())]
    );
    assert_eq!(code.stream.names().last(), Some(&"return"));
}

#[test]
fn float_to_word32_is_one_instruction() {
    let code = select("[f0]\nw1 = float_to_word32(f0)\nfinish(w1)");
    assert_eq!(code.stream.names(), ["load.f64", "to_word32", "return"]);
    let Instruction { inputs, outputs, .. } = code.instruction("to_word32");
    assert_eq!((inputs.len(), outputs.len()), (1, 1));
    assert_eq!([Some(inputs[0].vreg), Some(outputs[0].vreg)], [code.vreg("f0"), code.vreg("w1")]);
}

#[test]
fn floats_and_references_are_marked_through_block_parameters() {
    for ty in Type::ALL {
        let text = "[i9, T0, T1]\nbranch i9 ? a() : b()\nblock a()\ngoto c(T0)\nblock b()\n\
                    goto c(T1)\n\
                    block c(T2)\nfinish(T2)";
        let code = select(&text.replace('T', &ty.letter().to_string()));
        for number in 0..3 {
            let vreg = code.vreg(&format!("{}{number}", ty.letter())).unwrap();
            assert_eq!(
                (code.stream.is_float(vreg), code.stream.is_reference(vreg)),
                (ty.is_float(), ty == Type::Ref)
            );
        }
    }
}

#[test]
fn finish_region_renames_its_operand() {
    let code = select("[p0]\nbegin_region()\np1 = finish_region(p0)\nfinish(p1)");
    assert_eq!(code.stream.names(), ["load.ref", "return"]);
    let returned = code.instruction("return").inputs[0].vreg;
    assert_eq!([code.vreg("p0"), code.vreg("p1")], [Some(returned); 2]);
    assert!(code.stream.is_reference(returned));
}

#[test]
fn a_region_around_a_load_costs_no_instruction() {
    let shape = |text| -> Vec<_> {
        let code = select(text);
        code.stream
            .instructions()
            .iter()
            .map(|inst| (inst.name.clone(), inst.inputs.len(), inst.outputs.len()))
            .collect()
    };
    let plain = shape("[i0]\ni1 = raw_load(i0, 0, descr=i32)\nfinish(i1)");
    assert_eq!(plain.len(), 3);
    assert_eq!(
        shape(
            "[i0]\nbegin_region()\ni1 = raw_load(i0, 0, descr=i32)\ni2 = finish_region(i1)\n\
             finish(i2)"
        ),
        plain
    );
}

#[test]
fn a_call_carries_the_exit_of_its_guard() {
    let code = select(
        "[p0, i1]\ni2 = call_may_force(@weigh, p0, i1)\nguard_not_forced() [p0, None, i2]\n\
         finish(i2)",
    );
    assert_eq!(code.stream.names()[2..], ["call", "cmp.w", "exit.ne", "return"]);
    let call = code.instruction("call");
    assert_eq!(call.exit.as_ref(), code.unit.ops[1].exit.as_deref());
    // The callee can read only the frame, and the result is not made yet.
    let state: Vec<VReg> = call.state.iter().map(|operand| operand.vreg).collect();
    assert_eq!(state, [code.vreg("p0").unwrap(), VReg::HOLE, VReg::HOLE]);
    assert_eq!((call.state[0].policy, call.state[0].role), (Policy::Slot, Role::LateUse));
    assert_eq!(select("[i0]\ncall(@weigh, i0)\nfinish()").instruction("call").exit, None);
}

#[test]
fn a_lazy_exit_keeps_its_frame_state() {
    let code = select(
        "[p0, p1]\ncall_may_force(@weigh, p0, p1)\nguard_not_forced() [f@42: 43, 0.5, null]\n\
         finish()",
    );
    let call = code.instruction("call");
    assert_eq!(
        call.inputs.iter().map(|input| Some(input.vreg)).collect::<Vec<_>>(),
        [code.vreg("p0"), code.vreg("p1")]
    );
    let frames = &call.exit.as_ref().unwrap().frames;
    assert_eq!((frames.len(), frames[0].pc, frames[0].len), (1, 42, 3));
    assert_eq!(
        code.constants(&call.state),
        [Some(43i64.into()), Some(0.5f64.into()), Some(Const::NULL)]
    );
}

#[test]
fn nested_frame_states_are_flat_and_outermost_first() {
    let code = select(
        "[p0]\ncall_may_force(@weigh, p0)\n\
         guard_not_forced() [outer@62: 63, 64, p0 | inner@42: 0.25, 44]\nfinish()",
    );
    let call = code.instruction("call");
    let frames = call
        .exit
        .iter()
        .flat_map(|exit| &exit.frames)
        .map(|frame| (&frame.function[..], frame.pc, frame.len));
    assert_eq!(frames.collect::<Vec<_>>(), [("outer", 62, 3), ("inner", 42, 2)]);
    let expected =
        [Some(63i64.into()), Some(64i64.into()), None, Some(0.25f64.into()), Some(44i64.into())];
    assert_eq!(code.constants(&call.state), expected);
    assert_eq!(Some(call.state[2].vreg), code.vreg("p0"));
}

#[test]
fn each_instruction_knows_its_op() {
    let code = select(
        "[i0]\ni1 = int_neg(i0)\ni2 = int_invert(i1)\ni3 = int_lt(i2, 5)\nguard_true(i3) []\n\
         finish(i2)",
    );
    let opcodes = ["neg.i", "not.i", "exit.ge", "return"]
        .map(|name| code.unit.ops[code.instruction(name).op].opcode);
    assert_eq!(opcodes, [Opcode::IntNeg, Opcode::IntInvert, Opcode::GuardTrue, Opcode::Finish]);
}

#[test]
fn dead_and_fused_values_have_no_register() {
    let code = select("[i0]\ni1 = int_neg(i0)\ni2 = int_lt(i0, 5)\nguard_true(i2) []\nfinish()");
    assert_eq!([code.vreg("i1"), code.vreg("i2")], [None; 2]);
    assert_eq!(code.stream.names(), ["load.i64", "cmp.i", "exit.ge", "return"]);
}

#[test]
fn operands_have_the_policies_of_their_instruction() {
    let code =
        select("[i0, i1]\ni2 = int_sub(i0, i1)\ni3 = uint_div(i2, i1)\nforce_spill(i3)\nfinish()");
    let sub = code.instruction("sub.i");
    assert_eq!(policies(&sub.inputs), [Policy::Register, Policy::Any]);
    assert_eq!(policies(&sub.outputs), [Policy::SameAsFirst]);
    let div = code.instruction("div.i?0");
    assert_eq!(policies(&div.inputs), [fixed("rax"), Policy::Register]);
    assert_eq!([div.inputs[0].role, div.inputs[1].role], [Role::Use, Role::LateUse]);
    assert_eq!(policies(&div.outputs), [fixed("rax")]);
    assert_eq!(policies(&code.instruction("keep").inputs), [Policy::Slot]);
}

#[test]
fn a_convention_fixes_arguments_and_clobbers() {
    let word = |word| Policy::Fixed(Location::Outgoing(word));
    for (abi, expected, destroys_rsi) in [
        ("sysv", [fixed("rdi"), fixed("xmm0"), fixed("rsi"), fixed("rdx"), fixed("rcx")], true),
        ("win64", [fixed("rcx"), fixed("xmm1"), fixed("r8"), fixed("r9"), word(4)], false),
        ("callee_pops", [0, 1, 2, 3, 4].map(word), true),
    ] {
        let code =
            select(&format!("[i0, f1]\ni2 = call(@weigh, i0, f1, 1, 2, 3, abi={abi})\nfinish(i2)"));
        let call = code.instruction("call");
        assert_eq!(
            (policies(&call.inputs), policies(&call.outputs)),
            (expected.to_vec(), vec![fixed("rax")])
        );
        let destroys =
            |name| call.clobbers.iter().any(|reg| Target::X86_64.register_name(reg) == name);
        assert_eq!(["r10", "rsi", "rbx"].map(destroys), [true, destroys_rsi, false], "{abi}");
    }
}

#[test]
fn bmi2_frees_a_shift_from_rcx() {
    let text = "[i0, i1]\ni2 = int_lshift(i0, i1)\nfinish(i2)";
    let plain = select(text);
    let bmi2 = select_with(text, |options| options.features.bmi2 = true);
    let shl = plain.instruction("shl.i");
    let shlx = bmi2.instruction("shlx.i");
    assert_eq!([shl.inputs[1].policy, shl.outputs[0].policy], [fixed("rcx"), Policy::SameAsFirst]);
    assert_eq!([shlx.inputs[1].policy, shlx.outputs[0].policy], [Policy::Register; 2]);
}

/// Snapshots the code of each body, in which `;` ends a line. Switching `optimization` off must
/// change some.
fn check(name: &str, optimization: Option<Optimization>, bodies: &[&str]) {
    check_on(Target::X86_64, name, optimization, bodies);
}

fn check_on(target: Target, name: &str, optimization: Option<Optimization>, bodies: &[&str]) {
    let mut snapshot = String::new();
    let mut changes = false;
    for body in bodies {
        let text = format!(
            "set target {target}\nstruct Node {{value: i64, next: ref}}\nloop main {}",
            body.replace("; ", "\n")
        );
        let code = select(&text).stream.to_string();
        changes |= code
            != select_with(&text, |options| options.disabled.extend(optimization))
                .stream
                .to_string();
        snapshot += &format!("# {}\n{code}\n", body.replace("; ", "\n# "));
    }
    assert_eq!(changes, optimization.is_some());
    insta::with_settings!({ omit_expression => true }, { insta::assert_snapshot!(name, snapshot) });
}

#[test]
fn fused_compares() {
    let bodies = [
        "[i0, i1]; i2 = int_lt(i0, i1); guard_true(i2) [i0]; finish()",
        "[i0]; i1 = uint_lt(5, i0); guard_false(i1) []; finish()",
        "[f0, f1]; i2 = float_lt(f0, f1); guard_true(i2) []; i3 = float_eq(f0, f1); \
         guard_false(i3) []; finish()",
        "[i0]; i1 = int_and(i0, 8); branch i1 ? a() : b(); block a(); finish(1); block b(); \
         finish(0)",
        "[i0, i1]; i2 = int_lt(i0, i1); guard_true(i2) []; finish(i2)",
    ];
    check("fused_compares", Some(Optimization::CompareFusion), &bodies);
}

#[test]
fn immediates() {
    let bodies = [
        "[i0]; i1 = int_xor(0x7fffffff, i0); i2 = int_xor(i1, 0x80000000); \
         i3 = int_or(i2, -2147483648); finish(i3)",
        "[i0]; i1 = int_mul(i0, 1000); i2 = int_rshift(i1, 65); finish(i2)",
        "[i0]; raw_store(i0, 0, -1, descr=i64); raw_store(i0, 8, 0x100000000, descr=i64); finish()",
    ];
    check("immediates", Some(Optimization::Immediates), &bodies);
}

#[test]
fn lea() {
    let bodies = [
        "[i0, i1]; i2 = int_lshift(i1, 3); i3 = int_add(i0, i2); i4 = int_add(i3, 24); finish(i4)",
        "[i0]; i1 = int_mul(i0, 9); finish(i1)",
        "[i0]; i1 = int_sub(i0, 4); finish(i0, i1)",
    ];
    check("lea", Some(Optimization::AddressModes), &bodies);
}

#[test]
fn folded_loads() {
    let bodies = [
        "[p0, i1]; i2 = getfield_gc(p0, descr=Node.value); i3 = int_sub(i1, i2); finish(i3)",
        "[p0]; i1 = getfield_gc(p0, descr=Node.value); guard_value(i1, 7) []; finish()",
        "[p0, i1]; i2 = getfield_gc(p0, descr=Node.value); setfield_gc(p0, 0, descr=Node.value); \
         i3 = int_sub(i1, i2); finish(i3)",
    ];
    check("folded_loads", Some(Optimization::LoadFolding), &bodies);
}

#[test]
fn addressing_modes() {
    let bodies = [
        "[p0, i1]; i2 = int_add(i1, 3); i3 = getarrayitem_gc(p0, i2, descr=i16); finish(i3)",
        "[p0]; i1 = getarrayitem_gc(p0, 5, descr=u32); finish(i1)",
        "[i0, i1, f2]; i3 = int_lshift(i1, 3); raw_store(i0, i3, f2, descr=f64); finish()",
        "[i0]; i1 = raw_load(i0, 0x80000000, descr=u8); finish(i1)",
    ];
    check("addressing_modes", Some(Optimization::AddressModes), &bodies);
}

#[test]
fn flag_reuse() {
    let bodies = [
        "[i0, i1]; i2 = int_sub(i0, i1); guard_true(i2) []; finish(i2)",
        "[i0, i1]; i2 = int_ne(i0, i1); guard_true(i2) []; i3 = int_lt(i0, i1); \
         guard_true(i3) []; finish()",
        "[i0, i1]; i2 = int_add_ovf(i0, i1); guard_no_overflow() [i0]; finish(i2)",
    ];
    check("flag_reuse", Some(Optimization::FlagReuse), &bodies);
}

#[test]
fn constant_division() {
    let bodies = [
        "[i0]; i1 = uint_div(i0, 8); finish(i1)",
        "[i0]; i1 = int_div(i0, 8); finish(i1)",
        "[i0]; i1 = uint_div(i0, 7); finish(i1)",
        "[i0]; i1 = int_mod(i0, 10); finish(i1)",
        "[i0, i1]; i2 = int_div(i0, i1); finish(i2)",
    ];
    check("constant_division", Some(Optimization::ConstantDivision), &bodies);
}

#[test]
fn allocation_and_barriers() {
    let bodies = [
        "[p0]; p1 = new(descr=Node); setfield_gc(p1, p0, descr=Node.next); finish(p1)",
        "[p0]; p1 = new(descr=Node); call(@collect); setfield_gc(p1, p0, descr=Node.next); \
         finish(p1)",
        "[p0, p1]; setfield_gc(p0, p1, descr=Node.next); setfield_gc(p1, null, descr=Node.next); \
         finish()",
        "[i0]; p1 = new_array(i0, descr=i16); finish(p1)",
    ];
    check("allocation_and_barriers", Some(Optimization::BarrierElision), &bodies);
}

#[test]
fn switches() {
    let bodies = [
        "[i0]; switch i0 [0: a(1), 1: a(2), 2: b(), 4: b()] default a(i0); \
         block a(i1); finish(i1); block b(); finish()",
        "[w0]; switch w0 [-5: a(), 100000: a()] default b(); block a(); finish(1); block b(); \
         finish(0)",
    ];
    check("switches", None, &bodies);
}

#[test]
fn aarch64_operands() {
    let bodies = [
        "[i0, i1, i2]; i3 = int_mul(i0, i1); i4 = int_add(i3, i2); finish(i4)",
        "[i0, i1]; i2 = uint_rshift(i1, 7); i3 = int_xor(i2, i0); finish(i3)",
        "[i0, i1]; i2 = int_invert(i1); i3 = int_and(i0, i2); finish(i3)",
    ];
    check_on(Target::Aarch64, "aarch64_operands", Some(Optimization::OperandFusion), &bodies);
}

#[test]
fn aarch64_immediates() {
    let bodies = [
        "[i0]; i1 = int_and(i0, 0x00ff00ff00ff00ff); i2 = int_or(i1, 0x1234); finish(i2)",
        "[i0]; i1 = int_add(i0, -0x5000); i2 = int_add(i1, 0x1001); finish(i2)",
        "[p0]; setfield_gc(p0, 0, descr=Node.value); finish()",
    ];
    check_on(Target::Aarch64, "aarch64_immediates", Some(Optimization::Immediates), &bodies);
}

#[test]
fn aarch64_branches() {
    let bodies = [
        "[p0]; guard_nonnull(p0) []; finish()",
        "[i0]; i1 = int_and(i0, 0x100); guard_false(i1) []; i2 = int_ge(i0, 0); \
         guard_true(i2) []; finish()",
        "[f0, f1]; i2 = float_le(f0, f1); guard_true(i2) []; finish()",
        "[i0, i1]; i2 = int_mul_ovf(i0, i1); guard_no_overflow() [i0]; finish(i2)",
    ];
    check_on(Target::Aarch64, "aarch64_branches", Some(Optimization::CompareFusion), &bodies);
}

/// The names of the instructions between the loads of the inputs and the return.
fn body(target: Target, features: &str, text: &str) -> String {
    let code = select(&format!("set target {target}\n{features}\n{}", text.replace("; ", "\n")));
    let names = code.stream.names();
    names[code.unit.inputs.len()..names.len() - 1].join(" ")
}

#[test]
fn a_conditional_move_is_fused_with_its_comparison() {
    for (text, on_x86_64, on_aarch64) in [
        (
            "[i0, p1, p2]; w3 = uint_lt(i0, 5); p4 = select(w3, p1, p2); finish(p4)",
            "cmp.i cmovb.p",
            "cmp.i csel.lo.p",
        ),
        ("[w0, w1]; w2 = int_max(w0, w1); finish(w2)", "cmp.w cmovg.w", "cmp.w csel.gt.w"),
        ("[i0, i1]; i2 = uint_add_sat(i0, i1); finish(i2)", "add.i cmovb.i", "adds.i csel.hs.i"),
        (
            "[i0, i1]; i2 = int_sub_overflows(i0, i1); guard_false(i2) []; finish()",
            "cmp.i exit.o",
            "cmp.i exit.vs",
        ),
    ] {
        assert_eq!(body(Target::X86_64, "", text), on_x86_64);
        assert_eq!(body(Target::Aarch64, "", text), on_aarch64);
    }
}

#[test]
fn a_feature_replaces_a_fallback_by_one_instruction() {
    for (feature, text, instruction) in [
        ("lzcnt", "[i0]; i1 = int_clz(i0); finish(i1, i1)", "lzcnt.i"),
        ("bmi1", "[w0]; w1 = int_ctz(w0); finish(w1, w1)", "tzcnt.w"),
        ("popcnt", "[i0]; i1 = int_popcount(i0); finish(i1, i1)", "popcnt.i"),
        ("sse41", "[f0]; f1 = float_floor(f0); finish(f1, f1)", "floor.f"),
    ] {
        assert_eq!(body(Target::X86_64, &format!("set features {feature}"), text), instruction);
        assert!(!body(Target::X86_64, "", text).contains(instruction));
    }
}

#[test]
fn a_promise_drops_the_code_for_special_operands() {
    for (op, promise, checked, bare) in [
        ("i2 = int_div(i0, i1", "in_range", "idiv.i?0?-1", "idiv.i"),
        ("i2 = int_clz(i1", "in_range", "bsr.i?0 xor.i", "bsr.i xor.i"),
        ("i2 = uint_div(i1, 7", "exact", "mul_high.i sub.i shr.i sum.i shr.i", "imul.i"),
    ] {
        let rest = "finish(i0, i1, i2)";
        assert_eq!(body(Target::X86_64, "", &format!("[i0, i1]; {op}); {rest}")), checked);
        let promised = format!("[i0, i1]; {op}, assume={promise}); {rest}");
        assert_eq!(body(Target::X86_64, "", &promised), bare);
    }
}

#[test]
fn an_atomic_loops_only_if_its_old_value_is_needed() {
    let text = "[i0, i1]; i2 = atomic_or(i0, 0, i1); finish";
    assert_eq!(body(Target::X86_64, "", &format!("{text}()")), "lock_or.i");
    assert_eq!(body(Target::X86_64, "", &format!("{text}(i2)")), "atomic_or.i");
}
