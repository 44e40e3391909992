//! Copies between strings, which are in bounds and never overlap.

use sidexit_ir::{Class, Descr, Opcode, Operand};

use super::revisits::HeapVisit;
use super::writer::Writer;

/// The source or the target of a copy.
#[derive(Clone, Copy)]
struct End {
    string: Operand,
    at: Operand,
}

impl Writer<'_, '_, '_> {
    /// One end is often a string that was just accessed, with the place of that access just inside
    /// the copy or just outside it.
    pub fn copy_string(&mut self, opcode: Opcode) {
        let class = if opcode == Opcode::Copystrcontent { Class::Str } else { Class::Unicode };
        let visit = self.heap_revisit(class);
        let visited = visit.and_then(|visit| visit.index?.constant()).map(|index| index.signed());
        let known = visit.map_or_else(|| self.object(class), |visit| visit.object);
        // The two may be one string, so then each end keeps to a half.
        let may_be_one = self.plan.min_len >= 2 && self.choose.chance(50);
        let room = if may_be_one { self.plan.min_len / 2 } else { self.plan.min_len };
        let other = if may_be_one { self.object(class) } else { self.new_object(class) };
        let (count, most) = if room < 2 || self.choose.chance(70) {
            let long = self.choose.long_tail(room.max(2)).min(room);
            let count = self.choose.pick(&[long, long, long, long, long, room, 1, 0]);
            ((count as i64).into(), count)
        } else {
            (self.index(room / 2), room / 2 - 1)
        };

        let second_half = if may_be_one { room as i64 } else { 0 };
        let is_in_second_half =
            visited.map_or_else(|| self.choose.chance(50), |at| at >= second_half);
        let known_start = if is_in_second_half { second_half } else { 0 };
        let slack = room - most;
        let at = match visited {
            Some(visited) => {
                let length = most as i64;
                let before = self.choose.pick(&[0, 0, length - 1, length / 2, length, -1]);
                (visited - before).clamp(known_start, known_start + slack as i64).into()
            }
            None => self.place_from(known_start, slack),
        };
        let known = End { string: known, at };
        let other = End { string: other, at: self.place_from(second_half - known_start, slack) };

        let is_known_written = self.choose.chance(if visit.is_some() { 70 } else { 15 });
        let [from, to] = if is_known_written { [other, known] } else { [known, other] };
        self.builder.effect(opcode, &[from.string, to.string, from.at, to.at, count], Descr::None);
        if most > 0 {
            let index = Some(to.at);
            self.visits.heap.push(HeapVisit { class, object: to.string, field: 0, index });
        }
    }

    /// A position from `start` to `start + slack`.
    fn place_from(&mut self, start: i64, slack: usize) -> Operand {
        let offset = self.index(1 << (slack + 1).ilog2());
        self.plus(offset, start)
    }
}
