//! The search for runs on large units. Its work is counted, and never timed.

use super::log::sections;
use super::synthesis::explore;
use super::{Import, Linker};

fn a_loop(ops: &str) -> String {
    format!(
        "[1] {{jit-log-opt-loop\n# Loop 1 (f) : loop with 9 ops\n[i0, p1]\n\
         label(i0, p1, descr=TargetToken(5))\n{ops}jump(i0, p1, descr=TargetToken(5))\n\
         [2] jit-log-opt-loop}}\n"
    )
}

fn a_bridge(guard: usize, ops: &str) -> String {
    format!(
        "[3] {{jit-log-opt-bridge\n# bridge out of Guard 0x{guard:x} with 9 ops\n[i0, p1]\n\
         {ops}jump(i0, p1, descr=TargetToken(5))\n[4] jit-log-opt-bridge}}\n"
    )
}

/// A guard that `i0` is the guard's own number, or that it is not.
fn comparison(guard: usize, kind: &str) -> String {
    let value = guard + 1;
    format!("i{value} = int_eq(i0, {guard})\n{kind}(i{value}, descr=<Guard0x{guard:x}>) [i0, p1]\n")
}

fn excluded_numbers(count: usize) -> String {
    a_loop(&(1..=count).map(|guard| comparison(guard, "guard_false")).collect::<String>())
}

fn required_items(count: usize) -> String {
    let required = |n: usize| {
        format!(
            "i{} = getarrayitem_gc_i(p1, {n}, descr=<ArrayS 8>)\n\
             guard_value(i{0}, 99, descr=<Guard0x{n:x}>) []\n",
            n + 1
        )
    };
    a_loop(&(1..=count).rev().map(required).collect::<String>())
}

fn bridges_out_of_bridges(count: usize) -> String {
    let bridges = (1..count).map(|guard| a_bridge(guard, &comparison(guard + 1, "guard_true")));
    a_loop(&comparison(1, "guard_true")) + &bridges.collect::<String>()
}

fn bridges_side_by_side(count: usize) -> String {
    let bridges = (1..=count).map(|guard| a_bridge(guard, ""));
    excluded_numbers(count) + &bridges.collect::<String>()
}

fn work(log: &str) -> u64 {
    let mut linker = Linker::default();
    for section in sections(log) {
        linker.add(&section).unwrap();
    }
    explore(&linker.program, &(0..linker.program.units.len()).collect(), 0).work
}

fn imported(log: &str) -> Import<'_> {
    let mut import = Import::new(log);
    while import.next_case().is_some() {}
    assert_eq!(import.summary.skipped, []);
    import
}

#[test]
fn a_long_unit_is_wholly_reached_with_about_as_much_work_for_each_op() {
    for shape in [excluded_numbers, required_items] {
        let log = shape(3000);
        let small = work(&shape(300));
        let large = work(&log);
        assert!(large <= 15 * small, "{small}, then {large}");
        let summary = imported(&log).summary;
        assert_eq!((summary.ops_reached, summary.cut_short.len()), (summary.ops, 0));
    }
}

#[test]
fn a_long_list_is_built_with_few_objects_live_at_a_time() {
    let link = |n| format!("p{} = getfield_gc_r(p{n}, descr=<FieldP Node.next 8>)\n", n + 1);
    let log = a_loop(&(1..6000).map(link).collect::<String>());
    let summary = imported(&log).summary;
    assert_eq!(summary.ops_reached, summary.ops);
}

#[test]
fn a_hundred_bridges_are_wholly_reached() {
    for shape in [bridges_out_of_bridges, bridges_side_by_side] {
        let summary = imported(&shape(100)).summary;
        assert_eq!((summary.ops_reached, summary.cut_short.len()), (summary.ops, 0));
    }
}

#[test]
fn the_search_among_more_bridges_is_cut_short_and_says_so() {
    let log = bridges_out_of_bridges(2000);
    let small = work(&bridges_out_of_bridges(200));
    let large = work(&log);
    assert!(large <= 15 * small, "{small}, then {large}");
    let summary = imported(&log).summary;
    assert_eq!(summary.cut_short, ["loop 1"]);
    assert!((900..summary.ops).contains(&summary.ops_reached), "{summary:?}");
}
