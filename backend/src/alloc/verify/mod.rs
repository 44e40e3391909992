//! The allocation verifier. It shares no code with any allocator.
//!
//! # The model
//! The verifier runs the allocated code on symbols. Each register and slot holds the virtual
//! register whose current value it is known to have, or a reason why it has none.
//!
//! - A move copies what its source holds. A move of the wrong width spoils it.
//! - An instruction destroys the scratch registers and its temps, and must then find each use in
//!   that operand's location. It destroys its clobbers. If it is a safepoint, each root in its
//!   stack map must hold a reference, and every reference outside the map goes stale. It writes
//!   its definitions. Each late use must still be in place after all that.
//! - A goto must find each argument in the location of its parameter.
//! - Where edges meet, a location keeps its content only if all of them agree. A label starts
//!   with nothing but its parameters, because other units jump there.
//!
//! Blocks are revisited until nothing changes, so loop headers agree with their back edges. The
//! first visit to a block comes along a path that has not run it, so no state ever holds a value
//! from an earlier iteration under the name of the present one.
//!
//! As a location holds one value, two live values that share a place fail at the older one's next
//! use, and so does a value left in a register that a call destroys. All that does not depend on
//! contents is checked first, in [`shape`].

mod diagnose;
mod shape;
mod state;

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rustc_hash::FxHashSet;

use crate::ir::Type;
use crate::mir::{
    Allocation, Code, Location, Operand, Policy, RegisterFile, Role, Safepoint, VReg, take_moves,
};
use diagnose::Signs;
use state::{Content, State};

/// The rule that an allocation breaks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Violation {
    /// An operand is not where its policy says, or two that must differ are in one place.
    Policy,
    /// A move that the target cannot make, or a parallel move that writes a place twice.
    Move,
    StackMap,
    /// A value is gone because another took its place.
    Overwritten,
    /// A value is gone because an instruction destroyed its register.
    Clobbered,
    /// A value was copied by a move of another width.
    WrongWidth,
    /// A reference was left out of a stack map.
    StaleReference,
    /// A value is not there on every path.
    Undefined,
}

/// What the verifier objects to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Rejection {
    pub inst: usize,
    pub violation: Violation,
    /// The location at fault, if the rule is about one.
    pub location: Location,
    pub expected: Option<VReg>,
    pub detail: String,
}

/// The states on entry to the blocks, and the blocks whose state has changed.
#[derive(Debug, Default)]
struct Worklist {
    entries: Vec<Option<State>>,
    queued: Vec<bool>,
    queue: BinaryHeap<Reverse<usize>>,
}

/// Which roles an instruction's operands have, so that a visit need not search for the absent ones.
#[derive(Clone, Copy, Debug, Default)]
struct Roles(u8);

impl Roles {
    fn has(self, role: Role) -> bool {
        self.0 >> role as u8 & 1 != 0
    }
}

#[derive(Debug, Default)]
pub(crate) struct Verifier {
    work: Worklist,
    roles: Vec<Roles>,
    written: FxHashSet<Location>,
    signs: Signs,
}

impl Verifier {
    pub fn verify(
        &mut self,
        code: &Code,
        file: &RegisterFile,
        allocation: &Allocation,
    ) -> Result<(), Rejection> {
        self.signs.miscopied.clear();
        self.signs.lost_slots.clear();
        let mut walk = Walk {
            code,
            file,
            allocation,
            inst: 0,
            state: State::default(),
            signs: &mut self.signs,
        };
        self.roles.resize(code.insts.len(), Roles::default());
        walk.check_shape(&mut self.written, &mut self.roles)?;
        let work = &mut self.work;
        work.entries.clear();
        work.entries.resize(code.blocks.len(), None);
        work.queued.clear();
        work.queued.resize(code.blocks.len(), false);
        work.queue.clear();
        for block in
            (0..code.blocks.len()).filter(|&block| block == 0 || code.blocks[block].is_label)
        {
            work.flow_into(block, &State::default());
        }
        while let Some(Reverse(block)) = work.queue.pop() {
            work.queued[block] = false;
            walk.state = work.entries[block].clone().expect("a queued block has a state");
            walk.block(block, &self.roles)?;
            for &succ in code.succs(block) {
                work.flow_into(succ, &walk.state);
            }
        }
        Ok(())
    }

    /// After a rejection: the kind of mistake behind it, in words that name no value.
    pub fn likely_cause(
        &self,
        code: &Code,
        file: &RegisterFile,
        allocation: &Allocation,
        rejection: &Rejection,
    ) -> &'static str {
        diagnose::likely_cause(code, file, allocation, &self.signs, rejection)
    }
}

impl Worklist {
    fn flow_into(&mut self, block: usize, state: &State) {
        let changed = match &mut self.entries[block] {
            Some(entry) => entry.meet(state),
            unvisited => unvisited.replace(state.clone()).is_none(),
        };
        if changed && !std::mem::replace(&mut self.queued[block], true) {
            self.queue.push(Reverse(block));
        }
    }
}

struct Walk<'a> {
    code: &'a Code,
    file: &'a RegisterFile,
    allocation: &'a Allocation,
    inst: usize,
    state: State,
    signs: &'a mut Signs,
}

impl<'a> Walk<'a> {
    #[cold]
    fn reject<T>(
        &self,
        violation: Violation,
        location: Location,
        detail: String,
    ) -> Result<T, Rejection> {
        Err(Rejection { inst: self.inst, violation, location, expected: None, detail })
    }

    fn name(&self, location: Location) -> String {
        location.describe(self.file)
    }

    fn operands(&self, inst: usize) -> impl Iterator<Item = (Operand, Location)> + Clone + use<'a> {
        let range = self.code.insts[inst].operand_range();
        self.code.operands[range.clone()]
            .iter()
            .copied()
            .zip(self.allocation.locations[range].iter().copied())
    }

    fn block(&mut self, block: usize, roles: &[Roles]) -> Result<(), Rejection> {
        let insts = self.code.blocks[block].insts.clone();
        let mut moves = self.allocation.moves_from(insts.start);
        for inst in insts {
            self.inst = inst;
            for step in take_moves(&mut moves, inst) {
                let content = match self.state.get(step.from) {
                    Content::Value(vreg) if self.code.ty(vreg).bits() != step.ty.bits() => {
                        self.signs.miscopied.push(vreg);
                        Content::WrongWidth
                    }
                    content => content,
                };
                if let (Location::Slot(_), Content::Value(lost)) =
                    (step.to, self.state.get(step.to))
                {
                    self.signs.lost_slots.push(lost);
                }
                self.set(step.to, content);
            }
            self.instruction(roles[inst])?;
        }
        let &[target] = self.code.succs(block) else { return Ok(()) };
        let params = self.operands(self.code.blocks[target].insts.start);
        let passed = self.code.operands_of(self.inst).iter().zip(params);
        for (arg, (_, location)) in passed {
            if location != Location::None {
                self.expect(arg.vreg, location)?;
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn set(&mut self, location: Location, content: Content) {
        self.state.set(location, content, self.may_move(content));
    }

    /// Whether the collector may move what `content` points to. Constants never move.
    fn may_move(&self, content: Content) -> bool {
        let Content::Value(vreg) = content else { return false };
        self.code.ty(vreg) == Type::Ref && !self.code.is_constant(vreg)
    }

    fn instruction(&mut self, roles: Roles) -> Result<(), Rejection> {
        let inst = &self.code.insts[self.inst];
        let operands = self.operands(self.inst);
        let with_role = |role: Role| {
            let searched = if roles.has(role) { usize::MAX } else { 0 };
            operands.clone().take(searched).filter(move |(operand, _)| operand.role == role)
        };
        self.state.destroy(self.file.int_scratch);
        self.state.destroy(self.file.float_scratch);
        for (_, location) in with_role(Role::Temp) {
            self.set(location, Content::Clobbered);
        }
        let reads = operands
            .clone()
            .filter(|(operand, _)| operand.is_read() && operand.policy != Policy::Edge);
        for (operand, location) in reads.clone() {
            self.expect(operand.vreg, location)?;
        }
        for reg in inst.clobbers.iter() {
            self.state.destroy(reg);
        }
        self.state.forget_outgoing();
        let mut changes = !inst.clobbers.is_empty();
        if inst.safepoint != Safepoint::No {
            self.collect(inst.safepoint)?;
            changes = true;
        }
        for (operand, location) in with_role(Role::Def) {
            self.set(location, Content::Value(operand.vreg));
            changes = true;
        }
        if !changes || !roles.has(Role::LateUse) {
            return Ok(());
        }
        for (operand, location) in reads.filter(|(operand, _)| operand.role == Role::LateUse) {
            self.expect(operand.vreg, location)?;
        }
        Ok(())
    }

    fn collect(&mut self, safepoint: Safepoint) -> Result<(), Rejection> {
        let Some(roots) = self.allocation.roots_at(self.inst) else {
            return self.reject(
                Violation::StackMap,
                Location::None,
                "the safepoint has no stack map".into(),
            );
        };
        let mut updated: Vec<(Location, Content)> = Vec::with_capacity(roots.len());
        for &root in roots {
            let reachable = self.is_slot(root)
                || (safepoint == Safepoint::SlotsAndRegisters && root.reg().is_some());
            let content = self.state.get(root);
            if !reachable
                || !matches!(content, Content::Value(vreg) if self.code.ty(vreg) == Type::Ref)
            {
                let detail = format!(
                    "expected a reference in the root {}, which holds {content}",
                    self.name(root)
                );
                return self.reject(Violation::StackMap, root, detail);
            }
            updated.push((root, content));
            // A root that is listed twice would be moved twice.
            self.set(root, Content::Unknown);
        }
        for reg in self.file.allocatable.iter() {
            if self.may_move(self.state.get(Location::Reg(reg))) {
                self.set(Location::Reg(reg), Content::Stale);
            }
        }
        self.state.forget_references_in_slots();
        for (root, content) in updated {
            self.set(root, content);
        }
        Ok(())
    }

    #[inline(always)]
    fn expect(&self, vreg: VReg, location: Location) -> Result<(), Rejection> {
        if self.state.get(location) == Content::Value(vreg) {
            Ok(())
        } else {
            self.miss(vreg, location)
        }
    }

    #[cold]
    fn miss(&self, vreg: VReg, location: Location) -> Result<(), Rejection> {
        let content = self.state.get(location);
        let violation = match content {
            Content::Value(_) => Violation::Overwritten,
            Content::Clobbered => Violation::Clobbered,
            Content::WrongWidth => Violation::WrongWidth,
            Content::Stale => Violation::StaleReference,
            Content::Unknown => Violation::Undefined,
        };
        Err(Rejection {
            inst: self.inst,
            violation,
            location,
            expected: Some(vreg),
            detail: format!("expected {vreg} in {}, which holds {content}", self.name(location)),
        })
    }
}
