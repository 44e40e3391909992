//! Loops of blocks. Each has a counter, so all of them end.

use sidexit_ir::{Const, Edge, Opcode, Operand, Type};

use super::control::Target;
use super::theme::Size;
use super::writer::Writer;

#[derive(Clone, Debug)]
pub(super) struct OpenLoop {
    /// The header and the count to give it, if the header itself tests the count.
    again: Option<(Target, Operand)>,
    exit: Target,
}

/// An induction variable. The loop goes on while `test` holds of it and `limit`.
#[derive(Clone, Copy, Debug)]
struct Counter {
    start: Operand,
    step: i64,
    test: Opcode,
    limit: i64,
}

/// The comparisons that go on until a count passes `limit`, if it stays within `reach` of it and
/// so does not wrap.
fn tests_for(ty: Type, step: i64, limit: i64, reach: i64) -> Vec<Opcode> {
    use Opcode::*;
    let limit = Const::new(ty, limit as u64);
    let fits = |value: i128, least: i128| {
        least <= value - i128::from(reach)
            && value + i128::from(reach) <= least + i128::from(ty.mask())
    };
    let mut tests = vec![IntNe];
    if fits(limit.signed().into(), -(1 << (ty.bits() - 1))) {
        tests.extend(if step > 0 { [IntLt, IntLt, IntLe] } else { [IntGt, IntGt, IntGe] });
    }
    if fits(limit.bits.into(), 0) {
        tests.extend(if step > 0 { [UintLt, UintLe] } else { [UintGt, UintGe] });
    }
    tests
}

impl Writer<'_, '_, '_> {
    /// A counter for a few trips, at least one of them.
    fn counter(&mut self) -> Counter {
        let ty = self.integer_type();
        let long = self.plan.tails.draw_if_long(self.choose, Size::Trips);
        let most = if self.open_loops.len() < 3 { 3 } else { 1 };
        let trips = long.filter(|_| self.open_loops.is_empty());
        let trips = trips.unwrap_or_else(|| self.choose.between(1, most)) as i64;
        let step = self.choose.pick(&[-1, -1, -1, 1, 1, 1, 2, -2, 3, 8]);
        let limit = match self.choose.below(4) {
            0 => self.choose.integer(ty),
            _ => (trips * step).max(0),
        };
        let tests = tests_for(ty, step, limit, (trips + 5) * step.abs());
        let test = self.choose.pick(&tests);
        // A count that is compared by its order need not meet the limit.
        let slack =
            if test == Opcode::IntNe { 0 } else { self.choose.below(step.unsigned_abs() as usize) };
        let start = limit.wrapping_sub(trips * step - slack as i64 * step.signum());
        let mut start = Operand::from(Const::new(ty, start as u64));
        if ty == Type::I64 && self.open_loops.is_empty() && self.choose.chance(30) {
            let more = self.index(4);
            let distance = self.with_constant(Opcode::IntMul, more, step);
            start = self.builder.op(Opcode::IntSub, &[start, distance]).into();
        }
        Counter { start, step, test, limit }
    }

    fn branch_or_leave(&mut self, goes_on: Operand, more: Edge, exit: &Target) {
        let done = self.edge(exit);
        self.branch_either_way(goes_on, more, done, true);
    }

    pub fn counted_loop(&mut self, ops: usize) {
        let header = self.target(4);
        let exit = self.target(3);
        let Counter { start, step, test, limit } = self.counter();
        let entry = self.counted_edge(&header, start, None);
        self.builder.goto(entry);
        let params = self.start(&header, self.scope.len(), Some(start.ty()));
        let next = self.plus(params[0].into(), step);
        let scope = self.scope.len();
        let tests_first = self.choose.chance(65);
        if tests_first {
            let body = self.target(0);
            let goes_on = self.with_constant(test, params[0].into(), limit);
            self.branch_or_leave(goes_on, Edge::new(body.block, []), &exit);
            self.start(&body, scope, None);
        }
        self.open_loops.push(OpenLoop {
            again: tests_first.then(|| (header.clone(), next)),
            exit: exit.clone(),
        });
        self.loop_body(ops.saturating_sub(4));
        self.open_loops.pop();
        let again = self.counted_edge(&header, next, Some(&params[1..]));
        if tests_first {
            self.builder.goto(again);
        } else {
            let goes_on = self.with_constant(test, next, limit);
            self.branch_or_leave(goes_on, again, &exit);
        }
        self.start(&exit, scope, None);
    }

    /// `break` or `continue`, for any of the loops around.
    pub fn leave_early(&mut self) {
        let condition = self.condition();
        let level = self.choose.below(self.open_loops.len());
        self.catalog.leaves_a_nest |= level + 1 < self.open_loops.len();
        let around = self.open_loops[level].clone();
        let away = match around.again.filter(|_| self.choose.chance(60)) {
            Some((header, count)) => self.counted_edge(&header, count, None),
            None => self.edge(&around.exit),
        };
        let on = self.target(0);
        self.branch_either_way(condition, away, Edge::new(on.block, []), false);
        self.start(&on, self.scope.len(), None);
    }

    /// Left to the rate of control flow, a nest with an edge across its levels would need three lucky draws.
    fn loop_body(&mut self, ops: usize) {
        let end = self.op_count() + ops;
        let lead = self.choose.below(ops / 2 + 1);
        self.statements(lead);
        let room = end.saturating_sub(self.op_count());
        match self.open_loops.len() {
            1..6 if room >= 6 && self.depth + 4 < self.plan.max_depth => self.counted_loop(room),
            1 if room >= 6 && self.choose.chance(30) => self.counted_loop(room),
            2.. if self.choose.chance(50) => self.leave_early(),
            _ => {}
        }
        let room = end.saturating_sub(self.op_count());
        self.statements(room);
    }

    /// Two blocks that lead to each other and can each be entered first: an irreducible graph.
    pub fn two_entry_cycle(&mut self, ops: usize) {
        let condition = self.condition();
        let trips: Operand =
            Const::new(self.integer_type(), self.choose.between(1, 3) as u64).into();
        let halves = [self.target(3), self.target(3)];
        let exit = self.target(3);
        let scope = self.scope.len();
        let [yes, no] = [0, 1].map(|half| self.counted_edge(&halves[half], trips, None));
        self.builder.branch(condition, yes, no);
        for half in 0..2 {
            let count = self.start(&halves[half], scope, Some(trips.ty()))[0];
            self.open_loops.push(OpenLoop { again: None, exit: exit.clone() });
            self.statements(ops.saturating_sub(6) / 2);
            self.open_loops.pop();
            let left = self.with_constant(Opcode::IntSub, count.into(), 1);
            let onward = self.counted_edge(&halves[1 - half], left, None);
            let goes_on = self.with_constant(Opcode::IntGt, count.into(), 0);
            self.branch_or_leave(goes_on, onward, &exit);
        }
        self.start(&exit, scope, None);
    }
}
