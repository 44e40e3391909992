//! Turns regalloc2's output into our locations and moves.

use regalloc2::{Edit, Inst, Output, ProgPoint};
use sidexit_backend::mir::{Allocation, Code, Location, Move, RegisterFile};
use sidexit_ir::Type;

use super::function::{Function, Meaning, physical};

pub(super) fn translate(
    function: &Function,
    output: &Output,
    code: &Code,
    file: &RegisterFile,
    allocation: &mut Allocation,
) {
    let registers: Vec<_> =
        file.allocatable.iter().chain([file.int_scratch, file.float_scratch]).collect();
    let locate = |place: regalloc2::Allocation| match (place.as_reg(), place.as_stack()) {
        (Some(named), _) => Location::Reg(
            *registers.iter().find(|&&reg| physical(reg) == named).expect("it is one of ours"),
        ),
        (_, Some(slot)) => Location::Slot(function.first_slot + slot.index() as u32),
        _ => Location::None,
    };
    *allocation = Allocation::default();
    allocation.slots = function.first_slot + output.num_spillslots as u32;
    allocation.locations.resize(code.operands.len(), Location::None);
    function
        .settled
        .iter()
        .for_each(|&(operand, location)| allocation.locations[operand] = location);

    // Their widths are found later.
    let copy = |before: usize, (from, to): (Location, Location)| Move {
        before: before as u32,
        from,
        to,
        ty: Type::I64,
        starts_group: true,
    };
    let (mut edits, mut before_heads) =
        (output.edits.iter().peekable(), vec![Vec::new(); code.blocks.len()]);
    for (index, inst) in function.insts.iter().enumerate() {
        let due = std::iter::from_fn(|| {
            edits.next_if(|edit| edit.0 <= ProgPoint::before(Inst::new(index)))
        });
        let mut copies: Vec<(Location, Location)> =
            due.map(|&(_, Edit::Move { from, to })| (locate(from), locate(to))).collect();
        let places: Vec<Location> =
            output.inst_allocs(Inst::new(index)).iter().copied().map(locate).collect();
        inst.origins
            .iter()
            .zip(&places)
            .for_each(|(&operand, &place)| allocation.locations[operand] = place);
        match inst.meaning {
            Meaning::Load(from @ Location::Const(vreg)) if code.ty(vreg).is_float() => copies
                .extend([
                    (from, Location::Reg(file.int_scratch)),
                    (Location::Reg(file.int_scratch), places[0]),
                ]),
            Meaning::Load(from) => copies.push((from, places[0])),
            Meaning::Store(to) => copies.push((places[0], to)),
            Meaning::Head(block) => before_heads[block] = std::mem::take(&mut copies),
            Meaning::Ours | Meaning::Glue => {}
        }
        allocation.moves.extend(
            inst.next
                .into_iter()
                .flat_map(|next| copies.iter().map(move |&places| copy(next, places))),
        );
    }
    // No move may come before a block's parameters, so each goto that leads there makes them.
    for (index, block) in code.blocks.iter().enumerate() {
        let hoisted = code.succs(index).iter().flat_map(|&succ| &before_heads[succ]);
        allocation.moves.extend(hoisted.map(|&places| copy(block.insts.end - 1, places)));
    }
    allocation.moves.sort_by_key(|step| step.before);
}
