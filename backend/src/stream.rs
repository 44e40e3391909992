//! A view of selected code for tests of instruction selection.

use crate::a64::A64;
use crate::faults::Planted;
use crate::ir::check::Checker;
use crate::ir::declarations::Declarations;
use crate::ir::{Const, Entry, Exit, IrError, Layouts, LoopId, Opcode, Type, Unit, Value};
use crate::link::Unlinked;
use crate::mir::{Code, Operand, RegSet, RegisterFile, Role, VReg};
use crate::select::{Isa, Kind, Selected, Surroundings, select};
use crate::x64::X64;
use crate::{Options, Target};

/// The instructions selected for one loop.
///
/// ```
/// use sidexit_backend::ir::{Builder, ExitId, Layouts, Opcode, Type};
/// use sidexit_backend::mir::Policy;
/// use sidexit_backend::{Options, Stream, Target};
///
/// let mut builder = Builder::new();
/// let x = builder.input(Type::I64);
/// let negated = builder.op(Opcode::IntNeg, &[x.into()]);
/// builder.finish(ExitId(0), &[negated.into()]);
/// let mut options = Options::default();
/// options.target = Target::X86_64;
/// let stream = Stream::select(&builder.build(), &Layouts::default(), &options)?;
///
/// assert_eq!(stream.names(), ["load.i64", "neg.i", "return"]);
/// let neg = &stream.instructions()[1];
/// assert_eq!(Some(neg.inputs[0].vreg), stream.vreg(x));
/// assert_eq!(neg.outputs[0].policy, Policy::SameAsFirst);
/// # Ok::<(), sidexit_backend::ir::IrError>(())
/// ```
#[derive(Debug)]
pub struct Stream {
    code: Code,
    text: String,
    instructions: Vec<Instruction>,
    vregs: Vec<VReg>,
}

/// One selected instruction.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Instruction {
    /// As `show --stage select` prints it, such as `add.i`.
    pub name: String,
    /// The whole line.
    pub text: String,
    pub inputs: Vec<Operand>,
    pub temps: Vec<Operand>,
    pub outputs: Vec<Operand>,
    pub clobbers: RegSet,
    /// The source position: the index of the IR op.
    pub op: usize,
    /// The exit that a guard takes, or that a call takes lazily when it is forced. Its frames
    /// divide `state`.
    pub exit: Option<Exit>,
    /// The exit's values, with [`VReg::HOLE`] for holes.
    pub state: Vec<Operand>,
}

impl Stream {
    /// Checks `unit` as a loop that stands alone, and selects it. Every global is at address 0.
    pub fn select(unit: &Unit, layouts: &Layouts, options: &Options) -> Result<Stream, IrError> {
        match options.target {
            Target::X86_64 => Stream::select_for::<X64>(unit, layouts, options),
            Target::Aarch64 => Stream::select_for::<A64>(unit, layouts, options),
            other => Err(IrError::on_line(
                unit.line,
                format!("this back end does not compile for {other}"),
            )),
        }
    }

    fn select_for<I: Isa>(
        unit: &Unit,
        layouts: &Layouts,
        options: &Options,
    ) -> Result<Stream, IrError> {
        let file = crate::target::register_file(options.target, &[]);
        let declarations = Declarations { layouts: layouts.clone(), ..Declarations::default() };
        let mut checker = Checker::default();
        checker.check(&declarations, Entry::Loop(LoopId(0)), unit)?;

        let _faults = Planted::switch_on(options);
        let mut selected = Selected::<I>::default();
        let surroundings = Surroundings {
            options,
            layouts,
            linker: &mut Unlinked,
            label_locations: &|_| &[],
            arrivals: None,
        };
        select(unit, &checker.cfg, surroundings, &mut selected)
            .map_err(|lacking| IrError::on_line(lacking.line, lacking.to_string()))?;

        let mut vregs: Vec<VReg> = (0..unit.value_count() as u32).map(VReg).collect();
        for op in unit.ops.iter().filter(|op| op.opcode == Opcode::FinishRegion) {
            if let Some((result, value)) =
                op.result.zip(op.args.first().and_then(|arg| arg.value()))
            {
                vregs[result.index()] = vregs[value.index()];
            }
        }
        let is_silent = |inst: usize| {
            selected.kinds[inst] == Kind::Params
                || (selected.kinds[inst] == Kind::Keep
                    && selected.code.operands_of(inst).is_empty())
        };
        let instructions = (0..selected.kinds.len())
            .filter(|&inst| !is_silent(inst))
            .map(|inst| instruction(&selected, unit, inst, &file))
            .collect();
        Ok(Stream { text: selected.dump(None, &file), code: selected.code, instructions, vregs })
    }

    /// In code order, without the markers that start blocks.
    pub fn instructions(&self) -> &[Instruction] {
        &self.instructions
    }

    pub fn names(&self) -> Vec<&str> {
        self.instructions.iter().map(|instruction| instruction.name.as_str()).collect()
    }

    /// The virtual register that `value` is defined in; `None` if it was dead or folded away.
    pub fn vreg(&self, value: Value) -> Option<VReg> {
        let defined = |&vreg: &VReg| {
            self.code
                .operands
                .iter()
                .any(|operand| operand.vreg == vreg && operand.role == Role::Def)
        };
        self.vregs.get(value.index()).copied().filter(defined)
    }

    pub fn is_float(&self, vreg: VReg) -> bool {
        self.code.ty(vreg).is_float()
    }

    pub fn is_reference(&self, vreg: VReg) -> bool {
        self.code.ty(vreg) == Type::Ref
    }

    pub fn constant(&self, vreg: VReg) -> Option<Const> {
        let info = self.code.vregs.get(vreg.index())?;
        Some(Const { ty: info.ty, bits: info.constant? })
    }
}

/// Prints the blocks as `show --stage select` does.
impl std::fmt::Display for Stream {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.text)
    }
}

fn instruction<I: Isa>(
    selected: &Selected<I>,
    unit: &Unit,
    inst: usize,
    file: &RegisterFile,
) -> Instruction {
    let info = &selected.code.insts[inst];
    let operands = selected.code.operands_of(inst);
    let (own, state) = operands.split_at(operands.len() - info.state_len as usize);
    let with = |roles: &[Role]| {
        own.iter().copied().filter(|operand| roles.contains(&operand.role)).collect()
    };
    Instruction {
        name: selected.name(inst),
        text: selected.inst_text(inst, None, file),
        inputs: with(&[Role::Use, Role::LateUse]),
        temps: with(&[Role::Temp]),
        outputs: with(&[Role::Def]),
        clobbers: info.clobbers,
        op: info.origin as usize,
        exit: selected.exit_of(unit, inst).cloned(),
        state: state.to_vec(),
    }
}
