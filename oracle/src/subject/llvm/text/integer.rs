//! Integer arithmetic, on scalars and lane by lane.

use sidexit_ir::Promises;

use super::Writer;
use super::term::{Shape, Term};
use crate::subject::function::{Checked, Compute, Operation, Relation, Sign, Spelling};

/// The two results of checked arithmetic.
pub(super) struct CheckedResult {
    pub wrapped: Term,
    pub overflowed: Term,
}

/// The name that LLVM has for the signed or the unsigned form.
pub(super) fn by_sign(sign: Sign, signed: &'static str, unsigned: &'static str) -> &'static str {
    match sign {
        Sign::Signed => signed,
        Sign::Unsigned => unsigned,
    }
}

fn comparison(relation: Relation, sign: Sign) -> &'static str {
    match relation {
        Relation::Equal => "icmp eq",
        Relation::NotEqual => "icmp ne",
        Relation::Less => by_sign(sign, "icmp slt", "icmp ult"),
        Relation::LessOrEqual => by_sign(sign, "icmp sle", "icmp ule"),
        Relation::Greater => by_sign(sign, "icmp sgt", "icmp ugt"),
        Relation::GreaterOrEqual => by_sign(sign, "icmp sge", "icmp uge"),
    }
}

impl Writer<'_> {
    pub(super) fn integer(&mut self, compute: &Compute, args: &[Term]) -> Term {
        use Operation::*;
        let a = &args[0];
        let result = Shape::from(compute.result.ty);
        let in_range = Term::truth(compute.promises.contains(Promises::IN_RANGE));
        match compute.operation {
            Add => self.flagged("add", compute, a, &args[1]),
            Sub => self.flagged("sub", compute, a, &args[1]),
            Mul => self.flagged("mul", compute, a, &args[1]),
            Or => self.flagged("or", compute, a, &args[1]),
            And => self.binary("and", a, &args[1]),
            Xor => self.binary("xor", a, &args[1]),
            Neg => self.flagged("sub", compute, &Term::zero(result), a),
            Not => self.binary("xor", a, &Term::splat(result, u128::MAX)),
            Div(sign) => self.flagged(by_sign(sign, "sdiv", "udiv"), compute, a, &args[1]),
            Rem(sign) => self.binary(by_sign(sign, "srem", "urem"), a, &args[1]),
            MulHigh(sign) => self.high_half(sign, a, &args[1]),
            ShiftLeft => self.shift("shl", compute, args),
            ShiftRight(sign) => self.shift(by_sign(sign, "ashr", "lshr"), compute, args),
            RotateLeft => self.intrinsic("fshl", &[a.clone(), a.clone(), args[1].clone()]),
            RotateRight => self.intrinsic("fshr", &[a.clone(), a.clone(), args[1].clone()]),
            FunnelLeft => self.intrinsic("fshl", args),
            FunnelRight => self.intrinsic("fshr", args),
            Min(sign) => self.intrinsic(by_sign(sign, "smin", "umin"), args),
            Max(sign) => self.intrinsic(by_sign(sign, "smax", "umax"), args),
            AddSat(sign) => self.intrinsic(by_sign(sign, "sadd.sat", "uadd.sat"), args),
            SubSat(sign) => self.intrinsic(by_sign(sign, "ssub.sat", "usub.sat"), args),
            Abs => self.intrinsic("abs", &[a.clone(), in_range]),
            Clz => self.intrinsic("ctlz", &[a.clone(), in_range]),
            Ctz => self.intrinsic("cttz", &[a.clone(), in_range]),
            Popcount => self.intrinsic("ctpop", args),
            Bitreverse => self.intrinsic("bitreverse", args),
            Bswap => self.intrinsic("bswap", args),
            ThreeWay(sign) => {
                self.converting_intrinsic(by_sign(sign, "scmp", "ucmp"), args, result)
            }
            Trunc => self.convert(&self.with_flags("trunc", compute.promises), a, result),
            Extend(sign) => self.extend(sign, a, result),
            Compare(relation, sign) => self.compare(comparison(relation, sign), a, &args[1]),
            NonZero if a.shape.bits == 1 && compute.spelling.pick(2) == 0 => a.clone(),
            NonZero => self.compare("icmp ne", a, &Term::zero(a.shape)),
            other => unreachable!("{other:?} is no integer arithmetic"),
        }
    }

    /// `instruction`, and the flag for each promise that this version of LLVM can state on it.
    fn with_flags(&self, instruction: &str, promises: Promises) -> String {
        let stated = match instruction {
            "add" | "sub" | "mul" | "shl" => Promises::NUW | Promises::NSW,
            "trunc" if self.style.version >= 19 => Promises::NUW | Promises::NSW,
            "or" if self.style.version >= 18 => Promises::DISJOINT,
            "sdiv" | "udiv" | "ashr" | "lshr" => Promises::EXACT,
            _ => Promises::NONE,
        };
        // These promises have the names of LLVM's flags.
        let flags: String = (promises & stated).iter().map(|flag| format!(" {flag}")).collect();
        format!("{instruction}{flags}")
    }

    fn flagged(&mut self, instruction: &str, compute: &Compute, a: &Term, b: &Term) -> Term {
        self.binary(&self.with_flags(instruction, compute.promises), a, b)
    }

    pub(super) fn extend(&mut self, sign: Sign, value: &Term, to: Shape) -> Term {
        self.convert(by_sign(sign, "sext", "zext"), value, to)
    }

    /// A count of the width or more would give poison.
    fn shift(&mut self, instruction: &str, compute: &Compute, args: &[Term]) -> Term {
        let shape = args[0].shape;
        let width = u128::from(shape.bits);
        let count = if let Some(counts) = self.function.constant(compute.args[1]) {
            let reduced: Vec<u128> = counts.iter().map(|count| count % width).collect();
            Term::constant(shape, &reduced)
        } else if compute.promises.contains(Promises::IN_RANGE) {
            args[1].clone()
        } else if width.is_power_of_two() && (width == 1 || compute.spelling.pick(3) < 2) {
            self.binary("and", &args[1], &Term::splat(shape, width - 1))
        } else {
            self.binary("urem", &args[1], &Term::splat(shape, width))
        };
        self.flagged(instruction, compute, &args[0], &count)
    }

    fn high_half(&mut self, sign: Sign, a: &Term, b: &Term) -> Term {
        let double = a.shape.with_bits(2 * a.shape.bits);
        let wide_a = self.extend(sign, a, double);
        let wide_b = self.extend(sign, b, double);
        let product = self.binary("mul", &wide_a, &wide_b);
        let shifted = self.binary("lshr", &product, &Term::splat(double, a.shape.bits));
        self.convert("trunc", &shifted, a.shape)
    }

    pub(super) fn checked(
        &mut self,
        operation: Checked,
        sign: Sign,
        args: &[Term; 2],
        spelling: Spelling,
    ) -> CheckedResult {
        let instruction = match operation {
            Checked::Add => "add",
            Checked::Sub => "sub",
            Checked::Mul => "mul",
        };
        let shape = args[0].shape;
        let condition = shape.with_bits(1);
        let pair_type = format!("{{ {shape}, {condition} }}");
        let name = format!("{}{instruction}.with.overflow", by_sign(sign, "s", "u"));
        let call = self.intrinsic_call(&pair_type, &name, &[shape], args);
        let pair = self.fresh_name();
        self.line(format_args!("{pair} = {call}"));
        let wrapped = match spelling.pick(3) {
            2 => self.binary(instruction, &args[0], &args[1]),
            _ => self.assign(shape, format_args!("extractvalue {pair_type} {pair}, 0")),
        };
        let overflowed = self.assign(condition, format_args!("extractvalue {pair_type} {pair}, 1"));
        CheckedResult { wrapped, overflowed }
    }
}
