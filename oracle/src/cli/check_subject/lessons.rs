//! The cases of `check-subject`. Each lesson adds one thing to those before it.

use std::ops::RangeInclusive;

use proptest::strategy::{Strategy, ValueTree};
use proptest::test_runner::TestRunner;
use sidexit_ir::case::Case;
use sidexit_ir::{Effect, Opcode};

use crate::generate::{Aim, Generator};
use crate::strategies::{Cell, OperandForm, Sample, SignatureCell};
use crate::subject::Support;

/// The most cells of one op that are tried, unless it has many signatures.
const CELLS_PER_OP: usize = 48;
const MOST_CELLS_PER_OP: usize = 200;
/// The least number of an op's cases that have a constant operand.
const CONSTANTS_PER_OP: usize = 8;
/// The bounds on the cases for a guard, or for an op that is not on numbers.
const CASES_PER_OTHER_OP: RangeInclusive<usize> = 12..=24;
const GENERATED_CASES: usize = 200;
/// A subject that compiles slowly gets so many times fewer.
const SLOWDOWN: usize = 6;

/// What the cases for single ops are made of.
const BASICS: &[(&str, &str)] = &[
    ("finish", "[]\nfinish()\nrun main()"),
    ("constants", "[]\nfinish(7, -1, 0x123456789abcdef0)\nrun main()"),
    ("inputs", "[i0, i1, i2]\nfinish(i2, i0, i0, i1)\nrun main(1, 2, -3)"),
    (
        "guards",
        "[i0, i1]\nguard_true(i0) [i1, None, 5]\nguard_false(i1) [i0]\nfinish(i0)
        run main(0, 3)\nrun main(0x100000000, 2)\nrun main(1, 0)",
    ),
];

/// These come once the ops on numbers work.
const CONTROL: &[(&str, &str)] = &[
    (
        "label and jump",
        "[i0, i1, i2]\nlabel(i0, i1, i2, descr=top)\nguard_true(i0) [i1, i2]
        i3 = int_sub(i0, 1)\njump(i3, i2, i1, descr=top)\nrun main(3, 10, 20)",
    ),
    (
        "bridge",
        "[i0, i1]\nguard_true(i0, descr=g) [i1, None, i0]\nfinish(i0)\nrun main(0, 5)
        bridge g [i0, i1]\ni2 = int_sub(i1, i0)\nfinish(i2)\nrun main(0, 5)\nrun main(1, 5)",
    ),
    (
        "jump from a bridge",
        "[i0, i1]\nlabel(i0, i1, descr=top)\nguard_true(i0, descr=g) [i1]\nfinish(i0, i1)
        bridge g [i0]\njump(i0, 9, descr=top)\nrun main(0, 5)",
    ),
    (
        "jump to another loop",
        "loop a [i0, i1]\nlabel(i0, i1, descr=top)\ni2 = int_sub(i0, i1)\nfinish(i2)
        loop b [i0]\njump(100, i0, descr=top)\nrun b(1)\nrun a(5, 3)",
    ),
    (
        "invalidate",
        "[i0]\nguard_not_invalidated() [i0, 1]\nfinish(i0)\nrun main(4)\ninvalidate main
        run main(4)",
    ),
    ("goto", "[i0, i1]\ngoto b(i1, i0)\nblock b(i2, i3)\nfinish(i2, i3, i0)\nrun main(1, 2)"),
    (
        "branch",
        "[i0]\nbranch i0 ? yes(i0) : no()\nblock yes(i1)\nfinish(i1)\nblock no()\nfinish(7)
        run main(0)\nrun main(0x100000000)",
    ),
    (
        "switch",
        "[i0]\nswitch i0 [0: b(10), -1: b(11), 7: b(12)] default b(i0)\nblock b(i1)\nfinish(i1)
        run main(0)\nrun main(-1)\nrun main(7)\nrun main(0x100000007)",
    ),
];

pub(super) struct Lesson {
    pub name: String,
    pub cases: Vec<Case>,
}

/// In the order in which they are to be tried. None is empty, and each keeps to the support.
pub(super) fn all(aim: &Aim) -> Vec<Lesson> {
    let support = &aim.support;
    let slowdown = if support.capabilities.compiles_slowly { SLOWDOWN } else { 1 };
    let mut teacher = Teacher { support, runner: TestRunner::deterministic(), slowdown };
    let mut lessons: Vec<Lesson> = BASICS.iter().map(written).collect();
    let on_numbers = teacher.on_numbers();
    let others = teacher.on_the_rest(&on_numbers);
    lessons.extend(on_numbers);
    lessons.extend(CONTROL.iter().map(written));
    lessons.extend(others);

    let mut generator = Generator::aimed(aim.clone());
    let indexes = 0..(GENERATED_CASES / slowdown) as u64;
    let cases = indexes.map(|index| generator.numbered(0, index, Some(10))).collect();
    lessons.push(Lesson { name: "generated cases".into(), cases });
    for lesson in &mut lessons {
        lesson.cases.retain(|case| support.check_steps(case).is_ok());
        for case in &mut lesson.cases {
            case.settings.retarget(aim.settings.options.target);
        }
    }
    lessons.retain(|lesson| !lesson.cases.is_empty());
    lessons
}

fn written(&(name, text): &(&str, &str)) -> Lesson {
    Lesson { name: name.into(), cases: vec![Case::parse(text).expect("a lesson is a case")] }
}

/// So many of `items`, evenly spread. Some repeat if there are too few.
fn spread<T: Copy>(items: &[T], count: usize) -> Vec<T> {
    (0..count).filter_map(|at| items.get(at * items.len() / count).copied()).collect()
}

struct Teacher<'a> {
    support: &'a Support,
    runner: TestRunner,
    slowdown: usize,
}

impl Teacher<'_> {
    fn draw(&mut self, cases: impl Strategy<Value = Sample>) -> Case {
        cases.new_tree(&mut self.runner).expect("no case is filtered out").current().case
    }

    /// A lesson for each op on numbers or raw memory, over its signatures.
    fn on_numbers(&mut self) -> Vec<Lesson> {
        let mut cells = SignatureCell::all(self.support);
        cells.retain(|cell| cell.form != OperandForm::Spilled);
        // The cases for a load begin with stores.
        cells.sort_by_key(|cell| cell.signature.opcode == Opcode::RawLoad);
        let mut lessons = Vec::new();
        for cells in cells.chunk_by(|one, next| one.signature.opcode == next.signature.opcode) {
            let signatures = cells.chunk_by(|one, next| one.signature == next.signature).count();
            let most = (4 * signatures).clamp(CELLS_PER_OP, MOST_CELLS_PER_OP) / self.slowdown;
            let mut chosen = spread(cells, most.min(cells.len()));
            // One case runs its inputs through all boundary values, so only constants gain from a
            // second case for a cell.
            let has_constant = |cell: &SignatureCell| cell.form == OperandForm::Constant;
            let with_constant: Vec<_> = cells.iter().copied().filter(has_constant).collect();
            let so_far = chosen.iter().copied().filter(has_constant).count();
            let lacking = (CONSTANTS_PER_OP / self.slowdown).saturating_sub(so_far);
            chosen.extend(spread(&with_constant, lacking));
            let cases = chosen.into_iter().map(|cell| self.draw(cell.cases()));
            let name = cells[0].signature.opcode.name().into();
            lessons.push(Lesson { name, cases: cases.collect() });
        }
        lessons
    }

    /// A lesson for each guard, and for each op of version 1 that has none in `earlier`.
    fn on_the_rest(&mut self, earlier: &[Lesson]) -> Vec<Lesson> {
        let cells = Cell::all();
        let mut lessons = Vec::new();
        for &opcode in Opcode::VERSION_1.iter().filter(|&&opcode| self.support.has(opcode)) {
            if earlier.iter().any(|lesson| lesson.name == opcode.name()) {
                continue;
            }
            let is_about_it = |cell: &&Cell| match opcode.effect() {
                Effect::Guard => cell.op == Opcode::IntAdd && cell.guard == opcode,
                _ => cell.op == opcode && cell.guard == Opcode::GuardTrue,
            };
            let is_plain = |cell: &&Cell| {
                cell.form != OperandForm::Spilled && cell.ty.is_none_or(|ty| self.support.holds(ty))
            };
            let own: Vec<Cell> =
                cells.iter().filter(is_about_it).filter(is_plain).copied().collect();
            let count = own.len().clamp(*CASES_PER_OTHER_OP.start(), *CASES_PER_OTHER_OP.end());
            let own = spread(&own, count / self.slowdown);
            let cases = own.into_iter().map(|cell| self.draw(cell.cases())).collect();
            lessons.push(Lesson { name: opcode.name().into(), cases });
        }
        lessons
    }
}
