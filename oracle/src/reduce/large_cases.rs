//! Ten times the case may take about ten times the work to reduce. The work is counted as the text
//! of all candidates, which is what a check has to compile.
//!
//! Each made-up bug needs something from both ends of its case, so no one edit settles it.

use sidexit_ir::case::{Case, Step};
use sidexit_ir::{Descr, Op, Opcode};

use super::reduce;
use crate::witness::interpreter::{Interpreter, Limits, Observer, Position, Val};

const MAX_STEPS: u64 = 100_000;
/// What each case's first op gives, which has to reach its `int_div` as a value.
const NEEDLE: u64 = 770_000;
const START: &str = "loop main [i0]\ni1 = int_mul(i0, 1000)\n";
const RUN: &str = "run main(770)\n";

#[derive(Default)]
struct Sightings {
    made: bool,
    divided: bool,
}

impl Observer for Sightings {
    fn op(&mut self, _: Position, op: &Op, values: &[Val]) {
        let is_needle = |value: sidexit_ir::Value| values[value.index()].bits == NEEDLE;
        match op.opcode {
            Opcode::IntMul => self.made |= op.result.is_some_and(is_needle),
            Opcode::IntDiv => {
                self.divided |= self.made && op.args[0].value().is_some_and(is_needle)
            }
            _ => {}
        }
    }
}

fn divides_the_needle(case: &Case) -> bool {
    let mut interpreter = Interpreter::default();
    let mut sightings = Sightings::default();
    for (index, step) in case.steps.iter().enumerate() {
        interpreter.declare_anywhere(step, index);
        if let Step::Run(run) = step {
            let limits = Limits { max_steps: MAX_STEPS, portable: false };
            _ = interpreter.run(&case.steps, run, limits, &mut sightings, None);
        }
    }
    sightings.divided
}

/// The smallest case, and the work that it took.
fn reduced(text: &str, fails: &impl Fn(&Case) -> bool) -> (Case, usize) {
    let case = Case::parse(text).unwrap_or_else(|error| panic!("{error}\n{text}"));
    assert!(fails(&case), "the case does not show the bug");
    let mut work = 0;
    let case = reduce(&case, MAX_STEPS, |candidate| {
        work += candidate.to_string().len();
        Some(fails(candidate))
    });
    (case, work)
}

/// Gives what is left of the larger case.
#[track_caller]
fn check_with(shape: impl Fn(usize) -> String, fails: impl Fn(&Case) -> bool) -> Case {
    let (_, small) = reduced(&shape(100), &fails);
    let large_text = shape(1000);
    let (case, large) = reduced(&large_text, &fails);
    assert!(large <= 15 * small, "{small}, then {large}");
    assert!(large <= 60 * large_text.len(), "{large} for {}", large_text.len());
    case
}

#[track_caller]
fn check(shape: impl Fn(usize) -> String) {
    let case = check_with(shape, divides_the_needle);
    assert!(case.op_count() == 3 && case.steps.len() == 2, "{case}");
}

fn lines(count: usize, line: impl Fn(usize) -> String) -> String {
    (1..=count).map(|n| line(n) + "\n").collect()
}

fn list(count: usize, item: impl Fn(usize) -> String) -> String {
    (1..=count).map(item).collect::<Vec<_>>().join(", ")
}

fn end(value: usize) -> String {
    format!("i99999 = int_div(i{value}, 3)\nfinish(i99999)\n")
}

#[test]
fn a_long_chain() {
    check(|size| {
        let chain = lines(size, |n| format!("i{} = int_or(i{n}, 0)", n + 1));
        format!("{START}{chain}{}{RUN}", end(size + 1))
    });
}

#[test]
fn bridges_out_of_bridges() {
    check(|size| {
        let bridge = |n| format!("guard_false(i1, descr=g{n}) [i1]\nfinish()\nbridge g{n} [i1]");
        format!("{START}{}{}{RUN}", lines(size, bridge), end(1))
    });
}

#[test]
fn a_run_before_each_bridge() {
    check(|size| {
        let bridge = |n| {
            format!("guard_false(i1, descr=g{n}) [i1]\nfinish()\nrun main(0)\nbridge g{n} [i1]")
        };
        format!("{START}{}{}{RUN}", lines(size, bridge), end(1))
    });
}

#[test]
fn many_fail_args() {
    check(|size| {
        let values = lines(size, |n| format!("i{} = int_add(i0, {n})", n + 1));
        let args = list(size, |n| format!("i{}", (n + size / 3) % size + 1));
        let bridge = format!("guard_false(i0, descr=g) [{args}]\nfinish()\nbridge g [{args}]\n");
        format!("{START}{values}{bridge}{}{RUN}", end(1))
    });
}

#[test]
fn many_blocks() {
    check(|size| {
        let block = |n| format!("branch i{n} ? b{n}(i{n}) : b{n}(0)\nblock b{n}(i{})", n + 1);
        format!("{START}{}{}{RUN}", lines(size, block), end(size + 1))
    });
}

#[test]
fn many_labels() {
    check(|size| {
        let labels = lines(size, |n| format!("label(i1, descr=l{n})"));
        format!("{START}{labels}{}{RUN}", end(1))
    });
}

#[test]
fn many_label_arguments() {
    check(|size| {
        let values = lines(size, |n| format!("i{} = int_add(i0, {n})", n + 1));
        let args = list(size, |n| format!("i{}", (n + size / 3) % size + 1));
        format!("{START}{values}label({args}, descr=l)\n{}{RUN}", end(1))
    });
}

#[test]
fn many_runs_of_a_long_loop() {
    check(|size| {
        let guards = lines(size, |_| "guard_true(i0) [i0]".into());
        format!("{START}{guards}{}{}{RUN}", end(1), lines(size, |_| "run main(0)".into()))
    });
}

#[test]
fn two_runs_far_apart_among_those_of_many_loops() {
    let shape = |size| {
        let other = |n| format!("loop other{n} [i0]\nfinish(i0)\nrun other{n}(1)\nrun other{n}(2)");
        let [before, between] = [0, size].map(|first| lines(size / 2, |n| other(first + n)));
        let divides = format!("loop divides [i0]\n{}run divides({NEEDLE})", end(0));
        format!("{before}{START}finish(i1)\n{RUN}{between}{divides}")
    };
    let case = check_with(shape, divides_the_needle);
    assert_eq!((case.op_count(), case.runs().count()), (4, 2), "{case}");
}

#[test]
fn many_declarations() {
    check(|size| {
        let declare = |n| format!("struct S{n} {{x: i8}}\nobject o{n} S{n}\nbuffer b{n} 8");
        format!("{}{START}{}{RUN}", lines(size, declare), end(1))
    });
}

#[test]
fn a_switch_keeps_the_keys_that_it_needs() {
    let shape = |size| {
        let keys = list(size, |n| format!("{}: b(0)", 7 * n + 1));
        format!("{START}switch i0 [{keys}] default b(i1)\nblock b(i2)\n{}{RUN}", end(2))
    };
    let keys = |case: &Case| {
        let ops = case.ops();
        ops.flat_map(Op::edges).filter(|edge| edge.key.is_some()).count()
    };
    let case = check_with(shape, |case| keys(case) >= 4 && divides_the_needle(case));
    assert_eq!(keys(&case), 4, "{case}");
}

#[test]
fn a_deep_class_keeps_the_depth_and_the_field_that_it_needs() {
    let shape = |size| {
        let classes = lines(size, |n| format!("struct S{n}: S{} {{x{n}: i8}}", n - 1));
        let field = format!("S{size}.last");
        format!(
            "struct S0 {{}}\n{}loop main []\np0 = new(descr=S{size})\n\
             setfield_gc(p0, 1.5, descr={field})\nfinish()\nrun main()",
            classes.replace(&format!("x{size}: i8"), "last: f64")
        )
    };
    let stores_in_a_third_level = |case: &Case| {
        let parents: Vec<_> = case.steps.iter().filter_map(parent_of).collect();
        let mut ops = case.ops();
        ops.any(|op| {
            let Descr::Field(id, _) = op.descr else { return false };
            std::iter::successors(Some(id), |id| parents[id.index()]).count() >= 3
        })
    };
    let case = check_with(shape, stores_in_a_third_level);
    let text = case.to_string();
    assert_eq!(text.matches("struct ").count(), 3, "{text}");
    assert!(text.contains(": f64") && !text.contains(": i8"), "{text}");
}

/// `None` for any other step than a struct.
fn parent_of(step: &Step) -> Option<Option<sidexit_ir::StructId>> {
    if let Step::Struct { parent, .. } = step { Some(*parent) } else { None }
}
