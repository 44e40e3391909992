//! Float arithmetic and conversions, on scalars and lane by lane.
//!
//! LLVM has the IR's rule for NaNs: `fneg`, `fabs`, `copysign` and `select` keep the bits of one,
//! signalling or not, and arithmetic may give any.

use sidexit_ir::{Promises, Target};

use super::Writer;
use super::integer::by_sign;
use super::term::{Shape, Term};
use crate::subject::function::{Compute, Operation, Relation, Spelling};

/// The names that go with a minimum or a maximum.
struct Extremum {
    /// The intrinsic that has our meaning.
    exact: &'static str,
    /// The intrinsic that agrees with it but for NaNs and zeros.
    loose: &'static str,
    first_wins: &'static str,
    /// Gives the right sign from the bits of two zeros.
    merge: &'static str,
}

const MINIMUM: Extremum =
    Extremum { exact: "minimum", loose: "minnum", first_wins: "fcmp olt", merge: "or" };
const MAXIMUM: Extremum =
    Extremum { exact: "maximum", loose: "maxnum", first_wins: "fcmp ogt", merge: "and" };

impl Writer<'_> {
    pub(super) fn float(&mut self, compute: &Compute, args: &[Term]) -> Term {
        use Operation::*;
        let a = &args[0];
        let result = Shape::from(compute.result.ty);
        let spelling = compute.spelling;
        match compute.operation {
            FloatAdd => self.binary("fadd", a, &args[1]),
            FloatSub => self.binary("fsub", a, &args[1]),
            FloatMul => self.binary("fmul", a, &args[1]),
            FloatDiv => self.binary("fdiv", a, &args[1]),
            FloatNeg => self.assign(result, format_args!("fneg {a}")),
            FloatAbs => self.intrinsic("fabs", args),
            FloatSqrt => self.intrinsic("sqrt", args),
            Copysign => self.intrinsic("copysign", args),
            Floor => self.intrinsic("floor", args),
            Ceil => self.intrinsic("ceil", args),
            FloatTrunc => self.intrinsic("trunc", args),
            // The other two round as the present mode says, and that is always to nearest.
            Nearest => self.intrinsic(["roundeven", "rint", "nearbyint"][spelling.pick(3)], args),
            Fma => self.intrinsic("fma", args),
            FloatMin => self.extremum(&MINIMUM, args, spelling),
            FloatMax => self.extremum(&MAXIMUM, args, spelling),
            FloatCompare(relation) => self.float_compare(relation, args, spelling),
            Demote => self.convert("fptrunc", a, result),
            Promote => self.convert("fpext", a, result),
            ToFloat(sign) => self.convert(by_sign(sign, "sitofp", "uitofp"), a, result),
            ToInt(sign) if compute.promises.contains(Promises::IN_RANGE) => {
                self.convert(by_sign(sign, "fptosi", "fptoui"), a, result)
            }
            ToInt(sign) => {
                self.converting_intrinsic(by_sign(sign, "fptosi.sat", "fptoui.sat"), args, result)
            }
            other => unreachable!("{other:?} is no float arithmetic"),
        }
    }

    fn float_compare(&mut self, relation: Relation, args: &[Term], spelling: Spelling) -> Term {
        let (predicate, opposite) = match relation {
            Relation::Equal => ("fcmp oeq", "fcmp une"),
            Relation::NotEqual => ("fcmp une", "fcmp oeq"),
            Relation::Less => ("fcmp olt", "fcmp uge"),
            Relation::LessOrEqual => ("fcmp ole", "fcmp ugt"),
            Relation::Greater => ("fcmp ogt", "fcmp ule"),
            Relation::GreaterOrEqual => ("fcmp oge", "fcmp ult"),
        };
        if spelling.pick(2) == 0 {
            return self.compare(predicate, &args[0], &args[1]);
        }
        let fails = self.compare(opposite, &args[0], &args[1]);
        self.binary("xor", &fails, &Term::splat(fails.shape, true))
    }

    fn extremum(&mut self, names: &Extremum, args: &[Term], spelling: Spelling) -> Term {
        let [a, b] = args else { unreachable!("it takes two operands") };
        let spelling = spelling.pick(3);
        // Before version 18, AArch64 was the only one of our targets to lower it for every type.
        if spelling == 0 && (self.style.version >= 18 || self.style.target == Target::Aarch64) {
            return self.intrinsic(names.exact, args);
        }
        let of_unequal = if spelling == 2 {
            self.intrinsic(names.loose, args)
        } else {
            let first_wins = self.compare(names.first_wins, a, b);
            self.select(&first_wins, a, b)
        };
        let as_integer = a.shape.with_bits(a.shape.bits);
        let bits_of_a = self.convert("bitcast", a, as_integer);
        let bits_of_b = self.convert("bitcast", b, as_integer);
        let merged = self.binary(names.merge, &bits_of_a, &bits_of_b);
        let of_equal = self.convert("bitcast", &merged, a.shape);
        let are_equal = self.compare("fcmp oeq", a, b);
        let of_numbers = self.select(&are_equal, &of_equal, &of_unequal);
        let has_nan = self.compare("fcmp uno", a, b);
        let nan = self.binary("fadd", a, b);
        self.select(&has_nan, &nan, &of_numbers)
    }
}
