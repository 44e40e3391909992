//! Turns regalloc2's output into our locations and moves.

use regalloc2::{Edit, Inst, Output, ProgPoint};
use sidexit_backend::mir::{Allocation, Code, Location, Move, Reg, RegisterFile};
use sidexit_ir::Type;

use super::function::{Function, Meaning, physical};

/// A move that has no place in the code yet.
#[derive(Clone, Copy)]
struct Transfer {
    from: Location,
    to: Location,
}

impl Transfer {
    /// Its width is found later.
    fn before(self, inst: usize) -> Move {
        let Transfer { from, to } = self;
        Move { before: inst as u32, from, to, ty: Type::I64, starts_group: true }
    }
}

fn locate(place: regalloc2::Allocation, registers: &[Reg], first_slot: u32) -> Location {
    if let Some(named) = place.as_reg() {
        let reg = registers.iter().find(|&&reg| physical(reg) == named);
        Location::Reg(*reg.expect("it is one of ours"))
    } else if let Some(slot) = place.as_stack() {
        Location::Slot(first_slot + slot.index() as u32)
    } else {
        Location::None
    }
}

pub(super) fn translate(
    function: &Function,
    output: &Output,
    code: &Code,
    file: &RegisterFile,
    allocation: &mut Allocation,
) {
    let registers: Vec<Reg> =
        file.allocatable.iter().chain([file.int_scratch, file.float_scratch]).collect();
    let locate = |place| locate(place, &registers, function.first_slot);
    *allocation = Allocation::default();
    allocation.slots = function.first_slot + output.num_spillslots as u32;
    allocation.locations.resize(code.operands.len(), Location::None);
    for &(operand, location) in &function.settled {
        allocation.locations[operand] = location;
    }

    let mut edits = output.edits.iter().peekable();
    let mut before_heads = vec![Vec::new(); code.blocks.len()];
    for (index, inst) in function.insts.iter().enumerate() {
        let here = ProgPoint::before(Inst::new(index));
        let mut transfers = Vec::new();
        while let Some(&(_, Edit::Move { from, to })) = edits.next_if(|(point, _)| *point <= here) {
            transfers.push(Transfer { from: locate(from), to: locate(to) });
        }
        let places: Vec<Location> =
            output.inst_allocs(Inst::new(index)).iter().copied().map(locate).collect();
        for (&operand, &place) in inst.origins.iter().zip(&places) {
            allocation.locations[operand] = place;
        }
        match inst.meaning {
            Meaning::Load(from @ Location::Const(vreg)) if code.ty(vreg).is_float() => {
                let scratch = Location::Reg(file.int_scratch);
                transfers.push(Transfer { from, to: scratch });
                transfers.push(Transfer { from: scratch, to: places[0] });
            }
            Meaning::Load(from) => transfers.push(Transfer { from, to: places[0] }),
            Meaning::Store(to) => transfers.push(Transfer { from: places[0], to }),
            Meaning::Head(block) => before_heads[block] = std::mem::take(&mut transfers),
            Meaning::Ours | Meaning::Glue => {}
        }
        if let Some(next) = inst.next {
            allocation.moves.extend(transfers.iter().map(|transfer| transfer.before(next)));
        }
    }
    // No move may come before a block's parameters, so each goto that leads there makes them.
    for (index, block) in code.blocks.iter().enumerate() {
        let hoisted = code.succs(index).iter().flat_map(|&succ| &before_heads[succ]);
        allocation.moves.extend(hoisted.map(|transfer| transfer.before(block.insts.end - 1)));
    }
    allocation.moves.sort_by_key(|step| step.before);
}
