//! proptest strategies, for this project's properties and for yours.
//!
//! ```
//! use proptest::prelude::*;
//! use sidexit::backend::ir::Opcode;
//! use sidexit::strategies::{Cell, matrix};
//! use sidexit::{Config, Harness, Verdict};
//!
//! let harness = std::cell::RefCell::new(Harness::new(Config::default())?);
//! let wanted = [Opcode::IntDiv, Opcode::IntMod, Opcode::UintDiv, Opcode::UintMod];
//! let divisions = matrix(|cell: &Cell| wanted.contains(&cell.op));
//! proptest!(ProptestConfig::with_cases(50), |(sample in divisions)| {
//!     prop_assert_eq!(harness.borrow_mut().check(&sample.case).verdict, Verdict::Agreed);
//! });
//! # Ok::<(), std::io::Error>(())
//! ```

mod boundary_runs;
mod draft;
mod signatures;
mod template;

use std::fmt;

use arbitrary::Unstructured;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::strategy::Union;
use sidexit_ir::case::{Case, Settings};
use sidexit_ir::{Const, Effect, Literal, Opcode, Target, Type};

use crate::Generator;
use crate::generate::{Aim, Choices};
use crate::subject::Support;
pub use signatures::SignatureCell;

/// How an op's operands reach it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum OperandForm {
    Register,
    /// The last operand is a constant, and each other one may be.
    Constant,
    Spilled,
    /// Operands that can be the same value are, and the fail args hold the result twice.
    Twice,
}

impl OperandForm {
    pub const ALL: &[OperandForm] =
        &[OperandForm::Register, OperandForm::Constant, OperandForm::Spilled, OperandForm::Twice];
}

/// One cell of the matrix: an op, then a guard that has its result in the fail args and tests it if
/// it can.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Cell {
    pub op: Opcode,
    /// The type that a generic op is used on.
    pub ty: Option<Type>,
    pub guard: Opcode,
    pub form: OperandForm,
    pub passes: bool,
}

impl Cell {
    /// Every cell that version 1 of the op table gives, but for the few that cannot be.
    pub fn all() -> Vec<Cell> {
        let with = |keep: fn(Effect) -> bool| {
            Opcode::VERSION_1.iter().copied().filter(move |opcode| keep(opcode.effect()))
        };
        let ops =
            with(|effect| !matches!(effect, Effect::Guard | Effect::Header | Effect::Terminator));
        let mut cells = Vec::new();
        for (op, ty) in ops.flat_map(|op| op.instances().map(move |ty| (op, ty))) {
            for guard in with(|effect| effect == Effect::Guard) {
                for &form in OperandForm::ALL {
                    cells.extend([true, false].map(|passes| Cell { op, ty, guard, form, passes }));
                }
            }
        }
        cells.retain(|cell| cell.can_be());
        cells
    }

    fn can_be(self) -> bool {
        let needs_overflow = [(Opcode::GuardOverflow, true), (Opcode::GuardNoOverflow, false)]
            .contains(&(self.guard, self.passes));
        let never_overflows = self.op == Opcode::IntSubOvf && self.form == OperandForm::Twice;
        !(self.guard == Opcode::GuardAlwaysFails && self.passes
            || needs_overflow && never_overflows)
    }

    /// Cases for this cell. Each has one run on drawn operands, and then one for each pair of
    /// boundary values that leaves by the same exit, `passed` or `failed`. Each run expects the
    /// interpreter's result.
    pub fn cases(self) -> impl Strategy<Value = Sample> {
        bytes(96).prop_map(move |bytes| Sample {
            cell: Some(self),
            signature_cell: None,
            case: template::case(self, &mut Choices::new(&mut Unstructured::new(&bytes))),
        })
    }
}

/// A case, which proptest shows as its text.
#[derive(Clone)]
#[non_exhaustive]
pub struct Sample {
    pub case: Case,
    /// The cell that it was made for, if any.
    pub cell: Option<Cell>,
    pub signature_cell: Option<SignatureCell>,
}

impl fmt::Debug for Sample {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(cell) = self.cell {
            write!(f, "\n# {cell:?}")?;
        }
        if let Some(SignatureCell { signature, form, .. }) = self.signature_cell {
            write!(f, "\n# {signature}, form {form:?}")?;
        }
        write!(f, "\n{}", self.case)
    }
}

fn bytes(len: usize) -> impl Strategy<Value = Vec<u8>> {
    vec(any::<u8>(), len)
}

/// Cases for the cells that `wanted` accepts. There must be one.
pub fn matrix(wanted: impl Fn(&Cell) -> bool) -> impl Strategy<Value = Sample> {
    select(Cell::all().into_iter().filter(wanted).collect::<Vec<Cell>>()).prop_flat_map(Cell::cases)
}

/// Cases for the cells of [`SignatureCell::all`] that `wanted` accepts. There must be one.
///
/// Each op is as likely as any other, however many signatures it has.
pub fn matrix_for(
    support: &Support,
    wanted: impl Fn(&SignatureCell) -> bool,
) -> BoxedStrategy<Sample> {
    let cells: Vec<SignatureCell> =
        SignatureCell::all(support).into_iter().filter(wanted).collect();
    let by_op = cells.chunk_by(|one, next| one.signature.opcode == next.signature.opcode);
    let cell = Union::new(by_op.map(|cells| select(cells.to_vec())));
    cell.prop_flat_map(SignatureCell::cases).boxed()
}

/// Whole generated cases of version 1, for our back end.
pub fn cases() -> impl Strategy<Value = Sample> {
    let twin = Generator::new().twins();
    bytes(4096).prop_map(move |bytes| generated(twin(), &bytes))
}

/// Whole generated cases that keep to `support`, for the host if that is one of its targets.
///
/// They name no subject. The harness that checks them does, with [`Config::subject`].
///
/// [`Config::subject`]: crate::Config::subject
pub fn cases_for(support: &Support) -> BoxedStrategy<Sample> {
    let mut settings = Settings::default();
    let host = support.targets.iter().find(|&&target| target == Target::HOST);
    settings.retarget(*host.or(support.targets.first()).unwrap_or(&Target::HOST));
    let mut support = support.clone();
    // Options belong to a subject, so a case that names none can have none.
    support.options.clear();
    let twin = Generator::aimed(Aim::new(settings, support)).twins();
    bytes(4096).prop_map(move |bytes| generated(twin(), &bytes)).boxed()
}

fn generated(mut generator: Generator, bytes: &[u8]) -> Sample {
    let case = generator.from_bytes(&mut Unstructured::new(bytes), None);
    Sample { case, cell: None, signature_cell: None }
}

/// Constants that crowd round the boundaries of their type.
pub fn constants(ty: Type) -> impl Strategy<Value = Const> {
    bytes(24).prop_map(move |bytes| Choices::new(&mut Unstructured::new(&bytes)).constant(ty))
}

/// The same for any type, wide ones too.
pub fn literals(ty: Type) -> impl Strategy<Value = Literal> {
    let bytes = bytes(24 + 24 * ty.lanes() as usize);
    bytes.prop_map(move |bytes| Choices::new(&mut Unstructured::new(&bytes)).literal(ty))
}
