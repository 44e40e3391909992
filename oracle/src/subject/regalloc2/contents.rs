//! Follows values through their locations, to give each move its width and each safepoint its
//! roots.

use rustc_hash::FxHashMap;
use sidexit_backend::mir::{
    Allocation, Code, Location, RegisterFile, Role, Safepoint, StackMap, VReg,
};
use sidexit_ir::Type;

/// A location that is not listed holds a 64-bit integer, or nothing of use.
type Contents = FxHashMap<Location, VReg>;

pub(super) fn complete(code: &Code, file: &RegisterFile, allocation: &mut Allocation) {
    let mut entries: Vec<Option<Contents>> = Vec::new();
    for (index, block) in code.blocks.iter().enumerate() {
        entries.push((index == 0 || block.is_label).then(Contents::default));
    }
    // Only a loop's header needs its entry in the next round.
    let mut is_header = vec![false; code.blocks.len()];
    for block in 0..code.blocks.len() {
        for &succ in code.succs(block) {
            is_header[succ] |= succ <= block;
        }
    }
    // Each round writes all widths and maps anew. The last one changes no entry, so it leaves the
    // right ones.
    let mut goes_on = true;
    while std::mem::take(&mut goes_on) {
        allocation.stack_maps.clear();
        allocation.roots.clear();
        for block in 0..code.blocks.len() {
            let is_kept = is_header[block] || block == 0 || code.blocks[block].is_label;
            let entry = if is_kept { entries[block].clone() } else { entries[block].take() };
            let mut contents = entry.expect("a predecessor comes first");
            for inst in code.blocks[block].insts.clone() {
                follow_moves(code, inst, &mut contents, allocation);
                follow_instruction(code, file, inst, &mut contents, allocation);
            }
            for &succ in code.succs(block) {
                let entry = entries[succ].get_or_insert_with(|| contents.clone());
                let known = entry.len();
                entry.retain(|location, vreg| contents.get(location) == Some(vreg));
                goes_on |= entry.len() < known && succ <= block;
            }
        }
    }
}

/// Follows the moves before `inst`, and sets their widths.
fn follow_moves(code: &Code, inst: usize, contents: &mut Contents, allocation: &mut Allocation) {
    let first = allocation.moves.partition_point(|step| (step.before as usize) < inst);
    let moves = allocation.moves[first..].iter_mut();
    for step in moves.take_while(|step| step.before as usize == inst) {
        let moved = match step.from {
            Location::Const(vreg) => Some(vreg),
            from => contents.get(&from).copied(),
        };
        step.ty = moved.map_or(Type::I64, |vreg| code.ty(vreg));
        put(code, contents, step.to, moved.filter(|_| !matches!(step.to, Location::Outgoing(_))));
    }
}

fn put(code: &Code, contents: &mut Contents, location: Location, held: Option<VReg>) {
    match held.filter(|&vreg| code.ty(vreg) != Type::I64) {
        Some(vreg) => contents.insert(location, vreg),
        None => contents.remove(&location),
    };
}

fn follow_instruction(
    code: &Code,
    file: &RegisterFile,
    inst: usize,
    contents: &mut Contents,
    allocation: &mut Allocation,
) {
    let info = &code.insts[inst];
    for reg in info.clobbers.iter().chain([file.int_scratch, file.float_scratch]) {
        contents.remove(&Location::Reg(reg));
    }
    let with_role = |role| info.operand_range().filter(move |&at| code.operands[at].role == role);
    for temp in with_role(Role::Temp) {
        contents.remove(&allocation.locations[temp]);
    }
    if info.safepoint != Safepoint::No {
        add_stack_map(code, inst, contents, allocation);
    }
    for def in with_role(Role::Def) {
        put(code, contents, allocation.locations[def], Some(code.operands[def].vreg));
    }
}

/// regalloc2 may come back to any copy of a value, so every copy is a root.
fn add_stack_map(code: &Code, inst: usize, contents: &mut Contents, allocation: &mut Allocation) {
    let may_move = |vreg: VReg| code.ty(vreg) == Type::Ref && !code.is_constant(vreg);
    let sees_registers = code.insts[inst].safepoint == Safepoint::SlotsAndRegisters;
    contents
        .retain(|location, &mut vreg| !may_move(vreg) || location.is_memory() || sees_registers);
    let first = allocation.roots.len();
    for (&location, &vreg) in contents.iter() {
        if may_move(vreg) {
            allocation.roots.push(location);
        }
    }
    let roots = first..allocation.roots.len();
    allocation.stack_maps.push(StackMap { inst: inst as u32, roots });
}
