//! Writes a function as textual LLVM IR.
//!
//! No run of it meets undefined behaviour or poison: a partial instruction is bare only where the
//! translator or a promise keeps its operands in range, and only a promise sets a flag like `nsw`.

mod control;
mod float;
mod integer;
mod memory;
mod term;
mod vector;

use std::collections::BTreeSet;
use std::fmt::{Display, Write};

use sidexit_ir::{Target, Type};

use super::invocation::Architecture;
use crate::subject::function::{Compute, Function, Inst, Operation, Var};
use control::Incoming;
use term::{Shape, Term};

/// The branch weights that [`control`] names: `!0` for a cold first edge, `!1` for a cold second.
const WEIGHTS: &str = "!0 = !{!\"branch_weights\", i32 1, i32 2000}\n\
                       !1 = !{!\"branch_weights\", i32 2000, i32 1}\n";
/// The C API of LLVM 14 has no other way to choose the ABI.
const RISCV_ABI: &str = "!llvm.module.flags = !{!2}\n!2 = !{i32 1, !\"target-abi\", !\"lp64d\"}\n";

/// What the text depends on, besides the function.
#[derive(Clone, Copy, Debug)]
pub(super) struct Style {
    pub version: u32,
    pub target: Target,
    pub attributes: &'static str,
}

impl Style {
    /// Opaque pointers were unfinished in LLVM 14. Later versions still parse typed ones.
    fn pointer(self) -> Shape {
        if self.version == 14 { Shape::BYTE_POINTER } else { Shape::POINTER }
    }
}

#[derive(Debug)]
pub(super) struct Definition {
    /// The function's symbol.
    pub name: String,
    text: String,
    /// Those of the intrinsics that it calls.
    declarations: BTreeSet<String>,
    has_weights: bool,
}

pub(super) fn module<'a>(
    style: Style,
    definitions: impl IntoIterator<Item = &'a Definition>,
) -> String {
    let mut text = format!("target triple = \"{}\"\n", Architecture::of(style.target).triple);
    let mut declarations = BTreeSet::new();
    let mut has_weights = false;
    for definition in definitions {
        text += "\n";
        text += &definition.text;
        declarations.extend(&definition.declarations);
        has_weights |= definition.has_weights;
    }
    for declaration in declarations {
        text += declaration;
    }
    if has_weights {
        text += WEIGHTS;
    }
    if style.target == Target::Riscv64 {
        text += RISCV_ABI;
    }
    text
}

pub(super) fn define(function: &Function, style: Style) -> Definition {
    let mut writer = Writer {
        function,
        style,
        terms: vec![None; function.var_count],
        body: String::new(),
        names: 0,
        incoming: function.blocks.iter().map(|_| Vec::new()).collect(),
        declarations: BTreeSet::new(),
        has_weights: false,
    };
    let words = Term::new(style.pointer(), "%words");
    writer.bind(function.blocks[0].params[0], words.clone());
    for param in function.blocks[1..].iter().flat_map(|block| &block.params) {
        let name = writer.fresh_name();
        writer.bind(*param, Term::new(param.ty.into(), name));
    }
    if function.slot_size > 0 {
        writer.line(format_args!("%slot = alloca i8, i32 {}, align 8", function.slot_size));
    }
    // A block's phis are known only once all that jump to it are written.
    let mut bodies = Vec::new();
    for (index, block) in function.blocks.iter().enumerate() {
        for inst in &block.insts {
            writer.inst(inst);
        }
        writer.end(index, &block.end);
        bodies.push(std::mem::take(&mut writer.body));
    }
    let name = format!("loop{}", function.id.0);
    let result = if style.target == Target::Riscv64 { "signext i32" } else { "i32" };
    writer.body = format!("define {result} @{name}({words}) {} {{\n", style.attributes);
    for (index, body) in bodies.iter().enumerate() {
        writer.header(index);
        writer.body += body;
    }
    let Writer { body, declarations, has_weights, .. } = writer;
    Definition { name, text: body + "}\n", declarations, has_weights }
}

struct Writer<'a> {
    function: &'a Function,
    style: Style,
    /// What stands for each variable that has been defined.
    terms: Vec<Option<Term>>,
    body: String,
    /// How many values have a name.
    names: usize,
    /// The edges into each block so far.
    incoming: Vec<Vec<Incoming>>,
    declarations: BTreeSet<String>,
    has_weights: bool,
}

impl Writer<'_> {
    fn inst(&mut self, inst: &Inst) {
        match *inst {
            Inst::Constant(var) => {
                let lanes = self.function.constant(var).expect("a constant has bits");
                self.bind(var, Term::constant(var.ty.into(), lanes));
            }
            Inst::Compute(ref compute) => {
                let term = self.compute(compute);
                self.bind(compute.result, term);
            }
            Inst::Checked { result, overflowed, operation, sign, args, spelling } => {
                let args = args.map(|arg| self.read(arg));
                let checked = self.checked(operation, sign, &args, spelling);
                self.bind(result, checked.wrapped);
                self.bind(overflowed, checked.overflowed);
            }
            Inst::Load { result, from, narrow } => {
                let term = self.load(result.ty.into(), from, narrow);
                self.bind(result, term);
            }
            Inst::Store { value, to, narrow } => self.store(value, to, narrow),
            Inst::Atomic { result, operation, at, ref args } => {
                let term = self.atomic(operation, at, args);
                self.bind(result, term);
            }
            Inst::SlotAddress(var) => self.bind(var, Term::new(self.style.pointer(), "%slot")),
            Inst::Call { result, callee, abi, ref args, narrow } => {
                self.call(result, callee, abi, args, narrow);
            }
        }
    }

    fn compute(&mut self, compute: &Compute) -> Term {
        use Operation::*;
        let args: Vec<Term> = compute.args.iter().map(|&arg| self.read(arg)).collect();
        let result = Shape::from(compute.result.ty);
        match compute.operation {
            Copy if compute.spelling.pick(2) == 0 => args[0].clone(),
            Copy => self.assign(result, format_args!("freeze {}", args[0])),
            Bitcast => self.convert("bitcast", &args[0], result),
            Select => self.select(&args[0], &args[1], &args[2]),
            Truth if result.is_vector() => self.convert("sext", &args[0], result),
            Truth => self.convert("zext", &args[0], result),
            Splat | GetLane | SetLane | Shuffle | ReduceAdd | ReduceAnd | ReduceOr | ReduceXor => {
                self.vector(compute, &args)
            }
            ToFloat(_) => self.float(compute, &args),
            _ if compute.args[0].ty.lane().is_float() => self.float(compute, &args),
            _ => self.integer(compute, &args),
        }
    }

    fn bind(&mut self, var: Var, term: Term) {
        self.terms[var.index] = Some(term);
    }

    /// The function's argument and its slot are pointers.
    fn term(&self, var: Var) -> Term {
        self.terms[var.index].clone().expect("a block comes after those that dominate it")
    }

    /// As a number.
    fn read(&mut self, var: Var) -> Term {
        let term = self.term(var);
        if term.shape == self.style.pointer() {
            return self.convert("ptrtoint", &term, Type::I64.into());
        }
        term
    }

    fn line(&mut self, instruction: impl Display) {
        writeln!(self.body, "  {instruction}").expect("a string takes any text");
    }

    fn fresh_name(&mut self) -> String {
        self.names += 1;
        format!("%v{}", self.names)
    }

    fn assign(&mut self, shape: Shape, instruction: impl Display) -> Term {
        let name = self.fresh_name();
        self.line(format_args!("{name} = {instruction}"));
        Term::new(shape, name)
    }

    /// A cast, unless `value` has that shape already.
    fn convert(&mut self, cast: &str, value: &Term, to: Shape) -> Term {
        if value.shape == to {
            return value.clone();
        }
        self.assign(to, format_args!("{cast} {value} to {to}"))
    }

    fn binary(&mut self, instruction: &str, a: &Term, b: &Term) -> Term {
        self.assign(a.shape, format_args!("{instruction} {a}, {}", b.name))
    }

    /// `instruction` includes the predicate.
    fn compare(&mut self, instruction: &str, a: &Term, b: &Term) -> Term {
        self.assign(a.shape.with_bits(1), format_args!("{instruction} {a}, {}", b.name))
    }

    fn select(&mut self, condition: &Term, yes: &Term, no: &Term) -> Term {
        self.assign(yes.shape, format_args!("select {condition}, {yes}, {no}"))
    }

    /// Declares an intrinsic, and gives the instruction that calls it.
    fn intrinsic_call(
        &mut self,
        result: impl Display,
        name: &str,
        overloads: &[Shape],
        args: &[Term],
    ) -> String {
        let suffixes: String = overloads.iter().map(|shape| shape.suffix()).collect();
        let callee = format!("{result} @llvm.{name}{suffixes}");
        let params = list(args.iter().map(|arg| arg.shape));
        self.declarations.insert(format!("declare {callee}({params})\n"));
        format!("call {callee}({})", list(args))
    }

    /// Calls an intrinsic whose result is like its first argument.
    fn intrinsic(&mut self, name: &str, args: &[Term]) -> Term {
        let shape = args[0].shape;
        let call = self.intrinsic_call(shape, name, &[shape], args);
        self.assign(shape, call)
    }

    /// Calls an intrinsic that is named for both its result and its first argument.
    fn converting_intrinsic(&mut self, name: &str, args: &[Term], result: Shape) -> Term {
        let call = self.intrinsic_call(result, name, &[result, args[0].shape], args);
        self.assign(result, call)
    }
}

fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}
