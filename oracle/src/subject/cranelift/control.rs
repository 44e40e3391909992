//! Guards, exits, jumps and branches.

use cranelift_codegen::cursor::Cursor;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{
    Block, BlockArg, InstBuilder, JumpTableData, MemFlagsData, Value, types,
};
use sidexit_ir::{Class, Descr, Edge, Exit, Item, Op, Opcode, Operand, StructId, Type};

use super::translate::{ACCESS, Start, Translator};

/// A block and its arguments.
type Call = (Block, Vec<BlockArg>);

impl Translator<'_, '_> {
    fn call_to(&mut self, start: Start, args: impl IntoIterator<Item = Operand>) -> Call {
        (self.block_for(start), args.into_iter().map(|arg| self.read(arg).into()).collect())
    }

    fn jump(&mut self, (block, args): Call) {
        self.cursor.ins().jump(block, &args);
    }

    fn leave(&mut self, exit: &Exit) {
        self.store_words(self.words, exit.args.iter().flatten().copied());
        let number = self.constant(Type::I32, exit.id.0.into());
        self.cursor.ins().return_(&[number]);
    }

    /// Goes on if `value` is not zero, or with `passes_on_zero` if it is.
    fn require(&mut self, value: Value, passes_on_zero: bool, failed: Block) {
        let passed = self.new_block(&[]);
        let [nonzero, zero] = if passes_on_zero { [failed, passed] } else { [passed, failed] };
        self.cursor.ins().brif(value, nonzero, &[], zero, &[]);
        self.switch_to(passed);
    }

    pub fn guard(&mut self, op: &Op) {
        use Opcode::*;
        let exit = op.exit.as_deref().expect("a guard has an exit");
        self.guards.insert(exit.id);
        if op.opcode == GuardNotInvalidated && !self.program.invalidated.contains(&exit.id) {
            return;
        }
        let failed = self.new_block(&[]);
        let tested = match op.opcode {
            GuardNoException | GuardException => self.pending_exception(),
            GuardOverflow | GuardNoOverflow => self.overflowed.expect("an `_ovf` op comes first"),
            GuardNotInvalidated | GuardAlwaysFails => self.constant(Type::I64, 0),
            GuardNotForced => {
                let forced = self.record_address(8);
                self.load(Item::I64, forced, 0)
            }
            _ => self.read(op.args[0]),
        };
        if matches!(op.opcode, GuardNonnullClass | GuardException) {
            self.require(tested, false, failed);
        }
        let condition = self.condition(op, tested);
        self.require(
            condition,
            matches!(
                op.opcode,
                GuardFalse | GuardIsnull | GuardNoOverflow | GuardNoException | GuardNotForced
            ),
            failed,
        );
        let passed = self.cursor.layout().last_block().expect("the block was just started");
        self.switch_to(failed);
        if let Some(&bridge) = self.program.bridges.get(&exit.id) {
            let bridge = self.call_to((bridge, None), exit.args.iter().flatten().copied());
            self.jump(bridge);
        } else {
            self.cursor.func.layout.set_cold(failed);
            self.leave(exit);
        }
        self.cursor.goto_bottom(passed);
        if op.opcode == GuardException {
            self.define(op.result, tested);
            self.set_exception(None);
        }
    }

    /// What decides a guard, given the value that it looks at.
    fn condition(&mut self, op: &Op, tested: Value) -> Value {
        let (comparison, class) = match (op.opcode, &op.descr) {
            (Opcode::GuardValue, _) => {
                let expected = self.read(op.args[1]);
                let [a, b] = [tested, expected].map(|value| self.bits_of(value));
                return self.cursor.ins().icmp(IntCC::Equal, a, b);
            }
            (Opcode::GuardIsObject, _) => {
                (IntCC::SignedGreaterThanOrEqual, Class::Struct(StructId(0)))
            }
            (Opcode::GuardGcType, _) => (IntCC::Equal, op.array_class()),
            (_, &Descr::Struct(id)) => (IntCC::Equal, Class::Struct(id)),
            _ => return tested,
        };
        let (mut seen, wanted) = (
            self.cursor.ins().load(types::I32, ACCESS, tested, 0),
            self.constant(Type::I32, class.number().into()),
        );
        if op.opcode == Opcode::GuardSubclass {
            seen = self.ancestor_at_most(seen, wanted);
        }
        self.cursor.ins().icmp(comparison, seen, wanted)
    }

    fn bits_of(&mut self, value: Value) -> Value {
        let ty = self.cursor.func.dfg.value_type(value);
        if ty.is_float() {
            self.cursor.ins().bitcast(ty.as_int(), MemFlagsData::new(), value)
        } else {
            value
        }
    }

    /// A parent has a lower number than its extensions.
    fn ancestor_at_most(&mut self, class: Value, bound: Value) -> Value {
        let (head, body, done) =
            (self.new_block(&[types::I32]), self.new_block(&[]), self.new_block(&[]));
        self.cursor.ins().jump(head, &[class.into()]);
        let current = self.switch_to(head).expect("the block has a parameter");
        let is_above = self.cursor.ins().icmp(IntCC::UnsignedGreaterThan, current, bound);
        self.cursor.ins().brif(is_above, body, &[], done, &[]);
        self.switch_to(body);
        let (table, index) = (
            self.constant(Type::I64, self.runtime.parents()),
            self.cursor.ins().uextend(types::I64, current),
        );
        let entry = self.indexed(table, index, 4);
        let parent = self.cursor.ins().load(types::I32, ACCESS, entry, 0);
        self.cursor.ins().jump(head, &[parent.into()]);
        self.switch_to(done);
        current
    }

    /// Ends a block with a terminator, or by falling into a label.
    pub fn transfer(&mut self, unit: usize, op: &Op) {
        if let Descr::Label(label) = op.descr {
            let (unit, at) = self.program.labels[&label];
            let label = self.call_to((unit, Some(at)), op.args.iter().copied());
            return self.jump(label);
        }
        let call = |edge: &Edge| {
            self.call_to(
                (unit, Some(self.program.blocks[&(unit, edge.block)])),
                edge.args.iter().copied(),
            )
        };
        let mut calls: Vec<Call> = op.edges().iter().map(call).collect();
        match (calls.pop(), op.opcode) {
            (None, _) => self.leave(op.exit.as_deref().expect("a finish has an exit")),
            (Some(only), _) if calls.is_empty() => self.jump(only),
            (Some(no), Opcode::Branch) => {
                let [tested] = self.args(op);
                self.cursor.ins().brif(tested, calls[0].0, &calls[0].1, no.0, &no.1);
            }
            (Some(default), _) => self.switch(
                op.args[0],
                op.edges().iter().filter_map(|edge| edge.key).zip(calls).collect(),
                default,
            ),
        }
    }

    /// A table if the keys are dense, and else a row of comparisons.
    fn switch(&mut self, tested: Operand, mut cases: Vec<(i64, Call)>, default: Call) {
        cases.sort_by_key(|case| case.0);
        let (value, ty, lowest) = (self.read(tested), tested.ty(), cases[0].0);
        let spread = cases[cases.len() - 1].0.abs_diff(lowest);
        if cases.len() < 3 || spread >= 3 * cases.len() as u64 {
            for (key, (block, args)) in cases {
                let (key, next) = (self.constant(ty, key as u64), self.new_block(&[]));
                let matches = self.cursor.ins().icmp(IntCC::Equal, value, key);
                self.cursor.ins().brif(matches, block, &args, next, &[]);
                self.switch_to(next);
            }
            return self.jump(default);
        }
        let (first, past_the_end) =
            (self.constant(ty, lowest as u64), self.constant(ty, spread + 1));
        let mut position = self.cursor.ins().isub(value, first);
        if ty == Type::I64 {
            let bounded = self.cursor.ins().umin(position, past_the_end);
            position = self.cursor.ins().ireduce(types::I32, bounded);
        }
        let mut entries = vec![&default; spread as usize + 1];
        cases.iter().for_each(|(key, call)| entries[key.abs_diff(lowest) as usize] = call);
        let mut block_call = |(block, args): &Call| self.cursor.func.dfg.block_call(*block, args);
        let table = JumpTableData::new(
            block_call(&default),
            &entries.into_iter().map(block_call).collect::<Vec<_>>(),
        );
        let table = self.cursor.func.create_jump_table(table);
        self.cursor.ins().br_table(position, table);
    }
}
