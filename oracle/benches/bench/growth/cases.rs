//! Cases that are large in one way each. All of them fail under the planted fault `cdq-for-cqo`.

use super::{Shape, lines, list};

pub const FAULT: &str = "cdq-for-cqo";

pub const SHAPES: &[Shape] = &[
    Shape::new("a chain of ops", chain),
    Shape::new("guards", guards),
    Shape::new("live values", live_values),
    Shape::new("values live across calls", live_across_calls),
    Shape::new("fail args", fail_args),
    Shape::new("blocks", blocks),
    Shape::new("values live across blocks", live_across_blocks),
    Shape::new("nested loops", nested_loops),
    Shape::new("nested loops around an OSR entry", nest_around_an_entry)
        .at_most(40)
        .with_no_limit(),
    Shape::new("switch keys", switch_keys),
    Shape::new("bridges side by side", bridges_side_by_side),
    Shape::new("bridges out of bridges", bridges_out_of_bridges),
    Shape::new("a run before each bridge", a_run_before_each_bridge),
    Shape::new("labels", labels),
    Shape::new("runs", runs),
    Shape::new("invalidations", invalidations),
    Shape::new("laps", laps),
    Shape::new("loops", loops),
    Shape::new("levels of classes", classes),
    Shape::new("buffers", buffers).at_most(4000),
    Shape::new("fixed objects", objects),
];

const START: &str = "loop main [i0]\n";
/// The fault shows only with a dividend that needs over 32 bits.
const RUN: &str = "run main(4000000000)\n";

fn division(divisor: usize) -> String {
    format!("i9999999 = int_div(i0, i{divisor})\nfinish(i9999999, i{divisor})\n")
}

/// The least loop that fails.
fn small_loop() -> String {
    format!("{START}i1 = int_add(i0, 1)\n{}", division(1))
}

/// Defines `i1` and on.
fn values(count: usize) -> String {
    lines(count, |n| format!("i{n} = int_add(i0, {n})"))
}

/// Adds up those values, with `between` after each, and ends the unit.
fn sum(count: usize, between: &str) -> String {
    let add = |n| format!("i{} = int_add(i{}, i{n}){between}", count + n, count + n - 1);
    lines(count, add) + &division(2 * count)
}

fn chain(size: usize) -> String {
    let ops = lines(size, |n| format!("i{n} = int_add(i{}, 3)", n - 1));
    format!("{START}{ops}{}{RUN}", division(size))
}

fn guards(size: usize) -> String {
    let ops = lines(size, |n| format!("i{n} = int_add(i{0}, 3)\nguard_true(i{n}) [i{0}]", n - 1));
    format!("{START}{ops}{}{RUN}", division(size))
}

fn live_values(size: usize) -> String {
    format!("{START}{}{}{RUN}", values(size), sum(size, ""))
}

fn live_across_calls(size: usize) -> String {
    format!("{START}{}{}{RUN}", values(size), sum(size, "\ncall(@weigh, 1)"))
}

fn fail_args(size: usize) -> String {
    let args = list(size, |n| format!("i{n}"));
    let exit = format!("guard_false(i0, descr=g) [i0, {args}]\nfinish()\nbridge g [i0, {args}]\n");
    format!("{START}{}{exit}{}{RUN}", values(size), sum(size, ""))
}

pub fn blocks(size: usize) -> String {
    let block = |n| format!("branch i{0} ? b{n}(i{0}) : b{n}(7)\nblock b{n}(i{n})", n - 1);
    format!("{START}{}{}{RUN}", lines(size, block), division(size))
}

fn live_across_blocks(size: usize) -> String {
    let diamond = |n| {
        format!(
            "branch i0 ? join{n}() : side{n}()\nblock side{n}()\ngoto join{n}()\nblock join{n}()"
        )
    };
    format!("{START}{}{}{}{RUN}", values(size), lines(size, diamond), sum(size, ""))
}

fn nested_loops(size: usize) -> String {
    let heads = lines(size, |n| format!("goto head{n}(i{})\nblock head{n}(i{n})", n - 1));
    let tail =
        |level| format!("branch i{level} ? end{level}() : head{level}(1)\nblock end{level}()");
    let tails = lines(size, |n| tail(size + 1 - n));
    format!("{START}{heads}{tails}{}{RUN}", division(1))
}

fn nest_around_an_entry(size: usize) -> String {
    let live = list(size, |n| format!("i{n}=1"));
    let entry = format!("osr inner [i0, {live}] from main at head{size}\nrun inner(1)\n{RUN}");
    nested_loops(size).replace(RUN, &entry)
}

fn switch_keys(size: usize) -> String {
    let keys = list(size, |n| format!("{}: join({n})", 7 * n));
    format!("{START}switch i0 [{keys}] default join(9)\nblock join(i1)\n{}{RUN}", division(1))
}

fn bridges_side_by_side(size: usize) -> String {
    let guards = lines(size, |n| format!("guard_true(i0, descr=g{n}) [i0]"));
    let bridges = lines(size, |n| format!("bridge g{n} [i0]\nfinish(i0)"));
    format!("{START}{guards}i1 = int_add(i0, 1)\n{}{bridges}{RUN}", division(1))
}

fn bridge_chain(size: usize, before_each: &str) -> String {
    let link =
        |n| format!("guard_false(i0, descr=g{n}) [i0]\nfinish()\n{before_each}bridge g{n} [i0]");
    format!("{START}{}i1 = int_add(i0, 1)\n{}{RUN}", lines(size, link), division(1))
}

fn bridges_out_of_bridges(size: usize) -> String {
    bridge_chain(size, "")
}

fn a_run_before_each_bridge(size: usize) -> String {
    bridge_chain(size, "run main(0)\n")
}

pub fn labels(size: usize) -> String {
    let labels = lines(size, |n| format!("label(i0, descr=l{n})"));
    format!("{START}{labels}i1 = int_add(i0, 1)\n{}{RUN}", division(1))
}

fn runs(size: usize) -> String {
    small_loop() + &lines(size, |n| format!("run main({n})")) + RUN
}

fn invalidations(size: usize) -> String {
    let guards = lines(size, |_| "guard_not_invalidated() [i0]".into());
    let steps = lines(size, |_| "invalidate other".into());
    format!("loop other [i0]\n{guards}finish()\n{steps}{}{RUN}", small_loop())
}

fn laps(size: usize) -> String {
    format!(
        "{START}goto head(0)\nblock head(i1)\ni2 = int_add(i1, 1)\ni3 = int_lt(i2, {size})\n\
         branch i3 ? head(i2) : out()\nblock out()\n{}{RUN}",
        division(2)
    )
}

fn loops(size: usize) -> String {
    lines(size, |n| format!("loop other{n} [i0]\nfinish(i0)\nrun other{n}(1)"))
        + &small_loop()
        + RUN
}

fn classes(size: usize) -> String {
    let extensions = lines(size - 1, |n| format!("struct S{n}: S{} {{}}", n - 1));
    format!("struct S0 {{}}\n{extensions}{}{RUN}", small_loop())
}

fn buffers(size: usize) -> String {
    lines(size, |n| format!("buffer b{n} 8")) + &small_loop() + RUN
}

fn objects(size: usize) -> String {
    lines(size, |n| format!("string s{n} 8")) + &small_loop() + RUN
}
