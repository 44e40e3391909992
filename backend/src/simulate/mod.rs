//! Runs selected code on virtual registers, before allocation and without encoding. If this run
//! is wrong, selection is; if it is right, a later stage is.

mod step;

use rustc_hash::FxHashSet;

use crate::a64::A64;
use crate::inspect::Inspected;
use crate::ir::layout::{FLAGS_OFFSET, NEEDS_BARRIER};
use crate::ir::{Class, Const, Descr, Entry, ExitId, LabelId, Layouts, LoopId, Type};
use crate::mir::{Operand, Policy, Role, VReg};
use crate::select::{Call, Isa, Kind};
use crate::target::{PerTarget, on_target};
use crate::x64::X64;
pub(crate) use step::{Flags, Step, extended, float, float_bits, float_to_int, float_to_word32};

type AnyCond = PerTarget<<X64 as Isa>::Cond, <A64 as Isa>::Cond>;
pub(crate) type AnyKind = Kind<PerTarget<<X64 as Isa>::Inst, <A64 as Isa>::Inst>, AnyCond>;

/// Why a run cannot go on.
pub type Stop = String;

/// The world around the simulated code.
pub trait Host {
    fn load(&mut self, address: u64, size: u32) -> Result<u64, Stop>;
    fn store(&mut self, address: u64, size: u32, bits: u64) -> Result<(), Stop>;
    fn call(&mut self, address: u64, args: &[Const], frames: &mut Frames<'_>) -> Result<u64, Stop>;
    fn allocate(&mut self, size: u64, frames: &mut Frames<'_>) -> Result<u64, Stop>;
    fn write_barrier(&mut self, object: u64) -> Result<(), Stop>;
    /// Precedes each instruction. `values` is indexed by virtual register.
    fn reaches(&mut self, unit: usize, inst: usize, values: &[u64]) -> Result<(), Stop>;
}

#[derive(Debug)]
struct Frame {
    unit: usize,
    block: usize,
    inst: usize,
    values: Vec<u64>,
    forced: bool,
}

/// The activations of a run, innermost last.
#[derive(Debug)]
pub struct Frames<'a> {
    units: &'a [Inspected],
    stack: Vec<Frame>,
    /// The frames have made-up addresses below this one.
    top: u64,
}

impl Frames<'_> {
    /// Every reference in a virtual register, dead ones too.
    pub fn roots(&mut self) -> impl Iterator<Item = &mut u64> {
        let units = self.units;
        self.stack.iter_mut().flat_map(move |frame| {
            frame
                .values
                .iter_mut()
                .zip(&units[frame.unit].code.vregs)
                .filter(|(_, info)| info.ty == Type::Ref)
                .map(|(value, _)| value)
        })
    }

    /// Forces the innermost frame. Only what was asked to be in a slot can be read.
    pub fn force(&mut self) -> Vec<Option<Const>> {
        self.frame_mut().forced = true;
        let readable = |operand: &Operand| {
            operand.policy == Policy::Slot
                || self
                    .unit()
                    .code
                    .vregs
                    .get(operand.vreg.index())
                    .is_none_or(|info| info.constant.is_some())
        };
        self.state()
            .iter()
            .map(|operand| self.read(operand.vreg).filter(|_| readable(operand)))
            .collect()
    }

    fn frame(&self) -> &Frame {
        self.stack.last().expect("a run has a frame")
    }

    fn frame_mut(&mut self) -> &mut Frame {
        self.stack.last_mut().expect("a run has a frame")
    }

    fn unit(&self) -> &Inspected {
        &self.units[self.frame().unit]
    }

    fn operands(&self) -> &[Operand] {
        self.unit().code.operands_of(self.frame().inst)
    }

    fn state(&self) -> &[Operand] {
        &self.operands()
            [self.operands().len() - self.unit().code.insts[self.frame().inst].state_len as usize..]
    }

    fn read(&self, vreg: VReg) -> Option<Const> {
        let info = self.unit().code.vregs.get(vreg.index())?;
        Some(Const {
            ty: info.ty,
            bits: info.constant.unwrap_or(self.frame().values[vreg.index()]),
        })
    }

    fn read_all(&self, operands: &[Operand]) -> Vec<Option<Const>> {
        operands.iter().map(|operand| self.read(operand.vreg)).collect()
    }

    fn operand(&self, position: u8) -> u64 {
        self.read(self.operands()[usize::from(position)].vreg).map_or(0, |value| value.bits)
    }

    fn define(&mut self, bits: u64) {
        if let Some(&Operand { vreg, .. }) =
            self.operands().iter().find(|operand| operand.role == Role::Def)
        {
            self.frame_mut().values[vreg.index()] = bits & self.unit().code.ty(vreg).mask();
        }
    }

    /// Continues at a block, whose parameters take `args`.
    fn enter_block(&mut self, block: usize, args: &[Option<Const>]) {
        let code = &self.units[self.frame().unit].code;
        let frame = self.frame_mut();
        (frame.block, frame.inst) = (block, code.blocks[block].insts.start);
        code.params(block).iter().zip(args).for_each(|(param, arg)| {
            frame.values[param.vreg.index()] = arg.map_or(0, |arg| arg.bits)
        });
    }

    fn replace_unit(&mut self, unit: usize) {
        *self.frame_mut() = Frame {
            unit,
            block: 0,
            inst: 0,
            values: vec![0; self.units[unit].code.vregs.len()],
            forced: false,
        };
    }
}

pub struct Simulator<'a> {
    frames: Frames<'a>,
    layouts: &'a Layouts,
    invalidated: &'a FxHashSet<ExitId>,
    context: u64,
    /// `None` when nothing keeps them.
    flags: Option<Flags>,
}

type Left = (ExitId, Vec<Option<Const>>);

impl<'a> Simulator<'a> {
    pub fn new(
        units: &'a [Inspected],
        layouts: &'a Layouts,
        invalidated: &'a FxHashSet<ExitId>,
        context: u64,
        stack_top: u64,
    ) -> Self {
        Simulator {
            frames: Frames { units, stack: Vec::new(), top: stack_top },
            layouts,
            invalidated,
            context,
            flags: None,
        }
    }

    /// Runs a loop whose arguments are in the context.
    pub fn run(&mut self, id: LoopId, host: &mut impl Host) -> Result<Left, Stop> {
        self.call_loop(id);
        loop {
            let (frame, unit) = (self.frames.frame(), &self.frames.units[self.frames.frame().unit]);
            host.reaches(frame.unit, frame.inst, &frame.values)?;
            self.flags = self.flags.filter(|_| unit.code.insts[frame.inst].keeps_flags);
            if let Some(left) = self.step(unit, host)? {
                return Ok(left);
            }
        }
    }

    fn call_loop(&mut self, id: LoopId) {
        let unit = self
            .frames
            .units
            .iter()
            .position(|unit| unit.entry == Entry::Loop(id) || unit.entry == Entry::Osr(id));
        self.frames.stack.push(Frame {
            unit: 0,
            block: 0,
            inst: 0,
            values: Vec::new(),
            forced: false,
        });
        self.frames.replace_unit(unit.expect("the loop is compiled"));
    }

    fn as_step<'s>(&'s mut self, host: &'s mut dyn Host) -> Step<'s, 'a> {
        Step { frames: &self.frames, context: self.context, host, flags: &mut self.flags }
    }

    fn holds(&mut self, cond: Option<AnyCond>, host: &mut dyn Host) -> Result<bool, Stop> {
        cond.map_or(Ok(true), |cond| on_target!(cond, |cond| cond.holds(&self.as_step(host))))
    }

    fn step(&mut self, unit: &'a Inspected, host: &mut impl Host) -> Result<Option<Left>, Stop> {
        let &Frame { inst, block, .. } = self.frames.frame();
        let operands = unit.code.operands_of(inst);
        match unit.kinds[inst] {
            Kind::Params | Kind::Keep => {}

            Kind::Goto => return Ok(self.follow(unit.code.succs(block)[0], operands)),
            Kind::Jump(label) => return Ok(self.jump(label, operands)),
            Kind::Finish => return Ok(self.leave(self.frames.read_all(self.frames.state()))),
            Kind::Return => {
                let types = unit.unit.ops[unit.code.insts[inst].origin as usize]
                    .exit_args()
                    .iter()
                    .flatten();
                return Ok(self.leave(
                    types
                        .map(|value| Some(Const::new(value.ty(), self.frames.operand(0))))
                        .collect(),
                ));
            }
            Kind::Invalidation
                if !matches!(unit.entry, Entry::Osr(_))
                    && unit.exits[inst].is_some_and(|exit| self.invalidated.contains(&exit)) =>
            {
                return Ok(self.fail());
            }
            Kind::Invalidation => {}
            Kind::Guard(cond) => {
                if self.holds(cond, host)? {
                    return Ok(self.fail());
                }
            }
            Kind::Branch(cond) => {
                let taken = usize::from(!self.holds(Some(cond), host)?);
                return Ok(self.follow(unit.code.succs(block)[taken], &[]));
            }
            Kind::Switch(ty) => {
                let (edges, key) = (
                    unit.unit.ops[unit.code.insts[inst].origin as usize].edges(),
                    Const::new(ty, self.frames.operand(0)).signed(),
                );
                let taken = edges
                    .iter()
                    .position(|edge| edge.key.is_none_or(|own| own == key))
                    .expect("a switch has a default");
                return Ok(self.follow(unit.code.succs(block)[taken], &[]));
            }
            Kind::CallLoop(id) => {
                self.frames.frame_mut().forced = false;
                self.call_loop(id);
                return Ok(None);
            }
            kind => {
                let result = self.execute(kind, host)?;
                self.frames.define(result);
            }
        }
        self.frames.frame_mut().inst += 1;
        Ok(None)
    }

    fn follow(&mut self, block: usize, args: &[Operand]) -> Option<Left> {
        self.frames.enter_block(block, &self.frames.read_all(args));
        None
    }

    fn jump(&mut self, label: LabelId, args: &[Operand]) -> Option<Left> {
        let args = self.frames.read_all(args);
        let (unit, block) = self.frames.units.iter().enumerate().find_map(|(index, unit)| {
            let is_target = |block: &crate::mir::Block| {
                block.is_label && unit.unit.ops[block.ops.start].descr == Descr::Label(label)
            };
            Some((index, unit.code.blocks.iter().position(is_target)?))
        })?;
        self.frames.replace_unit(unit);
        self.frames.enter_block(block, &args);
        None
    }

    fn exit(&self) -> ExitId {
        self.frames.unit().exits[self.frames.frame().inst].expect("the instruction exits")
    }

    fn fail(&mut self) -> Option<Left> {
        let values = self.frames.read_all(self.frames.state());
        let bridge =
            self.frames.units.iter().position(|unit| unit.entry == Entry::Bridge(self.exit()));
        let Some(bridge) = bridge.filter(|_| !matches!(self.frames.unit().entry, Entry::Osr(_)))
        else {
            return self.leave(values);
        };
        self.frames.replace_unit(bridge);
        for (input, value) in
            self.frames.units[bridge].unit.inputs.iter().zip(values.into_iter().flatten())
        {
            self.frames.frame_mut().values[input.index()] = value.bits;
        }
        None
    }

    fn leave(&mut self, values: Vec<Option<Const>>) -> Option<Left> {
        if self.frames.stack.len() == 1 {
            return Some((self.exit(), values));
        }
        self.frames.stack.pop();
        self.frames.define(values.first().copied().flatten().map_or(0, |first| first.bits));
        self.frames.frame_mut().inst += 1;
        None
    }

    /// Runs an instruction that stays in its block, and gives its result if it has one.
    fn execute(&mut self, kind: AnyKind, host: &mut impl Host) -> Result<u64, Stop> {
        let first = self
            .frames
            .read_all(self.frames.operands())
            .first()
            .copied()
            .flatten()
            .map_or(0, |first| first.bits);
        match kind {
            Kind::Target(inst) => {
                return on_target!(inst, |inst| inst.simulate(&mut self.as_step(host)));
            }
            Kind::Set(cond) => return self.holds(Some(cond), host).map(u64::from),
            Kind::Allocate(size) => {
                return host.allocate(size.map_or(first, |size| size as u64), &mut self.frames);
            }
            Kind::Call(Call { address, only_if, has_fallback, .. })
                if self.holds(only_if, host)? =>
            {
                let passed =
                    self.frames.operands().iter().filter(|operand| operand.role == Role::Use);
                let args: Vec<Const> = passed
                    .skip(has_fallback.into())
                    .filter_map(|operand| self.frames.read(operand.vreg))
                    .collect();
                self.frames.frame_mut().forced = false;
                return host.call(address, &args, &mut self.frames);
            }
            Kind::MatchClass(wanted) | Kind::MatchSubclass(wanted) => {
                let class = if first == 0 {
                    None
                } else {
                    self.layouts.class_numbered(host.load(first, 4)? as u32)
                };
                let zero = match (kind, class, self.layouts.class_numbered(wanted)) {
                    (
                        Kind::MatchSubclass(_),
                        Some(Class::Struct(class)),
                        Some(Class::Struct(wanted)),
                    ) => self.layouts.extends(class, wanted),
                    (_, class, wanted) => class == wanted,
                };
                self.flags = Some(Flags { zero, ..Flags::default() });
            }
            Kind::WriteBarrier
                if host.load(first.wrapping_add(FLAGS_OFFSET.into()), 1)? as u8 & NEEDS_BARRIER
                    != 0 =>
            {
                host.write_barrier(first)?
            }
            Kind::CopyBytes => {
                for at in 0..self.frames.operand(2) {
                    let byte = host.load(first.wrapping_add(at), 1)?;
                    host.store(self.frames.operand(1).wrapping_add(at), 1, byte)?;
                }
            }
            _ => {}
        }
        // A copy gives its first operand, and so does a call that is not made.
        Ok(first)
    }
}
