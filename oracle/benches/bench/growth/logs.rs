//! PyPy logs that are large in one way each.

use super::{Shape, lines};

pub const SHAPES: &[Shape] = &[
    Shape::new("loops", loops).at_most(2000),
    Shape::new("a chain of ops", chain),
    Shape::new("guards on one value", guards_on_one_value),
    Shape::new("guards on a value each", guards_on_a_value_each),
    Shape::new("a chain of loads", chain_of_loads),
    Shape::new("bridges side by side", bridges_side_by_side).at_most(3000),
    Shape::new("bridges out of bridges", bridges_out_of_bridges).at_most(3000),
];

/// A unit with the inputs `i0` and `p1`, which jumps to the label of loop `target`.
fn unit(kind: &str, title: &str, ops: &str, target: usize) -> String {
    format!(
        "[1] {{jit-log-opt-{kind}\n# {title} with 9 ops\n[i0, p1]\n{ops}\
         jump(i0, p1, descr=TargetToken({target}))\n[2] jit-log-opt-{kind}}}\n"
    )
}

fn a_loop(number: usize, ops: &str) -> String {
    let ops = format!("label(i0, p1, descr=TargetToken({number}))\n{ops}");
    unit("loop", &format!("Loop {number} (f) : loop"), &ops, number)
}

fn a_bridge(guard: usize, ops: &str) -> String {
    unit("bridge", &format!("bridge out of Guard 0x{guard:x}"), ops, 1)
}

/// Compares `i0` with the guard's own number.
fn comparison(guard: usize, kind: &str) -> String {
    let value = guard + 1;
    format!("i{value} = int_eq(i0, {guard})\n{kind}(i{value}, descr=<Guard0x{guard:x}>) [i0, p1]\n")
}

fn loops(size: usize) -> String {
    lines(size, |n| a_loop(n, &comparison(n, "guard_false")))
}

fn chain(size: usize) -> String {
    let add = |n| format!("i{} = int_add(i{}, 1)", n + 2, n + 1);
    a_loop(1, &format!("i2 = int_neg(i0)\n{}", lines(size, add)))
}

fn guards_on_one_value(size: usize) -> String {
    a_loop(1, &lines(size / 2, |n| comparison(n, "guard_false")))
}

/// Loads from each object the next one, and then goes on as `more` says.
fn list_walk(length: usize, more: impl Fn(usize) -> String) -> String {
    let link = |n| {
        let load = format!("p{} = getfield_gc_r(p{n}, descr=<FieldP Node.next 8>)", n + 1);
        format!("{load}\n{}", more(n + 1))
    };
    a_loop(1, &lines(length, link))
}

fn guards_on_a_value_each(size: usize) -> String {
    list_walk(size / 3, |n| {
        let value = size + n;
        format!(
            "i{value} = getfield_gc_i(p{n}, descr=<FieldS Node.key 16>)\n\
             guard_value(i{value}, 99, descr=<Guard0x{n:x}>) [p{n}]"
        )
    })
}

fn chain_of_loads(size: usize) -> String {
    list_walk(size / 2, |n| format!("guard_nonnull(p{n}, descr=<Guard0x{n:x}>) [p{n}]"))
}

fn bridges_side_by_side(size: usize) -> String {
    guards_on_one_value(2 * size) + &lines(size, |n| a_bridge(n, ""))
}

fn bridges_out_of_bridges(size: usize) -> String {
    let bridges = lines(size, |n| a_bridge(n, &comparison(n + 1, "guard_true")));
    a_loop(1, &comparison(1, "guard_true")) + &bridges
}
