//! What the generator reaches: each pair and boundary by its sweep, deep ops by its search, and
//! the far end of each size.

use std::collections::{BTreeMap, BTreeSet};

use sidexit_ir::case::{Case, Step};
use sidexit_ir::{Descr, Entry, Op, Opcode, Target, Unit};

use super::{ops_of, outside, replay};
use crate::coverage::{Counts, Recorder};
use crate::generate::Generator;
use crate::generate::choices::Choices;
use crate::generate::focus::Selection;
use crate::generate::schedule::{Style, Sweep};
use crate::generate::search::{Circuit, Conditions, Row, search};
use crate::subject::{Support, own_support};

#[test]
fn one_round_of_the_sweep_reaches_every_pair_and_every_boundary() {
    let support = own_support();
    let parts = Sweep::new(&support, &Selection::default()).len();
    let mut generator = Generator::aimed(outside(support.clone()));
    let sweeps = (0..).filter(|&index| matches!(Style::of_case(9, index, false), Style::Sweep(_)));
    let mut counts = Counts::default();
    let mut recorder = Recorder::default();
    let possible = support.combinations();
    for (done, index) in sweeps.take(parts).enumerate() {
        if done == parts / 2 {
            let missed = possible.pairs.without(&counts.combinations().pairs).count();
            assert!(3 * missed > possible.pairs.count(), "half a round misses only {missed}");
        }
        let case = generator.numbered(9, index, None);
        recorder.reset(&case);
        replay(&case, &mut recorder);
        recorder.count_features(&case, &mut counts);
    }
    let reached = counts.combinations();
    assert!(possible.pairs.count() > 8000 && possible.boundaries.count() > 3000);
    assert_eq!(possible.pairs.without(&reached.pairs), Default::default());
    assert_eq!(possible.boundaries.without(&reached.boundaries), Default::default());
}

#[test]
fn each_style_gets_its_share_of_every_second_case() {
    let styles = (0..3200).step_by(2).map(|index| Style::of_case(1, index, false));
    let sweeps = styles.clone().filter(|style| matches!(style, Style::Sweep(_))).count();
    let trees = styles.filter(|&style| style == Style::Trees).count();
    assert!((75..125).contains(&sweeps) && (550..650).contains(&trees), "{sweeps}, {trees}");
}

/// The values that the result of op `at` takes on the passing rows for the unit in `text`, and how
/// many rows fail a guard.
fn searched(text: &str, at: usize) -> (BTreeSet<i64>, usize) {
    let case = Case::parse(text).unwrap();
    let mut unit = case.units().next().unwrap().1.clone();
    let watched = unit.ops[at].result.unwrap();
    let guards: Vec<_> =
        unit.ops.iter().filter_map(|op| Some((op.exit.as_ref()?.id, false))).collect();
    let circuit = Circuit::of(&unit, &unit.inputs);
    let support = own_support();
    let mut conditions = Conditions {
        unit: &mut unit,
        support: &support,
        guards: &guards,
        promise_rate: 0,
        settled: Vec::new(),
    };
    let mut choose = Choices::seeded(fastrand::Rng::with_seed(1));
    let groups = search(&mut choose, circuit, 30, &mut conditions);
    let [rows] = &groups[..] else { panic!("the inputs are connected") };
    let values =
        (0..rows.passing_count()).map(|row| rows.lane(Row::Passing(row), watched).unwrap() as i64);
    (values.collect(), rows.failing_count())
}

#[test]
fn the_search_puts_a_deep_op_on_its_boundaries() {
    let text = "[i0]
        i1 = int_mul(i0, 0x123456789abcdef1)
        i2 = int_xor(i1, 0x5bd1e9955bd1e995)
        i3 = int_rotl(i2, 23)
        i4 = int_sub(77777777777, i3)
        i5 = int_mod(i4, -1)
        finish(i5)";
    let (dividends, _) = searched(text, 3);
    assert!(dividends.contains(&i64::MIN) && dividends.contains(&0), "{dividends:?}");
}

#[test]
fn the_search_passes_narrow_guards_and_fails_them_in_rows_of_their_own() {
    let text = "[i0]
        i1 = int_add(i0, 0x1234567890)
        i2 = uint_lt(i1, 100)
        guard_true(i2) []
        finish(i1)";
    let (sums, failing) = searched(text, 0);
    assert!(sums.iter().all(|sum| (0..100).contains(sum)), "{sums:?}");
    assert!(sums.contains(&0) && sums.contains(&99) && failing > 0, "{sums:?}");
}

/// The most bridges that lead from one to the next.
fn bridge_depth(case: &Case) -> usize {
    let mut depths = BTreeMap::new();
    for (entry, unit) in case.units() {
        let depth = if let Entry::Bridge(guard) = entry { depths[&guard] + 1 } else { 0 };
        depths.extend(unit.ops.iter().filter_map(|op| Some((op.exit.as_ref()?.id, depth))));
    }
    depths.into_values().max().unwrap_or(0)
}

fn class_depth(case: &Case) -> usize {
    let mut depths: Vec<usize> = Vec::new();
    for step in &case.steps {
        if let Step::Struct { parent, .. } = step {
            depths.push(parent.map_or(0, |parent| depths[parent.index()] + 1));
        }
    }
    depths.into_iter().max().unwrap_or(0)
}

/// The most ops of one kind of which each reads the one before it.
fn chain_length(unit: &Unit) -> usize {
    let mut chains = BTreeMap::new();
    for op in &unit.ops {
        let before = op.args.iter().filter_map(|arg| chains.get(&(arg.value()?, op.opcode)));
        let length = before.max().unwrap_or(&0) + 1;
        chains.extend(op.result.map(|result| ((result, op.opcode), length)));
    }
    chains.into_values().max().unwrap_or(0)
}

fn sizes_in(case: &Case) -> Vec<(&'static str, usize)> {
    let constant = |op: &Op, position: usize| {
        op.args[position].constant().map(|constant| constant.bits as usize)
    };
    let mut sizes = vec![("bridge depth", bridge_depth(case)), ("class depth", class_depth(case))];
    for (_, unit) in case.units() {
        let blocks = unit.ops.iter().filter(|op| op.opcode == Opcode::Block).count();
        sizes.extend([
            ("blocks", blocks),
            ("chain", chain_length(unit)),
            ("inputs", unit.inputs.len()),
        ]);
    }
    for op in ops_of(case) {
        let size = match (op.opcode, &op.descr) {
            (Opcode::Copystrcontent, _) => constant(op, 4).map(|length| ("copy", length)),
            (Opcode::NewArray | Opcode::Newstr, _) => {
                constant(op, 0).map(|length| ("allocation", length))
            }
            (Opcode::Switch, _) => Some(("keys", op.edges().len() - 1)),
            (Opcode::Block, _) => Some(("parameters", op.args.len())),
            (_, &Descr::Field(_, index)) => Some(("field", index as usize)),
            _ => None,
        };
        sizes.extend(size);
    }
    sizes
}

#[test]
fn each_size_reaches_a_power_of_two_its_neighbours_and_far_beyond() {
    let mut generator = Generator::aimed(outside(Support::everything(Target::X86_64)));
    let mut seen: BTreeMap<&str, BTreeSet<usize>> = BTreeMap::new();
    for index in 0..8000 {
        for (name, size) in sizes_in(&generator.numbered(6, index, None)) {
            seen.entry(name).or_default().insert(size);
        }
    }
    assert_eq!(seen.len(), 10);
    for (name, sizes) in seen {
        let has_all = [15, 16, 17, 32].iter().all(|size| sizes.contains(size));
        assert!(has_all && sizes.last() >= Some(&60), "{name}: {sizes:?}");
    }
}
