//! Each rule of the IR check and of the allocation verifier, broken once.
//!
//! No unit can break the rules on edges and predecessors, so the IR crate tests those.

use sidexit_backend::case::Case;
use sidexit_backend::faults::Faults;
use sidexit_backend::ir::{Builder, Descr, ExitId, LabelId, LoopId, Op, Opcode, Type, Value};
use sidexit_backend::mir::{Allocation, Code, Location, Move, Operand, Policy, RegisterFile, Role};
use sidexit_backend::{
    Allocator, CompileError, Jit, LinearScan, NoHeap, Options, Target, Violation,
};

/// In these tests `;` ends a line.
fn lines(text: &str) -> String {
    text.replace("; ", "\n")
}

mod ir {
    use super::*;

    #[track_caller]
    fn check(text: &str, expected: &str) {
        assert_eq!(Case::parse(&lines(text)).unwrap_err().to_string(), expected);
    }

    /// For rules that the parser would catch first.
    #[track_caller]
    fn check_built(build: impl FnOnce(&mut Builder), expected: &str) {
        let mut builder = Builder::new();
        build(&mut builder);
        let refused =
            Jit::new(Options::default()).unwrap().compile_loop(LoopId(0), "bad", &builder.build());
        let Err(CompileError::Ir(error)) = refused else { panic!("{refused:?}") };
        assert_eq!(error.to_string(), expected);
    }

    #[test]
    fn a_value_must_be_defined() {
        check("[i0]; i1 = int_add(i0, i7); finish(i1)", "2:18: i7 is not defined");
        check("[i0]; guard_true(i0) [i7]; finish()", "2:17: i7 is not defined");
    }

    #[test]
    fn a_value_is_defined_once() {
        check("[i0]; i1 = int_neg(i0); i1 = int_neg(i0); finish(i1)", "3:1: i1 is defined twice");
        check("[i0]; goto b(1); block b(i0); finish(i0)", "3:9: i0 is defined twice");
    }

    #[test]
    fn a_use_comes_after_its_definition() {
        check(
            "[i0]; i1 = int_neg(i2); i2 = int_neg(i0); finish(i1)",
            "2:14: i2 is used before its definition",
        );
        check("[i0]; i1 = int_add(i0, i1); finish(i1)", "2:1: i1 is used before its definition");
    }

    #[test]
    fn a_definition_dominates_its_uses() {
        check(
            "[i0]; branch i0 ? a() : b(); block a(); i1 = int_neg(i0); goto b(); block b(); \
             finish(i1)",
            "7:8: i1 is used where its definition does not dominate",
        );
    }

    #[test]
    fn a_value_belongs_to_its_unit() {
        let foreign = Value::new(5, Type::I64);
        let build = |builder: &mut Builder| {
            builder.push(Op::new(Opcode::IntNeg, Some(foreign), &[1i64.into()], Descr::None));
            builder.finish(ExitId(0), &[]);
        };
        check_built(build, "op 0: i5 belongs to another unit");
    }

    #[test]
    fn a_label_keeps_only_its_arguments() {
        check(
            "[i0, i1]; label(i0, descr=top); finish(i1)",
            "3:8: i1 is not an argument of the label above, so it is out of scope here",
        );
        check("[i0]; label(i0, i0, descr=top); finish()", "2:7: i0 is listed twice in the label");
        check(
            "[i0]; label(5, descr=top); finish()",
            "2:1: a label's arguments are values, never constants",
        );
    }

    #[test]
    fn arguments_match_their_parameters() {
        check("[i0]; goto b(i0, i0); block b(i1); finish()", "2:1: block b takes 1 value, not 2");
        check(
            "[f0]; goto b(f0); block b(i1); finish()",
            "2:8: f0 is a double (f), and block b takes an integer (i) in position 1",
        );
        check("[i0]; label(i0, descr=top); jump(descr=top)", "3:1: the label takes 1 value, not 0");
        check(
            "[i0]; guard_true(i0, descr=g) [i0, None]; finish(); bridge g []; finish()",
            "4:1: the guard gives 1 value, not 0",
        );
    }

    #[test]
    fn operands_match_the_signature() {
        check(
            "[i0, w1]; i2 = int_add(i0, w1); finish()",
            "2:18: w1 is a 32-bit integer (w), and int_add needs an integer (i)",
        );
        check("[i0]; i1 = int_add(i0); finish()", "2:1: int_add takes 2 operands, and has 1");
        check(
            "[i0]; i1 = int_signext(i0, 3); finish()",
            "2:1: the byte count of int_signext is the constant 1, 2 or 4",
        );
        check(
            "[i0]; p1 = raw_load(i0, 0, descr=ref); finish()",
            "2:1: raw memory holds no references",
        );
    }

    #[test]
    fn a_switch_has_each_key_once() {
        check(
            "[i0]; switch i0 [7: a(), 7: a()] default a(); block a(); finish()",
            "2:12: the switch has the key 7 twice",
        );
    }

    #[test]
    fn blocks_are_well_formed() {
        check(
            "[i0]; i1 = int_neg(i0)",
            "2:1: the unit ends without a jump, finish, goto, branch or switch",
        );
        check("[i0]; finish(); i1 = int_neg(i0)", "3:1: only a block may come after a terminator");
        check("[i0]; block a(); finish()", "2:1: a block must come after a terminator");
        check(
            "[i0]; goto a(); block a(); finish(); block a(); finish()",
            "5:1: block a is defined twice",
        );
        check("[i0]; goto nowhere()", "2:6: no block is named nowhere");
    }

    #[test]
    fn paired_ops_stay_together() {
        check(
            "[i0]; i1 = int_add_ovf(i0, 1); finish()",
            "2:1: int_add_ovf must be followed by an overflow guard",
        );
        check(
            "[i0]; guard_overflow() []; finish()",
            "2:1: guard_overflow must come straight after an _ovf op",
        );
        check(
            "[i0]; call_may_force(@weigh); finish()",
            "2:1: call_may_force must be followed by guard_not_forced",
        );
    }

    #[test]
    fn exits_are_unique_and_jump_targets_exist() {
        let repeat = |builder: &mut Builder| {
            builder.guard(Opcode::GuardAlwaysFails, &[], ExitId(3), &[]);
            builder.finish(ExitId(3), &[]);
        };
        check_built(repeat, "op 1: another guard or finish has this name");
        check_built(
            |builder| builder.jump(LabelId(9), &[]),
            "op 0: the target of jump is not compiled",
        );
    }

    #[test]
    fn a_bridge_needs_an_open_guard() {
        check(
            "[]; finish(descr=f); bridge f []; finish()",
            "3:1: a bridge attaches to a guard, and this is a finish",
        );
        check(
            "[]; guard_always_fails(descr=g) []; finish(); bridge g []; finish(); bridge g []; \
             finish()",
            "6:1: this guard already has a bridge",
        );
    }

    #[test]
    fn an_osr_list_names_every_live_value() {
        check(
            "loop f [i0]; goto b(1); block b(i1); guard_true(i1) [i0]; finish(); \
             osr g [i1] from f at b",
            "6:1: i0 is live at block b and missing from the list",
        );
    }

    fn result_of(case: &Case, arg: u64) -> u64 {
        let mut jit = Jit::new(Options::default()).unwrap();
        jit.compile_loop(LoopId(0), "good", case.units().next().unwrap().1).unwrap();
        // SAFETY: these units touch no memory and call nothing.
        unsafe { jit.run(LoopId(0), &[arg], &NoHeap) }.first_bits()
    }

    #[test]
    fn constants_are_always_available() {
        let text = "[i0]; branch i0 ? a() : b(5); block a(); goto b(7); block b(i1); \
                    label(i1, descr=top); \
                    i2 = int_mul(i1, 7); finish(i2)";
        let case = Case::parse(&lines(text)).unwrap();
        assert_eq!([result_of(&case, 0), result_of(&case, 1)], [35, 49]);
    }

    /// If `dead` counted as a predecessor, `a` would not dominate `join`.
    #[test]
    fn an_unreachable_block_is_dropped() {
        let live =
            "[i0]; goto a(); block a(); i1 = int_add(i0, 1); goto join(); block join(); finish(i1)";
        let case = Case::parse(&lines(&format!("{live}; block dead(); goto join()"))).unwrap();
        assert_eq!(result_of(&case, 41), 42);
        let mut unit = case.units().next().unwrap().1.clone();
        unit.drop_unreachable_blocks().unwrap();
        assert_eq!(&unit, Case::parse(&lines(live)).unwrap().units().next().unwrap().1);
    }
}

mod allocation {
    use super::*;

    /// The allocator never needs this many slots here, so the tests are free to use it.
    const SPARE: Location = Location::Slot(9);
    const LOST: &str = "no value that all paths and stack maps keep there";
    const DESTROYED: &str = "what an instruction left when it destroyed the register";

    fn reg(name: &str) -> Location {
        Location::Reg(
            Target::X86_64
                .registers()
                .iter()
                .copied()
                .find(|&reg| Target::X86_64.register_name(reg) == name)
                .unwrap(),
        )
    }

    /// A correct allocation, to be spoiled. Operands are named by their index in the code, and the
    /// texts number their values in order, so that `i2` is `v2`.
    struct Tamper<'a> {
        code: &'a Code,
        allocation: &'a mut Allocation,
    }

    impl Tamper<'_> {
        fn first(&self, wanted: impl Fn(&Operand) -> bool) -> usize {
            let mut in_code_order = self.code.insts.iter().flat_map(|inst| inst.operand_range());
            in_code_order.find(|&operand| wanted(&self.code.operands[operand])).unwrap()
        }

        fn def(&self, value: usize) -> usize {
            self.first(|operand| operand.role == Role::Def && operand.vreg.index() == value)
        }

        fn read(&self, value: usize) -> usize {
            self.first(|operand| operand.is_read() && operand.vreg.index() == value)
        }

        fn inst(&self, operand: usize) -> usize {
            self.code.insts.iter().position(|inst| inst.operand_range().contains(&operand)).unwrap()
        }

        fn location(&self, operand: usize) -> Location {
            self.allocation.locations[operand]
        }

        fn put(&mut self, operand: usize, location: Location) {
            self.allocation.locations[operand] = location;
        }

        /// Adds a move as the last thing before instruction `before`.
        fn copy(&mut self, before: usize, from: Location, to: Location) -> &mut Move {
            let moves = &mut self.allocation.moves;
            let before = before as u32;
            let at = moves.partition_point(|step| step.before <= before);
            moves.insert(at, Move { before, from, to, ty: Type::I64, starts_group: true });
            &mut moves[at]
        }

        /// Copies `value` to `place` as soon as it is defined.
        fn keep_in(&mut self, value: usize, place: Location) -> &mut Move {
            self.copy(self.inst(self.def(value)) + 1, self.location(self.def(value)), place)
        }

        fn set_roots(&mut self, roots: &[Location]) {
            self.allocation.roots = roots.to_vec();
            self.allocation.stack_maps[0].roots = 0..roots.len();
        }
    }

    struct Tampering(fn(&mut Tamper<'_>));

    impl Allocator for Tampering {
        fn allocate(
            &mut self,
            code: &Code,
            registers: &RegisterFile,
            faults: Faults,
            allocation: &mut Allocation,
        ) {
            LinearScan::default().allocate(code, registers, faults, allocation);
            allocation.slots = 10;
            self.0(&mut Tamper { code, allocation });
        }
    }

    fn compile(text: &str, tamper: fn(&mut Tamper<'_>)) -> Result<(), CompileError> {
        let case = Case::parse(&lines(&format!("struct S {{}}; loop f {text}"))).unwrap();
        let mut jit = Jit::new(Options::default()).unwrap();
        jit.declare_struct(None, &[]);
        jit.set_allocator(Box::new(Tampering(tamper)));
        jit.compile_loop(LoopId(0), "f", case.units().next().unwrap().1).map(drop)
    }

    /// The message must show the instruction called `name`, then `detail`, where `@` is the
    /// location at fault.
    #[track_caller]
    fn check(
        text: &str,
        tamper: fn(&mut Tamper<'_>),
        violation: Violation,
        name: &str,
        detail: &str,
    ) {
        assert_eq!(compile(text, |_| {}), Ok(()));
        let refused = compile(text, tamper).unwrap_err();
        let CompileError::Allocation(error) = &refused else { panic!("{refused}") };
        let place = match error.location {
            Location::Reg(reg) => Target::X86_64.register_name(reg).to_string(),
            Location::Slot(slot) => format!("slot{slot}"),
            _ => String::new(),
        };
        let message = format!(
            "the allocation is wrong at `{}`: {}",
            error.instruction,
            detail.replace('@', &place)
        );
        assert_eq!((error.violation, refused.to_string()), (violation, message));
        assert!(error.instruction.split(' ').any(|word| word == name), "{refused}");
    }

    #[track_caller]
    fn check_policy(text: &str, tamper: fn(&mut Tamper<'_>), name: &str, detail: &str) {
        check(text, tamper, Violation::Policy, name, detail);
    }

    const SUB: &str = "[i0, i1]; i2 = int_sub(i0, i1); finish(i2)";
    const DIV: &str = "[i0, i1]; i2 = uint_div(i0, i1); finish(i2)";
    const MUL: &str = "[i0]; i1 = int_mul(i0, 1000); finish(i1)";
    const GUARD: &str = "[i0, i1]; guard_always_fails() [i0, i1]; finish()";
    const SUBCLASS: &str = "[p0]; guard_subclass(p0, S) []; finish()";
    const MERGE: &str = "[i0, i1, i2]; branch i2 ? a() : b(); block a(); goto c(i1); block b(); \
                         goto c(i2); \
                         block c(i3); guard_always_fails() [i0, i3]; finish()";

    #[test]
    fn input_policies() {
        check_policy(
            SUB,
            |t| t.put(t.read(0), SPARE),
            "sub.i",
            "v0 has the policy Register and is in slot9",
        );
        check_policy(
            SUB,
            |t| t.put(t.read(1), reg("xmm3")),
            "sub.i",
            "v1 has the policy Any and is in xmm3",
        );
        check_policy(
            SUB,
            |t| t.put(t.read(1), Location::Slot(10)),
            "sub.i",
            "v1 has the policy Any and is in slot10",
        );
        check_policy(
            DIV,
            |t| t.put(t.read(0), reg("r13")),
            "div.i?0",
            "v0 has the policy fixed in rax and is in r13",
        );
        check_policy(
            GUARD,
            |t| t.put(t.read(0), Location::None),
            "exit",
            "v0 has the policy Recorded and is in nowhere",
        );
        check_policy(
            MERGE,
            |t| t.put(t.read(1), reg("r13")),
            "goto",
            "v1 has the policy Edge and is in r13",
        );
        let spill = "[i0]; force_spill(i0); finish()";
        check_policy(
            spill,
            |t| t.put(t.read(0), reg("r13")),
            "keep",
            "v0 has the policy Slot and is in r13",
        );
        let call = "[i0]; call(@weigh, i0, abi=callee_pops); finish()";
        let detail = "v0 has the policy fixed in out0 and is in out1";
        check_policy(call, |t| t.put(t.read(0), Location::Outgoing(1)), "call", detail);
        let float = "[f0]; f1 = float_neg(f0); finish(f1, f1)";
        check_policy(
            float,
            |t| t.put(t.read(0), reg("r13")),
            "xor.f",
            "v0 has the policy Register and is in r13",
        );
    }

    #[test]
    fn only_a_constant_may_be_read_as_one() {
        let tamper =
            |t: &mut Tamper<'_>| t.put(t.read(0), Location::Const(t.code.operands[t.read(0)].vreg));
        check_policy(GUARD, tamper, "exit", "v0 has the policy Recorded and is in const(v0)");
    }

    #[test]
    fn temp_policies() {
        let in_slot =
            |t: &mut Tamper<'_>| t.put(t.first(|operand| operand.role == Role::Temp), SPARE);
        check_policy(
            SUBCLASS,
            in_slot,
            "match_subclass",
            "v1 has the policy Register and is in slot9",
        );
        let on_input = |t: &mut Tamper<'_>| {
            t.put(t.first(|operand| operand.role == Role::Temp), t.location(t.read(0)))
        };
        check(
            SUBCLASS,
            on_input,
            Violation::Clobbered,
            "match_subclass",
            &format!("expected v0 in @, which holds {DESTROYED}"),
        );
    }

    #[test]
    fn output_policies() {
        check_policy(
            MUL,
            |t| t.put(t.def(1), SPARE),
            "imul.i",
            "v1 has the policy Register and is in slot9",
        );
        check_policy(
            DIV,
            |t| t.put(t.def(2), reg("r13")),
            "div.i?0",
            "v2 has the policy fixed in rax and is in r13",
        );
        check_policy(
            MERGE,
            |t| t.put(t.def(3), reg("xmm3")),
            "params",
            "v3 has the policy Any and is in xmm3",
        );
    }

    #[test]
    fn same_as_first() {
        check_policy(
            SUB,
            |t| t.put(t.def(2), reg("r13")),
            "sub.i",
            "v2 has the policy SameAsFirst and is in r13",
        );
    }

    #[test]
    fn every_operand_has_a_location() {
        check_policy(
            SUB,
            |t| _ = t.allocation.locations.pop(),
            "params",
            "some operands have no location",
        );
    }

    #[test]
    fn a_result_may_take_the_register_of_an_early_use_and_not_of_a_late_one() {
        /// Makes the instruction that defines `v1` read and write `r13`, and keeps all else right.
        fn share(t: &mut Tamper<'_>) {
            let def = t.def(1);
            let inst = t.inst(t.def(1));
            let input = t.code.insts[inst].operand_range().start;
            t.copy(inst, t.location(input), reg("r13"));
            let back = Move {
                before: inst as u32 + 1,
                from: reg("r13"),
                to: t.location(def),
                ty: Type::I64,
                starts_group: true,
            };
            let at = t.allocation.moves.partition_point(|step| step.before < back.before);
            t.allocation.moves.insert(at, back);
            t.put(input, reg("r13"));
            t.put(def, reg("r13"));
        }
        assert_eq!(compile(MUL, share), Ok(()));
        let late = compile("[i0]; p1 = newstr(i0); finish(p1)", share);
        let Err(CompileError::Allocation(error)) = late else { panic!("{late:?}") };
        assert_eq!((error.violation, error.line.0), (Violation::Overwritten, 3));
        assert!(
            error.instruction.contains("allocate")
                && error.detail.ends_with("in r13, which holds v1"),
            "{error}"
        );
    }

    #[test]
    fn a_parallel_move_writes_each_place_once() {
        let tamper = |t: &mut Tamper<'_>| {
            let guard = t.inst(t.read(0));
            t.copy(guard, t.location(t.read(0)), reg("r13"));
            t.copy(guard, t.location(t.read(1)), reg("r13")).starts_group = false;
        };
        check(GUARD, tamper, Violation::Move, "exit", "one parallel move writes r13 twice");
    }

    #[test]
    fn a_move_is_one_that_the_target_can_make() {
        let tamper = |t: &mut Tamper<'_>| _ = t.copy(t.inst(t.read(0)), Location::Slot(8), SPARE);
        check(GUARD, tamper, Violation::Move, "exit", "slot8 cannot be moved to slot9 here");
    }

    #[test]
    fn a_move_has_the_width_of_its_value() {
        let tamper = |t: &mut Tamper<'_>| {
            t.keep_in(0, SPARE).ty = Type::I32;
            t.put(t.read(0), SPARE);
        };
        let detail =
            "expected v0 in slot9, which holds a value copied by a move of the wrong width";
        check(GUARD, tamper, Violation::WrongWidth, "exit", detail);
    }

    #[test]
    fn an_input_is_read_from_where_its_value_is() {
        let detail = format!("expected v1 in slot9, which holds {LOST}");
        check(SUB, |t| t.put(t.read(1), SPARE), Violation::Undefined, "sub.i", &detail);
    }

    #[test]
    fn each_edge_fills_the_block_parameters() {
        fn spoil_edge<const ARG: usize>(t: &mut Tamper<'_>) {
            let arg =
                t.first(|operand| operand.policy == Policy::Edge && operand.vreg.index() == ARG);
            t.keep_in(0, SPARE);
            t.copy(t.inst(arg), SPARE, t.location(t.def(3)));
        }
        check(
            MERGE,
            spoil_edge::<1>,
            Violation::Overwritten,
            "goto",
            "expected v1 in @, which holds v0",
        );
        check(
            MERGE,
            spoil_edge::<2>,
            Violation::Overwritten,
            "goto",
            "expected v2 in @, which holds v0",
        );
    }

    #[test]
    fn two_parameters_do_not_share_a_register() {
        let text = "[i0, i1]; label(i0, i1, descr=top); finish(i0, i1)";
        let tamper = |t: &mut Tamper<'_>| {
            let params = t.code.insts[t.code.blocks[1].insts.start].operand_range();
            for param in params {
                t.put(param, reg("r13"));
            }
        };
        check_policy(text, tamper, "params", "two results or temps share r13");
    }

    #[test]
    fn a_call_destroys_the_registers_that_it_does_not_save() {
        let text = "[i0]; call(@collect); guard_always_fails() [i0]; finish()";
        fn leave_in(t: &mut Tamper<'_>, name: &str) {
            t.keep_in(0, reg(name));
            t.put(t.read(0), reg(name));
        }
        assert_eq!(compile(text, |t| leave_in(t, "r13")), Ok(()));
        let detail = format!("expected v0 in r10, which holds {DESTROYED}");
        check(text, |t| leave_in(t, "r10"), Violation::Clobbered, "exit", &detail);
    }

    #[test]
    fn two_live_values_do_not_share_a_register_or_a_slot() {
        fn share(t: &mut Tamper<'_>, place: Location) {
            for value in [0, 1] {
                t.keep_in(value, place);
                t.put(t.read(value), place);
            }
        }
        check(
            GUARD,
            |t| share(t, reg("r13")),
            Violation::Overwritten,
            "exit",
            "expected v0 in r13, which holds v1",
        );
        check(
            GUARD,
            |t| share(t, SPARE),
            Violation::Overwritten,
            "exit",
            "expected v0 in slot9, which holds v1",
        );
    }

    #[test]
    fn the_paths_into_a_merge_agree() {
        /// `v0` is read from a place that only the first `ARMS` arms fill.
        fn fill<const ARMS: usize>(t: &mut Tamper<'_>) {
            t.keep_in(0, SPARE);
            for arm in 1..=ARMS {
                t.copy(t.code.blocks[arm].insts.end - 1, SPARE, reg("r13"));
            }
            t.put(t.read(0), reg("r13"));
        }
        assert_eq!(compile(MERGE, fill::<2>), Ok(()));
        check(
            MERGE,
            fill::<1>,
            Violation::Undefined,
            "exit",
            &format!("expected v0 in r13, which holds {LOST}"),
        );
    }

    #[test]
    fn a_loop_header_agrees_with_its_back_edge() {
        let text = "[i0, i1]; goto head(i1); block head(i2); guard_true(i2) [i0]; \
                    i3 = int_sub(i2, 1); goto head(i3)";
        // The first iteration is right, so only a second visit to the header can tell.
        let tamper = |t: &mut Tamper<'_>| {
            t.keep_in(0, SPARE);
            t.put(t.read(0), SPARE);
            t.keep_in(3, SPARE);
        };
        check(
            text,
            tamper,
            Violation::Undefined,
            "exit.e",
            &format!("expected v0 in slot9, which holds {LOST}"),
        );
    }

    const ACROSS_CALL: &str = "[p0, i1]; call(@collect); guard_always_fails() [p0, i1]; finish()";

    #[test]
    fn a_stack_map_lists_every_live_reference() {
        let detail = format!("expected v0 in @, which holds {LOST}");
        check(ACROSS_CALL, |t| t.set_roots(&[]), Violation::Undefined, "exit", &detail);
        let across_new = "[p0]; p1 = new(descr=S); guard_always_fails() [p0, p1]; finish()";
        let detail = "expected v0 in @, which holds a reference that a stack map left out";
        check(across_new, |t| t.set_roots(&[]), Violation::StaleReference, "exit", detail);
        let detail = "the safepoint has no stack map";
        check(
            ACROSS_CALL,
            |t| t.allocation.stack_maps.clear(),
            Violation::StackMap,
            "call",
            detail,
        );
    }

    #[test]
    fn a_stack_map_lists_only_references_and_each_once() {
        let integer = |t: &mut Tamper<'_>| {
            t.keep_in(1, SPARE);
            t.set_roots(&[t.allocation.roots[0], SPARE]);
        };
        check(
            ACROSS_CALL,
            integer,
            Violation::StackMap,
            "call",
            "expected a reference in the root slot9, which holds v1",
        );
        let detail = format!("expected a reference in the root @, which holds {LOST}");
        check(
            ACROSS_CALL,
            |t| t.set_roots(&[t.allocation.roots[0]; 2]),
            Violation::StackMap,
            "call",
            &detail,
        );
    }
}
