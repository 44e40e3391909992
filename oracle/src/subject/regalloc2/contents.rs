//! Follows values through their locations, to give each move its width and each safepoint its roots.

use rustc_hash::FxHashMap;
use sidexit_backend::mir::{
    Allocation, Code, Location, RegisterFile, Role, Safepoint, StackMap, VReg,
};
use sidexit_ir::Type;

type Contents = FxHashMap<Location, VReg>;

pub(super) fn complete(code: &Code, file: &RegisterFile, allocation: &mut Allocation) {
    let starts_empty = |(index, block): (usize, &sidexit_backend::mir::Block)| {
        (index == 0 || block.is_label).then(Contents::default)
    };
    let mut entries: Vec<Option<Contents>> =
        code.blocks.iter().enumerate().map(starts_empty).collect();
    // Each round writes all widths and maps anew, so the last one, which changes no entry, leaves the right ones.
    let mut goes_on = true;
    while std::mem::take(&mut goes_on) {
        allocation.stack_maps.clear();
        allocation.roots.clear();
        for block in 0..code.blocks.len() {
            let mut contents = entries[block].clone().expect("a predecessor comes first");
            code.blocks[block]
                .insts
                .clone()
                .for_each(|inst| step(code, file, inst, &mut contents, allocation));
            for &succ in code.succs(block) {
                let entry = entries[succ].get_or_insert_with(|| contents.clone());
                let known = entry.len();
                entry.retain(|location, vreg| contents.get(location) == Some(vreg));
                goes_on |= entry.len() < known && succ <= block;
            }
        }
    }
}

fn step(
    code: &Code,
    file: &RegisterFile,
    inst: usize,
    contents: &mut Contents,
    allocation: &mut Allocation,
) {
    let first = allocation.moves.partition_point(|step| (step.before as usize) < inst);
    for step in allocation.moves[first..].iter_mut().take_while(|step| step.before as usize == inst)
    {
        let moved = if let Location::Const(vreg) = step.from {
            Some(vreg)
        } else {
            contents.get(&step.from).copied()
        };
        step.ty = moved.map_or(Type::I64, |vreg| code.ty(vreg));
        match moved.filter(|_| !matches!(step.to, Location::Outgoing(_))) {
            Some(vreg) => contents.insert(step.to, vreg),
            None => contents.remove(&step.to),
        };
    }
    let info = &code.insts[inst];
    let with_role = |role: Role| {
        let operands =
            code.operands_of(inst).iter().zip(&allocation.locations[info.operand_range()]);
        operands
            .filter(move |(operand, _)| operand.role == role)
            .map(|(operand, &location)| (location, operand.vreg))
    };
    let destroyed =
        info.clobbers.iter().chain([file.int_scratch, file.float_scratch]).map(Location::Reg);
    destroyed
        .chain(with_role(Role::Temp).map(|temp| temp.0))
        .for_each(|location| _ = contents.remove(&location));
    if info.safepoint != Safepoint::No {
        // regalloc2 may come back to any copy of a value, so every copy is a root.
        let may_move = |vreg: VReg| code.ty(vreg) == Type::Ref && !code.is_constant(vreg);
        contents.retain(|location, &mut vreg| {
            !may_move(vreg)
                || location.is_memory()
                || info.safepoint == Safepoint::SlotsAndRegisters
        });
        let first = allocation.roots.len();
        allocation.roots.extend(
            contents.iter().filter(|&(_, &vreg)| may_move(vreg)).map(|(&location, _)| location),
        );
        allocation
            .stack_maps
            .push(StackMap { inst: inst as u32, roots: first..allocation.roots.len() });
    }
    contents.extend(with_role(Role::Def));
}
