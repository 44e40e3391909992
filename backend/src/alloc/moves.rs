//! Turns the stores and parallel moves that the scan planned into a sequence of simple moves.

use super::liveness::Liveness;
use super::scan::{Place, Plan};
use crate::faults::{Fault, planted};
use crate::ir::Type;
use crate::mir::{Allocation, Code, Location, Move, Reg, RegSet, RegisterFile, Safepoint, VReg};

#[derive(Clone, Copy, Debug)]
struct Copy {
    from: Location,
    to: Location,
    ty: Type,
}

#[derive(Clone, Copy, Debug, Default)]
struct Cell {
    /// How many copies still have to read the location.
    readers: u32,
    /// The copy that still has to write it.
    writer: Option<u32>,
}

#[derive(Debug, Default)]
pub(super) struct Sequencer {
    group: Vec<Copy>,
    /// One for each register and slot. All are at their default between groups.
    cells: Vec<Cell>,
}

struct Output<'a> {
    moves: &'a mut Vec<Move>,
    file: &'a RegisterFile,

    before: u32,
    is_call: bool,
    starts_group: bool,
}

fn cell(location: Location) -> Option<usize> {
    match location {
        Location::Reg(reg) => Some(reg.index()),
        Location::Slot(slot) => Some(Reg::COUNT + slot as usize),
        _ => None,
    }
}

impl Sequencer {
    pub fn sequence(
        &mut self,
        code: &Code,
        file: &RegisterFile,

        liveness: &Liveness,
        plan: &Plan,
        allocation: &mut Allocation,
    ) {
        allocation.moves.clear();
        self.cells.resize(Reg::COUNT + allocation.slots as usize, Cell::default());
        let mut out = Output {
            moves: &mut allocation.moves,
            file,
            before: 0,
            is_call: false,
            starts_group: true,
        };
        let store = |&vreg: &VReg| {
            let from = Location::Reg(plan.values[vreg.index()].born_in?);
            let before = liveness.intervals[vreg.index()].start + 1;
            let to = plan.locate(Place::Home(vreg));
            Some(Move { before, from, to, ty: code.ty(vreg), starts_group: true })
        };
        let mut stores = plan.spilled.iter().filter_map(store).peekable();
        for planned in plan.moves.chunk_by(|a, b| a.before == b.before) {
            let before = planned[0].before;
            while let Some(store) = stores.next_if(|store| store.before <= before) {
                out.moves.push(store);
            }
            out.before = before;
            out.starts_group = true;
            out.is_call = code.insts[before as usize].safepoint == Safepoint::Slots;
            let copies = planned.iter().map(|step| Copy {
                from: plan.locate(step.from),
                to: plan.locate(step.to),
                ty: step.ty,
            });
            let copies = copies.filter(|copy| copy.from != copy.to);
            if planted(Fault::MixedClassMoves) {
                self.each_class_apart(copies, &mut out);
            } else if planted(Fault::ArgMovesInOrder) && out.is_call {
                self.arguments_in_order(copies, code.insts[before as usize].clobbers, &mut out);
            } else if planned.len() == 1 {
                for copy in copies {
                    out.copy(copy, None);
                }
            } else {
                self.parallel(copies, &mut out);
            }
        }
        out.moves.extend(stores);
    }

    /// Emits copies that must all read before any writes, in time linear in their number.
    fn parallel(&mut self, copies: impl Iterator<Item = Copy>, out: &mut Output<'_>) {
        self.group.clear();
        self.group.extend(copies);
        for (index, copy) in self.group.iter().enumerate() {
            let Some(from) = cell(copy.from) else { continue };
            self.cells[from].readers += 1;
            if let Some(to) = cell(copy.to) {
                self.cells[to].writer = Some(index as u32);
            }
        }
        for index in 0..self.group.len() {
            let Copy { from, to, .. } = self.group[index];
            let ready = cell(to)
                .is_none_or(|to| self.cells[to].readers == 0 && self.cells[to].writer.is_some());
            if ready && cell(from).is_some() {
                self.unwind(index, None, out);
            }
        }
        // Only cycles are left. Parking one source in a scratch register opens each into a chain.
        for index in 0..self.group.len() {
            let copy = self.group[index];
            let Some(to) = cell(copy.to).filter(|&to| self.cells[to].writer.is_some()) else {
                continue;
            };
            let parked =
                if copy.ty.is_float() { out.file.float_scratch } else { out.file.int_scratch };
            out.push(copy.from, Location::Reg(parked), copy.ty);
            self.cells[to].writer = None;
            if let Some(next) = self.done_reading(copy.from) {
                self.unwind(next, Some(parked), out);
            }
            out.push(Location::Reg(parked), copy.to, copy.ty);
        }
        for &copy in self.group.iter().filter(|copy| cell(copy.from).is_none()) {
            out.copy(copy, None);
        }
    }

    /// Emits a copy whose destination nothing reads, then each copy that this sets free.
    fn unwind(&mut self, first: usize, parked: Option<Reg>, out: &mut Output<'_>) {
        let mut next = Some(first);
        while let Some(index) = next {
            let copy = self.group[index];
            out.copy(copy, parked);
            if let Some(to) = cell(copy.to) {
                self.cells[to].writer = None;
            }
            next = self.done_reading(copy.from);
        }
    }

    /// Gives the copy that may write `location`, if this was its last reader.
    fn done_reading(&mut self, location: Location) -> Option<usize> {
        let cell = &mut self.cells[cell(location)?];
        cell.readers -= 1;
        cell.writer.filter(|_| cell.readers == 0).map(|writer| writer as usize)
    }
}

/// Wrong ways to order a parallel move, which only planted faults take.
impl Sequencer {
    fn each_class_apart(
        &mut self,
        copies: impl Iterator<Item = Copy> + Clone,
        out: &mut Output<'_>,
    ) {
        self.parallel(copies.clone().filter(|copy| !copy.ty.is_float()), out);
        self.parallel(copies.filter(|copy| copy.ty.is_float()), out);
    }

    fn arguments_in_order(
        &mut self,
        copies: impl Iterator<Item = Copy> + Clone,
        clobbers: RegSet,
        out: &mut Output<'_>,
    ) {
        let is_argument = |copy: &Copy| copy.to.reg().is_some_and(|reg| clobbers.contains(reg));
        self.parallel(copies.clone().filter(|copy| !is_argument(copy)), out);
        for copy in copies.filter(is_argument) {
            out.copy(copy, None);
        }
    }
}

impl Output<'_> {
    fn push(&mut self, from: Location, to: Location, ty: Type) {
        self.moves.push(Move {
            before: self.before,
            from,
            to,
            ty,
            starts_group: std::mem::take(&mut self.starts_group),
        });
    }

    /// Emits one copy, through a scratch register if no instruction does it. `parked` is in use.
    fn copy(&mut self, Copy { from, to, ty }: Copy, parked: Option<Reg>) {
        let Output { file, is_call, .. } = *self;
        let through = match (from, to) {
            (Location::Const(_), Location::Reg(reg)) if !reg.is_float() => {
                return self.push(from, to, ty);
            }
            (Location::Const(_), Location::Reg(_)) if planted(Fault::ConstFloatArg) && is_call => {
                file.argument
            }
            (Location::Const(_), _) => file.int_scratch,
            _ if !from.is_memory() || !to.is_memory() => return self.push(from, to, ty),
            (_, Location::Outgoing(_)) if planted(Fault::StackArgClobber) => file.argument,
            _ if parked == Some(file.int_scratch) && !planted(Fault::ScratchShared) => {
                file.float_scratch
            }
            _ => file.int_scratch,
        };
        self.push(from, Location::Reg(through), ty);
        self.push(Location::Reg(through), to, ty);
    }
}
