//! Loads, stores, atomics and calls.

use std::fmt::Display;

use sidexit_ir::{Abi, Item, Target};

use super::integer::by_sign;
use super::term::{Shape, Term};
use super::{Writer, list};
use crate::subject::function::{Access, Atomic, Sign, Var};

/// One thread runs the code, so all of them mean the same.
const ORDERINGS: [&str; 5] = ["seq_cst", "monotonic", "acquire", "release", "acq_rel"];

fn shape_of(item: Item) -> Shape {
    Shape::integer(8 * item.size())
}

/// The whole words that hold a value, if its lanes are not whole bytes. LLVM leaves it undefined
/// what a load of such a type gives, unless a store of the same type wrote the bytes.
fn container(shape: Shape) -> Option<Shape> {
    let is_ragged = !shape.bits.is_multiple_of(8);
    is_ragged.then(|| Shape::integer(shape.total_bits().next_multiple_of(64)))
}

/// Any smaller alignment is as true.
fn alignment(access: Access) -> u32 {
    if access.spelling.derive(1).pick(3) == 2 { 1 } else { access.alignment }
}

fn volatility(access: Access) -> &'static str {
    if access.spelling.derive(2).pick(5) == 4 { " volatile" } else { "" }
}

impl Writer<'_> {
    fn address(&mut self, access: Access) -> Term {
        let pointer = self.style.pointer();
        let base = self.term(access.base);
        let offset = Term::splat(Shape::integer(64), access.offset);
        if access.offset != 0 && base.shape != pointer && access.spelling.pick(2) == 1 {
            let sum = self.binary("add", &base, &offset);
            return self.convert("inttoptr", &sum, pointer);
        }
        let base = self.convert("inttoptr", &base, pointer);
        if access.offset == 0 {
            return base;
        }
        self.assign(pointer, format_args!("getelementptr i8, {base}, {offset}"))
    }

    /// The name of `address` as a pointer to `pointee`.
    fn pointing_to(&mut self, pointee: impl Display, address: Term) -> String {
        if address.shape == Shape::POINTER {
            return address.name;
        }
        let name = self.fresh_name();
        self.line(format_args!("{name} = bitcast {address} to {pointee}*"));
        name
    }

    /// The operand through which a value of `shape` is accessed.
    fn pointer(&mut self, access: Access, shape: Shape) -> String {
        let address = self.address(access);
        let ty = if address.shape == Shape::POINTER { "ptr".into() } else { format!("{shape}*") };
        format!("{ty} {}", self.pointing_to(shape, address))
    }

    pub(super) fn load(&mut self, shape: Shape, from: Access, narrow: Option<Item>) -> Term {
        let in_memory = narrow.map(shape_of).or(container(shape)).unwrap_or(shape);
        let pointer = self.pointer(from, in_memory);
        let loaded = self.assign(
            in_memory,
            format_args!(
                "load{} {in_memory}, {pointer}, align {}",
                volatility(from),
                alignment(from)
            ),
        );
        match narrow {
            Some(item) => self.extend(Sign::of(item), &loaded, shape),
            None if in_memory == shape => loaded,
            None => {
                let bits = self.convert("trunc", &loaded, Shape::integer(shape.total_bits()));
                self.convert("bitcast", &bits, shape)
            }
        }
    }

    pub(super) fn store(&mut self, value: Var, to: Access, narrow: Option<Item>) {
        let mut value = self.read(value);
        if let Some(item) = narrow {
            value = self.convert("trunc", &value, shape_of(item));
        } else if let Some(words) = container(value.shape) {
            let bits = self.convert("bitcast", &value, Shape::integer(value.shape.total_bits()));
            value = self.convert("zext", &bits, words);
        }
        let pointer = self.pointer(to, value.shape);
        self.line(format_args!(
            "store{} {value}, {pointer}, align {}",
            volatility(to),
            alignment(to)
        ));
    }

    pub(super) fn atomic(&mut self, operation: Atomic, at: Access, args: &[Var]) -> Term {
        let args: Vec<Term> = args.iter().map(|&arg| self.read(arg)).collect();
        let shape = args[0].shape;
        let operands = format!("{}, {}", self.pointer(at, shape), list(&args));
        let ordering = ORDERINGS[at.spelling.derive(3).pick(ORDERINGS.len())];
        let name = match operation {
            Atomic::Add => "add",
            Atomic::Sub => "sub",
            Atomic::And => "and",
            Atomic::Or => "or",
            Atomic::Xor => "xor",
            Atomic::Nand => "nand",
            Atomic::Swap => "xchg",
            Atomic::Min(sign) => by_sign(sign, "min", "umin"),
            Atomic::Max(sign) => by_sign(sign, "max", "umax"),
            Atomic::CompareAndSwap => {
                let pair = self.fresh_name();
                self.line(format_args!("{pair} = cmpxchg {operands} {ordering} monotonic"));
                return self
                    .assign(shape, format_args!("extractvalue {{ {shape}, i1 }} {pair}, 0"));
            }
        };
        self.assign(shape, format_args!("atomicrmw {name} {operands} {ordering}"))
    }

    pub(super) fn call(
        &mut self,
        result: Option<Var>,
        callee: Var,
        abi: Abi,
        args: &[Var],
        narrow: Option<Item>,
    ) {
        let args: Vec<Term> = args.iter().map(|&arg| self.read(arg)).collect();
        let returned = result.map(|result| narrow.map_or(result.ty.into(), shape_of));
        let result_type = returned.map_or("void".into(), |shape| shape.to_string());
        let signature = format!("{result_type} ({})", list(args.iter().map(|arg| arg.shape)));
        let address = self.convert("inttoptr", &self.term(callee), self.style.pointer());
        let callee = self.pointing_to(signature, address);
        // On the other targets, both of our conventions mean the C one.
        let is_win64 = abi == Abi::Win64 && self.style.target == Target::X86_64;
        let convention = if is_win64 { " win64cc" } else { "" };
        let args = list(args.iter().map(|arg| self.argument(arg)));
        let call = format!("call{convention} {result_type} {callee}({args})");
        let Some((result, returned)) = result.zip(returned) else { return self.line(call) };
        let mut value = self.assign(returned, call);
        if let Some(item) = narrow {
            value = self.extend(Sign::of(item), &value, result.ty.into());
        }
        self.bind(result, value);
    }

    /// On RISC-V, the caller sign-extends a 32-bit integer.
    fn argument(&self, arg: &Term) -> String {
        if self.style.target == Target::Riscv64 && arg.shape == Shape::integer(32) {
            return format!("i32 signext {}", arg.name);
        }
        arg.to_string()
    }
}
