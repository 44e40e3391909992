//! Trees of two or three ops that come to one op of the table, or to their own operand.
//!
//! Compilers look for such trees: a rotate as two shifts, a minimum as a select, an op and its
//! inverse. Each needs the same operand twice or constants that fit together, so by chance it would
//! be rare. Nobody lists them. [`mining`] finds them by trying all small trees on the interpreter,
//! and `table.txt` is its output.
//!
//! A spelling is often written slightly wrong, since the bug is in a rule that matches too much.

#[cfg(test)]
mod mining;

use std::sync::LazyLock;

use sidexit_ir::{Literal, Opcode, Operand, Rule, Type};
use smallvec::SmallVec;

use super::floats::bits_of;
use super::fragments::swap_operands;
use super::shape::Shape;
use super::writer::Writer;
use crate::coverage::Form;
use crate::witness::interpreter::LaneOp;

/// The names of the results of a spelling's first steps.
const RESULTS: [&str; 2] = ["a", "b"];

/// The spellings of one op, the shortest first. A spelling is steps with `; ` between them, and a
/// step is an op and its operands.
struct Spellings {
    is_float: bool,
    lines: Vec<&'static str>,
}

static TABLE: LazyLock<Vec<Spellings>> = LazyLock::new(|| {
    let lines = include_str!("table.txt").lines().filter(|line| !line.starts_with('#'));
    let rows: Vec<(&str, &str)> = lines.filter_map(|line| line.split_once(": ")).collect();
    let spellings = |rows: &[(&'static str, &'static str)]| Spellings {
        is_float: rows[0].1.starts_with("float_"),
        lines: rows.iter().map(|&(_, steps)| steps).collect(),
    };
    rows.chunk_by(|one, next| one.0 == next.0).map(spellings).collect()
});

/// What each name stands for in one spelling.
struct Bindings {
    ty: Type,
    named: SmallVec<[(&'static str, Operand); 8]>,
}

impl Writer<'_, '_, '_> {
    /// Writes some spelling on `ty`, unless the subject lacks one of its ops.
    pub fn spelling(&mut self, ty: Type) -> Option<Operand> {
        let fitting = TABLE.iter().filter(|spellings| spellings.is_float == ty.lane().is_float());
        let lines = &self.choose.among(fitting)?.lines;
        let among_first = self.choose.between(1, lines.len());
        let line = lines[self.choose.below(among_first)];
        let steps: SmallVec<[&'static str; 3]> = line.split("; ").collect();
        let mut bindings = Bindings { ty, named: SmallVec::new() };
        let mut root = None;
        for (number, step) in steps.iter().enumerate() {
            let name = RESULTS.get(number).copied().unwrap_or_default();
            let result =
                self.spelled_step(step, is_only_tested(name, &steps[number + 1..]), &mut bindings)?;
            bindings.named.push((name, result));
            root = Some(result);
        }
        let root = root.filter(|root| root.value().is_some())?;
        let is_test = self.choose.chance(40);
        let read =
            if self.choose.chance(15) { self.read_by(root, root.ty(), is_test) } else { None };
        Some(read.unwrap_or(root))
    }

    fn spelled_step(
        &mut self,
        step: &'static str,
        is_only_tested: bool,
        bindings: &mut Bindings,
    ) -> Option<Operand> {
        let mut words = step.split(' ');
        let opcode = words.next().and_then(Opcode::named).expect("a step starts with an op");
        let mut args = SmallVec::<[Operand; 3]>::new();
        for name in words {
            args.push(self.bound(name, bindings)?);
        }
        let types: SmallVec<[Type; 3]> = args.iter().map(|arg| arg.ty()).collect();
        let is_test = opcode.info().rule == Rule::Truth;
        let mut form = match self.form(opcode, &types, bindings.ty) {
            Some(form) if !(is_test && is_only_tested) => form,
            _ if is_test && is_only_tested => self.test_on(opcode, bindings.ty)?,
            _ => return None,
        };
        if self.choose.chance(if is_test { 50 } else { 10 }) {
            form = self.sibling(form);
        }
        if self.choose.chance(if is_commutative(form.signature.opcode) || is_test { 35 } else { 5 })
        {
            swap_operands(form, &mut args);
        }
        Some(self.folded_or_emitted(form, &args))
    }

    /// A front end would have folded an op on constants, which leaves two that fit together.
    fn folded_or_emitted(&mut self, form: Form, args: &[Operand]) -> Operand {
        let literals: Option<SmallVec<[Literal; 3]>> =
            args.iter().map(|arg| arg.literal()).collect();
        if let Some(literals) = literals
            && let Some(op) = LaneOp::of(form.signature)
            && let Some(ty) = form.signature.result
        {
            let lane =
                |index| op.apply([0, 1, 2].map(|at| literals[at.min(args.len() - 1)].lane(index)));
            return Literal::from_lanes(ty, (0..ty.lanes()).map(lane)).into();
        }
        self.emit(form, args)
    }

    /// What `name` stands for. A constant is now and then off by one, and a variable another one.
    fn bound(&mut self, name: &'static str, bindings: &mut Bindings) -> Option<Operand> {
        let known = bindings.named.iter().find(|&&(other, _)| other == name);
        let operand = match known {
            Some(&(_, operand)) if RESULTS.contains(&name) => return Some(operand),
            Some(&(_, operand)) if !self.choose.chance(4) => operand,
            _ => {
                let operand = self.first_meaning(name, bindings)?;
                bindings.named.push((name, operand));
                operand
            }
        };
        match operand.literal() {
            Some(literal) if self.choose.chance(10) => {
                let slip = self.choose.pick(&[1, -1]);
                let lanes = literal.lanes().map(|lane| lane.wrapping_add_signed(slip));
                Some(Literal::from_lanes(literal.ty(), lanes).into())
            }
            _ => Some(operand),
        }
    }

    fn first_meaning(&mut self, name: &'static str, bindings: &mut Bindings) -> Option<Operand> {
        use Opcode::*;
        let ty = bindings.ty;
        let shape = Shape::Number(ty);
        let integer = |value: i128| Operand::from(Literal::splat(ty, value as u128));
        let width = i128::from(ty.lane_bits());
        let (opcode, left, right) = match name {
            "x" => return Some(self.leaf(shape)),
            "y" | "z" if self.choose.chance(35) => return Some(self.tree_constant(shape)),
            "y" | "z" => return Some(self.leaf(shape)),
            "c" if self.choose.chance(20) => return Some(self.leaf(shape)),
            "c" if self.choose.chance(12) => return Some(integer(self.choose.pick(&[0, width]))),
            "c" => return Some(integer(self.choose.count(ty.lane()) as i128)),
            "w-1" => return Some(integer(width - 1)),
            "w-c" => (IntSub, integer(width), self.bound("c", bindings)?),
            "2^c" => (IntLshift, integer(1), self.bound("c", bindings)?),
            "2^c-1" => (IntAdd, self.bound("2^c", bindings)?, integer(-1)),
            _ => {
                let number: f64 = name.parse().expect("any other name is a number");
                let float = || Literal::splat(ty, bits_of(ty.lane(), number)).into();
                return Some(if ty.lane().is_float() { float() } else { integer(number as i128) });
            }
        };
        let form = self.form(opcode, &[ty, ty], ty)?;
        Some(self.folded_or_emitted(form, &[left, right]))
    }
}

/// Whether `later` steps read `name` only as the condition of a select.
fn is_only_tested(name: &str, later: &[&str]) -> bool {
    later.iter().all(|step| {
        let conditions = usize::from(step.starts_with("select "));
        step.split(' ').skip(1 + conditions).all(|word| word != name)
    })
}

fn is_commutative(opcode: Opcode) -> bool {
    use Opcode::*;
    matches!(opcode, IntAdd | IntMul | IntAnd | IntOr | IntXor | FloatAdd | FloatMul)
}
