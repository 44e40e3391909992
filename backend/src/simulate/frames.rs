//! The activations of a simulated run, each with a value for every virtual register.

use crate::inspect::{Inspected, Units};
use crate::ir::{Const, Type};
use crate::mir::{Operand, Policy, Role, VReg};

#[derive(Debug)]
pub(super) struct Frame {
    pub unit: usize,
    pub block: usize,
    pub inst: usize,
    pub values: Vec<u64>,
    pub forced: bool,
}

/// The activations of a run, innermost last.
#[derive(Debug)]
pub struct Frames<'a> {
    pub(super) units: &'a Units,
    pub(super) stack: Vec<Frame>,
    /// The frames have made-up addresses below this one.
    pub(super) top: u64,
}

impl<'a> Frames<'a> {
    /// Every reference in a virtual register, dead ones too.
    pub fn roots(&mut self) -> impl Iterator<Item = &mut u64> {
        let units = self.units;
        self.stack.iter_mut().flat_map(move |frame| {
            let values = frame.values.iter_mut().zip(&units[frame.unit].code.vregs);
            values.filter(|(_, info)| info.ty == Type::Ref).map(|(value, _)| value)
        })
    }

    /// Forces the innermost frame. Only constants and what was asked to be in a slot can be read.
    pub fn force(&mut self) -> Vec<Option<Const>> {
        self.frame_mut().forced = true;
        let read = |operand: &Operand| {
            let info = self.unit().code.vregs.get(operand.vreg.index())?;
            let is_readable = operand.policy == Policy::Slot || info.constant.is_some();
            self.read(operand.vreg).filter(|_| is_readable)
        };
        self.state().iter().map(read).collect()
    }

    pub(super) fn frame(&self) -> &Frame {
        self.stack.last().expect("a run has a frame")
    }

    pub(super) fn frame_mut(&mut self) -> &mut Frame {
        self.stack.last_mut().expect("a run has a frame")
    }

    /// The address of the innermost frame.
    pub(super) fn address(&self) -> u64 {
        self.top - 16 * self.stack.len() as u64
    }

    pub(super) fn unit(&self) -> &'a Inspected {
        &self.units[self.frame().unit]
    }

    /// Those of the present instruction.
    pub(super) fn operands(&self) -> &'a [Operand] {
        self.unit().code.operands_of(self.frame().inst)
    }

    /// The operands that the present instruction's exit carries.
    pub(super) fn state(&self) -> &'a [Operand] {
        let operands = self.operands();
        let state_len = self.unit().code.insts[self.frame().inst].state_len as usize;
        &operands[operands.len() - state_len..]
    }

    /// `None` for a hole.
    pub(super) fn read(&self, vreg: VReg) -> Option<Const> {
        let info = self.unit().code.vregs.get(vreg.index())?;
        let bits = info.constant.unwrap_or(self.frame().values[vreg.index()]);
        Some(Const { ty: info.ty, bits })
    }

    pub(super) fn read_all(&self, operands: &[Operand]) -> Vec<Option<Const>> {
        operands.iter().map(|operand| self.read(operand.vreg)).collect()
    }

    /// The bits of an operand of the present instruction, or 0 if it has no such one.
    pub(super) fn operand(&self, position: u8) -> u64 {
        let operand = self.operands().get(usize::from(position));
        operand.and_then(|operand| self.read(operand.vreg)).map_or(0, |value| value.bits)
    }

    /// Gives the present instruction its result, if it has one, and goes on to the next.
    pub(super) fn complete(&mut self, bits: u64) {
        if let Some(result) = self.operands().iter().find(|operand| operand.role == Role::Def) {
            let mask = self.unit().code.ty(result.vreg).mask();
            self.frame_mut().values[result.vreg.index()] = bits & mask;
        }
        self.frame_mut().inst += 1;
    }

    /// Continues at a block, whose parameters take `args`.
    pub(super) fn enter_block(&mut self, block: usize, args: &[Option<Const>]) {
        let code = &self.unit().code;
        let frame = self.frame_mut();
        frame.block = block;
        frame.inst = code.blocks[block].insts.start;
        for (param, arg) in code.params(block).iter().zip(args) {
            frame.values[param.vreg.index()] = arg.map_or(0, |arg| arg.bits);
        }
    }

    /// Adds a frame at the start of `unit`.
    pub(super) fn push(&mut self, unit: usize) {
        let values = vec![0; self.units[unit].code.vregs.len()];
        self.stack.push(Frame { unit, block: 0, inst: 0, values, forced: false });
    }

    pub(super) fn replace_unit(&mut self, unit: usize) {
        self.stack.pop();
        self.push(unit);
    }
}
