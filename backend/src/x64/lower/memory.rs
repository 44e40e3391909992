//! Memory operands, and sums that an addressing mode can compute.

use super::{Lowering, Source};
use crate::faults::{Fault, planted};
use crate::ir::{self, Item, Opcode, Type};
use crate::mir::{Policy, VReg};
use crate::select::{Place, fits_a_mode};
use crate::x64::inst::{Arg, Op};

impl<'a> Lowering<'a> {
    pub(super) fn memory(&mut self, place: Place) -> Arg {
        Arg::Mem(self.read_place(place))
    }

    pub(super) fn lea(&mut self, result: VReg, place: Place) {
        let args = [self.memory(place), Arg::None];
        self.emit_into(result, Policy::Register, Op::Lea, args);
    }

    /// The load behind `source`, if it can be a memory operand: it needs no extension, and its
    /// place no instruction.
    pub(super) fn load_operand(&self, source: Source) -> Option<&'a ir::Op> {
        self.foldable_load(source).filter(|load| {
            let has_mode = match load.opcode {
                Opcode::GetinteriorfieldGc => fits_a_mode(load.args[1], self.stride(load)),
                Opcode::GcLoadIndexed => {
                    load.args[1].constant().or(load.args[3].constant()).is_some()
                }
                _ => true,
            };
            let item = self.item(load);
            let fills_its_type = 8 * item.size() == self.ty(source).bits();
            has_mode && (fills_its_type || (planted(Fault::WideFoldedLoad) && item == Item::U32))
        })
    }

    /// The sum as a place, if one `lea` saves an instruction over `add`.
    pub(super) fn sum_as_place(&mut self, left: Source, right: Source) -> Option<Place> {
        let mut place = self.place(left, Some(right), 0, 0);
        if self.ty(left) == Type::I32 {
            place.disp = (place.disp as i32).into();
        }
        let folds =
            [place.base, place.index].iter().flatten().any(|&term| term != left && term != right);
        (folds && i32::try_from(place.disp).is_ok()).then_some(place)
    }
}
