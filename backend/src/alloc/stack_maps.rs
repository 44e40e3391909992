//! Lists, for each safepoint, every register and slot that holds a live reference.

use super::liveness::Liveness;
use super::scan::{Place, Plan};
use crate::faults::{Fault, planted};
use crate::ir::Type;
use crate::mir::{Allocation, Code, Location, Role, Safepoint, StackMap, VReg};

pub(super) fn build(code: &Code, liveness: &Liveness, plan: &Plan, allocation: &mut Allocation) {
    allocation.stack_maps.clear();
    allocation.roots.clear();
    let interval = |vreg: VReg| &liveness.intervals[vreg.index()];
    let mut spilled =
        plan.spilled.iter().copied().filter(|&vreg| code.ty(vreg) == Type::Ref).peekable();
    let mut active: Vec<VReg> = Vec::new();
    let mut register_roots = &plan.register_roots[..];
    for (index, block) in code.blocks.iter().enumerate() {
        for inst in block.insts.clone().filter(|&inst| code.insts[inst].safepoint != Safepoint::No)
        {
            let at = inst as u32;
            let first = allocation.roots.len();
            let (in_registers, later) =
                register_roots.split_at(register_roots.partition_point(|root| root.inst == at));
            register_roots = later;
            allocation.roots.extend(in_registers.iter().map(|root| Location::Reg(root.reg)));

            active
                .extend(std::iter::from_fn(|| spilled.next_if(|&vreg| interval(vreg).start < at)));
            active.retain(|&vreg| interval(vreg).end >= at);
            let read_late = |vreg: VReg| {
                code.operands_of(inst)
                    .iter()
                    .any(|operand| operand.vreg == vreg && operand.role == Role::LateUse)
            };
            for &vreg in active.iter().filter(|&&vreg| interval(vreg).end > at || read_late(vreg)) {
                let in_register = || in_registers.iter().any(|root| root.vreg == vreg);
                let missed = planted(Fault::StackmapMissesRef) && in_register();
                // An interval also spans blocks that its definition does not reach.
                if code.dominates(interval(vreg).block as usize, index) && !missed {
                    allocation.roots.push(plan.locate(Place::Home(vreg)));
                }
            }
            allocation.stack_maps.push(StackMap { inst: at, roots: first..allocation.roots.len() });
        }
    }
}
