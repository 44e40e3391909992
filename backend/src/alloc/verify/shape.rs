//! The checks that do not depend on what the locations hold: each operand obeys its policy, and each
//! move is one that the target can make.

use rustc_hash::FxHashSet;

use super::{Rejection, Roles, Violation, Walk};
use crate::mir::{Location, Move, Operand, Policy, RegSet, Role, VReg, take_moves};

impl Walk<'_> {
    pub(super) fn check_shape(
        &mut self,
        written: &mut FxHashSet<Location>,
        roles: &mut [Roles],
    ) -> Result<(), Rejection> {
        if self.allocation.locations.len() != self.code.operands.len() {
            return self.reject(
                Violation::Policy,
                Location::None,
                "some operands have no location".into(),
            );
        }
        let mut moves = &self.allocation.moves[..];
        for block in &self.code.blocks {
            for inst in block.insts.clone() {
                self.inst = inst;
                for group in take_moves(&mut moves, inst).chunk_by(|_, next| !next.starts_group) {
                    self.check_moves(group, inst == block.insts.start, written)?;
                }
                roles[inst] = self.check_operands(written)?;
            }
        }
        if moves.is_empty() {
            Ok(())
        } else {
            self.reject(Violation::Move, Location::None, "the moves are out of order".into())
        }
    }

    pub(super) fn is_slot(&self, location: Location) -> bool {
        matches!(location, Location::Slot(slot) if slot < self.allocation.slots)
    }

    fn is_scratch(&self, location: Location) -> bool {
        location
            .reg()
            .is_some_and(|reg| reg == self.file.int_scratch || reg == self.file.float_scratch)
    }

    fn check_moves(
        &self,
        group: &[Move],
        starts_block: bool,
        written: &mut FxHashSet<Location>,
    ) -> Result<(), Rejection> {
        written.clear();
        let is_register = |location: Location| {
            self.is_scratch(location)
                || location.reg().is_some_and(|reg| self.file.allocatable.contains(reg))
        };
        let is_argument = |location| {
            self.code
                .operands_of(self.inst)
                .iter()
                .any(|operand| operand.policy == Policy::Fixed(location))
        };
        for &Move { from, to, .. } in group {
            let possible = match (from, to) {
                (Location::Const(vreg), Location::Reg(reg)) => {
                    self.code.vregs.get(vreg.index()).is_some_and(|info| info.constant.is_some())
                        && is_register(to)
                        && !reg.is_float()
                }
                (_, Location::Outgoing(_)) => is_register(from) && is_argument(to),
                _ => {
                    (is_register(from) && (is_register(to) || self.is_slot(to)))
                        || (self.is_slot(from) && is_register(to))
                }
            };
            if !possible || starts_block {
                return self.reject(
                    Violation::Move,
                    to,
                    format!("{} cannot be moved to {} here", self.name(from), self.name(to)),
                );
            }
            if group.len() > 1 && !self.is_scratch(to) && !written.insert(to) {
                return self.reject(
                    Violation::Move,
                    to,
                    format!("one parallel move writes {} twice", self.name(to)),
                );
            }
        }
        Ok(())
    }

    /// Whether selection may ask this of an allocator at all.
    fn is_well_formed(&self, Operand { vreg, role, policy }: Operand) -> bool {
        let first = || self.code.operands_of(self.inst)[0];
        match (role, policy) {
            (Role::Use | Role::LateUse, policy) => policy != Policy::SameAsFirst,
            _ if self.code.is_constant(vreg) => false,
            (_, Policy::Register | Policy::Fixed(Location::Reg(_))) => true,
            (Role::Def, Policy::SameAsFirst) => {
                (first().role, first().policy) == (Role::Use, Policy::Register)
            }
            (role, policy) => {
                role == Role::Def
                    && matches!(policy, Policy::Any | Policy::Fixed(Location::Slot(_)))
            }
        }
    }

    fn check_operands(&self, written: &mut FxHashSet<Location>) -> Result<Roles, Rejection> {
        let inst = &self.code.insts[self.inst];
        let mut written_regs = RegSet::default();
        let mut roles = Roles::default();
        written.clear();
        for (operand, location) in
            self.operands(self.inst).filter(|(operand, _)| operand.vreg != VReg::HOLE)
        {
            roles.0 |= 1 << operand.role as u8;
            if !self.is_well_formed(operand) {
                let Operand { vreg, role, policy } = operand;
                return self.reject(
                    Violation::Policy,
                    location,
                    format!("{vreg} cannot be a {role:?} with the policy {policy:?}"),
                );
            }
            let usable =
                (self.file.allocatable - inst.clobbers) & RegSet::class(self.code.ty(operand.vreg));
            let in_register = location.reg().is_some_and(|reg| usable.contains(reg));
            let obeys = match operand.policy {
                Policy::Any if operand.role == Role::Def => {
                    in_register || self.is_slot(location) || location == Location::None
                }
                Policy::Any | Policy::Recorded if location == Location::Const(operand.vreg) => {
                    self.code.is_constant(operand.vreg)
                }
                Policy::Any | Policy::Recorded => in_register || self.is_slot(location),
                Policy::Register => in_register,
                Policy::Slot => self.is_slot(location),
                Policy::Fixed(fixed) => {
                    location == fixed
                        && (!matches!(fixed, Location::Slot(_)) || self.is_slot(fixed))
                }
                Policy::SameAsFirst => {
                    in_register
                        && location == self.allocation.locations[inst.operands.start as usize]
                }
                Policy::Edge => location == Location::None,
            };
            if !obeys {
                let policy = match operand.policy {
                    Policy::Fixed(fixed) => format!("fixed in {}", self.name(fixed)),
                    other => format!("{other:?}"),
                };
                return self.reject(
                    Violation::Policy,
                    location,
                    format!(
                        "{} has the policy {policy} and is in {}",
                        operand.vreg,
                        self.name(location)
                    ),
                );
            }
            let repeated = match (operand.role, location) {
                (Role::Use | Role::LateUse, _) | (_, Location::None) => false,
                (_, Location::Reg(reg)) => {
                    let repeated = written_regs.contains(reg);
                    written_regs.insert(reg);
                    repeated
                }
                _ => !written.insert(location),
            };
            if repeated {
                return self.reject(
                    Violation::Policy,
                    location,
                    format!("two results or temps share {}", self.name(location)),
                );
            }
        }
        Ok(roles)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::alloc::verify::Verifier;
    use crate::ir::Type;
    use crate::mir::{Allocation, Block, Code, Inst, Reg, RegisterFile, VRegInfo};

    /// What the verifier says of one instruction with this one operand, in a register.
    fn objection(role: Role, policy: Policy, constant: Option<u64>) -> Option<String> {
        let file = RegisterFile::new(crate::Target::X86_64, &[], [Reg(11), Reg(47)], Reg(1));
        let code = Code {
            blocks: vec![Block { insts: 0..1, ..Block::default() }],
            insts: vec![Inst { operands: 0..1, ..Inst::default() }],
            operands: vec![Operand { vreg: VReg(0), role, policy }],
            vregs: vec![VRegInfo { ty: Type::I64, constant }],
            succs: Vec::new(),
        };
        let allocation = Allocation {
            locations: vec![Location::Reg(file.preferred[0])],
            ..Allocation::default()
        };
        Verifier::default()
            .verify(&code, &file, &allocation)
            .err()
            .map(|rejection| rejection.detail)
    }

    #[test]
    fn a_policy_must_suit_its_role() {
        assert_eq!(objection(Role::Def, Policy::Register, None), None);
        let unsuited = [
            (Role::Use, Policy::SameAsFirst, None),
            (Role::Temp, Policy::SameAsFirst, None),
            (Role::Temp, Policy::Any, None),
            (Role::Temp, Policy::Register, Some(1)),
            (Role::Def, Policy::Register, Some(1)),
            (Role::Def, Policy::SameAsFirst, None),
        ];
        for (role, policy, constant) in unsuited {
            assert_eq!(
                objection(role, policy, constant),
                Some(format!("v0 cannot be a {role:?} with the policy {policy:?}"))
            );
        }
    }
}
