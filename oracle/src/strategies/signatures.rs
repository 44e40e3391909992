//! The matrix over the signatures that a subject supports.
//!
//! A case is one op on drawn operands, and then a guard that has its result in the fail args.

use std::fmt::Write;

use arbitrary::Unstructured;
use proptest::prelude::*;
use sidexit_ir::case::Case;
use sidexit_ir::{Effect, Literal, Opcode, Place, Promises, Rule, Signature, Type};

use super::boundary_runs::with_boundary_runs;
use super::{OperandForm, Sample, bytes};
use crate::coverage::palette;
use crate::generate::Choices;
use crate::promote::with_expectations;
use crate::subject::Support;
use crate::witness::interpreter::{Lanes, promises_that_hold};

/// It holds the widest value at any offset that is drawn.
const BUFFER_WORDS: usize = 5;
/// How often a lane is drawn again if it breaks a promise.
const DRAWS: usize = 4;

/// One cell of the matrix over a subject's signatures: an op on numbers or on raw memory, then a
/// guard that has its result in the fail args and tests it if it can.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SignatureCell {
    pub signature: Signature,
    /// Those that the subject requires, and at most one more.
    pub promises: Promises,
    pub form: OperandForm,
    pub passes: bool,
    /// Whether the subject has guards on the result's type.
    tests_result: bool,
    /// Whether it has the store that gives a load something to find.
    fills_buffer: bool,
}

impl SignatureCell {
    /// Every cell that `support` allows. Of the integer widths that are no power of two, it has
    /// 7, 24 and 65 bits.
    pub fn all(support: &Support) -> Vec<SignatureCell> {
        let numbers = palette(|ty| ty != Type::Ref && support.holds(ty));
        let mut cells = Vec::new();
        for &opcode in Opcode::ALL.iter().filter(|&&opcode| has_cells(opcode, support)) {
            for (signature, required) in support.signatures(opcode, &numbers) {
                add_cells(&mut cells, signature, required, support);
            }
        }
        cells
    }

    /// Cases for this cell. Each has one run on drawn operands, and then one for each pair of
    /// boundary values that keeps its promises and leaves by the same exit, `passed` or `failed`.
    /// Each run expects the interpreter's result.
    pub fn cases(self) -> impl Strategy<Value = Sample> {
        bytes(128 + 16 * self.lanes() as usize).prop_map(move |bytes| Sample {
            case: self.case(&mut Choices::new(&mut Unstructured::new(&bytes))),
            cell: None,
            signature_cell: Some(self),
        })
    }

    fn lanes(self) -> u32 {
        self.signature.types().map(Type::lanes).max().unwrap_or(1)
    }

    fn is_access(self) -> bool {
        is_access(self.signature.opcode)
    }

    /// Whether the operand at `position` is the same value as the one before it.
    fn repeats(self, position: usize) -> bool {
        let types = self.signature.operands();
        let first_free = if self.is_access() { 2 } else { 0 };
        self.form == OperandForm::Twice
            && position > first_free
            && types[position] == types[position - 1]
            && self.signature.opcode.info().args[position] != Place::ByteCount
    }

    /// Gives each operand that repeats the constant of the one before it.
    fn with_repeats(self, mut operands: Vec<Literal>) -> Vec<Literal> {
        for position in (0..operands.len()).filter(|&position| self.repeats(position)) {
            operands[position] = operands[position - 1];
        }
        operands
    }

    fn keeps_promises(self, operands: &[Literal]) -> bool {
        let lanes: Vec<Lanes> = operands.iter().copied().map(Lanes::from).collect();
        self.promises.is_empty()
            || promises_that_hold(self.signature, &lanes).contains(self.promises)
    }

    /// Zeros and ones that keep the promises, if any do.
    fn plain_operands(self) -> Option<Vec<Literal>> {
        let operands = |[first, others]: [u128; 2]| {
            let lanes = std::iter::once(first).chain(std::iter::repeat(others));
            let types = self.signature.operands().iter();
            self.with_repeats(
                types.zip(lanes).map(|(&ty, lane)| Literal::splat(ty, lane)).collect(),
            )
        };
        let mut candidates = [[0, 0], [0, 1], [1, 1]].into_iter().map(operands);
        candidates.find(|operands| self.keeps_promises(operands))
    }

    /// A whole vector seldom keeps a promise by chance, so drawn lanes are taken one by one.
    fn draw_operands(self, choose: &mut Choices<'_, '_>) -> Vec<Literal> {
        let mut operands = self.plain_operands().expect("the cell can be");
        let mut open_lanes: Vec<u32> = (0..self.lanes()).collect();
        for _ in 0..DRAWS {
            if open_lanes.is_empty() {
                break;
            }
            let types = self.signature.operands().iter();
            let drawn = self.with_repeats(types.map(|&ty| choose.literal(ty)).collect());
            open_lanes.retain(|&lane| {
                let mixed = |(old, new): (&Literal, &Literal)| {
                    let lane = lane % old.ty().lanes();
                    old.with_lane(lane, new.lane(lane))
                };
                let candidate: Vec<Literal> = operands.iter().zip(&drawn).map(mixed).collect();
                let is_good = self.keeps_promises(&candidate);
                if is_good {
                    operands = candidate;
                }
                !is_good
            });
        }
        operands
    }

    fn case(self, choose: &mut Choices<'_, '_>) -> Case {
        let draft = Draft::new(self, choose);
        let tested = if self.tests_result { RESULT } else { ONE };
        let guards = match self.signature.opcode.effect() {
            Effect::Overflow => ["guard_overflow(", "guard_no_overflow("].map(String::from),
            _ => ["guard_true", "guard_false"].map(|guard| format!("{guard}({tested}, ")),
        };
        let wanted = if self.passes { "passed" } else { "failed" };
        let leaves_as_wanted = |case: &Case| {
            let mut exits = case.runs().filter_map(|run| run.expect.as_ref());
            exits.all(|&(exit, _)| case.names.exit(exit) == wanted)
        };
        let mut cases = guards.iter().map(|guard| draft.completed(guard));
        let case = cases.find(leaves_as_wanted).expect("a guard fails where its opposite passes");
        with_boundary_runs(case, self.signature.opcode)
    }
}

fn is_access(opcode: Opcode) -> bool {
    matches!(opcode.info().rule, Rule::Raw | Rule::Atomic)
}

fn has_cells(opcode: Opcode, support: &Support) -> bool {
    match opcode.effect() {
        Effect::Pure => true,
        Effect::Overflow => {
            support.has(Opcode::GuardOverflow) && support.has(Opcode::GuardNoOverflow)
        }
        _ => is_access(opcode),
    }
}

fn add_cells(
    cells: &mut Vec<SignatureCell>,
    signature: Signature,
    required: Promises,
    support: &Support,
) {
    let takes =
        |opcode, types: &[Type]| support.requires(Signature::new(opcode, types, None)).is_some();
    let has_guards = |ty| takes(Opcode::GuardTrue, &[ty]) && takes(Opcode::GuardFalse, &[ty]);
    let tests_result = signature.result.is_some_and(has_guards);
    let fills_buffer = takes(Opcode::RawStore, &[Type::I64; 3]);
    let spills = signature.operands().iter().all(|&ty| takes(Opcode::ForceSpill, &[ty]));
    let mut promise_sets = vec![required];
    if !support.is_version_1() {
        let optional = signature.opcode.info().promises.without(required);
        promise_sets.extend(optional.iter().map(|promise| required | promise));
    }
    for promises in promise_sets {
        for &form in OperandForm::ALL {
            let cell = SignatureCell {
                signature,
                promises,
                form,
                passes: true,
                tests_result,
                fills_buffer,
            };
            if (spills || form != OperandForm::Spilled) && cell.plain_operands().is_some() {
                cells.extend([cell, SignatureCell { passes: false, ..cell }]);
            }
        }
    }
}

/// The op's result, and an input that is 1.
const RESULT: &str = "v50";
const ONE: &str = "i90";

/// The text of a case up to and including the cell's op.
struct Draft {
    cell: SignatureCell,
    /// The loop's inputs, and the constants that the run passes for them.
    inputs: Vec<String>,
    passed: Vec<String>,
    ops: String,
}

impl Draft {
    fn new(cell: SignatureCell, choose: &mut Choices<'_, '_>) -> Draft {
        let mut draft =
            Draft { cell, inputs: vec![ONE.into()], passed: vec!["1".into()], ops: String::new() };
        let signature = cell.signature;
        let mut args = draft.operands(choose);
        if cell.is_access() && cell.fills_buffer {
            for offset in (0..BUFFER_WORDS).map(|word| 8 * word) {
                let bits = choose.integer(Type::I64);
                _ = writeln!(draft.ops, "raw_store(@b, {offset}, {bits}, descr=i64)");
            }
        }
        let last_type = signature.types().last().expect("the op has a type");
        match signature.opcode.info().rule {
            Rule::Raw => args.push(format!("descr={}", last_type.name())),
            Rule::Shuffle => {
                let lanes = signature.operands()[0].lanes() as usize;
                let positions = choose.shuffle_positions(lanes, last_type.lanes() as usize);
                let positions: Vec<String> = positions.iter().map(u8::to_string).collect();
                args.push(format!("<{}>", positions.join(", ")));
            }
            _ => {}
        }
        if !cell.promises.is_empty() {
            args.push(format!("assume={}", cell.promises));
        }
        if let Some(ty) = signature.result {
            _ = write!(draft.ops, "{RESULT}: {} = ", ty.name());
        }
        _ = writeln!(draft.ops, "{}({})", signature.opcode.name(), args.join(", "));
        draft
    }

    fn operands(&mut self, choose: &mut Choices<'_, '_>) -> Vec<String> {
        let cell = self.cell;
        let info = cell.signature.opcode.info();
        let mut args: Vec<String> = Vec::new();
        for (position, mut constant) in cell.draw_operands(choose).into_iter().enumerate() {
            if cell.is_access() && position == 1 {
                // Only an atomic has to be aligned.
                let offset =
                    if info.rule == Rule::Atomic { 8 * choose.below(2) } else { choose.below(9) };
                constant = Literal::splat(Type::I64, offset as u128);
            }
            let is_last = position + 1 == info.args.len();
            args.push(if cell.is_access() && position == 0 {
                "@b".into()
            } else if info.args[position] == Place::ByteCount {
                choose.pick(&["1", "2", "4"]).into()
            } else if cell.repeats(position) {
                args[position - 1].clone()
            } else if cell.form == OperandForm::Constant && (is_last || choose.chance(40)) {
                format!("{constant}_{}", constant.ty().name())
            } else {
                self.input(constant)
            });
        }
        args
    }

    fn input(&mut self, constant: Literal) -> String {
        let name = format!("v{}", self.inputs.len());
        if self.cell.form == OperandForm::Spilled {
            _ = writeln!(self.ops, "force_spill({name})");
        }
        self.inputs.push(format!("{name}: {}", constant.ty().name()));
        self.passed.push(constant.to_string());
        name
    }

    /// `guard` is the guard's text up to its `descr`.
    fn completed(&self, guard: &str) -> Case {
        let buffer = if self.cell.is_access() {
            format!("buffer b {}", 8 * BUFFER_WORDS)
        } else {
            String::new()
        };
        let inputs = self.inputs.join(", ");
        let passed = self.passed.join(", ");
        let ops = &self.ops;
        let result = if self.cell.signature.result.is_some() { RESULT } else { ONE };
        let second = if self.cell.form == OperandForm::Twice { result } else { ONE };
        let text = format!(
            "{buffer}
            loop main [{inputs}]
            {ops}
            {guard}descr=failed) [{result}, {second}]
            finish({result}, descr=passed)
            run main({passed})"
        );
        let case = Case::parse(&text).unwrap_or_else(|error| panic!("{error}\n{text}"));
        with_expectations(&case, 1000).unwrap_or_else(|error| panic!("{}\n{text}", error.cause))
    }
}
