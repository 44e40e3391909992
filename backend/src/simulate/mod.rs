//! Runs selected code on virtual registers, before allocation and without encoding. If this run
//! is wrong, selection is; if it is right, a later stage is.

mod a64;
mod frames;
mod step;
mod x64;

use rustc_hash::FxHashSet;

use crate::inspect::{AnyCond, AnyKind, Units};
use crate::ir::layout::{FLAGS_OFFSET, NEEDS_BARRIER};
use crate::ir::{Class, Const, Entry, ExitId, LabelId, Layouts, LoopId};
use crate::mir::{Operand, Role};
use crate::select::{Call, Kind};
use crate::target::on_target;
pub use frames::Frames;
use step::{Flags, Step, extended, float, float_bits, float_to_int, float_to_word32};

/// Why a run cannot go on.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Stop {
    #[error("the flags are read where nothing keeps them")]
    FlagsNotKept,
    #[error("a division traps")]
    DivisionTraps,
    #[error("a sum reads the stack pointer")]
    ReadsStackPointer,
    #[error("an access is outside every object and buffer")]
    StrayAccess,
    #[error("a call goes to no helper")]
    StrayCall,
    #[error("the code does not stop")]
    Endless,
    /// A helper or the collector objects to what it was given, in its own words.
    #[error("{0}")]
    Refused(String),
}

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

/// The exit by which a run ended.
#[derive(Debug)]
pub struct Left {
    pub exit: ExitId,
    pub values: Vec<Option<Const>>,
}

pub struct Simulator<'a> {
    frames: Frames<'a>,
    layouts: &'a Layouts,
    invalidated: &'a FxHashSet<ExitId>,
    context: u64,
    /// `None` when nothing keeps them.
    flags: Option<Flags>,
    left: Option<Left>,
}

impl<'a> Simulator<'a> {
    pub fn new(
        units: &'a Units,
        layouts: &'a Layouts,
        invalidated: &'a FxHashSet<ExitId>,
        context: u64,
        stack_top: u64,
    ) -> Self {
        let frames = Frames { units, stack: Vec::new(), top: stack_top };
        Simulator { frames, layouts, invalidated, context, flags: None, left: None }
    }

    /// Runs a loop whose arguments are in the context.
    pub fn run(&mut self, id: LoopId, host: &mut impl Host) -> Result<Left, Stop> {
        self.call_loop(id);
        loop {
            let frame = self.frames.frame();
            host.reaches(frame.unit, frame.inst, &frame.values)?;
            if !self.frames.unit().code.insts[frame.inst].keeps_flags {
                self.flags = None;
            }
            self.step(host)?;
            if let Some(left) = self.left.take() {
                return Ok(left);
            }
        }
    }

    fn call_loop(&mut self, id: LoopId) {
        let units = self.frames.units;
        let unit = units.position_of(Entry::Loop(id)).or(units.position_of(Entry::Osr(id)));
        self.frames.push(unit.expect("the loop is compiled"));
    }

    fn as_step<'s>(&'s mut self, host: &'s mut dyn Host) -> Step<'s, 'a> {
        Step { frames: &self.frames, context: self.context, host, flags: &mut self.flags }
    }

    /// No condition is one that always holds.
    fn holds(&mut self, cond: Option<AnyCond>, host: &mut dyn Host) -> Result<bool, Stop> {
        cond.map_or(Ok(true), |cond| on_target!(cond, |cond| cond.holds(&self.as_step(host))))
    }

    fn step(&mut self, host: &mut impl Host) -> Result<(), Stop> {
        let unit = self.frames.unit();
        let inst = self.frames.frame().inst;
        match unit.kinds[inst] {
            Kind::Goto => self.follow(0, self.frames.operands()),
            Kind::Jump(label) => self.jump(label),
            Kind::Finish => self.leave(self.frames.read_all(self.frames.state())),
            Kind::Return => {
                let values = unit.unit.ops[unit.origin(inst)].exit_args().iter().flatten();
                let bits = self.frames.operand(0);
                self.leave(values.map(|value| Some(Const::new(value.ty(), bits))).collect());
            }
            Kind::Invalidation if !self.is_in_copy() && self.invalidated.contains(&self.exit()) => {
                self.fail();
            }
            Kind::Guard(cond) if self.holds(cond, host)? => self.fail(),
            Kind::Params | Kind::Keep | Kind::Invalidation | Kind::Guard(_) => {
                self.frames.frame_mut().inst += 1;
            }
            Kind::Branch(cond) => {
                let successor = if self.holds(Some(cond), host)? { 0 } else { 1 };
                self.follow(successor, &[]);
            }
            Kind::Switch(ty) => {
                let key = Const::new(ty, self.frames.operand(0)).signed();
                let mut edges = unit.unit.ops[unit.origin(inst)].edges().iter();
                let successor = edges.position(|edge| edge.key.is_none_or(|own| own == key));
                self.follow(successor.expect("a switch has a default"), &[]);
            }
            Kind::CallLoop(id) => {
                self.frames.frame_mut().forced = false;
                self.call_loop(id);
            }
            kind => {
                let result = self.execute(kind, host)?;
                self.frames.complete(result);
            }
        }
        Ok(())
    }

    /// Bridges and invalidation do not reach the copy that OSR makes.
    fn is_in_copy(&self) -> bool {
        matches!(self.frames.unit().entry, Entry::Osr(_))
    }

    fn follow(&mut self, successor: usize, args: &[Operand]) {
        let block = self.frames.unit().code.succs(self.frames.frame().block)[successor];
        self.frames.enter_block(block, &self.frames.read_all(args));
    }

    fn jump(&mut self, label: LabelId) {
        let args = self.frames.read_all(self.frames.operands());
        if let Some(block) = self.frames.units.label_blocks.get(&label) {
            self.frames.replace_unit(block.unit);
            self.frames.enter_block(block.position, &args);
        }
    }

    fn exit(&self) -> ExitId {
        self.frames.unit().exits[self.frames.frame().inst].expect("the instruction exits")
    }

    /// Goes on in the present guard's bridge, or else leaves.
    fn fail(&mut self) {
        let values = self.frames.read_all(self.frames.state());
        let entry = Entry::Bridge(self.exit());
        let bridge = self.frames.units.position_of(entry);
        let Some(bridge) = bridge.filter(|_| !self.is_in_copy()) else {
            return self.leave(values);
        };
        self.frames.replace_unit(bridge);
        let inputs = &self.frames.unit().unit.inputs;
        for (input, value) in inputs.iter().zip(values.into_iter().flatten()) {
            self.frames.frame_mut().values[input.index()] = value.bits;
        }
    }

    /// Returns to the calling frame, or ends the run.
    fn leave(&mut self, values: Vec<Option<Const>>) {
        if self.frames.stack.len() == 1 {
            self.left = Some(Left { exit: self.exit(), values });
        } else {
            self.frames.stack.pop();
            self.frames.complete(values.first().copied().flatten().map_or(0, |first| first.bits));
        }
    }

    /// Runs an instruction that stays in its block, and gives its result if it has one.
    fn execute(&mut self, kind: AnyKind, host: &mut impl Host) -> Result<u64, Stop> {
        let first = self.frames.operand(0);
        match kind {
            Kind::Target(inst) => {
                return on_target!(inst, |inst| inst.simulate(&mut self.as_step(host)));
            }
            Kind::Set(cond) => return self.holds(Some(cond), host).map(u64::from),
            Kind::Allocate(size) => {
                return host.allocate(size.map_or(first, |size| size as u64), &mut self.frames);
            }
            Kind::Call(call) if self.holds(call.only_if, host)? => return self.call(call, host),
            Kind::MatchClass(wanted) => {
                let class = self.class_of(first, host)?;
                self.set_equal(class == self.layouts.class_numbered(wanted));
            }
            Kind::MatchSubclass(wanted) => {
                let class = self.class_of(first, host)?;
                self.set_equal(match (class, self.layouts.class_numbered(wanted)) {
                    (Some(Class::Struct(class)), Some(Class::Struct(wanted))) => {
                        self.layouts.extends(class, wanted)
                    }
                    (class, wanted) => class == wanted,
                });
            }
            Kind::WriteBarrier => {
                let flags = host.load(first.wrapping_add(FLAGS_OFFSET.into()), 1)? as u8;
                if flags & NEEDS_BARRIER != 0 {
                    host.write_barrier(first)?;
                }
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

    fn call(&mut self, call: Call<AnyCond>, host: &mut impl Host) -> Result<u64, Stop> {
        let passed = self.frames.operands().iter().filter(|operand| operand.role == Role::Use);
        let args: Vec<Const> = passed
            .skip(call.has_fallback.into())
            .filter_map(|operand| self.frames.read(operand.vreg))
            .collect();
        self.frames.frame_mut().forced = false;
        host.call(call.address, &args, &mut self.frames)
    }

    fn class_of(&self, object: u64, host: &mut impl Host) -> Result<Option<Class>, Stop> {
        if object == 0 {
            return Ok(None);
        }
        Ok(self.layouts.class_numbered(host.load(object, 4)? as u32))
    }

    fn set_equal(&mut self, zero: bool) {
        self.flags = Some(Flags { zero, ..Flags::default() });
    }
}
