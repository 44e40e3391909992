//! Guards, exits, jumps and branches.

use sidexit_ir::{Class, Descr, Exit, Op, Opcode, Operand, StructId, Type};

use super::graph::{BlockIndex, End, Jump, Region, Var};
use super::operation::{Operation, Relation, Sign};
use super::program::Start;
use super::translate::Translator;

impl Translator<'_, '_> {
    fn jump_to(&mut self, start: Start, args: impl IntoIterator<Item = Operand>) -> Jump {
        Jump { to: self.block_for(start), args: self.read_all(args) }
    }

    fn leave(&mut self, exit: &Exit) {
        self.store_words(self.words, Region::Words, exit.args.iter().flatten().copied());
        let number = self.builder.constant(Type::I32, exit.id.0.into());
        self.builder.end(End::Return(number));
    }

    pub fn guard(&mut self, op: &Op) {
        let exit = op.exit.as_deref().expect("a guard has an exit");
        self.guards.insert(exit.id);
        if op.opcode == Opcode::GuardNotInvalidated && !self.program.invalidated.contains(&exit.id)
        {
            return;
        }
        let failed = self.builder.new_block([]);
        self.check(op, failed);
        let passed = self.builder.current();
        self.builder.switch_to(failed);
        if let Some(&bridge) = self.program.bridges.get(&exit.id) {
            let jump = self.jump_to(bridge, exit.args.iter().flatten().copied());
            self.builder.end(End::Jump(jump));
        } else {
            self.builder.set_cold();
            self.leave(exit);
        }
        self.builder.switch_to(passed);
    }

    /// Goes on if `condition` is as `wanted`.
    fn require(&mut self, condition: Var, wanted: bool, failed: BlockIndex) {
        let passed = self.builder.new_block([]);
        if wanted {
            self.builder.branch(condition, passed, failed);
        } else {
            self.builder.branch(condition, failed, passed);
        }
        self.builder.switch_to(passed);
    }

    /// Goes on if the guard passes.
    fn check(&mut self, op: &Op, failed: BlockIndex) {
        use Opcode::*;
        if matches!(op.opcode, GuardOverflow | GuardNoOverflow) {
            let overflowed = self.overflowed.expect("an `_ovf` op comes first");
            return self.require(overflowed, op.opcode == GuardOverflow, failed);
        }
        let tested = match op.opcode {
            GuardNoException | GuardException => self.pending_exception(),
            GuardNotInvalidated | GuardAlwaysFails => self.builder.word(0),
            GuardNotForced => self.forced_flag(),
            _ => self.read(op.args[0]),
        };
        if matches!(op.opcode, GuardNonnullClass | GuardException) {
            let is_object = self.builder.condition(tested);
            self.require(is_object, true, failed);
        }
        let condition = self.passes(op, tested);
        let wants_zero =
            matches!(op.opcode, GuardFalse | GuardIsnull | GuardNoException | GuardNotForced);
        self.require(condition, !wants_zero, failed);
        if op.opcode == GuardException {
            self.define(op.result, tested);
            self.clear_exception();
        }
    }

    /// What decides a guard, given the value that it looks at.
    fn passes(&mut self, op: &Op, tested: Var) -> Var {
        let (relation, class) = match (op.opcode, &op.descr) {
            (Opcode::GuardValue, _) => {
                let expected = self.read(op.args[1]);
                let bits = [tested, expected].map(|value| self.bits_of(value));
                let equal = Operation::Compare(Relation::Equal, Sign::Unsigned);
                return self.builder.apply(equal, &bits);
            }
            (Opcode::GuardIsObject, _) => (Relation::GreaterOrEqual, Class::Struct(StructId(0))),
            (Opcode::GuardGcType, _) => (Relation::Equal, op.array_class()),
            (_, &Descr::Struct(id)) => (Relation::Equal, Class::Struct(id)),
            _ => return self.builder.condition(tested),
        };
        let header = self.access(tested, 0, 8, Region::Objects);
        let mut seen = self.load(Type::I32, header);
        let wanted = self.builder.constant(Type::I32, class.number().into());
        if op.opcode == Opcode::GuardSubclass {
            seen = self.ancestor_at_most(seen, wanted);
        }
        self.builder.apply(Operation::Compare(relation, Sign::Signed), &[seen, wanted])
    }

    fn bits_of(&mut self, value: Var) -> Var {
        match value.ty {
            Type::F64 => self.builder.compute(Operation::Bitcast, &[value], Type::I64),
            Type::F32 => self.builder.compute(Operation::Bitcast, &[value], Type::I32),
            _ => value,
        }
    }

    /// A parent has a lower number than its extensions.
    fn ancestor_at_most(&mut self, class: Var, bound: Var) -> Var {
        let head = self.builder.new_block([Type::I32]);
        let body = self.builder.new_block([]);
        let done = self.builder.new_block([]);
        self.builder.jump(head, &[class]);

        self.builder.switch_to(head);
        let current = self.builder.params(head)[0];
        let is_above = self.builder.less(Sign::Unsigned, bound, current);
        self.builder.branch(is_above, body, done);

        self.builder.switch_to(body);
        let table = self.builder.word(self.runtime.parents());
        let index = self.builder.compute(Operation::Extend(Sign::Unsigned), &[current], Type::I64);
        let address = self.indexed(table, index, 4);
        let entry = self.access(address, 0, 4, Region::Runtime);
        let parent = self.load(Type::I32, entry);
        self.builder.jump(head, &[parent]);

        self.builder.switch_to(done);
        current
    }

    /// Ends a block with a terminator, or by falling into a label.
    pub fn transfer(&mut self, unit: usize, op: &Op) {
        if let Descr::Label(label) = op.descr {
            let jump = self.jump_to(self.program.labels[&label], op.args.iter().copied());
            return self.builder.end(End::Jump(jump));
        }
        let mut jumps = Vec::new();
        for edge in op.edges() {
            let start = self.program.blocks[&(unit, edge.block)];
            jumps.push(self.jump_to(start, edge.args.iter().copied()));
        }
        let Some(last) = jumps.pop() else {
            return self.leave(op.exit.as_deref().expect("a finish has an exit"));
        };
        let end = if jumps.is_empty() {
            End::Jump(last)
        } else if op.opcode == Opcode::Branch {
            let [tested] = self.args(op);
            let condition = self.builder.condition(tested);
            End::Branch { condition, yes: jumps.remove(0), no: last }
        } else {
            let [tested] = self.args(op);
            let keys = op.edges().iter().filter_map(|edge| edge.key);
            let mut cases: Vec<(i64, Jump)> = keys.zip(jumps).collect();
            cases.sort_by_key(|&(key, _)| key);
            End::Switch { tested, cases, default: last, spelling: self.builder.draw() }
        };
        self.builder.end(end);
    }
}
