//! Finds the spellings in `table.txt`, by trying every tree of up to three common ops.
//!
//! A term is known by its values on some rows of operands. A tree is a spelling if its values are
//! those of one op, and if no part of it has a shorter form. Trees are tried on two kinds of rows.
//! On any operands they must be the op exactly. On small ones they only look like it, as `x * y / y`
//! looks like `x`, and those are the trees that a compiler gets wrong.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use sidexit_ir::{Effect, Opcode, Rule, Signature, Type};

use super::RESULTS;
use crate::coverage::Role;
use crate::generate::choices::Choices;
use crate::generate::floats::{bits_of, number_in};
use crate::witness::interpreter::LaneOp;

const ROWS: usize = 48;
const MOST_FOR_ONE_OP: usize = 16;
const INTEGER: Type = Type::I32;
const WIDTH: u128 = 32;

/// Of two steps with the same values, that with the earlier op is kept. The generator changes a
/// comparison for another at random, so a few stand for all.
#[rustfmt::skip]
const COMMON_OPS: &[Opcode] = {
    use Opcode::*;
    &[
        IntNeg, IntInvert, IntLshift, IntRshift, UintRshift, IntAdd, IntSub, IntMul, IntAnd, IntOr,
        IntXor, IntDiv, IntMod, UintDiv, IntLt, UintLt, IntEq, FloatNeg, FloatAbs, FloatAdd,
        FloatSub, FloatMul, FloatTruediv, FloatFloor, FloatLt, FloatEq, Select,
    ]
};

type Values = [u128; ROWS];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    Variable,
    Constant,
    Number,
    Truth,
}

#[derive(Clone, Debug)]
struct Term {
    name: &'static str,
    kind: Kind,
    values: Values,
}

/// An op, and positions among the terms.
#[derive(Clone, Copy, Debug)]
struct Step {
    op: LaneOp,
    args: [usize; 3],
}

impl Step {
    fn operands(&self) -> &[usize] {
        &self.args[..self.op.signature.operands().len()]
    }

    fn value(&self, terms: &[Term], row: usize) -> u128 {
        self.op.apply(self.args.map(|arg| terms[arg].values[row]))
    }

    fn values(&self, terms: &[Term]) -> Values {
        std::array::from_fn(|row| self.value(terms, row))
    }

    fn text(&self, terms: &[Term]) -> String {
        let names = self.operands().iter().map(|&arg| terms[arg].name);
        let words: Vec<&str> = std::iter::once(self.op.opcode().name()).chain(names).collect();
        words.join(" ")
    }
}

/// The form of `opcode` on `ty`, whose truths are integers.
fn lane_op(opcode: Opcode, ty: Type) -> Option<LaneOp> {
    let info = opcode.info();
    let mut operands = vec![ty; info.args.len()];
    if opcode == Opcode::Select {
        operands[0] = INTEGER;
    }
    let result = if info.rule == Rule::Truth { INTEGER } else { ty };
    let signature = Signature::new(opcode, &operands, Some(result));
    let is_plain = info.effect == Effect::Pure && info.rule != Rule::Fixed && signature.is_valid();
    is_plain.then(|| LaneOp::of(signature)).flatten()
}

fn leaves(ty: Type, are_small: bool) -> Vec<Term> {
    let choose = &mut Choices::seeded(fastrand::Rng::with_seed(1));
    let mut variable = |name| {
        let values = std::array::from_fn(|_| match choose.below(2000) as i128 - 1000 {
            small if ty.is_float() => bits_of(ty, (small | 1) as f64 / 8.0),
            small if are_small => (small | i128::from(small == 0)) as u128 & ty.lane_mask(),
            small if small % 3 == 0 => choose.unrelated_lane(ty),
            _ => choose.wide_bits() & ty.lane_mask(),
        });
        Term { name, kind: Kind::Variable, values }
    };
    let mut terms = vec![variable("x"), variable("y")];
    // Rows on which the two are equal or next to each other keep the comparisons apart.
    for row in ROWS - 12..ROWS {
        let distance = row as i128 % 3 - 1;
        let near = terms[0].values[row];
        terms[1].values[row] = if ty.is_float() {
            bits_of(ty, number_in(ty, near) + distance as f64 / 4.0)
        } else {
            near.wrapping_add_signed(distance) & ty.lane_mask()
        };
    }
    let constant = |name, value: &dyn Fn(u128) -> u128| {
        let most = if are_small { 12 } else { WIDTH - 1 };
        let values = std::array::from_fn(|row| value(1 + (7 * row as u128 + 4) % most));
        Term { name, kind: Kind::Constant, values }
    };
    if ty.is_float() {
        terms.push(variable("z"));
        let numbers = [("0.0", 0.0), ("1.0", 1.0), ("-1.0", -1.0), ("2.0", 2.0), ("0.5", 0.5)];
        terms.extend(numbers.map(|(name, number)| constant(name, &|_| bits_of(ty, number))));
    } else {
        terms.extend([
            constant("0", &|_| 0),
            constant("1", &|_| 1),
            constant("c", &|count| count),
            constant("w-c", &|count| WIDTH - count),
            constant("w-1", &|_| WIDTH - 1),
            constant("-1", &|_| ty.lane_mask()),
            constant("2^c", &|count| 1 << count),
            constant("2^c-1", &|count| (1 << count) - 1),
        ]);
    }
    terms
}

/// Each way to give `op` operands among `terms`, with at least one that varies.
fn steps_of(op: LaneOp, terms: &[Term], ty: Type) -> Vec<Step> {
    let arity = op.signature.operands().len();
    let is_select = op.opcode() == Opcode::Select;
    let mut steps = Vec::new();
    for number in 0..terms.len().pow(arity as u32) {
        let digit = |position: usize| {
            number / terms.len().pow((arity - 1 - position.min(arity - 1)) as u32)
        };
        let step = Step { op, args: [0, 1, 2].map(|position| digit(position) % terms.len()) };
        let kinds = || step.operands().iter().map(|&arg| terms[arg].kind);
        let is_typed = kinds().enumerate().all(|(position, kind)| match kind {
            _ if is_select && position == 0 => kind == Kind::Truth,
            Kind::Truth => ty == INTEGER,
            _ => true,
        });
        if is_typed && kinds().any(|kind| kind != Kind::Constant) {
            steps.push(step);
        }
    }
    steps
}

/// Folds the value on one more row into a digest of those before it.
fn digest(before: u64, value: u128) -> u64 {
    FxBuildHasher.hash_one((before, value as u64))
}

struct Miner {
    ty: Type,
    ops: Vec<LaneOp>,
    /// The leaves, and then the results of `tree`.
    terms: Vec<Term>,
    leaf_count: usize,
    tree: Vec<Step>,
    /// The ops to spell, by their values.
    targets: FxHashMap<Values, String>,
    /// The digests of the first rows of each target. Most trees are given up after one row.
    beginnings: FxHashSet<u64>,
    /// The values of the leaves, and of each single op on them.
    short: FxHashSet<Values>,
    found: Vec<Found>,
}

#[derive(Debug)]
struct Found {
    target: String,
    /// Sorted. Only one spelling is kept of those with the same ops.
    ops: Vec<Opcode>,
    constants: usize,
    text: String,
}

impl Miner {
    fn new(ty: Type, are_small: bool) -> Miner {
        let terms = leaves(ty, are_small);
        let mut miner = Miner {
            ty,
            ops: COMMON_OPS.iter().filter_map(|&opcode| lane_op(opcode, ty)).collect(),
            leaf_count: terms.len(),
            tree: Vec::new(),
            targets: FxHashMap::default(),
            beginnings: FxHashSet::default(),
            short: terms.iter().map(|term| term.values).collect(),
            found: Vec::new(),
            terms,
        };
        for &op in &miner.ops {
            let steps = steps_of(op, &miner.terms, ty);
            miner.short.extend(steps.iter().map(|step| step.values(&miner.terms)));
        }
        miner.add_target(
            miner.terms[0].values,
            format!("{} x", if ty == INTEGER { "integer" } else { "float" }),
        );
        for op in Opcode::ALL.iter().filter_map(|&opcode| lane_op(opcode, ty)) {
            for step in steps_of(op, &miner.terms, ty) {
                let text = step.text(&miner.terms);
                let (_, operands) = text.split_once(' ').expect("a step has operands");
                let last_role = Role::of(op.opcode(), step.operands().len() - 1);
                let plain: &[&str] = match last_role {
                    Role::Count => &["x c", "x y c"],
                    Role::Divisor => &["x y", "x 2^c"],
                    _ => &["x", "x y", "x y z"],
                };
                if plain.contains(&operands) {
                    miner.add_target(step.values(&miner.terms), text);
                }
            }
        }
        miner
    }

    fn add_target(&mut self, values: Values, name: String) {
        if is_constant(&values) {
            return;
        }
        self.targets.entry(values).or_insert(name);
        let mut beginning = 0;
        for value in values {
            beginning = digest(beginning, value);
            self.beginnings.insert(beginning);
        }
    }

    /// Whether each result so far is read by a later step, given that `last` comes next.
    fn uses_all(&self, last: &Step) -> bool {
        let is_read =
            |term| self.tree.iter().chain([last]).any(|step| step.operands().contains(&term));
        (self.leaf_count..self.terms.len()).all(is_read)
    }

    fn target_of(&self, step: &Step) -> Option<&String> {
        let mut beginning = 0;
        for row in 0..ROWS {
            beginning = digest(beginning, step.value(&self.terms, row));
            if !self.beginnings.contains(&beginning) {
                return None;
            }
        }
        self.targets.get(&step.values(&self.terms))
    }

    fn record(&mut self, last: &Step) {
        let Some(target) = self.target_of(last) else { return };
        let steps = || self.tree.iter().chain([last]);
        let mut ops: Vec<Opcode> = steps().map(|step| step.op.opcode()).collect();
        ops.sort_unstable();
        let operands = steps().flat_map(Step::operands);
        let constants = operands.filter(|&&arg| self.terms[arg].kind == Kind::Constant).count();
        let text = steps().map(|step| step.text(&self.terms)).collect::<Vec<_>>().join("; ");
        // The steps after one that has the answer only pad the tree.
        let values = last.values(&self.terms);
        if self.terms[self.leaf_count..].iter().all(|term| term.values != values) {
            self.found.push(Found { target: target.clone(), ops, constants, text });
        }
    }

    /// Tries each next step. `next_steps` keeps their lists, by the kinds of the results so far.
    fn extend(&mut self, next_steps: &mut FxHashMap<Vec<bool>, Vec<Step>>) {
        let kinds: Vec<bool> =
            self.terms[self.leaf_count..].iter().map(|term| term.kind == Kind::Truth).collect();
        let steps = next_steps.remove(&kinds).unwrap_or_else(|| {
            let steps = self.ops.iter().flat_map(|&op| steps_of(op, &self.terms, self.ty));
            let newest = self.terms.len() - 1;
            let is_last = self.tree.len() == RESULTS.len();
            steps.filter(|step| !is_last || step.operands().contains(&newest)).collect()
        });
        let mut seen = FxHashSet::default();
        for step in &steps {
            if !self.tree.is_empty() && self.uses_all(step) {
                self.record(step);
            }
            if let Some(&name) = RESULTS.get(self.tree.len())
                && let Some(values) = self.values_if_needed(step)
                && seen.insert(values)
            {
                let is_truth = step.op.opcode().info().rule == Rule::Truth;
                self.terms.push(Term {
                    name,
                    kind: if is_truth { Kind::Truth } else { Kind::Number },
                    values,
                });
                self.tree.push(*step);
                self.extend(next_steps);
                self.tree.pop();
                self.terms.pop();
            }
        }
        next_steps.insert(kinds, steps);
    }

    /// The values of `step`, unless something shorter has them.
    fn values_if_needed(&self, step: &Step) -> Option<Values> {
        let values = step.values(&self.terms);
        let is_on_leaves = step.operands().iter().all(|&arg| arg < self.leaf_count);
        let has_shorter = self.terms.iter().any(|term| term.values == values)
            || (!is_on_leaves
                && (self.short.contains(&values) || self.targets.contains_key(&values)));
        (!has_shorter && !is_constant(&values)).then_some(values)
    }
}

/// Whether nearly all rows are alike, so that they cannot tell the term from a constant.
fn is_constant(values: &Values) -> bool {
    values[..4].iter().any(|common| values.iter().filter(|&value| value != common).count() < 2)
}

/// Whether a tree of three steps has a step with which two steps would do.
fn is_padded(found: &Found, all: &[Found]) -> bool {
    let shorter = all.iter().take_while(|other| other.ops.len() < found.ops.len());
    let mut first_steps = shorter.filter_map(|other| other.text.split("; ").next());
    let has_itself = found.target.split(' ').next().and_then(Opcode::named);
    let is_circular = found.ops.len() == 3 && has_itself.is_some_and(|op| found.ops.contains(&op));
    is_circular || first_steps.any(|first| found.text.split("; ").any(|step| step == first))
}

/// The lines for each type, on any operands or on small ones.
fn table(kinds_of_rows: &[(Type, bool)]) -> String {
    let mut by_target: BTreeMap<String, Vec<Found>> = BTreeMap::new();
    for &(ty, are_small) in kinds_of_rows {
        let mut miner = Miner::new(ty, are_small);
        miner.extend(&mut FxHashMap::default());
        for found in miner.found {
            by_target.entry(found.target.clone()).or_default().push(found);
        }
    }
    let mut text = String::new();
    for (target, mut all) in by_target {
        // A stable sort keeps the exact spellings before those that only look right.
        all.sort_by_key(|found| (found.ops.len(), found.constants));
        let mut seen = BTreeSet::new();
        for found in all
            .iter()
            .filter(|found| !is_padded(found, &all) && seen.insert(&found.ops))
            .take(MOST_FOR_ONE_OP)
        {
            _ = writeln!(text, "{target}: {}", found.text);
        }
    }
    text
}

const FLOATS: (Type, bool) = (Type::F64, true);

/// Run it after a change to the op table or to the miner.
#[test]
#[ignore = "takes a minute, and rewrites table.txt"]
fn mine_the_spellings() {
    let header = "# mining.rs wrote this. A line has an op, and steps that give it.\n";
    let mined = table(&[(INTEGER, false), (INTEGER, true), FLOATS]);
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/src/generate/spellings/table.txt");
    std::fs::write(path, header.to_owned() + &mined).unwrap();
}

/// Evaluates a line's steps on `terms`, and tells whether they give its op.
fn gives_its_op(line: &str, ty: Type, mut terms: Vec<Term>) -> bool {
    let (target, steps) = line.split_once(": ").unwrap();
    let values_of = |step: &str, terms: &[Term]| {
        let words: Vec<&str> = step.split(' ').collect();
        let position = |name| terms.iter().position(|term| term.name == name).unwrap();
        let args = [1, 2, 3].map(|at| position(words[at.min(words.len() - 1)]));
        match Opcode::named(words[0]) {
            Some(opcode) => Step { op: lane_op(opcode, ty).unwrap(), args }.values(terms),
            None => terms[args[0]].values,
        }
    };
    let wanted = values_of(target, &terms);
    for (step, name) in steps.split("; ").zip(RESULTS.into_iter().chain(["root"])) {
        terms.push(Term { name, kind: Kind::Number, values: values_of(step, &terms) });
    }
    terms.last().unwrap().values == wanted
}

#[test]
fn each_line_of_the_table_gives_its_op() {
    let holds = |line: &str| {
        let ty = if line.starts_with("float") { Type::F64 } else { INTEGER };
        [false, true].into_iter().any(|are_small| gives_its_op(line, ty, leaves(ty, are_small)))
    };
    let lines: Vec<&str> = include_str!("table.txt").lines().skip(1).collect();
    assert_eq!(lines.iter().find(|line| !holds(line)), None);
    assert!(!holds("int_rotl x c: int_lshift x c; int_rshift x w-c; int_or a b"));
    for known in [
        "int_rotl x c: int_lshift x c; uint_rshift x w-c; int_or a b",
        "int_min x y: int_lt x y; select a x y",
        "integer x: int_add x y; int_sub a y",
    ] {
        assert!(lines.contains(&known), "{known}");
    }
}
